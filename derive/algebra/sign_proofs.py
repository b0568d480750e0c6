"""Arguments for the sign of a sum whose terms differ in sign."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sympy import Abs, Add, Expr, Max, Min, Mul, S, log

from derive.algebra.forms import SIGNS_OF
from derive.algebra.rational import Ring, TooLarge, distribute, generators, size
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
)
from derive.domains import Domain
from derive.expressions import Greatest, Least, Mean, Statistic, Subsample, Total, varies

if TYPE_CHECKING:
    from derive.algebra.facts import Facts

MOST_GENERATORS = 14


def _by_bounds(facts: Facts, expression: Expr) -> Signs:
    """Bound each generator, and use the inequalities that share a generator with the expression."""
    for count in expression.atoms(Subsample):
        if count.size in generators(expression) and (others := facts.other_counts(count)):
            return facts.signs(_outside_statistics(expression, count.size, count + Add(*others)))
    facts.work["queries"] += size(expression) // 4
    parts = generators(expression)
    if len(parts) > MOST_GENERATORS:
        raise TooLarge
    relations = list(dict.fromkeys(_inequalities(facts, parts)))
    if not relations and (expression.is_Mul or expression.is_Pow):
        return ANY
    if not relations and parts == [expression] and (domain := facts.bounds(expression)) in SIGNS_OF:
        return SIGNS_OF[domain]
    ranges: dict[Expr, Domain] = {}
    pending = generators(expression, *(slack for slack, _ in relations))
    while pending:
        if (part := pending.pop()) not in ranges:
            ranges[part] = facts.bounds(part)
            pending += generators(*_finite_ends(ranges[part]))
    ends = [end for domain in ranges.values() for end in _finite_ends(domain)]
    ring = Ring(expression, *(slack for slack, _ in relations), *ends)
    eliminator = Eliminator(ring)
    for place, part in sorted(enumerate(ring.generators), key=lambda pair: -_depth(facts, pair[1])):
        domain, (lower, upper) = ranges.get(part) or facts.bounds(part), eliminator.infinite()
        eliminator.bounds[place] = (
            _end(facts, ring, domain.lower, domain.lower_closed) or lower,
            _end(facts, ring, domain.upper, domain.upper_closed) or upper,
        )
    for slack, may_vanish in relations:
        if end := _end(facts, ring, slack, may_vanish):
            eliminator.relations.append((end.top, may_vanish))
    top, bottom = map(eliminator.signs, ring.fraction(expression))
    facts.work["eliminations"] += 10 + MOST_ELIMINATIONS - eliminator.budget
    return of_product([top, bottom - ZERO])


def _depth(facts: Facts, part: Expr, seen: tuple[Expr, ...] = ()) -> int:
    """A generator goes before those that its bounds mention."""
    mentioned = generators(*_finite_ends(facts.bounds(part)))
    return 1 + max((_depth(facts, other, (*seen, part)) for other in mentioned if other not in seen), default=0)


def _end(facts: Facts, ring: Ring, end: Expr, is_closed: bool) -> End | None:
    if end.is_infinite:
        return None
    top, bottom = ring.fraction(end)
    signs = PLUS if bottom.is_one else facts.signs(ring.expression(bottom))
    return End(top, bottom, is_closed) if signs == PLUS else End(-top, -bottom, is_closed) if signs == MINUS else None


def _inequalities(facts: Facts, parts: list[Expr]) -> Iterator[tuple[Expr, bool]]:
    """Expressions known to be non-negative, each with whether it may be zero."""
    for difference, signs in facts.stated.items():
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
        elif isinstance(part, Subsample) and (others := facts.other_counts(part)):
            yield part + Add(*others) - 1, True
        elif isinstance(part, Abs) and len(parts) > 1:
            yield from ((part - part.args[0], True), (part + part.args[0], True))


def _by_rows(facts: Facts, expression: Expr) -> Signs:
    """A sum of totals is the total of one row's share: Σx − nθ = Σ(xᵢ − θ)."""
    sums = [part for part in generators(expression) if isinstance(part, Total | Mean)]
    if not expression.is_Add or varies(expression) or len({part.size for part in sums}) != 1:
        return ANY
    if len(sums) == 1 and sums[0].term in facts.domains and not _row_facts(facts, sums[0].term, expression):
        return ANY  # the bounds of the one sum have said all that the rows can
    shares = []
    for term in Add.make_args(distribute(expression)):
        held = [part for part in sums if part in generators(term)]
        if len(held) > 1 or (held and held[0] not in Mul.make_args(term)):
            return ANY
        for part in held:
            term *= part.term * (part.size if isinstance(part, Total) else 1) / part
        shares.append(term)
    return of_sum([facts.signs(Add(*shares))] * 2)


def _row_facts(facts: Facts, column: Expr, expression: Expr) -> bool:
    ends = _finite_ends(facts.bounds(column))
    return expression.has(Least, Greatest) or any(map(varies, (*ends, *facts.stated)))


def _by_logarithms(facts: Facts, expression: Expr) -> Signs:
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
    return of_product([facts.signs(scale), facts.signs(first.args[0] - second.args[0])])


def _by_squaring(facts: Facts, expression: Expr) -> Signs:
    """With r ≥ 0 a multiple of a root, r + b is positive if r² > b², and has the sign of r² − b² if b ≤ 0."""
    roots = [term for term in Add.make_args(expression) if any(map(_is_root, Mul.make_args(term)))]
    if not expression.is_Add or len(roots) != 1:
        return ANY
    if not facts.is_nonnegative(root := roots[0]):
        return of_product([MINUS, facts.signs(-expression)]) if facts.is_nonpositive(root) else ANY
    rest = expression - root
    squares = facts.signs(root**2 - rest**2)
    return squares if facts.is_nonpositive(rest) else squares | PLUS if squares <= NOT_MINUS else ANY


def _outside_statistics(expression: Expr, old: Expr, new: Expr) -> Expr:
    return expression.xreplace({node: node for node in expression.atoms(Statistic)} | {old: new})


def _is_root(factor: Expr) -> bool:
    return factor.is_Pow and factor.exp == S.Half


def _finite_ends(domain: Domain) -> list[Expr]:
    return [end for end in (domain.lower, domain.upper) if not end.is_infinite]


ARGUMENTS = (_by_bounds, _by_rows, _by_logarithms, _by_squaring)
