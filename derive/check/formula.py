"""Judging one formula."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from sympy import Basic, Expr, Max, Min, Piecewise, S, Tuple

from derive.algebra.facts import Facts
from derive.check.asking import asked_for, in_its_setting, targets
from derive.check.claims.constants import compared
from derive.check.claims.derivatives import differentiated
from derive.check.claims.estimates import entry_index, generic_index
from derive.check.claims.givens import Givens
from derive.check.claims.hats import bare, hatted, held
from derive.check.claims.indicators import in_every_row, with_closed_ends
from derive.check.claims.judge import judge
from derive.check.claims.targets import (
    ENDS,
    EQUATION,
    SCALES,
    SLOPES,
    Target,
    inference_of,
    normalisers,
    solved_for_quantity,
)
from derive.check.claims.trials import Claim, Trials
from derive.check.diagnosis.explanations import concluded
from derive.check.findings import Finding, Note
from derive.check.notation.candidates import trials_of
from derive.check.notation.formulas import LoneFormulas
from derive.check.notation.laws import named_densities
from derive.check.notation.links import Link, links, name_of
from derive.check.notation.notation import Notation
from derive.check.notation.quantiles import readings_of_an_end
from derive.check.sufficient import check_statistic
from derive.check.verdict import Verdict
from derive.domains import BINARY
from derive.errors import ModelError
from derive.expressions import Entry, Hat, Quantity, Statistic, varies
from derive.expressions.labels import Member
from derive.language import Formula
from derive.model import Model
from derive.solution import Line, Solution

if TYPE_CHECKING:
    from derive.inference import Inference

RANKS = ("correct", "unproved", "wrong")
BAYESIAN = (
    "prior",
    "logprior",
    "posterior",
    "logposterior",
    "evidence",
    "log-evidence",
    "predictive",
    "risk",
    "bayes-risk",
)


class Posed(NamedTuple):
    """What a formula claims if it is for `target`, with what there is to say of its constants and its numbers."""

    target: Target
    trials: Trials
    claim: Claim
    remark: Note | None = None
    remarks: tuple[Note, ...] = ()


def check_formula(solution: Solution, text: str, of: str | None = None) -> Verdict:
    """Judge a formula for `of`, or for what its left side names, or for the model's one parameter."""
    if not isinstance(text, str) or not isinstance(of, str | None):
        raise ModelError("a formula, and what it is for, must be given as text")
    asked = asked_for(solution.problem.model, of) if of else None
    if asked and asked.kind == "sufficient":
        return check_statistic(solution, text)
    if asked and asked.kind in ENDS:
        return _of_an_end(solution, asked, text)
    verdict = _checked(*in_its_setting(solution, asked), text)
    if asked and asked.kind == "conditional":  # it was judged as a posterior
        return replace(verdict, target=Note(asked.kind, {"about": asked.about}))
    return verdict


def _of_an_end(solution: Solution, asked: Target, text: str) -> Verdict:
    """Of a confidence interval, with its quantiles written as a book has them."""
    solved = inference_of(solution)
    target, *others = targets(solution.problem.model, asked, None, S.One)
    if others and len(solution.problem.parameters) > 1:
        raise ModelError(f'say which parameter the interval is for, as in of="{asked.kind}({target.about[0]})"')
    if (end := target.value(solved)) is None:
        raise ModelError(_why_not(solved, target))
    verdicts = (
        _reported(own, target, text, claim, judge(Trials(own, claim.given), claim))
        for own, claim in readings_of_an_end(solution, text, end, solved.interval)
    )
    return replace(_best(verdicts), right=end)


def _checked(solution: Solution, asked: Target | None, text: str) -> Verdict:
    model, solved = solution.problem.model, inference_of(solution)
    if densities := named_densities(model, text, {}, asked == Target("posterior")):
        choices = [(law, Link(None, "∝", density)) for law, density in densities]
        verdicts = (replace(verdict_on(solved, [Target("posterior")], link), reading=law) for law, link in choices)
        return _best(verdicts)
    predictive = asked.value(solved) if asked and asked.kind == "predictive" else None
    reader = LoneFormulas(solution, Notation(solution, *(predictive.free_symbols if predictive else ())))
    chains = [chain for formula in reader.read(text) for chain in _chains(formula, asked)]
    expanded = ([link.mapped(reader.notation.expanded) for link in chain] for chain in chains)
    worst = max((verdict for chain in expanded for verdict in _verdicts(solved, chain, asked)), key=_rank)
    return replace(worst, bindings=(*reader.notes, *worst.bindings))


