"""Sums over the rows: what comes out of a Σ, and which statistics are left inside."""

from collections import defaultdict
from collections.abc import Callable, Collection

from sympy import Add, Basic, Expr, Mul, S, Symbol, exp

from derive.algebra.rational import MOST_TERMS, TooLarge, distribute
from derive.expressions import Mean, Total, varies

HIGHEST_POWER_OPENED = 8


def depends_on(expression: Basic, names: Collection[Basic]) -> bool:
    """Whether any of the names is free in the expression."""
    return not expression.free_symbols.isdisjoint(names)


def split_factors(term: Expr, test: Callable[[Expr], bool]) -> tuple[Expr, Expr]:
    """The product of the factors that pass the test, and the product of the rest."""
    passed: dict[bool, list[Expr]] = {True: [], False: []}
    for factor in Mul.make_args(term):
        passed[bool(test(factor))].append(factor)
    return Mul(*passed[True]), Mul(*passed[False])


def total(term: Expr, size: Symbol, whole: bool = False) -> Expr:
    """Σ term, with row-free factors in front and brackets kept. Σ(1 − xᵢ) is n − Σxᵢ, unless it is to stay `whole`."""
    if term.is_Add and not whole:
        return Add(*(total(part, size) for part in term.args))
    inside, outside = split_factors(term, varies)
    if inside == 1:
        return size * outside
    if inside.is_Add and not whole:
        return outside * total(inside, size)
    contents, brackets = zip(*map(_primitive, Mul.make_args(inside)), strict=True)
    return Mul(outside, *contents, Total(Mul(*brackets), size))


def _primitive(factor: Expr) -> tuple[Expr, Expr]:
    """2μ − 2xᵢ as −2 and xᵢ − μ. Differentiating a square leaves the former."""
    base, power = factor.as_base_exp()
    if not (base.is_Add and power.is_Integer):
        return S.One, factor
    content, bracket = base.primitive()
    content, bracket = (content, bracket) if content.is_Integer else (S.One, base)
    columns = [term for term in bracket.args if varies(term)]
    bare = [term for term in columns if term.as_coeff_Mul()[1].is_Symbol] or columns
    turn = -1 if all(term.could_extract_minus_sign() for term in bare) and not bracket.as_coeff_Add()[0] > 0 else 1
    return (turn * content) ** power, (turn * bracket) ** power


def separate(term: Expr, parameters: Collection[Basic]) -> dict[Expr, Expr]:
    """One row's term as Σ c(θ)·T(x), given as {T: c}. A T still holds a parameter only if it will not split.

    Brackets that are free of the parameters stay shut, so (xᵢ − x̄)² is one statistic.
    """
    pairs: defaultdict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for statistic, weight in _pairs(term, parameters):
        pairs[statistic] += weight
    return {statistic: weight for statistic, weight in pairs.items() if weight != 0}


def _pairs(node: Expr, parameters: Collection[Basic]) -> list[tuple[Expr, Expr]]:
    if not varies(node) or not depends_on(node, parameters):
        return [split_factors(node, varies)]
    if node.is_Add:
        opened = (term if varies(term) or not depends_on(term, parameters) else distribute(term) for term in node.args)
        terms = (part for term in opened for part in Add.make_args(term))
        return _by_weight([pair for term in terms for pair in _pairs(term, parameters)], parameters)
    if node.is_Mul:
        return _multiplied([_pairs(factor, parameters) for factor in node.args])
    if isinstance(node, exp):
        exponent = distribute(node.exp)
        inside = Add(*filter(varies, Add.make_args(exponent)))
        return [(exp(inside), exp(exponent - inside))]
    if node.is_Pow and node.exp.is_Integer and 1 < node.exp <= HIGHEST_POWER_OPENED:
        return _multiplied([_pairs(node.base, parameters)] * int(node.exp))
    if node.is_Pow and node.base.is_Mul and not varies(node.exp):
        # A scale that divides the data under a real power is positive.
        scales, rest = split_factors(
            node.base, lambda part: isinstance(part, exp) or (part.is_Pow and not varies(part))
        )
        powers = (part.as_base_exp() for part in Mul.make_args(scales))
        raised = [_pairs(base ** (power * node.exp), parameters) for base, power in powers]
        return _multiplied([[(rest**node.exp, S.One)], *raised])
    return [(node, S.One)]


