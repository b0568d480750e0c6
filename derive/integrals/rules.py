"""Definite integrals and sums, by a short list of rules. Each gives a value with its conditions, or declines."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from sympy import (
    Add,
    Derivative,
    Dummy,
    Expr,
    Integral,
    Mul,
    Pow,
    S,
    Sum,
    Symbol,
    bernoulli,
    cos,
    default_sort_key,
    exp,
    false,
    log,
    meijerg,
    nan,
    oo,
    true,
    zoo,
)
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log, log_of
from derive.algebra.rational import TooLarge, cancel, size, vanishes
from derive.algebra.totals import split_factors
from derive.domains import POSITIVE, Domain
from derive.integrals.antiderivatives import Limits, antiderivative
from derive.integrals.kernels import match_kernel
from derive.integrals.terms import exp_of, isolate, polynomial, reduced, terms_in

DEEPEST = 6
MOST_PARTS = 40
MOST_WORK = 1500  # a limit on work and not on time, so that every machine finds the same
HIGHEST_MOMENT = 6


@dataclass(frozen=True)
class Found:
    """The value of an integral, wherever `conditions` hold."""

    value: Expr
    conditions: tuple[Boolean, ...] = ()


@dataclass(frozen=True)
class Task:
    integrand: Expr
    x: Symbol
    domain: Domain
    outer: Facts
    depth: int = 0
    spent: list[int] = field(default_factory=list)  # the size of each integrand tried, shared by all the parts

    @cached_property
    def facts(self) -> Facts:
        """The ends of a range add nothing to an integral."""
        inside = self.domain if self.domain.integer else Domain(self.domain.lower, self.domain.upper)
        return self.outer.within({self.x: inside})

    def moves(self, node: Expr) -> bool:
        return self.x in node.free_symbols


def integral(integrand: Expr, variable: Symbol, domain: Domain, facts: Facts) -> Expr:
    """The integral over a domain, or the sum over an integer one. It is left unevaluated unless the facts settle it."""
    found = integrate(integrand, variable, domain, facts)
    return found.value if found and not found.conditions else unevaluated(integrand, variable, domain)


def unevaluated(integrand: Expr, variable: Symbol, domain: Domain) -> Expr:
    return (Sum if domain.integer else Integral)(integrand, (variable, domain.lower, domain.upper))


def integrate(integrand: Expr, variable: Symbol, domain: Domain, facts: Facts) -> Found | None:
    """The value and what it needs beyond the facts, or None where no rule applies or it diverges."""
    x = Dummy("x", real=True)
    try:
        found = _apply_rules(Task(integrand.xreplace({variable: x}), x, domain, facts))
    except TooLarge:
        return None
    if found is None or found.value.has(nan, zoo, oo, -oo):
        return None
    conditions = dict.fromkeys(facts.open_part(condition) for condition in found.conditions)
    if false in conditions:
        return None
    needed = [condition for condition in conditions if condition is not true]
    for condition in needed.copy():
        if facts.assuming(*(other for other in needed if other != condition)).decide(condition):
            needed.remove(condition)
    return Found(reduced(found.value, facts.assuming(*needed)), tuple(needed))


def _apply_rules(task: Task) -> Found | None:
    if task.integrand == 0 or task.depth > DEEPEST:
        return Found(S.Zero) if task.integrand == 0 else None
    task.spent.append(size(task.integrand))
    if sum(task.spent) > MOST_WORK:
        raise TooLarge
    moving, fixed = split_factors(task.facts.tidy(task.integrand), task.moves)
    task = replace(task, integrand=moving, depth=task.depth + 1)
    rules = SUM_RULES if task.domain.integer else INTEGRAL_RULES
    for rule in rules[:1] if _is_tangled(task) else rules:
        if found := rule(task):
            return Found(fixed * found.value, found.conditions)
    return None


def _is_tangled(task: Task) -> bool:
    """Whether it divides by a sum of exponentials, as a mixture's score does. No substitution or kernel undoes that."""
    divisors = (node.base for node in task.integrand.atoms(Pow) if node.exp.is_negative and node.base.is_Add)
    return any(sum(any(map(task.moves, term.atoms(exp))) for term in divisor.args) > 1 for divisor in divisors)


