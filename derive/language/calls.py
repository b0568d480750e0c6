"""The law that the right side of `~` names, with its arguments matched to keywords."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from lark import Tree

from derive import families
from derive.families import Family, Parameter
from derive.language.listings import joined_listings
from derive.language.names import mention, mentions
from derive.language.source import Node, Source, suggestion
from derive.language.syntax import (
    application,
    factors_of,
    head,
    items,
    kind,
    name_of,
    numerator,
    operands,
    relations_of,
    scripts,
    separators,
    signs,
    spelt,
    unwrapped,
)
from derive.language.trees import group_node, infix_node, term_node

# The forms that are not families, with their keywords in positional order.
_FORMS = {
    "density": ("density",),
    "pmf": ("mass",),
    "cdf": ("cdf",),
    "survival": ("survival",),
    "Truncated": ("base", "lower", "upper"),
    "Censored": ("base", "event", "side", "upper"),
    "Mixture": ("weights", "components"),
    "Flat": (),
    "Jeffreys": (),
}
_FORM_NAMES = {name.casefold(): name for name in _FORMS} | {"pdf": "density"}
TYPED_FORMS = ("density", "pmf", "cdf", "survival")


@dataclass(frozen=True)
class Call:
    """A law as it was typed, with each argument under its keyword. `positional` lists those typed without it."""

    node: Tree
    form: str
    family: Family | None
    arguments: dict[str, Tree]
    positional: tuple[str, ...] = ()
    support: tuple[Tree, ...] = ()
    inner: tuple["Call", ...] = ()

    def walk(self) -> Iterator["Call"]:
        yield self
        for call in self.inner:
            yield from call.walk()

    def slots(self) -> Iterator[tuple[Parameter, Tree]]:
        """Each of the family's parameters that was given, with its argument."""
        for parameter in self.family.parameters if self.family else ():
            yield from ((parameter, self.arguments[key]) for key in keywords_of(parameter) if key in self.arguments)

    def expressions(self) -> Iterator[Tree]:
        """Every argument that is not itself a law, in reading order."""
        for keyword, node in self.arguments.items():
            if keyword in ("base", "components"):
                yield from (expression for call in self.inner for expression in call.expressions())
            elif keyword != "side":
                yield node
        yield from self.support

    def with_expressions(self, change: Callable[[Tree], Tree]) -> "Call":
        arguments = {
            key: node if key in ("base", "components", "side") else change(node) for key, node in self.arguments.items()
        }
        inner = tuple(call.with_expressions(change) for call in self.inner)
        return replace(self, arguments=arguments, support=tuple(map(change, self.support)), inner=inner)


def keywords_of(parameter: Parameter) -> tuple[str, ...]:
    return (parameter.keyword, *parameter.alternatives)


def bind(source: Source, node: Tree) -> Call:
    """Find the law that a node names, and match its arguments to keywords."""
    if kind(node) == "sum":
        return _mixture(source, node)
    name, typed = _named(source, node)
    form, family = _FORM_NAMES.get(name.casefold(), ""), _family(name, typed)
    if form in TYPED_FORMS:
        if not typed:
            raise source.error(f"{form}(…) needs a formula, as in {form}(theta*(1-theta)^x, x >= 0)", node)
        formula, conditions = _without_indicators(typed[0])
        return Call(node, form, None, {form: formula}, support=(*conditions, *joined_listings(typed[1:])))
    if form:
        arguments, _ = _match(source, form, typed, [(keyword,) for keyword in _FORMS[form]])
        inner = tuple(bind(source, law) for law in _inner_laws(source, node, form, arguments))
        return Call(node, form, None, arguments, inner=inner)
    if family is None:
        choices = [*_FORMS, *(name for known in families.CATALOGUE for name in (known.name, *known.aliases))]
        hint = suggestion(name, choices) or "; `derive distributions` lists them, and density(…) takes your own"
        raise source.error(f"unknown distribution '{name}'{hint}", node.children[0])
    typed = _with_one_list(typed, family)
    arguments, positional = _match(source, family.name, typed, [keywords_of(each) for each in family.parameters])
    for keyword in (each.keyword for each in family.parameters if each.ambiguous and each.keyword in positional):
        if (named := mention(unwrapped(arguments[keyword]))) and named.name.partition("_")[0] == "sigma":
            arguments["sd"] = arguments.pop(keyword)
    return Call(node, "", family, arguments, positional)


def _named(source: Source, node: Tree) -> tuple[str, list[Tree]]:
    if applied := application(factors_of(node)):
        return applied[0], items(applied[1])
    if name := name_of(node):
        return name, []
    raise source.error("expected a distribution, such as Normal(mu, sigma^2) or density(…)", node)


def _family(name: str, typed: list[Tree]) -> Family | None:
    """N(μ, Σ), N(μ, σ²I) and Nₚ(…) are laws of vectors."""
    family = families.find(name)
    if family is None:
        return families.OF_VECTORS.get(families.find(name.rpartition("_")[0]))
    return families.OF_VECTORS.get(family, family) if any(map(_is_covariance, typed[1:])) else family


def _with_one_list(typed: list[Tree], family: Family) -> list[Tree]:
    """A last argument that is a vector may be spread out, as in Dirichlet(1, 1, 1)."""
    last = len(family.parameters) - 1
    entries = typed[last:]
    if family.parameters[last].rank != 1 or len(entries) < 2 or any(map(relations_of, entries)):
        return typed
    return [*typed[:last], group_node("[", entries, entries[0])]


