"""The steps that each strategy shows."""

from sympy import Add, Basic, Expr, Mul, S, atan2, cos, sin, true
from sympy.logic.boolalg import Boolean

from derive.algebra.factors import factorise
from derive.algebra.rational import distribute
from derive.algebra.totals import holds
from derive.domains import REALS
from derive.expressions import CONST, Column, Hat, Median, Slope, Total
from derive.solution import Case, Line, Step
from derive.solver.crossing import Crossing
from derive.solver.section import Limit, Section, differentiate
from derive.solver.shapes import as_means, gather, leads_with_minus, length, times


def _step(section: Section, heading: str, reason: str, *lines: Line, **values: object) -> Step:
    shown = section.stage.shown
    lines = tuple(
        Line(line.left if line.left is None else shown(line.left), shown(line.right), line.relation) for line in lines
    )
    values = {key: shown(value) if isinstance(value, Basic) else value for key, value in values.items()}
    names = {"parameter": section.unit, "estimate": hatted(section, section.unit)}
    names["fixed"] = tuple(section.stage.problem.units[name] for name in section.others)
    return Step(heading, reason, lines, names | values | {"posterior": bool(section.stage.problem.model.priors)})


def hatted(section: Section, expression: Basic) -> Basic:
    return expression.xreplace({section.parameter: Hat(section.parameter)})


def chain_of(left: Basic, *forms: Basic) -> list[Line]:
    """left = first = second…, without repeats."""
    return [Line(None if place else left, form) for place, form in enumerate(dict.fromkeys(forms))]


def _derivative(section: Section, order: int = 1) -> Slope:
    return Slope(section.stage.quantity, *[section.unit] * order)


def _located(section: Section, expression: Expr) -> Expr:
    """Measurements on the whole line are summarised by their mean."""
    domains = section.stage.problem.domains
    return as_means(expression, [name for name in domains if isinstance(name, Column) and domains[name] == REALS])


def _differentiating(section: Section) -> Step:
    direct = gather(differentiate(section.objective, section.unit), [section.parameter])
    split = _located(section, section.slope)
    return _step(section, "stationary", "differentiate", *chain_of(_derivative(section), direct, split))


def level(section: Section, case: Case) -> tuple[Step, ...]:
    if not case.exists:
        return (_step(section, "maximum", "unidentified"),)
    line = Line(hatted(section, section.parameter), case.value)
    ends = {"lower": section.lower.value, "upper": section.upper.value}
    return (_step(section, "maximum", "level", line, **ends, integer=section.integer),)


def edge(section: Section, limit: Limit) -> tuple[Step, ...]:
    rising = limit.side > 0
    slope = Line(_derivative(section), section.slope), Line(None, S.Zero, ">" if rising else "<")
    lines = () if limit.closed is None else (Line(hatted(section, section.parameter), limit.closed),)
    return (
        _step(section, "maximum", "monotone", *slope, rising=rising, integer=section.integer),
        _step(section, "maximum", "edge", *lines, rising=rising, name=section.parameter, end=limit.value),
    )


def root(crossing: Crossing, u_root: Expr, value: Expr, formula: Expr, when: Boolean) -> tuple[Step, ...]:
    section = crossing.section
    steps = [_differentiating(section), *_solving(crossing, u_root, value), _why_greatest(crossing, when)]
    if formula != value:
        steps.append(_step(section, "maximum", "clamp", Line(hatted(section, section.parameter), formula)))
    return tuple(steps)


def _solving(crossing: Crossing, u_root: Expr, value: Expr) -> list[Step]:
    section = crossing.section
    name, u = hatted(section, section.parameter), hatted(section, crossing.u)
    multiplier, cleared = _cleared(section)
    first = Line(*(hatted(section, side) for side in _two_sides(cleared)))
    coefficients = [_located(section, part) for part in crossing.coefficients]
    if len(coefficients) == 2:
        collected, raw = Line(times(-coefficients[1], u), coefficients[0]), coefficients[0] / -coefficients[1]
    else:
        collected, raw = Line(Add(*(times(-part, u**k) for k, part in enumerate(coefficients))), S.Zero), u_root
    same = {first.left, first.right} == {collected.left, collected.right} or collected.left == u
    answer = chain_of(u, *([raw] if length(raw) > length(u_root) and collected.left != u else []), u_root)
    steps = [
        _step(section, "stationary", "set-to-zero", first, multiplier=multiplier, clears=multiplier != 1),
        _step(
            section,
            "stationary",
            "linear" if len(coefficients) == 2 else "quadratic",
            *[collected][same:],
            *answer,
            unknown=u,
        ),
    ]
    if crossing.u not in (section.parameter, section.unit):
        steps.append(_step(section, "stationary", "undo", Line(name, value), function=crossing.u))
    return steps


