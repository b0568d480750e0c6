"""The posterior of scalar parameters, and the evidence, by matching kernels against the catalogue's densities."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from sympy import Add, And, Dummy, Expr, Mul, S, Symbol, Tuple, exp, log, loggamma, true
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.rational import TooLarge, distribute, simplest
from derive.algebra.shapes import join_logs, times
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import CONST, Group, Product, Quantity, Statistic, Total, varies
from derive.inference.elimination import Abbreviation, Factorisation, abbreviate, factorisation
from derive.inference.records import Derived, Posterior
from derive.inference.space import Space, prior_subjects
from derive.integrals import support
from derive.integrals.expectations import expectation
from derive.integrals.kernels import Match, generic, named
from derive.integrals.rules import Found, integrate
from derive.integrals.terms import compact, exp_of, factored, reduced, terms_in, unused_symbol
from derive.model import Named, Statement, Truncated
from derive.printer import Within
from derive.solution import Line, Problem, Step

SECTION = "distribution"


class Bayes:
    """Likelihood times prior, and what it factorises into. `best` is None where no kernel matched."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.space = problem, Space(problem, prior_subjects(problem))
        self.names = {variable: name for name, variable in self.space.variables.items()}
        is_listed = any(problem.domains[name].outcomes for name in problem.parameters)
        self.domains = None if is_listed else self.space.narrowed(problem.constraints)
        try:
            self.log_kernel = self.space.entered(problem.log_likelihood + problem.log_prior)
        except TooLarge:
            self.domains = None
        self.best = factorisation(self.log_kernel, self.domains, self.space.facts) if self.domains else None
        self.at = tuple(self.space.subjects.values())

    @cached_property
    def short(self) -> Abbreviation | None:
        return abbreviate(self.best, self.log_kernel, self.space.facts) if self.best else None

    @cached_property
    def log_prior_mass(self) -> Derived:
        """The logarithm of the prior's integral over the parameters' range, if a rule gives it."""
        problem, space = self.problem, self.space
        if has_whole_priors(problem):
            return Derived(S.Zero)
        if any(problem.domains[name].outcomes for name in problem.parameters):
            return Derived()
        if not (domains := space.narrowed(each for each in problem.constraints if not varies(each))):
            return Derived()
        value, facts = exp_of(space.entered(problem.log_prior)), space.facts
        for variable, domain in domains.items():
            if not (found := integrate(value, variable, domain, facts)) or found.conditions:
                return Derived()
            value = found.value
        return Derived(log_of(value, facts))

    @cached_property
    def log_evidence(self) -> Expr | None:
        if self.best is None or self.log_prior_mass.value is None:
            return None
        return compact(self.best.log_integral - self.log_prior_mass.value, self.space.facts)

    @cached_property
    def posterior(self) -> Posterior:
        if self.best is None:
            kernel = Line(Quantity("logposterior", *self.at), self.problem.objective + CONST)
            return Posterior(self.at, steps=(Step(SECTION, "no_kernel_matches", (kernel,)),))
        if len(self.at) > 1:
            return self._joint(self.best)
        ((variable, match),) = self.best.matches.items()
        only = self._described(variable, match, {})
        steps = (*self._kernel_steps(variable), only.steps[0], *_proper_steps(self.best), *only.steps[1:])
        return replace(only, log_evidence=self.log_evidence, steps=steps)

    def _joint(self, joint: Factorisation) -> Posterior:
        short, (*inner, outer) = self.short, joint.matches
        meanings = short.meanings if short else {}
        matches = {v: replace(match, law=short.laws[v]) if short else match for v, match in joint.matches.items()}
        line = Line(Quantity("logposterior", *self.at), self.problem.objective + CONST)
        steps = [Step(SECTION, "joint_kernel", (line,)), *definition_steps(SECTION, meanings), *_proper_steps(joint)]
        marginals = {self.names[outer].name: self._described(outer, matches[outer], meanings)}
        for variable in inner:
            subject, law = self.space.subjects[self.names[variable]], matches[variable].law
            statement = Statement(subject, _with_values(law, self.space.shown))
            if not short or any(depends_on(value, self.names) for value in short.laws[variable].values):
                steps.append(Step(SECTION, "conditional", values={"subject": subject, "statement": statement}))
            if short and (found := factorisation(short.log_density, short.domains, short.facts, last=variable)):
                marginals[self.names[variable].name] = self._described(variable, found.matches[variable], meanings)
        steps += [step for marginal in marginals.values() for step in marginal.steps]
        return Posterior(
            self.at,
            joint.name,
            self._joint_parameters(joint),
            conditions=joint.conditions,
            marginals=marginals,
            log_evidence=self.log_evidence,
            steps=tuple(steps),
        )

    def _joint_parameters(self, joint: Factorisation) -> dict[str, Expr]:
        """An argument that is a multiple of a later parameter, as var is of σ², is given as that factor."""
        found = {}
        for variable, match in joint.matches.items():
            shared = sum(other.named.family is match.named.family for other in joint.matches.values()) > 1
            for keyword, value in match.named.arguments.items():
                moving, fixed = split_factors(value, lambda factor: depends_on(factor, self.names))
                key = f"{self.names[variable].name}.{keyword}" if shared else keyword
                if moving == 1 or moving.as_base_exp()[0] in self.names:
                    found[key if moving == 1 else f"{key}_factor"] = fixed
        return found

    def _described(self, variable: Symbol, match: Match, meanings: Mapping[Symbol, Expr]) -> Posterior:
        """One variable's own law. The steps keep any short names, and the results spell them out."""
        assert self.best
        subject, conditions = self.space.subjects[self.names[variable]], self.best.conditions
        facts = self.short.facts if self.short and meanings else self.space.facts.assuming(*conditions)
        reason = "marginal" if len(self.at) > 1 else "recognise"
        steps = [Step(SECTION, reason, values={"statement": Statement(subject, match.law), "subject": subject})]
        found: dict[str, Any] = {}
        for kind, (value, exists) in moments(match, facts).items():
            shown = factored(value, facts) if meanings else value
            line, suffix = Line(Quantity(f"post{kind}", subject), shown), "" if exists is true else "_if"
            steps.append(Step(SECTION, f"posterior_{kind}{suffix}", (line,), {"condition": exists}))
            found |= {kind: value.xreplace(meanings), f"{kind}_exists": exists.xreplace(meanings)}
        law, ends = _with_values(match.law, lambda value: value.xreplace(meanings)), support(match.law)
        limits = {"lower": ends.lower, "upper": ends.upper} if isinstance(law, Truncated) else {}
        parameters = {**replace(match, law=law).named.arguments, **limits}
        name = Factorisation({variable: match}).name
        return Posterior((subject,), name, parameters, law, conditions=conditions, steps=tuple(steps), **found)

    def _kernel_steps(self, variable: Symbol) -> list[Step]:
        terms = terms_in(self.log_kernel, variable, self.space.facts.within(self.domains or {}))
        terms.pop(S.One, None)
        domain = (self.domains or {})[variable]
        is_cut_by_data = Tuple(domain.lower, domain.upper).has(Statistic)
        if terms.keys() == {variable, variable**2}:
            return self._completed_square(variable, -2 * terms[variable**2], terms[variable])
        line = Line(Quantity("posterior", *self.at), self.space.shown(_product_form(terms)), "∝")
        reason = "collect_kernel_within" if is_cut_by_data else "collect_kernel"
        return [Step(SECTION, reason, (line,), {"subject": self.at[0], "range": Within(self.at[0], domain)})]

    def _completed_square(self, variable: Symbol, precision: Expr, pull: Expr) -> list[Step]:
        """−(Aθ² − 2Bθ)/2 is −A(θ − B/A)²/2, up to a constant."""
        theta, taken = self.space.shown(variable), self.problem.log_likelihood + self.problem.log_prior
        a, b = unused_symbol("APU", taken), unused_symbol("BCV", taken)
        start = Quantity("logposterior", *self.at)
        names = (Line(a, simplest(precision)), Line(b, simplest(pull)))
        square = (
            Line(start, -Group(a * theta**2 - 2 * b * theta) / 2 + CONST),
            Line(None, -Group(a / 2) * (theta**2 - 2 * Group(b / a) * theta + Group(b / a) ** 2) + CONST),
            Line(None, -Group(a / 2) * (theta - b / a) ** 2 + CONST),
        )
        return [
            Step(SECTION, "quadratic_kernel", names, {"subject": self.at[0]}),
            Step(SECTION, "complete_square", square, {"subject": self.at[0]}),
        ]

    @cached_property
    def evidence(self) -> Derived:
        product = Quantity("likelihood", *self.at) * Quantity("prior", *self.at)
        if self.log_evidence is None:
            reason = "evidence_numeric" if self.log_prior_mass.value is not None else "evidence_needs_proper_prior"
            return Derived(steps=(Step("evidence", reason, values={"product": product}),))
        value = shown_exponential(self.log_evidence)
        reason = "evidence_by_normaliser" if self.log_prior_mass.value == 0 else "evidence_rescaled"
        line = Line(Quantity("evidence"), value)
        return Derived(value, steps=(Step("evidence", reason, (line,), {"product": product}),))


