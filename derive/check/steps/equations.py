"""A line that is an equation for the estimate. It need hold only there."""

import itertools
from dataclasses import replace

from sympy import Basic, Piecewise, S, Tuple, ordered, sign

from derive.check.claims.derivatives import differentiated
from derive.check.claims.estimates import with_formulas
from derive.check.claims.hats import bare, held
from derive.check.claims.iterations import is_score_equation, is_update
from derive.check.claims.targets import EQUATION, Target
from derive.check.claims.trials import Claim, Trials
from derive.check.diagnosis.explanations import branches
from derive.check.findings import Finding, Note
from derive.check.notation.links import Link
from derive.check.steps.progress import CORRECT, UNCHECKED, Marked, Progress, Run, graded
from derive.expressions import DerivativeOf, Entry, varies


def mark_equation(progress: Progress, left: Basic, right: Basic, chain: Run, link: Link, is_final: bool) -> Marked:
    binding = progress.env.binding(left, right)
    claim = _claim(progress, left, right, link.rounding)
    if binding and bare(left) in claim.estimated == progress.parameters:
        claim = replace(claim, parameter=bare(left))
    if progress.trials.is_costly(claim) and _needs_no_search(progress, claim, link):
        finding = CORRECT if Tuple(claim.given, claim.right).has(DerivativeOf) else UNCHECKED
    else:
        finding = progress.judged(claim, Target("estimate", (bare(left),)) if binding else EQUATION)
    is_result = bool(binding) and (is_final or progress.provided != S.true)
    if finding.verdict == "wrong" and chain.is_true and chain.last.is_number and _repeats(progress, chain, link):
        finding = CORRECT  # it rounds a number that was rounded before
    elif finding.verdict == "wrong" and not is_result and _holds_in_one_case(progress.trials, claim):
        finding = Finding("correct", remarks=(Note("one-case"),))
    sides, is_true = Tuple(left, right), finding.verdict != "wrong"
    is_suspect = bool(claim.estimated) and bool(held(sides, progress.slips.suspects))
    follows = (is_suspect or not is_true) and _follows(progress, sides, binding, chain, link)
    progress.slips.after_equation(progress.env, sides, tuple(binding), is_true)
    if is_true:
        progress.env = replace(progress.env, bound={**progress.env.bound, **binding})
    return graded(finding, follows, is_suspect), finding


def _claim(progress: Progress, left: Basic, right: Basic, rounding: float) -> Claim:
    env = progress.env.for_the_posterior()
    claim = _where_true(progress.trials, progress.with_numbers(Claim(env.opened(right), env.opened(left)), rounding))
    if progress.provided == S.true or claim.given.is_Matrix:
        return claim
    provided = progress.givens.put_in(progress.provided)
    return replace(claim, given=Piecewise((claim.given, provided), (claim.right, True), evaluate=False))


def _where_true(trials: Trials, claim: Claim) -> Claim:
    """The claim at as few estimates as it needs, since each one may have to be searched for."""
    parameters = trials.problem.parameters
    closed = tuple(name for name in parameters if name not in trials.iterated)
    if not held(Tuple(claim.given, claim.right), parameters):
        return claim if claim.given.is_number and claim.right.is_number else replace(claim, estimated=closed)
    fewer = (replace(claim, estimated=names) for names in dict.fromkeys([(), closed]) if names != parameters)
    return next(filter(trials.holds, fewer), replace(claim, estimated=parameters))


def _needs_no_search(progress: Progress, claim: Claim, link: Link) -> bool:
    if link.relation == "←":
        return is_update(progress.trials, claim.right, claim.given)
    return (progress.quick or claim.right.has(DerivativeOf)) and is_score_equation(
        progress.trials, claim.right, claim.given
    )


def _holds_in_one_case(trials: Trials, claim: Claim) -> bool:
    """Where no values tie, or where a clamp does not bind."""
    sides = Tuple(differentiated(claim.given), differentiated(claim.right))
    if sides.has(sign) and trials.holds(claim):
        return True
    parameters = trials.problem.parameters
    entries = [each for each in ordered(sides.atoms(Entry)) if each.array in parameters and not varies(each)]
    unknowns = [*entries, *(name for name in parameters if not any(each.array == name for each in entries))]
    for branch in branches(with_formulas(Tuple(*unknowns), trials.solution)):
        given, right = sides.xreplace(dict(zip(unknowns, branch, strict=True)))
        case = Claim(given, right, trials.iterated)
        if None in trials.outcomes(case, itertools.islice(trials.generic(case), 6)):
            return True
    return False


def _repeats(progress: Progress, chain: Run, link: Link) -> bool:
    """Whether a link equals the side before it."""
    if not link.continues:
        return False
    env = progress.slips.env or progress.env
    claim = Claim(env.opened(link.right), env.opened(chain.last))
    return bool(progress.trials.holds(progress.with_numbers(claim, link.rounding)))


def _follows(progress: Progress, sides: Tuple, binding: dict[Basic, Basic], chain: Run, link: Link) -> bool:
    if not chain.is_true and _repeats(progress, chain, link):
        return True
    return progress.slips.imply(progress.trials, progress.givens, progress.env, sides, binding)
