"""Bayes estimators under the three usual losses, the risk of the posterior mean, and credible intervals."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from sympy import Basic, Dummy, Eq, Expr, Integral, S, true

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import undo
from derive.algebra.rational import TooLarge, simplest, vanishes
from derive.domains import OPEN_UNIT, REALS, closed
from derive.expressions import Group, Quantity, ungroup
from derive.inference.bias import bias_of
from derive.inference.intervals import tail_name
from derive.inference.pivotal import root
from derive.inference.posterior import has_whole_priors
from derive.inference.records import Decisions, Intervals, Posterior
from derive.inference.references import NORMAL, Reference
from derive.inference.space import Space, prior_subjects
from derive.integrals import cdf, density, support
from derive.integrals.expectations import expectation
from derive.integrals.terms import polynomial, reduced
from derive.model import Law, Named
from derive.printer import Applied, Within
from derive.sampling.averages import mean_of
from derive.sampling.laws import gamma_kernel
from derive.sampling.moments import moments
from derive.sampling.narration import borrowed, chain, said
from derive.sampling.statistics import Sampling
from derive.solution import Line, Step


def marginals(sampling: Sampling, posterior: Posterior | None) -> Iterator[tuple[Basic, Basic, Posterior]]:
    """Each parameter, what its prior is on, and what is known of that after the data."""
    for name, subject in prior_subjects(sampling.problem).items():
        own = posterior.marginals.get(name.name, posterior) if posterior else None
        is_own = own is not None and len(own.subjects) == 1
        yield (name, own.subjects[0], own) if own and is_own else (name, subject, Posterior((subject,)))


def decisions(sampling: Sampling, posterior: Posterior | None) -> Decisions:
    if not sampling.model.priors:
        return Decisions(steps=(said("bayes.no_prior"),))
    formulas: defaultdict[str, dict[str, Basic]] = defaultdict(dict)
    steps = [*borrowed(posterior.steps if posterior else ()), said("bayes.opening")]
    for name, subject, own in marginals(sampling, posterior):
        results = {
            "squared": _mean(subject, own),
            "absolute": _median(sampling, subject, own),
            "zero_one": _mode(sampling, name, subject),
            **dict(zip(("risk", "bayes_risk"), _risks(sampling, name, subject, own), strict=False)),
        }
        for field, (value, working) in results.items():
            steps += working
            if value is not None:
                formulas[field][name.name] = value
    return Decisions(**formulas, steps=tuple(steps))


Result = tuple[Basic | None, list[Step]]


def _mean(subject: Basic, own: Posterior) -> Result:
    left = Quantity("postmean", subject)
    if own.mean is None:
        return None, [said("bayes.mean_numeric", mean=left, subject=subject)]
    conditions = () if own.mean_exists is true else (own.mean_exists,)
    return own.mean, [
        said("bayes.mean", Line(left, own.mean), subject=subject, conditions=conditions, asks="squared", about=subject)
    ]


def _median(sampling: Sampling, subject: Basic, own: Posterior) -> Result:
    values, name = {"subject": subject, "asks": "absolute", "about": subject}, sampling.name("m", "c", "q")
    facts = Facts.of(sampling.problem).assuming(*own.conditions)
    if own.law is None or subject.is_Matrix or support(own.law).discrete:
        return None, [said("bayes.median_numeric", subject=subject)]
    if own.mean is not None and _is_symmetric(own.law, own.mean):
        return own.mean, [said("bayes.median_symmetric", Line(name, own.mean), **values)]
    if (median := quantile(own.law, S.Half, facts)) is not None:
        return median[0], [
            said("bayes.median", Line(name, median[0]), **values),
            *_table_steps(median[1], S.Half),
        ]
    variable = sampling.name("t", "u", "v")
    area = Integral(density(own.law, variable, facts), (variable, support(own.law).lower, name))
    return None, [said("bayes.median_equation", Eq(area, S.Half, evaluate=False), name=name, **values)]


def _is_symmetric(law: Law, centre: Expr) -> bool:
    u, domain = Dummy(real=True), support(law)
    if domain != REALS and not vanishes(domain.lower + domain.upper - 2 * centre):
        return False
    left, right = (density(law, centre + way * u).replace(lambda node: node.is_Add, simplest) for way in (-1, 1))
    return vanishes(left - right)


def quantile(law: Law, below: Expr, facts: Facts) -> tuple[Expr, Reference | None] | None:
    """The point with this probability below it, and the table that it is read from, if any."""
    x = Dummy(real=True)
    if (kernel := gamma_kernel(law, facts)) and kernel[0] != 1:
        table = Reference("chi2", (simplest(2 * kernel[0]),))
        return table.lower(below) / Group(2 * Group(kernel[1])), table
    facts = facts.within({x: support(law).interior, **dict.fromkeys(below.free_symbols, OPEN_UNIT)})
    is_normal = support(law) == REALS and len(polynomial(log_of(density(law, x), facts), x, facts) or ()) == 3
    if is_normal and isinstance(law, Named):
        mean, variance = law.values
        way = NORMAL.lower(below) if not below.is_Add else NORMAL.upper(1 - below)
        return Group(mean) + way * Group(root(variance, facts)), NORMAL
    solved = undo(cdf(law, x, facts), below, x, facts, attained=True)
    return solved and (reduced(solved[0], facts), None)


def _table_steps(table: Reference | None, tail: Expr) -> list[Step]:
    if table is None:
        return []
    return [*table.gloss(tail), *([said("bayes.gamma_table")] if table.kind == "chi2" else [])]


def _mode(sampling: Sampling, name: Basic, subject: Basic) -> Result:
    """The mode of a marginal is not in general that of the joint posterior, so several parameters go together."""
    is_joint = len(sampling.problem.parameters) > 1
    value = sampling.estimator(subject) if sampling.is_explicit(subject) else None
    values = {"is_joint": is_joint, "is_discrete": sampling.problem.domains.get(name, REALS).discrete}
    about = tuple(prior_subjects(sampling.problem).values())
    is_last = name == sampling.problem.parameters[-1]
    return value, [said("bayes.mode", asks="zero_one", about=about, **values)] if is_last else []


def _risks(sampling: Sampling, name: Basic, subject: Basic, own: Posterior) -> Iterator[Result]:
    """The mean squared error of the posterior mean at a fixed parameter, and its average over the prior."""
    if own.mean is None or subject.is_Matrix:
        return
    suffix = f"_{name.name.partition('_')[0]}" if sampling.problem.parameters[1:] else ""
    rule = sampling.name(f"delta{suffix}", f"d{suffix}")
    found = moments(sampling, own.mean, rule)
    if found.mean is None or found.variance is None:
        yield None, [said("bayes.no_risk", subject=subject)]
        return
    bias = bias_of(sampling, found.mean.value, subject)
    risk, left = found.variance.value + Group(bias) ** 2, Applied(sampling.name("R", "M").name, subject)
    parts = Quantity("variance", rule) + (mean_of(rule) - subject) ** 2
    steps = [said("bayes.rule", Line(rule, own.mean), subject=subject), *found.mean.steps, *found.variance.steps]
    value = found.variance.value + bias**2
    yield value, [*steps, said("bayes.risk", *chain(left, parts, risk), asks="risk", about=subject)]
    with suppress(TooLarge):
        if (average := _over_the_prior(sampling, name, value)) is not None:
            line = Line(sampling.name("r", "B"), average)
            yield average, [said("bayes.bayes_risk", line, asks="bayes_risk", about=subject)]


def _over_the_prior(sampling: Sampling, name: Basic, risk: Expr) -> Expr | None:
    (prior, *others), problem = sampling.model.priors, sampling.problem
    if others or len(problem.parameters) > 1 or not isinstance(prior.law, Named) or not has_whole_priors(problem):
        return None
    space = Space(problem, prior_subjects(problem))
    found = expectation(space.in_variables(risk), space.variables[name], prior.law, space.facts)
    return None if found is None or found.conditions else sampling.neat(found.value)


def credible_intervals(sampling: Sampling, posterior: Posterior | None) -> Intervals:
    """With equal tails."""
    tail, ends = tail_name(sampling), {}
    steps = [*borrowed(posterior.steps if posterior else ())]
    for name, subject, own in marginals(sampling, posterior):
        values = {"subject": subject, "level": 1 - tail, "half": tail / 2, "rest": 1 - tail / 2}
        facts = Facts.of(sampling.problem).assuming(*own.conditions)
        law = own.law if own.law and not subject.is_Matrix and not support(own.law).discrete else None
        points = [found for below in (tail / 2, 1 - tail / 2) if law and (found := quantile(law, below, facts))]
        asked = {"asks": "credible", "about": subject} if own.law is not None else {}
        if len(points) < 2:
            steps.append(said("interval.credible_numeric", **values, **asked))
            continue
        (lower, table), (upper, _) = points
        ends[name.name] = ungroup(lower), ungroup(upper)
        steps += [
            said("interval.credible", Within(subject, closed(lower, upper)), **values, **asked),
            *_table_steps(table, tail / 2),
        ]
    return Intervals(tail, ends, dict.fromkeys(ends, True), tuple(steps))
