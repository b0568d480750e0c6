"""Maximise Σₖ cₖ log pₖ over probabilities that sum to 1, with a Lagrange multiplier."""

from dataclasses import replace

from sympy import Add, Basic, Expr, ImmutableMatrix, MatrixSymbol, Mul, OneMatrix, S, Symbol, log

from derive import integrals
from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.totals import holds, split_factors, total
from derive.domains import POSITIVE, PROBABILITY, Domain
from derive.errors import ModelError
from derive.expressions import Across, AcrossProduct, Entry, Hat, Indicator, Slope, Total, varies
from derive.expressions.labels import Subsample
from derive.model import Flat, Jeffreys, Law, Model, Named
from derive.solution import Line, Step
from derive.solution.labels import Simplex
from derive.solver.generic import found_in, headed, names_in, unused
from derive.solver.narration import chain_of


def probabilities_of(law: Law) -> Basic | None:
    """The argument whose entries sum to 1, if the law has one."""
    pairs = zip(law.family.parameters, law.values, strict=True) if isinstance(law, Named) else ()
    return next((value for parameter, value in pairs if parameter.simplex), None)


def across(term: Expr, index: Symbol, length: Expr) -> Expr:
    """Σₖ term, with what is free of the index in front."""
    if term.is_Add:
        return Add(*(across(part, index, length) for part in term.args))
    inside, outside = split_factors(term, lambda factor: holds(factor, [index]))
    return outside * (length if inside == 1 else Across(inside, index, length))


def summed_by_entry(row: Expr, size: Symbol) -> Expr:
    """Σᵢ row, with each sum over the entries outside the sum over the rows."""
    terms = (
        Across(total(term.term, size), term.index, term.length)
        if isinstance(term, Across) and varies(term)
        else total(term, size)
        for term in Add.make_args(row)
    )
    return Add(*terms).replace(lambda node: type(node) is Total and isinstance(node.term, Indicator), _count)


def _count(node: Total) -> Subsample:
    return Subsample(*node.args)


def reindexed(expression: Expr, index: Symbol) -> Expr:
    """The same value with one letter for every sum, and with each entry of a multiple as a multiple of an entry."""
    expression = expression.xreplace({node.index: index for node in expression.atoms(Across, AcrossProduct)})
    return expression.replace(Entry, _entry)


def _entry(array: Basic, index: Expr) -> Expr:
    if array.is_MatAdd or array.is_MatMul:
        return (Add if array.is_MatAdd else Mul)(*(_entry(a, index) if a.is_Matrix else a for a in array.args))
    return S.One if isinstance(array, OneMatrix) else Entry(array, index)


def entry_slope(expression: Expr, entry: Entry) -> Expr:
    """The derivative with respect to one generic entry, to which each sum over the entries contributes one term."""
    sums = found_in(expression, Across)
    return Add(*(direct_slope(expression, node) * direct_slope(node.term, entry) for node in sums))


def direct_slope(expression: Expr, part: Expr) -> Expr:
    """The derivative with respect to an entry or a sum over entries, with all other such parts held fixed."""
    names = {node: Symbol(f"part {place}") for place, node in enumerate((*found_in(expression, Across, Entry), part))}
    return expression.xreplace(names).diff(names[part]).xreplace({name: node for node, name in names.items()})


def prior_on(vector: MatrixSymbol, model: Model, index: Symbol) -> Expr:
    """The prior density of a vector of probabilities, or 1."""
    laws = [prior.law for prior in model.priors if prior.subject.has(vector)]
    if not laws or isinstance(laws[0], Flat):
        return S.One
    if isinstance(laws[0], Jeffreys):
        # The information in Σ cₖ log pₖ is diag(E cₖ/pₖ²), and E cₖ is a multiple of pₖ.
        return AcrossProduct(Entry(vector, index) ** -S.Half, index, vector.rows)
    if not (isinstance(laws[0], Named) and laws[0].family.simplex):
        raise ModelError(f"the entries of {vector} sum to 1, so its prior must too: {vector} ~ Dirichlet(alpha)")
    if not names_in(laws[0]).isdisjoint(model.parameters):
        raise ModelError(f"the arguments of the prior on {vector} must be known")
    return reindexed(integrals.density(laws[0], vector), index)


def prior_ranges(model: Model, vector: MatrixSymbol) -> dict[Basic, Domain]:
    """The ranges of a vector of probabilities and of the names in its prior's argument."""
    laws = tuple(prior.law for prior in model.priors if prior.subject == vector)
    return {vector: PROBABILITY} | {
        name: POSITIVE for name in model.constants if name in names_in(laws) - {vector.rows}
    }


def simplex_of(vector: MatrixSymbol, index: Symbol, count: Expr, model: Model) -> Simplex:
    if any(constraint.has(vector) for constraint in model.constraints):
        raise ModelError(f"derive cannot narrow the probabilities {vector}; write them as a list, such as [p, 1 - p]")
    prior, entry = prior_on(vector, model, index), Entry(vector, index)
    positive = {each.array: POSITIVE for each in prior.atoms(Entry)} | {vector.rows: POSITIVE}
    log_prior = log_of(prior, Facts(positive | prior_ranges(model, vector)))
    return Simplex(vector, index, count, entry * entry_slope(log_prior, entry), log_prior)


def normaliser(simplex: Simplex, whole: Expr) -> Expr:
    """Σₖ cₖ, where the counts add up to `whole`."""
    listed = found_in(simplex.added, ImmutableMatrix)
    length = listed[0].rows if listed else simplex.parameter.rows
    return whole + across(simplex.added, simplex.index, length)


def proportion(simplex: Simplex, whole: Expr) -> Expr:
    return (simplex.count + simplex.added) / normaliser(simplex, whole)


def lagrange_steps(simplex: Simplex, whole: Expr, model: Model, section: str | None = None) -> list[Step]:
    vector, index = simplex.parameter, simplex.index
    entry, power, length = Entry(vector, index), simplex.count + simplex.added, vector.rows
    lagrangian, multiplier = unused(model, "Lambda", "G"), unused(model, "lambda", "nu", "eta")
    penalised = Across(power * log(entry), index, length) - multiplier * (Across(entry, index, length) - 1)
    values = {"vector": vector, "entry": entry, "multiplier": multiplier, "power": power, "estimate": Hat(entry)}
    solved = (
        *chain_of(multiplier, Across(power, index, length), normaliser(simplex, whole)),
        Line(Hat(entry), proportion(simplex, whole)),
    )
    steps = [
        Step("stationary", "lagrangian", (Line(lagrangian, penalised),), values),
        Step("stationary", "lagrange-slope", (Line(Slope(lagrangian, entry), power / entry - multiplier),), values),
        Step("stationary", "lagrange-zero", (Line(Hat(entry), power / multiplier),), values),
        Step("stationary", "lagrange-sum", solved, values),
        Step("maximum", "simplex-concave" if simplex.added == 0 else "simplex-edges", (), values),
    ]
    return headed((replace(step, section=section) for step in steps), vector) if section else steps
