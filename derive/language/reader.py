"""A tree to an expression: what models and formulas have in common. Each subclass says what its names mean."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from lark import Token, Tree
from sympy import Expr, ImmutableMatrix, S

from derive import limits
from derive.errors import DeriveError, LimitExceeded
from derive.expressions import Label
from derive.language import arithmetic, functions
from derive.language.arithmetic import Undefined
from derive.language.source import Node, Source, suggestion, tokens_of
from derive.language.spelling import CLOSERS
from derive.language.syntax import (
    factors_of,
    head,
    is_letter,
    is_operator,
    items,
    kind,
    operands,
    scripts,
    separators,
    signs,
    spelt,
    starts_with_bracket,
    subscript_first,
    table_rows,
)


class Reader(ABC):
    """Has one `read_…` method for each rule of the grammar."""

    is_step = False  # a line of a derivation is tried under each reading, where a formula would be refused

    def __init__(self, source: Source) -> None:
        self.source = source
        self._depth = 0
        self.doubts: dict[Hashable, int] = {}  # each that has been met, with its number of options
        self.choices: dict[Hashable, int] = {}  # the option to take, where it is not the first

    @abstractmethod
    def read_name(self, node: Tree) -> Expr: ...

    @abstractmethod
    def read_subscript(self, node: Tree) -> Expr: ...

    @abstractmethod
    def has_name(self, name: str) -> bool: ...

    def error(self, message: str, *nodes: Node) -> DeriveError:
        return self.source.error(message, *nodes)

    def choose(self, doubt: Hashable, options: Sequence[Any]) -> Any:
        """One of the ways in which something can be read. The first is the customary one."""
        self.doubts[doubt] = max(self.doubts.get(doubt, 1), len(options))
        choice = self.choices.get(doubt, 0)
        return options[choice if choice < len(options) else 0]

    def expression(self, node: Tree) -> Expr:
        """The value of a whole argument or side, within the limits."""
        value = self.read(node)
        self.located([node], arithmetic.require_expandable, value)
        return self.located([node], functions.real, value)

    def read(self, node: Tree) -> Expr:
        return self.located([node], getattr(self, f"read_{node.data}"), node)

    def located(self, nodes: list[Any], operation: Callable[..., Any], *arguments: Any) -> Any:
        """Run an operation, and underline the nodes if it refuses without saying where."""
        try:
            return operation(*arguments)
        except Undefined as error:
            raise self.error(str(error), *nodes) from None
        except LimitExceeded as error:
            if str(error).startswith("line "):
                raise
            raise self.source.error(str(error), *nodes, kind=LimitExceeded) from None

    def read_number(self, node: Tree) -> Expr:
        return arithmetic.number(head(node))

    def read_label(self, node: Tree) -> Expr:
        raise Undefined("a quoted label cannot be used as a number")

    def outcome(self, node: Tree) -> Expr:
        return Label(head(node)) if kind(node) == "label" else arithmetic.scalar(self.expression(node))

    def read_relation(self, node: Tree) -> Expr:
        raise self.error(f"unexpected '{self.source.quote(signs(node)[0])}'", signs(node)[0])

    def read_accent(self, node: Tree) -> Expr:
        raise Undefined("a hat or bar has no meaning here")

    def read_index(self, node: Tree) -> Expr:
        return self.read_subscript(node)

    def read_sum(self, node: Tree) -> Expr:
        terms, negative = [], False
        for child in node.children:
            if isinstance(child, Tree):
                terms.append(-self.read(child) if negative else self.read(child))
                negative = False
            elif child == "±" and not self.is_step:
                raise self.error("'±' gives two values; write the one that you mean", child)
            else:
                negative ^= self.choose("±", [False, True]) if child == "±" else child == "-"
        return arithmetic.add(terms)

    read_signed = read_sum

    def read_group(self, node: Tree) -> Expr:
        opener, inside = head(node), items(node)
        if CLOSERS[opener] != str(node.children[-1]):
            raise self.error(f"this '{opener}' is closed by '{node.children[-1]}'", node)
        if not inside:
            raise Undefined("these brackets are empty")
        if separators(node) in (["binom"], ["frac"]):
            return self._command(separators(node)[0], inside)
        if opener == "matrix":
            return self._array([self._array(list(map(self.read, row))) for row, _ in table_rows(node)])
        if opener == "⟨" and len(inside) == 2:
            return arithmetic.inner(*map(self.read, inside))
        if len(inside) > 1:
            if opener != "[" or set(separators(node)) != {","}:
                raise self.error("expected one expression in these brackets, not a list", node)
            return self._array([self.read(item) for item in inside])
        value = self.read(inside[0])
        if opener in "|‖":
            return functions.magnitude(value)
        return functions.apply("floor" if opener == "⌊" else "ceil", [value]) if opener in "⌊⌈" else value

    def _array(self, entries: list[Expr]) -> Expr:
        if all(isinstance(row, ImmutableMatrix) and row.shape == (entries[0].rows, 1) for row in entries):
            return ImmutableMatrix([list(row) for row in entries])
        return ImmutableMatrix([arithmetic.scalar(entry) for entry in entries])

    def read_command(self, node: Tree) -> Expr:
        return self._command(head(node), operands(node))

    def _command(self, name: str, arguments: list[Tree]) -> Expr:
        values = [self.read(argument) for argument in arguments]
        if name == "frac":
            return arithmetic.multiply([values[0], arithmetic.reciprocal(values[1])])
        if name == "root":
            return arithmetic.power(values[1], arithmetic.reciprocal(values[0]))
        return functions.apply(name, values)

    def read_call(self, node: Tree) -> Expr:
        name = head(node)
        if name not in functions.ARITIES:
            hint = suggestion(name, functions.ARITIES) or f"; for a product, write {name}*(…)"
            raise self.error(f"unknown function '{name}'{hint}", node.children[0])
        if name in functions.STATISTICS and not (name in ("min", "max") and self.compares(node.children[1:])):
            raise Undefined(f"{name}(…) takes one expression of the data, and belongs in a formula, not a model")
        return functions.apply(name, [self.read(argument) for argument in items(operands(node)[0])])

    def read_postfix(self, node: Tree) -> Expr:
        if head(node) in ("hat", "bar"):
            return self.read_accent(node)
        value = self.read(operands(node)[0])
        if head(node) == "!":
            return functions.apply("factorial", [value])
        if head(node) == "positive":
            return functions.apply("max", [value, S.Zero])
        if not value.is_Matrix:
            raise Undefined("a prime transposes a vector or matrix, but this is a number")
        return value.T

    def read_power(self, node: Tree) -> Expr:
        base, exponent = operands(node)
        if is_operator(base):
            return self.product([node])
        base, exponent = subscript_first(base, exponent)
        if kind(base) == "call" and head(base) in ("log", "ln") and self._is_log_of_power(base, exponent):
            return functions.apply("log", [arithmetic.power(self.read(operands(base)[0]), self.read(exponent))])
        value = self.read(base)
        if spelt(exponent) in ("T", "t") and (value.is_Matrix or not self.has_name(spelt(exponent))):
            return arithmetic.transpose(value)
        return arithmetic.power(value, self.read(exponent))

    def _is_log_of_power(self, call: Tree, exponent: Tree) -> bool:
        r"""On paper, \log(1-p)^n is the logarithm of a power; in a program it is a power of the logarithm."""
        is_loose = self.source.quote(call).startswith("\\") and any(leaf.type == "NAME" for leaf in tokens_of(exponent))
        if self.is_step:
            return self.choose("power of a logarithm", [is_loose, not is_loose])
        if is_loose:
            inner, power = self.source.quote(operands(call)[0]), self.source.quote(exponent)
            raise self.error(f"this is ambiguous: write log({inner}^{power}) or (log{inner})^{power}", call, exponent)
        return False

    def read_operator(self, node: Tree) -> Expr:
        return self.product([node])

    def read_term(self, node: Tree) -> Expr:
        return self.product(factors_of(node))

    def product(self, run: list[Node]) -> Expr:
        """The value of factors that stand side by side or between signs of multiplication and division."""
        factors: list[Expr] = []
        rest, slash = list(run), 0
        while rest:
            sign = rest.pop(0) if isinstance(rest[0], Token) else None
            if not rest or (sign and not factors):
                raise self.error("a factor is missing here", *run)
            start, is_function = len(run) - len(rest), self.starts_function(rest)
            if sign is None and factors and kind(run[start - 1]) == kind(rest[0]) == "number":
                raise self.error(
                    "two numbers stand side by side; join them, or put '*' between", *run[start - 1 : start + 1]
                )
            value = self._take_nested(rest)
            is_loose = sign is None and bool(slash) and not (is_function or value.is_Matrix)
            if (is_loose := is_loose and not self._ends_clearly(run, slash)) and not self.is_step:
                raise self._loose_denominator(run, slash, start)
            slash = start - 1 if sign == "/" and not is_operator(run[start]) else slash if is_loose else 0
            if sign == "/" or (is_loose and self.choose("denominator", [True, False])):
                value = self.located(run[start : len(run) - len(rest)], arithmetic.reciprocal, value)
            elif sign == "@" or (sign == "·" and _are_vectors(factors[-1], value)):
                value = self.located(run, arithmetic.inner, self._take_arrays(factors), value)
            factors.append(value)
        return self.located(run, arithmetic.multiply, factors)

    def _take_arrays(self, factors: list[Expr]) -> Expr:
        arrays = [factor for factor in factors if factor.is_Matrix] or factors[-1:]
        factors[:] = [factor for factor in factors if not factor.is_Matrix]
        return arithmetic.multiply(arrays)

    def _ends_clearly(self, run: list[Node], slash: int) -> bool:
        """A space ends a denominator that is bracketed, or that of a plain fraction: n/(n + b) x̄, 1/2 x²."""
        above, _, below, after = run[slash - 1 : slash + 3]
        gap = self.source.quote(below, after).removeprefix(self.source.quote(below))
        is_fraction = kind(above) == kind(below) == "number" and "\\" not in self.source.text
        return gap.startswith(" ") and (is_fraction or starts_with_bracket([below], "("))

    def _loose_denominator(self, run: list[Node], slash: int, start: int) -> DeriveError:
        """In a/bc, some read c above the line and some below. A matrix or a function is never meant below."""
        end = next((i for i in range(start, len(run)) if isinstance(run[i], Token) or is_operator(run[i])), len(run))
        above, below, loose = (
            self.source.quote(*part) for part in (run[:slash], run[slash + 1 : start], run[start:end])
        )
        return self.error(
            f"this is ambiguous: write {above}/({below}*{loose}) or ({above}/{below})*{loose}", *run[slash:end]
        )

    def starts_function(self, rest: list[Node]) -> bool:
        return is_operator(rest[0]) or kind(scripts(rest[0])[0]) == "call"

    def _take_nested(self, rest: list[Node]) -> Expr:
        """Operators nest without brackets, as in ln ln x."""
        self._depth += 1
        try:
            limits.require_within(self._depth, limits.NESTING, "levels of nesting")
            return self.take_factor(rest)
        finally:
            self._depth -= 1

    def take_factor(self, rest: list[Node]) -> Expr:
        """Remove and read the next factor, with whatever an operator reaches over."""
        first = rest.pop(0)
        assert isinstance(first, Tree)
        if kind(first) == "signed" and is_operator(first):
            rest.insert(0, operands(first)[0])
            return self._take_nested(rest) * (S.NegativeOne if head(first) == "-" else S.One)
        return self.located([first], self.apply_operator, first, rest) if is_operator(first) else self.read(first)

    def apply_operator(self, operator: Tree, rest: list[Node]) -> Expr:
        """An unbracketed function, perhaps with a base or a power: log₁₀ x, sin² x."""
        core, lower, upper = scripts(operator)
        name = head(core)
        if name not in functions.ARITIES or (name in functions.STATISTICS and not self.compares(rest)):
            raise Undefined(f"'{self.source.quote(core)}' cannot be used here")
        if lower is not None and name != "log":
            raise Undefined(f"{name} takes no subscript")
        arguments = self._take_arguments(core, rest) + ([] if lower is None else [self.read(lower)])
        if upper is None:
            return functions.apply(name, arguments)
        if self.read(upper) == -1:
            if f"arc{name}" not in functions.ARITIES:
                raise Undefined(f"this could be the inverse of {name} or its reciprocal; write the one that you mean")
            return functions.apply(f"arc{name}", arguments)
        return arithmetic.power(functions.apply(name, arguments), self.read(upper))

    def compares(self, rest: list[Node]) -> bool:
        return bool(rest) and kind(rest[0]) == "group" and len(items(rest[0])) > 1

    def _take_arguments(self, function: Tree, rest: list[Node]) -> list[Expr]:
        """A bracket, or else the letters and numbers that stand side by side: ln 2π."""
        if not rest or isinstance(rest[0], Token):
            raise Undefined(f"'{self.source.quote(function)}' needs an argument")
        if starts_with_bracket(rest, "([\\{") and separators(rest[0]) not in (["binom"], ["frac"]):
            return [self.read(item) for item in items(rest.pop(0))]
        letters = 0
        while rest[letters:] and is_letter(rest[letters]) and not self.starts_function(rest[letters:]):
            letters += 1
        if self.is_step and rest[1:]:  # by hand, it may end after one letter, or run to the end of the term
            reaches = dict.fromkeys([letters, min(letters, 1), len(rest)])
            letters = self.choose(tokens_of(function)[0].start_pos, list(reaches))
        elif head(function) == "√" and letters > 1:
            first, others = self.source.quote(rest[0]), self.source.quote(*rest[1:letters])
            raise self.error(f"this is ambiguous: write √({first}*{others}) or √({first})*{others}", *rest[:letters])
        if not letters:
            return [self._take_nested(rest)]
        argument, rest[:] = rest[:letters], rest[letters:]
        return [self.product(argument)]


def _are_vectors(*values: Expr) -> bool:
    return all(value.is_Matrix and value.cols == 1 for value in values)
