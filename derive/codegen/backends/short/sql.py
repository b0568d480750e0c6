"""A closed form in single numbers as one SELECT, which PostgreSQL, DuckDB and SQLite all read."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from sympy import Basic, Dummy, Expr, Pow, S, false, log, nan, true

from derive.codegen.backends.infix import Binding, ExpressionPrinter, Text
from derive.codegen.backends.lines import COLUMNS, broken
from derive.codegen.backends.short.heading import heading
from derive.codegen.backends.short.sql_columns import Columns, Running
from derive.codegen.names import Names
from derive.codegen.program import NoShortForm
from derive.codegen.short import Opening, short_program
from derive.codegen.short.nodes import (
    At,
    Every,
    Highest,
    Index,
    Reduction,
    Summed,
    indices_in,
)
from derive.codegen.short.program import ShortProgram
from derive.errors import ModelError
from derive.runtime.floats import HUGE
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


def sql_query(solution: Solution, by: str | None = None) -> str:
    problem = solution.problem
    if not solution.is_closed_form:
        raise NoShortForm("it has no closed form, and a SELECT cannot iterate")
    if problem.model.has_lags:
        raise NoShortForm("its rows have an order, and those of a table have none")
    opening = Opening(problem)
    if not opening.is_in_numbers:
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


class SqlPrinter(ExpressionPrinter):
    """A reduction is a window function while it `is_window`, and otherwise an aggregate."""

    LANGUAGE, AND, OR = "SQL", "AND", "OR"
    RELATIONS = {"==": "=", "!=": "<>"}
    CONSTANTS = {S.NaN: "NULL", S.Infinity: str(HUGE), true: "TRUE", false: "FALSE"}
    FUNCTIONS = FUNCTIONS

    def __init__(self, program: ShortProgram, by: str | None) -> None:
        super().__init__(Names(reserved=[GROUP]))
        self.program, self.by, self.columns = program, by, Columns(program, FUNCTIONS)
        counts = {table.count: Summed(S.One, Index(table.count, is_row=True)) for table in program.tables}
        self.definitions = counts | self.columns.definitions
        self.spellings: dict[Basic, str] = {}
        self.is_window = True

    def name(self, symbol: Basic) -> Text:
        if symbol not in self.spellings:
            name = self.names.identifier(symbol.name.lower())
            self.spellings[symbol] = name if isinstance(symbol, Dummy) and "_" in name else quoted(name)
        return Text(self.spellings[symbol])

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
        if isinstance(node, At):
            return self.name(node.array)
        if isinstance(node, Reduction):
            return self.reduction(node)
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


class Query(SqlPrinter):
    """Each step is a table that adds columns to the one before.

    A statistic that another needs row by row is a window function. All the others are taken by the one GROUP BY.
    """

    def statement(self) -> str:
        self.steps: dict[str, list[str]] = {}
        outputs = {key: self.columns.current[name] for key, name in self.program.outputs.items()}
        has_estimate = self.name(self.columns.has_estimate)
        self.add_tables({self.columns.has_estimate, *outputs.values()})
        results = [
            f"CASE WHEN {has_estimate} THEN {self.name(name)} END AS {quoted(key)}" for key, name in outputs.items()
        ]
        group = [] if self.by is None else [f"{GROUP} AS {quoted(self.by)}"]
        tables = (
            f"{name} AS (\n" + "".join(f"    {line}\n" for line in lines) + ")" for name, lines in self.steps.items()
        )
        return "\n".join([f"WITH {', '.join(tables)}", *self.select([*group, *results], "ORDER")])

    def add_tables(self, wanted: set[Basic]) -> None:
        live = self.needs(wanted)
        reductions = [name for name, value in self.definitions.items() if name in live and isinstance(value, Reduction)]
        early = self.needs(each for name in reductions for each in _uses(self.definitions[name]))
        grouped = [name for name in reductions if name not in early]
        late = [name for name in self.definitions if name in live - early - {*grouped}]
        used_late = wanted.union(*(_uses(self.definitions[name]) for name in late))

        self.steps["given"] = self.select([*self.given()])
        self.add_steps("each_row", [name for name in self.definitions if name in early])
        self.is_window = False
        carried = (f"MIN({name}) AS {name}" for name in sorted(map(self.name, used_late - {*grouped, *late})))
        group = [] if self.by is None else [GROUP]
        self.steps["each_group"] = self.select([*group, *map(self.defining, grouped), *carried], "GROUP")
        self.add_steps("estimates", late)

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
            self.steps[f"{hint}_{depth}"] = self.select(["*", *map(self.defining, own)])

    def defining(self, name: Basic) -> str:
        return f"{self.text(self.definitions[name])} AS {self.name(name)}"

    def select(self, columns: Sequence[str], clause: str = "") -> list[str]:
        """From the latest step. The `clause` goes by the groups, if there are any."""
        lines = ["SELECT"]
        for place, column in enumerate(columns, 1):
            has_text = "'" in column or (self.by is not None and quoted(self.by) in column)  # which no break may split
            first, *rest = [column] if has_text else broken(column, COLUMNS - 13)
            lines += [f"    {first}", *(f"        {piece}" for piece in rest)]
            lines[-1] += "," if place < len(columns) else ""
        lines.append(f"FROM {next(reversed(self.steps), 'data')}")
        return [*lines, f"{clause} BY {GROUP}"] if clause and self.by is not None else lines

    def given(self) -> Iterator[str]:
        """A number is NULL unless it is finite. SQLite would cast any text to 0."""
        if self.by is not None:
            yield f"data.{quoted(self.by)} AS {GROUP}"
        for each in self.program.inputs:
            value = f"{'data' if each.shape else 'constants'}.{quoted(each.symbol.name)}"
            if each.kind == "numbers":
                number = f"CAST({value} AS DOUBLE PRECISION)"
                value = f"CASE WHEN {number} = {value} AND ABS({number}) < {HUGE} THEN {number} END"
            yield f"{value if each.shape else f'(SELECT {value} FROM constants)'} AS {self.name(each.symbol)}"


def _uses(value: Basic) -> set[Basic]:
    """A reduction's length is no column."""
    inner = value.term if isinstance(value, Reduction) else value
    return inner.free_symbols - indices_in(inner)
