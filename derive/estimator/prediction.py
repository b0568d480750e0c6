"""The mean of a response at new covariates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sympy import Basic, MatrixSymbol, preorder_traversal

from derive.algebra.facts import Facts
from derive.algebra.restating import names_in
from derive.errors import DataError, ModelError, NoEstimate
from derive.estimator.direct import compute
from derive.estimator.fitted import Fitted
from derive.estimator.fitted_law import law_of
from derive.estimator.report import label_name
from derive.expressions import Column, Dot, Entry, Member, symbol, varies
from derive.integrals.functionals import mean
from derive.model import Named, Statement, probabilities_of
from derive.runtime.data.inputs import Array, as_array, as_column, as_matrix
from derive.solver.pose.effects import Hierarchy


def predict(fit: Fitted, given: Mapping[str, Any]) -> Any:
    """For each observed column that is not `given`; by name, if there are several."""
    model = fit.solution.problem.model
    given = _with_past(fit, given) if model.has_lags else given
    used = names_in(tuple(each.law for each in model.observations))
    responses = [each for each in model.observations if each.subject.name not in given or each.subject not in used]
    means = {each.subject.name: _Rows(fit, given).mean_of(each) for each in responses}
    return means if len(means) > 1 else means.popitem()[1]


def row_effects(fit: Fitted) -> dict[str, Array]:
    """The posterior mean of each row's own effect, where that has a closed form."""
    hierarchy = Hierarchy(fit.solution.problem.model.as_typed)
    assert hierarchy.integrated
    fit.program.names.require(fit.inputs, fit.program.names.columns)
    return {hierarchy.effects[0].name: _Rows(fit, fit.inputs).number(hierarchy.integrated.mean)}


def _with_past(fit: Fitted, given: Mapping[str, Any]) -> dict[str, Any]:
    """Of a series so far, each run of rows is the past of the next one, so the last mean is a forecast."""
    found = dict(given)
    for sample in (each for each in fit.solution.problem.model.samples if not each.lags.keys() <= given.keys()):
        for name, (source, steps) in sample.lags.items():
            fit.program.names.require(given, [source])
            series = np.atleast_1d(as_array(source, given[source]))
            if len(series) < sample.order:
                raise DataError(f"a prediction needs the last {sample.order} values of {source}")
            found[name] = series[sample.order - steps : len(series) - steps + 1]
        found = {name: rows for name, rows in found.items() if name not in fit.solution.problem.model.observed_names}
    return found


class _Rows:
    def __init__(self, fit: Fitted, given: Mapping[str, Any]) -> None:
        self.fit, self.given, self.problem = fit, given, fit.solution.problem
        effects = fit.outcome.effects() if self.problem.model.effects else {}
        self.values = fit.constants | fit.estimates | effects | dict(given)

    def mean_of(self, statement: Statement) -> Any:
        """Of a label, that is the probability of each."""
        law, subject = law_of(statement, self.problem, self.fit.constants), statement.subject
        covariates = sorted((name for name in names_in(law) if varies(name) and name != subject), key=str)
        self.fit.program.names.require(self.given, [name.name for name in covariates])
        if len({len(np.atleast_1d(self._column(name))) for name in covariates} - {1}) > 1:
            raise DataError("the new covariates differ in length")
        if isinstance(law, Named) and law.family.labelled:
            return self._array(probabilities_of(law))
        if subject.is_Matrix:
            raise ModelError(f"a prediction is of one number or label, but {subject.name} is a vector")
        found = self.number(mean(subject, subject, law, Facts.of(self.problem)))
        if not np.isfinite(found).all():
            raise NoEstimate(f"the fitted law of {subject.name} has no finite mean at these covariates")
        rows = max((len(self._column(name)) for name in covariates if np.ndim(self.given[name.name])), default=0)
        return np.broadcast_to(found, rows).astype(float) if rows else float(np.squeeze(found))

    def _column(self, column: Basic) -> Array:
        values = self.given[column.name]
        if column in self.problem.model.label_counts:
            return np.atleast_1d(as_array(column.name, values))
        numbers = self._matrix(column) if column.is_Matrix else as_column(column.name, values)
        if not np.isfinite(numbers).all():
            raise DataError(f"the new {column.name} must be finite")
        return numbers

    def _matrix(self, column: Basic) -> Array:
        """A lone vector is one row."""
        arrays = (each for each in (*self.problem.parameters, *self.problem.model.constants) if each.is_Matrix)
        width = next(np.shape(self.values[each.name])[-1] for each in arrays if each.rows == column.rows)
        matrix = as_matrix(column.name, self.given[column.name])
        matrix = matrix.T if matrix.shape == (width, 1) else matrix
        if matrix.shape[1] != width:
            raise DataError(f"the new {column.name} has {matrix.shape[1]} columns, but the fit has {width}")
        return matrix

    def number(self, expression: Basic) -> Any:
        parts: dict[Basic, Basic] = {}
        for node in (walk := preorder_traversal(expression)):
            if isinstance(node, Dot | Entry):
                parts[node] = symbol(f"part {len(parts)}")
                walk.skip()
        values = {name.name: self._array(node) for node, name in parts.items()}
        return compute(expression.xreplace(parts), self.values | values)

    def _array(self, node: Basic) -> Array:
        if isinstance(node, Dot):
            return (self._array(node.args[0]) * self._array(node.args[1])).sum(-1)
        if isinstance(node, Entry | Member):
            return self._array(node.array)[self._places(node.index)]
        if isinstance(node, MatrixSymbol):
            return self._column(node) if varies(node) else np.asarray(self.values[node.name], float)
        if node.is_MatAdd:
            return np.asarray(sum(map(self._array, node.args)))
        raise ModelError("the mean of this model's response is not worked out at new covariates")

    def _places(self, index: Basic) -> Any:
        if not isinstance(index, Column):
            return int(index) - 1
        places = {label_name(label): place for place, label in enumerate(self.fit.outcome.labels[index.name].tolist())}
        labels = [*map(label_name, self._column(index).tolist())]
        if unseen := [label for label in labels if label not in places]:
            raise DataError(f"{index.name} has the label {unseen[0]!r}, which the fit has not seen")
        return [places[label] for label in labels]
