"""Tests of several numbers at once: coefficients of a linear model, a mean vector, and the chances of labels."""

from collections.abc import Callable

from sympy import Basic, Dummy, Expr, Inverse, Matrix, MatrixSymbol, S, Symbol, Tuple, exp, log, ordered

from derive.algebra.arrays import hat
from derive.algebra.monotone import is_affine
from derive.algebra.rational import vanishes
from derive.algebra.totals import depends_on
from derive.expressions import Across, AcrossProduct, Dot, Entry, Group, Subscripted
from derive.inference.hypotheses import Null
from derive.inference.intervals import quantile_gloss
from derive.inference.pivots import Pivots
from derive.inference.ratios import likelihood_ratio, restriction
from derive.inference.records import LikelihoodRatio
from derive.inference.references import Reference
from derive.sampling.normal import LinearModel, law_of_squares, mean_vector
from derive.sampling.population import Population, said
from derive.solution import Line, Step
from derive.solver.narration.parts import in_entries


def linear_hypothesis(pivots: Pivots, null: Null, ratio: Symbol, tail: Symbol) -> LikelihoodRatio | None:
    """Linear equations in the coefficients raise the least sum of squares, and Λ depends only on that rise."""
    sampling, sides = pivots.sampling, Tuple(*(side for left, _, right in null.constraints for side in (left, right)))
    names = [name for name in pivots.parameters if depends_on(sides, [name])]
    model = pivots.linear_model(names)
    count = model and _rank_of(null, names)
    if not model or count is None or (count == 1 and not any(name.is_Matrix for name in pivots.parameters)):
        return None
    squares = law_of_squares(sampling, model)
    held = Subscripted(squares.name, 0)
    rise, best = held - squares.name, restriction(sampling, null)
    steps = [*squares.steps, said("test.rise", held=held, squares=squares.name, rise=rise / model.unit, count=count)]
    steps += (
        _with_known_variance(sampling, rise, count, ratio, tail)
        if model.spread is None
        else _f_test(sampling, model, squares.name, held, count, ratio, tail)
    )
    return LikelihoodRatio(best and likelihood_ratio(sampling, best), steps=tuple(steps))


def _rank_of(null: Null, names: list[Basic]) -> Expr | None:
    """How many numbers the null fixes. μⱼ = μₖ is for all j and k, and μⱼ = 0 for every j."""
    (left, _, right), *others = null.constraints
    generic = [side for side in (left, right) if isinstance(side, Entry) and side.index.is_Symbol]
    if not others and ((left in names and left.is_Matrix) or generic == [left]) and not depends_on(right, names):
        return names[0].rows
    if not others and len(generic) == 2 and len(names) == 1 and left != right:
        return names[0].rows - 1
    gaps = Tuple(*(each.left - each.right for each in null.constraints))
    picks = {node: Dummy(real=True) for node in ordered(gaps.atoms(Entry)) if node.index.is_Integer}
    unknowns, gaps = [*picks.values(), *(name for name in names if not name.is_Matrix)], gaps.xreplace(picks)
    if gaps.has(MatrixSymbol) or not all(is_affine(gap, unknowns) for gap in gaps):
        return None
    return S(Matrix(gaps).jacobian(unknowns).rank(iszerofunc=vanishes))


def _with_known_variance(population: Population, rise: Expr, count: Expr, ratio: Symbol, tail: Symbol) -> list[Step]:
    law = Reference("chi2", (count,))
    lines = (Line(-2 * log(ratio), rise), Line(None, law.shown, "∼"))
    return [said("test.known_variance", *lines), *_upper_tail(rise, law, tail)]


def _upper_tail(statistic: Basic, law: Reference, tail: Symbol) -> list[Step]:
    return [said("test.upper_tail", Line(statistic, law.upper(tail), ">"), tail=tail), *quantile_gloss(law, tail)]


def _f_test(
    population: Population, model: LinearModel, squares: Symbol, held: Expr, count: Expr, ratio: Symbol, tail: Symbol
) -> list[Step]:
    size, freedom, name = model.size, model.size - model.rank, population.name("F", "Q")
    law = Reference("F", (count, freedom))
    statistic = Group((held - squares) / count) / Group(squares / freedom)
    profiled = Line(ratio, Group(squares / held) ** (size / 2))
    forms = [
        Line(population.name(*letters), size * (held - squares) / by)
        for letters, by in ((("W", "V"), squares), (("S", "R"), held))
    ]
    return [
        said("test.profiled", profiled, unit=model.unit, estimates=(held / size, squares / size)),
        said("test.f_law", Line(name, statistic), Line(None, law.shown, "∼")),
        said("test.in_f", Line(ratio, (1 + Group(count * name / freedom)) ** (-size / 2)), name=name, restates=True),
        *_upper_tail(name, law, tail),
        *([said("test.f_is_t", name=name, law=Reference("t", (freedom,)).shown)] if count == 1 else []),
        said("test.linear_forms", *forms, name=name, law=Reference("chi2", (count,)).shown, asks="both_forms"),
    ]


