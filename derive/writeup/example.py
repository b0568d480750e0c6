"""The worked example: the user's numbers put into the result, and the figures."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sympy import Basic, Float, ImmutableMatrix, MatrixSymbol, default_sort_key, preorder_traversal

from derive.algebra.arrays import hat, hatted, unhatted
from derive.algebra.single import in_observations
from derive.domains import closed
from derive.errors import DeriveError, ModelError
from derive.estimator import Estimator, Fit
from derive.estimator.direct import compute
from derive.estimator.fit import LEVEL
from derive.estimator.uncertainty.marginals import Marginal
from derive.expressions import Entry, Hat, Quantity, Statistic, symbol
from derive.expressions.single import One
from derive.extras import MissingExtra
from derive.families import find
from derive.inference.space import prior_subjects
from derive.model import Model, Named, Statement
from derive.printer import Conditioned, Substituted
from derive.runtime.messages import spell
from derive.solution import Line, Solution, Step
from derive.solver.narration.parts import unit_of
from derive.writeup.document import Picture
from derive.writeup.example_checks import require_numbers_true
from derive.writeup.posterior_checks import require_posterior_true
from derive.writeup.result import formulas
from derive.writeup.weighing import likelihood_solution

MOST_ENTRIES, MOST_EFFECTS = 36, 8


def example_steps(solution: Solution, data: Mapping[str, Any], figures: bool) -> list[Step]:
    fit = single_fit(solution, data)
    known = {**fit.inputs, **fit.constants, **fit.estimates, **fit.sizes, "*weights": fit.weights}
    is_bayesian = bool(solution.problem.model.priors)
    steps = [*_estimate_steps(fit, known), *(_posterior_steps(fit) if is_bayesian else _error_steps(fit))]
    require_numbers_true(solution.problem, known, steps)
    require_posterior_true(fit, steps)
    return [*steps, *_function_steps(fit), *_likelihood_steps(fit), *(_figure_steps(fit) if figures else ())]


def _figure_steps(fit: Fit) -> list[Step]:
    from derive.estimator.figures import panels, png

    try:
        return [Picture("example", f"example.{key}", png=png(panel)) for key, panel in panels(fit).items()]
    except MissingExtra:
        return [_said("no_figures")]


def single_fit(solution: Solution, data: Mapping[str, Any]) -> Fit:
    """A mapping holds the arguments of `fit`, so it may have `weights` too."""
    options = {key: data[key] for key in ("weights", "by") if isinstance(data, Mapping) and key in data}
    fit = Estimator(solution).fit(data, options)
    if not isinstance(fit, Fit):
        raise DeriveError("a worked example takes one data set, not one for each group")
    return fit


def _said(reason: str, *lines: Any, **values: object) -> Step:
    return Step("example", f"example.{reason}", lines, values)


def _estimates(fit: Fit) -> dict[Basic, Any]:
    problem = fit.solution.problem
    units = {unit_of(problem, name): name for name in problem.parameters}
    return {unit: fit[name.name] if unit == name else compute(unit, fit.estimates) for unit, name in units.items()}


def _estimate_steps(fit: Fit, known: Mapping[str, Any]) -> Iterator[Step]:
    solution, estimates = fit.solution, _estimates(fit)
    explicit = {unit: formula for unit, formula in formulas(solution).items() if unit in estimates}
    explicit = {unit: in_observations(formula, solution.problem.model) for unit, formula in explicit.items()}
    working = {unit: _substituted(formula, known, estimates[unit]) for unit, formula in explicit.items()}
    parts = {part: value for shown in working.values() if shown for part, value in shown.numbers.items()}
    sizes = (each.size for each in solution.problem.model.samples if not isinstance(each.size, One))
    scalars = (name for name in solution.problem.model.constants if not name.is_Matrix)
    facts = {name: known[name.name] for name in (*sizes, *scalars) if name.name in known} | parts
    if stated := tuple(_line(*fact) for fact in facts.items() if not isinstance(fact[0], Hat)):
        yield _said("summary", facts=stated)
    yield from (_said("large", name=unit) for unit, value in estimates.items() if not _fits(value))
    found = {
        unit: _lines(unit, working.get(unit), estimates[unit])
        for unit in (*explicit, *estimates)
        if _fits(estimates[unit])
    }
    searched = [unit for unit in found if unit not in explicit and not solution.is_closed_form]
    if searched:
        is_compared = all(solution.problem.domains[name].discrete for name in solution.problem.parameters)
        reason = "split" if solution.problem.model.changes else "compared" if is_compared else "searched"
        yield _said(reason, *(line for unit in searched for line in found.pop(unit)))
    if found:
        is_other = any(_breaks(condition, known) for condition in solution.conditions)
        reason = "other" if is_other else "substituted" if any(working.values()) else "computed"
        yield _said(reason, *(line for lines in found.values() for line in lines))
    if effects := [_line(hat(symbol(name)), means) for name, means in _effects(fit).items()]:
        yield _said("effects", *effects, by_row=solution.problem.model.grouping is None)
    for name, labels in fit.labels.items():
        if _fits(labels):
            yield _said("labels", name=symbol(name), labels=tuple(spell(label).strip("'") for label in labels))


def _effects(fit: Fit) -> dict[str, Any]:
    """Those that are few, if every group has one."""
    return {
        name: means for name, means in fit.latent.items() if len(means) <= MOST_EFFECTS and np.isfinite(means).all()
    }


def _lines(unit: Basic, shown: Substituted | None, value: Any) -> list[Line]:
    if shown is None or shown.expression in shown.numbers:
        return [_line(hat(unit), value)]
    is_exact = all(_relation(number) == "=" for number in shown.numbers.values())
    return [Line(hat(unit), shown, "=" if is_exact else "≈"), _line(None, value)]


def _substituted(formula: Basic, known: Mapping[str, Any], estimate: Any) -> Substituted | None:
    """The formula with numbers in it, if that gives the estimate: in one of the other cases it does not."""
    value = _worked_out(formula, known)
    if value is None or not np.isclose(value, estimate, rtol=1e-6, atol=0):
        return None
    parts = sorted(_outermost(formula), key=lambda part: (isinstance(part, Statistic), default_sort_key(part)))
    return Substituted(formula, {part: float(compute(unhatted(part), known)) for part in parts})


def _worked_out(formula: Basic, known: Mapping[str, Any]) -> float | None:
    with suppress(ModelError):
        if not formula.is_Matrix:
            return float(compute(unhatted(formula), known))
    return None


def _breaks(condition: Basic, known: Mapping[str, Any]) -> bool:
    return _worked_out(condition, known) == 0


def _outermost(formula: Basic) -> Iterator[Basic]:
    for node in (walk := preorder_traversal(formula)):
        if node.is_Symbol or isinstance(node, Statistic | Hat | Entry):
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
    """Of the estimates as they are shown. That of σ̂² is 2σ̂ times that of σ̂."""
    problem, errors = fit.solution.problem, []
    for name in (name for name in problem.parameters if not name.is_Matrix and fit.se[name.name] is not None):
        unit = unit_of(problem, name)
        error = fit.se[name.name] * compute(unit.diff(name), fit.estimates)
        errors.append(_said("value_for", value=float(f"{error:.3g}"), name=hat(unit)))
    if errors:
        yield _said("errors", errors=tuple(errors))


def _function_steps(fit: Fit) -> Iterator[Step]:
    """The functions that the model asks for, at the estimates."""
    problem = fit.solution.problem
    values = {each: _worked_out(each, {**fit.constants, **fit.estimates}) for each in problem.model.estimands}
    found = {each: value for each, value in values.items() if value is not None and np.isfinite(value)}
    if found:
        yield _said("functions", *(_line(hatted(each, problem.parameters), value) for each, value in found.items()))


def _posterior_steps(fit: Fit) -> Iterator[Step]:
    """The posterior's law where it has a name, and the mean and the interval of each number."""
    name, *others = fit.solution.problem.parameters
    if not others and (values := fit.solution.problem.domains[name].outcomes):
        yield _said("chances", *map(_line, (Quantity("posterior", value) for value in values), _chances(fit, values)))
        return
    subjects = {name.name: subject for name, subject in prior_subjects(fit.solution.problem).items()}
    try:
        posterior = fit.posterior
        summaries = [_summary(subject, posterior[name]) for name, subject in subjects.items() if _fits(fit[name])]
    except DeriveError:
        yield from _error_steps(fit)
        return
    family = find(posterior.family or "")
    if family and len(subjects) == 1 and [*posterior.parameters] == [each.keyword for each in family.parameters]:
        arguments = {keyword: _line(None, value).right for keyword, value in posterior.parameters.items()}
        if all(map(_fits, posterior.parameters.values())):
            given_data = _given_data(next(iter(subjects.values())), fit.solution.problem.model)
            yield _said("posterior_law", Statement(given_data, Named(family, arguments)))
    elif posterior.method != "exact":
        yield _said("integrated" if posterior.method == "quadrature" else "approximated")
    yield from (step for steps in summaries for step in steps)


