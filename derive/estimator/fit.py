"""The result of fitting one data set."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from math import log
from operator import is_
from typing import Any

import numpy as np

from derive.errors import DataError, DeriveError
from derive.estimator.arguments import in_memory
from derive.estimator.fitted import UNCHANGED, ByName, Fitted, Interval
from derive.estimator.report import as_html, as_text, digits, entry_name, plain, title_of
from derive.estimator.stored import Record, decoded, encoded, opened, program_of, sample_records, samples_from, sealed
from derive.runtime.messages import in_words
from derive.runtime.observations import Observations, Summary

LEVEL = 0.95
MOST_PROFILED, MOST_ROWS_PROFILED = 4, 10_000


class Fit(Fitted):
    """The estimates by name, with their uncertainty and their printed table. Each is worked out on request."""

    def _other(self, name: str) -> Any:
        from derive.estimator.uncertainty.intervals import function_value

        return function_value(self, self.expression(name))

    @cached_property
    def se(self) -> Mapping[str, Any]:
        """From the curvature at the estimate, and None at an edge, a kink or a whole number."""

        def of_function(name: str) -> Any:
            from derive.estimator.uncertainty.intervals import function_se

            expression = self.expression(name)
            if (entry := expression.lone_entry) and entry[0] in errors:  # which needs no covariance matrix
                return unless_nan(errors[entry[0]][entry[1]])
            return function_se(self, expression)

        def unless_nan(error: Any) -> Any:
            return None if np.isnan(error).all() else error if error.ndim else float(error)

        errors = self.standard_errors
        return ByName({name: unless_nan(error) for name, error in errors.items()}, of_function)

    @property
    def free_parameters(self) -> int:
        """Probabilities that sum to 1 have one fewer than their entries, and a symmetric matrix has its triangle."""
        count = 0
        for block in map(self.solution.problem.block, self.solution.problem.parameters):
            size, last = np.size(value := self.estimates[block.symbol.name]), (1, *np.shape(value))[-1]
            count += {
                "interval": size,
                "simplex": size - size // last,
                "positive-definite": (size + size // last) // 2,
            }[block.space]
        return count - len(self.solution.problem.model.equalities)

    @property
    def aic(self) -> float:
        return 2 * self.free_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return log(self.n) * self.free_parameters - 2 * self.loglik

    def interval(self, name: str, level: float = LEVEL, method: str | None = None) -> Interval:
        """Of a parameter or an expression: "exact" where a pivot is derived, or else by the "profile" likelihood."""
        from derive.estimator.pivots import exact_interval
        from derive.estimator.uncertainty.intervals import profile_interval

        if method not in (None, "exact", "profile"):
            raise DeriveError(f"unknown method {method!r}; choose from exact, profile")
        expression = self.expression(name)
        if method != "exact" and self.solution.problem.model.changes:
            from derive.estimator.uncertainty.changes import change_interval

            return change_interval(self, expression, level)
        if method != "profile" and (ends := exact_interval(self, expression, level)):
            return Interval(ends, "exact")
        if method == "exact":
            raise DeriveError(f"no pivot was found for {name}, so it has no exact interval")
        return profile_interval(self, expression, level)

    def test(self, null: str) -> Any:
        """The likelihood-ratio test of equations or one inequality: "mu = 5", "mu <= 5", "w[2] = 0; w[3] = 0"."""
        from derive.estimator.testing import likelihood_ratio_test

        return likelihood_ratio_test(self, null)

    @cached_property
    def posterior(self) -> Any:
        from derive.estimator.uncertainty.posterior import posterior_of

        return posterior_of(self)

    @cached_property
    def log_evidence(self) -> float | None:
        """None under an improper prior, or without one."""
        from derive.estimator.uncertainty.posterior import has_proper_prior

        return self.posterior.log_evidence if has_proper_prior(self) else None

    @cached_property
    def latent(self) -> dict[str, Any]:
        """Each random effect's posterior means at the estimates: for each label in their order, or for each row."""
        from derive.estimator.prediction import row_effects

        with np.errstate(all="ignore"):
            return row_effects(self) if self.solution.problem.model.hierarchy else self._outcome.effects()

    def predict(self, data: Any = None, /, **values: Any) -> Any:
        """The mean of the response at new covariates, which are given as the data were."""
        from derive.estimator.prediction import predict

        return predict(self, in_memory(self._program.names.gather(data, values, options=())))

    def report(self, also: Iterable[str] = (), level: float = 0.95) -> str:
        """The printed table, with intervals at this level, and a row for each expression in `also`."""
        return as_text(*self._table(tuple(also), level))

    def plot(self) -> Any:
        from derive.estimator.figures import plot

        return plot(self)

    def as_dict(self, also: Iterable[str] = (), level: float | None = None) -> dict[str, Any]:
        """Plain values, with None for what does not exist. With `also` or a `level`, it has intervals too."""
        names = [*self, *also]
        has_effects = bool(self.solution.problem.model.grouping)
        extras = {"latent": self.latent if has_effects else {}, "labels": self.labels, "notes": self.notes}
        estimates, errors = ({name: values[name] for name in names} for values in (self, self.se))
        core = {"estimates": estimates, "se": errors, "loglik": self.loglik, "n": self.n}
        if level is not None or len(names) > len(self):
            intervals = self._intervals(names, level or LEVEL, True)
            methods = {name: interval.method for name, interval in intervals.items()}
            core |= {"level": level or LEVEL, "intervals": intervals, "interval_methods": methods}
        return plain(core | {key: value for key, value in extras.items() if value})

    def to_json(self) -> str:
        return json.dumps(self.as_dict(), ensure_ascii=False)

    def _intervals(self, names: Sequence[str], level: float, are_asked: bool) -> dict[str, Any]:
        """Those of the parameters only where they are quick to find, unless they `are_asked` for."""
        from derive.estimator.uncertainty.intervals import tail_of

        tail_of(level)
        is_quick = self.free_parameters <= MOST_PROFILED and (
            self._program.code.streams or self.n <= MOST_ROWS_PROFILED
        )
        found = {}
        for name in (name for name in names if is_quick or are_asked or name not in self):
            with suppress(DeriveError):
                found[name] = self.interval(name, level)
        return found

    def _table(self, also: tuple[str, ...] = (), level: float = LEVEL) -> tuple[str, list[list[str]], list[str]]:
        values = {name: self[name] for name in (*self, *also)}
        intervals = self._intervals([*values], level, level != LEVEL)
        rows = [
            ["parameter", "estimate", "std. error", *[f"{100 * level:g}% from", "to", "interval"] * bool(intervals)]
        ]
        for name, value in values.items():
            ends = intervals.get(name, (np.nan, np.nan)) if intervals else ()
            entries, errors, *ends = np.broadcast_arrays(
                value, np.nan if self.se[name] is None else self.se[name], *ends
            )
            for at, entry in np.ndenumerate(entries):
                spread = ends[1][at] - ends[0][at] if ends and np.isnan(errors[at]) else errors[at]
                cells = [digits(entry, spread, 7), digits(errors[at], least=4)]
                cells += [digits(end[at], ends[1][at] - ends[0][at], 4) for end in ends]
                cells += [intervals[name].method if name in intervals else "–"] if intervals else []
                rows.append([entry_name(name, at, self.entry_labels.get(name, ())), *cells])
        sizes = ", ".join(f"{name} = {size:,}" for name, size in self.sizes.items())
        summary = f"{sizes}   log-likelihood = {self.loglik:.7g}   AIC = {self.aic:.7g}   BIC = {self.bic:.7g}"
        notes = [f"Note: {note.rstrip('.')}." for note in self.notes]
        if left_open := [name for name, interval in intervals.items() if interval.meets_collapse]:
            notes.append(
                f"Note: an end is left open for {in_words(left_open)}, where the profile runs into a collapse."
            )
        if any(row[2] == "–" for row in rows):
            notes.append("– marks an estimate at an edge, a kink or a whole number, where curvature gives no error.")
        return title_of(self._program.model), rows, [summary, *notes]

    def __repr__(self) -> str:
        return as_text(*self._table())

    def _repr_html_(self) -> str:
        return as_html(*self._table())

    @np.errstate(all="ignore")
    def __reduce__(self) -> tuple:
        content = {
            "model": self._program.model.text,
            "estimates": encoded(self.estimates),
            "constants": encoded(self.constants),
            "column names": encoded(self._named),
            "categories": encoded([rows.categories for rows in self._samples]),
            "samples": sample_records(self._program, self._stored_samples()),
        }
        return restored, (sealed(content),)

    def _stored_samples(self) -> Sequence[Summary | Observations]:
        """The statistics where they suffice, and otherwise the rows, as they were when they were fitted."""
        if self._program.code.streams:
            return [rows if isinstance(rows, Summary) else rows.summary() for rows in self._samples]
        own = [rows.own_copy or rows for rows in self._samples]
        samples = [rows.subsample(rows.count) for rows in own]
        if any(map(is_, own, self._samples)):  # these are still the caller's arrays
            again = self._solved_again(map(copy, samples)).estimates
            if not all(
                np.allclose(again[name], value, rtol=UNCHANGED, atol=0) for name, value in self.estimates.items()
            ):
                raise DataError("the data have changed since the fit, which kept no copy of them: fit them again")
        return samples


def inputs_of(samples: Iterable[Summary | Observations]) -> dict[str, Any]:
    """The columns and weights of the samples that have their rows."""
    inputs: dict[str, Any] = {}
    for rows in (rows for rows in samples if isinstance(rows, Observations)):
        inputs |= dict(zip(rows.names, rows.columns, strict=True))
        inputs |= {} if rows.weights is None else {"*weights": rows.weights}
    return inputs


def restored(record: Record) -> Fit:
    """Pickles name this function, so it stays here."""
    with opened(record, "fit") as content:
        fit, program = Fit.__new__(Fit), program_of(content["model"])
        constants, samples = decoded(content["constants"]), samples_from(program, content["samples"])
        fit._program, fit._constants = program, [constants[name] for name in program.names.constants]
        fit.estimates = fit._values = decoded(content["estimates"])
        fit._named = decoded(content["column names"])
        for place, categories in enumerate(decoded(content["categories"])):
            for column, labels in categories.items():
                samples[place] = samples[place].declaring(column, labels)
        fit._samples, fit._inputs = samples, constants | inputs_of(samples)
        return fit
