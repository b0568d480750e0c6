"""The steps that each strategy shows."""

from dataclasses import replace

from sympy import Add, Basic, Expr, Ge, Le, Max, Min, Mul, S, atan2, cos, sin, true
from sympy.logic.boolalg import Boolean

from derive.algebra.factors import factorise
from derive.algebra.facts import Facts
from derive.algebra.shapes import (
    common_factor,
    gather,
    is_negated,
    join_log_totals,
    length,
    neat,
    polish,
    times,
    upright,
)
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import CONST, DerivativeOf, Group, Median, Quantity, Statistic, Total, ungroup
from derive.solution import Case, Line, Step
from derive.solver.scalar.cases import for_the_mean
from derive.solver.scalar.crossing import Crossing
from derive.solver.scalar.section import Limit, Section, differentiate


def chain_of(left: Basic, *forms: Basic) -> list[Line]:
    """left = first = second…, without repeats."""
    return [Line(None if place else left, form) for place, form in enumerate(dict.fromkeys(forms))]


def _step(section: Section, heading: str, reason: str, *lines: Line, **values: object) -> Step:
    shown = section.stage.shown
    lines = tuple(
        replace(line, left=None if line.left is None else shown(line.left), right=shown(line.right)) for line in lines
    )
    values = {key: shown(value) if isinstance(value, Basic) else value for key, value in values.items()}
    names = {"heading": section.unit, "parameter": section.unit, "estimate": _hat(section, section.unit)}
    return Step(heading if len(section.stage.problem.parameters) == 1 else "for", reason, lines, names | values)


def _hat(section: Section, expression: Basic) -> Basic:
    return section.stage.shown(expression, section.parameter)


def _answer(section: Section, value: Expr) -> Line:
    """σ̂² = …, where σ² is the unit."""
    return Line(_hat(section, section.unit), section.unit.xreplace({section.parameter: value}))


def _derivative(section: Section, order: int = 1) -> DerivativeOf:
    return DerivativeOf(section.stage.quantity, *[section.unit] * order)


def level(section: Section, case: Case) -> tuple[Step, ...]:
    if not case.exists:
        return ()
    reason, ends = "edge.integers" if section.integer else "edge.midpoint", (section.lower.value, section.upper.value)
    return (_step(section, "extreme", reason, _answer(section, case.value), lower=ends[0], upper=ends[1]),)


def edge(section: Section, limit: Limit) -> tuple[Step, ...]:
    if limit.closed is None:
        return ()
    trend, end = ("rising", "largest") if limit.side > 0 else ("falling", "smallest")
    derivative = (
        Line(_derivative(section), _shown_derivative(section)),
        Line(None, S.Zero, ">" if limit.side > 0 else "<"),
    )
    steps = [_step(section, "extreme", f"edge.{trend}{'_integer' * section.integer}", *derivative)]
    if limit.closed.has(Statistic):
        bound = (Le if limit.side > 0 else Ge)(section.parameter, limit.closed, evaluate=False)
        steps.append(_step(section, "extreme", "edge.bound", bound=bound))
    return (*steps, _step(section, "extreme", f"edge.{end}", _answer(section, limit.closed)))


def root(crossing: Crossing, u_root: Expr, value: Expr, formula: Expr, when: Boolean) -> tuple[Step, ...]:
    section = crossing.section
    derivatives, product = [_shown_derivative(section)], _as_product(crossing)
    if crossing.scale.is_Rational and crossing.scale.q > 1 and derivatives[0].is_Add:
        derivatives = [product]  # numbers go over one denominator at once
    elif 3 * length(product) < 2 * length(derivatives[0]):
        derivatives.append(product)
    steps = [_differentiating(section, derivatives), *_solving(crossing, ungroup(derivatives[-1]), u_root)]
    if crossing.u != section.unit:
        steps.append(_step(section, "stationary", "root.undo", _answer(section, value), function=crossing.u))
    when = when if formula == value else for_the_mean(when, polish(value, section.stage.facts), section.stage.facts)
    return (*steps, *_why_greatest(crossing, when, derivatives[-1]), *_clamping(section, value, formula))


def _clamping(section: Section, value: Expr, formula: Expr) -> list[Step]:
    return [] if formula == value else [_step(section, "maximum", "root.clamp", _answer(section, formula))]


def _shown_derivative(section: Section) -> Expr:
    return neat(section.located(join_log_totals(section.derivative, section.inside)), section.parameter)


