"""A formula, or one line of a derivation, read against a model's names."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from types import MappingProxyType

from lark import Token, Tree
from sympy import Basic, MatrixSymbol, Tuple

from derive.errors import ModelError
from derive.expressions import Column, Entry, Quantity, Slope, VectorColumn, symbol, varies
from derive.expressions.labels import Member
from derive.language.idioms import formula_tokens
from derive.language.mentions import accent_of, script_parts
from derive.language.names import CONSTANTS
from derive.language.quantities import FormulaReader
from derive.language.source import source_of, tokens_of
from derive.language.syntax import (
    factors_of,
    head,
    items,
    kind,
    name_of,
    operands,
    parse,
    separators,
    signs,
    spelt,
    unwrapped,
)
from derive.language.vocabulary import Vocabulary, fresh
from derive.model import Model

MOST_READINGS = 6


@dataclass(frozen=True)
class Side:
    value: Basic
    text: str
    decimals: tuple[Decimal, ...]  # each number with a point or an exponent, to the digits that were typed
    others: tuple[Basic, ...] = ()  # the other readings, where a product may end sooner or a sign is ±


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


def read_formula(
    text: str, model: Model, names: Mapping[str, Basic] = MappingProxyType({}), *, is_step: bool = False
) -> Formula:
    """`names` are abbreviations, each with the expression or symbol that it stands for. A step may hold ±."""
    source, vocabulary = source_of(text, "formula"), Vocabulary(model, names)
    tokens = formula_tokens(source, vocabulary)
    tree = parse(source, tokens)
    if belongs := next((each for each in tokens if each.type == "RELATION" and each == "~"), None):
        raise source.error(f"'{source.quote(belongs)}' belongs in a model, not in a formula", belongs)
    if len(operands(tree)) > 1:
        hint = "; a number has no commas, and a decimal has a point" if _splits_number(tokens) else ""
        raise source.error(f"expected one formula, not a list{hint}", signs(tree)[0])
    node = operands(tree)[0]
    nodes, relations = (operands(node), signs(node)) if kind(node) == "relation" else ([node], [])
    if "∈" in relations:
        raise source.error("write a range as inequalities, as in 0 < p < 1", node)
    reader = FormulaReader(source, vocabulary, stacked=_is_stacked(tokens, vocabulary))
    continues, reader.is_step = len(relations) == len(nodes), is_step
    reader.left_side = factors_of(nodes[0]) if relations and not continues else []
    values, defines = _read_sides(reader, nodes, may_define=relations[:1] == ["="] and not continues)
    if isinstance(values[0], Quantity | Slope) and any(map(varies, values)):
        reader.is_about_one_row = True
        values[0] = _side(reader, nodes[0])
    sides = (
        Side(value, source.quote(node), _decimals(node), _other_readings(reader, node, value))
        for value, node in zip(values, nodes, strict=True)
    )
    return Formula(text, tuple(sides), tuple(map(str, relations)), continues, defines)


def _splits_number(tokens: list[Token]) -> bool:
    return any(
        a.type == c.type == "NUMBER" and b == "," for a, b, c in zip(tokens, tokens[1:], tokens[2:], strict=False)
    )


def _is_stacked(tokens: list[Token], vocabulary: Vocabulary) -> bool:
    """Whether a bare column means all its rows, as it does beside a design matrix or a transpose."""
    has_matrix_signs = any(each in ("@", "‖") or (each == "T" and vocabulary.get("T") is None) for each in tokens)
    return has_matrix_signs or any(isinstance(column, VectorColumn) for column in vocabulary.sizes)


def _decimals(node: Tree) -> tuple[Decimal, ...]:
    return tuple(Decimal(str(leaf)) for leaf in tokens_of(node) if leaf.type == "NUMBER" and not leaf.isdigit())


def _side(reader: FormulaReader, node: Tree) -> Basic:
    if kind(node) == "group" and head(node) in ("(", "{", r"\{") and set(separators(node)) == {","}:
        return Tuple(*map(reader.outcome, items(node)))
    return reader.expression(node)


def _other_readings(reader: FormulaReader, node: Tree, first: Basic) -> tuple[Basic, ...]:
    """Those that leave no column outside its product."""
    readings = []
    for variant in range(1, min(reader.variants, MOST_READINGS)):
        reader.variant = variant
        with suppress(ModelError):
            readings.append(_side(reader, node))
    return tuple(each for each in dict.fromkeys(readings) if each != first and varies(each) == varies(first))


def _read_sides(reader: FormulaReader, nodes: list[Tree], *, may_define: bool) -> tuple[list[Basic], str | None]:
    """A lone name that cannot be read, at either end of an equation, is being defined."""
    values: list[Basic | ModelError] = []
    for node in nodes:
        try:
            values.append(_side(reader, node))
        except ModelError as error:
            values.append(error)
    failed = [position for position, value in enumerate(values) if isinstance(value, ModelError)]
    may_be_function = may_define and reader.is_step and failed in ([], [0])
    if may_be_function and (function := reader.own_function(nodes[0], values[1])):
        return [function, *values[1:]], function.role
    if not failed:
        return values, None
    position = failed[0]
    if may_define and len(failed) == 1 and position in (0, len(nodes) - 1):
        other = values[1 if position == 0 else position - 1]
        is_label = position > 0 and isinstance(other, Column)  # xᵢ = k
        if not is_label and (defined := _defined(reader, nodes[position], other)):
            values[position] = defined[1]
            return values, defined[0]
    raise values[failed[-1] if may_define and position == 0 else position]


def _defined(reader: FormulaReader, node: Tree, value: Basic) -> tuple[str, Basic] | None:
    """The new name and its mention. Subscripts that the value is free in are indices, and others spell the name."""
    if kind(node) == "power" and spelt(operands(node)[1]) == "2" and not value.is_Matrix:
        root = _defined(reader, operands(node)[0], value)
        return root and (root[0], root[1] ** 2)
    parts: list[Tree] = []
    accent = ""
    while kind(node := unwrapped(node, "{")) in ("subscript", "index") or accent_of(node):
        parts = script_parts(operands(node)[1]) + parts if len(operands(node)) > 1 else parts
        accent, node = accent or accent_of(node), operands(node)[0]
    base, letters = name_of(node), [spelt(part) for part in parts]
    if base is None or (base in CONSTANTS and not letters) or (accent == "hat" and not varies(value)):
        return None
    index = symbol(letters.pop()) if letters and _is_free_index(letters[-1], value, reader) else None
    per_row = varies(value) and bool(letters) and len(letters[-1]) == 1
    name = "_".join(filter(None, [base, "".join(letters[:-1] if per_row else letters), accent]))
    if index is None:
        return None if reader.has_name(name) else (name, fresh(name, value, per_row=per_row))
    if value.is_Matrix:
        return name, Member(fresh(name, value, per_row=False), index)
    length = reader.lengths.get(index.name) or reader.vocabulary.label_count
    return name, Entry((VectorColumn if per_row else MatrixSymbol)(name, length, 1), index)


def _is_free_index(letter: str, value: Basic, reader: FormulaReader) -> bool:
    return symbol(letter) in value.free_symbols and not reader.has_name(letter)
