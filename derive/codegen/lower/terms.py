"""An objective over arrays as the runtime's terms: for each sum, its rows, its designs and its body's derivatives."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from sympy import Add, And, Basic, Expr, Piecewise, S, Symbol, oo, true
from sympy.logic.boolalg import Boolean

from derive.algebra.entries import summed_by_entry
from derive.algebra.logs import as_loggamma
from derive.algebra.restating import picks
from derive.algebra.totals import depends_on, split_factors
from derive.codegen.lower.guards import whole_arrays
from derive.codegen.lower.scope import Lowering
from derive.codegen.nodes import Where
from derive.codegen.passes.differentiate import Tape, per_unit
from derive.codegen.passes.liveness import pruned, reads
from derive.codegen.passes.polish import without_zero_logs
from derive.codegen.passes.sharing import kernel, stable
from derive.codegen.passes.smoothing import barrier, rounded, slacks_of
from derive.codegen.passes.term_body import TermBody
from derive.codegen.program import Call, Code, Define, Lambda, Let, call
from derive.expressions import Across, Column, Statistic, ungroup, varies
from derive.printer import text
from derive.runtime.messages import in_words
from derive.runtime.optimize import designs, mixture, parameters, terms
from derive.runtime.optimize.arrays import ArrayObjective
from derive.runtime.optimize.mixture import each_label
from derive.runtime.optimize.terms import entry_rows
from derive.solution import Block, Component, Design, MarginalTerm, MixtureTerm, Objective, Term
from derive.solver.pose.predictors import holds_arrays


def objective_code(
    lowering: Lowering,
    objective: Objective,
    last: Collection[Basic] = (),
    kind: type = ArrayObjective,
    likelihood: Sequence[Code] = (),
    **options: Code,
) -> Call:
    """The blocks that come `last` are profiled out. The `likelihood` is the code of its terms, if that is written."""
    columns = _coefficient_columns(objective)
    blocks = sorted(objective.blocks, key=lambda block: block.symbol in last)
    layout = (block_code(lowering, each, columns.get(each.symbol, "")) for each in blocks)
    plain = (term for term in objective.likelihood if not isinstance(term, MarginalTerm))
    likelihood = [*likelihood, *(term_code(lowering, objective, term) for term in plain)]
    priors = [term_code(lowering, objective, term) for term in objective.priors]
    return call(kind, call(parameters.Parameters, *layout), likelihood, *([priors] if priors else []), **options)


def _coefficient_columns(objective: Objective) -> dict[Basic, str]:
    """What each block multiplies, in the predictors that hold columns of data."""
    found: dict[Basic, str] = {}
    terms = (term.term if isinstance(term, MarginalTerm) else term for term in objective.likelihood)
    for term in (term for term in terms if isinstance(term, Term) and not term.columns):
        for predictor in term.predictors:
            if any(varies(design.column) for design in predictor.designs.values()):
                found = {name: _design_name(name, design) for name, design in predictor.designs.items()} | found
    return found


def _design_name(coefficient: Basic, design: Design) -> str:
    labels = in_words(design.labels or [""])
    if not design.labels:
        return column_name(coefficient, design.column)
    return (
        f"the indicators of {labels}"
        if design.column == 1
        else f"{column_name(coefficient, design.column)} by {labels}"
    )


def column_name(coefficient: Basic, column: Basic) -> str:
    if column.is_number:
        return f"the constant column of {coefficient.name}"
    return column.name if column.is_symbol else text(column)


def block_code(lowering: Lowering, block: Block, column: str = "") -> Call:
    domain, counts, in_order = block.domain, lowering.problem.model.label_counts, lowering.scope.labels.in_order
    closed = bool(domain.lower_closed and domain.lower.is_finite), bool(domain.upper_closed and domain.upper.is_finite)
    labels = [
        in_order[label]
        for label, count in counts.items()
        if block.axes[:1] == (count,) and isinstance(in_order.get(label), Symbol)
    ]
    options = {
        "shape": block.axes,
        "lower": None if domain.lower == -oo else whole_arrays(domain.lower),
        "upper": None if domain.upper == oo else whole_arrays(domain.upper),
        "closed": closed if any(closed) else None,
        "space": None if block.space == "interval" else block.space,
        "is_whole": domain.integer and not domain.outcomes,
        "values": [*domain.outcomes],
        "column": column,
        "labels": labels[0] if labels else None,
    }
    given = {key: value for key, value in options.items() if isinstance(value, Basic) or value}
    return call(parameters.Block, block.symbol.name, **given)


def term_code(lowering: Lowering, objective: Objective, term: Term | MixtureTerm) -> Call:
    if isinstance(term, MixtureTerm):
        return _mixture_code(lowering, objective, term)
    term = _in_statistics(lowering, objective, term)
    if each := next((lowering.first[axis] for axis in term.axes if axis in lowering.first), None):
        lowering.scope.labels.require_codes(each.columns)
        rows, columns = each.rows, each.columns
    else:
        rows, columns = _entry_rows(lowering, term)
    writer = BodyWriter(lowering, objective, term, columns)
    slacks = slacks_of(term.support)
    kinds = [[*slacks], [slack for slack, is_closed in slacks.items() if not is_closed]]
    barriers = [writer.body(Add(*map(barrier, own)), hint="barrier") if own else None for own in kinds]
    return call(
        terms.Term, rows, writer.body(term.body, And(*term.support), has_constant=True), *([barriers] if slacks else [])
    )


def _in_statistics(lowering: Lowering, objective: Objective, term: Term) -> Term:
    """A sum over rows that holds whole arrays is taken once, if their mean and scatter suffice for it."""
    if not any(axis in lowering.first for axis in term.axes):
        return replace(term, body=lowering.arrays.restated(term.body))
    if term.support or picks(term.body) or not holds_arrays(term.body, objective.parameters):
        return term
    summed = lowering.arrays.restated(summed_by_entry(term.body, *term.axes))
    return term if summed.has(Statistic) else Term((), summed)


def _entry_rows(lowering: Lowering, term: Term) -> tuple[Code, tuple[Basic, ...]]:
    position = Column("position")
    known = {column: lowering.computed(value) for column, value in term.columns.items() if column != position}
    vectors, numbers = ([column for column in known if column.is_Matrix == is_vector] for is_vector in (True, False))
    values = [[known[column] for column in own] for own in (vectors, numbers)] if known else []
    return call(entry_rows, term.axes, *values), (position, *vectors, *numbers)


def _mixture_code(lowering: Lowering, objective: Objective, term: MixtureTerm) -> Call:
    each = lowering.first[term.size]
    lowering.scope.labels.require_codes(each.columns)
    columns = (*each.columns, *([] if term.latent is None else [term.latent]))
    components: Code = [_component_code(lowering, objective, part, columns) for part in term.components]
    if term.latent is not None:
        components = call(each_label, *components, lowering.problem.model.label_counts[term.latent])
    return call(mixture.MixtureTerm, each.rows, components)


def _component_code(lowering: Lowering, objective: Objective, part: Component, columns: tuple[Basic, ...]) -> Call:
    writer = BodyWriter(lowering, objective, replace(part.term, support=(part.inside,)), columns)
    fixed = And(*(each for each in And.make_args(part.inside) if not depends_on(each, writer.variables)))
    options: dict[str, Code] = {"is_continuous": part.is_continuous, "may_collapse": part.may_collapse}
    if fixed is not true:
        options["inside"] = Lambda(columns, stable(fixed, lowering.facts))
    weighing = Lambda((*columns, *writer.variables), (part.log_weight, part.exact))
    return call(mixture.Component, writer.body(part.term.body, part.inside, hint="component"), weighing, **options)


class BodyWriter(TermBody):
    """The functions that give a body's value and derivatives from its `columns` and variables."""

    def __init__(
        self,
        lowering: Lowering,
        objective: Objective,
        term: Term,
        columns: tuple[Basic, ...],
        nodes: Sequence[Basic] = (),
    ) -> None:
        super().__init__(objective, term, lowering.facts, nodes)
        self.lowering, self.names, self.columns = lowering, lowering.names, columns

    def body(self, expression: Expr, allowed: Boolean = true, has_constant: bool = False, hint: str = "row") -> Call:
        if self.has_whole_arrays:
            return self._array_body(as_loggamma(expression), allowed, hint)
        (moving, constant), names = self.computable(expression, has_constant), self.names
        widths = {name: names.fresh(f"{name.name}_width") for name in self.variables}
        smooth = rounded(moving, widths)
        is_kinked = smooth.has(*widths.values())

        units = {name: names.fresh(f"{name.name}_unit") for name in self.variables}
        directions = {name: S.One if self._is_sum(name) else unit for name, unit in units.items()}
        tape = Tape(names, per_unit(directions), widths.values())
        tape.along_rows |= {
            each for name in self.variables if self._is_by_row(name) for each in (name, units[name], widths[name])
        }
        jet, arguments = (
            tape.jet(smooth),
            (*self.columns, *self.variables, *units.values(), *(widths.values() if is_kinked else ())),
        )
        value = _within(jet.value, allowed)
        orders = {"value": (value,), "gradient": (value, *jet.first), "hessian": (value, *jet.parts[1:])}
        orders |= {"scores": (S.Zero, *jet.first)} if has_constant else {}
        jets = [self._function(f"{hint}_{order}", arguments, tape, own) for order, own in orders.items()]
        options: dict[str, Code] = {"is_kinked": True} if is_kinked else {}
        if constant != 0:
            options["constant"] = Lambda(self.columns, stable(constant, self.facts))
        listed = [[self._design(*pair) for pair in own.items()] for own in self.designs.values()]
        return call(terms.Body, Lambda(self.columns, listed), jets, **options)

    def _is_sum(self, variable: Basic) -> bool:
        """Whether it is more than one coordinate, so that its derivatives are in no unit."""
        first, *others = self.designs[variable].values()
        return bool(others) or first.column != 1

    def _is_by_row(self, variable: Basic) -> bool:
        latent = [statement.subject for statement in self.lowering.problem.model.latent]
        return any(varies(each.column) or set(each.labels) - set(latent) for each in self.designs[variable].values())

    def _design(self, name: Basic, design: Design) -> Call:
        options: dict[str, Code] = {} if design.column == 1 else {"column": stable(design.column, self.facts)}
        for label, size in zip(design.labels, self.blocks[name].axes, strict=False):
            options["codes"] = options.get("codes", 0) * size + self.lowering.scope.labels.codes.get(label, label)
        return call(designs.Design, name.name, **options)

    def _array_body(self, expression: Expr, allowed: Boolean, hint: str) -> Call:
        def changes(letter: str) -> dict[Basic, Basic]:
            fresh, fresh_array = self.names.fresh, self.names.fresh_array
            return {
                name: fresh_array(f"{name.name}_{letter}", *name.shape)
                if name.is_Matrix
                else fresh(f"{name.name}_{letter}")
                for name in self.variables
            }

        expression = expression.replace(Across, lambda term, *rest: Across(without_zero_logs(term, self.facts), *rest))
        us, vs, arguments = changes("u"), changes("v"), (*self.columns, *self.variables)
        value = self.lowering.scope.define(
            kernel(f"{hint}_value", arguments, (_within(expression, allowed),), self.facts, self.names)
        )
        if hint == "component":  # EM needs no derivatives
            return call(terms.ArrayBody, [name.name for name in self.variables], value)
        tape = Tape(self.names, [us, vs])
        jet = tape.jet(stable(expression, self.facts))
        along = self._function(
            f"{hint}_along", (*arguments, *us.values(), *vs.values()), tape, (jet.value, jet.first[1], jet.second[1])
        )
        return call(terms.ArrayBody, [name.name for name in self.variables], value, along)

    def _function(self, hint: str, arguments: Sequence[Basic], tape: Tape, results: Sequence[Expr]) -> Symbol:
        fixed = [
            Let(name, stable(ungroup(value), self.facts))
            for value, name in (tape.constants | tape.features).items()
            if name != value
        ]
        steps = [Let(name, tape.lines[name]) for name in tape.needed(results)]
        result = tuple(self._in_few_passes(each, tape, steps) for each in results)
        body = pruned([*fixed, *steps], reads(result))
        return self.lowering.scope.define(Define(self.names.fresh(hint), tuple(arguments), body, result))

    def _in_few_passes(self, result: Expr, tape: Tape, steps: list[Let]) -> Expr:
        """Whatever is the same in every row is worked out first."""
        if isinstance(result, Piecewise) or not tape.varies(result):
            return result
        multiples: defaultdict[Expr, Expr] = defaultdict(lambda: S.Zero)
        for inside, outside in (split_factors(term, tape.varies) for term in Add.make_args(result)):
            multiples[inside] += outside
        named = {inside: self.names.fresh("s") for inside, multiple in multiples.items() if not multiple.is_Atom}
        steps += [Let(name, multiples[inside]) for inside, name in named.items()]
        return Add(*(named.get(inside, multiple) * inside for inside, multiple in multiples.items()))


def _within(value: Expr, allowed: Boolean) -> Expr:
    return value if allowed is true else Where(allowed, value, -oo)
