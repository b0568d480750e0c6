"""The module for a mixture: each component's derivatives, the M-step, and the search that uses them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sympy import Add, And, Basic, Expr, Piecewise, S, Symbol, exp, log, oo, true

from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma
from derive.algebra.totals import holds, split_factors
from derive.domains import NON_NEGATIVE, POSITIVE
from derive.estimator.chain import write_chain
from derive.estimator.groups import SharingWriter, label_guards, unknown_code
from derive.estimator.guards import write_guards
from derive.estimator.script import Script, as_dict, as_tuple
from derive.estimator.simplex import all_entries, define_solve, length_guards, powers_code
from derive.estimator.stable import stabilise
from derive.estimator.tape import Tape
from derive.expressions import Entry, symbol, varies
from derive.runtime.blend import Blend, Term
from derive.runtime.mixture import MixtureSearch, as_count, with_remainder, without_remainder
from derive.runtime.outcome import Outcome
from derive.runtime.shares import SharedRows, unless_refused, weighted_rows
from derive.runtime.simplex import proportions, require_sum
from derive.runtime.unknowns import Unknowns
from derive.solution import Chain, Problem, Solution
from derive.solution.labels import Component, LatentLabels, ListedMixture, Simplex, of_kind
from derive.solver.generic import names_in, restated
from derive.solver.sharing import shared_priors


def term_code(
    script: Script, hint: str, part: Component, columns: Sequence[Basic], parameters: Sequence[Basic], **options: object
) -> str:
    """Add the kernels of a component or a prior, and give the code of its `Term`."""
    log_weight, log_density = (
        stabilise(as_loggamma(each), script.facts) for each in (part.log_weight, part.log_density)
    )
    names = [name for name in parameters if name in names_in((log_weight, log_density, part.inside))]
    units = {name: script.fresh(f"{name.name}_unit") for name in names}
    tape = Tape(script, units)
    weight, density = tape.jet(log_weight), tape.jet(log_density)
    inside = density.value if part.inside is true else Piecewise((density.value, part.inside), (-oo, True))
    slopes = [a + b for a, b in zip(weight.parts[1:], density.parts[1:], strict=True)]
    constants = script.arguments([log_weight, log_density, part.inside], [*columns, *names])
    kernels = [
        _kernel(script, tape, f"{hint}_value", [*columns, *constants, *names], [weight.value, inside]),
        _kernel(
            script,
            tape,
            f"{hint}_slopes",
            [*columns, *constants, *names, *units.values()],
            [weight.value, inside, *slopes],
        ),
    ]
    arguments = [*kernels, repr([name.name for name in names]), f"[{', '.join(map(script.name, constants))}]"]
    return f"{script.use(Term)}({', '.join([*arguments, *(f'{k}={v}' for k, v in options.items() if v)])})"


def _kernel(script: Script, tape: Tape, hint: str, arguments: Sequence[Basic], results: Sequence[Expr]) -> str:
    steps = {name: tape.lines[name] for name in tape.needed(results)}

    def named(value: Expr) -> Expr:
        name = value if value.is_Atom else script.fresh("s")
        steps.update({} if value.is_Atom else {name: value})
        return name

    def in_few_passes(result: Expr) -> Expr:
        """Whatever is the same in every row is worked out first."""
        multiples: defaultdict[Expr, Expr] = defaultdict(lambda: S.Zero)
        for inside, outside in (split_factors(term, tape.varies) for term in Add.make_args(result)):
            multiples[inside] += outside
        return Add(*(named(c) * inside for inside, c in multiples.items())) if tape.varies(result) else result

    results = [each if isinstance(each, Piecewise) else in_few_passes(each) for each in results]
    used = names_in((*results, *steps.values()))
    fixed = {name: value for value, name in (tape.constants | tape.features).items() if name in used and name != value}
    lines = [f"{script.name(name)} = {script.code(value)}" for name, value in (fixed | steps).items()]
    return script.define(script.identifier(hint), arguments, [*lines, f"return {as_tuple(map(script.code, results))}"])


def _of_columns(script: Script, problem: Problem, expression: Basic) -> str:
    return f"lambda {', '.join(map(script.name, problem.model.samples[0].columns))}: {script.code(expression)}"


def _may_narrow(part: Component, own: Sequence[Basic]) -> bool:
    """Whether one of its own parameters sets the height of the density, through a term that holds no data."""
    return part.continuous and any(holds(term, own) and not varies(term) for term in Add.make_args(part.log_density))


def _prior_terms(
    script: Script, problem: Problem, log_prior: Expr, constraints: Sequence[Basic], count: str = ""
) -> list[str]:
    if log_prior == 0 and not constraints:
        return []
    prior = Component(S.Zero, log_prior, False, And(*constraints))
    return [term_code(script, "prior", prior, [], problem.parameters, count=count)]


def _search(
    script: Script, solution: Solution, lines: list[str], parts: list[list[str]], m_step: str, **options: object
) -> None:
    """Add the lines that find the `outcome`, from the code of the unknowns, the components and the priors."""
    problem, blend, search = solution.problem, script.identifier("blend"), script.identifier("search")
    unknowns, components, priors = ("".join(f"        {code},\n" for code in codes) for codes in parts)
    lines.append(
        f"{blend} = {script.use(Blend)}(\n    {script.use(Unknowns)}(\n{unknowns}    ),\n    [\n{components}    ],\n"
        + f"    [\n{priors}    ],\n" * bool(priors)
        + ")"
    )
    assert isinstance(solution.plan, ListedMixture | LatentLabels)
    if corners := solution.plan.corners:
        options["corners"] = as_dict({name.name: _of_columns(script, problem, term) for name, term in corners.items()})
    arguments = [blend, m_step, *(f"{key}={value}" for key, value in options.items())]
    lines.append(f"{search} = {script.use(MixtureSearch)}({', '.join(arguments)})")
    lines.append(f"outcome = {search}.fit({script.rows[problem.model.samples[0].size]})")
    if not script.standalone:
        parameters = ", ".join(map(script.name, problem.parameters))
        lines.append(f"outcome.log_prior = lambda {parameters}: {script.code(all_entries(script, problem.log_prior))}")


def write_listed_mixture(script: Script, solution: Solution) -> None:
    """A weight that is what the others leave becomes an unknown of its own, so that it too can reach 0."""
    plan, problem = of_kind(solution.plan, ListedMixture), solution.problem
    lines, rest = [f"outcome = {script.use(Outcome)}()", *write_guards(script, problem)], _remainder(solution)
    parts, domains = plan.components, {name: problem.domains[name] for name in problem.parameters}
    simplex = [] if rest is None else [*filter(rest.has, problem.parameters), script.fresh("last_weight")]
    joint = [each for each in problem.constraints if not (varies(each) or holds(each, simplex))]
    priors = _prior_terms(script, problem, problem.log_prior, joint)
    if rest is not None:
        parts = restated(parts, {log(rest): log(simplex[-1])})
        domains |= dict.fromkeys(simplex, NON_NEGATIVE)
        size = script.fresh("multiplier")
        lines.append(f"{size.name} = {script.rows[problem.model.samples[0].size]}.size")
        priors.append(term_code(script, "weights", Component(S.Zero, -size * Add(*simplex), False), [], simplex))
    m_step = _listed_m_step(script, plan, [name.name for name in simplex], lines)
    unknowns = [unknown_code(script, *pair) for pair in domains.items()]
    components = [_listed_term(script, problem, part, parts, [*domains]) for part in parts]
    tied = [name.name for name in problem.parameters if any(holds(part.log_density, [name]) for part in parts)]
    options = {"explicit": plan.m_step.plan.closed_form, "tied_by": tied, "simplex": [name.name for name in simplex]}
    _search(script, solution, lines, [unknowns, components, priors], m_step, **options)
    if rest is not None:
        remainder = f"lambda {', '.join(map(script.name, problem.parameters))}: {script.code(rest)}"
        lines.append(f"outcome = {script.use(without_remainder)}(outcome, {remainder})")
    define_solve(script, lines)


def _listed_m_step(script: Script, plan: ListedMixture, simplex: list[str], lines: list[str]) -> str:
    chain, name, rows, shares = map(script.identifier, ("maximise_expected", "m_step", "sample", "shares"))
    write_chain(script, plan.m_step.problem, of_kind(plan.m_step.plan, Chain), chain, bare=True)
    weighted = [f"{script.use(weighted_rows)}({rows}, {shares}[:, {place}])" for place in range(len(plan.components))]
    call = f"{chain}({', '.join([*weighted, *map(script.name, script.model.constants)])})"
    found = f"{script.use(unless_refused)}({call}, -1).estimates"
    found = f"{script.use(with_remainder)}({found}, {simplex})" if simplex else found
    lines.append(script.function(name, [rows, shares], [f"return {found}"]))
    return name


def _remainder(solution: Solution) -> Expr | None:
    """The weight 1 − a − b − …, if the others are a, b, … and nothing else in the model holds them."""
    parts, model = of_kind(solution.plan, ListedMixture).components, solution.problem.model
    weights = [exp(part.log_weight) for part in parts]
    free = {weight for weight in weights if weight in model.parameters}
    others = names_in((*((p.log_density, p.inside) for p in parts), model.priors, model.constraints))
    is_plain = len(free) == len(parts) - 1 > 1 and others.isdisjoint(free) and 1 - Add(*free) in weights
    return 1 - Add(*free) if is_plain else None


def _listed_term(
    script: Script, problem: Problem, part: Component, parts: Sequence[Component], unknowns: Sequence[Basic]
) -> str:
    others = names_in(tuple(each.log_density for each in parts if each is not part))
    narrows = _may_narrow(part, [name for name in problem.parameters if name not in others])
    options: dict[str, object] = {"continuous": part.continuous, "may_narrow": narrows}
    if (fixed := And(*(c for c in And.make_args(part.inside) if not holds(c, problem.parameters)))) is not true:
        options["inside"] = _of_columns(script, problem, fixed)
    return term_code(script, "component", part, problem.model.samples[0].columns, unknowns, **options)


def write_latent_labels(script: Script, solution: Solution) -> None:
    plan, problem, (sample,) = of_kind(solution.plan, LatentLabels), solution.problem, solution.problem.model.samples
    pooled, length, count = plan.m_step.pooled, plan.weights.rows, script.name(plan.weights.rows)
    lines = [*label_guards(script, problem, pooled), f"{count} = {script.use(as_count)}({length.name!r}, {count})"]
    lines += length_guards(script, problem.log_prior, length, "components")
    weight = all_entries(script, Entry(plan.weights, S.One))
    script.facts = Facts.of(pooled).within({weight: POSITIVE})
    writer = SharingWriter(script, plan.m_step)
    own = plan.m_step.own.problem
    parameters = [symbol(name.name) for name in problem.parameters]
    options = {
        "count": count,
        "continuous": plan.component.continuous,
        "may_narrow": _may_narrow(plan.component, writer.own),
    }
    part = replace(plan.component, log_weight=log(weight))
    components = [term_code(script, "component", part, sample.columns, parameters, **options)]
    priors = _prior_terms(
        script, pooled, own.log_prior, [each for each in pooled.constraints if not varies(each)], count
    )
    priors += _prior_terms(script, pooled, shared_priors(plan.m_step).log_prior, [])
    if plan.shares:
        priors.append(_multiplier_term(script, solution, lines, weight))
    else:
        lines.append(f"{script.use(require_sum)}({plan.weights.name!r}, {script.name(plan.weights)})")
    domains = {
        **problem.domains,
        plan.weights: POSITIVE if writer.own else NON_NEGATIVE,
    }  # weight 0 leaves unknowns unidentified
    unknowns = [
        unknown_code(script, name, domains[name], count if name.is_Matrix else "None") for name in problem.parameters
    ]
    m_step = _m_step(script, solution, writer, lines)
    known = [script.name(name) for name in problem.model.constants if name.is_Matrix]
    in_rows = [script.name(n) for n in problem.model.constants if n.is_Matrix and holds(problem.log_likelihood, [n])]
    names = [name.name for name in writer.own]
    _search(
        script,
        solution,
        lines,
        [unknowns, components, priors],
        m_step,
        explicit=plan.m_step.closed_form,
        ordered_by=f"{names}" + "".join(f" * int(np.ptp({name}) == 0)" for name in in_rows),
        symmetric=" and ".join(f"np.ptp({name}) == 0" for name in known) or "True",
        simplex=[plan.weights.name] * bool(plan.shares),
    )
    define_solve(script, lines)


def _multiplier_term(script: Script, solution: Solution, lines: list[str], weight: Symbol) -> str:
    """The Lagrange multiplier is known, so its term lets the weights range over all positive numbers."""
    plan, rows = of_kind(solution.plan, LatentLabels), script.rows[solution.problem.model.samples[0].size]
    added, multiplier, count = script.fresh("added"), script.fresh("multiplier"), script.name(plan.weights.rows)
    lines.append(f"{script.name(added)} = {powers_code(script, of_kind(plan.shares, Simplex), f'np.zeros({count})')}")
    lines.append(f"{script.name(multiplier)} = {rows}.size + {script.name(added)}.sum()")
    term = Component(S.Zero, added * log(weight) - multiplier * weight, False)
    return term_code(script, "weights", term, [], [weight], count=count)


def _m_step(script: Script, solution: Solution, writer: SharingWriter, lines: list[str]) -> str:
    plan = of_kind(solution.plan, LatentLabels)
    name, rows, shares = map(script.identifier, ("m_step", "sample", "shares"))
    body = [f"{writer.groups} = {script.use(SharedRows)}({rows}, {shares})", *writer.lines()]
    found = {each.name: script.name(each) for each in solution.problem.parameters}
    if plan.shares:
        found[plan.weights.name] = (
            f"{script.use(proportions)}({powers_code(script, plan.shares, f'{writer.groups}.sizes')})"
        )
    lines.append(script.function(name, [rows, shares], [*body, f"return {as_dict(found)}"]))
    return name
