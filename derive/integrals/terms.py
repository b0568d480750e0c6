"""A log-density as Σ c·T(x), and the small pieces of algebra that comparing two such sums needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from sympy import (
    Add,
    Basic,
    Expr,
    Mul,
    S,
    Symbol,
    atan2,
    beta,
    catalan,
    cos,
    exp,
    expand_func,
    expand_trig,
    gamma,
    log,
    loggamma,
    polygamma,
    sin,
    sqrt,
)

from derive.algebra.factors import factorise
from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.rational import MOST_TERMS, TooLarge, cancel, distribute, generators, simplest, size
from derive.algebra.totals import HIGHEST_POWER_OPENED, split_factors
from derive.expressions import symbol
from derive.expressions.names import fresh_name

Terms = dict[Expr, Expr]
"""{T(x): c}, with whatever is free of x under the key 1."""


def unused_symbol(letters: Iterable[str], *expressions: Basic) -> Symbol:
    """The first of the letters that the expressions leave free, or else the first with a subscript."""
    taken = {name.name for expression in expressions for name in expression.atoms(Symbol)}
    return symbol(fresh_name([*letters], taken))


def terms_in(node: Expr, x: Symbol, facts: Facts) -> Terms:
    """Each function of x with its coefficient. A logarithm's polynomial is scaled to a leading coefficient of ±1."""
    if x not in node.free_symbols:
        return {S.One: node}
    if node.is_Add:
        return _merged(pair for term in node.args for pair in terms_in(term, x, facts).items())
    if node.is_Mul or (node.is_Pow and node.exp.is_Integer and 1 < node.exp <= HIGHEST_POWER_OPENED):
        product: Terms = {S.One: S.One}
        for factor in node.args if node.is_Mul else [node.base] * int(node.exp):
            more = terms_in(factor, x, facts)
            if len(product) * len(more) > MOST_TERMS:
                raise TooLarge
            product = _merged((a * b, c * d) for a, c in product.items() for b, d in more.items())
        return product
    if node.is_Pow and node.base.is_Mul and x not in node.exp.free_symbols:
        inside, outside = split_factors(node.base, lambda factor: x in factor.free_symbols)
        if facts.is_nonnegative(inside):
            return {facts.tidy(inside**node.exp): outside**node.exp}
    return _logarithm_terms(node.args[0], x, facts) if isinstance(node, log) else {node: S.One}


def _merged(pairs: Iterable[tuple[Expr, Expr]]) -> Terms:
    terms: Terms = defaultdict(lambda: S.Zero)
    for function, coefficient in pairs:
        terms[function] += coefficient
    return {function: coefficient for function, coefficient in terms.items() if coefficient != 0}


def _logarithm_terms(inner: Expr, x: Symbol, facts: Facts) -> Terms:
    if inner.is_Add and (factored := cancel(inner)).is_Mul:
        inner = factored
    if (opened := log_of(inner, facts)) != log(inner):
        return terms_in(opened, x, facts)
    if (coefficients := polynomial(inner, x, facts)) is None:
        return {log(inner): S.One}
    lead = facts.tidy(abs(coefficients[-1]))
    monic = Add(*(cancel(coefficient / lead) * x**power for power, coefficient in enumerate(coefficients)))
    return _merged([(log(monic), S.One), (S.One, log_of(lead, facts))])


def polynomial(node: Expr, x: Symbol, facts: Facts) -> list[Expr] | None:
    """The coefficients by rising power of x, if it is a polynomial of low degree."""
    powers = {S.One if degree == 0 else x**degree: degree for degree in range(HIGHEST_POWER_OPENED + 1)}
    terms = terms_in(node, x, facts)
    if not terms or not terms.keys() <= powers.keys():
        return None
    return [terms.get(power, S.Zero) for power in list(powers)[: 1 + max(powers[power] for power in terms)]]


def with_one_wave(terms: Terms, x: Symbol) -> Terms:
    """A cos x + B sin x is R cos(x − φ), with R² = A² + B² and tan φ = B/A."""
    waves = {function: weight for function, weight in terms.items() if isinstance(function, sin | cos)}
    if len(waves) < 2:
        return terms
    joined = Add(*(weight * expand_trig(wave, deep=False) for wave, weight in waves.items()))
    opened = terms_in(joined, x, Facts({}))
    if opened.keys() != {cos(x), sin(x)}:
        return terms
    along, across = opened[cos(x)], opened[sin(x)]
    rest = {function: weight for function, weight in terms.items() if function not in waves}
    return {**rest, cos(x - atan2(across, along)): sqrt(along**2 + across**2)}


def exp_of(logarithm: Expr) -> Expr:
    """The exponential as a product: c·log b gives bᶜ, and log Γ gives Γ."""
    powers: Terms = defaultdict(lambda: S.Zero)
    for term in Add.make_args(logarithm):
        for part in Add.make_args(distribute(term)) if term.has(log, loggamma) else (term,):
            inner, multiple = split_factors(part, lambda factor: isinstance(factor, log | loggamma))
            if isinstance(inner, log | loggamma):
                powers[inner.args[0] if isinstance(inner, log) else gamma(*inner.args)] += multiple
            else:
                powers[S.Exp1] += part
    return Mul(*(base**exponent for base, exponent in powers.items()))


