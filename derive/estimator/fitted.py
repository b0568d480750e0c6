"""What a program found for one data set, which intervals and posteriors are worked out from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from math import isclose
from typing import Any

import numpy as np
from sympy import Basic

from derive.algebra.numbers import Undefined
from derive.codegen.lower.loglik import MOST_ROWS_COPIED
from derive.errors import DataError
from derive.estimator.arguments import in_memory
from derive.estimator.axes import EntryLabels, entry_labels, first_axes
from derive.estimator.entries import EntryReader, Expression
from derive.estimator.program import Program
from derive.runtime.data.inputs import Array
from derive.runtime.observations import Summary
from derive.runtime.optimize.given import starting_at
from derive.runtime.outcome import Outcome
from derive.solution import Solution

CANCELLING = 1e4  # times the log-likelihood: terms so large have cost it four digits
UNCHANGED, UNCHANGED_LOGLIK = (
    1e-6,
    1e-9,
)  # how nearly the same data give the same estimates, and the same log-likelihood


class ByName(Mapping[str, Any]):
    """A value for each parameter. An expression in the parameters, such as "sigma^2", is a key too."""

    def __init__(self, values: dict[str, Any], other: Callable[[str], Any]) -> None:
        self._values, self._other = values, other

    def __getitem__(self, name: str) -> Any:
        return self._values[name] if name in self._values else self._other(name)

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)

    def get(self, name: str, default: Any = None) -> Any:
        return self._values.get(name, default)


def loglik_of(program: Program, outcome: Outcome, known: Mapping[str, Any]) -> Any:
    """At the estimates. Where its terms cancel, as for counts near 10⁹, it is worked out again with more digits."""
    with np.errstate(all="ignore"):
        terms = outcome.peak()
        result = np.array(np.broadcast_to(sum(terms), outcome.batch), dtype=float)
        is_rough = ~(sum(map(abs, terms)) <= CANCELLING * abs(result))
        if not is_rough.any() or program.loglik is None:
            return result[()]
        values = {**known, **outcome.estimates, **outcome.statistics()}
    for place in filter(is_rough.__getitem__, np.ndindex(outcome.batch)):
        if not outcome.refusals.keys() & place:
            own = {name: np.broadcast_to(value, outcome.batch)[place] for name, value in values.items()}
            with suppress(Undefined):  # 0·log 0, which the terms allow for
                result[place] = program.precisely(program.loglik, own)
    return result[()]


class Interval(tuple):
    """The lower and the upper end. `method` is "exact" or "profile".

    It `meets_collapse` if an end was left open, because the objective becomes unbounded before it has fallen enough.
    """

    method: str
    meets_collapse: bool

    def __new__(cls, ends: Iterable[Any], method: str = "", meets_collapse: bool = False) -> "Interval":
        interval = super().__new__(cls, ends)
        interval.method, interval.meets_collapse = method, meets_collapse
        return interval


class Fitted(ByName):
    """The estimates by name, and the log-likelihood around them."""

    def __init__(
        self,
        program: Program,
        outcome: Outcome,
        samples: Sequence[Any],
        constants: list[Any],
        inputs: dict[str, Any],
        named: Mapping[str, Array],
    ) -> None:
        """`named` has the names of the columns of any matrices."""
        self.estimates = self._values = outcome.checked_estimates()
        self._program, self._outcome, self._constants, self._inputs = program, outcome, constants, inputs
        self._samples, self._named = samples, named

    @cached_property
    def _outcome(self) -> Outcome:
        """Of a fit that was unpickled, which solves again only if more than its estimates is asked for."""
        return self._solved_again(self._samples)

    def _solved_again(self, samples: Iterable[Any]) -> Outcome:
        """From the estimates too, which only the caller's start may have led to."""
        with starting_at(self.estimates):
            return self._program.solve(*samples, *self._constants)

    def refitted(self, program: Program) -> "Fitted":
        """Another model of the same columns, on the same rows."""
        if any(isinstance(rows, Summary) for rows in self._samples):
            raise DataError("this needs a second fit to the rows, and only their statistics were kept: use fit")
        constants = [self.constants[name] for name in program.names.constants]
        outcome = program.solve(*self._samples, *constants)
        return Fitted(program, outcome, self._samples, constants, self._inputs, self._named)

    def expression(self, text: str) -> Expression:
        """A function of the parameters, with entries named as the printed table names them."""
        return EntryReader(self.solution.problem, self.constants | self.estimates, self.entry_labels).read(text)

    @property
    def program(self) -> Program:
        return self._program

    @property
    def solution(self) -> Solution:
        return self._program.solution

    @property
    def inputs(self) -> dict[str, Any]:
        """The columns, constants and weights as they were passed, but for a Dask frame's, which are computed."""
        return {name.lstrip("*"): value for name, value in self._computed_inputs.items()}

    @cached_property
    def _computed_inputs(self) -> dict[str, Any]:
        return in_memory(self._inputs)

    @property
    def weights(self) -> Any:
        """How often each row occurs. A column that the model calls weights is not this."""
        return self._computed_inputs.get("*weights", 1)

    @property
    def constants(self) -> dict[str, Any]:
        return dict(zip(self._program.names.constants, self._constants, strict=True))

    @property
    def sizes(self) -> dict[str, float]:
        """The total weight of each sample."""
        pairs = zip(self._program.model.samples, (rows.size for rows in self._samples), strict=True)
        return {sample.size.name: int(size) if size == int(size) else float(size) for sample, size in pairs}

    @property
    def n(self) -> float:
        return sum(self.sizes.values())

    @property
    def labels(self) -> dict[str, Array]:
        """What the entries of each vector stand for, where they stand for labels."""
        model = self.solution.problem.model
        effects = [each.subject.array.name for each in model.effects if model.grouping]
        return first_axes(self.entry_labels, [*self]) | {
            name: self._outcome.labels[str(model.grouping)] for name in effects
        }

    @cached_property
    def entry_labels(self) -> EntryLabels:
        """Along every axis of each vector and matrix."""
        return entry_labels(self._program.axes, self._outcome.labels, self._named)

    @property
    def notes(self) -> list[str]:
        """What qualifies the estimates: a midpoint of ties, or a maximum that only a numeric search stands behind."""
        return self._outcome.worded_notes()

    @cached_property
    def standard_errors(self) -> Mapping[str, Any]:
        """An array for each parameter, with NaN where there is none."""
        return self._outcome.standard_errors()

    @cached_property
    def covariance(self) -> Array:
        """Over all entries of the estimates, in order; NaN for those that have no standard error."""
        return self._outcome.covariance_matrix()

    @cached_property
    def loglik(self) -> float:
        """At the estimate, with its constants and without the prior."""
        return float(loglik_of(self._program, self._outcome, self.constants | self.sizes))

    @property
    def outcome(self) -> Outcome:
        """With the log-likelihood and log-prior as functions of the parameters."""
        outcome, quietly = copy(self._outcome), np.errstate(all="ignore")
        outcome.loglik, outcome.log_prior = quietly(outcome.loglik), quietly(outcome.log_prior)
        is_large = any(rows.count > MOST_ROWS_COPIED for rows in self._samples)
        is_shared = is_large and self.solution.is_closed_form and not self._program.code.streams
        if is_shared and not isclose(
            outcome.loglik(*outcome.estimates.values()), self.loglik, rel_tol=UNCHANGED_LOGLIK, abs_tol=UNCHANGED
        ):
            raise DataError("the data have changed since the fit, and were too large to copy: fit them again")
        return outcome

    @cached_property
    def collected(self) -> dict[str, Any]:
        """The constants, the sizes and the statistics, by the names that `Program.in_statistics` gives them."""
        with np.errstate(all="ignore"):
            return self.constants | self.sizes | self._outcome.statistics()

    def statistic(self, expression: Basic, part: Solution | None = None) -> Any:
        """The value of an expression in the constants and the statistics that the likelihood of a part needs."""
        return self._program.precisely(self._program.in_statistics(expression, part), self.collected)

    @property
    def inference(self) -> Any:
        """The symbolic posterior, evidence and information."""
        return self._program.inference
