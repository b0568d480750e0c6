"""The catalogue of distributions."""

from derive.families import bounded, discrete, matrices, positive, real, simplex
from derive.families.family import Family, Parameter

__all__ = ["CATALOGUE", "Family", "Parameter", "find"]

CATALOGUE: tuple[Family, ...] = (
    *discrete.FAMILIES,
    *real.FAMILIES,
    *positive.FAMILIES,
    *bounded.FAMILIES,
    *simplex.FAMILIES,
    *matrices.FAMILIES,
)
_BY_NAME = {name.casefold(): family for family in CATALOGUE for name in (family.name, *family.aliases)}


def find(name: str) -> Family | None:
    """The family with this name or alias, whatever its letter case and underscores."""
    return _BY_NAME.get(name.replace("_", "").casefold())
