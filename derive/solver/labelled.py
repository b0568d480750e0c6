"""One generic label's solution, restated in the entries and sums that the page shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from sympy import Basic, Expr, Symbol, true

from derive.algebra.totals import holds
from derive.expressions import CONST, Across, AcrossProduct, Entry, Hat, Mean, Quantity, Slope, Statistic, Total
from derive.expressions.labels import Subsample
from derive.model import Model
from derive.solution import Chain, Line, Problem, Solution, Step
from derive.solution.labels import Sharing, of_kind
from derive.solver.generic import argued, found_in, headed, restated
from derive.solver.section import differentiate
from derive.solver.shapes import gather, without_constants
from derive.solver.sharing import shared_names, shared_priors


@dataclass(frozen=True)
class Generic:
    """A `Sharing` as the page shows it: for the label `index` of `length`, whose rows have this `weight`."""

    sharing: Sharing
    index: Symbol
    length: Expr
    weight: Expr

    @property
    def size(self) -> Symbol:
        return self.sharing.pooled.model.samples[0].size

    @property
    def count(self) -> Subsample:
        return Subsample(self.weight, self.size)

    def entries(self, index: Expr) -> dict[Basic, Basic]:
        return {name: Entry(array, index) for array, name in self.sharing.scalars.items()}

    @cached_property
    def within(self) -> dict[Basic, Basic]:
        """What the own solution's symbols mean."""
        return {**self.entries(self.index), self.size: self.count}

    def over_labels(self, term: Expr) -> Expr:
        return Across(term, self.index, self.length)

    def between(self, record: object, own: Mapping[Basic, Basic]) -> dict[Basic, Basic]:
        """What the shared solution's statistics mean, given what the own parameters do."""
        meanings = {
            column: own.get(each, each.xreplace(self.within)) for column, each in self.sharing.summaries.items()
        }
        changes: dict[Basic, Basic] = {}
        for each in sorted(found_in(record, Statistic), key=lambda each: each.count(Statistic)):
            term = each.term.xreplace(changes)
            if type(each) in (Total, Mean) and holds(term, meanings):
                summed = self.over_labels(Total(term.xreplace(meanings), self.count))
                changes[each] = summed if isinstance(each, Total) else summed / self.size
            else:
                by_row = {column: self.over_labels(self.weight * value) for column, value in meanings.items()}
                changes[each] = each.func(term.xreplace(by_row), *each.args[1:])
        return changes

    @cached_property
    def estimates(self) -> dict[Symbol, Expr]:
        """Each parameter's formula, under its plain symbol."""
        own, shared, names = self.sharing.own, self.sharing.shared, shared_names(self.sharing)
        found = {name: own.estimates[name.name].xreplace(self.within) for name in own.problem.parameters}
        if shared is None or self.sharing.order == "nested":
            return {name: formula.xreplace(self._hats) for name, formula in found.items()} | self._hats
        formulas, _ = self._shared_results
        common = restated(formulas, self.between(formulas, found))
        common = {name: common[name.name] for name in names}
        known = self._hats if self.sharing.order == "substituted" else common
        return {name: formula.xreplace(known) for name, formula in found.items()} | common

    @property
    def _hats(self) -> dict[Basic, Basic]:
        return {name: Hat(name) for name in shared_names(self.sharing)}

    @cached_property
    def _shared_results(self) -> tuple[Mapping[str, Basic], tuple[Basic, ...]]:
        """The formulas and their conditions. Double sums are too long to repeat, so each may hold the others' hats."""
        shared = of_kind(self.sharing.shared, Solution)
        chain = of_kind(shared.plan, Chain)
        parts = (*chain.before, *chain.after)
        if chain.iteration or any(sum(case.exists for case in part.cases) != 1 for part in parts):
            return shared.estimates, shared.conditions
        cases = {part.parameter.name: next(case for case in part.cases if case.exists) for part in parts}
        formulas = restated({name: case.value for name, case in cases.items()}, self._hats)
        if not found_in(formulas, Hat) or any(case.when is true for case in cases.values()):
            return shared.estimates, shared.conditions
        return formulas, tuple(case.when.xreplace(self._hats) for case in cases.values())

    @property
    def conditions(self) -> tuple[Basic, ...]:
        own, shared = self.sharing.own, self.sharing.shared
        found = restated(restated(own.conditions, self.within), {name: self.estimates[name] for name in self._hats})
        if shared is None or self.sharing.order == "nested":
            return found
        _, conditions = self._shared_results
        return (*found, *restated(conditions, self.between(conditions, self.estimates)))

    def steps(self, own_section: str, shared_section: str, kind: str | None = None) -> list[Step]:
        sharing, names = self.sharing, shared_names(self.sharing)
        units = restated(tuple(sharing.own.problem.units.values()), self.within)
        values = {"own": units, "shared": tuple(sharing.pooled.units[name] for name in names), "index": self.index}
        kind = kind or ("logposterior" if sharing.pooled.model.priors else "loglik")
        part = sharing.own.problem.objective.xreplace(self.within)
        opening = Step(own_section, "one-label", (Line(Quantity(kind, *units), part + CONST),), values)
        own = headed([opening, *argued(sharing.own, own_section, self.within, kind)], units)
        own = own if units else []
        if sharing.shared is None:
            return own
        if sharing.order == "nested":
            nested = Step(shared_section, "shared-nested", self._shared_scores(kind), values)
            return [*own, *headed([nested], values["shared"])]
        hats = {name: Hat(name.xreplace(self.within)) for name in sharing.own.problem.parameters}
        known = self.estimates if sharing.order == "own-first" and sharing.own.plan.closed_form else hats
        objective = sharing.shared.problem.objective
        changes = self.between((objective, sharing.shared.steps), known if sharing.order != "shared-first" else {})
        at = (*restated(units, {n.xreplace(self.within): hat for n, hat in hats.items()}), *values["shared"])
        profile = Quantity(kind, *(values["shared"] if sharing.order == "shared-first" else at))
        lines = (Line(profile, objective.xreplace(changes) + CONST),)
        shared = argued(sharing.shared, shared_section, changes, kind)
        if sharing.order != "shared-first":
            wider = {q: Quantity(kind, *at[: len(units)], *q.at) for q in found_in(tuple(shared), Quantity)}
            shared = list(restated(tuple(shared), wider))
        shared = headed(
            [Step(shared_section, f"shared-{sharing.order if units else 'alone'}", lines, values), *shared],
            values["shared"],
        )
        return [*shared, *own] if sharing.order == "shared-first" else [*own, *shared]

    def _shared_scores(self, kind: str) -> tuple[Line, ...]:
        pooled, own = self.sharing.pooled, self.sharing.own.problem
        quantity = Quantity(
            kind, *restated(tuple(pooled.units.values()), {n: a for a, n in self.sharing.scalars.items()})
        )
        lines = []
        for name in shared_names(self.sharing):
            unit = pooled.units[name]
            each = gather(differentiate(pooled.log_likelihood + own.log_prior, unit), pooled.parameters)
            rest = differentiate(self.shared_priors.log_prior, unit)
            lines.append(Line(Slope(quantity, unit), self.over_labels(each.xreplace(self.within)) + rest))
        return tuple(lines)

    @cached_property
    def shared_priors(self) -> Problem:
        return shared_priors(self.sharing)

    def problem(self, model: Model, density: Expr, log_density: Expr, log_likelihood: Expr) -> Problem:
        """The whole model's problem, from one row's density."""
        pooled, own, shared = self.sharing.pooled, self.sharing.own.problem, self.shared_priors
        arrays, entries = {name: array for array, name in self.sharing.scalars.items()}, self.entries(self.index)
        prior, log_prior = shared.prior, shared.log_prior
        if own.prior != 1:
            prior *= AcrossProduct(own.prior.xreplace(entries), self.index, self.length)
            log_prior += self.over_labels(own.log_prior.xreplace(entries))
        return Problem(
            model,
            {self.size: density},
            {self.size: log_density},
            log_likelihood,
            prior,
            log_prior,
            without_constants(log_likelihood + log_prior, model.parameters),
            {arrays.get(name, name): restated(domain, entries) for name, domain in pooled.domains.items()},
            {arrays.get(name, name): domain for name, domain in pooled.natural.items()},
            restated(pooled.checks, entries),
            restated(pooled.constraints, entries),
            {arrays.get(name, name): arrays.get(name, unit) for name, unit in pooled.units.items()},
        )