def _given_data(subject: Basic, model: Model) -> Conditioned:
    """θ | x, in which a sample is a vector."""
    columns = (statement.subject for statement in model.observations)
    data = (each if each in model.single_columns else MatrixSymbol(each.name, 2, 1) for each in columns)
    return Conditioned(subject, tuple(data))


def _chances(fit: Fit, values: Iterable[Basic]) -> Any:
    points = (float(compute(value, fit.constants)) for value in values)
    with np.errstate(divide="ignore"):
        logs = np.array([fit.outcome.loglik(point) + fit.outcome.log_prior(point) for point in points], float)
    return np.exp(logs - np.logaddexp.reduce(logs))


def _summary(subject: Basic, marginal: Marginal) -> list[Step]:
    mean, has_mean = Quantity("postmean", subject), np.isfinite(marginal.mean).all()
    if np.ndim(marginal.mean):
        arrays = subject.atoms(MatrixSymbol)
        return [_said("posterior_means", _line(Quantity("postmean", *arrays), marginal.mean))] if has_mean else []
    lower, upper = (Float(float(f"{end:.4g}") if abs(end) < 1e3 else float(end)) for end in marginal.interval(LEVEL))
    values = {"name": subject, "interval": closed(lower, upper), "percent": f"{100 * LEVEL:g}"}
    return [_said("credible", mean=_line(mean, marginal.mean) if has_mean else (), **values)]


def _likelihood_steps(fit: Fit) -> Iterator[Step]:
    plain = likelihood_solution(fit.solution) if fit.solution.problem.model.priors else None
    if plain is None or any(name.is_Matrix for name in plain.problem.parameters):
        return
    unused = {name.name for name in set(fit.solution.problem.model.constants) - set(plain.problem.model.constants)}
    with suppress(DeriveError):
        mle = single_fit(plain, {name: value for name, value in fit.inputs.items() if name not in unused})
        values = {unit: float(value) for unit, value in _estimates(mle).items()}
        named = tuple(_said("value_for", value=value, name=unit) for unit, value in values.items())
        yield _said("mle", estimates=named if named[1:] else tuple(values.values()))
