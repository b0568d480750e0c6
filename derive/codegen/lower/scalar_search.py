"""A search over a few numbers: the objective's derivatives, where to start, and the call of the search."""

from collections.abc import Sequence
from dataclasses import replace

from sympy import Abs, Add, Basic, Gt, Matrix, Piecewise, S, Symbol, ceiling, log, oo

from derive.algebra.restating import names_in
from derive.algebra.totals import depends_on
from derive.codegen.lower.assumptions import assumption
from derive.codegen.lower.curves import CurveForm, curve_form, has_bumps, periods, relations_in
from derive.codegen.lower.guesses import Guesses
from derive.codegen.lower.scope import Lowering
from derive.codegen.lower.tape_passes import TapePasses
from derive.codegen.lower.target import Target
from derive.codegen.passes.centring import unsheared
from derive.codegen.passes.collect import Pass
from derive.codegen.passes.differentiate import Tape, per_unit
from derive.codegen.passes.liveness import reads
from derive.codegen.passes.sharing import kernel, stable
from derive.codegen.program import OUTCOME, Call, Code, Define, Field, Let, Require, call
from derive.errors import DataError
from derive.expressions import Greatest, Least, Statistic, ungroup
from derive.printer import text
from derive.runtime.curvature import Searched
from derive.runtime.optimize.projection import Curve
from derive.runtime.optimize.result import SearchOptions
from derive.runtime.optimize.scalars import Features, ScalarObjective, tallied
from derive.runtime.optimize.search import covariance_of, search
from derive.solution import Search, Term, Update
from derive.solver.pose.predictors import holds_arrays

LARGEST_EXPONENT = 700  # of e, in a float with all its digits


def is_scalar_search(update: Update) -> bool:
    """Whether it is one expression in statistics of the rows."""
    if (
        not isinstance(update, Search)
        or update.change
        or update.objective.priors
        or any(block.axes for block in update.objective.blocks)
    ):
        return False
    term, *others = update.objective.likelihood
    return (
        not others
        and isinstance(term, Term)
        and not term.axes
        and not holds_arrays(term.body, update.objective.parameters)
    )


def lower_scalar_search(lowering: Lowering, update: Search) -> Code:
    """Assigns the parameters, and gives the code of their covariance."""
    return _SearchWriter(lowering, update).write()


