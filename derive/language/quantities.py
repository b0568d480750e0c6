"""The customary notation of a derivation: L(p), log π(p | x), ℓ′(p), I(θ), E[X], argmax."""

import sympy as sp
from lark import Tree
from sympy import Basic, Expr, S

from derive.algebra.arrays import unhatted
from derive.expressions import DerivativeOf, Hat, Quantity, Statistic
from derive.language import arithmetic
from derive.language.arithmetic import Undefined
from derive.language.mentions import ESTIMATE_TAGS
from derive.language.probabilities import ProbabilityReader
from derive.language.source import Node, tokens_of
from derive.language.specials import PROBABILITIES
from derive.language.syntax import (
    head,
    items,
    kind,
    name_of,
    operands,
    scripts,
    separators,
    sides_of_bar,
    signs,
    spelt,
    starts_with_bracket,
    unprimed,
    unwrapped,
)

_STAND_ALONE = {
    **dict.fromkeys(("L", "lik", "likelihood"), "likelihood"),
    **dict.fromkeys(("l", "ell", "ll", "LL", "loglik"), "loglik"),
    **dict.fromkeys(("NLL", "nll"), "loss"),
    "Q": "expected",
    **{word: word for word in ("prior", "posterior", "logprior", "logposterior")},
}
_OF_PARAMETERS = {"I": "fisher", "S": "score", "U": "score", "s": "score", "score": "score"}
_MOMENTS = {"E": "mean", "Var": "variance", "V": "variance", "Bias": "bias", "MSE": "mse"}
_LOGS = {"likelihood": "loglik", "prior": "logprior", "posterior": "logposterior"}
NOTATION = frozenset({*_STAND_ALONE, *_OF_PARAMETERS, *PROBABILITIES, *_MOMENTS, "arg"})


class Letter(Quantity):
    """An L or ℓ in a derivation. It has its customary role, until the author's own lines give it another."""


