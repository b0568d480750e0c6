"""The customary signs for functions, named quantities and derivatives."""

from collections.abc import Collection

from sympy import Basic, Derivative, Expr, S, Subs

from derive.expressions import Hat, LogDet, Quantity
from derive.printer import boxes
from derive.printer.boxes import (
    Big,
    Box,
    Call,
    Choose,
    Fence,
    Fraction,
    Glyph,
    Scripts,
    call,
    infix,
    joined,
    operand,
    raised,
    row,
)
from derive.printer.names import is_name, name_box, number_box
from derive.printer.products import Lay

Observed = tuple[str | Basic, ...]  # the names of columns, or the symbols of single observations

_LETTERS = {"gamma": "Γ", "uppergamma": "Γ", "lowergamma": "γ", "beta": "B", "zeta": "ζ", "Phi": "Φ", "LambertW": "W"}
_WORDS = {"atan": "arctan", "asin": "arcsin", "acos": "arccos", "sign": "sgn", "Trace": "tr"}
_FENCES = {"Abs": "||", "Determinant": "||", "floor": "⌊⌋", "ceiling": "⌈⌉"}
_QUANTITIES = {"likelihood": "L", "loglik": "ℓ", "fisher": "I", "expected": "Q", "density": "f"}
_MOMENTS = {"mean": "E", "variance": "Var", "bias": "Bias", "mse": "MSE", "covariance": "Cov"}
_LOG = Glyph("log", "word")
_SHORT_EXPONENT = 24  # parts of a box; a longer exponent is too small to read


def function(node: Basic, lay: Lay, taken: Collection[str]) -> Box:
    """A function whose letter is `taken` by a parameter is spelt out."""
    kind, arguments = type(node).__name__, [lay(argument) for argument in node.args]
    match kind, arguments:
        case "exp", [power]:
            return _exponential(node.args[0], power, lay)
        case "log", [inner]:
            return _logarithm(inner)
        case "loggamma", [inner]:
            return _logarithm(call(Glyph("Γ"), inner))
        case "LogDet", [inner]:
            return Call(_LOG, Fence(inner, "|", "|"))
        case "factorial", [inner]:
            return row(inner if is_name(inner) and boxes.is_unit(inner) else Fence(inner), Glyph("!", "mark"))
        case "binomial", [top, bottom]:
            return Choose(top, bottom)
        case "polygamma", [order, inner] if "psi" in taken:
            word = {0: "digamma", 1: "trigamma"}.get(node.args[0])
            return call(word, inner) if word else call("polygamma", order, inner)
        case "polygamma", [order, inner]:
            return call(_primed(Glyph("ψ"), node.args[0], order), inner)
        case "besseli" | "besselk", [order, inner]:
            return call(Scripts(Glyph(kind[-1].upper()), order), inner)
        case "betainc_regularized", [first, second, Glyph("0"), end]:
            return call(Scripts(Glyph("I"), end), first, second)
        case "PhiInverse", [inner]:
            return call(Scripts(Glyph("Φ"), above=number_box(-1)), inner)
        case "Subscripted", [letter, *subscripts]:
            return (letter if isinstance(letter, Scripts) else Scripts(letter))._replace(below=joined(subscripts))
        case "Indicator", [value, outcome]:
            return Call(Glyph("𝟙", "mark"), Fence(infix(value, "=", outcome), "[", "]"))
        case _, [inner] if kind in _FENCES:
            return Fence(inner, _FENCES[kind][0], _FENCES[kind][1])
    return call(Glyph(_LETTERS[kind]) if kind in _LETTERS else _WORDS.get(kind, kind.lower()), *arguments)


def _exponential(exponent: Expr, shown: Box, lay: Lay) -> Box:
    power, determinant = exponent.as_independent(LogDet, as_Add=False)
    if isinstance(determinant, LogDet):
        base = Fence(lay(determinant.args[0]), "|", "|")
        return base if power == 1 else raised(base, lay(power))
    is_short = not boxes.holds(shown, Fraction, Big, Call) and len(list(boxes.parts(shown))) < _SHORT_EXPONENT
    return Scripts(lay(S.Exp1), above=shown) if is_short else call("exp", shown)


