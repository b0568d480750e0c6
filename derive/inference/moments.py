"""The method of moments: the lowest moments that identify the parameters, set equal to the sample's."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

from sympy import Basic, Dummy, Expr, Matrix, S, Symbol, exp, oo, sqrt

from derive.algebra.evaluate import Point, evaluate
from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log
from derive.algebra.numbers import Undefined, agree, mp
from derive.algebra.points import valid_points
from derive.algebra.rational import TooLarge, cancel, distribute
from derive.algebra.totals import depends_on, total
from derive.domains import POSITIVE
from derive.expressions import Mean, symbol, varies
from derive.inference.records import Estimators
from derive.inference.space import Space
from derive.integrals import density, support
from derive.integrals.terms import exp_of, factored, isolate, polynomial
from derive.model import Statement
from derive.sampling.averages import mean_of, row_moment
from derive.sampling.cumulants import Expectations, NotFound
from derive.sampling.narration import said
from derive.sampling.population import Population
from derive.solution import Line, Step

HIGHEST_ORDER = 4
POINTS = (3, 4, 5, 6, 7, 8)  # the sizes of the samples, of which only the parameters are used
FAR, FARTHER = mp.mpf(10) ** 5, mp.mpf(10) ** 10  # where a tail's own power has taken over
NEGLIGIBLE = mp.mpf("1e-15")


@dataclass(frozen=True)
class Equation:
    """The sample moment `seen` is to equal the model's, `expected`."""

    seen: Expr
    expected: Expr


def tilde(unit: Basic) -> Basic:
    """θ̃, or σ̃² for σ²."""
    return unit.xreplace({name: symbol(f"{name.name}_tilde") for name in unit.free_symbols})


def method_of_moments(population: Population) -> Estimators:
    problem = population.problem
    statements = {size: found for size in population.sizes if (found := population.statement(size))}
    is_plain = len(statements) == len(population.sizes) and not any(name.is_Matrix for name in problem.parameters)
    if not is_plain or not population.is_specified:
        return Estimators(steps=(said("moments.not_plain"),))
    expected, equations, steps = Expectations(population), list[Equation](), list[Step]()
    for order, size in ((order, size) for order in range(1, HIGHEST_ORDER + 1) for size in statements):
        if len(equations) == len(problem.parameters):
            break
        power = statements[size].subject ** order
        try:
            value, lines = row_moment(expected, power, size)
        except (NotFound, TooLarge):
            return Estimators(steps=(*steps, _missing(population, statements[size], order)))
        if varies(value) and len(problem.parameters) > 1:
            return Estimators(steps=(said("moments.not_plain"),))
        equation = Equation(Mean(power, size), population.neat(total(value, size) / size) if varies(value) else value)
        is_new = _rank(population, [*equations, equation]) > len(equations)
        equations += [equation] if is_new else []
        steps.append(said("moments.moment", *lines, order=S(order), conditions=expected.conditions))
        steps += [] if is_new else [said("moments.useless", is_first=not equations)]
    if len(equations) < len(problem.parameters):
        return Estimators(steps=(*steps, said("moments.too_few", order=S(HIGHEST_ORDER))))
    return _solution(population, equations, steps, expected)


def _missing(population: Population, statement: Statement, order: int) -> Step:
    """E[xᵏ] is infinite if |x|ᵏ⁺¹·f(x) does not fall far out, whatever the parameters are."""
    x, domain, moment = Dummy("far out", real=True), support(statement.law), mean_of(statement.subject**order)
    height = abs(x) ** (order + 1) * density(statement.law, x, population.facts)
    falls = []
    for way in [way for way, end in ((1, domain.upper), (-1, domain.lower)) if end == way * oo][:1]:
        for point in valid_points(population.problem, sizes=POINTS):
            with suppress(Undefined):
                near, far = (evaluate(height, {**point, x.name: way * at}) for at in (FAR, FARTHER))
                falls.append(far <= near * 0.99)
    if falls and not any(falls):
        return said("moments.infinite", moment=moment, asks="no_moments")
    return said("moments.open", moment=moment)


def _points(population: Population, expected: Expectations | None = None) -> Iterator[Point]:
    for point in valid_points(population.problem, sizes=POINTS * 3 if expected and expected.conditions else POINTS):
        with suppress(Undefined):
            if not expected or all(evaluate(condition, point) for condition in expected.conditions):
                yield point


def _rank(population: Population, equations: list[Equation]) -> int:
    """How many of the moments can move independently, at a point with no coincidences."""
    slopes = Matrix([[each.expected.diff(name) for name in population.problem.parameters] for each in equations])
    for point in _points(population):
        with suppress(Undefined):
            values = mp.svd_r(evaluate(slopes, point), compute_uv=False)
            return sum(bool(value > NEGLIGIBLE * max(values)) for value in values)
    return 0


