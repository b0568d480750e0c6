"""A model restated as a function to maximise over a set."""

from collections.abc import Mapping
from dataclasses import dataclass

from sympy import Basic, Expr, Symbol
from sympy.logic.boolalg import Boolean

from derive.domains import REALS, Domain
from derive.model import Model, Named
from derive.solution.objective import Block


@dataclass(frozen=True)
class Problem:
    """A condition that holds a column outside any statistic is meant for every row.

    `domains` covers every scalar name: parameter, constant, column and sample size. An array's domain is that of each
    entry. No end of a domain holds a parameter, and a parameter's ends hold no data.
    """

    model: Model
    densities: Mapping[Symbol, Expr]  # of one row, for each sample size
    log_densities: Mapping[Symbol, Expr]  # their logarithms, expanded, constants included
    log_likelihood: Expr  # in `Total`s, constants included
    prior: Expr  # the joint prior density on the scale that the user wrote; 1 without priors
    log_prior: Expr
    objective: Expr  # log-likelihood plus log-prior, less the terms that are free of the parameters
    domains: Mapping[Basic, Domain]
    natural: Mapping[Basic, Domain]  # each parameter's range before typed constraints and priors narrow it
    checks: tuple[Boolean, ...]  # further conditions on the data and constants alone
    constraints: tuple[Boolean, ...]  # further conditions that hold a parameter, such as xᵢ ≤ θ or a < b
    units: Mapping[Basic, Expr]  # the expression that stands for each parameter on the page: σ² for σ
    assumed: tuple[Boolean, ...] = ()  # the ranges that nobody typed, but that a typed density needs
    unproved: tuple[Expr, ...] = ()  # the integrals of typed densities, where no rule showed them to be 1

    @property
    def parameters(self) -> tuple[Basic, ...]:
        return self.model.parameters

    @property
    def has_discrete_data(self) -> bool:
        """Then the likelihood is a probability, and so has no pole."""
        return all(
            self.domains.get(each.subject, REALS).discrete or (isinstance(each.law, Named) and each.law.family.labelled)
            for each in self.model.observations
        )

    def block(self, name: Basic) -> Block:
        """The shape and range of a parameter or a constant."""
        domain = self.domains.get(name, REALS)
        if not name.is_Matrix:
            return Block(name, domain=domain)
        stacked = (self.model.stacks[name],) if name in self.model.stacks else ()
        if name.cols != 1:
            return Block(name, (*stacked, *name.shape), "positive-definite")
        return Block(name, (*stacked, name.rows), "simplex" if name in self.model.simplexes else "interval", domain)
