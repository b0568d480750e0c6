"""The shapes in which a textbook writes an objective and an estimate."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from math import gcd, lcm

from sympy import Add, Basic, Dummy, Expr, Mul, Rational, S, default_sort_key, log

from derive.algebra.facts import Facts
from derive.algebra.rational import TooLarge, cancel, distribute, simplest, size
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import Column, Group, Mean, Statistic, Subsample, Total, ungroup

HIGHEST_JOINED_POWER = 4  # 10 log 2 is plainer than log 1024

Logarithm = tuple[Expr, Expr]  # the z and the c of c log z


def _is_polynomial(factor: Expr, parameters: Collection[Basic]) -> bool:
    if isinstance(factor, Statistic) or factor.is_Atom or not depends_on(factor, parameters):
        return True
    if factor.is_Pow:
        return factor.exp.is_Integer and factor.exp > 0 and _is_polynomial(factor.base, parameters)
    return (factor.is_Add or factor.is_Mul) and all(_is_polynomial(part, parameters) for part in factor.args)


def gather(expression: Expr, parameters: Collection[Basic]) -> Expr:
    """Collect the terms that share a function of the parameters: s log p + (α − 1) log p is (s + α − 1) log p."""
    try:
        return _gathered(expression, parameters)
    except TooLarge:
        return expression


def _gathered(expression: Expr, parameters: Collection[Basic]) -> Expr:
    groups: defaultdict[Expr, list[Expr]] = defaultdict(list)
    polynomial = []
    for term in Add.make_args(expression):
        _, kernel = split_factors(term, lambda factor: _is_polynomial(factor, parameters))
        if kernel == 1:
            kernel, _ = split_factors(
                term, lambda factor: isinstance(factor, Statistic) and depends_on(factor, parameters)
            )
        if kernel == 1:
            polynomial.append(term)
        else:
            groups[kernel].append(term)
    return Add(*map(_joined, groups.items()), _gather_polynomial(polynomial, parameters))


def _joined(group: tuple[Expr, list[Expr]]) -> Expr:
    kernel, terms = group
    if len(terms) == 1 or kernel == 1:
        return Add(*map(tidy_brackets, terms))
    summed = Add(*(term / kernel for term in terms))
    common, rests = common_factor(Add.make_args(opened := distribute(summed)))
    return min(times(summed, kernel), times(opened, kernel), times(Add(*rests), common * kernel), key=length)


def tidy_brackets(term: Expr) -> Expr:
    """Move whole numbers and needless minus signs out of a product's brackets: (2μ − 2μ₀)/2 is μ − μ₀."""
    factors = []
    for factor in Mul.make_args(term) if term.is_Mul else ():
        content, inner = factor.primitive() if factor.is_Add else (S.One, factor)
        content, inner = (content, inner) if content.is_Integer else (S.One, factor)
        factors += [-content, -inner] if inner.is_Add and is_negated(inner) else [content, inner]
    return Mul(*factors) if factors else term


def _gather_polynomial(terms: list[Expr], parameters: Collection[Basic]) -> Expr:
    def gathered(terms: Iterable[Expr]) -> Expr:
        groups: defaultdict[Expr, list[Expr]] = defaultdict(list)
        for term in terms:
            groups[split_factors(term, lambda factor: depends_on(factor, parameters))[0]].append(term)
        return Add(*map(_joined, groups.items()))

    if len(terms) < 2:
        return gathered(terms)
    return min(gathered(terms), gathered(Add.make_args(distribute(Add(*terms)))), key=length)


def times(multiple: Expr, kernel: Expr) -> Expr:
    """−(a + 1)·f, where SymPy would leave (−a − 1)·f."""
    if multiple.is_Add and kernel != 1 and is_negated(multiple):
        return Mul(-1, -multiple, kernel)
    return multiple * kernel


def is_negated(expression: Expr) -> bool:
    """Whether every term has a minus sign."""
    return all(term.as_coeff_Mul()[0].is_negative for term in Add.make_args(expression))


