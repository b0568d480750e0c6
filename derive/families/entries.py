"""The law of a row of independent entries, from that of one entry."""

from dataclasses import replace
from functools import cache

from sympy import Expr, MatrixExpr, S, Symbol

from derive.expressions import AcrossProduct, Entry
from derive.families.family import Family


@cache
def of_each_entry(family: Family, index: Symbol) -> Family:
    """Its arguments are numbers still, and may hold the index."""

    def density(row: MatrixExpr, *values: Expr) -> Expr:
        return AcrossProduct(family.density(Entry(row, index), *values), index, S(row.rows))

    return replace(family, density=density, cdf=None, survival=None, rank=1, entry=(family, index))
