"""The working of a regression that is iterated: its derivatives, its update, and which maximum that finds."""

from collections.abc import Collection, Iterator

from sympy import (
    Basic,
    Inverse,
    MatAdd,
    MatMul,
)

from derive.algebra.totals import depends_on
from derive.solution import Line, Problem, Step
from derive.solver.narration.predictor_derivatives import Page
from derive.solver.narration.thresholds import threshold_updates
from derive.solver.pose.predictors import LinearModel, is_kinked


def newton_steps(
    problem: Problem, linear: LinearModel, concave: bool, straightening: Basic | None, alone: bool = False
) -> Iterator[Step]:
    """If the coefficients can be found `alone`, the other parameters are left to later steps."""
    if not _has_one_shape(problem, linear):
        yield _joint_search(problem, problem.parameters)
        yield from [] if concave else [Step("maximum", "result.only_searched")]
        return
    page = Page(problem, linear)
    page.others = [] if alone else page.others
    yield from page.scores_of(list(linear.coefficients))
    if page.kinked:
        yield page.step("iteration", "row-kinks", kinked=page.kinked)
    elif any(term.body.has(eta.name) for term, eta in page.pairs):
        yield from [page.step("predictor", "predictor-hessian", *page.hessians())] if any(page.hessians()) else ()
        has_thresholds = any(prior.kink for prior in linear.priors) and not linear.has_labels
        yield from threshold_updates(page, exact=False) if has_thresholds else [_update(page)]
    conditions = tuple(condition for term in linear.terms for condition in term.support)
    if any(condition.rel_op in ("<=", ">=") for condition in conditions if condition.is_Relational):
        yield page.step("iteration", "row-constraints", conditions=conditions)
    natural = () if straightening is None else tuple(name / straightening for name in (*linear.coefficients, 1))
    yield page.step("maximum", "predictor-concave" if concave else "predictor-search", natural=natural)


def _joint_search(problem: Problem, names: Collection[Basic]) -> Step:
    """Newton's method on all these parameters, which seeks a zero of the scores only if the objective is smooth."""
    if kinked := tuple(problem.units[name] for name in names if is_kinked(problem.objective, [name])):
        return Step("iteration", "objective-kinks", (), {"kinked": kinked})
    return Step("iteration", "predictor-newton-all", (), {"all": tuple(problem.units[name] for name in names)})


def score_steps(problem: Problem, linear: LinearModel, names: Collection[Basic]) -> list[Step]:
    """The scores of some of the parameters, where the predictors can give them."""
    if not _has_one_shape(problem, linear):
        return []
    return list(Page(problem, linear).scores_of([name for name in linear.coefficients if name in names]))


def _has_one_shape(problem: Problem, linear: LinearModel) -> bool:
    """Whether every array is a coefficient, whose prior is on its own entries, and every row counts once."""
    arrays = [name for name in problem.parameters if name.is_Matrix]
    is_linear = all(name in linear.coefficients for name in arrays) and not depends_on(linear.scalar_prior, arrays)
    is_stated = all(prior.entry is not None or prior.precision is not None for prior in linear.priors)
    is_weighted = any(sample.weight != 1 for sample in problem.model.samples)
    return bool(arrays) and is_linear and is_stated and not (is_weighted or problem.model.simplexes)


def _update(page: Page) -> Step:
    (name, *more), hessian = (*page.linear.coefficients, *page.others), next(page.hessians(), None)
    if more or not hessian:
        return _joint_search(page.problem, (name, *more))
    move = MatMul(-1, Inverse(hessian.right), next(page.gradients([name])).right)
    return page.step("iteration", "predictor-newton", Line(name, MatAdd(name, move), "←"))
