"""What a search maximises, in the form to compute: centred, stable, and with its corners rounded off."""

from collections.abc import Mapping
from functools import reduce

from sympy import Abs, Add, Basic, Dummy, Expr, Max, Min, Mul, Piecewise, S, Symbol, log, oo, sqrt
from sympy.core.relational import Relational

from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma
from derive.algebra.totals import holds, split_factors
from derive.domains import REALS
from derive.estimator.calls import LogRatio, log1p
from derive.estimator.centring import centred
from derive.estimator.gathering import gathered, through_zero, with_open_logs, with_stirling
from derive.estimator.polish import TimesLog
from derive.estimator.stable import stabilise
from derive.estimator.sums import Sums
from derive.expressions import Group, Mean, Statistic, Total, ungroup, varies
from derive.solution import Iteration, Problem


class Target:
    """The `objective` is −∞ outside the constraints, and rounds its kinks off over the `widths` of the parameters.

    `barriers` sum the logarithms of the slacks of all the constraints, and of the strict ones. An intercept is
    searched for at the mean row, and `intercepts` gives the user's from that one.
    """

    def __init__(
        self, problem: Problem, iteration: Iteration, sums: Sums, facts: Facts, widths: Mapping[Symbol, Symbol]
    ) -> None:
        self.problem, self.sums, self.facts, self.widths = problem, sums, facts, widths
        self.names = names = iteration.parameters
        limits = [part for part in iteration.constraints if _is_inequality(part)]
        free = [name for name, domain in zip(names, iteration.domains, strict=True) if domain == REALS]
        parts = [as_loggamma(iteration.objective, names), *(limit.gts - limit.lts for limit in limits)]
        (objective, *gaps), self.intercepts = centred(parts, problem.log_densities, names, free, facts)
        slacks = {self.conditioned(slack): "=" in limit.rel_op for slack, limit in zip(gaps, limits, strict=True)}
        allowed = [slack >= 0 if is_closed else slack > 0 for slack, is_closed in slacks.items()]
        allowed += [self.moved(part) for part in iteration.constraints if part not in limits]
        walls = Add(*(self.over_rows(Piecewise((0, condition), (-oo, True))) for condition in allowed))
        objective = self.computable(objective)
        if any(problem.domains[name].outcomes for name in names):  # a listed value is tried exactly, even on an end
            objective = objective.replace(lambda node: node.is_Mul and node.has(log, log1p), _with_zero_logs)
        self.objective = objective + walls
        kinds = {"barrier": list(slacks), "strict": [slack for slack, is_closed in slacks.items() if not is_closed]}
        self.barriers = {kind: Add(*map(self.barrier, own)) for kind, own in kinds.items() if own}

    def computable(self, objective: Expr) -> Expr:
        names, facts = self.names, self.facts
        objective = with_stirling(through_zero(stabilise(objective, facts), names, facts), names, facts)
        objective = self.conditioned(self.rounded(gathered(objective, names, facts)))
        return gathered(with_open_logs(objective, names), [*names, *self.widths.values()], facts)

    def barrier(self, slack: Expr) -> Expr:
        """It weighs as much as the data do, so that a climb keeps well clear of it at first."""
        weight = 1 if varies(slack) else Add(*self.problem.densities)
        return weight * self.over_rows(Piecewise((log(slack), slack > 0), (0, True)))

    def prior(self) -> Expr:
        """The terms of the log-prior that hold iterated parameters alone."""
        others = set(self.problem.parameters) - set(self.names)
        terms = Add.make_args(self.problem.log_prior)
        return self.moved(Add(*(term for term in terms if holds(term, self.names) and not holds(term, others))))

    def moved(self, expression: Basic) -> Basic:
        return self.conditioned(expression.xreplace(self.intercepts))

    def over_rows(self, term: Expr) -> Expr:
        own = (sample.size for sample in self.problem.model.samples if holds(term, sample.columns))
        return Total(term, next(own)) if varies(term) else term

    def conditioned(self, expression: Basic) -> Basic:
        """With the statistics that are collected anyway as symbols. A sum that was centred here stays as it is."""
        hidden: dict[Basic, Basic] = {}

        def hide(node: Basic) -> Basic:
            if isinstance(node, Total | Mean) and node.has(Group, LogRatio):
                inner = node.term.xreplace({part: self.conditioned(part) for part in node.term.atoms(Statistic)})
                return hidden.setdefault(node.func(inner, node.size), Dummy(real=True))
            return node.func(*map(hide, node.args)) if node.has(Statistic) and not isinstance(node, Statistic) else node

        return self.sums.condition(hide(expression)).xreplace({name: node for node, name in hidden.items()})

    def rounded(self, node: Basic, size: Symbol | None = None) -> Basic:
        """Each |u| as √(u² + w²), and min and max likewise."""
        if not holds(node, self.names) or not node.has(Abs, Min, Max):
            return node
        parts = [self.rounded(part, node.size if isinstance(node, Statistic) else size) for part in node.args]
        if isinstance(node, Abs):
            return self.hyperbola(parts[0], size)
        if isinstance(node, Min | Max):
            side = 1 if isinstance(node, Max) else -1
            return reduce(lambda a, b: (a + b + side * self.hyperbola(a - b, size)) / 2, parts)
        return node.func(*parts)

    def hyperbola(self, inner: Expr, size: Symbol | None) -> Expr:
        """Its w is how much u changes, in an average row, when each parameter changes by its width."""
        width = S.Zero
        for name, own in self.widths.items():
            rows, rest = split_factors(ungroup(inner).diff(name), varies)
            data = Mul(*(part for part in Mul.make_args(rows) if not holds(part, self.names)))
            rate = S.One if rest.has(*self.widths.values()) else Abs(rest)
            width += own * rate * (Mean(Abs(data), size) if varies(data) else 1)
        return Group(width) * sqrt(1 + Group(Group(inner) / Group(width)) ** 2) if width != 0 else Abs(inner)


def _with_zero_logs(product: Expr) -> Expr:
    logs, rest = split_factors(product, lambda factor: isinstance(factor, log | log1p))
    return product if 1 in (logs, rest) else TimesLog(rest, logs)


def _is_inequality(condition: Basic) -> bool:
    return isinstance(condition, Relational) and condition.rel_op not in ("==", "!=")
