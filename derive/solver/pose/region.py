"""The set to maximise over: each inequality of a model becomes the end of a domain, where it can."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from sympy import Abs, Add, And, Basic, Expr, Ge, Gt, Max, Min, Mul, Ne, ceiling, exp, floor, sqrt, true
from sympy.logic.boolalg import Boolean

from derive import printer
from derive.algebra.facts import Facts
from derive.algebra.monotone import Bound, isolate, slack
from derive.algebra.totals import depends_on
from derive.domains import REALS, Domain
from derive.errors import ModelError
from derive.expressions import Entry, varies

MOST_CORNERS = 5  # absolute values in one inequality; each doubles the number of its parts


def end_of(domain: Domain, side: int) -> Bound:
    return Bound(-1, domain.lower, domain.lower_closed) if side < 0 else Bound(1, domain.upper, domain.upper_closed)


def with_end(domain: Domain, end: Bound) -> Domain:
    """Between integers, a bound moves in to the nearest one."""
    value, closed = end.value, end.closed
    if domain.integer and value.is_Rational:
        inside = ceiling(value) if end.side < 0 else floor(value)
        value, closed = inside - end.side * (inside == value and not closed), True
    if end.side < 0:
        return replace(domain, lower=value, lower_closed=closed)
    return replace(domain, upper=value, upper_closed=closed)


def at_least_zero(expression: Expr, closed: bool) -> Boolean:
    return (Ge if closed else Gt)(expression, 0)


def as_relation(name: Expr, bound: Bound) -> Boolean:
    return at_least_zero(bound.side * (bound.value - name), bound.closed)


def is_inequality(condition: Basic) -> bool:
    return condition.is_Relational and condition.rel_op not in ("==", "!=")


def implies(tight: Bound, loose: Bound, facts: Facts) -> bool:
    """Whether one bound makes another on the same side needless."""
    if tight.value.is_infinite or loose.value.is_infinite:
        return bool(loose.value.is_infinite)
    margin = tight.side * (loose.value - tight.value)
    return facts.is_nonnegative(margin) if loose.closed or not tight.closed else facts.is_positive(margin)


def tightened(present: Bound, bound: Bound, facts: Facts) -> Bound | None:
    """One bound that says what both do. None if either may be the tighter and only one of them is closed."""
    if implies(bound, present, facts):
        return bound
    if bound.closed != present.closed:
        return None
    return replace(bound, value=(Max if bound.side < 0 else Min)(bound.value, present.value))


class Region:
    """Domains, and the relations that no domain can hold. `assumed` and `unproved` are as in a `Problem`."""

    def __init__(self, parameters: Collection[Basic], domains: dict[Basic, Domain]) -> None:
        self.parameters, self.domains = parameters, domains
        self.relations: list[Boolean] = []
        self.assumed: list[Boolean] = []
        self.unproved: list[Expr] = []
        self.facts = Facts(dict(domains))

    def set_domain(self, name: Basic, domain: Domain) -> None:
        self.domains[name] = domain
        alone = Facts(dict(self.domains))
        self.relations = [each for each in self.relations if _names(each) != [name] or not alone.decide(each)]
        self.facts = Facts(dict(self.domains), self.relations)

    def require(self, conditions: Iterable[Boolean]) -> None:
        """Conditions on one name go first, since their signs decide how the others are read."""
        pending = sorted((part for whole in conditions for part in parts_of(whole)), key=lambda c: len(_names(c)))
        left = [condition for condition in pending if not self._absorb(condition)]
        for condition in left:
            if not self._absorb(condition) and not self._absorb_factors(condition):
                self.relations.append(condition)
                self.facts = self.facts.assuming(condition)

    def _absorb(self, condition: Boolean) -> bool:
        # A condition on the data must be checked even if it follows from one on the parameters.
        plain = [relation for relation in self.relations if not depends_on(relation, self.parameters)]
        facts = (
            self.facts
            if depends_on(condition, self.parameters) or plain == self.relations
            else Facts(self.domains, plain)
        )
        decided = facts.decide(condition)
        if decided is False:
            raise ModelError(f"the model needs {printer.text(condition)}, which its other conditions rule out")
        name = None if decided else self._subject(condition)
        bound = isolate(condition, name, facts) if name is not None else None
        return bool(decided or (bound and self._narrow(name, bound, facts)))

    def _subject(self, condition: Boolean) -> Basic | None:
        """The one name that a condition can bound: a parameter by constants, or a column by other data."""
        names = _names(condition)
        unknown = [name for name in names if depends_on(name, self.parameters)]
        if unknown:
            alone = len(unknown) == 1 and not any(varies(name) for name in names if name not in unknown)
            return unknown[0] if alone else None
        columns = [name for name in names if varies(name)] or names
        return columns[0] if len(columns) == 1 else None

    def _narrow(self, name: Basic, bound: Bound, facts: Facts) -> bool:
        key = name.array if isinstance(name, Entry) else name
        domain = self.domains.get(key, REALS)
        end = tightened(end_of(domain, bound.side), bound, facts)
        if end is None or (end is not bound and key not in self.parameters):
            return False
        self.set_domain(key, with_end(domain, end))
        return True

    def _absorb_factors(self, condition: Boolean) -> bool:
        """A product that must be positive, such as a rate times an exposure, is read as positive factors."""
        if not is_inequality(condition):
            return False
        product, closed = slack(condition)
        if isinstance(power := 1 - product, exp) and not varies(power):
            product = -power.exp  # exp(−λv) ≤ 1 is λv ≥ 0
        factors = [factor.as_base_exp() for factor in Mul.make_args(product) if not self.facts.is_positive(factor)]
        if not (product.is_Mul or product.is_Pow) or any(base.is_number for base, _ in factors):
            return False
        if len(factors) > 1 and any(varies(base) and depends_on(base, self.parameters) for base, _ in factors):
            return False  # dᵢ(tᵢ − m) ≥ 0 binds only the rows with dᵢ = 1
        squared = [base for base, power in factors if power.is_even and not self.facts.is_nonnegative(base)]
        if squared and (closed or any(depends_on(base, self.parameters) for base in squared)):
            return False
        # A known factor of 0 would leave nothing to learn of the parameter that it multiplies.
        known = [base for base, _ in factors if not (varies(base) or depends_on(base, self.parameters))]
        strict = known if depends_on(product, self.parameters) else []
        self.require(
            Ne(base, 0)
            if base in squared
            else at_least_zero(base, closed and not (power.is_negative or base in strict))
            for base, power in factors
        )
        return True


def parts_of(condition: Boolean) -> list[Boolean]:
    """x ≤ min(a, b) is x ≤ a and x ≤ b."""
    if isinstance(condition, And) or condition is true:
        return [part for whole in condition.args for part in parts_of(whole)]
    if is_inequality(condition):
        for side, kind in ((condition.gts, Min), (condition.lts, Max)):
            if isinstance(side, kind):
                return [part for end in side.args for part in parts_of(condition.xreplace({side: end}))]
        if not varies(condition) and (sides := _both_signs(*slack(condition))):
            return [part for side in sides for part in parts_of(side)]
    return [condition]


def _both_signs(room: Expr, closed: bool) -> list[Boolean]:
    """|u| ≤ c as u ≤ c and −u ≤ c, which have no corner, and u² ≤ c likewise."""
    number, rest = room.as_coeff_Add()
    multiple, term = rest.as_coeff_Mul()
    if number > 0 > multiple and term.is_Pow and term.exp == 2:
        room = sqrt(-number / multiple) - Abs(term.base)
    terms = [term.as_coeff_Mul() for term in Add.make_args(room)]
    corners = [(multiple, term) for multiple, term in terms if multiple < 0 and isinstance(term, Abs)]
    if not 0 < len(corners) <= MOST_CORNERS:
        return []
    multiple, corner = corners[0]
    return [at_least_zero(room + multiple * (sign * corner.args[0] - corner), closed) for sign in (1, -1)]


def _names(condition: Basic) -> list[Basic]:
    entries = condition.atoms(Entry)
    inside = set().union(*(entry.free_symbols for entry in entries))
    return sorted(entries | (condition.free_symbols - inside), key=str)
