"""The code for a numeric search: the objective's derivatives, where to start, and the call of the driver."""

from collections.abc import Iterator, Sequence
from functools import reduce

from sympy import Abs, Add, Basic, Dummy, Expr, Matrix, Max, Min, Mul, Piecewise, S, Symbol, log, oo, sqrt
from sympy.core.relational import Relational

from derive.algebra.logs import as_loggamma
from derive.algebra.totals import holds, split_factors
from derive.estimator.calls import LogRatio
from derive.estimator.centring import centred
from derive.estimator.gathering import gathered, through_zero, with_open_logs, with_stirling
from derive.estimator.guesses import Guesses
from derive.estimator.passes import Passes
from derive.estimator.script import Script, as_tuple
from derive.estimator.stable import stabilise
from derive.estimator.sums import Sums
from derive.estimator.tape import Tape
from derive.expressions import Greatest, Group, Least, Mean, Statistic, Total, ungroup, varies
from derive.printer import text
from derive.runtime.explore import Question, ascend
from derive.runtime.lattice import on_lattice
from derive.runtime.search import search, transformed
from derive.runtime.softening import ascend_corners
from derive.runtime.surface import Features, Surface, tallied
from derive.solution import Iteration, Problem


def write_iteration(script: Script, problem: Problem, iteration: Iteration, sums: Sums) -> tuple[list[str], str]:
    """The lines that assign the iterated parameters, and the code of their covariance."""
    return SearchWriter(script, problem, iteration, sums).write()