def without_constants(expression: Expr, parameters: Collection[Basic]) -> Expr:
    """Only the terms that hold a parameter, gathered."""
    terms = []
    for term in Add.make_args(expression):
        inner, scale = split_factors(term, lambda factor: depends_on(factor, parameters))
        opens = inner.is_Add and not _is_polynomial(inner, parameters)
        terms += [scale * part for part in inner.args] if opens else [term]
    return gather(Add(*(term for term in terms if depends_on(term, parameters))), parameters)


def join_logs(expression: Expr, parameters: Collection[Basic]) -> Expr:
    """Put a number back beside its neighbour: −(n/2)(log 2 + log π + log σ²) is −(n/2) log(2πσ²)."""
    others, logs = [], list[Logarithm]()
    for term in Add.make_args(expression):
        logarithm, multiple = split_factors(term, lambda factor: isinstance(factor, log))
        if isinstance(logarithm, log) and not logarithm.args[0].is_Add and not logarithm.has(Statistic):
            logs.append((logarithm.args[0], multiple))
        else:
            others.append(term)
    joined = _beside_neighbours(_joined_numbers(_beside_neighbours(logs, parameters)), parameters)
    return Add(*others, *(times(multiple, log(inside)) for inside, multiple in joined))


def _beside_neighbours(logs: Iterable[Logarithm], parameters: Collection[Basic]) -> Iterator[Logarithm]:
    groups: defaultdict[Expr, list[Expr]] = defaultdict(list)
    for inside, multiple in logs:
        groups[multiple].append(inside)
    for multiple, parts in groups.items():
        joins = any(part.is_number for part in parts) and sum(depends_on(part, parameters) for part in parts) <= 1
        yield from ((inside, multiple) for inside in ([Mul(*parts)] if joins else parts))


def _joined_numbers(logs: Iterable[Logarithm]) -> Iterator[Logarithm]:
    """(n/2) log 2 − n log 4 − (n/2) log π is −(n/2) log(8π), and a log 2 + b log 2 is (a + b) log 2."""
    multiples: defaultdict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for inside, multiple in logs:
        if inside.is_number:
            multiples[inside] += multiple
        else:
            yield inside, multiple
    alike: defaultdict[Expr, dict[Expr, Expr]] = defaultdict(dict)
    for number, multiple in multiples.items():
        share, rest = multiple.as_content_primitive()
        turn = -1 if is_negated(rest) else 1
        alike[turn * rest][number] = turn * share
    for rest, shares in alike.items():
        unit, powers = common_factor(list(shares.values()))
        if max(map(abs, powers)) > HIGHEST_JOINED_POWER:
            yield from ((number, share * rest) for number, share in shares.items())
        else:
            product = Mul(*(number**power for number, power in zip(shares, powers, strict=True)))
            yield (1 / product, -unit * rest) if product < 1 else (product, unit * rest)


def as_means(expression: Expr, columns: Collection[Basic] | None = None) -> Expr:
    """Σxᵢ written as n x̄, for these columns or for all."""
    sums = (node for node in expression.atoms(Total) if type(node) is Total and isinstance(node.term, Column))
    chosen = (node for node in sums if columns is None or node.term in columns)
    return expression.xreplace({node: node.size * Mean(node.term, node.size) for node in chosen})


def length(expression: Basic) -> int:
    """The symbols on the page: x̄ is one, and Σxᵢ is two."""
    if isinstance(expression, Subsample) or (isinstance(expression, Mean) and isinstance(expression.term, Column)):
        return 1
    return size(expression) if expression.is_Atom else sum(map(length, expression.args))


def polish(formula: Expr, facts: Facts) -> Expr:
    """The shortest of a few equal forms. The form given wins a tie."""
    forms = [formula := join_log_totals(formula, facts)]
    sizes = {node.size for node in formula.atoms(Total)}
    counted = sizes & formula.xreplace({node: Dummy() for node in formula.atoms(Statistic)}).free_symbols
    try:
        forms.append(with_sizes(formula, facts, cancel))
        for form in dict.fromkeys([formula, as_means(formula) if counted else formula]):
            forms += [ungroup(upright(cancel(sealed(form)), facts)), distribute(form)]
    except TooLarge:
        return formula
    return min(forms, key=length)


