"""The customary notation of a derivation: L(p), log π(p | x), ℓ′(p), ψ′(a), I₀(κ), N(xᵢ | μ, σ²)."""

import sympy as sp
from lark import Tree
from sympy import Basic, Expr, S

from derive import families
from derive.expressions import Hat, PhiInverse, Quantity, Slope, Statistic, Total, varies
from derive.language import arithmetic, functions
from derive.language.arithmetic import Undefined
from derive.language.laws import is_square
from derive.language.slopes import SlopeReader
from derive.language.source import Node, tokens_of
from derive.language.syntax import (
    factors_of,
    head,
    items,
    kind,
    name_of,
    operands,
    scripts,
    separators,
    spelt,
    starts_with_bracket,
    unwrapped,
)

_STAND_ALONE = {
    **dict.fromkeys(("L", "lik", "likelihood"), "likelihood"),
    **dict.fromkeys(("l", "ell", "ll", "LL", "loglik"), "loglik"),
    "Q": "expected",
    **{word: word for word in ("prior", "posterior", "logprior", "logposterior")},
}
_OF_PARAMETERS = {"I": "fisher", "S": "score", "U": "score", "s": "score", "score": "score"}
_PROBABILITIES = ("P", "Pr", "p", "f", "pi", "g", "h", "m")
_MOMENTS = {"E": "mean", "Var": "variance", "Bias": "bias"}
_DATA = ("D", "data", "...")
_LOGS = {"likelihood": "loglik", "prior": "logprior", "posterior": "logposterior"}
NOTATION = frozenset({*_STAND_ALONE, *_OF_PARAMETERS, *_PROBABILITIES, *_MOMENTS, "arg"})


