"""The exact mean and variance of an estimator, where they follow from the distribution of its statistics."""

from sympy import Expr

from derive.expressions import Hat, Quantity, ungroup
from derive.inference.averages import Averager
from derive.inference.records import Bias
from derive.integrals.terms import reduced
from derive.solution import Line, Solution, Step

SECTION = "bias"


def bias(solution: Solution) -> Bias:
    problem, means, biases, variances, steps = solution.problem, {}, {}, {}, []
    for name in problem.parameters:
        unit, formula = problem.units[name], ungroup(solution.estimates[name.name])
        averager = Averager(solution)
        estimator = averager.facts.tidy(unit.xreplace({name: formula}))
        if (mean := averager.attempt(estimator)) is None:
            steps.append(Step(SECTION, "moments_open", values={"estimate": Hat(unit)}))
            continue
        means[name.name], biases[name.name] = mean, reduced(mean - unit, averager.facts)
        lines = [Line(Quantity("mean", Hat(unit)), mean)]
        lines += [Line(Quantity("bias", Hat(unit)), biases[name.name])] if biases[name.name] != 0 else []
        steps.append(_step(averager, "biased" if biases[name.name] != 0 else "unbiased", lines, unit))
        if (square := averager.attempt(estimator**2)) is not None:
            variances[name.name] = reduced(square - mean**2, averager.facts)
            steps.append(
                _step(averager, "exact_variance", [Line(Quantity("variance", Hat(unit)), variances[name.name])], unit)
            )
    if means and solution.conditions and problem.model.priors:
        steps.append(Step(SECTION, "moments_of_formula"))
    return Bias(means, biases, variances, tuple(steps))


def _step(averager: Averager, reason: str, lines: list[Line], unit: Expr) -> Step:
    """With the conditions that have been needed since the last step."""
    conditions, averager.conditions = tuple(dict.fromkeys(averager.conditions)), []
    return Step(
        SECTION, reason + "_if" * bool(conditions), tuple(lines), {"estimate": Hat(unit), "condition": conditions}
    )