def add_up(task: Task) -> Found | None:
    """A few terms are simply added."""
    count = task.domain.upper - task.domain.lower + 1
    if not count.is_Integer or count > MOST_PARTS:
        return None
    return Found(Add(*(task.integrand.xreplace({task.x: task.domain.lower + step}) for step in range(count))))


def sum_powers(task: Task) -> Found | None:
    """Σ xᵏ from a to b is (Bₖ₊₁(b + 1) − Bₖ₊₁(a))/(k + 1), with the Bernoulli polynomials B."""
    lower, upper = task.domain.lower, task.domain.upper
    if (upper - lower).has(oo) or (coefficients := polynomial(task.integrand, task.x, task.facts)) is None:
        return None
    sums = ((bernoulli(k, upper + 1) - bernoulli(k, lower)) * weight / k for k, weight in enumerate(coefficients, 1))
    return Found(Add(*sums))


def use_antiderivative(task: Task) -> Found | None:
    """∫ₐᵇ f = F(b) − F(a)."""
    if (primitive := antiderivative(task.integrand, task.x, task.facts)) is None:
        return None
    limits = Limits(task.x, task.outer)
    start, end = limits.at(primitive, task.domain.lower), limits.at(primitive, task.domain.upper)
    return None if Add(start, end, evaluate=False).has(nan, zoo, oo, -oo) else Found(end - start, (*limits.assumed,))


def recognise_density(task: Task) -> Found | None:
    """A density integrates to 1, and ∫ Tᵏ·g is the k-th derivative of ∫ exp(tT)·g at t = 0."""
    if (split := _moments_and_kernel(task)) is None:
        return None
    moments, log_kernel = split
    tilts = {Dummy("t", real=True): moment for moment in moments}
    tilted = log_kernel + Add(*(tilt * base for tilt, (base, _) in tilts.items()))
    if (match := match_kernel(tilted, task.x, task.domain, task.outer, cut=True)) is None:
        return None
    value, level = exp_of(match.log_integral), dict.fromkeys(tilts, S.Zero)
    for tilt, (_, power) in tilts.items():
        for _ in range(power):
            value = value.diff(tilt)
    conditions = tuple(task.outer.open_part(condition.xreplace(level)) for condition in match.conditions)
    # Outside a family's range a truncated kernel may still converge, so such conditions would claim too much.
    if value.has(Derivative, meijerg) or (match.law is not match.named and set(conditions) - {true}):
        return None
    return Found(value.xreplace(level), conditions)


def _moments_and_kernel(task: Task) -> tuple[list[tuple[Expr, int]], Expr] | None:
    """The whole powers that are best treated as moments, and the logarithm of everything else."""
    facts = task.facts
    whole, rest = split_factors(task.integrand, _is_whole_power)
    if not all(facts.is_nonnegative(part) or not part.as_base_exp()[1].is_Integer for part in Mul.make_args(rest)):
        return None
    moments, log_kernel = [], log_of(rest, facts)
    present = {S.One, *terms_in(log_kernel, task.x, facts)}
    for base, power in (factor.as_base_exp() for factor in Mul.make_args(whole) if factor != 1):
        if facts.is_nonnegative(base) and not base.has(log) and not terms_in(base, task.x, facts).keys() <= present:
            log_kernel += power * log_of(base, facts)
        else:
            moments.append((expand_log(base, facts), int(power)))
    return (moments, log_kernel) if sum(power for _, power in moments) <= HIGHEST_MOMENT else None


def _is_whole_power(factor: Expr) -> bool:
    base, power = factor.as_base_exp()
    return bool(power.is_Integer and power > 0 and isinstance(base, Symbol | Add | log | cos))


def split_sum(task: Task) -> Found | None:
    """∫ (f + g) = ∫ f + ∫ g."""
    terms = terms_in(expand_log(task.integrand, task.facts), task.x, task.facts)
    if not 1 < len(terms) <= MOST_PARTS:
        return None
    value, conditions = S.Zero, ()
    for function, weight in (pair for pair in terms.items() if not vanishes(pair[1])):
        if (part := _apply_rules(replace(task, integrand=function))) is None:
            return None
        value, conditions = value + weight * part.value, conditions + part.conditions
    return Found(value, conditions)


