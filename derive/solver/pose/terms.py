"""A problem as the terms that a numeric search sums: over rows, over the entries of an array, or once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sympy import Add, Basic, Dummy, Expr, OneMatrix, S, Symbol, Tuple, ordered
from sympy.logic.boolalg import Boolean

from derive.algebra.entries import across, summed_by_entry
from derive.algebra.matrices import gradient, linear_parts
from derive.algebra.rational import distribute
from derive.algebra.restating import picks
from derive.algebra.shapes import without_constants
from derive.algebra.totals import depends_on, split_factors
from derive.domains import PROBABILITY
from derive.expressions import (
    Across,
    CholeskyRoot,
    Column,
    Dot,
    EachEntry,
    Entry,
    Member,
    Statistic,
    Total,
    VectorColumn,
    symbol,
    varies,
)
from derive.solution import Design, MarginalTerm, MixtureTerm, Objective, Predictor, Problem, Term
from derive.solver.pose.predictors import holds_arrays, row_terms


def objective_of(problem: Problem, likelihood: Iterable[Term | MixtureTerm | MarginalTerm] | None = None) -> Objective:
    """The `likelihood` is that of the rows, unless it is given."""
    parameters = problem.parameters
    if likelihood is None:
        likelihood = [part for term in row_terms(problem) for part in summed_if_possible(term, problem)]
    constraints = [condition for condition in problem.constraints if not varies(condition)]
    blocks = [problem.block(name) for name in parameters]
    for place, block in enumerate(blocks):
        if block.space == "simplex":  # its search moves the shares only indirectly, so their bounds are constraints
            entry, blocks[place] = Entry(block.symbol, symbol("j")), replace(block, domain=PROBABILITY)
            constraints += [each for each in block.domain.relations(entry) if each.rhs not in (0, 1)]
    priors = terms_of(without_constants(problem.log_prior, parameters), constraints, problem)
    return Objective(tuple(blocks), tuple(likelihood), priors)


def summed_if_possible(term: Term, problem: Problem) -> tuple[Term, ...]:
    """Counts and proportions enter through one total for each entry, so their terms run over the entries."""
    (size,), row = term.axes, problem.log_densities[term.axes[0]]
    summed = summed_by_entry(row, size)
    is_by_entry = row.has(Across) and not any(depends_on(node, problem.parameters) for node in summed.atoms(Total))
    return terms_of(summed, (), problem) if is_by_entry and not term.support else (term,)


def terms_of(expression: Expr, constraints: Sequence[Boolean], problem: Problem) -> tuple[Term, ...]:
    """The terms of an expression that holds no row. Those that run over the same entries are one."""
    by_axes: dict[tuple[Expr, ...], list[Expr]] = {}
    whitened, once = [], []
    indices = (Dummy("label", real=True), Dummy("entry", real=True))
    for part in Add.make_args(distribute(expression.replace(Across, across))):
        axes, body = _over_entries(part, indices, problem.parameters)
        if axes:
            by_axes.setdefault(axes, []).append(body)
        elif term := _whitened(part, problem.parameters):
            whitened.append(term)
        else:
            once.append(part)
    terms = [_entry_term(axes, Add(*bodies), (), indices, problem) for axes, bodies in by_axes.items()]
    for constraint in constraints:
        if entries := [pick for pick in picks(constraint) if isinstance(pick, Entry)]:
            each = constraint.xreplace({entries[0].index: indices[-1]})
            terms.append(_entry_term((entries[0].array.rows,), S.Zero, (each,), indices, problem))
    joint = tuple(constraint for constraint in constraints if not picks(constraint))
    return (*terms, *whitened, *([_once(Add(*once), joint, problem)] if Add(*once) != 0 or joint else []))


def _over_entries(
    part: Expr, indices: tuple[Symbol, Symbol], parameters: Sequence[Basic]
) -> tuple[tuple[Expr, ...], Expr]:
    """The axes and the body of c·Σⱼ f(wⱼ), or of c·Σₖ Σⱼ f(wₖⱼ). With no axes, it is neither."""
    summed, factor = split_factors(part, lambda each: isinstance(each, Across))
    if not isinstance(summed, Across) or holds_arrays(factor, parameters):
        return (), part
    inner, inner_factor = split_factors(summed.term, lambda each: isinstance(each, Across))
    if isinstance(inner, Across) and not inner_factor.has(summed.index):
        axes: tuple[Expr, ...] = (summed.length, inner.length)
        body = inner_factor * inner.term.xreplace({summed.index: indices[0], inner.index: indices[1]})
    else:
        axes, body = (summed.length,), summed.term.xreplace({summed.index: indices[1]})
    plain = body.xreplace({entry: Dummy() for entry in _own_entries(body, indices, len(axes), parameters)})
    return ((), part) if holds_arrays(plain, parameters) or plain.has(indices[0]) else (axes, factor * body)


def _own_entries(body: Basic, indices: tuple[Symbol, Symbol], rank: int, parameters: Sequence[Basic]) -> list[Entry]:
    """The entries of parameters that run over all of a term's axes."""
    arrays = [name if rank == 1 else Member(name, indices[0]) for name in parameters if name.is_Matrix]
    return [entry for array in arrays if body.has(entry := Entry(array, indices[1]))]


