"""The law of a function of one observation, of a sum, and of an extreme."""

from collections.abc import Mapping
from dataclasses import replace

from sympy import Abs, Add, Dummy, Expr, Integral, Mul, Pow, S, Sum, Symbol, exp, log, nan, oo, ordered, zoo

from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log, log_of
from derive.algebra.monotone import linear_in, undo
from derive.algebra.rational import simplest, vanishes
from derive.algebra.shapes import join_log_totals
from derive.algebra.totals import total
from derive.domains import POSITIVE, Domain
from derive.expressions import (
    Column,
    DerivativeOf,
    Greatest,
    Group,
    Least,
    Ordered,
    Product,
    Quantity,
    Statistic,
    Total,
    symbol,
    varies,
)
from derive.expressions.single import One
from derive.integrals import cdf, density, support, survival
from derive.integrals.antiderivatives import Limits
from derive.integrals.generating import BELOW_ZERO, cumulant_function, generating_function, match_cumulants
from derive.integrals.kernels import match_kernel
from derive.integrals.rules import unevaluated
from derive.integrals.terms import exp_of, reduced, terms_in
from derive.model import Law, Named, Statement, Typed
from derive.printer import Applied, InOrder, Within
from derive.sampling.narration import chain, said
from derive.sampling.population import Population, SamplingLaw
from derive.solution import Line, Step


def recognised(formula: Expr, variable: Symbol, domain: Domain, facts: Facts) -> Law:
    """The law with this density: by name, where the catalogue has it."""
    inside = facts.within({variable: domain.interior})
    match = match_kernel(log_of(formula, inside), variable, domain, facts)
    return match.law if match else Typed(variable, formula, domain)


def gamma_law(shape: Expr, rate: Expr, facts: Facts) -> Law:
    """The law with the kernel tᵏ⁻¹·exp(−rt), which sums of squares and of waiting times have."""
    t, k, r = (Dummy(real=True) for _ in range(3))
    law = recognised(t ** (k - 1) * exp(-r * t), t, POSITIVE, facts.within({k: POSITIVE, r: POSITIVE}))
    assert isinstance(law, Named)
    return replace(law, arguments={key: value.xreplace({k: shape, r: rate}) for key, value in law.arguments.items()})


def gamma_kernel(law: Law, facts: Facts) -> tuple[Expr, Expr] | None:
    """The shape k and the rate r of a law with that kernel."""
    t = Dummy(real=True)
    if not isinstance(law, Named) or support(law).interior != POSITIVE:
        return None
    facts = facts.within({t: POSITIVE})
    terms = terms_in(log_of(density(law, t), facts), t, facts)
    if t not in terms or not terms.keys() <= {S.One, t, log(t)}:
        return None
    return simplest(terms.get(log(t), S.Zero) + 1), simplest(-terms[t])


def law_of_term(population: Population, term: Expr, statement: Statement) -> SamplingLaw | None:
    """The law of ±(g(x) − c) by a change of variable, with c an end of the range of g, so that it starts at 0."""
    x, domain, facts = statement.subject, support(statement.law), population.facts_in_a_row(statement)
    name = population.name("y", "u", "v")
    if domain.discrete:
        start = domain.lower if term == x and domain.lower.is_finite else S.Zero
        return SamplingLaw(x, term - start, statement.law)
    if (image := _image(term, x, domain, facts)) is None:
        return None
    lower, upper = image
    start, way = (lower, 1) if lower != -oo else (upper, -1) if upper != oo else (S.Zero, 1)
    return changed(population, way * (term - start), statement, name)


def changed(population: Population, term: Expr, statement: Statement, y: Symbol) -> SamplingLaw | None:
    """f_Y(y) = Σ f(x(y))·|dx/dy|, over the one or two values of x that give y."""
    x, law, facts = statement.subject, statement.law, population.facts_in_a_row(statement)
    if term == x:
        return SamplingLaw(x, x, law)
    if (image := _image(term, x, support(law), facts)) is None:
        return None
    domain = Domain(*image)
    facts = facts.within({y: domain})
    if not (inverses := _inverses(term, x, support(law), y, facts)):
        return None
    slope = facts.tidy(Abs(reduced(inverses[0].diff(y), facts)))
    heights = Add(*(facts.tidy(expand_log(density(law, inverse, facts), facts)) for inverse in inverses))
    formula = reduced(exp_of(expand_log(log_of(reduced(heights, facts) * slope, facts), facts)), facts)
    row, found = Column(y.name), recognised(formula, y, domain, facts)
    shown = _joined_logs(term, facts)
    values = {"definition": Line(row, shown), "inverses": tuple(Line(symbol(x.name), each) for each in inverses)}
    lines = chain(Applied("f", y), InOrder(((heights, slope),)) if slope != 1 and heights != 1 else None, formula)
    steps = [said("law.change", *lines, name=row, range=Within(y, domain), is_folded=len(inverses) > 1, **values)]
    steps += [said("law.is_named", statement=Statement(row, found))] if isinstance(found, Named) else []
    return SamplingLaw(row, shown, found, tuple(steps))


