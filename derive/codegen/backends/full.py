"""A full program as one standalone Python file, with the runtime's definitions that it uses copied in."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from keyword import iskeyword
from textwrap import fill

from sympy import Basic

from derive.codegen.backends.lines import COLUMNS
from derive.codegen.backends.numpy import PythonPrinter
from derive.codegen.backends.short.python import QUIETLY, loglik_functions, module_text
from derive.codegen.lower import lower
from derive.codegen.lower.scope import by_name
from derive.codegen.passes.liveness import reads
from derive.codegen.program import WEIGHTS, Code, Define, Do, Item, Let, Program, Statement, call, method
from derive.expressions.lags import lag_of
from derive.model import Model
from derive.runtime.data.axes import Axes
from derive.runtime.data.inputs import as_weights, require_one_index
from derive.runtime.data.lags import series_of
from derive.runtime.observations import Observations
from derive.solution import Solution

ENTRY_POINTS = {
    "estimate": "The estimates by name. Raises a ValueError where the data are impossible or no estimate exists.",
    "standard_errors": "From the curvature at the estimates, and NaN where that says nothing.",
    "notes": "What qualifies the estimates, such as that only a search says that theirs is the highest maximum.",
}


def full_module(solution: Solution, axes: Axes) -> str:
    program = lower(solution, is_bare=True)
    names, inputs, printer = program.names, (*_given(program), WEIGHTS), PythonPrinter(program.names, COLUMNS)
    reading = _reading_function(program, solution.problem.model, axes)
    parts = [
        method(call(reading.name, *inputs), name) for name in ("checked_estimates", "standard_errors", "worded_notes")
    ]
    entry_points, own = [*_entry_points(program, printer, parts)], printer.module(program.solve, reading)
    loglik, used, modules = loglik_functions(solution, names)
    remark = "# What follows is general, and knows nothing of this model."
    functions = [*entry_points, *loglik, f"{QUIETLY}\n{own}", remark]
    return module_text(
        solution,
        functions,
        printer.expressions.used | used,
        printer.expressions.modules | modules,
        names.taken,
        printer.attributes,
    )


def _given(program: Program) -> list[Basic]:
    return [name for name in program.readers if not lag_of(name)]


def _entry_points(program: Program, printer: PythonPrinter, results: Sequence[Code]) -> Iterator[str]:
    """Their arguments have the model's own names where Python allows it.

    They call only one function, and may hide any other.
    """
    names, called = program.names, {program.names.of(name) for name in reads(results) - {*program.readers}}
    spelt = {each: names.of(each) for each in _given(program)}
    for each in spelt:
        is_free = each.name.isidentifier() and not iskeyword(each.name) and each.name not in {*called, *spelt.values()}
        spelt[each] = each.name if is_free else spelt[each]
    own = PythonPrinter(names.respelt(spelt), COLUMNS)
    for (name, doc), result in zip(ENTRY_POINTS.items(), results, strict=True):
        signature = fill(
            f"def {name}({', '.join(spelt.values())}, {names.of(WEIGHTS)}=None):", COLUMNS, subsequent_indent=" " * 8
        )
        yield "\n".join([signature, f'    """{doc}"""', *own.line("return ", result, "", 1)])
    printer.attributes |= own.attributes


def _reading_function(program: Program, model: Model, axes: Axes) -> Define:
    """One that reads the inputs and passes them to `solve`."""
    rows = dict(zip(program.solve.parameters, model.samples, strict=False))
    read = {name: call(reader, name.name, name) for name, reader in program.readers.items()}
    body: list[Statement] = [
        Do(call(require_one_index, by_name(each.given) | {"weights": WEIGHTS})) for each in model.samples
    ]
    body.append(Let(WEIGHTS, call(as_weights, WEIGHTS)))
    for name, sample in rows.items():
        columns = {each.name: read[each] for each in sample.given}
        if sample.lags:
            lags = {own: (*lag,) for own, lag in sample.lags.items()}
            body.append(Let(name, call(series_of, columns, lags, [each.name for each in sample.columns], WEIGHTS)))
        else:
            body.append(Let(name, call(Observations, columns, WEIGHTS)))
    if arrays := [constant for constant in model.constants if constant.is_Matrix]:
        own, known = map(program.names.fresh, ("axes", "constants"))
        samples = [([column.name for column in sample.columns], name) for name, sample in rows.items()]
        named = method(own, "of_matrices", by_name(each for each in program.readers if each.name in axes.matrices))
        body += [
            Let(own, call(Axes, *astuple(axes))),
            Let(([*rows], known), method(own, "conform", samples, by_name(arrays), named)),
        ]
        body += [Let(each, Item(known, each.name)) for each in arrays]
    result = call(program.solve.name, *rows, *(read[name] for name in model.constants))
    return Define(program.names.fresh("fit"), (*_given(program), WEIGHTS), tuple(body), result)
