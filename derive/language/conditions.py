"""Conditions inside a formula, for indicators, cases and sums over some of the rows."""

from lark import Tree
from sympy import And, Basic, Eq, Expr, Or, Piecewise

from derive.expressions import Indicator
from derive.language.mentions import MentionReader
from derive.language.supports import read_inequalities
from derive.language.syntax import items, kind, operands, separators, signs, unwrapped


def condition(reader: MentionReader, node: Tree) -> Basic:
    """An equation is stated through its `Indicator`, because one side may be a label."""
    node = unwrapped(node, "({[\\{")
    if kind(node) == "group" and set(separators(node)) in ({"and"}, {"or"}, {","}):
        clauses = [condition(reader, item) for item in items(node)]
        return (Or if "or" in separators(node) else And)(*clauses)
    relations = signs(node) if kind(node) == "relation" else []
    if relations in (["="], ["≠"]) and len(operands(node)) == 2:
        left, right = (reader.index(side) for side in operands(node))
        return Eq(Indicator(left, right), int(relations == ["="]), evaluate=False)
    return And(*read_inequalities(reader, node))


def indicator(holds: Basic) -> Expr:
    if isinstance(holds, Eq):
        return holds.lhs if holds.rhs == 1 else 1 - holds.lhs
    return Piecewise((1, holds), (0, True), evaluate=False)