def _joined_logs(term: Expr, facts: Facts) -> Expr:
    """log x − log m as log(x/m)."""
    size = Dummy()
    sign, joined = join_log_totals(total(term, size), facts).as_coeff_Mul()
    return sign * joined.term if isinstance(joined, Total) else term


def _centre(term: Expr, x: Symbol, domain: Domain) -> Expr | None:
    """The point about which both the term and the range are symmetric."""
    for node in ordered(term.atoms(Abs, Pow)):
        is_even = isinstance(node, Abs) or node.exp.is_even
        if is_even and (line := linear_in(node.args[0], x)) and line[0] != 0:
            centre = simplest(-line[1] / line[0])
            is_line = (domain.lower, domain.upper) == (-oo, oo)
            is_middle = is_line or vanishes(domain.lower + domain.upper - 2 * centre)
            u = Dummy(real=True)
            if is_middle and vanishes(term.xreplace({x: centre + u}) - term.xreplace({x: centre - u})):
                return centre
    return None


def _one_side(term: Expr, x: Symbol, domain: Domain, facts: Facts) -> tuple[Expr, Domain, Facts]:
    """A symmetric term as a function of the distance from its centre, and any other as it is."""
    if (centre := _centre(term, x, domain)) is None:
        return term, domain, facts
    half = Domain(S.Zero, domain.upper - centre)
    facts = facts.within({x: half})
    return facts.tidy(term.xreplace({x: centre + x})), half, facts


def _image(term: Expr, x: Symbol, domain: Domain, facts: Facts) -> tuple[Expr, Expr] | None:
    term, domain, facts = _one_side(term, x, domain, facts)
    if (solved := undo(term, Dummy(real=True), x, facts, attained=True)) is None:
        return None
    limits = Limits(x, facts)
    lower, upper = [limits.at(term, end) for end in (domain.lower, domain.upper)][:: solved[1]]
    return None if limits.assumed or lower.has(nan, zoo) or upper.has(nan, zoo) else (simplest(lower), simplest(upper))


def _inverses(term: Expr, x: Symbol, domain: Domain, y: Symbol, facts: Facts) -> list[Expr]:
    side, _, facts = _one_side(term, x, domain, facts)
    if (solved := undo(side, y, x, facts, attained=True)) is None:
        return []
    inverse = solved[0].replace(exp, exp_of)
    return [inverse] if (centre := _centre(term, x, domain)) is None else [centre + inverse, centre - inverse]


def law_of_sum(population: Population, rows: Mapping[Expr, Expr]) -> SamplingLaw | None:
    """Generating functions of independent terms multiply. Each term is first moved and turned to start at 0."""
    s, name, facts = population.name("s", "r", "u"), population.statistic_name(rows, "T", "S"), population.facts
    steps, sums, factors, cumulants, ranges = list[Step](), [], [], [], []
    for size, term in rows.items():
        if (share := _share(population, term, size, s)) is None:
            return None
        row, generating, working = share
        steps += [*row.steps, working]
        sums.append(total(row.statistic, size, whole=bool(row.steps)))
        factors.append(Product(generating, size) if varies(generating) else Group(generating) ** size)
        cumulants.append(total(cumulant_function(generating, s, facts), size))
        ranges.append(support(row.law))
    lower, upper = -oo if ranges[0].lower == -oo else S.Zero, oo if ranges[0].upper == oo else Dummy(finite=True)
    domain = Domain(lower, upper, integer=ranges[0].discrete)
    if (law := match_cumulants(Add(*cumulants), s, domain, facts.assuming(*(size > 0 for size in rows)))) is None:
        return None
    found = SamplingLaw(name, Add(*sums), law)
    if [type(size) for size in rows] == [One]:
        named = said("law.single", definition=Line(name, found.statistic), statement=found.statement, recalls=found)
        return replace(found, steps=(*steps[:-1], named))
    line = Line(Quantity("mean", exp(s * name)), Mul(*factors))
    steps.append(said("law.sum", line, definition=Line(name, found.statistic), near=Within(s, BELOW_ZERO)))
    return replace(found, steps=(*steps, said("law.generated", statement=found.statement, recalls=found)))


