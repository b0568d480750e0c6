"""Conditions on counts as a book states them: 2y > 1 is y > 0, and 2y = 1 cannot happen.

Only the page is put this way. A fit keeps the conditions as they were derived, since its weights may be fractions.
"""

from sympy import Add, Expr, S, Symbol, ceiling, floor
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.restating import Record, mapped
from derive.expressions import Greatest, Least, Subsample, Total
from derive.solver.scalar.cases import compare

_KEEP_WHOLE = (Symbol, Total, Subsample, Least, Greatest)  # as a mean of whole numbers does not


def in_whole_numbers(record: Record, facts: Facts) -> Record:
    def restated(relation: Relational) -> Boolean:
        return _rounded(relation, facts)

    return mapped(record, lambda part: part.replace(lambda node: node.is_Relational, restated))


def _rounded(relation: Relational, facts: Facts) -> Boolean:
    if not all(isinstance(side, Expr) and not side.is_Matrix for side in relation.args):
        return relation
    number, rest = (relation.lhs - relation.rhs).as_coeff_Add()
    scale, count = rest.primitive()
    bound = -number / scale
    if bound.is_Integer or not bound.is_Rational or not _is_whole(count, facts):
        return relation
    if relation.rel_op in ("==", "!="):
        return S(relation.rel_op == "!=")
    return compare(count - (floor if relation.rel_op in (">", "<=") else ceiling)(bound), relation.rel_op, facts)


def _is_whole(count: Expr, facts: Facts) -> bool:
    terms = [term.as_coeff_Mul() for term in Add.make_args(count)]
    return all(
        multiple.is_Integer and isinstance(part, _KEEP_WHOLE) and facts.bounds(part).integer for multiple, part in terms
    )
