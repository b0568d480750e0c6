"""The fitted law of an observed column: E[t], Var[t], quantile(t, 0.1) and P(t > 2 | x = 3) as expressions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sympy import Basic, Expr, Max, Piecewise, Rel, Symbol, Tuple, false, sqrt, true

from derive.algebra.facts import Facts
from derive.algebra.restating import mapped, names_in, restated
from derive.errors import ModelError
from derive.expressions import Column, Entry, Label, Rows, symbol, varies
from derive.integrals import support
from derive.integrals.functionals import exactly, mean, quantile, tail
from derive.language import Formula, read_formula, spelt_name
from derive.model import Censored, Law, Mixture, Named, Statement, listed_chances, probabilities_of, typed_parts
from derive.solution import Problem
from derive.solver.pose.changes import indicator_of
from derive.solver.pose.latent import at_outcome

_OPENING = re.compile(r"(?<![\w\\])(quantile|E|Var|var|SD|sd|P|Pr)\s*[(\[]")
_QUOTED = r""""[^"]*"|'[^']*'"""
_DIRECTIONS = ({"<"}, {"≤"}, {"<", "≤"}, {">"}, {"≥"}, {">", "≥"})
_MIRRORED = {"<": ">", "≤": "≥", ">": "<", "≥": "≤"}


def law_of(statement: Statement, problem: Problem, constants: Mapping[str, Any]) -> Law:
    """Of the true value, whether or not it is censored, and over all the values of a latent label."""
    law, model = statement.law.base if isinstance(statement.law, Censored) else statement.law, problem.model
    for latent in (each for each in model.latent if each.subject in names_in(law)):
        count = model.label_counts[latent.subject]
        places = range(int(count if count.is_Integer else constants[count.name]))
        listed = listed_chances(latent.law)
        weights = listed.values() if listed else (Entry(probabilities_of(latent.law), place + 1) for place in places)
        parts = (mapped(law, partial(at_outcome, label=latent.subject, place=place)) for place in places)
        law = Mixture(tuple(weights), tuple(parts))
    return _side_by_side(law)


def _side_by_side(law: Law) -> Law:
    """A law with an indicator, as those where its condition holds and fails, each weighted by 1 or 0."""
    steps = (each for each in Tuple(*typed_parts(law)).atoms(Piecewise) if varies(each))
    relations = [relation for each in steps for relation in each.atoms(Rel)]
    if not relations or isinstance(law, Mixture):
        return law
    holds = min(relations, key=str)
    laws = (restated(law, {holds: truth, holds.negated: ~truth}) for truth in (true, false))
    return Mixture((indicator_of(holds), indicator_of(holds.negated)), tuple(map(_side_by_side, laws)))


