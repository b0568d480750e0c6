"""The working of a regression that is iterated: gradient, Hessian, and Newton's update or the soft threshold."""

from collections.abc import Iterator

from sympy import (
    Abs,
    Add,
    Basic,
    DiracDelta,
    Dummy,
    Expr,
    Function,
    Inverse,
    MatAdd,
    MatMul,
    Max,
    Min,
    Mul,
    S,
    Transpose,
    exp,
    factor_terms,
    log,
    ordered,
    sign,
)

from derive.algebra.rational import distribute, simplest, size
from derive.algebra.totals import split_factors, total
from derive.expressions import Column, Diagonal, Dot, Entry, Logistic, Phi, Rows, Slope, Total, symbol, varies
from derive.solution import Line, Problem, Step
from derive.solution.arrays import Predictor, Regression, RowTerm, VectorPrior
from derive.solver.predictors import is_kinked
from derive.solver.quadratic import free_name, objective_name
from derive.solver.section import differentiate
from derive.solver.shapes import gather, without_constants

LONGEST_SHOWN = 60


class _LogPhi(Function):
    def fdiff(self, argindex: int = 1) -> Expr:
        return _Mills(self.args[0])


class _Mills(Function):
    """φ(z)/Φ(z)."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return -self * (self.args[0] + self)


class _Softplus(Function):
    """log(1 + eᶻ)."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return Logistic(self.args[0])


def _named_logarithm(inner: Expr) -> Expr:
    """Logarithms whose derivatives a textbook writes in terms of one ratio."""
    if isinstance(inner, Phi) or isinstance(1 - inner, Phi):
        return _LogPhi(inner.args[0] if isinstance(inner, Phi) else -(1 - inner).args[0])
    return _Softplus((inner - 1).exp) if isinstance(inner - 1, exp) else log(inner)


def newton_steps(
    problem: Problem, plan: Regression, straightening: Basic | None, alone: bool = False
) -> Iterator[Step]:
    """If the coefficients can be found `alone`, the other parameters are left to later steps."""
    page = _Page(problem, plan)
    page.others = [] if alone else page.others
    yield page.step("predictor", "predictor", *(Line(eta.name, value_of(eta)) for _, eta in page.pairs))
    if any(is_kinked(term.log_density, [eta.name]) for term, eta in page.pairs):
        yield from (*page.other_scores(), page.step("iteration", "row-kinks"))
    elif any(term.log_density.has(eta.name) for term, eta in page.pairs):
        yield from (*page.derivatives(), page.step("predictor", "predictor-gradient", *page.gradients()))
        yield from page.other_scores()
        yield from [page.step("predictor", "predictor-hessian", *page.hessians())] if any(page.hessians()) else ()
        yield from page.thresholds(exact=False) if any(prior.kink for prior in plan.priors) else [page.update()]
    conditions = tuple(condition for term in plan.terms for condition in term.constraints)
    if any(condition.rel_op in ("<=", ">=") for condition in conditions if condition.is_Relational):
        yield page.step("iteration", "row-constraints", conditions=conditions)
    natural = () if straightening is None else tuple(name / straightening for name in (*plan.coefficients, 1))
    yield page.step("maximum", "predictor-concave" if plan.concave else "predictor-search", natural=natural)


def threshold_steps(problem: Problem, plan: Regression) -> Iterator[Step]:
    page = _Page(problem, plan)
    yield from (*page.thresholds(exact=True), page.step("maximum", "threshold-converges"))


def value_of(predictor: Predictor) -> Expr:
    return Add(*(Dot(column, name) if name.is_Matrix else column * name for name, column in predictor.design.items()))


def _by_entry(expression: Expr, entry: Entry) -> Expr:
    name = Dummy(real=True)
    return simplest(expression.xreplace({entry: name}).diff(name)).xreplace({name: entry})


def _as_residuals(term: Expr, eta: Column) -> Expr:
    """−(η − y) is y − η."""
    turned = [part for part in Mul.make_args(term) if part.is_Add and part.diff(eta) == 1]
    return Mul(-term / turned[0], -turned[0]) if turned and term.could_extract_minus_sign() else term


def _summed(row: Expr, rows: Basic) -> Expr:
    """One sum for each term, with its brackets kept."""
    parts = (split_factors(factor_terms(term), varies) for term in Add.make_args(row))
    return Add(*(outside * (rows if inside == 1 else Total(inside, rows)) for inside, outside in parts))


def _added(parts: list[Basic]) -> Basic:
    return MatAdd(*parts) if len(parts) > 1 else parts[0]


