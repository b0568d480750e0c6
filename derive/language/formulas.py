"""A formula, or one line of a derivation, read against a model's names."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations, islice, product
from types import MappingProxyType

from lark import Token, Tree
from sympy import Basic, Tuple

from derive.errors import ModelError
from derive.expressions import Column, MatrixTotal, OverRows, Quantity, Statistic, Total, VectorColumn, symbol, varies
from derive.language.definitions import abbreviation, local_names, own_function
from derive.language.idioms import formula_tokens
from derive.language.quantities import FormulaReader
from derive.language.source import Source, UnknownName, source_of, tokens_of
from derive.language.syntax import (
    factors_of,
    head,
    items,
    kind,
    name_of,
    operands,
    parse,
    scripts,
    separators,
    signs,
    unwrapped,
)
from derive.language.vocabulary import Vocabulary
from derive.model import Model

MOST_READINGS = 12


@dataclass(frozen=True)
class Side:
    value: Basic
    text: str
    decimals: tuple[Decimal, ...]  # each number with a point or an exponent, to the digits that were typed
    others: tuple[Basic, ...] = ()  # the other readings, as where a product may end sooner or a sign is ±
    lines_down: int = 0  # from the start of the text to the relation before it


@dataclass(frozen=True)
class Formula:
    """A chain such as a = b ∝ c. One that `continues` the line above has a relation before its first side too.

    If it `defines` a name, that name's side holds a new symbol, column or array of the other side's shape.
    """

    text: str
    sides: tuple[Side, ...]
    relations: tuple[str, ...] = ()
    continues: bool = False
    defines: str | None = None
    indexes_rows: bool = False  # whether it writes xᵢ, and not only x
    rows_counted: Basic | None = None  # the sample size, where a sum over the rows ends at a number


def read_formula(
    text: str,
    model: Model,
    names: Mapping[str, Basic] = MappingProxyType({}),
    *,
    is_step: bool = False,
    most_readings: int = MOST_READINGS,
) -> Formula:
    """`names` are abbreviations, each with the expression or symbol that it stands for.

    Where a formula would be refused as ambiguous, a step of a derivation is given in each of its readings.
    """
    source, vocabulary = source_of(text, "formula"), Vocabulary(model, names)
    tokens = formula_tokens(source, vocabulary)
    nodes, relations = _chain(source, tokens)
    continues = len(relations) == len(nodes)
    left_side = factors_of(nodes[0]) if relations and not continues else []
    if is_step and (local := local_names(vocabulary, left_side, nodes[-1])):
        vocabulary = Vocabulary(model, {**names, **local})
        nodes, relations = _chain(source, formula_tokens(source, vocabulary))
    reader = FormulaReader(source, vocabulary, stacked=_is_stacked(tokens, vocabulary))
    reader.is_step, reader.left_side = is_step, left_side and factors_of(nodes[0])
    readings, defines = _read_sides(reader, nodes, most_readings, bool(left_side) and relations[0] == "=")
    starts = [*([] if continues else [tokens[0]]), *relations]
    sides = (
        Side(values[0], source.quote(node), _decimals(node), tuple(values[1:]), text.count("\n", 0, start.start_pos))
        for values, node, start in zip(readings, nodes, starts, strict=True)
    )
    signs = tuple(map(str, relations))
    return Formula(text, tuple(sides), signs, continues, defines, reader.indexes_rows, reader.rows_counted)


def _chain(source: Source, tokens: list[Token]) -> tuple[list[Tree], list[Token]]:
    """The sides, and the relations between them."""
    tree = parse(source, tokens)
    if belongs := next((each for each in tokens if each.type == "RELATION" and each == "~"), None):
        raise source.error(f"'{source.quote(belongs)}' belongs in a model, not in a formula", belongs)
    if len(operands(tree)) > 1:
        hint = "; a number has no commas, and a decimal has a point" if _splits_number(tokens) else ""
        raise source.error(f"expected one formula, not a list{hint}", signs(tree)[0])
    node = operands(tree)[0]
    if kind(inside := unwrapped(node, "{")) == "relation":  # an equation in a box
        node = inside
    if kind(node) != "relation":
        return [node], []
    if "∈" in signs(node):
        raise source.error("write a range as inequalities, as in 0 < p < 1", node)
    return operands(node), signs(node)


def _read_sides(
    reader: FormulaReader, nodes: list[Tree], most: int, may_define: bool
) -> tuple[list[list[Basic]], str | None]:
    """The readings of each side, and the name that the chain defines."""
    sides = [_readings(reader, node, most) for node in nodes]
    values = [side[0] for side in sides if not isinstance(side, ModelError)]
    if not isinstance(sides[0], ModelError) and values[0].has(Quantity) and any(map(_varies_openly, values)):
        reader.is_about_one_row = True
        sides[0] = _readings(reader, nodes[0], most)
    defines = None
    if may_define and (definition := _with_definition(reader, nodes, sides)):
        defines, place, mention = definition
        sides[place] = [mention]
    if errors := [side for side in sides if isinstance(side, ModelError)]:
        is_new_name = may_define and errors[0] is sides[0] and not getattr(errors[0], "use", None)
        raise _with_use(errors[-1 if is_new_name else 0], nodes)
    return [side for side in sides if not isinstance(side, ModelError)], defines


def _with_use(error: ModelError, nodes: list[Tree]) -> ModelError:
    """A name at which a sum ends is a size, wherever it was first met."""
    scripted = (scripts(each) for node in nodes for each in node.iter_subtrees())
    ends = (upper for core, _, upper in scripted if kind(core) == "operator" and head(core) in ("∑", "∏"))
    if isinstance(error, UnknownName) and any(end and name_of(end) == error.name for end in ends):
        error.use = "size"
    return error


def _varies_openly(value: Basic) -> bool:
    return varies(value.replace(lambda node: isinstance(node, Quantity), lambda _: symbol("quantity")))


def _splits_number(tokens: list[Token]) -> bool:
    return any(
        a.type == c.type == "NUMBER" and b == "," for a, b, c in zip(tokens, tokens[1:], tokens[2:], strict=False)
    )


def _is_stacked(tokens: list[Token], vocabulary: Vocabulary) -> bool:
    """Whether a bare column means all its rows, as it does beside a design matrix or a transpose."""
    has_matrix_signs = any(each in ("@", "‖") or (each == "T" and vocabulary.get("T") is None) for each in tokens)
    has_rows = len(vocabulary.sizes) > len(vocabulary.model.single_columns)
    return has_rows and (has_matrix_signs or any(isinstance(column, VectorColumn) for column in vocabulary.sizes))


def _decimals(node: Tree) -> tuple[Decimal, ...]:
    return tuple(Decimal(str(leaf)) for leaf in tokens_of(node) if leaf.type == "NUMBER" and not leaf.isdigit())


def _side(reader: FormulaReader, node: Tree) -> Basic:
    if kind(node) == "group" and head(node) in ("(", "{", r"\{") and set(separators(node)) == {","}:
        return Tuple(*map(reader.outcome, items(node)))
    value = reader.expression(node)
    for column, size in reader.vocabulary.model.single_columns.items():
        if column in value.free_symbols:
            value = value.xreplace({column: (MatrixTotal if column.is_Matrix else Total)(column, size)})
    return value


def _readings(reader: FormulaReader, node: Tree, most: int) -> list[Basic] | ModelError:
    """The customary reading first, and then those that depart from it at the fewest places."""
    reader.doubts, readings, errors = {}, [], []
    for choices in islice(_choices(reader.doubts), most):
        reader.choices = choices
        try:
            readings.append(_in_rows_with_a_past(reader, _side(reader, node)))
        except ModelError as error:
            errors.append(error)
            if isinstance(error, UnknownName) or not (readings or reader.is_step):
                break
    return list(dict.fromkeys(readings)) or errors[0]


def _in_rows_with_a_past(reader: FormulaReader, value: Basic) -> Basic:
    """Whoever sums a series from 2 to n counts its first row in n. A line with no such sum may do either."""
    sample = reader.vocabulary.model.samples[0]
    if not sample.order or not value.has(sample.size):
        return value
    is_open = reader.is_step and not reader.first_rows
    if not (sample.order + 1 in reader.first_rows or (is_open and reader.choose("first rows", [False, True]))):
        return value
    sums = {node: node for node in value.atoms(Statistic, OverRows)}
    return value.xreplace({sample.size: sample.size + sample.order} | sums)


def _choices(doubts: dict[Hashable, int]) -> Iterator[dict[Hashable, int]]:
    """`doubts` is filled in by the first reading."""
    yield {}
    met = [doubt for doubt, options in doubts.items() if options > 1]
    for count in range(1, len(met) + 1):
        for changed in combinations(met, count):
            for options in product(*(range(1, doubts[doubt]) for doubt in changed)):
                yield dict(zip(changed, options, strict=True))


def _with_definition(
    reader: FormulaReader, nodes: list[Tree], sides: list[list[Basic] | ModelError]
) -> tuple[str, int, Basic] | None:
    """A lone name that cannot be read, at either end of an equation, is being defined. This is it, with its place."""
    failed = [place for place, side in enumerate(sides) if isinstance(side, ModelError)]
    values = [None if isinstance(side, ModelError) else side[0] for side in sides]
    if reader.is_step and failed in ([], [0]) and (function := own_function(reader, nodes[0], values[1])):
        return function.role, 0, function
    if failed not in ([0], [len(nodes) - 1]):
        return None
    (place,) = failed
    other = values[1 if place == 0 else place - 1]
    is_label = place > 0 and isinstance(other, Column)  # xᵢ = k
    defined = None if is_label else abbreviation(reader, nodes[place], other)
    return defined and (defined[0], place, defined[1])