class LawReader:
    def __init__(self, problem: Problem, constants: Mapping[str, Any]) -> None:
        self.problem, self.constants, self.facts = problem, constants, Facts.of(problem)
        samples = tuple(replace(each, size=symbol(each.size.name)) for each in problem.model.samples)
        self.model = replace(problem.model, samples=samples)  # in which a bare column is any one observation
        self.statements = {each.subject: each for each in self.model.observations}

    def found_in(self, text: str) -> Iterator[tuple[int, int, Expr]]:
        """Where each function of the fitted law starts and ends, and its value."""
        end, observed = 0, {*self.model.observed_names}
        while opening := _OPENING.search(text, end):
            inside = _cut(text[opening.end() :], ")]")[0]
            end = opening.end() + len(inside) + 1
            words = {spelt_name(word) for word in re.findall(r"\\?\w+", inside)}
            if observed & {*words, *map(str.swapcase, words)}:
                yield opening.start(), end, self._value(opening[1], inside)
            else:
                end = opening.end()

    def _value(self, function: str, inside: str) -> Expr:
        about, *given = _cut(inside, "|")
        text, *levels = _cut(about, ",")
        if len(levels) != (function == "quantile"):
            raise ModelError(
                "write these as quantile(t, 0.1), E[t], Var[t] or P(t > 2), and covariates as E[t | x = 3]"
            )
        covariates = dict(self._covariate(each) for part in given for each in _cut(part, ","))
        is_probability = function in ("P", "Pr")
        formula = self._read(text) if is_probability else None
        sides = [side.value for side in formula.sides] if formula else [self._number(text, covariates)]
        column, law = self._law(sides, covariates)
        if formula:
            return self._probability(column, law, sides, formula.relations)
        if (isinstance(law, Named) and law.family.labelled) or any(
            isinstance(at, Label) for at in support(law).outcomes
        ):
            raise ModelError(f'{column} holds labels, which have only probabilities, as in P({column} = "a")')
        if function == "quantile":
            return self._quantile(column, law, sides[0], self._number(levels[0], {}))
        first = mean(sides[0], column, law, self.facts)
        if function == "E":
            return first
        variance = mean(sides[0] ** 2, column, law, self.facts) - first**2
        return variance if function.lower() == "var" else sqrt(variance)

    def _read(self, text: str) -> Formula:
        """With each quoted label set aside, since a formula has none."""
        labels = {f"Label{'l' * place}": Label(quoted[1:-1]) for place, quoted in enumerate(re.findall(_QUOTED, text))}
        names = iter(labels)
        stand_ins = {name: symbol(name) for name in labels}
        formula = read_formula(re.sub(_QUOTED, lambda _: next(names), text), self.model, stand_ins)
        meanings = {symbol(name): label for name, label in labels.items()}
        values = (side.value.replace(Rows, lambda term, _: term).xreplace(meanings) for side in formula.sides)
        return replace(
            formula, sides=tuple(replace(side, value=v) for side, v in zip(formula.sides, values, strict=True))
        )

    def _number(self, text: str, covariates: Mapping[Basic, Basic]) -> Expr:
        first, *others = self._read(text).sides
        if others:
            raise ModelError(f"expected an expression, not the relation {text.strip()!r}")
        return first.value.xreplace(covariates)

    def _covariate(self, text: str) -> tuple[Basic, Basic]:
        name, is_equation, value = (part.strip() for part in text.partition("="))
        columns = {column.name: column for sample in self.model.samples for column in sample.columns}
        name = re.sub(r"_?[\[{]\w *- *(\d+)[\]}]$", r"[i-\1]", name)
        if not is_equation or (column := columns.get(name) or columns.get(spelt_name(name))) is None:
            raise ModelError(f"after the bar, give each covariate a value, as in x = 3; {text.strip()!r} does not")
        is_word = column in self.model.label_counts and value.isidentifier()
        return column, Label(value) if is_word else self._number(value, {})

    def _law(self, sides: list[Basic], covariates: Mapping[Basic, Basic]) -> tuple[Symbol, Law]:
        column, *others = names_in(tuple(sides)) & {*self.statements} or [None]
        if others or not isinstance(column, Column):
            raise ModelError("a function of the fitted law is about one observed column of numbers or labels")
        if self.model.effects:
            raise ModelError(f"the law of {column} depends on effects that are not observed; see latent and predict")
        law = restated(law_of(self.statements[column], self.problem, self.constants), covariates)
        if missing := sorted(name.name for name in names_in(law) if varies(name) and name != column):
            raise ModelError(
                f"the law of {column} depends on {missing[0]}; give it a value, as in E[{column} | {missing[0]} = 1]"
            )
        return column, law

    def _quantile(self, column: Symbol, law: Law, about: Basic, level: Expr) -> Expr:
        if about != column or not (level.is_number and 0 < level < 1):
            raise ModelError(f"a quantile takes the column and a level between 0 and 1, as in quantile({column}, 0.1)")
        return quantile(law, level, self.facts)

    def _probability(self, column: Symbol, law: Law, sides: list[Basic], relations: tuple[str, ...]) -> Expr:
        """Between two bounds, P(A and B) = P(A) + P(B) − 1, since every value meets one of them."""
        links = [
            (relation, right) if left == column else (_MIRRORED.get(relation, relation), left)
            for relation, left, right in zip(relations, sides, sides[1:], strict=False)
        ]
        is_range = len(sides) == 3 and sides[1] == column and {*relations} in _DIRECTIONS
        if not ((len(sides) == 2 and column in sides) or is_range) or any(varies(end) for _, end in links):
            raise ModelError(f"an event bounds the column, as in P({column} > 2) or P(1 < {column} <= 3)")
        if isinstance(law, Named) and law.family.labelled and relations == ("=",):
            return Entry(probabilities_of(law), links[0][1])
        chances = [self._one_sided(law, relation, end) for relation, end in links]
        return Max(sum(chances) - 1, 0, evaluate=False) if is_range else chances[0]

    def _one_sided(self, law: Law, relation: str, end: Expr) -> Expr:
        if relation in ("=", "≠"):
            return exactly(law, end, self.facts) if relation == "=" else 1 - exactly(law, end, self.facts)
        has_labels = isinstance(end, Label) or any(isinstance(at, Label) for at in support(law).outcomes)
        if relation not in _MIRRORED or has_labels or (isinstance(law, Named) and law.family.labelled):
            raise ModelError(f"'{relation}' gives no event here; labels have no order")
        at_the_end = {"<": -1, "≥": 1}.get(relation, 0) * exactly(law, end, self.facts)
        return tail(law, end, self.facts, is_upper=relation in ">≥") + at_the_end


def _cut(text: str, signs: str) -> list[str]:
    """At each of the signs that is inside no bracket and no quoted label."""
    parts, depth = [""], 0
    for piece in re.findall(f"{_QUOTED}|.", text, re.S):
        if piece in signs and not depth:
            parts.append("")
        else:
            parts[-1] += piece
            depth += (piece in "([{") - (piece in ")]}")
    return parts
