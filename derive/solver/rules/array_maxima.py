"""Maximise over one array at a time: each vector by a linear equation, and then each symmetric matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sympy import (
    Add,
    Basic,
    Expr,
    Identity,
    Inverse,
    MatMul,
    MatPow,
    MatrixExpr,
    MatrixSymbol,
    S,
    Trace,
    factor_terms,
)

from derive.algebra.arrays import hat, hatted, matrix_product, plus
from derive.algebra.facts import Facts
from derive.algebra.matrices import gradient, kernel_of, linear_parts
from derive.algebra.rational import cancel, distribute, size
from derive.algebra.restating import unused
from derive.algebra.shapes import gather
from derive.algebra.totals import depends_on, split_factors
from derive.algebra.words import assemble, words
from derive.errors import NoEstimate
from derive.expressions import CONST, DerivativeOf, Dot, LogDet, MatrixMean, MatrixTotal
from derive.printer import text
from derive.solution import ArrayFormula, Line, Problem, Step
from derive.solver.narration.parts import objective_name


@dataclass
class ArrayMaxima:
    """Maximises over one array at a time, vectors first."""

    problem: Problem
    objective: Expr

    def __post_init__(self) -> None:
        self.formulas: dict[MatrixSymbol, ArrayFormula] = {}
        self.settled: list[MatrixSymbol] = []  # those that the page has put back
        self.arrays = [name for name in self.problem.parameters if name.is_Matrix]

    @property
    def updates(self) -> dict[MatrixSymbol, MatrixExpr]:
        return {name: formula.value for name, formula in self.formulas.items()}

    def step(self, section: str, reason: str, name: Basic, *lines: Line, **values: object) -> Step:
        shown = tuple(
            Line(line.left and hatted(line.left, self.settled), hatted(line.right, self.settled), line.relation)
            for line in lines
        )
        return Step(section, reason, shown, {"parameter": name, "estimate": hat(name)} | values)

    def vectors(self) -> Iterator[Step]:
        """A quadratic in μ, with gradient b − Aμ, peaks at A⁻¹b."""
        vectors, profile, solved = [name for name in self.arrays if not name.is_square], self.objective, {}
        for name in vectors:
            terms = [term for term in Add.make_args(profile) if term.has(name)]
            score = plus(*(gradient(term, name).doit() for term in terms)) if terms else 0 * name
            curvature, right = linear_parts(score, name)
            right = _in_means(right)
            if not words(curvature):
                raise NoEstimate(f"the data do not identify {text(name)} apart from the other means")
            solved[name] = formula = _solved(curvature, right)
            at = objective_name(self.problem, list(solved)[:-1])
            yield self.step("stationary", "mean-gradient", name, Line(DerivativeOf(at, name), score))
            free = len(self.problem.parameters) > 1 and not depends_on(formula, self.problem.parameters)
            equation = Line(matrix_product(curvature, hat(name)), right)
            yield self.step("stationary", "mean-solve", name, equation, Line(hat(name), formula), free=free)
            yield self.step("maximum", "mean-concave", name, Line(DerivativeOf(at, name, name), (-curvature).doit()))
            profile = put_back(profile, {name: formula}) if name != vectors[-1] else profile
        for name in reversed(vectors):
            later = solved[name].xreplace(self.updates)
            value = later if later == solved[name] else _factored(later)
            self.formulas[name] = ArrayFormula(name, value, self._information(name, vectors))
        self.settled = [name for name in vectors if not depends_on(self.updates[name], self.problem.parameters)]
        self.objective = put_back(self.objective, {name: self.updates[name] for name in self.settled})
        if self.settled and len(self.settled) < len(self.problem.parameters):
            line = Line(objective_name(self.problem, self.settled), by_logarithm(self.objective, self.problem) + CONST)
            yield Step("rest", "means-back", (line,), {"means": tuple(map(hat, self.settled))}, routine=True)

    def _information(self, vector: MatrixSymbol, vectors: list[MatrixSymbol]) -> MatrixExpr | None:
        """Minus the Hessian in a vector that shares no term with another."""
        terms = Add(*(term for term in Add.make_args(self.objective) if term.has(vector)))
        is_coupled = any(terms.has(other) for other in vectors if other != vector)
        return None if is_coupled else linear_parts(gradient(terms, vector).doit(), vector)[0]

    def matrices(self) -> Iterator[Step]:
        for name in (name for name in self.arrays if name.is_square):
            kernel = kernel_of(self.objective, name)
            assert kernel
            power, over, under = kernel
            at, inverse = objective_name(self.problem, self.settled), Inverse(name)
            score = plus(
                matrix_product(factor_terms(power), inverse),
                matrix_product(S.Half, inverse, over, inverse),
                matrix_product(-S.Half, under),
            )
            self.formulas[name], equation, reason = self._peak(name, power, over, under)
            values = {"inverse": inverse, "log": LogDet(name)}
            fixed = MatrixSymbol(unused(self.problem.model, "B", "C", "M").name, *name.shape)
            values |= {
                "inverted": not over.is_ZeroMatrix,
                "trace": Trace(fixed * inverse),
                "rule": -inverse * fixed * inverse,
            }
            values["sure"] = any(
                part.is_Matrix and part.is_square
                for part in (over + under).free_symbols & set(self.problem.model.constants)
            )
            values |= {"sum": hatted(under if over.is_ZeroMatrix else over, self.settled)}
            yield self.step("stationary", "matrix-gradient", name, Line(DerivativeOf(at, name), score), **values)
            lines = (
                Line(*(hatted(side, self.arrays) for side in pair)) for pair in (equation, (name, self.updates[name]))
            )
            yield self.step("stationary", f"matrix-solve-{reason}", name, *lines, **values)
            yield self.step("maximum", f"matrix-maximum-{reason}", name, **values)

    def _peak(
        self, name: MatrixSymbol, power: Expr, over: MatrixExpr, under: MatrixExpr
    ) -> tuple[ArrayFormula, tuple, str]:
        """The zero of aA⁻¹ + ½A⁻¹BA⁻¹ − ½C, the equation that gives it, and which kind that is."""
        if under.is_ZeroMatrix:
            count = distribute(-2 * power)
            return ArrayFormula(name, matrix_product(1 / count, over), count, over), (count * name, over), "covariance"
        if over.is_ZeroMatrix:
            count = distribute(2 * power)
            return (
                ArrayFormula(name, matrix_product(count, Inverse(under)), count, under),
                (count * Inverse(name), under),
                "precision",
            )
        unit = Identity(name.rows)
        root = MatPow(plus(power**2 * unit, matrix_product(under, over)), S.Half)
        equation = plus(matrix_product(name, under, name), matrix_product(-2 * power, name)), over
        value = matrix_product(under.inverse(), plus(power * unit, root))
        return ArrayFormula(name, value, scatter=over), equation, "quadratic"

    def conditions(self, facts: Facts) -> Iterator[Basic]:
        counts = (formula.information for formula in self.formulas.values() if formula.parameter.is_square)
        return (count > 0 for count in counts if count is not None and not facts.is_positive(count))

    def alternates(self) -> bool:
        order = [*self.updates, *(name for name in self.problem.parameters if name not in self.updates)]
        return any(depends_on(formula, order[place:]) for place, formula in enumerate(self.updates.values()))

    def substituted(self) -> Mapping[MatrixSymbol, MatrixExpr]:
        formulas: dict[MatrixSymbol, MatrixExpr] = {}
        for name, formula in self.updates.items():
            formulas[name] = formula.xreplace(formulas)
        return formulas

    def closing(self) -> Step:
        alternates = self.alternates()
        lines = tuple(Line(name, formula, "←") for name, formula in self.updates.items()) if alternates else ()
        return Step("iteration" if alternates else "joint", "alternate" if alternates else "arrays-joint", lines)


def by_logarithm(objective: Expr, problem: Problem) -> Expr:
    """One term for each logarithm, with its multiple as one fraction."""
    terms = Add.make_args(gather(objective, problem.parameters))
    return Add(*(factor_terms(b) * a for a, b in (split_factors(t, lambda f: not f.is_Add) for t in terms)))


def _in_means(vector: MatrixExpr) -> MatrixExpr:
    return vector.replace(MatrixTotal, lambda term, size: size * MatrixMean(term, size)).doit()


def put_back(objective: Expr, formulas: Mapping[Basic, MatrixExpr]) -> Expr:
    """Substitute for vectors, and join the quadratic forms whose vectors then differ only by a factor."""
    forms: dict[Expr, Expr] = {}
    for term in Add.make_args(objective):
        form, factor = split_factors(term, lambda part: isinstance(part, Dot) and part.has(*formulas))
        if form != 1:
            vector = {word: cancel(scale) for word, scale in words(form.args[0].xreplace(formulas)).items()}
            vector = {word: vector[word] for word in sorted(vector, key=str) if vector[word] != 0}
            if not vector:
                continue
            first = next(iter(vector))
            lead = vector[first] * (first[0].size if isinstance(first[0], MatrixTotal) else 1)
            unit = _in_means(
                assemble({word: cancel(scale / lead) for word, scale in vector.items()}, form.args[0].shape)
            )
            form, factor = form.xreplace({form.args[0]: unit}), factor * lead**2
        forms[form] = forms.get(form, S.Zero) + factor
    return Add(*(form * (factor if form == 1 else factor_terms(cancel(factor))) for form, factor in forms.items()))


def _solved(curvature: MatrixExpr, right: MatrixExpr) -> MatrixExpr:
    """A⁻¹b, with A cancelled where it is a multiple of one matrix."""
    return _factored(Inverse(curvature) * right) if len(words(curvature)) == 1 else MatMul(Inverse(curvature), right)


def _factored(vector: MatrixExpr) -> MatrixExpr:
    """Multiplied out, over one denominator."""
    terms = {word: cancel(scale) for word, scale in words(vector).items()}
    sizes = {word: word[-1].size if isinstance(word[-1], MatrixTotal) else 1 for word in terms}
    bottom = max((cancel(terms[word] * sizes[word]).as_numer_denom()[1] for word in terms), key=size, default=S.One)
    tops = assemble({word: cancel(scale * bottom) for word, scale in terms.items() if scale != 0}, vector.shape)
    return matrix_product(1 / bottom, _in_means(tops))
