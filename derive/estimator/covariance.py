"""The module for mean vectors and covariance matrices: one pass for each sample's mean and scatter, then formulas."""

from collections.abc import Iterator, Sequence

from sympy import Add, Basic, MatrixExpr, S, ordered

from derive.algebra.matrices import gradient
from derive.algebra.totals import holds
from derive.errors import DataError, NoEstimate
from derive.estimator.arrays import array_code, closure_line, gram_lines, scalar_lines, shape_guards
from derive.estimator.guards import constant_guards, shown
from derive.estimator.script import Script, as_dict, as_tuple
from derive.expressions import Dot, MatrixMean
from derive.runtime.scatter import (
    MatrixOutcome,
    alternate,
    common_size,
    coupled_covariance,
    mean_and_scatter,
    require_spread,
)
from derive.solution import Solution
from derive.solution.arrays import Covariance


def write_covariance_module(script: Script, solution: Solution) -> None:
    _Writer(script, solution).write()


class _Writer:
    def __init__(self, script: Script, solution: Solution) -> None:
        assert isinstance(solution.plan, Covariance)
        self.script, self.problem, self.plan = script, solution.problem, solution.plan
        self.dimension = self.plan.scatters[0].column.rows
        self.size = script.name(self.dimension)
        self.means: dict[Basic, str] = {
            MatrixMean(each.column, each.size): script.identifier(f"{each.column.name}_mean")
            for each in self.plan.scatters
        }
        self.vectors = [name for name in self.plan.updates if not name.is_square]
        self.objective = self.plan.log_likelihood + self.plan.log_prior
        self.blocks: dict[str, str] = {}

    def code(self, expression: Basic) -> str:
        return array_code(self.script, expression, self.size, self.means)

    def names(self, symbols: Sequence[Basic]) -> str:
        return ", ".join(map(self.script.name, symbols))

    def write(self) -> None:
        script, problem, plan = self.script, self.problem, self.plan
        lines = [f"outcome = {script.use(MatrixOutcome)}()", *constant_guards(script, problem), *self.statistics()]
        lines += self.alternation() if plan.alternates else [*self.updates(list(plan.updates)), *self.scalars()]
        lines.append(f"outcome.estimates = {as_dict({name.name: script.name(name) for name in problem.parameters})}")
        lines += self.curvature()
        if not script.standalone:
            found = {str(name): script.name(name) for each in plan.scatters for name in (each.name, each.size)}
            lines.append(f"outcome.statistics = lambda: {as_dict(found | {str(k): v for k, v in self.means.items()})}")
            parts = {"loglik": plan.log_likelihood, "log_prior": plan.log_prior}
            lines += [closure_line(script, problem, name, self.code(part)) for name, part in parts.items()]
        script.streams = True
        script.define("solve", script.signature(), [*lines, "return outcome"])

    def statistics(self) -> Iterator[str]:
        script, scatters = self.script, self.plan.scatters
        for sample, each, mean in zip(script.model.samples, scatters, self.means.values(), strict=True):
            data = script.identifier(f"{each.column.name}_products")
            yield from gram_lines(script, self.problem, sample, data, [S.One, each.column])
            yield f"{mean}, {script.name(each.name)} = {script.use(mean_and_scatter)}({data})"
        means = dict(zip((each.column.name for each in scatters), self.means.values(), strict=True))
        yield f"{self.size} = " + (
            f"len({mean})" if len(means) == 1 else f"{script.use(common_size)}({as_dict(means)})"
        )
        yield from shape_guards(script, [self.objective, *(each.centre for each in scatters)], self.size)
        for check in (check for check in self.problem.checks if holds(check, [self.dimension])):
            message = (
                f"the constants must satisfy {shown(check)}, where the data have {shown(self.dimension)} = {{}} columns"
            )
            yield f"outcome.refuse(not {self.code(check)}, {script.use(DataError)}, {message!r}, float({self.size}))"
        for each in scatters:
            if not isinstance(each.centre, MatrixMean):
                gap = self.code(MatrixMean(each.column, each.size) - each.centre)
                yield f"{script.name(each.name)} += {script.name(each.size)}*np.outer({gap}, {gap})"

    def updates(self, names: Sequence[Basic]) -> Iterator[str]:
        script, plan = self.script, self.plan
        for name in names:
            if name.is_square:
                count, summed = plan.spreads[name]
                if count is not None and not script.facts.is_positive(count):
                    message = (
                        f"there are too few rows: the objective has a maximum in {name.name} only if {shown(count > 0)}"
                    )
                    yield f"outcome.refuse({self.code(count <= 0)}, {script.use(NoEstimate)}, {message!r})"
                data = " and ".join(each.column.name for each in plan.scatters if summed.has(each.name))
                yield f"{script.use(require_spread)}({name.name!r}, {data!r}, {self.code(summed)})"
            yield f"{script.name(name)} = {self.code(plan.updates[name])}"

    def scalars(self) -> list[str]:
        if not (scalars := self.plan.scalars):
            return []
        lines, self.blocks = scalar_lines(self.script, scalars, self.size, "every row equals the mean")
        return [*(f"{self.script.name(name)} = {self.code(value)}" for name, value in scalars.sums.items()), *lines]

    def alternation(self) -> list[str]:
        """From each sample's mean and each prior's, since the objective can peak near any of them."""
        script, matrices = self.script, [name for name in self.plan.updates if name.is_square]
        scalars = [name for name in self.problem.parameters if not name.is_Matrix]
        order = [*self.vectors, *scalars, *matrices]
        given = [*self.vectors, *scalars] if matrices else self.vectors
        body = [
            *self.updates(matrices),
            *self.scalars(),
            *self.updates(self.vectors),
            f"return {as_tuple(map(script.name, order))}",
        ]
        centres = dict.fromkeys(map(self.code, (*self.means, *self.prior_means())))
        starts = ", ".join(f"({as_tuple(centre if name.is_Matrix else '1.0' for name in given)})" for centre in centres)
        objective = f"lambda {self.names(order)}: {self.code(self.objective)}"
        turn = script.identifier("turn")
        call = f"{script.use(alternate)}({turn}, [{starts}], {objective})"
        return [script.function(turn, given, body), f"{as_tuple(map(script.name, order))} = {call}"]

    def prior_means(self) -> Iterator[MatrixExpr]:
        for form in ordered(self.plan.log_prior.atoms(Dot)):
            means = ((name - form.args[0]).doit() for name in self.vectors)
            yield from (mean for mean in means if not holds(mean, self.problem.parameters))

    def curvature(self) -> Iterator[str]:
        script, plan = self.script, self.plan
        apart = (
            {} if plan.alternates else {name: count for name, (count, _) in plan.spreads.items() if count is not None}
        )
        coupled = [name for name in (self.problem.parameters if plan.alternates else plan.updates) if name not in apart]
        blocks = {} if plan.alternates else self.blocks
        if coupled:
            slopes = (self.slope(name) for name in coupled)
            function = f"lambda {self.names(coupled)}: ({as_tuple(slopes)})"
            blocks[repr(tuple(name.name for name in coupled))] = (
                f"{script.use(coupled_covariance)}({function}, {self.names(coupled)})"
            )
        if plan.spreads:
            twice = f"{len(plan.spreads)}*{self.size}*({self.size} - 1)//2"
            yield f"outcome.free_parameters = sum(map(np.size, outcome.estimates.values())) - {twice}"
        yield f"outcome.counts = {as_dict({name.name: self.code(count) for name, count in apart.items()})}"
        yield f"outcome.blocks = lambda: {{{', '.join(f'{key}: {code}' for key, code in blocks.items())}}}"
        if plan.alternates and plan.scalars and plan.spreads:
            yield "outcome.blocks()  # refuses a scalar that cannot be told from the scale of a matrix"

    def slope(self, name: Basic) -> str:
        if name.is_Matrix:
            return self.code(gradient(self.objective, name))
        parts = (term.as_independent(name, as_Add=False) for term in Add.make_args(self.objective))
        return self.code(Add(*(fixed * moving.diff(name) for fixed, moving in parts)))
