"""The likelihood ratio Λ from the restricted solution, and the Wald and score statistics beside it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from sympy import Add, Basic, Expr, GreaterThan, Mul, Piecewise, S, exp, false, log
from sympy.logic.boolalg import Boolean

from derive.algebra.arrays import hat, hatted
from derive.algebra.facts import Facts
from derive.algebra.rational import TooLarge, simplest
from derive.algebra.shapes import as_means, join_log_totals, length, without_constants
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import Group, Total
from derive.inference.estimands import large_sample_variance
from derive.inference.hypotheses import SIDES, Null
from derive.inference.moments import tilde
from derive.inference.null_models import fixed_by, solved_under
from derive.inference.records import Information
from derive.inference.sufficiency import limits_on_parameters
from derive.sampling.population import Population


@dataclass(frozen=True)
class Restriction:
    """The best value of every parameter under the null, and those of them that the null itself `fixed`."""

    values: dict[Basic, Basic]
    fixed: dict[Basic, Basic]

    @property
    def named(self) -> dict[Basic, Basic]:
        """The same values, with θ̃ for each that is estimated."""
        free = {name: tilde(name) for name in self.values if name not in self.fixed}
        return free | {name: value.xreplace(free) for name, value in self.fixed.items()}


def restriction(population: Population, null: Null) -> Restriction | None:
    """None unless every estimate under the null is a formula."""
    problem = population.problem
    if (fixed := fixed_by(problem, null)) is None or any(
        name.is_Matrix for name in problem.parameters if name not in fixed
    ):
        return None
    free: dict[Basic, Basic] = {}
    if len(fixed) < len(problem.parameters):
        if (solution := solved_under(problem, fixed)) is None or not solution.is_closed_form:
            return None
        free = {name: Population(solution).estimator(name) for name in solution.problem.parameters}
    return Restriction({**free, **{name: value.xreplace(free) for name, value in fixed.items()}}, fixed)


def likelihood_ratio(population: Population, best: Restriction, named: bool = False) -> Expr | None:
    """L at the restricted estimates over L at the estimates, as a product of powers and one exponential.

    If `named`, the powers are in the names θ̃ and θ̂ of the estimates, and not in their formulas.
    """
    parameters, facts = population.problem.parameters, Facts.of(population.problem)
    if not all(map(population.is_explicit, parameters)) or any(name.is_Matrix for name in parameters):
        return None
    kernel = join_log_totals(without_constants(population.problem.log_likelihood, parameters), facts)
    tops = (best.values, {name: population.estimator(name) for name in parameters})
    facts = facts.assuming(*population.solution.conditions)
    names = (best.named, {name: hat(name) for name in parameters}) if named else tops
    logs = ({node: _in_units(population, node, values) for node in kernel.atoms(log)} for values in names)
    under, over = (facts.tidy(kernel.xreplace(values | own)) for values, own in zip(tops, logs, strict=True))
    with suppress(TooLarge):
        return _as_product(population, under - over, facts)
    return exp(under - over)


def _in_units(population: Population, expression: Expr, values: dict[Basic, Basic]) -> Expr:
    """With these values put in, and one hat over σ²."""
    units = population.problem.units
    hats = {unit: hat(unit) for name, unit in units.items() if values[name] == hat(name)}
    return expression.xreplace(values | hats)


def _as_product(population: Population, logarithm: Expr, facts: Facts) -> Expr:
    """Logarithms with one coefficient, up to its sign, join into one power."""
    bases: defaultdict[Expr, Expr] = defaultdict(lambda: S.One)
    rest = S.Zero
    for term in Add.make_args(_spread(logarithm)):
        inner, weight = split_factors(term, lambda factor: isinstance(factor, log))
        if not isinstance(inner, log):
            rest += term
            continue
        is_turned = -weight in bases or (weight not in bases and weight.could_extract_minus_sign())
        turn = -1 if is_turned else 1
        bases[turn * weight] *= inner.args[0] ** turn
    powers = (
        Group(_short(population, base, facts)) ** _short(population, weight, facts) for weight, base in bases.items()
    )
    return Mul(*powers) * exp(_short(population, rest, facts))


def _spread(expression: Expr) -> Expr:
    """With each logarithm in a term of its own, and its coefficient left whole."""
    terms = []
    for term in Add.make_args(expression):
        inner, weight = split_factors(term, lambda factor: factor.is_Add and factor.has(log))
        terms += [weight * part for part in inner.args] if inner.is_Add else [term]
    return Add(*terms)


def _short(population: Population, expression: Expr, facts: Facts) -> Expr:
    """Signs are not counted, so that 1 − p is not turned into p − 1."""
    forms = (expression, simplest(expression), simplest(as_means(expression)), population.neat(expression, facts))
    return min(forms, key=lambda form: length(form.xreplace({S.NegativeOne: S.One})))


def support_under(population: Population, null: Null, best: Restriction) -> tuple[Boolean, ...]:
    """What the data must meet for the restricted likelihood to be positive, given that the estimate fails the null.

    An estimate that lies on a limit, and outside a one-sided null, settles on which side of that limit the null is.
    """
    limits = limits_on_parameters(population)
    if limits is None:
        limits = [each for each in population.problem.constraints if population.is_random(each)]
    left, sign, right = null.constraints[0]
    conditions = []
    for limit in (each for each in limits if depends_on(each, best.fixed)):
        is_at_estimate = sign != "=" and limit.lhs.is_Symbol and population.estimator(limit.lhs) == limit.rhs
        slope = (left - right).diff(limit.lhs) * SIDES[sign] if is_at_estimate else S.Zero
        outward = slope if isinstance(limit, GreaterThan) else -slope
        if population.facts.is_positive(outward):
            return (false,)
        conditions += [] if population.facts.is_negative(outward) else [limit.xreplace(best.values)]
    return tuple(conditions)


def on_every_sample(population: Population, null: Null, support: tuple[Boolean, ...], ratio: Expr) -> Expr:
    """Λ is 1 where the estimate meets a one-sided null, and 0 where the data rule the null out."""
    left, sign, right = null.constraints[0]
    gap = None if sign == "=" else population.estimator(left - right)
    cases = [] if gap is None else [(S.One, gap <= 0 if sign == "≤" else gap >= 0)]
    cases += [(S.Zero, ~each) for each in support if each is not false]
    return Piecewise(*cases, (ratio, True), evaluate=False) if cases else ratio


def wald_statistic(population: Population, information: Information, null: Null) -> Expr | None:
    """The squared distance of the estimate from the null, in its own standard errors. It is in hats."""
    (left, _, right), *others = null.constraints
    variance = None if others else large_sample_variance(population, information, left - right)
    if variance is None:
        return None
    return hatted(Group(left - right) ** 2 * population.neat(1 / variance), population.problem.parameters)


def score_statistic(population: Population, information: Information, best: Restriction) -> Expr | None:
    """UᵀI⁻¹U at the restricted estimates."""
    problem, bound = population.problem, information.bound
    if bound is None:
        return None
    facts, names = Facts.of(problem), problem.parameters
    slopes = (problem.log_likelihood.diff(name) / problem.units[name].diff(name) for name in names)
    with suppress(TooLarge):
        scores = [population.neat(facts.tidy(slope.xreplace(best.values))) for slope in slopes]
        weights = facts.tidy(bound.xreplace(best.values))
        terms = [one * weights[j, k] * other for j, one in enumerate(scores) for k, other in enumerate(scores)]
        return _with_spreads_whole(population, Add(*terms), best)
    return None


def _with_spreads_whole(population: Population, expression: Expr, best: Restriction) -> Expr:
    """A sum of squares in the restricted estimates is not multiplied out."""
    squares = {node: Group(node) for value in best.values.values() for node in value.atoms(Total) if node.term.is_Pow}
    names = {node: population.name(f"square {place}") for place, node in enumerate(squares)}
    shortest = population.neat(expression.xreplace(names)).xreplace({name: node for node, name in names.items()})
    return min(shortest, expression, key=length)
