"""The data and constants that the options name, brought to an estimator."""

import io
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from derive import DataError, Derivation, DeriveError
from derive.cli.arguments import note, pairs_option, together
from derive.model import Model

if TYPE_CHECKING:
    from derive.tables.reading import TableReader

_LONG_BYTES = 2**24
_READING_OPTIONS = ("drop_missing", "decimal", "sheet", "encoding", "exact_labels")


def _text_encoding(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    try:
        return name and io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise click.BadParameter(f"'{name}' is not an encoding; try utf-8, cp1252, cp949, cp932 or gb18030") from None


data_options = together(
    pairs_option("--set", "values", metavar="NAME=VALUE", help='A constant, or a short column: alpha=2, "x=[1,0,1]".'),
    pairs_option(
        "--column", "headers", metavar="NAME=HEADER", help='Where a column is: x=heads, "x=#2", X=1,age,dose.'
    ),
    click.option("--weights", metavar="HEADER", help="A column that counts how often each row occurs."),
    click.option("--drop-missing", is_flag=True, help="Leave out rows with a missing value, and say how many."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the file leaves it open."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--encoding", metavar="NAME", callback=_text_encoding, help="The file's encoding, such as cp949."),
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
    encoding: str | None
    exact_labels: bool
    by: str | None = None

    def fit(self, derivation: Derivation) -> Any:
        constants = self.constants(derivation.solution.problem.model)
        if self.path is None:
            return derivation.fit(constants)
        with self._file() as file:
            return self._fit_file(file, derivation, constants)

    def _fit_file(self, file: BinaryIO, derivation: Derivation, constants: Mapping[str, Any]) -> Any:
        """A long file goes through the accumulator, if the model has one, and is never held whole."""
        from derive.tables.fitting import by_lines
        from derive.tables.reading import LabelsTurnToText

        model, is_long = derivation.solution.problem.model, _size(file) > _LONG_BYTES
        accumulator = _accumulator(derivation, constants) if is_long and self.by is None else None
        if accumulator is not None:
            with suppress(LabelsTurnToText), self._reader(file, model) as reader:
                return _streamed(reader, accumulator)
        with self._reader(file, model) as reader:
            return by_lines(reader.whole(), reader.unit, Counter(), derivation.fit, constants)

    def fit_each(self, derivation: Derivation) -> dict[Any, Any]:
        from derive.tables.fitting import by_lines

        model = derivation.solution.problem.model
        constants = self.constants(model)
        with self._file() as file, self._reader(file, model) as reader:
            return by_lines(reader.whole(), reader.unit, Counter(), derivation.fit_each, constants)

    def for_example(self, derivation: Derivation) -> dict[str, Any] | None:
        """Everything that a worked example needs, or None if there are no data."""
        model = derivation.solution.problem.model
        constants = self.constants(model)
        if self.path is None:
            return constants or None
        from derive.tables.fitting import by_keyword, by_lines

        with self._file() as file, self._reader(file, model) as reader:
            whole = reader.whole()
            by_lines(whole, reader.unit, Counter(), derivation.fit, constants)
        return constants | by_keyword(whole)

    def constants(self, model: Model) -> dict[str, Any]:
        from derive.language import read_values

        if self.path is None and (self.headers or self.weights or self.by):
            raise DataError("--column, --weights and --by name columns of a file, but no file is given")
        return read_values(self.values, model)

    def _file(self) -> AbstractContextManager[BinaryIO]:
        from derive.tables.opening import ENCODING_ADVICE, opened

        assert self.path is not None
        return opened(self.path, ENCODING_ADVICE)

    @contextmanager
    def _reader(self, file: BinaryIO, model: Model) -> Iterator["TableReader"]:
        from derive.tables.opening import naming_guess
        from derive.tables.reading import TableReader
        from derive.tables.request import BY, WEIGHTS, request_for

        extras = {name: header for name, header in ((WEIGHTS, self.weights), (BY, self.by)) if header is not None}
        options = {name: getattr(self, name) for name in _READING_OPTIONS}
        request = request_for(model, {**self.headers, **extras}, self.values, **options)
        with _progress(file) as advance:
            reader = TableReader(file, self.path or "", request, advance)
            with naming_guess(reader.layout.sheet.guessed_encoding):
                yield reader
        for message in reader.notes():
            note(message)


def _size(file: BinaryIO) -> int:
    return file.seek(0, io.SEEK_END)


def _accumulator(derivation: Derivation, constants: Mapping[str, Any]) -> Any:
    try:
        return derivation.accumulator(constants or None)
    except DeriveError:  # it needs the data again; any other refusal recurs in the fit
        return None


def _streamed(reader: "TableReader", accumulator: Any) -> Any:
    from threadpoolctl import threadpool_limits

    from derive.tables.fitting import by_lines

    seen: Counter[str] = Counter()
    with threadpool_limits(1):  # idle BLAS threads spin, and would take the cores from Arrow's
        for chunk in reader.chunks():
            by_lines(chunk, reader.unit, seen, accumulator.update, {})
            seen.update({name: len(lines) for name, lines in chunk.lines.items()})
    return accumulator.fit()


@contextmanager
def _progress(file: BinaryIO) -> Iterator[Callable[[], None]]:
    size = _size(file)
    is_hidden = size <= _LONG_BYTES or not sys.stderr.isatty()
    with click.progressbar(length=size, label="reading", file=sys.stderr, hidden=is_hidden) as bar:
        yield lambda: bar.update(file.tell() - bar.pos)
