"""The likelihood and the prior of a model in which no label picks a parameter."""

from collections.abc import Iterable, Iterator

from sympy import Add, Eq, Expr, MatrixSymbol, Mul, Or, S, Symbol, log
from sympy.logic.boolalg import Boolean

from derive import integrals
from derive.algebra.entries import across, reindexed, summed_by_entry
from derive.algebra.logs import as_loggamma, log_of, shift_loggammas
from derive.algebra.restating import unused
from derive.algebra.shapes import gather, without_constants
from derive.algebra.totals import depends_on, split_factors
from derive.errors import ModelError
from derive.expressions import Across, AcrossProduct, Column, Entry
from derive.model import Flat, Jeffreys, Model, Statement, runs_over_entries
from derive.solution import Problem
from derive.solver.pose.ranges import only_squared, open_poles, region_of


class Densities:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.positive = only_squared(model)
        self.squared = self.positive - {prior.subject for prior in model.priors}  # a prior on σ keeps σ on the page
        self.region = region_of(model, self.positive, narrowed=True)
        self.facts = self.region.facts
        self.index = unused(model, "k", "j", "l")

    def problem(self) -> Problem:
        model, region, parameters = self.model, self.region, self.model.parameters
        natural = region_of(model, self.positive, narrowed=False) if model.priors or model.constraints else region
        densities = {sample.size: Mul(*map(self.density, sample.statements)) for sample in model.samples}
        open_poles(region, densities.values())
        log_densities = {size: self.logarithm(density) for size, density in densities.items()}
        summed = Add(*(summed_by_entry(row, size) for size, row in log_densities.items()))
        log_likelihood = gather(summed, parameters)
        prior = self.prior(model.priors)
        log_prior = self.logarithm(prior).replace(Across, across)
        checks = [relation for relation in region.relations if not depends_on(relation, parameters)]
        checks += [check for row in log_densities.values() for check in self._possible_rows(row)]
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
            checks=tuple(checks),
            constraints=tuple(relation for relation in region.relations if depends_on(relation, parameters)),
            units={name: name**2 if name in self.squared else name for name in parameters},
            assumed=tuple(region.assumed),
            unproved=tuple(region.unproved),
        )

    def _possible_rows(self, log_density: Expr) -> Iterator[Boolean]:
        """The objective drops a factor tʸ that is free of the parameters, but it is 0 where t = 0 and y > 0."""
        for term in Add.make_args(log_density):
            logarithm, power = split_factors(term, lambda factor: isinstance(factor, log))
            if isinstance(logarithm, log) and isinstance(power, Column) and self.facts.is_nonnegative(power):
                (base,) = logarithm.args
                if isinstance(base, Column) and self.facts.signs(base) == {0, 1}:
                    yield Or(base > 0, Eq(power, 0))

    def logarithm(self, density: Expr) -> Expr:
        parameters = self.model.parameters
        expanded = shift_loggammas(as_loggamma(log_of(density, self.facts), parameters))
        return gather(expanded.xreplace({log(name): log(name**2) / 2 for name in self.squared}), parameters)

    def density(self, statement: Statement) -> Expr:
        density = integrals.density(statement.law, statement.subject, self.facts)
        return self.facts.tidy(reindexed(density, self.index) if runs_over_entries(statement) else density)

    def prior(self, statements: Iterable[Statement]) -> Expr:
        return Mul(*map(self._prior_density, statements))

    def _prior_density(self, statement: Statement) -> Expr:
        subject = statement.subject
        if simplexes := subject.free_symbols & self.model.simplexes:
            return self._prior_on_simplex(statement, *simplexes)
        if isinstance(statement.law, Jeffreys):
            density = integrals.jeffreys(self.model, subject, self.facts)
        else:
            density = self.density(statement)
        for entry in subject.atoms(Entry):
            if isinstance(entry.index, Symbol):
                return AcrossProduct(density, entry.index, entry.array.rows)
        return density

    def _prior_on_simplex(self, statement: Statement, vector: MatrixSymbol) -> Expr:
        if isinstance(statement.law, Jeffreys):
            # The information in Σ cₖ log pₖ is diag(E cₖ/pₖ²), and E cₖ is a multiple of pₖ.
            return AcrossProduct(Entry(vector, self.index) ** -S.Half, self.index, vector.rows)
        if not (isinstance(statement.law, Flat) or runs_over_entries(statement)):
            raise ModelError(f"the entries of {vector} sum to 1, so its prior must too: {vector} ~ Dirichlet(alpha)")
        return self.density(statement)
