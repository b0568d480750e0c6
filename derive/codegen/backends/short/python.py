"""A short program as a Python module that needs only NumPy, and SciPy where the mathematics does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from sympy import Basic, Symbol

from derive.codegen.backends.bundle import Bundle
from derive.codegen.backends.expressions import QUIETLY
from derive.codegen.backends.infix import Text
from derive.codegen.backends.short.heading import heading
from derive.codegen.backends.short.numpy import NumPyPrinter
from derive.codegen.names import Names
from derive.codegen.program import WEIGHTS, NoShortForm
from derive.codegen.short import Opening, short_loglik, short_program
from derive.codegen.short.program import Block, For, Input, Table, reads
from derive.runtime import whole
from derive.solution import LinearSolve, Search, Solution

ESTIMATE = "The estimates by name. Raises a ValueError where the data are impossible or no estimate exists."
LOGLIK = "The log-likelihood at any values of the parameters, with its constants and without the prior."


def python_module(solution: Solution) -> str:
    opening = Opening(solution.problem, is_weighted=True)
    program = short_program(solution, opening, is_wide=True)
    if program.rounds_kinks or _is_slow_when_short(solution):
        raise NoShortForm("the full module serves it better")
    printer = ModulePrinter(program)
    estimate = printer.function_text("estimate", ESTIMATE)
    printer.routine_texts()  # to learn whether they need SciPy
    functions = [estimate, printer.loglik_text(solution, opening), *printer.routine_texts()]
    return module_text(solution, functions, printer.used, printer.modules, printer.names.taken)


def _is_slow_when_short(solution: Solution) -> bool:
    """A short program has one dense matrix for all the labels, and takes coordinate descent one number at a time."""
    return any(
        (isinstance(update, Search) and update.profiled is not None)
        or (isinstance(update, LinearSolve) and update.is_nonsmooth)
        for update in solution.all_updates()
    )


def loglik_functions(solution: Solution, names: Names) -> tuple[list[str], dict[Any, str], set[str]]:
    """For a full module, with what they use of the runtime and of SciPy. Without a short form, there are none."""
    try:
        opening = Opening(solution.problem, is_weighted=True)
        printer = ModulePrinter(short_loglik(solution, opening), names)
        texts = [printer.function_text("loglik", LOGLIK, solution.problem.parameters), *printer.routine_texts()]
    except NoShortForm:
        return [], {}, set()
    return texts, printer.used, printer.modules


def module_text(
    solution: Solution,
    functions: Sequence[str],
    used: Mapping[Any, str],
    modules: set[str],
    taken: set[str],
    attributes: Iterable[str] = (),
) -> str:
    """With a copy of each of the runtime's definitions that the functions have `used`."""
    imports = {name: (each.__module__, each.__name__) for each, name in used.items()} | {"np": ("numpy", "")}
    imports |= {"special": ("scipy", "special")} if "special" in modules else {}
    bundle, docstring = Bundle(imports, {*attributes}, taken), "\n".join(heading(solution))
    top = f'"""{docstring}\n"""\n\n{bundle.import_lines()}'
    return "\n\n\n".join([top, *functions, *bundle.drivers()]) + "\n"


