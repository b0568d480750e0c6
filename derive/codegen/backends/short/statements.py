"""Statements and routines as lines. They are Python's, and `Braces` has those of C and R."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, ClassVar, Self

from sympy import Basic, Dummy, Expr

from derive.codegen.backends.infix import Binding, ExpressionPrinter, Text
from derive.codegen.backends.lines import COLUMNS, broken, broken_words
from derive.codegen.names import Names
from derive.codegen.program import Let, Require
from derive.codegen.short.nodes import At, Counted, Index, Matches, array_of
from derive.codegen.short.portable import in_simpler_terms
from derive.codegen.short.program import Block, Comment, For, If, Jump, ShortProgram, Statement, reads
from derive.codegen.short.routines import Definition, Routine, definition
from derive.errors import DataError


class StatementPrinter(ExpressionPrinter):
    """`routines` has those that the text calls, each with whether some call passes it arrays."""

    INDENT: ClassVar[str] = "    "
    COMMENT: ClassVar[str] = "#"
    ASSIGN: ClassVar[str] = "="
    END: ClassVar[str] = ""
    RESERVED: ClassVar[frozenset[str]]

    def __init__(self, program: ShortProgram, names: Names | None = None) -> None:
        first = (*(each.symbol for each in program.inputs), *program.outputs.values(), *program.sizes)
        super().__init__(names or Names(first, self.RESERVED, keeps=self.LANGUAGE == "Python"))
        self.program, self.shapes = program, {**program.shapes}
        self.routines: dict[Any, bool] = {}
        self.bound: set[Basic] = set()  # the sizes that the inputs have given so far
        self.depth = 0

    def takes_arrays(self, node: Basic) -> bool:
        return False

    def function(self, node: Basic) -> Text:
        """An entry, or the language's own function, or else a routine, or else the same in simpler terms."""
        match node:
            case At():
                return self.entry(node)
            case Counted():
                return self.counted(*node.args)
            case Matches():
                return self.matches(*node.args)
            case Routine() if not self.has_native(node):
                return self.routine(node)
        simpler = None if self.has_native(node) else in_simpler_terms(node)
        return super().function(node) if simpler is None else self.text(simpler)

    def entry(self, node: At) -> Text:
        raise NotImplementedError

    def matches(self, left: Expr, right: Expr) -> Text:
        raise NotImplementedError

    def counted(self, place: Expr) -> Text:
        return self.text(place)

    def routine(self, node: Any) -> Text:
        kind = node.func
        self.routines[kind] = self.routines.get(kind, False) or self.takes_arrays(node)
        return self.call(self.global_names.of(definition(kind).name), *node.args)

    def routine_texts(self) -> list[str]:
        """Of the routines that were called, and those that they call, each before the ones that it calls."""
        texts: dict[tuple[Any, bool], str] = {}
        while waiting := [pair for pair in self.routines.items() if pair not in texts]:
            for kind, takes_arrays in waiting:
                texts[kind, takes_arrays] = "\n".join(self.for_routine(takes_arrays).defined(definition(kind)))
        return [texts[pair] for pair in self.routines.items()]

    def for_routine(self, takes_arrays: bool) -> Self:
        printer = copy(self)
        printer.names = Names(reserved=self.RESERVED)
        return printer

    def defined(self, routine: Definition) -> list[str]:
        lines = [f"def {self.global_names.of(routine.name)}({', '.join(map(self.name, routine.parameters))}):"]
        return [*lines, f'{self.INDENT}"""{routine.doc}"""', *self.body(routine.body, routine.result)]

    def body(self, block: Any, result: Basic | str) -> list[str]:
        """Of a function. A result that the last statement binds is returned at once."""
        if block and isinstance(last := block[-1], Let) and last.target == result and last.target not in reads(last):
            block, result = block[:-1], last.value
        with self.deeper():
            return [*self.block(block), *self.returned(result if isinstance(result, str) else self.text(result))]

    def returned(self, text: str) -> list[str]:
        return self.line("return ", text, self.END)

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self.depth += 1
        yield
        self.depth -= 1

    def indented(self, block: Block) -> list[str]:
        with self.deeper():
            return self.block(block)

    def block(self, block: Block) -> list[str]:
        return [line for statement in block for line in self.statement(statement)]

    def statement(self, statement: Statement) -> list[str]:
        match statement:
            case Let(target, value):
                return self.assignment(target, value)
            case Require(unless, error, message):
                return self.branch(self.test(unless), self.refusal(error, message))
            case If(condition, body):
                return self.branch(self.test(condition), self.indented(body))
            case For():
                return self.loop(statement)
            case Jump(keyword):
                return self.line("", keyword, self.END)
            case Comment(text):
                return [f"{self.margin}{self.COMMENT} {text}"]
        raise TypeError(statement)

    @property
    def margin(self) -> str:
        return self.INDENT * self.depth

    def line(self, before: str, text: str, after: str = "") -> list[str]:
        """One line if it fits, and otherwise the text in brackets on lines of its own."""
        if len(whole := self.margin + before + text + after) <= COLUMNS:
            return [whole]
        opening, closing = ("", "") if before.endswith(("(", "{")) else ("(", ")")
        inner = self.margin + self.INDENT
        pieces = broken(text, COLUMNS - len(inner))
        return [self.margin + before + opening, *(inner + piece for piece in pieces), self.margin + closing + after]

    def assignment(self, target: Basic, value: Basic) -> list[str]:
        return self.assigning(self.text(target), self.value(target, value))

    def assigning(self, target: str, value: str) -> list[str]:
        return self.line(f"{target} {self.ASSIGN} ", value, self.END)

    def refusing(self, condition: str, message: str) -> list[str]:
        """For inputs that cannot even be read."""
        return self.branch(condition, self.refusal(DataError, message))

    def sized(self, size: Expr, found: str, name: str) -> list[str]:
        """Binds a size that is new, if anything reads it, and checks any other."""
        if not size.is_Symbol or size in self.bound:
            return self.refusing(f"{found} != {self.text(size)}", f"the shape of {name} does not fit the other inputs")
        self.bound.add(size)
        return self.assigning(self.name(size), found) if self.is_read(size) else []

    def is_read(self, size: Basic) -> bool:
        """By the body, which is printed first, or by the check of another input."""
        return size in self.mentioned or sum(size in (*each.shape, each.levels) for each in self.program.inputs) > 1

    def value(self, target: Basic, value: Basic) -> Text:
        """A number that stands alone shows its type."""
        is_bare = isinstance(value, Expr) and value.is_Integer and not array_of(target).is_integer
        return Text(repr(float(value))) if is_bare else self.text(value)

    def test(self, condition: Basic) -> Text:
        return self.text(condition)

    def branch(self, condition: str, lines: list[str]) -> list[str]:
        return [*self.line("if ", condition, ":"), *lines]

    def loop(self, loop: For) -> list[str]:
        is_read = isinstance(loop.counter, Index) or loop.counter in reads(*loop.body)
        counter = self.name(loop.counter) if is_read else "_"
        return [f"{self.margin}for {counter} in range({self.text(loop.count)}):", *self.indented(loop.body)]

    def refusal(self, error: type, message: str, name: str = "ValueError") -> list[str]:
        margin = self.margin + self.INDENT
        if len(line := f"{margin}raise {name}({self.quoted(message)})") <= COLUMNS:
            return [line]
        inner = margin + self.INDENT
        pieces = (inner + self.quoted(piece) for piece in broken_words(message, COLUMNS - len(inner)))
        return [f"{margin}raise {name}(", *pieces, f"{margin})"]

    def quoted(self, message: str) -> str:
        text = repr(message)
        return f'"{text[1:-1]}"' if '"' not in message else text


class Braces(StatementPrinter):
    AND, OR = "&&", "||"

    def negation(self, condition: Basic) -> Text:
        return Text(f"!{self.text(condition):b}", Binding.NEGATION)

    def branch(self, condition: str, lines: list[str]) -> list[str]:
        return [*self.line("if (", condition, ") {"), *lines, self.margin + "}"]

    def loop(self, loop: For) -> list[str]:
        return [
            f"{self.margin}for ({self.range(loop.counter, loop.count)}) {{",
            *self.indented(loop.body),
            self.margin + "}",
        ]

    def range(self, counter: Dummy, count: Expr) -> str:
        raise NotImplementedError
