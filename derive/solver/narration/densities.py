"""A density and its logarithm as a book writes them, where SymPy's own form differs."""

from collections.abc import Mapping

from sympy import Abs, Add, Basic, Dummy, Expr, Mul, S, Symbol, exp, factorial, log

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.shapes import join_logs, with_sizes
from derive.algebra.totals import depends_on, split_factors
from derive.domains import OPEN_UNIT
from derive.expressions import CONST, Column, Dot, Group, Logistic, Ordered, Subsample, Total, varies
from derive.expressions.single import One
from derive.model import Mixture
from derive.solution import Problem

MOST_CONSTANT_TERMS = 3  # more would bury the terms that matter


def written_density(density: Expr, problem: Problem) -> Expr:
    """A multinomial coefficient stands before the powers, as one fraction."""
    density = _with_roots_of_squares(density)
    kernel, coefficient = split_factors(density, lambda factor: depends_on(factor, problem.parameters))
    divisors = [factor for factor in Mul.make_args(coefficient) if factor.is_Pow and isinstance(factor.base, factorial)]
    return Ordered(coefficient, kernel) if len(divisors) > 1 else density


def written_logarithms(problem: Problem) -> list[Expr]:
    """The forms that the log-likelihood takes, from a sum over the rows to one in the data's statistics."""
    if all(isinstance(each.law, Mixture) for each in problem.model.observations):  # no constant comes out of the sum
        return [_over_rows({size: log(row) for size, row in problem.densities.items()})]
    if problem.log_likelihood.has(Subsample) or not any(map(varies, problem.log_densities.values())):
        return [_in_statistics(problem)]
    rows = {size: _written_logarithm(row, problem) for size, row in problem.log_densities.items()}
    in_chances = {size: _in_chances(problem.densities[size], problem) or row for size, row in rows.items()}
    opening = [_over_rows(in_chances)] if in_chances != rows else []
    if not all(isinstance(size, One) for size in rows):
        return [*opening, _over_rows(rows), _in_statistics(problem)]
    apart = {size: Group(row) for size, row in rows.items()}  # each observation's terms stay together
    return [*opening, _over_rows(apart) if len(rows) > 1 else _in_statistics(problem)]


def _over_rows(terms: Mapping[Symbol, Expr]) -> Expr:
    return Add(*(Total(term, size) for size, term in terms.items()))


def _in_statistics(problem: Problem) -> Expr:
    terms = Add.make_args(problem.log_likelihood)
    moving = Add(*(term for term in terms if depends_on(term, problem.parameters)))
    summed = _written_logarithm(moving + with_sizes(problem.log_likelihood - moving, Facts.of(problem)), problem)
    constants = [term for term in Add.make_args(summed) if not depends_on(term, problem.parameters)]
    return summed - Add(*constants) + CONST if len(constants) > MOST_CONSTANT_TERMS else summed


def _written_logarithm(logarithm: Expr, problem: Problem) -> Expr:
    return join_logs(_with_roots_of_squares(logarithm), problem.parameters)


def _in_chances(density: Expr, problem: Problem) -> Expr | None:
    """y log p + (1 − y) log(1 − p), with p left whole."""
    chances = {node: Dummy(real=True) for node in density.atoms(Logistic)}
    if not chances:
        return None
    facts = Facts.of(problem).within(dict.fromkeys(chances.values(), OPEN_UNIT))
    return log_of(density.xreplace(chances), facts).xreplace({name: node for node, name in chances.items()})


def _with_roots_of_squares(expression: Expr) -> Expr:
    """SymPy turns √(σᵢ²) into |σᵢ|, which a reader who typed σᵢ² does not expect."""
    changes: dict[Basic, Basic] = {}
    for node in expression.atoms(Abs):
        if isinstance(column := node.args[0], Column) and expression.has(column**-2):
            changes[1 / node] = Group(column**2) ** -S.Half
            changes[log(node)] = log(column**2) / 2
            changes |= {
                each: Total(log(column**2), each.size) / 2 for each in expression.atoms(Total) if each.term == log(node)
            }
    return expression.xreplace(changes)


def with_scales_outside(expression: Basic) -> Basic:
    """A covariance τ²I leaves exp(c log τ²) and βᵀ(β/τ²) in a density."""

    def form(left: Basic, right: Basic) -> Basic:
        scale, matrix = right.as_coeff_mmul() if right.is_MatMul else (S.One, right)
        return Dot(left, right) if scale == 1 else scale * Dot(left, matrix.doit(deep=False))

    def power(exponent: Basic) -> Basic:
        logarithm, multiple = split_factors(exponent, lambda factor: isinstance(factor, log))
        if not isinstance(logarithm, log):
            return exp(exponent)
        top, bottom = logarithm.args[0].as_numer_denom()
        return Group(bottom) ** -multiple if top == 1 else Group(logarithm.args[0]) ** multiple

    return expression.replace(Dot, form).replace(exp, power) if expression.has(Dot) else expression
