"""What a search maximises, in the form to compute: centred, stable, and with its corners rounded off."""

from collections.abc import Mapping

from sympy import Add, Basic, Dummy, Expr, Symbol, log

from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma
from derive.algebra.totals import depends_on, split_factors
from derive.codegen.passes.calls import LogRatio, log1p
from derive.codegen.passes.centring import centred, sheared
from derive.codegen.passes.gathering import gathered, through_zero, with_open_logs, with_stirling
from derive.codegen.passes.polish import TimesLog
from derive.codegen.passes.smoothing import barrier, rounded, wall
from derive.codegen.passes.stable import stabilise
from derive.codegen.passes.statistics import Sums
from derive.codegen.passes.zero_bases import with_zero_bases
from derive.expressions import Group, Mean, Statistic, Total, varies
from derive.solution import Objective, Problem, Term
from derive.solver.pose.region import is_inequality


class Target:
    """The `objective` is −∞ outside the constraints, and rounds its kinks off over the `widths` of the parameters.

    `barriers` sum the logarithms of the slacks of all the constraints, and of the strict ones. An intercept is
    searched for at the mean row, and `intercepts` gives the user's from that one.
    """

    def __init__(
        self, problem: Problem, searched: Objective, sums: Sums, facts: Facts, widths: Mapping[Symbol, Symbol]
    ) -> None:
        self.problem, self.sums, self.facts, self.widths = problem, sums, facts, widths
        self.names = names = searched.parameters
        (term,) = searched.likelihood
        assert isinstance(term, Term)
        limits = [part for part in term.support if is_inequality(part)]
        domains = {block.symbol: block.domain for block in searched.blocks}
        parts = [as_loggamma(term.body, names), *(limit.gts - limit.lts for limit in limits)]
        (objective, *gaps), self.intercepts = centred(parts, problem.log_densities, domains, problem.model, facts)
        slacks = {self.conditioned(slack): "=" in limit.rel_op for slack, limit in zip(gaps, limits, strict=True)}
        allowed = [slack >= 0 if is_closed else slack > 0 for slack, is_closed in slacks.items()]
        allowed += [self.moved(part) for part in term.support if part not in limits]
        walls = Add(*(self.over_rows(wall(condition)) for condition in allowed))
        objective = self.computable(objective)
        if any(problem.domains[name].outcomes for name in names):  # a listed value is tried exactly, even on an end
            objective = objective.replace(lambda node: node.is_Mul and node.has(log, log1p), _with_zero_logs)
        self.objective = objective + walls
        kinds = {"barrier": list(slacks), "strict": [slack for slack, is_closed in slacks.items() if not is_closed]}
        self.barriers = {kind: Add(*map(self.barrier, own)) for kind, own in kinds.items() if own}

    def computable(self, objective: Expr) -> Expr:
        names, facts = self.names, self.facts
        objective = through_zero(stabilise(objective, facts), [*names, *self.problem.model.constants], facts)
        objective = with_stirling(objective, names, facts)
        objective = with_zero_bases(gathered(objective, names, facts), names, facts)
        objective = self.conditioned(rounded(objective, self.widths))
        return gathered(with_open_logs(objective, names), [*names, *self.widths.values()], facts)

    def barrier(self, slack: Expr) -> Expr:
        """It weighs as much as the data do, so that a climb keeps well clear of it at first."""
        weight = 1 if varies(slack) else Add(*self.problem.densities)
        return weight * self.over_rows(barrier(slack))

    def prior(self) -> Expr:
        """The terms of the log-prior that hold iterated parameters alone, and no sum over the rows."""
        others = set(self.problem.parameters) - set(self.names)
        terms = [term for term in Add.make_args(self.problem.log_prior) if not term.has(Total)]
        return self.moved(
            Add(*(term for term in terms if depends_on(term, self.names) and not depends_on(term, others)))
        )

    def moved(self, expression: Basic) -> Basic:
        return self.conditioned(sheared(expression, self.intercepts))

    def over_rows(self, term: Expr) -> Expr:
        own = (sample.size for sample in self.problem.model.samples if depends_on(term, sample.columns))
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


def _with_zero_logs(product: Expr) -> Expr:
    logs, rest = split_factors(product, lambda factor: isinstance(factor, log | log1p))
    return product if 1 in (logs, rest) else TimesLog(rest, logs)
