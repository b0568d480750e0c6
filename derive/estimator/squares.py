"""The module of a regression that is a sum of squares: one pass for the Gram matrix, and algebra from there."""

from collections.abc import Mapping

from sympy import Basic, ordered

from derive.algebra.logs import as_loggamma
from derive.estimator.arrays import array_code, closure_line, gram_lines, scalar_lines
from derive.estimator.guards import constant_guards
from derive.estimator.regression import (
    kinks_code,
    layout_code,
    log_prior_line,
    offset_guards,
    prior_guards,
)
from derive.estimator.script import Script, as_dict, as_tuple
from derive.expressions import Total
from derive.runtime.layout import joined_blocks
from derive.runtime.outcome import Outcome
from derive.runtime.squares import CorneredSquares, LeastSquares
from derive.solution import Solution
from derive.solution.arrays import Squares
from derive.solver.squares import rest_of


def write_squares(script: Script, solution: Solution) -> None:
    problem, plan = solution.problem, solution.plan
    assert isinstance(plan, Squares)
    regression, (sample,) = plan.regression, script.model.samples
    names, rest = list(regression.coefficients), as_loggamma(rest_of(problem, plan, priors=False))
    data, layout, squares = map(script.identifier, ("data", "layout", "squares"))
    sizes = {name: script.identifier(f"{name.name}_size") for name in names if name.is_Matrix}
    totals = {} if script.standalone else {part: script.fresh("total") for part in ordered(rest.atoms(Total))}
    columns = [*regression.coefficients.values(), plan.response]
    lines = [
        f"outcome = {script.use(Outcome)}()",
        *constant_guards(script, problem),
        *offset_guards(script, regression),
    ]
    lines += gram_lines(script, problem, sample, data, columns, plan.weight, totals)
    lines += [f"{size} = {data}.widths[{names.index(name)}]" for name, size in sizes.items()]
    lines += [
        *prior_guards(script, regression, sizes),
        f"{layout} = {layout_code(script, problem, regression, names, sizes)}",
    ]
    kinks = [kinks_code(script, regression, sizes, plan.scale)] * plan.cornered
    arguments = ", ".join([data, layout, _priors_code(script, plan, sizes), *kinks])
    lines += [f"{squares} = {script.use(CorneredSquares if plan.cornered else LeastSquares)}({arguments})"]
    lines += [f"{as_tuple(map(script.name, names))} = {squares}.estimates.values()"]
    blocks = {repr(tuple(name.name for name in names)): f"{squares}.inverse() / ({script.code(plan.scale)})"}
    if plan.scalars:
        lines.append(f"{script.name(plan.least)} = {squares}.least")
        exact = "the predictor fits the data exactly"
        more, block = scalar_lines(script, plan.scalars, next(iter(sizes.values()), ""), exact)
        lines, blocks = lines + more, blocks | block
    lines.append(f"outcome.estimates = {as_dict({name.name: script.name(name) for name in problem.parameters})}")
    pairs = ", ".join(f"{key}: {code}" for key, code in blocks.items())
    lines.append(f"outcome.covariance = lambda: {script.use(joined_blocks)}(outcome.estimates, {{{pairs}}})")
    if not script.standalone:
        found = {str(part): script.name(name) for part, name in {**totals, sample.size: sample.size}.items()}
        found |= {"the inverse": f"{squares}.inverse()", "its log-determinant": f"{squares}.log_determinant()"}
        lines.append(f"outcome.statistics = lambda: {as_dict(found | {plan.least.name: f'{squares}.least'})}")
        residual = script.fresh("residual")
        code = f"{squares}.residual({as_dict({name.name: script.name(name) for name in names})})"
        loglik = array_code(script, rest.xreplace(totals) - plan.scale * residual / 2, "", {residual: code})
        lines += [closure_line(script, problem, "loglik", loglik), log_prior_line(script, problem, regression, sizes)]
    script.streams = not offset_guards(script, regression)
    script.define("solve", script.signature(), [*lines, "return outcome"])


def _priors_code(script: Script, plan: Squares, sizes: Mapping[Basic, str]) -> str:
    pairs = {}
    for name, parts in plan.shrinkage.items():
        precision, mean = (array_code(script, part, sizes.get(name, "")) for part in parts)
        pairs[name.name] = (
            f"({precision}, {mean})" if name.is_Matrix else f"(np.array([[{precision}]]), np.array([{mean}]))"
        )
    return as_dict(pairs)
