"""The data for which a search ends at no stationary point: at a closed end of the range, or nowhere."""

from collections.abc import Iterator

from sympy import Abs, Add, Eq, Expr, Max, Min, Symbol, nan, zoo

from derive.algebra.rational import distribute
from derive.algebra.signs import Signs, of_product
from derive.algebra.totals import depends_on, separate
from derive.domains import REALS
from derive.expressions import Mean, Total, varies
from derive.model import Censored
from derive.solution import Line, Problem, Step
from derive.solver.pose.region import end_of
from derive.solver.scalar.section import Stage

AT_AN_END = ("case.ends", "case.rises_to_end", "case.falls_from_end")  # the steps that give an estimate with no root


def end_steps(stage: Stage, is_unimodal: bool) -> tuple[Step, ...]:
    closed = tuple(_closed_ends(stage, is_unimodal))
    if not (is_unimodal and _is_regular(stage)):
        return closed
    return closed + (tuple(_extreme_samples(stage)) or tuple(_equal_samples(stage)) or tuple(_escape(stage)))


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
    if len(pairs := _statistics(problem, subject)) != 1:
        return frozenset()
    ((statistic, natural),) = pairs.items()
    facts = stage.facts.within({name: problem.domains[name].interior})
    return of_product([facts.signs(natural.diff(name)), facts.signs(statistic.diff(subject))])


def _statistics(problem: Problem, subject: Expr) -> dict[Expr, Expr]:
    """Each T(x) with its η(θ), if the log-density is Σ η(θ)T(x) − A(θ) + h(x)."""
    (row,), names = problem.log_densities.values(), problem.parameters
    terms = (term for term in Add.make_args(distribute(row)) if term.has(subject) and depends_on(term, names))
    pairs = {each: weight for each, weight in separate(Add(*terms), names).items() if each.has(subject)}
    return {} if any(depends_on(each, names) for each in pairs) else pairs


def _equal_samples(stage: Stage) -> Iterator[Step]:
    """A continuous law with a parameter for its spread has no best fit to one repeated value."""
    problem = stage.problem
    subject, *covariates = problem.model.samples[0].columns
    if covariates or len(problem.parameters) != 2 or problem.domains.get(subject, REALS).discrete:
        return
    if _has_no_root(stage) or _are_bent(stage, subject):
        yield Step("cases", "case.equal_sample", (), {"column": subject})


def _has_no_root(stage: Stage) -> bool:
    """Whether the profile's derivative has one sign once every row is the same."""
    name, *others = stage.parameters
    score = stage.derivative(stage.objective, name)
    repeated = score.replace(Total, lambda term, size: size * term).replace(Mean, lambda term, _: term)
    facts = stage.facts.within({name: stage.problem.domains[name].interior})
    return not others and facts.signs(distribute(repeated)) in ({1}, {-1})


def _are_bent(stage: Stage, subject: Expr) -> bool:
    """If T₂ is strictly convex or concave in T₁, Jensen's inequality keeps E T off the curve on which the rows lie."""
    if len(statistics := list(_statistics(stage.problem, subject))) != 2:
        return False
    first, second = (each.diff(subject) for each in statistics)
    bend = first * second.diff(subject) - second * first.diff(subject)
    return all(stage.facts.signs(each) in ({1}, {-1}) for each in (first, bend))


def _escape(stage: Stage) -> Iterator[Step]:
    """A regression of counts has no maximum for some data, and no simple condition says for which."""
    problem = stage.problem
    subject, *covariates = problem.model.samples[0].columns
    support = problem.domains.get(subject, REALS)
    is_free = all(problem.domains[name] == REALS for name in stage.parameters)
    if is_free and support.integer and any(map(varies, covariates)):
        is_separable = bool(stage.parameters[1:]) and not support.upper.is_infinite
        yield Step("cases", "case.escape", (), {"separable": is_separable})
