"""The body of one term of an objective over arrays, in the form that is differentiated."""

from collections.abc import Mapping, Sequence

from sympy import Add, Basic, Expr, S, Tuple, true

from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma
from derive.algebra.restating import picks
from derive.algebra.totals import depends_on
from derive.codegen.passes.gathering import through_zero, with_stirling
from derive.codegen.passes.sharing import stable
from derive.codegen.passes.zero_bases import with_zero_bases
from derive.domains import REALS, Domain
from derive.solution import Design, Objective, Term
from derive.solver.pose.predictors import holds_arrays


class TermBody:
    """Its `variables` are its predictors, and the parameters that it has `held` directly. Each has its `designs`.

    If it holds arrays whole, it has no predictors. The `nodes` are those of its columns that a quadrature moves.
    """

    def __init__(self, objective: Objective, term: Term, facts: Facts, nodes: Sequence[Basic] = ()) -> None:
        whole, self.blocks = Tuple(term.body, *term.support), {block.symbol: block for block in objective.blocks}
        self.held = [name for name in objective.parameters if depends_on(whole, [name])]
        self.has_whole_arrays = holds_arrays(whole, self.held)
        predictors = {each.name: each.designs for each in term.predictors}
        self.designs = predictors | {name: {name: Design()} for name in self.held}
        self.variables, self.nodes = [*self.designs], nodes
        domains = {name: self._domain(designs) for name, designs in predictors.items()}
        self.facts = facts.within(domains).assuming(*(each for each in term.support if each is not true))

    def _domain(self, designs: Mapping[Basic, Design]) -> Domain:
        """A picked entry has its block's range."""
        (name, design), *others = designs.items()
        domain = self.blocks[name].domain
        return REALS if others or design.column != 1 or picks(domain) else domain

    def computable(self, expression: Expr, has_constant: bool = True) -> tuple[Expr, Expr]:
        """In stable forms, and apart from any constant that the search can do without."""
        moving, constant = self._apart(as_loggamma(expression), has_constant)
        moving = through_zero(stable(moving, self.facts), self.held, self.facts)
        moving, more = self._apart(with_stirling(moving, self.variables, self.facts), has_constant)
        return with_zero_bases(moving, self.variables, self.facts), constant + more

    def _apart(self, expression: Expr, has_constant: bool) -> tuple[Expr, Expr]:
        moving = (*self.variables, *self.nodes)
        constant = Add(*(term for term in Add.make_args(expression) if not depends_on(term, moving)))
        return (expression - constant, constant) if has_constant else (expression, S.Zero)
