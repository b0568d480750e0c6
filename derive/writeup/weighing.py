"""What a prior does to the estimate: how it weighs against the data, and when it stops mattering."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sympy import Abs, Add, Basic, Expr, Max, Min, S, default_sort_key, false, true

from derive.algebra.arrays import hat
from derive.algebra.facts import Facts
from derive.algebra.rational import TooLarge, cancel, distribute, vanishes
from derive.algebra.shapes import length
from derive.algebra.totals import depends_on, split_factors
from derive.domains import Domain
from derive.errors import DeriveError
from derive.expressions import Across, Entry, Mean, Statistic, Total, symbol
from derive.integrals import inside
from derive.printer import InOrder, Tending
from derive.solution import Formula, Line, Problem, Solution, Step
from derive.solver import solve_model
from derive.solver.pose.region import end_of
from derive.solver.scalar.cases import compare
from derive.writeup.result import formulas

LONGEST_WEIGHT = 12  # symbols; a longer weight explains nothing


def said(reason: str, *lines: Line, **values: object) -> Step:
    return Step("meaning", f"meaning.{reason}", lines, values)


def likelihood_solution(solution: Solution) -> Solution | None:
    """The same model with no prior, if that has an estimate, to be shown in the same units."""
    model = solution.problem.model
    constants = tuple(name for name in model.constants if solution.problem.log_likelihood.has(name))
    unused = set(model.constants) - set(constants)
    constraints = tuple(relation for relation in model.constraints if not relation.free_symbols & unused)
    with suppress(DeriveError):
        plain = solve_model(replace(model, priors=(), constants=constants, constraints=constraints))
        return replace(plain, problem=replace(plain.problem, units=solution.problem.units))
    return None


def prior_steps(solution: Solution) -> Iterator[Step]:
    problem = solution.problem
    if not depends_on(problem.log_prior, problem.parameters):
        yield said("flat")
        return
    plain = likelihood_solution(solution) if solution.is_closed_form else None
    mles = formulas(plain) if plain and plain.is_closed_form else {}
    if penalty := _penalty(problem):
        yield said(penalty)
    averages = [
        step
        for unit, formula in formulas(solution).items()
        if unit in mles
        for step in _average(solution, unit, formula, mles[unit])
    ]
    yield from averages[:1]
    shown = tuple(mles.values()) if len(mles) == 1 else ()
    if flat := _flattening(problem):
        yield said("flattened" + "_to" * bool(shown), settings=flat, mle=shown)
    elif shown and not averages:
        yield said("without", mle=shown)
    is_narrowed = any(_ends(problem.domains[name]) != _ends(problem.natural[name]) for name in problem.parameters)
    yield said("fades_within" if is_narrowed or problem.constraints else "fades")


def _ends(domain: Domain) -> tuple[Expr, Expr]:
    return domain.lower, domain.upper


def _average(solution: Solution, unit: Basic, formula: Basic, mle: Basic) -> Iterator[Step]:
    """With no data the estimate is the prior's mode m, and θ̂ = w·MLE + (1 − w)·m defines the weight w."""
    problem = solution.problem
    if formula.is_Matrix or formula.has(Max, Min) or not solution.updates(Formula):  # a clipped one is no average
        return
    empty = dict.fromkeys((*formula.atoms(Total), *problem.densities), S.Zero)
    mode = formula.xreplace(empty)
    if mode.has(Statistic, S.NaN, S.ComplexInfinity):
        return
    with suppress(TooLarge):
        mode, gap = cancel(mode), _in_totals(mle) - mode
        weight = S.Zero if vanishes(gap) else cancel((_in_totals(formula) - mode) / gap)
        provisos = tuple(
            each for condition in solution.conditions if (each := _emptied(condition, problem)) is not true
        )
        provisos += _within_range(mode, unit, problem, provisos)
        if false in provisos:  # the prior alone has no mode
            return
        facts = Facts.of(problem).assuming(*provisos, *solution.conditions)
        if length(weight) <= LONGEST_WEIGHT and facts.is_positive(weight) and facts.is_positive(cancel(1 - weight)):
            w = _unused_letter(solution)
            lines = Line(w, weight), Line(hat(unit), InOrder(((w, mle), (1 - w, mode))[: 1 + (mode != 0)]))
            yield said("average" + "_if" * bool(provisos), *lines, mle=mle, mode=mode, conditions=provisos)


