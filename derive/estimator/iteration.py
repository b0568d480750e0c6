"""The code for a numeric search: the objective's derivatives, where to start, and the call of the driver."""

from sympy import Abs, Add, Basic, Expr, Matrix, Max, Min, Piecewise, Symbol, Tuple, oo

from derive.algebra.totals import holds
from derive.estimator.guesses import Guesses
from derive.estimator.passes import Passes
from derive.estimator.script import Script, as_tuple
from derive.estimator.sums import Sums
from derive.estimator.tape import Tape
from derive.estimator.target import Target
from derive.expressions import Greatest, Least, Statistic, ungroup, varies
from derive.printer import text
from derive.runtime.ends import with_ends
from derive.runtime.explore import Question, ascend, ladder
from derive.runtime.hill import hilltop, top_of_rows
from derive.runtime.lattice import among, on_lattice
from derive.runtime.rivals import chosen_starts, remark, unrivalled
from derive.runtime.search import search, transformed
from derive.runtime.softening import ascend_corners
from derive.runtime.surface import Features, Surface, tallied
from derive.solution import Iteration, Problem

RESULTS = "The value, the gradient and the Hessian's upper triangle per unit, and the size of the value's terms."


def write_iteration(script: Script, problem: Problem, iteration: Iteration, sums: Sums) -> tuple[list[str], str]:
    """The lines that assign the iterated parameters, and the code of their covariance."""
    return SearchWriter(script, problem, iteration, sums).write()


def is_one_hill(iteration: Iteration) -> bool:
    has_ends = any(domain.lower_closed or domain.upper_closed for domain in iteration.domains)
    return iteration.unimodal and not (has_ends or iteration.constraints)


def has_pieces(iteration: Iteration) -> bool:
    """Whether the objective changes its formula from place to place, so that its top may be level."""
    conditions = (when for node in iteration.objective.atoms(Piecewise) for _, when in node.args)
    return any(holds(when, iteration.parameters) for when in conditions)


def is_lone_hill(iteration: Iteration) -> bool:
    """One hill in one parameter, with no kink."""
    is_smooth = not any(holds(node, iteration.parameters) for node in iteration.objective.atoms(Abs, Min, Max))
    return is_one_hill(iteration) and len(iteration.parameters) == 1 and is_smooth and not has_pieces(iteration)


