"""The nodes that derive adds to SymPy's. The reader, the printer, the solver and the estimator share them."""

from derive.expressions.arrays import Across, AcrossProduct, CholeskyRoot, Dot, EachEntry, Entry, LogDet, VectorColumn
from derive.expressions.display import CONST, DerivativeOf, Group, Hat, Quantity, ungroup
from derive.expressions.functions import Indicator, Label, Logistic, Numeral, Phi, PhiInverse, Quantile
from derive.expressions.labels import Member, Subsample
from derive.expressions.matrices import Diagonal, MatrixMean, MatrixTotal, OverRows, Rows, log_det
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
    "CholeskyRoot",
    "Column",
    "DerivativeOf",
    "Diagonal",
    "Dot",
    "EachEntry",
    "Entry",
    "Greatest",
    "Group",
    "Hat",
    "Indicator",
    "Label",
    "Least",
    "LogDet",
    "Logistic",
    "MatrixMean",
    "MatrixTotal",
    "Mean",
    "Median",
    "Member",
    "Numeral",
    "OverRows",
    "Phi",
    "PhiInverse",
    "Product",
    "Quantile",
    "Quantity",
    "Rows",
    "Statistic",
    "Subsample",
    "Total",
    "VectorColumn",
    "log_det",
    "row_columns",
    "symbol",
    "ungroup",
    "varies",
]
