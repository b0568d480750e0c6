"""Nothing is shown before it has been read back from its LaTeX, so that what is tested is what is printed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from sympy import Basic, EulerGamma, Expr, Float, Integral, Symbol, Tuple, true
from sympy.logic.boolalg import Boolean

from derive import printer
from derive.algebra.arrays import hat, unhatted
from derive.algebra.evaluate import evaluate
from derive.algebra.numbers import Undefined, agree, mp
from derive.algebra.points import valid_points
from derive.algebra.restating import found_in, restated
from derive.check import check_lines
from derive.check.claims.rivals import Rivals
from derive.errors import DeriveError, ModelError
from derive.expressions import Column, DerivativeOf, Hat, Label, Quantity, Rows, Subscripted, VectorColumn, symbol
from derive.language import Vocabulary, read_formula
from derive.printer import Substituted
from derive.printer.names import DIGITS
from derive.solution import Line, Problem, Solution, Step

Shown = TypeVar("Shown")

ROUNDING = 1e-12  # between a number and its printed digits, once both are rounded to those


def require_true(solution: Solution, definitions: Iterable[Line], steps: Iterable[Step]) -> None:
    """Each displayed line is tried against the model, and so is each equation that a closing remark states."""
    stated = (line for step in steps for line in (*step.lines, *_remarked(step)))
    lines = (*definitions, *(line for line in stated if isinstance(line, Line)))
    # An integral over random effects defines the likelihood, so there is nothing else to try it against.
    lines = tuple(line for line in lines if not (solution.problem.model.effects and line.right.has(Integral)))
    solution, lines = _with_plain_labels(solution, lines)
    observed = solution.problem.model.observed_names
    for marked in check_lines(solution, [printer.latex(line, observed) for line in lines]).lines:
        if marked.mark in ("wrong", "follows"):
            raise withheld(printer.text(lines[marked.number - 1], observed))
        if marked.mark == "unread":
            pass_over(printer.text(lines[marked.number - 1], observed))


def inline_lines(step: Step) -> list[Line]:
    parts = (part for value in step.values.values() for part in (value if isinstance(value, tuple) else (value,)))
    return [part for part in parts if isinstance(part, Line)]


def _remarked(step: Step) -> list[Line]:
    """Those about an estimate. Any other supposes a value, as the α = 1 of a flat prior does."""
    return [line for line in inline_lines(step) if step.section == "meaning" and isinstance(line.left, Hat)]


def _with_plain_labels(solution: Solution, shown: Shown) -> tuple[Solution, Shown]:
    """A label may be any text, but a formula can hold only a word."""
    labels = [each for each in found_in(tuple(solution.problem.model.observations), Label) if not each.name.isalpha()]
    words = {label: Label("label" + "x" * place) for place, label in enumerate(labels)}
    return restated((solution, shown), words) if words else (solution, shown)


def pass_over(line: str) -> None:
    """A line that cannot be read back is no less true for that. The tests replace this, and fail."""


def withheld(shown: str) -> DeriveError:
    return DeriveError(f"the write-up is withheld, because this line failed its check: {shown}")


def require_as_meant(solution: Solution, steps: Iterable[Step], with_lines: bool = False) -> None:
    """Each formula inside a sentence, and if asked each in a display, must read as the one that was derived."""
    parts = (part for step in steps for part in _formulas((step.values, step.lines if with_lines else ())))
    solution, formulas = _with_plain_labels(solution, tuple(dict.fromkeys(parts)))
    for formula in formulas:
        if _is_misread(solution, printer.latex(formula), formula):
            raise withheld(printer.text(formula))


def require_cases_true(problem: Problem, steps: Iterable[Step]) -> None:
    """In "if the sum is 0, then p̂ = 0", no other value may do better on such data."""
    name, *others = problem.parameters
    if others or name.is_Matrix:
        return
    rivals, earlier = Rivals(problem), list[Boolean]()
    for step in (step for step in steps if step.reason.startswith("case.")):
        opening, line = step.values.get("opening"), step.values.get("estimate")
        when = (opening if isinstance(opening, Step) else step).values.get("when", true)
        if isinstance(line, Line) and line.left == hat(problem.units[name]):
            value = line.right ** (1 / problem.units[name].as_base_exp()[1])  # σ from σ²
            if rivals.refute_case(value, when, earlier):
                raise withheld(printer.text(line))
        earlier += [when] if opening else []


def require_sections_true(solution: Solution, steps: Sequence[Step]) -> None:
    """The further sections speak of expectations and laws, which are tried as they were derived and then read back."""
    from derive.check.sections import first_false_line

    if line := first_false_line(solution, steps):
        raise withheld(printer.text(line, solution.problem.model.observed_names))
    require_as_meant(solution, steps, with_lines=True)


def require_worked_out(solution: Solution, steps: Iterable[Step]) -> None:
    """A formula with numbers in it must read as that formula at those numbers."""
    for line in (line for step in steps for line in step.lines if isinstance(line, Line)):
        if isinstance(line.right, Substituted):
            numbers = {
                part: Float(value if value == round(value) else f"{value:.{DIGITS}g}", mp.dps)
                for part, value in line.right.numbers.items()
            }
            if _is_misread(solution, printer.latex(line.right), line.right.expression.xreplace(numbers)):
                raise withheld(printer.text(line))


def _formulas(thing: object) -> Iterator[Expr]:
    """The numbers that take more than a letter to write."""
    match thing:
        case Step():
            yield from _formulas(thing.values)
        case Line(left, right):
            yield from _formulas((left, right))
        case dict():
            yield from _formulas(tuple(thing.values()))
        case tuple() | list():
            yield from (formula for part in thing for formula in _formulas(part))
        case Expr() if not thing.is_Matrix and not thing.has(Quantity, DerivativeOf, Subscripted):
            yield from [thing] if unhatted(thing).args else []
        case Boolean():
            yield from _formulas(thing.args)


def _is_misread(solution: Solution, printed: str, formula: Expr) -> bool:
    """Names that the model lacks were defined on the page, and may have any value here."""
    model, formula = solution.problem.model, formula.xreplace({EulerGamma: symbol("gamma")})
    own = Vocabulary(model, {})
    integrated = {name for node in formula.atoms(Integral) for name in node.variables}  # so that dy is read as d·y
    names = {
        name.name: name
        for name in formula.free_symbols | formula.atoms(Column, VectorColumn) | integrated
        if own.get(name.name) is None
    }
    try:
        (side,) = read_formula(printed, model, names, is_step=True).sides
    except (ModelError, ValueError):
        pass_over(printed)
        return False
    readings: Sequence[Basic] = [unhatted(each) for each in (side.value, *side.others)]
    if (meant := unhatted(formula)) in readings or Tuple(meant, *readings).has(Rows):
        return False
    values = {name: 1 + 1 / mp.mpf(place + 3) for place, name in enumerate(names) if type(names[name]) is Symbol}
    for point in valid_points(solution.problem, sizes=(4,)) if meant.free_symbols else [{}]:
        with suppress(Undefined):
            wanted = evaluate(meant, {**values, **point})
            return not any(agree(evaluate(each, {**values, **point}), wanted, ROUNDING) for each in readings)
    return False
