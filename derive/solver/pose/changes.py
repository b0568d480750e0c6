"""A change point: the rows on its two sides as two samples, and the likelihood of them all."""

from dataclasses import replace

from sympy import Add, Basic, Expr, Max, Mul, Piecewise, Symbol, Tuple, false, sign, true
from sympy.logic.boolalg import Boolean

from derive import printer
from derive.algebra.facts import Facts
from derive.algebra.monotone import isolate, slack
from derive.algebra.rational import simplest
from derive.algebra.restating import found_in, mapped, names_in, restated, unused
from derive.algebra.shapes import without_constants
from derive.algebra.totals import depends_on, total
from derive.domains import REALS
from derive.errors import ModelError
from derive.expressions import Column, Total, VectorColumn, varies
from derive.expressions.lags import lag_of
from derive.model import Model, Sample, flattened
from derive.solution import Problem
from derive.solver.pose.densities import Densities
from derive.solver.pose.region import Region, is_inequality


def indicator_of(condition: Boolean) -> Expr:
    return Piecewise((1, condition), (0, True), evaluate=False)


def with_plain_steps(model: Model) -> Model:
    """A jump by sign(t − k) as an indicator, and (t − k)·1[t > k] as the kink that it is."""
    rows, subjects = tuple(model.observations), [each.subject for each in model.observations]
    jumps = [
        node
        for node in found_in(rows, sign)
        if varies(node) and depends_on(node, model.parameters) and not node.has(*subjects)
    ]
    if not jumps and not model.changes:
        return model
    samples = restated(model.samples, {node: 2 * indicator_of(node.args[0] > 0) - 1 for node in jumps})
    samples = mapped(samples, lambda part: part.replace(lambda node: node.is_Mul and node.has(Piecewise), _as_kink))
    return replace(model, samples=samples)


def _as_kink(product: Mul) -> Expr:
    for step in (each for each in product.args if isinstance(each, Piecewise) and each.args[0].cond.is_Relational):
        gap = slack(step.args[0].cond)[0]
        for factor in product.args:
            base, power = factor.as_base_exp()
            if power.is_positive and (ratio := simplest(base / gap)).is_Number:
                rest = Mul(*(each for each in product.args if each not in (step, factor)))
                return rest * (ratio * Max(gap, 0)) ** power
    return product


class Sides:
    """`model` has one sample for the rows whose `position` is below the `parameter`, and one for the others.

    `originals` gives, for each of those samples, the column that each of its own is a copy of.
    """

    def __init__(self, whole: Model) -> None:
        self.whole, self.sample = whole, whole.samples[0]
        _require_plain_rows(whole)
        self.parameter, self.position, self.is_before = _change_point(whole)
        self.originals: list[dict[Basic, Basic]] = []
        samples = (self._side(1, is_before=True), self._side(2, is_before=False))
        self.own = [each for each in whole.constraints if each.has(self.parameter)]
        self.model = replace(
            whole,
            samples=samples,
            parameters=tuple(name for name in whole.parameters if name != self.parameter),
            constraints=tuple(each for each in whole.constraints if each not in self.own),
            estimands=(),
            definitions={},
            reserved=(*whole.reserved, self.parameter, self.sample.size, *self.sample.columns),
        )
        if self.parameter in names_in((samples, whole.priors)) or depends_on(Tuple(*self.own), self.model.parameters):
            raise ModelError(
                f"the change point {self.parameter} may appear only in its indicators and in bounds of its own."
                f" For a bend with no jump write max(t[i] - {self.parameter}, 0), and beside priors, `estimate` it"
            )

    def _side(self, number: int, is_before: bool) -> Sample:
        size = unused(self.whole, f"{self.sample.size.name}_{number}")
        copies = {column: _copy(column, number, self.whole) for column in self.sample.columns}
        self.originals.append({size: self.sample.size} | {copy: column for column, copy in copies.items()})
        truths = {relation: true if is_before == holds else false for relation, holds in self.is_before.items()}
        return restated(restated(replace(self.sample, size=size), truths), copies)

    @property
    def indicators(self) -> tuple[Expr, Expr]:
        return indicator_of(self.position <= self.parameter), indicator_of(self.position > self.parameter)

    def _on_its_side(self, constraint: Boolean) -> Boolean:
        """A condition on one side's rows, as one on all the rows."""
        for own, indicator in zip(self.originals, self.indicators, strict=True):
            if constraint.has(*own) and is_inequality(constraint):
                return indicator * slack(constraint)[0].xreplace(own) >= 0
        return true if varies(constraint) else constraint

    def problem(self) -> Problem:
        sides, size, name = Densities(self.model).problem(), self.sample.size, self.parameter
        originals = {copy: column for own in self.originals for copy, column in own.items()}
        first, second = ([restated(sides.domains[copy], own) for copy in own] for own in self.originals)
        checks = [{each.xreplace(own) for each in sides.checks if each.has(*own)} for own in self.originals]
        if first != second or checks[0] != checks[1]:
            raise ModelError("the rows on the two sides of a change point must have the same possible values")
        densities, logs = (restated((*own.values(),), originals) for own in (sides.densities, sides.log_densities))
        shared = Add(*({*Add.make_args(logs[0])} & {*Add.make_args(logs[1])}))
        weighted = [indicator * (row - shared) for indicator, row in zip(self.indicators, logs, strict=True)]
        log_likelihood = Total(weighted[0], size) + Total(weighted[1], size) + total(shared, size)
        region = Region([name], restated(dict(sides.domains), originals) | {name: REALS})
        region.require(self.own)
        return replace(
            sides,
            model=self.whole,
            densities={size: densities[0] ** self.indicators[0] * densities[1] ** self.indicators[1]},
            log_densities={size: Add(*weighted, shared)},
            log_likelihood=log_likelihood,
            objective=without_constants(log_likelihood + sides.log_prior, self.whole.parameters),
            domains=region.domains,
            natural={**sides.natural, name: REALS},
            checks=tuple(dict.fromkeys(restated(sides.checks, originals))),
            constraints=tuple(map(self._on_its_side, sides.constraints)),
            units={each: sides.units.get(each, each) for each in self.whole.parameters},
            unproved=(),
        )


def _require_plain_rows(model: Model) -> None:
    is_mixed = any(len(flattened(each.law).weights) > 1 for each in model.observations)
    if model.samples[1:] or model.label_counts or model.effects or model.equalities or is_mixed:
        raise ModelError(
            "a change point needs one sample with no labels, mixture or latent name; for one in each group, fit with by"
        )


def _change_point(model: Model) -> tuple[Symbol, Expr, dict[Boolean, bool]]:
    """The parameter, what it is compared with, and whether each inequality holds on the side below it."""
    name, *others = (each for each in model.parameters if Tuple(*model.changes).has(each))
    bounds = {each: None if others or name.is_Matrix else isolate(each, name, Facts({})) for each in model.changes}
    positions = {bound and bound.value for bound in bounds.values()}
    if None in positions or len(positions) > 1:
        typed = " and ".join(map(printer.text, model.changes))
        raise ModelError(f"derive takes one change point, as in 1[t[i] <= k], but the model has {typed}")
    return name, positions.pop(), {each: bound.side < 0 for each, bound in bounds.items() if bound}


def _copy(column: Basic, number: int, model: Model) -> Basic:
    lag = lag_of(column)
    name = unused(model, f"{lag.source if lag else column.name}_{number}").name
    if column.is_Matrix:
        return VectorColumn(name, *column.shape)
    return Column(lag._replace(source=name).name if lag else name)
