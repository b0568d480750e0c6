"""The steps that each strategy shows."""

from dataclasses import replace

from sympy import Add, Basic, Expr, Mul, S, atan2, cos, sin, true
from sympy.logic.boolalg import Boolean

from derive.algebra.factors import factorise
from derive.algebra.rational import distribute
from derive.algebra.totals import holds
from derive.expressions import CONST, Group, Median, Slope, Total
from derive.solution import Case, Line, Step
from derive.solver.crossing import Crossing
from derive.solver.section import Limit, Section, differentiate
from derive.solver.shapes import gather, is_negated, length, times, upright


def chain_of(left: Basic, *forms: Basic) -> list[Line]:
    """left = first = second…, without repeats."""
    return [Line(None if place else left, form) for place, form in enumerate(dict.fromkeys(forms))]


def _step(section: Section, heading: str, reason: str, *lines: Line, **values: object) -> Step:
    shown = section.stage.shown
    lines = tuple(
        replace(line, left=None if line.left is None else shown(line.left), right=shown(line.right)) for line in lines
    )
    values = {key: shown(value) if isinstance(value, Basic) else value for key, value in values.items()}
    return Step(heading, reason, lines, {"parameter": section.unit, "estimate": _hat(section, section.unit), **values})


def _hat(section: Section, expression: Basic) -> Basic:
    return section.stage.shown(expression, section.parameter)


def _answer(section: Section, value: Expr) -> Line:
    """σ̂² = …, where σ² is the unit."""
    return Line(_hat(section, section.unit), section.unit.xreplace({section.parameter: value}))


def _derivative(section: Section, order: int = 1) -> Slope:
    return Slope(section.stage.quantity, *[section.unit] * order)


def level(section: Section, case: Case) -> tuple[Step, ...]:
    if not case.exists:
        return ()
    reason, ends = "edge.integers" if section.integer else "edge.midpoint", (section.lower.value, section.upper.value)
    return (_step(section, "extreme", reason, _answer(section, case.value), lower=ends[0], upper=ends[1]),)


def edge(section: Section, limit: Limit) -> tuple[Step, ...]:
    if limit.closed is None:
        return ()
    trend, end, sign = ("rising", "largest", ">") if limit.side > 0 else ("falling", "smallest", "<")
    slope = Line(_derivative(section), section.slope), Line(None, S.Zero, sign)
    return (
        _step(section, "extreme", f"edge.{trend}", *slope),
        _step(section, "extreme", f"edge.{end}", _answer(section, limit.closed)),
    )


def root(crossing: Crossing, u_root: Expr, value: Expr, formula: Expr, when: Boolean) -> tuple[Step, ...]:
    section = crossing.section
    steps = [_differentiating(section), *_solving(crossing, u_root)]
    if crossing.u != section.unit:
        steps.append(_step(section, "stationary", "root.undo", _answer(section, value), function=crossing.u))
    return (*steps, _why_greatest(crossing, when), *_clamping(section, value, formula))


def _clamping(section: Section, value: Expr, formula: Expr) -> list[Step]:
    return [] if formula == value else [_step(section, "maximum", "root.clamp", _answer(section, formula))]


def _differentiating(section: Section) -> Step:
    direct = gather(differentiate(section.objective, section.unit, whole=True), [section.parameter])
    lines = chain_of(_derivative(section), direct, section.located(section.slope))
    fixed = tuple(section.stage.problem.units[name] for name in section.others)
    return _step(section, "stationary", "root.partial" if fixed else "root.differentiate", *lines, fixed=fixed)


def _solving(crossing: Crossing, u_root: Expr) -> list[Step]:
    section, u = crossing.section, _hat(crossing.section, crossing.u)
    multiplier, terms = _cleared(section)
    first = Line(*(_hat(section, side) for side in _two_sides(terms)))
    opening = _step(
        section, "stationary", "root.zero" if multiplier == 1 else "root.cleared", first, multiplier=multiplier
    )
    constant, *rest = (section.located(part) for part in crossing.coefficients)
    if len(rest) == 2:
        equation = Line(_polynomial([-constant, -rest[0], -rest[1]], u), S.Zero)
        quadratic = _step(section, "stationary", "root.quadratic", equation, unknown=u)
        return [opening, quadratic, _step(section, "stationary", "root.choose", Line(u, u_root))]
    collected, quotient = Line(times(-rest[0], u), constant), constant / -rest[0]
    lines = chain_of(u, *([quotient] if length(quotient) > length(u_root) else []), u_root)
    if rest[0].is_Add and {first.left, first.right} != {collected.left, collected.right}:
        lines.insert(0, collected)
    return [opening, _step(section, "stationary", "root.linear", *lines, unknown=u)]


