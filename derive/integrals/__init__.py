"""Densities, tails, normalisers, expectations and Fisher information."""

from derive.integrals.densities import cdf, density, mass, parts, survival
from derive.integrals.information import jeffreys
from derive.integrals.normalised import require_normalised
from derive.integrals.supports import Requirement, inside, requirements, restrictions, support

__all__ = [
    "Requirement",
    "cdf",
    "density",
    "inside",
    "jeffreys",
    "mass",
    "parts",
    "require_normalised",
    "requirements",
    "restrictions",
    "support",
    "survival",
]
