"""The curve in a model: an argument of the data's law that depends on covariates, and on parameters nonlinearly."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sympy import (
    Abs,
    Add,
    Basic,
    Dummy,
    Expr,
    Mul,
    Piecewise,
    S,
    Symbol,
    Tuple,
    cos,
    exp,
    log,
    ordered,
    pi,
    preorder_traversal,
    sin,
)

from derive.algebra.rational import distribute
from derive.algebra.totals import depends_on
from derive.domains import REALS
from derive.expressions import Logistic, Phi, varies
from derive.model import Censored, Law, Mixture, Named, Sample, Truncated, Typed
from derive.solution import Problem


@dataclass(frozen=True)
class CurveForm:
    """`response` is near the sum of each coefficient times its column. Both may hold the `nonlinear` parameters.

    Each of `waves` is a parameter θ that sets a phase, times·θᵖ, with its times and its p.
    """

    response: Expr
    columns: dict[Symbol, Expr]
    nonlinear: tuple[Symbol, ...]
    waves: dict[Symbol, tuple[Expr, Expr]]

    @property
    def is_monotone(self) -> bool:
        """Whether there is one nonlinear parameter, in one place, and under nothing that turns."""
        name, *others = self.nonlinear
        nodes = [node for part in (self.response, *self.columns.values()) for node in preorder_traversal(part)]
        return not others and nodes.count(name) == 1 and not any(_turns(node) and node.has(name) for node in nodes)


def _turns(node: Basic) -> bool:
    return isinstance(node, sin | cos | Abs) or bool(node.is_Pow and node.exp.is_even)


def relations_in(sample: Sample) -> Iterator[tuple[Expr, Expr]]:
    """Each argument that varies from row to row, less any link, with the function of the response that it is near."""
    for statement in sample.statements:
        law, observed = statement.law, statement.subject
        while isinstance(law, Truncated | Censored):
            law = law.base
        for argument in filter(varies, law.arguments.values()) if isinstance(law, Named) else ():
            if isinstance(argument, exp):
                yield argument.exp, log(Piecewise((observed, observed > 0), (S.Half, True)))
            elif isinstance(argument, Logistic | Phi):
                yield argument.args[0], 4 * observed - 2  # the tangent at a chance of ½
            else:
                yield argument, observed


def curve_form(curve: Expr, response: Expr, names: Sequence[Symbol]) -> CurveForm | None:
    """None if the curve is linear in all of the names."""
    columns: dict[Symbol, Expr] = {}
    for name in (name for name in names if curve.has(name)):
        if not depends_on(column := curve.diff(name), [name, *columns]):
            columns[name] = column
    nonlinear = tuple(name for name in names if curve.has(name) and name not in columns)
    if not nonlinear:
        return None
    rest = curve.xreplace(dict.fromkeys(columns, S.Zero))
    return CurveForm(response - rest, columns, nonlinear, _waves(curve, nonlinear))


def _waves(curve: Expr, names: Collection[Symbol]) -> dict[Symbol, tuple[Expr, Expr]]:
    """Of a fundamental and its overtones, the fundamental."""
    found: dict[Symbol, tuple[Expr, Expr]] = {}
    phases = (Add(*filter(varies, Add.make_args(distribute(node.args[0])))) for node in ordered(curve.atoms(sin, cos)))
    for phase in sorted(phases, key=lambda phase: abs(phase.as_coeff_Mul()[0])):
        times, own = phase.as_independent(*names, as_Add=False)
        name, power = own.as_base_exp()
        if name in names and power.is_number:
            found.setdefault(name, (times, power))
    return found


def has_bumps(law: Law, names: Collection[Symbol]) -> bool:
    """Whether a density has a wave that the names move, or adds a peak that they move to something else."""
    if isinstance(law, Truncated | Censored):
        return has_bumps(law.base, names)
    if not isinstance(law, Typed):
        return isinstance(law, Mixture)
    turning = (node for node in preorder_traversal(law.density) if _turns(node) and node.has(law.variable))
    moving = [node for node in turning if depends_on(node, names)]
    sums = [factor for factor in Mul.make_args(law.density) if factor.is_Add]
    return any(isinstance(node, sin | cos) or any(each.has(node) for each in sums) for node in moving)


def periods(problem: Problem) -> dict[Symbol, Expr]:
    """The free parameters that are only phases, each with the change that takes it once round."""
    waves = problem.objective.atoms(sin, cos)
    elsewhere = Tuple(problem.objective.xreplace({each: Dummy() for each in waves}), *problem.constraints)
    found = {}
    for name in (name for name in problem.parameters if problem.domains[name] == REALS and not elsewhere.has(name)):
        rates = {abs(each.args[0].diff(name)) for each in waves} - {0}
        if len(rates) == 1 and (rate := rates.pop()).is_number:
            found[name] = 2 * pi / rate
    return found
