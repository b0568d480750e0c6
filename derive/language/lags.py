"""y[t-1] in a model's text, rewritten as a column of its own."""

from collections.abc import Collection, Iterable

from lark import Tree

from derive import limits
from derive.expressions.lags import Lag, lag_named
from derive.language.names import Mention, mention
from derive.language.source import Source
from derive.language.syntax import kind, name_of, operands, signs, spelt, subscript_first, unwrapped
from derive.language.trees import index_node


def shift_of(index: Tree) -> tuple[Tree, int] | None:
    """The letter and the number of rows back in an index such as t - 1."""
    index = unwrapped(index, "{[")
    if kind(index) != "sum" or len(operands(index)) != 2:
        return None
    letter, steps = operands(index)
    if not (name_of(letter) and spelt(steps).isdecimal()):
        return None
    return letter, int(spelt(steps)) * (1 if signs(index)[-1] == "-" else -1)


def with_lags(source: Source, node: Tree) -> Tree:
    if kind(node) in ("index", "subscript") and (shift := shift_of(operands(node)[1])):
        (letter, steps), named = shift, mention(operands(node)[0], ())
        if named is not None and named.index is None:
            if steps <= 0:
                raise source.error("a row can depend only on earlier rows, as in y[t] ~ Normal(b*y[t-1], 1)", node)
            limits.require_within(steps, limits.LAG, "rows in a lag")
            return index_node(Lag(named.name, steps).name, letter, node)
    children = node.children
    if kind(node) == "power":
        base, exponent = subscript_first(*operands(node))
        children = [base, children[1], exponent]
    return Tree(node.data, [with_lags(source, each) if isinstance(each, Tree) else each for each in children])


def require_observed_past(source: Source, uses: Iterable[Mention], unobserved: Collection[str]) -> None:
    """The past of an error, a definition or a latent name would have to be filtered from the data."""
    for use in uses:
        if (lag := lag_named(use.name)) and lag.source in unobserved:
            message = f"only a column of the data has a past, and '{lag.source}' is none"
            raise source.error(f"{message}; write this in earlier values of the data", use.node)
