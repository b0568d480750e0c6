import pytest
from sympy import Abs, Max, Min, Rational, S, binomial, exp, factorial, gamma, log, loggamma, pi, sign, sqrt

from derive.algebra.equality import provably_equal, vanishes_with
from derive.algebra.facts import Facts
from derive.domains import BINARY, COUNTS, OPEN_UNIT, POSITIVE, POSITIVE_INTEGERS, Domain
from derive.expressions import (
    Column,
    Greatest,
    Indicator,
    Label,
    Least,
    Logistic,
    Mean,
    Median,
    Product,
    Total,
    symbol,
)

n, a, b, p, mu = map(symbol, ("n", "a", "b", "p", "mu"))
real, size, coin, count, three, word = map(Column, ("x", "t", "d", "c", "g", "w"))
A, B = Label("A"), Label("B")
FACTS = Facts(
    {
        n: POSITIVE_INTEGERS,
        a: POSITIVE,
        b: POSITIVE,
        p: OPEN_UNIT,
        size: POSITIVE,
        coin: BINARY,
        count: COUNTS,
        three: Domain(outcomes=(S(0), S(1), S(2))),
        word: Domain(outcomes=(A, B)),
    }
)


def total(term):
    return Total(term, n)


def mean(term):
    return Mean(term, n)


centre, square = mean(real), mean(real**2)
EQUAL = [
    (mean((real - centre) ** 2), square - centre**2),
    (sqrt(mean((real - centre) ** 2)), sqrt(n * total(real**2) - total(real) ** 2) / n),
    (total(coin**2), total(coin)),
    (total(log(p**coin * (1 - p) ** (1 - coin))), total(coin) * log(p / (1 - p)) + n * log(1 - p)),
    (total(2 * Indicator(three, 0) + Indicator(three, 1)), 2 * n - total(three)),
    (total(Indicator(word, A)), n - total(Indicator(word, B))),
    (log(Product(size, n)) / n, -mean(log(1 / size))),
    (Product(a * exp(-a * size), n), a**n * exp(-a * n * mean(size))),
    (Product(size, n) ** (1 / n), exp(mean(log(size)))),
    (mean(size**a) ** (1 / a), b * (total((size / b) ** a) / n) ** (1 / a)),
    ((sqrt(1 + 4 * square) - 1) / 2, 2 * square / (1 + sqrt(n**2 + 4 * n * total(real**2)) / n)),
    (total(log(factorial(count))), total(loggamma(count + 2) - log(count + 1))),
    (binomial(a + 2, 2) * gamma(a + 1), gamma(a + 3) / 2),
    (log(2 * pi * a**2) / 2, log(a) + log(sqrt(2 * pi))),
    (total(size / (1 + size)), n - total(1 / (1 + size))),
    (total((real - mu) ** 2 / (a**2 + (real - mu) ** 2)), n - a**2 * total(1 / (a**2 + (real - mu) ** 2))),
    (total(log(Logistic(mu * real))), mu * total(real) - total(log(1 + exp(mu * real)))),
    (Greatest(Abs(real), n), Max(Greatest(real, n), -Least(real, n))),
    (Greatest(Abs(real), n), Max(Abs(Greatest(real, n)), Abs(Least(real, n)))),
    (Least(1 / size, n), 1 / Greatest(size, n)),
    (Median(2 - real, n), 2 - Median(real, n)),
    (Min(Max(centre, 3), 5), Max(Min(total(real) / n, 5), 3)),
    (Max(centre - a, 0) + Min(centre + a, 0), sign(centre) * Max(Abs(centre) - a, 0)),
    (Max(centre - a / (n * b), 0) + Min(centre + a / (n * b), 0), sign(centre) * Max(Abs(centre) - a / (n * b), 0)),
    (Max(centre, 0), (centre + Abs(centre)) / 2),
    (total(Abs(size)), total(size)),
]
UNEQUAL = [
    (total(real**2), total(real) ** 2 / n),
    (total(count**2), total(count)),
    (total(three**2), total(three)),
    (sqrt(centre**2), centre),
    (total(Abs(real)), Abs(total(real))),
    (Greatest(Abs(real), n), Greatest(real, n)),
    (Least(1 / real, n), 1 / Greatest(real, n)),
    (Greatest(real**2, n), Greatest(real, n) ** 2),
    (Median(log(size), n), log(Median(size, n))),
    ((p - 1) ** n, (1 - p) ** n),
    (Product(real, n), Product(Abs(real), n)),
    (Min(centre, 10**9), centre),
    (centre + Rational(1, 10**80), centre),
]


@pytest.mark.parametrize(("left", "right"), EQUAL)
def test_equal_forms_are_proved(left, right):
    assert provably_equal(left, right, FACTS)


@pytest.mark.parametrize(("left", "right"), UNEQUAL)
def test_unequal_forms_are_not(left, right):
    assert not provably_equal(left, right, FACTS)


def test_a_condition_settles_a_clamp():
    assert provably_equal(Max(total(real) - n, 0), total(real - 1), FACTS.assuming(centre > 1))


def test_a_huge_power_is_given_up():
    assert not provably_equal((a + b + mu + 1) ** 500, (a + b + mu) ** 500, FACTS)


def test_an_equation_follows_once_its_fractions_are_cleared():
    score = total(coin) / p - (n - total(coin)) / (1 - p)
    assert vanishes_with(mean(coin) - p, score, FACTS)
    assert not vanishes_with(total(coin) - p, score, FACTS)
