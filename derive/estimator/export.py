"""A generated module as one standalone file, with the drivers that it uses copied in."""

import ast
from textwrap import fill

import black

from derive.estimator.bundle import Bundle, split
from derive.estimator.report import statements_of
from derive.estimator.script import Script, as_dict
from derive.expressions import Hat
from derive.printer import text
from derive.runtime.inputs import as_column
from derive.runtime.observations import Observations
from derive.solution import Solution

LAYOUT = black.Mode(line_length=120, preview=True, enabled_features={black.Preview.string_processing})


def standalone(script: Script, solution: Solution) -> str:
    kernels, script.definitions = script.definitions, []
    write_entry_points(script)
    script.definitions += reversed(kernels)  # from the whole to its parts
    bundle = Bundle(split(script.text()), ["estimate", "standard_errors"])
    own = black.format_str(ast.unparse(ast.parse("\n".join(bundle.definitions(bundle.main)))), mode=LAYOUT)
    blocks = [own.rstrip(), "# What follows is general, and knows nothing of this model.", *bundle.drivers()]
    return f"{docstring(solution)}\n\n{bundle.import_lines()}\n\n\n" + "\n\n\n".join(blocks) + "\n"


def write_entry_points(script: Script) -> None:
    read = {
        name: f"{script.use(reader)}({name.name!r}, {script.name(name)})" for name, reader in script.readers.items()
    }
    run, names = script.identifier("fit"), [*map(script.name, script.readers)]
    fitted, arguments = f"{run}({', '.join(names)}, weights)", [*names, "weights=None"]
    doc = "The estimates by name. Raises a ValueError where the data are impossible or no estimate exists."
    script.define("estimate", arguments, [f"return {fitted}.checked_estimates()"], doc)
    doc = "From the curvature at the estimates, and NaN where that says nothing."
    script.define("standard_errors", arguments, [f"return {fitted}.standard_errors()"], doc)

    lines = [f"weights = None if weights is None else {script.use(as_column)}('weights', weights)"]
    for sample in script.model.samples:
        columns = as_dict({column.name: read[column] for column in sample.columns})
        lines.append(f"{script.rows[sample.size]} = {script.use(Observations)}({columns}, weights)")
    passed = ", ".join(read.get(argument, argument) for argument in script.signature())
    script.define(run, [*names, "weights"], [*lines, f"with np.errstate(all='ignore'):\n    return solve({passed})"])


def docstring(solution: Solution) -> str:
    model = solution.problem.model
    formulas = [
        f"{name} is found by iteration"
        if isinstance(formula, Hat) or str(formula) == f"{name}_hat"
        else f"{name} = {text(formula)}"
        for name, formula in solution.estimates.items()
    ]
    parts = [
        f"{'Maximum a posteriori' if model.priors else 'Maximum-likelihood'} estimates for",
        displayed([*statements_of(model), *map(text, model.constraints)]),
        *["They are", displayed(formulas)] * bool(formulas),
    ]
    if solution.conditions:
        parts += ["provided that", displayed([*map(text, solution.conditions)]), "and `solve` has the other cases."]
    return '"""' + "\n\n".join(parts) + '\n"""'


def displayed(lines: list[str]) -> str:
    """Indented, and with nothing in a user's label that could end the docstring."""
    safe = (
        "".join(c if c.isprintable() and c not in '\\"' else "'" if c == '"' else "?" for c in line) for line in lines
    )
    return "\n".join(fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in safe)
