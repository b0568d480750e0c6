"""From a claim to a finding: a counterexample if there is one, and otherwise a proof if there is one."""

from dataclasses import replace

from sympy import Basic, Dummy, Expr, Integral, MatrixBase, MatrixSymbol, Piecewise, Pow, S, Tuple, ZeroMatrix, log

from derive.algebra.equality import equal_in_size, normal_form, provably_equal, vanishes_with
from derive.algebra.facts import Facts
from derive.algebra.single import in_observations
from derive.check.claims.derivatives import differentiated
from derive.check.claims.estimates import with_formulas
from derive.check.claims.hats import bare, held
from derive.check.claims.trials import VARIED, Claim, Trials
from derive.check.findings import Finding, Note
from derive.domains import BINARY, Domain
from derive.expressions import AcrossProduct, DerivativeOf, Dot, Product, Statistic, row_columns
from derive.integrals.expectations import at_outcome
from derive.integrals.rules import integrate

AFTER_A_PROOF = 8  # points are still tried, since a proof says nothing of where a formula is defined


def judge(trials: Trials, claim: Claim) -> Finding:
    proved = trials.holds(claim) is not False and is_proved(trials, claim)
    trials.tied = False
    if counterexample := trials.counterexample(claim, AFTER_A_PROOF if proved else len(VARIED)):
        return Finding("wrong", counterexample)
    if proved:
        return Finding("correct")
    remark = "untried" if trials.holds(claim) is None else "tied" if trials.tied else None
    return Finding("unproved", remarks=(Note(remark),) if remark else ())


def is_proved(trials: Trials, claim: Claim) -> bool:
    if claim.rounding:  # two numbers, so one evaluation settles it
        return bool(trials.holds(claim))
    if isinstance(claim.right, MatrixBase) and claim.right.has(DerivativeOf):
        return all(is_proved(trials, entry) for entry in _entries(claim))
    facts = trials.facts_for(claim)
    given, right = sides = _worked_out(trials, claim, facts)
    if given == right or sides.has(DerivativeOf):
        return given == right
    if not claim.up_to and (outcomes := _at_each_outcome(trials, sides)):
        return all(provably_equal(given, right, facts) for given, right in outcomes)
    if claim.up_to == "factor":
        return _is_constant(log(given, evaluate=False) - log(right, evaluate=False), trials, facts)
    if claim.up_to == "term":
        return _is_constant(given - right, trials, facts)
    has_powers = right.has(Product, AcrossProduct) or any(
        power.exp.has(Statistic, *trials.problem.domains) for power in right.atoms(Pow)
    )
    if has_powers and facts.is_nonnegative(given) and equal_in_size(given, right, facts):
        return True
    return provably_equal(given, right, facts) or _follows_from_a_score(trials, claim, given, right)


def _entries(claim: Claim) -> list[Claim]:
    """A claim about a gradient, entry by entry."""
    entries = claim.given if isinstance(claim.given, MatrixBase) else [claim.given] * len(claim.right)
    return [replace(claim, given=given, right=right) for given, right in zip(entries, claim.right, strict=False)]


def _worked_out(trials: Trials, claim: Claim, facts: Facts) -> Tuple:
    """The two sides, with derivatives and integrals taken and the estimates put in."""
    sides = Tuple(*map(differentiated, _as_vectors(bare(claim.given), bare(claim.right))))
    sides = sides.xreplace({each: _integrated(each, facts) for each in sides.atoms(Integral)})
    sides = with_formulas(trials.with_total_probability(sides), trials.solution, claim.estimated)
    return in_observations(sides, trials.problem.model)


def _at_each_outcome(trials: Trials, sides: Tuple) -> list[Tuple]:
    """The sides for x = 0 and for x = 1, if they are cases of one such observation."""
    column, *others = row_columns(sides) or [None]
    if others or trials.problem.domains.get(column) != BINARY or sides.has(Statistic) or not sides.has(Piecewise):
        return []
    return [at_outcome(sides, column, outcome) for outcome in (S.Zero, S.One)]


def _integrated(integral: Integral, facts: Facts) -> Basic:
    (variable, *ends), *others = integral.limits
    found = None if others or len(ends) != 2 else integrate(integral.function, variable, Domain(*ends), facts)
    return integral if found is None else found.value


def _as_vectors(given: Basic, right: Basic) -> tuple[Basic, Basic]:
    """Zero takes the shape of the other side, and a Hessian is compared by its product with any vector."""
    if isinstance(right, DerivativeOf) and len(right.variables) == 2 and given.is_Matrix:
        first, second = right.variables
        if (slope := differentiated(DerivativeOf(right.of, first))).is_Matrix and slope.cols == 1:
            direction = MatrixSymbol("any vector", *slope.shape)
            return given * direction, DerivativeOf(Dot(direction, slope), second)
    return (ZeroMatrix(*right.shape) if given == 0 and right.is_Matrix else given), right


def _is_constant(expression: Expr, trials: Trials, facts: Facts) -> bool:
    """Equal to itself at other values of the parameters."""
    form = normal_form(expression, facts) or expression
    others = {
        name: MatrixSymbol(f"{name.name}'", *name.shape) if name.is_Matrix else Dummy(real=True)
        for name in trials.problem.parameters
    }
    domains = {other: facts.domains[name] for name, other in others.items() if name in facts.domains}
    return provably_equal(form, form.xreplace(others), facts.within(domains))


def _follows_from_a_score(trials: Trials, claim: Claim, given: Basic, right: Basic) -> bool:
    """An equation in the iterated parameters holds at the estimate if it vanishes with one of their scores."""
    facts, is_matrix = trials.facts_for(claim), given.is_Matrix or right.is_Matrix
    residual = given - right if given.is_Matrix == right.is_Matrix else given
    for name in held(Tuple(*claim.estimated), trials.iterated):
        score = with_formulas(
            differentiated(DerivativeOf(trials.problem.objective, name)), trials.solution, claim.estimated
        )
        if score.has(DerivativeOf) or score.is_Matrix != is_matrix:
            continue
        if any(provably_equal(residual, way * score, facts) for way in (1, -1)):
            return True
        if not is_matrix and vanishes_with(residual, score, facts):
            return True
    return False