def _verdicts(solved: Inference, chain: list[Link], asked: Target | None) -> Iterator[Verdict]:
    """One for each relation."""
    first, *rest = chain
    if first.left is not None:
        chain = [_with_quantity_alone(first.left, link) for link in chain]
        first, *rest = chain
    if found := targets(solved.problem.model, asked, first.left, first.right):
        for link in (first, *(link for link in rest if link.right != 0)):
            yield _best(verdict_on(solved, found, each) for each in link.readings)
    else:
        yield from (_equation(solved.solution, first.left, link.right) for link in chain)


def _with_quantity_alone(left: Basic, link: Link) -> Link:
    """A formula for −ℓ, or for the information in one observation, is checked as one for ℓ or for the whole."""
    quantity, right = solved_for_quantity(left, link.right)
    if quantity == left:
        return link
    others = tuple(solved_for_quantity(left, other)[1] for other in link.others)
    return replace(link, left=quantity, right=right, others=others, typed="")


def _best(readings: Iterator[Verdict]) -> Verdict:
    """Where a formula can be read in several ways, it is wrong only if each is."""
    first = next(readings)
    return first if first.verdict == "correct" else min([first, *readings], key=_rank)


def _rank(verdict: Verdict) -> int:
    return RANKS.index(verdict.verdict)


def _chains(formula: Formula, asked: Target | None) -> list[list[Link]]:
    """One chain, or one for each entry of (μ̂, σ̂²) = (…, …)."""
    first, *rest = links(formula)
    if first.defines and asked and name_of(first.left) == formula.defines:
        first = replace(first, left=None, defines=False)  # `of` says what the new name is
    if any(link.defines for link in (first, *rest)):
        raise ModelError(f"the model has no name {formula.defines!r}; leave it out, or say what the formula is for")
    if any(isinstance(side, Tuple) for link in (first, *rest) for side in link.sides):
        raise ModelError("this is a list; check one formula at a time, or give each its left side")
    for relation in set(formula.relations) - {"=", "∝", "≈", "←"}:
        raise ModelError(f"'{relation}' compares two values; give a formula or an equation")
    chains = [[first]]
    for link in rest:
        if link.continues:
            chains[-1].append(link)
        else:
            chains.append([link])
    return chains


def verdict_on(solved: Inference, choices: list[Target], link: Link) -> Verdict:
    """For the first of the targets that the formula fits, or else the first for which its mistake can be named."""
    given, solution = link.right, solved.solution
    if given.has(Quantity):
        raise ModelError("write the formula out in the model's names, or check it as one of several steps")
    if choices[0].kind == "estimate" and held(given, held(choices[0].about[0], solved.problem.parameters)):
        return _equation(solution, choices[0].about[0], given)
    trials = Trials(solution, given, *filter(None, [choices[0].kind == "predictive" and choices[0].value(solved)]))
    trials.inference = solved
    is_one_count = _is_one_count(solution.problem.model, link)
    givens = Givens(solution.problem).with_one_row() if is_one_count else Givens(solution.problem)
    about = (_for_one_entry(solution, target, given) for target in choices)
    posed = [each for target in about if (each := _posed(trials, givens, target, link))]
    if not posed:
        raise ModelError(_why_not(solved, choices[0]))
    fitting = next(([each] for each in posed if each.trials.holds(each.claim)), posed)
    verdicts = []
    for target, trials, claim, remark, remarks in fitting:
        finding = concluded(trials, claim, target, remark)
        finding, typed = replace(finding, remarks=remarks + finding.remarks), link.typed.rpartition("= ")[2]
        verdicts.append(_reported(solution, target, typed or given, claim, finding))
        if {*finding.mistakes} - {"difference"}:
            return verdicts[-1]
    return verdicts[0]


def _why_not(solved: Inference, target: Target) -> str:
    if target.kind.startswith(BAYESIAN) and not solved.problem.model.priors:
        return f"the model has no prior, so it has no {target.kind}"
    about = "".join(f" of {each}" for each in target.about[:1])
    return f"no formula was found for the {target.kind}{about} in this model, so there is none to compare with"


