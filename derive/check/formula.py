"""Judging one formula."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sympy import Basic, Number, S

from derive.algebra.evaluate import evaluate
from derive.algebra.facts import Facts
from derive.algebra.points import INDICES
from derive.check.diagnosis import Diagnosis
from derive.check.givens import Givens, implied
from derive.check.hats import bare, held, in_order
from derive.check.judge import about_constants, judge
from derive.check.laws import named_densities
from derive.check.reading import Link, Notation, links
from derive.check.targets import ABOUT_A_PARAMETER, KINDS, SCALES, SLOPES, Target, differentiated, named_by
from derive.check.trials import Claim, Trials
from derive.check.verdict import Finding, Note, Verdict
from derive.errors import ModelError
from derive.expressions import Entry, Hat, Quantity, Slope, Statistic, symbol, varies
from derive.language import read_formula
from derive.solution import Line, Solution

SYNONYMS = {
    "log-likelihood": "loglik",
    "loglikelihood": "loglik",
    "log-posterior": "logposterior",
    "gradient": "score",
    "hessian": "second-derivative",
    "information": "fisher",
}
RANKS = ("correct", "unproved", "wrong")


def check_formula(solution: Solution, text: str, of: str | None = None) -> Verdict:
    """Judge a formula for `of`, or for what its left side names, or for the model's one parameter."""
    if not isinstance(text, str) or not isinstance(of, str | None):
        raise ModelError("a formula, and what it is for, must be given as text")
    asked = _asked_for(solution, of) if of else None
    if densities := named_densities(solution, text, asked):
        return _best([_verdict(solution, target, Link(None, "∝", each), shown) for target, each, shown in densities])
    predictive = asked.value(solution) if asked and asked.kind == "predictive" else None
    formula = Notation(solution, *(predictive.free_symbols if predictive else ())).read(text)
    chain = links(formula)
    if chain[0].defines and asked and getattr(chain[0].left, "name", None) == formula.defines:
        chain = [replace(link, left=None, defines=False) for link in chain]
    first = chain[0]
    if any(link.defines for link in chain):
        raise ModelError(f"the model has no name {formula.defines!r}; leave out the left side, or say what it is for")
    if first.relation not in ("=", "∝", "≈", "←"):
        raise ModelError(f"'{first.relation}' compares two values; give a formula or an equation")
    targets = _targets(solution, asked, first)
    if targets is None:
        return _worst([_equation(solution, link) for link in chain])
    stated = [link for link in chain if link.right != 0 or link is first]
    return _worst([_best([_verdict(solution, target, link) for target in targets]) for link in stated])


