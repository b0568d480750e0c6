"""The expectation of a function of one row, and of a polynomial in sums over the rows."""

from collections.abc import Iterable
from math import factorial

from sympy import Add, Dummy, Expr, Mul, S, StrictGreaterThan, Symbol
from sympy.logic.boolalg import Boolean
from sympy.utilities.iterables import multiset_partitions

from derive.algebra.facts import Facts
from derive.algebra.monotone import slack
from derive.algebra.rational import cancel, simplest
from derive.algebra.totals import raw_totals, total
from derive.expressions import Total
from derive.integrals.expectations import expectation
from derive.integrals.rules import Found
from derive.integrals.terms import polynomial
from derive.sampling.population import Population

HIGHEST_DEGREE = 4
MOST_PRODUCTS = 40


class NotFound(Exception):
    """No rule gives this expectation."""


class Expectations:
    """It gathers the conditions under which the expectations that it has found exist."""

    def __init__(self, population: Population) -> None:
        self.population, self.facts = population, population.facts
        self.conditions: tuple[Boolean, ...] = ()
        self._rows: dict[Expr, Expr] = {}

    def settled(self, found: Found | None) -> Expr:
        if found is None:
            raise NotFound
        for new in map(self._cleared, found.conditions):
            self.conditions = (*(old for old in self.conditions if not self._implies(new, old)), new)
        self.facts = self.facts.assuming(*found.conditions)
        return found.value

    def _cleared(self, condition: Boolean) -> Boolean:
        """1/(2σ²) > 1/(2n) as n > σ²."""
        if not isinstance(condition, StrictGreaterThan):
            return condition
        top, bottom = cancel(slack(condition)[0]).as_numer_denom()
        if bottom == 1 or not self.population.facts.is_positive(bottom):
            return condition
        taken = Add(*(-term for term in Add.make_args(top) if term.could_extract_minus_sign()))
        return StrictGreaterThan(top + taken, taken, evaluate=False)

    def _implies(self, stronger: Boolean, weaker: Boolean) -> bool:
        facts = self.population.facts
        if facts.assuming(stronger).decide(weaker):
            return True
        is_alike = isinstance(stronger, StrictGreaterThan) and isinstance(weaker, StrictGreaterThan)
        return is_alike and facts.is_nonnegative(slack(weaker)[0] - slack(stronger)[0])

    def of_row(self, function: Expr, size: Expr) -> Expr:
        """A covariate that has a law of its own is averaged over after what depends on it."""
        if function not in self._rows:
            value, statements = function, self.population.statements(size)
            for statement in statements * len(statements):
                value = self.settled(expectation(value, statement.subject, statement.law, self.facts))
            self._rows[function] = value
        return self._rows[function]

    def of_polynomial(self, estimator: Expr) -> Expr:
        opened = self.population.opened(estimator)
        names = {node: Dummy(real=True) for node in self.population.statistics(opened)}
        is_in_sums = all(map(self.population.is_plain_sum, names))
        products = _monomials(opened.xreplace(names), [*names.values()]) if is_in_sums else None
        if products is None or len(products) > MOST_PRODUCTS:
            raise NotFound
        terms = (
            weight * self._of_product([node for node, power in zip(names, powers, strict=True) for _ in range(power)])
            for powers, weight in products.items()
        )
        return Add(*terms)

    def _of_product(self, sums: list[Total]) -> Expr:
        """E[Π Sⱼ] is a sum over partitions of products of joint cumulants, and cumulants add over independent rows."""
        return Add(*(Mul(*map(self._cumulant, partition)) for partition in _partitions(sums)))

    def _cumulant(self, sums: list[Total]) -> Expr:
        (size, *others) = {node.size for node in sums}
        if others:
            return S.Zero
        shares = (
            (-1) ** (len(partition) - 1)
            * factorial(len(partition) - 1)
            * Mul(*(self.of_row(Mul(*(node.term for node in block)), size) for block in partition))
            for partition in _partitions(sums)
        )
        return raw_totals(total(simplest(Add(*shares)), size))


def _partitions(items: list[Total]) -> Iterable[list[list[Total]]]:
    if not items:
        return [[]]
    return ([[items[place] for place in block] for block in partition] for partition in multiset_partitions(len(items)))


def _monomials(expression: Expr, names: list[Symbol]) -> dict[tuple[int, ...], Expr] | None:
    """The weight of each product of powers of the names, if the expression is a polynomial of low degree in them."""
    found: dict[tuple[int, ...], Expr] = {(): expression}
    for name in names:
        rows = {powers: polynomial(weight, name, Facts({})) for powers, weight in found.items()}
        if None in rows.values():
            return None
        found = {
            (*powers, k): weight for powers, row in rows.items() for k, weight in enumerate(row or ()) if weight != 0
        }
    return found if all(sum(powers) <= HIGHEST_DEGREE for powers in found) else None
