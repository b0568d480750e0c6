"""The working of coordinate descent: one entry at a time, by the soft threshold or within its range."""

from collections.abc import Iterator

from sympy import (
    Abs,
    Basic,
    Expr,
    Max,
    Min,
    S,
    factor_terms,
    sign,
)

from derive.algebra.restating import unused
from derive.algebra.totals import split_factors
from derive.expressions import (
    Entry,
    Total,
    symbol,
    varies,
)
from derive.solution import Line, Problem, Step
from derive.solver.narration.predictor_derivatives import Page, by_entry
from derive.solver.pose.predictors import LinearModel, value_of
from derive.solver.pose.priors import VectorPrior


def threshold_steps(problem: Problem, linear: LinearModel) -> Iterator[Step]:
    page = Page(problem, linear)
    yield from (*threshold_updates(page, exact=True), page.step("maximum", "threshold-converges"))


def threshold_updates(page: Page, exact: bool) -> Iterator[Step]:
    """One entry's best value with the others held fixed: `exact` for squares, and else for the local quadratic."""
    for term, eta in page.pairs:
        scores = [page.scores[eta.name], page.curvatures[eta.name]]
        if exact:
            scores = [page.derivative(term, eta, order).xreplace({eta.name: value_of(eta)}) for order in (1, 2)]
        for name in (name for name in eta.designs if name.is_Matrix and len(page.uses(name)) == 1):
            prior = page.priors.get(name)
            if prior is None or prior.entry is None:
                entry = Entry(name, unused(page.problem.model, "j", "k"))
                prior = None if prior else VectorPrior(name, S.Zero, entry, S.Zero)
            if (
                prior
                and prior.entry is not None
                and (prior.kink or (exact and page.problem.domains[name].relations(prior.entry)))
            ):
                yield from _one_entry(
                    page, prior, Entry(eta.designs[name].column, prior.entry.index), term.axes[0], scores, exact
                )


def _one_entry(
    page: Page, prior: VectorPrior, column: Entry, rows: Basic, scores: list[Expr], exact: bool
) -> Iterator[Step]:
    assert prior.entry is not None and prior.each is not None
    entry, (strength, centre) = prior.entry, prior.kink or (S.Zero, S.Zero)
    pull = by_entry(prior.each.replace(lambda part: isinstance(part, Abs) and part.has(entry), lambda _: S.Zero), entry)
    curvature, peak = (symbol(page.column(*wishes).name) for wishes in (("a", "c", "A"), ("z", "t", "r")))
    first, second = (split_factors(factor_terms(term), varies) for term in (scores[0] * column, -scores[1] * column**2))
    lines = (
        Line(curvature, second[1] * Total(second[0], rows) - by_entry(pull, entry)),
        Line(peak, entry + (first[1] * Total(first[0], rows) + pull) / curvature),
    )
    best = centre + sign(peak - centre) * Max(Abs(peak - centre) - strength / curvature, 0) if prior.kink else peak
    domain = page.problem.domains[entry.array]
    values = {"entry": entry, "curvature": curvature, "peak": peak, "exact": exact, "centre": centre}
    values |= {"penalty": strength * Abs(entry - centre), "kinked": bool(prior.kink), "shift": strength / curvature}
    yield page.step("iteration", "one-entry", *lines, **values)
    update = Line(entry, Min(Max(best, domain.lower), domain.upper), "←")
    yield page.step("iteration", "soft-threshold", update, **values, bounded=bool(domain.relations(entry)))