def has_whole_priors(problem: Problem) -> bool:
    """Whether each parameter has a prior of the catalogue, no part of which the model cuts off."""
    model, facts = problem.model, Facts.of(problem)
    if any(depends_on(constraint, problem.parameters) for constraint in model.constraints):
        return False
    for name in problem.parameters:
        prior = next((statement for statement in model.priors if depends_on(statement.subject, [name])), None)
        if prior is None or not isinstance(prior.law, Named | Truncated):
            return False
        own = Facts({**problem.domains, name: problem.natural[name]})
        lower, upper = support(prior.law).lower, support(prior.law).upper
        reach = own.bounds(name) if prior.subject.is_Matrix or prior.subject.is_Atom else own.bounds(prior.subject)
        gaps = (
            side * (end - limit)
            for side, end, limit in ((1, lower, reach.lower), (-1, upper, reach.upper))
            if not limit.is_infinite
        )
        if not prior.subject.is_Matrix and not all(facts.is_nonnegative(gap) for gap in gaps):
            return False
    ends = [end for prior in model.priors for end in (support(prior.law).lower, support(prior.law).upper)]
    return all(map(varies, problem.constraints)) or any(depends_on(end, problem.parameters) for end in ends)


def moments(match: Match, facts: Facts) -> dict[str, tuple[Expr, Boolean]]:
    """The mean and the variance, each with the condition for it to exist, found in the family's own parameters."""
    if match.law is not match.named or match.named.family.period:
        return {}
    (law, own), x = generic(match.named.family), Dummy("x", real=True)
    values, found = dict(zip(law.values, match.named.values, strict=True)), {}
    if first := expectation(x, x, law, own):
        found["mean"] = first
        if second := expectation(x**2, x, law, own):
            variance = reduced(second.value - first.value**2, own.assuming(*second.conditions))
            found["variance"] = Found(variance, second.conditions)
    return {
        kind: (each.value.xreplace(values), facts.open_part(And(*each.conditions).xreplace(values)))
        for kind, each in found.items()
    }


