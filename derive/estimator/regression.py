"""The module of a regression that Newton's method fits: for each sum, its term and that term's derivatives."""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement

from sympy import Abs, Add, And, Basic, Dummy, Expr, Piecewise, S, Symbol, log, loggamma, oo, ordered, sqrt
from sympy.logic.boolalg import Boolean

from derive.algebra.logs import as_loggamma
from derive.algebra.monotone import slack
from derive.algebra.rational import simplest
from derive.algebra.totals import holds
from derive.errors import ModelError
from derive.estimator.arrays import array_code, closure_line, column_code, shape_guards
from derive.estimator.gathering import through_zero, with_stirling
from derive.estimator.guards import write_guards
from derive.estimator.script import Script, as_dict, as_tuple
from derive.estimator.stable import stabilise
from derive.expressions import Dot, Entry, VectorColumn
from derive.printer import text
from derive.runtime.cornered import Thresholds, follow_blurs
from derive.runtime.layout import Layout
from derive.runtime.observations import Observations
from derive.runtime.outcome import Outcome
from derive.runtime.predictors import Summand, keep_likelihood, width_of
from derive.runtime.regression import maximise_regression
from derive.runtime.unknowns import Unknown
from derive.solution import Problem, Solution
from derive.solution.arrays import Regression, RowTerm, VectorPrior
from derive.solver.predictors import with_absolute_values
from derive.solver.shapes import without_constants


def write_regression(script: Script, solution: Solution) -> None:
    problem, plan = solution.problem, solution.plan
    assert isinstance(plan, Regression)
    writer = _Summands(script, problem)
    samples, priors, layout = map(script.identifier, ("samples", "priors", "layout"))
    sizes = {name: script.identifier(f"{name.name}_size") for name in plan.coefficients if name.is_Matrix}
    lines = [f"outcome = {script.use(Outcome)}()", *write_guards(script, problem), *offset_guards(script, plan)]
    sums = [writer.of_rows(term) for term in plan.terms]
    lines += [*writer.take_lines(), f"{samples} = [{', '.join(sums)}]"]
    lines += [f"{size} = {script.use(width_of)}({name.name!r}, {samples})" for name, size in sizes.items()]
    lines += prior_guards(script, plan, sizes)
    sums = [writer.of_prior(prior, sizes[prior.vector], plan.constraints) for prior in plan.priors]
    sums += writer.of_scalars(plan.scalar_prior, [each for each in plan.constraints if not each.has(Entry)])
    lines += [*writer.take_lines(), f"{priors} = [{', '.join(sums)}]"]
    lines.append(f"{layout} = {layout_code(script, problem, plan, problem.parameters, sizes)}")
    arguments = ", ".join(["outcome", layout, samples, priors, *_terrain(script, problem, plan, sizes, writer.rough)])
    # A rough objective ends on a value that is not its slopes'.
    reached = [] if script.standalone or writer.rough else [script.identifier("reached")]
    lines.append(" = ".join([*reached, f"{script.use(maximise_regression)}({arguments})"]))
    if not script.standalone:
        lines.append(f"{script.use(keep_likelihood)}({', '.join(['outcome', layout, samples, *reached])})")
        lines.append(log_prior_line(script, problem, plan, sizes))
    script.define("solve", script.signature(), [*lines, "return outcome"])


def _terrain(script: Script, problem: Problem, plan: Regression, sizes: Mapping[Basic, str], rough: bool) -> list[str]:
    """The keyword arguments that tell the search what the objective is like."""
    options = ["concave=True"] * plan.concave + ["unimodal=True"] * plan.unimodal
    domains = [problem.domains[name] for name in plan.coefficients]
    if any(each.lower_closed or each.upper_closed for each in domains) or any(prior.kink for prior in plan.priors):
        kinks = f"lambda {', '.join(map(script.name, problem.parameters))}: {kinks_code(script, plan, sizes)}"
        options.append(f"settle={script.use(Thresholds)}({kinks})")
    return options + ([f"follow={script.use(follow_blurs)}"] if rough else [])


def offset_guards(script: Script, plan: Regression) -> list[str]:
    """A known vector in Xᵢᵀv must be as long as X is wide."""
    lines = []
    for term, sample in zip(plan.terms, script.model.samples, strict=True):
        for dot in ordered(term.log_density.atoms(Dot)):
            width = f"{script.rows[term.size]}.columns[{sample.columns.index(dot.args[0])}].shape[1]"
            lines += shape_guards(script, [dot], width) if isinstance(dot.args[0], VectorColumn) else []
    return lines


