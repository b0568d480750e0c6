"""The tests that data and constants must pass, and the message for each."""

from collections.abc import Mapping

from sympy import Abs, Basic, Eq, Le, MatrixSymbol, Ne, Not, OneMatrix, Or, floor, oo
from sympy.logic.boolalg import Boolean

from derive.algebra.restating import picks
from derive.codegen.nodes import Entries, IsFinite
from derive.codegen.passes.liveness import reads
from derive.codegen.program import Code, Reader, Require, RowRule, call
from derive.domains import REALS, Domain
from derive.errors import DataError
from derive.expressions import Across, Column, Dot, Group, Label, Numeral, Statistic, row_columns, symbol, varies
from derive.expressions.arrays import Entry, OverIndex
from derive.expressions.single import One
from derive.model import Model, Sample, Statement, row_sum, runs_over_entries
from derive.printer import text
from derive.runtime.data.faults import any_entry_fails
from derive.runtime.data.labels import as_labels, is_present
from derive.runtime.data.shapes import SUM_TOLERANCE
from derive.solution import Problem


def shown(thing: object) -> str:
    """As a message shows it, safe from `str.format`."""
    return text(thing).replace("{", "{{").replace("}", "}}")


def title_of(problem: Problem) -> str:
    """What a message calls the objective."""
    return "posterior" if problem.model.priors else "likelihood"


def domain_tests(name: Basic, domain: Domain) -> dict[Boolean, str]:
    """Each with what it says that the name must do. An array is tested entry by entry."""
    value = Entries(name) if name.is_Matrix else name
    if domain.outcomes:
        listed = Or(*(Eq(value, outcome, evaluate=False) for outcome in domain.outcomes))
        return {listed: "be one of " + ", ".join(map(shown, domain.outcomes))}
    ends = zip(domain.relations(value), domain.relations(symbol(name.name) if name.is_Matrix else name), strict=True)
    tests = {end: f"satisfy {shown(written)}" for end, written in ends}
    return tests | ({Eq(floor(value), value, evaluate=False): "be a whole number"} if domain.integer else {})


def row_rules(problem: Problem, sample: Sample, readers: Mapping[Basic, Reader]) -> list[RowRule]:
    """Those that a latent label bears on are left out, since a row need not meet them for every component."""
    model, tests = problem.model, list[tuple[Basic, Code, str]]()
    for column in sample.columns:
        domain = problem.domains.get(column, REALS)
        if readers[column] is as_labels:
            tests.append((column, call(is_present, column), "be a label"))
            domain = domain if any(isinstance(each, Label) for each in domain.outcomes) else REALS
        elif column in model.endless_columns:
            tests.append((column, column <= Numeral(oo), "be a number, or inf where there is no limit"))
        else:
            tests.append((column, IsFinite(Entries(column) if column.is_Matrix else column), "be a finite number"))
        tests += [(column, *pair) for pair in domain_tests(column, domain).items()]
    for check in problem.checks:
        columns = [column for column in sample.columns if column in row_columns(check) and not column.is_Matrix]
        if columns and not check.has(Statistic, Across):
            tests.append((columns[0], check, f"satisfy {shown(check)}"))
    rules = [RowRule(column, test, column.name, be, is_by_entry=column.is_Matrix) for column, test, be in tests]
    rules += [_sum_rule(each) for each in sample.statements if runs_over_entries(each) and each.subject.is_Matrix]
    known = {*sample.columns, *model.constants, *(column.rows for column in sample.columns if column.is_Matrix)}
    return [rule for rule in rules if reads(rule) <= known]


def _sum_rule(statement: Statement) -> RowRule:
    subject, wanted = statement.subject, row_sum(statement)
    found = Dot(subject, OneMatrix(*subject.shape))
    test = Le(Abs(Group(found - wanted), evaluate=False), SUM_TOLERANCE, evaluate=False)
    return RowRule(found, test, subject.name, f"sum to {shown(wanted)}", f"the entries of {subject.name} sum to {{}}")


def needs_codes(rule: RowRule) -> bool:
    return isinstance(rule.test, Basic) and any(isinstance(pick.index, Column) for pick in picks(rule.test))


def size_guards(model: Model) -> list[Require]:
    singles = (sample for sample in model.samples if isinstance(sample.size, One))
    message = "the model has a single observation of {name}, but the data have {{}}"
    return [
        Require(Ne(each.size, 1), DataError, message.format(name=each.columns[0].name), (each.size,))
        for each in singles
    ]


def constant_guards(problem: Problem) -> list[Require]:
    """Those that hold a size can run only once the data have given it."""
    guards = []
    for constant in problem.model.constants:
        for test, be in domain_tests(constant, problem.domains.get(constant, REALS)).items():
            if constant.is_Matrix:
                message = f"each entry of the constant {constant.name} must {be}"
                guards.append(Require(call(any_entry_fails, whole_arrays(test)), DataError, message))
            else:
                message = f"the constant {constant.name} is {{}}, but must {be}"
                guards.append(Require(opposite(test), DataError, message, (constant,)))
    for check in (check for check in problem.checks if not varies(check) and not check.has(Statistic)):
        message, names = f"the constants must satisfy {shown(check)}", sorted(check.free_symbols, key=str)
        if check.has(MatrixSymbol):
            guards.append(Require(call(any_entry_fails, whole_arrays(check)), DataError, message))
        else:
            values = ", ".join(f"{name.name} = {{}}" for name in names)
            guards.append(Require(negation(check), DataError, f"{message}, but {values}", tuple(names)))
    return guards


def whole_arrays(expression: Basic) -> Basic:
    """With each generic entry, outside any sum over it, as all the entries at once."""
    if isinstance(expression, Entry) and not expression.index.is_Integer:
        return Entries(expression.array)
    is_leaf = isinstance(expression, OverIndex) or not expression.has(Entry)
    return expression if is_leaf else expression.func(*map(whole_arrays, expression.args))


def opposite(condition: Boolean) -> Boolean:
    """Of a comparison of finite numbers."""
    return condition.negated if condition.is_Relational else Not(condition)


def negation(condition: Boolean) -> Boolean:
    """True also where a side is NaN."""
    return Ne(*condition.args, evaluate=False) if isinstance(condition, Eq) else Not(condition, evaluate=False)
