"""A short program as one function in C99."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from textwrap import wrap

from sympy import Basic, Dummy, Eq, Expr, Mul, S, false, floor, true

from derive.codegen.backends.infix import ELEMENTARY, Binding, Text, joined
from derive.codegen.backends.lines import COLUMNS
from derive.codegen.backends.short.heading import harmless, heading
from derive.codegen.backends.short.loops import LoopPrinter
from derive.codegen.backends.short.statements import Braces
from derive.codegen.nodes import Fails
from derive.codegen.program import Let, Require
from derive.codegen.short import Opening, short_program
from derive.codegen.short.loops import Accumulated
from derive.codegen.short.nodes import At, Every, Flag, Highest, Index, OfArrays, Summed, array_of, is_definite, median
from derive.codegen.short.program import Block, For, If, Input, ShortProgram, Table, reads, writes
from derive.codegen.short.routines import Definition
from derive.errors import DataError
from derive.expressions import Label
from derive.resources import TEMPLATES
from derive.solution import Solution

WRITTEN_OUT = ("cholesky", "is_definite", "inverse", "order", "weighted_median")
KEYWORDS = """auto break case char const continue default do double else enum extern float for goto if inline int long
    register restrict return short signed sizeof static struct switch typedef union unsigned void volatile while asm
    bool true false typeof class new delete this template linux unix errno EOF NULL NAN INFINITY HUGE HUGE_VAL"""
LIBRARY = "size_t calloc free memcpy strcmp fabs fmin fmax pow ceil lgamma tgamma isfinite signbit isnan isinf by_first"
OWN = "estimate out status done BAD_DATA NO_ESTIMATE NO_MEMORY"
MATHEMATICS = (*ELEMENTARY, "floor", "erf", "erfc")
TYPES = {"numbers": "const double *", "labels": "const size_t *", "text": "const char *const *"}


def c_file(solution: Solution) -> str:
    printer = CPrinter(short_program(solution, Opening(solution.problem)))
    estimate, routines = "\n".join(printer.estimate()), printer.routine_texts()
    called = printer.called | ({"cholesky"} if "is_definite" in printer.called else set())
    texts = [
        TEMPLATES.joinpath("code", f"{name}.c").read_text("utf-8").strip() for name in WRITTEN_OUT if name in called
    ]
    comment = "\n".join(f"// {line}".rstrip() for line in (*heading(solution), "", *printer.usage()))
    includes = "\n".join(f"#include <{header}.h>" for header in ("math", "stdlib", "string"))
    statuses = "enum { BAD_DATA = 1, NO_ESTIMATE = 2, NO_MEMORY = 3 };"
    prototypes = "\n".join(text.split("\n")[1] + ";" for text in routines)
    return "\n\n".join(filter(None, [comment, includes, statuses, *texts, prototypes, estimate, *routines])) + "\n"


def _code_checks(columns: Iterable[Input]) -> Iterator[Let | Require]:
    """In C, labels are their own codes."""
    for each in (each for each in columns if each.codes is not None):
        label = At(each.symbol, row := Index(each.shape[0], is_row=True))
        is_code = (
            label < each.levels
            if each.kind == "labels"
            else (label >= 0) & (label < each.levels) & Eq(floor(label), label)
        )
        yield Require(Fails(Every(is_code, row)), DataError, f"{each.symbol.name} must hold codes under {each.levels}")
        yield from [] if each.kind == "labels" else [Let(At(each.codes, row), label)]


def _type_of(name: Basic) -> str:
    return "int" if isinstance(name, Flag) else "size_t" if name.is_integer else "double"


class CPrinter(LoopPrinter, Braces):
    """A whole number is cast wherever it meets arithmetic, unless that `is_counting`."""

    LANGUAGE, COMMENT, END = "C", "//", ";"
    RESERVED = frozenset([*f"{KEYWORDS} {LIBRARY} {OWN}".split(), *MATHEMATICS, *WRITTEN_OUT])
    CONSTANTS = {S.Infinity: "INFINITY", S.NaN: "NAN", true: "1", false: "0"}
    FUNCTIONS = {name: name for name in MATHEMATICS} | {
        "Abs": "fabs",
        "Min": "fmin",
        "Max": "fmax",
        "ceiling": "ceil",
        "IsFinite": "isfinite",
        "loggamma": "lgamma",
        "gamma": "tgamma",
    }

    def __init__(self, program: ShortProgram) -> None:
        super().__init__(replace(program, checks=(*_code_checks(program.inputs), *program.checks)))
        self.called, self.is_counting, self.made = set[str](), False, self.arrays()
        self.declared = {*self.made}

    def name(self, symbol: Basic) -> Text:
        is_whole = symbol.is_integer or symbol in self.program.sizes
        text = super().name(symbol)
        return (
            Text(f"(double){text}", Binding.POWER)
            if is_whole and not self.is_counting and symbol not in self.shapes
            else text
        )

    def whole(self, number: int) -> Text:
        return Text(str(number) if self.is_counting else f"{number}.0")

    def place(self, place: Expr) -> Text:
        outer, self.is_counting = self.is_counting, True
        text = self.text(place)
        self.is_counting = outer
        return text

    def counted(self, place: Expr) -> Text:
        return Text(f"(double){self.place(place):b}", Binding.POWER)

    def label(self, text: str) -> Text:
        return Text(
            '"' + "".join(chr(c) if c < 128 and chr(c).isalnum() else f"\\{c:03o}" for c in text.encode()) + '"'
        )

    def condition(self, node: Basic) -> Text:
        if node.is_Relational and all(side.is_integer or side in self.program.sizes for side in node.args):
            return joined(node.rel_op, map(self.place, node.args), Binding.COMPARISON)
        if node.is_Relational and node.has(Label):
            return Text(f"strcmp({', '.join(map(self.text, node.args))}) {node.rel_op} 0", Binding.COMPARISON)
        return super().condition(node)

    def power(self, base: Expr, exponent: Expr) -> Text:
        if self.is_counting and exponent != 1:
            return joined("*", [self.text(base)] * int(exponent), Binding.PRODUCT)
        return (
            super().power(base, exponent)
            if exponent in (1, S.Half)
            else self.filled("pow", self.text(base), self.text(exponent))
        )

    def choice(self, condition: Basic, value: Expr, otherwise: Expr) -> Text:
        test, first = (self.text(part).within(Binding.EITHER) for part in (condition, value))
        return Text(f"{test} ? {first} : {self.text(otherwise)}", Binding.CHOICE)

    def entry(self, node: At) -> Text:
        offset = node.places[0]
        for place, length in zip(node.places[1:], self.shapes[node.array][1:], strict=True):
            offset = offset * length + place
        return Text(f"{self.names.of(node.array)}[{self.place(offset)}]")

    def function(self, node: Basic) -> Text:
        return self.of_arrays(node) if isinstance(node, OfArrays | is_definite) else super().function(node)

    def of_arrays(self, node: Basic, *results: Basic) -> Text:
        name, more = ("weighted_median", [Text("NULL")]) if isinstance(node, median) else (type(node).__name__, [])
        self.called.add(name)
        arrays = (Text(self.names.of(each)) for each in (*node.args, *results))
        return self.filled(name, self.place(self.shapes[node.args[0]][0]), *arrays, *more)

    def block(self, block: Block) -> list[str]:
        """A variable is declared in the innermost block that holds all its uses."""
        lines, outer = [], {*self.declared}
        for place, statement in enumerate(block):
            later = reads(*block[place + 1 :]) | writes(*block[place + 1 :]) | self.results
            inner = writes(statement) if isinstance(statement, For | If) else set()
            for name in self.names.in_order(inner & later - self.declared):
                lines += self.assignment(name, S.Zero)
            lines += self.statement(statement)
        self.declared = outer if self.depth > 1 else self.declared
        return lines

    def assignment(self, target: Basic, value: Basic) -> list[str]:
        name = array_of(target)
        if isinstance(value, OfArrays) and value.gives_array:
            return self.line("", self.of_arrays(value, name), ";")
        declaration = "" if name in self.declared else f"{_type_of(name)} "
        self.declared.add(name)
        left = self.entry(target) if isinstance(target, At) else Text(self.names.of(target))
        show = self.place if name.is_integer or (isinstance(name, Flag) and value == 0) else self.text
        if not isinstance(value, Accumulated):
            return self.line(f"{declaration}{left} = ", show(value), ";")
        kind, term = type(value.args[1]), show(value.args[1].term)
        if kind is Summed:
            return self.line(f"{left} += ", term, ";")
        if kind is Every:
            return self.assigning(left, joined("&&", (left, term), Binding.BOTH))
        return self.assigning(left, self.filled("fmax" if kind is Highest else "fmin", left, term))

    def range(self, counter: Dummy, count: Expr) -> str:
        name = self.place(counter)
        return f"size_t {name} = 0; {name} < {self.place(count)}; {name}++"

    def refusal(self, error: type, message: str, name: str = "") -> list[str]:
        margin, status = self.margin + self.INDENT, name or ("BAD_DATA" if error is DataError else "NO_ESTIMATE")
        lines = [f"{margin}// {line}" for line in wrap(harmless(message), COLUMNS - len(margin) - 3)]
        leaving = [f"status = {status};", "goto done;"] if self.made else [f"return {status};"]
        return [*lines, *(margin + each for each in leaving)]

    def defined(self, routine: Definition) -> list[str]:
        self.declared, self.results = {*routine.parameters}, routine.result.free_symbols
        parameters = ", ".join(f"double {self.name(each)}" for each in routine.parameters)
        head = f"static double {self.global_names.of(routine.name)}({parameters})"
        with self.deeper():
            body = [*self.block(routine.body), *self.returned(self.text(routine.result))]
        return [f"// {routine.doc}", head, "{", *body, "}"]

    def parameter(self, each: Input) -> str:
        return (TYPES[each.kind] if each.shape else "double ") + self.names.of(each.symbol)

    def estimate(self) -> list[str]:
        program, self.results = self.program, {*self.program.outputs.values()}
        parameters = [
            *(f"size_t {self.place(size)}" for size in program.sizes),
            *map(self.parameter, program.arguments),
        ]
        head = self.line("int estimate(", ", ".join([*parameters, "double *out"]), ")")
        with self.deeper():
            body = self.block(program.body)
            return [*head, "{", *self.opening(), *self.allocation(), *body, *self.results_lines(), *self.ending(), "}"]

    def opening(self) -> list[str]:
        series = [table for table in self.program.tables if table.order]
        too_few = {table.count: f"<= {table.order}" for table in series}
        empty = " || ".join(f"{self.place(size)} {too_few.get(size, '== 0')}" for size in self.program.sizes)
        refusal = self.branch(empty, [f"{self.margin}{self.INDENT}return BAD_DATA;"])
        return [*refusal, *(line for table in series for line in self.series(table))]

    def series(self, table: Table) -> Iterator[str]:
        for each, source, lag in table.shifts:
            skipped = self.place(Mul(table.order - lag, *each.shape[1:]))
            target = self.parameter(each) if lag else self.names.of(source)
            yield from self.assigning(target, f"{self.names.of(source)} + {skipped}")
        yield f"{self.margin}{self.place(table.count)} -= {table.order};"

    def allocation(self) -> Iterator[str]:
        if not self.made:
            return
        yield f"{self.margin}int status = 0;"
        for name, shape in self.made.items():
            own = self.names.of(name)
            arguments = f"{self.place(Mul(*shape))}, sizeof *{own}"
            yield from self.line(f"{_type_of(name)} *{own} = calloc(", arguments, ");")
        is_missing = " || ".join(f"!{self.names.of(name)}" for name in self.made)
        yield from self.branch(is_missing, self.refusal(MemoryError, "", "NO_MEMORY"))

    def offsets(self) -> list[Expr]:
        sizes = (Mul(*self.shapes.get(name, ())) for name in self.program.outputs.values())
        return [*accumulate(sizes, initial=S.Zero)]

    def results_lines(self) -> Iterator[str]:
        for name, offset in zip(self.program.outputs.values(), self.offsets(), strict=False):
            own, start = self.names.of(name), self.place(offset)
            if name in self.shapes:
                count = self.place(Mul(*self.shapes[name])).within(Binding.PRODUCT)
                destination = "out" if offset == 0 else f"out + {start}"
                yield from self.line("memcpy(", f"{destination}, {own}, {count} * sizeof *out", ");")
            else:
                yield f"{self.margin}out[{start}] = {own};"

    def ending(self) -> list[str]:
        frees = [f"{self.margin}free({self.names.of(name)});" for name in self.made]
        return ["done:", *frees, f"{self.margin}return status;"] if frees else [f"{self.margin}return 0;"]

    def usage(self) -> list[str]:
        def shaped(name: Basic) -> str:
            shape = self.shapes.get(name, ())
            return self.names.of(name) + "".join(f"[{self.place(length)}]" for length in shape)

        arrays = [each for each in self.program.arguments if each.shape]
        takes = ", ".join(shaped(each.symbol) for each in arrays)
        gives = ", ".join(map(shaped, self.program.outputs.values()))
        words = f"estimate() takes {takes}, with each array stored row by row."
        for each in arrays:
            if each.levels is not None:
                words += f" {self.names.of(each.symbol)} holds codes from 0 to {self.place(each.levels - 1)}."
        words += f" It writes {gives} to out and returns 0, or else leaves out as it was and returns a status below."
        return wrap(words, COLUMNS - 3)
