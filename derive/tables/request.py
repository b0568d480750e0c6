"""What is asked of a file: the model's columns, and how the user says to read them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from derive.errors import DataError
from derive.language import Vocabulary, suggestion
from derive.model import Model

WEIGHTS, BY = "--weights", "--by"


@dataclass(frozen=True)
class Wanted:
    """One of the model's columns. `header` is what the user says it is called in the file."""

    name: str
    header: str | None = None
    kind: Literal["number", "matrix", "label", "outcome"] = "number"  # an outcome is one of the model's own labels
    sample: int = 0
    may_be_infinite: bool = False


@dataclass(frozen=True)
class Request:
    wanted: tuple[Wanted, ...]
    drop_missing: bool = False
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    exact_labels: bool = False
    outcomes: Collection[str] = ()
    is_series: bool = False  # so that no row may be left out

    @property
    def samples(self) -> list[int]:
        return sorted({each.sample for each in self.wanted})


def request_for(model: Model, headers: Mapping[str, str], given: Collection[str] = (), **options: Any) -> Request:
    """The model's columns but those `given` elsewhere. `headers` may also hold `WEIGHTS` and `BY`."""
    vocabulary, wanted = Vocabulary(model, {}), []
    for number, sample in enumerate(model.samples):
        if sample.lags and options.get("drop_missing"):
            raise DataError("rows cannot be dropped from a series, since the rows around a gap would be paired")
        for column in (column for column in sample.given if column.name not in given):
            kind: Literal["number", "matrix", "label", "outcome"] = "matrix" if column.is_Matrix else "number"
            if column in vocabulary.label_columns:
                kind = "label"
            elif column in vocabulary.outcome_columns:
                kind = "outcome"
            wanted.append(Wanted(column.name, headers.get(column.name), kind, number, column in model.endless_columns))
    names = [each.name for each in wanted]
    if not names:
        raise DataError("every column is given with --set, so there is nothing to read from the file")
    for name in sorted(headers.keys() - {*names, WEIGHTS, BY}):
        if name in vocabulary.own and name not in given:
            raise DataError(f"'{name}' is not a data column; to read it from the file, write {name}[i] in the model")
        raise DataError(
            f"the model reads no column '{name}'" + (suggestion(name, names) or f"; it reads {', '.join(names)}")
        )
    for option in headers.keys() & {f"--{name}" for name in vocabulary.own}:
        raise DataError(f"{option} cannot be used with a model that has its own '{option[2:]}'; rename that")
    extras = (
        Wanted(name, headers[name], "label" if name == BY else "number") for name in (WEIGHTS, BY) if name in headers
    )
    outcomes = {label.name for label in vocabulary.labels.values()}
    return Request((*wanted, *extras), outcomes=outcomes, is_series=model.has_lags, **options)