def _is_one_count(model: Model, link: Link) -> bool:
    """A count of successes is often the only observation, as in k/m."""
    (sample, *others), given = model.samples, link.right
    is_bare = varies(given) and not (link.indexes_rows or given.has(Statistic, sample.size))
    return is_bare and not others and trials_of(model) is not None


def _posed(trials: Trials, givens: Givens, target: Target, link: Link) -> Posed | None:
    """None where the model has no such quantity."""
    given, solved, problem = link.right, trials.inference, trials.problem
    if (right := target.value(solved)) is None or (target.kind.startswith(BAYESIAN) and not problem.model.priors):
        return None
    if given.is_Matrix and not right.is_Matrix and target.about and isinstance(target.about[0], Entry):
        given = Entry(given, target.about[0].index)
    if target.kind == "likelihood-ratio" and given.has(Max, Min, Piecewise):
        right = solved.test(target.about[0].name).everywhere or right
    if givens:
        trials, right = givens.trials(solved.solution), givens.put_in(right)
    if target.kind == "estimate":
        return Posed(target, trials, _about_an_estimate(trials, target.about[0], given, right), None, givens.remarks)
    if target.kind == "predictive" and problem.domains.get(problem.model.samples[0].columns[0]) == BINARY:
        right = right.xreplace(dict.fromkeys(set(trials.sampler.unobserved) - given.free_symbols, S.One))
    if scale := SCALES.get(target.kind):
        given = in_every_row(with_closed_ends(given, problem), problem)
    if scale and (givens := givens.implied(trials, given, right, scale)):
        trials, right = givens.trials(solved.solution), givens.put_in(right)

    def optional() -> list[Expr]:
        return [*givens.orderings(), *normalisers(solved, target.kind)]

    claim = Claim(given, right, problem.parameters if hatted(given) else ())
    return Posed(target, trials, *compared(trials, claim, scale, link.relation == "∝", optional), givens.remarks)


def _about_an_estimate(trials: Trials, subject: Basic, given: Basic, right: Basic) -> Claim:
    parameters = trials.problem.parameters
    if trials.iterated and not held(Tuple(given, right), trials.iterated):  # then nothing need be searched for
        return Claim(given, right, tuple(each for each in parameters if each not in trials.iterated))
    return Claim(given, right, parameters, parameter=subject if subject in parameters else None)


def _for_one_entry(solution: Solution, target: Target, given: Basic) -> Target:
    """A formula in the index j is for the entry j of a vector, or for the array of label j."""
    if target.kind not in ("estimate", "posterior-mean", "score") or target.about[0] not in solution.problem.parameters:
        return target
    (subject,), formula = target.about, solution.estimates.get(target.about[0].name, target.about[0])
    index = generic_index(solution, given) or generic_index(solution, formula)
    if not subject.is_Matrix or index is None or (given.is_Matrix and target.kind == "score"):
        return target
    if not given.is_Matrix and (inner := entry_index(solution, formula)) is not None:
        return Target(target.kind, (Entry(Member(subject, generic_index(solution, formula)), inner),))
    is_member = formula.is_Matrix and given.is_Matrix
    return (
        Target(target.kind, ((Member if is_member else Entry)(subject, index),))
        if is_member or subject.cols == 1
        else target
    )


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


def _reported(
    solution: Solution, target: Target, reading: Basic | Line | str, claim: Claim, finding: Finding
) -> Verdict:
    right = bare(differentiated(claim.right))
    has_formula = target != EQUATION and right not in target.about
    hats = {each: Hat(each) for each in claim.estimated if not each.is_Matrix}
    return Verdict(
        **vars(finding),
        target=Note(target.kind, {"about": tuple(dict.fromkeys(target.about))}),
        reading=reading,
        right=right.xreplace(hats) if has_formula else None,
        conditions=_conditions(solution, target, claim) if finding.verdict != "wrong" else (),
        data=solution.problem.model.observed_names,
    )


def _conditions(solution: Solution, target: Target, claim: Claim) -> tuple[Basic, ...]:
    """Where the formula applies: the estimate's conditions, or the bounds that the data put on the parameters."""
    problem = solution.problem
    if target.kind in SCALES or target.kind in SLOPES:
        return tuple(each for each in problem.constraints if varies(each) or each.has(Statistic))
    open_parts = map(Facts.of(problem).open_part, solution.conditions if claim.estimated else ())
    return tuple(part for part in open_parts if part != S.true)
