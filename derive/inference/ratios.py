"""The likelihood ratio Λ from the restricted solution, and the Wald and score statistics beside it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from sympy import Add, Basic, Expr, GreaterThan, Integral, Matrix, Mul, Piecewise, S, exp, false, log
from sympy.logic.boolalg import Boolean

from derive.algebra.arrays import hat, hatted
from derive.algebra.facts import Facts
from derive.algebra.rational import TooLarge, cancel, simplest
from derive.algebra.shapes import as_means, join_log_totals, length, with_sizes, without_constants
from derive.algebra.totals import depends_on, split_factors
from derive.domains import Domain
from derive.expressions import Group
from derive.inference.estimands import gradients, large_sample_variance
from derive.inference.hypotheses import SIDES, Null
from derive.inference.moments import tilde
from derive.inference.null_models import fixed_by, solved_under
from derive.inference.records import Information
from derive.inference.sufficiency import limits_on_parameters
from derive.integrals.rules import integrate
from derive.sampling.population import Population


@dataclass(frozen=True)
class Restriction:
    """The best value of every parameter under the null, and those of them that the null itself `fixed`."""

    values: dict[Basic, Basic]
    fixed: dict[Basic, Basic]

    @property
    def free(self) -> list[Basic]:
        return [name for name in self.values if name not in self.fixed]

    @property
    def named(self) -> dict[Basic, Basic]:
        """The same values, with θ̃ for each that is estimated."""
        free = {name: tilde(name) for name in self.free}
        return free | {name: value.xreplace(free) for name, value in self.fixed.items()}

    def abbreviated(self, formula: Expr, but: Basic | None = None) -> Expr:
        """With θ̃ in place of the formula for each other estimate, unless that is only a mean."""
        long = [name for name in self.free if name != but and length(self.values[name]) > 1]
        return formula.xreplace({sign * self.values[name]: sign * tilde(name) for name in long for sign in (1, -1)})

    def spelt_out(self, formula: Expr) -> Expr:
        return formula.xreplace({tilde(name): self.values[name] for name in self.free})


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
    powers = (_power(population, base, weight, facts) for weight, base in bases.items())
    return Mul(*powers) * exp(_short(population, rest, facts))


def _power(population: Population, base: Expr, exponent: Expr, facts: Facts) -> Expr:
    """xⁿ, and not (√x)²ⁿ."""
    if any(factor.as_base_exp()[1] in (S.Half, -S.Half) for factor in Mul.make_args(base)):
        base, exponent = base**2, exponent / 2
    return Group(_short(population, base, facts)) ** _short(population, exponent, facts)


def _spread(expression: Expr) -> Expr:
    """With each logarithm in a term of its own, and its coefficient left whole."""
    terms = []
    for term in Add.make_args(expression):
        inner, weight = split_factors(term, lambda factor: factor.is_Add and factor.has(log))
        terms += [weight * part for part in inner.args] if inner.is_Add else [term]
    return Add(*terms)


def _short(population: Population, expression: Expr, facts: Facts) -> Expr:
    """Signs are not counted, so that 1 − p is not turned into p − 1."""
    forms = [expression, simplest(expression), simplest(as_means(expression)), population.neat(expression, facts)]
    forms.append(with_sizes(expression, facts, cancel))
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
    return tuple(each for each in conditions if not Facts.of(population.problem).decide(each))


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
    """UᵀI⁻¹U at the restricted estimates, of which one may stay as θ̃ if that is shorter.

    U is at right angles to the null, so U = GᵀV for the gradients G of the constraints θₖ = …, and the scores V of
    those θₖ. That leaves Vᵀ(GI⁻¹Gᵀ)V.
    """
    problem, facts = population.problem, Facts.of(population.problem)
    if information.bound is None:
        return None
    slopes = gradients(problem, [name - value for name, value in best.fixed.items()])
    weights = (slopes * information.bound * slopes.T).xreplace(best.fixed)
    scores = [problem.log_likelihood.diff(name).xreplace(best.fixed) for name in best.fixed]
    forms = []
    for kept in (None, *best.free):
        values = {name: tilde(name) if name == kept else best.values[name] for name in best.free}
        with suppress(TooLarge):
            at_null = Matrix([population.neat(facts.tidy(score.xreplace(values))) for score in scores])
            covariance = _integrated(facts.tidy(weights.xreplace(values)), facts)
            forms.append(population.neat((at_null.T * covariance * at_null)[0]))
    return min(forms, key=length, default=None)


def _integrated(expression: Basic, facts: Facts) -> Basic:
    """An information that stays an integral in general may have a closed form under the null."""
    values: dict[Integral, Expr] = {}
    for node in expression.atoms(Integral):
        variable, lower, upper = node.limits[0]
        found = integrate(node.function, variable, Domain(lower, upper), facts)
        values |= {node: found.value} if found and not found.conditions else {}
    return expression.xreplace(values)
