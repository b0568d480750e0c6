"""A closed form in single numbers as one SELECT, which PostgreSQL, DuckDB and SQLite all read."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from sympy import And, Basic, Dummy, Expr, Ge, Gt, Not, Pow, S, false, log, nan, true

from derive.codegen.backends.short.expressions import Binding, ExpressionPrinter, Text
from derive.codegen.backends.short.heading import heading
from derive.codegen.backends.short.statements import COLUMNS, broken
from derive.codegen.names import Names
from derive.codegen.nodes import Where
from derive.codegen.program import Let, Require
from derive.codegen.short import NoShortForm, Opening, short_program
from derive.codegen.short.loops import hoisted
from derive.codegen.short.portable import in_simpler_terms
from derive.codegen.short.program import (
    At,
    Every,
    Fails,
    Flag,
    Highest,
    Index,
    Lowest,
    OfArrays,
    Reduction,
    ShortProgram,
    Summed,
    array_of,
    at,
    indices_in,
)
from derive.codegen.short.routines import Routine, definition
from derive.errors import ModelError
from derive.expressions.scalar import Scalar
from derive.runtime.floats import HUGE, TIED_WEIGHTS
from derive.solution import Solution

GROUP = "group_label"
LEAST_EXPONENT = -700  # below this, PostgreSQL's exponential stops the query
USAGE = "It reads the table data{}, and gives NULL where the data are impossible or no estimate exists."
FUNCTIONS = {name: name.upper() for name in ("sin", "cos", "tan", "atan", "atan2", "floor", "ceiling", "sign")} | {
    "Abs": "ABS",
    "IsFinite": f"(ABS({{0}}) < {HUGE})",
    "exp": f"EXP(CASE WHEN {{0}} < {LEAST_EXPONENT} THEN {LEAST_EXPONENT} ELSE {{0}} END)",
    "log": "LN(CASE WHEN {0} > 0 THEN {0} END)",
    "sqrt": "SQRT(CASE WHEN {0} >= 0 THEN {0} END)",
    "Min": "CASE WHEN {0} < {1} THEN {0} WHEN {0} >= {1} THEN {1} END",
    "Max": "CASE WHEN {0} > {1} THEN {0} WHEN {0} <= {1} THEN {1} END",
}
"""A function gives NULL outside its domain, where some databases would stop the whole query."""


class Running(Scalar):
    """`Running(weight, value)`: the total weight of the rows whose value is at most this row's."""


def sql_query(solution: Solution, by: str | None = None) -> str:
    problem = solution.problem
    if not solution.is_closed_form:
        raise NoShortForm("it has no closed form, and a SELECT cannot iterate")
    opening = Opening(problem)
    if any(each.symbol.is_Matrix or each.kind == "labels" for each in opening.inputs) or any(
        name.is_Matrix for name in problem.parameters
    ):
        raise NoShortForm("it has vectors or labels, and a SELECT has one column for each number; for groups, use by")
    names = [name.lower() for name in (*solution.estimates, *([] if by is None else [by]))]
    inputs = [each.symbol.name.lower() for each in opening.inputs]
    if len({*names}) < len(names) or len({*inputs}) < len(inputs):
        raise ModelError("SQL cannot tell some of these names apart, since it ignores their case: rename one")
    usage = USAGE.format(" and the one-row table constants" if opening.constants else "")
    comment = "\n".join(f"-- {line}".rstrip() for line in (*heading(solution), usage))
    return f"{comment}\n{Query(short_program(solution, opening), by).statement()}\n"


def quoted(name: str, mark: str = '"') -> str:
    return mark + name.replace(mark, 2 * mark) + mark


