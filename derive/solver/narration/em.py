"""The working of EM: the responsibilities, the expected log-likelihood Q, and the M-step restated for Q."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sympy import Add, Basic, Expr, S, Symbol, log

from derive.algebra.arrays import hat
from derive.algebra.entries import at_label, summed_by_entry
from derive.algebra.restating import expressions_in, found_in, picks, restated, unused
from derive.algebra.shapes import common_factor, join_logs
from derive.algebra.totals import total
from derive.expressions import (
    Across,
    Diagonal,
    Entry,
    Group,
    Hat,
    Indicator,
    Mean,
    Quantity,
    Rows,
    Statistic,
    Subsample,
    Total,
)
from derive.model import Model
from derive.solution import Component, Line, Problem, Solution, Step
from derive.solver.narration.parts import argued, in_entries
from derive.solver.pose.latent import at_outcome, joint_densities, latent_sample, responsibilities
from derive.solver.pose.pooling import label_index

Told = tuple[dict[str, Basic], tuple[Step, ...]]
"""The M-step's formulas by name, and the steps."""


def latent_steps(problem: Problem, complete: Problem, m_step: Solution, component: Component) -> Told:
    model = problem.model
    label, size, index = model.latent[0].subject, latent_sample(model).size, label_index(model)
    count = model.label_counts[label]
    weights_column, terms = responsibilities(model, count), joint_densities(complete, model)
    if count.is_Integer:
        counts = tuple(Subsample(Entry(weights_column, S(place + 1)), size) for place in range(count))
        lines = _listed_responsibilities(counts, terms)
    else:
        counts, other = (Subsample(Entry(weights_column, index), size),), unused(model, "l", "j", besides=[index])
        lines = (Line(counts[0].term, Group(terms[0]) / Across(terms[0].xreplace({index: other}), other, count)),)

    def expected(record: Any) -> dict[Basic, Basic]:
        """What each sum over the complete data is in expectation."""
        changes: dict[Basic, Basic] = {}
        for node in found_in(record, Total, Mean):
            if isinstance(node.term, Indicator) and node.term.args[0] == label:
                outcome = node.term.args[1]
                changes[node] = Subsample(Entry(weights_column, outcome + 1 if outcome.is_Integer else outcome), size)
            elif node.term.has(label) and node.size == size and not node.term.has(Statistic):
                if count.is_Integer:
                    summed = Add(*(total(at_outcome(node.term, label, k), own) for k, own in enumerate(counts)))
                else:
                    summed = Across(total(node.term.xreplace({label: index}), counts[0]), index, count)
                changes[node] = summed / size if isinstance(node, Mean) else summed
        return changes

    quantity = restated(complete.log_likelihood, expected(complete.log_likelihood)) + problem.log_prior
    if _has_groups(model) or quantity.has(label):
        row = at_label(complete.log_densities[size])
        if count.is_Integer:
            mixed = Add(*(_weighted(at_outcome(row, label, k), own, problem) for k, own in enumerate(counts)))
        else:
            mixed = Across(_weighted(row.xreplace({label: index}), counts[0], problem), index, count)
        others = (summed_by_entry(each, own) for own, each in complete.log_densities.items() if own != size)
        return _in_general(
            problem, m_step, _e_steps(problem, lines, Add(mixed, *others, problem.log_prior)), [component]
        )
    e_steps, changes = _e_steps(problem, lines, quantity, counts), expected((m_step.steps, m_step.estimates))
    estimates, maximising = restated(m_step.estimates, changes), argued(m_step, "m-step", changes, "expected")
    if any(part.has(label) for part in expressions_in((estimates, tuple(maximising)))):
        return _in_general(problem, m_step, e_steps, [component])
    return dict(estimates), (*e_steps, *maximising, *_closing(problem, estimates, [component]))


