"""What a model lets one conclude about signs. Every answer is proved, or is "don't know"."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from sympy import (
    Abs,
    Add,
    And,
    Basic,
    Expr,
    Integral,
    Max,
    Min,
    Mul,
    Not,
    Or,
    S,
    Sum,
    atan,
    besseli,
    beta,
    betainc_regularized,
    binomial,
    cos,
    cosh,
    exp,
    factorial,
    false,
    gamma,
    log,
    lowergamma,
    oo,
    polygamma,
    sign,
    sin,
    true,
    uppergamma,
    zeta,
)
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from derive.algebra.rational import Ring, TooLarge, distribute, generators
from derive.algebra.signs import (
    ANY,
    MINUS,
    MOST_ELIMINATIONS,
    NOT_MINUS,
    NOT_PLUS,
    PLUS,
    ZERO,
    Eliminator,
    End,
    Signs,
    of_product,
    of_sum,
    settled,
)
from derive.domains import NON_NEGATIVE, OPEN_UNIT, POSITIVE, PROBABILITY, REALS, Domain, closed
from derive.expressions import (
    Across,
    AcrossProduct,
    Entry,
    Greatest,
    Group,
    Hat,
    Indicator,
    Least,
    Logistic,
    Mean,
    Phi,
    Product,
    Statistic,
    Subsample,
    Total,
    varies,
)
from derive.solution import Problem

MOST_GENERATORS = 14
SATISFYING = {">": PLUS, ">=": NOT_MINUS, "<": MINUS, "<=": NOT_PLUS, "==": ZERO, "!=": PLUS | MINUS}
RANGES = {
    (Logistic, Phi): OPEN_UNIT,
    (Indicator, betainc_regularized): PROBABILITY,
    (sin, cos): closed(-1, 1),
    (cosh,): closed(1, oo),
    (factorial, lowergamma, uppergamma): POSITIVE,
    (binomial,): NON_NEGATIVE,
}
POSITIVE_WHERE_ARGUMENT_IS = (gamma, beta, besseli, zeta)
BY_SIGN = {
    PLUS: POSITIVE,
    NOT_MINUS: NON_NEGATIVE,
    MINUS: Domain(upper=S.Zero),
    NOT_PLUS: closed(-oo, 0),
    ZERO: closed(0, 0),
}
SIGNS_OF = {REALS: ANY, **{domain: signs for signs, domain in BY_SIGN.items()}}


class Facts:
    """Domains of names, and relations between them. A relation that holds a column is true of every row."""

    def __init__(self, domains: Mapping[Basic, Domain], relations: Iterable[Boolean] = ()) -> None:
        self.domains = domains
        self.relations = tuple(part for relation in relations for part in And.make_args(relation) if part != true)
        self.work: Counter[str] = Counter()  # shared with the facts derived from these, so that a search can stop
        self._parent: Facts | None = None
        self._known: dict[Expr, Signs] = {}
        self._bounds: dict[Expr, Domain] = {}
        self._stated: dict[Expr, Signs] = {}
        for relation in filter(_compares_numbers, self.relations):
            difference = relation.lhs - relation.rhs
            self._stated[difference] = self._stated.get(difference, ANY) & SATISFYING[relation.rel_op]

    @classmethod
    def of(cls, problem: Problem) -> "Facts":
        return cls(problem.domains, problem.checks + problem.constraints)

    def assuming(self, *relations: Boolean) -> "Facts":
        """These facts and some more. Whatever was proved without them is not proved again."""
        more = Facts(self.domains, self.relations + relations)
        more._parent, more.work = self, self.work
        return more if len(more.relations) > len(self.relations) else self

    def within(self, domains: Mapping[Basic, Domain]) -> "Facts":
        """The same facts, with these domains in place of the present ones."""
        changed = Facts({**self.domains, **domains}, self.relations)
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
            result = self._by_form(expression) & self._stated.get(expression, ANY)
            result &= of_product([MINUS, self._stated.get(-expression, ANY)]) if self._stated else ANY
            for rule in (self._by_bounds, self._by_rows, self._by_logarithms, self._by_squaring):
                try:
                    result &= ANY if settled(result) else rule(expression)
                except TooLarge:
                    continue
            self._known[expression] = result
        return self._known[expression]

    def _by_form(self, node: Expr) -> Signs:
        if node.is_number and not node.has(Logistic, Phi):
            return PLUS if node.is_extended_positive else MINUS if node.is_extended_negative else _zero_or_any(node)
        if node.is_Add:
            return of_sum(map(self.signs, node.args))
        if node.is_Mul:
            return of_product(map(self.signs, node.args))
        if node.is_Pow or isinstance(node, exp):
            return self._of_power(*node.as_base_exp())
        if isinstance(node, log):
            return self.signs(node.args[0] - 1)
        if isinstance(node, Abs):
            return Signs(map(abs, self.signs(node.args[0])))
        if isinstance(node, Min | Max):
            pick, (first, *rest) = min if isinstance(node, Min) else max, map(self.signs, node.args)
            for signs in rest:
                first = Signs(pick(a, b) for a in first for b in signs)
            return first
        if isinstance(node, Product | AcrossProduct):
            return self.signs(node.term) if self.is_nonnegative(node.term) else ANY
        if isinstance(node, Statistic | Across):
            return of_sum([self.signs(node.term)] * 2)
        if isinstance(node, Group | Hat | sign | atan):
            return self.signs(node.args[0])
        if isinstance(node, Integral | Sum):
            return self._of_integral(node)
        if isinstance(node, POSITIVE_WHERE_ARGUMENT_IS):
            arguments = node.args[1:] if isinstance(node, besseli) else node.args
            return PLUS if all(map(self.is_positive, arguments)) else ANY
        if isinstance(node, polygamma) and node.args[0].is_positive and self.is_positive(node.args[1]):
            return PLUS if node.args[0].is_odd else MINUS
        return ANY

    def _of_power(self, base: Expr, exponent: Expr) -> Signs:
        signs = self.signs(base)
        if exponent.is_Integer:
            signs = signs if exponent.is_odd else Signs(map(abs, signs))
        elif not exponent.is_Rational and not signs <= NOT_MINUS:
            return ANY  # the exponent may be a whole number
        else:
            signs = (signs & NOT_MINUS) | (Signs() if exponent.is_Rational else PLUS)
        return (signs - ZERO if exponent.is_negative else signs) or ANY

    def _of_integral(self, node: Integral | Sum) -> Signs:
        (variable, lower, upper), *others = node.limits
        inside = self.within({variable: closed(lower, upper) if isinstance(node, Sum) else Domain(lower, upper)})
        return NOT_MINUS if not others and inside.is_nonnegative(node.function) else ANY

    def bounds(self, part: Expr) -> Domain:
        """An interval that holds a name, a statistic or a function's value."""
        if self._parent and (part in self.domains or self._by_form(part) == self._parent._by_form(part)):
            return self._parent.bounds(part)
        if part not in self._bounds:
            self._bounds[part] = self._find_bounds(part)
        return self._bounds[part]

    def _find_bounds(self, part: Expr) -> Domain:
        if (name := part.array if isinstance(part, Entry) else part) in self.domains:
            domain = self.domains[name]
            numeric = domain.outcomes and all(outcome.is_number for outcome in domain.outcomes)
            return closed(min(domain.outcomes), max(domain.outcomes)) if numeric else domain
        if isinstance(part, Hat | Group) and part.args[0].is_Atom:
            return self.bounds(part.args[0])
        if isinstance(part, Subsample):
            return replace(NON_NEGATIVE, integer=isinstance(part.term, Indicator))
        if isinstance(part, Abs) and part.args[0] in self.domains:
            inner = self.bounds(part.args[0])
            if inner.lower.is_number and inner.upper.is_number:
                return closed(0, Max(-inner.lower, inner.upper), integer=inner.integer)
        if isinstance(part, Statistic) and not isinstance(part, Product) and generators(part.term) == [part.term]:
            rows = self.bounds(part.term)
            if not varies(rows.lower) and not varies(rows.upper):
                count = part.size if isinstance(part, Total) else 1
                lower, upper = (end if end.is_infinite else count * end for end in (rows.lower, rows.upper))
                return replace(rows, lower=lower, upper=upper)
        for kinds, domain in RANGES.items():
            if isinstance(part, kinds):
                return domain
        return self._bounds_by_sign(part)

    def _bounds_by_sign(self, part: Expr) -> Domain:
        signs = self._by_form(part)
        if signs == PLUS and isinstance(part, polygamma) and part.args[0] == 1:
            return Domain(lower=1 / part.args[1])  # Σ 1/(a + k)² exceeds ∫ dt/(a + t)²
        if signs <= NOT_MINUS and (part.is_Pow or isinstance(part, exp)):
            base, exponent = part.as_base_exp()
            growth = of_product([self.signs(base - 1), self.signs(exponent)])
            if growth <= NOT_MINUS:
                return Domain(S.One, oo, 0 in growth)
            if growth <= NOT_PLUS:
                return Domain(S.Zero, S.One, 0 in signs, 0 in growth)
        return BY_SIGN.get(signs, REALS)

    def _by_bounds(self, expression: Expr) -> Signs:
        """Bound each generator, and use the inequalities that share a generator with the expression."""
        for count in expression.atoms(Subsample):
            if count.size in generators(expression) and (others := self.other_counts(count)):
                return self.signs(_outside_statistics(expression, count.size, count + Add(*others)))
        parts = generators(expression)
        if len(parts) > MOST_GENERATORS:
            raise TooLarge
        relations = list(dict.fromkeys(self._inequalities(parts)))
        if not relations and (expression.is_Mul or expression.is_Pow):
            return ANY
        if not relations and parts == [expression] and (domain := self.bounds(expression)) in SIGNS_OF:
            return SIGNS_OF[domain]
        ranges: dict[Expr, Domain] = {}
        pending = generators(expression, *(slack for slack, _ in relations))
        while pending:
            if (part := pending.pop()) not in ranges:
                ranges[part] = self.bounds(part)
                pending += generators(*_finite_ends(ranges[part]))
        ends = [end for domain in ranges.values() for end in _finite_ends(domain)]
        ring = Ring(expression, *(slack for slack, _ in relations), *ends)
        eliminator = Eliminator(ring)
        for place, part in sorted(enumerate(ring.generators), key=lambda pair: -self._depth(pair[1])):
            domain, (lower, upper) = ranges.get(part) or self.bounds(part), eliminator.infinite()
            eliminator.bounds[place] = (
                self._end(ring, domain.lower, domain.lower_closed) or lower,
                self._end(ring, domain.upper, domain.upper_closed) or upper,
            )
        for slack, may_vanish in relations:
            if end := self._end(ring, slack, may_vanish):
                eliminator.relations.append((end.top, may_vanish))
        top, bottom = map(eliminator.signs, ring.fraction(expression))
        self.work["eliminations"] += 10 + MOST_ELIMINATIONS - eliminator.budget
        return of_product([top, bottom - ZERO])

    def _depth(self, part: Expr, seen: tuple[Expr, ...] = ()) -> int:
        """A generator goes before those that its bounds mention."""
        mentioned = generators(*_finite_ends(self.bounds(part)))
        return 1 + max((self._depth(other, (*seen, part)) for other in mentioned if other not in seen), default=0)

    def _end(self, ring: Ring, end: Expr, is_closed: bool) -> End | None:
        if end.is_infinite:
            return None
        top, bottom = ring.fraction(end)
        signs = PLUS if bottom.is_one else self.signs(ring.expression(bottom))
        return (
            End(top, bottom, is_closed) if signs == PLUS else End(-top, -bottom, is_closed) if signs == MINUS else None
        )

    def _inequalities(self, parts: list[Expr]) -> Iterator[tuple[Expr, bool]]:
        """Expressions known to be non-negative, each with whether it may be zero."""
        for difference, signs in self._stated.items():
            if signs != PLUS | MINUS and any(part in parts for part in generators(difference)):
                if signs <= NOT_MINUS:
                    yield difference, 0 in signs
                if signs <= NOT_PLUS:
                    yield -difference, 0 in signs
        for part in parts:
            outward = 1 if isinstance(part, Max | Greatest | Abs) else -1
            if isinstance(part, Min | Max):
                yield from ((outward * (part - inner), True) for inner in part.args)
            elif isinstance(part, Least | Greatest):
                yield outward * (part - part.term), True
            elif isinstance(part, Subsample) and (others := self.other_counts(part)):
                yield part + Add(*others) - 1, True
            elif isinstance(part, Abs) and len(parts) > 1:
                yield from ((part - part.args[0], True), (part + part.args[0], True))

    def other_counts(self, count: Subsample) -> list[Subsample]:
        """The counts of a table's other outcomes. With this one, they add up to the sample size."""
        column, own = count.term.args
        outcomes = self.domains.get(column, REALS).outcomes if isinstance(count.term, Indicator) else ()
        return [
            Subsample(Indicator(column, other), count.size) for other in outcomes if other != own and own in outcomes
        ]

    def _by_rows(self, expression: Expr) -> Signs:
        """A sum of totals is the total of one row's share: Σx − nθ = Σ(xᵢ − θ)."""
        sums = [part for part in generators(expression) if isinstance(part, Total | Mean)]
        if not expression.is_Add or varies(expression) or len({part.size for part in sums}) != 1:
            return ANY
        shares = []
        for term in Add.make_args(distribute(expression)):
            held = [part for part in sums if part in generators(term)]
            if len(held) > 1 or (held and held[0] not in Mul.make_args(term)):
                return ANY
            for part in held:
                term *= part.term * (part.size if isinstance(part, Total) else 1) / part
            shares.append(term)
        return of_sum([self.signs(Add(*shares))] * 2)

    def _by_logarithms(self, expression: Expr) -> Signs:
        """c·(log a − log b) has the sign of c·(a − b)."""
        logarithms = [part for part in generators(expression) if isinstance(part, log)]
        if not expression.is_Add or len(logarithms) != 2:
            return ANY
        (first, second), ring = logarithms, Ring(expression)
        top, bottom = ring.fraction(expression)
        multiple, remainder = divmod(top, ring.fraction(first - second)[0])
        if remainder:
            return ANY
        scale = ring.expression(multiple) / ring.expression(bottom)
        return of_product([self.signs(scale), self.signs(first.args[0] - second.args[0])])

    def _by_squaring(self, expression: Expr) -> Signs:
        """With r ≥ 0 a multiple of a root, r + b is positive if r² > b², and has the sign of r² − b² if b ≤ 0."""
        roots = [term for term in Add.make_args(expression) if any(map(_is_root, Mul.make_args(term)))]
        if not expression.is_Add or len(roots) != 1:
            return ANY
        if not self.is_nonnegative(root := roots[0]):
            return of_product([MINUS, self.signs(-expression)]) if self.is_nonpositive(root) else ANY
        rest = expression - root
        squares = self.signs(root**2 - rest**2)
        return squares if self.is_nonpositive(rest) else squares | PLUS if squares <= NOT_MINUS else ANY


def _compares_numbers(condition: Boolean) -> bool:
    return isinstance(condition, Relational) and all(isinstance(s, Expr) and s.is_commutative for s in condition.args)


def _outside_statistics(expression: Expr, old: Expr, new: Expr) -> Expr:
    return expression.xreplace({node: node for node in expression.atoms(Statistic)} | {old: new})


def _is_root(factor: Expr) -> bool:
    return factor.is_Pow and factor.exp == S.Half


def _zero_or_any(number: Expr) -> Signs:
    return ZERO if number.is_zero else ANY


def _finite_ends(domain: Domain) -> list[Expr]:
    return [end for end in (domain.lower, domain.upper) if not end.is_infinite]
