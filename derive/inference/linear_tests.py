"""Tests of several numbers at once: coefficients of a linear model, a mean vector, and the chances of labels."""

from sympy import Basic, Expr, Inverse, Symbol, Tuple, exp, log

from derive.algebra.arrays import hat
from derive.algebra.totals import depends_on
from derive.expressions import Across, AcrossProduct, Dot, Entry, Group, Subscripted, ungroup
from derive.inference.ratios import likelihood_ratio, restriction
from derive.inference.records import LikelihoodRatio
from derive.inference.references import Reference
from derive.inference.rejection import Rejection
from derive.sampling.narration import said
from derive.sampling.normal import LinearModel, is_linear_in, law_of_squares, mean_vector
from derive.solution import Line, Step
from derive.solver.narration.parts import in_entries


def linear_hypothesis(test: Rejection) -> LikelihoodRatio | None:
    """Linear equations in the coefficients raise the least sum of squares, and Λ depends only on that rise."""
    sampling, parameters = test.pivots.sampling, test.pivots.parameters
    sides = Tuple(*(side for left, _, right in test.null.constraints for side in (left, right)))
    names = [name for name in parameters if depends_on(sides, [name])]
    model = test.pivots.linear_model(names)
    if not model or not all(side in names or is_linear_in(side, names) for side in sides):
        return None
    (count,) = test.wilks_law.freedom
    if count == 1 and not any(name.is_Matrix for name in parameters):  # the t test says more
        return None
    squares = law_of_squares(sampling, model)
    held = Subscripted(squares.name, 0)
    rise, best = held - squares.name, restriction(sampling, test.null)
    steps = [*squares.steps, said("test.rise", held=held, squares=squares.name, rise=rise / model.unit, count=count)]
    if model.spread is None:
        lines = (Line(-2 * log(test.ratio), rise), Line(None, test.wilks_law.shown, "∼"))
        steps += [said("test.known_variance", *lines), *test.in_upper_tail(rise, test.wilks_law)]
    else:
        steps += _f_test(test, model, squares.name, held)
    return LikelihoodRatio(best and likelihood_ratio(sampling, best), steps=tuple(steps))


def _f_test(test: Rejection, model: LinearModel, squares: Symbol, held: Expr) -> list[Step]:
    """The least sum of squares is `squares`, and it is `held` under the null."""
    population, size, freedom, (count,) = test.pivots.sampling, model.size, model.freedom, test.wilks_law.freedom
    name, law = population.name("F", "Q"), Reference("F", (count, freedom))
    statistic = Group((held - squares) / count) / Group(squares / freedom)
    in_squares, in_f = Group(squares / held) ** (size / 2), (1 + Group(count * name / freedom)) ** (-size / 2)
    wald = Line(population.name("W", "V"), size * (held - squares) / squares)
    score = Line(population.name("S", "R"), size * (held - squares) / held)
    return [
        said("test.profiled", Line(test.ratio, in_squares), unit=model.unit, estimates=(held / size, squares / size)),
        said("test.f_law", Line(name, statistic), Line(None, law.shown, "∼")),
        said("test.in_f", Line(test.ratio, in_f), name=name, restates=True),
        *test.in_upper_tail(name, law),
        *([said("test.f_is_t", name=name, law=Reference("t", (freedom,)).shown)] if count == 1 else []),
        said("test.linear_forms", wald, score, name=name, law=test.wilks_law.shown, asks="both_forms"),
    ]


def whole_mean(test: Rejection) -> LikelihoodRatio | None:
    """The scatter about μ₀ is that about x̄ plus a matrix of rank one, whose effect on the determinant is known."""
    sampling, ((left, _, right), *others) = test.pivots.sampling, test.null.constraints
    is_plain = not others and left.is_Matrix and not depends_on(right, test.pivots.parameters)
    if not is_plain or not (vector := mean_vector(sampling)) or vector.mean != left:
        return None
    gap = sampling.estimator(left) - right
    if vector.spread is not None:
        return _by_hotelling(test, gap, vector.spread) if vector.covariance == vector.spread else None
    name, law = sampling.name("Q", "Z"), test.wilks_law
    statistic = sampling.sizes[0] * Dot(gap, vector.covariance.inverse() * gap)
    lines = (Line(name, statistic), Line(None, law.shown, "∼"))
    step = said("test.known_covariance", *lines, deviance=-2 * log(test.ratio))
    return LikelihoodRatio(exp(-statistic / 2), steps=(step, *test.in_upper_tail(name, law)))


def _by_hotelling(test: Rejection, gap: Basic, spread: Basic) -> LikelihoodRatio:
    population = test.pivots.sampling
    n, d, name = population.sizes[0], gap.rows, population.name("Q", "Z")
    distance, law = Dot(gap, Inverse(hat(spread)) * gap), Reference("F", (d, n - d))
    value = (1 + distance) ** (-n / 2)
    lines = (Line(name, Group((n - d) / d) * distance), Line(None, law.shown, "∼"))
    steps = (
        said("test.determinants", Line(test.ratio, value), restricted=hat(spread) + gap * gap.T),
        said("test.hotelling", *lines, square=(n - 1) * distance),
        *test.in_upper_tail(name, law),
    )
    return LikelihoodRatio(value.xreplace({hat(spread): population.estimator(spread)}), steps=steps)


def whole_simplex(test: Rejection) -> LikelihoodRatio | None:
    """With ℓ = Σ cₖ log pₖ, the information is diag(E cₖ/pₖ²), so the score statistic is Pearson's."""
    sampling, ((left, _, right), *others) = test.pivots.sampling, test.null.constraints
    if others or test.pivots.parameters != (left,) or left not in sampling.model.simplexes or not right.is_symbol:
        return None
    entry, share = in_entries(sampling.problem, left, sampling.solution.estimates[left.name])
    if not isinstance(entry, Entry) or not sampling.is_explicit(entry):
        return None
    (count, whole), over = share.as_numer_denom(), (entry.index, left.rows)
    expected, score_name = whole * Entry(right, entry.index), sampling.name("S", "R")
    value = AcrossProduct(Group(expected / count) ** count, *over)
    wald, score = (Across((count - expected) ** 2 / by, *over) for by in (count, expected))
    ratios = (Line(test.ratio, value), Line(-2 * log(test.ratio), 2 * Across(count * log(count / expected), *over)))
    forms = (Line(sampling.name("W", "V"), wald), Line(score_name, score))
    steps = (
        said("test.counts", *ratios, count=count, expected=expected),
        *test.by_wilks(),
        said("test.pearson", *forms, name=score_name, law=test.wilks_law.shown, asks="both_forms"),
    )
    return LikelihoodRatio(ungroup(value), wald, score, steps)


ARRAY_TESTS = (linear_hypothesis, whole_mean, whole_simplex)