def _best(verdicts: list[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: (RANKS.index(verdict.verdict), not verdict.explanations))


def _worst(verdicts: list[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: RANKS.index(verdict.verdict))


def _asked_for(solution: Solution, of: str) -> Target:
    """`of` is a function of the parameters, or a kind with perhaps a parameter in brackets: "fisher(sigma^2)"."""
    model = solution.problem.model
    word, _, inside = of.strip().removesuffix(")" if "(" in of else "").partition("(")
    kind = re.sub(r"[\s_]+", "-", word.strip().lower())
    if (kind := SYNONYMS.get(kind, kind)) in KINDS and all(word != each.name for each in model.parameters):
        return Target(kind, tuple(_subject(solution, part) for part in inside.split(",") if part.strip()))
    return Target("estimate", (_subject(solution, of),))


def _subject(solution: Solution, text: str) -> Basic:
    model = solution.problem.model
    choices = f"choose a parameter ({', '.join(map(str, model.parameters))}) or one of {', '.join(KINDS)}"
    try:
        subject = bare(read_formula(text, model).sides[0].value)
    except ModelError as error:
        raise ModelError(f"cannot check a formula for {text!r}; {choices}") from error
    if not _is_estimable(solution, subject):
        raise ModelError(f"{text!r} is not estimated in this model; {choices}")
    return subject


def _is_estimable(solution: Solution, side: Basic) -> bool:
    return (
        bool(held(side, solution.problem.parameters)) and not side.has(Statistic, Quantity, Slope) and not varies(side)
    )


def _targets(solution: Solution, asked: Target | None, link: Link) -> list[Target] | None:
    """What the formula may be for. None if it is an equation that the estimate should satisfy."""
    problem, left = solution.problem, link.left
    named = None if left is None else named_by(bare(left))
    if asked and asked.kind != "estimate":
        if link.right == 0 and asked.kind == "score" and left is not None and named is None:
            return None
        same = named and named.kind == asked.kind and not asked.about
        return list(_completed(solution, named if named and same else asked))
    if named and link.right != 0:
        with_prior = [Target("logposterior")] if named.kind == "loglik" and problem.model.priors else []
        return [*_completed(solution, named), *with_prior]
    if left is not None:
        if not _is_estimable(solution, left) or set(held(left, problem.parameters)) & set(
            held(link.right, problem.parameters)
        ):
            return None
        if asked and not set(held(asked.about[0], problem.parameters)) & set(held(left, problem.parameters)):
            raise ModelError(f"the formula's left side is {bare(left)}, but it is to be checked for {asked.about[0]}")
        return [Target("estimate", (bare(left),))]
    if asked:
        return [asked]
    if len(problem.parameters) > 1:
        names = " or ".join(f'of="{name}"' for name in problem.parameters)
        raise ModelError(f"say which parameter the formula is for, by a left side or with {names}")
    return [Target("estimate", (unit,)) for unit in _units(solution)]


def _units(solution: Solution) -> list[Basic]:
    """Each parameter, and σ² too where the model itself is written in σ²."""
    model, found = solution.problem.model, []
    for parameter in model.parameters:
        is_squared = not parameter.is_Matrix and _is_written(solution, parameter**2)
        found += [parameter, parameter**2] if is_squared else [parameter]
    return found


def _is_written(solution: Solution, unit: Basic) -> bool:
    model = solution.problem.model
    laws = [statement.law for sample in model.samples for statement in sample.statements]
    arguments = (value for law in laws for value in getattr(getattr(law, "base", law), "arguments", {}).values())
    return any(each == unit for each in (*arguments, *(prior.subject for prior in model.priors)))


def _completed(solution: Solution, target: Target) -> Iterator[Target]:
    """A kind that is about a parameter, for each that it could be about."""
    order = SLOPES.get(target.kind, 1)
    if target.kind not in ABOUT_A_PARAMETER or len(target.about) == order:
        yield target
    else:
        yield from (Target(target.kind, (unit,) * order) for unit in target.about[:1] or _units(solution))


def trials_for(solution: Solution, *expressions: Basic) -> Trials:
    """Points are also drawn near each number that is written, where a min or max might turn."""
    ends = [end for domain in solution.problem.domains.values() for end in (domain.lower, domain.upper)]
    numbers = set().union(*(each.atoms(Number) for each in (*expressions, *ends, *solution.estimates.values())))
    return Trials(
        solution, [evaluate(number, {}) for number in in_order(numbers) if number.is_finite and abs(number) > 2]
    )


def _verdict(solution: Solution, target: Target, link: Link, shown: object = None) -> Verdict:
    problem, scale = solution.problem, SCALES.get(target.kind)
    if (right := target.value(solution)) is None:
        raise ModelError(f"the {target.kind} of this model was not derived, so a formula for it cannot be checked")
    given, trials, remarks = link.right, trials_for(solution, link.right), []
    if given.has(Quantity):
        raise ModelError("write the formula out in the model's names, or check it as one of several steps")
    if scale and (givens := implied(trials, Givens(), given, right, scale)):
        trials, right = Trials(givens.applied(solution)), givens.put_in(right)
        remarks.append(Note("numbers-read", {"values": tuple(Line(*pair) for pair in givens.values.items())}))
    else:
        givens = Givens()
    if target.kind == "estimate":
        given, right = _for_one_entry(solution, given, right)
        claim = Claim(
            given, right, problem.parameters, parameter=next(iter({*target.about} & {*problem.parameters}), None)
        )
        if not held(given, trials.iterated) and not held(right, trials.iterated):
            claim = replace(claim, estimated=tuple(each for each in problem.parameters if each not in trials.iterated))
            claim = replace(claim, parameter=None) if trials.iterated else claim
    else:
        claim = Claim(given, right, problem.parameters if given.has(Hat) else ())
    claim, remark = about_constants(trials, claim, scale, link.relation == "∝", givens.orderings(problem))
    finding = concluded(trials, claim, target, remark)
    return Verdict(
        **{**vars(finding), "remarks": (*remarks, *finding.remarks)},
        target=Note(target.kind, {"about": target.about}),
        reading=shown or link.right,
        right=None if held(right, trials.iterated) and right.is_Atom else _hatted(differentiated(right), claim),
        conditions=_conditions(solution, claim, target) if finding.verdict != "wrong" else (),
        data=data_of(solution),
    )


def _hatted(right: Basic, claim: Claim) -> Basic:
    return bare(right).xreplace({each: Hat(each) for each in claim.estimated if not each.is_Matrix})


def _for_one_entry(solution: Solution, given: Basic, right: Basic) -> tuple[Basic, Basic]:
    """A formula for the entry j or k of a vector is compared with that entry."""
    own = {*solution.problem.model.constants, *solution.problem.parameters}
    indices = [each for each in in_order(given.free_symbols - own) if each.name in INDICES]
    if right.is_Matrix and not given.is_Matrix and right.cols == 1:
        return given, Entry(right, indices[0] if indices else symbol("k"))
    return given, right


def concluded(trials: Trials, claim: Claim, target: Target | None, remark: Note | None) -> Finding:
    """The finding with its diagnosis. `remark` is what there is to say of the constants."""
    finding = judge(trials, claim)
    if finding.counterexample is None:
        return replace(finding, remarks=(*finding.remarks, *filter(None, [remark])))
    if remark is not None:
        return replace(
            finding, explanations=(remark, *Diagnosis(trials, claim, None, finding.counterexample).explanations())
        )
    return replace(finding, explanations=Diagnosis(trials, claim, target, finding.counterexample).explanations())


def _equation(solution: Solution, link: Link) -> Verdict:
    problem = solution.problem
    left, right = (side.replace(Quantity, lambda *_: problem.objective) for side in (link.left, link.right))
    if not held(left, problem.parameters) + held(right, problem.parameters):
        raise ModelError("the equation holds no parameter; give the formula alone, or with an estimate on its left")
    trials = trials_for(solution, left, right)
    if trials.holds(Claim(left, right)):
        raise ModelError(
            "the two sides are equal whatever the parameters are, so the equation does not give an estimate"
        )
    claim = Claim(left, right, problem.parameters)
    finding = concluded(trials, claim, None, None)
    conditions = _conditions(solution, claim, Target("estimate")) if finding.verdict != "wrong" else ()
    reading = Line(link.left, link.right)
    return Verdict(
        **vars(finding), target=Note("equation"), reading=reading, conditions=conditions, data=data_of(solution)
    )


def _conditions(solution: Solution, claim: Claim, target: Target) -> tuple[Basic, ...]:
    """Where the formula applies: the estimate's conditions, or the bounds that the data put on the parameters."""
    problem = solution.problem
    if target.kind in SCALES or target.kind in SLOPES:
        return tuple(each for each in problem.constraints if varies(each) or each.has(Statistic))
    if not claim.estimated:
        return ()
    open_parts = (Facts.of(problem).open_part(condition) for condition in solution.conditions)
    return tuple(part for part in open_parts if part != S.true)


def data_of(solution: Solution) -> tuple[str, ...]:
    samples = solution.problem.model.samples
    return tuple(statement.subject.name for sample in samples for statement in sample.statements)
