"""Full conditionals, for a Gibbs sampler: the posterior of each parameter when all the others are known."""

from contextlib import suppress
from dataclasses import replace

from sympy import Add, Basic, MatrixSymbol, S

from derive.algebra.facts import Facts
from derive.algebra.rational import TooLarge
from derive.algebra.restating import restated, unused
from derive.algebra.shapes import without_constants
from derive.algebra.totals import depends_on, split_factors
from derive.domains import REALS
from derive.errors import DeriveError
from derive.expressions import Across, Entry
from derive.inference.bayes import bayes_of
from derive.inference.elimination import factorisation
from derive.inference.records import Conditionals, Posterior
from derive.inference.space import Space, prior_subjects
from derive.integrals.terms import exp_of
from derive.model import Law, Statement
from derive.printer import Applied, Conditioned
from derive.sampling.narration import said
from derive.solution import Line, Problem, Step
from derive.solver import solve_model


def given_the_others(problem: Problem, name: Basic) -> Problem:
    """The problem in which every other parameter is a known constant."""
    model, others = problem.model, tuple(each for each in problem.parameters if each != name)
    priors = tuple(prior for prior in model.priors if depends_on(prior.subject, [name]))
    model = replace(model, parameters=(name,), constants=(*model.constants, *others), priors=priors)
    constraints = tuple(each for each in problem.constraints if depends_on(each, [name]))
    checks = (*problem.checks, *(each for each in problem.constraints if each not in constraints))
    return replace(problem, model=model, constraints=constraints, checks=checks, units={name: problem.units[name]})


def conditionals(problem: Problem) -> Conditionals:
    if not problem.model.priors:
        return Conditionals(steps=(said("bayes.no_prior"),))
    if problem.model.latent or problem.model.effects or problem.model.changes:
        return Conditionals(steps=(said("conditional.latent"),))
    laws, steps = dict[str, Law](), [said("conditional.opening", is_alone=len(problem.parameters) == 1)]
    for name in problem.parameters:
        own = _for_one_entry(given_the_others(problem, name))
        law, working = _of_vector(own, problem) if own[0].parameters[0].is_Matrix else _of_number(own, problem)
        laws |= {} if law is None else {name.name: law}
        steps += working
    if len(problem.parameters) > 1:
        steps.append(said("conditional.gibbs"))
    return Conditionals(laws, tuple(steps))


Own = tuple[Problem, dict[Basic, Basic]]
"""A problem in one parameter, and what its names stand for on the page."""


def _for_one_entry(problem: Problem) -> Own:
    """Where a vector enters only through sums over its entries, the terms of one entry."""
    (name,) = problem.parameters
    if not name.is_Matrix or name in problem.model.simplexes:
        return problem, {}
    stand_in, index, terms = unused(problem.model, "entry"), None, []
    for term in Add.make_args(without_constants(problem.log_likelihood + problem.log_prior, [name])):
        across, weight = split_factors(term, lambda factor: depends_on(factor, [name]))
        if not isinstance(across, Across):
            return problem, {}
        index = index or across.index
        terms.append(weight * across.term.xreplace({across.index: index}).xreplace({Entry(name, index): stand_in}))
    if depends_on(Add(*terms), [name]):
        return problem, {}
    subjects = (prior.subject.replace(Entry, lambda *_: stand_in) for prior in problem.model.priors)
    priors = tuple(Statement(subject, prior.law) for subject, prior in zip(subjects, problem.model.priors, strict=True))
    model = replace(problem.model, parameters=(stand_in,), priors=priors)
    domains = {**problem.domains, stand_in: problem.domains.get(name, REALS)}
    own = replace(
        problem, model=model, log_likelihood=Add(*terms), log_prior=S.Zero, domains=domains, units={stand_in: stand_in}
    )
    return own, {stand_in: Entry(name, index)}


def _left_side(subject: Basic, whole: Problem) -> Conditioned:
    others = [each for name, each in prior_subjects(whole).items() if not depends_on(subject, [name])]
    others = [next(iter(each.atoms(MatrixSymbol)), each) for each in others]
    data = [MatrixSymbol(name, 2, 1) for name in whole.model.observed_names]
    return Conditioned(subject, (*others, *data))


def _of_number(own: Own, whole: Problem) -> tuple[Law | None, list[Step]]:
    (problem, meanings), (name,) = own, own[0].parameters
    space, kernel = (
        Space(problem, prior_subjects(problem)),
        without_constants(problem.log_likelihood + problem.log_prior, [name]),
    )
    subject, domains, found = space.subjects[name].xreplace(meanings), space.narrowed(problem.constraints), None
    with suppress(TooLarge):
        is_listed = bool(problem.domains[name].outcomes)
        found = factorisation(space.entered(kernel), domains, space.facts) if domains and not is_listed else None
    given = _left_side(subject, whole)
    line = Line(Applied("pi", given), Facts.of(problem).tidy(exp_of(kernel)).xreplace(meanings), "∝")
    steps = [said("conditional.kernel", line, subject=subject, asks="conditional", about=subject)]
    if found is None:
        return None, [*steps, said("conditional.unnamed")]
    law = restated(next(iter(found.matches.values())).law, meanings)
    return law, [*steps, said("conditional.named", Statement(given, law), subject=subject)]


def _of_vector(own: Own, whole: Problem) -> tuple[Law | None, list[Step]]:
    """A quadratic in a vector, whose gradient is b − Aw, is the kernel of the Normal law N(A⁻¹b, A⁻¹)."""
    problem, (name,) = own[0], own[0].parameters
    given, values = _left_side(name, whole), {"subject": name}
    posterior = _posterior_of(problem)
    if posterior is None or posterior.law is None:
        return None, [said("conditional.open", **values)]
    return posterior.law, [
        said("conditional.array", Statement(given, posterior.law), asks="conditional", about=name, **values)
    ]


def _posterior_of(problem: Problem) -> Posterior | None:
    with suppress(DeriveError):
        found = bayes_of(solve_model(problem.model))
        return found.posterior if found else None
    return None
