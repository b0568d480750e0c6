"""Where a search starts: each parameter makes some bracket of the density ordinary, for the typical row.

A sum such as x − μ is ordinary near 0, and a product such as x/s near 1. Nothing here knows a family.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    Max,
    Min,
    Mul,
    Pow,
    S,
    Symbol,
    Tuple,
    besseli,
    beta,
    binomial,
    exp,
    factorial,
    gamma,
    log,
    loggamma,
    sqrt,
    zeta,
)

from derive.algebra.facts import Facts
from derive.algebra.restating import names_in
from derive.algebra.totals import depends_on
from derive.codegen.lower.scope import Lowering
from derive.codegen.passes.centring import sheared
from derive.codegen.passes.collect import Pass
from derive.codegen.passes.liveness import pruned
from derive.codegen.passes.sharing import stable
from derive.codegen.passes.smoothing import slacks_of
from derive.codegen.program import Call, Define, Field, Let, call
from derive.domains import Domain
from derive.expressions import Mean, Statistic, varies
from derive.runtime.optimize.ranges import located, multiplying, near, scaled, unguided
from derive.runtime.optimize.scalars import probe
from derive.solution import Objective, Problem

DRIVERS: dict[str, Callable] = {"location": located, "scale": scaled, "coefficient": multiplying}
OF_PURE_NUMBERS = (gamma, loggamma, factorial, beta, binomial, zeta, besseli)


class Clue(NamedTuple):
    """What one bracket says of a parameter, row by row.

    location     the parameter is near `values`
    scale        its magnitude is near `values`
    coefficient  it multiplies `values` in a sum whose other terms are `beside`
    """

    name: Symbol
    kind: Literal["location", "scale", "coefficient"]
    values: Expr
    beside: Expr = S.One


class Guesses:
    """The function that gives a `Range` for each parameter of a search.

    It looks at the rows of the samples that the search `reads`, and knows the others by their means.
    """

    def __init__(
        self, lowering: Lowering, objective: Objective, intercepts: Mapping[Symbol, Expr], read: Sequence[Pass]
    ) -> None:
        self.lowering, self.sums, self.read, self.searched = lowering, lowering.sums, read, objective.parameters
        problem, searched = lowering.problem, {block.symbol: block.domain for block in objective.blocks}
        known = names_in((objective.likelihood, tuple(searched.values()))) - set(searched)
        domains = {name: searched.get(name, problem.domains[name]) for name in problem.parameters if name not in known}
        self.unknown = list(domains)
        found = {clue.name: clue for clue in clues(problem, domains, intercepts)}
        wanted = set(searched)
        self.ranges: dict[Symbol, Call] = {}
        for name in reversed([*found, *(name for name in searched if name not in found)]):
            if name in wanted:
                ends = [self.sums.condition(end) for end in (domains[name].lower, domains[name].upper)]
                driver, values = self.source(found.get(name))
                hints = tuple(self.sums.condition(hint) for hint in prior_marks(problem, name))
                hints += tuple(self.other_centres(found[name], ends)) if name in found else ()
                if not (values or hints or Tuple(*ends).free_symbols):
                    driver = unguided
                self.ranges = {name: call(driver, *ends, *values, **({"hints": hints} if hints else {}))} | self.ranges
                wanted |= Tuple(*values).free_symbols

    def source(self, clue: Clue | None) -> tuple[Callable, list[Expr]]:
        if clue is None:
            return near, []
        parts = [clue.values, clue.beside] if clue.kind == "coefficient" else [clue.values]
        own = next(each for each in self.lowering.first.values() if depends_on(clue.values, each.columns))
        if any(own is each for each in self.read):
            return DRIVERS[clue.kind], [self.sums.condition(part) for part in parts]
        if not all(is_finite(part, self.lowering.facts) for part in parts):  # one such row would spoil the means
            return near, []
        mean = Mean(clue.values, own.size)
        squares = [(clue.values - mean) ** 2] if clue.kind == "location" else [part**2 for part in parts]
        moments = [sqrt(Mean(square, own.size) if varies(square) else square) for square in squares]
        moving, self.sums.moving = self.sums.moving, self.unknown
        values = [self.sums.condition(part) for part in [mean] * (clue.kind == "location") + moments]
        self.sums.moving = moving
        if Tuple(*values).has(Statistic):
            return near, []
        return near if clue.kind == "location" else DRIVERS[clue.kind], values

    def other_centres(self, chosen: Clue, ends: Sequence[Expr]) -> Iterator[Field]:
        """A location that several samples share may have a mode at each of them."""
        problem = self.lowering.problem
        for sample in problem.model.samples if chosen.kind == "location" else ():
            if not depends_on(chosen.values, sample.columns):
                brackets = filter(varies, _brackets(problem.densities[sample.size]))
                found = (clue for node in brackets for clue in _linear_clue(node, chosen.name))
                plain = (clue for clue in found if clue.kind == "location" and not clue.values.has(*self.unknown))
                driver, values = self.source(next(plain, None))
                yield from [Field(call(driver, *ends, *values), "centre")] if values else []

    def function(self) -> Define:
        names = self.lowering.names
        body, found = [Let(each.columns, call(probe, each.rows)) for each in self.read], {}
        for name, code in self.ranges.items():
            found[name] = names.fresh(f"{name.name}_range")
            body += [Let(found[name], stable(code, self.lowering.facts)), Let(name, Field(found[name], "centre"))]
        result, rows = tuple(found[name] for name in self.searched), tuple(each.rows for each in self.read)
        return Define(names.fresh("guess"), rows, pruned(body, result), result, "Where the search starts.")


def is_finite(values: Expr, facts: Facts) -> bool:
    """Whether no row can give the logarithm or the reciprocal of 0."""
    divisors = (node.base for node in values.atoms(Pow) if node.exp.is_negative)
    arguments = (*divisors, *(node.args[0] for node in values.atoms(log)))
    return all(0 not in facts.signs(each) for each in arguments if varies(each))


def clues(problem: Problem, domains: Mapping[Symbol, Domain], intercepts: Mapping[Symbol, Expr]) -> list[Clue]:
    """At most one clue for each parameter of `domains`, in an order in which each uses only earlier ones."""
    brackets = [node for density in problem.densities.values() for node in _brackets(sheared(density, intercepts))]
    subjects = [each.subject for each in problem.model.observations]
    if not Tuple(*brackets).has(*subjects):  # as for a Uniform
        brackets += [sheared(slack, intercepts) for slack in slacks_of(problem.constraints)]
    numbers = _pure_numbers(problem, domains)
    defaults = {name: _default(domain) for name, domain in domains.items()}
    brackets = [node for node in brackets if varies(node) and not node.has(*problem.model.endless_columns)]
    measured = [each for each in subjects if not problem.domains.get(each, Domain()).discrete]
    found = [clue for node in brackets for clue in _clues_of(node, domains, measured) if clue.name not in numbers]
    # A term that has no clue yet is left out of its sum as far as its range allows, since 1 has no units.
    defaults |= {clue.name: _nearest_zero(domains[clue.name]) for clue in found if clue.kind == "coefficient"}
    chosen: list[Clue] = []
    while found:
        waiting = {clue.name for clue in found}
        best = min(found, key=lambda clue: _rank(clue, waiting))
        unknown = {name: value for name, value in defaults.items() if name not in [clue.name for clue in chosen]}
        unknown |= {name: S.One for name, value in unknown.items() if value == 0 and best.kind == "scale"}
        values, beside = (part.xreplace(unknown) for part in best[2:])
        usable = varies(values) and not values.has(S.ComplexInfinity, S.NaN)
        chosen += [Clue(best.name, best.kind, values, beside)] if usable else []
        found = [clue for clue in found if (clue.name != best.name if usable else clue is not best)]
    return chosen


def _rank(clue: Clue, waiting: set[Symbol]) -> tuple[int, int, int]:
    """Of clues that are otherwise alike, the one with fewest factors is the least likely to overflow."""
    unknowns = waiting & Tuple(clue.values, clue.beside).free_symbols
    return len(unknowns), list(DRIVERS).index(clue.kind), len(Mul.make_args(clue.values))


def prior_marks(problem: Problem, name: Symbol) -> list[Expr]:
    """The values at which the prior's brackets are ordinary: a posterior may have a second mode there."""
    domains = {name: problem.domains[name]}
    brackets = (node for node in _brackets(problem.prior) if not varies(node))
    found = (clue for node in brackets for clue in _clues_of(node, domains) if clue.kind != "coefficient")
    return list(dict.fromkeys(clue.values for clue in found if not depends_on(clue.values, problem.parameters)))


