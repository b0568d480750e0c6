"""The model that a null hypothesis leaves, and the model that a test is made in."""

from collections.abc import Mapping
from dataclasses import replace

from sympy import Basic, Dummy, Eq, Expr, Matrix, Mul, S, Tuple, ordered

from derive.algebra.facts import Facts
from derive.algebra.monotone import linear_in, undo
from derive.algebra.rational import cancel, vanishes
from derive.algebra.restating import names_in, restated
from derive.algebra.totals import depends_on
from derive.errors import DeriveError, ModelError
from derive.expressions import Entry
from derive.inference.hypotheses import Constraint, Null
from derive.model import flattened
from derive.solution import Iterate, Problem, Search, Solution
from derive.solver import solve_model


def require_possible(is_possible: object) -> None:
    if not is_possible:
        raise ModelError("the null contradicts itself or the range of a parameter, or else restricts nothing")


def without_prior(solution: Solution) -> Solution:
    """The maximum-likelihood solution. A name that only the priors hold is gone from it."""
    model = solution.problem.model.as_typed
    used = names_in((model.samples, model.latent, model.effects))
    dropped = {*model.parameters, *model.constants} - used
    by_likelihood = replace(
        model,
        priors=(),
        estimands=(),
        parameters=tuple(name for name in model.parameters if name in used),
        constants=tuple(name for name in model.constants if name in used),
        constraints=tuple(each for each in model.constraints if dropped.isdisjoint(each.free_symbols)),
    )
    return solve_model(by_likelihood)


def fixed_by(problem: Problem, null: Null) -> dict[Basic, Basic] | None:
    """Each equation solved for one parameter; None if one has no parameter in which its root is unique."""
    fixed: dict[Basic, Basic] = {}
    facts = Facts.of(problem)
    for constraint in null.constraints:
        left, right = (side.xreplace(fixed) for side in (constraint.left, constraint.right))
        if not left.is_Matrix and (gap := cancel(left - right)).is_number:
            require_possible(gap == 0)
            continue
        names = [name for name in reversed(problem.parameters) if depends_on(Tuple(left, right), [name])]
        roots = {name: root for name in names if (root := _only_root(left, right, name, facts)) is not None}
        if not roots or Tuple(left, right).has(Entry):
            return None
        name, value = next(iter(roots.items()))
        fixed = {other: each.xreplace({name: value}) for other, each in fixed.items()} | {name: value}
    for name, value in fixed.items() if null.sign == "=" else ():
        require_possible(not value.is_number or _is_in_range(problem, name, value))
    return fixed


def _only_root(left: Basic, right: Basic, name: Basic, facts: Facts) -> Basic | None:
    """μ² = 4 has two roots, and ab = 0 holds for every b where a is 0."""
    if left == name and not depends_on(right, [name]):
        return right
    if left.is_Matrix or name.is_Matrix:
        return None
    if solved := undo(left - right, S.Zero, name, facts, attained=True):
        return solved[0]
    line = linear_in(cancel(left - right).as_numer_denom()[0], name)
    if line and any(facts.is_positive(part) or facts.is_negative(part) for part in line):
        return facts.tidy(-line[1] / line[0])
    return None


def _is_in_range(problem: Problem, name: Basic, value: Expr) -> bool:
    domain = problem.block(name).domain
    if not value.is_real or (domain.integer and not value.is_integer):
        return False
    return all(Facts({}).decide(each) is not False for each in domain.relations(value))


def solved_under(problem: Problem, fixed: Mapping[Basic, Basic], equalities: tuple[Eq, ...] = ()) -> Solution | None:
    """The model with these values put in and these equalities added; None if that is no model."""
    model = problem.model.as_typed
    free = tuple(name for name in model.parameters if name not in fixed)
    ranges = (each for name, value in fixed.items() for each in problem.block(name).domain.relations(value))
    constraints = (*restated(model.constraints, fixed), *(each for each in ranges if depends_on(each, free)))
    restricted = replace(
        model,
        parameters=free,
        constants=problem.model.constants,
        samples=restated(model.samples, fixed),
        latent=restated(model.latent, fixed),
        effects=restated(model.effects, fixed),
        constraints=tuple(each for each in constraints if each.free_symbols),
        equalities=(*model.equalities, *equalities),
    )
    try:
        return solve_model(restricted)
    except DeriveError:
        return None


def has_one_peak(solution: Solution) -> bool:
    """Whether it was proved that the likelihood has no local maximum but the estimate."""
    return not any(
        isinstance(update, Iterate) or (isinstance(update, Search) and not update.unimodal)
        for update in solution.all_updates()
    )


def has_rival_components(solution: Solution) -> bool:
    """Whether a mixture has two components with parameters. A null can then merge them, or leave one unidentified."""
    model = solution.problem.model
    mixtures = (flattened(statement.law).components for statement in model.observations)
    moving = (sum(not names_in(part).isdisjoint(model.parameters) for part in parts) for parts in mixtures)
    return bool(model.latent) or max(moving) > 1


def dimension_lost(problem: Problem, null: Null) -> Expr:
    """How many numbers the null fixes, which are the degrees of freedom of its test."""
    whole = [each for each in null.constraints if each.left.is_Matrix or each.indices]
    gaps = Tuple(*(each.left - each.right for each in null.constraints if each not in whole))
    picks = {node: Dummy(real=True) for node in ordered(gaps.atoms(Entry))}
    unknowns = [*picks.values(), *(name for name in problem.parameters if not name.is_Matrix)]
    rank = Matrix(gaps.xreplace(picks)).jacobian(unknowns).rank(iszerofunc=vanishes) if gaps else 0
    return sum((_entries_fixed(problem, each) for each in whole), S(rank))


def _entries_fixed(problem: Problem, constraint: Constraint) -> Expr:
    """By an equation for a whole array, or for each of its entries. μⱼ = μₖ leaves their common value free."""
    left = constraint.left
    array = left if left.is_Matrix else next(pick.array for pick in ordered(left.atoms(Entry)) if pick.index.is_Symbol)
    if array not in problem.parameters:
        return array.rows
    block = problem.block(array)
    entries, last = Mul(*block.axes), block.axes[-1]
    if block.space == "positive-definite":
        return entries * (last + 1) / (2 * last)
    return entries - entries / last if block.space == "simplex" or len(constraint.indices) > 1 else entries
