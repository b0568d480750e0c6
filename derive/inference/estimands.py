"""What is estimated: each parameter as the page shows it, and each function that the model asks for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sympy import Basic, Expr, Matrix

from derive.algebra.arrays import hat, hatted
from derive.algebra.restating import unused
from derive.expressions import Group, Ordered, Quantity
from derive.inference.information import IRREGULAR, is_short
from derive.inference.records import Derived, Information
from derive.sampling.narration import chain, said
from derive.sampling.population import Population
from derive.solution import Line, Problem, Step
from derive.solver.narration.parts import in_entries


@dataclass(frozen=True)
class Estimand:
    """A function of the parameters, and what the page calls it and its estimate. A parameter's `key` is its name."""

    key: str
    subject: Basic
    shown: Basic
    estimate: Basic


def estimands(population: Population) -> Iterator[Estimand]:
    problem, estimates = population.problem, population.solution.estimates
    for name in problem.parameters:
        unit, _ = in_entries(problem, name, estimates.get(name.name, hat(name)))
        yield Estimand(name.name, unit, unit, hat(unit))
    yield from functions(population)


def functions(population: Population) -> list[Estimand]:
    found: list[Estimand] = []
    for function in population.model.estimands:
        name = unused(population.model, "tau", "eta", "kappa", besides=[each.shown for each in found])
        found.append(Estimand(str(function), function, name, hat(name)))
    return found


def gradients(problem: Problem, functions: Iterable[Expr]) -> Matrix:
    """One row for each function, with respect to the units of the page: σ² where the model only squares σ."""
    return Matrix([[each.diff(name) / unit.diff(name) for name, unit in problem.units.items()] for each in functions])


def large_sample_variance(population: Population, information: Information, function: Basic) -> Expr | None:
    """∇gᵀI⁻¹∇g, which is both the delta method's variance and the Cramér–Rao bound for g."""
    if information.bound is None or function.is_Matrix:
        return None
    slopes = gradients(population.problem, [function])
    return population.neat((slopes * information.bound * slopes.T)[0])


def function_estimate(population: Population, information: Information, estimand: Estimand) -> Derived:
    """The estimate by invariance. The value is its variance by the delta method."""
    subject, estimate, parameters = estimand.subject, estimand.estimate, population.problem.parameters
    formula = population.estimator(subject) if population.is_explicit(subject) else None
    lines = chain(estimate, hatted(subject, parameters), formula)
    reason = "function.plugged" if population.model.priors else "function.invariance"
    steps = [
        said(
            reason,
            *lines,
            definition=Line(estimand.shown, subject),
            asks="function",
            about=Line(estimand.shown, subject),
        )
    ]
    variance = large_sample_variance(population, information, subject)
    if variance is None or not is_short(variance):
        unwritten = said("function.no_delta", is_irregular=information.irregular in IRREGULAR)
        return Derived(variance, steps=(*steps, unwritten))
    return Derived(variance, steps=(*steps, _delta_step(population, information, estimand, variance)))


def _delta_step(population: Population, information: Information, estimand: Estimand, variance: Expr) -> Step:
    first_slope, *others = gradients(population.problem, [estimand.subject])
    slope = population.neat(first_slope)
    working = None if others or information.bound is None else Ordered(Group(slope) ** 2, information.bound[0])
    first, *rest = chain(Quantity("variance", estimand.estimate), working, variance)
    lines = (Line(first.left, first.right, "≈"), *rest)
    values = {"is_joint": bool(others), "estimate": estimand.estimate, "subject": estimand.shown}
    return said("function.delta", *lines, asks="delta", about=estimand.estimate, **values)