class SearchWriter:
    def __init__(self, script: Script, problem: Problem, iteration: Iteration, sums: Sums) -> None:
        self.script, self.problem, self.iteration, self.sums = script, problem, iteration, sums
        self.names = names = iteration.parameters
        self.domains = dict(zip(names, iteration.domains, strict=True))
        self.facts = script.facts.within(self.domains)
        self.units = {name: script.fresh(f"{name.name}_unit") for name in names}
        self.widths = {name: script.fresh(f"{name.name}_width") for name in names}
        # Towards 0 the unit is the parameter itself, and so cancels on paper.
        positive = [name for name, domain in self.domains.items() if (domain.lower, domain.upper) == (0, oo)]
        self.tape = Tape(script, self.units | {name: name for name in positive}, self.widths.values())

    def write(self) -> tuple[list[str], str]:
        script, tape, names = self.script, self.tape, self.names
        objective, barriers, intercepts = self.prepare()
        if not objective.has(*self.widths.values()):
            self.widths = {}
        jets = {hint: tape.results(part) for hint, part in {"objective": objective, **barriers}.items()}
        passes = Passes(tape, self.problem.model.samples)
        guesses = Guesses(script, self.problem, self.domains, self.sums, intercepts, tuple(passes.features))
        prior = self.sums.condition(self.own_prior().xreplace(intercepts))
        used = [*(part for parts in jets.values() for part in parts), *tape.features, *guesses.expressions, prior]
        used += [part for definition in tape.lines.values() if isinstance(part := definition, Basic)]
        local = [*tape.lines, *tape.along_rows, *tape.moving, *self.units.values(), *guesses.local]
        given = [name for name in script.arguments(used, local) if not varies(name)]
        arguments = [*given, *names, *self.units.values(), *self.widths.values()]
        doc = "The value, the gradient and the Hessian's upper triangle per unit, and the size of the value's terms."
        functions = {hint: passes.define(hint, arguments, parts, doc) for hint, parts in jets.items()}
        held, point, covariance = map(script.identifier, ("given", "point", "covariance"))
        lines = [
            f"{script.name(name)} = {script.code(ungroup(part))}"
            for part, name in tape.constants.items()
            if name in given
        ]
        lines.append(f"{held} = ({as_tuple(map(script.name, given))})")
        rows = as_tuple(script.rows[size] for size in passes.features)
        samples = as_tuple(self.features(size, features, given, held) for size, features in passes.features.items())
        surface = [
            functions.pop("objective"),
            guesses.define(given),
            f"({rows})",
            f"({samples})",
            held,
            "outcome.batch",
        ]
        surface += [repr((1e-30,) * len(names))] if self.widths else []
        size = script.code(Add(*self.problem.densities))
        question = self.question(
            intercepts, functions, script.kernel("prior", [*given, *names], [prior]) if prior != 0 else None
        )
        call = f"{script.use(search)}(outcome, {script.use(Surface)}({', '.join(surface)}), {question}, {size})"
        lines += [f"{point}, {covariance} = {call}", f"{as_tuple(map(script.name, names))} = {point}"]
        if not intercepts:
            return lines, f"{covariance}()"
        originals = [self.sums.condition(intercepts.get(name, name)) for name in names]
        lines += [
            f"{script.name(name)} = {script.code(self.sums.condition(value))}" for name, value in intercepts.items()
        ]
        entries = as_tuple(map(script.code, Matrix(originals).jacobian(names)))
        return lines, f"{script.use(transformed)}({covariance}(), {entries})"

    def prepare(self) -> tuple[Expr, dict[str, Expr], dict[Symbol, Expr]]:
        """The objective in the form to compute, the barriers of its constraints, and each intercept that was moved."""
        names, facts, constraints = self.names, self.facts, self.iteration.constraints
        relations = [part for part in constraints if isinstance(part, Relational) and part.rel_op not in ("==", "!=")]
        free = [
            name
            for name, domain in self.domains.items()
            if (domain.lower, domain.upper, domain.integer) == (-oo, oo, False)
        ]
        parts = [as_loggamma(self.iteration.objective, names), *(part.gts - part.lts for part in relations)]
        (objective, *slacks), intercepts = centred(parts, self.problem.log_densities, names, free, facts)
        objective = with_stirling(through_zero(stabilise(objective, facts), names, facts), names, facts)
        objective = self.conditioned(self.rounded(gathered(objective, names, facts)))
        objective = gathered(with_open_logs(objective, names), [*names, *self.widths.values()], facts)
        slacks = [self.conditioned(slack) for slack in slacks]
        allowed = [
            slack >= 0 if "=" in part.rel_op else slack > 0 for slack, part in zip(slacks, relations, strict=True)
        ]
        allowed += [self.conditioned(part.xreplace(intercepts)) for part in constraints if part not in relations]
        objective += Add(*(self.over_rows(Piecewise((0, condition), (-oo, True))) for condition in allowed))
        # A barrier weighs as much as the data do, so that a climb keeps well clear of it at first.
        weights = (1 if varies(slack) else Add(*self.problem.densities) for slack in slacks)
        walls = [next(weights) * self.over_rows(Piecewise((log(slack), slack > 0), (0, True))) for slack in slacks]
        strict = [wall for wall, part in zip(walls, relations, strict=True) if "=" not in part.rel_op]
        return objective, {hint: Add(*own) for hint, own in (("barrier", walls), ("strict", strict)) if own}, intercepts

    def over_rows(self, term: Expr) -> Expr:
        own = (sample.size for sample in self.problem.model.samples if holds(term, sample.columns))
        return Total(term, next(own)) if varies(term) else term

    def conditioned(self, expression: Basic) -> Basic:
        """With the statistics that are collected anyway as symbols. A sum that was centred here stays as it is."""
        hidden: dict[Basic, Basic] = {}

        def hide(node: Basic) -> Basic:
            if isinstance(node, Total | Mean) and (node.has(Group, LogRatio) or node.has(*self.widths.values())):
                inner = node.term.xreplace({part: self.conditioned(part) for part in node.term.atoms(Statistic)})
                return hidden.setdefault(node.func(inner, node.size), Dummy(real=True))
            return node.func(*map(hide, node.args)) if node.has(Statistic) and not isinstance(node, Statistic) else node

        return self.sums.condition(hide(expression)).xreplace({name: node for node, name in hidden.items()})

    def rounded(self, node: Basic, size: Symbol | None = None) -> Basic:
        """Each |u| as √(u² + w²), where w is what u changes by over the parameters' widths; min and max likewise."""
        if not holds(node, self.names) or not node.has(Abs, Min, Max):
            return node
        parts = [self.rounded(part, node.size if isinstance(node, Statistic) else size) for part in node.args]
        if isinstance(node, Abs):
            return self.hyperbola(parts[0], size)
        if isinstance(node, Min | Max):
            side = 1 if isinstance(node, Max) else -1
            return reduce(lambda a, b: (a + b + side * self.hyperbola(a - b, size)) / 2, parts)
        return node.func(*parts)

    def hyperbola(self, inner: Expr, size: Symbol | None) -> Expr:
        width = S.Zero
        for name, own in self.widths.items():
            rows, rest = split_factors(ungroup(inner).diff(name), varies)
            data = Mul(*(part for part in Mul.make_args(rows) if not holds(part, self.names)))
            width += (
                own
                * (Mean(Abs(data), size) if varies(data) else 1)
                * (1 if rest.has(*self.widths.values()) else Abs(rest))
            )
        return Group(width) * sqrt(1 + Group(Group(inner) / Group(width)) ** 2) if width != 0 else Abs(inner)

    def own_prior(self) -> Expr:
        """The terms of the log-prior that hold iterated parameters alone."""
        others = set(self.problem.parameters) - set(self.names)
        terms = Add.make_args(self.problem.log_prior)
        return Add(*(term for term in terms if holds(term, self.names) and not holds(term, others)))

    def features(self, size: Symbol, features: dict[Symbol, Expr], given: Sequence[Basic], held: str) -> str:
        script, rows = self.script, self.script.rows[size]
        columns = next(sample.columns for sample in self.problem.model.samples if sample.size == size)
        kernel = script.kernel("features", [*columns, *given], [ungroup(part) for part in features.values()])
        if len(columns) == 1 and self.problem.domains[columns[0]].integer:
            least, greatest = (script.code(self.sums.condition(end(columns[0], size))) for end in (Least, Greatest))
            rows = f"{script.use(tallied)}({rows}, {least}, {greatest})"
        return f"{script.use(Features)}({rows}, {kernel}, {held})"

    def question(self, intercepts: dict[Symbol, Expr], barriers: dict[str, str], prior: str | None) -> str:
        script, model = self.script, self.problem.model
        closed = list(self.closed_ends())
        whole = tuple(place for place, domain in enumerate(self.iteration.domains) if domain.integer)
        subjects = (statement.subject for sample in model.samples for statement in sample.statements)
        driver = script.use(ascend_corners if self.widths or barriers else ascend)
        options = {
            "unimodal": self.iteration.unimodal,
            "closed": tuple((place, side) for place, side, _ in closed),
            "moving": tuple((place, side) for place, side, end in closed if end.has(Statistic)),
            "collapses": not all(self.facts.bounds(subject).integer for subject in subjects),
            "prior": prior,
            "smooth": "False" if self.widths or whole else None,
            "refine": whole and f"lambda *found: {script.use(on_lattice)}(*found, whole={whole})",
        }
        walls = ", ".join(f"{hint}={name}" for hint, name in barriers.items())
        searched = tuple(text(2 * name - intercepts[name]) if name in intercepts else name.name for name in self.names)
        arguments = [repr(searched), repr("posterior" if model.priors else "likelihood")]
        arguments.append(f"lambda *start: {driver}(*start, {walls})" if walls else driver)
        return f"{script.use(Question)}({', '.join([*arguments, *(f'{k}={v}' for k, v in options.items() if v)])})"

    def closed_ends(self) -> Iterator[tuple[int, int, Expr]]:
        for place, domain in enumerate(self.iteration.domains):
            yield from [(place, -1, domain.lower)] * domain.lower_closed + [
                (place, 1, domain.upper)
            ] * domain.upper_closed