def _differentiating(section: Section, derivatives: list[Expr]) -> Step:
    lines = chain_of(_derivative(section), _term_by_term(section), *derivatives)
    fixed = tuple(section.stage.problem.units[name] for name in section.others)
    return _step(section, "stationary", "root.partial" if fixed else "root.differentiate", *lines, fixed=fixed)


def _term_by_term(section: Section) -> Expr:
    """The derivative of −(θ − 180)²/3200 keeps its bracket, over which SymPy would spread the number."""
    name, kept, rest = section.parameter, [], []
    for term in Add.make_args(section.objective):
        number, square = term.as_coeff_Mul()
        is_square = square.is_Pow and square.exp == 2 and square.base.is_Add and square.base.diff(name).is_Number
        if is_square and section.unit == name:
            kept.append(2 * number * square.base.diff(name) * Group(square.base))
        else:
            rest.append(term)
    return neat(gather(differentiate(Add(*rest), section.unit, whole=True), [name]), name) + Add(*kept)


def _solving(crossing: Crossing, derivative: Expr, u_root: Expr) -> list[Step]:
    section, u = crossing.section, _hat(crossing.section, crossing.u)
    multiplier, terms = _cleared(section, derivative)
    first = Line(*(_hat(section, side) for side in _two_sides(terms)))
    opening = _setting_to_zero(section, first, multiplier)
    constant, *rest = _without_common_factor([section.located(part) for part in crossing.coefficients], section.inside)
    if len(rest) == 2:
        equation = Line(_polynomial([-constant, -rest[0], -rest[1]], u, section.inside), S.Zero)
        quadratic = _step(section, "stationary", "root.quadratic", equation, unknown=u)
        return [opening, quadratic, _step(section, "stationary", "root.choose", Line(u, u_root))]
    if {first.left, first.right} == {u, section.stage.shown(u_root)}:
        return [replace(opening, lines=(Line(u, section.stage.shown(u_root)),))]
    collected, quotient = Line(times(-rest[0], u), constant), constant / -rest[0]
    # Σxᵢ/n is shown on the way to x̄, but a quotient whose factor has been divided out already is not.
    lines = chain_of(u, *([quotient] if quotient.has(Total) and not u_root.has(Total) else []), u_root)
    if rest[0].is_Add and {first.left, first.right} != {_hat(section, collected.left), _hat(section, constant)}:
        lines.insert(0, collected)
    return [opening, _step(section, "stationary", "root.linear", *lines, unknown=u)]


def _without_common_factor(coefficients: list[Expr], facts: Facts) -> list[Expr]:
    """Writing sums as means may leave n in every term, and the line before has divided by it."""
    common, _ = common_factor([term for part in coefficients for term in Add.make_args(part)])
    if common.is_number or not facts.is_positive(common):
        return coefficients
    return [Add(*(term / common for term in Add.make_args(part))) for part in coefficients]


def _setting_to_zero(section: Section, equation: Line, multiplier: Expr) -> Step:
    if multiplier == 1:
        return _step(section, "stationary", "root.zero", equation)
    top, bottom = multiplier.as_numer_denom()
    reason, factor = ("root.divided", bottom) if top == 1 else ("root.cleared", multiplier)
    return _step(section, "stationary", reason, equation, factor=factor, is_number=factor.is_number)


def _polynomial(coefficients: list[Expr], u: Expr, facts: Facts) -> Expr:
    return Add(coefficients[0], *(upright(part * u**k, facts) for k, part in enumerate(coefficients[1:], start=1)))


def _cleared(section: Section, derivative: Expr) -> tuple[Expr, list[Expr]]:
    """A positive multiplier that rids the derivative of denominators and common factors, and the terms it leaves."""
    name, facts = section.parameter, section.inside
    bracket, outside = split_factors(derivative, lambda factor: factor.is_Add and depends_on(factor, [name]))
    terms = [term * outside for term in bracket.args] if bracket.is_Add and outside != 1 else Add.make_args(derivative)
    powers: dict[Expr, Expr] = {}
    for factor in (factor for term in terms for factor in Mul.make_args(term)):
        base, power = factor.as_base_exp()
        if depends_on(base, [name]) and facts.is_negative(power):
            known = powers.get(base, S.Zero)
            powers[base] = known if facts.is_nonnegative(known + power) else -power
    multiplier = Mul(*(base**power for base, power in powers.items()))
    common, cleared = common_factor([neat(Mul(term, multiplier), name) for term in terms])
    if len(terms) == 1 or not facts.is_positive(multiplier / common):
        return S.One, list(Add.make_args(derivative))
    return neat(multiplier / common, name), cleared


