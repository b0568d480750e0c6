"""A normal form: rational in raw totals, logarithms of irreducible factors, exponentials of single terms, and roots.

It has the value of the expression wherever that is defined. So log(uv) may become log|u| + log|v| whatever the signs.
"""

from collections.abc import Callable, Mapping

from sympy import (
    Abs,
    Add,
    And,
    Basic,
    Expr,
    Integer,
    Max,
    Min,
    Mul,
    Or,
    Piecewise,
    Pow,
    S,
    exp,
    factorint,
    gamma,
    log,
    ordered,
)
from sympy.core.relational import Relational

from derive.algebra.definitions import DEFINITIONS, entry_of, magnitude
from derive.algebra.factors import factorise, is_zero, proper_terms
from derive.algebra.facts import Facts
from derive.algebra.rational import cancel, distribute, generators
from derive.algebra.totals import split_factors
from derive.domains import REALS
from derive.expressions import (
    Across,
    AcrossProduct,
    Column,
    Entry,
    Greatest,
    Group,
    Indicator,
    Label,
    Least,
    Median,
    Phi,
    Product,
    Statistic,
    Subsample,
    Total,
    row_columns,
    symbol,
    varies,
)

MOST_OUTCOMES = 8
LARGEST_SHIFT = 100
LARGEST_FACTORIAL = 200


class Undecided(Exception):
    """The form depends on the sign of `args[0]`, which the facts leave open."""


class Vacuous(Exception):
    """Under these signs the expression takes the root of a negative number, so there is nothing to prove."""


def in_row(term: Expr, values: Mapping[Basic, Basic]) -> Expr:
    """The term with values for its columns. Those inside a nested statistic stay."""
    return term.xreplace({**{inner: inner for inner in term.atoms(Statistic)}, **values})


def _solved_for_a_statistic(zero: Expr) -> dict[Basic, Expr]:
    """The value that one of its statistics must have, if it is a line in that."""
    for node in ordered(zero.atoms(Statistic) & {*generators(zero)}):
        weight = zero.coeff(node)
        if weight.is_number and weight != 0 and not (rest := zero - weight * node).has(node):
            return {node: -rest / weight}
    return {}


