"""The gradient and the Hessian of a regression, by the chain rule through its linear predictors."""

from collections.abc import Iterable, Iterator

from sympy import (
    Add,
    Basic,
    DiracDelta,
    Dummy,
    Expr,
    Function,
    MatAdd,
    MatMul,
    Mul,
    S,
    Transpose,
    exp,
    factor_terms,
    log,
    ordered,
)

from derive.algebra.rational import distribute, simplest, size
from derive.algebra.restating import restated, unused
from derive.algebra.shapes import gather, without_constants
from derive.algebra.totals import split_factors, total
from derive.expressions import (
    Column,
    DerivativeOf,
    Diagonal,
    Entry,
    Indicator,
    Logistic,
    Phi,
    Rows,
    Total,
    varies,
)
from derive.solution import Line, Predictor, Problem, Step, Term
from derive.solver.narration.parts import objective_name
from derive.solver.pose.pooling import label_index
from derive.solver.pose.predictors import LinearModel, is_kinked, value_of
from derive.solver.scalar.section import differentiate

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


def by_entry(expression: Expr, entry: Entry) -> Expr:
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


def _with_greek_predictors(problem: Problem, linear: LinearModel) -> LinearModel:
    """A picked entry is called after its array, which the page needs for the array itself."""
    names = [predictor.name for term in linear.terms for predictor in term.predictors]
    changes: dict[Basic, Basic] = {}
    for name in dict.fromkeys(names):
        if any(name.name == parameter.name for parameter in problem.parameters):
            changes[name] = Column(unused(problem.model, "eta", "zeta", "xi", besides=[*names, *changes.values()]).name)
    return restated(linear, changes)


