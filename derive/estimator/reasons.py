"""Why a parameter has no estimate, in the model's own terms."""

from sympy import Eq, Expr, Le, Lt, Symbol
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.estimator.guards import shown
from derive.expressions import Column, Mean, Total
from derive.solution import Case, Problem


def why_none(problem: Problem, facts: Facts, parameter: Symbol, case: Case, condition: Boolean) -> str:
    objective, name = "posterior density" if problem.model.priors else "likelihood", shown(parameter)
    if case.kind == "runaway":
        what = f"the {objective} keeps rising as {name} → {shown(case.value)}"
    elif case.interval:
        low, high = map(shown, case.interval)
        what = f"the {objective} is unbounded both as {name} → {low} and as {name} → {high}"
    else:
        what = f"the {objective} does not depend on {name}, which is not identified"
    cause = in_words(condition, problem, facts)
    return f"no estimate exists: {cause}, so {what}" if cause else f"no estimate exists: {what}"


def in_words(condition: Boolean, problem: Problem, facts: Facts) -> str:
    if condition.is_Atom:
        return ""

    def is_only_zero(node: Boolean) -> bool:
        return isinstance(node, Le) and not isinstance(node, Lt) and facts.is_nonnegative(node.lhs - node.rhs)

    condition = condition.replace(is_only_zero, lambda node: Eq(*node.args, evaluate=False))
    if isinstance(condition, Eq) and condition.rhs == 0 and (column := equal_column(condition.lhs, problem)):
        return f"all values of {column.name} are equal"
    return shown(condition)


def equal_column(spread: Expr, problem: Problem) -> Column | None:
    """The column, if `spread` sums how far each of its values is from something that is fitted to them."""
    if not isinstance(spread, Total) or len(columns := spread.term.atoms(Column)) != 1:
        return None
    return columns.pop() if spread.term.has(Mean, *problem.parameters) else None