class Columns:
    """A program as `definitions` of columns, each made once and with no call of a routine."""

    def __init__(self, program: ShortProgram) -> None:
        self.program, self.current, self.lets, demands = program, dict[Basic, Basic](), list[Let](), []
        for statement in (*program.checks, *program.body):
            if isinstance(statement, Require):
                unless = self.plain(statement.unless)
                demands.append(unless.args[0] if isinstance(unless, Fails) else Not(unless))
            elif isinstance(statement, Let):
                name = array_of(statement.target)
                self.current[name] = array_of(self.named(name.name, self.plain(statement.value), name))
        self.has_estimate = self.named("has_estimate", And(*demands), Flag("has_estimate"))
        self.definitions = {array_of(each.target): each.value for each in hoisted(tuple(self.lets), {})}  # type: ignore[union-attr]

    def named(self, hint: str, value: Basic, name: Basic | None = None) -> Basic:
        name = Dummy(hint, real=True) if name is None or name in self.current else name
        self.lets.append(Let(target := at(name, *indices_in(value)), value))
        return target

    def plain(self, node: Basic) -> Basic:
        if not node.args:
            return self.current.get(node, node)
        node = node.func(*map(self.plain, node.args))
        if isinstance(node, OfArrays):
            return self.median(*node.args)
        if isinstance(node, Routine):
            routine = definition(node.func)
            if not all(isinstance(each, Let) for each in routine.body):
                raise NoShortForm("it needs a special function that SQL does not have")
            known = {
                name: self.operand(name.name, value) for name, value in zip(routine.parameters, node.args, strict=True)
            }
            for each in routine.body:
                known[each.target] = self.operand(each.target.name, self.plain(each.value.xreplace(known)))  # type: ignore[union-attr]
            return self.plain(routine.result.xreplace(known))
        simpler = None if type(node).__name__ in FUNCTIONS else in_simpler_terms(node)
        return node if simpler is None else self.plain(simpler)

    def operand(self, hint: str, value: Basic) -> Basic:
        return value if value.is_Atom or isinstance(value, At) else self.named(hint, value)

    def median(self, values: Basic, weights: Basic | None = None) -> Expr:
        row = Index(self.program.tables[0].count, is_row=True)
        value, weight = At(values, row), S.One if weights is None else At(weights, row)
        running, half = (
            self.named("weight_so_far", Running(weight, value)),
            self.named("half_weight", Summed(weight / 2, row)),
        )
        tests = Ge(running, half * (1 - TIED_WEIGHTS)), Gt(running, half * (1 + TIED_WEIGHTS))
        low, high = (
            self.named(f"{values.name}_{end}", Lowest(Where(test, value, nan), row))
            for end, test in zip(("low", "high"), tests, strict=True)
        )
        return low / 2 + high / 2


