"""Results as tables, for the terminal and for Jupyter."""

from collections.abc import Sequence
from html import escape
from itertools import zip_longest
from math import floor, isfinite, log10
from typing import Any

import numpy as np

from derive.model import Model
from derive.printer import text
from derive.runtime.data.inputs import Array

WIDEST_COLUMN = 60  # characters; one very long label must not pad every line


def title_of(model: Model) -> str:
    statements = "; ".join(map(text, model.as_typed.statements))
    return f"{'MAP' if model.priors else 'Maximum-likelihood'} estimates for {statements}"


def label_name(label: Any) -> str:
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def entry_name(name: str, place: tuple[int, ...], labels: Sequence[Array | None]) -> str:
    """By the `labels` along each axis. Entries without one count from 1, as they do in a model."""
    indices = [str(k + 1) if own is None else label_name(own[k]) for k, own in zip_longest(place, labels[: len(place)])]
    return f"{name}[{', '.join(indices)}]" if place else name


def digits(value: Any, error: Any = None, least: int = 6) -> str:
    """With enough figures to show where the error lies, however far from zero the value is."""
    if not isfinite(value):
        return "–" if value != value else str(value)
    extra = floor(log10(abs(value))) - floor(log10(error)) + 3 if value and error and isfinite(error) else 0
    return f"{value:.{min(max(least, extra), 17)}g}"


def as_text(title: str, rows: Sequence[Sequence[str]], remarks: Sequence[str]) -> str:
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    lines = ["  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip() for first, *rest in rows]
    return "\n".join([title, "", *lines, *[""] * bool(remarks), *remarks])


def as_html(title: str, rows: Sequence[Sequence[str]], remarks: Sequence[str]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    table = f"<thead>{line(rows[0], 'th')}</thead><tbody>{''.join(line(row, 'td') for row in rows[1:])}</tbody>"
    return f"<p>{escape(title)}</p><table>{table}</table>" + "".join(f"<p>{escape(remark)}</p>" for remark in remarks)


def plain(value: Any) -> Any:
    """For JSON, which has no NaN and no arrays."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not isfinite(value) else value
