"""Proofs that any stationary point of what is left to iterate is the global maximum."""

from collections.abc import Collection, Iterable
from itertools import takewhile

from sympy import Abs, Add, Basic, Dummy, Expr, Matrix, Max, Min, Mul, Piecewise, Pow, Symbol, exp, log, loggamma
from sympy.logic.boolalg import Boolean

from derive.algebra.factors import factorise
from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log
from derive.algebra.monotone import is_affine, isolate, linear_in, slack
from derive.algebra.rational import TooLarge, cancel, distribute, size
from derive.algebra.totals import depends_on, separate, split_factors
from derive.domains import POSITIVE, REALS
from derive.expressions import Phi, Total, varies
from derive.model import Censored
from derive.solution import Problem, Step
from derive.solver.scalar.section import Stage

LARGEST_EXAMINED = 400
LARGEST_DIFFERENTIATED = 40


def why_unimodal(stage: Stage) -> tuple[str, dict[str, object]] | None:
    """The key of the argument that works, and what it mentions."""
    problem = stage.problem
    if any(problem.domains[name].discrete for name in stage.parameters) or size(problem.objective) > LARGEST_EXAMINED:
        return None
    try:
        if _has_a_pole(stage) or not is_convex_region(stage.constraints, stage.parameters, stage.facts):
            return None
        if (proof := _why_concave(stage.objective, stage.parameters, stage.facts)) is not None:
            is_curved = len(stage.parameters) == 1 and proof <= {"curvature", "trigamma", "log_gamma"}
            return (
                ("curved", {"reasons": _reasons(proof - {"curvature"})})
                if is_curved
                else ("concave", {"reasons": _reasons(proof)})
            )
        logarithm, multiple = split_factors(stage.objective, lambda factor: depends_on(factor, stage.parameters))
        falling = isinstance(logarithm, log) and stage.facts.is_negative(multiple)
        if falling and is_concave(-logarithm.args[0], stage.parameters, stage.facts):
            return "convex", {"inner": stage.shown(logarithm.args[0])}
        if (natural := _natural_parameters(stage)) is not None:
            return "family", {"natural": natural, "many": len(natural) > 1}
        if change := _inverse_scale(problem):
            changed = expand_log(stage.facts.tidy(problem.objective.xreplace(change)), stage.facts)
            if is_concave(changed, problem.parameters, stage.facts) or is_concave(
                distribute(changed), problem.parameters, stage.facts
            ):
                return "changed", {"natural": tuple(change.values())}
        if _is_concave_in_logs(stage):
            return "changed", {"natural": tuple(map(log, stage.parameters))}
    except TooLarge:
        return None
    return None


def _has_a_pole(stage: Stage) -> bool:
    """As 1/θ has where θ may take both signs. The two sides of it are then separate ranges."""
    inside = stage.facts.within({name: stage.problem.domains[name].interior for name in stage.parameters})
    divisors = (node.base for node in stage.objective.atoms(Pow) if node.exp.is_negative)
    return any(each in stage.parameters and 0 in inside.signs(each) for each in divisors)


def is_concave(expression: Expr, parameters: Collection[Symbol], facts: Facts) -> bool:
    return _why_concave(expression, parameters, facts) is not None


def is_convex_region(constraints: Iterable[Boolean], parameters: Collection[Symbol], facts: Facts) -> bool:
    """Whether those that hold no row leave one. In any other, even a concave objective may have several maxima."""
    joint = (each for each in constraints if not varies(each) and depends_on(each, parameters))
    return all(_is_convex(each, parameters, facts) for each in joint)


def _is_convex(constraint: Boolean, parameters: Collection[Symbol], facts: Facts) -> bool:
    held = [name for name in parameters if depends_on(constraint, [name])]
    if not constraint.is_Relational or constraint.rel_op in ("==", "!="):
        return False
    is_one_bound = len(held) == 1 and isolate(constraint, held[0], facts) is not None
    return is_one_bound or is_concave(slack(constraint)[0], parameters, facts)


def _why_concave(expression: Expr, parameters: Collection[Symbol], facts: Facts) -> set[str] | None:
    """The facts that it rests on. A sum of concave terms is concave, as is a concave function of a linear one."""
    if is_affine(expression, parameters):
        return set()
    if expression.is_Add:
        proofs = list(
            takewhile(lambda proof: proof is not None, (_why_concave(t, parameters, facts) for t in expression.args))
        )
        if len(proofs) == len(expression.args):
            return {reason for proof in proofs for reason in proof or ()}
    inner, multiple = split_factors(expression, lambda factor: depends_on(factor, parameters))
    if isinstance(inner, Total):
        forms = dict.fromkeys([multiple * inner.term, distribute(multiple * inner.term)])
        return next((proof for form in forms if (proof := _why_concave(form, parameters, facts)) is not None), None)
    if isinstance(inner, Abs):
        return {"absolute"} if is_affine(inner.args[0], parameters) and facts.is_nonpositive(multiple) else None
    if isinstance(inner, log) and facts.is_nonpositive(multiple) and _is_log_convex(inner.args[0], parameters, facts):
        return {"exponentials"}
    if isinstance(inner, log) and facts.is_nonnegative(multiple) and _is_normal_tail(inner.args[0], parameters):
        return {"normal"}
    if not _curves_down(expression, parameters, facts):
        return None
    gammas = [node for node in expression.atoms(loggamma) if depends_on(node, parameters)]
    return {"trigamma" if gammas and expression.is_Add else "log_gamma" if gammas else "curvature"}


