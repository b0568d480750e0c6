"""A short program's statements in NumPy."""

from sympy import Basic, Expr, Max, Min, Mul, false, true

from derive.codegen.backends.expressions import ScalarPrinter
from derive.codegen.backends.infix import Binding, Text
from derive.codegen.backends.short.vectors import Axes, VectorPrinter, is_slice
from derive.codegen.names import RESERVED
from derive.codegen.passes.calls import LogTail
from derive.codegen.short.nodes import At, Index, indices_in
from derive.runtime import whole


class NumPyPrinter(VectorPrinter, ScalarPrinter):
    RESERVED = RESERVED
    CONSTANTS = ScalarPrinter.CONSTANTS | {true: "True", false: "False"}
    FUNCTIONS = ScalarPrinter.FUNCTIONS | {
        "trigamma": "special.zeta(2, {0})",
        "log_phi": "special.log_ndtr",
        "mills": Text("np.sqrt(2 / np.pi) / special.erfcx(-{0:b} / np.sqrt(2))", Binding.PRODUCT),
        "bessel_ratio": Text("special.i1e({0}) / special.i0e({0})", Binding.PRODUCT),
        "log_add_exp": "np.logaddexp",
        "median": "np.median",
        "inverse": "np.linalg.inv",
        "cholesky": "np.linalg.cholesky({0}).T",
        "order": "np.argsort",
        "weighted_median": whole.weighted_median,
        "is_definite": whole.is_definite,
    }

    has_branches = False  # which NumPy works out even where they do not apply

    def name(self, symbol: Basic) -> Text:
        if isinstance(symbol, Index):
            return self.placed(Text(f"np.arange({self.text(symbol.length)})"), (symbol,))
        return super().name(symbol)

    def function(self, node: Basic) -> Text:
        """A tail's routine loops, and so takes no arrays."""
        if isinstance(node, Min | Max) and not self.takes_arrays(node):
            return self.call(type(node).__name__.lower(), *node.args)
        return self.unknown(node) if isinstance(node, LogTail) else super().function(node)

    def choice(self, condition: Basic, value: Expr, otherwise: Expr) -> Text:
        self.has_branches |= self.takes_arrays(condition)
        return super().choice(condition, value, otherwise)

    def matches(self, left: Expr, right: Expr) -> Text:
        if isinstance(left, Index) and isinstance(right, Index):
            return self.placed(
                self.filled("np.eye", self.text(left.length)),
                tuple(each for each in self.axes if each in (left, right)),
            )
        return Text(f"1.0 * ({self.text(left)} == {self.text(right)})", Binding.PRODUCT)

    def filling(self, value: Basic) -> Text:
        if indices_in(value) == {*self.axes}:
            return self.text(value)
        lengths = ", ".join(self.text(index.length) for index in self.axes)
        shape = Text(f"({lengths})" if self.axes[1:] else lengths)
        if value.is_zero:
            return self.filled("np.zeros", shape)
        return self.filled("np.full", shape, Text(repr(float(value))) if value.is_Integer else self.text(value))

    def placed(self, text: Text, own: Axes) -> Text:
        ordered = tuple(index for index in self.axes if index in own)
        if ordered != own:
            text = (
                Text(f"{text:b}.transpose({', '.join(str(own.index(each)) for each in ordered)})")
                if own[2:]
                else self.transposed(text)
            )
        following = self.axes[self.axes.index(ordered[0]) :] if own else ()
        if following == ordered:
            return text
        return Text(f"{text:b}[{', '.join(':' if index in own else 'None' for index in following)}]")

    def subscripted(self, node: At) -> Text:
        subscripts = [":" if is_whole else self.subscript(place) for place, is_whole in self.spans(node)]
        while subscripts[1:] and subscripts[-1] == ":":
            subscripts.pop()
        return Text(f"{self.name(node.array)}[{', '.join(subscripts)}]")

    def subscript(self, place: Expr) -> str:
        if not is_slice(place):
            return self.along(indices_in(place), self.text, place)
        (index,) = indices_in(place)
        start, end = place - index, place - index + index.length
        return f":{self.text(end)}" if start == 0 else f"{self.text(start)} : {self.text(end)}"

    def picked(self, node: At) -> Text:
        if len({*node.places}) == 1 and isinstance(node.places[0], Index):
            return self.placed(self.filled("np.diag", self.name(node.array)), node.places[:1])
        return Text(f"{self.name(node.array)}[{', '.join(map(self.text, node.places))}]")

    def transposed(self, matrix: Text) -> Text:
        return Text(f"{matrix:b}.T")

    def dot(self, factors: list[Expr], index: Index) -> Text:
        first = min(factors, key=lambda factor: (not isinstance(factor, At), "weights" not in str(factor)))
        if len(factors) == 1:
            return Text(f"{self.whole_array(first, index):b}.sum()")
        return self.multiplied(self.whole_array(first, index), self.whole_array(Mul(*factors) / first, index))

    def by_label(self, codes: Text, values: Expr, index: Index, labels: Index, rest: list[Index]) -> Text:
        count = self.text(labels.length)
        if values == 1:
            return Text(f"np.bincount({codes}, minlength={count})")
        return self.filled(
            whole.sums_by_label if rest else "np.bincount", codes, self.whole_array(values, index, *rest), count
        )

    def along_axes(self, function: str, array: Text, kept: list[int]) -> Text:
        axis = next(place for place in range(len(kept) + 1) if place not in kept)
        return Text(f"{array:b}.{function}({f'axis={axis}' if kept else ''})")