class Page:
    """The names that the steps share: each predictor's score g and curvature h, and the ratios that recur."""

    def __init__(self, problem: Problem, linear: LinearModel) -> None:
        self.problem, self.quantity = problem, objective_name(problem)
        self.linear = linear = _with_greek_predictors(problem, linear)
        self.pairs = [(term, eta) for term in linear.terms for eta in term.predictors]
        self.kinked = tuple(eta.name for term, eta in self.pairs if is_kinked(term.body, [eta.name]))
        self.others = [name for name in problem.parameters if name not in linear.coefficients]
        self.priors = {prior.vector: prior for prior in linear.priors}
        self.precisions = {prior.vector: prior.precision for prior in linear.priors if prior.precision is not None}
        self.taken: list[Basic] = [eta.name for _, eta in self.pairs]
        self.scores = {eta.name: self.column("g", "u", "s") for _, eta in self.pairs}
        self.curvatures = {eta.name: self.column("h", "v", "c") for _, eta in self.pairs}
        self.rows = {
            term.axes[0]: without_constants(term.body, [*problem.parameters, *self.scores]).replace(
                log, _named_logarithm
            )
            for term in linear.terms
        }
        ratios = (part.fdiff() for row in self.rows.values() for part in ordered(row.atoms(_LogPhi, _Softplus)))
        self.ratios = {
            ratio: self.column(*(("p", "q") if isinstance(ratio, Logistic) else ("lambda", "kappa", "rho")))
            for ratio in dict.fromkeys(ratios)
        }

    def column(self, *wishes: str) -> Column:
        self.taken.append(Column(unused(self.problem.model, *wishes, besides=self.taken).name))
        return self.taken[-1]

    def step(self, section: str, reason: str, *lines: Line, **values: object) -> Step:
        designs = self.linear.coefficients
        vector = max(designs, key=lambda name: bool(designs[name].column.is_Matrix))
        row = designs[vector].column
        shared = {
            "parameters": tuple(self.linear.coefficients),
            "others": tuple(self.problem.units[name] for name in self.others),
            "predictors": tuple(self.scores),
            "several": len(self.pairs) > 1,
            "matrix": Rows(row, next(term.axes[0] for term, eta in self.pairs if vector in eta.designs)),
            "design": bool(row.is_Matrix),
            "row": row.T if row.is_Matrix else row,
            "slopes": tuple(Rows(self.scores[eta.name], term.axes[0]) for term, eta in self.pairs),
            "counts": any(self.problem.domains[each.subject].integer for each in self.problem.model.observations),
            "posterior": bool(self.linear.priors),
            "strict": len(self.precisions) == len(self.linear.coefficients),
        }
        return Step(section, reason, lines, shared | values)

    def shown(self, score: Expr) -> Expr:
        score = score.replace(DiracDelta, lambda *_: S.Zero).xreplace(self.ratios)
        return score.replace(_LogPhi, lambda z: log(Phi(z))).replace(_Softplus, lambda z: log(1 + exp(z)))

    def derivative(self, term: Term, eta: Predictor, order: int) -> Expr:
        score = self.rows[term.axes[0]]
        for _ in range(order):
            raw = Add(*(part.diff(eta.name) for part in Add.make_args(score)))
            score = min(raw, distribute(raw), key=size)
        shown = Add(*(_as_residuals(factor_terms(part), eta.name) for part in Add.make_args(self.shown(score))))
        return min(shown, simplest(shown), key=lambda form: size(form) + (form != shown))

    def scores_of(self, coefficients: list[Basic]) -> Iterator[Step]:
        """The predictors, and the gradient in these coefficients and in the other parameters."""
        yield self.step("predictor", "predictor", *(Line(eta.name, value_of(eta)) for _, eta in self.pairs))
        if not self.kinked and any(term.body.has(eta.name) for term, eta in self.pairs):
            yield from self.derivatives()
            gathered = [name for name in coefficients if self.linear.coefficients[name].labels]
            if dense := [name for name in coefficients if name not in gathered]:
                has_matrix = any(name.is_Matrix for name in dense)
                yield self.step("predictor", "predictor-gradient" if has_matrix else "row-sum", *self.gradients(dense))
            if lines := [line for name in gathered for line in self.label_scores(name)]:
                yield self.step("predictor", "label-scores", *lines)
        yield from self.other_scores()

    def label_scores(self, name: Basic) -> Iterator[Line]:
        """The score of one generic label's entry."""
        prior, uses = self.priors.get(name), [(term, eta) for term, eta in self.pairs if name in eta.designs]
        entry = Entry(name, label_index(self.problem.model)) if prior is None else prior.entry
        if entry is None or name in self.problem.model.stacks:
            return
        score = S.Zero if prior is None else by_entry(prior.each, entry)
        for term, eta in uses:
            design = eta.designs[name]
            score += total(Indicator(design.labels[0], entry.index) * design.column * self.scores[eta.name], *term.axes)
        yield Line(DerivativeOf(self.quantity, entry), score)

    def derivatives(self) -> Iterator[Step]:
        if self.ratios:
            values = (r if isinstance(r, Logistic) else Phi(r.args[0]).fdiff() / Phi(r.args[0]) for r in self.ratios)
            yield self.step("predictor", "row-ratios", *map(Line, self.ratios.values(), values))
        for reason, names, order in (("row-slope", self.scores, 1), ("row-curvature", self.curvatures, 2)):
            lines = (Line(names[eta.name], self.derivative(term, eta, order)) for term, eta in self.pairs)
            yield self.step("predictor", reason, *lines)

    def uses(self, name: Basic) -> list[tuple[Basic, Column, Basic]]:
        """The column that a coefficient multiplies, the predictor that it is in, and that sample's size."""
        return [(eta.designs[name].column, eta.name, term.axes[0]) for term, eta in self.pairs if name in eta.designs]

    def is_whole(self, name: Basic) -> bool:
        """Whether its prior, if any, can be differentiated as a whole vector."""
        prior = self.priors.get(name)
        is_dense = name.is_Matrix and not self.linear.coefficients[name].labels
        return is_dense and (prior is None or (prior.precision is not None and not prior.kink))

    def scalar_score(self, unit: Expr) -> Expr:
        """With the predictors held fixed."""
        rows = (_summed(self.shown(differentiate(row, unit)), size) for size, row in self.rows.items())
        priors = Add(self.linear.scalar_prior, *(prior.log_density for prior in self.linear.priors))
        return gather(Add(*rows, differentiate(priors, unit)), self.others)

    def gradients(self, coefficients: Iterable[Basic]) -> Iterator[Line]:
        for name in coefficients:
            uses, prior = (
                [(column, self.scores[eta], rows) for column, eta, rows in self.uses(name)],
                self.priors.get(name),
            )
            if self.is_whole(name):
                parts = [MatMul(Transpose(Rows(column, rows)), Rows(g, rows)) for column, g, rows in uses]
                parts += [(-self.precisions[name] * (name - prior.mean)).doit(deep=False)] if prior else []
                yield Line(DerivativeOf(self.quantity, name), _added(parts))
            elif prior and prior.entry is not None:
                own = Add(*(Total(g * Entry(column, prior.entry.index), rows) for column, g, rows in uses))
                yield Line(DerivativeOf(self.quantity, prior.entry), own + by_entry(prior.each, prior.entry))
            else:
                own = Add(*(total(column * g, rows) for column, g, rows in uses))
                yield Line(DerivativeOf(self.quantity, name), own + self.scalar_score(name))

    def other_scores(self) -> list[Step]:
        scores = {unit: self.scalar_score(unit) for unit in map(self.problem.units.get, self.others)}
        lines = [Line(DerivativeOf(self.quantity, unit), score) for unit, score in scores.items()]
        return (
            [self.step("predictor", "other-scores", *lines)]
            if 0 < sum(map(size, scores.values())) <= 2 * LONGEST_SHOWN
            else []
        )

    def hessians(self) -> Iterator[Line]:
        for name in filter(self.is_whole, self.linear.coefficients):
            uses = self.uses(name)
            if len({rows for _, _, rows in uses}) == len(uses):
                parts = [
                    MatMul(Transpose(Rows(column, rows)), Diagonal(self.curvatures[eta], rows), Rows(column, rows))
                    for column, eta, rows in uses
                ]
                parts += [-self.precisions[name]] if name in self.precisions else []
                yield Line(DerivativeOf(self.quantity, name, name), _added(parts))
