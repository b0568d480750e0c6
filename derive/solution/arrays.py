"""Plans for models with a linear predictor, a mean vector or a covariance matrix."""

from collections.abc import Mapping
from dataclasses import dataclass

from sympy import Basic, Expr, MatrixExpr, MatrixSymbol, Symbol
from sympy.logic.boolalg import Boolean

from derive.expressions import Column
from derive.solution.plan import Chain, Plan
from derive.solution.problem import Problem


@dataclass(frozen=True)
class Predictor:
    """`name` stands for Σ coefficient·column. `design` has the column, or row of a matrix, for each coefficient."""

    name: Column
    design: Mapping[Basic, Basic]


@dataclass(frozen=True)
class RowTerm:
    """The log-density of one row of a sample, and the conditions on it, in terms of its predictors."""

    size: Symbol
    log_density: Expr
    predictors: tuple[Predictor, ...]
    constraints: tuple[Boolean, ...]


@dataclass(frozen=True)
class VectorPrior:
    """The log-prior of a vector w. One that is stated for each entry has that `entry`, and its log-density `each`.

    With a `rest`, it is −½(w − mean)ᵀ precision (w − mean) − Σⱼ strength·|wⱼ − centre| + rest, in the parts it has.
    """

    vector: MatrixSymbol
    log_density: Expr
    entry: Expr | None = None
    each: Expr | None = None
    precision: MatrixExpr | None = None
    mean: MatrixExpr | None = None
    kink: tuple[Expr, Expr] | None = None  # strength and centre
    rest: Expr | None = None


@dataclass(frozen=True)
class Regression(Plan):
    """Newton's method on all the parameters. `constraints` are those that hold no row of the data."""

    terms: tuple[RowTerm, ...]
    priors: tuple[VectorPrior, ...]
    scalar_prior: Expr
    constraints: tuple[Boolean, ...]
    concave: bool  # proved, in the coefficients
    unimodal: bool = False  # proved, in all the parameters

    @property
    def coefficients(self) -> dict[Basic, Basic]:
        """Each with the first column that it multiplies."""
        designs = [predictor.design for term in self.terms for predictor in term.predictors]
        return {name: next(each[name] for each in designs if name in each) for design in designs for name in design}

    @property
    def closed_form(self) -> bool:
        return False


@dataclass(frozen=True)
class Scalars:
    """The scalar parameters' own problem, once the arrays are at their best. Its constants include the `sums`."""

    problem: Problem
    chain: Chain
    sums: Mapping[Symbol, Expr]


@dataclass(frozen=True)
class Squares(Plan):
    """A regression whose objective is −(scale/2)·Q + rest, with Q a sum of squares in the coefficients.

    Q is Σ weightᵢ·(responseᵢ − ηᵢ)² plus (w − m)ᵀP(w − m) for each (P, m) in `shrinkage`; its minimum is `least`.
    Kinks and bounds, where it is `cornered`, make it a matter of iteration.
    """

    regression: Regression
    scale: Expr
    weight: Expr
    response: Expr
    shrinkage: Mapping[Basic, tuple[Basic, Basic]]
    least: Symbol
    scalars: Scalars | None
    cornered: bool

    @property
    def closed_form(self) -> bool:
        return not self.cornered and (self.scalars is None or self.scalars.chain.closed_form)


@dataclass(frozen=True)
class Scatter:
    """`name` stands for Σ (column − centre)(column − centre)ᵀ; the centre is the mean unless the model knows it."""

    name: MatrixSymbol
    size: Symbol
    column: MatrixSymbol
    centre: MatrixExpr


@dataclass(frozen=True)
class Covariance(Plan):
    """Mean vectors and covariance or precision matrices. The data enter through their means and `scatters`.

    Each of `updates` maximises in one array, and may hold those before it. If it holds a later one, the plan
    `alternates` until they settle. For a matrix whose update is B/m or mB⁻¹, `spreads` has (m, B), and both must be
    positive. Under a prior that makes the update a root of a quadratic, m is None.
    """

    scatters: tuple[Scatter, ...]
    log_likelihood: Expr
    log_prior: Expr
    updates: Mapping[MatrixSymbol, MatrixExpr]
    spreads: Mapping[MatrixSymbol, tuple[Expr | None, MatrixExpr]]
    scalars: Scalars | None
    alternates: bool

    @property
    def closed_form(self) -> bool:
        return not self.alternates and (self.scalars is None or self.scalars.chain.closed_form)
