"""Verdicts on hand formulas and derivations, and the check of a write-up's own lines."""

from derive.check.formula import check_formula
from derive.check.steps import check_lines, check_steps
from derive.check.verdict import Counterexample, MarkedLine, StepsVerdict, Verdict

__all__ = ["Counterexample", "MarkedLine", "StepsVerdict", "Verdict", "check_formula", "check_lines", "check_steps"]
