"""A short program as a script in base R, whose function reads and checks its inputs."""

from collections.abc import Iterator
from typing import Any

from sympy import Dummy

from derive.codegen.backends.infix import Text
from derive.codegen.backends.short.heading import heading
from derive.codegen.backends.short.r import WRITTEN_OUT, RPrinter
from derive.codegen.program import WEIGHTS
from derive.codegen.short import Opening, short_program
from derive.codegen.short.program import Input, Table
from derive.resources import TEMPLATES
from derive.runtime.floats import LEAST_WEIGHT
from derive.runtime.messages import in_words
from derive.solution import Solution


def r_script(solution: Solution) -> str:
    printer = ScriptPrinter(short_program(solution, Opening(solution.problem, is_weighted=True)))
    estimate, routines = "\n".join(printer.estimate()), printer.routine_texts()
    texts = (
        TEMPLATES.joinpath("code", f"{name}.R").read_text("utf-8").strip()
        for name in WRITTEN_OUT
        if name in printer.called
    )
    usage = "estimate() returns a named list, and stops where the data are impossible or no estimate exists."
    comment = "\n".join(f"# {line}".rstrip() for line in (*heading(solution), usage))
    return "\n\n".join([comment, estimate, *routines, *texts]) + "\n"


class ScriptPrinter(RPrinter):
    def estimate(self) -> list[str]:
        program = self.program
        self.weights = self.name(WEIGHTS)
        arguments = ", ".join([*(self.name(each.symbol) for each in program.arguments), f"{self.weights} = NULL"])
        results = ", ".join(f"{self.key(name)} = {self.name(each)}" for name, each in program.outputs.items())
        head = self.line("estimate <- function(", arguments, ") {")
        with self.deeper():
            body = self.block((*program.checks, *program.body))  # first, to learn which sizes it mentions
            opening = [line for table in program.tables for line in self.read_table(table)]
            opening += [line for pair in program.labelled.items() for line in self.coding(*pair)]
            opening += [line for each in program.constants for line in self.read_constant(each)]
            return [*head, *opening, "", *body, *self.line("list(", results, ")"), "}"]

    def key(self, name: str) -> str:
        return name if name.isascii() and name.isidentifier() and name not in self.RESERVED else self.label(name)

    def read_table(self, table: Table) -> Iterator[str]:
        weights, columns = self.name(table.weights), {self.name(each.symbol): each for each in table.columns}
        for each, source, lag in table.shifts:
            earlier = f"utils::head({self.name(source)}, -{lag})" if lag else self.name(source)
            cut = f"utils::tail({earlier}, -{table.order - lag})" if lag < table.order else earlier
            yield from self.assigning(self.name(each.symbol), cut)
        for name, each in columns.items():
            if each.kind == "numbers":
                shaping = "rbind" if each.is_one_row else "as.matrix" if each.shape[1:] else "drop"
                yield from self.assigning(name, f'{shaping}(as_numbers("{name}", {name}))')
        yield from self.read_weights(weights, columns)
        for name, each in columns.items():
            yield from self.read_column(name, each, f"{weights} > 0")
        yield from self.assigning(weights, f"{weights}[{weights} > 0]")
        if table.count in self.mentioned:
            yield from self.assigning(self.name(table.count), f"length({weights})")

    def read_weights(self, weights: str, columns: dict[Text, Input]) -> Iterator[str]:
        ones, given = f"rep(1, NROW({next(iter(columns))}))", f'as_numbers("weights", {self.weights})'
        yield from self.assigning(weights, f"if (is.null({self.weights})) {ones} else {given}")
        lengths = [f"{'nrow' if each.shape[1:] else 'length'}({name})" for name, each in columns.items()]
        faults = [
            *(f"{length} != length({weights})" for length in lengths),
            f"!isTRUE(all({weights} >= 0) && sum({weights}) >= {LEAST_WEIGHT!r} && sum({weights}) < Inf)",
        ]
        demand = "must have rows, as many each," if lengths[1:] else "must have rows,"
        message = f"{in_words(columns)} {demand} with weights that are not negative and add up to at least 1"
        yield from self.refusing(" || ".join(faults), message)

    def read_column(self, name: str, column: Input, is_counted: str) -> Iterator[str]:
        yield from self.assigning(name, f"{name}[{is_counted}{', , drop = FALSE' if column.shape[1:] else ''}]")
        if column.shape[1:]:
            yield from self.sized(column.shape[1], f"ncol({name})", name)

    def coding(self, levels: Any, columns: list[Input]) -> Iterator[str]:
        names, factor = [self.name(each.symbol) for each in columns], self.name(Dummy("factor"))
        first, *others = names
        if others:
            differ = " || ".join(f"!identical(levels({first}), levels({other}))" for other in others)
            yield from self.refusing(differ, f"{in_words(names)} must be factors with the same levels, or no factors")
        together = Text(f"unlist(list({', '.join(names)}))") if others else first
        yield from self.assigning(factor, self.filled("as_labels", Text(f'"{first}"'), together))
        yield from self.sized(levels, f"nlevels({factor})", first)
        for place, each in enumerate(columns):
            rows = " + ".join([*(f"length({name})" for name in names[:place]), f"seq_along({names[place]})"])
            yield from self.assigning(self.name(each.codes), f"as.integer({factor})" + (f"[{rows}]" if others else ""))

    def read_constant(self, constant: Input) -> Iterator[str]:
        name = self.name(constant.symbol)
        if constant.shape and constant.shape[0].is_Symbol and constant.shape[0] not in self.bound:
            self.mentioned.add(constant.shape[0])
            yield from self.sized(constant.shape[0], f"NROW({name})", name)
        shape = Text(f"c({', '.join(map(self.text, constant.shape))})" if constant.shape else "1")
        value = name if constant.shape else Text(f"unname({name})")
        yield from self.assigning(name, self.filled("by_position", Text(f'"{name}"'), value, shape))
