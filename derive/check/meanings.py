"""What the names and quantities in the further sections of a write-up stand for.

An expectation is an integral against the model's own density, so it owes nothing to the rules that derived it.
"""

from contextlib import suppress

from sympy import Basic, Expr, ImmutableMatrix, Integral, MatrixSymbol, Mul, S, Symbol

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import undo
from derive.algebra.totals import raw_totals, total
from derive.check.claims.derivatives import differentiated
from derive.check.claims.estimates import with_formulas
from derive.check.claims.hats import bare, hatted
from derive.check.claims.targets import SCALES, quantity
from derive.expressions import (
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
from derive.printer import Applied, InOrder
from derive.solution import Line, Solution, Step


class Opaque(Exception):
    """A side has no value that can be worked out here."""


class Meanings:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.problem, self.facts = solution, solution.problem, Facts.of(solution.problem)
        self.known: dict[object, object] = {}  # the names and quantities that lines have given

    def look_ahead(self, step: Step, section: list[Step]) -> None:
        """A sentence may define a name, and an equation may come before the lines that solve it."""
        if isinstance(definition := step.values.get("definition"), Line):
            self.known[definition.left] = self.value_of(definition.right)
        self.known |= {line.left: line.right for line in step.lines if isinstance(getattr(line, "left", None), Applied)}
        for line in (line for later in section for line in later.lines if isinstance(line, Line)):
            name, power = line.left.as_base_exp() if isinstance(line.left, Expr) else (S.One, S.One)
            if name.is_Symbol and name.name.endswith("_tilde"):
                self.known[name] = line.right ** (1 / power)

    def is_named(self, head: object) -> bool:
        is_quantity = isinstance(head, Quantity) and head.role not in SCALES
        return is_quantity or self.is_new(head)

    def is_new(self, head: object) -> bool:
        name = head.as_base_exp()[0] if isinstance(head, Expr) and not head.is_Matrix else head
        return isinstance(name, Symbol | MatrixSymbol) and name not in self.problem.domains and not hatted(name)

    def value_of(self, side: object) -> Basic | None:
        with suppress(Opaque):
            return self._opened(side)
        return None

    def _opened(self, side: object) -> Basic:
        """With every name, hat and quantity written out."""
        if isinstance(side, InOrder) and len(side.terms) == 1:
            return Mul(*map(self._opened, side.terms[0]))
        if isinstance(side, Applied) and side in self.known:
            return self._opened(self.known[side])
        if not isinstance(side, Basic):
            raise Opaque
        if isinstance(side, Quantity):
            return self._quantity(side)
        if side in self.known or (side.is_Symbol and side**2 in self.known):
            meaning = self._opened(self.known.get(side, self.known.get(side**2)))
            return meaning if side in self.known else meaning**S.Half
        if isinstance(side, Hat) or (side.is_symbol and hatted(side)):
            return with_formulas(self._opened(bare(side)), self.solution)
        names = self._names() - {*getattr(side, "bound_symbols", ())}
        if side.is_Atom or side.is_symbol or not (side.has(Quantity, *names) or hatted(side)):
            return side
        return (total if type(side) is Total else side.func)(*map(self._opened, side.args))

    def _names(self) -> set[Basic]:
        return {name for key in self.known if isinstance(key, Basic) and self.is_new(key) for name in key.free_symbols}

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
        return self._opened(self.known.get(node))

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
        if joint is None or domain.discrete or domain.interior != support(model.priors[0].law).interior:
            raise Opaque
        areas = [Integral(weight * joint, (name, domain.lower, domain.upper)) for weight in (1, *node.at)]
        prior = Integral(self.problem.prior, (name, domain.lower, domain.upper))
        return areas[0] / prior if node.role == "evidence" else areas[1] / areas[0]
