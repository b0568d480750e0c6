"""The exact posterior of a regression, a mean vector or a covariance matrix, in numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sympy import Basic, Dummy, Tuple

from derive.estimator.arrays import array_code, shape_guards
from derive.estimator.fit import Fit
from derive.estimator.grids import Improper
from derive.estimator.marginals import FittedPosterior, Marginal, compiled, equal_tails, exact_marginal
from derive.estimator.program import executed
from derive.estimator.script import Script
from derive.expressions import LogDet, MatrixMean, Total
from derive.families.matrices import MOMENTS
from derive.inference.arrays import ArrayBayes, needed
from derive.model import Named
from derive.printer import text
from derive.solution.arrays import Squares


def array_posterior(fit: Fit) -> FittedPosterior | None:
    bayes, problem = fit.inference.bayes, fit.solution.problem
    if not isinstance(bayes, ArrayBayes) or len(bayes.marginal_laws) < len(bayes.laws):
        return None
    value = _evaluator(fit, bayes)
    for condition in bayes.conditions:
        if not value(condition):
            raise Improper(f"the posterior is improper: its integral is finite only if {text(bayes.spelt(condition))}")
    makers = {
        name: partial(exact_marginal, problem, lambda each: float(value(each)), found)
        for name, found in bayes.scalar_marginals.items()
    }
    makers |= {name.name: partial(_marginal, bayes, law, value) for name, law in bayes.marginal_laws.items()}
    parameters = {key: value(each) for key, each in bayes.parameters.items()}

    def evidence() -> float | None:
        return None if bayes.log_evidence is None else float(value(bayes.log_evidence))

    ordered = {name.name: makers[name.name] for name in problem.parameters}
    return FittedPosterior("exact", ordered, evidence, bayes.posterior.family, parameters)


def _evaluator(fit: Fit, bayes: ArrayBayes) -> Callable[[Basic], Any]:
    """Formulas in the short names. What the fit found to full accuracy is taken from it, and not worked out again."""
    problem, collected = bayes.problem, fit.outcome.statistics()
    given: dict[Basic, Any] = {name: fit.constants[name.name] for name in problem.model.constants}
    given[bayes.size] = len(next(each for each in (*fit.values(), *collected.values()) if np.ndim(each)))
    if vector := bayes.completed.vector:
        given[bayes.completed.centre] = fit[vector.name]
    if isinstance(bayes.solution.plan, Squares):
        spread = next(iter(bayes.meanings))
        given |= {spread: collected["the inverse"], LogDet(spread): collected["its log-determinant"]}

    def value(expression: Basic) -> Any:
        meanings = {
            name: each for name, each in bayes.all_meanings.items() if name not in given and str(name) not in collected
        }
        meanings = needed(meanings, expression)
        whole = Tuple(expression, *meanings.values())
        parts = sorted(whole.free_symbols | whole.atoms(Total, MatrixMean), key=str)
        known = given | {part: collected[str(part)] for part in parts if str(part) in collected}
        script = Script(problem)
        names = {part: script.name(part) if part.is_symbol else script.identifier("known") for part in known}
        size = names[bayes.size]
        lines = [*shape_guards(script, [whole], size)]
        lines += [f"{script.name(name)} = {array_code(script, each, size, names)}" for name, each in meanings.items()]
        script.define("solve", names.values(), [*lines, f"return {array_code(script, expression, size, names)}"])
        return executed(script)["solve"](*known.values())

    return value


def _marginal(bayes: ArrayBayes, law: Named, value: Callable[[Basic], Any]) -> Marginal:
    """The variance is given entry by entry. A matrix has intervals for its diagonal only, and NaN off it."""
    moments, parameters = MOMENTS[law.family.name], {key: value(each) for key, each in law.arguments.items()}
    *numbers, spread = parameters.values()
    size, *names = (Dummy(real=True) for _ in range(len(parameters) + 1))
    mean, margin = moments.mean(bayes.size, *law.values)
    if moments.variance:
        variance, room = moments.variance(bayes.size, *law.values)
        variances = value(variance).diagonal() if value(room) > 0 else np.full(len(spread), np.inf)
    else:
        assert moments.entry_variance
        entries = [Dummy(real=True) for _ in range(3)]
        arguments = [size, *names[:-1], *entries]
        function = compiled(bayes.problem, arguments, list(moments.entry_variance(*arguments)))
        variances, room = function(len(spread), *numbers, spread.diagonal(), spread.diagonal()[:, None], spread)
        variances = np.where(room > 0, variances, np.inf)
    family, values = moments.entry(size, *names)
    own = compiled(bayes.problem, [size, *names], list(values))(len(spread), *numbers, spread.diagonal())
    tails = equal_tails(bayes.problem, family, list(own))

    def ends(tail: float) -> tuple[Any, Any]:
        lower, upper = tails(tail)
        if moments.variance:
            return lower, upper
        return np.where(np.eye(len(spread)), lower, np.nan), np.where(np.eye(len(spread)), upper, np.nan)

    return Marginal(
        value(mean) if value(margin) > 0 else np.nan * variances, variances, ends, law.family.name, parameters
    )
