"""Special functions, means and the conventions of laws are named once, after the step that first shows them."""

from collections.abc import Iterable, Iterator

from sympy import Basic, EulerGamma, Piecewise, default_sort_key, exp, uppergamma

from derive import printer
from derive.algebra.restating import found_in
from derive.expressions import (
    Column,
    Entry,
    Indicator,
    Logistic,
    MatrixMean,
    MatrixTotal,
    Mean,
    Rows,
    Subsample,
    Total,
    VectorColumn,
    symbol,
)
from derive.model import Statement
from derive.printer.order import is_bar
from derive.solution import Line, Step
from derive.writeup.conventions import conventions
from derive.writeup.document import sentences

_FUNCTIONS = {
    "Γ": "gamma",
    "γ": "lower_gamma",
    "B": "beta",
    "ψ": "digamma",
    "ψ′": "trigamma",
    "ζ": "zeta",
    "Φ": "normal",
    "Φ⁻¹": "quantile",
    "I₀": "bessel",
    "I₁": "bessel",
    "W": "lambert",
    "logistic": "logistic",
    "𝟙": "indicator",
}


def with_glossary(steps: Iterable[Step]) -> tuple[Step, ...]:
    told: list[Step] = []
    known: dict[object, Step] = {}
    for sentence in sentences(steps):
        new: dict[object, Step] = {}
        for key, gloss in (pair for step in sentence for pair in _glosses(step) if pair[0] not in known):
            new.setdefault(key, gloss)
        told, known, last = told + sentence, known | new, sentence[-1]
        if new:
            told.append(_after(last, tuple(new.values())))
    return tuple(told)


def _after(last: Step, glosses: tuple[Step, ...]) -> Step:
    """A law that stands alone need not be repeated: "…, with shape α and rate β"."""
    values, (first, *others) = {"glosses": glosses, "heading": last.values.get("heading")}, glosses
    displayed = [getattr(line, "law", None) for line in last.lines]
    if first.reason == "gloss.law" and not others and displayed == [first.values["law"]]:
        return Step(last.section, "gloss.with", values={**first.values, **values})
    reason = "and" if last.reason.startswith("gloss.named") else "where" if last.lines else "here"
    return Step(last.section, f"gloss.{reason}", values=values)


def _glosses(step: Step) -> Iterator[tuple[object, Step]]:
    inline = (each for value in step.values.values() for each in (value if type(value) is tuple else (value,)))
    shown = [*step.lines, *(each for each in inline if isinstance(each, Basic | Statement | Line))]
    yield from (each for thing in shown if isinstance(thing, Statement) for each in conventions(thing.law))
    sides = [side for line in shown for side in ((line.left, line.right) if isinstance(line, Line) else (line,))]
    nodes = {
        node for side in sides if isinstance(side, Basic) for node in side.atoms(Mean, MatrixMean, Subsample, Rows)
    }
    for node in sorted(nodes, key=default_sort_key):
        if is_bar(node) and not isinstance(node.size, Subsample):
            yield node, Step("", "gloss.mean", values={"definition": Line(node, _defined(node)), "term": node.term})
        elif is_bar(node) and isinstance(node.size.term, Entry):
            key = node if node.size.index.is_Integer else node.term  # x̄ₖ defines x̄ₗ too, but x̄₁ does not x̄₂
            yield key, Step("", "gloss.weighted_mean", values={"definition": Line(node, _defined(node))})
        elif (step.section in ("result", "each-group") or is_bar(node)) and (reason := _foretold(node)):
            yield node, Step("", f"gloss.{reason}", values=_foretold_values(node))
    for sign in (sign for thing in shown for sign in printer.function_signs(thing) if sign in _FUNCTIONS):
        yield _FUNCTIONS[sign], Step("", f"gloss.{_FUNCTIONS[sign]}", values=_examples(shown))
    yield from _named_by_kind(sides)


def _examples(shown: list[object]) -> dict[str, object]:
    """An indicator is explained by one of those on the page, since its condition may be of any kind."""
    nodes = found_in(tuple(shown), Indicator, Piecewise)
    indicators = (node for node in nodes if isinstance(node, Indicator) or [pair[0] for pair in node.args] == [1, 0])
    z = symbol("z")
    return {"logistic": Line(Logistic(z), 1 / (1 + exp(-z))), "indicator": next(indicators, Indicator(symbol("x"), z))}


def _named_by_kind(sides: list[object]) -> Iterator[tuple[object, Step]]:
    """What shares its letter with something else."""
    for kind, reason in ((EulerGamma, "euler"), (uppergamma, "upper_gamma")):
        if any(isinstance(side, Basic) and side.has(kind) for side in sides):
            yield reason, Step("", f"gloss.{reason}")


def _foretold(node: Basic) -> str | None:
    """Notation that the proof defines, but that the result, which comes first, already uses."""
    if isinstance(node, Rows):
        return "rows" if isinstance(node.term, VectorColumn) else "entries" if isinstance(node.term, Column) else None
    return "count" if isinstance(node, Subsample) else "own_mean" if is_bar(node) else None


def _foretold_values(node: Basic) -> dict[str, object]:
    part = node if isinstance(node, Subsample) else node.size
    labels: list[Line] = []
    while isinstance(part, Subsample):
        labels, part = [Line(*part.term.args), *labels], part.size
    return {"name": node, "term": node.term, "label": tuple(labels)}


def _defined(mean: Basic) -> Basic:
    return (MatrixTotal if mean.is_Matrix else Total)(*mean.args) / mean.size
