"""A scalar formula worked out on the user's arrays just as it is written, for worked examples and figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sympy import Basic, Dummy, MatrixExpr

from derive.codegen.backends.expressions import ScalarPrinter
from derive.codegen.names import Names
from derive.errors import ModelError
from derive.expressions import Entry, Greatest, Least, Mean, Median, Statistic, Total
from derive.runtime.data.inputs import as_array


@np.errstate(all="ignore")
def compute(expression: Basic, values: Mapping[str, Any]) -> Any:
    """`values` has columns, constants, parameters and "*weights" by name. A ModelError says that it cannot be done."""
    entries = (node for node in expression.atoms(Entry) if node.index.is_Integer and node.array.is_symbol)
    stand_ins = {node: Dummy() for node in (*expression.atoms(Statistic), *entries)}
    meanings = {stand_in: node for node, stand_in in stand_ins.items()}
    expression, printer = expression.xreplace(stand_ins), ScalarPrinter(Names())
    if expression.has(MatrixExpr):
        raise ModelError("a formula with arrays is not worked out here")
    known = {str(printer.name(name)): _value(meanings.get(name, name), values) for name in expression.free_symbols}
    return printer.loaded(f"value = {printer.text(expression)}", known)["value"]


def _value(node: Basic, values: Mapping[str, Any]) -> Any:
    if isinstance(node, Statistic):
        return _reduced(node, values)
    if isinstance(node, Entry):
        return _value(node.array, values)[..., int(node.index) - 1]
    if node.name not in values:
        raise ModelError(f"{node.name} is not a number here")
    return _numeric(values[node.name])


def _numeric(given: Any) -> Any:
    array = np.squeeze(as_array("the data", given))
    return array.astype(float) if array.dtype.kind in "biuf" else array


def _reduced(node: Statistic, values: Mapping[str, Any]) -> Any:
    terms = np.atleast_1d(compute(node.term, values))
    weights = np.broadcast_to(_numeric(values.get("*weights", 1)), terms.shape)
    terms, weights = terms[weights > 0], weights[weights > 0]
    if not node.size.is_Symbol:
        raise ModelError("a statistic of one group is not a single number")
    if isinstance(node, Total | Mean):
        return terms @ weights / (weights.sum() if isinstance(node, Mean) else 1)
    if isinstance(node, Least | Greatest):
        return terms.min() if isinstance(node, Least) else terms.max()
    if isinstance(node, Median) and node.weight == 1 and (weights == 1).all():
        return np.median(terms)
    raise ModelError(f"{type(node).__name__} is not worked out here")
