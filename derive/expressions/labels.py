"""What belongs to one label: its share of the rows, and its own vector or matrix."""

from sympy import Basic, Expr, MatrixExpr, MatrixSymbol

from derive.expressions.statistics import Total


class Subsample(Total):
    """`Subsample(weight, n)` is nⱼ = Σᵢ weightᵢ, for the weight `Indicator(g, j)` or a responsibility `Entry(r, k)`.

    As the size of another statistic it weights that statistic's rows: `Total(f, nⱼ)` is Σᵢ weightᵢ·fᵢ, `Mean(y, nⱼ)`
    is ȳⱼ, and `Least` sees only the rows of positive weight.
    """

    @property
    def index(self) -> Expr:
        return self.term.args[1]


class Member(MatrixExpr):
    """`Member(array, label)` is `Sigma[g[i]]`: each label has its own vector or matrix, of the shape of `array`."""

    def __new__(cls, array: MatrixSymbol, label: Expr) -> "Member":
        return Basic.__new__(cls, array, label)

    @property
    def array(self) -> MatrixSymbol:
        return self.args[0]

    @property
    def index(self) -> Expr:
        return self.args[1]

    @property
    def shape(self) -> tuple[Expr, Expr]:
        return self.array.shape
