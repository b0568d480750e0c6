"""The data for which a search ends at no stationary point: at a closed end of the range, or nowhere."""

from collections.abc import Iterator

from sympy import Abs, Add, Eq, Expr, Max, Min, Symbol, nan, zoo

from derive.algebra.rational import distribute
from derive.algebra.signs import Signs, of_product
from derive.algebra.totals import depends_on, separate
from derive.domains import REALS
from derive.expressions import varies
from derive.model import Censored
from derive.solution import Line, Step
from derive.solver.pose.region import end_of
from derive.solver.scalar.section import Stage

AT_AN_END = ("case.ends", "case.rises_to_end", "case.falls_from_end")  # the steps that give an estimate with no root


def end_steps(stage: Stage, is_unimodal: bool) -> tuple[Step, ...]:
    closed = tuple(_closed_ends(stage, is_unimodal))
    if not (is_unimodal and _is_regular(stage)):
        return closed
    return closed + (tuple(_extreme_samples(stage)) or tuple(_escape(stage)))


def _closed_ends(stage: Stage, is_unimodal: bool) -> Iterator[Step]:
    """A closed end of a range may be the maximum, though the derivative is not zero there."""
    problem = stage.problem
    for name in (name for name in stage.parameters if not problem.domains[name].discrete):
        unit, ends = problem.units[name], [end_of(problem.domains[name], side) for side in (-1, 1)]
        ends = [end for end in ends if end.closed and not stage.objective.xreplace({name: end.value}).has(zoo, nan)]
        answers = [Line(stage.shown(unit, name), unit.xreplace({name: end.value})) for end in ends]
        if not is_unimodal or stage.parameters[1:] or stage.objective.has(Abs, Min, Max):
            yield from [Step("cases", "case.ends", (), {"ends": tuple(answers)})] if ends else []
            continue
        score = stage.derivative(stage.objective, unit)
        for end, answer in zip(ends, answers, strict=True):
            slope = stage.shown(score.xreplace({name: end.value}))
            if not slope.has(zoo, nan) and stage.facts.decide(end.side * slope >= 0) is not False:
                values = {"when": (slope >= 0) if end.side > 0 else (slope <= 0), "estimate": answer}
                yield Step("cases", "case.rises_to_end" if end.side > 0 else "case.falls_from_end", (), values)


def _is_regular(stage: Stage) -> bool:
    """Whether the objective is the smooth log-likelihood of one column, on a fixed support."""
    problem, statements = stage.problem, stage.problem.model.observations
    if len(statements) != 1 or problem.model.priors or isinstance(statements[0].law, Censored):
        return False
    is_smooth = not any(problem.domains[name].discrete for name in stage.parameters)
    is_smooth &= not stage.objective.has(Abs, Min, Max)
    return is_smooth and not problem.constraints and problem.model.samples[0].weight == 1


def _extreme_samples(stage: Stage) -> Iterator[Step]:
    """If log f = η(θ)T(x) − A(θ) + h(x), the score is η′(θ)·Σ(T − E T), which has one sign when each T is extreme."""
    problem, subject = stage.problem, stage.problem.model.observations[0].subject
    (name, *others), support = problem.parameters, problem.domains.get(subject, REALS)
    trend = frozenset[int]() if others else _trend(stage, name, subject)
    for extreme in (end_of(support, -1), end_of(support, 1)) if trend in ({1}, {-1}) else ():
        end = end_of(problem.domains[name], extreme.side * min(trend))
        if extreme.closed and not end.closed:
            unit = problem.units[name]
            values = {"rows": Eq(subject, extreme.value, evaluate=False), "rises": end.side > 0, "parameter": unit}
            yield Step("cases", "case.extreme_sample", (), values | {"value": unit.xreplace({name: end.value})})


def _trend(stage: Stage, name: Symbol, subject: Expr) -> Signs:
    """The signs of η′(θ)T′(x), if just one statistic T meets the parameter."""
    problem = stage.problem
    (row,) = problem.log_densities.values()
    terms = (term for term in Add.make_args(distribute(row)) if term.has(subject) and depends_on(term, [name]))
    pairs = [pair for pair in separate(Add(*terms), [name]).items() if pair[0].has(subject)]
    if len(pairs) != 1 or depends_on(pairs[0][0], [name]):
        return frozenset()
    ((statistic, natural),) = pairs
    facts = stage.facts.within({name: problem.domains[name].interior})
    return of_product([facts.signs(natural.diff(name)), facts.signs(statistic.diff(subject))])


def _escape(stage: Stage) -> Iterator[Step]:
    """A regression of counts has no maximum for some data, and no simple condition says for which."""
    problem = stage.problem
    subject, *covariates = problem.model.samples[0].columns
    support = problem.domains.get(subject, REALS)
    is_free = all(problem.domains[name] == REALS for name in stage.parameters)
    if is_free and support.integer and any(map(varies, covariates)):
        is_separable = bool(stage.parameters[1:]) and not support.upper.is_infinite
        yield Step("cases", "case.escape", (), {"separable": is_separable})