def _default(domain: Domain) -> Expr:
    if domain.lower.is_finite and domain.upper.is_finite:
        return (domain.lower + domain.upper) / 2
    return domain.lower + 1 if domain.lower.is_finite else domain.upper - 1 if domain.upper.is_finite else S.Zero


def _nearest_zero(domain: Domain) -> Expr:
    is_fixed = domain.lower.is_number and domain.upper.is_number
    return Max(domain.lower, Min(0, domain.upper)) if is_fixed else _default(domain)


def _brackets(node: Basic, whole: bool = False) -> Iterator[Expr]:
    """The sums and products inside functions and powers, innermost first. xᵏ has the product k·log x.

    A product is not `whole`, and so need not be near 1, if it is added to anything but a number, is compared with
    something, or is just a factor of the density, which has units.
    """
    is_factor = node.is_Mul or (node.is_Pow and (node.exp.is_number or all(map(varies, node.exp.free_symbols))))
    for part in node.args:
        is_alone = (node - part).is_number if node.is_Add else not node.is_Relational
        yield from _brackets(part, whole if is_factor else is_alone)
    if node.is_Add or (node.is_Mul and whole):
        yield node
    elif isinstance(node, Min | Max):
        yield node.args[0] - node.args[1]
    elif node.is_Pow and not node.exp.is_number and varies(node.base):
        yield from (term * log(node.base) for term in Add.make_args(node.exp))


