"""The laws that tables give, to which a pivot is referred."""

from dataclasses import dataclass
from typing import Literal

from sympy import Expr, S

from derive.expressions import Subscripted, symbol
from derive.printer import Applied
from derive.sampling.narration import said
from derive.sampling.normal import CHI_SQUARED
from derive.solution import Step

LETTERS = {"normal": symbol("z"), "t": symbol("t"), "chi2": CHI_SQUARED, "F": symbol("F")}


@dataclass(frozen=True)
class Reference:
    """A standard law, with its degrees of `freedom`."""

    kind: Literal["normal", "t", "chi2", "F", "uniform"]
    freedom: tuple[Expr, ...] = ()

    @property
    def is_symmetric(self) -> bool:
        return self.kind in ("normal", "t")

    @property
    def shown(self) -> object:
        if self.freedom:
            return Subscripted(LETTERS[self.kind], *self.freedom)
        return Applied("N" if self.kind == "normal" else "U", (S.Zero, S.One))

    def upper(self, tail: Expr) -> Expr:
        """The point with this probability above it."""
        return 1 - tail if self.kind == "uniform" else Subscripted(LETTERS[self.kind], *self.freedom, tail)

    def lower(self, tail: Expr) -> Expr:
        """The point with this probability below it."""
        return -self.upper(tail) if self.is_symmetric else self.upper(1 - tail)

    def gloss(self, tail: Expr) -> list[Step]:
        """What the symbol for the upper point means, unless that point is a plain formula."""
        if self.kind == "uniform":
            return []
        return [said("interval.quantile", point=self.upper(tail), tail=tail, law=self.shown)]


NORMAL, UNIFORM = Reference("normal"), Reference("uniform")
