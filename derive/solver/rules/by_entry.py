"""Independent entries, each with parameters of its own, are solved once for a generic entry."""

from dataclasses import replace

from sympy import Basic, MatrixSymbol, Piecewise, S

from derive.algebra.entries import entry_deviation
from derive.algebra.restating import found_in, names_in, restated
from derive.expressions import CONST, Column, EachEntry, Entry, Mean, Statistic, Total, symbol, varies
from derive.model import Model, Named, Sample, Statement
from derive.solution import ArrayFormula, Formula, Line, Problem, Solution, Step
from derive.solver.narration.parts import argued, headed, objective_name
from derive.solver.pose import pose
from derive.solver.pose.pooling import picked_labels
from derive.solver.rules.rule import Maximise


def separate_by_entry(problem: Problem, maximise: Maximise) -> Solution | None:
    model, (statement, *others) = problem.model, problem.model.observations
    if others or not isinstance(law := statement.law, Named) or law.family.entry is None:
        return None
    family, index = law.family.entry
    statements = (Statement(Entry(statement.subject, index), replace(law, family=family)), *model.priors)
    entries = found_in((statements, model.constraints), Entry)
    if picked_labels(model) or not {entry.array for entry in entries} >= set(model.parameters):
        return None
    plain = {entry: _plain(entry.array) for entry in entries}
    one = _of_one_entry(model, restated(statements, plain), plain)
    if any(name.is_Matrix for name in names_in(tuple(one.statements))):
        return None
    own = maximise(pose(one))
    back = {name: Entry(entry.array, index) for entry, name in plain.items()}
    statistics = restated(tuple(found_in(tuple(own.updates(Formula)), Statistic)), back)
    if len(own.updates(Formula)) < len(own.plan) or not all(_is_collected(each, model) for each in statistics):
        return None
    units = restated(tuple(own.problem.units.values()), back)
    terms = Line(objective_name(own.problem), own.problem.objective + CONST)
    opening = Step("for", "one-label", restated((terms,), back), {"shared": (), "own": units, "index": index})
    return Solution(
        problem,
        tuple(_for_all_entries(update, back) for update in own.updates(Formula)),
        restated(dict(own.estimates), back),
        restated(own.conditions, back),
        tuple(headed([opening, *argued(own, "for", back)], units)),
    )


def _is_collected(statistic: Statistic, model: Model) -> bool:
    """Whether one pass over the rows gives it for all the entries at once."""
    is_plain = not statistic.term.has(Statistic, *model.parameters)
    return isinstance(statistic, Total | Mean) and (is_plain or entry_deviation(statistic.term) is not None)


def _plain(array: MatrixSymbol) -> Basic:
    return Column(array.name) if varies(array) else symbol(array.name)


def _of_one_entry(model: Model, statements: tuple[Statement, ...], plain: dict[Entry, Basic]) -> Model:
    (sample,), names = model.samples, {entry.array: name for entry, name in plain.items()}
    return replace(
        model,
        samples=(Sample(sample.size, statements[:1], restated(sample.columns, names), sample.weight),),
        parameters=restated(model.parameters, names),
        constants=restated(model.constants, names),
        priors=statements[1:],
        constraints=restated(model.constraints, plain),
    )


def _for_all_entries(formula: Formula, back: dict[Basic, Basic]) -> ArrayFormula:
    """An entry that has no estimate is NaN."""
    entry = back[formula.parameter]
    value = Piecewise(*((case.value if case.exists else S.NaN, case.when) for case in formula.cases), evaluate=False)
    return ArrayFormula(entry.array, EachEntry(value.xreplace(back), entry.index, entry.array.rows))
