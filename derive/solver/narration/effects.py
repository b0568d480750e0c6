"""The steps for random effects: one group's integral and shrinkage estimate, and then the sum over the groups."""

from collections.abc import Iterator
from dataclasses import replace

from sympy import Basic, Expr, log

from derive.algebra.restating import names_in, restated
from derive.algebra.shapes import gather, join_logs, neat
from derive.expressions import DerivativeOf, Quantity, Total
from derive.expressions.single import One, observation
from derive.model import Model, Statement
from derive.solution import Line, Problem, Solution, Step
from derive.solver.narration.balanced import balanced_steps
from derive.solver.narration.opening import posterior_steps
from derive.solver.pose import pose
from derive.solver.pose.effects import Hierarchy, Integrated
from derive.solver.scalar.section import differentiate


def compound_steps(problem: Problem) -> Iterator[Step]:
    """How a row's own effect was integrated out, which left a named law."""
    if problem.model.hierarchy is not None:
        hierarchy = Hierarchy(problem.model.hierarchy)
        assert hierarchy.integrated
        yield _one_group(hierarchy, hierarchy.integrated)
        yield Step("integral", "effects.compound", (), {"law": problem.model.observations[0]})


def effect_steps(hierarchy: Hierarchy, problem: Problem) -> Iterator[Step]:
    loglik, integrated = Quantity("loglik", *problem.units.values()), hierarchy.integrated
    values = {"effects": tuple(each.subject for each in problem.model.effects), "by_row": hierarchy.label is None}
    if integrated:
        yield _one_group(hierarchy, integrated)
    if integrated and hierarchy.label is not None:
        count = hierarchy.of_group(hierarchy.sample.size)
        values |= {"count": count, "index": hierarchy.index}
        yield Step("likelihood", "effects.groups", (Line(count, Total(*count.args)),), values)
    reason = "effects.sum" if integrated else "effects.integral"
    yield Step("likelihood", reason, (Line(loglik, problem.log_likelihood),), values)
    if problem.model.priors:
        yield from posterior_steps(problem)
    if not integrated:
        yield Step("quadrature", "effects.quadrature", (), values)
        yield Step("quadrature", "effects.louis", (), values)
    elif not problem.model.priors and not any(name.is_Matrix for name in problem.parameters):
        scores = (
            Line(DerivativeOf(loglik, unit), hierarchy.over_groups(_score(integrated.log_marginal, name, unit)))
            for name, unit in problem.units.items()
        )
        yield Step("iteration", "iterate.score", tuple(scores), {"parameters": tuple(problem.units.values())})
    yield Step("iteration", "effects.newton", (), {"parameters": tuple(problem.units.values())})
    if spreads := tuple(problem.units[name] for name in hierarchy.vanishing):
        yield Step("iteration", "effects.boundary", (), {"spreads": spreads})
    if integrated and hierarchy.label is not None:
        yield from balanced_steps(hierarchy, integrated, problem)


def _score(log_marginal: Expr, name: Basic, unit: Expr) -> Expr:
    return neat(gather(differentiate(log_marginal, unit), [name]), name)


def _one_group(hierarchy: Hierarchy, integrated: Integrated) -> Step:
    """For one group this is Bayes' theorem, with the effect's law as the prior, and is checked as that."""
    (effect,), model = hierarchy.effects, _model_of_one_group(hierarchy)
    (own,), shown = model.samples, integrated
    if hierarchy.label is None:  # its covariates are constants, and its one observation is a sum of one term
        covariates = {column: observation(column) for column in hierarchy.sample.columns}
        shown = restated(integrated, covariates | {column: Total(column, own.size) for column in own.columns})
    joint = log(Quantity("likelihood", effect) * Quantity("prior", effect), evaluate=False)
    values = {"effect": effect, "by_row": hierarchy.label is None, "size": hierarchy.sample.size}
    steps = (
        Step("integral", "effects.joint", (Line(joint, join_logs(shown.log_joint, [effect])),), values),
        Step("integral", "effects.kernel", (), {**values, "law": Statement(effect, shown.posterior)}),
        Step("integral", "effects.shrinkage", (Line(Quantity("postmean", effect), shown.mean),), values),
        Step("integral", "effects.marginal", (Line(log(Quantity("evidence")), shown.log_marginal),), values),
    )
    return Step("integral", "effects.one_group", (), values, aside=Solution(pose(model), (), {}, (), steps))


def _model_of_one_group(hierarchy: Hierarchy) -> Model:
    """The effect is its parameter, and the whole model's parameters are constants, as are a lone row's covariates."""
    model, sample = hierarchy.model, restated(hierarchy.sample, hierarchy.plain)
    subjects = tuple(statement.subject for statement in sample.statements)
    used = names_in((sample.statements, hierarchy.statements))
    columns = tuple(column for column in sample.columns if column in used)
    fixed = {column: observation(column) for column in columns if hierarchy.label is None and column not in subjects}
    size = One(sample.size.name) if hierarchy.label is None else sample.size
    sample = replace(sample, size=size, columns=tuple(column for column in columns if column not in fixed))
    return replace(
        model,
        samples=(restated(sample, fixed),),
        parameters=tuple(hierarchy.effects),
        constants=(*model.parameters, *model.constants, *fixed.values()),
        priors=restated(hierarchy.statements, fixed),
        effects=(),
        label_counts={label: count for label, count in model.label_counts.items() if label in used},
        estimands=(),
        definitions={},
    )
