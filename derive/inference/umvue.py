"""The unbiased estimator of least variance: by Lehmann–Scheffé, any unbiased function of a complete statistic."""

from contextlib import suppress

from sympy import Basic, S

from derive.algebra.arrays import hatted
from derive.algebra.rational import TooLarge
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import ungroup
from derive.inference.corrections import by_correction, by_sharpening, by_solving
from derive.inference.estimands import Estimand, estimands
from derive.inference.inversions import by_differentiating, by_tilting, one_statistic
from derive.inference.records import Estimators, Sufficiency, Unbiased
from derive.inference.sufficiency import as_one
from derive.integrals import density, support
from derive.model import Named
from derive.sampling.narration import borrowed, chain, in_turn, said
from derive.sampling.statistics import Sampling
from derive.solution import Step


def umvues(sampling: Sampling, sufficiency: Sufficiency) -> Estimators:
    statistics = as_one(sufficiency.statistics)
    if not sufficiency.complete:
        reason = "umvue.incomplete" if sufficiency.statistics else "umvue.no_statistic"
        is_larger = len(sufficiency.statistics) > len(sampling.problem.parameters)
        return Estimators(steps=(said(reason, statistics=statistics, is_larger=is_larger),))
    is_discrete = support(sampling.model.observations[0].law).discrete
    steps = [
        *borrowed(sufficiency.steps[:2]),
        said(f"umvue.complete_{sufficiency.complete}", statistics=statistics, is_discrete=is_discrete, asks="complete"),
    ]
    estimates, parts, name = dict[str, Basic](), [], sampling.name("U", "V")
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


def by_terms(sampling: Sampling, estimand: Estimand) -> Unbiased | None:
    """Unbiased estimators of the terms of a sum add up to one of the sum."""
    parameters, subject = sampling.problem.parameters, estimand.subject
    if subject.is_Matrix or not subject.is_Add:
        return None
    value, shown, steps = S.Zero, S.Zero, list[Step]()
    for term in subject.args:
        part, weight = split_factors(term, lambda factor: depends_on(factor, parameters))
        of_part = Estimand(str(part), part, part, hatted(part, parameters))
        if (found := Unbiased(part, part) if part == 1 else unbiased(sampling, of_part)) is None:
            return None
        value, shown = value + weight * found.value, shown + weight * found.shown
        steps += found.steps
    return Unbiased(value, shown, (*steps, said("umvue.by_terms", subject=subject)))


RULES = (by_correction, by_tilting, by_differentiating, by_solving, by_sharpening, by_terms)


def _none_found(sampling: Sampling, subject: Basic) -> Step:
    """A statistic with finitely many values has a mean that is a polynomial, if its probabilities are."""
    found = one_statistic(sampling, subject) if sampling.is_explicit(subject) else None
    if found and isinstance(found[1].law, Named) and (domain := support(found[1].law)).discrete:
        chance = density(found[1].law, S.One).xreplace(dict.fromkeys(domain.upper.free_symbols, S(2)))
        if not domain.upper.is_infinite and chance.is_polynomial(found[0]) and not subject.is_polynomial(found[0]):
            return said("umvue.impossible", subject=subject, parameter=found[0], asks="no_unbiased", about=subject)
    return said("umvue.open", subject=subject)
