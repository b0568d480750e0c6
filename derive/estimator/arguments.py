"""Match what the caller passed to the model's columns and constants."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.language.spelling import GREEK
from derive.model import Model
from derive.runtime.data.inputs import as_numbers, is_partitioned, keys_of


def in_memory(inputs: dict[str, Any]) -> dict[str, Any]:
    """With the columns of a Dask frame computed together, so that their rows still match."""
    if not any(map(is_partitioned, inputs.values())):
        return inputs
    from derive.estimator.partitioned import collected

    return collected(inputs)


class Names:
    """The names that a model takes."""

    def __init__(self, model: Model) -> None:
        self.columns = [column.name for sample in model.samples for column in sample.columns]
        self.given = [column.name for sample in model.samples for column in sample.given]
        self.constants = [constant.name for constant in model.constants]
        self.parameters = [parameter.name for parameter in model.parameters]
        self.inputs = {*self.columns, *self.constants}

    def gather(self, data: Any, values: dict[str, Any], options: Collection[str] = ("weights", "by")) -> dict[str, Any]:
        """The inputs by name, with each option under its name and a "*". A frame may hold other columns too."""
        offered = self._offered(data)
        wanted = {name: key for name, key in offered.items() if name in self.inputs}
        if is_partitioned(data) and offered:
            named = [value for key, value in values.items() if key in options and isinstance(value, str)]
            used = [key for key in keys_of(data) if key in wanted.values() or key in named]
            data = data[used].optimize() if used else data  # once, so that all columns come from one computation
        found = {name: data[key] for name, key in wanted.items()}
        if data is not None and not offered and not isinstance(data, Mapping):
            if len(self.given) > 1:
                raise DataError(f"name the columns, as in fit({', '.join(f'{name}=…' for name in self.given)})")
            found = {self.columns[0]: data}
        if isinstance(data, Mapping):
            values = {name: data[offered[name]] for name in offered if name in self.parameters} | values
        for key, value in values.items():
            if (name := self._spelt(key)) in self.inputs:
                found[name] = value
            elif name not in options:
                raise DataError(self._unknown(name))
            elif value is not None:
                found["*" + name] = column_of(data, value, name) if isinstance(value, str) else value
        return found

    def start(self, given: Any) -> dict[str, Any]:
        """The caller's start for the search, by parameter."""
        if not isinstance(given, Mapping):
            raise DataError(f"start gives values by name, as in start={{{self.parameters[0]!r}: 1}}")
        found = {}
        for key, value in given.items():
            if (name := self._spelt(str(key))) not in self.parameters:
                raise DataError(f"start names {key}, but the model estimates {', '.join(self.parameters)}")
            found[name] = as_numbers(f"the start of {name}", value)[()]
            if not np.isfinite(found[name]).all():
                raise DataError(f"the start of {name} must be finite")
        return found

    def require(self, found: Mapping[str, Any], names: Collection[str]) -> None:
        for name in names:
            if found.get(name) is None:
                kind = "column" if name in self.columns else "constant"
                raise DataError(
                    f"the {kind} {name} is missing; this model takes {', '.join(self.given + self.constants)}"
                )

    def _offered(self, data: Any) -> dict[str, Any]:
        """A name that is spelt as in the model goes before any other spelling."""
        keys = sorted((key for key in keys_of(data) if isinstance(key, str)), key=lambda key: key in self.inputs)
        return {self._spelt(key): key for key in keys}

    def _spelt(self, key: str) -> str:
        """θ is theta, and lambda_ is lambda."""
        if key in self.inputs:
            return key
        spelt = "".join(GREEK.get(letter, letter) for letter in key)
        return next((name for name in (spelt, key.removesuffix("_")) if name in (*self.inputs, *self.parameters)), key)

    def _unknown(self, name: str) -> str:
        if name in self.parameters:
            return f"{name} is estimated, so it takes no value; to fix it, add 'known {name}' to the model"
        close = get_close_matches(name, self.given + self.constants, 1)
        hint = f"did you mean {close[0]}?" if close else f"it takes {', '.join(self.given + self.constants)}"
        return f"the model has no column or constant {name}; {hint}"


def column_of(data: Any, name: str, option: str) -> Any:
    if name not in keys_of(data):
        raise DataError(f"{option}={name!r} names no column of the data")
    return data[name]
