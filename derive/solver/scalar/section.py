"""The objective as a function of one parameter, with the others held fixed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from sympy import Abs, Add, Basic, Expr, Integral, Max, Min, Symbol, ceiling, floor
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.monotone import Bound, is_affine, isolate, slack
from derive.algebra.shapes import as_means, gather, neat, upright
from derive.algebra.totals import depends_on, split_factors, split_totals, total
from derive.domains import REALS, Domain
from derive.expressions import Greatest, Hat, Least, Quantity, Statistic, Total, row_columns, varies
from derive.integrals.incomplete import shapes_under_integrals
from derive.solution import Case, Problem, Step
from derive.solver.pose.region import at_least_zero, end_of, implies, is_inequality, with_end


@dataclass(frozen=True)
class Stage:
    """What is left of a problem once some parameters are maximised over."""

    problem: Problem
    objective: Expr
    parameters: tuple[Symbol, ...]
    constraints: tuple[Boolean, ...]
    facts: Facts
    settled: tuple[Symbol, ...] = ()  # found whatever values the others take, in the order of evaluation

    @property
    def found(self) -> list[Symbol]:
        return [name for name in self.problem.parameters if name not in self.parameters]

    def shown(self, expression: Basic, *also: Symbol) -> Basic:
        """The expression with a hat on each parameter that has been found."""
        hats = {name: Hat(name) for name in (*self.found, *also)}
        return expression.xreplace({hat: hat for hat in hats.values()} | hats)

    def derivative(self, expression: Expr, unit: Expr) -> Expr:
        """As it is shown, with the sums left whole, and θ − xᵢ in them where that is the positive way round."""
        derivative = differentiate(expression, unit, whole=True)
        derivative = derivative.replace(lambda node: type(node) is Total, lambda node: self._upright_total(*node.args))
        return neat(gather(derivative, self.parameters), *unit.free_symbols)

    def _upright_total(self, term: Expr, size: Expr) -> Expr:
        number, rest = upright(term, self.facts).as_coeff_Mul() if term.is_Mul or term.is_Pow else (1, term)
        return number * Total(rest, size)

    @property
    def quantity(self) -> Quantity:
        """ℓ(α, β̂), or the log-posterior."""
        kind = "logposterior" if self.problem.model.priors else "loglik"
        return self.shown(Quantity(kind, *self.problem.units.values()))


@dataclass(frozen=True)
class Limit:
    """One end of a parameter's range: its tightest closed bound, its tightest open one, or both."""

    side: int
    closed: Expr | None = None
    open: Expr | None = None

    @property
    def value(self) -> Expr:
        return (Max if self.side < 0 else Min)(*(end for end in (self.closed, self.open) if end is not None))


@dataclass(frozen=True)
class Maximum:
    """A strategy's answer. `formula` holds under `conditions`; it is None where no data give an estimate."""

    cases: tuple[Case, ...]
    formula: Expr | None
    conditions: tuple[Boolean, ...]
    steps: tuple[Step, ...]
    continuous: bool = True  # whether the formula also gives every other case that has an estimate


@dataclass(frozen=True)
class Section:
    """`feasible` is what keeps the range from being empty; `left` are the constraints that it does not use up."""

    stage: Stage
    parameter: Symbol
    lower: Limit
    upper: Limit
    feasible: tuple[Boolean, ...]
    left: tuple[Boolean, ...]

    @property
    def unit(self) -> Expr:
        return self.stage.problem.units[self.parameter]

    @property
    def integer(self) -> bool:
        return self.stage.problem.domains[self.parameter].integer

    @property
    def others(self) -> list[Symbol]:
        return [name for name in self.stage.parameters if name != self.parameter]

    @cached_property
    def inside(self) -> Facts:
        """The facts strictly between the ends of the parameter's domain."""
        return self.stage.facts.within({self.parameter: self.stage.problem.domains[self.parameter].interior})

    @cached_property
    def objective(self) -> Expr:
        """The terms that hold the parameter."""
        return Add(*(term for term in Add.make_args(self.stage.objective) if depends_on(term, [self.parameter])))

    @cached_property
    def derivative(self) -> Expr:
        """The derivative in the parameter's unit, with the parameter moved out of the sums where it can be."""
        derivative = split_totals(differentiate(self.objective, self.unit), [self.parameter])
        straight = (node for node in derivative.atoms(Total) if is_affine(node.term, self.others))
        return gather(
            derivative.xreplace({node: split_totals(node, self.others) for node in straight}), [self.parameter]
        )

    def located(self, expression: Expr) -> Expr:
        """Measurements on the whole line are summarised by their mean."""
        return as_means(expression, [name for name, domain in self.stage.problem.domains.items() if domain == REALS])

    @property
    def separates(self) -> bool:
        return not any(depends_on(node, [self.parameter]) for node in self.derivative.atoms(Statistic, Integral))


def differentiate(expression: Expr, unit: Expr, whole: bool = False) -> Expr:
    """The derivative with respect to a parameter or its square, term by term, with factors moved out of the sums."""
    (name,) = unit.free_symbols
    expression = shapes_under_integrals(expression, name)
    derivatives = (part for term in Add.make_args(expression) for part in Add.make_args(term.diff(name)))
    summed = Add(*(derivative / unit.diff(name) for derivative in derivatives))
    fresh = summed.atoms(Total) - expression.atoms(Total)
    return summed.xreplace({node: total(node.term, node.size, whole) for node in fresh})


