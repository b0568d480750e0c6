"""Unbiased estimators found by solving E[h(T)] = g(θ) for h, from the law of T."""

from dataclasses import replace

from sympy import Add, Basic, Dummy, Expr, S, Symbol, binomial, factorial, gamma, ordered
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import undo
from derive.algebra.rational import cancel, distribute, simplest, vanishes
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import Greatest, Ordered, Statistic
from derive.inference.estimands import Estimand
from derive.inference.records import Unbiased
from derive.integrals import density, support
from derive.integrals.kernels import conditions_of, named
from derive.integrals.rules import unevaluated
from derive.integrals.terms import exp_of, like_powers_joined, powers_apart, reduced
from derive.model import Named, Typed
from derive.sampling.averages import mean_of
from derive.sampling.narration import chain, said
from derive.sampling.population import SamplingLaw
from derive.sampling.statistics import Sampling
from derive.solver.pose.changes import indicator_of

MOST_TERMS = 4


def one_statistic(sampling: Sampling, subject: Basic) -> tuple[Symbol, SamplingLaw] | None:
    """The one parameter of a function, and a statistic whose law holds no other."""
    name, *others = [name for name in sampling.problem.parameters if depends_on(subject, [name])]
    reduced = None if others or name.is_Matrix else sampling.reduced(sampling.estimator(name))
    if reduced is None or depends_on(reduced.statistic.statistic, sampling.problem.parameters):
        return None
    formula = density(reduced.statistic.law, Dummy(), sampling.facts)
    return (name, reduced.statistic) if formula.free_symbols & {*sampling.problem.parameters} == {name} else None


def by_tilting(sampling: Sampling, estimand: Estimand) -> Unbiased | None:
    """If h·f = g(θ)·q for a density q, then E[h(T)] = g(θ). Here q is f for a smaller sample, moved along."""
    if not (found := one_statistic(sampling, estimand.subject)) or not isinstance(found[1].law, Named):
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
    needs = _still_needed(smaller, size, shift, facts)
    other = density(smaller, t - shift)
    inside = facts.assuming(*needs, *support(smaller).interior.relations(t - shift))
    ratio = _ratio(term * other / own, inside)
    if depends_on(ratio, [name]) or S.false in needs:
        return None
    is_cut = shift != 0 and not (domain.integer and shift.is_Integer and not ratio.has(gamma, factorial, binomial))
    h = ratio * (indicator_of(t >= shift) if is_cut else 1)
    part = replace(support(smaller), lower=support(smaller).lower + shift, upper=support(smaller).upper + shift)
    shown = h.xreplace({t: law.name})
    sums = (unevaluated(Ordered(ratio, own), t, part), Ordered(term, unevaluated(other, t, part)))
    values = {"estimator": shown, "law": smaller, "shift": shift, "conditions": needs, "is_discrete": domain.discrete}
    values |= {"term": term, "statistic": law.name, "is_moved": shift != 0}
    return Unbiased(shown, shown, (said("umvue.tilted", *chain(mean_of(shown), *sums, term), **values),))


def _still_needed(smaller: Named, size: Expr, shift: Expr, facts: Facts) -> tuple[Boolean, ...]:
    """For the smaller sample to have a law, and for that to be moved into the range and not out of it."""
    of_size = (each for each in map(facts.open_part, conditions_of(smaller)) if each.has(size))
    return tuple(each for each in (*of_size, facts.open_part(shift >= 0)) if each is not S.true)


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
    if not (found := one_statistic(sampling, estimand.subject)) or not isinstance(law := found[1].law, Typed):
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
        own, _ = split_factors(powers_apart(tail, facts.assuming(t > 1)), lambda factor: factor.has(t))
        weighted = reduced(target * own, facts)
        h = (weighted - weighted.xreplace({t: before})) / (own - own.xreplace({t: before}))
    else:
        h = target + reduced(target.diff(t) / log_of(tail, facts).diff(t), facts)
    if depends_on(h, [name]):
        return None
    h = h if law.support.discrete else sampling.neat(h, facts)
    shown = h.xreplace({t: statistic.name})
    lines = chain(mean_of(shown), unevaluated(Ordered(h, law.density), t, law.support), estimand.subject)
    values = {"estimator": shown, "parameter": name, "statistic": statistic.name, "subject": estimand.subject}
    step = said("umvue.differentiated", *lines, is_discrete=law.support.discrete, **values)
    return Unbiased(shown.xreplace({statistic.name: statistic.statistic}), shown, (*statistic.steps, step))
