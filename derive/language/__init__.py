"""Text to a model or formula, on one grammar. The text is never executed."""

from derive.language.formulas import Formula, Side, read_formula
from derive.language.models import read_law, read_model

__all__ = ["Formula", "Side", "read_formula", "read_law", "read_model"]