class SearchWriter:
    """Every function that it writes takes the same `given`: the constants and statistics that any of them needs."""

    def __init__(self, script: Script, problem: Problem, iteration: Iteration, sums: Sums) -> None:
        self.script, self.problem, self.iteration, self.sums = script, problem, iteration, sums
        self.names = names = iteration.parameters
        domains = dict(zip(names, iteration.domains, strict=True))
        units, widths = ({name: script.fresh(f"{name.name}_{kind}") for name in names} for kind in ("unit", "width"))
        self.target = target = Target(problem, iteration, sums, script.facts.within(domains), widths)
        self.units, self.widths = list(units.values()), list(widths.values()) * target.objective.has(*widths.values())
        # Towards 0 the unit is the parameter itself, and so cancels on paper.
        units |= {name: name for name, domain in domains.items() if (domain.lower, domain.upper) == (0, oo)}
        self.tape = Tape(script, units, self.widths)
        functions = {"objective": target.objective, **target.barriers}
        self.results = {hint: self.tape.results(function) for hint, function in functions.items()}
        self.passes = Passes(self.tape, problem.model.samples)
        ends = (end for domain in iteration.domains for end in (domain.lower, domain.upper))
        known = Tuple(iteration.objective, *iteration.constraints, *ends).free_symbols - set(names)
        self.guesses = Guesses(script, problem, domains, known, sums, target.intercepts, tuple(self.passes.features))
        self.given = self.needed()
        shifted = target.intercepts
        self.labels = tuple(text(2 * name - shifted[name]) if name in shifted else name.name for name in names)
        self.height = "posterior" if problem.model.priors else "likelihood"

    def needed(self) -> list[Basic]:
        tape = self.tape
        used = [part for parts in self.results.values() for part in parts]
        used += [line for line in tape.lines.values() if isinstance(line, Basic)]
        used += [*tape.features, *self.guesses.expressions, self.target.prior()]
        local = [*tape.lines, *tape.along_rows, *tape.moving, *self.units, *self.guesses.local]
        return [name for name in self.script.arguments(used, local) if not varies(name)]

    def write(self) -> tuple[list[str], str]:
        script, names, intercepts = self.script, self.names, self.target.intercepts
        arguments = [*self.given, *names, *self.units, *self.widths]
        functions = {hint: self.passes.define(hint, arguments, parts, RESULTS) for hint, parts in self.results.items()}
        given, covariance = map(script.identifier, ("given", "covariance"))
        constants = {name: ungroup(part) for part, name in self.tape.constants.items() if name in self.given}
        originals = {name: self.sums.condition(value) for name, value in intercepts.items()}
        lines = [
            *self.assignments(constants),
            f"{given} = {as_tuple(map(script.name, self.given)) or '()'}",
            *self.searches(functions, given, covariance),
            *self.assignments(originals),
        ]
        if not intercepts:
            return lines, f"{covariance}()"
        jacobian = Matrix([originals.get(name, name) for name in names]).jacobian(names)
        return lines, f"{script.use(transformed)}({covariance}(), {as_tuple(map(script.code, jacobian))})"

    def searches(self, functions: dict[str, str], given: str, covariance: str) -> list[str]:
        """A lone hill has a driver of its own, but for a batch. Only the parts of a model have batches in an export."""
        script, objective, guess = self.script, functions.pop("objective"), self.guesses.define(self.given)
        size, names = script.code(Add(*self.problem.densities)), [*map(script.name, self.names)]
        is_lone, lone = is_lone_hill(self.iteration), ""
        has_batches = not (is_lone and script.standalone and self.problem.model is script.model)
        surface = self.surface(objective, guess, given) if has_batches or self.passes.features else ""
        if is_lone:
            curve = f"lambda *at: {objective}(*{given}, *at), *{guess}(*{given})"
            driver, source = (top_of_rows, surface) if self.passes.features else (hilltop, curve)
            call = f"{script.use(driver)}({source}, {self.labels[0]!r}, {self.height!r}, {size})"
            lone = f"{names[0]}, {covariance} = {call}"
        if not has_batches:
            return [lone]
        call = f"{script.use(search)}(outcome, {surface}, {self.question(functions)}, {size})"
        general = f"({as_tuple(names)}), {covariance} = {call}"
        return [f"if outcome.batch:\n    {general}\nelse:\n    {lone}" if is_lone else general]

    def assignments(self, values: dict[Symbol, Expr]) -> list[str]:
        return [f"{self.script.name(name)} = {self.script.code(value)}" for name, value in values.items()]

    def surface(self, objective: str, guess: str, given: str) -> str:
        script, read = self.script, self.passes.features
        rows = ", ".join(script.rows[size] for size in read)
        samples = ", ".join(self.features(size, list(parts.values()), given) for size, parts in read.items())
        kinked = ", kinked=True" * bool(self.widths)
        return f"{script.use(Surface)}({objective}, {guess}, [{rows}], [{samples}], {given}, outcome.batch{kinked})"

    def features(self, size: Symbol, parts: list[Expr], given: str) -> str:
        script, rows = self.script, self.script.rows[size]
        columns = next(sample.columns for sample in self.problem.model.samples if sample.size == size)
        kernel = script.kernel("features", [*columns, *self.given], [ungroup(part) for part in parts])
        if len(columns) == 1 and self.problem.domains[columns[0]].integer:
            least, greatest = (script.code(self.sums.condition(end(columns[0], size))) for end in (Least, Greatest))
            rows = f"{script.use(tallied)}({rows}, {least}, {greatest})"
        return f"{script.use(Features)}({rows}, {kernel}, {given})"

    def question(self, barriers: dict[str, str]) -> str:
        script = self.script
        driver = script.use(ascend_corners if self.widths or barriers or has_pieces(self.iteration) else ascend)
        walls = ", ".join(f"{hint}={name}" for hint, name in barriers.items())
        driver = f"lambda *start: {driver}(*start, {walls})" if walls else driver
        outcomes = enumerate(self.problem.domains[name].outcomes for name in self.names)
        if listing := [f"{place}: [{', '.join(map(script.code, own))}]" for place, own in outcomes if own]:
            driver = f"lambda *start: {script.use(among)}({driver}, {{{', '.join(listing)}}}, *start)"
        arguments = [
            repr(self.labels),
            repr(self.height),
            script.use(ladder if is_one_hill(self.iteration) else chosen_starts),
            driver,
            *(f"{option}={value}" for option, value in self.options().items() if value),
        ]
        return f"{script.use(Question)}({', '.join(arguments)})"

    def options(self) -> dict[str, object]:
        script, prior = self.script, self.target.prior()
        listed = [place for place, name in enumerate(self.names) if self.problem.domains[name].outcomes]
        domains = [(place, domain) for place, domain in enumerate(self.iteration.domains) if place not in listed]
        closed = {(place, -1): domain.lower for place, domain in domains if domain.lower_closed}
        closed |= {(place, 1): domain.upper for place, domain in domains if domain.upper_closed}
        whole = tuple(place for place, domain in domains if domain.integer)
        subjects = (statement.subject for sample in self.problem.model.samples for statement in sample.statements)
        return {
            "unrivalled": not self.iteration.unimodal and script.use(unrivalled),
            "remark": not self.iteration.unimodal and script.use(remark),
            "ends": closed and script.use(with_ends),
            "closed": tuple(closed),
            "moving": tuple(key for key, end in closed.items() if end.has(Statistic)),
            "collapses": not all(script.facts.bounds(subject).integer for subject in subjects),
            "prior": prior != 0 and script.kernel("prior", [*self.given, *self.names], [prior]),
            "cornered": bool(self.widths or whole or listed),
            "refine": whole and f"lambda *found: {script.use(on_lattice)}(*found, whole={whole})",
        }
