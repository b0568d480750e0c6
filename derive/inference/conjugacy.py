"""The form of the conjugate prior."""

from dataclasses import replace

from sympy import Expr, Tuple, ordered

from derive.algebra.totals import depends_on
from derive.expressions import Quantity, Statistic, varies
from derive.inference.elimination import factorisation
from derive.inference.records import Sufficiency
from derive.inference.space import Space
from derive.integrals.terms import exp_of, unused_symbol
from derive.sampling.narration import said
from derive.solution import Line, Problem


def with_conjugate(found: Sufficiency, problem: Problem, moving: Expr) -> Sufficiency:
    """A conjugate prior is the likelihood of an imagined sample: a free number stands for each size and statistic."""
    if any(name.is_Matrix for name in (*problem.parameters, *problem.model.constants)):
        return replace(found, conjugate_steps=(said("sufficient.no_conjugate"),))
    space, at = Space(problem, problem.units), tuple(problem.units.values())
    domains = space.narrowed(filter(varies, problem.constraints))
    if domains is None or any(depends_on(node, problem.parameters) for node in moving.atoms(Statistic)):
        return replace(found, conjugate_steps=(said("sufficient.no_conjugate"),))
    ends = [r for v, domain in domains.items() for r in domain.relations(space.shown(v)) if r.has(Statistic)]
    free = _hyperparameters(problem, [*ordered(moving.atoms(Statistic)), *ordered(Tuple(*ends).atoms(Statistic))])
    kernel, limits = space.facts.tidy(exp_of(moving.xreplace(free))), tuple(end.xreplace(free) for end in ends)
    used = tuple(name for name in free.values() if Tuple(kernel, *limits).has(name))
    line = Line(Quantity("prior", *at), kernel, "∝")
    steps = [
        said("conjugate_form" + "_in_range" * bool(ends), line, hyperparameters=used, range=limits, asks="conjugate")
    ]
    joint = factorisation(space.entered(problem.log_likelihood), domains, space.facts)
    steps += [said("conjugate_named", family=joint.name)] if joint else []
    return replace(found, kernel=kernel, conjugate=joint.name if joint else None, conjugate_steps=tuple(steps))


def _hyperparameters(problem: Problem, statistics: list[Expr]) -> dict[Expr, Expr]:
    free: dict[Expr, Expr] = {}
    sizes = [sample.size for sample in problem.model.samples]
    for letter, nodes in (("t", statistics), ("n", sizes)):
        for node in nodes:
            names = [f"{letter}_{place}" for place in range(len(nodes) > 1, len(nodes) + 2)]
            free[node] = unused_symbol(names, problem.log_likelihood, *free.values())
    return free