class FormulaReader(SlopeReader):
    left_side: list[Node] = []  # noqa: RUF012
    is_about_one_row = False  # as f(x; θ) is, if its formula holds x outside any sum

    def expression(self, node: Tree) -> Expr:
        return super().expression(node).replace(sp.log, _logarithm)

    def read(self, node: Tree) -> Expr:
        if self._is_quantity([node]):
            return self.product([node])
        return super().read(node)

    def starts_function(self, rest: list[Node]) -> bool:
        return super().starts_function(rest) or self._is_applied(rest) or self._is_raised(rest)

    def _is_applied(self, rest: list[Node]) -> bool:
        return self._is_quantity(rest) or self._special(rest) is not None

    def _is_raised(self, rest: list[Node]) -> bool:
        """In I₁(κ)² the power is on the function's value, not on its bracket."""
        argument = operands(rest[1])[:1] if rest[1:] and isinstance(rest[1], Tree) and kind(rest[1]) == "power" else []
        return starts_with_bracket(list(argument), "(") and self._is_applied([rest[0], *argument])

    def _take_raised(self, rest: list[Node]) -> Expr | None:
        if not self._is_raised(rest):
            return None
        function, (argument, exponent) = rest.pop(0), operands(rest.pop(0))
        return arithmetic.power(self.product([function, argument]), self.read(exponent))

    def take_factor(self, rest: list[Node]) -> Expr:
        first = rest[0]
        assert isinstance(first, Tree)
        for take in (
            self._take_raised,
            self._take_density,
            self._take_special,
            self._take_quantity,
            self._take_indicator,
            self._take_argmax,
        ):
            if (value := self.located([first], take, rest)) is not None:
                return value
        return super().take_factor(rest)

    def _special(self, rest: list[Node]) -> tuple[str, Tree | None, Tree | None, int] | None:
        """A function whose letter carries a script or primes, and is followed by its arguments."""
        core, primes = _unprimed(rest[0])
        core, lower, upper = scripts(core)
        name = name_of(core)
        if not starts_with_bracket(rest[1:], "(") or name is None or self.has_name(spelt(rest[0]).rstrip("'")):
            return None
        is_information = (
            name == "I" and lower is not None and spelt(lower) in ("n", "N", *("1" * (rest == self.left_side)))
        )
        if (
            (name in ("psi", "zeta", "Gamma") and primes)
            or (name == "psi" and (lower or upper) and not self.has_name(name))
            or (name == "Phi" and upper is not None and spelt(upper).strip("()") == "-1")
            or (name in ("I", "K") and lower is not None and upper is None and not is_information)
        ):
            return name, lower, upper, primes
        return None

    def _take_special(self, rest: list[Node]) -> Expr | None:
        if (found := self._special(rest)) is None:
            return None
        name, lower, upper, primes = found
        arguments = [arithmetic.scalar(self.read(item)) for item in items(rest[1])]
        del rest[:2]
        script = S(primes) if primes else arithmetic.scalar(self.read(lower or upper))  # type: ignore[arg-type]
        if name == "I" and len(arguments) == 2:
            return sp.betainc_regularized(*arguments, 0, script)
        if len(arguments) != 1:
            raise Undefined(f"{name} takes one argument")
        if name in ("zeta", "Gamma"):
            point = sp.Dummy("s", real=True)
            return functions.apply(name, [point]).diff(point, min(primes, 4)).subs(point, arguments[0])
        if name == "Phi":
            return PhiInverse(*arguments)
        return functions.apply({"psi": "polygamma", "I": "besseli", "K": "besselk"}[name], [script, *arguments])

    def _is_quantity(self, rest: list[Node]) -> bool:
        core, lower, upper = scripts(_unprimed(rest[0])[0])
        name = name_of(core)
        if isinstance(self.vocabulary.get(name or ""), Quantity):
            return lower is None and upper is None
        if name not in NOTATION or upper is not None or self.is_bound(name) or self._special(rest):
            return False
        is_taken = self.has_name(name) or (lower is not None and self.has_name(f"{name}_{spelt(lower)}"))
        if not starts_with_bracket(rest[1:], "([" if name in _MOMENTS else "("):
            return name in _STAND_ALONE and not is_taken
        group = rest[1]
        if name == "I" and any(leaf.type == "RELATION" for leaf in tokens_of(group)):
            return False
        if {"given", ";"} & set(separators(group)) or (name in (*_STAND_ALONE, *_MOMENTS) and not is_taken):
            return True
        is_plain = bool(items(group)) and all(self._is_data(item) or self._is_variable(item) for item in items(group))
        if name in _OF_PARAMETERS and all(map(self._is_data, items(group))):  # S(t) is not a score
            return False
        if name == "pi" and self.source.text[: tokens_of(core)[0].start_pos].rstrip()[-1:].isdigit():
            return False
        # A model's own letter is a factor, as in s(x), unless it opens the line and is not merely repeated.
        return is_plain and (not is_taken or (name in "LIQ" and rest == self.left_side[-2:]))

    def own_function(self, node: Tree, value: Basic) -> Quantity | None:
        """The J(θ) of `J(θ) = value`. No prior holds data, and no score is a sum of squares."""
        letter, *rest = factors_of(node)
        name, is_squares = name_of(letter) or "", isinstance(value, Total) and value.term.is_Pow
        is_free = (
            name not in NOTATION or (name in ("f", "g", "h") and value.has(Statistic)) or (name == "S" and is_squares)
        )
        if not is_free or len(name) != 1 or self.has_name(name) or len(rest) != 1 or not starts_with_bracket(rest, "("):
            return None
        return Quantity(name, *map(self.read, items(rest[0]))) if all(map(self._is_variable, items(rest[0]))) else None

    def _is_data(self, node: Tree) -> bool:
        node = operands(node)[0] if kind(node) == "relation" else node
        name = name_of(scripts(unwrapped(node))[0]) or ""
        value = self.vocabulary.get(spelt(node)) or self.vocabulary.get(name)
        return name in _DATA if value is None else varies(value)

    def _is_variable(self, node: Tree) -> bool:
        """A parameter or a simple function of one, perhaps with a hat: not a sum such as 1 − p."""
        leaves = tokens_of(node)
        names = {
            part
            for parameter in self.vocabulary.model.parameters
            for part in (parameter.name, parameter.name.partition("_")[0], parameter.name.rstrip("0123456789"))
        }
        return any(leaf in names for leaf in leaves) and not any(leaf.type in ("SIGN", "RELATION") for leaf in leaves)

    def _take_quantity(self, rest: list[Node]) -> Expr | None:
        if not self._is_quantity(rest):
            return None
        letter, primes = _unprimed(rest.pop(0))
        core, lower, _ = scripts(letter)
        name = name_of(core) or ""
        group = rest.pop(0) if starts_with_bracket(rest, "([" if name in _MOMENTS else "(") else None
        before, after = _sides_of_bar(group) if isinstance(group, Tree) else ([], [])
        if name in _MOMENTS:
            given_data = any(map(self._is_data, after))
            return Quantity("post" * given_data + _MOMENTS[name], *map(self.read, before))
        if isinstance(own := self.vocabulary.get(name), Quantity):
            quantity = Quantity(name, *(self._arguments(before) or own.at))
        elif name in _PROBABILITIES:
            quantity = self._probability(before, after)
        else:
            at = self._arguments(before) or self._arguments(after)
            quantity = Quantity(_STAND_ALONE.get(name) or _OF_PARAMETERS[name], *at)
        if quantity.role == "score":
            quantity, primes = (
                Quantity("logposterior" if self.vocabulary.model.priors else "loglik", *quantity.at),
                primes + 1,
            )
        if primes:
            return Slope(quantity, *[self._sole_variable(quantity)] * primes)
        per_row = quantity.role == "fisher" and lower is not None and spelt(lower) == "1"
        return quantity / self.vocabulary.sample_sizes[0] if per_row else quantity

    def _arguments(self, nodes: list[Tree]) -> list[Basic]:
        return [self.read(node) for node in nodes if not self._is_data(node)]

    def _probability(self, before: list[Tree], after: list[Tree]) -> Quantity:
        if all(map(self._is_data, before)):
            observed = [operands(node)[-1] if kind(node) == "relation" else node for node in before]
            is_indexed = any(spelt(node).endswith(("_i", "[i]")) for node in observed)
            if self.scopes or is_indexed or (len(before) == 1 and (observed != before or self.is_about_one_row)):
                return Quantity("density", *map(self.read, observed), *self._arguments(after))
            return Quantity("likelihood", *self._arguments(after)) if self._arguments(after) else Quantity("evidence")
        at = self._arguments(before)
        if not any(map(self.vocabulary.is_parameter, at)):
            return Quantity("predictive", *at)
        return Quantity("posterior" if any(map(self._is_data, after)) else "prior", *at)

    def _sole_variable(self, quantity: Quantity) -> Basic:
        at = quantity.at or self.vocabulary.model.parameters
        free = [each for each in at if not each.has(Hat)] or [each.replace(Hat, lambda inner: inner) for each in at]
        is_value = len(free) == 1 and (free[0].is_number or free[0].has(Statistic))
        if is_value and len(self.vocabulary.model.parameters) == 1:
            return self.vocabulary.model.parameters[0]
        if len(free) != 1:
            raise Undefined(f"this could be the derivative in any of {', '.join(map(str, free))}; write ∂ℓ/∂{free[0]}")
        return free[0]

    def _take_density(self, rest: list[Node]) -> Expr | None:
        """A family's density at a point, with its arguments after a bar."""
        parts = rest[0].children if isinstance(rest[0], Tree) and kind(rest[0]) == "call" else rest[:2]
        if not starts_with_bracket(parts[1:], "(") or self.has_name(spelt(parts[0])):
            return None
        family, (point, arguments) = families.find(spelt(parts[0])), _sides_of_bar(parts[1])
        if family is None or family.rank or len(point) != 1 or len(arguments) != len(family.parameters):
            return None
        for parameter, argument in zip(family.parameters, arguments, strict=True):
            if parameter.rank or (parameter.ambiguous and not is_square(argument)):
                raise Undefined(f"the {parameter.keyword} is ambiguous here; write this density out")
        del rest[: 1 if kind(rest[0]) == "call" else 2]
        return family.density(*(arithmetic.scalar(self.read(node)) for node in (*point, *arguments)))

    def _take_indicator(self, rest: list[Node]) -> Expr | None:
        """The sign before a condition's bracket, which reads as the indicator by itself."""
        core, lower, _ = scripts(rest[0])
        if spelt(core) not in ("indicator", "I", "1", "ind") or self.has_name(spelt(core)):
            return None
        if lower is not None and kind(unwrapped(lower, "({[\\{")) == "relation":
            del rest[0]
            return self.read(lower)
        if (
            lower is None
            and starts_with_bracket(rest[1:], "({[\\{")
            and any(leaf.type == "RELATION" for leaf in tokens_of(rest[1]))
        ):
            del rest[0]
            return self.read(rest.pop(0))  # type: ignore[arg-type]
        return None

    def _take_argmax(self, rest: list[Node]) -> Expr | None:
        """`Quantity("argmax", f, *variables)`; a minimum is the maximum of −f."""
        if name_of(rest[0]) != "arg" or len(rest) < 2 or spelt(scripts(rest[1])[0]) not in ("max", "min"):
            return None
        core, lower, _ = scripts(rest[1])
        del rest[:2]
        objective = arithmetic.scalar(self.take_rest(rest)) * (1 if spelt(core) == "max" else -1)
        parameters = self.vocabulary.model.parameters
        over = [each for each in parameters if lower is not None and each.name.partition("_")[0] in tokens_of(lower)]
        return Quantity("argmax", objective, *(over or parameters))


def _logarithm(value: Expr) -> Expr:
    """log L is ℓ."""
    is_named = isinstance(value, Quantity) and value.role in _LOGS
    return Quantity(_LOGS[value.role], *value.at) if is_named else sp.log(value)


def _unprimed(node: Node) -> tuple[Node, int]:
    primes = 0
    while isinstance(node, Tree) and kind(node) == "postfix" and head(node) == "'":
        node, primes = operands(node)[0], primes + 1
    return node, primes


def _sides_of_bar(group: Node) -> tuple[list[Tree], list[Tree]]:
    cut = next((i + 1 for i, sign in enumerate(separators(group)) if sign in ("given", ";")), len(items(group)))
    return items(group)[:cut], items(group)[cut:]
