"""Why a formula is wrong: it is the answer to a neighbouring question, or one slip away from the right one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice, product

from sympy import Abs, Basic, Integer, Max, Min, Piecewise, Pow, Rational, S, Tuple, log, sqrt

from derive.algebra.equality import normal_form
from derive.algebra.evaluate import evaluate
from derive.algebra.numbers import Undefined, Value, is_matrix
from derive.algebra.rational import simplest, size
from derive.check.claims.derivatives import differentiated
from derive.check.claims.estimates import with_formulas
from derive.check.claims.hats import held, in_order, substituted
from derive.check.claims.judge import judge
from derive.check.claims.targets import EQUATION, KINDS, SCALES, SLOPES, Target
from derive.check.claims.trials import Claim, Trials
from derive.check.diagnosis.edits import edits, rules
from derive.check.diagnosis.moments import is_moment_estimator
from derive.check.diagnosis.neighbours import misreadings, squares, value_under, without_priors
from derive.check.findings import Counterexample, Finding, Note
from derive.expressions import (
    Across,
    DerivativeOf,
    Dot,
    Greatest,
    Least,
    Mean,
    OverRows,
    Statistic,
    Total,
    row_columns,
    ungroup,
    varies,
)
from derive.model import Model

MOST_EXPLANATIONS = 3
MOST_BRANCHES = 27
LONGEST_DIFFERENCE = 12
LONGEST_FORMULA = 200

Candidates = Iterator[tuple[Note, Basic | None]]


def branches(expression: Basic) -> Iterator[Basic]:
    """The expression with one argument in place of some min or max of several: a formula without a clamp."""
    clamps = in_order(expression.atoms(Min, Max))
    for choice in islice(product(*((*clamp.args, clamp) for clamp in clamps)), MOST_BRANCHES):
        if opened := {clamp: part for clamp, part in zip(clamps, choice, strict=True) if part != clamp}:
            yield substituted(expression, opened)


def concluded(trials: Trials, claim: Claim, target: Target | None, remark: Note | None = None) -> Finding:
    """The finding with its diagnosis. `remark` is what there is to say of the constants."""
    finding = judge(trials, claim)
    if finding.counterexample is None:
        return replace(finding, remarks=(*finding.remarks, *filter(None, [remark])))
    if finding.counterexample.given is not None and _shape(finding.counterexample.given) != _shape(
        finding.counterexample.right
    ):
        return replace(finding, explanations=(Note("shape"),) if claim.given != 0 else ())
    remark = remark if remark and remark.key == "wrong-constant" else None  # constants that are left out are no mistake
    is_arithmetic = claim.given.is_number and claim.right.is_number
    has_long_numbers = any(abs(each.p) > 10**6 for each in Tuple(claim.given, claim.right).atoms(Integer))
    if is_arithmetic or has_long_numbers or size(claim.given) > LONGEST_FORMULA:
        return replace(finding, explanations=(remark,) if remark else ())
    explanations = Diagnosis(trials, claim, None if remark else target, finding.counterexample).explanations()
    return replace(finding, explanations=(*filter(None, [remark]), *explanations))


def _shape(value: Value) -> set[int]:
    return {value.rows, value.cols} if is_matrix(value) else {1}


class Diagnosis:
    """The explanations of one wrong claim. Each must reproduce the wrong formula's values."""

    def __init__(self, trials: Trials, claim: Claim, target: Target | None, found: Counterexample) -> None:
        self.trials, self.solution, self.found = trials, trials.solution, found
        self.target = target or Target("")
        self.right = ungroup(differentiated(claim.right))
        if target != EQUATION:
            self.right = with_formulas(self.right, self.solution, claim.estimated)
        scale = claim.up_to or SCALES.get(self.target.kind)
        self.claim = replace(claim, given=ungroup(claim.given), right=self.right, up_to=scale, parameter=None)
        self.sizes = [sample.size for sample in trials.problem.model.samples]

    def explanations(self) -> tuple[Note, ...]:
        if varies(self.claim.given) and not varies(self.right):
            return (Note("index-lost", {"column": in_order(row_columns(self.claim.given))[0]}),)
        if self.claim.given.has(Piecewise) and self.found.right == 0:
            return (Note("indicator", {"conditions": self.trials.problem.constraints}),)
        notes = [*self._matching(self._recast()), *self._matching(self._other_questions())]
        for search in (self._by_edge, self._by_misreading, self._by_moments, self._by_edit, self._by_difference):
            notes = notes or list(islice(search(), 1))
        return tuple({note.key: note for note in notes}.values())[:MOST_EXPLANATIONS]

    def _fits(self, **sides: Basic) -> bool:
        return self.trials.reproduces(replace(self.claim, **sides), self.found.point)

    def _matching(self, candidates: Iterable[tuple[Note, Basic | None]]) -> Iterator[Note]:
        return (note for note, value in candidates if value is not None and self._fits(right=value))

    def _recast(self) -> Candidates:
        """What the right formula itself suggests."""
        right = self.right
        yield from ((Note("range-ignored"), branch) for branch in branches(right))
        model = self.trials.problem.model
        if spreads := [unit.base for unit in in_order(squares(model)) if unit.base in model.constants]:
            values = {"value": tuple(name**2 for name in spreads), "other": tuple(spreads)}
            yield Note("sd-vs-variance", values), right.xreplace({name: sqrt(name) for name in spreads})
        if right.has(log):
            yield Note("log10"), right.replace(log, lambda inner: log(inner) / log(10))
            yield Note("log10"), right / log(10)
        if self.target.kind == "estimate":
            for root in in_order([each for each in right.atoms(Pow) if each.exp == S.Half]):
                yield Note("other-root"), right.xreplace({root: -root})
            centres = {each: S.Zero for each in right.atoms(Mean) if each.term.is_Atom}
            yield Note("not-centred"), right.xreplace(centres) if centres and right.has(Total) else None
            yield from self._spreads(*self.target.about)
        elif self.target.kind in ("fisher", *SLOPES):
            yield Note("per-observation", {"size": sum(self.sizes)}), right / sum(self.sizes)
            for name in held(unit := self.target.about[0], self.trials.problem.parameters)[: not unit.is_Matrix]:
                other = name**2 if unit == name else name
                value = Target(self.target.kind, (other,) * len(self.target.about)).value(self.trials.inference)
                yield Note("sd-vs-variance", {"value": unit, "other": other}), value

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
        if not model.priors:
            return
        if target.kind == "estimate":
            (subject,) = target.about
            means = {
                unit: Target("posterior-mean", (unit,))
                for unit in (subject, *(() if subject.is_Matrix else [subject**2]))
            }
            for unit, asked in means.items():
                if (mean := asked.value(self.trials.inference)) is not None:
                    yield Note("posterior-mean", {"mode": self.right}), mean if unit == subject else sqrt(mean)
        if target.kind == "posterior-mean":
            yield Note("mode-not-mean"), Target("estimate", target.about).value(self.trials.inference)
        if target.kind in ("estimate", "logposterior", "posterior", "score", "second-derivative"):
            key = "mle-not-map" if target.kind == "estimate" else "prior-left-out"
            yield Note(key), value_under(without_priors(model), self.solution, target)
        if target.kind in ("loglik", "likelihood"):
            with_prior = Target("logposterior" if target.kind == "loglik" else "posterior")
            yield Note("prior-put-in"), with_prior.value(self.trials.inference)

    def _by_edge(self) -> Iterator[Note]:
        """The derivative set to zero, where the maximum lies on the edge of the support."""
        if self.target == EQUATION and self.claim.given == 0:
            for name in self.trials.problem.parameters:
                edge = with_formulas(name, self.solution)
                slope = DerivativeOf(self.trials.problem.objective, name)
                if edge.has(Least, Greatest) and self.trials.holds(Claim(self.right, slope)):
                    yield Note("support-ignored", {"right": edge})

    def _by_misreading(self) -> Iterator[Note]:
        if self.target.kind in (*KINDS, "estimate"):
            models = misreadings(self.trials.problem.model)
            yield from self._matching((note, self._misread(note, model)) for note, model in models)

    def _misread(self, note: Note, model: Model) -> Basic | None:
        """Where only a constant is taken otherwise, substituting it spares solving again."""
        value, other = (S(note.values.get(key, 0)) for key in ("value", "other"))
        name, power = value.as_base_exp()
        if name in model.constants and power in (1, 2):
            return self.right.xreplace({name: other ** (1 / power)})
        return value_under(model, self.solution, self.target)

    def _by_moments(self) -> Iterator[Note]:
        if self.target.kind == "estimate" and is_moment_estimator(self.trials, self.claim, *self.target.about):
            yield Note("moments-estimator")

    def _by_edit(self) -> Iterator[Note]:
        given, right = self.claim.given, self.right
        if right in self.target.about:  # there is no formula to compare with
            return
        for key, rule in rules(self.trials.problem, right):
            for edit in edits(given, rule):
                if self._fits(given=edit.whole):
                    yield Note(key or "extra-term", {"yours": edit.old, "right": edit.new})
            for edit in edits(right, rule) if key != "one-term" or self.target == EQUATION else ():
                if self._fits(right=edit.whole):
                    # Both sides of an equation are the reader's own.
                    yours, proper = (edit.old, edit.new) if self.target == EQUATION else (edit.new, edit.old)
                    yield Note(
                        key or ("missing-term" if proper == edit.old else "extra-term"),
                        {"yours": yours, "right": proper},
                    )
        names = in_order([name for name in given.free_symbols if name.is_Symbol and name not in self.sizes])
        for first, second in combinations(names[:8], 2):
            if self._fits(given=given.xreplace({first: second, second: first})):
                yield Note("swapped", {"first": first, "second": second})
        means = right.replace(lambda node: type(node) is Total, lambda node: Mean(*node.args))
        statistics = {each: each for each in means.atoms(Statistic, OverRows)}
        if len(self.sizes) == 1 and self._fits(right=means.xreplace(statistics | {self.sizes[0]: S.One})):
            yield Note("missing-n", {"yours": S.One, "right": self.sizes[0]})

    def _by_difference(self) -> Iterator[Note]:
        """What is left when no single slip fits: a fixed ratio, or a difference short enough to read."""
        given, right = self.claim.given, self.right
        if given.is_Matrix or right.is_Matrix or self.target == EQUATION or right in self.target.about:
            return
        with suppress(Undefined, TypeError):  # TypeError: a gradient, which is a vector
            exact = Rational(str(evaluate(given / right, self.found.point)))
            if not given.is_number and self._fits(right=exact * right):
                ratio = short if abs((short := exact.limit_denominator(1000)) - exact) < 1e-20 else float(exact)
                yield Note("rounded") if abs(exact - 1) < 0.01 else Note("ratio", {"ratio": ratio})
        if (difference := normal_form(given - right, self.trials.facts_for(self.claim))) is not None:
            shortest = min(given - right, simplest(difference).replace(Abs, self._unsigned), key=size)
            if size(shortest) <= min(LONGEST_DIFFERENCE, size(right)) and not shortest.has(Across):
                yield Note("difference", {"difference": shortest})

    def _unsigned(self, inner: Basic) -> Basic:
        return self.trials.facts.tidy(Abs(inner, evaluate=False))
