"""What books always name: a link at the estimates, a listed vector, a weighted mean and the density beside Φ.

Arithmetic takes these apart, so each comes with a way to find it again.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from sympy import Add, Basic, Expr, ImmutableMatrix, MatrixSymbol, Mul, exp

from derive.algebra.arrays import hatted
from derive.algebra.restating import found_in, unused
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import Column, Entry, Hat, Logistic, Phi, Total, symbol, varies
from derive.expressions.lags import lag_of
from derive.model import Model
from derive.solution import Line

Names = Mapping[Basic, Basic]
Named = Iterator[tuple[Basic, Basic]]  # values, each with its name

_VECTORS = ("alpha", "a", "c")


def customary_names(lines: tuple[Line, ...], model: Model, taken: Sequence[Basic]) -> dict[Basic, Basic]:
    links = {value: name for name, value in model.definitions.items() if isinstance(value, exp | Logistic | Phi)}
    densities = dict(_normal_density(lines, model, taken))
    moving = {value: name for value, name in (links | densities).items() if depends_on(value, model.parameters)}
    at_the_estimates = {
        hatted(value, model.parameters): Column(f"{name.name}_hat") for value, name in moving.items() if varies(name)
    }
    return densities | at_the_estimates | dict(_listed_vectors(lines, model, taken)) | dict(_weighted_means(lines))


def _normal_density(lines: tuple[Line, ...], model: Model, taken: Sequence[Basic]) -> Named:
    """φᵢ, if the rows have just one Φ."""
    tails = [node for node in found_in(lines, Phi) if varies(node) and not node.has(Hat)]
    if len(tails) == 1:
        yield tails[0].fdiff(), Column(unused(model, "phi", "f", "g", besides=taken).name)


def _listed_vectors(lines: tuple[Line, ...], model: Model, taken: Sequence[Basic]) -> Named:
    """A list has no k-th entry to write, until it has a name."""
    used = list(taken)
    for listed in dict.fromkeys(entry.array for entry in found_in(lines, Entry)):
        if isinstance(listed, ImmutableMatrix):
            used.append(letter := unused(model, *_VECTORS, besides=used))
            yield listed, MatrixSymbol(letter.name, *listed.shape)


def _weighted_means(lines: tuple[Line, ...]) -> Named:
    """The Σwᵢxᵢ/Σwᵢ about which other sums are taken, if they all have the same weights."""
    inner = found_in(tuple(node.term for node in found_in(lines, Total)), Total)
    pairs = [(top, bottom) for top in inner for bottom in inner if _is_weighted_by(top.term, bottom.term)]
    if len({bottom for _, bottom in pairs}) == 1:
        yield from ((top / bottom, symbol(f"{top.term / bottom.term}_w_bar")) for top, bottom in pairs)


def _is_weighted_by(term: Expr, weight: Expr) -> bool:
    """A column does not weigh itself, and a lag's mean has no letter."""
    return isinstance(column := term / weight, Column) and not weight.has(column) and not lag_of(column)


def in_customary_names(expression: Basic, names: Names) -> Basic:
    for value, name in names.items():
        if isinstance(value, exp):
            expression = expression.replace(exp, partial(_as_power, logarithm=value.exp, name=name))
        elif isinstance(value, Logistic):
            expression = expression.replace(Mul, partial(_with_chance, odds=exp(value.args[0]), chance=name))
        elif value.is_Mul and value.has(exp) and value.as_independent(exp)[0].is_number:
            sums = expression.atoms(Total)
            expression = expression.xreplace({node: _with_density(node, value, name) for node in sums})
        elif value.is_Mul and all(isinstance(part, Total) for part in value.as_numer_denom()):
            expression = expression.replace(Mul, partial(_with_mean, mean=value, name=name))
    return expression


def _as_power(exponent: Expr, logarithm: Expr, name: Basic) -> Expr:
    """exp(y z) is μʸ, if μ = eᶻ."""
    return name ** (exponent / logarithm) if logarithm in Mul.make_args(exponent) else exp(exponent)


def _with_chance(*factors: Expr, odds: Expr, chance: Basic) -> Expr:
    """eᶻ/(1 + eᶻ) is p and eᶻ/(1 + eᶻ)² is p(1 − p), if p = logistic z."""
    for power in (1, 2):
        if (fraction := {odds, (1 + odds) ** -power}) <= set(factors):
            return Mul(*(set(factors) - fraction), chance, (1 - chance) ** (power - 1))
    return Mul(*factors)


def _with_density(node: Total, density: Expr, name: Basic) -> Expr:
    """Σ g exp(−z²/2) is √(2π) Σ g φ."""
    (term, size), (constant, kernel) = node.args, density.as_independent(exp)
    powers = {kernel**power: (name / constant) ** power for power in (1, 2)}
    if not all(part.has(*powers) for part in Add.make_args(term)):
        return node
    return Total(Add(*(constant * part.xreplace(powers) for part in Add.make_args(term))), size) / constant


def _with_mean(*factors: Expr, mean: Expr, name: Basic) -> Expr:
    """(Σwᵢyᵢ − b Σwᵢxᵢ)/Σwᵢ is ȳ − b x̄, a term at a time."""
    top, bottom = mean.as_numer_denom()
    held, rest = split_factors(Mul(*factors), lambda factor: factor == top or (factor.is_Add and factor.has(top)))
    if held == 1 or 1 / bottom not in factors:
        return Mul(*factors)
    return Add(*(term.xreplace({top: name * bottom}) * rest for term in Add.make_args(held)))
