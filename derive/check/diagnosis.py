"""Why a formula is wrong: it is the answer to a neighbouring question, or one slip away from the right one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice, product

from sympy import Abs, Basic, Max, Min, Pow, Rational, S, Symbol, log, sqrt

from derive.algebra.equality import normal_form
from derive.algebra.evaluate import evaluate
from derive.algebra.numbers import Undefined, agree, is_matrix
from derive.algebra.rational import simplest, size
from derive.check.edits import edits, rules
from derive.check.hats import held, in_order, substituted
from derive.check.judge import facts_of
from derive.check.moments import is_moment_estimator
from derive.check.neighbours import misreadings, value_under, without_priors
from derive.check.optimum import formulas
from derive.check.targets import SCALES, Target, differentiated
from derive.check.trials import Claim, Trials
from derive.check.verdict import Counterexample, Note
from derive.expressions import Dot, Mean, Statistic, Total, row_columns, ungroup, varies

MOST_EXPLANATIONS = 3
MOST_BRANCHES = 16
LONGEST_DIFFERENCE = 12

Candidates = Iterator[tuple[Note, Basic | None]]


def branches(expression: Basic) -> Iterator[Basic]:
    """The expression with one argument in place of each min and max of several: a formula without its clamps."""
    clamps = in_order(expression.atoms(Min, Max))
    for choice in islice(product(*(clamp.args for clamp in clamps)), MOST_BRANCHES) if clamps else ():
        yield substituted(expression, dict(zip(clamps, choice, strict=True)))


class Diagnosis:
    """The explanations of one wrong claim. Each must reproduce the wrong formula's values."""

    def __init__(self, trials: Trials, claim: Claim, target: Target | None, found: Counterexample) -> None:
        self.trials, self.target, self.solution, self.found = trials, target, trials.solution, found
        known = {name: each for name, each in formulas(self.solution).items() if name in claim.estimated}
        self.right = ungroup(substituted(differentiated(claim.right), known))
        scale = claim.up_to or (target and SCALES.get(target.kind))
        self.claim = replace(claim, given=ungroup(claim.given), right=self.right, up_to=scale, parameter=None)
        self.sizes = [sample.size for sample in trials.problem.model.samples]

    def explanations(self) -> tuple[Note, ...]:
        if varies(self.claim.given) and not varies(self.right):
            return (Note("index-lost", {"column": in_order(row_columns(self.claim.given))[0]}),)
        notes = [*self._matching(self._recast()), *self._matching(self._other_questions())]
        for search in (self._by_misreading, self._by_moments, self._by_edit, self._by_difference):
            notes = notes or list(islice(search(), 1))
        return tuple({note.key: note for note in reversed(notes)}.values())[::-1][:MOST_EXPLANATIONS]

    def _fits(self, **sides: Basic) -> bool:
        return bool(self.trials.holds(replace(self.claim, **sides), also=[self.found.point]))

    def _matching(self, candidates: Iterable[tuple[Note, Basic | None]]) -> Iterator[Note]:
        return (note for note, value in candidates if value is not None and self._fits(right=value))

    def _recast(self) -> Candidates:
        """What the right formula itself suggests."""
        right = self.right
        yield from ((Note("range-ignored"), branch) for branch in branches(right))
        if right.has(log):
            yield Note("log10"), right.replace(log, lambda inner: log(inner) / log(10))
            yield Note("log10"), right / log(10)
        if self.target and self.target.kind == "estimate":
            for root in in_order([each for each in right.atoms(Pow) if each.exp == S.Half and each != right]):
                yield Note("other-root"), right.xreplace({root: -root})
            yield from self._spreads(*self.target.about)
        elif len(self.sizes) == 1 and self.target is not None and self.target.kind not in SCALES:
            yield (
                Note("per-observation", {"size": self.sizes[0]}),
                right / self.sizes[0] if self.target.kind != "variance" else None,
            )

    def _spreads(self, subject: Basic) -> Candidates:
        """An estimate made from a sum of squares invites n − 1, and the square for the root."""
        right, problem = self.right, self.trials.problem
        powers = (power for statistic in right.atoms(Statistic) for power in statistic.term.atoms(Pow))
        if not right.is_Matrix and not right.has(Dot) and not any(power.exp == 2 for power in powers):
            return
        count = sum(self.sizes)
        dimensions = [name.rows for name in problem.parameters if name.is_Matrix]
        for lost in dict.fromkeys([S.One, S(2), S(len(problem.parameters) - 1), *dimensions]):
            for power in (S.One,) if right.is_Matrix else (S.One, S.Half, -S.One):
                divisors = {"given": count - lost, "right": count}
                yield Note("unbiased-variance", divisors), right * (count / (count - lost)) ** power if lost else None
        if not right.is_Matrix:
            root = sqrt(subject).replace(Abs, lambda inner: inner)
            yield Note("sd-vs-variance", {"value": subject, "other": root}), sqrt(right)
            yield Note("sd-vs-variance", {"value": subject, "other": subject**2}), right**2

    def _other_questions(self) -> Candidates:
        model, target = self.trials.problem.model, self.target
        if target is None or not model.priors:
            return
        if target.kind == "estimate":
            (subject,), subjects = target.about, {prior.subject for prior in model.priors}
            for unit in subjects if len(names := held(subject, model.parameters)) == 1 else ():
                if held(unit, names) and (mean := Target("posterior-mean", (unit,)).value(self.solution)) is not None:
                    value = mean if unit == subject else sqrt(mean) if unit == subject**2 else mean**2
                    yield Note("posterior-mean", {"mode": self.right}), value
        if target.kind == "posterior-mean":
            yield Note("mode-not-mean"), Target("estimate", target.about).value(self.solution)
        if target.kind in ("estimate", "logposterior", "posterior", "score", "second-derivative"):
            key = "mle-not-map" if target.kind == "estimate" else "prior-left-out"
            yield Note(key), value_under(without_priors(model), self.solution, target)
        if target.kind in ("loglik", "likelihood"):
            with_prior = Target("logposterior" if target.kind == "loglik" else "posterior")
            yield Note("prior-put-in"), with_prior.value(self.solution)

    def _by_misreading(self) -> Iterator[Note]:
        if (target := self.target) is not None:
            models = misreadings(self.trials.problem.model)
            yield from self._matching((note, value_under(model, self.solution, target)) for note, model in models)

    def _by_moments(self) -> Iterator[Note]:
        if (
            self.target
            and self.target.kind == "estimate"
            and is_moment_estimator(self.trials, self.claim, self.target.about[0])
        ):
            yield Note("moments-estimator")

    def _by_edit(self) -> Iterator[Note]:
        given = self.claim.given
        for key, rule in rules(self.trials.problem):
            for edit in edits(given, rule):
                if self._fits(given=edit.whole):
                    yield Note(key or "extra-term", {"yours": edit.old, "right": edit.new})
            for edit in edits(self.right, rule):
                if self._fits(right=edit.whole):
                    yield Note(key or "missing-term", {"yours": edit.new, "right": edit.old})
        names = in_order([name for name in given.free_symbols if isinstance(name, Symbol) and name not in self.sizes])
        for first, second in combinations(names[:8], 2):
            if self._fits(given=given.xreplace({first: second, second: first})):
                yield Note("swapped", {"first": first, "second": second})
        one_row = self.right.replace(lambda node: isinstance(node, Total | Mean), lambda node: Mean(*node.args))
        if self._fits(
            right=one_row.xreplace({each: each for each in one_row.atoms(Statistic)} | dict.fromkeys(self.sizes, S.One))
        ):
            yield Note("missing-n", {"yours": S.One, "right": self.sizes[0]})

    def _by_difference(self) -> Iterator[Note]:
        """What is left when no single slip fits: a fixed ratio, or a difference short enough to read."""
        given, right = self.claim.given, self.right
        if given.is_Matrix or right.is_Matrix:
            return
        with suppress(Undefined, ValueError):
            first, second = (evaluate(given / right, point) for point in islice(self.trials.generic(self.claim), 2))
            if not is_matrix(first) and agree(first, second) and not given.is_number:
                ratio = Rational(str(first)).limit_denominator(1000)
                yield (
                    Note("rounded")
                    if abs(first - 1) < 0.01
                    else Note("ratio", {"ratio": ratio if agree(first, evaluate(ratio, {})) else float(first)})
                )
        difference = normal_form(given - right, facts_of(self.trials, self.claim))
        if difference is not None and size(shortest := min(simplest(difference), given - right, key=size)) <= min(
            LONGEST_DIFFERENCE, size(right)
        ):
            yield Note("difference", {"difference": shortest})