def prior_guards(script: Script, plan: Regression, sizes: Mapping[Basic, str]) -> list[str]:
    return [line for prior in plan.priors for line in shape_guards(script, [prior.log_density], sizes[prior.vector])]


def layout_code(
    script: Script, problem: Problem, plan: Regression, names: Sequence[Basic], sizes: Mapping[Basic, str]
) -> str:
    members = []
    for name in names:
        domain, arguments = problem.domains[name], [repr(name.name), *([sizes[name]] if name in sizes else [])]
        ends = {"lower": domain.lower, "upper": domain.upper}
        arguments += [f"{side}={array_code(script, end, '')}" for side, end in ends.items() if not end.is_infinite]
        closed = domain.lower_closed, domain.upper_closed
        members.append(f"{script.use(Unknown)}({', '.join(arguments + [f'closed={closed}'] * any(closed))})")
    columns = {name.name: repr(_column_name(name, column)) for name, column in plan.coefficients.items()}
    return f"{script.use(Layout)}({', '.join([as_dict(columns), *members])})"


def _column_name(coefficient: Basic, column: Basic) -> str:
    if column.is_number:
        return f"the constant column of {coefficient.name}"
    return column.name if column.is_symbol else text(column)


def kinks_code(script: Script, plan: Regression, sizes: Mapping[Basic, str], scale: Expr = S.One) -> str:
    kinks = {prior.vector: (prior.kink[0] / scale, prior.kink[1]) for prior in plan.priors if prior.kink}
    pairs = {
        name.name: as_tuple(array_code(script, part, sizes[name]) for part in kink) for name, kink in kinks.items()
    }
    return as_dict({name: f"({pair})" for name, pair in pairs.items()})


def log_prior_line(script: Script, problem: Problem, plan: Regression, sizes: Mapping[Basic, str]) -> str:
    terms = [array_code(script, prior.log_density, sizes[prior.vector]) for prior in plan.priors]
    return closure_line(script, problem, "log_prior", " + ".join([*terms, script.code(plan.scalar_prior)]))


