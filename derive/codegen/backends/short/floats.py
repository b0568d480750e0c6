"""A short program for `fit` on small data, whose time goes on calls: single numbers are Python's own floats."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import cython_special
from sympy import And, Basic, Dummy, Expr, Ge, Gt, Le, Lt, Mul

from derive.codegen.backends.infix import Binding, Text
from derive.codegen.backends.short.numpy import NumPyPrinter
from derive.codegen.nodes import IsFinite
from derive.codegen.program import NoShortForm
from derive.codegen.short import Opening, ShortProgram, short_program
from derive.codegen.short.loops import hoisted
from derive.codegen.short.nodes import At, Every, Highest, Index, Lowest, Reduction, Summed, SummedLogs, indices_in
from derive.codegen.short.program import For, rewritten
from derive.runtime.observations import SHORT, row_dot
from derive.runtime.totals import log_total
from derive.solution import Solution

MOST_ROWS = 1 << 16  # beyond this, blocks that stay in cache are quicker
FEW_LOGS = 2048  # products save nothing on fewer
MATHEMATICS = ("exp", "log", "log1p", "expm1", "sqrt", "sin", "cos", "tan", "atan", "atan2", "floor", "erf", "erfc")
ON_FLOATS = {name: getattr(math, name) for name in MATHEMATICS} | {
    "ceiling": math.ceil,
    "IsFinite": math.isfinite,
    "loggamma": math.lgamma,
    "digamma": cython_special.psi["double"],
    "log_phi": cython_special.log_ndtr["double"],
}
ONES = np.ones(MOST_ROWS)


def float_function(solution: Solution) -> Callable[..., dict[str, float]]:
    """It takes arrays of floats and then floats. Where it raises any error, only the full program can say why."""
    opening = Opening(solution.problem)
    if not opening.is_in_numbers or any(each.kind == "text" for each in opening.inputs):
        raise NoShortForm("it has labels or arrays")
    program = short_program(solution, opening, is_quick=True)
    if program.rounds_kinks:
        raise NoShortForm("its objective has kinks")
    printer = FloatPrinter(program)
    return printer.loaded(printer.module(), {"ONES": ONES, "row_dot": row_dot})["estimate"]


def middle(values: np.ndarray) -> float:
    """The median, without the checks that take most of NumPy's time for it."""
    values, half = values.copy(), len(values) // 2
    values.partition(half)
    lower = values[: len(values) - half]
    return values.item(half) / 2 + lower.item(lower.argmax()) / 2


def summed_logs(values: np.ndarray, ones: np.ndarray) -> float:
    return float(np.log(values).dot(ones) if len(values) <= FEW_LOGS else log_total(values, None))


def by_statistics(test: Basic, index: Index) -> Basic:
    """That a test holds in every row, from statistics that may be needed anyway. An extreme is NaN if any value is."""
    if isinstance(test, And):
        return And(*(by_statistics(each, index) for each in test.args))
    if isinstance(test, IsFinite):
        return IsFinite(Summed(*test.args, index))
    if isinstance(test, Ge | Gt | Le | Lt) and isinstance(test.lhs, At) and not indices_in(test.rhs):
        return test.func((Lowest if isinstance(test, Ge | Gt) else Highest)(test.lhs, index), test.rhs, evaluate=False)
    return Every(test, index)


class FloatPrinter(NumPyPrinter):
    """A product with ones is quicker than a sum, and the place of an extreme is quicker than its value."""

    RESERVED = NumPyPrinter.RESERVED | {"ONES", "row_dot", "dot"}
    FUNCTIONS = NumPyPrinter.FUNCTIONS | {"median": middle}

    def __init__(self, program: ShortProgram) -> None:
        checks = (rewritten(each, lambda part: part.replace(Every, by_statistics)) for each in program.checks)
        body = hoisted((*checks, *program.body), shapes := dict(program.shapes))
        super().__init__(replace(program, checks=(), body=body, shapes=shapes))
        self.ones = {table.count: Dummy("ones") for table in program.tables}

    def native(self, name: str, *arguments: Basic) -> Text:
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
        if exponent != 2 or base.is_Symbol:
            return (
                Text(f"{self.name(base)} * {self.name(base)}", Binding.PRODUCT)
                if exponent == 2
                else super().power(base, exponent)
            )
        square = self.name(Dummy("base"))
        return Text(f"({square} := {self.text(base)}) * {square}", Binding.PRODUCT)

    def entry(self, node: At) -> Text:
        return Text(f"{self.name(node.array)}.item(0)") if node.places == (0,) else super().entry(node)

    def dot(self, factors: list[Expr], index: Index) -> Text:
        base, exponent = Mul(*factors).as_base_exp()
        first, *rest = [base, base] if exponent == 2 and isinstance(base, At) else factors
        other = self.whole_array(Mul(*rest), index) if rest else self.name(self.ones[index.length])
        return Text(f"float(dot({self.whole_array(first, index)}, {other}))")

    def reduction(self, node: Reduction) -> Text:
        if isinstance(node, Every):
            count = self.filled("np.count_nonzero", self.whole_array(node.term, node.index))
            return Text(f"{count} == {self.text(node.index.length)}", Binding.COMPARISON)
        if isinstance(node, SummedLogs):
            return self.filled(
                summed_logs, self.whole_array(node.term, node.index), self.name(self.ones[node.index.length])
            )
        if isinstance(node, Lowest | Highest) and isinstance(node.term, At):
            array = self.name(node.term.array)
            return Text(f"{array}.item({array}.{'argmin' if isinstance(node, Lowest) else 'argmax'}())")
        text = super().reduction(node)
        return self.filled("float", text) if isinstance(node, Lowest | Highest) else text

    def loop(self, loop: For) -> list[str]:
        return [f"{self.margin}for _ in range({loop.count}):", *self.indented(loop.body)]

    def module(self) -> str:
        program = self.program
        lines = [f"def estimate({', '.join(self.name(each.symbol) for each in program.inputs)}):"]
        for table in program.tables:
            count, (first, *others) = self.name(table.count), (self.name(each.symbol) for each in table.columns)
            lines += [
                f"    {count} = float(len({first}))",
                f"    {self.name(self.ones[table.count])} = ONES[: len({first})]",
            ]
            lines += [f"    if len({other}) != {count}: raise ValueError" for other in others]
        lines.append(f"    dot = np.ndarray.dot if {self.text(sum(self.ones))} <= {SHORT}.0 else row_dot")
        entries = ", ".join(f"{name!r}: float({self.name(each)})" for name, each in program.outputs.items())
        lines += self.body(program.body, f"{{{entries}}}")
        return "\n\n\n".join(["\n".join(lines), *self.routine_texts()])
