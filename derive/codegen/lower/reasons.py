"""Why a parameter has no estimate, in the model's own terms."""

from sympy import Eq, Expr, Le, Lt, Symbol
from sympy.logic.boolalg import Boolean

from derive.codegen.lower.assumptions import assumption
from derive.codegen.lower.guards import shown
from derive.codegen.lower.scope import Lowering
from derive.expressions import Column, Mean, Total
from derive.solution import Case, Problem


def why_none(lowering: Lowering, parameter: Symbol, case: Case, condition: Boolean) -> str:
    objective, name = "posterior density" if lowering.problem.model.priors else "likelihood", shown(parameter)
    if case.kind == "unattained":
        what = f"the {objective} keeps rising as {name} → {shown(case.value)}"
    elif case.interval:
        low, high = map(shown, case.interval)
        what = f"the {objective} is unbounded both as {name} → {low} and as {name} → {high}"
    else:
        what = f"the {objective} does not depend on {name}, which is not identified"
    cause = _cause(condition, lowering)
    reason = f"no estimate exists: {cause}, so {what}" if cause else f"no estimate exists: {what}"
    return "; ".join(filter(None, (reason, assumption(lowering.problem))))


def _cause(condition: Boolean, lowering: Lowering) -> str:
    if condition.is_Atom:
        return ""

    def is_only_zero(node: Boolean) -> bool:
        return isinstance(node, Le) and not isinstance(node, Lt) and lowering.facts.is_nonnegative(node.lhs - node.rhs)

    condition, when_zero = (
        condition.replace(is_only_zero, lambda node: Eq(*node.args, evaluate=False)),
        lowering.scope.when_zero,
    )
    if isinstance(condition, Eq) and condition.rhs == 0:
        if named := [cause for name, cause in when_zero.items() if condition.has(name)]:
            return named[0]
        if column := _equal_column(condition.lhs, lowering.problem):
            return f"all values of {column.name} are equal"
    return shown(condition)


def _equal_column(deviations: Expr, problem: Problem) -> Column | None:
    """The column, if this sums how far each of its values is from something that is fitted to them."""
    if not isinstance(deviations, Total) or len(columns := deviations.term.atoms(Column)) != 1:
        return None
    return columns.pop() if deviations.term.has(Mean, *problem.parameters) else None