class ModulePrinter(NumPyPrinter):
    """One public function. Those of one module share their `names`, and what they have used."""

    def function_text(self, name: str, doc: str, parameters: Sequence[Basic] = ()) -> str:
        """It takes the columns, the constants that it reads, the `parameters`, and the weights."""
        program = self.program
        statements = (*program.checks, *program.body)
        constants = [each for each in program.constants if not parameters or each.symbol in reads(*statements)]
        program = self.program = replace(program, constants=tuple(constants))
        self.weights, self.bound = self.name(WEIGHTS), set[Basic]()
        given = (each.symbol for each in program.arguments)
        arguments = map(self.name, (*given, *parameters))
        head = self.line(f"def {name}(", ", ".join([*arguments, f"{self.weights}=None"]), "):")

        # The body comes first, as the opening binds only the sizes that it mentions.
        self.mentioned, modules_before = set(), {*self.modules}
        body = self.body(statements, *program.outputs.values()) if parameters else self.estimates(statements)
        with self.deeper():
            opening = [*self.read_inputs(parameters)]
        if parameters and self.modules != modules_before:  # the estimates then need no SciPy
            self.modules -= {"special"}
            opening[:0] = [f"{self.INDENT}from scipy import special", ""]

        iterates = any(isinstance(each, For) for each in program.body)
        decorators = [QUIETLY] if parameters or iterates or self.routines or self.has_branches else []
        return "\n".join([*decorators, *head, f'{self.INDENT}"""{doc}"""', *opening, *body])

    def estimates(self, statements: Block) -> list[str]:
        def entry(key: str, symbol: Basic) -> str:
            name = self.name(symbol)
            return f"{self.quoted(key)}: {name if symbol in self.shapes else f'float({name})'}"

        entries = ", ".join(entry(*output) for output in self.program.outputs.items())
        with self.deeper():
            return [*self.block(statements), *self.line("return {", entries, "}")]

    def read_inputs(self, parameters: Sequence[Basic]) -> Iterator[str]:
        for table in self.program.tables:
            yield from self.read_table(table)
        for levels, columns in self.program.labelled.items():
            yield from self.coding(levels, columns)
        yield from self.read_constants(self.program.constants)
        for name in (self.name(each) for each in parameters if each in self.shapes):
            yield from self.assigning(name, f"np.asarray({name}, float)")

    def name(self, symbol: Basic) -> Text:
        counted = (table.columns[0].symbol for table in self.program.tables if table.count == symbol)
        return next((Text(f"len({self.name(column)})") for column in counted), None) or super().name(symbol)

    def read_table(self, table: Table) -> Iterator[str]:
        for each, source, lag in table.shifts:
            cut = f"{self.use(whole.stepped_back)}({self.name(source)}, lag={lag}, order={table.order})"
            yield from self.assigning(self.name(each.symbol), cut)
        given, kept, decodings = zip(*map(self.read_column, table.columns), strict=True)
        ranks = tuple(len(each.shape) for each in table.columns)
        arguments = ", ".join([self.weights, *given, *([f"ndim={ranks}"] if ranks != (1,) else [])])
        targets = ", ".join([self.name(table.weights), *kept])
        yield from self.line(f"{targets} = {self.use(whole.counted_rows)}(", arguments, ")")
        yield from chain(*decodings)

    def read_column(self, column: Input) -> tuple[str, str, list[str]]:
        """The numbers to pick rows from, the name of those picked, and the lines that then decode them."""
        name = self.name(column.symbol)
        if column.kind == "numbers":
            decoding = self.sized(column.shape[1], f"{name}.shape[1]", name) if column.shape[1:] else []
            return f"np.atleast_2d({name})" if column.is_one_row else name, name, decoding
        given, places = f"{self.use(whole.numbered)}({name})", self.places(column)
        if column.kind == "text":
            return given, places, self.assigning(name, f"{self.use(whole.labels_at)}({name}, {places})")
        return given, places, []

    def places(self, column: Input) -> str:
        """Of the rows that count, in a column that is passed on whole for the sake of its declared categories."""
        name = self.name(column.symbol)
        return f"np.arange(len({name}))" if column.kind == "numbers" else self.names.of(Symbol(f"{name}_places"))

    def coding(self, levels: Basic, columns: Sequence[Input]) -> list[str]:
        self.bound.add(levels)
        pairs = (f"({self.name(each.symbol)}, {self.places(each)})" for each in columns)
        targets = [*(self.name(each.codes) for each in columns), self.text(levels) if self.is_read(levels) else "_"]
        return self.line(f"{', '.join(targets)} = {self.use(whole.coded)}(", ", ".join(pairs), ")")

    def read_constants(self, constants: Sequence[Input]) -> Iterator[str]:
        if numbers := ", ".join(self.name(each.symbol) for each in constants if not each.shape):
            floats = f"np.array([{numbers}], float)" if "," in numbers else f"np.float64(float({numbers}))"
            yield from self.assigning(numbers, floats)
        for each in (each for each in constants if each.shape):
            name = self.name(each.symbol)
            if each.shape[0].is_Symbol and each.shape[0] not in self.bound:
                self.mentioned.add(each.shape[0])
                yield from self.sized(each.shape[0], f"len({name})", name)
            shape = ", ".join(map(self.text, each.shape)) + ("" if each.shape[1:] else ",")
            arguments = f"{self.quoted(name)}, {name}, ({shape})"
            yield from self.line(f"{name} = {self.use(whole.by_position)}(", arguments, ")")

    def loglik_text(self, solution: Solution, opening: Opening) -> str:
        self.program = short_loglik(solution, opening)
        self.shapes |= self.program.shapes
        return self.function_text("loglik", LOGLIK, solution.problem.parameters)
