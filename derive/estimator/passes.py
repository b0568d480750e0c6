"""A tape as functions: one kernel for each pass over a sample, and the function that calls them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sympy import Basic, Expr, Symbol, log

from derive.estimator.calls import log1p
from derive.estimator.code import CodePrinter
from derive.estimator.script import as_tuple
from derive.estimator.tape import RowSum, Tape, inputs_of
from derive.expressions import row_columns
from derive.model import Sample
from derive.runtime.observations import total
from derive.runtime.surface import counted, dot
from derive.runtime.totals import log_total


class Passes:
    def __init__(self, tape: Tape, samples: Sequence[Sample]) -> None:
        self.tape, self.script = tape, tape.script
        self.code = CodePrinter(self.script.name, self.script.use).doprint
        self.features = {
            sample.size: {name: part for part, name in tape.features.items() if row_columns(part) <= {*sample.columns}}
            for sample in samples
        }
        self.features = {size: features for size, features in self.features.items() if features}

    def define(self, hint: str, arguments: Sequence[Basic | str], results: Sequence[Expr], doc: str) -> str:
        """A function of each sample's `Features` and the arguments. Sums that need no other sum share a pass."""
        depths: dict[Basic, int] = {}
        stages: dict[int, list[Symbol]] = defaultdict(list)
        for symbol in self.tape.needed(results):
            definition = self.tape.lines[symbol]
            depth = max((depths.get(part, 0) for part in inputs_of(definition)), default=0)
            depths[symbol] = depth + isinstance(definition, RowSum)
            stages[depth] += [] if symbol in self.tape.along_rows else [symbol]
        lines = []
        for _, symbols in sorted(stages.items()):
            sums = {symbol: row_sum for symbol in symbols if isinstance(row_sum := self.tape.lines[symbol], RowSum)}
            lines += [self._assignment(symbol) for symbol in symbols if symbol not in sums]
            for size in self.features:
                if own := {symbol: row_sum for symbol, row_sum in sums.items() if row_sum.size == size}:
                    lines.append(self._pass(hint, size, own))
        samples = [self.script.rows[size] for size in self.features]
        body = [*lines, f"return {as_tuple(map(self.code, results))}"]
        return self.script.define(self.script.identifier(hint), [*samples, *arguments], body, doc)

    def _assignment(self, symbol: Symbol) -> str:
        return f"{self.script.name(symbol)} = {self.code(self.tape.lines[symbol])}"

    def _pass(self, hint: str, size: Symbol, sums: dict[Symbol, RowSum]) -> str:
        script, sums = self.script, {symbol: self._through_log(row_sum) for symbol, row_sum in sums.items()}
        inputs = [part for row_sum in sums.values() for part in inputs_of(row_sum)]
        temporaries = self.tape.needed(inputs, beyond_rows=False)
        used = [*inputs, *(self.tape.lines[symbol] for symbol in temporaries)]
        arguments = script.arguments(used, self.tape.along_rows)
        lines = [self._assignment(symbol) for symbol in temporaries]
        weights = {}
        for weight in dict.fromkeys(row_sum.weight for row_sum in sums.values() if row_sum.weight != 1):
            weights[weight], code = script.identifier("counts"), self.code(weight)
            lines.append(f"{weights[weight]} = {code} if weights is None else {code}*weights")
        lines.append(f"return {as_tuple(self._sum(row_sum, weights.get(row_sum.weight)) for row_sum in sums.values())}")
        kernel = script.define(script.identifier(f"{hint}_sums"), [*self.features[size], "weights", *arguments], lines)
        call = ", ".join([kernel, *map(script.name, arguments)])
        return f"{as_tuple(map(script.name, sums))} = {script.rows[size]}.reduce({call})"

    def _through_log(self, row_sum: RowSum) -> RowSum:
        """A plain sum of logarithms needs only their arguments."""
        line = self.tape.lines.get(row_sum.factors[0])
        is_plain = row_sum.weight == 1 and len(row_sum.factors) == 1 and isinstance(line, log | log1p)
        return replace(row_sum, factors=(line,)) if is_plain else row_sum

    def _sum(self, row_sum: RowSum, weights: str | None) -> str:
        if isinstance(factor := row_sum.factors[0], log | log1p):
            inner = self.code(factor.args[0])
            arguments = f"{inner}, weights" if isinstance(factor, log) else f"1 + {inner}, weights, lambda: {inner}"
            return f"{self.script.use(log_total)}({arguments})"
        function = dot if len(row_sum.factors) == 2 else counted if weights else total
        return f"{self.script.use(function)}({', '.join(map(self.code, row_sum.factors))}, {weights or 'weights'})"
