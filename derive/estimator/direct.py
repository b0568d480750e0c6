"""A scalar formula worked out on the user's arrays just as it is written, for worked examples and figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special
from sympy import Basic, Dummy, MatrixExpr

from derive.codegen.backends.expressions import ScalarPrinter
from derive.errors import ModelError
from derive.expressions import Entry, Greatest, Least, Mean, Median, Statistic, Total
from derive.runtime.data.inputs import as_array


def compute(expression: Basic, values: Mapping[str, Any]) -> Any:
    """`values` has columns, constants, parameters and "*weights" by name. A ModelError says that it cannot be done."""
    scope: dict[str, Any] = {"np": np, "special": special}
    entries = (node for node in expression.atoms(Entry) if node.index.is_Integer and node.array.is_symbol)
    stand_ins = {node: Dummy() for node in (*expression.atoms(Statistic), *entries)}
    known = {stand_in: node for node, stand_in in stand_ins.items()}
    expression = expression.xreplace(stand_ins)
    if expression.has(MatrixExpr):
        raise ModelError("a formula with arrays is not worked out here")

    def kept(value: Any) -> str:
        # The code holds only names made here, never the user's.
        scope[name := f"v{len(scope)}"] = value
        return name

    def name(leaf: Basic) -> str:
        node = known.get(leaf, leaf)
        return kept(_reduced(node, values) if isinstance(node, Statistic) else _given(node, values))

    with np.errstate(all="ignore"):
        return eval(ScalarPrinter(name, kept).doprint(expression), scope)


def _given(node: Basic, values: Mapping[str, Any]) -> Any:
    if isinstance(node, Entry):
        return _given(node.array, values)[..., int(node.index) - 1]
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
