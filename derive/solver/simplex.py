"""Labels, vectors of counts and vectors of proportions, through one generic entry."""

from dataclasses import replace

from sympy import Add, Basic, Expr, ImmutableMatrix, MatrixSymbol, Mul, S, Symbol, log

from derive import integrals
from derive.algebra.rational import cancel
from derive.algebra.totals import holds, raw_totals, total
from derive.errors import ModelError
from derive.expressions import (
    Across,
    AcrossProduct,
    Column,
    Entry,
    Hat,
    Indicator,
    MatrixMean,
    Mean,
    Quantity,
    Slope,
    Total,
)
from derive.families.family import Family
from derive.model import Model, Named, Statement, Table
from derive.solution import Line, Problem, Solution, Step
from derive.solution.labels import Entrywise, Listed, of_kind
from derive.solver.chain import maximise
from derive.solver.generic import found_in, restated, unused
from derive.solver.lagrange import (
    direct_slope,
    entry_slope,
    lagrange_steps,
    prior_on,
    prior_ranges,
    probabilities_of,
    proportion,
    reindexed,
    simplex_of,
    summed_by_entry,
)
from derive.solver.opening import opening_steps
from derive.solver.pose import pose
from derive.solver.shapes import length

Entries = dict[Basic, tuple[Column, ...]]


def solve_simplex(model: Model) -> Solution | None:
    statements = [statement for statement in model.observations if runs_over_entries(statement)]
    if not statements:
        return None
    if all(isinstance(_vector_argument(statement), ImmutableMatrix) for statement in statements):
        return _solve_listed(model, statements)
    vector = _vector_argument(statements[0])
    if len(model.observations) > 1 or model.parameters != (vector,):
        raise ModelError(
            f"derive estimates {vector} only as the one unknown of a model with one data statement; "
            "fit the other statements apart, or write the vector as a list in scalar parameters"
        )
    solve = _solve_entrywise if probabilities_of(statements[0].law) is None else _solve_proportions
    return solve(model, statements[0], vector, unused(model, "k", "j", "l"))


def runs_over_entries(statement: Statement) -> bool:
    law = statement.law
    return isinstance(law, Named) and (law.family.simplex or probabilities_of(law) is not None)


def _vector_argument(statement: Statement) -> Basic:
    return of_kind(statement.law, Named).values[-1]


def row_sum(statement: Statement) -> Expr:
    """What the entries of one observation add up to."""
    law = of_kind(statement.law, Named)
    return S.One if law.family.simplex or law.family.labelled else law.values[0]


def _posed(model: Model, index: Symbol) -> Problem:
    """The problem with one letter for every sum over entries, and with those sums outermost."""
    problem = pose(model)
    ((size, row),) = problem.log_densities.items()
    row, log_prior = reindexed(row, index), reindexed(problem.log_prior, index)
    log_likelihood = summed_by_entry(row, size)
    return replace(
        problem,
        densities={size: reindexed(problem.densities[size], index)},
        log_densities={size: row},
        log_likelihood=log_likelihood,
        prior=reindexed(problem.prior, index),
        log_prior=log_prior,
        objective=_moving(log_likelihood + log_prior, model.parameters[0], index),
    )


def _moving(objective: Expr, vector: MatrixSymbol, index: Symbol) -> Expr:
    """The terms that hold the vector, with the sums over its entries joined."""
    terms = [term for term in Add.make_args(objective) if holds(term, [vector])]
    inner = (part for term in terms if isinstance(term, Across) for part in Add.make_args(term.term))
    joined = Across(Add(*(part for part in inner if holds(part, [vector]))), index, vector.rows)
    return Add(joined, *(term for term in terms if not isinstance(term, Across)))


def _solve_proportions(model: Model, statement: Statement, vector: MatrixSymbol, index: Symbol) -> Solution:
    likelihood, entry = _posed(replace(model, priors=(), constraints=()), index), Entry(vector, index)
    simplex = simplex_of(vector, index, entry * entry_slope(likelihood.log_likelihood, entry), model)
    power, whole = simplex.count + simplex.added, total(row_sum(statement), model.samples[0].size)
    problem = replace(
        likelihood,
        model=model,
        prior=prior_on(vector, model, index),
        log_prior=simplex.log_prior,
        objective=Across(power * log(entry), index, vector.rows),
        domains={**likelihood.domains, **prior_ranges(model, vector)},
    )
    steps = (*opening_steps(problem), *lagrange_steps(simplex, whole, model))
    conditions = () if simplex.added == 0 else (power >= 0,)
    return Solution(problem, simplex, {vector.name: proportion(simplex, whole)}, conditions, steps)


