"""Names in place of expressions: the model's own definitions, and whatever long part keeps coming back."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from sympy import Basic, Expr, ImmutableMatrix, MatrixSymbol, Mul, Symbol, exp, preorder_traversal

from derive.algebra.arrays import hatted
from derive.algebra.restating import expressions_in, found_in, mapped, restated, unused
from derive.algebra.shapes import length
from derive.algebra.totals import depends_on
from derive.expressions import (
    Across,
    Column,
    DerivativeOf,
    Dot,
    Entry,
    Hat,
    Logistic,
    Quantity,
    Statistic,
    Total,
    varies,
)
from derive.model import Model
from derive.solution import Line, Solution, Step
from derive.writeup.document import sentences

LONG_LINE = 28  # symbols; about the width of a page
SHORTEST_NAMED, FEWEST_USES, MOST_NAMES = 4, 4, 3
LONG_STATISTIC = 8  # symbols; Σ(xᵢ − x̄)² is shorter, and clearer than any name
_LETTERS, _CAPITALS = ("z", "u", "v", "w", "q", "s"), ("S", "T", "V", "W")
_VECTORS = ("alpha", "a", "c")

Names = Mapping[Basic, Basic]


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
    """A line that gives a name to the same value is left as it is."""

    def named(line: Line) -> Line:
        if isinstance(line, Line) and line.right in names:
            return line
        return mapped(restated(line, names), partial(_through_links, names=names))

    sums = {value: name for value, name in names.items() if isinstance(value, Total | Across | ImmutableMatrix)}
    return [replace(step, lines=tuple(map(named, step.lines)), values=restated(step.values, sums)) for step in steps]


def _through_links(expression: Basic, names: Names) -> Basic:
    """The forms that arithmetic leaves of a name: exp(y z) is μʸ if μ = eᶻ, and eᶻ/(1 + eᶻ) is p if p = logistic z."""
    for value, name in names.items():
        if isinstance(value, exp):
            expression = expression.replace(exp, partial(_as_power, logarithm=value.exp, name=name))
        elif isinstance(value, Logistic):
            expression = expression.replace(Mul, partial(_with_chance, odds=exp(value.args[0]), chance=name))
    return expression


def _as_power(exponent: Expr, logarithm: Expr, name: Basic) -> Expr:
    return name ** (exponent / logarithm) if logarithm in Mul.make_args(exponent) else exp(exponent)


def _with_chance(*factors: Expr, odds: Expr, chance: Basic) -> Expr:
    for power in (1, 2):
        if (fraction := {odds, (1 + odds) ** -power}) <= set(factors):
            return Mul(*(set(factors) - fraction), chance, (1 - chance) ** (power - 1))
    return Mul(*factors)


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
    taken = [*found_in(tuple(step.lines for step in steps), Symbol, MatrixSymbol), *model.definitions]
    names = _at_the_estimates(own, model) | _listed_vectors(steps, model, taken)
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


def _at_the_estimates(own: Names, model: Model) -> dict[Basic, Basic]:
    """p̂ᵢ, where the model defines pᵢ."""
    rows = {value: name for value, name in own.items() if varies(name) and depends_on(value, model.parameters)}
    links = {value: name for value, name in rows.items() if isinstance(value, exp | Logistic)}
    return {hatted(value, model.parameters): Column(f"{name.name}_hat") for value, name in links.items()}


def _listed_vectors(steps: Sequence[Step], model: Model, taken: list[Basic]) -> dict[Basic, Basic]:
    """A list has no k-th entry to write, until it has a name."""
    names: dict[Basic, Basic] = {}
    for entry in found_in(tuple(step.lines for step in steps), Entry):
        if isinstance(listed := entry.array, ImmutableMatrix) and listed not in names:
            letter = unused(model, *_VECTORS, besides=[*taken, *names.values()])
            names[listed] = MatrixSymbol(letter.name, *listed.shape)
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
    plain = value.replace(Hat, lambda inner: inner)
    twins = [name.name for each, name in names.items() if each.replace(Hat, lambda inner: inner) == plain]
    letters = [Symbol(name.name.removesuffix("_hat")) for name in names.values()]
    mark = "_hat" if value.has(Hat) else ""
    if twins and twins[0].endswith("_hat") != bool(mark):
        return twins[0].removesuffix("_hat") + mark
    return unused(model, *_LETTERS, besides=[*taken, *letters]).name + mark
