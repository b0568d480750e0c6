"""The steps that every derivation begins with: the likelihood, its logarithm, and Bayes' theorem."""

from sympy import Abs, Basic, MatrixSymbol, Mul, default_sort_key, loggamma

from derive.algebra.facts import Facts
from derive.algebra.restating import mapped
from derive.algebra.shapes import gather, neat
from derive.algebra.totals import depends_on
from derive.expressions import (
    CONST,
    AcrossProduct,
    DerivativeOf,
    Product,
    Quantity,
    Subsample,
    Total,
    varies,
)
from derive.integrals.information import information_about
from derive.model import Censored, Flat, Jeffreys, Named, Table, Truncated, Typed
from derive.solution import Line, Problem, Step
from derive.solver.narration.densities import with_scales_outside, written_density, written_logarithms
from derive.solver.pose.pooling import picked_labels
from derive.solver.pose.ranges import is_discrete
from derive.solver.scalar.narration import chain_of
from derive.solver.scalar.section import differentiate


def opening_steps(problem: Problem) -> tuple[Step, ...]:
    steps = (*_likelihood(problem), *(posterior_steps(problem) if problem.model.priors else ()))
    return mapped(steps, with_scales_outside)


def _likelihood(problem: Problem) -> list[Step]:
    at, parameters = tuple(problem.units.values()), problem.parameters
    densities = {size: written_density(density, problem) for size, density in problem.densities.items()}
    product = Mul(*(Product(density, size) for size, density in densities.items()))
    powers = Mul(*(Product(row, size) if varies(row) else row**size for size, row in densities.items()))
    lines = tuple(chain_of(Quantity("likelihood", *at), product, powers))
    if problem.model.has_lags:
        steps = [Step("likelihood", "series.likelihood", lines, {"is_discrete": _kind(problem) == "masses"})]
    else:
        steps = [Step("likelihood", f"likelihood.{_kind(problem)}", lines)]
    if moving := tuple(relation for relation in problem.constraints if varies(relation)):
        limited = tuple(name for name in parameters if any(depends_on(relation, [name]) for relation in moving))
        steps.append(Step("likelihood", "likelihood.support", (), {"conditions": moving, "parameters": limited}))
    if counts := sorted(problem.log_likelihood.atoms(Subsample), key=default_sort_key):
        lines, label = tuple(Line(count, Total(*count.args)) for count in counts), counts[0].term.args[0]
        if label in picked_labels(problem.model):
            values = {"index": counts[0].index, "label": label, "count": counts[0]}
            steps.append(Step("likelihood", "group-rows", lines, values))
        else:
            steps.append(Step("likelihood", "likelihood.counts", lines))
    if all(problem.domains[name].integer for name in parameters) and problem.log_likelihood.has(loggamma):
        return steps  # neighbours are compared by the ratio of likelihoods, which needs no logarithm
    if problem.log_likelihood == 0 and not problem.model.priors:
        return steps  # a likelihood of 1 needs none either
    logarithm = chain_of(Quantity("loglik", *at), *written_logarithms(problem))
    return [*steps, Step("likelihood", "likelihood.logarithm", tuple(logarithm))]


def _kind(problem: Problem) -> str:
    laws = [statement.law for statement in problem.model.observations]
    for law in laws:
        if isinstance(law, Censored):
            return law.side if law.upper is None else "interval"
        if isinstance(law, Truncated):
            return "truncated"
    return "masses" if all(map(is_discrete, laws)) else "densities"


def _information(problem: Problem, subject: Basic) -> list[Step]:
    """The working behind a Jeffreys prior on one number."""
    if subject.has(MatrixSymbol) or picked_labels(problem.model):
        return []
    information = Line(Quantity("fisher", subject), information_about(problem.model, subject, Facts.of(problem)))
    (name,) = subject.free_symbols.intersection(problem.parameters)
    if problem.log_likelihood.has(Abs) or subject not in (name, name**2):
        return [Step("posterior", "prior.information", (information,), {"parameter": subject})]
    curvature = neat(gather(differentiate(differentiate(problem.log_likelihood, subject), subject), [name]), name)
    loglik = Quantity("loglik", *(subject if each == name else unit for each, unit in problem.units.items()))
    return [
        Step("posterior", "prior.curvature", (Line(DerivativeOf(loglik, subject, subject), curvature),)),
        Step("posterior", "prior.expected_curvature", (information,)),
    ]


def posterior_steps(problem: Problem) -> list[Step]:
    at, laws = tuple(problem.units.values()), [statement.law for statement in problem.model.priors]
    if isinstance(laws[0], Table) and len(at) == 1:
        product = Quantity("prior", *at) * Quantity("likelihood", *at)
        return [Step("posterior", "prior.listed", (Line(Quantity("posterior", *at), product, "∝"),))]
    normalised = all(isinstance(law, Named | Truncated) for law in laws)
    prior = Line(Quantity("prior", *at), problem.prior, "=" if normalised else "∝")
    kind = "several" if len(laws) > 1 else "jeffreys" if isinstance(laws[0], Jeffreys) else "one"
    added = Quantity("loglik", *at) + Quantity("logprior", *at) + CONST
    posterior = chain_of(Quantity("logposterior", *at), added, problem.objective + CONST)
    is_stated = all(isinstance(law, Flat | Typed) for law in laws) and not problem.prior.has(AcrossProduct)
    return [
        *(
            step
            for each in problem.model.priors
            if isinstance(each.law, Jeffreys)
            for step in _information(problem, each.subject)
        ),
        *([] if is_stated else [Step("posterior", f"prior.{kind}", (prior,), routine=True)]),
        Step("posterior", "prior.bayes", tuple(posterior), {"parameters": at}),
    ]
