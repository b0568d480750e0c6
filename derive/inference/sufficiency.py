"""A minimal sufficient statistic by the factorisation theorem."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sympy import (
    Add,
    Basic,
    Dummy,
    Expr,
    GreaterThan,
    Matrix,
    MatrixSymbol,
    S,
    Symbol,
    Tuple,
    ordered,
)
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log
from derive.algebra.rational import TooLarge, cancel, distribute, vanishes
from derive.algebra.shapes import without_constants
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import (
    Across,
    Column,
    Dot,
    Entry,
    Greatest,
    Group,
    Indicator,
    Least,
    MatrixMean,
    MatrixTotal,
    Quantity,
    Statistic,
    Subsample,
    Total,
    symbol,
    varies,
)
from derive.inference.conjugacy import with_conjugate
from derive.inference.posterior import shown_exponential
from derive.inference.records import Sufficiency
from derive.inference.space import separated
from derive.integrals import support
from derive.integrals.terms import exp_of
from derive.printer import Applied, InOrder
from derive.sampling.narration import said
from derive.sampling.population import Population
from derive.solution import Line, Step
from derive.solver.pose.changes import indicator_of
from derive.solver.pose.scatters import summarised
from derive.solver.scalar.section import bound_on, outermost_end


def sufficiency(population: Population) -> Sufficiency:
    """The statistics that are left once the parameters are out of every sum, and those that bound the parameters."""
    if population.model.dependence:
        return Sufficiency()
    try:
        moving, fixed, sums = _factorised(population)
    except TooLarge:
        return _no_reduction(population)
    limits = limits_on_parameters(population)
    if limits is None or any(depends_on(node, population.problem.parameters) for node in sums):
        return _no_reduction(population)
    extremes = [node for limit in limits for node in _extremes_in(population, limit)]
    statistics = tuple(dict.fromkeys([*sums, *extremes]))
    is_full = _shapes(statistics) == _shapes(population.problem.parameters) and population.is_specified
    is_full &= not population.model.equalities
    found = Sufficiency(statistics, _reason_for_completeness(population, sums, limits) if is_full else None)
    steps = _factorisation_steps(population, statistics, moving, fixed, limits)
    if is_full or _is_in_numbers(population):
        steps += (said("sufficient.minimal", statistics=statistics, asks="minimal"),)
    found = replace(found, steps=steps)
    return with_conjugate(found, population.problem, moving)


def _reason_for_completeness(population: Population, sums: list[Basic], limits: list[Boolean]) -> str | None:
    """Each argument needs a parameter to range freely: over an interval, or over every end that a sample can have."""
    problem, facts = population.problem, Facts.of(population.problem)
    for limit in limits:
        domain = problem.domains[limit.lhs]
        is_above = isinstance(limit, GreaterThan)
        end = domain.lower if is_above else domain.upper
        if domain.outcomes or not (
            end.is_infinite or facts.is_nonnegative(limit.rhs - end if is_above else end - limit.rhs)
        ):
            return None
    others = {*problem.parameters} - {limit.lhs for limit in limits}
    if any(problem.block(name).domain.discrete for name in others):
        return None
    return "family" if not limits else "edge_and_family" if sums else "edge"


def _shapes(things: tuple[Basic, ...]) -> Counter[int]:
    """How many are numbers, vectors and matrices. A statistic of each label or entry is a vector."""
    return Counter(
        (1 if each.cols == 1 else 2)
        if each.is_Matrix
        else int(each.has(Subsample) or any(pick.index.is_Symbol for pick in each.atoms(Entry)))
        for each in things
    )


def _is_in_numbers(population: Population) -> bool:
    """Only then are all the linear relations among the sums found."""
    model = population.model
    return (
        population.is_specified
        and not model.label_counts
        and not any(name.is_Matrix for name in (*model.parameters, *population.random))
    )


def as_one(statistics: tuple[Basic, ...]) -> Basic:
    return statistics[0] if len(statistics) == 1 else Tuple(*statistics)


def _no_reduction(population: Population) -> Sufficiency:
    is_one_column = len(population.model.samples) == 1 and len(population.model.samples[0].columns) == 1
    steps = (said("sufficient.none", is_ordered=is_one_column and not population.random[0].is_Matrix),)
    return Sufficiency(steps=steps, conjugate_steps=(said("sufficient.no_conjugate"),))


def _factorised(population: Population) -> tuple[Expr, Expr, list[Basic]]:
    """The terms of the log-likelihood that hold a parameter, the other terms, and the statistics in the first."""
    problem, parameters = population.problem, population.problem.parameters
    if summary := summarised(problem, Facts.of(problem)):
        whole = summary.log_likelihood
        moving = without_constants(whole, parameters).xreplace(summary.scatters)
        scatters = [
            scatter for name, scatter in summary.scatters.items() if depends_on(_terms_with(whole, name), parameters)
        ]
        return (
            moving,
            _free_terms(whole, parameters).xreplace(summary.scatters),
            [*ordered(whole.atoms(MatrixMean)), *scatters],
        )
    whole = _with_vectors_out(population)
    whole = (population.opened(whole) if _is_tabled(population) else whole).replace(Across, _pooled)
    sums = _sums_in(population, whole)
    if any(depends_on(node, parameters) or not isinstance(node, Statistic) for node in sums) or whole.has(Across):
        moving = without_constants(whole, parameters)
        return moving, _free_terms(whole, parameters), _sums_in(population, moving)
    return _in_fewest_sums(population, whole, sums)


def _pooled(term: Expr, index: Symbol, count: Expr) -> Expr:
    """Where every label's sum has the same coefficient, only the sum over all the rows is left."""
    pooled, kept = [], []
    for part in Add.make_args(distribute(term)):
        own, weight = split_factors(part, lambda factor: factor.has(index))
        is_pooled = type(own) is Total and isinstance(own.size, Subsample) and not own.term.has(index)
        pooled += [weight * Total(own.term, own.size.size)] if is_pooled else []
        kept += [] if is_pooled else [part]
    return Add(*pooled, Across(Add(*kept), index, count) if kept else 0) if pooled else Across(term, index, count)


