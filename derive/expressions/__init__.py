"""The nodes that derive adds to SymPy's. The reader, the printer, the solver and the estimator share them."""

from derive.expressions.arrays import Across, AcrossProduct, Dot, Entry, LogDet, VectorColumn
from derive.expressions.display import CONST, Group, Hat, Quantity, Slope, ungroup
from derive.expressions.functions import Indicator, Label, Logistic, Phi, PhiInverse
from derive.expressions.statistics import (
    Column,
    Greatest,
    Least,
    Mean,
    Median,
    Product,
    Statistic,
    Total,
    row_columns,
    symbol,
    varies,
)

__all__ = [
    "CONST",
    "Across",
    "AcrossProduct",
    "Column",
    "Dot",
    "Entry",
    "Greatest",
    "Group",
    "Hat",
    "Indicator",
    "Label",
    "Least",
    "LogDet",
    "Logistic",
    "Mean",
    "Median",
    "Phi",
    "PhiInverse",
    "Product",
    "Quantity",
    "Slope",
    "Statistic",
    "Total",
    "VectorColumn",
    "row_columns",
    "symbol",
    "ungroup",
    "varies",
]
