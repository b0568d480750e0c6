"""Fisher information, the Cramér–Rao bound and the asymptotic distribution, or why they do not apply."""

from sympy import Abs, Expr, ImmutableMatrix, Integral, Sum, diag

from derive.algebra.facts import Facts
from derive.algebra.rational import simplest, vanishes
from derive.algebra.totals import holds
from derive.expressions import Hat, Quantity, Slope, Statistic, varies
from derive.inference.records import Information
from derive.integrals.information import obstacle, row_information, summed_information
from derive.integrals.terms import reduced
from derive.solution import Line, Problem, Step

SECTION = "information"
LARGEST_INVERTED = 3


def information(problem: Problem) -> Information:
    """About the units of the page: σ² where the model only squares σ."""
    model, parameters, facts = problem.model, problem.parameters, Facts.of(problem)
    units = tuple(problem.units[name] for name in parameters)
    if reason := obstacle(model, parameters, facts):
        return Information(units, irregular=reason, steps=(Step(SECTION, f"irregular_{reason}"),))
    chain = ImmutableMatrix(diag(*(1 / unit.diff(name) for name, unit in zip(parameters, units, strict=True))))
    rows = {sample.size: chain * row_information(sample, parameters, facts) * chain for sample in model.samples}
    rows = {size: row.applyfunc(lambda entry: reduced(entry, facts)) for size, row in rows.items()}
    whole = summed_information(rows)
    single = next(iter(rows.values())) if len(rows) == 1 else None
    per_observation = single if single is not None and not any(map(varies, single)) else None
    bound = _inverse(whole, facts)
    steps = (*_expectation_steps(problem, units, whole, per_observation), *_bound_steps(units, bound))
    return Information(units, whole, per_observation, bound, steps=steps)


def _inverse(matrix: ImmutableMatrix, facts: Facts) -> ImmutableMatrix | None:
    if matrix.is_diagonal():
        return None if 0 in matrix.diagonal() else matrix.applyfunc(lambda entry: entry and reduced(1 / entry, facts))
    if matrix.rows > LARGEST_INVERTED or matrix.has(Integral, Sum):
        return None
    determinant = matrix.det(method="laplace")
    if vanishes(determinant):
        return None
    return matrix.adjugate(method="laplace").applyfunc(lambda entry: reduced(entry / determinant, facts))


def _expectation_steps(
    problem: Problem, units: tuple[Expr, ...], whole: ImmutableMatrix, per_observation: ImmutableMatrix | None
) -> list[Step]:
    fisher, loglik = Quantity("fisher", *units), Quantity("loglik", *units)
    cornered = any(holds(node, problem.parameters) for node in problem.log_likelihood.atoms(Abs))
    if len(units) > 1:
        reason = "information_matrix_of_scores" if cornered else "information_matrix"
        steps = [Step(SECTION, reason, (Line(fisher, whole),), {"units": units})]
    elif cornered:
        lines = (Line(fisher, Quantity("mean", Slope(loglik, *units) ** 2)), Line(None, whole[0]))
        steps = [Step(SECTION, "information_of_score", lines)]
    else:
        (name,), (unit,), facts = problem.parameters, units, Facts.of(problem)
        second = (problem.log_likelihood.diff(name) / unit.diff(name)).diff(name) / unit.diff(name)
        lines = (
            Line(fisher, -Quantity("mean", Slope(loglik, unit, unit))),
            Line(None, Quantity("mean", simplest(facts.tidy(-second)))),
            Line(None, whole[0]),
        )
        steps = [Step(SECTION, "information_of_curvature", lines if second.has(Statistic) else lines[::2])]
    if per_observation is not None and len(units) == 1:
        steps.append(Step(SECTION, "information_per_observation", values={"share": per_observation[0]}))
    return steps


def _bound_steps(units: tuple[Expr, ...], bound: ImmutableMatrix | None) -> list[Step]:
    if bound is None:
        return []
    lines = tuple(Line(Quantity("variance", Hat(unit)), bound[place, place], "≥") for place, unit in enumerate(units))
    if len(units) == 1:
        values = {"estimate": Hat(units[0]), "unit": units[0], "variance": bound[0]}
        return [Step(SECTION, "cramer_rao", lines), Step(SECTION, "asymptotic", values=values)]
    return [Step(SECTION, "cramer_rao_matrix", lines), Step(SECTION, "asymptotic_matrix")]
