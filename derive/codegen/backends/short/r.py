"""The expressions and statements of a short program in base R."""

import json
from typing import Any

from sympy import Add, And, Basic, Dummy, Expr, Mul, Or, Pow, S, false, true

from derive.codegen.backends.infix import ELEMENTARY, Binding, Text, joined
from derive.codegen.backends.lines import COLUMNS, broken_words
from derive.codegen.backends.short.statements import Braces
from derive.codegen.backends.short.vectors import Axes, VectorPrinter
from derive.codegen.nodes import Fails, IsFinite
from derive.codegen.program import NoShortForm
from derive.codegen.short.nodes import At, Index, Reduction, indices_in
from derive.codegen.short.program import For, Jump, ShortProgram, walk
from derive.codegen.short.routines import Definition
from derive.expressions import Group

WRITTEN_OUT = ("as_numbers", "as_labels", "by_position", "is_definite", "weighted_median", "sums_by_label")
KEYWORDS = "if else repeat while function for in next break TRUE FALSE NULL Inf NaN NA"
TYPED_MISSING = "NA_integer_ NA_real_ NA_complex_ NA_character_"


def _keeps_dimensions(value: Basic) -> bool:
    """Whether R is sure to give it as a matrix."""
    if isinstance(value, At | Reduction):
        return len(indices_in(value)) == 2
    return isinstance(value, Add | Mul | Pow | Group | IsFinite) and any(map(_keeps_dimensions, value.args))


