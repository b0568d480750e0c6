"""Vector arguments that are listed in scalar parameters, as in Multinomial(m, [p^2, 2*p*(1-p), (1-p)^2])."""

from dataclasses import replace

from sympy import Add, Basic, Expr, ImmutableMatrix, Mul, S

from derive import integrals
from derive.algebra.restating import restated, unused
from derive.expressions import Across, AcrossProduct, Column, Entry, MatrixMean, Mean
from derive.families.family import Family
from derive.model import Named, Statement, Table, named_law, runs_over_entries
from derive.solution import Problem, Solution, Subproblem
from derive.solver.narration.row_sums import with_row_sums
from derive.solver.pose import pose
from derive.solver.rules.rule import Maximise

Entries = dict[Basic, tuple[Column, ...]]


def unroll_lists(problem: Problem, maximise: Maximise) -> Solution | None:
    """Each entry becomes a column of its own, and the scalar solver does the rest."""
    model = problem.model
    statements = [statement for statement in model.observations if runs_over_entries(statement)]
    if not statements or not all(isinstance(_vector_argument(each), ImmutableMatrix) for each in statements):
        return None
    entries = {
        each.subject: tuple(
            Column(unused(model, f"{each.subject.name}_{place + 1}").name)
            for place in range(_vector_argument(each).rows)
        )
        for each in statements
        if not named_law(each).family.labelled
    }
    samples = tuple(
        replace(
            sample,
            statements=tuple(
                part
                for each in sample.statements
                for part in (_unrolled(each, entries) if each in statements else [each])
            ),
            columns=tuple(part for column in sample.columns for part in entries.get(column, [column])),
        )
        for sample in model.samples
    )
    scalar = maximise(pose(replace(model, samples=samples)))
    back = {column: Entry(vector, place) for vector, own in entries.items() for place, column in enumerate(own, 1)}
    sizes = {column: sample.size for sample in samples for column in sample.columns}
    means = {
        Mean(column, sizes[column]): Entry(MatrixMean(e.array, sizes[column]), e.index) for column, e in back.items()
    }
    shown = restated(replace(scalar, plan=()), back | means)
    steps, estimates, conditions = with_row_sums((shown.steps, shown.estimates, shown.conditions), model)
    domains = {**shown.problem.domains, **{vector: scalar.problem.domains[own[0]] for vector, own in entries.items()}}
    ranks = {each.subject: each.subject + 1 for each in statements if each.subject not in entries}
    plan = (Subproblem(scalar, meanings=back | means, columns=back | ranks),)
    return Solution(replace(shown.problem, model=model, domains=domains), plan, estimates, conditions, steps)


def _unrolled(statement: Statement, entries: Entries) -> list[Statement]:
    """One statement for each entry, whose densities multiply to that of the vector."""
    law, listed = named_law(statement), _vector_argument(statement)
    if law.family.labelled:
        return [Statement(statement.subject, Table({S(place): each for place, each in enumerate(listed, 1)}))]

    def opened(node: Across | AcrossProduct) -> Expr:
        terms = (node.term.xreplace({node.index: S(place + 1)}) for place in range(listed.rows))
        return (Add if isinstance(node, Across) else Mul)(*terms)

    columns = entries[statement.subject]
    density = integrals.density(law, statement.subject).replace(lambda n: isinstance(n, Across | AcrossProduct), opened)
    density = density.replace(Entry, lambda array, at: (columns if array == statement.subject else array)[at - 1])
    parameters = tuple(replace(parameter, rank=0, simplex=False) for parameter in law.family.parameters)
    return [
        Statement(
            column,
            Named(
                Family(law.family.name, parameters, law.family.support, lambda *_, own=own: own),
                {**law.arguments, parameters[-1].keyword: argument},
            ),
        )
        for column, argument, own in zip(columns, listed, [density, *[S.One] * (listed.rows - 1)], strict=True)
    ]


def _vector_argument(statement: Statement) -> Basic:
    return named_law(statement).values[-1]
