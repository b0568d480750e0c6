"""The objective's second derivative at the estimates of scalar parameters, along any two steps."""

from collections.abc import Mapping

from sympy import Abs, Add, Basic, DiracDelta, Dummy, Expr, S, false, sign, true
from sympy.logic.boolalg import Boolean

from derive.codegen.lower.loglik import function_with_totals, whole_loglik
from derive.codegen.lower.scope import Lowering
from derive.codegen.passes.polish import widened
from derive.codegen.passes.sharing import stable
from derive.codegen.passes.zero_bases import with_zero_bases
from derive.codegen.program import OUTCOME, Code, Field, call
from derive.expressions import Total, varies
from derive.runtime.curvature import covariance_from


class Curvature:
    """`terms` add up to uᵀ(−H)v. The step of a positive parameter is relative to it, so no power of it overflows.

    `regular` says where each closed form is a root of the derivative. A search speaks for its own parameters.
    """

    def __init__(self, lowering: Lowering, regular: Mapping[Basic, Boolean]) -> None:
        self.lowering, self.problem, self.sums, self.facts = lowering, lowering.problem, lowering.sums, lowering.facts
        names = self.problem.parameters
        self.flags = [false if self.problem.domains[name].integer else regular.get(name, true) for name in names]
        self.units = [name if self.facts.is_positive(name) else S.One for name in names]
        self.us, self.vs = ([lowering.names.fresh(f"{letter}_{name.name}") for name in names] for letter in "uv")
        is_needed = any(flag != false for name, flag in zip(names, self.flags, strict=True) if name in regular)
        self.terms = self.differentiated() if is_needed else []

    def differentiated(self) -> list[Expr]:
        problem, sums, s, t = self.problem, self.sums, Dummy(real=True), Dummy(real=True)
        steps = zip(problem.parameters, self.flags, self.units, self.us, self.vs, strict=True)
        moved = {name: name + unit * (s * u + t * v) for name, flag, unit, u, v in steps if flag != false}
        sums.moving = problem.parameters
        objective = stable(sums.centred(whole_loglik(problem) + problem.log_prior), self.facts)
        objective = objective.replace(Total, lambda row, size: Total(with_zero_bases(row, moved, self.facts), size))
        sums.moving, terms = (), []
        still = {s: 0, t: 0}
        for term in Add.make_args(objective.xreplace(moved)):
            # SymPy cannot differentiate |u| twice unless it knows u to be real, which a quotient need not be.
            term = term.replace(Abs, lambda inner: inner * sign(inner.xreplace(still)) if inner.has(s) else Abs(inner))
            second = -term.diff(s).diff(t).xreplace(still).replace(DiracDelta, lambda *_: S.Zero)
            second = second.replace(Total, lambda row, size: Total(row, size) if varies(row) else size * row)
            terms += Add.make_args(sums.polished(sums.at_estimates(second), again=True))
        return [term for term in terms if term != 0]

    def widened(self, term: Expr) -> Expr:
        return widened(term, lambda name: 0 if name in (*self.us, *self.vs) else self.sums.degree(name))

    def covariance(self, searched: Code) -> Code:
        """`searched` has the places of the parameters that a search found, and their covariance."""
        lowering = self.lowering
        function = function_with_totals(lowering, "second_derivative", [*self.us, *self.vs], self.terms, self.widened)
        names, flags = [name.name for name in self.problem.parameters], stable(self.flags, self.facts)
        arguments = names, Field(OUTCOME, "batch"), lowering.scope.define(function), self.units, flags
        return call(covariance_from, *arguments, *([searched] if searched else []))
