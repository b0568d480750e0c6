"""The names that the left side of an equation brings in: s = Σxᵢ, J(θ) = …, and the k of P(X = k) = …."""

from lark import Tree
from sympy import Add, Basic, MatrixSymbol, S, Tuple, exp, log

from derive.errors import ModelError
from derive.expressions import Dot, Entry, Quantity, Statistic, Total, VectorColumn, symbol, varies
from derive.expressions.labels import Member
from derive.language.functions import ARITIES
from derive.language.mentions import ESTIMATE_TAGS, accent_of, script_parts
from derive.language.names import CONSTANTS
from derive.language.quantities import NOTATION, FormulaReader
from derive.language.source import Node, tokens_of
from derive.language.specials import family_called
from derive.language.syntax import (
    application,
    factors_of,
    items,
    kind,
    name_of,
    operands,
    sides_of_bar,
    spelt,
    unprimed,
    unwrapped,
)
from derive.language.vocabulary import Vocabulary, fresh

_DENSITIES = ("P", "Pr", "p", "f")
_OF_NUMBERS = ("g", "h", "s", "S")
_LOSSES = ("L", "S", "E", "Q")


def local_names(vocabulary: Vocabulary, left_side: list[Node], right_side: Node) -> dict[str, Basic]:
    """The point of a density is an observation, whatever it is called, and the z of g(z) is any number."""
    name, group = application(left_side[-2:]) or application(left_side[-1:]) or ("", None)
    if group is None or not items(group):
        return {}
    (point, *_), given = sides_of_bar(group)
    point = operands(point)[-1] if kind(point) == "relation" else point
    letter = name_of(point) or ""
    if (
        len(letter) != 1
        or letter in ("D", *vocabulary.own, *CONSTANTS)
        or not any(letter in leaf for leaf in tokens_of(right_side) if len(leaf) < 3)
    ):
        return {}
    if name in _DENSITIES or (family_called(name) and name not in ARITIES):
        is_posterior = any(spelt(each) == "D" or varies(vocabulary.get(spelt(each)) or S.One) for each in given)
        is_taken = varies(vocabulary.get(letter) or S.One) or vocabulary.is_parameter(vocabulary.get(letter) or S.One)
        return {} if is_posterior or is_taken else {letter: vocabulary.model.observations[0].subject}
    is_function = vocabulary.get(name) is None and (name not in NOTATION or name in _OF_NUMBERS)
    has_parameters = any(vocabulary.is_parameter(vocabulary.get(leaf) or S.One) for leaf in tokens_of(right_side))
    is_free = (taken := vocabulary.get(letter)) is None or (taken.is_Matrix and not has_parameters)
    return {letter: symbol(letter)} if is_function and is_free else {}


def own_function(reader: FormulaReader, node: Tree, value: Basic) -> Quantity | None:
    """The J(θ) of `J(θ) = value`, or the h_θ(x) of `h_θ(x) = value`."""
    name, group = application(factors_of(node)) or ("", None)
    is_primed = bool(unprimed(factors_of(node)[0])[1])
    if group is None or is_primed or reader.has_name(name) or name in ARITIES or family_called(name):
        return None
    try:
        with reader.scope():
            at = [reader.read_as("parameter", item) for item in items(group)]
    except ModelError:
        return None
    are_variables = bool(at) and all(each.as_base_exp()[0].is_symbol for each in at)
    return Quantity(name, *at) if are_variables and _is_free(reader, name, Tuple(*at), value) else None


def _is_free(reader: FormulaReader, name: str, at: Tuple, value: Basic) -> bool:
    """Whether the letter lacks its customary meaning: no prior holds data, and no likelihood is a sum of squares."""
    is_drawn = at.has(*(each.subject for each in reader.vocabulary.model.observations))
    if not reader.vocabulary.is_parameter(at) and (name in _OF_NUMBERS or (varies(at) and not is_drawn)):
        return True
    if name in ("f", "g", "h") and not varies(at):
        return value.has(Statistic, Quantity) or not reader.vocabulary.model.priors
    return name not in NOTATION or (name in _LOSSES and not varies(at) and _is_sum_of_squares(value))


def _is_sum_of_squares(value: Basic) -> bool:
    squares = [each for each in value.atoms(Total) if each.term.as_coeff_Mul()[1].is_Pow]
    squares += [each for each in value.atoms(Dot) if each.args[0] == each.args[1]]
    is_positive = not value.is_Matrix and not any(term.could_extract_minus_sign() for term in Add.make_args(value))
    return bool(squares) and is_positive and not value.has(log, exp)


def abbreviation(reader: FormulaReader, node: Tree, value: Basic) -> tuple[str, Basic] | None:
    """The new name and its mention. Subscripts that the value is free in are indices, and others spell the name."""
    if kind(node) == "power" and spelt(operands(node)[1]) == "2" and not value.is_Matrix:
        root = abbreviation(reader, operands(node)[0], value)
        return root and (root[0], root[1] ** 2)
    parts: list[Tree] = []
    accent = ""
    while kind(node := unwrapped(node, "{")) in ("subscript", "index") or accent_of(node):
        parts = script_parts(operands(node)[1]) + parts if len(operands(node)) > 1 else parts
        accent, node = accent or accent_of(node), operands(node)[0]
    base, letters = name_of(node), [spelt(part) for part in parts]
    if base is None or (base in CONSTANTS and not letters):
        return None
    is_estimate = accent == "hat" or bool(ESTIMATE_TAGS.intersection(letters))
    is_another = reader.is_step and (reader.has_name(base) or reader.vocabulary.is_parameter(value))
    if is_estimate and not (varies(value) or is_another):  # θ̂ is the model's estimate, under another name
        return None
    index = symbol(letters.pop()) if letters and _is_free_index(letters[-1], value, reader) else None
    per_row = varies(value) and bool(letters) and len(letters[-1]) == 1 and letters[-1].isalpha()
    name = "_".join(filter(None, [base, "".join(letters[:-1] if per_row else letters), accent]))
    if index is None:
        return None if reader.has_name(name) else (name, fresh(name, value, per_row=per_row))
    if value.is_Matrix:
        return name, Member(fresh(name, value, per_row=False), index)
    length = reader.lengths.get(index.name) or reader.vocabulary.label_count
    return name, Entry((VectorColumn if per_row else MatrixSymbol)(name, length, 1), index)


def _is_free_index(letter: str, value: Basic, reader: FormulaReader) -> bool:
    return symbol(letter) in value.free_symbols and not reader.has_name(letter)
