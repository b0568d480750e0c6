"""A derivation that answers another question than the estimate: the method of moments, a risk, a likelihood ratio."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

from sympy import Tuple

from derive.check.asking import targets
from derive.check.claims.targets import ESTIMATORS, Target, inference_of
from derive.check.findings import Finding
from derive.check.formula import verdict_on
from derive.check.notation.statements import Chain, Statement
from derive.check.verdict import MarkedLine, StepsVerdict, Verdict
from derive.expressions import DerivativeOf, Quantity
from derive.solution import Solution

RULES_AT_RISK = ("risk", "bayes-risk")


def with_own_estimator(solution: Solution, asked: Target) -> Solution:
    """In the answer to such a question, θ̂ is the estimator that it is about."""
    kind, problem = "posterior-mean" if asked.kind in RULES_AT_RISK else asked.kind, solution.problem
    if kind not in ESTIMATORS:
        return solution
    found = {name: Target(kind, (unit,)).value(inference_of(solution)) for name, unit in problem.units.items()}
    if any(value is None for value in found.values()):
        return solution
    estimates = {
        name.name: value if name == problem.units[name] else value ** (1 / problem.units[name].exp)
        for name, value in found.items()
    }
    return Solution(problem, (), estimates, (), ())


def is_answered_by_hats(solution: Solution, working: Solution, asked: Target) -> bool:
    """Whether the question is for the estimators that the hats stand for."""
    return working is not solution and asked.kind in ESTIMATORS and {*asked.about} <= {*solution.problem.units.values()}


def with_answer(marked: StepsVerdict, solution: Solution, asked: Target, chains: Sequence[Chain]) -> StepsVerdict:
    """The answer is the last chain that holds the right formula, or else the last that gives any formula."""
    judged = [found for chain in reversed(chains) if (found := [*_verdicts(solution, asked, chain)])]
    right = (chain for chain in judged if any(verdict.verdict != "wrong" for _, verdict in chain))
    if (answer := next(right, judged[0] if judged else None)) is None:
        return replace(marked, answer="missing", unanswered=())
    lines, has_slipped = (
        list(marked.lines),
        any(line.mark == "wrong" for line in marked.lines if line.number < answer[0][0].number),
    )
    for statement, verdict in answer:
        place = next(place for place, line in enumerate(lines) if line.reading is statement.shown)
        lines[place] = _marked(lines[place], verdict, has_slipped)
        has_slipped |= verdict.verdict == "wrong"
    return replace(marked, lines=tuple(lines), answer=answer[-1][1].verdict, unanswered=())


def _verdicts(solution: Solution, asked: Target, chain: Chain) -> Iterator[tuple[Statement, Verdict]]:
    for statement in chain:
        link = statement.link
        if link is None or link.is_implied or link.relation not in ("=", "∝") or isinstance(link.right, Tuple):
            continue
        if not link.right.is_number and not link.right.has(Quantity, DerivativeOf):
            choices = targets(solution.problem.model, asked, None, link.right)
            yield statement, verdict_on(inference_of(solution), choices, link)


def _marked(line: MarkedLine, verdict: Verdict, has_slipped: bool) -> MarkedLine:
    """A line that was wrong on its own account stays so."""
    if line.mark in ("wrong", "follows"):
        return line
    if verdict.verdict == "wrong" and has_slipped:
        return replace(line, **vars(Finding("wrong")), mark="follows")
    return replace(line, **{each.name: getattr(verdict, each.name) for each in fields(Finding)}, mark=verdict.verdict)
