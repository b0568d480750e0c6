"""Judging one formula."""

from dataclasses import replace

from sympy import Basic, S, Tuple

from derive.algebra.facts import Facts
from derive.check.asking import asked_for, targets
from derive.check.constants import compared
from derive.check.diagnosis import concluded
from derive.check.estimates import generic_index, with_formulas
from derive.check.givens import Givens
from derive.check.hats import bare, hatted, held
from derive.check.laws import named_densities
from derive.check.reading import Link, Notation, links
from derive.check.targets import EQUATION, SCALES, SLOPES, Target, differentiated, normalisers
from derive.check.trials import Claim, Trials
from derive.check.verdict import Finding, Note, Verdict, data_of
from derive.errors import ModelError
from derive.expressions import Entry, Hat, Quantity, Statistic, symbol, varies
from derive.expressions.labels import Member
from derive.solution import Line, Solution

RANKS = ("correct", "unproved", "wrong")


def check_formula(solution: Solution, text: str, of: str | None = None) -> Verdict:
    """Judge a formula for `of`, or for what its left side names, or for the model's one parameter."""
    if not isinstance(text, str) or not isinstance(of, str | None):
        raise ModelError("a formula, and what it is for, must be given as text")
    model = solution.problem.model
    asked = asked_for(model, of) if of else None
    if densities := named_densities(model, text, asked):
        verdicts = ((law, _verdict(solution, Target("posterior"), Link(None, "∝", each))) for law, each in densities)
        return _best([replace(verdict, reading=law) for law, verdict in verdicts])
    first, *rest = _read(solution, text, asked)
    if found := targets(model, asked, first.left, first.right):
        chain = [first, *(link for link in rest if link.right != 0)]
        return _worst([_best([_verdict(solution, target, link) for target in found]) for link in chain])
    return _worst([_equation(solution, first.left, link.right) for link in (first, *rest)])


def _read(solution: Solution, text: str, asked: Target | None) -> list[Link]:
    predictive = asked.value(solution) if asked and asked.kind == "predictive" else None
    formula = Notation(solution, *(predictive.free_symbols if predictive else ())).read(text)
    first, *rest = links(formula)
    if first.defines and asked and getattr(first.left, "name", None) == formula.defines:
        first = replace(first, left=None, defines=False)  # `of` says what the new name is
    if any(link.defines for link in (first, *rest)):
        raise ModelError(f"the model has no name {formula.defines!r}; leave it out, or say what the formula is for")
    for relation in set(formula.relations) - {"=", "∝", "≈", "←"}:
        raise ModelError(f"'{relation}' compares two values; give a formula or an equation")
    return [first, *rest]


def _best(verdicts: list[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: (RANKS.index(verdict.verdict), not verdict.explanations))


def _worst(verdicts: list[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: RANKS.index(verdict.verdict))


def _verdict(solution: Solution, target: Target, link: Link) -> Verdict:
    given, parameters = link.right, solution.problem.parameters
    if given.has(Quantity):
        raise ModelError("write the formula out in the model's names, or check it as one of several steps")
    if target.kind == "estimate":
        if held(given, held(*target.about, parameters)):
            return _equation(solution, *target.about, given)
        return _estimate(solution, _for_one_entry(solution, target, given), given)
    if (right := target.value(solution)) is None:
        raise ModelError(f"the {target.kind} of this model was not derived, so a formula for it cannot be checked")
    scale, trials, givens = SCALES.get(target.kind), Trials(solution, given), Givens(solution.problem)
    if scale and (givens := givens.implied(trials, given, right, scale)):
        trials, right = Trials(givens.applied(solution)), givens.put_in(right)
    claim = Claim(given, right, parameters if hatted(given) else ())
    claim, remark = compared(
        trials, claim, scale, link.relation == "∝", lambda: [*givens.orderings(), *normalisers(solution, target.kind)]
    )
    finding = concluded(trials, claim, target, remark)
    return _reported(solution, target, given, claim, replace(finding, remarks=givens.remarks + finding.remarks))


def _estimate(solution: Solution, target: Target, given: Basic) -> Verdict:
    trials, (subject,) = Trials(solution, given), target.about
    right, estimated = with_formulas(subject, solution), solution.problem.parameters
    if not held(Tuple(given, right), trials.iterated):  # then nothing need be searched for
        estimated = tuple(each for each in estimated if each not in trials.iterated)
    may_tie = subject in estimated and estimated == solution.problem.parameters
    claim = Claim(given, right, estimated, parameter=subject if may_tie else None)
    return _reported(solution, target, given, claim, concluded(trials, claim, target))


def _for_one_entry(solution: Solution, target: Target, given: Basic) -> Target:
    """A formula in the index j is for the entry j of a vector."""
    (subject,), names = target.about, held(*target.about, solution.problem.parameters)
    own = generic_index(solution, solution.estimates.get(names[0].name, S.One))
    if not subject.is_Matrix or (given.is_Matrix and (own is None or not solution.estimates[names[0].name].is_Matrix)):
        return target
    if subject not in names or not (given.is_Matrix or subject.cols == 1):
        return target
    index = generic_index(solution, given) or own or symbol("j")
    return Target("estimate", ((Member if given.is_Matrix else Entry)(subject, index),))


def _equation(solution: Solution, left: Basic, right: Basic) -> Verdict:
    problem, reading = solution.problem, Line(left, right)
    left, right = (side.replace(Quantity, lambda *_: problem.objective) for side in (left, right))
    if not held(Tuple(left, right), problem.parameters):
        raise ModelError("the equation holds no parameter; give the formula alone, or with an estimate on its left")
    trials = Trials(solution, left, right)
    if trials.holds(Claim(right, left)):
        raise ModelError("the two sides are equal whatever the parameters are, so the equation gives no estimate")
    claim = Claim(right, left, problem.parameters)
    return _reported(solution, EQUATION, reading, claim, concluded(trials, claim, EQUATION))


def _reported(solution: Solution, target: Target, reading: Basic | Line, claim: Claim, finding: Finding) -> Verdict:
    right = bare(differentiated(claim.right))
    has_formula = target != EQUATION and right not in target.about
    hats = {each: Hat(each) for each in claim.estimated if not each.is_Matrix}
    return Verdict(
        **vars(finding),
        target=Note(target.kind, {"about": tuple(dict.fromkeys(target.about))}),
        reading=reading,
        right=right.xreplace(hats) if has_formula else None,
        conditions=_conditions(solution, target, claim) if finding.verdict != "wrong" else (),
        data=data_of(solution),
    )


def _conditions(solution: Solution, target: Target, claim: Claim) -> tuple[Basic, ...]:
    """Where the formula applies: the estimate's conditions, or the bounds that the data put on the parameters."""
    problem = solution.problem
    if target.kind in SCALES or target.kind in SLOPES:
        return tuple(each for each in problem.constraints if varies(each) or each.has(Statistic))
    open_parts = map(Facts.of(problem).open_part, solution.conditions if claim.estimated else ())
    return tuple(part for part in open_parts if part != S.true)
