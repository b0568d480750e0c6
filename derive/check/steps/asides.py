"""False formulas that their author never claimed for the estimate: a root to be discarded, or another estimator."""

import re
from contextlib import suppress

from sympy import Basic, Pow, Rational, S, Tuple

from derive.check.claims.derivatives import differentiated
from derive.check.claims.estimates import with_formulas
from derive.check.claims.expectations import NoMoment, moment
from derive.check.claims.hats import bare, hatted, held
from derive.check.claims.targets import SCALES, Target
from derive.check.claims.trials import Claim
from derive.check.diagnosis.moments import is_moment_estimator
from derive.check.findings import Finding, Grade, Note
from derive.check.notation.links import Link
from derive.check.script import cues
from derive.check.script.brackets import relates
from derive.check.script.passages import Passage
from derive.check.steps.audit import Audit
from derive.check.steps.data import LARGEST_COEFFICIENT
from derive.check.steps.environment import Unnamed
from derive.check.steps.progress import UNCHECKED, Marked
from derive.check.steps.structure import Place, estimate_given
from derive.expressions import Column, DerivativeOf, Quantity, Statistic

_PLUS_OR_MINUS = re.compile(r"±|\\pm|\+/-")


class Aside:
    """One false link, `left = right`, with all that bears on whether it is a mistake."""

    def __init__(self, audit: Audit, link: Link, passage: Passage, place: Place, is_solved: bool) -> None:
        """`is_solved` says that the script gives an estimate somewhere."""
        self.audit, self.link, self.passage, self.place, self.is_solved = audit, link, passage, place, is_solved
        self.trials, self.problem = audit.trials, audit.trials.problem
        self.head = audit.head_of(link)
        self.left: Basic = audit.chain.last if link.continues and audit.chain and link.right == 0 else self.head
        self.binding = estimate_given(audit.env, self.head, link.right)

    def mark(self) -> Marked | None:
        """None for a mistake."""
        if cues.denies(self.passage.before, self.passage.after):
            return "assumed", UNCHECKED
        if self.link.relation == "≈" and not (self.link.right.is_number or self.head.has(Quantity, DerivativeOf)):
            return _with_remark("unproved", "approximate")
        if self.link.relation not in ("=", "≈") or any(
            side.is_Matrix for side in (self.head, self.left, self.link.right)
        ):
            return None
        with suppress(Unnamed):
            ways = (
                self._as_stationary_point,
                self._as_other_estimator,
                self._as_special_case,
                self._as_remark,
                self._as_example,
            )
            return next(filter(None, (way() for way in ways)), None)
        return None

    def _as_stationary_point(self) -> Marked | None:
        """The derivative may be set to zero where that leads nowhere, and may have roots that are not the maximum."""
        is_rejected = cues.rejects(f"{self.passage.before} {self.passage.after}")
        if self.binding:
            is_candidate = self.place.is_given_elsewhere and not hatted(self.head)
            is_root = (is_rejected or is_candidate) and self._is_root()
            return _with_remark("correct", "other-root") if is_root else None
        is_plan = isinstance(self.left, DerivativeOf)  # "solve dℓ/dθ = 0" has yet to claim anything
        is_dead_end = (is_rejected or is_plan or self.is_solved) and self._is_score_equation()
        return _with_remark("correct", "no-root") if is_dead_end else None

    def _is_root(self) -> bool:
        ((name, value),) = self.binding.items()
        if name.is_Matrix:
            return False
        score = differentiated(DerivativeOf(self.problem.objective, name)).xreplace(
            {name: self.audit.givens.put_in(value)}
        )
        others = tuple(each for each in self.audit.parameters if each != name)
        return bool(self.trials.holds(Claim(score, S.Zero, others)))

    def _is_score_equation(self) -> bool:
        residual = self.audit.givens.put_in(self.audit.env.opened(self.left - self.link.right))
        slopes = (DerivativeOf(self.problem.objective, name) for name in self.audit.parameters if not name.is_Matrix)
        if isinstance(self.head, DerivativeOf) and self.link.right == 0 and len(self.head.variables) == 1:
            function = self.head.of
            return isinstance(function, Quantity) and all(held(each, self.audit.parameters) for each in function.at)
        is_equation = not self.head.has(Quantity) and bool(held(residual, self.audit.parameters))
        return is_equation and any(self.trials.holds(Claim(residual**2, each**2, up_to="factor")) for each in slopes)

    def _as_other_estimator(self) -> Marked | None:
        """Words before it must announce one. Words after it count only if the estimate is given as well."""
        is_announced = self.passage.topic == "other"
        is_called = cues.topic_of(self.passage.after) == "other" and self.place.is_given_elsewhere
        if (
            not (is_announced or is_called)
            or self.head.has(DerivativeOf)
            or getattr(self.head, "role", "mean") != "mean"
        ):
            return None
        if self._is_right_for_it():
            return _with_remark("correct", "other-estimator")
        return _with_remark("unproved", "other-unchecked")

    def _is_right_for_it(self) -> bool:
        if not self.binding:
            return self._matches_in_the_mean(self.head - self.link.right)
        sides = bare(Tuple(self.head, self.link.right))
        unit, formula = sides if held(sides[0], self.binding) else reversed(sides)
        units = (
            [unit]
            if relates(self.passage.text)
            else [each for each in self.problem.units.values() if not each.is_Matrix]
        )
        return any(self._matches_in_the_mean(each - formula) or self._estimates(each, formula) for each in units)

    def _matches_in_the_mean(self, difference: Basic) -> bool:
        """An unbiased estimator does, and so does an equation of the method of moments."""
        with suppress(NoMoment):
            mean = moment(self.audit.solution, "mean", self.audit.env.opened(difference))
            return bool(self.trials.holds(Claim(mean, S.Zero)))
        return False

    def _estimates(self, unit: Basic, formula: Basic) -> bool:
        """As the posterior mean, the estimate without its bias, or the method of moments does."""
        put_in = self.audit.givens.put_in
        others = (Target(kind, (unit,)).value(self.trials.inference) for kind in ("posterior-mean", "umvue"))
        known = (*others, self._debiased(unit))
        claims = (Claim(put_in(formula), put_in(each), self.audit.parameters) for each in known if each is not None)
        if any(map(self.trials.holds, claims)):
            return True
        return is_moment_estimator(self.trials, Claim(put_in(formula), unit, self.audit.parameters), unit)

    def _debiased(self, unit: Basic) -> Basic | None:
        """The estimate, scaled so that its mean is the parameter."""
        bias = Target("bias", (unit,)).value(self.trials.inference)
        return None if bias is None else with_formulas(unit, self.audit.solution) * unit / (unit + bias)

    def _as_special_case(self) -> Marked | None:
        """A condition in words cannot be applied, so what is said under it need not hold in general."""
        is_supposed = self.passage.is_conditional or cues.opens_a_condition(self.passage.after, "")
        if isinstance(self.head, Quantity) and self.link.right == 0:
            return ("assumed", UNCHECKED) if is_supposed else None  # outside the support
        if not (
            held(Tuple(self.head, self.link.right), self.audit.parameters) or self.head.has(Quantity, DerivativeOf)
        ):
            return ("assumed", UNCHECKED) if is_supposed and not self.link.continues else None  # a case of the data
        if self.passage.is_condition and self.passage.is_supposed and self.audit.env.bound and not self.binding:
            return None if self.head.has(Quantity, DerivativeOf) else ("assumed", UNCHECKED)  # a case for the estimate
        if not self.binding or self.audit.slips.suspects:
            return None
        ((name, value),) = self.binding.items()
        domain = self.problem.domains.get(name)
        is_in_passing = self.place.is_given_later and bool(self.passage.after.strip(".,;"))  # in any language
        if (self.passage.is_conditional or is_in_passing) and domain and value in (domain.lower, domain.upper):
            return "assumed", UNCHECKED
        if value.is_number and not hatted(self.head) and self.place.is_given_elsewhere:  # a value that is tried out
            return "assumed", UNCHECKED
        is_remark = self.passage.is_supposed and self.place.is_given_earlier
        return _with_remark("unproved", "in-words") if is_remark else None

    def _as_remark(self) -> Marked | None:
        """An interval around the estimate, or a flat prior for comparison."""
        right, role = self.link.right, getattr(self.head, "role", None)
        if hatted(right) and not hatted(self.head) and _PLUS_OR_MINUS.search(self.passage.text):
            return _with_remark("unproved", "approximate")
        if role == "prior" and right.is_number and self.passage.before:
            return _with_remark("unproved", "in-words")
        return None

    def _as_example(self) -> Marked | None:
        """Numbers stand where the data belong, and no line has said what the data are."""
        sides, model = Tuple(self.head, self.link.right), self.problem.model
        data = (Statistic, Column, *model.constants, *(sample.size for sample in model.samples))
        numbers = sides.atoms(Rational) - {each.exp for each in sides.atoms(Pow)}
        has_numbers = any(abs(each) > 2 or each.q > LARGEST_COEFFICIENT for each in numbers)
        is_arithmetic = not (held(sides, model.parameters) or sides.has(Quantity))
        if not has_numbers or is_arithmetic or sides.has(*data) or getattr(self.head, "role", None) in SCALES:
            return None
        truth = self.audit.env.opened(self.head) if self.head.has(Quantity, DerivativeOf) else self.problem.objective
        return _with_remark("unproved", "no-data") if self.audit.givens.put_in(truth).has(*data) else None


def _with_remark(grade: Grade, key: str) -> Marked:
    return grade, Finding(grade, remarks=(Note(key),))
