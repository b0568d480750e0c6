"""The parameters in the coordinates that a density is stated in: σ² under a prior on σ²."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from sympy import Basic, Dummy, Expr, Max, Min, Symbol, cos, expand_trig, nan, oo, sin, zoo
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log
from derive.algebra.monotone import isolate, undo, value_at
from derive.algebra.totals import centred, depends_on, split_totals
from derive.domains import Domain
from derive.expressions import Greatest, Group, Least, row_columns, varies
from derive.solution import Problem


def prior_subjects(problem: Problem) -> dict[Symbol, Expr]:
    """What each parameter's prior is on. A parameter without one has a flat prior on itself."""
    subjects = [statement.subject for statement in problem.model.priors]
    return {name: next((each for each in subjects if depends_on(each, [name])), name) for name in problem.parameters}


def separated(expression: Expr, parameters: Collection[Basic]) -> Expr:
    """With the parameters out of every sum that lets them go, cos(xᵢ − μ) included."""
    waves = expression.replace(lambda node: isinstance(node, cos | sin) and varies(node), expand_trig)
    return split_totals(waves, parameters)


class Space:
    """One variable for each subject. `domains` is None if a subject cannot be undone."""

    def __init__(self, problem: Problem, subjects: Mapping[Symbol, Expr]) -> None:
        self.problem, self.subjects = problem, subjects
        self.variables = {
            name: name if each == name else Dummy(name.name, real=True) for name, each in subjects.items()
        }
        self.facts = facts = Facts.of(problem)
        self._inverses: dict[Symbol, Expr] = {}
        domains: dict[Symbol, Domain] = {}
        for name, variable in self.variables.items():
            if solved := undo(subjects[name], variable, name, facts, attained=True):
                self._inverses[name], direction = solved
                if image := _image(subjects[name], name, problem.domains[name], direction, facts):
                    domains[variable] = image
        self.domains = domains if len(domains) == len(subjects) else None
        self.facts = facts.within(self.domains or {})

    def entered(self, expression: Expr) -> Expr:
        """A log-density in the variables, with the data in sums that hold no parameter wherever that can be."""
        return centred(expand_log(self.in_variables(separated(expression, self.subjects)), self.facts))

    def in_variables(self, expression: Expr) -> Expr:
        return self.facts.tidy(expression.xreplace(self._inverses))

    def shown(self, expression: Basic) -> Basic:
        """In the user's own symbols again, with σ² kept whole."""
        return expression.xreplace({self.variables[name]: self.symbol_of(name) for name in self.subjects})

    def symbol_of(self, name: Symbol) -> Expr:
        return name if self.subjects[name] == name else Group(self.subjects[name])

    def narrowed(
        self, constraints: Iterable[Boolean], domains: Mapping[Symbol, Domain] | None = None
    ) -> dict[Symbol, Domain] | None:
        """The domains within constraints such as xᵢ ≤ θ; None if one ties parameters together or cannot be solved."""
        if not (domains := dict(domains or self.domains or {})):
            return None
        for constraint in constraints:
            held = [self.variables[name] for name in self.subjects if depends_on(constraint, [name])]
            bound = isolate(constraint.xreplace(self._inverses), held[0], self.facts) if len(held) == 1 else None
            if bound is None:
                return None
            domain, end = domains[held[0]], self._over_rows(bound.value, Greatest if bound.side < 0 else Least)
            if bound.side < 0:
                domains[held[0]] = replace(domain, lower=self.facts.tidy(Max(domain.lower, end)), lower_closed=True)
            else:
                domains[held[0]] = replace(domain, upper=self.facts.tidy(Min(domain.upper, end)), upper_closed=True)
        return domains

    def _over_rows(self, value: Expr, extreme: type) -> Expr:
        sizes = [sample.size for sample in self.problem.model.samples if row_columns(value) & set(sample.columns)]
        return extreme(value, sizes[0]) if sizes else value


def _image(subject: Expr, name: Symbol, domain: Domain, direction: int, facts: Facts) -> Domain | None:
    if subject == name:
        return domain
    lower, upper = [value_at(subject, name, end, facts) for end in (domain.lower, domain.upper)][::direction]
    lower, upper = -oo if lower is zoo else lower, oo if upper is zoo else upper
    return None if nan in (lower, upper) or domain.integer else Domain(lower, upper)