def sealed(expression: Expr, parameters: Collection[Basic] = ()) -> Expr:
    """The expression with each power of a bracket that is free of the parameters shut against multiplying out."""
    if expression.is_Pow and expression.base.is_Add and expression.exp.is_Integer and expression.exp > 1:
        return expression if depends_on(expression, parameters) else Group(expression)
    if expression.is_Add or expression.is_Mul or (expression.is_Pow and expression.exp == -1):
        return expression.func(*(sealed(part, parameters) for part in expression.args))
    return expression


def with_sizes(expression: Expr, facts: Facts, opened: Callable[[Expr], Expr] = distribute) -> Expr:
    """n₁ + n₂ + n₃ as n, where that is shorter."""
    forms = (
        opened(expression.xreplace({count: count.size - Add(*others)}))
        for count in sorted(expression.atoms(Subsample), key=default_sort_key)
        if (others := facts.other_counts(count))
    )
    return min([expression, *forms], key=length)


def upright(fraction: Expr, facts: Facts) -> Expr:
    """A product whose brackets are positive where that is known, with no needless minus sign in front."""
    number, rest = fraction.as_coeff_Mul()
    factors = [factor.as_base_exp() for factor in Mul.make_args(rest)]
    for must in (True, False):
        for place, (base, power) in enumerate(factors):
            if base.is_Add and power.is_Integer:
                needed = is_negated(base) or facts.is_nonpositive(base)
                if needed if must else number < 0 and power.is_odd and not facts.is_nonnegative(base):
                    factors[place], number = (-base, power), number * (-1) ** power
    return Mul(number, *(base**power for base, power in factors))


def join_log_totals(expression: Expr, facts: Facts) -> Expr:
    """Σ log xᵢ − n log m is Σ log(xᵢ/m), turned so that its terms are positive."""
    for node in sorted(expression.atoms(Total), key=str):
        logs = sorted(expression.atoms(log), key=str) if isinstance(node.term, log) else ()
        for other in (each for each in logs if not each.has(Column) or each.has(Statistic)):
            for way in (1, -1) if other.is_number else (1,):  # log 3.2 comes as log 16 − log 5
                ratio = node.term.args[0] / other.args[0] ** way
                turn = -1 if facts.is_nonpositive(node.term - way * other) else 1
                joined = turn * Total(log(ratio**turn), node.size) + node.size * way * other
                if not (candidate := simplest(expression.xreplace({node: joined}))).has(other):
                    return join_log_totals(candidate, facts)
    return expression


def neat(expression: Expr, name: Basic) -> Expr:
    """A derivative for the page: like powers merged, and a bracket in the parameter with its common factor outside."""
    try:
        return Add(*(_neat_term(term, name) for term in Add.make_args(expression)))
    except TooLarge:
        return expression


def _neat_term(term: Expr, name: Basic) -> Expr:
    factors = [base ** distribute(S(power)) for base, power in term.as_powers_dict().items()]
    brackets = [factor for factor in factors if factor.is_Add and depends_on(factor, [name])]
    if len(brackets) != 1 or len(factors) == 1:
        return Mul(*factors)
    factors.remove(bracket := brackets[0])
    common, inner = common_factor(Add.make_args(distribute(bracket)))
    if length(common * Add(*inner)) < length(bracket):
        bracket, factors = Add(*inner), [*factors, common]
    turn = -1 if term.as_coeff_Mul()[0] < 0 and bracket.has(Statistic) else 1
    return Mul(turn, turn * bracket, *factors)


def common_factor(terms: Sequence[Expr]) -> tuple[Expr, list[Expr]]:
    """What all the terms share, and the terms without it."""
    numbers, products = zip(*(term.as_coeff_Mul(rational=True) for term in terms), strict=True)
    shared = set.intersection(*(set(Mul.make_args(product)) for product in products))
    number = Rational(gcd(*(each.p for each in numbers)), lcm(*(each.q for each in numbers))) or S.One
    rests = (Mul(*(factor for factor in Mul.make_args(product) if factor not in shared)) for product in products)
    return Mul(number, *shared), [Mul(own / number, rest) for own, rest in zip(numbers, rests, strict=True)]
