"""Whether what the user typed is a probability distribution."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sympy import Add, cancel
from sympy.logic.boolalg import Boolean

from derive.errors import ModelError
from derive.model import Law, Table

if TYPE_CHECKING:
    from derive.algebra.facts import Facts


def require_normalised(law: Law, facts: Facts) -> tuple[Boolean, ...]:
    """Refuse a law whose total is not 1. The result is what the law needs of its symbols beyond the facts."""
    if isinstance(law, Table) and (total := cancel(Add(*law.probabilities.values()))) != 1:
        raise ModelError(f"the probabilities sum to {total}, not to 1")
    return ()
