"""Mean vectors and covariance matrices, from the quadratic forms, traces and log-determinants of the objective."""

from collections.abc import Sequence
from dataclasses import replace

from sympy import (
    Add,
    Basic,
    Dummy,
    Expr,
    MatMul,
    MatrixExpr,
    MatrixSymbol,
    S,
    Trace,
)

from derive.algebra.facts import Facts
from derive.algebra.matrices import gradient, linear_parts
from derive.algebra.rational import distribute
from derive.algebra.totals import holds
from derive.domains import POSITIVE_INTEGERS
from derive.errors import ModelError
from derive.expressions import CONST, Dot, MatrixMean, MatrixTotal, symbol, varies
from derive.model import Model
from derive.printer import text
from derive.solution import Line, Problem, Solution, Step
from derive.solution.arrays import Covariance, Scatter
from derive.solver.array_maxima import ArrayMaxima, neat
from derive.solver.array_priors import vector_priors, with_open_sums
from derive.solver.array_scalars import remaining_scalars
from derive.solver.opening import opening_steps
from derive.solver.pose import pose
from derive.solver.quadratic import free_name, hat, objective_name


def solve_covariance(model: Model) -> Solution | None:
    subjects = [statement.subject for statement in model.observations]
    if model.latent or not any(subject.is_Matrix for subject in subjects):
        return None
    problem = with_open_sums(pose(model))
    if not all(subject.is_Matrix for subject in subjects) or not all(
        row.has(Dot) for row in problem.log_densities.values()
    ):
        raise ModelError("derive cannot fit a sample of vectors together with another kind; write them as two models")
    return maximise_arrays(problem)


def maximise_arrays(problem: Problem) -> Solution:
    dimension = problem.model.samples[0].columns[0].rows
    problem = replace(problem, domains={dimension: POSITIVE_INTEGERS, **problem.domains})
    facts, log_likelihood = Facts.of(problem), S.Zero
    scatters: list[Scatter] = []
    for sample in problem.model.samples:
        scatter, summed = _summarised(problem, sample.size, [each.name for each in scatters])
        scatters, log_likelihood = [*scatters, scatter], log_likelihood + summed
    log_prior = _whole_prior(problem, facts)
    objective = Add(*(term for term in Add.make_args(log_likelihood + log_prior) if holds(term, problem.parameters)))
    work = ArrayMaxima(problem, objective)
    steps = [*opening_steps(problem), _summary_step(problem, scatters, objective), *work.vectors(), *work.matrices()]
    conditions, scalars = tuple(work.conditions(facts)), None
    estimates: dict[str, Basic] = {}
    definitions = {scatter.name: scatter_of(scatter) for scatter in scatters}
    if len(work.updates) < len(problem.parameters):
        scalars, estimates, more, own = remaining_scalars(problem, work.objective, not work.alternates())
        steps, conditions = [*steps, *own], (*conditions, *more)
    alternates = work.alternates()
    steps += [work.closing(alternates)] * (len(problem.parameters) > 1)
    formulas = {name: hat(name) for name in work.updates} if alternates else work.substituted()
    estimates = {name: formula.xreplace(formulas) for name, formula in estimates.items()}
    estimates |= {name.name: formula for name, formula in formulas.items()}
    estimates = {name.name: estimates[name.name].xreplace(definitions) for name in problem.parameters}
    plan = Covariance(tuple(scatters), log_likelihood, log_prior, work.updates, work.spreads, scalars, alternates)
    return Solution(
        problem,
        plan,
        estimates,
        tuple(each.xreplace(formulas).xreplace(definitions) for each in conditions),
        tuple(steps),
    )


def scatter_of(scatter: Scatter) -> MatrixTotal:
    deviation = scatter.column - scatter.centre
    return MatrixTotal(deviation * deviation.T, scatter.size)


def _summarised(problem: Problem, size: Basic, taken: Sequence[Basic]) -> tuple[Scatter, Expr]:
    """Σ(xᵢ − μ)ᵀA(xᵢ − μ) = tr(AS) + n(x̄ − μ)ᵀA(x̄ − μ), where S is the scatter about x̄."""
    row, (column, *covariates) = (
        problem.log_densities[size],
        next(s.columns for s in problem.model.samples if s.size == size),
    )
    forms = [form for form in row.atoms(Dot) if varies(form)]
    mean = (column - forms[0].args[0]).doit()
    if covariates or len(forms) != 1 or varies(mean):
        raise ModelError(f"the mean and covariance of {text(column)} must be the same in every row")
    metric, _ = linear_parts(-gradient(forms[0], column) / 2, column)
    wishes = ("S", "W", "C") if len(problem.model.samples) == 1 else (f"S_{column.name}",)
    name, average = MatrixSymbol(free_name(problem, *wishes, besides=taken), *metric.shape), MatrixMean(column, size)
    estimated = holds(mean, problem.parameters)
    summed = _traced(metric * name) + (size * _form(average - mean, metric) if estimated else 0)
    summed = distribute(size * row.xreplace({forms[0]: 0})) + row.xreplace({forms[0]: (q := Dummy())}).diff(q) * summed
    return Scatter(name, size, column, average if estimated else mean), distribute(summed)


def _traced(matrix: MatrixExpr) -> Expr:
    factor, rest = matrix.as_coeff_mmul()
    return factor * Trace(rest.doit(deep=False))


def _form(vector: MatrixExpr, metric: MatrixExpr) -> Expr:
    """vᵀAv, with any scalar factor in front."""
    factor, rest = metric.as_coeff_mmul()
    return factor * Dot(vector, MatMul(rest, vector).doit(deep=False))


def _whole_prior(problem: Problem, facts: Facts) -> Expr:
    """The log-prior, with those on the entries of a vector written as quadratic forms."""
    priors, rest = vector_priors(problem, facts)
    for prior in priors:
        if prior.precision is None or prior.kink or problem.domains[prior.vector].relations(symbol("t")):
            raise ModelError(f"derive needs the log-prior of the mean {text(prior.vector)} to be quadratic")
        rest += prior.rest - _form(prior.vector - prior.mean, prior.precision) / 2
    return distribute(rest.replace(Trace, _traced))


def _summary_step(problem: Problem, scatters: Sequence[Scatter], objective: Expr) -> Step:
    lines = (
        *(Line(each.name, scatter_of(each)) for each in scatters),
        Line(objective_name(problem), neat(objective, problem) + CONST),
    )
    means = tuple(each.centre for each in scatters if isinstance(each.centre, MatrixMean))
    return Step("matrices", "scatter", lines, {"means": means, "scatters": tuple(each.name for each in scatters)})
