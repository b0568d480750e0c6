"""Parameters that only one label's rows depend on are solved once, for a generic label."""

from dataclasses import replace

from sympy import Basic

from derive.algebra.facts import Facts
from derive.solution import ForEach, Problem, Search, Solution, Step, Subproblem
from derive.solver.narration.labelled import LabelPage
from derive.solver.narration.predictors import score_steps
from derive.solver.pose.pooling import one_label, pool, separable_label
from derive.solver.pose.predictors import linear_model
from derive.solver.pose.terms import objective_of
from derive.solver.rules.rule import Maximise, in_order
from derive.solver.rules.shape import Shape, shape_of
from derive.solver.rules.sharing import Sharing, share


def separate_by_label(problem: Problem, maximise: Maximise) -> Solution | None:
    model = problem.model
    if (label := separable_label(model)) is None:
        return None
    pooling = pool(model, [label])
    own_model, offsets = one_label(model, pooling, label)
    if (sharing := share(pooling, own_model, offsets, maximise)) is None:
        return None
    page = LabelPage(sharing, model, label)
    arrays = {name: pick.array for name, pick in pooling.picks.items()}
    each = ForEach(label, sharing.own, arrays, sharing.pooled, page.within, offsets)
    estimates = in_order(problem, {name.name: formula for name, formula in page.estimates.items()})
    if sharing.order == "profiled":
        return _searched(problem, sharing, each, page, estimates)
    shared = () if sharing.shared is None else (Subproblem(sharing.shared, columns=sharing.summaries, label=label),)
    plan = (each, *shared) if sharing.order == "own-first" else (*shared, each)
    return Solution(problem, plan, estimates, page.conditions, tuple(page.steps()))


def _searched(
    problem: Problem, sharing: Sharing, each: ForEach, page: LabelPage, estimates: dict[str, Basic]
) -> Solution:
    objective, facts = objective_of(problem), Facts.of(problem)
    linear = linear_model(problem, facts)
    shape = shape_of(problem, linear, facts)
    modes = _modes_clause(shape)
    if len(problem.model.samples) == 1 and not any(name.is_Matrix for name in sharing.pooled.parameters):
        shared = [page.profile_step(modes)]
    else:
        scores = [replace(step, section="shared") for step in score_steps(problem, linear, sharing.shared_names)]
        shared = page.searched_steps(scores, modes)
    search = Search(objective, shape.unimodal, shape.concave, each)
    return Solution(problem, (search,), estimates, page.conditions, (*page.own_steps(), *shared))


def _modes_clause(shape: Shape) -> Step:
    if not shape.unimodal:
        return Step("", "shared-several")
    return Step("", "shared-scaled", values={"inverse": 1 / shape.scale}) if shape.scale else Step("", "shared-concave")