def _by_weight(pairs: list[tuple[Expr, Expr]], parameters: Collection[Basic]) -> list[tuple[Expr, Expr]]:
    """Join the terms of a sum that carry the same function of the parameters: b·x̄ − b·xᵢ is −b·(xᵢ − x̄)."""
    groups: defaultdict[Expr, list[Expr]] = defaultdict(list)
    apart = []
    for statistic, weight in pairs:
        if depends_on(statistic, parameters):
            apart.append((statistic, weight))
        else:
            moving, fixed = split_factors(weight, lambda factor: depends_on(factor, parameters))
            groups[moving].append(fixed * statistic)
    for moving, terms in groups.items():
        joined = Add(*terms)
        flipped = joined.is_Add and all(term.could_extract_minus_sign() for term in joined.args if varies(term))
        inside, outside = split_factors(-joined if flipped else joined, varies)
        apart.append((inside, -moving * outside if flipped else moving * outside))
    return apart


def _multiplied(factors: list[list[tuple[Expr, Expr]]]) -> list[tuple[Expr, Expr]]:
    pairs = [(S.One, S.One)]
    for factor in factors:
        if len(pairs) * len(factor) > MOST_TERMS:
            raise TooLarge
        pairs = [(statistic * other, weight * more) for statistic, weight in pairs for other, more in factor]
    return pairs


def split_totals(expression: Basic, parameters: Collection[Basic]) -> Basic:
    """Move the parameters out of every sum that lets them go: Σ(xᵢ − μ)² is Σxᵢ² − 2μΣxᵢ + nμ²."""

    def split(node: Total | Mean) -> Expr:
        pairs = separate(node.term, parameters).items()
        summed = Add(*(weight * total(statistic, node.size) for statistic, weight in pairs))
        return summed if isinstance(node, Total) else summed / node.size

    return expression.replace(lambda node: isinstance(node, Total | Mean) and depends_on(node.term, parameters), split)


def raw_totals(expression: Basic) -> Basic:
    """Every sum and mean as totals of single products, so that equal forms share their statistics."""

    def opened(node: Total | Mean) -> Expr:
        summed = total(_multiplied_out(node.term), node.size)
        return summed if isinstance(node, Total) else summed / node.size

    return expression.replace(lambda node: isinstance(node, Total | Mean), opened)


def centred(expression: Expr) -> Expr:
    """Where both Σg and Σg² occur, they are n·ḡ and Σ(g − ḡ)² + n·ḡ²."""
    sums = expression.atoms(Total)
    forms: dict[Expr, Expr] = {}
    for plain in sums:
        if (square := Total(plain.term**2, plain.size)) in sums and square != plain:
            mean, n = Mean(plain.term, plain.size), plain.size
            forms |= {plain: n * mean, square: Total((plain.term - mean) ** 2, n) + n * mean**2}
    return expression.xreplace(forms)


def _multiplied_out(node: Expr) -> Expr:
    if not varies(node):
        return node
    if node.is_Add:
        return Add(*map(_multiplied_out, node.args))
    if node.is_Mul:
        factors = [_multiplied_out(factor) for factor in node.args]
    elif node.is_Pow and node.exp.is_Integer and 1 < node.exp <= HIGHEST_POWER_OPENED:
        factors = [_multiplied_out(node.base)] * int(node.exp)
    else:
        return Mul(*_pairs(node, node.free_symbols)[0])
    pairs = _multiplied([[split_factors(term, varies) for term in _row_terms(factor)] for factor in factors])
    return Add(*(statistic * weight for statistic, weight in pairs))


def _row_terms(factor: Expr) -> tuple[Expr, ...]:
    return Add.make_args(factor) if varies(factor) else (factor,)
