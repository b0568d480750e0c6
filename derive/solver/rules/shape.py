"""What can be proved of an objective with linear predictors: concavity in the coefficients, and a single maximum."""

from dataclasses import dataclass

from sympy import Add, Basic, Dummy, Expr, Tuple

from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log
from derive.algebra.rational import TooLarge, distribute
from derive.algebra.shapes import gather
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import Entry, Total, symbol
from derive.solution import Problem, Term
from derive.solver.pose.predictors import LinearModel, holds_arrays, with_absolute_values
from derive.solver.pose.priors import VectorPrior
from derive.solver.scalar.concavity import is_concave, is_convex_region


@dataclass(frozen=True)
class Shape:
    """With a `misfit` the other parameters only scale one sum. With a `scale` s it is concave in w/s and 1/s."""

    concave: bool
    unimodal: bool
    misfit: Total | None = None
    scale: Basic | None = None


def shape_of(problem: Problem, linear: LinearModel, facts: Facts) -> Shape:
    others = [name for name in problem.parameters if name not in linear.coefficients]
    is_plain = not any(name.is_Matrix for name in others) and not problem.model.simplexes
    is_plain &= not any(name.is_Matrix and depends_on(linear.scalar_prior, [name]) for name in problem.parameters)
    if not (is_plain and linear.coefficients):
        return Shape(concave=False, unimodal=False)
    concave = all(_is_concave(term, facts) for term in linear.terms)
    concave = concave and all(_is_log_concave(prior, facts) for prior in linear.priors)
    concave = concave and _stays_concave(problem, linear, facts)
    if misfit := _misfit(problem, linear, facts):
        return Shape(concave, unimodal=concave, misfit=misfit)
    scale = _scale_that_straightens(problem, linear, facts) if concave else None
    return Shape(concave, unimodal=scale is not None or (concave and not others), scale=scale)


def _misfit(problem: Problem, linear: LinearModel, facts: Facts) -> Total | None:
    """The one sum that holds the coefficients, if the other parameters only scale it. Its least value fixes them."""
    others = [name for name in problem.parameters if name not in linear.coefficients]
    terms = [
        term for term in Add.make_args(problem.objective) if depends_on(term, linear.coefficients) or term.has(Total)
    ]
    if not others or len(terms) != 1 or problem.constraints:
        return None
    summed, factor = split_factors(terms[0], lambda part: depends_on(part, linear.coefficients))
    is_misfit = isinstance(summed, Total) and facts.is_negative(factor) and facts.is_nonnegative(summed)
    return summed if is_misfit and not depends_on(summed, others) and not factor.has(Total) else None


def _in_one_variable(expression: Expr, variable: Basic, facts: Facts, *others: Basic) -> bool:
    """Whether it is concave, with the row's predictor or the entry as an ordinary parameter."""
    name = symbol("eta'")
    facts = Facts(
        {**facts.domains, name: facts.bounds(variable)}, [r.xreplace({variable: name}) for r in facts.relations]
    )
    try:
        plain = gather(distribute(with_absolute_values(expression).xreplace({variable: name})), [name, *others])
        return is_concave(plain, [name, *others], facts)
    except TooLarge:
        return False


def _is_concave(term: Term, facts: Facts) -> bool:
    facts = facts.assuming(*term.support)
    return len(term.predictors) < 2 and all(_in_one_variable(term.body, p.name, facts) for p in term.predictors)


def _stays_concave(problem: Problem, linear: LinearModel, facts: Facts) -> bool:
    """Under the priors on single coefficients, and within the ranges and the constraints."""
    numbers = [name for name in problem.parameters if not name.is_Matrix]
    single = [name for name in numbers if name in linear.coefficients]
    if any(problem.block(name).domain.discrete for name in linear.coefficients):
        return False
    entries = {entry: Dummy(real=True) for entry in Tuple(*linear.constraints).atoms(Entry)}
    region = [constraint.xreplace(entries) for constraint in linear.constraints]
    if holds_arrays(Tuple(*region), problem.parameters):
        return False
    try:
        is_convex = is_convex_region(region, [*numbers, *entries.values()], facts)
        return is_convex and is_concave(linear.scalar_prior, single, facts)
    except TooLarge:
        return False


def _is_log_concave(prior: VectorPrior, facts: Facts) -> bool:
    return prior.rest is not None or (prior.each is not None and _in_one_variable(prior.each, prior.entry, facts))


def _scale_that_straightens(problem: Problem, linear: LinearModel, facts: Facts) -> Basic | None:
    """The only other parameter, s, if the log-likelihood is concave in w/s and 1/s together."""
    others = [name for name in problem.parameters if name not in linear.coefficients]
    if problem.model.priors or len(others) != 1 or not facts.is_positive(scale := others[0]):
        return None
    for term in linear.terms:
        for eta in [predictor.name for predictor in term.predictors] or [scale]:
            changed = facts.tidy(term.body.xreplace({eta: eta / scale, scale: 1 / scale}))
            squares = expand_log(changed, facts).replace(
                lambda node: node.is_Mul and node.has(scale), lambda node: _into_squares(node, scale)
            )
            if eta == scale or not _in_one_variable(squares, eta, facts, scale):
                return None
    return scale


def _into_squares(product: Expr, scale: Basic) -> Expr:
    """s²(y − η/s)² is (sy − η)²."""
    for factor in product.args:
        base, power = factor.as_base_exp()
        if base.is_Add and base.has(1 / scale) and power.is_Integer:
            return product / factor / scale**power * distribute(base * scale) ** power
    return product