def _solve_entrywise(model: Model, statement: Statement, vector: MatrixSymbol, index: Symbol) -> Solution:
    if model.constraints:
        raise ModelError(f"derive cannot narrow the entries of {vector}; write it as a list in scalar parameters")
    problem, entry = _posed(model, index), Entry(vector, index)
    other = Entry(vector, unused(model, "l", "j", besides=[index]))
    score = entry_slope(problem.objective, entry)
    sums, diagonal = found_in(score, Across), direct_slope(score, entry)
    plan = Entrywise(vector, index, problem.objective, score, diagonal, entry_slope(score, entry))
    quantity = Quantity("logposterior" if model.priors else "loglik", vector)
    inner = unused(model, "j", "m", besides=[index, other.index])
    score, common = (part.xreplace({node: reindexed(node, inner) for node in sums}) for part in (score, plan.common))
    curvature = Line(Slope(quantity, entry, other), common + Indicator(index, other.index) * diagonal)
    values = {"vector": vector, "entry": entry}
    steps = (
        *opening_steps(problem),
        Step("iteration", "entry-score", (Line(Slope(quantity, entry), score),), values),
        Step("iteration", "entry-newton", (curvature,), values),
        Step("maximum", "entry-search" if model.priors else "entry-concave", (), values),
    )
    return Solution(problem, plan, {vector.name: Hat(entry)}, (), steps)


def _solve_listed(model: Model, statements: list[Statement]) -> Solution:
    """Each entry becomes a column of its own, and the scalar solver does the rest."""
    entries = {
        each.subject: tuple(
            Column(unused(model, f"{each.subject.name}_{place + 1}").name)
            for place in range(_vector_argument(each).rows)
        )
        for each in statements
        if not of_kind(each.law, Named).family.labelled
    }
    samples = tuple(
        replace(
            sample,
            statements=tuple(
                part
                for each in sample.statements
                for part in (_unrolled(each, entries) if each in statements else [each])
            ),
            columns=tuple(part for column in sample.columns for part in entries.get(column, [column])),
        )
        for sample in model.samples
    )
    scalar = maximise(pose(replace(model, samples=samples)))
    back = {column: Entry(vector, place) for vector, own in entries.items() for place, column in enumerate(own, 1)}
    sizes = {column: sample.size for sample in samples for column in sample.columns}
    means = {
        Mean(column, sizes[column]): Entry(MatrixMean(e.array, sizes[column]), e.index) for column, e in back.items()
    }
    shown = restated(_with_row_sums(scalar, statements, entries), back | means)
    domains = {**shown.problem.domains, **{vector: scalar.problem.domains[own[0]] for vector, own in entries.items()}}
    categories = {
        each.subject: _vector_argument(each).rows for each in statements if of_kind(each.law, Named).family.labelled
    }
    problem = replace(shown.problem, model=model, domains=domains)
    return replace(shown, problem=problem, plan=Listed(scalar, entries, categories, back | means))


def _with_row_sums(scalar: Solution, statements: list[Statement], entries: Entries) -> Solution:
    """The scalar solver does not know what a row adds up to, which may shorten a formula."""
    last: dict[Basic, Expr] = {}
    for sample in scalar.problem.model.samples:
        for each in statements:
            *others, column = entries.get(each.subject, (None,))
            if column in sample.columns:
                last[Total(column, sample.size)] = total(row_sum(each) - Add(*others), sample.size)
    estimates, lines = dict(scalar.estimates), []
    for name in scalar.problem.parameters:
        shorter = cancel(raw_totals(estimates[name.name]).xreplace(last))
        if length(shorter) < length(estimates[name.name]):
            estimates[name.name] = shorter
            lines.append(Line(Hat(name), shorter))
    sums = tuple(row_sum(each) for each in statements if each.subject in entries)
    closing = [Step("joint", "row-sums", tuple(lines), {"sums": tuple(dict.fromkeys(sums))})] * bool(lines)
    return replace(scalar, estimates=estimates, steps=(*scalar.steps, *closing))


def _unrolled(statement: Statement, entries: Entries) -> list[Statement]:
    """One statement for each entry, whose densities multiply to that of the vector."""
    law, listed = of_kind(statement.law, Named), _vector_argument(statement)
    if law.family.labelled:
        return [Statement(statement.subject, Table({S(place): each for place, each in enumerate(listed, 1)}))]

    def opened(node: Across | AcrossProduct) -> Expr:
        terms = (node.term.xreplace({node.index: S(place + 1)}) for place in range(listed.rows))
        return (Add if isinstance(node, Across) else Mul)(*terms)

    columns = entries[statement.subject]
    density = integrals.density(law, statement.subject).replace(lambda n: isinstance(n, Across | AcrossProduct), opened)
    density = density.replace(Entry, lambda array, at: (columns if array == statement.subject else array)[at - 1])
    parameters = tuple(replace(parameter, rank=0, simplex=False) for parameter in law.family.parameters)
    return [
        Statement(
            column,
            Named(
                Family(law.family.name, parameters, law.family.support, lambda *_, own=own: own),
                {**law.arguments, parameters[-1].keyword: argument},
            ),
        )
        for column, argument, own in zip(columns, listed, [density, *[S.One] * (listed.rows - 1)], strict=True)
    ]
