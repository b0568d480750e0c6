"""The data and constants that the options name, brought to an estimator."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from derive import DataError, Derivation, DeriveError
from derive.cli.arguments import pairs_option, together
from derive.model import Model

if TYPE_CHECKING:
    from derive.tables.reading import Chunk, TableReader

_LONG_BYTES = 2**24

data_options = together(
    pairs_option("--set", "values", metavar="NAME=VALUE", help="A constant, or a short column: alpha=2, x=[1,0,1]."),
    pairs_option("--column", "headers", metavar="NAME=HEADER", help="Where a column is: x=heads, x=#2, X=1,age,dose."),
    click.option("--weights", metavar="HEADER", help="A column that counts how often each row occurs."),
    click.option("--drop-missing", is_flag=True, help="Leave out rows with a missing value, and say how many."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the file leaves it open."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--exact-labels", is_flag=True, help="Take labels as they stand, even NA, Total, or a beside A."),
)


@dataclass(frozen=True)
class Data:
    """The values of `data_options`, with the file and the column that groups its rows."""

    path: str | None
    values: Mapping[str, str]
    headers: Mapping[str, str]
    weights: str | None
    drop_missing: bool
    decimal: str | None
    sheet: str | None
    exact_labels: bool
    by: str | None = None

    def fit(self, derivation: Derivation) -> Any:
        """A long file goes through the accumulator, if the model has one, and is never held whole."""
        model = derivation.solution.problem.model
        constants = self.constants(model)
        if self.path is None:
            return derivation.fit(constants)
        with self._reader(model) as (reader, is_long):
            accumulator = _accumulator(derivation, constants) if is_long and self.by is None else None
            if accumulator is None:
                return _by_lines(reader.whole(), reader.unit, Counter(), derivation.fit, constants)
            _stream(reader, accumulator)
        return accumulator.fit()

    def for_example(self, derivation: Derivation) -> dict[str, Any] | None:
        """Everything that a worked example needs, or None if there are no data."""
        model = derivation.solution.problem.model
        constants = self.constants(model)
        if self.path is None:
            return constants or None
        with self._reader(model) as (reader, _):
            whole = reader.whole()
            _by_lines(whole, reader.unit, Counter(), derivation.fit, constants)
        return constants | {name.lstrip("-"): values for name, values in whole.columns.items()}

    def constants(self, model: Model) -> dict[str, Any]:
        from derive.language import read_values

        if self.path is None and (self.headers or self.weights or self.by):
            raise DataError("--column, --weights and --by name columns of a file, but no file is given")
        return read_values(self.values, model)

    @contextmanager
    def _reader(self, model: Model) -> Iterator[tuple["TableReader", bool]]:
        from derive.tables.opening import opened
        from derive.tables.reading import TableReader
        from derive.tables.request import BY, WEIGHTS, request_for

        extras = {name: header for name, header in ((WEIGHTS, self.weights), (BY, self.by)) if header is not None}
        options = {name: getattr(self, name) for name in ("drop_missing", "decimal", "sheet", "exact_labels")}
        request = request_for(model, {**self.headers, **extras}, self.values, **options)
        assert self.path is not None
        with opened(self.path) as file:
            size = file.seek(0, 2)
            file.seek(0)
            with _progress(file, size) as advance:
                reader = TableReader(file, self.path, request, advance)
                yield reader, size > _LONG_BYTES
            if reader.layout.guessed:
                click.echo(f"derive: took {reader.layout.guessed!r} as the header, not as a label", err=True)
            if self.drop_missing:
                click.echo(
                    f"derive: left out {reader.dropped:,} row{'s' * (reader.dropped != 1)} with a missing value",
                    err=True,
                )


def _accumulator(derivation: Derivation, constants: Mapping[str, Any]) -> Any:
    try:
        return derivation.accumulator(constants or None)
    except DeriveError:  # it needs the data again; any other refusal recurs in the fit
        return None


def _stream(reader: "TableReader", accumulator: Any) -> None:
    from threadpoolctl import threadpool_limits

    seen: Counter[str] = Counter()
    with threadpool_limits(1):  # idle BLAS threads spin, and would take the cores from Arrow's
        for chunk in reader.chunks():
            _by_lines(chunk, reader.unit, seen, accumulator.update, {})
            seen.update({name: len(lines) for name, lines in chunk.lines.items()})


def _by_lines(
    chunk: "Chunk", unit: str, seen: Counter[str], use: Callable[..., Any], constants: Mapping[str, Any]
) -> Any:
    """Use a chunk. If one of its rows is refused, name the file's line in place of the row."""
    extras = {name.lstrip("-"): values for name, values in chunk.columns.items() if name.startswith("-")}
    columns = {name: values for name, values in chunk.columns.items() if not name.startswith("-")}
    try:
        return use({**constants, **columns}, **extras)
    except DataError as error:
        name = next(word for word in (*re.findall(r"\w+", str(error)), *chunk.lines) if word in chunk.lines)
        lines = chunk.lines[name]
        found = re.search(r"\brow ([\d,]*\d)", str(error))
        row = int(found[1].replace(",", "")) - 1 - seen[name] if found else -1
        if not found or not 0 <= row < len(lines):
            raise
        raise DataError(str(error).replace(found[0], f"{unit} {lines[row]}", 1)) from None


@contextmanager
def _progress(file: BinaryIO, size: int) -> Iterator[Callable[[], None]]:
    is_hidden = size <= _LONG_BYTES or not sys.stderr.isatty()
    with click.progressbar(length=size, label="reading", file=sys.stderr, hidden=is_hidden) as bar:
        yield lambda: bar.update(file.tell() - bar.pos)