class _Summands:
    """Writes the functions of each `Summand`. They are local to `solve`, so that they see its constants."""

    def __init__(self, script: Script, problem: Problem) -> None:
        self.script, self.problem, self.blur = script, problem, script.fresh("blur")
        self.lines: list[str] = []
        self.rough = False

    def take_lines(self) -> list[str]:
        lines, self.lines = self.lines, []
        return lines

    def of_rows(self, term: RowTerm) -> str:
        script = self.script
        columns = next(sample.columns for sample in script.model.samples if sample.size == term.size)
        designs = {
            predictor.name: {name.name: column_code(script, column) for name, column in predictor.design.items()}
            for predictor in term.predictors
        }
        return self._summand("row", script.rows[term.size], columns, designs, term.log_density, term.constraints)

    def of_prior(self, prior: VectorPrior, size: str, constraints: Sequence[Boolean]) -> str:
        """A prior is a sample too: each entry is a row, or each coordinate of a whitened vector."""
        script, name = self.script, prior.vector.name
        value, design = script.fresh(f"{name}_entry"), script.fresh("design")
        columns, conditions = {design: f"np.eye({size})"}, []
        if prior.each is not None:
            own = [each for each in constraints if each.has(prior.entry)]
            known = {
                entry: script.fresh(f"{entry.array.name}_entry")
                for entry in ordered(
                    Add(prior.each, *(each.lhs - each.rhs for each in own)).atoms(Entry) - {prior.entry}
                )
            }
            if holds(Add(*known), self.problem.parameters):
                raise ModelError(f"derive cannot estimate a vector that is part of the prior on {name}")
            columns |= {symbol: script.name(entry.array) for entry, symbol in known.items()}
            term, *conditions = (part.xreplace({prior.entry: value, **known}) for part in (prior.each, *own))
        else:
            term, columns = self._whitened(prior, size, value, design)
        rows = f"{script.use(Observations)}({as_dict({script.name(symbol): code for symbol, code in columns.items()})})"
        designs = {value: {name: script.name(design)}}
        return self._summand(f"{name}_prior", rows, list(columns), designs, term, conditions, sharp=bool(prior.kink))

    def _whitened(self, prior: VectorPrior, size: str, value: Symbol, design: Symbol) -> tuple[Expr, dict[Symbol, str]]:
        assert prior.precision is not None
        factor, metric = prior.precision.as_coeff_mmul()
        if holds(metric, self.problem.parameters) or holds(prior.mean, self.problem.parameters):
            raise ModelError(f"the mean and covariance of {prior.vector.name} must be known, but for a scalar factor")
        root, centre = self.script.identifier("root"), self.script.fresh("centre")
        self.lines.append(f"{root} = np.linalg.cholesky({array_code(self.script, metric, size)}).T")
        share = simplest(without_constants(prior.rest, self.problem.parameters) / prior.vector.rows)
        columns = {design: root, centre: f"{root} @ ({array_code(self.script, prior.mean, size)})"}
        return share - factor * (value - centre) ** 2 / 2, columns

    def of_scalars(self, log_prior: Expr, constraints: Sequence[Boolean]) -> list[str]:
        if not constraints and not holds(log_prior, self.problem.parameters):
            return []
        rows = f"{self.script.use(Observations)}({{'one': np.ones(1)}})"
        return [self._summand("prior", rows, [self.script.fresh("one")], {}, log_prior, constraints)]

    def _summand(
        self,
        hint: str,
        rows: str,
        columns: Sequence[Basic],
        designs: Mapping[Symbol, Mapping[str, str]],
        term: Expr,
        constraints: Sequence[Boolean],
        sharp: bool = False,
    ) -> str:
        """A `sharp` term keeps its kink, which the search knows of."""
        script, allowed = self.script, And(*constraints)
        scalars = [name for name in self.problem.parameters if holds(term, [name]) or holds(allowed, [name])]
        designs = {**designs, **{name: {name.name: "1.0"} for name in scalars}}
        variables = list(designs)
        moving = Add(*(part for part in Add.make_args(term) if holds(part, variables)))
        smooth = self._barriers(constraints) + (moving if sharp else self._blurred(moving, variables))
        self.rough |= smooth.has(self.blur)
        facts = script.facts.assuming(*constraints)
        stable = with_stirling(through_zero(stabilise(smooth, facts), scalars, facts), variables, facts)
        first = {name: stable.diff(name) for name in variables}
        second = [first[one].diff(other) for one, other in combinations_with_replacement(variables, 2)]
        arguments, names = [*columns, *variables], [script.identifier(f"{hint}_designs")]
        self.lines.append(script.function(names[0], columns, [f"return [{', '.join(map(as_dict, designs.values()))}]"]))
        names.append(self._function(f"{hint}_value", arguments, _within(as_loggamma(term), allowed)))
        names.append(self._function(f"{hint}_scores", arguments, [] if smooth.has(self.blur) else [*first.values()]))
        names.append(
            self._function(
                f"{hint}_slopes", [*arguments, self.blur], [_within(stable, allowed), *first.values(), *second]
            )
        )
        if hint == "row" and not (script.standalone or smooth.has(loggamma)):
            names.append(self._function("row_constant", columns, as_loggamma(term - moving)))
        return f"{script.use(Summand)}({rows}, {', '.join(names)})"

    def _function(self, hint: str, arguments: Sequence[Basic], results: Expr | list[Expr]) -> str:
        name, many = self.script.identifier(hint), isinstance(results, list)
        lines, codes = self.script.shared(results if many else [results])
        self.lines.append(
            self.script.function(name, arguments, [*lines, f"return {as_tuple(codes) or '()' if many else codes[0]}"])
        )
        return name

    def _barriers(self, constraints: Sequence[Boolean]) -> Expr:
        """Together they stay weaker than a row's own term, which they could otherwise outweigh."""
        closed = [each for each in constraints if each.is_Relational and each.rel_op in ("<=", ">=")]
        return Add(*(self.blur * log(slack(each)[0]) / (4 * len(closed)) for each in closed))

    def _blurred(self, term: Expr, variables: Sequence[Basic]) -> Expr:
        """Each −c|r| rounded off by the blur μ: with s = √(c²r² + μ²), it becomes μ log(μ + s) − s.

        That form is free of r's units, and Newton's method follows it well. Any other |r| becomes √(r² + μ²).
        """
        term, name = with_absolute_values(term), Dummy(real=True)
        for corner in ordered(corner for corner in term.atoms(Abs) if holds(corner, variables)):
            opened = term.xreplace({corner: name})
            factor = opened.diff(name)
            if not factor.has(name) and self.script.facts.is_nonpositive(factor):
                rounded = sqrt((factor * corner.args[0]) ** 2 + self.blur**2)
                term = opened.xreplace({name: 0}) + self.blur * log(self.blur + rounded) - rounded
            else:
                term = opened.xreplace({name: sqrt(corner.args[0] ** 2 + self.blur**2)})
        return term


def _within(value: Expr, allowed: Boolean) -> Expr:
    return value if allowed is S.true else Piecewise((value, allowed), (-oo, True), evaluate=False)
