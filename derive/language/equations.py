"""The equations of a model: a definition such as log μᵢ = a + b xᵢ, or a response with its additive error."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from lark import Tree

from derive import families, limits
from derive.language.calls import Call
from derive.language.names import Mention, mention, mentions
from derive.language.source import Source, tokens_of
from derive.language.syntax import factors_of, kind, operands, require_shallow, spelt
from derive.language.trees import call_node, group_node, infix_node, name_node, number_node, term_node, with_mentions
from derive.language.words import INDICES

# A left side, with • for its name and without brackets, and the function that undoes it.
_LINKS = {
    "•": "",
    **dict.fromkeys(("log•", "ln•"), "exp"),
    **dict.fromkeys(("logit•", "log•/1-•", "ln•/1-•", "logfrac•1-•", "lnfrac•1-•"), "logistic"),
    **dict.fromkeys(("probit•", "Phi^-1•"), "Phi"),
    "•^2": "sqrt",
}
_POWERS_OF_SCALE = {"var": 2, "sd": 1, "scale": 1, "precision": -2, "rate": -1, "cov": 2}

Key = tuple[str, str | None]


def key_of(found: Mention) -> Key:
    """λᵢ = λ tᵢ defines λᵢ, and leaves λ as it is."""
    return found.name, None if found.index is None else spelt(found.index)


def keys_in(nodes: Iterable[Tree]) -> set[Key]:
    return {key_of(found) for node in nodes for found in mentions(node, INDICES)}


@dataclass(frozen=True)
class Equation:
    """`about` is `value`, once the equation is solved for it."""

    node: Tree
    about: Mention
    value: Tree


def solved(source: Source, node: Tree) -> Equation:
    left, right = operands(node)
    if kind(left) == "sum" and left.children[-2] == "+" and mention(operands(left)[-1]):  # p₁ + p₂ + p₃ = 1
        left, right = operands(left)[-1], infix_node(right, "-", Tree("sum", left.children[:-2]))
    found = list(mentions(left, INDICES))[-1:]
    shape = with_mentions(left, lambda each: name_node("•", left) if key_of(each) == key_of(*found) else None)
    link = _LINKS.get(spelt(shape).replace("(", "").replace(")", ""))
    if link is None:
        message = "the left side of '=' is a name, its log, logit, probit or square, or a density such as f(x | theta)"
        raise source.error(message, left)
    return Equation(node, found[0], call_node(link, [right], node) if link else right)


class Definitions:
    """Each is put in place of its name, so that the rest of the model is read as if it had been typed in full."""

    def __init__(self, source: Source, equations: Iterable[Equation]) -> None:
        self.source = source
        self.equations: dict[Key, Equation] = {}
        self._values: dict[Key, Tree | None] = {}  # None while it is being expanded
        for equation in equations:
            if self.equations.setdefault(key_of(equation.about), equation) is not equation:
                raise source.error(f"'{equation.about.name}' is already defined", equation.node)

    def expanded(self, node: Tree) -> Tree:
        if not self.equations:
            return node
        whole = with_mentions(node, self._value)
        limits.require_within(len(tokens_of(whole)), limits.CHARACTERS, "symbols once the definitions are put in")
        require_shallow(whole)
        return whole

    def _value(self, found: Mention) -> Tree | None:
        if (key := key_of(found)) not in self.equations:
            return None
        if key not in self._values:
            limits.require_within([*self._values.values()].count(None), limits.NESTING, "levels of nesting")
            self._values[key] = None
            self._values[key] = self.expanded(self.equations[key].value)
        if (value := self._values[key]) is None:
            raise self.source.error(f"'{found.name}' is defined in terms of itself", found.node)
        return group_node("{", [value], found.node)


def with_error(source: Source, response: Equation, laws: dict[Key, Call]) -> tuple[Key, Call]:
    """The error of y = m + c·e, and the law of y, which is the error's moved by m and stretched by c."""
    for key, location, scale in _error_terms(response, laws):
        return key, _moved(source, laws[key], location, scale)
    name = response.about.name
    hint = f"if {name} is data, add an error with a law of its own, as in {name} = mu + e; e ~ Normal(0, sigma^2)"
    raise source.error(f"no other statement uses '{source.quote(response.about.node)}'; {hint}", response.node)


def _error_terms(response: Equation, laws: dict[Key, Call]) -> Iterator[tuple[Key, Tree, Tree | None]]:
    """From the last term back, each added factor that has a law and the response's index."""
    right = operands(response.node)[1]
    terms = right.children if kind(right) == "sum" else [right]
    for place, term in reversed(list(enumerate(terms))):
        factors = factors_of(term) if isinstance(term, Tree) and terms[place - 1 : place] != ["-"] else []
        for position, factor in reversed(list(enumerate(factors))):
            found = mention(factor) if isinstance(factor, Tree) and factors[position - 1] != "/" else None
            if not found or key_of(found) not in laws or key_of(found)[1] not in (key_of(response.about)[1], "i"):
                continue
            location = Tree("sum", [*terms[:place], number_node(0, term), *terms[place + 1 :]])
            others = [*factors[:position], *factors[position + 1 :]]
            if key_of(found) not in keys_in([location, term_node(others, term)]):
                yield key_of(found), location, term_node(others, term) if others else None


def _moved(source: Source, error: Call, location: Tree, scale: Tree | None) -> Call:
    if error.form == "Mixture":
        return replace(error, inner=tuple(_moved(source, each, location, scale) for each in error.inner))
    if error.family is None or error.family.labelled or error.family.simplex:
        raise source.error("an error needs a named distribution; or else give the response's own density", error.node)
    family = error.family if families.locations(error.family) else families.shifted(error.family)
    centres, arguments = families.locations(family), dict(error.arguments)
    if scale is not None:
        arguments = _stretched(source, error, centres, scale)
    for keyword in centres:
        is_centred = spelt(arguments.get(keyword, number_node(0, location))) == "0"
        arguments[keyword] = location if is_centred else infix_node(location, "+", arguments[keyword])
    return replace(error, family=family, arguments=arguments)


def _stretched(source: Source, error: Call, centres: tuple[str, ...], scale: Tree) -> dict[str, Tree]:
    powers = {key: 1 if key in centres else _POWERS_OF_SCALE.get(key, 0) for key in error.arguments}
    if not any(power for key, power in powers.items() if key not in centres) and len(centres) < 2:
        raise source.error("to multiply this error, give its law a scale", error.node)

    def stretched(argument: Tree, power: int) -> Tree:
        factor = scale if abs(power) == 1 else infix_node(scale, "^", number_node(2, scale))
        is_kept = not power or spelt(argument) == "0"
        return argument if is_kept else infix_node(argument, "*" if power > 0 else "/", factor)

    return {key: stretched(argument, powers[key]) for key, argument in error.arguments.items()}
