"""Random effects: the model in which they are seen, and the integral over them that leaves the likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property

from sympy import Abs, Add, Basic, Dummy, Expr, Integral, Mul, Pow, S, Symbol, log, preorder_traversal

from derive import integrals, printer
from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma, expand_log, log_of
from derive.algebra.rational import simplest
from derive.algebra.restating import names_in, restated, unused
from derive.algebra.shapes import gather, join_logs, without_constants
from derive.algebra.totals import total
from derive.domains import Domain
from derive.errors import ModelError
from derive.expressions import Across, Column, Dot, Entry, Indicator, Mean, Product, Subsample, Total, symbol, varies
from derive.integrals.functionals import mean
from derive.integrals.kernels import match_kernel, named
from derive.integrals.terms import factored, terms_in
from derive.model import Model, Named, Sample, Statement
from derive.solution import Problem
from derive.solver.pose.densities import Densities
from derive.solver.pose.labels import pose_labelled
from derive.solver.pose.pooling import picked_labels


@dataclass(frozen=True)
class Integrated:
    """One group's effect, integrated out. The statistics are those of the group's rows.

    `log_joint` is the log-density of the rows and the effect, and `log_marginal` that of the rows alone.
    """

    log_joint: Expr
    posterior: Named
    mean: Expr
    log_marginal: Expr


class Hierarchy:
    """One group's rows and effects. Each effect is a plain name, which `meanings` gives as the model has it."""

    def __init__(self, model: Model) -> None:
        self.model, (self.sample,), self.label = model, model.samples, model.grouping
        subjects = [each.subject for each in model.effects]
        self.effects = [symbol(getattr(subject, "array", subject).name) for subject in subjects]
        in_rows = [Entry(each.array, self.label) if isinstance(each, Entry) else each for each in subjects]
        self.meanings = dict(zip(self.effects, in_rows, strict=True))
        self.plain = dict(zip([*subjects, *in_rows], self.effects * 2, strict=True))
        self.statements = restated(model.effects, self.plain)
        self.count = unused(model, "J", "K") if self.label is None else model.label_counts[self.label]
        self.index = unused(model, "j", "k", "l")
        self.complete = self._complete()
        self.facts = Facts.of(self.complete)
        self.row, self.log_prior = (self.complete.log_densities[size] for size in (self.sample.size, self.count))
        self._require_room()

    def _complete(self) -> Problem:
        """The effects are observed, as a second sample, and are covariates of the first."""
        columns = {effect: Column(effect.name) for effect in self.effects}
        seen = {typed: columns[effect] for typed, effect in self.plain.items()}
        drawn = restated(self.model.effects, seen)
        rows = restated(replace(self.sample, columns=(*self.sample.columns, *columns.values())), seen)
        own = Sample(self.count, drawn, tuple(name for name in rows.columns if name in names_in(drawn)))
        model = replace(self.model, samples=(rows, own), effects=())
        problem = pose_labelled(model) if picked_labels(model) else Densities(model).problem()
        return restated(problem, {column: effect for effect, column in columns.items()})

    def _require_room(self) -> None:
        """The rows' law must exist at every value that an effect can take."""
        conditions = [each for each in (*self.complete.checks, *self.complete.constraints) if each.has(*self.effects)]
        for statement in self.statements:
            own, allowed = integrals.support(statement.law), self.complete.domains[statement.subject]
            if (own.lower, own.upper) != (allowed.lower, allowed.upper):
                conditions += [*allowed.relations(statement.subject), *own.relations(statement.subject)]
        if conditions:
            raise ModelError(
                f"the model needs {printer.text(conditions[0])}, whatever value an effect takes;"
                " give the effect a law that ensures it, or use a link such as exp(…)"
            )

    def domain(self, effect: Symbol) -> Domain:
        return self.complete.domains[effect]

    def normal_form(self, statement: Statement) -> tuple[Expr, Expr] | None:
        """The mean and the variance of an effect whose log-density is a quadratic on the whole line."""
        effect, domain = statement.subject, self.domain(statement.subject)
        square = self._completed_square(self.log_density(statement), effect)
        is_line = domain.lower.is_infinite and domain.upper.is_infinite and not domain.integer
        return (square[0], 1 / square[1]) if square and is_line else None

    def log_density(self, statement: Statement) -> Expr:
        return log_of(integrals.density(statement.law, statement.subject, self.facts), self.facts)

    def _completed_square(self, expression: Expr, effect: Symbol) -> tuple[Expr, Expr] | None:
        """r and w in c − (w/2)(u − r)²."""
        curvature = -expression.diff(effect, 2)
        if curvature == 0 or curvature.has(effect) or not expression.is_polynomial(effect):
            return None
        return simplest(expression.diff(effect).xreplace({effect: S.Zero}) / curvature), curvature

    @cached_property
    def integrated(self) -> Integrated | None:
        """Where there is one effect, and the joint density is the kernel of a family in it."""
        effect, *others = self.effects
        if others:
            return None
        fixed, moving = self._summed_rows(effect)
        if moving is None:
            return None
        kernel, hidden = _hidden(moving + self.log_prior)
        if (match := match_kernel(kernel, effect, self.domain(effect), self.facts)) is None or match.conditions:
            return None
        assert isinstance(match.law, Named)
        average = mean(effect, effect, match.law, self.facts)
        average = average.xreplace({S.NaN: S.Infinity}) if average.has(S.NaN) else self._neat(average)  # a heavy tail
        squares = {log(name): log(unit) / 2 for name, unit in self.complete.units.items() if unit != name}
        squares |= {node: log(node.args[0] ** 2) / 2 for node in self.row.atoms(log) if isinstance(node.args[0], Abs)}
        log_marginal = gather((fixed + self._tidy(match.log_integral)).xreplace(squares), self.model.parameters)
        posterior = named(match.law.family, [min(each, self._neat(each), key=_fractions) for each in match.law.values])
        found = Integrated(
            fixed + moving + self.log_prior, posterior, average, join_logs(log_marginal, self.model.parameters)
        )
        return restated(found, hidden)

    def _summed_rows(self, effect: Symbol) -> tuple[Expr, Expr | None]:
        """The group's log-density as the terms without the effect, and those with it outside every sum."""
        size = self.sample.size
        if self.label is None:
            return S.Zero, self.row
        if (square := self._completed_square(self.row, effect)) is None:
            terms = terms_in(as_loggamma(self.row, [effect]), effect, self.facts)
            if any(map(varies, terms)):
                return S.Zero, None
            sums = {function: total(weight, size) for function, weight in terms.items()}
            return sums.pop(S.One, S.Zero), Add(*(function * weight for function, weight in sums.items()))
        # Sums of squares about the group's mean do not cancel, as the raw ones would.
        residual, weight = square
        if varies(weight):
            return S.Zero, None
        summed = total(residual, size).replace(Total, lambda term, count: count * Mean(term, count))
        centre = Add(*(term / size for term in Add.make_args(summed)))
        rest = total(self.row.xreplace({effect: residual}), size)
        within = Total(gather(residual - centre, self.model.parameters) ** 2, size)
        return rest - weight * within / 2, -size * weight * (effect - centre) ** 2 / 2

    def _neat(self, expression: Expr) -> Expr:
        return factored(simplest(expression), self.facts)

    def _tidy(self, logarithm: Expr) -> Expr:
        """The rational terms of a Gaussian integral come to one square, and its logarithms lose their poles."""
        logs = {node: expand_log(log(self._neat(node.args[0])), self.facts) for node in logarithm.atoms(log)}
        terms = Add.make_args(logarithm.xreplace(logs))
        rational = [term for term in terms if term.is_rational_function() and term.as_numer_denom()[1].free_symbols]
        return Add(*(term for term in terms if term not in rational), self._neat(Add(*rational)))

    def of_group(self, expression: Basic) -> Basic:
        """With the statistics and the effects of the generic group."""
        if self.label is None:
            return expression.xreplace(self.meanings)
        own = Subsample(Indicator(self.label, self.index), self.sample.size)
        effects = {effect: Entry(pick.array, self.index) for effect, pick in self.meanings.items()}
        return expression.xreplace({self.sample.size: own, **effects})

    def over_groups(self, expression: Expr) -> Expr:
        if self.label is None:
            return Total(expression, self.sample.size)
        return Across(self.of_group(expression), self.index, self.count)

    @cached_property
    def marginal(self) -> Expr:
        """One group's likelihood, as an integral."""
        row, prior = (self.complete.densities[size] for size in (self.sample.size, self.count))
        joint = Mul(prior, row if self.label is None else Product(row, self.sample.size))
        letters = {each: symbol(f"{each.name}_tilde") for each in self.effects}
        limits = ((letters[each], self.domain(each).lower, self.domain(each).upper) for each in self.effects)
        return Integral(joint.xreplace(letters), *limits)

    @cached_property
    def vanishing(self) -> list[Symbol]:
        """The parameters that are only an effect's spread. At 0 the groups are all alike, which is a model too."""
        forms = [form for form in map(self.normal_form, self.statements) if form]
        elsewhere = names_in((self.row, *(centre for centre, _ in forms), self.model.priors))
        typed = {each.canonical for each in self.model.constraints if each.is_Relational}
        return [
            name
            for name in self.model.parameters
            if not name.is_Matrix
            and name not in elsewhere
            and (name > 0) not in typed
            and self.complete.domains[name].lower == 0
            and any(variance.has(name) and variance.xreplace({name: S.Zero}) == 0 for _, variance in forms)
        ]

    def problem(self) -> Problem:
        """Its densities are those of a row given its effects."""
        complete, size = self.complete, self.sample.size
        log_likelihood = self.over_groups(self.integrated.log_marginal if self.integrated else log(self.marginal))
        closed = {name: replace(complete.domains[name], lower_closed=True) for name in self.vanishing}
        return replace(
            complete,
            model=self.model,
            densities={size: complete.densities[size].xreplace(self.meanings)},
            log_densities={size: self.row.xreplace(self.meanings)},
            log_likelihood=log_likelihood,
            objective=without_constants(log_likelihood + complete.log_prior, self.model.parameters),
            domains={name: each for name, each in complete.domains.items() if name not in self.effects} | closed,
            natural={**complete.natural, **closed},
        )


