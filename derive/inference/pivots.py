"""The rules that find a pivot: for a Normal contrast, a Gamma scale, a ratio of scales, and an end of the support."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from sympy import Basic, Dummy, Expr, Inverse, Max, Min, S, log, sqrt
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.algebra.arrays import hat, hatted
from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import is_affine, undo
from derive.algebra.rational import cancel, distribute
from derive.algebra.shapes import length
from derive.algebra.totals import depends_on
from derive.domains import POSITIVE, REALS, Domain
from derive.expressions import Entry, Greatest, Group
from derive.inference.pivotal import PIVOT, VALUE, Pivot, root, studentised
from derive.inference.records import Sufficiency
from derive.inference.references import UNIFORM, Reference
from derive.integrals import support
from derive.integrals.terms import exp_of, like_powers_joined
from derive.sampling.averages import variance_of
from derive.sampling.laws import gamma_kernel
from derive.sampling.moments import moments
from derive.sampling.narration import said
from derive.sampling.normal import LinearModel, fitted_values, law_of_squares, mean_vector
from derive.sampling.population import SamplingLaw
from derive.sampling.statistics import Sampling
from derive.solution import Line, Step


@dataclass(frozen=True)
class Scale:
    """A statistic T with a Gamma kernel. The likelihood, at its best in all else, is rateᵖᵒʷᵉʳ·exp(−rate·T)."""

    law: SamplingLaw
    shape: Expr
    rate: Expr
    power: Expr


class Pivots:
    def __init__(self, sampling: Sampling, sufficiency: Callable[[], Sufficiency]) -> None:
        self.sampling, self.parameters, self._sufficiency = sampling, sampling.problem.parameters, sufficiency
        self._found: dict[Expr, Pivot | None] = {}

    def of(self, core: Expr) -> Pivot | None:
        """For a parameter, a linear contrast or a ratio of two scales."""
        if core not in self._found:
            names = [name for name in self.parameters if depends_on(core, [name])]
            rules = (self._of_contrast, self._of_one_mean, self._of_scale, self._of_edge, self._of_two_scales)
            is_possible = names and self.sampling.is_specified and not self.sampling.model.priors
            self._found[core] = next(filter(None, (rule(core, names) for rule in rules if is_possible)), None)
        return self._found[core]

    def domain_of(self, core: Expr) -> Domain:
        if core in self.parameters:
            return self.sampling.facts.domains[core]
        return POSITIVE if self.sampling.facts.is_positive(core) else REALS

    def linear_model(self, names: Collection[Basic]) -> LinearModel | None:
        """The one that has all these coefficients. Several with known variances count as one."""
        models = [each for each in self.sampling.linear_models if {*each.coefficients} & {*names}]
        coefficients = tuple(name for each in models for name in each.coefficients)
        if not names or not {*names} <= {*coefficients} or (models[1:] and any(each.spread for each in models)):
            return None
        return replace(models[0], coefficients=coefficients, rows=tuple(row for each in models for row in each.rows))

    def _facts(self, core: Expr, *laws: SamplingLaw) -> Facts:
        ranges = {law.name: support(law.law).interior for law in laws}
        facts = self.sampling.facts.within({VALUE: self.domain_of(core), PIVOT: POSITIVE, **ranges})
        return facts.assuming(*(kernel[0] > 0 for law in laws if (kernel := gamma_kernel(law.law, facts))))

    def _of_contrast(self, core: Expr, names: list[Basic]) -> Pivot | None:
        """A linear function of Normal observations is Normal, and independent of the residuals."""
        sampling, model = self.sampling, self.linear_model(names)
        picks = {node: Dummy(real=True) for node in core.atoms(Entry)}
        if model is None or not is_affine(core.xreplace(picks), [*picks.values(), *names]):
            return None
        estimate = core.xreplace(fitted_values(sampling, model))
        estimate = sampling.estimator(core) if picks and not sampling.estimator(core).has(Entry) else estimate
        if (found := self._variance(core, estimate, model)) is None:
            return None
        variance, steps = found
        if model.spread is None:
            return self._with_working(studentised(core, estimate, root(variance, sampling.facts), None), steps)
        squares, s = law_of_squares(sampling, model), sampling.name("s", "u")
        error, line = s * root(variance / model.unit, sampling.facts), Line(s**2, squares.name / model.freedom)
        steps += [*squares.steps, said("pivot.studentise", line, unit=model.unit)]
        return self._with_working(studentised(core, estimate, error, (model.size, model.freedom)), steps)

    def _of_one_mean(self, core: Expr, names: list[Basic]) -> Pivot | None:
        """One entry of each Normal vector makes a Normal sample of its own."""
        vector = mean_vector(self.sampling) if isinstance(core, Entry) else None
        if not vector or vector.mean != core.array or not vector.covariance.is_symbol:
            return None
        n, estimate = self.sampling.sizes[0], Entry(hat(core.array), core.index)
        covariance, freedom = (hat(vector.covariance), n - 1) if vector.spread else (vector.covariance, n)
        error = sqrt(Group(MatrixElement(covariance, core.index, core.index) / freedom))
        pivot = studentised(core, estimate, error, (n, freedom) if vector.spread else None)
        return self._with_working(pivot, [said("pivot.one_entry", index=core.index, subject=core)])

    def _variance(self, core: Expr, estimate: Expr, model: LinearModel) -> tuple[Expr, list[Step]] | None:
        sampling, values = self.sampling, {"estimate": estimate, "subject": core}
        if sampling.is_explicit(core) and (found := moments(sampling, sampling.estimator(core), estimate).variance):
            variance = _by_terms(sampling, found.value, model.unit)
            return variance, [said("pivot.normal", Line(variance_of(estimate), variance), **values)]
        inverses = sampling.estimator(core.array).atoms(Inverse) if isinstance(core, Entry) else set()
        if len(inverses) != 1 or len(model.coefficients) > 1:
            return None
        entry = sampling.name(f"c_{core.index}", f"v_{core.index}")
        line = Line(variance_of(estimate), model.unit * entry)
        return line.right, [
            said("pivot.normal_entry", line, entry=entry, index=core.index, matrix=inverses.pop(), **values)
        ]

    def _with_working(self, pivot: Pivot, steps: list[Step]) -> Pivot | None:
        """With these steps and the statement of its law; None unless it can be solved for its subject."""
        if not all(undo(each, PIVOT, VALUE, pivot.facts, attained=True) for each in (pivot.quantity, pivot.fitted)):
            return None
        name = self.sampling.name("Q", "Z")
        subject = Group(pivot.subject) if pivot.subject.is_Add else pivot.subject
        lines = (Line(name, pivot.quantity.xreplace({VALUE: subject})), Line(None, pivot.law.shown, "∼"))
        last = said(f"pivot.{pivot.law.kind}_law", *lines, outcome=said("pivot.a_pivot"))
        return replace(pivot, steps=(*steps, last))

    def scale(self, name: Basic) -> Scale | None:
        sampling = self.sampling
        estimator = sampling.estimator(name) if not name.is_Matrix and sampling.is_explicit(name) else None
        reduced = None if estimator is None or estimator.has(Max, Min) else sampling.reduced(estimator)
        kernel = reduced and gamma_kernel(reduced.statistic.law, sampling.facts)
        if not reduced or not kernel or not self.has_sufficient_estimates(name):
            return None
        law, (shape, rate) = reduced.statistic, kernel
        facts = self._facts(name, law)
        power = sampling.neat(facts.tidy(law.name * rate.xreplace({name: reduced.function})), facts)
        is_free = not depends_on(shape, self.parameters)
        is_own = rate.free_symbols & {*self.parameters} == {name} and not power.has(law.name)
        is_monotone = is_free and is_own and undo(rate, PIVOT, name, facts, attained=True)
        return Scale(law, shape, rate, power) if is_monotone else None

    def has_sufficient_estimates(self, name: Basic) -> bool:
        """Whether the estimates are sufficient, so that Λ is a function of a pivot made from them."""
        return any(model.spread == name for model in self.sampling.linear_models) or bool(self._sufficiency().complete)

    def _of_scale(self, core: Expr, names: list[Basic]) -> Pivot | None:
        """2·rate·T is χ² with twice the shape for its degrees of freedom."""
        if core != names[0] or (scale := self.scale(core)) is None:
            return None
        rate, power = scale.rate.xreplace({core: VALUE}), scale.power
        log_ratio = power * log(PIVOT / (2 * power)) + power - PIVOT / 2
        law, fitted = Reference("chi2", (2 * scale.shape,)), 2 * power * rate / hatted(scale.rate, names)
        pivot = Pivot(core, 2 * rate * scale.law.name, fitted, law, log_ratio, self._facts(core, scale.law))
        if any(model.spread == core for model in self.sampling.linear_models):
            return self._with_working(pivot, [*scale.law.steps])
        return self._with_working(pivot, [*scale.law.steps, said("pivot.rescale", factor=2 * scale.rate)])

    def _of_two_scales(self, core: Expr, names: list[Basic]) -> Pivot | None:
        """A ratio of independent χ² variables, each over its degrees of freedom, is F."""
        scales = [scale for name in names if len(names) == 2 and (scale := self.scale(name))]
        facts = self._facts(core, *(scale.law for scale in scales))
        if len(scales) != 2 or not (solved := undo(core, VALUE, names[0], facts, attained=True)):
            return None
        top, bottom = scales
        ratio = (top.rate / bottom.rate).xreplace({names[0]: solved[0]})
        if depends_on(rates := self.sampling.neat(exp_of(log_of(ratio, facts)), facts), self.parameters):
            return None
        law = Reference("F", (2 * top.shape, 2 * bottom.shape))
        # The 2 in each of the degrees of freedom cancels, where both have it.
        common = 1 if all(shape.as_coeff_Mul()[0].is_Integer for shape in map(cancel, (top.shape, bottom.shape))) else 2
        first, second = (Group(each.law.name / (common * each.shape)) for each in scales)
        over, under = (each.power / hatted(each.rate, names) / each.shape for each in scales)
        pivot = Pivot(core, rates * first / second, rates * over / under, law, _log_ratio_of_two(top, bottom), facts)
        step = said("pivot.two", variables=tuple(2 * each.rate * each.law.name for each in scales), freedom=law.freedom)
        return self._with_working(pivot, [*top.law.steps, *bottom.law.steps, step])

    def _of_edge(self, core: Expr, names: list[Basic]) -> Pivot | None:
        """A continuous variable's own tail probability is uniform."""
        sampling = self.sampling
        is_plain = core == names[0] and not core.is_Matrix and sampling.is_explicit(core)
        reduced = sampling.reduced(sampling.estimator(core)) if is_plain else None
        if not reduced or (law := reduced.statistic).distribution is None or support(law.law).discrete:
            return None
        facts = self._facts(core, law)
        inverse = undo(reduced.function, hatted(core, names), law.name, facts, attained=True)
        if not inverse or not self.has_sufficient_estimates(core):
            return None
        is_largest = isinstance(law.statistic, Greatest)
        tail = (law.distribution if is_largest else 1 - law.distribution).xreplace({core: VALUE})
        if others := [name for name in self.parameters if depends_on(tail, [name])]:
            return self._of_edge_and_scale(core, law, -log_of(tail, facts), others, inverse[0])
        pivot = Pivot(core, like_powers_joined(tail), tail.xreplace({law.name: inverse[0]}), UNIFORM, log(PIVOT), facts)
        steps = [*law.steps, said("pivot.tail", statistic=law.name, is_largest=is_largest)]
        return self._with_working(pivot, steps)

    def _of_edge_and_scale(
        self, core: Expr, edge: SamplingLaw, hazard: Expr, others: list[Basic], at: Expr
    ) -> Pivot | None:
        """Minus twice the logarithm of the tail is χ²₂. An unknown rate in it cancels against that of the excesses."""
        scale = self.scale(others[0]) if len(others) == 1 else None
        if scale is None or depends_on(gap := self.sampling.neat(hazard / scale.rate), self.parameters):
            return None
        facts, quantity = self._facts(core, edge, scale.law), scale.shape * gap / scale.law.name
        fitted = quantity.xreplace({edge.name: at, scale.law.name: scale.power / hatted(scale.rate, others)})
        law = Reference("F", (S(2), 2 * scale.shape))
        pivot = Pivot(core, quantity, fitted, law, -scale.power * log(1 + PIVOT / scale.shape), facts)
        variables = (2 * scale.rate * gap.xreplace({VALUE: core}), 2 * scale.rate * scale.law.name)
        steps = [*edge.steps, *scale.law.steps, said("pivot.two", variables=variables, freedom=law.freedom)]
        return self._with_working(pivot, steps)


def _log_ratio_of_two(top: Scale, bottom: Scale) -> Expr:
    """log Λ in the F statistic, once the common factor of the two rates is at its best."""
    odds, whole = PIVOT * cancel(top.shape / bottom.shape), top.power + bottom.power
    own = top.power * log(whole * odds / top.power) + bottom.power * log(whole / bottom.power)
    return own - whole * log(1 + odds)


def _by_terms(sampling: Sampling, variance: Expr, unit: Expr) -> Expr:
    """σ²(1/n + 1/m), and not σ²(n + m)/(nm)."""
    factor = sampling.neat(variance / unit)
    return unit * min(distribute(factor), factor, key=length)
