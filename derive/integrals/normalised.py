"""Whether what the user typed is a probability distribution."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from sympy import (
    Add,
    Basic,
    Expr,
    ImmutableMatrix,
    Integral,
    Pow,
    S,
    Symbol,
    default_sort_key,
    false,
    oo,
    ordered,
    true,
)
from sympy.logic.boolalg import Boolean

from derive import printer
from derive.algebra.equality import provably_equal
from derive.algebra.evaluate import Evaluation, Point, evaluate
from derive.algebra.facts import Facts
from derive.algebra.numbers import Undefined, Value, mp
from derive.algebra.points import Sampler, Style, valid_points
from derive.algebra.totals import depends_on, split_factors
from derive.domains import Domain
from derive.errors import ModelError
from derive.expressions import Column, Dot, Entry, symbol
from derive.integrals.rules import integrate
from derive.integrals.terms import polynomial, reduced, unused_symbol
from derive.model import Censored, Law, Mixture, Model, Named, Table, Truncated, Typed
from derive.solution import Problem

TOLERANCE = 1e-3  # a missing factor is far larger, and the error of a quick quadrature far smaller
MOST_TERMS = 400
EXACTLY = 1e-12  # for a total that has a formula
SOME_POINTS = (1,) * 4  # each of one row
SCALES = (1, 1e-4, 1e4, 1e-12, 1e12)
ON_END = 1e-20  # a node that is so near an end may have rounded onto it


class Needs(NamedTuple):
    """What a law needs beyond the facts: `conditions`, and that its `unproved` totals are 1 at the estimate."""

    conditions: tuple[Boolean, ...] = ()
    unproved: tuple[Expr, ...] = ()


def require_normalised(law: Law, facts: Facts, ranged: Collection[Basic] = ()) -> Needs:
    """Refuse a law whose total is not 1, or that goes negative. The `ranged` names keep their ranges if they can."""
    match law:
        case Typed():
            return _require_density(law, facts, ranged)
        case Table(probabilities):
            _require_one(Add(*probabilities.values()), facts, "the probabilities sum to")
        case Truncated(base) | Censored(base):
            return require_normalised(base, facts, ranged)
        case Mixture(weights, components):
            _require_one(Add(*weights), facts, "the weights of the mixture sum to")
            parts = [require_normalised(part, facts) for part in components]
            return Needs(*(sum(field, ()) for field in zip(*parts, strict=True)))
        case Named(family):
            for parameter, value in zip(family.parameters, law.values, strict=True):
                if parameter.simplex and isinstance(value, ImmutableMatrix):
                    _require_one(Add(*value), facts, "the probabilities sum to")
    return Needs()


def _require_one(total: Expr, facts: Facts, lead: str) -> None:
    """A total such as 1 − e^(−1000a) falls short only for small a, so each point is tried at other scales too."""
    if total == 1 or provably_equal(total, S.One, facts):
        return
    bare = _with_plain_names(total)
    problem = _bare_problem(bare, facts)
    for point, factor in product(valid_points(problem, sizes=SOME_POINTS), SCALES):
        scaled = dict(point) | {name.name: point[name.name] * factor for name in problem.parameters}
        with suppress(Undefined):
            if Sampler(problem).in_range(scaled) and abs(evaluate(bare, scaled) - 1) > EXACTLY:
                raise ModelError(f"{lead} {printer.text(reduced(total, facts))}, not to 1")


def _require_density(law: Typed, facts: Facts, ranged: Collection[Basic]) -> Needs:
    x = unused_symbol("x", law.density, law.support.lower, law.support.upper)
    formula, domain = law.density.xreplace({law.variable: x}), law.support
    facts = facts.assuming(*([domain.lower < domain.upper] if not domain.integer else []))
    found = integrate(formula, x, domain, facts)
    needed = found.conditions if found else ()
    needed += _sign_conditions(formula, x, domain, facts.assuming(*needed))
    kept = tuple(need for need in needed if not depends_on(need, ranged))
    if kept != needed and (bracket := _ending_bracket(formula, x, domain, facts.assuming(*kept))) is not None:
        return Needs((*kept, bracket.xreplace({x: law.variable}) > 0))
    facts = facts.assuming(*needed)
    lead = (
        f"the mass function of {law.variable} sums to"
        if domain.integer
        else f"the density of {law.variable} integrates to"
    )
    if false in needed or not facts.within({x: domain}).is_nonnegative(formula):
        _require_nonnegative(formula, x, law, Facts(facts.domains) if false in needed else facts)
    if found:
        _require_one(found.value, facts, lead)
        return Needs(needed)
    _require_numerically_one(formula, x, domain, facts, lead)
    return Needs(needed, () if domain.integer else (Integral(formula, (x, domain.lower, domain.upper)),))


def _ending_bracket(formula: Expr, x: Symbol, domain: Domain, facts: Facts) -> Expr | None:
    """A line in x under a real power, if the formula is still a density where that line falls to 0 and ends it."""
    for power in ordered(node for node in formula.atoms(Pow) if _is_real_power(node) and not domain.integer):
        if (line := polynomial(power.base, x, facts)) and len(line) == 2 and facts.decide(line[1] < 0) is None:
            ended = replace(domain, upper=-line[0] / line[1])
            totals = _totals(formula, x, ended, facts.assuming(line[1] < 0, ended.upper > domain.lower))
            if any(abs(total - 1) < TOLERANCE for total, _, _ in totals):
                return power.base
    return None


def _sign_conditions(formula: Expr, x: Symbol, domain: Domain, facts: Facts) -> tuple[Boolean, ...]:
    """With one factor of unknown sign, it must be positive; if it is a line in x, that means at both ends."""
    within = facts.within({x: domain})
    _, unsure = split_factors(formula, lambda part: within.is_nonnegative(part) or _is_real_power(part))
    if x not in unsure.free_symbols:
        conditions = [unsure > 0]
    elif (line := polynomial(unsure, x, within)) and len(line) == 2:
        ends = (domain.lower, domain.upper)
        conditions = [
            (line[1] * (1 if end == oo else -1) if end.is_infinite else line[0] + line[1] * end) >= 0 for end in ends
        ]
    else:
        return ()
    return tuple(open_ for condition in conditions if (open_ := facts.open_part(condition)) is not true)


def _is_real_power(factor: Expr) -> bool:
    return not factor.as_base_exp()[1].is_Integer


def _require_nonnegative(formula: Expr, x: Symbol, law: Typed, facts: Facts) -> None:
    bare, lower, upper = _with_plain_names(ImmutableMatrix([formula, law.support.lower, law.support.upper]))
    for style in ("generic", "wide"):
        for point in _points(ImmutableMatrix([bare, lower, upper]), facts, x, style):
            for at in _probes(evaluate(lower, point), evaluate(upper, point), law.support.integer):
                with suppress(Undefined):
                    if evaluate(bare, {**point, x.name: at}) < 0:
                        where = _spelt({str(law.variable): at, **_named_in(point, formula)})
                        advice = ": narrow the range of a parameter" if _named_in(point, formula) else ""
                        raise ModelError(f"the density of {law.variable} is negative at {where}{advice}")


def _probes(lower: Value, upper: Value, integer: bool) -> list[Value]:
    if mp.isfinite(upper - lower):
        values = [lower + (upper - lower) * share for share in (0.001, 0.1, 0.25, 0.5, 0.75, 0.9, 0.999)]
    else:
        origin = next((end for end in (lower, upper) if mp.isfinite(end)), mp.zero)
        values = [origin + side * step for step in (0.01, 0.3, 1, 2, 4, 10, 50) for side in (1, -1)]
    return [value for value in (map(mp.nint, values) if integer else values) if lower <= value <= upper]


def _require_numerically_one(formula: Expr, x: Symbol, domain: Domain, facts: Facts, lead: str) -> None:
    """Refuse only on totals that are sure to differ from 1 at every point tried."""
    wrong = []
    for total, error, point in _totals(formula, x, domain, facts):
        if abs(total - 1) < TOLERANCE:
            return
        if error < TOLERANCE / 100 or total > 10:
            shown = mp.nstr(total, 4) if error < TOLERANCE * total else "infinity"
            wrong.append(shown + (f" at {_spelt(names)}" if (names := _named_in(point, formula)) else ""))
    if len(wrong) > 1:
        raise ModelError(f"{lead} {wrong[0]}, not to 1")


def _totals(formula: Expr, x: Symbol, domain: Domain, facts: Facts) -> Iterator[tuple[Value, Value, Point]]:
    """The total and its error, at a few points that the facts allow."""
    bare, lower, upper = parts = _with_plain_names(ImmutableMatrix([formula, domain.lower, domain.upper]))
    for point in _points(parts, facts, x):
        with suppress(Undefined):
            at, ends = Evaluation(point), (evaluate(lower, point), evaluate(upper, point))
            yield *(_series if domain.integer else _quadrature)(bare, x, at, *ends), point


def _quadrature(formula: Expr, x: Symbol, at: Evaluation, lower: Value, upper: Value) -> tuple[Value, Value]:
    """In pieces that meet wherever a line in x is zero, since peaks and corners sit there."""

    def integrand(value: Value) -> Value:
        try:
            return at.where(x.name, value).run(formula)
        except Undefined:
            if lower + ON_END < value < upper - ON_END and abs(value) < 20:
                raise
            return mp.zero  # the outermost nodes overflow, or round onto an end

    lines = (polynomial(node, x, Facts({})) for node in formula.atoms(Add))
    zeros = {at.run(-line[0] / line[1]) for line in lines if line and len(line) == 2} | {mp.zero}
    breaks = [lower, *sorted(zero for zero in zeros if lower < zero < upper), upper]
    total, error = mp.quad(integrand, breaks, maxdegree=3, error=True)
    return (total, error) if abs(total - 1) < TOLERANCE else mp.quad(integrand, breaks, maxdegree=6, error=True)


def _series(formula: Expr, x: Symbol, at: Evaluation, lower: Value, upper: Value) -> tuple[Value, Value]:
    """Outwards from an end. The last term times the number of terms stands for what is left."""
    origin = next((end for end in (lower, upper) if mp.isfinite(end)), mp.zero)
    outwards = (origin + side * step for step in range(MOST_TERMS) for side in ((1, -1) if step else (1,)))
    total, rest = mp.zero, mp.inf
    for seen, value in enumerate(value for value in outwards if lower <= value <= upper):
        total += (term := at.where(x.name, value).run(formula))
        rest = term * seen if total > TOLERANCE else mp.inf
        if abs(total - 1) < TOLERANCE and rest < TOLERANCE:
            break
    return total, mp.zero if upper - lower < MOST_TERMS else rest


def _with_plain_names(expression: Basic) -> Basic:
    """Covariates, linear predictors and entries count as free numbers here."""
    entries = {node: symbol(f"{node.array.name}[{node.index}]") for node in expression.atoms(Entry)}
    return expression.xreplace({**entries, **{node: symbol(str(node)) for node in expression.atoms(Dot, Column)}})


def _points(expression: Basic, facts: Facts, x: Symbol | None = None, style: Style = "generic") -> Iterator[Point]:
    problem = _bare_problem(expression, facts, x)
    return valid_points(problem, style, sizes=SOME_POINTS if problem.parameters else SOME_POINTS[:2])


def _bare_problem(expression: Basic, facts: Facts, x: Symbol | None = None) -> Problem:
    """With no data, and every name but x for a parameter."""
    names = tuple(sorted(expression.free_symbols - {x}, key=default_sort_key))
    domains = {symbol(name.name): domain for name, domain in facts.domains.items()}
    domains |= {name: domains[array] for name in names if (array := symbol(name.name.partition("[")[0])) in domains}
    relations = [each for each in map(_with_plain_names, facts.relations) if each.free_symbols <= set(names)]
    return Problem(Model("", (), names), {}, {}, S.Zero, S.One, S.Zero, S.Zero, domains, {}, (), (*relations,), {})


def _named_in(point: Point, formula: Expr) -> Point:
    names = {name.name for name in formula.free_symbols}
    return {name: value for name, value in point.items() if name in names}


def _spelt(point: Point) -> str:
    return ", ".join(f"{printer.text(symbol(name))} = {mp.nstr(value, 4)}" for name, value in point.items())
