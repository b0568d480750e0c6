"""Mean vectors and covariance matrices, from the quadratic forms, traces and log-determinants of the objective."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sympy import (
    Add,
    Basic,
    Dummy,
    Expr,
    Identity,
    Inverse,
    MatMul,
    MatPow,
    MatrixExpr,
    MatrixSymbol,
    S,
    Trace,
    factor_terms,
)

from derive.algebra.facts import Facts
from derive.algebra.matrices import gradient, kernel_of, linear_parts
from derive.algebra.rational import cancel, distribute, size
from derive.algebra.totals import holds, split_factors
from derive.algebra.words import assemble, words
from derive.domains import POSITIVE_INTEGERS
from derive.errors import ModelError, NoEstimate
from derive.expressions import CONST, Dot, LogDet, MatrixMean, MatrixTotal, Slope, symbol, varies
from derive.model import Model
from derive.printer import text
from derive.solution import Line, Problem, Solution, Step
from derive.solution.arrays import Covariance, Scatter
from derive.solver.array_priors import vector_priors, with_open_sums
from derive.solver.opening import opening_steps
from derive.solver.pose import pose
from derive.solver.quadratic import free_name, hat, hatted, maximise_scalars, objective_name, plus, times
from derive.solver.shapes import gather


def solve_covariance(model: Model) -> Solution | None:
    subjects = [statement.subject for sample in model.samples for statement in sample.statements]
    if model.latent or not all(subject.is_Matrix for subject in subjects):
        return None
    problem = with_open_sums(pose(model))
    if not all(row.has(Dot) for row in problem.log_densities.values()):
        return None
    return maximise_arrays(problem)


def maximise_arrays(problem: Problem) -> Solution:
    dimension = problem.model.samples[0].columns[0].rows
    problem = replace(problem, domains={dimension: POSITIVE_INTEGERS, **problem.domains})
    facts, scatters, log_likelihood = Facts.of(problem), [], S.Zero
    for sample in problem.model.samples:
        scatter, summed = _summarised(problem, sample.size, [each.name for each in scatters])
        scatters, log_likelihood = [*scatters, scatter], log_likelihood + summed
    log_prior = _whole_prior(problem, facts)
    objective = Add(*(term for term in Add.make_args(log_likelihood + log_prior) if holds(term, problem.parameters)))
    work = _Work(problem, objective)
    steps = [*opening_steps(problem), _summary_step(problem, scatters, objective), *work.vectors(), *work.matrices()]
    estimates, conditions, scalars = {}, tuple(work.conditions(facts)), None
    definitions = {scatter.name: scatter_of(scatter) for scatter in scatters}
    if len(work.updates) < len(problem.parameters):
        scalars, estimates, more, own = work.scalars()
        steps, conditions = [*steps, *own], (*conditions, *more)
    alternates = work.alternates()
    steps += [work.closing(alternates)] * (len(problem.parameters) > 1)
    formulas = {name: hat(name) for name in work.updates} if alternates else work.substituted()
    estimates = {name: formula.xreplace(formulas) for name, formula in estimates.items()}
    estimates |= {name.name: formula for name, formula in formulas.items()}
    estimates = {name.name: estimates[name.name].xreplace(definitions) for name in problem.parameters}
    plan = Covariance(tuple(scatters), log_likelihood, log_prior, work.updates, work.spreads, scalars, alternates)
    return Solution(
        problem,
        plan,
        estimates,
        tuple(each.xreplace(formulas).xreplace(definitions) for each in conditions),
        tuple(steps),
    )


def scatter_of(scatter: Scatter) -> MatrixTotal:
    deviation = scatter.column - scatter.centre
    return MatrixTotal(deviation * deviation.T, scatter.size)


def _summarised(problem: Problem, size: Basic, taken: Sequence[Basic]) -> tuple[Scatter, Expr]:
    """Σ(xᵢ − μ)ᵀA(xᵢ − μ) = tr(AS) + n(x̄ − μ)ᵀA(x̄ − μ), where S is the scatter about x̄."""
    row, (column, *covariates) = (
        problem.log_densities[size],
        next(s.columns for s in problem.model.samples if s.size == size),
    )
    forms = [form for form in row.atoms(Dot) if varies(form)]
    mean = (column - forms[0].args[0]).doit()
    if covariates or len(forms) != 1 or varies(mean):
        raise ModelError(f"the mean and covariance of {text(column)} must be the same in every row")
    metric, _ = linear_parts(-gradient(forms[0], column) / 2, column)
    wishes = ("S", "W", "C") if len(problem.model.samples) == 1 else (f"S_{column.name}",)
    name, average = MatrixSymbol(free_name(problem, *wishes, besides=taken), *metric.shape), MatrixMean(column, size)
    estimated = holds(mean, problem.parameters)
    summed = _traced(metric * name) + (size * _form(average - mean, metric) if estimated else 0)
    summed = distribute(size * row.xreplace({forms[0]: 0})) + row.xreplace({forms[0]: (q := Dummy())}).diff(q) * summed
    return Scatter(name, size, column, average if estimated else mean), distribute(summed)


def _traced(matrix: MatrixExpr) -> Expr:
    factor, rest = matrix.as_coeff_mmul()
    return factor * Trace(rest.doit(deep=False))


def _form(vector: MatrixExpr, metric: MatrixExpr) -> Expr:
    """vᵀAv, with any scalar factor in front."""
    factor, rest = metric.as_coeff_mmul()
    return factor * Dot(vector, MatMul(rest, vector).doit(deep=False))


def _whole_prior(problem: Problem, facts: Facts) -> Expr:
    """The log-prior, with those on the entries of a vector written as quadratic forms."""
    priors, rest = vector_priors(problem, facts)
    for prior in priors:
        if prior.precision is None or prior.kink or problem.domains[prior.vector].relations(symbol("t")):
            raise ModelError(f"derive needs the log-prior of the mean {text(prior.vector)} to be quadratic")
        rest += prior.rest - _form(prior.vector - prior.mean, prior.precision) / 2
    return distribute(rest.replace(Trace, _traced))


def _summary_step(problem: Problem, scatters: Sequence[Scatter], objective: Expr) -> Step:
    lines = (
        *(Line(each.name, scatter_of(each)) for each in scatters),
        Line(objective_name(problem), _neat(objective, problem) + CONST),
    )
    means = tuple(each.centre for each in scatters if isinstance(each.centre, MatrixMean))
    return Step("matrices", "scatter", lines, {"means": means, "scatters": tuple(each.name for each in scatters)})


@dataclass
class _Work:
    """Maximises over one array at a time, vectors first."""

    problem: Problem
    objective: Expr

    def __post_init__(self) -> None:
        self.updates: dict[MatrixSymbol, MatrixExpr] = {}
        self.spreads: dict[MatrixSymbol, tuple[Expr | None, MatrixExpr]] = {}
        self.settled: list[MatrixSymbol] = []  # those that the page has put back
        self.arrays = [name for name in self.problem.parameters if name.is_Matrix]

    def step(self, section: str, reason: str, name: Basic, *lines: Line, **values: object) -> Step:
        shown = tuple(
            Line(line.left and hatted(line.left, self.settled), hatted(line.right, self.settled), line.relation)
            for line in lines
        )
        return Step(section, reason, shown, {"parameter": name, "estimate": hat(name)} | values)

    def vectors(self) -> Iterator[Step]:
        """A quadratic in μ, with gradient b − Aμ, peaks at A⁻¹b."""
        vectors, profile, solved = [name for name in self.arrays if not name.is_square], self.objective, {}
        for name in vectors:
            terms = [term for term in Add.make_args(profile) if term.has(name)]
            slope = plus(*(gradient(term, name).doit() for term in terms)) if terms else 0 * name
            curvature, right = linear_parts(slope, name)
            right = _in_means(right)
            if not words(curvature):
                raise NoEstimate(f"the data do not identify {text(name)} apart from the other means")
            solved[name] = formula = _solved(curvature, right)
            at = objective_name(self.problem, list(solved)[:-1])
            yield self.step("stationary", "mean-gradient", name, Line(Slope(at, name), slope))
            free = not holds(formula, self.problem.parameters)
            equation = Line(times(curvature, hat(name)), right)
            yield self.step("stationary", "mean-solve", name, equation, Line(hat(name), formula), free=free)
            yield self.step("maximum", "mean-concave", name, Line(Slope(at, name, name), (-curvature).doit()))
            profile = put_back(profile, {name: formula}) if name != vectors[-1] else profile
        for name in reversed(vectors):
            later = solved[name].xreplace(self.updates)
            self.updates[name] = later if later == solved[name] else _factored(later)
        self.settled = [name for name in vectors if not holds(self.updates[name], self.problem.parameters)]
        self.objective = put_back(self.objective, {name: self.updates[name] for name in self.settled})
        if self.settled and len(self.settled) < len(self.problem.parameters):
            line = Line(objective_name(self.problem, self.settled), _neat(self.objective, self.problem) + CONST)
            yield Step("rest", "means-back", (line,), {"means": tuple(map(hat, self.settled))})

    def matrices(self) -> Iterator[Step]:
        for name in (name for name in self.arrays if name.is_square):
            if (kernel := kernel_of(self.objective, name)) is None:
                raise ModelError(
                    f"derive needs each covariance that holds {text(name)} to be a multiple of it or of its inverse"
                )
            power, over, under = kernel
            at, inverse = objective_name(self.problem, self.settled), Inverse(name)
            slope = plus(
                times(factor_terms(power), inverse), times(S.Half, inverse, over, inverse), times(-S.Half, under)
            )
            self.updates[name], equation, reason = self._peak(name, power, over, under)
            values = {"inverse": inverse, "log": LogDet(name)}
            values |= {"sum": hatted(under if over.is_ZeroMatrix else over, self.settled)}
            yield self.step("stationary", "matrix-gradient", name, Line(Slope(at, name), slope), **values)
            lines = (
                Line(*(hatted(side, self.arrays) for side in pair)) for pair in (equation, (name, self.updates[name]))
            )
            yield self.step("stationary", f"matrix-solve-{reason}", name, *lines, **values)
            yield self.step("maximum", f"matrix-maximum-{reason}", name, **values)

    def _peak(
        self, name: MatrixSymbol, power: Expr, over: MatrixExpr, under: MatrixExpr
    ) -> tuple[MatrixExpr, tuple, str]:
        """The zero of aA⁻¹ + ½A⁻¹BA⁻¹ − ½C, the equation that gives it, and which kind that is."""
        if under.is_ZeroMatrix:
            self.spreads[name] = (count := distribute(-2 * power)), over
            return times(1 / count, over), (count * name, over), "covariance"
        if over.is_ZeroMatrix:
            self.spreads[name] = (count := distribute(2 * power)), under
            return times(count, Inverse(under)), (count * Inverse(name), under), "precision"
        self.spreads[name] = None, over
        unit = Identity(name.rows)
        root = MatPow(plus(power**2 * unit, times(under, over)), S.Half)
        equation = plus(times(name, under, name), times(-2 * power, name)), over
        return times(under.inverse(), plus(power * unit, root)), equation, "quadratic"

    def conditions(self, facts: Facts) -> Iterator[Basic]:
        return (count > 0 for count, _ in self.spreads.values() if count is not None and not facts.is_positive(count))

    def scalars(self) -> tuple:
        """Every trace and quadratic form that shares a function of the scalars joins one sum."""
        names = [name for name in self.problem.parameters if not name.is_Matrix]
        groups: dict[Expr, Expr] = {}
        rest = S.Zero
        for term in Add.make_args(self.objective):
            moving, fixed = split_factors(term, lambda factor: holds(factor, names))
            if moving.has(Dot, Trace, LogDet):
                raise ModelError("a scalar parameter may only multiply a whole covariance matrix")
            if moving != 1 and fixed.has(Dot, Trace):
                groups[moving] = groups.get(moving, S.Zero) - 2 * fixed
            elif moving != 1:
                rest += term
        sums: dict[Basic, Expr] = {}
        for moving, summed in groups.items():
            sums[name := symbol(free_name(self.problem, "Q", "R", besides=sums))] = summed
            rest -= moving * name / 2
        scalars, estimates, conditions, steps = maximise_scalars(self.problem, gather(rest, names), sums, self.arrays)
        lines = [Line(name, hatted(summed, self.arrays)) for name, summed in sums.items()]
        lines.append(Line(objective_name(self.problem, self.arrays), scalars.problem.objective + CONST))
        opening = Step("rest", "scalar-sums", tuple(lines), {"rest": tuple(scalars.problem.units.values())})
        return scalars, estimates, conditions, [opening, *steps]

    def alternates(self) -> bool:
        order = [*self.updates, *(name for name in self.problem.parameters if name not in self.updates)]
        return any(holds(formula, order[place:]) for place, formula in enumerate(self.updates.values()))

    def substituted(self) -> Mapping[MatrixSymbol, MatrixExpr]:
        formulas: dict[MatrixSymbol, MatrixExpr] = {}
        for name, formula in self.updates.items():
            formulas[name] = formula.xreplace(formulas)
        return formulas

    def closing(self, alternates: bool) -> Step:
        lines = tuple(Line(name, formula, "←") for name, formula in self.updates.items()) if alternates else ()
        return Step("iteration" if alternates else "joint", "alternate" if alternates else "arrays-joint", lines)


def _neat(objective: Expr, problem: Problem) -> Expr:
    """One term for each logarithm, with its multiple as one fraction."""
    terms = Add.make_args(gather(objective, problem.parameters))
    return Add(*(factor_terms(b) * a for a, b in (split_factors(t, lambda f: not f.is_Add) for t in terms)))


def _in_means(vector: MatrixExpr) -> MatrixExpr:
    return vector.replace(MatrixTotal, lambda term, size: size * MatrixMean(term, size)).doit()


def put_back(objective: Expr, formulas: Mapping[Basic, MatrixExpr]) -> Expr:
    """Substitute for vectors, and join the quadratic forms whose vectors then differ only by a factor."""
    forms: dict[Expr, Expr] = {}
    for term in Add.make_args(objective):
        form, factor = split_factors(term, lambda part: isinstance(part, Dot) and part.has(*formulas))
        if form != 1:
            vector = {word: cancel(scale) for word, scale in words(form.args[0].xreplace(formulas)).items()}
            vector = {word: vector[word] for word in sorted(vector, key=str) if vector[word] != 0}
            if not vector:
                continue
            first = next(iter(vector))
            lead = vector[first] * (first[0].size if isinstance(first[0], MatrixTotal) else 1)
            unit = _in_means(
                assemble({word: cancel(scale / lead) for word, scale in vector.items()}, form.args[0].shape)
            )
            form, factor = form.xreplace({form.args[0]: unit}), factor * lead**2
        forms[form] = forms.get(form, S.Zero) + factor
    return Add(*(form * (factor if form == 1 else factor_terms(cancel(factor))) for form, factor in forms.items()))


def _solved(curvature: MatrixExpr, right: MatrixExpr) -> MatrixExpr:
    """A⁻¹b, with A cancelled where it is a multiple of one matrix."""
    return _factored(Inverse(curvature) * right) if len(words(curvature)) == 1 else MatMul(Inverse(curvature), right)


def _factored(vector: MatrixExpr) -> MatrixExpr:
    """Multiplied out, over one denominator."""
    terms = {word: cancel(scale) for word, scale in words(vector).items()}
    sizes = {word: word[-1].size if isinstance(word[-1], MatrixTotal) else 1 for word in terms}
    bottom = max((cancel(terms[word] * sizes[word]).as_numer_denom()[1] for word in terms), key=size, default=S.One)
    tops = assemble({word: cancel(scale * bottom) for word, scale in terms.items() if scale != 0}, vector.shape)
    return times(1 / bottom, _in_means(tops))