def _share(population: Population, term: Expr, size: Expr, s: Symbol) -> tuple[SamplingLaw, Expr, Step] | None:
    """One row's term with its law, its generating function, and the step to that."""
    if (statement := population.statement(size)) is None:
        return None
    row = law_of_term(population, term, statement)
    if row is None and linear_in(term, statement.subject):  # a weight of either sign needs no change of variable
        row = SamplingLaw(statement.subject, term, statement.law)
    if row is None:
        return None
    value = row.name if row.steps else row.statistic
    if (generating := generating_function(value, row.name, row.law, s, population.facts)) is None:
        return None
    working = written_out(exp(s * value), Statement(row.name, row.law), population.facts)
    lines = chain(Quantity("mean", exp(s * value)), working, generating)
    return row, generating, said("law.generating", *lines, term=value, near=Within(s, BELOW_ZERO))


def written_out(function: Expr, statement: Statement, facts: Facts) -> Integral | Sum | None:
    """An expectation as the integral or sum that defines it; None for a table, whose sum is plain to see."""
    domain, variable = support(statement.law), symbol(statement.subject.name.lower())
    formula = density(statement.law, statement.subject, facts)
    if domain.outcomes or formula.has(variable) != (variable == statement.subject):
        return None
    integrand = Ordered(function, facts.tidy(formula)).xreplace({statement.subject: variable})
    return unevaluated(integrand, variable, domain)


def law_of_extreme(population: Population, extreme: Statistic) -> SamplingLaw | None:
    """The largest is below t only if all are, and the smallest is above t only if all are."""
    statement, n, is_largest = population.statement(extreme.size), extreme.size, isinstance(extreme, Greatest)
    if statement is None or (support(statement.law).discrete and extreme.term != statement.subject):
        return None
    if (row := changed(population, extreme.term, statement, population.name("y", "u", "v"))) is None:
        return None
    name = population.statistic_name([n], "M" if is_largest else "W", "V")
    t, domain = population.name("t", "u", "v"), support(row.law)
    facts = population.facts.within({t: domain.interior})
    one = reduced((cdf if is_largest else survival)(row.law, t, facts), facts)
    if varies(one) or one.has(Integral, Sum):
        return None
    every = exp_of(n * log_of(one, facts))
    formula, working = _extreme_density(one, n, t, row.law, is_largest, facts)
    distribution = (every if is_largest else 1 - every).subs(t, name)
    found = SamplingLaw(name, extreme, Typed(t, formula, domain), distribution=distribution)
    events = [Applied("P", value <= t if is_largest else value > t) for value in (row.name, name)]
    values = {"definition": Line(name, extreme), "range": Within(t, domain), "is_largest": is_largest}
    tail = said("law.extreme", Line(events[0], one), *chain(events[1], Group(one) ** n), **values)
    lines = chain(Applied("f", t), working, formula)
    last = said("law.extreme_density", *lines, is_discrete=domain.discrete, recalls=found, name=name, **values)
    return replace(found, steps=(*row.steps, tail, last))


def _extreme_density(one: Expr, n: Expr, t: Symbol, law: Law, is_largest: bool, facts: Facts) -> tuple[Expr, Expr]:
    """The density from one observation's tail, and the expression that it is worked out from."""
    way = 1 if is_largest else -1
    if support(law).discrete:
        difference = way * (one**n - one.xreplace({t: t - 1}) ** n)
        return difference, difference
    formula = reduced(n * exp_of((n - 1) * log_of(one, facts)) * density(law, t, facts), facts)
    return formula, way * DerivativeOf(Group(one) ** n, t)


def law_of_excesses(population: Population, term: Expr, extreme: Statistic) -> SamplingLaw | None:
    """Σ[g(xᵢ) − min g(x)] where g(x) is exponential. Having no memory, the n − 1 excesses are exponential again."""
    statement, n, x = population.statement(extreme.size), extreme.size, extreme.term
    row = statement and x == statement.subject and law_of_term(population, term, statement)
    if not row or support(row.law).discrete or support(row.law).upper != oo:
        return None
    facts = population.facts.within({row.name: POSITIVE})
    rate = simplest(-log_of(density(row.law, row.name, facts), facts).diff(row.name))
    inward = row.statistic.diff(x).xreplace({x: extreme}) * (1 if isinstance(extreme, Least) else -1)
    if varies(rate) or not facts.is_positive(inward):
        return None
    of_data = Facts.of(population.problem)
    excess = simplest(expand_log(row.statistic - row.statistic.xreplace({x: extreme}), of_data))
    statistic = Total(_joined_logs(excess, of_data), n)
    found = SamplingLaw(population.statistic_name([n], "T", "S"), statistic, gamma_law(n - 1, rate, population.facts))
    values = {"definition": Line(found.name, statistic), "extreme": extreme, "count": n - 1, "term": row.name}
    return replace(found, steps=(*row.steps, said("law.excesses", statement=found.statement, recalls=found, **values)))