class RPrinter(VectorPrinter, Braces):
    """Indices, counters and codes are `positions`, which count from 1 in R. R finds a function past any namesake."""

    LANGUAGE, INDENT, ASSIGN, POWER = "R", "  ", "<-", "^"
    RESERVED = frozenset([*KEYWORDS.split(), *TYPED_MISSING.split(), *WRITTEN_OUT, "estimate"])
    CONSTANTS = {S.Pi: "base::pi", S.Infinity: "Inf", S.NaN: "NaN", true: "TRUE", false: "FALSE"}
    FUNCTIONS = {
        **{name: name for name in (*ELEMENTARY, "sign", "floor", "ceiling", "gamma", "digamma", "trigamma")},
        **{name: name for name in ("order", "is_definite", "weighted_median")},
        "Abs": "abs",
        "Min": "pmin",
        "Max": "pmax",
        "IsFinite": "is.finite",
        "loggamma": "lgamma",
        "erfc": "(2 * pnorm(-sqrt(2) * {0:b}))",
        "PhiInverse": "qnorm",
        "expit": "plogis",
        "log_phi": "pnorm({0}, log.p = TRUE)",
        "bessel_ratio": "(besselI(pmin({0}, 1000), 1, TRUE) / besselI(pmin({0}, 1000), 0, TRUE))",
        "log_lower_gamma": "pgamma({1}, {0}, log.p = TRUE)",
        "log_upper_gamma": "pgamma({1}, {0}, lower.tail = FALSE, log.p = TRUE)",
        "log_lower_beta": "pbeta({2}, {0}, {1}, log.p = TRUE)",
        "log_upper_beta": "pbeta({2}, {0}, {1}, lower.tail = FALSE, log.p = TRUE)",
        "inverse": "chol2inv(chol({0}))",
        "cholesky": "chol",
    }

    def __init__(self, program: ShortProgram) -> None:
        super().__init__(program)
        self.counters = {each.counter for each in walk(program.body) if isinstance(each, For)}
        self.called = {"as_numbers"}

    def filled(self, template: str, *arguments: Text) -> Text:
        self.called.add(template)
        return super().filled(template, *arguments)

    def name(self, symbol: Basic) -> Text:
        if isinstance(symbol, Index) or symbol in self.counters:
            return self.counted(symbol)
        return super().name(symbol)

    def counted(self, place: Expr) -> Text:
        return Text(f"{self.position(place)} - 1", Binding.SUM)

    def position(self, place: Expr) -> Text:
        own = [part for part in Add.make_args(place) if isinstance(part, Index | At) or part in self.counters]
        if not own:
            return self.text(place + 1)
        if isinstance(own[0], Index):
            text = self.placed(self.filled("seq_len", self.text(own[0].length)), (own[0],))
        else:
            text = self.text(own[0]) if isinstance(own[0], At) else Text(self.names.of(own[0]))
        return text if place == own[0] else joined("+", (self.text(place - own[0]), text), Binding.SUM)

    def label(self, text: str) -> Text:
        return Text('"' + "".join(c if c.isascii() and c.isalnum() else f"\\U{{{ord(c):x}}}" for c in text) + '"')

    def quoted(self, message: str) -> str:
        return json.dumps(message, ensure_ascii=False)

    def condition(self, node: Basic) -> Text:
        if isinstance(node, And | Or) and (self.takes_arrays(node) or self.names is not self.global_names):
            operator = "&" if isinstance(node, And) else "|"
            return joined(operator, map(self.text, node.args), Binding.EITHER, Binding.NEGATION)
        return super().condition(node)

    def test(self, condition: Basic) -> Text:
        """A comparison with NaN is NA, on which `if` would stop."""
        if isinstance(condition, Fails):
            return Text(f"!isTRUE({self.text(*condition.args)})")
        return Text(f"isTRUE({self.text(condition)})")

    def choice(self, condition: Basic, value: Expr, otherwise: Expr) -> Text:
        """`ifelse` takes its shape from the test."""
        if indices_in(condition) or self.is_elementwise:
            test = self.filling(condition) if self.axes else self.text(condition)
            return self.filled("ifelse", test, self.text(value), self.text(otherwise))
        return Text(f"if ({self.test(condition)}) {self.text(value):b} else {self.text(otherwise)}", Binding.CHOICE)

    def matches(self, left: Expr, right: Expr) -> Text:
        if (left, right) in (self.axes, self.axes[::-1]):
            return self.filled("diag", self.text(left.length))
        return Text(f"({self.position(left)} == {self.position(right)})")

    def filling(self, value: Basic) -> Text:
        text, lengths = self.text(value), [self.text(index.length) for index in self.axes]
        if len(self.axes) == 1:
            return text if indices_in(value) else self.filled("rep", text, *lengths)
        if self.axes[2:]:
            return self.filled("array", text, self.filled("c", *lengths))
        return text if _keeps_dimensions(value) else self.filled("matrix", text, *lengths)

    def placed(self, text: Text, own: Axes) -> Text:
        if own == self.axes:
            return text
        if self.axes[2:]:
            raise NoShortForm("it needs an array with three axes")
        if len(own) == 2:
            return self.transposed(text)
        is_across = own and own[0] != self.axes[0]
        return Text(f"rep({text}, each = {self.text(self.axes[0].length)})") if is_across else text

    def subscripted(self, node: At) -> Text:
        places = (
            "" if is_whole else self.along(indices_in(place), self.position, place)
            for place, is_whole in self.spans(node)
        )
        return Text(f"{self.name(node.array)}[{', '.join(places)}]")

    def shaped(self, text: Text, axes: Axes) -> Text:
        """R drops any axis of length 1."""
        return self.filled("matrix", text, self.text(axes[0].length)) if axes[1:] else text

    def picked(self, node: At) -> Text:
        own = tuple(index for index in self.axes if index in indices_in(node))
        places = (self.along(own, self.position, place) for place in node.places)
        return self.placed(self.shaped(Text(f"{self.name(node.array)}[cbind({', '.join(places)})]"), own), own)

    def transposed(self, matrix: Text) -> Text:
        return self.filled("t", matrix)

    def multiplied(self, left: Text, right: Text) -> Text:
        return joined("%*%", (left, right), Binding.PRODUCT, Binding.POWER)

    def as_vector(self, product: Text) -> Text:
        return self.filled("c", product)

    def dot(self, factors: list[Expr], index: Index) -> Text:
        return self.filled("sum", self.whole_array(Mul(*factors), index))

    def by_label(self, codes: Text, values: Expr, index: Index, labels: Index, rest: list[Index]) -> Text:
        if values == 1:
            return self.filled("tabulate", codes, self.text(labels.length))
        return self.filled("sums_by_label", codes, self.whole_array(values, index, *rest), self.text(labels.length))

    def along_axes(self, function: str, array: Text, kept: list[int]) -> Text:
        if not kept:
            return self.filled(function, array)
        if function == "sum" and (kept == [0] or 0 not in kept):
            return self.filled("rowSums" if 0 in kept else "colSums", array)
        margins = ", ".join(str(place + 1) for place in kept)
        return Text(f"apply({array}, {f'c({margins})' if kept[1:] else margins}, base::{function})")

    def value(self, target: Basic, value: Basic) -> Text:
        return self.text(value)

    def statement(self, statement: Any) -> list[str]:
        return [self.margin + "next"] if statement == Jump("continue") else super().statement(statement)

    def range(self, counter: Dummy, count: Expr) -> str:
        return f"{self.names.of(counter)} in seq_len({self.text(count)})"

    def refusal(self, error: type, message: str, name: str = "") -> list[str]:
        margin = self.margin + self.INDENT
        pieces = map(self.quoted, broken_words(message, COLUMNS - len(margin)))
        return (margin + "stop(" + f",\n{margin}     ".join(pieces) + ")").split("\n")

    def returned(self, text: str) -> list[str]:
        return self.line("", text)

    def defined(self, routine: Definition) -> list[str]:
        head = f"{self.global_names.of(routine.name)} <- function({', '.join(map(self.name, routine.parameters))}) {{"
        return [f"# {routine.doc}", head, *self.body(routine.body, routine.result), "}"]
