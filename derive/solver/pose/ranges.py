"""What a model's laws, supports and priors demand of its names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sympy import Abs, Basic, Expr, Mul, OneMatrix, S, Symbol, Tuple, betainc_regularized, false, preorder_traversal
from sympy.logic.boolalg import Boolean

from derive import integrals, printer
from derive.algebra.entries import entry_of
from derive.algebra.facts import Facts
from derive.algebra.monotone import isolate
from derive.algebra.totals import depends_on
from derive.domains import POSITIVE, POSITIVE_INTEGERS, PROBABILITY, REALS, Domain, closed
from derive.errors import ModelError
from derive.expressions import Column, varies
from derive.model import (
    Flat,
    Jeffreys,
    Law,
    Mixture,
    Model,
    Named,
    Statement,
    typed_parts,
)
from derive.solver.pose.region import Region, as_relation, end_of, with_end


def region_of(model: Model, positive: set[Symbol], narrowed: bool) -> Region:
    """What the data's laws imply, `narrowed` by typed constraints and priors."""
    names = [*model.parameters, *model.constants, *(column for sample in model.samples for column in sample.columns)]
    sizes = {sample.size: POSITIVE_INTEGERS for sample in model.samples}
    sizes |= {name.rows: POSITIVE_INTEGERS for name in names if name.is_Matrix and name.rows.is_Symbol}
    region = Region(model.parameters, dict.fromkeys(names, REALS) | sizes)
    data = [*model.observations, *model.latent]
    for vector in model.simplexes:
        region.set_domain(vector, PROBABILITY)
    typed = {each.canonical for each in model.constraints if each.is_Relational}
    may_vanish = {name for name in positive if narrowed and (name >= 0) in typed}  # a typed range stands
    implied = [name > 0 for name in sorted(positive - may_vanish, key=str)]
    for statement in [*data, *(model.priors if narrowed else ())]:
        implied += _requirements(statement.law, region)
    for statement in data:
        implied += _support(statement, region)
    for lag in (lag for sample in model.samples for lag in sample.lags.values()):
        domain = region.domains.get(Column(lag.source), REALS)
        if not varies(Tuple(domain.lower, domain.upper)):
            region.set_domain(Column(lag.name), domain)
    region.require([*(model.constraints if narrowed else ()), *implied])
    if narrowed:
        for statement in model.priors:
            region.require(_prior_support(statement, region, all(is_discrete(each.law) for each in data)))
        for statement in data:
            _normalise(statement.law, region, model)
        region.require(list(_reachable(region)))
    return region


def _normalise(law: Law, region: Region, model: Model) -> None:
    """A range that was typed, or that a prior gives, stands if the formula is a density there in any way."""
    subjects = [prior.subject for prior in model.priors]
    ranged = [name for name in model.parameters if depends_on(Tuple(*model.constraints, *subjects), [name])]
    needs = integrals.require_normalised(law, region.facts, ranged)
    unknown = (each for each in needs.conditions if depends_on(each, model.parameters) and not varies(each))
    region.assumed += [each for each in unknown if not region.facts.decide(each)]
    region.unproved += needs.unproved
    region.require(needs.conditions)


def is_discrete(law: Law) -> bool:
    return integrals.support(law).discrete or (isinstance(law, Named) and law.family.labelled)


def _requirements(law: Law, region: Region) -> Iterator[Boolean]:
    for requirement in integrals.requirements(law):
        if not isinstance(requirement, tuple):
            yield requirement
            continue
        argument, domain = requirement
        if not argument.is_Matrix:
            for name in argument.free_symbols if domain.integer and argument.is_polynomial() else ():
                region.set_domain(name, replace(region.domains.get(name, REALS), integer=True))
            yield from domain.relations(argument)
        elif domain != REALS and argument in region.domains:
            region.set_domain(argument, domain)
        elif argument.has(OneMatrix):
            yield from domain.relations(entry_of(argument, S.One))


def _support(statement: Statement, region: Region) -> Iterator[Boolean]:
    """An end that moves with a parameter constrains that parameter, and counts as closed."""
    subject, domain = statement.subject, integrals.support(statement.law)
    kept: dict[str, Expr] = {}
    for side, field in ((-1, "lower"), (1, "upper")):
        if not depends_on((end := end_of(domain, side)).value, region.parameters):
            kept |= {field: end.value, f"{field}_closed": end.closed}
        elif not subject.is_Matrix:
            yield _closed(subject, end.value, side)
    fixed = not any(depends_on(outcome, region.parameters) for outcome in domain.outcomes)
    region.set_domain(subject, Domain(**kept, integer=domain.integer, outcomes=domain.outcomes if fixed else ()))
    if domain.integer and (ends := domain.upper - domain.lower).is_Symbol and ends not in region.parameters:
        yield ends >= (0 if varies(ends) else 1)  # with no trials at all there is nothing to observe
    yield from integrals.restrictions(statement.law, subject)


def _closed(value: Expr, end: Expr, side: int) -> Boolean:
    return value >= end if side < 0 else value <= end


