"""The global maximum of the likelihood under a null hypothesis."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from sympy import Basic, Eq, Expr, Integer, Tuple

from derive.algebra.rational import cancel, distribute
from derive.errors import ModelError, NoEstimate
from derive.estimator.direct import compute
from derive.estimator.fitted import Fitted
from derive.estimator.program import Program
from derive.estimator.restricted import Gaps, Restricted
from derive.estimator.uncertainty.unconstrained import UnconstrainedObjective
from derive.expressions import Entry, Label
from derive.inference.hypotheses import Constraint, Null
from derive.inference.null_models import fixed_by, has_one_peak, solved_under, without_prior

MODELS_KEPT = 32  # so that a test that is repeated on many data sets is derived once


class NullModel(NamedTuple):
    """The parameters that the null `fixed`, as formulas in the others, and the program that estimates those."""

    fixed: dict[Basic, Basic]
    program: Program


@lru_cache(MODELS_KEPT)
def program_without_prior(program: Program) -> Program:
    return Program(without_prior(program.solution))


def highest_peak(fit: Fitted, gaps: Gaps, followed: Restricted) -> Restricted:
    """`followed` is the peak that the estimate leads to. The model under the null is searched for a higher one."""
    if not len(followed.free):
        return followed
    model = _null_model(fit, gaps)
    if model is None:
        followed.look_around()
        return max([followed, *_from_other_modes(followed.objective, gaps)], key=lambda peak: peak.loglik)
    if has_one_peak(model.program.solution):
        return followed
    values = fit.constants | fit.refitted(model.program).estimates
    values |= {name.name: compute(value, values) for name, value in model.fixed.items()}
    searched = Restricted(UnconstrainedObjective(fit, [values[name] for name in followed.objective.names]), gaps)
    return max(followed, searched, key=lambda peak: peak.loglik)


def _from_other_modes(objective: UnconstrainedObjective, gaps: Gaps) -> Iterator[Restricted]:
    for mode in objective.modes[1:]:
        with suppress(ModelError, NoEstimate):  # the null may be out of reach from there
            peak = Restricted(mode, gaps)
            peak.follow()
            yield peak


def _null_model(fit: Fitted, gaps: Gaps) -> NullModel | None:
    parameters = {name.name: name for name in fit.solution.problem.parameters}
    entries = {}
    for name in Tuple(*gaps.pairs).free_symbols:
        array, place = gaps.entries.get(name.name, ("", ()))
        if array in parameters and len(place) == 1 and parameters[array] not in fit.solution.problem.model.simplexes:
            labels = fit.labels.get(array)
            index = Integer(place[0] + 1) if labels is None else Label(str(labels[place[0]]).removesuffix(".0"))
            entries[name] = Entry(parameters[array], index)
        elif array:
            return None
    return _stated(fit.program, tuple((left - right).xreplace(entries) for left, right in gaps.pairs))


@lru_cache(MODELS_KEPT)
def _stated(program: Program, gaps: tuple[Expr, ...]) -> NullModel | None:
    """None unless each equation can be solved for a number, or is linear in the entries of one vector."""
    problem = program.solution.problem
    of_numbers = tuple(Constraint(gap, "=", Integer(0)) for gap in gaps if not gap.has(Entry))
    of_entries = [distribute(cancel(gap).as_numer_denom()[0]) for gap in gaps if gap.has(Entry)]
    fixed = fixed_by(problem, Null(of_numbers, ())) if of_numbers else {}
    if fixed is None or not all(map(_is_linear_in_one_vector, of_entries)):
        return None
    solution = solved_under(problem, fixed, tuple(Eq(gap, 0, evaluate=False) for gap in of_entries))
    return NullModel(fixed, Program(solution)) if solution else None


def _is_linear_in_one_vector(gap: Expr) -> bool:
    parts = gap.as_coefficients_dict().keys() - {1}
    return all(isinstance(part, Entry) for part in parts) and len({part.array for part in parts}) == 1