def _is_tabled(population: Population) -> bool:
    return any(support(statement.law).outcomes for statement in population.model.observations)


def _terms_with(expression: Expr, name: MatrixSymbol) -> Tuple:
    return Tuple(*(term for term in Add.make_args(expression) if term.has(name)))


def _free_terms(expression: Expr, parameters: tuple[Basic, ...]) -> Expr:
    return Add(*(term for term in Add.make_args(distribute(expression)) if not depends_on(term, parameters)))


def _sums_in(population: Population, expression: Basic) -> list[Basic]:
    if isinstance(expression, Statistic | MatrixTotal):
        return [expression] if population.is_random(expression) else []
    return list(ordered({node for part in expression.args for node in _sums_in(population, part)}))


def _with_vectors_out(population: Population) -> Expr:
    """The parameters outside the sums, with Σ yᵢXᵢᵀw as (Σ yᵢXᵢ)ᵀw."""
    loglik, parameters = population.problem.log_likelihood, population.problem.parameters
    products = [dot for dot in loglik.atoms(Dot) if dot.args[1] in parameters and not population.is_random(dot)]
    columns, mark = {dot: Column(f"product {place}") for place, dot in enumerate(ordered(products))}, Dummy(real=True)
    apart = separated(loglik.xreplace({dot: mark * column for dot, column in columns.items()}), [*parameters, mark])
    for dot, column in columns.items():
        for node in apart.atoms(Total):
            if population.is_random(node) and node.term.has(column) and not (weight := node.term / column).has(column):
                apart = apart.xreplace({node: Dot(MatrixTotal(weight * dot.args[0], node.size), dot.args[1])})
    return apart.xreplace({mark: S.One, **{column: dot for dot, column in columns.items()}})


