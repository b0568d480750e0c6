"""Fisher information, and the Jeffreys prior that comes from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from sympy import Abs, Add, Expr, Heaviside, ImmutableMatrix, Max, Min, Mul, Piecewise, S, Symbol, Tuple, sign, sqrt

from derive import printer
from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma, log_of
from derive.algebra.rational import simplest, size
from derive.algebra.totals import depends_on, split_factors, total
from derive.errors import ModelError
from derive.expressions import Column
from derive.integrals.densities import density
from derive.integrals.expectations import expectation, one_turn
from derive.integrals.rules import unevaluated
from derive.integrals.supports import restrictions, support
from derive.integrals.terms import factored, reduced, unused_symbol
from derive.model import Censored, Law, Model, Named, Sample, Statement, Table

OBSTACLES = {
    "arrays": "is derived only for scalar parameters",
    "integer": "does not exist, because a parameter is an integer",
    "support": "does not exist, because the support of the data depends on a parameter",
    "dependence": "is derived only for independent rows, whose likelihood is smooth",
    "censoring": "depends on how the data are censored, which the model does not say",
}


def obstacle(model: Model, parameters: Sequence[Symbol], facts: Facts, arrays: bool = False) -> str | None:
    """Why the information about these parameters cannot be derived, as a key of `OBSTACLES`."""
    statements = model.observations
    names = (*(() if arrays else parameters), *(each.subject for each in statements if not _is_listed(each.law)))
    if model.latent or any(name.is_Matrix for name in names):
        return "arrays"
    if any(facts.bounds(parameter).integer for parameter in parameters):
        return "integer"
    for statement in statements:
        laws = getattr(statement.law, "components", (statement.law,))
        edges = [end for law in laws for end in (support(law).lower, support(law).upper)]
        if depends_on(Tuple(*edges, *restrictions(statement.law, statement.subject)), parameters):
            return "support"
    if model.dependence:
        return "dependence"
    return "censoring" if any(isinstance(statement.law, Censored) for statement in statements) else None


def _is_listed(law: Law) -> bool:
    """Whether it is a law of outcomes whose probabilities were typed one by one."""
    return isinstance(law, Named) and law.family.parameters[-1].simplex and isinstance(law.values[-1], ImmutableMatrix)


def row_information(sample: Sample, parameters: Sequence[Symbol], facts: Facts) -> ImmutableMatrix:
    """−E[∂² log f/∂θⱼ∂θₖ] for one row. Covariates stay in it, and so does an integral that no rule gives."""
    entries = {
        (first, second): _with_indicators(
            reduced(Add(*(_share(each, sample, first, second, facts) for each in sample.statements)), facts)
        )
        for place, first in enumerate(parameters)
        for second in parameters[place:]
    }
    return ImmutableMatrix([[entries.get((a, b), entries.get((b, a))) for b in parameters] for a in parameters])


def _with_indicators(entry: Expr) -> Expr:
    """The derivative of a max or a min is a step, which a book writes as 1[u > 0], and whose square is itself."""
    entry = entry.replace(
        lambda node: node.is_Pow and isinstance(node.base, Heaviside) and node.exp.is_positive, lambda node: node.base
    )
    return entry.replace(Heaviside, lambda inner, _: Piecewise((1, inner > 0), (0, True), evaluate=False))


def has_corner(function: Expr, parameters: Sequence[Symbol]) -> bool:
    return any(depends_on(corner, parameters) for corner in function.atoms(Abs, Max, Min))


def curvature(log_density: Expr, first: Symbol, second: Symbol) -> Expr:
    """What is averaged: minus the second derivative, or the product of the scores where the density has a corner."""
    if has_corner(log_density, (first, second)):
        product = log_density.diff(first) * log_density.diff(second)
        return product.replace(sign, lambda inner: inner / Abs(inner))
    return -log_density.diff(first, second)


def _share(statement: Statement, sample: Sample, first: Symbol, second: Symbol, facts: Facts) -> Expr:
    if isinstance(law := statement.law, Named) and _is_listed(law):
        # Counts of outcomes hold the information of so many single outcomes.
        one = Statement(Column(statement.subject.name), Table({S(k): p for k, p in enumerate(law.values[-1])}))
        return (law.values[0] if law.family.rank else 1) * _share(
            one, replace(sample, statements=(one,)), first, second, facts
        )
    log_density = log_of(density(statement.law, statement.subject, facts), facts)
    value = simplest(curvature(as_loggamma(log_density, (first, second)), first, second))
    for _ in sample.statements:  # a covariate that has a law of its own is averaged over after what depends on it
        for each in (statement, *sample.statements):
            value = averaged(value, each, facts)
    return value


def averaged(function: Expr, statement: Statement, facts: Facts) -> Expr:
    subject, law = statement.subject, statement.law
    if (found := expectation(function, subject, law, facts)) and not found.conditions:
        return found.value
    domain = one_turn(law)
    integrand = function * density(law, subject, facts)
    integrand = min(integrand, factored(integrand, facts), key=size)
    variable = unused_symbol("jkl" if domain.integer else "uvw", integrand)
    return unevaluated(integrand.xreplace({subject: variable}), variable, domain)


def summed_information(rows: Mapping[Symbol, ImmutableMatrix]) -> ImmutableMatrix:
    """The information in all the samples, from that in one row of each, by its size."""
    first, *others = (row.applyfunc(partial(total, size=size)) for size, row in rows.items())
    return sum(others, first)


def information_about(model: Model, subject: Expr, facts: Facts) -> Expr:
    """I(subject), with any other parameter held fixed. The subject may be σ²."""
    parameter, *_ = [name for name in model.parameters if name in subject.free_symbols]
    if reason := obstacle(model, [parameter], facts):
        raise ModelError(
            f"Jeffreys() needs the Fisher information about {printer.text(subject)}, which {OBSTACLES[reason]};"
            " type the prior as density(…)"
        )
    rows = {sample.size: row_information(sample, [parameter], facts) for sample in model.samples}
    return factored(summed_information(rows)[0] / subject.diff(parameter) ** 2, facts)


def jeffreys(model: Model, subject: Expr, facts: Facts) -> Expr:
    """√I(subject) without its constant factors."""
    parameters = subject.free_symbols.intersection(model.parameters)
    kept = (part for part in Mul.make_args(information_about(model, subject, facts)) if depends_on(part, parameters))
    positive, rest = split_factors(Mul(*kept), lambda part: facts.is_nonnegative(part.as_base_exp()[0]))
    roots = (base ** (power / 2) for base, power in (part.as_base_exp() for part in Mul.make_args(positive)))
    return facts.tidy(Mul(*roots) * sqrt(Abs(rest)))
