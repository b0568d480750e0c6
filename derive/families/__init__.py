"""The catalogue of distributions."""

from derive.families import bounded, discrete, matrices, positive, real, simplex
from derive.families.entries import of_each_entry
from derive.families.family import Family, Parameter
from derive.families.shifts import locations, of_logarithm, shifted

__all__ = [
    "CATALOGUE",
    "OF_AN_EVENT",
    "OF_VECTORS",
    "Family",
    "Parameter",
    "find",
    "locations",
    "of_each_entry",
    "of_logarithm",
    "shifted",
]

CATALOGUE: tuple[Family, ...] = (
    *discrete.FAMILIES,
    *real.FAMILIES,
    *positive.FAMILIES,
    *bounded.FAMILIES,
    *simplex.FAMILIES,
    *matrices.FAMILIES,
)
_BY_NAME = {name.casefold(): family for family in CATALOGUE for name in (family.name, *family.aliases)}

OF_AN_EVENT = _BY_NAME["bernoulli"]
OF_VECTORS: dict[Family | None, Family] = {_BY_NAME["normal"]: matrices.MULTIVARIATE_NORMAL}
"""Families that books call by one name, whether they are of a number or of a vector."""


def find(name: str) -> Family | None:
    """The family with this name or alias, whatever its letter case and underscores."""
    return _BY_NAME.get(name.replace("_", "").casefold())