def reduced(expression: Expr, facts: Facts) -> Expr:
    """The shortest form found, with Γ(a + 1) as a·Γ(a) and the like wherever that cancels."""
    expression = facts.tidy(expression).replace(exp, lambda exponent: exp(simplest(exponent)))
    opened = expression.replace(beta, lambda a, b: gamma(a) * gamma(b) / gamma(a + b))
    opened = opened.replace(lambda node: isinstance(node, gamma | polygamma) and _is_short_step(node), expand_func)
    forms = (form for each in dict.fromkeys((opened, expression)) for form in (factored(each, facts), simplest(each)))
    return min(
        map(_joined_powers, forms), key=lambda form: (form.count(gamma) + 2 * form.count(beta), form.count_ops())
    )


def _joined_powers(expression: Expr) -> Expr:
    """x·xᵃ as xᵃ⁺¹ and eᵃeᵇ as eᵃ⁺ᵇ, which is shorter and overflows later."""
    return expression.replace(lambda node: node.is_Mul, _with_one_power_of_each_base)


def _with_one_power_of_each_base(product: Expr) -> Expr:
    powers, sign = dict(product.as_powers_dict()), S.One
    for base in [base for base, power in powers.items() if base.is_Add and S(power).is_Integer and -base in powers]:
        if not S(powers[-base]).is_Integer:  # (a − t) beside (t − a)ⁿ
            sign, powers[-base] = sign * (-1) ** S(powers[base]), powers[-base] + powers.pop(base)
    return Mul(sign, *(base**power for base, power in powers.items())) if len(powers) < len(product.args) else product


def factored(expression: Expr, facts: Facts) -> Expr:
    """A product of irreducible factors, each written with the sign that makes it positive: 1 − p, not p − 1."""
    try:
        number, powers = factorise(expression)
    except TooLarge:
        return expression
    signs = {factor: -1 if factor.is_Add and facts.is_nonpositive(factor) else 1 for factor in powers}
    factors = ((signs[factor] * factor) ** power for factor, power in powers.items())
    return Mul(number, *(S(signs[factor]) ** power for factor, power in powers.items()), *factors)


def compact(expression: Expr, facts: Facts) -> Expr:
    """A sum with the terms that share their names brought together, if that is shorter.

    So n x̄² + κμ² − (n x̄ + κμ)²/(n + κ), which cancels in floating point, becomes nκ(x̄ − μ)²/(n + κ).
    """
    try:
        terms = Add.make_args(distribute(expression))
    except TooLarge:
        return expression
    seen = Counter(part for term in terms for part in generators(term))
    apart = [term for term in terms if term.has(loggamma) or _is_alone(term, seen)]
    joined = Add(*apart, factored(Add(*(term for term in terms if term not in apart)), facts))
    return min(expression, joined, key=size)


def _is_alone(term: Expr, seen: Counter[Expr]) -> bool:
    return term.is_number or any(seen[part] == 1 or isinstance(part, log) for part in generators(term))


def without_catalan(expression: Expr) -> Expr:
    """SymPy writes B(½, 3/2) with a Catalan number, which nothing else here knows."""
    return expression.replace(catalan, lambda k: gamma(2 * k + 1) / (gamma(k + 1) * gamma(k + 2)))


def _is_short_step(node: Expr) -> bool:
    return all(abs(argument.as_coeff_Add()[0]) <= HIGHEST_POWER_OPENED for argument in node.args)


def isolate(left: Expr, right: Expr, x: Symbol) -> Expr | None:
    """The x with left(x) = right, by undoing one operation at a time. Of two roots, the positive one."""
    while left != x:
        if left.is_Add or left.is_Mul:
            moving = [part for part in left.args if x in part.free_symbols]
            if len(moving) > 1:
                return _linear_root(exp_of(left), exp_of(right), x) if left.has(log) else _linear_root(left, right, x)
            rest = left.func(*(part for part in left.args if part not in moving))
            left, right = moving[0], right - rest if left.is_Add else right / rest
        elif isinstance(left, log):
            left, right = left.args[0], exp_of(right)
        elif isinstance(left, exp):
            left, right = left.exp, log(right)
        elif left.is_Pow and x not in left.exp.free_symbols:
            left, right = left.base, right ** (1 / left.exp)
        else:
            return None
    return right


def _linear_root(left: Expr, right: Expr, x: Symbol) -> Expr | None:
    top, bottom = left.as_numer_denom()
    line = polynomial(top - right * bottom, x, Facts({}))
    return -line[0] / line[1] if line and len(line) == 2 else None


def like_powers_joined(product: Expr) -> Expr:
    """aᵏ/bᵏ as (a/b)ᵏ."""
    bases: dict[Expr, Expr] = {}
    for base, power in (factor.as_base_exp() for factor in Mul.make_args(product)):
        power = distribute(power)
        if -power in bases and not power.is_number:
            base, power = 1 / base, -power
        bases[power] = bases.get(power, S.One) * base
    turned = (
        (1 / base, -power) if power.could_extract_minus_sign() and not power.is_number else (base, power)
        for power, base in bases.items()
    )
    return Mul(*(base**power for base, power in turned))


def powers_apart(expression: Expr, facts: Facts) -> Expr:
    """(a/b)ᵏ as aᵏ/bᵏ, where the factors are positive, so that like bases can meet."""

    def is_of_a_product(node: Basic) -> bool:
        return node.is_Pow and node.base.is_Mul and all(map(facts.is_positive, node.base.args))

    return expression.replace(is_of_a_product, lambda node: exp_of(log_of(node, facts)))