class Query(ExpressionPrinter):
    """Each step is a table that adds columns to the one before.

    A statistic that another needs row by row is a window function. All the others are taken by the one GROUP BY.
    """

    LANGUAGE, AND, OR = "SQL", "AND", "OR"
    RELATIONS = {"==": "=", "!=": "<>"}
    CONSTANTS = {S.NaN: "NULL", S.Infinity: str(HUGE), true: "TRUE", false: "FALSE"}
    FUNCTIONS = FUNCTIONS

    def __init__(self, program: ShortProgram, by: str | None) -> None:
        super().__init__(Names(reserved=[GROUP]))
        self.program, self.by, self.columns, self.spellings = program, by, Columns(program), dict[Basic, str]()
        self.definitions = {
            table.count: Summed(S.One, Index(table.count, is_row=True)) for table in program.tables
        } | self.columns.definitions
        self.is_window, self.steps = True, list[tuple[str, list[str]]]()

    def name(self, symbol: Basic) -> Text:
        if symbol not in self.spellings:
            name = self.names.identifier(symbol.name.lower())
            self.spellings[symbol] = name if isinstance(symbol, Dummy) and "_" in name else quoted(name)
        return Text(self.spellings[symbol])

    def entry(self, node: At) -> Text:
        return self.name(node.array)

    def whole(self, number: int) -> Text:
        return Text(f"{number}.0")

    def label(self, text: str) -> Text:
        return Text(quoted(text, "'"))

    def negation(self, condition: Basic) -> Text:
        return Text(f"NOT {self.text(condition):b}", Binding.NEGATION)

    def choice(self, condition: Basic, value: Expr, otherwise: Expr) -> Text:
        rest = "" if otherwise is nan else f" ELSE {self.text(otherwise)}"
        return Text(f"CASE WHEN {self.text(condition)} THEN {self.text(value)}{rest} END")

    def divisor(self, text: Text, value: Expr) -> Text:
        is_safe = value.is_number or (value.free_symbols <= {*self.program.sizes} and value.is_Atom)
        return text if is_safe else Text(f"NULLIF({text}, 0)")

    def power(self, base: Expr, exponent: Expr) -> Text:
        if exponent in (1, S.Half):
            return super().power(base, exponent)
        text = self.text(base)
        return self.filled(
            "POWER",
            text if exponent.is_Integer else Text(f"CASE WHEN {text} >= 0 THEN {text} END"),
            self.text(exponent),
        )

    def function(self, node: Basic) -> Text:
        if node.is_number and not node.has(nan):
            return self.number(node.evalf(17))
        if not isinstance(node, Running):
            return super().function(node)
        weight, value = map(self.text, node.args)
        return Text(f"SUM({weight}) OVER ({self.partition} ORDER BY {value})".replace("( ", "("))

    @property
    def partition(self) -> str:
        return "" if self.by is None else f"PARTITION BY {GROUP}"

    def reduction(self, node: Reduction) -> Text:
        over, term = f" OVER ({self.partition})" if self.is_window else "", self.text(node.term)
        if isinstance(node, Every):
            return Text(f"MIN(CASE WHEN {term} THEN 1 ELSE 0 END){over} = 1", Binding.COMPARISON)
        if node.term == 1:
            return Text(f"CAST(COUNT(*){over} AS DOUBLE PRECISION)")
        text = f"{'SUM' if isinstance(node, Summed) else 'MAX' if isinstance(node, Highest) else 'MIN'}({term}){over}"
        return Text(
            f"CASE WHEN COUNT({term}){over} = COUNT(*){over} THEN {text} END" if self.may_be_null(node.term) else text
        )

    def may_be_null(self, term: Basic) -> bool:
        """In some row of valid data, which an aggregate would then pass over."""
        if term.has(nan):  # on purpose
            return False
        is_partial = (
            isinstance(part, log) or not (part.exp.is_Integer and part.exp > 0)
            for part in term.atoms(log, Pow)
            if indices_in(part)
        )
        inner = (self.definitions[entry.array] for entry in term.atoms(At) if entry.array in self.definitions)
        return any(is_partial) or any(map(self.may_be_null, inner))

    def needs(self, names: Iterable[Basic]) -> set[Basic]:
        """These, and all that their definitions use."""
        found = {*names}
        for name in reversed(self.definitions):
            found |= _uses(self.definitions[name]) if name in found else set()
        return found

    def add_steps(self, hint: str, names: Sequence[Basic]) -> None:
        """As few as let each column follow those that it uses."""
        depths: dict[Basic, int] = {}
        for name in names:
            depths[name] = 1 + max((depths.get(each, 0) for each in _uses(self.definitions[name])), default=0)
        for depth, own in groupby(sorted(names, key=depths.__getitem__), depths.__getitem__):
            self.add_step(f"{hint}_{depth}", ["*", *map(self.defining, own)])

    def defining(self, name: Basic) -> str:
        return f"{self.text(self.definitions[name])} AS {self.name(name)}"

    def add_step(self, name: str, columns: Sequence[str], source: str = "", ending: str = "") -> None:
        self.steps.append((name, self.select(columns, source, ending)))

    def select(self, columns: Sequence[str], source: str = "", ending: str = "") -> list[str]:
        lines = []
        for place, column in enumerate(columns, 1):
            is_fragile = "'" in column or (self.by is not None and " " in self.by and quoted(self.by) in column)
            first, *rest = [column] if is_fragile else broken(column, COLUMNS - 13)  # never inside a user's text
            lines += [f"    {first}", *(f"        {piece}" for piece in rest)]
            lines[-1] += "," if place < len(columns) else ""
        return ["SELECT", *lines, f"FROM {source or self.steps[-1][0]}", *([ending] if ending else [])]

    def given(self) -> Iterator[str]:
        """A number is NULL unless it is finite. SQLite would cast any text to 0."""
        yield from () if self.by is None else [f"data.{quoted(self.by)} AS {GROUP}"]
        for each in self.program.inputs:
            column = f"data.{quoted(each.symbol.name)}" if each.shape else f"constants.{quoted(each.symbol.name)}"
            number = f"CAST({column} AS DOUBLE PRECISION)"
            value = (
                column
                if each.kind == "text"
                else f"CASE WHEN {number} = {column} AND ABS({number}) < {HUGE} THEN {number} END"
            )
            yield f"{value if each.shape else f'(SELECT {value} FROM constants)'} AS {self.name(each.symbol)}"

    def statement(self) -> str:
        columns, group = self.columns, [] if self.by is None else [GROUP]
        outputs = {key: columns.current[name] for key, name in self.program.outputs.items()}
        live = self.needs([columns.has_estimate, *outputs.values()])
        reductions = [name for name, value in self.definitions.items() if name in live and isinstance(value, Reduction)]
        early = self.needs(each for name in reductions for each in _uses(self.definitions[name]))
        grouped = [name for name in reductions if name not in early]
        late = [name for name in self.definitions if name in live - early - {*grouped}]
        self.add_step("given", [*self.given()], "data")
        self.add_steps("each_row", [name for name in self.definitions if name in early])
        used = {columns.has_estimate, *outputs.values()}.union(*(_uses(self.definitions[name]) for name in late))
        carried = (f"MIN({self.name(name)}) AS {self.name(name)}" for name in sorted(used - {*grouped, *late}, key=str))
        self.is_window = False
        self.add_step(
            "each_group", [*group, *map(self.defining, grouped), *carried], ending=f"GROUP BY {GROUP}" if group else ""
        )
        self.add_steps("estimates", late)
        results = [
            f"CASE WHEN {self.name(columns.has_estimate)} THEN {self.name(name)} END AS {quoted(key)}"
            for key, name in outputs.items()
        ]
        last = self.select(
            [*(f"{GROUP} AS {quoted(self.by)}" for _ in group if self.by), *results],
            ending=f"ORDER BY {GROUP}" if group else "",
        )
        tables = (f"{name} AS (\n" + "\n".join(f"    {line}" for line in lines) + "\n)" for name, lines in self.steps)
        return "WITH " + ", ".join(tables) + "\n" + "\n".join(last)


def _uses(value: Basic) -> set[Basic]:
    """A reduction's length is no column."""
    return {
        name
        for name in (value.term if isinstance(value, Reduction) else value).free_symbols
        if not isinstance(name, Index)
    }