def whole_mean(pivots: Pivots, null: Null, ratio: Symbol, tail: Symbol) -> LikelihoodRatio | None:
    """The scatter about μ₀ is that about x̄ plus a matrix of rank one, whose effect on the determinant is known."""
    sampling, ((left, _, right), *others) = pivots.sampling, null.constraints
    is_plain = not others and left.is_Matrix and not depends_on(right, pivots.parameters)
    if not is_plain or not (vector := mean_vector(sampling)) or vector.mean != left:
        return None
    gap = sampling.estimator(left) - right
    if vector.spread is not None:
        return _by_hotelling(sampling, gap, vector.spread, ratio, tail) if vector.covariance == vector.spread else None
    name, law = sampling.name("Q", "Z"), Reference("chi2", (left.rows,))
    statistic = sampling.sizes[0] * Dot(gap, vector.covariance.inverse() * gap)
    step = said("test.known_covariance", Line(name, statistic), Line(None, law.shown, "∼"), deviance=-2 * log(ratio))
    return LikelihoodRatio(exp(-statistic / 2), steps=(step, *_upper_tail(name, law, tail)))


def _by_hotelling(population: Population, gap: Basic, spread: Basic, ratio: Symbol, tail: Symbol) -> LikelihoodRatio:
    n, d, name = population.sizes[0], gap.rows, population.name("Q", "Z")
    distance, law = Dot(gap, Inverse(hat(spread)) * gap), Reference("F", (d, n - d))
    value = (1 + distance) ** (-n / 2)
    lines = (Line(name, Group((n - d) / d) * distance), Line(None, law.shown, "∼"))
    steps = (
        said("test.determinants", Line(ratio, value), restricted=hat(spread) + gap * gap.T),
        said("test.hotelling", *lines, square=(n - 1) * distance),
        *_upper_tail(name, law, tail),
    )
    return LikelihoodRatio(value.xreplace({hat(spread): population.estimator(spread)}), steps=steps)


def whole_simplex(pivots: Pivots, null: Null, ratio: Symbol, tail: Symbol) -> LikelihoodRatio | None:
    """With ℓ = Σ cₖ log pₖ, the information is diag(E cₖ/pₖ²), so the score statistic is Pearson's."""
    sampling, ((left, _, right), *others) = pivots.sampling, null.constraints
    if others or pivots.parameters != (left,) or left not in sampling.model.simplexes or not right.is_symbol:
        return None
    entry, share = in_entries(sampling.problem, left, sampling.solution.estimates[left.name])
    if not isinstance(entry, Entry) or not sampling.is_explicit(entry):
        return None
    (count, whole), over = share.as_numer_denom(), (entry.index, left.rows)
    expected, law = whole * Entry(right, entry.index), Reference("chi2", (left.rows - 1,))
    value = AcrossProduct(Group(expected / count) ** count, *over)
    wald, score = (Across((count - expected) ** 2 / by, *over) for by in (count, expected))
    deviance, score_name = -2 * log(ratio), sampling.name("S", "R")
    ratios = (Line(ratio, value), Line(deviance, 2 * Across(count * log(count / expected), *over)))
    forms = (Line(sampling.name("W", "V"), wald), Line(score_name, score))
    steps = (
        said("test.counts", *ratios, count=count, expected=expected),
        said("test.wilks", Line(deviance, law.upper(tail), ">"), deviance=deviance, law=law.shown, count=left.rows - 1),
        *quantile_gloss(law, tail),
        said("test.pearson", *forms, name=score_name, law=law.shown, asks="both_forms"),
    )
    return LikelihoodRatio(value.replace(Group, lambda inner: inner), wald, score, steps)


ARRAY_TESTS: tuple[Callable[[Pivots, Null, Symbol, Symbol], LikelihoodRatio | None], ...] = (
    linear_hypothesis,
    whole_mean,
    whole_simplex,
)
