"""A full program as one standalone Python file, with the runtime's definitions that it uses copied in."""

from collections.abc import Sequence
from dataclasses import astuple
from keyword import iskeyword
from textwrap import fill

from sympy import Basic

from derive.codegen.backends.lines import COLUMNS
from derive.codegen.backends.numpy import PythonPrinter
from derive.codegen.backends.short.python import ESTIMATE, LOGLIK, loglik_functions, module_text
from derive.codegen.lower import lower, lower_marginal_loglik
from derive.codegen.lower.scope import by_name
from derive.codegen.program import WEIGHTS, Define, Do, Item, Let, Program, Statement, call, method
from derive.expressions.lags import lag_of
from derive.model import Model
from derive.runtime.data.axes import Axes
from derive.runtime.data.inputs import as_weights, require_one_index
from derive.runtime.data.lags import series_of
from derive.runtime.observations import Observations
from derive.solution import Solution

ENTRY_POINTS = {
    "estimate": ("checked_estimates", ESTIMATE),
    "standard_errors": ("standard_errors", "From the curvature at the estimates, and NaN where that says nothing."),
    "notes": (
        "worded_notes",
        "What qualifies the estimates, such as that only a search says that theirs is the highest maximum.",
    ),
}
"""Each function's method of the outcome, and its docstring."""


def full_module(solution: Solution, axes: Axes) -> str:
    program, model = lower(solution, is_bare=True), solution.problem.model
    names, printer = program.names, PythonPrinter(program.names, COLUMNS)
    fit = _reading_function("fit", program, model, axes)
    public = [_entry_point(printer, name, doc, fit, part) for name, (part, doc) in ENTRY_POINTS.items()]
    private = [program.solve, fit]
    loglik, used, modules = loglik_functions(solution, names)
    if model.effects:
        marginal = lower_marginal_loglik(solution, names)
        reading = _reading_function("loglik_at", marginal, model, axes, model.parameters)
        loglik, private = [_entry_point(printer, "loglik", LOGLIK, reading)], [*private, marginal.solve, reading]
    remark = "# What follows is general, and knows nothing of this model."
    functions = [*public, *loglik, printer.module(*private), remark]
    used, modules = printer.expressions.used | used, printer.expressions.modules | modules
    return module_text(solution, functions, used, modules, names.taken, printer.attributes)


def _entry_point(printer: PythonPrinter, name: str, doc: str, function: Define, part: str = "") -> str:
    """Its arguments have the model's own names where Python allows it, and may hide any function but the one."""
    names, result = printer.names, call(function.name, *function.parameters)
    spelt = {each: names.of(each) for each in function.parameters[:-1]}
    for each in spelt:
        is_taken = each.name in (names.of(function.name), *spelt.values())
        spelt[each] = (
            each.name if each.name.isidentifier() and not iskeyword(each.name) and not is_taken else spelt[each]
        )
    own = PythonPrinter(names.respelt(spelt), COLUMNS)
    head = fill(
        f"def {name}({', '.join(spelt.values())}, {names.of(WEIGHTS)}=None):", COLUMNS, subsequent_indent=" " * 8
    )
    lines = own.line("return ", method(result, part) if part else result, "", 1)
    printer.attributes |= own.attributes
    return "\n".join([head, f'    """{doc}"""', *lines])


def _reading_function(
    hint: str, program: Program, model: Model, axes: Axes, parameters: Sequence[Basic] = ()
) -> Define:
    """One that reads the inputs and passes them to `solve`, with any values of the `parameters`."""
    rows = dict(zip(program.solve.parameters, model.samples, strict=False))
    constants = [name for name in model.constants if name in program.readers]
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
    if arrays := [constant for constant in constants if constant.is_Matrix]:
        own, known = map(program.names.fresh, ("axes", "constants"))
        samples = [([column.name for column in sample.columns], name) for name, sample in rows.items()]
        named = method(own, "of_matrices", by_name(each for each in program.readers if each.name in axes.matrices))
        body += [
            Let(own, call(Axes, *astuple(axes))),
            Let(([*rows], known), method(own, "conform", samples, by_name(arrays), named)),
        ]
        body += [Let(each, Item(known, each.name)) for each in arrays]
    result = call(program.solve.name, *rows, *(read[name] for name in constants), *parameters)
    given = (name for name in program.readers if not lag_of(name))
    return Define(program.names.fresh(hint), (*given, *parameters, WEIGHTS), tuple(body), result, is_quiet=True)
