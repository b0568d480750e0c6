"""Derive maximum-likelihood and MAP estimators from a typed model."""

from derive.derivation import Derivation, distribution, sheet, solve
from derive.errors import DataError, DeriveError, LimitExceeded, ModelError, NoEstimate

__all__ = [
    "DataError",
    "Derivation",
    "DeriveError",
    "LimitExceeded",
    "ModelError",
    "NoEstimate",
    "distribution",
    "sheet",
    "solve",
]
