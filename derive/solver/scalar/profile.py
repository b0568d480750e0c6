"""One link of the chain: a parameter's maximiser, and the problem that is left once it is known."""

from dataclasses import dataclass

from sympy import Add, Expr, Mul, Symbol, log

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import slack
from derive.algebra.rational import cancel, distribute, simplest
from derive.algebra.shapes import as_means, gather, join_log_totals, length, times, without_constants
from derive.algebra.totals import depends_on, separate, split_totals, total
from derive.expressions import Greatest, Least, Mean, Median, Total
from derive.solver.pose.region import is_inequality
from derive.solver.scalar.section import Maximum, Section, Stage


@dataclass(frozen=True)
class Link:
    section: Section
    maximum: Maximum

    @property
    def parameter(self) -> Symbol:
        return self.section.parameter

    @property
    def needs(self) -> set[Symbol]:
        """The other parameters that the maximiser depends on."""
        parts = [part for case in self.maximum.cases for part in (case.when, case.value) if part is not None]
        return {name for name in self.section.others if any(depends_on(part, [name]) for part in parts)}

    @property
    def is_location(self) -> bool:
        """Whether the objective is a polynomial in the parameter, inside its sums and out."""
        return bool(self.section.objective.replace(Total, lambda term, _: term).is_polynomial(self.parameter))

    @property
    def substitutes(self) -> bool:
        """Whether one formula serves for all values of the other parameters, and is fit to go in their objective."""
        maximum, others, facts = self.maximum, self.section.others, self.section.stage.facts
        assert maximum.formula is not None
        moving = [condition for condition in maximum.conditions if depends_on(condition, others)]
        weakly_true = all(is_inequality(each) and facts.is_nonnegative(slack(each)[0]) for each in moving)
        ordered = any(depends_on(node, others) for node in maximum.formula.atoms(Least, Greatest, Median))
        one_formula = sum(case.kind == "stationary" for case in maximum.cases) <= 1
        return maximum.continuous and weakly_true and one_formula and not ordered


def next_stage(link: Link, earlier: tuple[Link, ...]) -> Stage:
    """A maximiser that needs other parameters is substituted. Once those are settled, it is a known number too."""
    section, maximum, stage = link.section, link.maximum, link.section.stage
    others = tuple(section.others)
    constraints = (*section.left, *(gap for gap in section.feasible if depends_on(gap, others)))
    facts = stage.facts.assuming(*maximum.conditions, *constraints)
    if link.needs:
        constraints = tuple(relation.xreplace({link.parameter: maximum.formula}) for relation in constraints)
        objective = without_constants(_profiled(link, facts), others)
        return Stage(stage.problem, objective, others, constraints, facts, stage.settled)
    settled, objective = [*stage.settled, link.parameter], stage.objective
    for waiting in [each for each in earlier[::-1] if each.parameter not in settled]:
        if not waiting.needs <= set(settled):
            break
        settled.append(waiting.parameter)
        objective = waiting.section.stage.objective
    return Stage(stage.problem, without_constants(objective, others), others, constraints, facts, tuple(settled))


def _profiled(link: Link, facts: Facts) -> Expr:
    """The objective with the formula in place of the parameter. Sums of squares are kept whole."""
    name, formula, others = link.parameter, link.maximum.formula, link.section.others
    assert formula is not None
    objective = link.section.stage.objective
    if not link.is_location:
        objective = as_means(split_totals(objective, [name]), [node.term for node in formula.atoms(Mean)])
        if any(isinstance(node.term, log) and depends_on(node, others) for node in formula.atoms(Total)):
            objective = Add(*(join_log_totals(term, facts) for term in Add.make_args(gather(objective, [name]))))
    terms = []
    for term in Add.make_args(objective):
        term = facts.tidy(term.xreplace({name: formula}))
        fresh = {node: node.args[0] for node in term.atoms(log) - objective.atoms(log)}
        term = term.xreplace(
            {
                node: log_of(cancel(of) if any(factor.is_Add for factor in Mul.make_args(of)) else of, facts)
                for node, of in fresh.items()
            }
        )
        moved = [node for node in term.atoms(Total) if depends_on(node, others)]
        term = term.xreplace({node: total(_regrouped(node.term, others), node.size) for node in moved})
        terms.append(distribute(term) if term.has(log) else simplest(term))
    return _without_cancelling(Add(*terms), others)


def _without_cancelling(profile: Expr, parameters: list[Symbol]) -> Expr:
    """a/(a + bρ) + bρ/(a + bρ) is a constant, though each term holds ρ."""
    moving = (term for term in Add.make_args(profile) if depends_on(term, parameters))
    fractions = Add(*(term for term in moving if not term.has(log) and term.as_numer_denom()[1].is_Add))
    is_constant = fractions.is_Add and not depends_on(cancel(fractions), parameters)
    return profile - fractions if is_constant else profile


def _regrouped(term: Expr, parameters: list[Symbol]) -> Expr:
    """(yᵢ − ȳ + b x̄ − b xᵢ)² as (yᵢ − ȳ − b(xᵢ − x̄))²."""

    def regrouped(bracket: Expr) -> Expr:
        return Add(*(times(statistic, weight) for statistic, weight in separate(bracket, parameters).items()))

    squares = (factor.base for factor in Mul.make_args(term) if factor.is_Pow and factor.base.is_Add)
    return term.xreplace({bracket: min(regrouped(bracket), bracket, key=length) for bracket in squares})