def _cleared(section: Section) -> tuple[Expr, list[Expr]]:
    """The derivative's terms times the least positive multiple of their denominators in the parameter."""
    terms = Add.make_args(_located(section, section.slope))
    powers: dict[Expr, Expr] = {}
    for factor in (factor for term in terms for factor in Mul.make_args(term)):
        base, power = factor.as_base_exp()
        if holds(base, [section.parameter]) and section.inside.is_negative(power):
            known = powers.get(base, S.Zero)
            powers[base] = known if section.inside.is_nonnegative(known + power) else -power
    multiplier = Mul(*(base**power for base, power in powers.items()))
    if not section.inside.is_positive(multiplier):
        return S.One, list(terms)
    return multiplier, [_merged_powers(term * multiplier) for term in terms]


def _merged_powers(term: Expr) -> Expr:
    return Mul(*(base ** distribute(power) for base, power in term.as_powers_dict().items()))


def _two_sides(terms: list[Expr]) -> tuple[Expr, Expr]:
    negative = [term for term in terms if leads_with_minus(term)]
    if len(negative) == len(terms):
        return Add(*terms), S.Zero
    return Add(*(term for term in terms if term not in negative)), Add(*(-term for term in negative))


def _why_greatest(crossing: Crossing, when: Boolean) -> Step:
    section = crossing.section
    curvature = gather(differentiate(section.slope, section.unit), [section.parameter])
    provided = {"when": when, "provided": when is not true}
    if length(curvature) <= 2 * length(section.slope) + 2 and section.inside.assuming(when).is_negative(curvature):
        line = Line(_derivative(section, 2), _located(section, curvature))
        return _step(section, "maximum", "concave", line, Line(None, S.Zero, "<"), **provided)
    factor = _located(section, Add(*(times(part, crossing.u**k) for k, part in enumerate(crossing.coefficients))))
    line = Line(_derivative(section), Mul(_factored(crossing.scale), factor))
    return _step(section, "maximum", "sign-change", line, factor=factor, **provided)


def _factored(scale: Expr) -> Expr:
    number, factors = factorise(scale)
    flipped = {factor: factor.is_Add and factor.as_coeff_Add()[0] < 0 and number < 0 for factor in factors}
    turn = Mul(*((-1) ** power for factor, power in factors.items() if flipped[factor]))
    return Mul(number * turn, *((-factor if flipped[factor] else factor) ** power for factor, power in factors.items()))


def median(section: Section, multiple: Expr, summed: Total, middle: Median, formula: Expr) -> tuple[Step, ...]:
    name = hatted(section, section.parameter)
    values = {"distance": summed, "point": middle.term, "weight": middle.weight, "weighted": middle.weight != 1}
    steps = [_step(section, "maximum", "median", Line(name, middle), **values, multiple=multiple)]
    return (*steps, *[_step(section, "maximum", "clamp", Line(name, formula))][formula == middle :])


def threshold(
    section: Section, kink: Expr, slopes: list[Expr], roots: tuple[Expr, Expr], formula: Expr
) -> tuple[Step, ...]:
    right, left = (_located(section, gather(slope, [section.parameter])) for slope in slopes)
    sides = {"kink": kink, "above": roots[0], "below": roots[1], "right": right, "left": left}
    return (
        _step(section, "stationary", "kink", **sides),
        _step(section, "maximum", "threshold", Line(hatted(section, section.parameter), formula), **sides),
    )


def phase(section: Section, common: Expr, a: Expr, b: Expr) -> tuple[Step, ...]:
    name = section.parameter
    wave = common * (a * cos(name) + b * sin(name)) + section.stage.objective - section.objective
    return (
        _step(section, "stationary", "wave", Line(section.stage.quantity, wave + CONST)),
        _step(section, "maximum", "phase", Line(hatted(section, name), atan2(b, a)), a=a, b=b),
    )