def _prior_support(statement: Statement, region: Region, bounded_likelihood: bool) -> Iterator[Boolean]:
    """A density's value at one point is immaterial, so an open end is kept only where something is singular."""
    subject, domain = statement.subject, integrals.support(statement.law)
    if subject.is_Matrix:
        return
    if isinstance(statement.law, Mixture) and len(set(map(is_discrete, statement.law.components))) > 1:
        raise ModelError("a prior that mixes a point mass with a density has no mode, since the two cannot be compared")
    if domain.outcomes:
        _list_values(subject, domain.outcomes, region)
        return
    if domain.integer and subject in region.domains:
        region.set_domain(subject, replace(region.domains[subject], integer=True))
    for end in (end_of(domain, -1), end_of(domain, 1)):
        if not end.value.is_infinite:
            weak = _closed(subject, end.value, end.side)
            stays_open = not (end.closed or bounded_likelihood or end.value != 0 or region.facts.decide(weak))
            yield as_relation(subject, end) if stays_open else weak
    yield from integrals.restrictions(statement.law, subject)


def _list_values(subject: Expr, outcomes: tuple[Basic, ...], region: Region) -> None:
    """A prior on a few values leaves those of them that the rest of the model allows."""
    if subject not in region.parameters or not all(
        isinstance(outcome, Expr) and outcome.is_number for outcome in outcomes
    ):
        raise ModelError(
            f"a prior that lists values must list numbers for one parameter, not for {printer.text(subject)}"
        )
    domain = region.domains[subject]
    allowed = tuple(outcome for outcome in outcomes if integrals.inside(domain, outcome) is not false)
    if not allowed:
        raise ModelError(f"the model allows none of the values that the prior lists for {printer.text(subject)}")
    region.set_domain(subject, replace(closed(min(allowed), max(allowed)), outcomes=allowed))


def _reachable(region: Region) -> Iterator[Boolean]:
    """What each row must satisfy for any parameter value to allow it: xᵢ ≥ m and m > 0 give xᵢ > 0."""
    unconstrained = Facts(dict(region.domains))
    for relation in region.relations:
        names = [name for name in region.parameters if depends_on(relation, [name])]
        bound = isolate(relation, names[0], unconstrained) if len(names) == 1 and varies(relation) else None
        if bound and not (end := end_of(region.domains[names[0]], -bound.side)).value.is_infinite:
            yield as_relation(bound.value, replace(end, closed=end.closed and bound.closed))


def open_poles(region: Region, densities: Iterable[Expr]) -> None:
    """An end is not attained where a density's divisor is zero, as when a truncated law has no mass left."""
    divisors = [
        factor.base
        for density in densities
        for factor in Mul.make_args(density)
        if factor.is_Pow and factor.exp.is_negative
    ]
    for name in region.parameters:
        for end in (end_of(region.domains[name], side) for side in (-1, 1)):
            if end.closed and any(_is_zero(divisor.xreplace({name: end.value})) for divisor in divisors):
                region.set_domain(name, with_end(region.domains[name], replace(end, closed=False)))


def _is_zero(value: Expr) -> bool:
    """SymPy leaves a regularised beta function as it is at the ends of its range."""
    ends = {node: node.args[3] for node in value.atoms(betainc_regularized) if node.args[2:] in ((0, 0), (0, 1))}
    return value.xreplace(ends) == 0


def only_squared(model: Model) -> set[Symbol]:
    """The names that the model only ever squares, or whose square has the prior. They are positive.

    A prior on both sides of 0 overrules that, unless it is on a scale, where it is meant as its positive half.
    """
    statements = [*model.observations, *model.latent, *model.priors]
    bare, squared = set(), set()
    for statement in statements:
        walk = preorder_traversal(Tuple(*typed_parts(statement.law)))
        for node in walk:
            if node == statement.subject:  # a typed prior's own variable
                walk.skip()
            elif (isinstance(node, Abs) or (node.is_Pow and node.exp.is_even)) and node.args[0].is_Symbol:
                squared.add(node.args[0])  # SymPy reads √(σ²) as |σ|
                walk.skip()
            elif node.is_Symbol:
                bare.add(node)
    subjects = (statement.subject for statement in model.priors)
    chosen = {subject.base for subject in subjects if subject.is_Pow and subject.exp == 2}
    signed = {each.subject for each in model.priors if _spans_zero(each.law)} - _scales(model)
    return ((squared - bare - signed) | chosen) & {*model.parameters, *model.constants}


def _spans_zero(law: Law) -> bool:
    return not isinstance(law, Flat | Jeffreys) and bool(integrals.support(law).lower.is_extended_negative)


def _scales(model: Model) -> set[Basic]:
    """The names in arguments that must be positive, and in typed densities, where any may be a scale."""
    laws = [statement.law for statement in model.statements]
    needs = (need for law in laws for need in integrals.requirements(law) if isinstance(need, tuple))
    typed = (part for each in model.observations if not isinstance(each.law, Named) for part in typed_parts(each.law))
    return Tuple(*(argument for argument, domain in needs if domain == POSITIVE), *typed).free_symbols
