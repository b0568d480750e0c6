"""Fisher information, the Cramér–Rao bound and the asymptotic distribution, or why they do not apply."""

from sympy import Expr, ImmutableMatrix, Integral, Sum, diag

from derive.algebra.facts import Facts
from derive.algebra.rational import simplest, size, vanishes
from derive.algebra.restating import unused
from derive.algebra.totals import total
from derive.expressions import DerivativeOf, Hat, Quantity, Statistic, Total, symbol, varies
from derive.inference.records import Information
from derive.integrals.information import has_corner, obstacle, row_information, summed_information
from derive.integrals.terms import reduced
from derive.solution import Line, Problem, Step

SECTION = "information"
LARGEST_INVERTED = 3
LONGEST_SHOWN = 30
IRREGULAR = ("support", "integer")  # the obstacles under which the theory fails, and is not just out of reach


def information(problem: Problem) -> Information:
    """About the units of the page: σ² where the model only squares σ."""
    model, parameters, facts = problem.model, problem.parameters, Facts.of(problem)
    units = tuple(problem.units[name] for name in parameters)
    if reason := obstacle(model, parameters, facts):
        return Information(units, irregular=reason, steps=(irregular_step(reason),))
    chain = ImmutableMatrix(diag(*(1 / unit.diff(name) for name, unit in zip(parameters, units, strict=True))))
    rows = {sample.size: chain * row_information(sample, parameters, facts) * chain for sample in model.samples}
    rows = {n: row.applyfunc(lambda entry: reduced(entry, facts)) for n, row in rows.items()}
    whole = summed_information(rows).applyfunc(lambda entry: min(entry, reduced(entry, facts), key=size))
    single = next(iter(rows.values())) if len(rows) == 1 else None
    per_observation = single if single is not None and not any(map(varies, single)) else None
    bound = _inverse(whole, facts)
    steps = _expectation_steps(problem, units, whole)
    is_worth_saying = len(units) == 1 and not model.single_columns
    if is_worth_saying and per_observation is not None and size(per_observation[0]) <= LONGEST_SHOWN // 3:
        steps.append(Step(SECTION, "information_per_observation", values={"share": per_observation[0]}))
    return Information(units, whole, per_observation, bound, steps=(*steps, *_bound_steps(problem, units, bound)))


def irregular_step(reason: str) -> Step:
    return Step(SECTION, f"irregular_{reason}", values={"asks": "irregular"} if reason in IRREGULAR else {})


def _inverse(matrix: ImmutableMatrix, facts: Facts) -> ImmutableMatrix | None:
    if matrix.is_diagonal():
        return None if 0 in matrix.diagonal() else matrix.applyfunc(lambda entry: entry and reduced(1 / entry, facts))
    if matrix.rows > LARGEST_INVERTED or not all(map(is_short, matrix)):
        return None
    determinant = matrix.det(method="laplace")
    if vanishes(determinant):
        return None
    return matrix.adjugate(method="laplace").applyfunc(lambda entry: reduced(entry / determinant, facts))


def is_short(expression: Expr) -> bool:
    """Whether a lecturer would write it out."""
    return size(expression) <= LONGEST_SHOWN and not expression.has(Integral, Sum)


def _expectation_steps(problem: Problem, units: tuple[Expr, ...], whole: ImmutableMatrix) -> list[Step]:
    fisher, loglik = Quantity("fisher", *units), Quantity("loglik", *units)
    nonsmooth = has_corner(problem.log_likelihood, problem.parameters)
    if len(units) > 1:
        reason = "information_matrix_of_scores" if nonsmooth else "information_matrix"
        if all(map(is_short, whole)):
            return [Step(SECTION, reason, (Line(fisher, whole),), {"units": units, "asks": "information"})]
        return [Step(SECTION, f"{reason}_long", values={"information": fisher})]
    (name,), (unit,) = problem.parameters, units
    if nonsmooth:
        lines = [Line(fisher, Quantity("mean", DerivativeOf(loglik, unit) ** 2))]
    else:
        second = (problem.log_likelihood.diff(name) / unit.diff(name)).diff(name) / unit.diff(name)
        lines = [Line(fisher, -Quantity("mean", DerivativeOf(loglik, unit, unit)))]
        second = simplest(
            Facts.of(problem).tidy(-second.replace(lambda node: type(node) is Total, lambda node: total(*node.args)))
        )
        if second.has(Statistic) and is_short(second):
            lines.append(Line(None, Quantity("mean", second)))
    lines += [Line(None, whole[0])] if size(whole[0]) <= 2 * LONGEST_SHOWN else []
    reason = "information_of_score" if nonsmooth else "information_of_curvature"
    return [Step(SECTION, reason, tuple(lines), {"asks": "information"})]


def _bound_steps(problem: Problem, units: tuple[Expr, ...], bound: ImmutableMatrix | None) -> list[Step]:
    shown = bound is not None and all(map(is_short, bound.diagonal()))
    variances = list(bound.diagonal()) if bound is not None and shown else [1 / Quantity("fisher", *units)]
    letter = unused(problem.model, "U", "V")
    names = tuple(symbol(f"{letter}_{place}") for place in range(1, len(units) + 1)) if units[1:] else (letter,)
    lines = tuple(Line(Quantity("variance", name), least, "≥") for name, least in zip(names, variances, strict=False))
    about = {"names": names, "units": units, "asks": "bound", "about": units}
    if len(units) == 1:
        values = {"estimate": Hat(units[0]), "unit": units[0], "variance": 1 / Quantity("fisher", *units)}
        return [Step(SECTION, "bound.one", lines, about), Step(SECTION, "asymptotic", values=values)]
    first = Step(SECTION, "bound.each", lines, about) if shown else Step(SECTION, "cramer_rao_matrix_long")
    return [first, Step(SECTION, "asymptotic_matrix")]