def _pure_numbers(problem: Problem, names: Collection[Symbol]) -> set[Basic]:
    """The parameters that have no units, because Γ or the like takes one alone.

    A tail such as Φ(μ − 900) shows nothing, since the number in it has the data's units.
    """
    functions = (node for density in problem.densities.values() for node in density.atoms(*OF_PURE_NUMBERS))
    arguments = (part for node in functions for part in node.args)
    return {name for part in arguments if len(part.free_symbols) == 1 for name in part.free_symbols if name in names}


def _clues_of(bracket: Expr, domains: Mapping[Symbol, Domain], measured: Sequence[Basic] = ()) -> Iterator[Clue]:
    """`measured` are the observed columns that have units, as a count does not."""
    for name in domains:
        if not bracket.has(name):
            continue
        if bracket.is_Add:
            yield from _linear_clue(bracket, name)
            continue
        rest, own = bracket.as_independent(name, as_Add=False)
        base, power = own.as_base_exp()
        if own == name and domains[name].lower.is_infinite:
            yield Clue(name, "coefficient", rest)
        elif base == name and not power.has(name):
            roots = (factor.as_base_exp() for factor in Mul.make_args(rest))
            yield Clue(
                name, "scale", Mul(*(Abs(part, evaluate=part.is_number) ** (-own / power) for part, own in roots))
            )
        elif base.is_Add and power.is_number and rest.has(*measured):  # as in y/(a + bx)
            yield from _linear_clue(base - Abs(rest) ** (-1 / power), name)
        elif isinstance(own, exp) and rest != 1:
            yield from _linear_clue(own.exp + log(Abs(rest)), name)


def _linear_clue(bracket: Expr, name: Symbol) -> Iterator[Clue]:
    weight = bracket.diff(name)
    if weight != 0 and not weight.has(name):
        rest = bracket.subs(name, 0)
        yield Clue(name, "coefficient", weight, rest) if varies(weight) else Clue(name, "location", -rest / weight)
