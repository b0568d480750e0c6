"""What an export says about itself: the model, its densities with their conventions, and the estimates."""

from collections.abc import Iterator
from itertools import islice
from textwrap import wrap

from sympy import Basic, preorder_traversal

from derive.algebra.restating import found_in
from derive.expressions import Hat, Median
from derive.model import Censored, Law, Mixture, Named, Truncated
from derive.printer import text
from derive.solution import Solution
from derive.version import __version__

WIDTH = 117  # so that any language's marks for a comment fit in front
MOST_NODES = 200  # of a formula that is shown


def heading(solution: Solution) -> list[str]:
    """Lines with nothing in a user's label that could end a comment or a docstring."""
    problem, model = solution.problem, solution.problem.model
    kind = "Maximum a posteriori" if model.priors else "Maximum-likelihood"
    statements = "; ".join(map(text, (*model.as_typed.statements, *model.as_typed.constraints)))
    densities = " and ".join(map(_shown, problem.densities.values()))
    conventions = "; ".join(dict.fromkeys(words for each in model.observations for words in _conventions(each.law)))
    formulas = [_stated(name, formula) for name, formula in solution.estimates.items()]
    provided = "they exist" if any(map(_is_long, solution.conditions)) else " and ".join(map(text, solution.conditions))
    paragraphs = [
        f"{kind} estimates for {statements}. Written by derive {__version__}.",
        "",
        f"Density: {densities}" + (f" ({conventions})." if conventions else "."),
    ]
    if formulas:
        estimates = f"Estimates: {'; '.join(formulas)}" + (f", if {provided}." if provided else ".")
        paragraphs[-1:] = (
            [f"{paragraphs[-1]} {estimates}"] if len(paragraphs[-1]) > WIDTH else [paragraphs[-1], estimates]
        )
    if problem.assumed:
        paragraphs.append(f"It is assumed that {' and '.join(map(text, problem.assumed))}.")
    if found_in(tuple(solution.estimates.values()), Median):
        paragraphs.append("Where a whole interval maximises, the median is its midpoint.")
    return [line for paragraph in paragraphs for line in wrap(harmless(paragraph), WIDTH) or [""]]


def _conventions(law: Law) -> Iterator[str]:
    match law:
        case Named(family) if family.convention:
            yield f"{family.name}: {family.convention}"
        case Truncated(base) | Censored(base):
            yield from _conventions(base)
        case Mixture(_, components):
            yield from (words for each in components for words in _conventions(each))


def _is_long(formula: Basic) -> bool:
    return len(list(islice(preorder_traversal(formula), MOST_NODES))) == MOST_NODES


def _shown(formula: Basic) -> str:
    return "(a long formula)" if _is_long(formula) else text(formula)


def _stated(name: str, formula: Basic) -> str:
    is_iterated = isinstance(formula, Hat) or getattr(formula, "name", "") == f"{name}_hat"
    if is_iterated:
        return f"{name} by iteration"
    return f"{name} by a long formula" if _is_long(formula) else f"{name} = {text(formula)}"


def harmless(words: str) -> str:
    """Without quotes, escapes, line breaks or C's trigraphs."""
    shown = "".join(
        "'" if c == '"' else c if c.isprintable() and c != "\\" else "\N{REPLACEMENT CHARACTER}" for c in words
    )
    return shown.replace("??", "? ?").replace("??", "? ?")
