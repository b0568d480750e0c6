"""A short program for `fit` on small data, whose time goes on calls: single numbers are Python's own floats."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import cython_special
from sympy import And, Basic, Dummy, Expr, Ge, Gt, Le, Lt, Mul

from derive.codegen.backends.numpy import loaded
from derive.codegen.backends.short.expressions import Binding, Text, joined
from derive.codegen.backends.short.numpy import NumPyPrinter
from derive.codegen.nodes import IsFinite
from derive.codegen.short import NoShortForm, Opening, short_program
from derive.codegen.short.program import At, Every, For, Highest, Index, Lowest, Reduction, indices_in
from derive.runtime.observations import SHORT, row_dot
from derive.solution import Solution

MOST_ROWS = 1 << 16  # beyond this, blocks that stay in cache are quicker
MATHEMATICS = ("exp", "log", "log1p", "expm1", "sqrt", "sin", "cos", "tan", "atan", "atan2", "floor", "erf", "erfc")
ON_FLOATS = {name: f"math.{name}" for name in MATHEMATICS} | {
    "ceiling": "math.ceil",
    "IsFinite": "math.isfinite",
    "loggamma": "math.lgamma",
    "digamma": "scalar.psi",
    "log_phi": "scalar.log_ndtr",
    "bessel_ratio": "(scalar.i1e({0}) / scalar.i0e({0}))",
}


def float_function(solution: Solution) -> Callable[..., dict[str, float]]:
    """It takes arrays of floats and then floats. Where it raises any error, only the full program can say why."""
    opening = Opening(solution.problem)
    if any(each.kind != "numbers" or each.codes is not None or each.symbol.is_Matrix for each in opening.inputs) or any(
        name.is_Matrix for name in solution.problem.parameters
    ):
        raise NoShortForm("it has labels or arrays")
    printer = FloatPrinter(short_program(solution, opening, is_quick=True))
    text = printer.module()
    helpers = {"math": math, "scalar": cython_special, "ONES": np.ones(MOST_ROWS), "SHORT": SHORT, "row_dot": row_dot}
    return loaded(text, helpers | {"middle": middle} | {name: each for each, name in printer.used.items()})["estimate"]


def middle(values: np.ndarray) -> float:
    """The median, without the checks that take most of NumPy's time for it."""
    values, half = values.copy(), len(values) // 2
    values.partition(half)
    lower = values[: len(values) - half]
    return values.item(half) / 2 + lower.item(lower.argmax()) / 2


class FloatPrinter(NumPyPrinter):
    """A product with ones is quicker than a sum, and the place of an extreme is quicker than its value."""

    RESERVED = NumPyPrinter.RESERVED | {"math", "scalar", "ONES", "SHORT", "row_dot", "middle", "dot"}

    def native(self, name: str, *arguments: Basic) -> Text:
        if name == "median":
            return self.filled("middle", *map(self.text, arguments))
        if name in ON_FLOATS and not any(map(self.takes_arrays, arguments)):
            return self.filled(ON_FLOATS[name], *map(self.text, arguments))
        return super().native(name, *arguments)

    def has_native(self, node: Basic) -> bool:
        """SciPy has the trigamma function only for arrays."""
        return super().has_native(node) and (type(node).__name__ != "trigamma" or self.takes_arrays(node))

    def whole(self, number: int) -> Text:
        """Python is quickest where both operands are floats."""
        return Text(f"{number}.0")

    def power(self, base: Expr, exponent: Expr) -> Text:
        if exponent == 2 and base.is_Symbol:
            return Text(f"{self.name(base)} * {self.name(base)}", Binding.PRODUCT)
        return Text(f"{self.text(base):b}**2", Binding.POWER) if exponent == 2 else super().power(base, exponent)

    def entry(self, node: At) -> Text:
        return Text(f"{self.name(node.array)}.item(0)") if node.places == (0,) else super().entry(node)

    def dot(self, factors: list[Expr], index: Index) -> Text:
        first, *rest = (
            factors[0].args[:1] * 2 if len(factors) == 1 and factors[0].is_Pow and factors[0].exp == 2 else factors
        )
        other = self.whole_array(Mul(*rest), index) if rest else self.name(self.ones[index.length])
        return Text(f"float(dot({self.whole_array(first, index)}, {other}))")

    def reduction(self, node: Reduction) -> Text:
        if isinstance(node, Every):
            return joined("and", (self.holds(each, node.index) for each in And.make_args(node.term)), Binding.BOTH)
        if isinstance(node, Lowest | Highest) and isinstance(node.term, At):
            array = self.name(node.term.array)
            return Text(f"{array}.item({array}.{'argmin' if isinstance(node, Lowest) else 'argmax'}())")
        text = super().reduction(node)
        return self.filled("float", text) if isinstance(node, Lowest | Highest) else text

    def holds(self, test: Basic, index: Index) -> Text:
        """In every row. An extreme is NaN if any value is."""
        if isinstance(test, IsFinite):
            return Text(f"math.isfinite({self.dot([*test.args], index)})")
        if isinstance(test, Ge | Gt | Le | Lt) and isinstance(test.lhs, At) and not indices_in(test.rhs):
            return self.text(
                test.func((Lowest if isinstance(test, Ge | Gt) else Highest)(test.lhs, index), test.rhs, evaluate=False)
            )
        return Text(
            f"np.count_nonzero({self.whole_array(test, index)}) == {self.text(index.length)}", Binding.COMPARISON
        )

    def module(self) -> str:
        program = self.program
        self.ones = {table.count: Dummy("ones") for table in program.tables}
        entries = ", ".join(f"{name!r}: float({self.name(each)})" for name, each in program.outputs.items())
        lines = [f"def estimate({', '.join(self.name(each.symbol) for each in program.inputs)}):"]
        for table in program.tables:
            count, (first, *others) = self.name(table.count), (self.name(each.symbol) for each in table.columns)
            lines += [f"    {count} = len({first})", f"    {self.name(self.ones[table.count])} = ONES[:{count}]"]
            lines += [f"    if len({other}) != {count}: raise ValueError" for other in others]
        lines.append(f"    dot = np.ndarray.dot if {self.text(sum(self.ones))} <= SHORT else row_dot")
        lines += self.body((*program.checks, *program.body), f"{{{entries}}}")
        return "\n\n\n".join(["\n".join(lines), *self.routine_texts()])

    def loop(self, loop: For) -> list[str]:
        return [f"{self.margin}for _ in range({loop.count}):", *self.indented(loop.body)]
