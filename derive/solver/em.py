"""What every mixture shares: the E-step, the closing steps, and the parameters that Newton's method leaves alone."""

from collections.abc import Iterable, Mapping

from sympy import Abs, Basic, Expr, Max, Min, Symbol

from derive import integrals
from derive.algebra.totals import holds
from derive.expressions import (
    Greatest,
    Hat,
    Least,
    Median,
    Quantity,
    varies,
)
from derive.expressions.labels import Subsample
from derive.model import Model, Statement
from derive.solution import Chain, Line, Problem, Solution, Step
from derive.solution.labels import of_kind
from derive.solver.generic import found_in, names_in


def corners_of(problem: Problem, parts: Iterable[Solution | None]) -> dict[Symbol, Expr] | None:
    """The parameters whose M-step is a median or an extreme, each with the term among whose values it lies.

    None if Newton's method cannot finish the rest: a kink or an end of a support moves with one, or one is whole.
    """
    found = {}
    for plan in (of_kind(part.plan, Chain) for part in parts if part):
        for maximiser in (*plan.before, *plan.after):
            nodes = found_in(tuple(case.value for case in maximiser.cases if case.exists), Least, Greatest, Median)
            if len(nodes) == 1 and not holds(nodes[0], problem.parameters):
                found[maximiser.parameter] = nodes[0].term
    moving = [each for each in problem.constraints if varies(each) and not holds(each, _covariates(problem.model))]
    rough = names_in((*moving, *found_in(problem.objective, Abs, Min, Max))) & {*problem.parameters}
    whole = any(problem.domains[name].integer for name in problem.parameters)
    return None if whole or rough - found.keys() else {name: found[name] for name in found if name in rough}


def _covariates(model: Model) -> set[Basic]:
    columns = {column for sample in model.samples for column in sample.columns}
    return columns - {statement.subject for statement in model.observations}


def is_continuous(statements: Iterable[Statement]) -> bool:
    return any(not (domain.integer or domain.outcomes) for domain in (integrals.support(s.law) for s in statements))


def e_steps(problem: Problem, shares: tuple[Line, ...], expected: Expr, counts: tuple[Subsample, ...]) -> list[Step]:
    values = {"share": shares[0].left, "counts": counts, "posterior": bool(problem.model.priors)}
    return [
        Step("e-step", "responsibilities", shares, values),
        Step("e-step", "expected", (Line(Quantity("expected", *problem.units.values()), expected),), values),
    ]


def updates_of(units: Mapping[Basic, Expr], estimates: Mapping[str, Expr]) -> tuple[Line, ...]:
    """Each explicit formula of the M-step, for σ² where that is the unit."""
    formulas = ((unit, estimates[name.name]) for name, unit in units.items())
    return tuple(
        Line(unit, formula**2 if unit.is_Pow else formula, "←") for unit, formula in formulas if not formula.has(Hat)
    )


def closing_steps(problem: Problem, updates: tuple[Line, ...], continuous: bool, stacked: bool = False) -> list[Step]:
    values = {"stacked": stacked, "posterior": bool(problem.model.priors), "explicit": bool(updates)}
    return [
        Step("em", "em-updates", updates, values),
        Step("em", "em-search", (), values),
        *[Step("em", "em-collapse", (), values)] * continuous,
    ]
