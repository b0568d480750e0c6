"""A law's arguments, read as expressions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lark import Tree
from sympy import Basic, Dummy, Expr, OneMatrix, ZeroMatrix, oo, powsimp

from derive.expressions import Dot, Label
from derive.families import Family, Parameter
from derive.language import arithmetic
from derive.language.calls import Call, keywords_of
from derive.language.names import ModelReader
from derive.language.supports import read_support
from derive.language.syntax import (
    items,
    kind,
    numerator,
    operands,
    scripts,
    separators,
    signs,
    spelt,
    unwrapped,
)
from derive.model import Censored, Flat, Jeffreys, Law, Mixture, Named, Table, Truncated, Typed


@dataclass(frozen=True)
class LawReader:
    """Reads the law of one subject, which is the variable of a typed density."""

    reader: ModelReader
    subject: Basic

    def read(self, call: Call) -> Law:
        if call.family:
            return self._named(call, call.family)
        read_form: Callable[[Call], Law] = getattr(self, f"_{call.form.lower()}")
        return read_form(call)

    def _number(self, node: Tree) -> Expr:
        return self.reader.located([node], arithmetic.scalar, self.reader.expression(node))

    def _named(self, call: Call, family: Family) -> Named:
        arguments = {}
        for parameter in family.parameters:
            keyword = next((key for key in keywords_of(parameter) if key in call.arguments), None)
            if keyword is None and parameter.default is None:
                signature = ", ".join("|".join(keywords_of(each)) for each in family.parameters)
                raise self.reader.error(f"{family.name}({signature}) is missing its {parameter.keyword}", call.node)
            if keyword is None:
                arguments[parameter.keyword] = parameter.default
                continue
            node = call.arguments[keyword]
            value = self._array(node, parameter) if parameter.rank else self._number(node)
            if parameter.ambiguous and keyword in call.positional and not is_square(node):
                typed = self.reader.source.quote(node)
                choices = f"{keyword}={typed} or sd={typed}"
                message = f"'{typed}' could be the variance or the standard deviation; write {choices}"
                raise self.reader.error(message, node)
            arguments[keyword] = value
        return Named(family, arguments)

    def _array(self, node: Tree, parameter: Parameter) -> Basic:
        value = self.reader.expression(node)
        if parameter.rank == 1 and not value.is_Matrix and not parameter.simplex:
            size = self.subject.rows if self.subject.is_Matrix else self.reader.names.length(self.reader.subject)
            if value.has(Dot):
                message = (
                    "this is one number, but a vector is needed; give each column its own vector, as in A + B*x[i]"
                )
                raise self.reader.error(message, node)
            return ZeroMatrix(size, 1) if value == 0 else value * OneMatrix(size, 1)
        if not value.is_Matrix or (value.cols == 1) != (parameter.rank == 1):
            wanted = "a vector, such as p or [a, b]" if parameter.rank == 1 else "a matrix, such as Sigma or tau^2*I"
            raise self.reader.error(f"{parameter.keyword} must be {wanted}, not {arithmetic.describe(value)}", node)
        return value

    def _density(self, call: Call) -> Law:
        return self._typed(call, integer=False)

    def _cdf(self, call: Call) -> Typed:
        law = self._typed(call, integer=False)
        point = Dummy(real=True)
        slope = law.density.xreplace({law.variable: point}).diff(point)
        return replace(law, density=powsimp(slope).xreplace({point: law.variable}), cdf=law.density)

    def _survival(self, call: Call) -> Law:
        law = self._cdf(call)
        return replace(law, density=-law.density, cdf=None, survival=law.cdf)

    def _pmf(self, call: Call) -> Law:
        node = call.arguments["pmf"]
        if kind(node) == "group" and ":" in separators(node):
            return self._table(node, call.support)
        return self._typed(call, integer=True)

    def _typed(self, call: Call, *, integer: bool) -> Typed:
        if self.subject.is_Matrix:
            raise self.reader.error("a typed density is for one number; for each entry, write w[j] ~ …", call.node)
        support = read_support(self.reader, self.subject, call.support, integer=integer)
        return Typed(self.subject, self._number(call.arguments[call.form]), support)

    def _table(self, node: Tree, support: tuple[Tree, ...]) -> Table:
        cells = items(node)
        if support or separators(node) != ([":", ","] * len(cells))[: len(cells) - 1] or len(cells) % 2:
            raise self.reader.error("a table is written pmf({outcome: probability, outcome: probability})", node)
        table: dict[Basic, Expr] = {}
        for key, probability in zip(cells[::2], cells[1::2], strict=True):
            outcome = self.reader.outcome(key)
            if not (isinstance(outcome, Label) or outcome.is_Rational):
                raise self.reader.error(f'an outcome is a number or a quoted label, as in "{spelt(key)}"', key)
            if outcome in table:
                raise self.reader.error("this outcome is listed twice", key)
            if table and isinstance(outcome, Label) != isinstance(next(iter(table)), Label):
                raise self.reader.error("the outcomes must be all numbers or all quoted labels", key)
            table[outcome] = self._number(probability)
        return Table(table)

    def _truncated(self, call: Call) -> Law:
        ends = {key: self._number(call.arguments[key]) for key in ("lower", "upper") if key in call.arguments}
        if not ends:
            raise self.reader.error("Truncated(…) needs lower=…, upper=… or both", call.node)
        if (ends.get("upper", oo) - ends.get("lower", -oo)).is_extended_negative:
            raise self.reader.error("the lower limit is above the upper limit", call.node)
        return Truncated(self._base(call.inner[0]), **ends)

    def _censored(self, call: Call) -> Law:
        given = {key: self._number(call.arguments[key]) for key in ("event", "upper") if key in call.arguments}
        if len(given) != 1 or ("upper" in given and "side" in call.arguments):
            raise self.reader.error(
                "Censored(…) takes either event=d[i], with a side if needed, or upper=u[i]", call.node
            )
        side = spelt(call.arguments["side"]).lower() if "side" in call.arguments else "right"
        if side not in ("left", "right"):
            raise self.reader.error('the side is "left" or "right"', call.arguments["side"])
        return Censored(self._base(call.inner[0]), side="left" if side == "left" else "right", **given)

    def _mixture(self, call: Call) -> Law:
        weights = tuple(self._number(weight) for weight in items(call.arguments["weights"]))
        total = arithmetic.add(weights)
        if (total - 1).expand().as_numer_denom()[0].expand() != 0:
            hint = "; write the last as 1 minus the others" if total.free_symbols else ""
            raise self.reader.error(f"the weights must add up to 1{hint}", call.arguments["weights"])
        return Mixture(weights, tuple(map(self._base, call.inner)))

    def _base(self, call: Call) -> Law:
        if call.form == "Censored":
            raise self.reader.error("Censored(…) must be the outermost distribution", call.node)
        return self.read(call)

    def _flat(self, call: Call) -> Law:
        return Flat()

    def _jeffreys(self, call: Call) -> Law:
        return Jeffreys()


def is_square(node: Tree) -> bool:
    """A square, 1, or a multiple or sum of them."""
    node = unwrapped(node)
    if kind(node) == "sum":
        return set(signs(node)) == {"+"} and all(map(is_square, operands(node)))
    if numerator(node):
        return any(spelt(factor) != "1" and is_square(factor) for factor in numerator(node))
    exponent = scripts(node)[2]
    return spelt(node) in ("1", "1.0") or (exponent is not None and spelt(unwrapped(exponent)) == "2")
