"""What is observed, what is known and what is to be estimated."""

from collections.abc import Iterator
from typing import Any

from sympy import Basic, Eq, Mul, S, Tuple, log
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.restating import names_in, restated
from derive.domains import POSITIVE, REALS
from derive.expressions import Entry, Member, Quantity, Subscripted, symbol
from derive.expressions.single import One
from derive.integrals import support
from derive.model import Censored, Flat, Model, Named, Sample, Statement, Table, Typed, row_sum, runs_over_entries
from derive.printer import Applied, Given, Within
from derive.solution import Line, Problem, Step
from derive.solver.narration.parts import unit_of
from derive.solver.pose.effects import Hierarchy
from derive.solver.pose.pooling import label_index
from derive.writeup.naming import with_definitions
from derive.writeup.single import for_single_observations

MOST_LISTED = 3


def assumption_steps(problem: Problem) -> list[Step]:
    problem = Hierarchy(problem.model.hierarchy).problem() if problem.model.hierarchy else problem
    model = problem.model
    steps = [step for sample in model.samples for step in _sample_steps(sample, problem)]
    if len(model.samples) > 1:
        steps.append(_said("apart" if all(isinstance(each.size, One) for each in model.samples) else "samples"))
    steps += [*_unknown_steps(problem), *_prior_steps(model)]
    if model.constants:
        steps.append(_introduced("constants" if model.constants[1:] else "constant", model.constants, problem))
    steps = for_single_observations(with_definitions(steps, model), model)
    return [restated(step, model.listed_lengths) for step in steps]


def _said(reason: str, lines: tuple = (), **values: object) -> Step:
    return Step("assumptions", f"assume.{reason}", lines, values)


def _sample_steps(sample: Sample, problem: Problem) -> Iterator[Step]:
    latent, effects = problem.model.latent, problem.model.effects
    subjects = [statement.subject for statement in sample.statements]
    laws = [each.law.base if isinstance(each.law, Censored) else each.law for each in sample.statements]
    typed = (
        laws[0] if len(laws) == 1 and not (latent or effects or sample.order) and isinstance(laws[0], Typed) else None
    )
    lines = tuple(line for statement in (*latent, *sample.statements) for line in _lines(statement, problem))
    kind, tail = _typed_function(typed, subjects[0], problem) if typed else ("sample", ())
    is_single, is_further = isinstance(sample.size, One), sample != problem.model.samples[0]
    if sample.order:
        first = _first_rows(sample)
        yield Step("assumptions", "series.sample", lines, {"size": sample.size})
        yield Step("assumptions", "series.start", values={"first": first, "order": max(len(first), sample.order)})
    elif effects:
        yield Step("assumptions", "effects.sample", lines, {"size": sample.size})
    else:
        yield _said(kind, tail or lines, size=sample.size, single=is_single, more=is_further)
    if supports := tuple(filter(None, map(_support, sample.statements))):
        yield _said("for" if typed else "support", supports=supports)
    if tail:
        yield _said(f"density_from_{kind}", lines)
    if latent:
        yield _said("latent", names=tuple(statement.subject for statement in latent))
    marks = []
    for statement in sample.statements:
        subject, law = statement.subject, statement.law
        if isinstance(law, Named) and law.family.simplex:
            yield _said("simplex", name=subject, each=False)
        elif isinstance(law, Named) and runs_over_entries(statement) and not law.family.labelled:
            yield _said("row_sum", name=subject, whole=row_sum(statement))
        if isinstance(law, Named) and law.family.entry:
            yield _said("entries", name=subject, count=subject.rows)
        if isinstance(law, Named) and law.family.logarithmic:
            yield _said("jacobian", name=subject, logarithm=log(subject), factor=1 / subject)
        if isinstance(law, Censored):
            marks.append(law.upper if law.event is None else law.event)
            yield _said(f"censored_{'between' if law.event is None else law.side}", value=subject, mark=marks[-1])
    given = [column for column in sample.given if column not in subjects and column not in marks]
    if labels := tuple(column for column in given if column in problem.model.label_counts):
        counts = tuple(problem.model.label_counts[label] for label in labels)
        yield from (_said("groups", label=label, count=count) for label, count in zip(labels, counts, strict=True))
    if covariates := tuple(column for column in given if column not in labels):
        domains = {name: problem.domains.get(name, REALS) for name in covariates}
        ranges = tuple(Within(name, domain) for name, domain in domains.items() if domain != REALS)
        yield _said("covariates", names=covariates, ranges=_said("with", ranges=ranges) if ranges else "")
    if effects:
        values = {"by_row": problem.model.grouping is None, "many": len(effects) > 1}
        yield Step(
            "assumptions", "effects.law", tuple(line for each in effects for line in _lines(each, problem)), values
        )
    for cause, forced in Facts.of(problem).forced_zeros():
        if forced in sample.columns:
            yield _said("forced_zero", cause=Eq(cause, 0), forced=Eq(forced, 0))


