"""Normal observations whose means are linear in the parameters, and the law of their sum of squares."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from sympy import Add, Basic, Dummy, Expr, MatrixSymbol, Mul, S, Symbol, Tuple, log, ordered

from derive.algebra.arrays import hat
from derive.algebra.logs import log_of
from derive.algebra.monotone import is_affine
from derive.algebra.rational import simplest
from derive.algebra.totals import depends_on, split_factors
from derive.domains import POSITIVE, REALS
from derive.expressions import Dot, Entry, MatrixMean, Mean, Subscripted, Total, symbol, varies
from derive.integrals import density, support
from derive.integrals.terms import polynomial
from derive.model import Named, Sample, Typed
from derive.sampling.laws import changed, gamma_law
from derive.sampling.narration import said
from derive.sampling.population import Population, SamplingLaw
from derive.solution import Line
from derive.solver.pose.scatters import summarised

CHI_SQUARED = symbol("chi") ** 2


@dataclass(frozen=True)
class NormalRows:
    """Over the sample of this `size`, `response` is Normal with this `mean` and `variance`."""

    size: Symbol
    response: Expr
    mean: Expr
    variance: Expr


@dataclass(frozen=True)
class LinearModel:
    """Samples that share parameters. Each variance is a known multiple of `unit`, which is 1 or holds `spread`."""

    rows: tuple[NormalRows, ...]
    coefficients: tuple[Basic, ...]
    rank: Expr
    unit: Expr
    spread: Symbol | None

    @property
    def size(self) -> Expr:
        return Add(*(each.size for each in self.rows))

    @property
    def freedom(self) -> Expr:
        """Of the residuals."""
        return self.size - self.rank

    def squares(self, values: dict[Basic, Basic]) -> Expr:
        """The weighted sum of squared residuals, with these values for the coefficients."""
        terms = (
            (simplest(self.unit / each.variance), each.response - each.mean.xreplace(values)) for each in self.rows
        )
        pairs = ((split_factors(weight, varies), residual) for weight, residual in terms)
        return Add(*(w[1] * Total(w[0] * r**2, each.size) for (w, r), each in zip(pairs, self.rows, strict=True)))


def independent_parts(population: Population) -> list[tuple[list[Sample], set[Basic]]]:
    """The samples in groups that share no parameter, each with its parameters."""
    problem, parts = population.problem, list[tuple[list[Sample], set[Basic]]]()
    for sample in population.model.samples:
        names = problem.densities[sample.size].free_symbols & {*problem.parameters}
        joined = [part for part in parts if part[1] & names]
        parts = [part for part in parts if part not in joined]
        parts.append(([*(each for part in joined for each in part[0]), sample], names.union(*(p[1] for p in joined))))
    return parts


def linear_models(population: Population) -> Iterator[LinearModel]:
    """Those parts of a model whose estimates are the unrestricted least-squares ones."""
    model, problem = population.model, population.problem
    is_by_likelihood = population.is_specified and population.solution.plan and not model.priors
    for samples, names in independent_parts(population) if is_by_likelihood else ():
        rows = [found for sample in samples if (found := normal_rows(population, sample))]
        if not names or len(rows) < len(samples) or any(depends_on(each, names) for each in problem.constraints):
            continue
        means = Tuple(*(each.mean for each in rows))
        coefficients = tuple(name for name in problem.parameters if depends_on(means, [name]))
        (spread, *others) = [*(names - {*coefficients})] or [None]
        unit, *more = {each.variance.as_independent(*names, as_Add=False)[1] for each in rows}
        is_free = all(problem.domains.get(name, REALS) == REALS for name in coefficients)
        is_free &= spread is None or problem.domains[spread] == POSITIVE
        is_apart = not (others or more or varies(unit) or depends_on(unit, coefficients))
        if is_free and is_apart and all(is_linear_in(mean, coefficients) for mean in means):
            rank = Add(*(Mul(*problem.block(name).axes) for name in coefficients))
            rank -= sum(depends_on(equality, coefficients) for equality in model.equalities)
            yield LinearModel(tuple(rows), coefficients, rank, unit, spread)


def normal_rows(population: Population, sample: Sample) -> NormalRows | None:
    """If the log-density of the observation, or of its logarithm, is a parabola on the whole line."""
    statement = population.statement(sample.size)
    if statement is None or not isinstance(statement.law, Named | Typed) or support(statement.law).discrete:
        return None
    x, domain = statement.subject, support(statement.law)
    if domain != REALS and not (domain.interior == POSITIVE and population.problem.densities[sample.size].has(log(x))):
        return None
    if (row := changed(population, x if domain == REALS else log(x), statement, population.name("y", "u"))) is None:
        return None
    facts = population.facts
    parabola = polynomial(log_of(density(row.law, row.name, facts), facts), row.name, facts)
    if parabola is None or len(parabola) != 3:
        return None
    variance = simplest(-1 / (2 * parabola[2]))
    return NormalRows(sample.size, row.statistic, simplest(parabola[1] * variance), variance)


def is_linear_in(mean: Basic, coefficients: Collection[Basic]) -> bool:
    """Whether a number is a linear function of these numbers, and of the entries of these vectors."""
    if mean.is_Matrix:
        return not depends_on(mean, coefficients)
    picks = {node: Dummy(real=True) for node in mean.atoms(Dot, Entry) if depends_on(node, coefficients)}
    is_plain = all(any(getattr(part, "array", part) in coefficients for part in node.args) for node in picks)
    return is_plain and is_affine(mean.xreplace(picks), [*picks.values(), *(c for c in coefficients if c.is_Symbol)])


def fitted_values(population: Population, model: LinearModel) -> dict[Basic, Basic]:
    """Each coefficient's estimate, as a hat unless it is just a mean."""
    formulas = {name: population.solution.estimates[name.name] for name in model.coefficients}
    return {
        name: value if name.is_Symbol and isinstance(value, Mean) else hat(name) for name, value in formulas.items()
    }


