"""Origins taken out of an expression symbolically, so that they cancel exactly and not in floating point."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from sympy import Add, Basic, Expr, Mul, S, Symbol, exp, log, ordered, postorder_traversal

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.rational import cancel, distribute
from derive.algebra.totals import depends_on, split_factors, total
from derive.codegen.passes.calls import LogRatio
from derive.domains import POSITIVE, REALS, Domain
from derive.expressions import Greatest, Group, Least, Mean, Statistic, Total, row_columns, varies
from derive.model import Model

Origins = dict[Expr, Expr]
"""The value from which each part is measured: log max x for log xᵢ."""


def deviation(part: Expr, origin: Expr) -> Expr:
    """part − origin, as a unit that SymPy leaves whole."""
    if isinstance(part, log) and isinstance(origin, log):
        return LogRatio(part.args[0], origin.args[0])
    return Group(part - origin)


def exponent_of(factor: Expr, facts: Facts) -> Expr | None:
    """z where the factor is eᶻ, or a power whose exponent is not a number."""
    if isinstance(factor, exp):
        return factor.exp
    return factor.exp * log_of(factor.base, facts) if factor.is_Pow and not factor.exp.is_number else None


def anchored(expression: Basic, facts: Facts, origins: Origins | None = None) -> Basic:
    """Σeᶻ as e^z₀·Σe^(z − z₀), with z₀ from the row where z is greatest, or else from the mean row.

    So Σxᵏ and Σe^(−x/β) cannot overflow. The origins that were used are added to `origins`.
    Brackets are kept by `Group`s, which the caller releases.
    """
    origins = {} if origins is None else origins
    return _joined(
        expression.replace(lambda node: isinstance(node, Total | Mean), lambda node: _anchor(node, facts, origins))
    )


def _anchor(node: Statistic, facts: Facts, origins: Origins) -> Expr:
    powers, rest = split_factors(node.term, lambda part: varies(part) and exponent_of(part, facts) is not None)
    terms = Add.make_args(distribute(Add(*(exponent_of(part, facts) or 0 for part in Mul.make_args(powers)))))
    if not all(map(varies, terms)) or any(column.is_Matrix for column in row_columns(node.term)):
        return node  # a term that is the same in every row is an origin already
    if any(depends_on(part, weight.free_symbols) for part, weight in (split_factors(term, varies) for term in terms)):
        return node  # as in log(1 + ξz)/ξ, the two factors belong together
    inside, outside = S.Zero, S.Zero
    for term in terms:
        part, weight = split_factors(term, varies)
        columns = {column: _reference(term, column, node.size, facts) for column in row_columns(part)}
        if part.free_symbols - columns.keys() and any(isinstance(each, Mean) for each in columns.values()):
            return node  # as in e^(−(x − m)²), the mean row may be far below the highest
        origin = origins.setdefault(part, _substituted(part, columns))
        inside, outside = inside + weight * deviation(part, origin), outside + weight * origin
    return exp(outside) * node.func(rest * exp(inside), node.size)


def _reference(term: Expr, column: Expr, size: Expr, facts: Facts) -> Expr:
    coefficient = term.diff(column)
    kind = Greatest if facts.is_nonnegative(coefficient) else Least if facts.is_nonpositive(coefficient) else Mean
    return kind(column, size)


def _substituted(part: Expr, columns: Mapping[Basic, Expr]) -> Expr:
    return part.xreplace({**{node: node for node in part.atoms(Statistic)}, **columns})


def _joined(node: Basic) -> Basic:
    """Take each eᶻ out of a logarithm or a power, and multiply it with its neighbours."""
    if not node.has(Statistic) or isinstance(node, Statistic):
        return node
    node = node.func(*map(_joined, node.args))
    inner = node.args[0] if isinstance(node, log) or node.is_Pow else node
    powers, rest = split_factors(inner, lambda part: isinstance(part, exp))
    if powers == 1 or rest == 1 or not (node.is_Mul or inner is not node):
        return node
    exponent = Add(*(part.exp for part in Mul.make_args(powers)))
    if isinstance(node, log):
        return exponent + log(rest)
    return exp(distribute(exponent * node.exp)) * rest**node.exp if node.is_Pow else exp(exponent) * rest


def centred(
    expressions: Sequence[Expr],
    rows: Mapping[Symbol, Expr],
    domains: Mapping[Symbol, Domain],
    model: Model,
    facts: Facts,
) -> tuple[list[Expr], dict[Symbol, Expr]]:
    """The expressions, with the data and the parameters of `domains` measured from common origins.

    `rows` holds each sample's log-density, whose brackets show which parameter goes with which column. An intercept
    that is free of limits becomes the value at the mean row, and a factor of e^(bx) the value at the least covariate.
    The second result gives the old ones from the new.
    """
    origins: Origins = {}
    names, free = [*domains], [name for name, domain in domains.items() if domain == REALS]
    expressions = [as_exponentials(anchored(expression, facts, origins), facts) for expression in expressions]
    factors = _factors_at_origin(rows, domains, [each.subject for each in model.observations], origins)
    partners: Origins = {}
    shears: dict[tuple[Symbol, Expr], Expr] = {}
    for size, density in rows.items():
        pairings = _pairings(as_exponentials(density, facts), names)
        for part, unknown, ratio in sorted(pairings, key=lambda pairing: depends_on(pairing[0], model.endless_columns)):
            if depends_on(part, model.endless_columns) and unknown not in partners:
                continue  # it may be infinite, and so sets no origin
            if ratio.is_number and isinstance(part, log) and isinstance(unknown, log):
                origin = -partners[unknown] / ratio if unknown in partners else log(Greatest(part.args[0], size))
                partners.setdefault(unknown, -ratio * origins.setdefault(part, origin))
            elif ratio.is_number and part in origins:
                partners.setdefault(unknown, -ratio * origins[part])
            elif unknown in free and unknown not in factors and ratio.as_coeff_Mul()[1] in {*names} - {unknown}:
                shears[unknown, part] = ratio * origins.setdefault(part, Mean(part, size))
    intercepts = {name: name - Add(*(by for (own, _), by in shears.items() if own == name)) for name, _ in shears}
    intercepts |= factors
    shifts = {part: (origin, deviation(part, origin)) for part, origin in (origins | partners).items()}
    shifts |= {origin: (origin, S.Zero) for origin in origins.values()}
    return [Add(*_split(sheared(expression, intercepts), shifts)) for expression in expressions], intercepts


def _factors_at_origin(
    rows: Mapping[Symbol, Expr], domains: Mapping[Symbol, Domain], observed: Collection[Basic], origins: Origins
) -> dict[Symbol, Expr]:
    """a as a·e^(−b·x₀) for each a·e^(bx). Over calendar years the user's a is near 10⁻²⁰⁰, and moves with b."""
    found: dict[Symbol, Expr] = {}
    for size, product in ((size, node) for size, row in rows.items() for node in ordered(row.atoms(Mul))):
        exponent = distribute(Add(*(part.exp for part in product.args if isinstance(part, exp))))
        terms = [split_factors(term, varies) for term in Add.make_args(exponent) if varies(term)]
        is_trend = terms and not any(depends_on(part, [*domains, *observed]) for part, _ in terms)
        for name, power in (part.as_base_exp() for part in product.args) if is_trend else ():
            is_scalable = domains.get(name) in (REALS, POSITIVE) and power.is_number and not exponent.has(name)
            if is_scalable and name not in found and depends_on(exponent, domains):
                for part, _ in terms:
                    origins.setdefault(
                        part, _substituted(part, {each: Least(each, size) for each in row_columns(part)})
                    )
                found[name] = name * exp(-Add(*(weight * origins[part] for part, weight in terms)) / power)
    return found


