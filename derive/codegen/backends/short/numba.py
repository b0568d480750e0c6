"""A short program as fused loops, compiled by Numba."""

import math
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from keyword import iskeyword
from typing import Any

from sympy import And, Basic, Dummy, Or, log

from derive.codegen.backends.expressions import loaded
from derive.codegen.backends.infix import ELEMENTARY, Binding, Text, joined
from derive.codegen.backends.short.loops import ROW, LoopPrinter
from derive.codegen.backends.short.numpy import NumPyPrinter
from derive.codegen.names import RESERVED
from derive.codegen.program import Let
from derive.codegen.short import Opening, short_program
from derive.codegen.short.loops import Accumulated
from derive.codegen.short.nodes import (
    At,
    Every,
    Flag,
    Highest,
    Lowest,
    OfArrays,
    Reduction,
    Summed,
    SummedLogs,
    array_of,
)
from derive.codegen.short.program import For, Input, Table
from derive.errors import DataError, NoEstimate
from derive.extras import import_extra
from derive.solution import Solution

ACCUMULATORS = {Summed: "jit.added", Lowest: "jit.least", Highest: "jit.greatest"}
RUN = Dummy("run")
OUR_OWN = ("exp", "log", "log1p", "median", "weighted_median", "is_definite", "order")


def compiled_estimator(solution: Solution) -> Callable[..., Any]:
    program = short_program(solution, Opening(solution.problem), is_quick=True)
    import_extra("numba", "jit")
    from derive.runtime import jit

    printer = NumbaPrinter(program)
    fields = [f"{name}_" if iskeyword(name) else name for name in program.outputs]
    estimates = namedtuple("Estimates", fields, rename=True)  # type: ignore[misc]
    namespace = {"jit": jit, "math": math, "Estimates": estimates, "DataError": DataError, "NoEstimate": NoEstimate}
    return loaded(printer.module(), namespace)["estimate"]


def _sums_logs(value: Basic) -> bool:
    return isinstance(value, Accumulated) and isinstance(value.args[1], SummedLogs)