def shift(task: Task) -> Found | None:
    """Put at the origin the point from which the integrand measures x, if the range ends there or has no end."""
    x, domain = task.x, task.domain
    _, kernel = split_factors(task.integrand, _is_whole_power)
    lines = (polynomial(node, x, task.facts) for node in sorted(kernel.atoms(Add), key=default_sort_key))
    roots = ((cancel(-line[0] / line[1]), line[1]) for line in lines if line and len(line) == 2 and line[0] != 0)
    centres = [root for root, slope in roots if slope.is_number or root == domain.lower]
    if domain.upper in centres and domain.lower not in centres and not domain.integer:
        mirrored = replace(POSITIVE, upper=domain.upper - domain.lower)
        return _apply_rules(replace(task, integrand=task.integrand.xreplace({x: domain.upper - x}), domain=mirrored))
    if domain.lower != -oo:
        centres = [domain.lower] if domain.lower in centres or (domain.integer and domain.lower != 0) else []
    if not centres:
        return None
    moved = replace(domain, lower=domain.lower - centres[0], upper=domain.upper - centres[0])
    return _apply_rules(replace(task, integrand=task.integrand.xreplace({x: x + centres[0]}), domain=moved))


def fold(task: Task) -> Found | None:
    """Over a range that is symmetric about 0, ∫ f(x) is ∫ f(x) + f(−x) over its upper half."""
    if task.domain.lower != -task.domain.upper:
        return None
    half = replace(task, domain=replace(POSITIVE, upper=task.domain.upper))
    right, left = (
        _apply_rules(replace(half, integrand=task.integrand.xreplace({task.x: side * task.x}))) for side in (1, -1)
    )
    return Found(right.value + left.value, right.conditions + left.conditions) if right and left else None


def substitute(task: Task) -> Found | None:
    """∫ f(x) dx = ∫ f(x(u))·|x′(u)| du, for the first inner function u that is monotone."""
    x, facts, u = task.x, task.facts, Dummy("u", real=True)
    for inner in _inner_functions(task):
        derivative, limits = inner.diff(x), Limits(x, task.outer)
        direction = 1 if facts.is_positive(derivative) else -1 if facts.is_negative(derivative) else 0
        ends = [limits.at(inner, end) for end in (task.domain.lower, task.domain.upper)][:: direction or 1]
        if not direction or limits.assumed or nan in ends or (inverse := isolate(inner, u, x)) is None:
            continue
        changed = replace(task, x=u, domain=Domain(*ends))
        integrand = direction * (task.integrand / derivative).xreplace({x: inverse})
        return _apply_rules(replace(changed, integrand=_opened(integrand, changed)))
    return None


def _inner_functions(task: Task) -> Iterator[Expr]:
    """A curved exponent; g where c + g is raised to a power; and for a straight g, what maps the range onto (0, 1)."""
    x, facts = task.x, task.facts
    for node in sorted(task.integrand.atoms(exp), key=default_sort_key):
        curved = [term for term in Add.make_args(node.exp) if task.moves(term) and task.moves(term.diff(x))]
        yield from (facts.tidy(abs(term)) for term in curved)
    for node in sorted(task.integrand.atoms(Pow), key=default_sort_key):
        fixed, moving = node.base.as_independent(x, as_Add=True)
        if fixed != 0 and moving != 0 and not (node.exp.is_Integer and node.exp > 0):
            ratio = facts.tidy(abs(moving / fixed))
            if ratio != x or task.domain.upper == oo:
                yield 1 / (1 + x) if ratio == x else ratio


def _opened(integrand: Expr, task: Task) -> Expr:
    """With powers of products taken apart, and sums in a base brought over one denominator."""
    facts = task.facts

    def opened(power: Expr) -> Expr:
        base = cancel(power.base) if power.base.is_Add else power.base
        parts = Mul.make_args(base)
        apart = all(map(facts.is_positive, parts))
        return Mul(*(facts.tidy(part**power.exp) for part in parts)) if apart else base**power.exp

    return expand_log(integrand.replace(lambda node: node.is_Pow, opened), facts).replace(exp, exp_of)


SUM_RULES = (add_up, sum_powers, recognise_density, split_sum, shift)
INTEGRAL_RULES = (use_antiderivative, recognise_density, shift, substitute, split_sum, fold)
