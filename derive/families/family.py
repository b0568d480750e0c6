"""What a family declares: its parameters, support and density. Never an estimator or a starting value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sympy import Expr, MatrixExpr, Symbol
from sympy.logic.boolalg import Boolean

from derive.domains import POSITIVE, REALS, Domain


@dataclass(frozen=True)
class Parameter:
    """One positional argument. For a vector or matrix (`rank` 1 or 2), `domain` is that of each entry."""

    keyword: str
    domain: Domain = REALS
    # For each other keyword, this parameter from that argument and the parameters before it.
    alternatives: Mapping[str, Callable[..., Expr]] = field(default_factory=dict)
    default: Expr | None = None
    known: bool = False  # a constant unless the model says `estimate`
    ambiguous: bool = False  # by position it could be a variance or a standard deviation
    rank: int = 0  # a matrix is symmetric and positive definite
    simplex: bool = False  # the entries sum to 1
    meaning: str = ""  # its phrase under `[step.argument]`, where the keyword alone would mislead

    def domain_of(self, keyword: str) -> Domain:
        """A number that is given under another keyword is a spread, a scale or a mean count."""
        return self.domain if keyword == self.keyword or self.rank else POSITIVE


@dataclass(frozen=True)
class Moments:
    """Facts about a law of arrays. Each callable takes the dimension d, and then the family's parameters.

    `mean` and `variance` each come with what must be positive for them to exist. A law of matrices has no `variance`
    as an array, but `entry_variance`, in the entries (jj, kk, jk) of its scale. `entry` is the family and arguments of
    one entry's own law, or one diagonal entry's, given that entry of each array.
    """

    mean: Callable[..., tuple[MatrixExpr, Expr]]
    entry: Callable[..., tuple["Family", tuple[Expr, ...]]]
    variance: Callable[..., tuple[MatrixExpr, Expr]] | None = None
    entry_variance: Callable[..., tuple[Expr, Expr]] | None = None


@dataclass(frozen=True, eq=False)
class Family:
    """Each callable takes the parameters in positional order, after the variable where it has one."""

    name: str
    parameters: tuple[Parameter, ...]
    support: Domain | Callable[..., Domain]
    density: Callable[..., Expr]
    cdf: Callable[..., Expr] | None = None
    survival: Callable[..., Expr] | None = None  # P(X > x), where 1 − cdf would cancel
    requires: Callable[..., tuple[Boolean, ...]] | None = None  # conditions that join several parameters
    restricts: Callable[..., tuple[Boolean, ...]] | None = None  # conditions on the variable that no interval states
    period: Expr | None = None  # of an angle, whose density integrates to 1 over any one turn
    aliases: tuple[str, ...] = ()
    convention: str = ""
    counts: Callable[..., str | None] | None = None  # its phrase under `[step.counts]`, where books count differently
    notation: str = ""  # the letter that books write for the name
    rank: int = 0  # of one observation
    moments: Moments | None = None  # of a law of arrays, where no rule integrates them
    simplex: bool = False  # the entries of one observation sum to 1
    labelled: bool = False  # an observation is any label, which picks an entry in sorted order
    logarithmic: bool = False  # the name is that of the law of the variable's logarithm
    entry: tuple["Family", Symbol] | None = None  # where the entries are independent: the law of one, and its index

    def support_at(self, *values: Expr) -> Domain:
        return self.support if isinstance(self.support, Domain) else self.support(*values)