def _reasons(proof: set[str]) -> tuple[Step, ...]:
    """Terms that need no more than their second derivative come last."""
    return tuple(Step("", f"concave.{key}") for key in sorted(proof, key=lambda key: (key == "curvature", key)))


def _is_log_convex(expression: Expr, parameters: Collection[Symbol], facts: Facts) -> bool:
    """Sums and products of exponentials of linear functions, by Hölder's inequality."""
    if not depends_on(expression, parameters):
        return facts.is_nonnegative(expression)
    if expression.is_Add or expression.is_Mul:
        return all(_is_log_convex(part, parameters, facts) for part in expression.args)
    if isinstance(expression, Total):
        return _is_log_convex(expression.term, parameters, facts)
    base, power = expression.as_base_exp()
    return not depends_on(base, parameters) and is_affine(power, parameters)


def _is_normal_tail(expression: Expr, parameters: Collection[Symbol]) -> bool:
    """Φ is log-concave, as is every tail of a log-concave density."""
    tail = 1 - expression if expression.is_Add else expression
    return isinstance(tail, Phi) and is_affine(tail.args[0], parameters)


def _curves_down(expression: Expr, parameters: Collection[Symbol], facts: Facts) -> bool:
    if size(expression) > LARGEST_DIFFERENTIATED or expression.has(Abs, Min, Max, Piecewise):
        return False
    names = [name for name in parameters if depends_on(expression, [name])]
    if len(names) > 1:
        if expression.is_rational_function(*names):
            number, factors = factorise(expression)
            expression = Mul(number, *(factor**power for factor, power in factors.items()))
        combination = _combinations(expression, parameters)[0]
        name = next(name for name in names if depends_on(combination, [name]))
        line, eta = linear_in(distribute(combination), name), Dummy(real=True)
        assert line is not None
        rewritten = {
            part: distribute(part.xreplace({name: (eta - line[1]) / line[0]}))
            for part in _combinations(expression, parameters)
        }
        expression, names = expression.xreplace({old: cancel(new) for old, new in rewritten.items()}), [eta]
        if depends_on(expression, parameters):
            return False
    return facts.is_nonpositive(expression.diff(names[0]).diff(names[0]))


def _combinations(expression: Basic, parameters: Collection[Symbol]) -> list[Expr]:
    """The largest linear functions of the parameters in an expression."""
    if not depends_on(expression, parameters):
        return []
    if isinstance(expression, Expr) and is_affine(expression, parameters):
        return [expression]
    return [part for argument in expression.args for part in _combinations(argument, parameters)]


def _natural_parameters(stage: Stage) -> tuple[Expr, ...] | None:
    """If log f = Σ ηⱼ(θ)Tⱼ(x) − A(η) + h(x) on a fixed support, then A″ is a covariance, so ℓ is concave in η."""
    problem, facts = stage.problem, stage.facts
    statements, parameters = (
        problem.model.observations,
        [name for name in problem.parameters if name not in stage.settled],
    )
    moving = any(varies(relation) and depends_on(relation, parameters) for relation in problem.constraints)
    if moving or any(isinstance(statement.law, Censored) for statement in statements):
        return None
    observed = [statement.subject for statement in statements]
    natural: list[Expr] = []
    for row in problem.log_densities.values():
        terms = (
            term
            for term in Add.make_args(distribute(row))
            if depends_on(term, observed) and depends_on(term, parameters)
        )
        for statistic, weight in separate(Add(*terms), parameters).items():
            if depends_on(statistic, observed):
                if depends_on(statistic, parameters):
                    return None
                natural += _unscaled_terms(weight, parameters)
    natural = list(dict.fromkeys(natural))
    if all(is_affine(each, parameters) for each in natural):
        return tuple(parameters) if is_concave(problem.log_prior, parameters, facts) else None
    if len(natural) != len(parameters) or depends_on(problem.log_prior, parameters) or len(parameters) > 3:
        return None
    jacobian = Matrix(natural).jacobian(parameters).det(method="laplace")
    interior = {name: problem.domains[name].interior for name in parameters}
    return tuple(natural) if 0 not in facts.within(interior).signs(jacobian) else None


def _unscaled_terms(weight: Expr, parameters: Collection[Symbol]) -> list[Expr]:
    moving = Add(*(term for term in Add.make_args(weight) if depends_on(term, parameters)))
    return [] if moving == 0 else [split_factors(moving, lambda factor: depends_on(factor, parameters))[0]]


def _is_concave_in_logs(stage: Stage) -> bool:
    if stage.constraints or any(stage.problem.domains[name] != POSITIVE for name in stage.parameters):
        return False
    logs = {name: Dummy(real=True) for name in stage.parameters}
    changed = expand_log(stage.objective.xreplace({name: exp(own) for name, own in logs.items()}), stage.facts)
    return is_concave(changed, [*logs.values()], stage.facts)


def _inverse_scale(problem: Problem) -> dict[Symbol, Expr] | None:
    """With one scale s and locations m, try m/s and 1/s as the parameters, under the old names."""
    scales = [name for name in problem.parameters if problem.domains[name] == POSITIVE]
    locations = [name for name in problem.parameters if problem.domains[name] == REALS]
    if len(scales) == 1 and len(locations) == len(problem.parameters) - 1 and not problem.constraints:
        return {name: name / scales[0] for name in locations} | {scales[0]: 1 / scales[0]}
    return None
