"""What the statements together say about each name, found before any expression is built."""

from collections.abc import Iterator
from itertools import pairwise

from lark import Tree

from derive.expressions.lags import lag_named
from derive.language.axes import name_axes
from derive.language.names import Mention, Names, is_transpose, mention, mentions
from derive.language.source import Node, Source
from derive.language.statements import Draft, Statements
from derive.language.syntax import items, kind, numerator, operands, spelt, unwrapped


def is_prior(draft: Draft, drafts: list[Draft]) -> bool:
    """A subject is a parameter if another statement uses it other than by that statement's row index."""
    return any(
        use.name == draft.about.name
        and (use.letter is None or use.letter not in other.indices or _has_entries(other, drafts))
        for other in drafts
        for use in other.uses
    ) and not _is_row_subject(draft, drafts)


def _is_row_subject(draft: Draft, drafts: list[Draft]) -> bool:
    return any(use.name == draft.about.name and use.letter == "i" for other in drafts for use in other.uses)


def _has_entries(draft: Draft, drafts: list[Draft]) -> bool:
    """Whether an indexed statement is about the entries of a vector that is used whole or by label."""
    return any(use.name == draft.about.name and use.letter is None for other in drafts for use in other.uses)


def survey(source: Source, statements: Statements, priors: list[Draft]) -> Names:
    drafts = statements.drafts
    names = Names(ordinary=set(ordinary_names(statements)))
    for draft in drafts:
        if draft not in priors:
            names.columns |= {draft.about.name, *(use.name for use in draft.uses if use.letter in draft.indices)}
    products = [vectors for draft in drafts for vectors in _products(draft)]
    for found in (found for vectors in products for found in vectors):
        _set_rank(source, names, found, 1)
    for draft in drafts:
        for family in (call.family for call in draft.call.walk() if call.family and call.family.rank):
            _set_rank(source, names, draft.about, family.rank)
    for found in (found for draft in drafts for found in (draft.about, *draft.uses) if found.entry):
        _set_rank(source, names, found, 1)
    for draft in drafts:
        _rank_by_family(source, names, draft)
    for draft in drafts:
        _rank_by_index(names, draft)
    _take_in_lags(source, names, drafts, priors)
    names.sizes = name_axes(names, drafts, products, [each.name for each in statements.declared["latent"]])
    return names


def _take_in_lags(source: Source, names: Names, drafts: list[Draft], priors: list[Draft]) -> None:
    """The source of a lag is a column, whether or not its present value is used."""
    for use, lag in ((use, lag_named(use.name)) for draft in drafts for use in draft.uses):
        if lag is None:
            continue
        if use.name not in names.columns or lag.source in (draft.about.name for draft in priors):
            raise source.error("a lag is of a data column, under the statement's own index, as in y[t-1]", use.node)
        if names.ranks.get(use.name) or names.ranks.get(lag.source):
            raise source.error("a lag is of one number or label; give each entry a column of its own", use.node)
        names.columns.add(lag.source)


def ordinary_names(statements: Statements) -> Iterator[str]:
    """The names that are declared, constrained, described, indexed or passed whole, so cannot mean π, e or I."""
    yield from (each.name for listed in statements.declared.values() for each in listed)
    for node in statements.constraints:
        found = {each.name for each in mentions(node, ("i",))} - {"inf", "oo"}
        yield from found if len(found) == 1 else ()
    for draft in statements.drafts:
        yield draft.about.name
        yield from (use.name for use in draft.uses if use.index is not None)
        for call in draft.call.walk():
            whole = [node for parameter, node in call.slots() if parameter.rank < 2]
            whole += items(call.arguments["weights"]) if call.form == "Mixture" else []
            yield from (each.name for node in whole if (each := mention(node)) and each.name not in ("inf", "oo"))


def _products(draft: Draft) -> Iterator[list[Mention]]:
    """Both sides of `@` are vectors, as are a transposed name and the factor after it."""
    for term in (term for node in draft.call.expressions() for term in node.find_data("term")):
        for place, (left, right) in enumerate(pairwise(term.children)):
            sides: list[Node] = [left, term.children[place + 2]] if right == "@" else []
            if isinstance(left, Tree) and is_transpose(left) and (isinstance(right, Tree) or right in ("*", "·")):
                after = term.children[place + 2] if right in ("*", "·") else right
                sides = [left, after]
            yield [found for side in sides for found in _vector_names(side, draft.indices)]


def _vector_names(node: Node, indices: tuple[str, ...]) -> Iterator[Mention]:
    if not isinstance(node, Tree):
        return
    node = unwrapped(operands(node)[0] if is_transpose(node) else node)
    if found := mention(node, indices):
        yield found
    elif kind(node) == "sum":
        yield from (name for term in operands(node) for name in _vector_names(term, indices))


def _rank_by_family(source: Source, names: Names, draft: Draft) -> None:
    for call in draft.call.walk():
        for parameter, node in call.slots():
            for found in _array_names(source, names, node, draft.indices) if parameter.rank else ():
                _set_rank(source, names, found, parameter.rank)


def _array_names(source: Source, names: Names, node: Tree, indices: tuple[str, ...]) -> Iterator[Mention]:
    """The names that make an argument an array. Of a product's factors, it is the only one or the only capital."""
    node = unwrapped(node, "({")
    if found := mention(node, indices):
        yield from [] if names.is_constant(found.name) else [found]
    elif kind(node) == "sum" or (kind(node) == "power" and "-1" in spelt(operands(node)[1])):
        terms = operands(node)[:1] if kind(node) == "power" else operands(node)
        yield from (found for term in terms for found in _array_names(source, names, term, indices))
    elif kind(node) in ("term", "command") and not _holds_array(names, node, indices):
        inside = [found for factor in numerator(node) for found in _array_names(source, names, factor, indices)]
        chosen = [found for found in inside if found.name[0].isupper()] or inside
        if len(chosen) > 1:
            raise source.error("cannot tell which factor is the array; give it, and no other, a capital letter", node)
        yield from chosen


def _holds_array(names: Names, node: Tree, indices: tuple[str, ...]) -> bool:
    has_list = any(len(items(group)) > 1 for group in node.find_data("group"))
    return has_list or any(names.ranks.get(each.name) or each.name == "I" for each in mentions(node, indices))


def _set_rank(source: Source, names: Names, found: Mention, rank: int) -> None:
    if names.ranks.setdefault(found.name, rank) != rank:
        raise source.error(f"'{found.name}' is used both as a vector and as a matrix", found.node)
    if found.name in names.columns and rank == 2:
        raise source.error("an observation is a number or a vector; a matrix can only be a parameter", found.node)
    if found.index is not None and found.name not in names.columns:
        names.by_label.add(found.name)


def _rank_by_index(names: Names, draft: Draft) -> None:
    for found in (draft.about, *draft.uses):
        if found.index is not None and found.name not in names.columns and found.name not in names.by_label:
            names.ranks.setdefault(found.name, 1)
