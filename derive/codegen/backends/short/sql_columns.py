"""A short program as the definitions of columns, for SQL, which has no variables and no functions of one's own."""

from collections.abc import Container, Sequence

from sympy import And, Basic, Dummy, Expr, Ge, Gt, Not, S, nan

from derive.codegen.nodes import Fails, Where
from derive.codegen.program import Let, NoShortForm, Require
from derive.codegen.short.loops import hoisted
from derive.codegen.short.nodes import At, Flag, Index, Lowest, OfArrays, Summed, array_of, at, indices_in
from derive.codegen.short.portable import in_simpler_terms
from derive.codegen.short.program import ShortProgram
from derive.codegen.short.routines import Definition, Routine, definition
from derive.codegen.short.unrolled import Unroller
from derive.expressions.scalar import Scalar
from derive.runtime.floats import TIED_WEIGHTS


class Running(Scalar):
    """`Running(weight, value)`: the total weight of the rows whose value is at most this row's."""


class Columns:
    """A program as `definitions` of columns, each made once, and calling only the language's own `functions`."""

    def __init__(self, program: ShortProgram, functions: Container[str]) -> None:
        self.program, self.functions = program, functions
        self.current: dict[Basic, Basic] = {}  # the column that holds each name's latest value
        self.lets: list[Let] = []
        demands = []
        for statement in Unroller().statements((*program.checks, *program.body)):
            if isinstance(statement, Require):
                unless = self.plain(statement.unless)
                demands.append(unless.args[0] if isinstance(unless, Fails) else Not(unless))
            elif isinstance(statement, Let):
                name = array_of(statement.target)
                self.current[name] = array_of(self.named(name.name, self.plain(statement.value), name))
        self.has_estimate = self.named("has_estimate", And(*demands), Flag("has_estimate"))
        lets = (each for each in hoisted(tuple(self.lets), {}) if isinstance(each, Let))
        self.definitions = {array_of(each.target): each.value for each in lets}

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
            return self.inlined(definition(node.func), node.args)
        simpler = None if type(node).__name__ in self.functions else in_simpler_terms(node)
        return node if simpler is None else self.plain(simpler)

    def inlined(self, routine: Definition, arguments: Sequence[Basic]) -> Basic:
        pairs = zip(routine.parameters, arguments, strict=True)
        known = {name: self.operand(name.name, value) for name, value in pairs}
        for each in routine.body:
            if not isinstance(each, Let):
                raise NoShortForm("it needs a special function that SQL does not have")
            known[each.target] = self.operand(each.target.name, self.plain(each.value.xreplace(known)))
        return self.plain(routine.result.xreplace(known))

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
