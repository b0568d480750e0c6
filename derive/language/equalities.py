"""A linear equality in the entries of one vector, such as sum(b) = 0 or b["ctl"] = 0."""

from lark import Tree
from sympy import Basic, Dummy, Eq, Expr, MatrixSymbol

from derive.expressions import Across, Entry, Label, symbol
from derive.language.arithmetic import Undefined
from derive.language.names import ModelReader, mention
from derive.language.source import Node, tokens_of
from derive.language.syntax import head, items, kind, operands, scripts, spelt
from derive.language.words import INDICES

_SUMS = ("sum", "∑")


def is_equality(node: Tree) -> bool:
    """Whether the left side of an equation sums a vector or names one of its entries, and so defines no name."""
    left = operands(node)[0]
    indices = (items(operands(each)[1]) for each in left.find_data("index"))
    is_entry = any(len(index) == 1 and _is_fixed(index[0]) for index in indices)
    return is_entry or any(leaf in _SUMS for leaf in tokens_of(left))


def _is_fixed(index: Tree) -> bool:
    return kind(index) in ("label", "number") or (kind(index) == "name" and len(head(index)) > 1)


class EqualityReader(ModelReader):
    def equality(self, node: Tree) -> Eq:
        left, right = map(self.expression, operands(node))
        difference = left - right
        parts = {part: Dummy() for part in difference.atoms(Across, Entry)}
        plain = difference.xreplace(parts)
        vectors = difference.atoms(MatrixSymbol)
        is_linear = not difference.is_Matrix and all(plain.diff(name).is_number for name in plain.free_symbols)
        if len(vectors) != 1 or not is_linear or plain.free_symbols - {*parts.values()}:
            raise self.error('an equality is linear in one vector, as in sum(b) = 0 or b["ctl"] = 0', node)
        return Eq(left, right, evaluate=False)

    def _vector(self, node: Tree) -> Basic:
        found = mention(node, (*INDICES, "l"))
        if not found or self.names.ranks.get(found.name) != 1 or found.name in self.names.columns | self.names.by_label:
            raise self.error("expected a vector of parameters, such as the b of b[g[i]]", node)
        return self.names.value(found.name)

    def _sum(self, node: Tree) -> Expr:
        vector, index = self._vector(node), symbol("j")
        return Across(Entry(vector, index), index, vector.rows)

    def read_call(self, node: Tree) -> Expr:
        arguments = items(operands(node)[0])
        return self._sum(arguments[0]) if head(node) in _SUMS and len(arguments) == 1 else super().read_call(node)

    def apply_operator(self, operator: Tree, rest: list[Node]) -> Expr:
        core, lower, _ = scripts(operator)
        if head(core) not in _SUMS or not rest or not isinstance(term := rest[0], Tree):
            return super().apply_operator(operator, rest)
        if lower is not None and spelt(lower)[1:] not in ("", "=1"):
            raise Undefined("the sum must run over all the entries")
        del rest[0]
        return self._sum(term)

    def read_index(self, node: Tree) -> Expr:
        index = items(operands(node)[1])[0]
        if not _is_fixed(index):
            raise Undefined('name the entry by its label or position, as in b["ctl"] or w[2]')
        return Entry(self._vector(node), self.read(index) if kind(index) == "number" else Label(head(index)))