def _solution(
    population: Population, equations: list[Equation], steps: list[Step], expected: Expectations
) -> Estimators:
    units = population.problem.units
    marked = {name: tilde(name) for name in units}
    forms = [each for each in (_about_the_mean(population, equations), equations) if each]
    solved = next(((each, found) for each in forms if (found := _solved(population, each, expected))), None)
    used = solved[0] if solved else forms[0]
    lines = [Line(each.seen, each.expected.xreplace(marked)) for each in used]
    steps.append(said("moments.equate", *lines, is_central=used is not equations, is_one=len(used) == 1))
    about = {"about": tuple(units.values())}
    if solved is None:
        return Estimators(steps=(*steps, said("moments.numeric", asks="moment_equations", **about)))
    steps.append(_solved_step(population, solved[1], used))
    return Estimators({name.name: value for name, value in solved[1].items()}, tuple(steps))


def _solved_step(population: Population, formulas: Mapping[Symbol, Expr], equations: list[Equation]) -> Step:
    """A higher moment that a formula repeats gets a name."""
    units = population.problem.units
    higher = (each.seen for each in equations if each.seen.term.is_Pow)
    repeated = next((seen for seen in higher if any(each.count(seen) > 1 for each in formulas.values())), None)
    definition = repeated and Line(population.name("v", "w"), repeated)
    names = {repeated: definition.left} if definition else {}
    lines = (Line(tilde(unit), formulas[name].xreplace(names)) for name, unit in units.items())
    about = tuple(map(tilde, units.values()))
    return said("moments.solved", *lines, definition=definition, has_name=bool(names), asks="moments", about=about)


def _about_the_mean(population: Population, equations: list[Equation]) -> list[Equation]:
    """With the variance in place of the second moment, which is the same pair of equations and a simpler one."""
    firsts = {each.seen: each for each in equations}
    found = []
    for each in equations:
        (base, power), size = each.seen.term.as_base_exp(), each.seen.size
        if power == 2 and (first := firsts.get(Mean(base, size))):
            variance = population.neat(each.expected - first.expected**2)
            each = Equation(Mean((base - first.seen) ** 2, size), variance)
        found.append(each)
    return found if found != equations else []


def _solved(population: Population, equations: list[Equation], expected: Expectations) -> dict[Symbol, Expr] | None:
    """Each unit's formula. Of several roots, the one that gives back the parameters from their own moments."""
    problem, space = population.problem, Space(population.problem, population.problem.units)
    moments = {symbol(f"moment {place}"): each for place, each in enumerate(equations)}
    facts = space.facts.within(
        {name: POSITIVE for name, each in moments.items() if expected.facts.is_positive(each.expected)}
    )
    sides = [(space.in_variables(each.expected), name) for name, each in moments.items()]
    for order in permutations(space.variables.values()):
        with suppress(TooLarge):
            for values in _eliminated(sides, order, facts):
                formulas = {
                    name: population.neat(values[variable], facts) for name, variable in space.variables.items()
                }
                if _gives_back(formulas, problem.units, moments, [*_points(population, expected)]):
                    seen = {name: each.seen for name, each in moments.items()}
                    return {name: formula.xreplace(seen) for name, formula in formulas.items()}
    return None


def _eliminated(
    sides: list[tuple[Expr, Expr]], order: tuple[Symbol, ...], facts: Facts
) -> Iterator[dict[Symbol, Expr]]:
    if not sides:
        yield {}
        return
    ((left, right), *rest), (unknown, *others) = sides, order
    for root in _roots(left, right, unknown, facts):
        later = [(_tidied(each.xreplace({unknown: root}), facts), name) for each, name in rest]
        for values in _eliminated(later, tuple(others), facts):
            yield {**values, unknown: root.xreplace(values)}


def _tidied(expression: Expr, facts: Facts) -> Expr:
    opened = expand_log(expression, facts).replace(exp, lambda exponent: exp_of(distribute(exponent)))
    return factored(facts.tidy(opened), facts)


def _roots(left: Expr, right: Expr, unknown: Symbol, facts: Facts) -> Iterator[Expr]:
    if not depends_on(left, [unknown]):
        return
    if (root := isolate(left, right, unknown)) is not None:
        yield root
    top = cancel(left - right).as_numer_denom()[0]
    match polynomial(top, unknown, facts):
        case [constant, slope]:
            yield -constant / slope
        case [constant, slope, lead]:
            root = facts.tidy(sqrt(factored(slope**2 - 4 * lead * constant, facts)))
            yield from ((way * root - slope) / (2 * lead) for way in (1, -1))


def _gives_back(
    formulas: Mapping[Symbol, Expr],
    units: Mapping[Basic, Expr],
    moments: Mapping[Symbol, Equation],
    points: list[Point],
) -> bool:
    try:
        for point in points:
            point = {**point, **{name.name: evaluate(each.expected, point) for name, each in moments.items()}}
            if not all(agree(evaluate(value, point), evaluate(units[name], point)) for name, value in formulas.items()):
                return False
    except Undefined:
        return False
    return bool(points)