def _in_fewest_sums(population: Population, whole: Expr, sums: list[Basic]) -> tuple[Expr, Expr, list[Basic]]:
    """Sums whose coefficients are linearly dependent functions of the parameters enter only in combination."""
    parameters, names = population.problem.parameters, {node: Dummy(real=True) for node in sums}
    weights: defaultdict[Expr, list[Expr]] = defaultdict(lambda: [S.Zero] * len(sums))
    for place, name in enumerate(names.values()):
        for term in Add.make_args(distribute(expand_log(whole.xreplace(names).diff(name), population.facts))):
            function, weight = split_factors(term, lambda factor: depends_on(factor, parameters))
            weights[function][place] += weight
    rows = [row for function, row in weights.items() if function != 1]
    reduced, pivots = Matrix(rows).rref(iszerofunc=vanishes, simplify=False) if rows else (Matrix(), ())
    combined = [
        Add(*(cancel(c) * node for c, node in zip(reduced.row(k), sums, strict=True))) for k in range(len(pivots))
    ]
    combined = [population.opened(each) if each.has(Indicator) else each for each in combined]
    terms = Add.make_args(distribute(whole.xreplace(dict.fromkeys(sums, S.Zero))))
    moving = Add(*(term for term in terms if depends_on(term, parameters)))
    for statistic, place in zip(combined, pivots, strict=True):
        natural = Add(*(function * row[place] for function, row in weights.items() if function != 1))
        moving += Group(statistic) * natural if statistic.is_Add else statistic * natural
    fixed = Add(*(term for term in terms if not depends_on(term, parameters)))
    fixed += Add(*(weight * node for weight, node in zip(weights[S.One], sums, strict=True)))
    return without_constants(moving, parameters), fixed, combined


def limits_on_parameters(population: Population) -> list[Boolean] | None:
    """The bounds that the data put on the parameters, such as θ ≥ max xᵢ; None if one cannot be solved for."""
    problem, ends = population.problem, defaultdict(list)
    for constraint in filter(population.is_random, problem.constraints):
        names = [name for name in problem.parameters if depends_on(constraint, [name]) and not name.is_Matrix]
        bound = next(filter(None, (bound_on(name, constraint, problem, population.facts) for name in names[:1])), None)
        if bound is None or any(depends_on(node, problem.parameters) for node in bound.value.atoms(Statistic)):
            return None
        ends[names[0], bound.side].append(bound.value)
    outermost = {key: outermost_end(values, key[1]) for key, values in ends.items()}
    return [name >= end if side < 0 else name <= end for (name, side), end in outermost.items()]


def _extremes_in(population: Population, limit: Boolean) -> list[Basic]:
    nodes = population.statistics(limit.rhs)
    return nodes if len(nodes) == 1 or depends_on(limit.rhs, population.problem.parameters) else [limit.rhs]


def _fixed_limits(population: Population) -> Iterator[Boolean]:
    """Where one end of the support moves with a parameter, the other end is written out too."""
    for sample in population.model.samples:
        for statement in sample.statements:
            domain, x = support(statement.law), statement.subject
            for end, extreme in ((domain.lower, Least), (domain.upper, Greatest)):
                if not end.is_infinite and not varies(end) and not depends_on(end, population.problem.parameters):
                    yield extreme(x, sample.size) >= end if extreme is Least else extreme(x, sample.size) <= end


def _factorisation_steps(
    population: Population, statistics: tuple[Basic, ...], moving: Expr, fixed: Expr, limits: list[Boolean]
) -> tuple[Step, ...]:
    at = tuple(population.problem.units.values())
    data = tuple(MatrixSymbol(subject.name, population.sizes[0], 1) for subject in population.random)
    first, second = (population.name(*letters).name for letters in (("g", "k"), ("h", "b")))
    g, h = Applied(first, (*statistics, *at)), Applied(second, data)
    edges = [*_fixed_limits(population)] if limits else []
    lines = (
        Line(Quantity("likelihood", *at), InOrder(((g, h),))),
        Line(g, _times_indicators(population.facts.tidy(exp_of(moving)), limits)),
        Line(h, _times_indicators(shown_exponential(fixed), edges)),
    )
    values = {"statistics": statistics, "is_one": len(statistics) == 1, "has_limits": bool(limits)}
    values["index"] = tuple(ordered({node.index for node in moving.atoms(Across)} & Tuple(*statistics).free_symbols))
    return (
        said("sufficient.factors", *lines, **values),
        said("sufficient.theorem", first=symbol(first), second=symbol(second), asks="sufficient", **values),
    )


def _times_indicators(value: Expr, conditions: list[Boolean]) -> object:
    factors = (*([] if value == 1 else [value]), *map(indicator_of, conditions))
    return InOrder((factors,)) if len(factors) > 1 else (*factors, value)[0]