class Normaliser:
    """Rewrites under `facts` and the `signs` that the present case assumes of some factors."""

    def __init__(self, facts: Facts, signs: Mapping[Expr, int]) -> None:
        self.facts, self.signs = facts, signs
        self._forms: dict[Basic, Basic] = {}
        self._tied = next(filter(None, (_solved_for_a_statistic(each) for each in signs if signs[each] == 0)), {})

    def __call__(self, node: Basic) -> Basic:
        if node.is_Atom or node.is_Matrix:
            return node
        if node not in self._forms:
            self._forms[node] = self._rewrite(node)
        return self._forms[node]

    def _rewrite(self, node: Basic) -> Basic:
        if type(node) in DEFINITIONS:
            return self(DEFINITIONS[type(node)](*node.args))
        if node.is_Add or node.is_Mul:
            return node.func(*map(self, node.args))
        if node.is_Pow:
            return self._power(*node.args)
        if isinstance(node, Product | AcrossProduct):
            term = node.term.xreplace({cases: self(cases) for cases in node.term.atoms(Piecewise)})
            return self._exp(self._log(node)) if self.facts.is_nonnegative(term) else node
        if isinstance(node, Statistic):
            return self._statistic(node).xreplace(self._tied)
        if isinstance(node, Across):
            return self._across(node)
        if isinstance(node, Entry) and (opened := entry_of(*node.args)) != node:
            return self(opened)
        if isinstance(node, Indicator):
            fixed = all(part.is_number or isinstance(part, Label) for part in node.args)
            return Integer(node.args[0] == node.args[1]) if fixed else node
        if isinstance(node, Piecewise):
            return next((self(value) for value, when in node.args if self._decide(when)), node)
        rules = {log: self._log, exp: self._exp, Abs: self._abs, gamma: self._gamma, Phi: self._phi}
        if type(node) in rules:
            return rules[type(node)](node.args[0])
        if not node.is_Function or not all(isinstance(part, Expr) for part in node.args):
            return node
        return node.func(*(distribute(cancel(self(part))) for part in node.args))

    def _decide(self, condition: Basic) -> bool:
        # What is true of every row is true of the extreme ones.
        in_rows = condition.xreplace({each: each.term for each in condition.atoms(Least, Greatest)})
        if all(len(part.atoms(Least, Greatest)) < 2 for part in And.make_args(condition)) and self.facts.decide(
            in_rows
        ):
            return True
        if (known := self.facts.decide(condition)) is not None:
            return known
        if isinstance(condition, And | Or):
            return (all if isinstance(condition, And) else any)(map(self._decide, condition.args))
        if not isinstance(condition, Relational) or varies(condition):
            raise Undecided(None)
        number, factors = factorise(self(condition.lhs - condition.rhs))
        signs = (self._strict_sign(factor) ** power for factor, power in factors.items())
        return bool(condition.func(Mul(number, *signs), 0))

    def _strict_sign(self, factor: Expr) -> Integer:
        if factor not in self.signs and not self.facts.is_positive(factor):
            raise Undecided(factor)
        return Integer(self.signs.get(factor, 1))

    def _sign(self, factor: Expr) -> int | None:
        """+1 or −1; None for a factor whose sign may differ from row to row."""
        if factor in self.signs:
            return self.signs[factor]
        if self.facts.is_nonnegative(factor):
            return 1
        if self.facts.is_nonpositive(factor):
            return -1
        if varies(factor):
            return None
        for way in (1, -1):
            if any(self._is_beyond(way * factor, direction * assumed) for assumed, direction in self.signs.items()):
                return way
        if (
            factor.is_Add
            and factor.has(exp)
            and len(factor.args) == 2
            and (sign := self._sign_by_logarithms(*factor.args))
        ):
            return sign
        raise Undecided(factor)

    def _sign_by_logarithms(self, first: Expr, second: Expr) -> int | None:
        """eᵘ − eᵛ has the sign of u − v."""
        larger, smaller = (second, -first) if first.could_extract_minus_sign() else (first, -second)
        if not (self.facts.is_positive(larger) and self.facts.is_positive(smaller)):
            return None
        number, factors = factorise(self._log(larger) - self._log(smaller))
        signs = [self._sign(factor) for factor, power in factors.items() if power % 2]
        return None if None in signs else 1 if Mul(number, *signs) > 0 else -1

    def _is_beyond(self, factor: Expr, nonnegative: Expr) -> bool:
        """Whether it is a non-negative multiple of what is non-negative, and something non-negative besides."""
        shared = (part for part in generators(nonnegative) if factor.coeff(part) and nonnegative.coeff(part))
        ratios = (factor.coeff(part) / nonnegative.coeff(part) for part in shared)
        return any(
            all(map(self.facts.is_nonnegative, (ratio, cancel(factor - ratio * nonnegative)))) for ratio in ratios
        )

    def _size_of(self, factor: Expr, power: Expr) -> Expr:
        """|factor|^power."""
        if power.is_even:
            return factor**power
        direction = self._sign(factor)
        return (magnitude(factor) if direction is None else direction * factor) ** power

    def _abs(self, inner: Expr) -> Expr:
        number, factors = factorise(self(inner))
        return Mul(abs(number), *(self._size_of(factor, Integer(power)) for factor, power in factors.items()))

    def _power(self, base: Expr, exponent: Expr) -> Expr:
        if (exponent := self(exponent)).is_Integer:
            return self(base) ** exponent
        if not exponent.is_Rational and not self.facts.is_nonnegative(base):
            power = cancel(self(base)) ** exponent  # it may be a whole number, and the power negative
            return S.Zero if is_zero(self(base)) and self.facts.is_positive(exponent) else power
        if exponent.is_Rational:
            number, factors = factorise(self(base))
            signs = [self._sign(factor) for factor, power in factors.items() if power % 2]
            if None not in signs and Mul(number, *signs) < 0:
                raise Vacuous
        return S.Zero if is_zero(self(base)) else self._exp(exponent * self._log(base))

    def _log(self, inner: Expr) -> Expr:
        if inner.is_Mul:
            return Add(*map(self._log, inner.args))
        if inner.is_Pow or isinstance(inner, exp):
            base, exponent = inner.as_base_exp()
            return self(exponent) * self._log(base)
        if isinstance(inner, Abs | Group):
            return self._log(inner.args[0])
        if isinstance(inner, Product | AcrossProduct):
            summed = Total if isinstance(inner, Product) else Across
            return self(summed(log(inner.term, evaluate=False), *inner.args[1:]))
        if inner.is_Rational:
            parts = [(factorint(abs(inner.p), limit=2000), 1), (factorint(inner.q, limit=2000), -1)]
            return Add(*(way * power * log(prime) for primes, way in parts for prime, power in primes.items()))
        if inner is S.Exp1:
            return S.One
        if inner.is_Function and self(inner).is_Mul:  # already in factors, which are best not multiplied out
            return self._log(self(inner))
        number, factors = factorise(self(inner))
        return Add(self._log(number), *(power * self._log_of_factor(factor) for factor, power in factors.items()))

    def _log_of_factor(self, factor: Expr) -> Expr:
        if factor.is_Pow or factor is S.Exp1 or isinstance(factor, exp | Abs):
            return self._log(factor)
        return log(magnitude(factor), evaluate=False)

    def _exp(self, exponent: Expr) -> Expr:
        factors = []
        for term in Add.make_args(Add(*proper_terms(self(exponent), lambda part: not part.is_number))):
            power, rest = term.as_coeff_Mul()
            if isinstance(rest, log):
                inner = rest.args[0]
                factors.append(self._size_of(inner.args[0], power) if isinstance(inner, Abs) else inner**power)
            else:
                factors.append(exp(term, evaluate=term.is_number))
        return Mul(*factors)

    def _gamma(self, inner: Expr) -> Expr:
        """Γ(z + 1) = zΓ(z) brings the number in the argument into (0, 1]."""
        inner = distribute(cancel(self(inner)))
        shift = inner.as_coeff_Add()[0].ceiling() - 1
        if inner.is_number or abs(shift) > LARGEST_SHIFT:
            return gamma(inner, evaluate=not inner.is_Rational or abs(inner) < LARGEST_FACTORIAL)
        start = inner - shift
        return gamma(start) * Mul(*(start + k for k in range(shift))) / Mul(*(inner + k for k in range(-shift)))

    def _phi(self, inner: Expr) -> Expr:
        inner = distribute(cancel(self(inner)))
        return 1 - Phi(-inner) if inner.could_extract_minus_sign() else Phi(inner)

    def _statistic(self, node: Statistic) -> Expr:
        if isinstance(node, Total):
            term, size = node.args
            term, size = (term * size.term, size.size) if isinstance(size, Subsample) else (term, size)
            return self._summed(self._interpolated(term), varies, lambda inner: Total(inner, size), size)
        return self._order_statistic(node)

    def _across(self, node: Across) -> Expr:
        # One name for the index, other than that of any sum nested in this one.
        index = symbol(f"index {len(node.term.atoms(Across, AcrossProduct))}")
        term = node.term.xreplace({node.index: index})
        shares = {count.term for count in term.atoms(Subsample) if isinstance(count.term, Entry)}

        def whole(inner: Expr) -> Expr:
            """Each row has just one of the K labels, or shares in them that add up to 1."""
            if isinstance(inner, Total) and node.length in self.facts.label_counts:
                picked, rest = split_factors(inner.term, lambda part: part.has(index))
                if picked in shares or (isinstance(picked, Indicator) and picked.args[1] == index):
                    return self(Total(rest, inner.size))
            return Across(inner, index, node.length)

        return self._summed(term, lambda part: part.has(index), whole, node.length)

    def _summed(self, term: Expr, moves: Callable[[Expr], bool], whole: Callable[[Expr], Expr], count: Expr) -> Expr:
        sums = []
        for part in Add.make_args(distribute(self(term))):
            inside, outside = split_factors(part, moves)
            for piece in [inside] if inside.is_Atom else proper_terms(inside, moves):
                moving, fixed = split_factors(piece, moves)
                sums.append(outside * fixed * (count if moving == 1 else whole(moving)))
        return Add(*sums)

    def _interpolated(self, term: Expr) -> Expr:
        """On a finite support f(x) = Σᵥ f(v)·1[x = v], and for numbers that indicator is a polynomial in x."""
        for column in sorted(row_columns(term), key=str):
            outcomes = self._outcomes(column)
            values = [in_row(term, {column: outcome}) for outcome in outcomes]
            if values and not any(value.has(S.NaN, S.ComplexInfinity) for value in values):
                if all(outcome.is_number for outcome in outcomes):
                    picks = [Mul(*((column - u) / (v - u) for u in outcomes if u != v)) for v in outcomes]
                else:
                    picks = [Indicator(column, outcome) for outcome in outcomes[1:]]
                    picks.insert(0, 1 - Add(*picks))
                term = Add(*(pick * value for pick, value in zip(picks, values, strict=True)))
        return term

    def _outcomes(self, column: Basic) -> tuple[Basic, ...]:
        domain = self.facts.domains.get(column, REALS) if isinstance(column, Column) else REALS
        lower, upper = domain.lower, domain.upper
        if domain.integer and lower.is_Integer and upper.is_Integer and upper - lower < MOST_OUTCOMES:
            return domain.outcomes or tuple(
                map(Integer, range(lower + (not domain.lower_closed), upper + domain.upper_closed))
            )
        return domain.outcomes if len(domain.outcomes) <= MOST_OUTCOMES else ()

    def _order_statistic(self, node: Statistic) -> Expr:
        """A monotone function passes through min and max, and a linear one through the median."""
        term, rest = self.facts.tidy(node.term), node.args[1:]
        if isinstance(node, Greatest) and isinstance(term, Abs):
            return self(DEFINITIONS[Max](Greatest(term.args[0], *rest), -Least(term.args[0], *rest)))
        if isinstance(node, Greatest) and term.is_Pow and term.exp == 2:
            return self(Greatest(magnitude(term.base), *rest)) ** 2
        column, *others = row_columns(term) or [None]
        if column is None:
            return self(term)
        if not others and isinstance(column, Column) and term != column and not term.has(Abs, Min, Max, Indicator):
            derivative = term.diff(column)
            unbroken = all(self._keeps_sign(power.base) for power in term.atoms(Pow) if power.exp != 2)
            if unbroken and self._keeps_sign(derivative) and not (isinstance(node, Median) and varies(derivative)):
                opposite = {Least: Greatest, Greatest: Least, Median: Median}[type(node)]
                kind = type(node) if self.facts.is_nonnegative(derivative) else opposite
                return self(in_row(term, {column: kind(column, *rest)}))
        return node.func(cancel(self(term)), *rest)

    def _keeps_sign(self, expression: Expr) -> bool:
        return self.facts.is_nonnegative(expression) or self.facts.is_nonpositive(expression)
