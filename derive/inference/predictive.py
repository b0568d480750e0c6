"""The distribution of one more observation, given the data."""

from contextlib import suppress

from sympy import Expr, S, Symbol

from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log, log_of
from derive.algebra.rational import TooLarge, size
from derive.domains import BINARY, Domain
from derive.expressions import Quantity
from derive.inference.elimination import Abbreviation, eliminate
from derive.inference.posterior import Bayes, definition_steps
from derive.inference.records import Derived
from derive.integrals import density
from derive.integrals.expectations import at_outcome
from derive.integrals.kernels import match_kernel, named
from derive.integrals.terms import exp_of, reduced, unused_symbol
from derive.model import Censored, Named, Statement
from derive.solution import Line, Step

SECTION = "predictive"


def predictive(bayes: Bayes) -> Derived:
    """f(x̃ | x) = ∫ f(x̃ | θ) π(θ | x) dθ, whose integrand is again a kernel of the posterior's family."""
    statements = bayes.problem.model.observations
    with suppress(TooLarge):
        if bayes.short and len(statements) == 1 and (found := _integrated(bayes, bayes.short, statements[0])):
            return found
    return Derived(steps=(Step(SECTION, "predictive_open"),))


def _integrated(bayes: Bayes, short: Abbreviation, statement: Statement) -> Derived | None:
    problem, space = bayes.problem, bayes.space
    new = {
        column: unused_symbol([f"{column.name}_new"], bayes.log_kernel) for column in problem.model.samples[0].columns
    }
    law = statement.law.base if isinstance(statement.law, Censored) else statement.law
    facts = short.facts.within({new[column]: problem.domains[column] for column in new})
    if (domains := space.narrowed([each.xreplace(new) for each in problem.constraints], short.domains)) is None:
        return None
    row = space.entered(log_of(density(law, statement.subject, space.facts), space.facts).xreplace(new))
    if (found := eliminate(row + short.log_density, list(short.laws), domains, facts)) is None:
        return None
    log_value, seen = expand_log(found.log_integral, facts), problem.domains[statement.subject]
    value, own, steps = _described(log_value, new[statement.subject], seen, facts)
    spelt = own and named(own.family, [each.xreplace(short.meanings) for each in own.values])
    return Derived(value.xreplace(short.meanings), spelt, (*definition_steps(SECTION, short.meanings), *steps))


def _described(log_value: Expr, x: Symbol, domain: Domain, facts: Facts) -> tuple[Expr, Named | None, list[Step]]:
    value = exp_of(log_value)
    if outcomes := domain.outcomes or ((S.One,) if domain == BINARY else ()):
        chances = (Line(Quantity("predictive", each), reduced(at_outcome(value, x, each), facts)) for each in outcomes)
        return value, None, [Step(SECTION, "predictive_chances", tuple(chances))]
    match = match_kernel(log_value, x, domain, facts)
    value = min(reduced(value, facts), density(match.law, x) if match else value, key=size)
    steps = [Step(SECTION, "predictive_density", (Line(Quantity("predictive", x), value),), {"new": x})]
    if match:
        steps.append(Step(SECTION, "predictive_named", values={"statement": Statement(x, match.law)}))
    return value, match.named if match else None, steps
