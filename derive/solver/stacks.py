"""Labels that each have their own mean vector, covariance matrix or probabilities."""

from dataclasses import replace
from functools import cached_property

from sympy import Basic, Expr, MatrixSymbol, Symbol, ZeroMatrix

from derive.algebra.totals import holds
from derive.errors import ModelError
from derive.expressions import Entry, Indicator, MatrixTotal, Quantity
from derive.expressions.labels import Member
from derive.model import Model, Named
from derive.solution import Solution, Step
from derive.solution.arrays import Covariance
from derive.solution.labels import Sharing, of_kind
from derive.solver.covariance import scatter_of, solve_covariance
from derive.solver.generic import argued, found_in, headed, picks, plain_name, restated, unused
from derive.solver.labelled import Generic
from derive.solver.pose import pose
from derive.solver.quadratic import hat
from derive.solver.sharing import own_model, shared_names
from derive.solver.simplex import solve_simplex


def share_arrays(model: Model) -> Sharing:
    """Solve a model of vector observations for one generic label, and then for a covariance that all of them share."""
    scalars = {each.array: plain_name(each) for each in picks(model.samples)}
    pooled = restated(model, {each: scalars[each.array] for each in picks(model) if each.array in scalars} | scalars)
    own = tuple(name for name in pooled.parameters if name in scalars.values())
    one = own_model(pooled, own)
    is_vector = len(pooled.observations) == 1 and pooled.observations[0].subject.is_Matrix
    if not (solution := own and is_vector and (solve_simplex(one) or solve_covariance(one))):
        raise ModelError(
            "a vector for each label needs one data statement whose observations are vectors, "
            "such as x[i] ~ MultivariateNormal(mu[g[i]], Sigma[g[i]]) or x[i] ~ Multinomial(m, p[g[i]])"
        )
    sharing = Sharing(scalars, pose(pooled), solution)
    return replace(sharing, shared=_of_deviations(sharing)) if shared_names(sharing) else sharing


def _of_deviations(sharing: Sharing) -> Solution:
    """Where the labels differ only in their means, the deviations from those are one sample with mean zero."""
    model, shared, own = sharing.pooled.model, shared_names(sharing), sharing.own.problem.parameters
    (statement,) = model.observations
    is_mean = own == of_kind(statement.law, Named).values[:1] == tuple(sharing.scalars.values())
    if not (is_mean and isinstance(sharing.own.plan, Covariance)) or holds(sharing.own.estimates[own[0].name], shared):
        raise ModelError(
            f"vector observations can share {shared[0]} only as a covariance, beside a mean for each label "
            "that has no prior; declare it known, or give each label its own"
        )
    samples = restated(model.samples, {own[0]: ZeroMatrix(*own[0].shape)})
    return of_kind(solve_covariance(replace(model, samples=samples, parameters=shared)), Solution)


class StackedGeneric(Generic):
    def entries(self, index: Expr) -> dict[Basic, Basic]:
        pairs = self.sharing.scalars.items()
        return {name: (Member if name.is_Matrix else Entry)(array, index) for array, name in pairs}

    @cached_property
    def within(self) -> dict[Basic, Basic]:
        """The estimates and the scatter matrices belong to the label too."""
        own = self.sharing.own
        scatters = [each.name for each in getattr(own.plan, "scatters", ())]
        arrays = [*(hat(name) for name in own.problem.parameters if name.is_Matrix), *scatters]
        return {
            **self.entries(self.index),
            **{name: Member(name, self.index) for name in arrays},
            self.size: self.count,
        }

    @cached_property
    def pooled_scatter(self) -> dict[Basic, Basic]:
        """The shared solution's scatter matrix under a name of its own, and spelt out where the labels are seen."""
        (scatter,) = of_kind(of_kind(self.sharing.shared, Solution).plan, Covariance).scatters
        (mean,) = self.sharing.own.problem.parameters
        name = MatrixSymbol(
            unused(self.sharing.pooled.model, "W", "V", besides=self._own_names).name, *scatter.name.shape
        )
        if not isinstance(self.weight, Indicator):
            return {scatter.name: name, scatter_of(scatter): name}
        deviation = scatter.column - Member(hat(mean), self.weight.args[0])
        return {scatter.name: name, scatter_of(scatter): MatrixTotal(deviation * deviation.T, self.size)}

    @cached_property
    def _own_sums(self) -> dict[Basic, Basic]:
        """Other letters for the names that the own steps define, since EM and the labels' shares define theirs."""
        model, lines = self.sharing.pooled.model, (line for step in self.sharing.own.steps for line in step.lines)
        defined = dict.fromkeys(line.left for line in lines if line.left is not None and line.left.is_Symbol)
        spare = {"Q": ("T", "U"), "Lambda": ("H", "F"), "lambda": ("eta", "xi")}
        return {name: unused(model, *spare[name.name]) for name in defined if name.name in spare}

    @property
    def _own_names(self) -> list[Basic]:
        return found_in(self.sharing.own.steps, MatrixSymbol)

    @cached_property
    def estimates(self) -> dict[Symbol, Expr]:
        own, shared = self.sharing.own, self.sharing.shared
        found = {name: own.estimates[name.name].xreplace(self.within) for name in own.problem.parameters}
        if shared is None:
            return found
        common = shared.problem.parameters
        return found | {name: shared.estimates[name.name].xreplace(self.pooled_scatter) for name in common}

    @property
    def conditions(self) -> tuple[Basic, ...]:
        return restated(self.sharing.own.conditions, self.within)

    def steps(self, own_section: str, shared_section: str, kind: str | None = None) -> list[Step]:
        sharing, kind = self.sharing, kind or ("logposterior" if self.sharing.pooled.model.priors else "loglik")
        units = restated(tuple(sharing.own.problem.units.values()), self.within)
        values: dict[str, object] = {
            "own": units,
            "shared": tuple(sharing.pooled.units[n] for n in shared_names(sharing)),
        }
        opening = Step(own_section, "one-array", (), values | {"index": self.index, "count": self.count})
        steps = headed([opening, *argued(sharing.own, own_section, self.within | self._own_sums, kind)], units)
        if not sharing.shared:
            return steps
        shared = tuple(argued(sharing.shared, shared_section, self.pooled_scatter, kind))
        means = restated(tuple(map(hat, sharing.own.problem.parameters)), self.within)
        first, *rest = restated(shared, {each: Quantity(kind, *means, *each.at) for each in found_in(shared, Quantity)})
        lines = tuple(line for line in first.lines if line.left != line.right)
        values |= {"scatter": first.lines[0].left}
        return [*steps, *headed([Step(shared_section, "shared-scatter", lines, values), *rest], values["shared"])]