def _within_range(mode: Expr, unit: Basic, problem: Problem, provisos: tuple[Basic, ...]) -> tuple[Basic, ...]:
    """What more it takes for the formula of the prior's mode to be a value of the parameter."""
    if unit not in problem.domains or false in provisos:
        return ()
    facts, ends = Facts.of(problem).assuming(*provisos), (end_of(problem.domains[unit], side) for side in (-1, 1))
    gaps = ((end.side * (end.value - mode), end.closed) for end in ends if not end.value.is_infinite)
    conditions = (compare(cancel(gap), ">=" if is_closed else ">", facts) for gap, is_closed in gaps)
    return tuple(each for each in conditions if each is not true)


def _emptied(condition: Basic, problem: Problem) -> Basic:
    """What a condition asks of the prior alone."""
    empty = dict.fromkeys((*condition.atoms(Statistic), *problem.densities), S.Zero)
    return Facts.of(problem).open_part(condition.xreplace(empty))


def _in_totals(formula: Expr) -> Expr:
    return formula.xreplace({mean: Total(*mean.args) / mean.size for mean in formula.atoms(Mean)})


def _unused_letter(solution: Solution) -> Basic:
    sides = [
        side for step in solution.steps for line in step.lines for side in (line.left, line.right) if side is not None
    ]
    taken = {name.name for name in (*solution.problem.domains, *(name for side in sides for name in side.free_symbols))}
    return symbol(next(name for name in ("w", "omega", "rho", "u", "weight") if name not in taken))


def _flattening(problem: Problem) -> tuple[Line | Tending, ...]:
    """The constants that remove every term of the log-prior that holds a parameter: α = 1, or τ → ∞."""
    weights: defaultdict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for term in Add.make_args(problem.log_prior.replace(Across, lambda term, *_: term)):
        kernel, weight = split_factors(term, lambda factor: depends_on(factor, problem.parameters))
        weights[kernel] += weight
    weights.pop(S.One, None)
    settings: dict[Basic, Expr] = {}
    for weight in sorted(weights.values(), key=default_sort_key):
        if (setting := _vanishing_point(weight)) is None:
            return ()
        name, value = setting
        if settings.setdefault(name, value) != value:
            return ()
    lines = [_setting(name, settings[name], problem) for name in sorted(settings, key=default_sort_key)]
    return () if None in lines else tuple(filter(None, lines))


def _setting(name: Basic, value: Expr, problem: Problem) -> Line | Tending | None:
    """A constant takes a value inside its range, and tends to one at an end."""
    domain = problem.domains[name]
    if value.is_finite and Facts.of(problem).decide(inside(domain, value)):
        return Line(name, value)
    return Tending(name, value) if value in _ends(domain) else None


def _vanishing_point(weight: Expr) -> tuple[Basic, Expr] | None:
    if len(weight.free_symbols) != 1 or weight.is_Matrix:
        return None
    (name,) = weight.free_symbols
    if name.is_Matrix:
        return None
    power = weight.as_coeff_Mul()[1]
    if power.is_Pow and power.base == name and power.exp.is_negative:
        return name, S.Infinity
    derivative = distribute(weight).diff(name)
    return (name, -weight.xreplace({name: S.Zero}) / derivative) if derivative.is_Number and derivative else None


def _penalty(problem: Problem) -> str | None:
    """Whether the log-prior is minus a multiple of the coefficients' squares, or of their absolute values."""
    terms = Add.make_args(problem.log_prior.replace(Across, lambda term, *_: term))
    kernels = {split_factors(term, lambda factor: depends_on(factor, problem.parameters))[0] for term in terms} - {
        S.One
    }
    entries = set().union(*(kernel.atoms(Entry) for kernel in kernels)) or set(problem.parameters)
    shapes = {"squares": lambda entry: entry**2, "absolutes": Abs}
    is_scalar = not any(entry.is_Matrix for entry in entries)
    return next((name for name, shape in shapes.items() if is_scalar and kernels == set(map(shape, entries))), None)