def _is_covariance(argument: Tree) -> bool:
    if relations_of(argument):
        return spelt(operands(argument)[0]) == "cov"
    letters = {each.name.partition("_")[0] for each in mentions(argument, ())}
    return bool(letters & {"Sigma", "Lambda"}) or any(map(is_identity, numerator(argument) or [argument]))


def is_identity(node: Tree) -> bool:
    """I, or Iₙ."""
    return (found := mention(node, ())) is not None and found.name.partition("_")[0] == "I"


def _mixture(source: Source, node: Tree) -> Call:
    """p N(0, 1) + (1 − p) N(μ, 1). In each term the last law is the component, and the rest is its weight."""
    weights, laws = [], []
    for term in operands(node):
        factors = factors_of(term)
        spans = [(end - width, end) for end in range(len(factors), 0, -1) for width in (1, 2) if width <= end]
        start, end = next((span for span in spans if _is_law(factors[slice(*span)])), (0, 0))
        if start == end or "-" in signs(node):
            raise source.error("a mixture is a sum of weights times laws, as in p*N(0, 1) + (1-p)*N(mu, 1)", term)
        weights.append(term_node([*factors[:start], *factors[end:]], term))
        laws.append(term_node(factors[start:end], term))
    arguments = {"weights": group_node("[", weights, node), "components": group_node("[", laws, node)}
    return Call(node, "Mixture", None, arguments, inner=tuple(bind(source, law) for law in laws))


def _is_law(factors: list[Node]) -> bool:
    applied = application(factors)
    return applied is not None and (applied[0].casefold() in _FORM_NAMES or families.find(applied[0]) is not None)


def _without_indicators(formula: Tree) -> tuple[Tree, list[Tree]]:
    """A last factor I(0 < x < 1), 1[x > 0] or I₍₀,₁₎(x) says where the density holds."""
    factors = factors_of(formula)
    for width in (2, 1):
        is_divisor = factors[-width - 1 : -width] == ["/"]
        if len(factors) >= width and not is_divisor and (conditions := _indicated(factors[-width:])):
            rest, others = _without_indicators(term_node(factors[:-width], formula))
            return rest, [*others, *conditions]
    return formula, []


def _indicated(factors: list[Node]) -> list[Tree]:
    first, *after = operands(factors[0]) if kind(factors[0]) == "index" else factors
    letter, lower, _ = scripts(first)
    if spelt(letter) not in ("I", "1", "indicator") or any(kind(each) != "group" for each in after):
        return []
    if lower is not None and after:
        interval = unwrapped(lower, "{")
        is_interval = kind(interval) == "group" and head(interval) in "([" and len(items(after[0])) == 1
        return [infix_node(items(after[0])[0], "∈", interval)] if is_interval else []
    listed = [unwrapped(item, "({[\\{") for group in (lower, *after) if group is not None for item in items(group)]
    return listed if all(relations_of(item) and "=" not in relations_of(item) for item in listed) else []


def _match(
    source: Source, name: str, typed: list[Tree], slots: Sequence[tuple[str, ...]]
) -> tuple[dict[str, Tree], tuple[str, ...]]:
    signature = f"{name}({', '.join('|'.join(slot) for slot in slots)})"
    arguments: dict[str, Tree] = {}
    positional: list[str] = []
    for position, node in enumerate(typed):
        if kind(node) == "relation" and signs(node) == ["="] and len(operands(node)) == 2:
            keyword, value = spelt(operands(node)[0]), operands(node)[1]
        elif position >= len(slots):
            raise source.error(f"too many arguments for {signature}", node)
        elif position > len(positional):
            raise source.error(f"after one keyword, every argument needs its own: {signature}", node)
        else:
            keyword, value = slots[position][0], node
            positional.append(keyword)
        slot = next((slot for slot in slots if keyword in slot), None)
        if slot is None:
            hint = suggestion(keyword, (key for slot in slots for key in slot))
            raise source.error(f"{signature} has no argument '{keyword}'{hint}", node.children[0])
        if any(key in arguments for key in slot):
            raise source.error(f"{signature} is given its {'|'.join(slot)} twice", node)
        arguments[keyword] = _as_list(value)
    return arguments, tuple(positional)


def _as_list(argument: Tree) -> Tree:
    """Books write a list in round brackets too."""
    is_list = kind(argument) == "group" and signs(argument) == ["(", ")"] and set(separators(argument)) == {","}
    return group_node("[", items(argument), argument) if is_list else argument


def _inner_laws(source: Source, node: Tree, form: str, arguments: dict[str, Tree]) -> list[Tree]:
    if form == "Mixture":
        lists = [arguments.get(key) for key in _FORMS[form]]
        lengths = {len(items(each)) if each and kind(each) == "group" else 0 for each in lists}
        if len(lengths) > 1 or min(lengths) < 2:
            example = "Mixture([w, 1 - w], [Constant(0), Poisson(lambda)])"
            raise source.error(f"a mixture takes a list of weights and a list of as many laws: {example}", node)
        return items(arguments["components"])
    if "base" in _FORMS[form] and "base" not in arguments:
        raise source.error(f"{form}(…) needs a distribution as its first argument", node)
    return [arguments["base"]] if "base" in arguments else []
