"""A linear predictor inside any distribution. With η = xᵀw the gradient is Xᵀg and the Hessian Xᵀdiag(h)X."""

from dataclasses import replace

from sympy import Add, Basic, Expr

from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log
from derive.algebra.rational import TooLarge, distribute
from derive.algebra.totals import holds, split_factors
from derive.errors import ModelError
from derive.expressions import CONST, Dot, Entry, Total, symbol, varies
from derive.model import Model
from derive.printer import text
from derive.solution import Line, Problem, Solution, Step
from derive.solution.arrays import Regression, RowTerm, VectorPrior
from derive.solver import concavity
from derive.solver.array_priors import vector_priors, with_open_sums
from derive.solver.generic import found_in, picks
from derive.solver.opening import opening_steps
from derive.solver.pose import pose
from derive.solver.predictor_steps import newton_steps
from derive.solver.predictors import row_terms, with_absolute_values
from derive.solver.quadratic import free_name, hat, hatted, maximise_scalars, objective_name
from derive.solver.shapes import gather
from derive.solver.squares import solve_squares


def solve_regression(model: Model) -> Solution | None:
    vectors = [name for name in model.parameters if name.is_Matrix]
    if model.latent or picks(model.samples) or any(statement.subject.is_Matrix for statement in model.observations):
        return None
    if not any(holds(dot, vectors) for dot in found_in(model.samples, Dot)):
        return None
    problem = with_open_sums(pose(model))
    facts, terms = Facts.of(problem), row_terms(problem)
    priors, scalar_prior = vector_priors(problem, facts)
    constraints = tuple(condition for condition in problem.constraints if not varies(condition))
    concave = all(_is_concave(term, facts) for term in terms) and all(_is_log_concave(p, facts) for p in priors)
    plan = Regression(terms, priors, scalar_prior, constraints, concave)
    _require_supported(problem, plan)
    if solution := solve_squares(problem, plan, facts):
        return solution
    estimates = {name.name: hat(name) for name in problem.parameters}
    if misfit := _misfit(problem, plan, facts):
        more, conditions, steps = _scale_from_misfit(problem, plan, misfit)
        plan = replace(plan, unimodal=concave)
        return Solution(problem, plan, estimates | more, conditions, (*opening_steps(problem), *steps))
    scale = _scale_that_straightens(problem, plan, facts)
    plan = replace(plan, unimodal=scale is not None or (concave and len(plan.coefficients) == len(estimates)))
    return Solution(problem, plan, estimates, (), (*opening_steps(problem), *newton_steps(problem, plan, scale)))


def _misfit(problem: Problem, plan: Regression, facts: Facts) -> Total | None:
    """The one sum that holds the coefficients, if the other parameters only scale it. Its least value fixes them."""
    others = [name for name in problem.parameters if name not in plan.coefficients]
    terms = [term for term in Add.make_args(problem.objective) if holds(term, plan.coefficients) or term.has(Total)]
    if not others or len(terms) != 1 or problem.constraints:
        return None
    summed, factor = split_factors(terms[0], lambda part: holds(part, plan.coefficients))
    is_misfit = isinstance(summed, Total) and facts.is_negative(factor) and facts.is_nonnegative(summed)
    return summed if is_misfit and not holds(summed, others) and not factor.has(Total) else None


def _scale_from_misfit(problem: Problem, plan: Regression, misfit: Total) -> tuple[dict[str, Basic], tuple, list[Step]]:
    names, least = list(plan.coefficients), symbol(free_name(problem, "R", "T"))
    sums = {least: hatted(misfit, names)}
    scalars, estimates, conditions, own = maximise_scalars(
        problem, problem.objective.xreplace({misfit: least}), sums, names
    )
    values = {"misfit": misfit, "parameters": tuple(names), "rest": tuple(scalars.problem.units.values())}
    lines = Line(least, sums[least]), Line(objective_name(problem, names), scalars.problem.objective + CONST)
    steps = [Step("predictor", "misfit", (), values), *newton_steps(problem, plan, None, alone=True)]
    return estimates, conditions, [*steps, Step("rest", "misfit-back", lines, values), *own]


def _require_supported(problem: Problem, plan: Regression) -> None:
    for name in problem.parameters:
        if problem.domains[name].integer:
            raise ModelError(
                f"derive cannot estimate the integer {text(name)} beside a linear predictor; make it known"
            )
        if name.is_Matrix and name not in plan.coefficients:
            raise ModelError(f"derive cannot estimate {text(name)} beside a linear predictor; make it known")
    entries = {prior.entry for prior in plan.priors}
    for condition in plan.constraints:
        if condition.has(Dot) or not condition.atoms(Entry) <= entries:
            raise ModelError(f"derive takes bounds on all the entries of a vector, but not {text(condition)}")


def _in_one_variable(expression: Expr, variable: Basic, facts: Facts, *others: Basic) -> bool:
    """Whether it is concave, with the row's predictor or the entry as an ordinary parameter."""
    name = symbol("eta'")
    facts = Facts(
        {**facts.domains, name: facts.bounds(variable)}, [r.xreplace({variable: name}) for r in facts.relations]
    )
    try:
        plain = gather(distribute(with_absolute_values(expression).xreplace({variable: name})), [name, *others])
        return concavity.is_concave(plain, [name, *others], facts)
    except TooLarge:
        return False


def _is_concave(term: RowTerm, facts: Facts) -> bool:
    facts = facts.assuming(*term.constraints)
    return len(term.predictors) < 2 and all(_in_one_variable(term.log_density, p.name, facts) for p in term.predictors)


def _is_log_concave(prior: VectorPrior, facts: Facts) -> bool:
    return prior.rest is not None or (prior.each is not None and _in_one_variable(prior.each, prior.entry, facts))


def _scale_that_straightens(problem: Problem, plan: Regression, facts: Facts) -> Basic | None:
    """The only other parameter, s, if the log-likelihood is concave in w/s and 1/s together."""
    others = [name for name in problem.parameters if name not in plan.coefficients]
    if not plan.concave or problem.model.priors or len(others) != 1 or not facts.is_positive(scale := others[0]):
        return None
    for term in plan.terms:
        for eta in [predictor.name for predictor in term.predictors] or [scale]:
            changed = facts.tidy(term.log_density.xreplace({eta: eta / scale, scale: 1 / scale}))
            squares = expand_log(changed, facts).replace(
                lambda node: node.is_Mul and node.has(scale), lambda node: _into_squares(node, scale)
            )
            if eta == scale or not _in_one_variable(squares, eta, facts, scale):
                return None
    return scale


def _into_squares(product: Expr, scale: Basic) -> Expr:
    """s²(y − η/s)² is (sy − η)²."""
    for factor in product.args:
        base, power = factor.as_base_exp()
        if base.is_Add and base.has(1 / scale) and power.is_Integer:
            return product / factor / scale**power * distribute(base * scale) ** power
    return product
