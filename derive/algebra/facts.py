"""What a model lets one conclude about signs. Every answer is proved, or is "don't know"."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, permutations

from sympy import Abs, And, Basic, Eq, Expr, Gt, Max, Min, Mul, Not, Or, S, false, true
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from derive.algebra.forms import bounds_by_form, signs_by_form
from derive.algebra.rational import TooLarge
from derive.algebra.sign_proofs import ARGUMENTS
from derive.algebra.signs import ANY, MINUS, NOT_MINUS, NOT_PLUS, PLUS, ZERO, Signs, of_product, settled
from derive.domains import REALS, Domain
from derive.expressions import Indicator, Subsample
from derive.solution import Problem

# A limit on work, not on time, so that a model gets the same answer on every machine. It is a few seconds.
MOST_WORK = 40_000
SATISFYING = {">": PLUS, ">=": NOT_MINUS, "<": MINUS, "<=": NOT_PLUS, "==": ZERO, "!=": PLUS | MINUS}


class Facts:
    """Domains of names, and relations between them. A relation that holds a column is true of every row."""

    def __init__(
        self, domains: Mapping[Basic, Domain], relations: Iterable[Boolean] = (), label_counts: Collection[Expr] = ()
    ) -> None:
        self.domains, self.label_counts = domains, label_counts
        self.relations = tuple(part for relation in relations for part in And.make_args(relation) if part != true)
        self.work: Counter[str] = Counter()  # shared with the facts derived from these, so that a search can stop
        self._parent: Facts | None = None
        self._known: dict[Expr, Signs] = {}
        self._bounds: dict[Expr, Domain] = {}
        self.stated: dict[Expr, Signs] = {}
        for relation in filter(_compares_numbers, self.relations):
            difference = relation.lhs - relation.rhs
            self.stated[difference] = self.stated.get(difference, ANY) & SATISFYING[relation.rel_op]

    @classmethod
    def of(cls, problem: Problem) -> "Facts":
        return cls(problem.domains, problem.checks + problem.constraints, {*problem.model.label_counts.values()})

    def assuming(self, *relations: Boolean) -> "Facts":
        """These facts and some more. Whatever was proved without them is not proved again."""
        more = Facts(self.domains, self.relations + relations, self.label_counts)
        more._parent, more.work = self, self.work
        return more if len(more.relations) > len(self.relations) else self

    def within(self, domains: Mapping[Basic, Domain]) -> "Facts":
        """The same facts, with these domains in place of the present ones."""
        changed = Facts({**self.domains, **domains}, self.relations, self.label_counts)
        changed.work = self.work
        return self if changed.domains == self.domains else changed

    def is_positive(self, expression: Expr) -> bool:
        return self.signs(expression) <= PLUS

    def is_negative(self, expression: Expr) -> bool:
        return self.signs(expression) <= MINUS

    def is_nonnegative(self, expression: Expr) -> bool:
        return self.signs(expression) <= NOT_MINUS

    def is_nonpositive(self, expression: Expr) -> bool:
        return self.signs(expression) <= NOT_PLUS

    def decide(self, condition: Boolean) -> bool | None:
        """Whether the condition always holds, never holds, or neither is known."""
        return {true: True, false: False}.get(self.open_part(condition))

    def open_part(self, condition: Boolean) -> Boolean:
        """The condition without the parts that these facts decide."""
        if isinstance(condition, And | Or | Not):
            return condition.func(*map(self.open_part, condition.args))
        if not _compares_numbers(condition):
            return S(condition)
        signs, wanted = self.signs(condition.lhs - condition.rhs), SATISFYING[condition.rel_op]
        return true if signs <= wanted else false if not signs & wanted else condition

    def tidy(self, expression: Basic) -> Basic:
        """Resolve |·|, min, max and powers of powers wherever the signs are known."""
        if expression.is_Atom:
            return expression
        parts = [self.tidy(part) for part in expression.args]
        return self._resolved(expression if parts == list(expression.args) else expression.func(*parts))

    def _resolved(self, node: Basic) -> Basic:
        if isinstance(node, Abs):
            return Mul(*map(self._magnitude, Mul.make_args(node.args[0])))
        if isinstance(node, Min | Max):
            kept = list(node.args)
            beats = self.is_nonnegative if isinstance(node, Max) else self.is_nonpositive
            for part in node.args:
                if any(beats(other - part) for other in kept if other != part):
                    kept.remove(part)
            return node.func(*kept)
        if node.is_Pow and node.base.is_Pow and self.is_nonnegative(node.base.base):
            return node.base.base ** (node.base.exp * node.exp)
        return node

    def _magnitude(self, factor: Expr) -> Expr:
        return factor if self.is_nonnegative(factor) else -factor if self.is_nonpositive(factor) else Abs(factor)

    def signs(self, expression: Expr) -> Signs:
        """The signs that the expression may take, wherever it is defined."""
        expression = S(expression)
        if self._parent and settled(inherited := self._parent.signs(expression)):
            return inherited
        if expression not in self._known:
            self._known[expression] = ANY  # an argument in a circle proves nothing
            result = signs_by_form(self, expression) & self.stated.get(expression, ANY)
            result &= of_product([MINUS, self.stated.get(-expression, ANY)]) if self.stated else ANY
            for rule in ARGUMENTS if self.work.total() <= MOST_WORK else ():
                try:
                    result &= ANY if settled(result) else rule(self, expression)
                except TooLarge:
                    continue
            self._known[expression] = result
        return self._known[expression]

    def bounds(self, part: Expr) -> Domain:
        """An interval that holds a name, a statistic or a function's value."""
        if self._parent and (part in self.domains or signs_by_form(self, part) == signs_by_form(self._parent, part)):
            return self._parent.bounds(part)
        if part not in self._bounds:
            self._bounds[part] = bounds_by_form(self, part)
        return self._bounds[part]

    def forced_zeros(self) -> list[tuple[Expr, Expr]]:
        """The pairs (t, y) for which a relation says that t > 0 or y = 0."""
        options = (permutations(each.args) for each in self.relations if isinstance(each, Or) and len(each.args) == 2)
        return [
            (positive.lhs, zero.lhs)
            for positive, zero in chain.from_iterable(options)
            if isinstance(positive, Gt) and isinstance(zero, Eq) and positive.rhs == zero.rhs == 0
        ]

    def other_counts(self, count: Subsample) -> list[Subsample]:
        """The counts of a table's other outcomes. With this one, they add up to the sample size."""
        column, own = count.term.args
        outcomes = self.domains.get(column, REALS).outcomes if isinstance(count.term, Indicator) else ()
        return [
            Subsample(Indicator(column, other), count.size) for other in outcomes if other != own and own in outcomes
        ]


def _compares_numbers(condition: Boolean) -> bool:
    return isinstance(condition, Relational) and all(isinstance(s, Expr) and s.is_commutative for s in condition.args)