def _fractions(expression: Expr) -> int:
    return sum(bool(power.exp.is_negative) for power in expression.atoms(Pow))


def _hidden(expression: Expr) -> tuple[Expr, dict[Basic, Basic]]:
    """With a plain name for each inner product and picked entry outside the sums, and what each name hides."""
    names: dict[Basic, Basic] = {}
    for node in (walk := preorder_traversal(expression)):
        if isinstance(node, Dot | Entry | Mean):
            names.setdefault(node, Dummy(real=True))
        if isinstance(node, Dot | Entry | Mean | Total):
            walk.skip()
    kept = {node: node for node in expression.atoms(Total)}
    return expression.xreplace(names | kept), {name: node for node, name in names.items()}


def compounded(model: Model) -> Model:
    """Where each row has its own effect and the row's marginal law has a name, the model of that law."""
    if not model.effects or model.grouping is not None or model.observations[1:]:
        return model
    hierarchy, (statement,) = Hierarchy(model), model.observations
    if hierarchy.integrated is None or not isinstance(statement.subject, Column):
        return model
    (kernel, hidden), subject = _hidden(hierarchy.integrated.log_marginal), statement.subject
    match = match_kernel(kernel, subject, hierarchy.domain(subject), hierarchy.facts)
    if match is None or not isinstance(match.law, Named):
        return model
    law = named(match.law.family, [value.xreplace(hidden) for value in match.law.values])
    if any(name not in names_in(law) for name in model.parameters):
        return model
    domains = hierarchy.problem().domains
    scalars = (name for name in (*model.parameters, *model.constants, *hierarchy.sample.columns) if name.is_Symbol)
    ranges = [each for name in scalars if name != subject for each in domains[name].relations(name)]
    checks = (each for each in hierarchy.complete.checks if each.is_Relational)
    conditions = (*model.constraints, *ranges, *checks, *hierarchy.complete.constraints)
    sample = replace(hierarchy.sample, statements=(Statement(subject, law),))
    return replace(model, samples=(sample,), effects=(), constraints=conditions, hierarchy=model)