def _two_sides(terms: list[Expr]) -> tuple[Expr, Expr]:
    negative = [term for term in terms if is_negated(term)]
    if len(negative) == len(terms):
        return -Add(*terms), S.Zero
    return Add(*(term for term in terms if term not in negative)), Add(*(-term for term in negative))


def _why_greatest(crossing: Crossing, when: Boolean, last_shown: Expr) -> list[Step]:
    section, name, proviso = crossing.section, crossing.section.parameter, "" if when is true else "_if"
    curvature = neat(gather(differentiate(section.derivative, section.unit), [name]), name)
    if length(curvature) <= 2 * length(section.derivative) + 2 and _all_negative(curvature, section, when):
        lines = Line(_derivative(section, 2), section.located(curvature)), Line(None, S.Zero, "<")
        if proviso and _all_negative(curvature, section, true):
            proviso = "_inside_if"  # the condition only keeps the root inside the range
        return [_step(section, "maximum", "root.concave" + proviso, *lines, when=when)]
    product = _as_product(crossing)
    is_new = product != last_shown and crossing.scale != 1
    return [
        *[_step(section, "maximum", "root.factor", Line(_derivative(section), product))] * is_new,
        _step(section, "maximum", "root.sign" + proviso, factor=_signed_factor(crossing), when=when, is_new=is_new),
    ]


def _signed_factor(crossing: Crossing) -> Expr:
    return crossing.section.located(_polynomial(list(crossing.coefficients), crossing.u, crossing.section.inside))


def _as_product(crossing: Crossing) -> Expr:
    number, factors = factorise(crossing.scale)
    scale = upright(Mul(number, *(base**power for base, power in factors.items())), crossing.section.inside)
    return neat(scale, crossing.section.parameter) * Group(_signed_factor(crossing))


def _all_negative(curvature: Expr, section: Section, when: Boolean) -> bool:
    """Only a sign that the reader can see, term by term, makes a good argument."""
    facts, terms = section.inside.assuming(when), Add.make_args(curvature)
    return all(map(facts.is_nonpositive, terms)) and facts.is_negative(curvature)


def median(section: Section, summed: Total, middle: Median, formula: Expr) -> tuple[Step, ...]:
    values = {"distance": summed, "point": middle.term, "weight": middle.weight}
    reason = "corner.median" if middle.weight == 1 else "corner.weighted"
    return _step(section, "extreme", reason, _answer(section, middle), **values), *_clamping(section, middle, formula)


def threshold(
    section: Section, kink: Expr, derivatives: list[Expr], roots: list[Expr], formula: Expr
) -> tuple[Step, ...]:
    right, left = (section.located(gather(derivative, [section.parameter])) for derivative in derivatives)
    corner = Line(section.parameter, kink)
    return (
        _step(
            section, "stationary", "corner.sides", kink=corner, above=roots[0], below=roots[1], right=right, left=left
        ),
        _step(section, "maximum", "corner.threshold", _answer(section, formula)),
    )


def neighbours(section: Section, ratio: Expr, turn: Expr, formula: Expr, when: Boolean) -> tuple[Step, ...]:
    name, logarithm = section.parameter, section.stage.quantity
    now = Quantity("posterior" if section.stage.problem.model.priors else "likelihood", *logarithm.at)
    values = {"bound": name <= turn, "when": () if when is true else when, "clamped": isinstance(formula, Max | Min)}
    return (
        _step(section, "extreme", "edge.neighbours", Line(now / now.xreplace({name: name - 1}), ratio)),
        _step(section, "extreme", "edge.last_rise", _answer(section, formula), **values),
    )


def phase(section: Section, common: Expr, a: Expr, b: Expr) -> tuple[Step, ...]:
    name = section.parameter
    wave = common * (a * cos(name) + b * sin(name)) + section.stage.objective - section.objective
    return (
        _step(section, "extreme", "angle.wave", Line(section.stage.quantity, wave + CONST)),
        _step(section, "extreme", "angle.phase", _answer(section, atan2(b, a)), a=a, b=b),
    )