def definition_steps(section: str, meanings: Mapping[Symbol, Expr]) -> list[Step]:
    lines = tuple(Line(name, meaning) for name, meaning in meanings.items())
    return [Step(section, "name_hyperparameters", lines)] if lines else []


def _proper_steps(joint: Factorisation) -> list[Step]:
    return [Step(SECTION, "proper_if", values={"condition": And(*joint.conditions)})] if joint.conditions else []


def _with_values(law: Named | Truncated, change: Callable[[Expr], Expr]) -> Named | Truncated:
    if isinstance(law, Named):
        return named(law.family, [change(value) for value in law.values])
    assert isinstance(law.base, Named)
    return replace(law, base=_with_values(law.base, change))


def _product_form(terms: dict[Expr, Expr]) -> Expr:
    """exp Σ c·T, with each c·log b as bᶜ."""
    powers = (f.args[0] ** simplest(weight) for f, weight in terms.items() if isinstance(f, log))
    return Mul(*powers) * exp(
        Add(*(times(simplest(weight), f) for f, weight in terms.items() if not isinstance(f, log)))
    )


def shown_exponential(logarithm: Expr) -> Expr:
    """exp(c·Σ log g) is Π gᶜ."""
    products = {}
    for node in logarithm.atoms(Total):
        if isinstance(node.term, log | loggamma):
            products[node] = log(Product(exp_of(node.term), node.size))

    def as_product(term: Expr) -> Expr:
        """Unless it holds a second logarithm, since it could then be a power of either."""
        return term.xreplace(products) if len(term.atoms(log, loggamma)) == 1 else term

    return exp_of(Add(*map(as_product, Add.make_args(join_logs(distribute(logarithm), ())))))
