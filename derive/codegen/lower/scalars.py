"""Parameters that are single numbers: each one's cases in order, around at most one search."""

from collections.abc import Iterator, Sequence

from sympy import And, Basic, Eq, Expr, Not, Or, Symbol, false, nan, true
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.totals import depends_on
from derive.codegen.lower.curvature import Curvature
from derive.codegen.lower.guards import negation, shown
from derive.codegen.lower.loglik import scalar_loglik
from derive.codegen.lower.reasons import why_none
from derive.codegen.lower.scalar_search import lower_scalar_search
from derive.codegen.lower.scope import Lowering
from derive.codegen.nodes import Where
from derive.codegen.passes.polish import Narrow, rationalised, widened
from derive.codegen.passes.sharing import stable
from derive.codegen.program import Code, Item, Let, Note, Require
from derive.errors import DataError, NoEstimate
from derive.expressions import Statistic, varies
from derive.solution import Case, Check, Formula, Search


def lower_scalars(lowering: Lowering) -> None:
    writer, scope = Formulas(lowering), lowering.scope
    searched = writer.estimates()
    if lowering.problem.parameters:
        lowering.covariances.append(Curvature(lowering, writer.regular).covariance(searched))
    if not scope.is_bare and lowering.first:
        lowering.peak, lowering.loglik = scalar_loglik(lowering)


class Formulas:
    """Writes a plan of single numbers. A short program has its own way to `assign`, `require` and `find`."""

    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.scope, self.sums, self.facts = lowering, lowering.scope, lowering.sums, lowering.facts
        self.regular: dict[Basic, Boolean] = {}  # where each closed form is a root of the derivative
        self.refused: set[Boolean] = set()
        self.ties: list[tuple[Symbol, Case, Boolean, Expr]] = []

    def estimates(self) -> Code:
        """Assign every parameter, and give the places and the covariance of any that are searched for."""
        problem, plan, searched = self.lowering.problem, self.lowering.solution.plan, None
        self.sums.moving = ()
        for check in problem.checks:
            if check.has(Statistic) and not varies(check):
                self.check(check)
        for place, update in enumerate(plan):
            if isinstance(update, Check):
                self.check(update.condition)
            elif isinstance(update, Formula):
                self.cases(update)
            elif isinstance(update, Search):
                searched = self.search(update, [each for each in plan[place:] if isinstance(each, Formula)])
        for tie in self.ties:
            self.note_tie(*tie)
        return searched

    def search(self, update: Search, later: Sequence[Formula]) -> Code:
        """What would refuse a later formula anyway does so first, in its own words."""
        names = update.objective.parameters
        for formula in later:
            self.refusals(formula, [*names, *(each.parameter for each in later)])
        self.sums.moving = names
        searched = self.find(update)
        self.sums.moving = ()
        return searched

    def find(self, update: Search) -> Code:
        return lower_scalar_search(self.lowering, update)

    def assign(self, name: Symbol, value: Expr) -> None:
        """As a NumPy number, whatever the formula."""
        code = Item(value, ()) if isinstance(value, Where) else Narrow(value) if value.is_number else value
        self.scope.add(Let(name, code))

    def require(self, unless: Boolean, error: type, message: str) -> None:
        self.scope.add(Require(unless, error, message))

    def computable(self, formula: Basic) -> Basic:
        return stable(widened(rationalised(formula), self.sums.degree), self.facts)

    def refuse(self, condition: Boolean, error: type, message: str) -> None:
        where = self.sums.condition(condition)
        if where != false and where not in self.refused:
            self.refused.add(where)
            self.require(self.computable(where), error, message)

    def check(self, condition: Boolean) -> None:
        message = f"no value of the parameters allows these data, which would have to satisfy {shown(condition)}"
        self.refuse(negation(condition), DataError, message)

    def refusals(self, formula: Formula, unknown: Sequence[Basic] = ()) -> None:
        for case, applies in applicable(formula.cases, self.facts):
            if not case.exists and not depends_on(applies, unknown):
                self.refuse(applies, NoEstimate, why_none(self.lowering, formula.parameter, case, applies))

    def cases(self, formula: Formula) -> None:
        sums, name = self.sums, formula.parameter
        self.refusals(formula)
        cases = [(case, applies) for case, applies in applicable(formula.cases, self.facts) if case.exists]
        values = [sums.condition(case.value) for case, _ in cases]
        conditions = [sums.condition(case.when) for case, _ in cases[:-1]]
        code = self.computable(values[-1]) if values else nan
        for condition, value in reversed([*zip(conditions, values, strict=False)]):
            code = Where(self.computable(condition), self.computable(value), code)
        self.assign(name, code)
        if len(values) == 1:
            sums.found(name, sums.centred(cases[0][0].value))
        stationary = [true if len(cases) == 1 else applies for case, applies in cases if case.kind == "stationary"]
        self.regular[name] = sums.condition(Or(*stationary))
        for (case, applies), value in zip(cases, values, strict=True):
            self.ties.append((name, case, true if len(cases) == 1 else applies, value))

    def note_tie(self, parameter: Symbol, case: Case, applies: Boolean, value: Expr) -> None:
        if case.interval:
            low, high = map(self.sums.condition, case.interval)
        elif medians := [middle for middle in self.sums.medians if value.has(middle)]:
            low, high = (value.xreplace({medians[0]: end}) for end in self.sums.medians[medians[0]])
        else:
            return
        where = And(self.sums.condition(applies), negation(Eq(low, high, evaluate=False)))
        message = f"every {shown(parameter)} between {{}} and {{}} is a maximiser; the estimate is their midpoint"
        self.scope.add(Note(stable(where, self.facts), message, stable((low, high), self.facts)))


def applicable(cases: Sequence[Case], facts: Facts) -> Iterator[tuple[Case, Boolean]]:
    """Each case that can apply, with the whole condition for it: its own, and none of the earlier ones."""
    earlier: Boolean = false
    for case in cases:
        none_earlier = Not(earlier) if earlier in (true, false) else Not(earlier).to_nnf(simplify=False)
        if (applies := And(case.when, none_earlier)) != false:
            is_apart = case.when != true and facts.assuming(case.when).decide(earlier) is False
            yield case, case.when if is_apart else applies
        earlier = Or(earlier, case.when)
