"""Text to a model or formula, on one grammar. The text is never executed."""

from derive.language.models import read_law, read_model

__all__ = ["read_law", "read_model"]
