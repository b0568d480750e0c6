"""The worked example: the user's numbers put into the result, and the figures."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sympy import Basic, Float, ImmutableMatrix, default_sort_key, preorder_traversal

from derive.errors import DeriveError, ModelError
from derive.estimator import Estimator, Fit
from derive.estimator.direct import compute
from derive.expressions import Hat, Statistic, symbol
from derive.printer import Substituted
from derive.solution import Line, Solution, Step
from derive.writeup.document import Picture
from derive.writeup.result import formulas, hat, unit_of
from derive.writeup.weighing import likelihood_solution

MOST_ENTRIES = 36


def example_steps(solution: Solution, data: Mapping[str, Any], figures: bool) -> list[Step]:
    fit = Estimator(solution).fit(data)
    if not isinstance(fit, Fit):
        raise DeriveError("a worked example takes one data set, not one for each group")
    steps = [*_estimate_steps(fit), *_error_steps(fit), *_likelihood_steps(fit)]
    if figures:
        from derive.estimator.figures import panels, png

        steps += [Picture("example", f"example.{key}", png=png(panel)) for key, panel in panels(fit).items()]
    return steps


def _said(reason: str, *lines: Line, **values: object) -> Step:
    return Step("example", f"example.{reason}", lines, values)


def _estimates(fit: Fit) -> dict[Basic, Any]:
    problem = fit.solution.problem
    units = {unit_of(problem, name): name for name in problem.parameters}
    return {unit: fit[name.name] if unit == name else compute(unit, fit.estimates) for unit, name in units.items()}


def _estimate_steps(fit: Fit) -> Iterator[Step]:
    solution, estimates = fit.solution, _estimates(fit)
    sizes = {symbol(name): size for name, size in fit.sizes.items()}
    known = {**fit.inputs, **fit.estimates, **fit.sizes}
    working = {
        unit: _substituted(formula, known, estimates[unit])
        for unit, formula in formulas(solution).items()
        if unit in estimates
    }
    parts = {part: value for shown in working.values() if shown for part, value in shown.numbers.items()}
    facts = {**sizes, **{part: value for part, value in parts.items() if not isinstance(part, Hat)}}
    yield _said("summary", facts=tuple(_line(name, value) for name, value in facts.items()))
    yield from (_said("large", name=unit) for unit, value in estimates.items() if not _fits(value))
    lines: dict[str, list[Line]] = {"searched": [], "computed": [], "substituted": []}
    for unit in dict.fromkeys([*working, *estimates]):
        if (shown := working.get(unit)) and shown.expression not in shown.numbers:
            exact = all(_relation(value) == "=" for value in shown.numbers.values())
            lines["substituted"] += [Line(hat(unit), shown, "=" if exact else "≈"), _line(None, estimates[unit])]
        elif _fits(estimates[unit]):
            lines["computed" if unit in working or solution.plan.closed_form else "searched"].append(
                _line(hat(unit), estimates[unit])
            )
    yield from (_said(reason, *found) for reason, found in lines.items() if found)


def _substituted(formula: Basic, known: Mapping[str, Any], estimate: Any) -> Substituted | None:
    """The formula with numbers in it, if that gives the estimate: in one of the other cases it does not."""
    with suppress(ModelError):
        if not formula.is_Matrix and np.isclose(compute(_unhatted(formula), known), estimate, rtol=1e-6, atol=0):
            parts = sorted(_outermost(formula), key=lambda part: (isinstance(part, Statistic), default_sort_key(part)))
            return Substituted(formula, {part: float(compute(_unhatted(part), known)) for part in parts})
    return None


def _unhatted(expression: Basic) -> Basic:
    return expression.replace(Hat, lambda inner: inner)


def _outermost(formula: Basic) -> Iterator[Basic]:
    for node in (walk := preorder_traversal(formula)):
        if node.is_Symbol or isinstance(node, Statistic | Hat):
            walk.skip()
            yield node


def _fits(value: Any) -> bool:
    return np.ndim(value) <= 2 and np.size(value) <= MOST_ENTRIES and np.shape(value)[:1] <= (12,)


def _relation(value: Any) -> Any:
    is_exact = all(
        abs(float(f"{entry:.6g}") - entry) <= 1e-13 * abs(entry) or entry == round(entry) for entry in np.ravel(value)
    )
    return "=" if is_exact else "≈"


def _line(left: Basic | None, value: Any) -> Line:
    array = np.asarray(value, float)
    shown = ImmutableMatrix(array.tolist()) if array.ndim else Float(float(array))
    return Line(left, shown, _relation(array))


def _error_steps(fit: Fit) -> Iterator[Step]:
    names = [name for name in fit.solution.problem.parameters if not name.is_Matrix and fit.se[name.name] is not None]
    errors = tuple(_said("error_of", error=float(f"{fit.se[name.name]:.3g}"), name=hat(name)) for name in names)
    if errors:
        yield _said("errors" if errors[1:] else "error", errors=errors)


def _likelihood_steps(fit: Fit) -> Iterator[Step]:
    plain = likelihood_solution(fit.solution) if fit.solution.problem.model.priors else None
    if plain is None or any(name.is_Matrix for name in plain.problem.parameters):
        return
    unused = {name.name for name in set(fit.solution.problem.model.constants) - set(plain.problem.model.constants)}
    with suppress(DeriveError):
        mle = Estimator(plain).fit({name: value for name, value in fit.inputs.items() if name not in unused})
        yield _said("mle", estimates=tuple(_line(*pair) for pair in _estimates(mle).items()))
