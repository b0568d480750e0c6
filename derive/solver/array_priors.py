"""What shape a vector's prior has: quadratic, kinked, or neither."""

from dataclasses import replace

from sympy import Abs, Add, Basic, Dummy, Expr, Identity, MatrixExpr, MatrixSymbol, OneMatrix, ZeroMatrix, log

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.matrices import gradient, linear_parts
from derive.algebra.rational import distribute, simplest
from derive.algebra.totals import split_factors
from derive.errors import ModelError
from derive.expressions import Across, Dot, Entry
from derive.integrals import density
from derive.model import Jeffreys, Statement
from derive.printer import text
from derive.solution import Problem
from derive.solution.arrays import VectorPrior
from derive.solver.shapes import without_constants


def array_of(subject: Basic) -> MatrixSymbol | None:
    return next(iter(subject.atoms(MatrixSymbol)), None)


def with_open_sums(problem: Problem) -> Problem:
    """Constants are taken out of each Σⱼ of the log-prior, so that the page can drop them."""
    log_prior = problem.log_prior.replace(Across, across)
    objective = without_constants(problem.log_likelihood + log_prior, problem.parameters)
    return problem if log_prior == problem.log_prior else replace(problem, log_prior=log_prior, objective=objective)


def vector_priors(problem: Problem, facts: Facts) -> tuple[tuple[VectorPrior, ...], Expr]:
    """The priors on vectors that are not flat, and the rest of the log-prior."""
    statements = [each for each in problem.model.priors if (array := array_of(each.subject)) and array.cols == 1]
    if not statements:
        return (), problem.log_prior
    priors = [_described(statement, problem, facts) for statement in statements]
    others = (log_density_of(each, problem, facts) for each in problem.model.priors if each not in statements)
    rest = (
        Add(*others)
        if not _has_jeffreys(problem)
        else distribute(problem.log_prior - Add(*(p.log_density for p in priors)))
    )
    return tuple(prior for prior in priors if prior.log_density != 0), rest


def _has_jeffreys(problem: Problem) -> bool:
    return any(isinstance(statement.law, Jeffreys) for statement in problem.model.priors)


def log_density_of(statement: Statement, problem: Problem, facts: Facts) -> Expr:
    logarithm = log_of(facts.tidy(density(statement.law, statement.subject, facts)), facts)
    return logarithm.xreplace({log(name): log(unit) / 2 for name, unit in problem.units.items() if unit != name})


def _described(statement: Statement, problem: Problem, facts: Facts) -> VectorPrior:
    subject = statement.subject
    if isinstance(statement.law, Jeffreys) or not (
        subject.is_symbol or (isinstance(subject, Entry) and subject.index.is_Symbol)
    ):
        raise ModelError(
            f"derive takes a stated density for a whole vector, or for each entry, but not {text(statement)}"
        )
    log_density = log_density_of(statement, problem, facts)
    if isinstance(subject, Entry):
        return _of_entries(subject, log_density, facts)
    forms = [form for form in log_density.atoms(Dot) if form.has(subject)]
    if not forms and log_density.has(subject):
        raise ModelError(
            f"a prior on the whole vector {text(subject)} must be Normal or flat; else state it for each entry"
        )
    if not forms:
        return VectorPrior(subject, log_density)
    precision, _ = linear_parts(gradient(log_density, subject), subject)
    mean = (subject - forms[0].args[0]).doit()
    return VectorPrior(subject, log_density, precision=precision, mean=mean, rest=log_density.xreplace({forms[0]: 0}))


def _of_entries(entry: Entry, each: Expr, facts: Facts) -> VectorPrior:
    vector, t, bend = entry.array, Dummy(real=True), Dummy(real=True)
    over = entry.index, vector.rows
    whole, smooth, kink = across(each, *over), each.xreplace({entry: t}), None
    corners = [corner for corner in smooth.atoms(Abs) if corner.has(t)]
    if len(corners) == 1:
        slope, weight = corners[0].args[0].diff(t), smooth.xreplace({corners[0]: bend}).diff(bend)
        if not (slope * weight).has(t, bend) and not facts.is_nonnegative(weight):
            kink = facts.tidy(-weight * Abs(slope)), simplest(-corners[0].args[0].xreplace({t: 0}) / slope)
            smooth = smooth.xreplace({corners[0]: 0})
    precision = simplest(-smooth.diff(t, 2))
    if kink and not facts.is_nonnegative(kink[0]):
        return VectorPrior(vector, whole, entry, each, kink=kink)
    if kink and not smooth.has(t):
        return VectorPrior(vector, whole, entry, each, kink=kink, rest=across(smooth, *over))
    if not smooth.has(Abs) and not precision.has(t, Entry) and facts.is_positive(precision):
        peak = simplest(smooth.diff(t).xreplace({t: 0}) / precision)
        if (mean := _as_vector(peak, vector)) is not None:
            rest = across(smooth.xreplace({t: peak}), *over)
            return VectorPrior(vector, whole, entry, each, precision * Identity(vector.rows), mean, kink, rest)
    return VectorPrior(vector, whole, entry, each, kink=kink)


def across(term: Expr, index: Basic, size: Expr) -> Expr:
    """Σⱼ term, with the factors that are free of j in front."""
    parts = (split_factors(part, lambda factor: factor.has(index)) for part in Add.make_args(term))
    return Add(*(outside * (size if inside == 1 else Across(inside, index, size)) for inside, outside in parts))


def _as_vector(each: Expr, like: MatrixSymbol) -> MatrixExpr | None:
    if isinstance(each, Entry):
        return each.array
    if each.has(Entry):
        return None
    return ZeroMatrix(*like.shape) if each == 0 else each * OneMatrix(*like.shape)