def listed_steps(
    problem: Problem,
    complete: Problem,
    m_step: Solution,
    terms: Sequence[Expr],
    back: Mapping[Basic, Basic],
    components: Sequence[Component],
) -> Told:
    """`terms` are the weighted densities, and `back` says what the names of each component's own sample mean."""
    (sample,), samples = problem.model.samples, complete.model.samples
    counts = tuple(back[own.size] for own in samples)
    lines = _listed_responsibilities(counts, terms)
    if _has_groups(problem.model):
        rows = (_weighted(complete.log_densities[own.size].xreplace(back), back[own.size], problem) for own in samples)
        return _in_general(problem, m_step, _e_steps(problem, lines, Add(*rows, problem.log_prior)), components)
    shown = _with_whole_size(replace(m_step, plan=()), sample.size)
    stacks = found_in((shown.steps, shown.estimates), Rows, Diagonal)
    changes = {**back, **{node: node.func(node.term.xreplace(back), sample.size) for node in stacks}}
    estimates = restated(dict(shown.estimates), changes)
    steps = (
        *_e_steps(problem, lines, _expected(complete).xreplace(back), counts),
        *argued(shown, "m-step", changes, "expected"),
        *_closing(problem, estimates, components),
    )
    return estimates, steps


def _listed_responsibilities(counts: Sequence[Subsample], terms: Sequence[Expr]) -> tuple[Line, ...]:
    """Each component's share of the density, less the factors that cancel."""
    _, terms = common_factor(terms)
    return tuple(Line(each.term, Group(term) / Group(Add(*terms))) for each, term in zip(counts, terms, strict=True))


def _has_groups(model: Model) -> bool:
    """Whether an observed label picks parameters. The page has no names for a group's share of a component."""
    observed = {column for sample in model.samples for column in sample.columns}
    return any(pick.index in observed for pick in picks((*model.observations, *model.latent)))


def _weighted(row: Expr, count: Subsample, problem: Problem) -> Expr:
    """Σᵢ rᵢₖ log(weight × density), for one component."""
    return Total(join_logs(_without_indicators(row), problem.parameters), count)


def _in_general(problem: Problem, m_step: Solution, e_steps: list[Step], components: Sequence[Component]) -> Told:
    """For an M-step whose own steps cannot be restated on weighted rows."""
    estimates = {name.name: hat(name) for name in problem.parameters}
    maximising = Step("m-step", "m-step-weighted", (), {"closed": m_step.is_closed_form})
    return estimates, (*e_steps, maximising, *_closing(problem, estimates, components))


def _expected(complete: Problem) -> Expr:
    return join_logs(_without_indicators(complete.log_likelihood), complete.parameters) + complete.log_prior


def _without_indicators(log_density: Expr) -> Expr:
    """A row has no responsibility where a component's indicator is 0, so the indicator's logarithm adds nothing."""
    logs = {node for node in found_in(log_density, log) if isinstance(node.args[0], Indicator)}
    sums = (node for node in found_in(log_density, Total) if isinstance(node.term, log) and node.has(Indicator))
    return log_density.xreplace(dict.fromkeys((*logs, *sums), S.Zero))


def _with_whole_size(m_step: Solution, size: Symbol) -> Solution:
    """With n for n₁ + n₂ + …"""
    sizes = Add(*(sample.size for sample in m_step.problem.model.samples))
    summed = {node: node.subs(sizes, size) for node in found_in((m_step.steps, m_step.estimates), Add)}
    return restated(m_step, {node: value for node, value in summed.items() if node != value})


def _e_steps(
    problem: Problem, weights_column: tuple[Line, ...], expected: Expr, counts: tuple[Basic, ...] = ()
) -> list[Step]:
    values = {"share": weights_column[0].left, "counts": counts, "posterior": bool(problem.model.priors)}
    return [
        Step("e-step", "responsibilities", weights_column, values),
        Step("e-step", "expected", (Line(Quantity("expected", *problem.units.values()), expected),), values),
    ]


def _spelt_out(update: Basic) -> Basic:
    """A weighted mean is the answer to the exercise, so it is written as Σ rᵢₖxᵢ / Σ rᵢₖ."""
    if not isinstance(update, Mean) or not isinstance(count := update.size, Subsample):
        return update
    return Total(update.term, count) / Total(*count.args)


def _closing(problem: Problem, estimates: Mapping[str, Basic], components: Sequence[Component]) -> list[Step]:
    pairs = (in_entries(problem, name, estimates[name.name]) for name in problem.parameters)
    updates = tuple(
        Line(unit, _spelt_out(value), "←") for unit, value in pairs if not value.has(Hat) and value != hat(unit)
    )
    values = {
        "posterior": bool(problem.model.priors),
        "explicit": bool(updates),
    }
    steps = [Step("em", "em-updates", updates, values), Step("em", "em-search", (), values)]
    if any(each.is_continuous and each.may_collapse for each in components):
        steps.append(Step("em", "em-collapse", (), values))
    return steps