def _logarithm(argument: Box) -> Box:
    is_letter = is_name(argument) and not boxes.holds(argument, boxes.Terms, Fraction)
    is_function = isinstance(argument, Call) and argument.function in [*map(Glyph, _LETTERS.values())]
    return Call(_LOG, argument if is_letter or is_function or isinstance(argument, Fence | Choose) else Fence(argument))


def _primed(function: Box, order: Expr, shown: Box) -> Box:
    if order.is_Integer and order < 3:
        return row(function, Glyph("′" * int(order), "mark")) if order else function
    return Scripts(function, above=Fence(shown))


def quantity(node: Quantity, lay: Lay, data: Observed, taken: Collection[str]) -> Box:
    """L(p), log π(p | x), E[p | x] and their kin."""
    at = joined(map(lay, node.at))
    observed = joined(name_box(name, "array") if isinstance(name, str) else lay(name) for name in data)
    if node.role == "loglik" and "ell" in taken:
        return Call(_LOG, call(Glyph("L"), at))
    kind = node.role.removeprefix("log") if node.role not in _QUANTITIES else node.role
    argument = infix(at, "∣", observed) if kind.startswith("post") or kind == "predictive" else at
    if moment := _MOMENTS.get(kind.removeprefix("post")):
        return Call(Glyph(moment, "word"), Fence(argument, "[", "]"))
    if kind == "evidence":
        shown: Box = call(Glyph("m"), observed)
    else:
        letter = Glyph(_QUANTITIES.get(kind, "f" if kind == "predictive" else "p" if "pi" in taken else "π"))
        shown = call(letter, argument) if node.at else letter
    return shown if kind == node.role else Call(_LOG, shown)


def slope(of: Expr, variables: tuple[Basic, ...], lay: Lay) -> Box:
    """dℓ/dp in one variable, ∂ℓ/∂μ in several, and ∇ in a vector."""
    order = number_box(len(variables)) if len(variables) > 1 else None
    first, is_repeated = variables[0], len(set(variables)) == 1
    if is_repeated and first.is_Matrix and first.cols == 1:
        return row(Scripts(Glyph("∇", "mark"), lay(first), order), boxes.SPACE, operand(lay(of)))
    free = [name for name in of.at if not _is_estimate(name)] if isinstance(of, Quantity) else []
    d = Glyph("d") if is_repeated and free == [first] and not first.is_Matrix else Glyph("∂", "mark")
    steps = [row(d, operand(lay(variable))) for variable in variables]
    bottom = row(d, raised(lay(first), order)) if order and is_repeated else joined(steps, boxes.SPACE)
    top = Scripts(d, above=order) if order else d
    if isinstance(of, Quantity) and of.role in _QUANTITIES and len(free) == len(of.at) and "ell" not in map(str, free):
        return Fraction(row(top, Glyph(_QUANTITIES[of.role])), bottom)
    if is_name(lay(of)):
        return Fraction(row(top, lay(of)), bottom)
    return row(Fraction(top, bottom), boxes.SPACE, operand(lay(of)))


def derivative(node: Derivative | Subs, lay: Lay) -> Box:
    """ζ′(s) for a function of one argument, and otherwise ∂/∂s."""
    point = dict(zip(node.variables, node.point, strict=True)) if isinstance(node, Subs) else {}
    inner = node.expr if point else node
    if not isinstance(inner, Derivative):
        return lay(inner.xreplace(point))
    shown = lay(inner.expr.xreplace(point))
    if isinstance(shown, Call) and inner.expr.args == tuple(set(inner.variables)):
        order = S(len(inner.variables))
        return shown._replace(function=_primed(shown.function, order, lay(order)))
    whole = Fence(slope(inner.expr, inner.variables, lay), "[", "]")
    return (
        Scripts(whole, joined(infix(lay(name), "=", lay(value)) for name, value in point.items())) if point else whole
    )


def _is_estimate(argument: Basic) -> bool:
    return argument.has(Hat) or str(getattr(argument, "name", "")).endswith("_hat")
