"""A fit's posterior and evidence: exact where a kernel was recognised, and otherwise approximated."""

from functools import partial

import numpy as np

from derive import printer
from derive.errors import ModelError, NoEstimate
from derive.estimator.fitted import Fitted
from derive.estimator.uncertainty.approximations import Approximation, Enumeration, Quadrature
from derive.estimator.uncertainty.charts import Entries
from derive.estimator.uncertainty.exact import Evaluator, exact_posterior
from derive.estimator.uncertainty.laplace import Laplace
from derive.estimator.uncertainty.marginals import FittedPosterior, exact_marginal, is_met
from derive.estimator.uncertainty.unconstrained import UnconstrainedObjective
from derive.inference.posterior import Bayes
from derive.inference.space import prior_subjects


def posterior_of(fit: Fitted) -> FittedPosterior:
    problem = fit.solution.problem
    if not problem.model.priors:
        raise ModelError("the model has no prior, so it has no posterior; add one, such as Flat() or Jeffreys()")
    if problem.model.changes:
        raise ModelError("the change point has no prior, so the model has no joint posterior")
    with np.errstate(all="ignore"):
        numeric = approximation_of(fit)
        posterior = _recognised(fit, numeric) or numeric.posterior()
    posterior.labels, posterior.entry_labels, posterior.expression = fit.labels, fit.entry_labels, fit.expression
    subjects = prior_subjects(problem).items()
    posterior.subjects |= {name.name: printer.text(subject) for name, subject in subjects if not name.is_Matrix}
    return posterior


def approximation_of(fit: Fitted) -> Approximation:
    unconstrained = UnconstrainedObjective(fit)
    if any(domain.outcomes for domain in unconstrained.domains.values()):
        return Enumeration(fit, unconstrained)
    is_small = unconstrained.size <= 2 and all(isinstance(chart, Entries) for chart in unconstrained.charts)
    return (Quadrature if is_small else Laplace)(fit, unconstrained)


def has_proper_prior(fit: Fitted) -> bool:
    model = fit.solution.problem.model
    with np.errstate(all="ignore"):
        return bool(model.priors) and not model.changes and approximation_of(fit).log_prior_mass is not None


def _recognised(fit: Fitted, numeric: Approximation) -> FittedPosterior | None:
    bayes = fit.inference.bayes
    if isinstance(bayes, Bayes):
        return _by_kernels(fit, bayes, numeric)
    if (exact := exact_posterior(Evaluator(fit, fit.solution, fit.collected), bayes)) is None:
        return None

    def evidence() -> float | None:
        return None if (found := exact.log_evidence()) is None else float(found)

    return FittedPosterior(
        "exact", {name: exact.marginals[name] for name in fit}, evidence, bayes.posterior.family, exact.parameters
    )


def _by_kernels(fit: Fitted, bayes: Bayes, numeric: Approximation) -> FittedPosterior | None:
    """Of a model in scalars alone, where quadrature can supply what the kernel does not."""
    if bayes.best is None:
        return None
    found = bayes.posterior
    if failed := [condition for condition in found.conditions if not is_met(condition, fit.statistic)]:
        if bayes.short is None:  # a kernel that is cut off may be integrable where the whole one is not
            return None
        raise NoEstimate(f"the posterior is improper: its integral is finite only if {printer.text(failed[0])}")
    parameters = {
        key: float(each) if each.is_infinite else fit.statistic(each) for key, each in found.parameters.items()
    }
    marginals = {name: found.marginals.get(name, found) for name in fit}
    if any(marginal.mean is None or marginal.variance is None for marginal in marginals.values()):
        posterior = numeric.posterior()
        posterior.family, posterior.parameters = found.family, parameters
        return posterior
    makers = {name: partial(exact_marginal, bayes.problem, fit.statistic, each) for name, each in marginals.items()}
    evidence = partial(numeric.log_evidence, partial(fit.statistic, bayes.best.log_integral))
    return FittedPosterior("exact", makers, evidence, found.family, parameters)