def _polynomial(coefficients: list[Expr], u: Expr) -> Expr:
    return Add(*(times(part, u**power) for power, part in enumerate(coefficients)))


def _cleared(section: Section) -> tuple[Expr, list[Expr]]:
    """The derivative's terms times the least positive multiple of their denominators in the parameter."""
    terms = Add.make_args(section.located(section.slope))
    powers: dict[Expr, Expr] = {}
    for factor in (factor for term in terms for factor in Mul.make_args(term)):
        base, power = factor.as_base_exp()
        if holds(base, [section.parameter]) and section.inside.is_negative(power):
            known = powers.get(base, S.Zero)
            powers[base] = known if section.inside.is_nonnegative(known + power) else -power
    multiplier = Mul(*(base**power for base, power in powers.items()))
    if multiplier == 1 or not section.inside.is_positive(multiplier):
        return S.One, list(terms)
    numbers = {term.as_coeff_Mul(rational=True)[0].q for term in terms}
    multiplier *= numbers.pop() if len(numbers) == 1 else 1
    return multiplier, [_merged_powers(Mul(term, multiplier)) for term in terms]


def _merged_powers(term: Expr) -> Expr:
    return Mul(*(base ** distribute(S(power)) for base, power in term.as_powers_dict().items()))


def _two_sides(terms: list[Expr]) -> tuple[Expr, Expr]:
    negative = [term for term in terms if is_negated(term)]
    if len(negative) == len(terms):
        return -Add(*terms), S.Zero
    return Add(*(term for term in terms if term not in negative)), Add(*(-term for term in negative))


def _why_greatest(crossing: Crossing, when: Boolean) -> Step:
    section, proviso = crossing.section, "" if when is true else "_if"
    curvature = gather(differentiate(section.slope, section.unit), [section.parameter])
    if length(curvature) <= 2 * length(section.slope) + 2 and _all_negative(curvature, section, when):
        lines = Line(_derivative(section, 2), section.located(curvature)), Line(None, S.Zero, "<")
        return _step(section, "maximum", "root.concave" + proviso, *lines, when=when)
    factor = section.located(_polynomial(list(crossing.coefficients), crossing.u))
    number, factors = factorise(crossing.scale)
    scale = upright(Mul(number, *(base**power for base, power in factors.items())), section.inside)
    line = Line(_derivative(section), scale * Group(factor))
    return _step(section, "maximum", "root.sign" + proviso, line, factor=factor, when=when)


def _all_negative(curvature: Expr, section: Section, when: Boolean) -> bool:
    """Only a sign that the reader can see, term by term, makes a good argument."""
    facts, terms = section.inside.assuming(when), Add.make_args(curvature)
    return all(map(facts.is_nonpositive, terms)) and facts.is_negative(curvature)


def median(section: Section, summed: Total, middle: Median, formula: Expr) -> tuple[Step, ...]:
    values = {"distance": summed, "point": middle.term, "weight": middle.weight}
    reason = "corner.median" if middle.weight == 1 else "corner.weighted"
    return _step(section, "extreme", reason, _answer(section, middle), **values), *_clamping(section, middle, formula)


def threshold(section: Section, kink: Expr, slopes: list[Expr], roots: list[Expr], formula: Expr) -> tuple[Step, ...]:
    right, left = (section.located(gather(slope, [section.parameter])) for slope in slopes)
    corner = Line(section.parameter, kink)
    return (
        _step(
            section, "stationary", "corner.sides", kink=corner, above=roots[0], below=roots[1], right=right, left=left
        ),
        _step(section, "maximum", "corner.threshold", _answer(section, formula)),
    )


def phase(section: Section, common: Expr, a: Expr, b: Expr) -> tuple[Step, ...]:
    name = section.parameter
    wave = common * (a * cos(name) + b * sin(name)) + section.stage.objective - section.objective
    return (
        _step(section, "extreme", "angle.wave", Line(section.stage.quantity, wave + CONST)),
        _step(section, "extreme", "angle.phase", _answer(section, atan2(b, a)), a=a, b=b),
    )
