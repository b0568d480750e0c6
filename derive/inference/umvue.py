"""The unbiased estimator of least variance: by Lehmann–Scheffé, any unbiased function of a complete statistic."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from sympy import (
    Add,
    Basic,
    Dummy,
    Expr,
    Max,
    Min,
    Piecewise,
    S,
    Symbol,
    binomial,
    factorial,
    gamma,
    ordered,
)

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import undo
from derive.algebra.rational import TooLarge, cancel, distribute, simplest, vanishes
from derive.algebra.shapes import length
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import Greatest, Group, Mean, Ordered, Statistic, Total, ungroup
from derive.inference.bias import estimator_on_every_sample, without_bias
from derive.inference.estimands import Estimand, estimands
from derive.inference.records import Estimators, Sufficiency
from derive.inference.sufficiency import as_one
from derive.integrals import density, support
from derive.integrals.kernels import conditions_of, named
from derive.integrals.rules import unevaluated
from derive.integrals.terms import exp_of, factored, like_powers_joined, powers_apart, reduced
from derive.model import Named, Typed
from derive.sampling.averages import mean_of
from derive.sampling.moments import moments
from derive.sampling.population import SamplingLaw, borrowed, chain, in_turn, said
from derive.sampling.statistics import Sampling
from derive.solution import Line, Step

MOST_TERMS = 4
MOST_CORRECTIONS = 2


@dataclass(frozen=True)
class Unbiased:
    """An unbiased function of the complete statistic: in the data, and as the page shows it."""

    value: Basic
    shown: Basic
    steps: tuple[Step, ...] = ()


def umvues(sampling: Sampling, sufficiency: Sufficiency) -> Estimators:
    if not sufficiency.complete:
        reason = "umvue.incomplete" if sufficiency.statistics else "umvue.no_statistic"
        return Estimators(steps=(said(reason, statistics=as_one(sufficiency.statistics)),))
    steps = [
        *borrowed(sufficiency.steps[:2]),
        said(f"umvue.complete_{sufficiency.complete}", statistics=as_one(sufficiency.statistics), asks="complete"),
    ]
    estimates, parts, name = {}, [], sampling.name("U", "V")
    for estimand in estimands(sampling):
        subject, found = estimand.subject, unbiased(sampling, estimand)
        if found is None:
            parts.append((subject, [_none_found(sampling, subject)]))
            continue
        reason, lines = "umvue.again" if estimates else "umvue.theorem", chain(name, found.shown, found.value)
        parts.append((subject, [*found.steps, said(reason, *lines, subject=subject, asks="umvue", about=subject)]))
        estimates[estimand.key] = ungroup(found.value)
    return Estimators(estimates, (*steps, *in_turn(parts)))


def unbiased(sampling: Sampling, estimand: Estimand) -> Unbiased | None:
    """By the first rule that applies. Each gives a function of the estimates, and so of the sufficient statistic."""
    if not sampling.is_explicit(estimand.subject):
        return None
    for rule in RULES:
        with suppress(TooLarge):
            if found := rule(sampling, estimand):
                return found
    return None


def by_correction(sampling: Sampling, estimand: Estimand, corrections: int = MOST_CORRECTIONS) -> Unbiased | None:
    """Rescale the estimate, or take from it an unbiased estimator of its bias."""
    estimate, whole = estimand.estimate, estimator_on_every_sample(sampling, estimand.subject)
    if whole is None or whole[0].has(Max, Min) or not (mean := moments(sampling, whole[0], estimate).mean):
        return None
    opening = [] if estimand.shown == estimand.subject else [said("umvue.start", Line(estimate, whole[0]))]
    steps = (*opening, *mean.steps)
    if line := without_bias(sampling, estimand, mean.value):
        scale = sampling.neat(1 / line[0])
        shown = (
            estimate
            if line == (1, 0)
            else scale * estimate
            if estimate.is_Matrix
            else Group(scale) * (estimate - line[1])
        )
        value = scale * whole[0] if estimate.is_Matrix else _polished(sampling, scale, whole[0] - line[1])
        return Unbiased(
            value,
            shown,
            (
                *steps,
                said(
                    "umvue.corrected", mean=Line(mean_of(estimate), mean.value), shown=shown, is_unbiased=line == (1, 0)
                ),
            ),
        )
    if estimate.is_Matrix or not corrections:
        return None
    bias, factor = split_factors(
        sampling.neat(mean.value - estimand.subject), lambda part: depends_on(part, sampling.problem.parameters)
    )
    other = next((each for each in estimands(sampling) if each.subject == bias and each != estimand), None)
    if not other or not (inner := by_correction(sampling, other, corrections - 1)):
        return None
    shown = estimate - Group(factor) * inner.shown
    step = said("umvue.corrected", mean=Line(mean_of(estimate), mean.value), shown=shown, is_unbiased=False)
    return Unbiased(whole[0] - factor * ungroup(inner.value), shown, (*steps, *inner.steps, step))


def _polished(sampling: Sampling, scale: Expr, value: Expr) -> Expr:
    """The product, with the scale in front unless it cancels."""
    names = {node: Dummy(real=True) for node in sampling.statistics(value)}
    joined = factored((scale * value).xreplace(names), sampling.facts).xreplace(
        {name: node for node, name in names.items()}
    )
    sums = joined.replace(Mean, lambda term, size: Total(term, size) / size)
    return min(scale * value if scale == 1 else Group(scale) * value, joined, sums, key=length)


def _one_statistic(sampling: Sampling, subject: Basic) -> tuple[Symbol, SamplingLaw] | None:
    """The one parameter of a function, and a statistic whose law holds no other."""
    name, *others = [name for name in sampling.problem.parameters if depends_on(subject, [name])]
    reduced = None if others or name.is_Matrix else sampling.reduced(sampling.estimator(name))
    if reduced is None or depends_on(reduced.statistic.statistic, sampling.problem.parameters):
        return None
    formula = density(reduced.statistic.law, Dummy(), sampling.facts)
    return (name, reduced.statistic) if formula.free_symbols & {*sampling.problem.parameters} == {name} else None


def by_tilting(sampling: Sampling, estimand: Estimand) -> Unbiased | None:
    """If h·f = g(θ)·q for a density q, then E[h(T)] = g(θ). Here q is f for a smaller sample, moved along."""
    if not (found := _one_statistic(sampling, estimand.subject)) or not isinstance(found[1].law, Named):
        return None
    name, law = found
    for terms in ([estimand.subject], Add.make_args(distribute(cancel(estimand.subject)))):
        parts = [part for term in terms[:MOST_TERMS] if (part := _tilted(sampling, term, name, law))]
        if len(parts) == len(terms):
            shown = Add(*(part.shown for part in parts))
            steps = (*law.steps, *(step for part in parts for step in part.steps))
            return Unbiased(shown.xreplace({law.name: law.statistic}), shown, steps)
    return None


def _tilted(sampling: Sampling, term: Expr, name: Symbol, law: SamplingLaw) -> Unbiased | None:
    if not depends_on(term, [name]):
        return Unbiased(term, term)
    assert isinstance(law.law, Named)
    t, domain, parent = sampling.name("t", "u", "v"), support(law.law), law.law
    facts = sampling.facts.within({t: domain.interior})
    own = density(parent, t)
    size = next(iter([*ordered(own.atoms(Statistic)), *(each for each in sampling.sizes if own.has(each))]), None)
    if size is None or not (moves := _moves(term, own, name, t, size, facts)):
        return None
    fewer, shift = moves
    smaller = named(parent.family, [simplest(value.xreplace({size: size - fewer})) for value in parent.values])
    if not _fits_inside(shift, smaller, parent, facts):
        return None
    needs = tuple(
        each for each in map(facts.open_part, conditions_of(smaller)) if each is not S.true and each.has(size)
    )
    other = density(smaller, t - shift)
    inside = facts.assuming(*needs, *support(smaller).interior.relations(t - shift))
    ratio = _ratio(term * other / own, inside)
    if depends_on(ratio, [name]) or S.false in needs:
        return None
    is_cut = shift != 0 and not (domain.integer and shift.is_Integer and not ratio.has(gamma, factorial, binomial))
    h = ratio * (Piecewise((1, t >= shift), (0, True), evaluate=False) if is_cut else 1)
    part = replace(support(smaller), lower=support(smaller).lower + shift, upper=support(smaller).upper + shift)
    shown = h.xreplace({t: law.name})
    sums = (unevaluated(Ordered(ratio, own), t, part), Ordered(term, unevaluated(other, t, part)))
    values = {"estimator": shown, "law": smaller, "shift": shift, "conditions": needs, "is_discrete": domain.discrete}
    values |= {"term": term, "statistic": law.name, "is_moved": shift != 0}
    return Unbiased(shown, shown, (said("umvue.tilted", *chain(mean_of(shown), *sums, term), **values),))


def _moves(term: Expr, own: Expr, name: Symbol, t: Symbol, size: Expr, facts: Facts) -> tuple[Expr, Expr] | None:
    """With log f = t·η(θ) − size·A(θ) + …, the a and b for which log g = b·η − a·A but for a constant."""
    count = Dummy(positive=True)
    score = log_of(own, facts).xreplace({size: count}).diff(name)
    natural, per_row = reduced(score.diff(t), facts), reduced(-score.diff(count), facts)
    wanted, mean = reduced(term.diff(name) / term / natural, facts), reduced(per_row / natural, facts)
    if vanishes(mean.diff(name)):
        return None
    fewer = reduced(-wanted.diff(name) / mean.diff(name), facts)
    shift = reduced(wanted + fewer * mean, facts)
    moves = tuple(each.xreplace({count: size}) for each in (fewer, shift))
    return None if any(depends_on(each, [name, t]) for each in moves) else (moves[0], moves[1])


def _fits_inside(shift: Expr, smaller: Named, parent: Named, facts: Facts) -> bool:
    """Whether the moved law lives where the statistic does. A typed constant is taken to be a value that can occur."""
    inner, outer = support(smaller), support(parent)
    if outer.lower.is_infinite:
        return shift == 0
    if facts.is_negative(shift) or (outer.integer and shift.is_number and not shift.is_Integer):
        return False
    return bool(outer.upper.is_infinite) or not facts.is_negative(distribute(outer.upper - inner.upper - shift))


def _ratio(ratio: Expr, facts: Facts) -> Expr:
    """With its factorials cancelled."""
    ratio = ratio.replace(binomial, lambda m, k: gamma(m + 1) / (gamma(k + 1) * gamma(m - k + 1)))
    ratio = ratio.replace(factorial, lambda k: gamma(k + 1)).replace(gamma, lambda z: gamma(distribute(z)))
    ratio = reduced(exp_of(distribute(log_of(ratio, facts))), facts)
    return like_powers_joined(ratio)


def by_differentiating(sampling: Sampling, estimand: Estimand) -> Unbiased | None:
    """For an extreme, E[h] = g(θ) is an integral up to θ. Differentiating it, or differencing the sum, gives h."""
    if not (found := _one_statistic(sampling, estimand.subject)) or not isinstance(law := found[1].law, Typed):
        return None
    name, statistic = found
    t, is_largest = law.variable, isinstance(statistic.statistic, Greatest)
    edge = law.support.upper if is_largest else law.support.lower
    facts = sampling.facts.within({t: law.support.interior})
    if not (inverse := undo(edge, t, name, facts, attained=True)) or statistic.distribution is None:
        return None
    tail = (statistic.distribution if is_largest else 1 - statistic.distribution).xreplace({statistic.name: t})
    target = estimand.subject.xreplace({name: inverse[0]})
    if law.support.discrete:
        before = t - 1 if is_largest else t + 1
        h = (target * tail - (target * tail).xreplace({t: before})) / (tail - tail.xreplace({t: before}))
        h = reduced(powers_apart(h, facts.assuming(t > 1)), facts)
    else:
        h = target + reduced(target.diff(t) / log_of(tail, facts).diff(t), facts)
    if depends_on(h, [name]):
        return None
    shown = sampling.neat(h, facts).xreplace({t: statistic.name})
    lines = chain(mean_of(shown), unevaluated(Ordered(h, law.density), t, law.support), estimand.subject)
    step = said(
        "umvue.differentiated",
        *lines,
        estimator=shown,
        parameter=name,
        statistic=statistic.name,
        subject=estimand.subject,
        is_discrete=law.support.discrete,
    )
    return Unbiased(shown.xreplace({statistic.name: statistic.statistic}), shown, (*statistic.steps, step))


def _none_found(sampling: Sampling, subject: Basic) -> Step:
    """A statistic with finitely many values has a mean that is a polynomial, if its probabilities are."""
    found = _one_statistic(sampling, subject) if sampling.is_explicit(subject) else None
    if found and isinstance(found[1].law, Named) and (domain := support(found[1].law)).discrete:
        chance = density(found[1].law, S.One).xreplace(dict.fromkeys(domain.upper.free_symbols, S(2)))
        if not domain.upper.is_infinite and chance.is_polynomial(found[0]) and not subject.is_polynomial(found[0]):
            return said("umvue.impossible", subject=subject, parameter=found[0], asks="no_unbiased", about=subject)
    return said("umvue.open", subject=subject)


RULES: tuple[Callable[[Sampling, Estimand], Unbiased | None], ...] = (by_correction, by_tilting, by_differentiating)
