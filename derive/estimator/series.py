"""What the caller passed for a model with lags, with the lagged columns added."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from derive.estimator.arguments import in_memory
from derive.estimator.program import Program
from derive.model import Sample
from derive.runtime.data.inputs import Array, is_partitioned, require_one_index, require_one_length
from derive.runtime.data.labels import joined
from derive.runtime.data.lags import paired, paired_within, require_unweighted


def with_lags(program: Program, inputs: dict[str, Any]) -> dict[str, Any]:
    """A Dask array stays lazy. Inputs that hold the lagged columns, as those of an earlier fit do, are left alone."""
    found = dict(inputs)
    for sample, columns in _series(program, in_memory(inputs)):
        found |= paired(columns, sample.lags)
    return found


def with_lags_within(program: Program, inputs: dict[str, Any], codes: Array) -> dict[str, Any]:
    """Each group is a series of its own, whose first rows get the weight 0."""
    found = dict(inputs)
    for sample, columns in _series(program, inputs):
        columns, has_past = paired_within(codes, columns, sample.lags)
        found |= columns | {f"*weights of {sample.size}": has_past.astype(float)}
    return found


def with_stacked_lags(program: Program, arrays: dict[str, Any]) -> dict[str, Any]:
    """For arrays that may have a first axis over data sets."""
    found = dict(arrays)
    for sample in filter(lambda each: each.lags, program.model.samples):
        require_unweighted(arrays.get("*weights"))
        axes = {column.name: -1 - column.is_Matrix for column in sample.given}
        places = paired({name: np.arange(arrays[name].shape[axis]) for name, axis in axes.items()}, sample.lags)
        for name, rows in places.items():
            source = sample.lags[name].source if name in sample.lags else name
            found[name] = arrays[source].take(rows, axes[source])
    return found


def continued(
    program: Program, inputs: dict[str, Any], last_rows: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A chunk of a stream with its lagged columns, and the last rows, which are the past of the next chunk."""
    found, kept = dict(inputs), dict(last_rows)
    for sample, chunk in _series(program, in_memory(inputs), is_lazy=False):
        require_one_length({name: len(column) for name, column in chunk.items()})
        columns = {name: joined(name, [kept[name], rows]) if name in kept else rows for name, rows in chunk.items()}
        kept |= {name: column[-sample.order :].copy() for name, column in columns.items()}
        is_long = all(len(column) > sample.order for column in columns.values())
        found |= paired(columns, sample.lags) if is_long else dict.fromkeys((*columns, *sample.lags), ())
    return found, kept


def _series(
    program: Program, inputs: Mapping[str, Any], is_lazy: bool = True
) -> Iterator[tuple[Sample, dict[str, Any]]]:
    """Each sample that has columns among the inputs and lacks its lagged ones, with those columns as arrays."""
    for sample in program.model.samples:
        names = [column.name for column in sample.given]
        if sample.lags.keys() <= inputs.keys() or inputs.keys().isdisjoint(names):
            continue
        program.names.require(inputs, names)
        require_unweighted(inputs.get("*weights"))
        require_one_index({name: inputs.get(name) for name in (*names, "*by")})
        yield sample, {name: _as_rows(program, name, inputs[name], is_lazy and "*by" not in inputs) for name in names}


def _as_rows(program: Program, name: str, values: Any, is_lazy: bool) -> Any:
    if not (is_lazy and is_partitioned(values)):
        return program.readers[name](name, values)
    from derive.estimator.partitioned import with_known_length

    return with_known_length(values)