def law_of_squares(population: Population, model: LinearModel) -> SamplingLaw:
    """The residuals are the projection of standard Normal errors on a space of dimension n − rank."""
    (first, *others), sizes = model.rows, [each.size for each in model.rows]
    name = population.statistic_name(sizes, "SS" if model.rank in (0, 1) else "RSS", "R")
    if not others and first.response.is_Symbol and len(first.response.name) == 1 and first.mean in model.coefficients:
        name = population.name(f"S_{first.response.name * 2}", name.name)
    statistic = model.squares(fitted_values(population, model))
    found = SamplingLaw(name, statistic, gamma_law(model.freedom / 2, 1 / (2 * model.unit), population.facts))
    errors = ((each.response - each.mean) / population.facts.tidy(each.variance**S.Half) for each in model.rows)
    statement = Line(name / model.unit, Subscripted(CHI_SQUARED, model.freedom), "∼")
    by_rank = said(
        "law.rank",
        statement,
        statement=statement,
        recalls=found,
        errors=tuple(ordered(errors)),
        estimates=tuple(map(hat, model.coefficients)),
        rank=model.rank,
        freedom=model.freedom,
        is_fitted=model.rank != 0,
    )
    return replace(found, steps=(said("law.squares", Line(name, statistic)), by_rank))


def squares_in_data(population: Population, model: LinearModel) -> Expr:
    """The least sum of squares with no estimate left in it. The estimate of the variance is its nth part."""
    assert model.spread is not None
    return model.size * population.estimator(model.unit)


class MeanVector(NamedTuple):
    """`spread` is the matrix that is estimated for the `covariance`, if one is."""

    mean: MatrixSymbol
    spread: MatrixSymbol | None
    covariance: Basic


def mean_vector(population: Population) -> MeanVector | None:
    """The unrestricted mean of one sample of Normal vectors."""
    problem, estimates = population.problem, population.solution.estimates
    if len(population.sizes) > 1 or problem.model.priors or not summarised(problem, population.facts):
        return None
    means = [name for name in problem.parameters if isinstance(estimates[name.name], MatrixMean)]
    spreads = [name for name in problem.parameters if name not in means]
    law = population.model.observations[0].law
    if len(means) != 1 or not isinstance(law, Named) or not all(name.is_Matrix and name.is_square for name in spreads):
        return None
    return MeanVector(means[0], next(iter(spreads), None), law.values[1])
