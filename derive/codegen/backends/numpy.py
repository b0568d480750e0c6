"""A program as Python text that calls NumPy and the runtime."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sympy import Basic

from derive.algebra.facts import Facts
from derive.codegen.backends.arrays import ArrayPrinter
from derive.codegen.backends.expressions import QUIETLY
from derive.codegen.backends.lines import broken, broken_words
from derive.codegen.names import Names
from derive.codegen.passes.liveness import reads
from derive.codegen.passes.sharing import kernel
from derive.codegen.program import (
    OUTCOME,
    WEIGHTS,
    Call,
    Code,
    Define,
    Do,
    Field,
    Item,
    Lambda,
    Let,
    Note,
    Open,
    Reduce,
    Require,
    Statement,
    Validate,
    call,
    method,
)
from derive.runtime.data.faults import Fault

INDENT = "    "
LONGEST_BARE_TARGET = 50  # characters of the names that one line unpacks without brackets


class PythonPrinter:
    """Lines are kept within `columns`, if that is given. `attributes` gathers the members that the text asks for."""

    def __init__(self, names: Names, columns: int | None = None) -> None:
        self.names, self.columns, self.expressions = names, columns, ArrayPrinter(names)
        self.attributes: set[str] = set()
        self.definitions: list[str] = []
        self.global_names: set[Basic] = set()

    def module(self, *functions: Define) -> str:
        """The functions, each before those that it calls. One that reads no variable of another stands at the top."""
        for function in functions:
            self.definitions.append("\n".join(self.function(function, 0)))
        return "\n\n\n".join(reversed(self.definitions))

    def function(self, function: Define, depth: int) -> list[str]:
        body, result = [*function.body], function.result
        if body and isinstance(last := body[-1], Let) and isinstance(result, Basic) and last.target == result:
            body, result = body[:-1], last.value
        lines = [QUIETLY] if function.is_quiet else []
        lines += self.line("def ", call(function.name, *function.parameters), ":", depth)
        if function.doc:
            lines.append(f'{INDENT * (depth + 1)}"""{function.doc}"""')
        for statement in body:
            lines += self.statement(statement, depth + 1)
        return lines + self.line("return ", result, "", depth + 1)

    def statement(self, statement: Statement, depth: int) -> list[str]:
        match statement:
            case Let(target, value):
                return self.assignment(target, value, depth)
            case Do(action):
                return self.line("", action, "", depth)
            case Define(name) if reads(statement) <= self.global_names:
                self.global_names.add(name)
                self.definitions.append("\n".join(self.function(statement, 0)))
                return []
            case Define():
                return ["", *self.function(statement, depth), ""]
        return [line for each in self.in_calls(statement) for line in self.statement(each, depth)]

    def in_calls(self, statement: Statement) -> list[Statement]:
        """The statements about rows and refusals, as calls of the runtime's methods."""
        match statement:
            case Open(rows, size):
                return [Let(size, Field(rows, "size"))]
            case Reduce(rows, columns, steps, results, hint):
                function, numbers = self.block_function(hint, columns, steps, tuple(results.values()))
                return [function, Let(tuple(results), method(rows, "reduce", function.name, *numbers))]
            case Validate(rows, columns, rules, passed):
                faults = tuple(
                    method(Fault, "of_entries" if rule.is_by_entry else "of", rule.value, rule.test, WEIGHTS)
                    for rule in rules
                )
                function, numbers = self.block_function("find_faults", columns, (), faults)
                arguments = (OUTCOME, function.name, tuple(rule.message for rule in rules), *numbers)
                return [function, Do(method(rows, "validate", *arguments, passed=passed))]
            case Require(unless, error, message, values):
                return [Do(method(OUTCOME, "refuse", unless, error, message, *values))]
            case Note(where, message, values):
                return [Do(method(OUTCOME, "note", where, message, *values))]
        raise TypeError(statement)

    def block_function(
        self, hint: str, columns: Sequence[Basic], steps: tuple, result: Code
    ) -> tuple[Define, list[Basic]]:
        """A kernel, and the numbers that it is passed, since each data set of a batch has its own."""
        function = Define(self.names.fresh(hint), (*columns, WEIGHTS), steps, result)
        numbers = self.names.in_order(name for name in reads(function) - self.global_names if not name.is_Matrix)
        return replace(function, parameters=(*function.parameters, *numbers)), numbers

    def assignment(self, target: Code, value: Code, depth: int) -> list[str]:
        if isinstance(target, tuple) and target[1:] and len(bare := self.flat(target)[1:-1]) < LONGEST_BARE_TARGET:
            return self.line(f"{bare} = ", value, "", depth)
        *before, last = self.line("", target, " = ", depth)
        return [*before, *self.line(last.lstrip(), value, "", depth)]

    def line(self, before: str, code: Code, after: str, depth: int) -> list[str]:
        """One line if that fits, and otherwise one for each item of a call or container."""
        margin, flat = INDENT * depth, self.flat(code)
        if self.columns is None or len(margin + before + flat + after) <= self.columns:
            return [margin + before + flat + after]
        opening, items, closing = self.bracketed(code)
        if not items:
            return [f"{margin}{before}(", *self.wrapped(code, flat, depth + 1), f"{margin}){after}"]
        inner = [line for prefix, item in items for line in self.line(prefix, item, ",", depth + 1)]
        return [margin + before + opening, *inner, margin + closing + after]

    def wrapped(self, code: Code, flat: str, depth: int) -> list[str]:
        assert self.columns
        margin = INDENT * depth
        if isinstance(code, Lambda):
            return self.line(self.lambda_head(code), code.body, "", depth)
        width = self.columns - len(margin)
        pieces = map(repr, broken_words(code, width)) if isinstance(code, str) else broken(flat, width)
        return [margin + piece for piece in pieces]

    def bracketed(self, code: Code) -> tuple[str, list[tuple[str, Code]], str]:
        """The opening, the items with what goes before each, and the closing."""
        match code:
            case Call(function, arguments, keywords):
                items = [*(("", each) for each in arguments), *((f"{key}=", each) for key, each in keywords.items())]
                return f"{self.flat(function)}(", items, ")"
            case dict():
                return "{", [(f"{key!r}: ", value) for key, value in code.items()], "}"
            case tuple():
                return "(", [("", each) for each in code], ")"
            case list():
                return "[", [("", each) for each in code], "]"
        return "", [], ""

    def operand(self, code: Code) -> str:
        return f"{self.expressions.text(code):b}" if isinstance(code, Basic) else self.flat(code)

    def lambda_head(self, code: Lambda) -> str:
        return " ".join(["lambda", ", ".join(map(self.flat, code.parameters))]).rstrip() + ": "

    def flat(self, code: Code) -> str:
        match code:
            case Basic():
                return self.expressions.text(code)
            case Field(owner, name):
                self.attributes.add(name)
                return f"{self.operand(owner)}.{name}"
            case Item(owner, key):
                return f"{self.operand(owner)}[{self.flat(key)}]"
            case Lambda(_, body):
                return self.lambda_head(code) + self.flat(body)
            case Call() | dict() | tuple() | list():
                opening, items, closing = self.bracketed(code)
                comma = "," if isinstance(code, tuple) and len(code) == 1 else ""
                return opening + ", ".join(prefix + self.flat(item) for prefix, item in items) + comma + closing
        return self.expressions.use(code) if callable(code) else repr(code)


def executed(names: Names, *functions: Define) -> list[Callable[..., Any]]:
    printer = PythonPrinter(names)
    namespace = printer.expressions.loaded(printer.module(*functions))
    return [namespace[names.of(function.name)] for function in functions]


def compiled(parameters: Sequence[Basic], result: Code, facts: Facts) -> Callable[..., Any]:
    """Some expressions as one function."""
    names = Names(parameters)
    return executed(names, kernel("values", parameters, result, facts, names))[0]
