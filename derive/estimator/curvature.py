"""The objective's second derivative at a chain's estimates, along any two steps."""

from collections.abc import Mapping

from sympy import Add, Basic, DiracDelta, Dummy, Expr, S, false, true
from sympy.logic.boolalg import Boolean

from derive.estimator.loglik import summed, whole_loglik
from derive.estimator.polish import widened
from derive.estimator.script import Script, as_tuple
from derive.estimator.stable import stabilise
from derive.estimator.sums import Sums
from derive.expressions import Total, varies
from derive.runtime.curvature import covariance_from
from derive.solution import Problem


class Curvature:
    """`terms` add up to uᵀ(−H)v. The step of a positive parameter is relative to it, so no power of it overflows.

    `regular` says where each closed form is a root of the derivative. A search speaks for its own parameters.
    """

    def __init__(self, script: Script, problem: Problem, sums: Sums, regular: Mapping[Basic, Boolean]) -> None:
        self.script, self.problem, self.sums = script, problem, sums
        names = problem.parameters
        self.flags = [false if problem.domains[name].integer else regular.get(name, true) for name in names]
        self.units = [name if script.facts.is_positive(name) else S.One for name in names]
        self.us, self.vs = ([script.fresh(f"{letter}_{name.name}") for name in names] for letter in "uv")
        is_needed = any(flag != false for name, flag in zip(names, self.flags, strict=True) if name in regular)
        self.terms = self.differentiated() if is_needed else []

    def differentiated(self) -> list[Expr]:
        problem, sums, s, t = self.problem, self.sums, Dummy(real=True), Dummy(real=True)
        steps = zip(problem.parameters, self.flags, self.units, self.us, self.vs, strict=True)
        moved = {name: name + unit * (s * u + t * v) for name, flag, unit, u, v in steps if flag != false}
        sums.moving = problem.parameters
        objective = stabilise(sums.centred(whole_loglik(problem) + problem.log_prior), self.script.facts)
        sums.moving, terms = (), []
        for term in Add.make_args(objective.xreplace(moved)):
            second = -term.diff(s).diff(t).xreplace({s: 0, t: 0}).replace(DiracDelta, lambda *_: S.Zero)
            second = second.replace(Total, lambda row, size: Total(row, size) if varies(row) else size * row)
            terms += Add.make_args(sums.polished(sums.at_estimates(second), again=True))
        return [term for term in terms if term != 0]

    def widened(self, term: Expr) -> Expr:
        return widened(term, lambda name: 0 if name in (*self.us, *self.vs) else self.sums.degree(name))

    def write(self, batch: str, searched: str = "") -> tuple[list[str], str]:
        """The lines that it needs, and the code that gives the covariance with its units."""
        script, bend, lines = self.script, "lambda *_: ()", []
        if self.terms:
            steps, codes = summed(script, self.problem, self.terms, self.widened)
            bend = script.identifier("bend")
            lines.append(script.function(bend, [*self.us, *self.vs], [*steps, f"return {as_tuple(codes)}"]))
        lists = (f"[{', '.join(map(script.code, items))}]" for items in (self.units, self.flags))
        return lines, f"{script.use(covariance_from)}({', '.join([batch, bend, *lists, *[searched] * bool(searched)])})"

    def diagonal(self) -> list[Expr] | None:
        """Each parameter's own curvature, if no term joins two of them."""
        pairs = list(zip(self.us, self.vs, strict=True))
        if any(sum(term.has(*pair) for pair in pairs) > 1 for term in self.terms):
            return None
        return [Add(*(term for term in self.terms if term.has(u))).xreplace({u: 1, v: 1}) for u, v in pairs]