def _first_rows(sample: Sample) -> tuple[Basic, ...]:
    """y₋₁ and y₀, which come before the rows that are counted from 1. Of a long run, it gives the ends."""
    orders = {lag.source: lag.steps for lag in sorted(sample.lags.values())}
    return tuple(
        shown
        for source, order in orders.items()
        for shown in (
            [Subscripted(symbol(source), S(row)) for row in range(1 - order, 1)]
            if order <= MOST_LISTED
            else [Tuple(Subscripted(symbol(source), S(1 - order)), symbol("…"), Subscripted(symbol(source), S.Zero))]
        )
    )


def _lines(statement: Statement, problem: Problem) -> list[Any]:
    """A typed density or table is shown as the function that it is."""
    subject, law = statement.subject, statement.law.base if isinstance(statement.law, Censored) else statement.law
    if isinstance(law, Table):
        return [Line(Applied("P", Line(subject, at)), chance) for at, chance in law.probabilities.items()]
    if isinstance(law, Typed):
        return [Line(_applied("f", law, subject, problem), law.density)]
    return [statement]


def _typed_function(law: Typed, subject: Basic, problem: Problem) -> tuple[str, tuple[Line, ...]]:
    """The kind of function that was typed, and its line unless it is the density itself."""
    for kind, letter, formula in (("cdf", "F", law.cdf), ("survival", "S", law.survival)):
        if formula is not None:
            return kind, (Line(_applied(letter, law, subject, problem), formula),)
    return "mass" if law.support.integer else "density", ()


def _applied(letter: str, law: Typed, subject: Basic, problem: Problem) -> Applied:
    held = tuple(unit_of(problem, name) for name in problem.parameters if name in names_in(law))
    return Applied(letter, Given(subject, held) if held else subject)


def _support(statement: Statement) -> Within | None:
    law, domain = statement.law, support(statement.law)
    if isinstance(law, Table) or (isinstance(law, Named) and law.family.labelled):
        return None
    return None if domain == REALS and not statement.subject.is_Matrix else Within(statement.subject, domain)


def _prior_steps(model: Model) -> Iterator[Step]:
    priors = model.priors
    is_each = any(isinstance(prior.subject, Entry) for prior in priors)
    lines = [line for prior in priors for line in _prior_lines(prior)]
    if priors[1:] and not is_each and all(isinstance(prior.law, Flat | Typed) for prior in priors):
        density = Mul(*(prior.law.density for prior in priors if isinstance(prior.law, Typed)))
        yield _said("prior", (Line(Quantity("prior", *(prior.subject for prior in priors)), density, "∝"),))
    elif priors:
        yield _said("each_prior" if is_each else "priors" if priors[1:] else "prior", tuple(lines))
    typed = (prior for prior in priors if isinstance(prior.law, Typed))
    if supports := tuple(filter(None, map(_support, typed))):
        yield _said("prior_for", supports=supports)


def _prior_lines(prior: Statement) -> list[object]:
    subject, law = prior.subject, prior.law
    if isinstance(law, Table):
        return [Line(Quantity("prior", at), chance) for at, chance in law.probabilities.items()]
    is_formula = isinstance(law, Typed | Flat)
    return [Line(Quantity("prior", subject), getattr(law, "density", S.One), "∝") if is_formula else prior]


def _unknown_steps(problem: Problem) -> Iterator[Step]:
    model = problem.model
    yield _introduced("parameters" if model.parameters[1:] else "parameter", model.parameters, problem)
    for name in model.parameters:
        shown = _shown(name, problem)
        if name in model.simplexes:
            yield _said("simplex", name=shown, each=shown != name)
        elif name.is_Matrix and name.cols != 1:
            yield _said("definite", name=shown, each=shown != name)
    if joint := (*(each for each in model.constraints if is_beyond_ranges(each, problem)), *model.equalities):
        yield _said("constraints", constraints=joint)


def is_beyond_ranges(constraint: Boolean, problem: Problem) -> bool:
    """Whether it joins names, or leaves one name a set that is no interval, as θ² ≥ 1 does."""
    names = constraint.free_symbols - {entry.index for entry in constraint.atoms(Entry)}
    return len(names) > 1 or constraint in problem.constraints


def _shown(name: Basic, problem: Problem) -> Basic:
    """Where each label has its own array, that of a generic label."""
    is_stack = any(member.array == name for member in problem.log_likelihood.atoms(Member))
    return Member(name, label_index(problem.model)) if is_stack else unit_of(problem, name)


def _introduced(reason: str, names: tuple[Basic, ...], problem: Problem) -> Step:
    """The names, and then the ranges of those that have one."""
    shown = [_shown(name, problem) for name in names]
    ranges = []
    for name, unit in zip(names, shown, strict=True):
        domain = problem.domains.get(name, REALS)
        if name.is_Matrix or domain != REALS:
            ranges.append(Within(unit if name.is_Matrix or (domain == POSITIVE and unit == name**2) else name, domain))
    clause = _said("with", ranges=tuple(ranges)) if ranges else ""
    return _said(reason, names=tuple(shown), ranges=clause)
