"""Arithmetic and conditions as infix text. It is Python's, and each other language says where it differs."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any, ClassVar

from sympy import (
    Add,
    And,
    Basic,
    DiracDelta,
    Expr,
    MatrixSymbol,
    Max,
    Min,
    Mul,
    Not,
    Or,
    Piecewise,
    Pow,
    S,
    Symbol,
    denom,
    log,
)
from sympy.core.relational import Relational
from sympy.logic.boolalg import BooleanAtom

from derive.codegen.names import Names
from derive.codegen.nodes import Fails, Where
from derive.codegen.program import NoShortForm
from derive.expressions import Group, Label, Numeral

LARGEST_WHOLE = 2**31  # a greater number is written as a float
TRIGONOMETRY = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
ELEMENTARY = ("exp", "log", "log1p", "expm1", "sqrt", "atan2", *TRIGONOMETRY, *(f"a{name}" for name in TRIGONOMETRY))
"""The functions that C, R and Python's `math` all have under these names."""


class Binding(IntEnum):
    CHOICE, EITHER, BOTH, NEGATION, COMPARISON, SUM, PRODUCT, POWER, ATOM = range(9)


class Text(str):
    """Code, and how tightly it binds. In a template, {0:b} is the first argument with any brackets that it needs."""

    binding: Binding

    def __new__(cls, text: str, binding: Binding = Binding.ATOM) -> "Text":
        found = super().__new__(cls, text)
        found.binding = binding
        return found

    def within(self, binding: int) -> "Text":
        return self if self.binding >= binding else Text(f"({self})")

    def __format__(self, form: str) -> str:
        return str.__str__(self.within(Binding.ATOM) if form else self)


def joined(operator: str, parts: Iterable[Text], binding: Binding, operands: Binding | None = None) -> Text:
    first, *rest = parts
    texts = (part.within(binding if operands is None else operands) for part in (first, *rest))
    return Text(f" {operator} ".join(texts), binding) if rest else first


def _as_choices(first: Basic, *rest: Basic) -> Expr:
    value, condition = first.args
    return value if condition is S.true else Where(condition, value, _as_choices(*rest) if rest else S.NaN)


