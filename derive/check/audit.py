"""Marking the relations of a derivation one by one.

Each is first tried against the model: a function of the parameters everywhere, an equation at the estimate. Only a
false one, or one that comes after a false one, is also tried against the derivation's own earlier lines.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from sympy import Basic, Ge, Gt, Le, Lt, MatrixBase, Ne, S, Tuple

from derive.algebra.equality import vanishes_with
from derive.algebra.evaluate import holds
from derive.check.diagnosis import branches
from derive.check.formula import concluded, trials_for
from derive.check.givens import Givens, implied
from derive.check.hats import bare, hatted, held, substituted
from derive.check.judge import about_constants, facts_of
from derive.check.optimum import formulas
from derive.check.reading import Link
from derive.check.targets import SCALES, Scale, Target, differentiated, named_by
from derive.check.trials import Claim, Trials
from derive.check.verdict import Finding, Mark, Note
from derive.check.world import Unnamed, World
from derive.expressions import CONST, Column, Quantity, Rows, Slope, Statistic
from derive.solution import Line, Solution

INEQUALITIES = {"<": Lt, "≤": Le, ">": Gt, "≥": Ge, "≠": Ne}
UNCHECKED = Finding("unproved")

Marked = tuple[Mark, Finding]


@dataclass
class Chain:
    """A run of relations that share a left side."""

    head: Basic
    last: Basic
    loose: bool = False
    is_true: bool = True


class Audit:
    """With `quick`, a line that holds at a few points is left "unproved", and a wrong one is not diagnosed."""

    def __init__(self, solution: Solution, quick: bool = False) -> None:
        self.original, self.quick = solution, quick
        self.parameters = solution.problem.parameters
        self.chain: Chain | None = None
        self.world = World(solution)  # after the true lines
        self.astray: World | None = None  # after the false ones too
        self.false_zeros: list[Basic] = []  # what the false lines set, or would set, to zero
        self.suspects: tuple[Basic, ...] = ()  # the parameters of the last line, if it was false
        self.give(Givens())

    def give(self, givens: Givens) -> None:
        self.givens, self.solution = givens, givens.applied(self.original) if givens else self.original
        self.trials = Trials(self.solution) if self.quick else trials_for(self.solution)

    def restart(self, head: Basic) -> None:
        self.chain = Chain(head, head)

    def takes_as_given(self, link: Link) -> bool:
        """Whether the line gives the data or a constant a value: n = 10, Σx = 7, x = (2, 5, 7)."""
        name, problem = self.chain.head if link.continues and self.chain else link.left, self.original.problem
        if name is None or name.has(Quantity, Slope) or link.right.free_symbols:
            return False
        if isinstance(link.right, Tuple | MatrixBase):
            column = name.term if isinstance(name, Rows) else name
            givens = self.givens.with_column(problem, column, tuple(link.right)) if isinstance(column, Column) else None
        else:
            is_settled = self.givens.put_in(name).is_number and name not in self.givens.values
            givens = (
                None if is_settled or not link.right.is_number else self.givens.with_value(problem, name, link.right)
            )
        if givens is not None:
            self.give(givens)
            self.restart(name)
        return givens is not None

    def mark(self, link: Link, is_final: bool = False) -> Marked:
        """`is_final` says that no later line gives this estimate, so that it may not ignore a restricted range."""
        if link.continues and self.chain:
            chain = self.chain
        elif link.left is None:
            return "unread", Finding("unproved", remarks=(Note("nothing-to-continue"),))
        else:
            chain = self.chain = Chain(link.left, link.left)
        try:
            if link.relation in INEQUALITIES:
                self.chain = Chain(link.right, link.right)
                return self._inequality(chain.last, link)
            mark, finding = self._equality(chain, link, is_final)
        except Unnamed:
            return "assumed", UNCHECKED
        chain.last, chain.is_true = link.right, mark not in ("wrong", "follows")
        return mark, finding

    def _equality(self, chain: Chain, link: Link, is_final: bool) -> Marked:
        head, right = chain.head, link.right
        chain.loose |= link.relation == "∝" or (
            right.has(Quantity) and "evidence" in {q.kind for q in right.atoms(Quantity)}
        )
        if link.continues and self._puts_numbers_in(chain.last, right):
            self.chain = Chain(right, right)
            return "assumed", UNCHECKED
        if _is_nil(right) or _is_nil(head) or (isinstance(head, Slope) and chain.loose):
            side = right if not _is_nil(right) else chain.last
            return self._equation(side, S.Zero, link, chain)
        is_update = link.relation == "←" or bare(head) in self.parameters
        if head.has(Quantity, Slope) or (right.has(Quantity, Slope, CONST) and not is_update):
            return self._function(chain, link)
        return self._equation(head, right, link, chain, is_final)

    def _puts_numbers_in(self, last: Basic, right: Basic) -> bool:
        """Σx/n = 400/1000, where the data were never stated."""
        return bool(right.is_number and right not in (0, 1) and self.givens.put_in(last).has(Statistic))

    def _given(self, claim: Claim, rounding: float = 0) -> Claim:
        given, right = self.givens.put_in(claim.given), self.givens.put_in(claim.right)
        return replace(claim, given=given, right=right, rounding=rounding if given.is_number else 0)

    def _function(self, chain: Chain, link: Link) -> Marked:
        head, right = chain.head, link.right
        if isinstance(-head, Quantity):
            head, right = -head, -right
        scale = SCALES.get(head.kind) if isinstance(head, Quantity) else "term" if right.has(CONST) else None
        try:
            readings = [claim for world in self._worlds() for claim in world.pointwise(head, right)]
        except Unnamed:
            self.world = self.world.stating(head, self.world.opened(right))
            return "defines", UNCHECKED
        remarks = self._take_numbers(readings[0], scale) if scale and not link.continues else ()
        options = (self._compared(claim, scale, chain, link) for claim in dict.fromkeys(readings))
        claim, remark = first = next(options)
        if not self.trials.holds(claim):
            claim, remark = next((option for option in options if self.trials.holds(option[0])), first)
        finding = self._found(claim, named_by(bare(head)), remark)
        finding = replace(finding, remarks=(*remarks, *finding.remarks))
        if finding.verdict != "wrong" and self.astray is None:
            self._remember(head, right, True)
            return finding.verdict, finding
        mark = self._mark(finding, self._function_follows(head, right, scale, chain, link), self.astray is not None)
        self._remember(head, right, finding.verdict != "wrong")
        return mark, finding

    def _worlds(self) -> Iterator[World]:
        """The model's own quantities, then those with constants left out as earlier lines left them out."""
        plain = replace(
            self.world,
            stated={
                kind: value
                for kind, value in self.world.stated.items()
                if kind == "expected" or kind not in SCALES and isinstance(kind, str)
            },
        )
        yield plain
        yield replace(
            self.world, stated={kind: value for kind, value in self.world.stated.items() if isinstance(kind, str)}
        )
        if self.original.problem.model.priors:  # ℓ and L are often written for the posterior
            yield replace(
                plain,
                stated={
                    **plain.stated,
                    "loglik": plain.meaning("logposterior"),
                    "likelihood": plain.meaning("posterior"),
                },
            )

    def _compared(self, claim: Claim, scale: Scale, chain: Chain, link: Link) -> tuple[Claim, Note | None]:
        claim = self._given(claim, link.rounding)
        # The constants of data that are known only by their totals cannot be checked.
        unknown = bool(self.givens) and claim.right.has(Statistic) and not claim.given.has(Statistic)
        scale = None if claim.estimated == self.parameters or not held(claim.right, self.parameters) else scale
        return about_constants(
            self.trials, claim, scale, chain.loose or unknown, self.givens.orderings(self.original.problem)
        )

    def _take_numbers(self, claim: Claim, scale: Scale) -> tuple[Note, ...]:
        givens = implied(self.trials, self.givens, claim.given.xreplace({CONST: S.One}), claim.right, scale)
        if givens is None:
            return ()
        self.give(givens)
        return (Note("numbers-read", {"values": tuple(Line(*pair) for pair in givens.values.items())}),)

    def _function_follows(self, head: Basic, right: Basic, scale: Scale, chain: Chain, link: Link) -> bool:
        if self.astray is None:
            return False
        claims = (self._compared(claim, scale, chain, link)[0] for claim in self.astray.pointwise(head, right))
        return any(self.trials.holds(claim) for claim in claims)

    def _remember(self, head: Basic, right: Basic, is_true: bool) -> None:
        value = (self.astray or self.world).opened(right)
        is_plain = not hatted(head) and not hatted(right)
        if is_true and is_plain and not isinstance(head, Slope):
            self.world = self.world.stating(head, self.world.opened(right))
        if self.astray or not is_true:
            self.astray = (self.astray or self.world).stating(head, value)
        variables = head.variables if isinstance(head, Slope) else self.parameters
        self.suspects = () if is_true else held(Tuple(*variables), self.parameters)
        if self.astray and not is_true and len(variables if isinstance(head, Slope) else ()) < 2:
            objective = self.astray.meaning("logposterior")
            self.false_zeros += [value] if isinstance(head, Slope) else [Slope(objective, name) for name in variables]

    def _found(self, claim: Claim, target: Target | None, remark: Note | None = None) -> Finding:
        if not self.quick:
            return concluded(self.trials, claim, None if self.givens else target, remark)
        holds_here = self.trials.holds(claim)
        if holds_here is False:
            return Finding("wrong", self.trials.counterexample(claim, 0))
        return UNCHECKED if holds_here else Finding("unproved", remarks=(Note("untried"),))

    def _mark(self, finding: Finding, follows: bool, is_suspect: bool) -> Mark:
        if finding.verdict == "wrong":
            return "follows" if follows else "wrong"
        return "cancels" if is_suspect and not follows else finding.verdict

    def _equation(self, left: Basic, right: Basic, link: Link, chain: Chain, is_final: bool = False) -> Marked:
        world = next(self._worlds())
        if self.original.problem.model.priors:
            world = list(self._worlds())[-1]
        binding = self.world.binding(left, right)
        if (
            binding
            and right.is_number
            and not self.givens
            and right not in (0, 1)
            and binding.keys() <= self.world.bound.keys()
        ):
            return "assumed", UNCHECKED
        claim = self._where_true(self._given(Claim(world.opened(right), world.opened(left)), link.rounding))
        if chain.is_true and isinstance(chain.head, Slope) and self.trials.is_costly(claim) and not self.astray:
            return "correct", Finding("correct")  # setting a true derivative to zero
        target = Target("estimate", (bare(left),)) if binding else None
        if binding and bare(left) in self.parameters and claim.estimated == self.parameters:
            claim = replace(claim, parameter=bare(left))
        finding = self._found(claim, target)
        if finding.verdict == "wrong" and not (is_final and binding) and self._holds_in_one_case(claim):
            finding = Finding("correct", remarks=(Note("one-case"),))
        if finding.verdict == "wrong" and link.continues and chain.is_true and self._rounds(chain.last, link):
            finding = Finding("correct")
        names = held(Tuple(claim.given, claim.right), self.parameters)
        is_suspect = bool(set(names) & set(self.suspects)) and bool(claim.estimated)
        is_false = finding.verdict == "wrong"
        follows = (is_false or is_suspect) and self._equation_follows(left, right, link, chain, binding)
        self.suspects = (tuple(binding) or names) if is_false else ()
        if is_false and names and not (claim.given.is_Matrix or claim.right.is_Matrix):
            self.false_zeros.append((self.astray or self.world).opened(left - right))
        elif not is_false:
            self.world = replace(self.world, bound={**self.world.bound, **binding})
        return self._mark(finding, follows, is_suspect), finding

    def _where_true(self, claim: Claim) -> Claim:
        """The claim at as few estimates as it needs, since each one may have to be searched for."""
        closed = tuple(name for name in self.parameters if name not in self.trials.iterated)
        if not held(Tuple(claim.given, claim.right), self.parameters):
            return claim if claim.given.is_number and claim.right.is_number else replace(claim, estimated=closed)
        options = (replace(claim, estimated=names) for names in dict.fromkeys([(), closed]) if names != self.parameters)
        return next(
            (option for option in options if self.trials.holds(option)), replace(claim, estimated=self.parameters)
        )

    def _holds_in_one_case(self, claim: Claim) -> bool:
        """On the way to a clamped estimate, a line may hold only where the clamp does not bind."""
        known = formulas(self.solution)
        for branch in branches(Tuple(*known.values())):
            values = dict(zip(known, branch, strict=True))
            case = Claim(*(substituted(differentiated(side), values) for side in (claim.given, claim.right)))
            case = replace(case, estimated=self.trials.iterated)
            if None in self.trials.outcomes(case, islice(self.trials.generic(case), 6)):
                return True
        return False

    def _rounds(self, last: Basic, link: Link) -> bool:
        return bool(last.is_number and self.trials.holds(Claim(link.right, last, rounding=link.rounding)))

    def _equation_follows(
        self, left: Basic, right: Basic, link: Link, chain: Chain, binding: dict[Basic, Basic]
    ) -> bool:
        world = self.astray or self.world
        if link.continues and not chain.is_true:
            same = self._given(Claim(world.opened(link.right), world.opened(chain.last)), link.rounding)
            if self.trials.holds(same):
                return True
        if left.is_Matrix or right.is_Matrix:
            return False
        known = {name: value for name, value in self.world.bound.items() if name not in binding}
        residual = self.givens.put_in(differentiated(world.opened(left - right)))
        for zero in (self.givens.put_in(differentiated(each)) for each in reversed(self.false_zeros[-8:])):
            if binding and self.trials.holds(self._given(Claim(substituted(zero, known | binding), S.Zero))):
                return True
            if not zero.is_Matrix and vanishes_with(residual, zero, facts_of(self.trials, Claim(zero, zero))):
                return True
        return False

    def _inequality(self, left: Basic, link: Link) -> Marked:
        """One that holds only sometimes is taken for a condition. One that never holds is wrong."""
        claim = self._given(Claim(self.world.opened(left), self.world.opened(link.right)))
        if claim.given.is_Matrix or claim.right.is_Matrix:
            return "assumed", UNCHECKED
        relation = INEQUALITIES[link.relation](claim.given, claim.right, evaluate=False)
        at_estimate = replace(claim, estimated=self.parameters)
        for where in (at_estimate, claim) if hatted(Tuple(left, link.right)) else (claim, at_estimate):
            if any(holds(relation, point) for point in islice(self.trials.generic(where), 4)):
                is_proved = not self.quick and facts_of(self.trials, where).decide(differentiated(relation))
                return ("correct", Finding("correct")) if is_proved else ("assumed", UNCHECKED)
        if (
            not held(relation, self.parameters)
            and not (self.chain and claim.given.has(Slope))
            and not claim.given.is_number
        ):
            return "assumed", UNCHECKED
        found = self.trials.counterexample(claim, 0)
        if found is None or found.given is None:
            return "assumed", UNCHECKED
        return ("follows" if self.suspects else "wrong"), Finding("wrong", found, (Note("inequality"),))


def _is_nil(side: Basic) -> bool:
    return side == 0 or bool(getattr(side, "is_ZeroMatrix", False))