def sheared(expression: Basic, intercepts: Mapping[Symbol, Expr]) -> Basic:
    """With the old intercepts in terms of the new, and e^(−b·x₀) joined to the e^(bx) that it cancels."""
    factors = {name: value / name for name, value in intercepts.items() if value.is_Mul}
    logs = {log(name): log(name) + factor.exp for name, factor in factors.items()}

    def joined(product: Expr) -> Expr:
        powers, rest = split_factors(product, lambda part: isinstance(part, exp))
        return rest * exp(Add(*(part.exp for part in powers.args))) if powers.is_Mul else product

    changed = expression.xreplace({**intercepts, **logs})
    return changed.replace(lambda node: node.is_Mul and depends_on(node, factors), joined) if factors else changed


def unsheared(name: Symbol, old: Expr) -> Expr:
    """The new intercept, from the user's parameters."""
    return name**2 / old if old.is_Mul else 2 * name - old


def as_exponentials(expression: Expr, facts: Facts) -> Expr:
    """Each power whose exponent is not a number as eᶻ, so that the logarithm of a column is taken once."""
    return expression.replace(
        lambda node: node.is_Pow and not node.exp.is_number and not node.base.is_negative,
        lambda node: exp(node.exp * log_of(node.base, facts), evaluate=False),
    )


def _pairings(density: Expr, names: Sequence[Symbol]) -> Iterator[tuple[Expr, Expr, Expr]]:
    """(T, P, r) for each bracket that holds a multiple of P + r·T: P is a parameter or its log, and T is data."""
    for node in postorder_traversal(density):
        if node.is_Add and node is not density and varies(node) and depends_on(node, names):
            weights: dict[Expr, Expr] = defaultdict(lambda: S.Zero)
            for term in Add.make_args(distribute(node)):
                part, weight = split_factors(term, varies)
                weights[part] += weight
            rest = weights.pop(S.One, S.Zero)
            for unknown in (*names, *map(log, names)):
                if (own := rest.coeff(unknown)) != 0:
                    data = (part for part in weights if not depends_on(part, names))
                    yield from ((part, unknown, cancel(weights[part] / own)) for part in data)


def _split(node: Expr, shifts: Mapping[Expr, tuple[Expr, Expr]]) -> tuple[Expr, Expr]:
    """The node as its origin and the rest. Origins add up, and so cancel, wherever the node is linear in them."""
    if node in shifts:
        return shifts[node]
    if isinstance(node, Group | LogRatio | Least | Greatest) or not node.has(*shifts):
        return S.Zero, node
    if isinstance(node, Total | Mean):
        origin, rest = (total(part, node.size) for part in _split(node.term, shifts))
        share = 1 if isinstance(node, Total) else node.size
        return distribute(origin / share), rest / share
    pairs = [_split(part, shifts) for part in node.args]
    if node.is_Add:
        return Add(*(origin for origin, _ in pairs)), Add(*(rest for _, rest in pairs))
    # A part whose origin has nothing to cancel with is more accurate as it was.
    wholes = [rest if origin == 0 else part for part, (origin, rest) in zip(node.args, pairs, strict=True)]
    moved = [place for place, (origin, _) in enumerate(pairs) if origin != 0]
    if node.is_Mul and len(moved) == 1:
        others = Mul(*(whole for place, whole in enumerate(wholes) if place != moved[0]))
        return distribute(pairs[moved[0]][0] * others), pairs[moved[0]][1] * others
    return S.Zero, node.func(*wholes)