class ExpressionPrinter:
    """`FUNCTIONS` has the language's own, by the name of a node's class: each is a function's name or a template.

    `names` are those of the function that is being printed, and `mentioned` has the ones that its text holds.
    """

    LANGUAGE: ClassVar[str]
    FUNCTIONS: ClassVar[Mapping[str, Any]]
    CONSTANTS: ClassVar[Mapping[Basic, str]]
    RELATIONS: ClassVar[Mapping[str, str]] = {}
    AND, OR, POWER = "and", "or", "**"

    def __init__(self, names: Names) -> None:
        self.names = self.global_names = names
        self.mentioned: set[Basic] = set()

    def text(self, node: Any) -> Text:
        match node := S(node):
            case Symbol() | MatrixSymbol():
                return self.name(node)
            case Label():
                return self.label(node.name)
            case BooleanAtom():
                return Text(self.CONSTANTS[node])
            case Group(args=(inner,)):
                return self.grouped(inner)
            case Add():
                return self.sum(node)
            case Mul() | Pow():
                return self.product(node)
            case Relational() | And() | Or() | Fails() | Not():
                return self.condition(node)
            case Where(args=(condition, value, otherwise)):
                return self.choice(condition, value, otherwise)
            case Piecewise():
                return self.text(_as_choices(*node.args))
            case DiracDelta():  # the curvature of a kink, everywhere but on it
                return self.whole(0)
            case Min() | Max() if node.args[2:]:
                return self.function(node.func(node.args[0], Group(node.func(*node.args[1:])), evaluate=False))
        is_huge = isinstance(node, log) and node.args[0].is_Integer and node.args[0] >= LARGEST_WHOLE
        return self.number(node) if node.is_Atom or is_huge else self.function(node)

    def grouped(self, inner: Expr) -> Text:
        return self.text(inner)

    def name(self, symbol: Basic) -> Text:
        self.mentioned.add(symbol)
        return Text(self.names.of(symbol))

    def label(self, text: str) -> Text:
        return Text(repr(text).replace(" ", r"\x20"))  # so that no line is broken inside it

    def number(self, node: Expr) -> Text:
        node = S.NaN if node is S.ComplexInfinity else node.value if isinstance(node, Numeral) else node
        if node in self.CONSTANTS:
            return Text(self.CONSTANTS[node])
        if node.could_extract_minus_sign():
            return Text(f"-{self.number(-node)}", Binding.PRODUCT)
        if not node.is_Rational or max(node.p, node.q) >= LARGEST_WHOLE:
            return Text(repr(float(node)))
        return self.whole(node.p) if node.q == 1 else joined("/", map(self.whole, (node.p, node.q)), Binding.PRODUCT)

    def whole(self, number: int) -> Text:
        return Text(str(number))

    def sum(self, node: Add) -> Text:
        first, *rest = sorted(node.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
        text = str(self.text(first).within(Binding.SUM))
        for term in rest:
            sign, term = ("-", -term) if term.could_extract_minus_sign() else ("+", term)
            text += f" {sign} {self.text(term).within(Binding.PRODUCT)}"
        return Text(text, Binding.SUM)

    def product(self, node: Expr) -> Text:
        number, rest = node.as_coeff_Mul()
        is_exact = number.is_Rational and max(abs(number.p), number.q) < LARGEST_WHOLE
        sides: tuple[list[Text], list[Text]] = [], []
        for side, part in zip(sides, (abs(number.p), number.q) if is_exact else (abs(number), 1), strict=True):
            side += [] if part == 1 else [self.number(S(part))]
        for factor in rest.as_ordered_factors():
            base, power = factor.args if factor.is_Pow else (factor, S.One)
            is_below = power.could_extract_minus_sign()
            sides[is_below].append(self.power(base, -power if is_below else power))
        top, bottom = (joined("*", side or [self.whole(1)], Binding.PRODUCT, Binding.POWER) for side in sides)
        divisor = self.divisor(bottom, denom(node)).within(Binding.POWER)
        text = Text(f"{top.within(Binding.PRODUCT)} / {divisor}", Binding.PRODUCT) if sides[1] else top
        return Text(f"-{text.within(Binding.PRODUCT)}", Binding.PRODUCT) if number.is_negative else text

    def divisor(self, text: Text, value: Expr) -> Text:
        return text

    def power(self, base: Expr, exponent: Expr) -> Text:
        if exponent in (1, S.Half):
            return self.text(base) if exponent == 1 else self.native("sqrt", base)
        return Text(f"{self.text(base):b}{self.POWER}{self.text(exponent):b}", Binding.POWER)

    def condition(self, node: Basic) -> Text:
        if isinstance(node, Relational):
            operator = self.RELATIONS.get(node.rel_op, node.rel_op)
            return joined(operator, map(self.text, node.args), Binding.COMPARISON, Binding.SUM)
        if isinstance(node, Fails | Not):
            return self.negation(*node.args)
        operator, binding = (self.AND, Binding.BOTH) if isinstance(node, And) else (self.OR, Binding.EITHER)
        return joined(operator, map(self.text, node.args), binding, Binding.NEGATION)

    def negation(self, condition: Basic) -> Text:
        return Text(f"not {self.text(condition).within(Binding.COMPARISON)}", Binding.NEGATION)

    def choice(self, condition: Basic, value: Expr, otherwise: Expr) -> Text:
        test, first = (self.text(part).within(Binding.EITHER) for part in (condition, value))
        return Text(f"{first} if {test} else {self.text(otherwise)}", Binding.CHOICE)

    def function(self, node: Basic) -> Text:
        return self.native(type(node).__name__, *node.args) if self.has_native(node) else self.unknown(node)

    def has_native(self, node: Basic) -> bool:
        return type(node).__name__ in self.FUNCTIONS

    def unknown(self, node: Basic) -> Text:
        what = "a numerical integral or series" if hasattr(node, "limits") else f"the function {type(node).__name__}"
        raise NoShortForm(f"it needs {what}, which {self.LANGUAGE} does not have")

    def native(self, name: str, *arguments: Basic) -> Text:
        return self.call(self.FUNCTIONS[name], *arguments)

    def call(self, template: Any, *arguments: Basic | int) -> Text:
        return self.filled(template, *map(self.text, arguments))

    def filled(self, template: str, *arguments: Text) -> Text:
        text = template.format(*arguments) if "{" in template else f"{template}({', '.join(arguments)})"
        return Text(text, template.binding if isinstance(template, Text) else Binding.ATOM)
