"""A model as a source of repeated samples, with its covariates held fixed."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from sympy import Add, Basic, Dummy, Expr, Mul, S, Symbol, Tuple, oo, ordered

from derive.algebra.arrays import hat
from derive.algebra.facts import Facts
from derive.algebra.monotone import isolate
from derive.algebra.rational import TooLarge, cancel, simplest
from derive.algebra.restating import restated, unused
from derive.algebra.shapes import as_means, length, upright
from derive.algebra.totals import centred, raw_totals, split_factors
from derive.domains import REALS, Domain, closed
from derive.expressions import Entry, Indicator, Mean, Statistic, Subsample, Total, VectorColumn, ungroup, varies
from derive.integrals import support
from derive.integrals.terms import factored, polynomial, reduced
from derive.model import Censored, Law, Statement, Typed
from derive.solution import Iterate, Problem, Solution, Step
from derive.solver.narration.parts import in_entries

LONGEST_PLAIN_SUM = 4  # terms


@dataclass(frozen=True)
class SamplingLaw:
    """`name`, which stands for `statistic`, has `law` over repeated samples."""

    name: Symbol
    statistic: Expr
    law: Law
    steps: tuple[Step, ...] = ()
    distribution: Expr | None = None  # P(statistic ≤ name), where the law was found from that

    @property
    def statement(self) -> Statement:
        return Statement(self.name, self.law)


@dataclass(frozen=True)
class LinearForm:
    """`constant` plus, for each sample size, the sum of one of the `rows` over that sample."""

    constant: Expr
    rows: Mapping[Expr, Expr] = field(default_factory=dict)


class Population:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.problem, self.model = solution, solution.problem, solution.problem.model
        self.random = tuple(statement.subject for statement in self.model.observations)
        self.sizes = tuple(sample.size for sample in self.model.samples)
        problem, domains = self.problem, self.problem.domains
        inside = {name: _range_with_a_support(problem, name) for name in problem.parameters if name in domains}
        inside |= dict.fromkeys(self.model.single_columns.values(), closed(1, 1, integer=True))
        fixed = [each for each in (*problem.checks, *problem.constraints) if not self.is_random(each)]
        self.facts = Facts({**domains, **inside}, fixed, {*self.model.label_counts.values()})

    @property
    def is_specified(self) -> bool:
        """Whether the statements give the law of each row that is seen. They do not say how censoring comes about."""
        is_censored = any(isinstance(each.law, Censored) for each in self.model.observations)
        return not (self.model.latent or self.model.dependence or is_censored)

    def is_random(self, expression: Basic) -> bool:
        return expression.has(*self.random)

    def name(self, *wishes: str) -> Symbol:
        return unused(self.model, *wishes)

    def statistic_name(self, sizes: Collection[Expr], *wishes: str) -> Symbol:
        """With the subscript of its sample, if it is of one among several."""
        own = [sample for sample in self.model.samples if [sample.size] == [*sizes] and len(self.sizes) > 1]
        return self.name(*(f"{wish}_{own[0].columns[0].name}" if own else wish for wish in wishes))

    def statements(self, size: Expr) -> tuple[Statement, ...]:
        """Those of a sample, or of the rows of one label."""
        if isinstance(size, Subsample):
            return restated(self.statements(size.size), dict([size.term.args]))
        return next(sample.statements for sample in self.model.samples if sample.size == size)

    def statement(self, size: Expr) -> Statement | None:
        """The law of each row, if a row is one random number."""
        first, *others = self.statements(size)
        return None if others or isinstance(first.subject, VectorColumn) else first

    def facts_in_a_row(self, statement: Statement) -> Facts:
        return self.facts.within({statement.subject: support(statement.law).interior})

    def estimator(self, function: Expr) -> Expr:
        """A function of the parameters, at their estimates."""
        formulas: dict[Basic, Basic] = {}
        for name in self.problem.parameters:
            formula = ungroup(self.solution.estimates.get(name.name, hat(name)))
            generic = in_entries(self.problem, name, formula)[0].atoms(Entry)
            picks = (pick for pick in function.atoms(Entry) if pick.array == name)
            formulas |= {pick: formula.xreplace({each.index: pick.index}) for pick in picks for each in generic}
            formulas |= {name: formula} if formula.is_Matrix == name.is_Matrix else {}
        return self.facts.tidy(function.xreplace(formulas))

    def is_explicit(self, function: Basic) -> bool:
        """Whether the estimate of a function of the parameters is a formula in the data alone."""
        hats = [hat(name) for name in self.problem.parameters]
        is_by_em = any(isinstance(update, Iterate) for update in self.solution.all_updates())
        return not is_by_em and not self.estimator(function).has(*self.problem.parameters, *hats)

    def statistics(self, expression: Basic) -> list[Basic]:
        """The largest random parts that are no mere arithmetic on others."""
        if not self.is_random(expression):
            return []
        if not (expression.is_Add or expression.is_Mul or expression.is_Pow or expression.is_Function):
            return [expression]
        return list(ordered({node for part in expression.args for node in self.statistics(part)}))

    def opened(self, expression: Expr) -> Expr:
        """With each random sum multiplied out, and the counts of a table's outcomes adding up to the size."""
        fixed = {node: Dummy(real=True) for node in expression.atoms(Statistic) if not self.is_random(node)}
        expression = raw_totals(expression.xreplace(fixed)).xreplace({name: node for node, name in fixed.items()})
        for sample in self.model.samples:
            for statement in sample.statements:
                expression = _in_fewest_counts(expression, statement, sample.size)
        return expression

    def is_plain_sum(self, node: Basic) -> bool:
        """Whether it adds up one independent term for each row."""
        if type(node) not in (Total, Mean, Subsample):
            return False
        return not any(map(self.is_random, Tuple(node.term, node.size).atoms(Statistic)))

    def linear_form(self, expression: Expr) -> LinearForm | None:
        """If the expression is linear in sums over the rows."""
        nodes = self.statistics(expression)
        is_plain = all(self.is_plain_sum(node) and not _holds_a_constant(node.term) for node in nodes)
        if not is_plain or expression.has(Indicator):
            expression = self.opened(expression)
        sums = {node: Dummy(real=True) for node in self.statistics(expression)}
        if not all(map(self.is_plain_sum, sums)):
            return None
        named, rows = expression.xreplace(sums), dict[Expr, Expr]()
        for node, name in sums.items():
            if (weight := self.neat(named.diff(name))).has(*sums.values()):
                return None
            share = weight / node.size if isinstance(node, Mean) else weight
            rows[node.size] = rows.get(node.size, S.Zero) + share * node.term
        constant = self.neat(named.xreplace(dict.fromkeys(sums.values(), S.Zero)))
        return LinearForm(constant, {size: self.neat(term) if term.is_Add else term for size, term in rows.items()})

    def neat(self, expression: Expr, facts: Facts | None = None) -> Expr:
        """The shortest of a few equal forms, which include sums taken about their means."""
        facts = facts or self.facts
        forms = [expression]
        with suppress(TooLarge):
            forms = [shortest := reduced(expression, facts), expression]
            forms.append(_by_powers_of(self.sizes, shortest, facts))
            if expression.has(Total, Mean) and not expression.has(Subsample):
                raw = cancel(raw_totals(expression))
                top, bottom = raw.as_numer_denom()
                opened = [centred(raw), top / centred(bottom)]
                forms += [factored(form, facts) for form in dict.fromkeys([*map(as_means, [*opened, raw]), raw])]
        return min((upright(form, facts) for form in forms), key=_length_on_the_page)