class _SearchWriter:
    def __init__(self, lowering: Lowering, update: Search) -> None:
        self.lowering, self.scope, self.problem, self.sums = lowering, lowering.scope, lowering.problem, lowering.sums
        self.update, self.facts, self.parameters = update, lowering.facts, update.objective.parameters
        self.domains = domains = {block.symbol: block.domain for block in update.objective.blocks}
        units, widths = (
            {name: lowering.names.fresh(f"{name.name}_{kind}") for name in domains} for kind in ("unit", "width")
        )
        self.target = target = Target(self.problem, update.objective, self.sums, self.facts.within(domains), widths)
        self.units, self.widths = (
            [*units.values()],
            [*widths.values()] if target.objective.has(*widths.values()) else [],
        )
        # Towards 0 the unit is the parameter itself, and so cancels on paper.
        units |= {name: name for name, domain in domains.items() if (domain.lower, domain.upper) == (0, oo)}
        self.tape = Tape(lowering.names, per_unit(units), self.widths)
        self.is_all_curve = False  # then an unbounded objective means a perfect fit, and no collapse
        self.functions: list[tuple[Define, int]] = []

    def write(self) -> Code:
        scope, intercepts = self.scope, self.target.intercepts
        objective = scope.let("objective", self.objective())
        result = scope.let("result", call(search, OUTCOME, objective, self.options()))
        originals = {name: self.sums.condition(value) for name, value in intercepts.items()}
        scope.add(Let(self.parameters, Field(Field(result, "point"), "T")))
        searched = [[*map(self.problem.parameters.index, self.parameters)], call(covariance_of, result, objective)]
        if intercepts:
            derivatives = Matrix([originals.get(name, name) for name in self.parameters]).jacobian(self.parameters)
            searched.append(scope.let("jacobian", tuple(derivatives)))
            scope.add(*(Let(name, stable(value, self.facts)) for name, value in originals.items()))
        for name in (name for name, value in intercepts.items() if value.is_Mul):
            message = f"the estimate of {name.name} is beyond floating point: give the covariate a nearer origin"
            scope.add(Require(Gt(Abs(log(Abs(name))), LARGEST_EXPONENT), DataError, message))
        for name, period in periods(self.problem).items():
            if name in self.parameters:
                scope.add(Let(name, name - period * ceiling(name / period - S.Half)))
        return call(Searched, *searched)

    def objective(self) -> Call:
        """Every function takes the same `given`: the constants and statistics that any of them needs."""
        target, tape = self.target, self.tape
        results = {
            hint: tape.results(each) for hint, each in {"objective": target.objective, **target.barriers}.items()
        }
        passes, point = TapePasses(tape, self.lowering.first), [*self.parameters, *self.units, *self.widths]
        read = [self.lowering.first[size] for size in passes.features]
        function, *barriers = (self.add(passes.function(hint, point, own), len(read)) for hint, own in results.items())
        guess = self.add(Guesses(self.lowering, self.update.objective, target.intercepts, read).function(), len(read))
        given = self.scope.names.fresh("given")
        features = [
            self.kernel("features", each.columns, (), tuple(map(ungroup, passes.features[each.size].values())))
            for each in read
        ]
        log_prior = target.prior()
        options = {
            "names": tuple(name.name for name in self.parameters),
            "is_kinked": bool(self.widths),
            "barriers": tuple(barriers),
            "prior": log_prior != 0 and self.kernel("prior", (), self.parameters, log_prior),
            "shears": self.shears(),
            "curve": not self.update.unimodal and self.curve(read, given),
        }
        self.define_all(given)
        samples = [call(Features, self.rows(each), own, given) for each, own in zip(read, features, strict=True)]
        arguments = [each.rows for each in read], samples, given, Add(*self.problem.densities), Field(OUTCOME, "batch")
        return call(ScalarObjective, function, guess, *arguments, **{key: own for key, own in options.items() if own})

    def add(self, function: Define, before: int) -> Symbol:
        """So many of its parameters go `before` what is given."""
        self.functions.append((function, before))
        return function.name

    def kernel(self, hint: str, before: Sequence[Basic], after: Sequence[Basic], result: Code) -> Symbol:
        return self.add(kernel(hint, (*before, *after), result, self.facts, self.scope.names), len(before))

    def define_all(self, bundle: Symbol) -> None:
        scope = self.scope
        given = scope.names.in_order(name for name in reads([each for each, _ in self.functions]) if not name.is_Matrix)
        for part, name in self.tape.constants.items():
            if name in given and name != part:
                scope.add(Let(name, stable(ungroup(part), self.facts)))
        for each, before in self.functions:
            scope.define(replace(each, parameters=(*each.parameters[:before], *given, *each.parameters[before:])))
        scope.add(Let(bundle, tuple(given)))

    def shears(self) -> tuple[Symbol, ...]:
        """The functions from the search's coordinates to the parameters, and back."""
        if not (intercepts := self.target.intercepts):
            return ()
        old = [intercepts.get(name, name) for name in self.parameters]
        new = [*map(unsheared, self.parameters, old)]
        return tuple(
            self.kernel(hint, (), self.parameters, tuple(map(self.sums.condition, values)))
            for hint, values in (("to_parameters", old), ("to_coordinates", new))
        )

    def curve(self, read: Sequence[Pass], given: Symbol) -> Call | None:
        """The first curve whose nonlinear parameters are all searched for."""
        samples = {sample.size: sample for sample in self.problem.model.samples}
        known = names_in(self.update.objective.likelihood) - set(self.parameters)
        unknown = [name for name in self.problem.parameters if name not in known]
        for each in read:
            for curve, response in relations_in(samples[each.size]):
                form = curve_form(self.target.moved(curve), response, unknown)
                if form and {*form.nonlinear} <= {*self.parameters}:
                    self.is_all_curve = {*self.parameters} <= {*form.nonlinear, *form.columns}
                    return self.curve_of(form, each, given)
        return None

    def curve_of(self, form: CurveForm, each: Pass, given: Symbol) -> Call:
        places = {name: place for place, name in enumerate(self.parameters)}
        parts = self.kernel("curve", each.columns, form.nonlinear, (form.response, *form.columns.values()))
        options: dict[str, Code] = {"is_monotone": True} if form.is_monotone else {}
        if form.waves:
            options["waves"] = {places[name]: float(power) for name, (_, power) in form.waves.items()}
            options["times"] = self.kernel("times", each.columns, (), tuple(times for times, _ in form.waves.values()))
        linear, nonlinear = ([places.get(name) for name in names] for names in (form.columns, form.nonlinear))
        return call(Curve, each.rows, given, parts, linear, nonlinear, **options)

    def rows(self, each: Pass) -> Code:
        self.scope.keep(each.rows)
        column, *others = each.columns
        if others or not self.problem.domains[column].integer:
            return each.rows
        return call(tallied, each.rows, *(self.sums.condition(end(column, each.size)) for end in (Least, Greatest)))

    def options(self) -> Call:
        problem, intercepts, (term,) = self.problem, self.target.intercepts, self.update.objective.likelihood
        assert isinstance(term, Term)
        names = tuple(
            text(unsheared(name, intercepts[name])) if name in intercepts else name.name for name in self.parameters
        )
        listed = {
            place: [*own] for place, name in enumerate(self.parameters) if (own := problem.domains[name].outcomes)
        }
        domains = [(place, domain) for place, domain in enumerate(self.domains.values()) if place not in listed]
        closed = {(place, -1): domain.lower for place, domain in domains if domain.lower_closed}
        closed |= {(place, 1): domain.upper for place, domain in domains if domain.upper_closed}
        conditions = (when for node in term.body.atoms(Piecewise) for _, when in node.args)
        options = {
            "unimodal": self.update.unimodal,
            "collapses": not (problem.has_discrete_data or self.is_all_curve),
            "is_bounded": problem.has_discrete_data and not problem.model.priors,
            "has_pieces": any(depends_on(when, self.parameters) for when in conditions),
            "has_bumps": any(has_bumps(each.law, self.parameters) for each in problem.model.statements),
            "closed": tuple(closed),
            "moving": tuple(key for key, end in closed.items() if end.has(Statistic)),
            "whole": tuple(place for place, domain in domains if domain.integer),
            "listed": listed,
            "assumption": assumption(problem).format(),
        }
        return call(
            SearchOptions, names, self.lowering.title, **{key: value for key, value in options.items() if value}
        )
