"""Which arrays of a model must be equally long, and a letter for each length."""

from collections.abc import Collection, Iterator

from sympy import Symbol

from derive.expressions import symbol
from derive.expressions.lags import lag_named
from derive.expressions.names import fresh_name
from derive.language.names import Axis, Mention, Names, mention
from derive.language.statements import Draft

WIDTH_LETTERS, COUNT_LETTERS = "dpqD", "KJGC"


def name_axes(
    names: Names, drafts: list[Draft], products: list[list[Mention]], latent: Collection[str]
) -> dict[Axis, Symbol]:
    """The size of each axis. `products` holds the vectors that multiply each other."""
    groups: list[list[Axis]] = [[("labels", name)] for name in latent]
    groups += [[("entries", name)] for name in names.ranks]
    ties = [[("entries", each.name) for each in vectors] for vectors in products]
    multiplied = [each for vectors in products for each in vectors]
    for tie in (*ties, *(tie for draft in drafts for tie in _ties(names, draft, multiplied))):
        groups = merged(groups, tie)
    for lag in filter(None, (lag_named(use.name) for draft in drafts for use in draft.uses)):
        shared: list[Axis] = [("labels", lag.name), ("labels", lag.source)]
        groups = merged(groups, shared) if any(shared[0] in group for group in groups) else groups

    categories = {("entries", draft.about.name) for draft in drafts if _counts_categories(names, draft)}
    taken = {each.name for draft in drafts for each in (draft.about, *draft.uses)}
    sizes: dict[Axis, Symbol] = {}
    for group in sorted(filter(None, groups), key=lambda group: _precedence(group, latent)):
        is_count = any(axis[0] != "entries" or axis in categories for axis in group)
        letter = fresh_name(COUNT_LETTERS if is_count else WIDTH_LETTERS, taken)
        sizes |= dict.fromkeys(group, symbol(letter))
        taken.add(letter)
    return sizes


def merged(groups: list[list[Axis]], tie: list[Axis]) -> list[list[Axis]]:
    """With all the groups that the tie touches made one, in the place of the first."""
    touched = [group for group in groups if not set(group).isdisjoint(tie)]
    whole = [*(axis for group in touched for axis in group), *tie]
    place = groups.index(touched[0]) if touched else len(groups)
    return [*groups[:place], whole, *(group for group in groups[place:] if group not in touched)]


def _precedence(group: list[Axis], latent: Collection[str]) -> tuple[bool, bool]:
    """K goes to the components of a mixture, or else to the labels that pick arrays."""
    is_latent = any(("labels", name) in group for name in latent)
    return not is_latent, not any(kind == "stack" for kind, _ in group)


def _ties(names: Names, draft: Draft, multiplied: list[Mention]) -> Iterator[list[Axis]]:
    """The axes that one statement makes equally long. Vectors that are `multiplied` together leave only a number."""
    everything = [each for each in (draft.about, *draft.uses) if names.ranks.get(each.name)]
    arrays = [each for each in everything if each.name not in names.columns]
    is_whole = describes_arrays(draft)

    def indexed_axis(found: Mention) -> Axis:
        is_stack = found.name in names.by_label and (is_whole or found.letter is None or found.entry is not None)
        return ("stack" if is_stack else "entries", found.name)

    for found in arrays:
        if found.index is not None and found.letter is None and (label := mention(found.index, draft.indices)):
            yield [indexed_axis(found), ("labels", label.name)]
    for letter in draft.indices:
        yield [indexed_axis(found) for found in arrays if found.letter == letter]
    if entry := draft.about.entry:
        yield [("entries", found.name) for found in everything if entry in (found.entry, found.letter)]
    if is_whole:
        whole = [each for each in everything if each not in arrays or each.index is None or each.name in names.by_label]
        own: list[Axis] = [
            ("entries", each.name) for each in whole if not any(each.node is other.node for other in multiplied)
        ]
        is_labelled = any(call.family and call.family.labelled for call in draft.call.walk())
        yield [*own, ("labels" if is_labelled else "entries", draft.about.name)]


def describes_arrays(draft: Draft) -> bool:
    """Whether the statement's law is about a whole array, or takes one."""
    return any(parameter.rank for call in draft.call.walk() for parameter, _ in call.slots())


def _counts_categories(names: Names, draft: Draft) -> bool:
    """Whether the subject's entries are counts or proportions, and its parameters belong to no label."""
    families = [call.family for call in draft.call.walk() if call.family]
    is_composition = any(family.simplex or any(each.simplex for each in family.parameters) for family in families)
    return is_composition and not any(each.name in names.by_label for each in (draft.about, *draft.uses))
