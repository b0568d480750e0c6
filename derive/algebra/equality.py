"""Proofs that two expressions are equal wherever both are defined. "False" means only that none was found."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from sympy import Add, Basic, Determinant, Expr, Mul, Piecewise, S, Trace, Tuple, log
from sympy.core.relational import Relational

from derive.algebra.factors import factorise, is_zero
from derive.algebra.facts import Facts
from derive.algebra.matrices import matrices_equal
from derive.algebra.normal import Normaliser, Undecided, Vacuous
from derive.algebra.rational import TooLarge, distribute, generators
from derive.algebra.words import words
from derive.expressions import Dot, Greatest, Least, LogDet, MatrixTotal, Total, ungroup, varies

MOST_SPLITS = 6


def provably_equal(left: Basic, right: Basic, facts: Facts) -> bool:
    if left == right:
        return True
    if left.is_Matrix or right.is_Matrix:
        with suppress(TooLarge):
            return matrices_equal(left, right, partial(_vanishes, facts=facts)) or _same_rows(left, right, facts)
        return False
    if _vanishes(left - right, facts):
        return True
    if (left - right).has(Dot, Trace, LogDet, Determinant):
        with suppress(TooLarge):
            opened = normal_form(left - right, facts) or left - right
            return matrices_equal(opened, S.Zero, partial(_vanishes, facts=facts))
    if left.is_Pow and right.is_Pow and left.exp in (right.exp, -right.exp) and not left.exp.is_number:
        return provably_equal(left.base, right.base ** (1 if left.exp == right.exp else -1), facts)
    rooted = any(factor.is_Pow and factor.exp == S.Half for side in (left, right) for factor in Mul.make_args(side))
    return rooted and all(map(facts.is_nonnegative, (left, right))) and _vanishes(left**2 - right**2, facts)


def _same_rows(left: Basic, right: Basic, facts: Facts) -> bool:
    """Σ uᵢxᵢ = Σ vᵢxᵢ where uᵢ = vᵢ, which may take more than multiplying out to see."""
    if not (left.is_Matrix and right.is_Matrix and left.shape == right.shape):
        return False
    weights: dict[Basic, Expr] = {}
    for word, scale in words(left - right).items():
        key = Tuple(*word)
        if word and isinstance(word[0], MatrixTotal):
            weight, factors = word[0].term.as_coeff_mmul()
            key, scale = Tuple(Tuple(word[0].size, *factors.args), *word[1:]), scale * weight
        weights[key] = weights.get(key, S.Zero) + scale
    return all(_vanishes(weight, facts) for weight in weights.values())


def equal_in_size(left: Expr, right: Expr, facts: Facts) -> bool:
    """|left| = |right|, by logarithms, which suits products over the rows."""
    return provably_equal(log(left, evaluate=False), log(right, evaluate=False), facts)


def vanishes_with(expression: Expr, zero: Expr, facts: Facts) -> bool:
    """Whether the expression is zero wherever `zero` is: it holds each factor of `zero` that can vanish."""

    def divides(normal: Normaliser) -> bool:
        own, needed = (factorise(normal(each))[1] for each in (expression, zero))
        roots = [factor for factor, power in needed.items() if power > 0]
        missing = [factor for factor in roots if own.get(factor, 0) <= 0]
        return missing != roots and all(facts.is_positive(factor) or facts.is_negative(factor) for factor in missing)

    return _in_every_case(divides, facts, {})


def normal_form(expression: Expr, facts: Facts) -> Expr | None:
    """None where it would need cases, or be too large."""
    with suppress(TooLarge, Undecided, Vacuous):
        return Normaliser(facts, {})(ungroup(expression))
    return None


def _vanishes(expression: Expr, facts: Facts) -> bool:
    def is_nothing(normal: Normaliser) -> bool:
        form = normal(expression)
        if form.has(S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity):
            return False
        if is_zero(form) or _vanishes_row_by_row(form):
            return True
        return any(factorise(form)[1].get(factor, 0) > 0 for factor, way in normal.signs.items() if way == 0)

    # Cases may jump where they meet, so the tie is a case of its own.
    return expression == 0 or _in_every_case(is_nothing, facts, {}, (1, -1, 0)[: 2 + expression.has(Piecewise)])


def _vanishes_row_by_row(form: Expr) -> bool:
    """A sum of totals is the total of one row's share, which may vanish where the totals have unlike denominators."""
    totals = {part for part in generators(form) if isinstance(part, Total)}
    terms = Add.make_args(distribute(form))
    is_linear = all(
        sum(len(totals & {*generators(f)}) * (1 + (f not in totals)) for f in Mul.make_args(t)) < 2 for t in terms
    )
    if len({each.size for each in totals}) != 1 or not is_linear or varies(form):
        return False
    shares = (Mul(*(f.size * f.term if f in totals else f for f in Mul.make_args(term))) for term in terms)
    return is_zero(Add(*shares))


def _in_every_case(
    test: Callable[[Normaliser], bool], facts: Facts, signs: Mapping[Expr, int], ways: tuple[int, ...] = (1, -1)
) -> bool:
    """Split on the sign of each factor that |·|, min, max or a root turns on."""
    try:
        return test(Normaliser(facts, signs))
    except Vacuous:
        return bool(signs)
    except (TooLarge, ZeroDivisionError):
        return False
    except Undecided as undecided:
        (factor,) = undecided.args
    if factor is None or len(signs) >= MOST_SPLITS:
        return False
    facts = facts if signs else _restated(facts)
    extremes = sorted(factor.atoms(Least, Greatest), key=str)
    facts = facts.assuming(*(Greatest(*each.args) >= Least(*each.args) for each in extremes))
    possible = facts.signs(factor)
    open_ways = [way for way in ways if way in possible] or [1]
    return all(_in_every_case(test, _assuming(facts, way * factor), {**signs, factor: way}, ways) for way in open_ways)


def _assuming(facts: Facts, nonnegative: Expr) -> Facts:
    """What is below the least value is below the greatest too. `Facts` would not chain the two."""
    weaker = {}
    for each in nonnegative.atoms(Least, Greatest):
        weight = nonnegative.coeff(each)
        if weight.is_number and weight != 0 and not (nonnegative - weight * each).has(each):
            weaker[each] = (Greatest if weight > 0 else Least)(*each.args)
    return facts.assuming(nonnegative >= 0, nonnegative.xreplace(weaker) >= 0)


def _restated(facts: Facts) -> Facts:
    """The relations again in raw totals, where they can be compared with a factor."""
    relations = [each for each in facts.relations if isinstance(each, Relational) and not each.lhs.is_Matrix]
    forms = ((each, normal_form(each.lhs - each.rhs, facts)) for each in relations)
    return facts.assuming(*(each.func(form, 0, evaluate=False) for each, form in forms if form is not None))
