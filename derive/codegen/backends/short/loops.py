"""What C and Numba share: a program of loops over single numbers, whose arrays are all made before it starts."""

from sympy import Basic, Dummy, Expr

from derive.codegen.backends.infix import Binding, Text
from derive.codegen.backends.short.statements import StatementPrinter
from derive.codegen.short.loops import with_loops
from derive.codegen.short.nodes import Index, array_of
from derive.codegen.short.program import For, ShortProgram, walk, writes

COUNTERS = [Dummy(letter) for letter in "jkmq"]  # for loops over entries, from the outermost in
ROW = Dummy("i")


class LoopPrinter(StatementPrinter):
    def __init__(self, program: ShortProgram) -> None:
        super().__init__(with_loops(program))
        self.counters: dict[Basic, Dummy] = {}

    def name(self, symbol: Basic) -> Text:
        return super().name(self.counters.get(symbol, symbol))

    def loop(self, loop: For) -> list[str]:
        if not isinstance(index := loop.counter, Index):
            return super().loop(loop)
        self.counters[index] = (
            ROW if index.is_row else next(each for each in COUNTERS if each not in self.counters.values())
        )
        lines = super().loop(loop)
        del self.counters[index]
        return lines

    def matches(self, left: Expr, right: Expr) -> Text:
        return Text(f"{self.place(left)} == {self.place(right)}", Binding.COMPARISON)

    def place(self, place: Expr) -> Text:
        """A whole number."""
        return self.text(place)

    def arrays(self) -> dict[Basic, tuple[Expr, ...]]:
        """Those that the program makes. One for a label's rows has room for all the rows."""
        program = self.program
        changing = writes(*program.body)
        most_rows = sum(table.count for table in program.tables)
        made = (array_of(each.target) for each in walk(program.body) if hasattr(each, "target"))
        return {
            name: tuple(most_rows if length in changing else length for length in self.shapes[name])
            for name in made
            if name in self.shapes
        }
