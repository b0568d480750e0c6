"""From a claim to a finding: a counterexample if there is one, and otherwise a proof if there is one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from sympy import Add, Basic, Dummy, Expr, Piecewise, S, log

from derive.algebra.equality import equal_in_size, normal_form, provably_equal, vanishes_with
from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log
from derive.algebra.rational import distribute
from derive.algebra.totals import total
from derive.check.hats import bare, held, substituted
from derive.check.optimum import formulas
from derive.check.targets import Scale, differentiated
from derive.check.trials import VARIED, Claim, Trials
from derive.check.verdict import Finding, Note
from derive.expressions import CONST, Slope, Total, ungroup

AFTER_A_PROOF = 8  # a proof says nothing of where a formula is defined
MOST_CONSTANTS = 6


def judge(trials: Trials, claim: Claim) -> Finding:
    proved = bool(trials.holds(claim) is not False and is_proved(trials, claim))
    trials.tied = False
    if counterexample := trials.counterexample(claim, AFTER_A_PROOF if proved else len(VARIED)):
        return Finding("wrong", counterexample)
    if proved:
        return Finding("correct")
    remark = "untried" if trials.holds(claim) is None else "tied" if trials.tied else None
    return Finding("unproved", remarks=(Note(remark),) if remark else ())


def facts_of(trials: Trials, claim: Claim) -> Facts:
    """The model's facts, with each parameter inside its range, or else the conditions of the estimate."""
    problem, facts = trials.problem, Facts.of(trials.problem)
    if claim.estimated:
        return facts.assuming(*map(bare, trials.solution.conditions))
    ranges = {name: problem.domains[name] for name in problem.parameters if name in problem.domains}
    return facts.within(
        {
            name: replace(ends, lower_closed=False, upper_closed=False)
            for name, ends in ranges.items()
            if not ends.integer
        }
    )


def is_proved(trials: Trials, claim: Claim) -> bool:
    if claim.rounding:
        return bool(trials.holds(claim))
    facts, (given, right) = facts_of(trials, claim), (differentiated(bare(each)) for each in (claim.given, claim.right))
    if given.has(Slope) or right.has(Slope):
        return given == right
    if claim.up_to:
        excess = given - right if claim.up_to == "term" else log(given, evaluate=False) - log(right, evaluate=False)
        return _is_constant(excess, trials, facts)
    if claim.estimated and held(given, claim.estimated) + held(right, claim.estimated):
        return _holds_at_estimate(trials, given, right, claim.estimated, facts)
    is_product = not right.is_Matrix and not given.is_Matrix and right.has(*trials.problem.densities.values())
    return (is_product and equal_in_size(given, right, facts)) or provably_equal(given, right, facts)


def _is_constant(expression: Expr, trials: Trials, facts: Facts) -> bool:
    """Free of the parameters, or at least equal to itself at other values of them."""
    form = normal_form(expression, facts) or expression
    others = {
        name: name.func(f"{name.name}'", *name.shape) if name.is_Matrix else Dummy(real=True)
        for name in trials.problem.parameters
    }
    domains = {other: facts.domains[name] for name, other in others.items() if name in facts.domains}
    return provably_equal(form, form.xreplace(others), facts.within(domains))


def _holds_at_estimate(trials: Trials, given: Basic, right: Basic, estimated: tuple[Basic, ...], facts: Facts) -> bool:
    """Put in the formulas. What is left of the iterated parameters must vanish with one of their scores."""
    known = {name: formula for name, formula in formulas(trials.solution).items() if name in estimated}
    given, right = substituted(given, known), substituted(right, known)
    if provably_equal(given, right, facts):
        return True
    scores = (differentiated(Slope(trials.problem.objective, name)) for name in trials.iterated if name in estimated)
    for score in (substituted(score, known) for score in scores if not score.has(Slope)):
        if score.is_Matrix or given.is_Matrix or right.is_Matrix:
            residual = given if not right.is_Matrix else right if not given.is_Matrix else given - right
            if residual.is_Matrix and any(provably_equal(residual, way * score, facts) for way in (1, -1)):
                return True
        elif vanishes_with(given - right, score, facts):
            return True
    return False


def about_constants(
    trials: Trials, claim: Claim, scale: Scale, loose: bool, optional: Sequence[Expr] = ()
) -> tuple[Claim, Note | None]:
    """How strictly to compare a likelihood or its logarithm, and what there is to say of its constants.

    Factors that are free of the parameters may be left out, but those that are written must be right, or be among the
    `optional` logarithms.
    """
    if scale is None:
        return claim, None
    loose = loose or claim.given.has(CONST)
    claim = replace(claim, given=claim.given.xreplace({CONST: S.Zero if scale == "term" else S.One}))
    relative = replace(claim, up_to=scale)
    if loose:
        return relative, None
    if trials.holds(claim):
        return claim, None
    written, needed = (_constants(trials, side, scale) for side in (claim.given, claim.right))
    if not trials.holds(relative):
        return relative if needed and not written else claim, None
    if _is_part_of(trials, written, [*optional, *needed]):
        return relative, Note("constants-left-out")
    return claim, Note("wrong-constant")


def _constants(trials: Trials, expression: Expr, scale: Scale) -> list[Expr]:
    """The terms of the logarithm that are free of the parameters as they are written."""
    facts = facts_of(trials, Claim(expression, expression))
    logarithm = ungroup(expression) if scale == "term" else log(ungroup(expression), evaluate=False)
    logarithm = logarithm.replace(Piecewise, lambda first, *_: first[0])
    return [term for term in _terms(expand_log(logarithm, facts), trials) if not held(term, trials.problem.parameters)]


def _terms(expression: Expr, trials: Trials) -> Iterator[Expr]:
    """Opens sums and multiples of sums, but not a bracket that multiplies a function of the parameters."""
    for term in Add.make_args(expression):
        factors = [factor for factor in term.as_ordered_factors() if held(factor, trials.problem.parameters)]
        inner = factors[0] if len(factors) == 1 else None
        if isinstance(inner, Total) and (opened := total(inner.term, inner.size)) != inner:
            yield from (term / inner * each for each in _terms(opened, trials))
        elif inner is not None and inner.is_Add:
            yield from (term / inner * each for each in _terms(inner, trials))
        elif not factors:
            yield from Add.make_args(distribute(term.replace(Total, total)))
        else:
            yield term


def _is_part_of(trials: Trials, written: list[Expr], needed: list[Expr]) -> bool:
    if not written:
        return True
    choices = (choice for count in range(1 + len(needed)) for choice in combinations(needed[:MOST_CONSTANTS], count))
    return any(trials.holds(Claim(Add(*written), Add(*choice))) for choice in choices)
