"""From a model to the function that is maximised, and the set that it is maximised over."""

from sympy import Add, Expr, Mul, Symbol, log

from derive import integrals
from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma, log_of, shift_loggammas
from derive.algebra.totals import holds, total
from derive.expressions import AcrossProduct, Entry, Indicator, Subsample, Total
from derive.model import Jeffreys, Model, Statement
from derive.solution import Problem
from derive.solver.ranges import only_squared, open_poles, region_of
from derive.solver.shapes import gather, without_constants


def pose(model: Model) -> Problem:
    positive = only_squared(model)
    squared = positive - {statement.subject for statement in model.priors}  # a prior on σ keeps σ on the page
    region = region_of(model, positive, narrowed=True)
    natural = region_of(model, positive, narrowed=False) if model.priors or model.constraints else region
    facts, parameters = region.facts, model.parameters

    def logarithm(density: Expr) -> Expr:
        expanded = shift_loggammas(as_loggamma(log_of(density, facts), parameters))
        return gather(expanded.xreplace({log(name): log(name**2) / 2 for name in squared}), parameters)

    densities = {
        sample.size: Mul(*(_density(statement, facts) for statement in sample.statements)) for sample in model.samples
    }
    open_poles(region, densities.values())
    log_densities = {size: logarithm(density) for size, density in densities.items()}
    summed = Add(*(total(row, size) for size, row in log_densities.items()))
    counts = {node: Subsample(*node.args) for node in summed.atoms(Total) if isinstance(node.term, Indicator)}
    log_likelihood = gather(summed.xreplace(counts), parameters)
    prior = Mul(*(_prior_density(statement, model, facts) for statement in model.priors))
    log_prior = logarithm(prior)
    return Problem(
        model=model,
        densities=densities,
        log_densities=log_densities,
        log_likelihood=log_likelihood,
        prior=prior,
        log_prior=log_prior,
        objective=without_constants(log_likelihood + log_prior, parameters),
        domains=region.domains,
        natural={name: natural.domains[name] for name in parameters},
        checks=tuple(relation for relation in region.relations if not holds(relation, parameters)),
        constraints=tuple(relation for relation in region.relations if holds(relation, parameters)),
        units={name: name**2 if name in squared else name for name in parameters},
    )


def _density(statement: Statement, facts: Facts) -> Expr:
    return facts.tidy(integrals.density(statement.law, statement.subject, facts))


def _prior_density(statement: Statement, model: Model, facts: Facts) -> Expr:
    if isinstance(statement.law, Jeffreys):
        density = integrals.jeffreys(model, statement.subject, facts)
    else:
        density = _density(statement, facts)
    for entry in statement.subject.atoms(Entry):
        if isinstance(entry.index, Symbol):
            return AcrossProduct(density, entry.index, entry.array.rows)
    return density
