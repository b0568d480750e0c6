"""Values typed on a command line: alpha=2, p=1/3, x=[1,0,1], Sigma=[[2,1],[1,2]], g=["a","b"]."""

from collections.abc import Mapping
from typing import Any

from lark import Tree

from derive.errors import DataError, ModelError
from derive.expressions import varies
from derive.language.lines import model_lines
from derive.language.names import ModelReader, Names, mention
from derive.language.source import source_of, suggestion
from derive.language.syntax import head, items, kind, name_of, operands, parse
from derive.language.vocabulary import Vocabulary
from derive.model import Model


def spelt_name(text: str) -> str:
    """The key of a name however it is typed: μ₀ and \\mu_0 are "mu_0". Other text is returned as it is."""
    try:
        found = mention(_only_list(text, "name")[1][0], ())
    except ModelError:
        found = None
    return found.name if found else text.strip()


def read_values(texts: Mapping[str, str], model: Model) -> dict[str, Any]:
    """Each text as a number or a list. A list needs no brackets unless it could be a decimal: 0,5."""
    vocabulary, values = Vocabulary(model, {}), {}
    for name, text in texts.items():
        target = vocabulary.own.get(name)
        if target is None:
            constants = [each.name for each in model.constants]
            hint = suggestion(name, constants) or f"; its constants are: {', '.join(constants) or 'none'}"
            raise DataError(f"the model has no '{name}' to set{hint}")
        try:
            reader, nodes = _only_list(text, "value")
            listed = [_value(reader, node, has_labels=varies(target)) for node in nodes]
        except ModelError as error:
            raise DataError(f"cannot read the value of {name}: {str(error).removeprefix('line 1: ')}") from None
        if len(listed) > 1 and not (target.is_Matrix or varies(target)):
            raise DataError(f"{name} is one number, but '{text}' is a list; a decimal is written with a point")
        values[name] = listed if len(listed) > 1 else listed[0]
    return values


def _only_list(text: str, what: str) -> tuple[ModelReader, list[Tree]]:
    source = source_of(text, what)
    lines = model_lines(source)
    if len(lines) != 1:
        raise ModelError(f"expected one {what}")
    return ModelReader(source, Names()), operands(parse(source, lines[0]))


def _value(reader: ModelReader, node: Tree, *, has_labels: bool) -> Any:
    if kind(node) == "group" and head(node) in "[(" and (head(node) == "[" or len(items(node)) > 1):
        return [_value(reader, item, has_labels=has_labels) for item in items(node)]
    if kind(node) == "label" or (has_labels and name_of(node)):
        return head(node) if kind(node) == "label" else reader.source.quote(node)
    value = reader.expression(node)
    if value.is_Matrix or not value.is_number:
        raise reader.error("this is not a number", node)
    return int(value) if value.is_Integer and abs(value) < 2**53 else float(value)