def _holds_a_constant(term: Expr) -> bool:
    """Whether a row's term is a multiple of a sum with an addend that is the same in every row."""
    return not all(map(varies, Add.make_args(split_factors(term, varies)[0])))


def _range_with_a_support(problem: Problem, name: Basic) -> Domain:
    """The inside of a parameter's range, where no support is empty: 0 < x < θ makes θ positive."""
    domain = problem.domains[name].interior
    for statement in problem.model.observations:
        ends = support(statement.law) if isinstance(statement.law, Typed) else REALS
        width = ends.upper - ends.lower
        if domain == REALS and not ends.discrete and width.free_symbols == {name} and not width.has(oo):
            bound = isolate(width > 0, name, Facts({}))
            if bound:
                return Domain(lower=bound.value) if bound.side < 0 else Domain(upper=bound.value)
    return domain


def _in_fewest_counts(expression: Expr, statement: Statement, size: Expr) -> Expr:
    """Without the count of the first outcome; and in Σxᵢ alone, if the counts enter only through that."""
    x, outcomes = statement.subject, support(statement.law).outcomes
    counts = [Total(Indicator(x, outcome), size) for outcome in outcomes]
    expression = expression.xreplace({Subsample(*count.args): count for count in counts})
    if not expression.has(*counts):
        return expression
    expression = expression.xreplace({counts[0]: size - Add(*counts[1:])})
    if len(outcomes) < 2 or not all(outcome.is_number for outcome in outcomes):
        return expression
    others = Add(*((outcome - outcomes[0]) * count for outcome, count in zip(outcomes[2:], counts[2:], strict=True)))
    second = (Total(x, size) - size * outcomes[0] - others) / (outcomes[1] - outcomes[0])
    in_values = simplest(expression.xreplace({counts[1]: second}))
    return expression if in_values.has(*counts) else in_values


def _by_powers_of(sizes: Collection[Expr], fraction: Expr, facts: Facts) -> Expr:
    """With each long bracket as a polynomial in the sample's size, whose coefficients are factorised."""

    def collected(bracket: Expr) -> Expr:
        size = next((each for each in sizes if bracket.has(each)), None)
        is_long = len(bracket.args) > LONGEST_PLAIN_SUM
        if size is None or not is_long or not (coefficients := polynomial(bracket, size, facts)):
            return bracket
        return Add(*(factored(each, facts) * size**power for power, each in enumerate(coefficients)))

    return Mul(*(collected(factor) if factor.is_Add else factor for factor in Mul.make_args(fraction)))


def _length_on_the_page(expression: Expr) -> int:
    """A sum of squares about the mean is read as one symbol."""
    squares = (node for node in expression.atoms(Total) if _is_centred_square(node))
    return length(expression.xreplace({node: Dummy() for node in squares}))


def _is_centred_square(node: Total) -> bool:
    return any(node.term == (mean.term - mean) ** 2 for mean in node.term.atoms(Mean))
