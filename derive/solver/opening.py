"""The steps that every derivation begins with: the likelihood, its logarithm, and Bayes' theorem."""

from sympy import Add, Mul

from derive.algebra.totals import holds
from derive.expressions import CONST, Product, Quantity, Total, varies
from derive.model import Censored, Flat, Jeffreys, Named, Truncated
from derive.solution import Line, Problem, Step
from derive.solver.narration import chain_of
from derive.solver.pose import observations
from derive.solver.shapes import join_logs


def opening_steps(problem: Problem) -> tuple[Step, ...]:
    return (*_likelihood(problem), *(_posterior(problem) if problem.model.priors else ()))


def _likelihood(problem: Problem) -> list[Step]:
    at, parameters = tuple(problem.units.values()), problem.parameters
    statements = observations(problem.model)
    product = Mul(*(Product(density, size) for size, density in problem.densities.items()))
    rows = Add(*(Total(join_logs(row, parameters), size) for size, row in problem.log_densities.items()))
    logarithm = chain_of(
        Quantity("loglik", *at),
        *[rows][not varies(Add(*problem.log_densities.values())) :],
        join_logs(problem.log_likelihood, parameters),
    )
    laws = [statement.law for statement in statements]
    values = {
        "discrete": all(problem.domains[s.subject].integer or problem.domains[s.subject].outcomes for s in statements),
        "truncated": any(isinstance(law, Truncated) for law in laws),
        "censored": next(
            (law.side if law.upper is None else "interval" for law in laws if isinstance(law, Censored)), ""
        ),
    }
    moving = tuple(relation for relation in problem.constraints if varies(relation))
    return [
        Step("likelihood", "independent", (Line(Quantity("likelihood", *at), product),), values),
        *[Step("likelihood", "support", (), {"conditions": moving})][not moving :],
        Step("likelihood", "logarithm", tuple(logarithm)),
    ]


def _posterior(problem: Problem) -> list[Step]:
    at, laws = tuple(problem.units.values()), [statement.law for statement in problem.model.priors]
    normalised = all(isinstance(law, Named | Truncated) for law in laws)
    prior = Line(Quantity("prior", *at), problem.prior, "=" if normalised else "∝")
    reason = "flat-prior" if all(isinstance(law, Flat) for law in laws) else "prior"
    jeffreys = any(isinstance(law, Jeffreys) for law in laws)
    added = Quantity("loglik", *at) + Quantity("logprior", *at) + CONST
    posterior = chain_of(Quantity("logposterior", *at), added, problem.objective + CONST)
    values = {"parameters": at, "several": len(laws) > 1, "jeffreys": jeffreys, "varying": holds(problem.prior, at)}
    return [Step("posterior", reason, (prior,), values), Step("posterior", "bayes", tuple(posterior), values)]
