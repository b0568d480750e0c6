"""What the answer means in words, read off the shape of its formula."""

from collections.abc import Iterator

from sympy import Add, Basic, Dummy, Expr, default_sort_key, sqrt

from derive.algebra.arrays import hat
from derive.algebra.totals import depends_on, separate
from derive.domains import BINARY
from derive.expressions import (
    Column,
    Greatest,
    Least,
    MatrixMean,
    Mean,
    Median,
    Subsample,
    Total,
    VectorColumn,
    varies,
)
from derive.printer.order import is_bar
from derive.solution import Iterate, Line, Problem, Solution, Step, Subproblem
from derive.writeup.result import formulas
from derive.writeup.weighing import prior_steps, said

_SUMMARIES = {Mean: "mean", MatrixMean: "mean", Median: "median", Least: "least", Greatest: "greatest"}


def meaning_steps(solution: Solution) -> list[Step]:
    return list(prior_steps(solution) if solution.problem.model.priors else _likelihood_steps(solution))


def _likelihood_steps(solution: Solution) -> Iterator[Step]:
    problem = solution.problem
    summaries = {unit: _summary(formula, problem) for unit, formula in formulas(solution).items()}
    named = [said(reason, estimate=hat(unit), **values) for unit, (reason, values) in summaries.items() if reason]
    if (residual := _squared_residual(problem)) is not None:
        yield said("least_squares", residual=residual)
    yield from named
    if problem.model.latent:
        yield said("responsibilities")
    if not named and (matched := _matched_averages(solution)):
        yield said("moments", statistics=matched)
    if roots := tuple(
        Line(hat(name), sqrt(hat(unit))) for name, unit in problem.units.items() if unit.is_Pow and unit.exp == 2
    ):
        yield said("invariance", root=roots)


def _summary(formula: Basic, problem: Problem) -> tuple[str, dict[str, Basic]]:
    """The familiar summary of a column that the formula is, if any, and what its phrase mentions."""
    if type(formula) in _SUMMARIES and isinstance(formula.term, Column | VectorColumn):
        if isinstance(formula.size, Subsample):
            return "own", {}
        if isinstance(formula, Median) and formula.weight != 1:
            return "", {}
        is_share = isinstance(formula, Mean) and problem.domains.get(formula.term) == BINARY
        return "share" if is_share else _SUMMARIES[type(formula)], {"column": formula.term}
    if formula.is_Pow and formula.exp == -1 and is_bar(formula.base):
        return "reciprocal", {}
    for total in () if formula.is_Matrix else formula.atoms(Total):
        if formula == total / total.size and isinstance(total, Subsample):
            return "share_within" if isinstance(total.size, Subsample) else "frequency", {}
        if formula == total / total.size and (deviation := _squared(total.term)) is not None:
            is_centred = any(deviation in (mean.term - mean, mean - mean.term) for mean in total.atoms(Mean))
            return "variance" if is_centred else "deviation", {"size": total.size, "less": total.size - 1}
    return "", {}


def _squared(term: Expr) -> Expr | None:
    return term.base if term.is_Pow and term.exp == 2 and term.base.is_Add else None


def _squared_residual(problem: Problem) -> Expr | None:
    """The difference whose squares are the only way in which a regression's coefficients enter its likelihood."""
    sample, *others = problem.model.samples
    sums = [total for total in problem.log_likelihood.atoms(Total) if depends_on(total, problem.parameters)]
    if len(sums) != 1 or not sample.columns[1:] or others:
        return None
    inside = [name for name in problem.parameters if depends_on(sums[0], [name])]
    return None if depends_on(problem.log_likelihood.xreplace({sums[0]: Dummy()}), inside) else _squared(sums[0].term)


def _matched_averages(solution: Solution) -> tuple[Expr, ...]:
    """With as many statistics T as parameters, a stationary point of Σ c(θ)T(x) − nA(θ) has E[T] = mean T."""
    problem, (sample, *others) = solution.problem, solution.problem.model.samples
    is_scalar = not any(name.is_Matrix for name in (*problem.parameters, *sample.columns))
    has_parts = any(isinstance(update, Iterate | Subproblem) for update in solution.plan)
    if not is_scalar or has_parts or others or sample.columns[1:] or problem.constraints:
        return ()
    parts = separate(problem.log_densities[sample.size], problem.parameters)
    statistics = [term for term, weight in parts.items() if varies(term) and depends_on(weight, problem.parameters)]
    is_smooth = not any(problem.domains[name].integer for name in problem.parameters)
    is_separate = not any(depends_on(term, problem.parameters) for term in parts)
    is_full = len(statistics) == len(problem.parameters)
    statistics = [Add(*filter(varies, Add.make_args(term))) for term in statistics]
    return tuple(sorted(statistics, key=default_sort_key)) if is_smooth and is_separate and is_full else ()
