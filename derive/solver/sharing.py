"""One generic label: its own parameters by the scalar solver, then those that all labels share.

A group weights the rows by an indicator and a mixture component by a responsibility; nothing else differs.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sympy import Abs, Expr, MatrixSymbol, Max, Min, Symbol

from derive.algebra.totals import holds
from derive.domains import REALS
from derive.errors import ModelError
from derive.expressions import Column, Entry, Mean, Statistic, Total, symbol, varies
from derive.model import Model
from derive.solution import Chain, Problem, Solution
from derive.solution.labels import Sharing, of_kind
from derive.solver.chain import maximise
from derive.solver.generic import found_in, names_in, picks, restated, unused
from derive.solver.pose import pose


def share(model: Model) -> Sharing:
    """Solve a model of one sample whose only vectors have one entry for each label."""
    chosen = picks(model)
    scalars = {entry.array: symbol(entry.array.name) for entry in chosen}
    pooled = restated(model, {entry: scalars[entry.array] for entry in chosen} | scalars)
    if arrays := found_in((pooled, tuple(e for e in found_in(model, Entry) if e not in chosen)), MatrixSymbol):
        raise ModelError(
            f"beside labels, derive can use {arrays[0]} only as one number for each label, such as {arrays[0]}[g[i]]"
        )
    own = tuple(name for name in pooled.parameters if name in scalars.values())
    one = pose(own_model(pooled, own))
    sharing = Sharing(scalars, pose(pooled), maximise(one) if own else Solution(one, Chain(()), {}, (), ()))
    if len(own) == len(pooled.parameters):
        return sharing
    return next(filter(None, (order(sharing) for order in (_own_first, _substituted, _shared_first, _nested))))


def own_model(pooled: Model, own: tuple[Symbol, ...]) -> Model:
    (sample,) = pooled.samples
    statements = tuple(each for each in sample.statements if not own or not names_in(each).isdisjoint(own))
    return replace(
        pooled,
        samples=(replace(sample, statements=statements),),
        parameters=own,
        constants=(*pooled.constants, *(name for name in pooled.parameters if name not in own)),
        priors=tuple(prior for prior in pooled.priors if holds(prior.subject, own)),
    )


def shared_names(sharing: Sharing) -> tuple[Symbol, ...]:
    return tuple(name for name in sharing.pooled.parameters if name not in sharing.own.problem.parameters)


def _solve_shared(
    sharing: Sharing, values: Mapping[Symbol, Expr], summaries: Mapping[Column, Expr], **changes: Any
) -> Sharing:
    """All the rows, with these values for the own parameters, and each known entry as a column."""
    pooled, shared = sharing.pooled.model, shared_names(sharing)
    known = [name for name in pooled.constants if name in sharing.scalars.values()]
    summaries = {**summaries, **{Column(name.name): name for name in known}}
    (sample,) = restated(restated(pooled.samples, values), {name: Column(name.name) for name in known})
    ranges = (
        relation.func(column, relation.rhs)
        for column, meaning in summaries.items()
        for relation in sharing.pooled.natural.get(meaning, REALS).relations(column)
    )
    model = replace(
        pooled,
        samples=(replace(sample, columns=(*sample.columns, *summaries)),),
        parameters=shared,
        constants=tuple(name for name in pooled.constants if name not in known),
        priors=tuple(prior for prior in pooled.priors if holds(prior.subject, shared)),
        constraints=(*(each for each in pooled.constraints if not holds(each, sharing.scalars.values())), *ranges),
    )
    return replace(sharing, shared=maximise(pose(replace(model, **changes))), summaries=summaries)


def _coupled_outside_rows(sharing: Sharing) -> bool:
    """Whether a prior or a typed constraint joins own and shared parameters."""
    model, own, shared = sharing.pooled.model, sharing.own.problem.parameters, shared_names(sharing)
    held = map(names_in, (*model.priors, *model.constraints))
    return any(not names.isdisjoint(own) and not names.isdisjoint(shared) for names in held)


def _given_own(sharing: Sharing) -> Sharing:
    columns = {name: Column(name.name) for name in sharing.own.problem.parameters}
    return _solve_shared(sharing, columns, {column: name for name, column in columns.items()})


def _own_first(sharing: Sharing) -> Sharing | None:
    own = sharing.own
    if _coupled_outside_rows(sharing) or not names_in((own.plan, own.problem.checks)).isdisjoint(shared_names(sharing)):
        return None
    return _given_own(sharing)


def _substituted(sharing: Sharing) -> Sharing | None:
    """The own formulas go into each row's density, with the label's statistics as columns."""
    own, shared = sharing.own, shared_names(sharing)
    size, chain = own.problem.model.samples[0].size, of_kind(own.plan, Chain)
    statistics = sorted(found_in(tuple(own.estimates.values()), Statistic), key=lambda each: each.count(Statistic))
    kinds = {case.kind for maximiser in (*chain.before, *chain.after) for case in maximiser.cases if case.exists}
    plain = all(type(each) in (Total, Mean) and not holds(each, shared) for each in statistics)
    if chain.iteration or own.problem.model.priors or _coupled_outside_rows(sharing):
        return None
    if not plain or kinds != {"stationary"} or not names_in(own.conditions).isdisjoint(shared):
        return None
    columns: dict[Expr, Column] = {}
    for each in (size, *statistics):
        hint = f"{each.term}_mean" if isinstance(each, Mean) and each.term.is_Symbol else "u"
        columns[each] = Column(unused(sharing.pooled.model, hint, besides=columns.values()).name)
    values = {name: own.estimates[name.name].xreplace(columns) for name in own.problem.parameters}
    summaries = {column: each for each, column in columns.items() if column in names_in(values)}
    return replace(_solve_shared(sharing, values, summaries), order="substituted")


def _shared_first(sharing: Sharing) -> Sharing | None:
    if _coupled_outside_rows(sharing):
        return None
    found = _given_own(sharing)
    unknown = [column for column, name in found.summaries.items() if name in sharing.pooled.parameters]
    needed = set(found_in(of_kind(found.shared, Solution).plan, Column))
    return replace(found, order="shared-first") if needed.isdisjoint(unknown) else None


def _nested(sharing: Sharing) -> Sharing:
    pooled, shared = sharing.pooled, shared_names(sharing)
    own = sharing.own.problem.parameters
    rough = (
        *(each for each in pooled.constraints if varies(each) or holds(each, own)),
        *found_in(pooled.objective, Abs, Min, Max),
    )
    for name in shared:
        if pooled.domains[name].integer or any(holds(part, [name]) for part in rough):
            raise ModelError(
                f"derive cannot search for the shared {name}: the objective is not smooth in it, and each label's "
                f"estimates depend on it; declare it known, or give each label its own"
            )
    known = {name for name in pooled.model.constants if name in sharing.scalars.values()}
    priors = tuple(prior for prior in pooled.model.priors if names_in(prior).isdisjoint(known))
    return replace(_solve_shared(sharing, {}, {}, parameters=pooled.parameters, priors=priors), order="nested")


def shared_priors(sharing: Sharing) -> Problem:
    """The pooled problem without the priors that each label has."""
    model, own = sharing.pooled.model, sharing.own.problem.model.priors
    return (
        pose(replace(model, priors=tuple(each for each in model.priors if each not in own))) if own else sharing.pooled
    )