def _entry_term(
    axes: tuple[Expr, ...], body: Expr, support: tuple[Boolean, ...], indices: tuple[Symbol, Symbol], problem: Problem
) -> Term:
    """Each entry is a row, whose label is its own position. Whatever else has the index is a column."""
    whole, index, position = Tuple(body, *support), indices[1], Column("position")
    names, predictors = {}, []
    for entry in _own_entries(whole, indices, len(axes), problem.parameters):
        array = getattr(entry.array, "array", entry.array)
        names[entry] = Column(f"{array.name}_entry")
        predictors.append(Predictor(names[entry], {array: Design(labels=(position,))}))
    columns: dict[Basic, Basic] = {position: S.Zero}
    for kind in (Statistic, Entry):
        for node in ordered(node for node in whole.xreplace(names).atoms(kind) if node.has(index)):
            names[node] = Column(f"known_{len(columns)}")
            columns[names[node]] = EachEntry(node, index, axes[-1])
    body, *conditions = whole.xreplace(names)
    return Term(axes, body, tuple(predictors), tuple(conditions), columns)


def _whitened(part: Expr, parameters: Sequence[Basic]) -> Term | None:
    """c·(w − m)ᵀM(w − m) is c·Σⱼ(Rw − Rm)ⱼ² with RᵀR = M, so each row of R is a row of data."""
    form, factor = split_factors(part, lambda each: isinstance(each, Dot))
    vectors = [name for name in parameters if name.is_Matrix and depends_on(part, [name])]
    if not isinstance(form, Dot) or len(vectors) != 1 or vectors[0].is_square or form.has(Member):
        return None
    (vector,), mean = vectors, (vectors[0] - form.args[0]).doit()
    scale, metric = linear_parts(-gradient(form, vector) / 2, vector)[0].as_coeff_mmul()
    if depends_on(Tuple(metric, mean), parameters) or depends_on(factor, vectors):
        return None
    row, centre, value = VectorColumn("root", vector.rows, 1), Column("centre"), Column(f"{vector.name}_whitened")
    columns = {row: CholeskyRoot(metric.doit()), centre: CholeskyRoot(metric.doit(), mean)}
    predictor = Predictor(value, {vector: Design(row)})
    return Term((vector.rows,), factor * scale * (value - centre) ** 2, (predictor,), columns=columns)


def _once(body: Expr, support: tuple[Boolean, ...], problem: Problem) -> Term:
    """The sum of a vector's entries is a predictor, with one row of ones."""
    names, predictors, columns = {}, [], {}
    for node in ordered(Tuple(body, *support).atoms(Across)):
        if isinstance(node.term, Entry) and (vector := node.term.array) in problem.parameters:
            names[node], ones = Column(f"{vector.name}_sum"), VectorColumn(f"{vector.name}_ones", *vector.shape)
            predictors.append(Predictor(names[node], {vector: Design(ones)}))
            columns[ones] = OneMatrix(*vector.shape)
    plain, *conditions = Tuple(body, *support).xreplace(names)
    if holds_arrays(Tuple(plain, *conditions), problem.parameters):
        return Term((), body, support=support)
    return Term((), plain, tuple(predictors), tuple(conditions), columns)
