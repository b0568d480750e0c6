"""Names in place of expressions: the model's own definitions, and whatever long part keeps coming back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sympy import Basic, Expr, MatrixSymbol, Mul, Symbol, preorder_traversal

from derive.algebra.arrays import unhatted
from derive.algebra.restating import Record, expressions_in, found_in, mapped, restated, unused
from derive.algebra.shapes import length
from derive.algebra.totals import depends_on
from derive.expressions import (
    Across,
    Column,
    DerivativeOf,
    Dot,
    Entry,
    Hat,
    Quantity,
    Statistic,
    Total,
    varies,
)
from derive.model import Model
from derive.solution import Line, Solution, Step
from derive.writeup.customs import Names, customary_names, in_customary_names
from derive.writeup.document import sentences

LONG_LINE = 28  # symbols; about the width of a page
SHORTEST_NAMED, FEWEST_USES, MOST_NAMES = 4, 4, 3
LONG_STATISTIC = 8  # symbols; Σ(xᵢ − x̄)² is shorter, and clearer than any name
_LETTERS, _CAPITALS = ("z", "u", "v", "w", "q", "s"), ("S", "T", "V", "W")


def with_plain_labels(solution: Solution) -> Solution:
    """The labels of yᵢⱼ are a column called i, which the page needs for the row. There they are gᵢ."""
    model, letters = solution.problem.model, dict[Basic, Basic]()
    for label in (label for label in model.label_counts if label.name in ("i", "j", "k")):
        taken = [*letters.values(), *found_in(solution.steps, Column)]
        letters[label] = Column(unused(model, "g", "c", "l", besides=taken).name)
    return restated(solution, letters) if letters else solution


def own_names(model: Model) -> dict[Basic, Basic]:
    """Each defined name by its value. A number or another name is as short as its name."""
    return {value: name for name, value in model.definitions.items() if value.args and not value.is_number}


def with_definitions(steps: Sequence[Step], model: Model) -> list[Step]:
    """The model's statements in its own names, each defined where it is first used."""
    names = own_names(model)
    return introduced(in_names(steps, names), names)


def in_names(steps: Iterable[Step], names: Names) -> list[Step]:
    """A line that gives a name to the same value is left as it is. A sentence takes only the names of statistics."""

    def named(line: Line) -> Line:
        return line if isinstance(line, Line) and line.right in names else _named(line, names)

    inline = {value: name for value, name in names.items() if value.has(Total, Across) or value.is_Matrix}
    return [replace(step, lines=tuple(map(named, step.lines)), values=_named(step.values, inline)) for step in steps]


def _named(record: Record, names: Names) -> Record:
    return mapped(record, lambda part: in_customary_names(part.xreplace(names), names).xreplace(names))


def definitions_of(names: Names) -> list[Line]:
    """Each in terms of the shorter ones."""
    values = sorted(names, key=length)
    return [
        Line(names[value], value.xreplace({each: names[each] for each in values[:place]}))
        for place, value in enumerate(values)
    ]


def introduced(steps: Iterable[Step], names: Names) -> list[Step]:
    """With each name defined after the sentence that first shows it."""
    told, waiting = [], definitions_of(names)
    for sentence in sentences(steps):
        shown, new = tuple(sentence), list[Line]()
        for line in reversed(waiting):
            if any(part.has(line.left) for part in expressions_in((shown, tuple(new)))):
                new.insert(0, line)
        waiting, last = [line for line in waiting if line not in new], sentence[-1]
        values = {"heading": last.values.get("heading")}
        told += sentence
        if new:
            told.append(Step(last.section, "gloss.named" if last.lines else "gloss.named_here", tuple(new), values))
    return told


def abbreviations(steps: Sequence[Step], model: Model) -> dict[Basic, Basic]:
    """Names for the parts that do most to shorten the lines that are too long."""
    own = own_names(model)
    lines = tuple(line for step in steps for line in step.lines)
    taken = [*found_in(lines, Symbol, MatrixSymbol), *model.definitions]
    names = customary_names(lines, model, taken)
    for _ in range(MOST_NAMES):
        shown = in_names(steps, {**own, **names})
        sides = [side for step in shown for line in step.lines for side in (line.left, line.right) if side is not None]
        long = [side for side in sides if length(side) > LONG_LINE]
        uses = Counter(part for side in long for part in preorder_traversal(side) if _may_be_named(part, model))
        uses.update(part for side in sides for part in preorder_traversal(side) if _is_long_statistic(part, model))
        frequent = [part for part, count in uses.items() if count >= FEWEST_USES]
        if not frequent:
            break
        best = max(frequent, key=lambda part: (uses[part] - 1) * (length(part) - 2))
        value = best.xreplace({name: value for value, name in {**own, **names}.items()})
        if varies(value):
            names[value] = Column(_letter(value, {**own, **names}, taken, model))
        else:
            names[value] = unused(model, *_CAPITALS, besides=[*taken, *names.values()])
    return names


def _may_be_named(part: Basic, model: Model) -> bool:
    """A row's own number that moves with the parameters."""
    if (
        not isinstance(part, Expr)
        or part.is_Matrix
        or isinstance(part, Entry)
        or (isinstance(part, Mul) and part.as_coeff_Mul()[0] != 1)
    ):
        return False
    is_plain = not part.has(Statistic, Quantity, DerivativeOf) and all(varies(each) for each in part.atoms(Entry))
    is_plain &= not part.has(Dot, Across)
    return is_plain and varies(part) and depends_on(part, model.parameters) and length(part) >= SHORTEST_NAMED


def _is_long_statistic(part: Basic, model: Model) -> bool:
    known = {*model.constants, *model.label_counts.values(), *(sample.size for sample in model.samples)}
    return isinstance(part, Total | Across) and part.free_symbols <= known and length(part) >= LONG_STATISTIC


def _letter(value: Basic, names: Names, taken: list[Basic], model: Model) -> str:
    """A value at the estimates takes the letter of the same value elsewhere, with a hat."""
    twins = [name.name for each, name in names.items() if unhatted(each) == unhatted(value)]
    letters = [Symbol(name.name.removesuffix("_hat")) for name in names.values()]
    mark = "_hat" if value.has(Hat) else ""
    if twins and twins[0].endswith("_hat") != bool(mark):
        return twins[0].removesuffix("_hat") + mark
    return unused(model, *_LETTERS, besides=[*taken, *letters]).name + mark
