"""Functions that are written with scripts or a bar: ψ′(a), I₀(κ), N(xᵢ | μ, σ²), 𝟙[x ≤ θ] and Cⁿₖ."""

from collections.abc import Sequence

import sympy as sp
from lark import Tree
from sympy import Expr, S

from derive import families
from derive.expressions import PhiInverse
from derive.families import Family
from derive.language import arithmetic, functions
from derive.language.arithmetic import Undefined
from derive.language.conditions import condition, indicator
from derive.language.laws import is_square
from derive.language.names import BRACKETS
from derive.language.reach import ReachReader
from derive.language.source import Node, tokens_of
from derive.language.supports import read_inequalities
from derive.language.syntax import (
    head,
    items,
    kind,
    name_of,
    scripts,
    separators,
    sides_of_bar,
    spelt,
    starts_with_bracket,
    unprimed,
    unwrapped,
)
from derive.language.tokens import token

PROBABILITIES = ("P", "Pr", "p", "f", "pi", "g", "h", "m")
_INDICATORS = ("indicator", "I", "1", "ind", "chi")
_EQUATES = ("=", "∝", "\\propto")
_PRIMED = {"zeta": "zeta", "Gamma": "Gamma", "sigma": "logistic"}
_SHORTEST_FAMILY = 3  # letters


class SpecialReader(ReachReader):
    left_side: list[Node] = []  # noqa: RUF012

    def _special(self, rest: list[Node]) -> tuple[str, Tree | None, Tree | None, int] | None:
        """A function whose letter carries a script or primes, and is followed by its arguments."""
        core, primes = unprimed(rest[0])
        core, lower, upper = scripts(core)
        name = name_of(core)
        if not starts_with_bracket(rest[1:], "(") or name is None or self.has_name(spelt(rest[0]).rstrip("'")):
            return None
        if name == "I" and lower is not None and _is_interval(lower):
            return None
        is_information = (
            name == "I" and lower is not None and spelt(lower) in ("n", "N", *("1" * (rest == self.left_side)))
        )
        if (
            (name in ("psi", *_PRIMED) and primes)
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
        if name in _PRIMED:
            point = sp.Dummy("s", real=True)
            return functions.apply(_PRIMED[name], [point]).diff(point, min(primes, 4)).subs(point, arguments[0])
        if name == "Phi":
            return PhiInverse(*arguments)
        return functions.apply({"psi": "polygamma", "I": "besseli", "K": "besselk"}[name], [script, *arguments])

    def _density(self, rest: list[Node]) -> tuple[Family, Tree, list[Tree]] | None:
        """A family, a point, and arguments after a bar. In p(θ) = Beta(a, b) the point is understood."""
        parts = rest[0].children if isinstance(rest[0], Tree) and kind(rest[0]) == "call" else rest[:2]
        if not starts_with_bracket(parts[1:], "(") or (family := family_called(spelt(parts[0]))) is None:
            return None
        point, arguments = sides_of_bar(parts[1])
        is_function = self.source.quote(parts[0]).lstrip("\\") in functions.BARE_FUNCTIONS  # exp(…), unlike Exp(…)
        if not arguments and self.is_step and not is_function and self._is_right_side(parts):
            point, arguments = sides_of_bar(self.left_side[1])[0][:1], point
        is_whole = len(point) == 1 and len(arguments) == len(family.parameters)
        is_taken = self.vocabulary.is_parameter(self.vocabulary.get(spelt(parts[0])) or S.One)
        return (family, point[0], arguments) if is_whole and not (family.rank or is_taken) else None

    def _take_density(self, rest: list[Node]) -> Expr | None:
        if (found := self._density(rest)) is None:
            return None
        family, point, arguments = found
        values = [arithmetic.scalar(self.read(node)) for node in arguments]
        for place, (parameter, argument) in enumerate(zip(family.parameters, arguments, strict=True)):
            is_doubtful = parameter.ambiguous and not is_square(argument)
            if parameter.rank or (is_doubtful and not self.is_step):
                raise Undefined(f"the {parameter.keyword} is ambiguous here; write this density out")
            if is_doubtful:
                values[place] = self.choose("spread", [values[place], values[place] ** 2])
        del rest[: 1 if kind(rest[0]) == "call" else 2]
        return family.density(arithmetic.scalar(self.read(point)), *values)

    def _is_right_side(self, parts: Sequence[Node]) -> bool:
        """Whether these are all of a side, and the left side is a probability."""
        first, *_, last = tokens_of(*parts)
        before, after = self.source.text[: first.start_pos].rstrip(), self.source.text[last.end_pos :].lstrip()
        is_applied = starts_with_bracket(self.left_side[1:], "(")
        is_probability = is_applied and name_of(scripts(self.left_side[0])[0]) in PROBABILITIES
        return is_probability and before.endswith(_EQUATES) and (not after or after.startswith(_EQUATES))

    def _starts_indicator(self, rest: list[Node]) -> bool:
        sign = spelt(scripts(rest[0])[0])
        has_condition = any(leaf.type == "RELATION" for leaf in tokens_of(*rest[:2]))
        return sign == "indicator" or (sign in _INDICATORS and has_condition and not self.has_name(sign))

    def _take_indicator(self, rest: list[Node]) -> Expr | None:
        """The sign before a condition's bracket, which reads as the indicator by itself, or before a set's."""
        core, lower, _ = scripts(rest[0])
        if spelt(core) not in _INDICATORS or self.has_name(spelt(core)):
            return None
        argument = rest[1] if starts_with_bracket(rest[1:], BRACKETS) else None
        if lower is not None and kind(unwrapped(lower, BRACKETS)) == "relation":
            is_applied = argument is not None and all(each in tokens_of(lower) for each in tokens_of(argument)[1:-1])
            del rest[: 1 + is_applied]
            return self.read(lower)
        if argument is None or not items(argument):
            return None
        if lower is not None and _is_interval(lower):
            del rest[:2]
            belongs = [items(argument)[0], token("RELATION", "∈", tokens_of(core)[0]), unwrapped(lower, "{")]
            return indicator(sp.And(*read_inequalities(self, Tree("relation", belongs))))
        if lower is None and any(leaf.type == "RELATION" for leaf in tokens_of(argument)):
            del rest[:2]
            return indicator(condition(self, argument))  # type: ignore[arg-type]
        return None

    def _take_combination(self, rest: list[Node]) -> Expr | None:
        """C with two scripts, in either order, or a column of two numbers that multiplies numbers."""
        core, lower, upper = scripts(rest[0])
        if name_of(core) == "C" and lower is not None and upper is not None and not self.has_name("C"):
            pair = self.choose("combination", [[lower, upper], [upper, lower]])
        elif rest[1:] and starts_with_bracket(rest, "matrix") and not self.vocabulary.dimensions:
            pair = items(rest[0])
            if len(pair) != 2 or separators(rest[0]) != ["\\\\"] or starts_with_bracket(rest[1:], "matrix"):
                return None
        else:
            return None
        del rest[0]
        return functions.apply("binomial", [self.read(each) for each in pair])


def family_called(name: str) -> Family | None:
    """By hand a family's name is cut short at any place, as in Poiss or Multin."""
    begun = [each for each in families.CATALOGUE if len(name) >= _SHORTEST_FAMILY and each.name.startswith(name)]
    return families.find(name) or (begun[0] if len(begun) == 1 else None)


def _is_interval(script: Tree) -> bool:
    group = unwrapped(script, "{")
    return kind(group) == "group" and head(group) in "([" and len(items(group)) == 2
