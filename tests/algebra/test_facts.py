import random

import pytest
from sympy import Abs, Max, Rational, exp, log, polygamma, sign, sqrt

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.totals import raw_totals, separate, split_totals, total
from derive.domains import BINARY, OPEN_UNIT, POSITIVE, POSITIVE_INTEGERS, closed
from derive.expressions import Column, Greatest, Least, Mean, Total, symbol

n, m, p, a, b, mu, theta = map(symbol, ["n", "m", "p", "a", "b", "mu", "theta"])
x, y, t, k = map(Column, "xytk")
DOMAINS = {n: POSITIVE_INTEGERS, m: POSITIVE_INTEGERS, p: OPEN_UNIT, a: POSITIVE, b: POSITIVE, theta: POSITIVE}
FACTS = Facts({**DOMAINS, x: BINARY, t: POSITIVE, k: closed(0, m)}, [t >= theta])
s = Total(x, n)


@pytest.mark.parametrize(
    ("expression", "signs"),
    [
        (1 - p, {1}),
        (n - s, {0, 1}),
        (n - s + b, {1}),
        (s + a - 1, {-1, 0, 1}),
        (n * m - Total(k, n), {0, 1}),
        (log(p), {-1}),
        (Total(t, n) - n * theta, {0, 1}),
        (Total(log(t), n) - n * log(theta), {0, 1}),
        (Greatest(y, n) - Least(y, n), {0, 1}),
        (Total((y - mu) ** 2, n), {0, 1}),
        (1 - exp(-a), {1}),
        (sqrt(1 + 4 * a) - 1, {1}),
        (1 / a - polygamma(1, a), {-1}),
        (Max(mu, a) - a, {0, 1}),
        (mu**2 + a, {1}),
    ],
    ids=str,
)
def test_signs_follow_from_the_supports(expression, signs):
    assert FACTS.signs(expression) == signs


def test_two_conditions_add_up():
    assert FACTS.assuming(s + a > 1, n - s + b > 1).is_positive(n + a + b - 2)


def test_a_claimed_sign_is_never_contradicted():
    rng = random.Random(0)

    def draw(depth):
        if depth == 0:
            return rng.choice([p, a, mu, x, t, theta, Rational(rng.randint(-2, 3), 2)])
        left, right = draw(depth - 1), draw(rng.randrange(depth))
        return rng.choice([left + right, left - right, left * right, left / (a + right**2), Abs(left), exp(left)])

    claims = 0
    for _ in range(150):
        expression = draw(3)
        signs = FACTS.signs(expression)
        claims += len(signs) < 3
        for _ in range(4 * (len(signs) < 3)):
            point = {name: Rational(rng.randint(1, 9), 4) for name in (a, theta)}
            point |= {p: Rational(rng.randint(1, 7), 8), mu: rng.randint(-2, 2), x: rng.randint(0, 1)}
            point[t] = point[theta] + rng.randint(0, 2)
            assert sign(expression.subs(point)) in signs, (expression, point)
    assert claims > 40


def test_a_logarithm_opens_only_over_positive_factors():
    assert log_of(p**x * (1 - p) ** (1 - x), FACTS) == x * log(p) + (1 - x) * log(1 - p)
    assert log_of(a * mu * y, FACTS) == log(a) + log(mu * y)
    assert log_of((p - 1) * -a, FACTS) == log(a) + log(1 - p)


def test_sums_give_up_their_parameters():
    assert total((1 - x) * log(1 - p), n) == (n - s) * log(1 - p)
    assert separate((t / b) ** a, [a, b]) == {t**a: b**-a}
    assert split_totals(Total((y - mu) ** 2, n), [mu]) == Total(y**2, n) - 2 * mu * Total(y, n) + n * mu**2
    assert raw_totals(Total((y - Mean(y, n)) ** 2, n)).expand() == Total(y**2, n) - Total(y, n) ** 2 / n
