"""Operators that a hand lets run past a plus sign: Σ xᵢ log p + (1 − xᵢ) log(1 − p), and argmax a + b."""

from lark import Token, Tree
from sympy import Expr

from derive.language.slopes import SlopeReader, is_derivative_sign
from derive.language.source import Node, tokens_of
from derive.language.syntax import factors_of, kind, name_of, operands, scripts, spelt, unwrapped
from derive.language.tokens import token

_REDUCING = ("∑", "∏", "sum", "prod", "mean", "min", "max", "median", "bar")


class ReachReader(SlopeReader):
    def read_sum(self, node: Tree) -> Expr:
        children = list(node.children)
        for place, term in enumerate(node.children[:-1] if self.is_step else ()):
            if isinstance(term, Tree) and (reach := self._reach(factors_of(term), node.children[place + 1 :])):
                children[place:] = _bracketed(factors_of(term), node.children[place + 1 :], *reach)
                return self.read_sum(Tree("sum", children))
        return super().read_sum(node)

    def _reach(self, factors: list[Node], later: list[Node]) -> tuple[int, int] | None:
        """The operator's place among the factors, and how many later signs and terms it takes in."""
        for place, factor in enumerate(factors):
            if (place and name_of(factors[place - 1]) == "arg") or self._is_extreme(factor):
                return place, len(later)
            if is_derivative_sign(factor):
                is_bare = place + 1 == len(factors)
                if self.choose("derivative", [is_bare, not is_bare]):
                    return place, len(later)
            if spelt(scripts(factor)[0]) == "∑" and not self.scopes:
                return self._reach_of_sum(place, place + 1 == len(factors), later)
        return None

    def _is_extreme(self, factor: Node) -> bool:
        """Whether this is a max or min over the parameters, as under θ or θ > 0."""
        core, lower, _ = scripts(factor)
        if spelt(core) not in ("max", "min") or lower is None:
            return False
        inside = unwrapped(lower, "{")
        return self.is_step and self._is_variable(operands(inside)[0] if kind(inside) == "relation" else inside)

    def _reach_of_sum(self, place: int, is_bare: bool, later: list[Node]) -> tuple[int, int] | None:
        """At least over each term whose observation would be left outside, and at most up to the next sum."""
        most = next((count - 1 for count, each in enumerate(later) if "∑" in tokens_of(each)), len(later))
        stray = [count for count, each in enumerate(later[:most], 1) if self._has_stray_row(each)]
        if not stray and not (is_bare and most):
            return None
        return place, self.choose("sum", list(dict.fromkeys([*stray[-1:], most])))

    def _has_stray_row(self, term: Node) -> bool:
        leaves = tokens_of(term)
        is_of_all_rows = self.stacked and "T" in leaves and "i" not in leaves  # as Xᵀy is
        return (
            not is_of_all_rows and not any(leaf in _REDUCING for leaf in leaves) and any(map(self._is_column, leaves))
        )


def _bracketed(factors: list[Node], later: list[Node], operator: int, count: int) -> list[Node]:
    """The same terms, with brackets from the operator to the end of its reach."""
    operand = factors[operator + 1 :]
    if operand and isinstance(operand[0], Token):
        operand = operand[1:]
    inside: Tree = Tree("sum", [Tree("term", operand), *later[:count]] if operand else later[:count])
    leaves = tokens_of(inside)
    group: Node = Tree(
        "group", [token("OPEN", "(", leaves[0]), Tree("list", [inside]), token("CLOSE", ")", leaves[-1])]
    )
    return [Tree("term", [*factors[: operator + 1], group]), *later[count:]]
