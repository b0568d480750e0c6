"""The base of every node that stands for one real number."""

from sympy import Basic, Expr, sympify
from sympy.printing.printer import Printer


class Scalar(Expr):
    """A real number that SymPy's arithmetic treats as a unit, whatever its arguments are."""

    is_commutative = True
    is_real = True
    is_number = False

    def __new__(cls, *args: Basic) -> "Scalar":
        return Expr.__new__(cls, *(sympify(arg, strict=True) for arg in args))

    def _sympystr(self, printer: Printer) -> str:
        # SymPy's printers dispatch on class names, and it has a Quantity, a Product and a Dot of its own.
        return f"{type(self).__name__}({', '.join(printer.doprint(arg) for arg in self.args)})"