def section_of(stage: Stage, parameter: Symbol) -> Section | None:
    """None if some constraint cannot be solved for the parameter."""
    domain = stage.problem.domains[parameter]
    left = [relation for relation in stage.constraints if not depends_on(relation, [parameter])]
    without = Facts(stage.facts.domains, [r for r in stage.facts.relations if not depends_on(r, [parameter])])
    bounds: dict[Bound, Boolean | None] = {end_of(domain, -1): None, end_of(domain, 1): None}
    for relation in stage.constraints:
        if relation not in left:
            if (bound := bound_on(parameter, relation, stage.problem, without)) is None:
                return None
            bounds[bound] = relation
    fixed = [bound for bound in bounds if not depends_on(bound.value, stage.parameters)]
    for bound, relation in list(bounds.items()):
        # A bound by a later parameter that the data's own bound meets first is left for that parameter to keep.
        weak = replace(bound, closed=True)
        if bound not in fixed and any(
            end.side == bound.side and end.closed and implies(end, weak, without) for end in fixed
        ):
            left.append(relation)
            del bounds[bound]
    lower, upper = ([*_tightest([b for b in bounds if b.side == side], without)] for side in (-1, 1))
    gaps = (
        at_least_zero(high.value - low.value, low.closed and high.closed)
        for low in lower
        for high in upper
        if not low.value.is_infinite and not high.value.is_infinite
    )
    feasible = tuple(gap for gap in gaps if not without.decide(gap))
    return Section(stage, parameter, _limit(lower, domain), _limit(upper, domain), feasible, tuple(left))


def _tightest(bounds: list[Bound], facts: Facts) -> Iterable[Bound]:
    for bound in list(bounds):
        if any(implies(other, bound, facts) for other in bounds if other != bound):
            bounds.remove(bound)
    return bounds


def _limit(bounds: list[Bound], domain: Domain) -> Limit:
    side = bounds[0].side
    if domain.integer:
        bounds = [_whole(bound, domain) for bound in bounds]
    ends = ([bound.value for bound in bounds if bound.closed == closed] for closed in (True, False))
    return Limit(side, *(outermost_end(values, side) if values else None for values in ends))


def _whole(bound: Bound, domain: Domain) -> Bound:
    if bound.value.is_number:
        return end_of(with_end(domain, bound), bound.side)
    fractional = bound.value.as_numer_denom()[1] != 1
    inward = (ceiling if bound.side < 0 else floor) if fractional else (lambda value: value)
    return Bound(bound.side, inward(bound.value) - (0 if bound.closed else bound.side), True)


def outermost_end(values: list[Expr], side: int) -> Expr:
    """max(max xᵢ, −min xᵢ) is max |xᵢ|."""
    for one in values:
        largest, scale = split_factors(one, lambda factor: isinstance(factor, Greatest))
        mirrored = isinstance(largest, Greatest) and -scale * Least(*largest.args) in values
        if mirrored and scale.is_number and scale * side < 0:
            others = (value for value in values if value != 0 and not value.has(largest, Least(*largest.args)))
            return outermost_end([scale * Greatest(Abs(largest.term), largest.size), *others], side)
    return (Max if side < 0 else Min)(*values)


def bound_on(parameter: Symbol, relation: Boolean, problem: Problem, facts: Facts) -> Bound | None:
    """A constraint solved for a parameter. One that every row must meet is set by the most extreme row."""
    columns = row_columns(relation)
    if not columns or not is_inequality(relation):
        return isolate(relation, parameter, facts)
    size = next(sample.size for sample in problem.model.samples if columns & set(sample.columns))
    difference, closed = slack(relation)
    rows = Add(*filter(varies, Add.make_args(difference)))
    if not depends_on(rows, [parameter]):
        tightest = _extreme(rows, size, -1, facts)
        # If every row is 0 the bound may be infinite, which `at_end` makes a case of.
        nonzero = [node > 0 for node in tightest.atoms(Greatest) if facts.is_nonnegative(node)]
        return isolate(at_least_zero(difference - rows + tightest, closed), parameter, facts.assuming(*nonzero))
    bound = isolate(relation, parameter, facts)
    return bound and replace(bound, value=_extreme(bound.value, size, -bound.side, facts))


def _extreme(term: Expr, size: Symbol, direction: int, facts: Facts) -> Expr:
    parts = Add.make_args(term)
    moving = [part for part in parts if varies(part)]
    if len(moving) < len(parts):
        return term - Add(*moving) + _extreme(Add(*moving), size, direction, facts)
    inner, scale = split_factors(term, varies)
    if term.is_Add and len(scales := {split_factors(part, varies)[1] for part in parts}) == 1:
        (scale,) = scales
        inner = Add(*(part / scale for part in parts))
    if scale != 1 and (facts.is_positive(scale) or facts.is_negative(scale)):
        return scale * _extreme(inner, size, direction if facts.is_positive(scale) else -direction, facts)
    return (Greatest if direction > 0 else Least)(term, size)
