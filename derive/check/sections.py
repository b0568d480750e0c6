"""The check of the further sections of a write-up. Each chain of equations is tried in numbers.

An expectation is taken by quadrature against the model's own density, so it owes nothing to the rules that derived it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from sympy import Basic, Derivative, Expr, ImmutableMatrix, Integral, MatrixSymbol, Mul, Rational, S, Sum, Symbol, Tuple

from derive.algebra.evaluate import Point, evaluate, holds
from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import undo
from derive.algebra.numbers import Undefined, Value, agree, mp
from derive.algebra.points import Sampler
from derive.algebra.totals import raw_totals, total
from derive.check.claims.derivatives import differentiated
from derive.check.claims.estimates import with_formulas
from derive.check.claims.hats import bare, hatted, held
from derive.check.claims.targets import SCALES, quantity
from derive.domains import Domain
from derive.expressions import (
    CONST,
    Column,
    DerivativeOf,
    Hat,
    OverRows,
    Quantity,
    Statistic,
    Total,
    symbol,
    ungroup,
    varies,
)
from derive.integrals import density, support
from derive.integrals.expectations import at_outcome, one_turn
from derive.integrals.rules import unevaluated
from derive.printer import Applied, Conditioned, InOrder, Within
from derive.solution import Line, Solution, Step

SIZES = (6, 7, 8, 9)  # large enough for the moments of a reciprocal to exist
TOLERANCE = mp.mpf("1e-6")  # of a quadrature with few nodes
FAILURES = 2  # one failure may be that of the quadrature


class Opaque(Exception):
    """A side has no value that can be worked out here."""


def first_false_line(solution: Solution, steps: Iterable[Step]) -> Line | None:
    return next((line for line, is_true in SectionAudit(solution).outcomes(list(steps)) if is_true is False), None)


class SectionAudit:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.problem = solution, solution.problem
        self.sampler, self.facts = Sampler(self.problem), Facts.of(self.problem)
        self.meanings: dict[object, object] = {}  # the names and quantities that lines have given
        self._integrals: defaultdict[Basic, dict[str, Basic | None]] = defaultdict(dict)

    @cached_property
    def points(self) -> list[Point]:
        return [point for rows in SIZES if (point := self.sampler.draw("generic", rows))]

    def outcomes(self, steps: list[Step]) -> Iterator[tuple[Line, bool | None]]:
        """Whether each equation holds; None where it defines something or cannot be evaluated."""
        for step in steps:
            self._look_ahead(step, [later for later in steps if later.section == step.section])
            head, known = None, None
            for line in (line for line in step.lines if isinstance(line, Line) and line.relation in "=∝"):
                if line.left is not None:
                    head, known = line.left, self._left_side(line, step)
                given = self._opened_or_none(line.right)
                is_tried = given is not None and known is not None
                yield line, (known == given or self._agrees(given, known, head, line, step)) if is_tried else None
                known = given if known is None or line.relation == "∝" else known
                if given is not None and head is not None and self._is_named(head):
                    self.meanings[head] = given

    def _look_ahead(self, step: Step, section: list[Step]) -> None:
        """A sentence may define a name, and an equation may come before the lines that solve it."""
        if isinstance(definition := step.values.get("definition"), Line):
            self.meanings[definition.left] = self._opened_or_none(definition.right)
        self.meanings |= {
            line.left: line.right for line in step.lines if isinstance(getattr(line, "left", None), Applied)
        }
        for line in (
            line for later in section for line in later.lines if isinstance(getattr(line, "left", None), Expr)
        ):
            name, power = line.left.as_base_exp()
            if name.is_Symbol and name.name.endswith("_tilde"):
                self.meanings[name] = line.right ** (1 / power)

    def _is_named(self, head: object) -> bool:
        is_quantity = isinstance(head, Quantity) and head.role not in SCALES
        return is_quantity or self._is_new(head)

    def _is_new(self, head: object) -> bool:
        name = head.as_base_exp()[0] if isinstance(head, Expr) and not head.is_Matrix else head
        return isinstance(name, Symbol | MatrixSymbol) and name not in self.problem.domains and not hatted(name)

    def _left_side(self, line: Line, step: Step) -> Basic | None:
        """A name takes a new meaning with each line, unless the step says that it `restates` it."""
        if isinstance(line.left, Applied) and isinstance(line.left.argument, Conditioned):
            return quantity(self.problem, "posterior")
        if isinstance(line.left, Applied) or (self._is_new(line.left) and not step.values.get("restates")):
            return None
        return self._opened_or_none(line.left)

    def _opened_or_none(self, side: object) -> Basic | None:
        with suppress(Opaque):
            return self._opened(side)
        return None

    def _opened(self, side: object) -> Basic:
        """With every name, hat and quantity written out."""
        if isinstance(side, InOrder) and len(side.terms) == 1:
            return Mul(*map(self._opened, side.terms[0]))
        if isinstance(side, Applied) and side in self.meanings:
            return self._opened(self.meanings[side])
        if not isinstance(side, Basic):
            raise Opaque
        if isinstance(side, Quantity):
            return self._quantity(side)
        if side in self.meanings or (side.is_Symbol and side**2 in self.meanings):
            meaning = self._opened(self.meanings.get(side, self.meanings.get(side**2)))
            return meaning if side in self.meanings else meaning**S.Half
        if isinstance(side, Hat) or (side.is_symbol and hatted(side)):
            return with_formulas(self._opened(bare(side)), self.solution)
        bound = set(getattr(side, "bound_symbols", ()))
        if (
            side.is_Atom
            or side.is_symbol
            or not (side.has(Quantity) or hatted(side) or side.has(*self._names() - bound))
        ):
            return side
        return (total if type(side) is Total else side.func)(*map(self._opened, side.args))

    def _names(self) -> set[Basic]:
        return {
            name for key in self.meanings if isinstance(key, Basic) and self._is_new(key) for name in key.free_symbols
        }

    def _quantity(self, node: Quantity) -> Basic:
        with suppress(Opaque):
            if node.role in SCALES:
                return self._function(node)
            if node.role in ("mean", "variance") and not hatted(node) and not node.at[0].is_Matrix:
                return self._moment(node.role, self._opened(node.at[0]))
            if node.role == "fisher":
                return self._information(node.at)
            if node.role in ("evidence", "postmean"):
                return self._by_bayes(node)
        return self._opened(self.meanings.get(node))

    def _function(self, node: Quantity) -> Basic:
        """L or ℓ at the values that it lists, one for each parameter."""
        names, value = self.problem.parameters, quantity(self.problem, node.role)
        if value is None or len(node.at) != len(names) or "prior" in node.role:
            raise Opaque
        values = {}
        for name, at in zip(names, node.at, strict=True):
            if (unit := self.problem.units[name]) != at and name != at:
                solved = None if name.is_Matrix else undo(unit, self._opened(at), name, self.facts, attained=True)
                if solved is None or "post" in node.role:
                    raise Opaque
                values[name] = solved[0]
        return value.xreplace(values)

    def _moment(self, role: str, function: Basic) -> Expr:
        """Of a function of one row; or the mean of a linear function of sums."""
        function = differentiated(ungroup(function)) if function.has(DerivativeOf) else ungroup(function)
        if function.has(DerivativeOf) or not function.has(*self._random()):
            raise Opaque
        if varies(function):
            mean = self._over_a_row(function)
            return mean if role == "mean" else self._over_a_row(function**2) - mean**2
        opened = raw_totals(function)
        sums = {
            node: symbol(f"sum {place}")
            for place, node in enumerate(opened.atoms(Statistic))
            if node.has(*self._random())
        }
        is_linear = not any(opened.xreplace(sums).diff(name).has(*sums.values()) for name in sums.values())
        if role != "mean" or not is_linear or any(type(node) is not Total or not node.size.is_Symbol for node in sums):
            raise Opaque
        means = {node: node.size * self._over_a_row(node.term) for node in sums}
        if any(map(varies, means.values())):  # an integral for every row would take long
            raise Opaque
        return opened.xreplace(means)

    def _random(self) -> list[Basic]:
        return [statement.subject for statement in self.problem.model.observations]

    def _over_a_row(self, function: Expr) -> Expr:
        model = self.problem.model
        statement, *others = (each for each in model.observations if function.has(each.subject))
        x, law = statement.subject, statement.law
        is_grouped = bool(model.label_counts or model.latent) or any(len(each.statements) > 1 for each in model.samples)
        if others or is_grouped or not isinstance(x, Column) or function.has(Statistic, OverRows):
            raise Opaque
        integrand, variable = function * density(law, x, self.facts), symbol("one observation")
        if outcomes := support(law).outcomes:
            return sum(at_outcome(integrand, x, outcome) for outcome in outcomes)
        return unevaluated(integrand.xreplace({x: variable}), variable, one_turn(law))

    def _information(self, units: tuple[Basic, ...]) -> Basic:
        """The covariance of the scores."""
        names = self.problem.parameters
        if units != tuple(self.problem.units.values()) or any(name.is_Matrix for name in names):
            raise Opaque
        whole = ImmutableMatrix.zeros(len(names))
        for size, row in self.problem.densities.items():
            scores = [
                log_of(row, self.facts).diff(name) / unit.diff(name) for name, unit in zip(names, units, strict=True)
            ]
            # 1 is added and taken away again, since an integral of 0 has no digits to agree in.
            products = ImmutableMatrix(scores) * ImmutableMatrix(scores).T
            whole += products.applyfunc(lambda product: self._moment("mean", 1 + product) - 1) * size
        if varies(whole):
            raise Opaque
        return whole if names[1:] else whole[0]

    def _by_bayes(self, node: Quantity) -> Expr:
        """For one parameter with a named prior on itself."""
        (name, *others), model = self.problem.parameters, self.problem.model
        if others or name.is_Matrix or self.problem.constraints or [each.subject for each in model.priors] != [name]:
            raise Opaque
        domain, joint = self.problem.domains[name], quantity(self.problem, "posterior")
        if domain.discrete or domain.interior != support(model.priors[0].law).interior:
            raise Opaque
        areas = [Integral(weight * joint, (name, domain.lower, domain.upper)) for weight in (1, *node.at)]
        prior = Integral(self.problem.prior, (name, domain.lower, domain.upper))
        return areas[0] / prior if node.role == "evidence" else areas[1] / areas[0]

    def _agrees(self, given: Basic, known: Basic, head: object, line: Line, step: Step) -> bool | None:
        failures = 0
        for point in self.points:
            with suppress(Undefined):
                point = self._with_ranges(point, step)
                if not all(holds(each, point) for each in (*_conditions(step), *map(bare, self.solution.conditions))):
                    continue
                if self._agrees_at(given, known, point, self._varied(head, line)):
                    return True
                failures += 1
        return False if failures >= FAILURES else None

    def _varied(self, head: object, line: Line) -> tuple[str, tuple[Basic, ...]] | None:
        """Where constants do not count: whether they are a factor or a term, and what they are free of."""
        is_conditional = isinstance(head, Applied) and isinstance(head.argument, Conditioned)
        names = held(head.argument.subject, self.problem.parameters) if is_conditional else self.problem.parameters
        has_constant = isinstance(line.right, Basic) and line.right.has(CONST)
        return ("term", names) if has_constant else ("factor", names) if line.relation == "∝" else None

    def _agrees_at(
        self, given: Basic, known: Basic, point: Point, varied: tuple[str, tuple[Basic, ...]] | None
    ) -> bool:
        sides = Tuple(given, known).xreplace({CONST: S.Zero})
        values = [evaluate(self._with_integrals_taken(side, point), point, TOLERANCE**2) for side in sides]
        if varied:
            if (moved := self.sampler.moved(point)) is None or any(name.is_Matrix for name in varied[1]):
                raise Undefined("no second choice of the parameters")
            other = {**point, **{name.name: moved[name.name] for name in varied[1]}}
            seconds = (evaluate(side, other) for side in sides)
            values = [a - b if varied[0] == "term" else a / b for a, b in zip(values, seconds, strict=True)]
        return agree(values[0], values[1], TOLERANCE)

    def _with_integrals_taken(self, side: Basic, point: Point) -> Basic:
        """Quadrature is slow, so an integral is taken once at each point, and is dropped once it has failed twice."""
        if side.has(Derivative) or any(node.has(Integral, Sum) for node in side.atoms(Statistic)):
            return side
        values = {}
        for node in (node for node in side.atoms(Integral, Sum) if not node.function.has(Integral, Sum)):
            taken = self._integrals[node]
            if (key := str(point)) not in taken and [*taken.values()].count(None) < FAILURES:
                taken[key] = None
                taken[key] = Rational(str(evaluate(node, point)))
            if taken.get(key) is None:
                raise Undefined("the quadrature failed")
            values[node] = taken[key]
        return side.xreplace(values)

    def _with_ranges(self, point: Point, step: Step) -> Point:
        """A value for each variable, such as a density's argument, whose range the step gives."""
        ranges = (value for value in step.values.values() if isinstance(value, Within))
        return {**point, **{each.value.name: _inside(each.domain, point) for each in ranges}}


def _conditions(step: Step) -> tuple[Basic, ...]:
    found = step.values.get("conditions", ())
    return tuple(each for each in found if not varies(each)) if isinstance(found, tuple) else ()


def _inside(domain: Domain, point: Point) -> Value:
    lower, upper = (evaluate(end, point) for end in (domain.lower, domain.upper))
    if domain.integer:
        return upper if mp.isfinite(upper) else lower + 2
    if mp.isfinite(upper - lower):
        return (2 * lower + upper) / 3
    return lower + 0.75 if mp.isfinite(lower) else min(upper, mp.one) - 0.125
