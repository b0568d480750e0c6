"""Whether an estimator is consistent: by Chebyshev's inequality, or by the law of large numbers."""

from collections.abc import Iterator
from contextlib import suppress

from sympy import Basic, Dummy, Expr, S, Trace, ordered

from derive.algebra.equality import provably_equal
from derive.algebra.rational import TooLarge, cancel
from derive.algebra.totals import depends_on
from derive.expressions import Mean, Statistic, Subsample, varies
from derive.inference.estimands import Estimand
from derive.printer import Tending
from derive.sampling.cumulants import Expectations, NotFound
from derive.sampling.narration import said
from derive.sampling.statistics import Sampling
from derive.solution import Step


def consistency_steps(sampling: Sampling, estimand: Estimand, estimator: Basic, spread: Basic | None) -> Iterator[Step]:
    """`spread` is the mean squared error of a number, or the covariance of an array, if that was found."""
    about = {"estimate": estimand.estimate, "subject": estimand.shown, "about": estimand.estimate}
    if sampling.model.single_columns:
        return
    scale = spread.as_coeff_mmul()[0] if spread is not None and spread.is_Matrix else spread
    if spread is not None and _in_the_limit(sampling, scale) == 0:
        growing = ordered(spread.atoms(Subsample)) if spread.has(Subsample) else filter(spread.has, sampling.sizes)
        sizes = tuple(Tending(size, S.Infinity) for size in [*growing] or sampling.sizes)
        yield said("bias.consistent", sizes=sizes, asks="consistent", is_array=estimand.subject.is_Matrix, **about)
    elif limits := _by_large_numbers(sampling, estimator, estimand.subject):
        yield said("bias.large_numbers", limits=limits, asks="consistent", **about)
    elif spread is not None and depends_on(spread, sampling.sizes) and spread.has(*sampling.model.samples[0].columns):
        yield said("bias.consistent_if", limit=Tending(Trace(spread) if spread.is_Matrix else spread, S.Zero), **about)


def _in_the_limit(sampling: Sampling, expression: Expr) -> Expr | None:
    """Its limit as every sample grows, if it is rational in the sizes."""
    small = Dummy(positive=True)
    sizes = [*expression.atoms(Subsample), *sampling.sizes]
    if any(not isinstance(node, Subsample) for node in expression.atoms(Statistic)):
        return None
    with suppress(TooLarge):
        top, bottom = cancel(expression.xreplace(dict.fromkeys(sizes, 1 / small))).as_numer_denom()
        if top.is_polynomial(small) and bottom.is_polynomial(small) and bottom.xreplace({small: 0}) != 0:
            return (top / bottom).xreplace({small: S.Zero})
    return None


def _by_large_numbers(sampling: Sampling, estimator: Basic, subject: Basic) -> tuple[Tending, ...]:
    """The limit of each average, if the estimator is a continuous function of averages that then gives the subject."""
    expected, limits, values = Expectations(sampling), [], {}
    with suppress(NotFound, TooLarge):
        opened = sampling.separated(estimator) if not estimator.is_Matrix else estimator
        for node in sampling.statistics(opened):
            if not sampling.is_plain_sum(node) or varies(mean := expected.of_row(node.term, node.size)):
                return ()
            limits.append(Tending(Mean(node.term, node.size), mean))
            values[node] = mean if isinstance(node, Mean) else node.size * mean
        limit = _in_the_limit(sampling, sampling.facts.tidy(sampling.neat(opened.xreplace(values))))
        if limit is not None and not expected.conditions and provably_equal(limit, subject, sampling.facts):
            return tuple(limits)
    return ()