class _Page:
    """The names that the steps share: each predictor's slope g and curvature h, and the ratios that recur."""

    def __init__(self, problem: Problem, plan: Regression) -> None:
        self.problem, self.plan, self.quantity = problem, plan, objective_name(problem)
        self.pairs = [(term, eta) for term in plan.terms for eta in term.predictors]
        self.others = [name for name in problem.parameters if name not in plan.coefficients]
        self.priors = {prior.vector: prior for prior in plan.priors}
        self.precisions = {prior.vector: prior.precision for prior in plan.priors if prior.precision is not None}
        self.taken: list[Basic] = [eta.name for _, eta in self.pairs]
        self.slopes = {eta.name: self.column("g", "u", "s") for _, eta in self.pairs}
        self.curvatures = {eta.name: self.column("h", "v", "c") for _, eta in self.pairs}
        self.rows = {
            term.size: without_constants(term.log_density, [*problem.parameters, *self.slopes]).replace(
                log, _named_logarithm
            )
            for term in plan.terms
        }
        ratios = (part.fdiff() for row in self.rows.values() for part in ordered(row.atoms(_LogPhi, _Softplus)))
        self.ratios = {
            ratio: self.column(*(("p", "q") if isinstance(ratio, Logistic) else ("lambda", "kappa", "rho")))
            for ratio in dict.fromkeys(ratios)
        }

    def column(self, *wishes: str) -> Column:
        self.taken.append(Column(free_name(self.problem, *wishes, besides=self.taken)))
        return self.taken[-1]

    def step(self, section: str, reason: str, *lines: Line, **values: object) -> Step:
        vector, row = next(pair for pair in self.plan.coefficients.items() if pair[0].is_Matrix)
        shared = {
            "parameters": tuple(self.plan.coefficients),
            "others": tuple(self.problem.units[name] for name in self.others),
            "predictors": tuple(self.slopes),
            "several": len(self.pairs) > 1,
            "matrix": Rows(row, next(term.size for term, eta in self.pairs if vector in eta.design)),
            "row": row.T,
            "slopes": tuple(Rows(self.slopes[eta.name], term.size) for term, eta in self.pairs),
            "counts": any(self.problem.domains[each.subject].integer for each in self.problem.model.observations),
            "posterior": bool(self.plan.priors),
            "strict": len(self.precisions) == len(self.plan.coefficients),
        }
        return Step(section, reason, lines, shared | values)

    def shown(self, slope: Expr) -> Expr:
        slope = slope.replace(DiracDelta, lambda *_: S.Zero).xreplace(self.ratios)
        return slope.replace(_LogPhi, lambda z: log(Phi(z))).replace(_Softplus, lambda z: log(1 + exp(z)))

    def derivative(self, term: RowTerm, eta: Predictor, order: int) -> Expr:
        slope = self.rows[term.size]
        for _ in range(order):
            raw = Add(*(part.diff(eta.name) for part in Add.make_args(slope)))
            slope = min(raw, distribute(raw), key=size)
        shown = Add(*(_as_residuals(factor_terms(part), eta.name) for part in Add.make_args(self.shown(slope))))
        return min(shown, simplest(shown), key=lambda form: size(form) + (form != shown))

    def derivatives(self) -> Iterator[Step]:
        if self.ratios:
            values = (r if isinstance(r, Logistic) else Phi(r.args[0]).fdiff() / Phi(r.args[0]) for r in self.ratios)
            yield self.step("predictor", "row-ratios", *map(Line, self.ratios.values(), values))
        for reason, names, order in (("row-slope", self.slopes, 1), ("row-curvature", self.curvatures, 2)):
            lines = (Line(names[eta.name], self.derivative(term, eta, order)) for term, eta in self.pairs)
            yield self.step("predictor", reason, *lines)

    def uses(self, name: Basic) -> list[tuple[Basic, Column, Basic]]:
        """The column that a coefficient multiplies, the predictor that it is in, and that sample's size."""
        return [(eta.design[name], eta.name, term.size) for term, eta in self.pairs if name in eta.design]

    def is_whole(self, name: Basic) -> bool:
        """Whether its prior, if any, can be differentiated as a whole vector."""
        prior = self.priors.get(name)
        return name.is_Matrix and (prior is None or (prior.precision is not None and not prior.kink))

    def scalar_score(self, unit: Expr) -> Expr:
        """With the predictors held fixed."""
        rows = (_summed(self.shown(differentiate(row, unit)), size) for size, row in self.rows.items())
        priors = Add(self.plan.scalar_prior, *(prior.log_density for prior in self.plan.priors))
        return gather(Add(*rows, differentiate(priors, unit)), self.others)

    def gradients(self) -> Iterator[Line]:
        for name in self.plan.coefficients:
            uses, prior = (
                [(column, self.slopes[eta], rows) for column, eta, rows in self.uses(name)],
                self.priors.get(name),
            )
            if self.is_whole(name):
                parts = [MatMul(Transpose(Rows(column, rows)), Rows(g, rows)) for column, g, rows in uses]
                parts += [(-self.precisions[name] * (name - prior.mean)).doit(deep=False)] if prior else []
                yield Line(Slope(self.quantity, name), _added(parts))
            elif prior and prior.entry is not None:
                own = Add(*(Total(g * Entry(column, prior.entry.index), rows) for column, g, rows in uses))
                yield Line(Slope(self.quantity, prior.entry), own + _by_entry(prior.each, prior.entry))
            else:
                own = Add(*(total(column * g, rows) for column, g, rows in uses))
                yield Line(Slope(self.quantity, name), own + self.scalar_score(name))

    def other_scores(self) -> list[Step]:
        scores = {unit: self.scalar_score(unit) for unit in map(self.problem.units.get, self.others)}
        lines = [Line(Slope(self.quantity, unit), score) for unit, score in scores.items()]
        return (
            [self.step("predictor", "other-scores", *lines)]
            if 0 < sum(map(size, scores.values())) <= 2 * LONGEST_SHOWN
            else []
        )

    def hessians(self) -> Iterator[Line]:
        for name in filter(self.is_whole, self.plan.coefficients):
            uses = self.uses(name)
            if len({rows for _, _, rows in uses}) == len(uses):
                parts = [
                    MatMul(Transpose(Rows(column, rows)), Diagonal(self.curvatures[eta], rows), Rows(column, rows))
                    for column, eta, rows in uses
                ]
                parts += [-self.precisions[name]] if name in self.precisions else []
                yield Line(Slope(self.quantity, name, name), _added(parts))

    def update(self) -> Step:
        (name, *more), hessian = (*self.plan.coefficients, *self.others), next(self.hessians(), None)
        if more or not hessian:
            return self.step(
                "iteration", "predictor-newton-all", all=tuple(self.problem.units[each] for each in (name, *more))
            )
        move = MatMul(-1, Inverse(hessian.right), next(self.gradients()).right)
        return self.step("iteration", "predictor-newton", Line(name, MatAdd(name, move), "←"))

    def thresholds(self, exact: bool) -> Iterator[Step]:
        """One entry's best value with the others held fixed: `exact` for squares, and else for the local quadratic."""
        for term, eta in self.pairs:
            slopes = [self.slopes[eta.name], self.curvatures[eta.name]]
            if exact:
                slopes = [self.derivative(term, eta, order).xreplace({eta.name: value_of(eta)}) for order in (1, 2)]
            for name in (name for name in eta.design if name.is_Matrix and len(self.uses(name)) == 1):
                prior = self.priors.get(name)
                if prior is None or prior.entry is None:
                    entry = Entry(name, symbol(free_name(self.problem, "j", "k")))
                    prior = None if prior else VectorPrior(name, S.Zero, entry, S.Zero)
                if (
                    prior
                    and prior.entry is not None
                    and (prior.kink or (exact and self.problem.domains[name].relations(prior.entry)))
                ):
                    yield from self.one_entry(
                        prior, Entry(eta.design[name], prior.entry.index), term.size, slopes, exact
                    )

    def one_entry(
        self, prior: VectorPrior, column: Entry, rows: Basic, slopes: list[Expr], exact: bool
    ) -> Iterator[Step]:
        assert prior.entry is not None and prior.each is not None
        entry, (strength, centre) = prior.entry, prior.kink or (S.Zero, S.Zero)
        pull = _by_entry(
            prior.each.replace(lambda part: isinstance(part, Abs) and part.has(entry), lambda _: S.Zero), entry
        )
        curvature, peak = (symbol(self.column(*wishes).name) for wishes in (("a", "c", "A"), ("z", "t", "r")))
        first, second = (
            split_factors(factor_terms(term), varies) for term in (slopes[0] * column, -slopes[1] * column**2)
        )
        lines = (
            Line(curvature, second[1] * Total(second[0], rows) - _by_entry(pull, entry)),
            Line(peak, entry + (first[1] * Total(first[0], rows) + pull) / curvature),
        )
        best = centre + sign(peak - centre) * Max(Abs(peak - centre) - strength / curvature, 0) if prior.kink else peak
        domain = self.problem.domains[entry.array]
        values = {"entry": entry, "curvature": curvature, "peak": peak, "exact": exact, "centre": centre}
        values |= {"penalty": strength * Abs(entry - centre), "kinked": bool(prior.kink), "shift": strength / curvature}
        yield self.step("iteration", "one-entry", *lines, **values)
        update = Line(entry, Min(Max(best, domain.lower), domain.upper), "←")
        yield self.step("iteration", "soft-threshold", update, **values, bounded=bool(domain.relations(entry)))