class FormulaReader(ProbabilityReader):
    def expression(self, node: Tree) -> Expr:
        return super().expression(node).replace(sp.log, logarithm)

    def read(self, node: Tree) -> Expr:
        if self._is_quantity([node]):
            return self.product([node])
        return super().read(node)

    def read_name(self, node: Tree) -> Expr:
        """Where it is not an argument, a generic θ stands for each parameter in turn."""
        value = super().read_name(node)
        if self.is_step and value is S.Exp1 and self.source.text[signs(node)[0].end_pos :].startswith(("-", "−")):
            raise Undefined("the power of e seems to be lost here; write e^(…)")
        return self.choose("generic", value) if isinstance(value, sp.Tuple) else value

    def read_call(self, node: Tree) -> Expr:
        if self.is_step and head(node) == "var" and self.left_side == [node]:
            return self._moment("variance", *sides_of_bar(operands(node)[0]))
        density = self._take_density([node])
        return super().read_call(node) if density is None else density

    def read_subscript(self, node: Tree) -> Expr:
        """Under a prior, a formula that mentions θ_MLE does not mean the model's own estimate."""
        value, tag = super().read_subscript(node), spelt(operands(node)[1])
        is_mle = tag in ESTIMATE_TAGS and tag.lower().startswith("ml") and bool(self.vocabulary.model.priors)
        is_mentioned = not any(leaf is tokens_of(node)[0] for leaf in tokens_of(*self.left_side))
        return Quantity("mle", value) if is_mle and is_mentioned and self.is_step and not value.is_Matrix else value

    def read_power(self, node: Tree) -> Expr:
        """A superscript may be a tag, as in θ̂ᴹᴸ, or the row of a column, as in x⁽ⁿ⁾."""
        base, exponent = operands(node)
        if spelt(exponent).strip("()") in ESTIMATE_TAGS:
            value = self.read_as("parameter", base)
            return value if value.has(Hat) else self.hat(value)
        row = unwrapped(exponent)
        if kind(base) == "name" and self.is_bound(name_of(row) or "") and spelt(exponent).startswith("("):
            return self.named(base, [row])
        if self.is_step and "l" in tokens_of(exponent) and not (self.has_name("l") or name_of(base) == "e"):
            raise self.unknown("l", exponent)  # a count, since nobody raises to a log-likelihood
        return super().read_power(node)

    def starts_function(self, rest: list[Node]) -> bool:
        is_indicator = self._starts_indicator(rest)
        return super().starts_function(rest) or self._is_applied(rest) or self._is_raised(rest) or is_indicator

    def _is_applied(self, rest: list[Node]) -> bool:
        return self._is_quantity(rest) or self._special(rest) is not None or self._density(rest) is not None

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
            self._take_combination,
            self._take_density,
            self._take_special,
            self._take_quantity,
            self._take_indicator,
            self._take_argmax,
        ):
            if (value := self.located([first], take, rest)) is not None:
                return value
        return super().take_factor(rest)

    def _is_quantity(self, rest: list[Node]) -> bool:
        core, lower, upper = scripts(unprimed(rest[0])[0])
        name = name_of(core)
        if isinstance(self.vocabulary.get(name or ""), Quantity):
            return upper is None
        is_conditional = starts_with_bracket(rest[1:], "(") and "given" in separators(rest[1])
        if (
            name not in NOTATION
            or (upper is not None and not is_conditional)
            or self.is_bound(name)
            or self._special(rest)
        ):
            return False
        is_taken = self.has_name(name) or (lower is not None and self.has_name(f"{name}_{spelt(lower)}"))
        if not starts_with_bracket(rest[1:], _brackets_after(name)):
            return name in _STAND_ALONE and not is_taken
        return self._is_called(name, rest, is_taken)

    def _is_called(self, name: str, rest: list[Node], is_taken: bool) -> bool:
        """Whether the bracket holds the arguments of a quantity. A name `is_taken` if the model or a line has it."""
        core, group = scripts(unprimed(rest[0])[0])[0], rest[1]
        arguments = items(group)
        if name == "I" and any(leaf.type == "RELATION" for leaf in tokens_of(group)):
            return False
        if {"given", ";", ":"} & set(separators(group)) or (name in (*_STAND_ALONE, *_MOMENTS) and not is_taken):
            return True
        if name in ("P", "Pr", "f") and not is_taken and all(spelt(item).isdecimal() for item in arguments):
            return True
        if name == "pi" and self.source.text[: tokens_of(core)[0].start_pos].rstrip()[-1:].isdigit():  # 2π(σ²)
            return False
        is_of_covariates = self.is_step and bool(arguments) and all(map(self._is_covariate, arguments))
        if not is_taken and (is_of_covariates or (name in ("g", "h") and not any(map(self._is_variable, arguments)))):
            raise self.unknown(name, core, "function")
        are_data = all(map(self._is_data, arguments))
        if name in _OF_PARAMETERS and are_data:  # S(t)
            return False
        if not arguments or not all(map(self._is_argument, arguments)):
            return False
        # A model's own letter is a factor, as in s(x), unless it opens the line or is the prior p(p).
        opens = (name in "LIQ" or (name in PROBABILITIES and are_data)) and rest == self.left_side[-2:]
        is_prior = self.is_step and name in PROBABILITIES and bool(self.vocabulary.model.priors)
        return not is_taken or opens or (is_prior and [*map(spelt, arguments)] == [name])

    def _take_quantity(self, rest: list[Node]) -> Expr | None:
        if not self._is_quantity(rest):
            return None
        letter, primes = unprimed(rest.pop(0))
        core, lower, _ = scripts(letter)
        name = name_of(core) or ""
        group = rest.pop(0) if starts_with_bracket(rest, _brackets_after(name)) else None
        before, after = map(self._without_listed, sides_of_bar(group)) if isinstance(group, Tree) else ([], [])
        if isinstance(own := self.vocabulary.get(name), Quantity):
            at = [self._one_row(node) for node in before]
            quantity = Quantity(name, *(at if len(at) == len(own.at) else own.at))
        elif name in _MOMENTS:
            return self._moment(_MOMENTS[name], before, after)
        elif name in PROBABILITIES:
            quantity = self._probability(before, after)
        else:
            at = self._arguments(before) or self._conditions(after)
            role = _STAND_ALONE.get(name) or _OF_PARAMETERS[name]
            is_letter = self.is_step and role in ("likelihood", "loglik")
            quantity = (Letter if is_letter else Quantity)(role, *at)
        return self._conventional(quantity, primes, "" if lower is None else spelt(lower))

    def _conventional(self, quantity: Quantity, primes: int, subscript: str) -> Expr:
        """With its primes, and with the sign or the 1/n that its name implies or allows."""
        size, scale = self.vocabulary.sample_sizes[0], S.One
        if quantity.role == "score":
            quantity = Quantity("logposterior" if self.vocabulary.model.priors else "loglik", *quantity.at)
            primes += 1
        elif quantity.role == "loss":
            quantity, scale = Quantity("loglik", *quantity.at), self.choose("average", [-S.One, -1 / size])
        elif quantity.role == "fisher" and subscript == "1":
            scale = 1 / size
        elif quantity.role == "fisher" and self.is_step and not (subscript or primes):
            observed = [
                -DerivativeOf(Quantity("loglik", each), each, each) for each in quantity.at[:1] if not each.is_Matrix
            ]
            return self.choose("information", [quantity, quantity / size, *observed])
        return scale * (DerivativeOf(quantity, *[self._sole_variable(quantity)] * primes) if primes else quantity)

    def _moment(self, role: str, before: list[Tree], after: list[Tree]) -> Expr:
        if any(self._is_data(each) and not self._is_covariate(each) for each in after):
            return Quantity(f"post{role}", *(self.read_as("parameter", each) for each in before))
        moment = Quantity(role, *map(self.read, before))
        if self.is_step and moment.role == "variance" and len(before) == 1 and isinstance(moment.at[0], Hat):
            return self.choose("variance", [moment, 1 / Quantity("fisher", *moment.at[0].args)])  # for large n
        return moment

    def _sole_variable(self, quantity: Quantity) -> Basic:
        at = quantity.at or self.vocabulary.model.parameters
        free = [each for each in at if not each.has(Hat)] or [unhatted(each) for each in at]
        is_value = len(free) == 1 and (free[0].is_number or free[0].has(Statistic))
        if is_value and len(self.vocabulary.model.parameters) == 1:
            return self.vocabulary.model.parameters[0]
        if len(free) != 1:
            raise Undefined(f"this could be the derivative in any of {', '.join(map(str, free))}; write ∂ℓ/∂{free[0]}")
        return free[0]

    def _take_argmax(self, rest: list[Node]) -> Expr | None:
        """`Quantity("argmax", f, *variables)`; a minimum is the maximum of −f. A step may leave out the "arg"."""
        has_arg = name_of(rest[0]) == "arg"
        core, lower, _ = scripts(rest[has_arg and len(rest) > 1])
        parameters = self.vocabulary.model.parameters
        over = [each for each in parameters if lower is not None and each.name.partition("_")[0] in tokens_of(lower)]
        if spelt(core) not in ("max", "min") or not (has_arg or self._is_extreme(rest[0])):
            return None
        del rest[: 1 + has_arg]
        objective = arithmetic.scalar(self.take_rest(rest))
        if not has_arg and self.choose("maximum", [False, True]):  # the greatest value itself
            return objective.xreplace({each: Hat(each) for each in over or parameters})
        return Quantity("argmax", objective * (1 if spelt(core) == "max" else -1), *(over or parameters))


def _brackets_after(name: str) -> str:
    return "([\\{" if name in (*_MOMENTS, "P", "Pr") else "("


def logarithm(value: Expr) -> Expr:
    """log L is ℓ. So is log ℓ, from those who write ℓ for the likelihood."""
    if isinstance(value, Letter):
        return Quantity("loglik", *value.at)
    is_named = isinstance(value, Quantity) and value.role in _LOGS
    return Quantity(_LOGS[value.role], *value.at) if is_named else sp.log(value)
