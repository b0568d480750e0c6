"""A pivot in numbers, and the exact interval that it gives."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from sympy import Basic, Expr, Tuple

from derive.algebra.evaluate import evaluate
from derive.algebra.monotone import is_affine
from derive.algebra.numbers import Undefined
from derive.codegen.lower.by_label import label_key
from derive.estimator.entries import Expression, Place
from derive.estimator.fitted import Fitted
from derive.estimator.standard_laws import StandardLaw
from derive.estimator.uncertainty.intervals import function_se, function_value, tail_of
from derive.expressions import symbol
from derive.inference import Inference
from derive.inference.pivotal import PIVOT, VALUE, Pivot, direction_of, outer_and_core, studentised
from derive.sampling.normal import MeanVector, mean_vector
from derive.solution import ForEach

ESTIMATE, ERROR, SIZE, FREEDOM = (symbol(f"the {name}") for name in ("estimate", "error", "size", "freedom"))


@dataclass(frozen=True)
class FittedPivot:
    """`point` has the value of every name in the pivot."""

    pivot: Pivot
    point: Mapping[str, Any]

    @cached_property
    def law(self) -> StandardLaw:
        return StandardLaw(self.pivot.law.kind, tuple(float(self.value(each)) for each in self.pivot.law.freedom))

    def value(self, expression: Basic, at: Mapping[Basic, Any] | None = None) -> Any:
        values = {**self.point, **{name.name: value for name, value in (at or {}).items()}}
        return evaluate(
            expression,
            {name.name: values[name.name] for name in expression.free_symbols if name.name in values},
            noise=0,
        )

    def is_defined(self) -> bool:
        """Whether the law and the pivot have values for these data. A sample of one leaves no degrees of freedom."""
        try:
            self.value(self.pivot.fitted, {VALUE: self.value(self.pivot.subject)})
            return all(freedom > 0 for freedom in self.law.freedom)
        except Undefined:
            return False

    def ends(self, tail: float) -> list[Any]:
        inverse, way = self.pivot.fitted_inverse
        return [self.value(inverse, {PIVOT: point}) for point in self.law.central(tail)][::way]


class Scope:
    """The part of a fit that some expressions are about: the whole, or the rows of one label."""

    def __init__(self, fit: Fitted, entries: Mapping[str, tuple[str, Place]], *values: Basic) -> None:
        self.fit, self.entries, self.inference = fit, entries, fit.inference
        parameters = {name.name: name for name in fit.solution.problem.parameters}
        self.point = {**fit.constants, **fit.sizes, **fit.estimates}
        self.point |= {text: self.point[name][place] for text, (name, place) in entries.items()}
        for name in parameters.values():
            axes = zip(fit.solution.problem.block(name).axes, np.shape(fit.estimates[name.name]), strict=False)
            self.point |= {axis.name: length for axis, length in axes if axis.is_Symbol}
        held = {name: entries.get(name.name, (name.name,))[0] for name in Tuple(*values).free_symbols}
        self.owners = {name: parameters[array] for name, array in held.items() if array in parameters}
        self._narrow_to_a_label()

    def _narrow_to_a_label(self) -> None:
        """Labels that share no parameter are each a sample of their own."""
        each, *others = self.fit.solution.plan
        places = {self.entries[name.name][1] for name in self.owners if name.name in self.entries}
        self.own_names: dict[Basic, Basic] = {}
        if others or not isinstance(each, ForEach) or len(places) != 1 or self.inference.sampling.linear_models:
            return
        (place,), names = places, {array: name for name, array in each.arrays.items()}
        if len(place) == 1 and all(array in names for array in self.owners.values()):
            self.inference, sizes = Inference.of(each.body), self.fit.collected[label_key(each)].groups.sizes
            self.point |= {name.name: self.point[array.name][place] for array, name in names.items()}
            self.point |= {sample.size.name: sizes[place] for sample in each.body.problem.model.samples}
            self.owners = self.own_names = {name: names[array] for name, array in self.owners.items()}

    def pivot(self, core: Expr) -> FittedPivot | None:
        """For a parameter or an entry, a linear contrast, or a ratio of two scales."""
        with suppress(Undefined):
            if (counts := self.t_counts(core)) is not None:
                expression = Expression(core, self.entries)
                entry = self.entries.get(core.name) if core.is_Symbol else None
                error = self.fit.standard_errors[entry[0]][entry[1]] if entry else function_se(self.fit, expression)
                estimate = float(function_value(self.fit, expression))
                return _contrast(estimate, float(error), counts) if error and error > 0 else None
            is_whole = self.own_names or all(name == owner for name, owner in self.owners.items())
            if is_whole and (pivot := self.inference.pivots.of(core.xreplace(self.own_names))):
                found = FittedPivot(pivot, self.point)
                return found if found.is_defined() else None
        return None

    def t_counts(self, *contrasts: Basic) -> tuple[float, ...] | None:
        """For contrasts of Normal means, the size and the residual degrees of freedom, or () for a known variance."""
        names = [name for name in self.owners if Tuple(*contrasts).has(name)]
        owners, sampling = {self.owners[name] for name in names}, self.inference.sampling
        if any(name.is_Matrix for name in names) or not all(is_affine(each, names) for each in contrasts):
            return None
        if model := self.inference.pivots.linear_model(owners):
            counts = (model.size, model.freedom) if model.spread is not None else ()
            return tuple(
                float(evaluate(count, {name.name: self.point[name.name] for name in count.free_symbols}))
                for count in counts
            )
        if (vector := self.mean_vector) and owners == {vector.mean}:
            size = self.point[sampling.sizes[0].name]
            return () if vector.spread is None else (size, size - 1)
        return None

    @cached_property
    def mean_vector(self) -> MeanVector | None:
        return mean_vector(self.inference.sampling)


@cache
def _studentised(is_estimated: bool) -> Pivot:
    return studentised(ESTIMATE, ESTIMATE, ERROR, (SIZE, FREEDOM) if is_estimated else None)


def _contrast(estimate: float, error: float, counts: tuple[float, ...]) -> FittedPivot:
    """The standard error has the maximum-likelihood variance in it, and the pivot has the unbiased one."""
    error *= np.sqrt(counts[0] / counts[1]) if counts else 1
    values = zip((ESTIMATE, ERROR, SIZE, FREEDOM), (estimate, error, *counts), strict=False)
    return FittedPivot(_studentised(bool(counts)), {name.name: value for name, value in values})


def entry_expression(name: str, place: Place) -> Expression:
    text = f"{name}{list(place)}"
    return Expression(symbol(text), {text: (name, place)}, text)


def exact_interval(fit: Fitted, expression: Expression, level: float) -> tuple[Any, Any] | None:
    """With equal tails; None unless the expression is a monotone function of something that has a pivot."""
    tail, value = tail_of(level), expression.value
    if fit.solution.problem.model.priors:
        return None
    if not value.is_Matrix:
        return _of_one_number(fit, expression, tail)
    if value not in fit.solution.problem.parameters:
        return None
    ends = np.empty((2, *np.shape(fit.estimates[value.name])))
    for place in np.ndindex(ends.shape[1:]):
        if (found := _of_one_number(fit, entry_expression(value.name, place), tail)) is None:
            return None
        ends[:, *place] = found
    return ends[0], ends[1]


def _of_one_number(fit: Fitted, expression: Expression, tail: float) -> tuple[float, float] | None:
    scope = Scope(fit, expression.entries, expression.value)
    outer, core = outer_and_core(expression.value, scope.owners)
    if not scope.owners or (found := scope.pivot(core)) is None:
        return None
    pivots = scope.inference.pivots
    domain = pivots.domain_of(core.xreplace(scope.own_names))
    if not (way := 1 if outer == VALUE else direction_of(outer, pivots.sampling.facts.within({VALUE: domain}))):
        return None
    with suppress(Undefined):
        whole = FittedPivot(found.pivot, scope.point)
        lowest, highest = (whole.value(end) for end in (domain.lower, domain.upper))
        inside = (min(max(end, lowest), highest) for end in found.ends(tail))
        lower, upper = [float(whole.value(outer, {VALUE: end})) for end in inside][::way]
        return lower, upper
    return None
