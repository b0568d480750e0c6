"""One generic label's solution, restated in the entries and sums that the page shows."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sympy import Basic, Expr, MatrixSymbol, true

from derive.algebra.arrays import hat
from derive.algebra.rational import distribute
from derive.algebra.restating import found_in, restated, unused
from derive.algebra.shapes import gather
from derive.algebra.totals import depends_on
from derive.expressions import (
    CONST,
    Across,
    Column,
    DerivativeOf,
    Hat,
    Indicator,
    Mean,
    Member,
    Quantity,
    Statistic,
    Subsample,
    Total,
)
from derive.model import Model
from derive.solution import Definition, Formula, Line, Step
from derive.solver.narration.parts import argued, by_weight, headed
from derive.solver.pose.pooling import label_index, label_weight
from derive.solver.rules.sharing import Sharing
from derive.solver.scalar.section import differentiate

SPARE_NAMES = {"Q": ("T", "U"), "Lambda": ("H", "F"), "lambda": ("eta", "xi")}
"""Other letters for what one label's steps define, since EM and the labels' probabilities define these too."""


class LabelPage:
    def __init__(self, sharing: Sharing, model: Model, label: Column) -> None:
        self.sharing, self.model, self.label = sharing, model, label
        self.index, self.weight = label_index(model), label_weight(model, label)
        (self.sample,) = sharing.own.problem.model.samples
        self.count = Subsample(self.weight, self.sample.size)
        self.kind = "logposterior" if sharing.pooled.model.priors else "loglik"
        self.has_arrays = any(name.is_Matrix for name in (*sharing.own_names, *self.sample.columns))
        self.shared_hats = {name: hat(name) for name in sharing.shared_names}

    def over_labels(self, term: Expr) -> Expr:
        return Across(term, self.index, self.model.label_counts[self.label])

    @cached_property
    def within(self) -> dict[Basic, Basic]:
        """What the own solution's symbols mean. Its estimates and scatter matrices belong to the label too."""
        own = self.sharing.own
        defined = [definition.name for definition in own.updates(Definition) if definition.name.is_Matrix]
        arrays = [*(hat(name) for name in own.problem.parameters if name.is_Matrix), *defined]
        members = {name: Member(name, self.index) for name in arrays}
        counted = by_weight(own, self.sample, self.count)
        return {**self.sharing.pooling.at(self.index), **members, **counted, **self.sharing.offsets}

    def _own_hat(self, name: Basic) -> Basic:
        return hat(name).xreplace(self.within) if name.is_Matrix else Hat(name.xreplace(self.within))

    def between(self, record: object, own: Mapping[Basic, Basic]) -> dict[Basic, Basic]:
        """What the shared solution's statistics mean, given what the own parameters do."""
        own = {name: self._own_hat(name) if name.is_Matrix else value for name, value in own.items()}
        summaries = self.sharing.summaries
        meanings = {column: own.get(each, each.xreplace(self.within)) for column, each in summaries.items()}
        changes = self._pooled_scatter(meanings)
        for each in sorted(found_in(record, Statistic), key=lambda each: each.count(Statistic)):
            term = each.term.xreplace(changes)
            if type(each) in (Total, Mean) and depends_on(term, meanings):
                summed = self.over_labels(Total(term.xreplace(meanings), self.count))
                changes[each] = summed if isinstance(each, Total) else summed / self.sample.size
            else:
                by_row = {
                    column: self._by_row(value) for column, value in meanings.items() if depends_on(term, [column])
                }
                changes[each] = each.func(term.xreplace(by_row), *each.args[1:])
        return changes

    def _by_row(self, value: Basic) -> Basic:
        return value.xreplace({self.index: self.label}) if value.is_Matrix else self.over_labels(self.weight * value)

    def _pooled_scatter(self, meanings: Mapping[Basic, Basic]) -> dict[Basic, Basic]:
        """The shared solution's scatter matrix under a name of its own, and spelt out where the labels are seen."""
        assert self.sharing.shared
        changes: dict[Basic, Basic] = {}
        for scatter in (each for each in self.sharing.shared.updates(Definition) if each.name.is_Matrix):
            letter = unused(self.model, "W", "V", besides=found_in(self.sharing.own.steps, MatrixSymbol))
            changes[scatter.name] = name = MatrixSymbol(letter.name, *scatter.name.shape)
            by_row = {column: self._by_row(value) for column, value in meanings.items()}
            changes[scatter.value] = scatter.value.xreplace(by_row) if isinstance(self.weight, Indicator) else name
        return changes

    @cached_property
    def estimates(self) -> dict[Basic, Basic]:
        """Each parameter's formula, under its plain name."""
        sharing = self.sharing
        found = {name: sharing.own.estimates[name.name].xreplace(self.within) for name in sharing.own_names}
        if sharing.shared is None:
            return {name: formula.xreplace(self.shared_hats) for name, formula in found.items()} | self.shared_hats
        formulas, _ = self._shared_results
        formulas = restated(formulas, self.between(formulas, found))
        common = {name: formulas[name.name] for name in sharing.shared_names}
        known = self.shared_hats if sharing.order == "substituted" else common
        return {name: formula.xreplace(known) for name, formula in found.items()} | common

    @cached_property
    def _shared_results(self) -> tuple[Mapping[str, Basic], tuple[Basic, ...]]:
        """The formulas and their conditions. Double sums are too long to repeat, so each may hold the others' hats."""
        shared = self.sharing.shared
        assert shared
        parts = shared.updates(Formula)
        is_single = all(sum(case.exists for case in part.cases) == 1 for part in parts)
        if len(parts) < len(shared.problem.parameters) or not is_single:
            return shared.estimates, shared.conditions
        cases = {part.parameter.name: next(case for case in part.cases if case.exists) for part in parts}
        formulas = restated({name: case.value for name, case in cases.items()}, self.shared_hats)
        if not found_in(formulas, Hat) or any(case.when is true for case in cases.values()):
            return shared.estimates, shared.conditions
        return formulas, tuple(case.when.xreplace(self.shared_hats) for case in cases.values())

    @property
    def conditions(self) -> tuple[Basic, ...]:
        shared = {name: self.estimates[name] for name in self.shared_hats}
        found = restated(restated(self.sharing.own.conditions, self.within), shared)
        if self.sharing.shared is None:
            return found
        _, conditions = self._shared_results
        own = {name: self.estimates[name] for name in self.sharing.own_names}
        return (*found, *restated(conditions, self.between(conditions, own)))

    @cached_property
    def values(self) -> dict[str, Any]:
        sharing = self.sharing
        return {
            "own": restated(tuple(sharing.own.problem.units.values()), self.within),
            "shared": tuple(sharing.pooled.units[name] for name in sharing.shared_names),
            "index": self.index,
            "count": self.count,
        }

    def steps(self) -> list[Step]:
        if self.sharing.order == "shared-first":
            return [*self.shared_steps(), *self.own_steps()]
        return [*self.own_steps(), *self.shared_steps()]

    def own_steps(self) -> list[Step]:
        own, units = self.sharing.own, self.values["own"]
        if not units:
            return []
        part = Line(Quantity(self.kind, *units), own.problem.objective.xreplace(self.within) + CONST)
        reason, lines = ("one-array", ()) if self.has_arrays else ("one-label", (part,))
        defined = {
            line.left for step in own.steps for line in step.lines if line.left is not None and line.left.is_Symbol
        }
        spare = {name: unused(self.model, *SPARE_NAMES[name.name]) for name in defined if name.name in SPARE_NAMES}
        steps = argued(own, "each-group", self.within | spare, self.kind)
        return headed([Step("each-group", reason, lines, self.values), *steps], units)

    def shared_steps(self) -> list[Step]:
        sharing, shared, units = self.sharing, self.sharing.shared, self.values["own"]
        if shared is None:
            return []
        hats = {name: self._own_hat(name) for name in sharing.own_names}
        is_first = sharing.order == "shared-first"
        is_explicit = sharing.order == "own-first" and sharing.own.is_closed_form
        known = {name: self.estimates[name] for name in hats} if is_explicit else hats
        changes = self.between((shared.problem.objective, shared.steps), {} if is_first else known)
        steps = tuple(argued(shared, "shared", changes, self.kind))
        found = () if is_first else restated(units, {name.xreplace(self.within): hats[name] for name in hats})
        steps = restated(steps, {each: Quantity(self.kind, *found, *each.at) for each in found_in(steps, Quantity)})
        if steps[0].reason == "scatter":
            first, *rest = steps
            lines = tuple(line for line in first.lines if line.left != line.right)
            opening = Step("shared", "shared-scatter", lines, self.values | {"scatter": first.lines[0].left})
            return headed([opening, *rest], self.values["shared"])
        profile = Line(
            Quantity(self.kind, *found, *self.values["shared"]), shared.problem.objective.xreplace(changes) + CONST
        )
        opening = Step("shared", f"shared-{sharing.order if units else 'alone'}", (profile,), self.values)
        return headed([opening, *steps], self.values["shared"])

    def profile_step(self, modes: Step) -> Step:
        """The scores of shared numbers, as sums over the labels."""
        pooled, own = self.sharing.pooled, self.sharing.own.problem
        arrays = {name: pick.array for name, pick in self.sharing.pooling.picks.items()}
        quantity = Quantity(self.kind, *restated(tuple(pooled.units.values()), arrays))
        lines = []
        for unit in self.values["shared"]:
            each = gather(differentiate(pooled.log_likelihood + own.log_prior, unit), pooled.parameters)
            rest = distribute(differentiate(pooled.log_prior, unit) - differentiate(own.log_prior, unit))
            lines.append(Line(DerivativeOf(quantity, unit), self.over_labels(each.xreplace(self.within)) + rest))
        values = self.values | {"heading": self.values["shared"], "modes": modes}
        return Step("shared", "shared-nested", tuple(lines), values)

    def searched_steps(self, scores: list[Step], modes: Step) -> list[Step]:
        opening = Step("shared", "shared-searched", (), self.values | {"modes": modes})
        return headed([opening, *scores], self.values["shared"])