class NumbaPrinter(LoopPrinter):
    """So that LLVM can vectorise the loops, it calls the functions of `runtime.jit`, and conditions do not branch."""

    LANGUAGE = "Python"
    RESERVED = frozenset([*RESERVED, "jit", "math", "Estimates", "DataError", "NoEstimate"])
    CONSTANTS = NumPyPrinter.CONSTANTS
    FUNCTIONS = {
        **{name: f"math.{name}" for name in (*ELEMENTARY, "erf", "erfc", "gamma")},
        **{name: f"jit.{name}" for name in OUR_OWN},
        "Abs": "abs",
        "Min": "min",
        "Max": "max",
        "floor": "np.floor",
        "ceiling": "np.ceil",
        "IsFinite": "jit.is_finite",
        "loggamma": "math.lgamma",
        "inverse": "np.linalg.inv",
        "cholesky": "np.linalg.cholesky({0}).T",
    }

    products: dict[Basic, Text] = {}  # the two variables for each sum of logarithms in the current loop

    def condition(self, node: Basic) -> Text:
        if isinstance(node, And | Or):
            operator = "&" if isinstance(node, And) else "|"
            return joined(operator, map(self.text, node.args), Binding.COMPARISON, Binding.PRODUCT)
        return super().condition(node)

    def entry(self, node: At) -> Text:
        """A column may have any type of number."""
        text = Text(f"{self.name(node.array)}[{', '.join(map(self.text, node.places))}]")
        is_given = any(each.symbol == node.array and each.kind == "numbers" for each in self.program.inputs)
        return self.filled("np.float64", text) if is_given else text

    def function(self, node: Basic) -> Text:
        """A label's rows fill only the start of the array that is kept for them."""
        if isinstance(node, OfArrays):
            shape = self.shapes[node.args[0]]
            if shape != self.arrays().get(node.args[0], shape):
                starts = (Text(f"{self.name(each)}[:{self.text(shape[0])}]") for each in node.args)
                return self.filled(self.FUNCTIONS[type(node).__name__], *starts)
        return super().function(node)

    def assignment(self, target: Basic, value: Basic) -> list[str]:
        if isinstance(value, Accumulated):
            return self.accumulation(target, value.args[1])
        if isinstance(value, OfArrays) and isinstance(target, At) and value.gives_array:
            return self.line(f"{self.name(target.array)}[:] = ", self.text(value))
        if isinstance(target, At | Flag) or target.is_integer or value.is_number:
            return super().assignment(target, value)
        return self.line(f"{self.text(target)} = np.float64(", self.text(value), ")")

    def accumulation(self, target: Basic, reduction: Reduction) -> list[str]:
        so_far = self.text(target)
        if target in self.products:
            pair = self.products[target]
            return self.assigning(pair, self.filled("jit.multiplied", pair, self.text(reduction.term)))
        if isinstance(reduction, SummedLogs):
            return self.line(f"{so_far} += ", self.text(log(reduction.term)))
        if isinstance(reduction, Every) or array_of(target).is_integer:
            return self.line(f"{so_far} {'&=' if isinstance(reduction, Every) else '+='} ", self.text(reduction.term))
        return self.assigning(so_far, self.filled(ACCUMULATORS[type(reduction)], so_far, self.text(reduction.term)))

    def loop(self, loop: For) -> list[str]:
        """Sums of logarithms take their products over runs of rows that are too short to overflow."""
        sums = [each.target for each in loop.body if isinstance(each, Let) and _sums_logs(each.value)]
        if not sums or loop.count not in self.program.sizes:
            return super().loop(loop)
        products = {total: Text(f"{self.name(Dummy('mantissas'))}, {self.name(Dummy('exponents'))}") for total in sums}
        run, count, self.products = self.name(RUN), self.text(loop.count), products
        lines = [f"{self.margin}for {run} in range(0, {count}, jit.RUN):"]
        with self.deeper():
            lines += [f"{self.margin}{pair} = 1.0, 0" for pair in products.values()]
            lines += [f"{self.margin}for {self.name(ROW)} in range(*jit.run_from({run}, {count})):"]
            lines += super().loop(loop)[1:]
            for total, pair in products.items():
                lines += self.line(f"{self.name(total)} += ", self.filled("jit.log_of_product", pair))
        self.products = {}
        return lines

    def refusal(self, error: type, message: str, name: str = "") -> list[str]:
        return super().refusal(error, message, error.__name__)

    def module(self) -> str:
        program = self.program
        head = self.line("def estimate(", ", ".join(self.name(each.symbol) for each in program.arguments), "):")
        body = self.body(program.body, f"Estimates({', '.join(map(self.name, program.outputs.values()))})")
        with self.deeper():
            opening = [line for table in program.tables for line in self.series(table)]
            opening += [line for table in program.tables for each in table.columns for line in self.read(each)]
            opening += [line for pair in program.labelled.items() for line in self.coding(*pair)]
            opening += [line for each in program.constants for line in self.read(each)]
            for name, shape in self.arrays().items():
                kind = "np.int64" if name.is_integer else "np.float64"
                opening += self.assigning(self.name(name), f"np.empty({self.shape(shape)}, {kind})")
        routines = (f"@jit.inlined\n{text}" for text in self.routine_texts())
        return "\n\n\n".join(["\n".join(["@jit.compiled", *head, *opening, *body]), *routines])

    def series(self, table: Table) -> Iterator[str]:
        for each, source, lag in table.shifts:
            rows = f"{table.order - lag}:{-lag or ''}"
            yield from self.assigning(self.name(each.symbol), f"np.asarray({self.name(source)})[{rows}]")

    def shape(self, lengths: Iterable[Basic]) -> str:
        return f"({', '.join(map(self.text, lengths))},)"

    def read(self, each: Input) -> Iterator[str]:
        name = self.name(each.symbol)
        if not each.shape:
            yield from self.assigning(name, f"np.float64({name})")
            return
        is_constant = each in self.program.constants and each.shape[0] in self.bound
        shape = self.shape(each.shape)
        yield from self.assigning(name, f"jit.in_shape({name}, {shape})" if is_constant else f"np.asarray({name})")
        for axis, size in enumerate(each.shape):
            yield from self.sized(size, f"{name}.shape[{axis}]", name)
        yield from self.refusing(
            f"{name}.ndim != {len(each.shape)} or {name}.size == 0", f"{name} is empty or misshapen"
        )

    def is_read(self, size: Basic) -> bool:
        return True

    def coding(self, levels: Basic, columns: Sequence[Input]) -> Iterator[str]:
        self.bound.add(levels)
        names, codes = ", ".join(self.name(each.symbol) for each in columns), self.name(Dummy("codes"))
        together = f"np.concatenate(({names}))" if columns[1:] else names
        yield from self.assigning(f"{codes}, {self.text(levels)}", f"jit.coded({together})")
        ends = [*map(self.text, accumulate((each.shape[0] for each in columns), initial=0))]
        for each, (start, end) in zip(columns, pairwise(ends), strict=True):
            yield from self.assigning(self.name(each.codes), f"{codes}[{start}:{end}]")
