"""The public face. Each output is imported when it is first asked for, so that deriving loads no NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sympy import Basic

    from derive.check import StepsVerdict, Verdict
    from derive.errors import DeriveError
    from derive.estimator import Accumulator, BatchFit, Estimator, Fit
    from derive.inference import Inference
    from derive.solution import Solution, Step
    from derive.writeup.groundwork import Distribution
    from derive.writeup.sheet import Sheet


class Derivation:
    """One solved model, with its write-up, its checker and its estimator."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution

    @property
    def method(self) -> str:
        """Either "closed-form", where every estimate is an explicit formula, or "iterative"."""
        return "closed-form" if self.solution.is_closed_form else "iterative"

    @property
    def estimates(self) -> Mapping[str, Basic]:
        """Each parameter's estimator, as a SymPy expression."""
        from derive.expressions.single import without_sums

        return {name: without_sums(formula) for name, formula in self.solution.estimates.items()}

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.solution.steps

    @property
    def inference(self) -> Inference:
        """What follows beyond the estimate, as formulas: the posterior, bias, UMVUE, intervals, tests and more."""
        from derive.inference import Inference

        return Inference.of(self.solution)

    @cached_property
    def _estimator(self) -> Estimator:
        from derive.estimator import Estimator

        return Estimator(self.solution)

    def fit(self, data: Any = None, /, **values: Any) -> Fit | BatchFit:
        """Estimate from columns and constants, in a mapping or frame or by keyword.

        The options are `weights`, `by`, and a `start` for the search, as a mapping from some parameters to values.
        """
        return self._estimator.fit(data, values)

    def fit_each(self, data: Any = None, /, **values: Any) -> dict[Any, Fit | DeriveError]:
        """For each label of `by`, a whole fit with its intervals and tests, or why it has none. `fit` is quicker."""
        return self._estimator.fit_each(data, **values)

    def fit_batch(self, data: Any = None, /, **values: Any) -> BatchFit:
        """One fit for each row of 2-D columns."""
        return self._estimator.fit_batch(data, **values)

    def accumulator(self, constants: Any = None, /, **values: Any) -> Accumulator:
        """A fit that takes its data in chunks, in constant memory."""
        return self._estimator.accumulator(constants, **values)

    def source(self, language: str = "python", *, by: str | None = None, full: bool = False) -> str:
        """The estimator as standalone code in "python", "r", "c" or "sql".

        In SQL, `by` names a column to group by. A `full` Python module is the whole of `fit`, with its standard errors.
        """
        return self._estimator.source(language, by, full)

    def compile(self) -> Callable[..., Any]:
        """The estimator as a Numba function of the columns and then the constants, which returns a named tuple."""
        return self._estimator.compiled

    def check(self, formula: str, of: str | None = None) -> Verdict:
        """Judge one hand formula."""
        from derive.check import check_formula

        return check_formula(self.solution, formula, of)

    def check_steps(self, text: str, of: str | None = None) -> StepsVerdict:
        """Judge a hand derivation line by line: of the estimate, or `of` any other part."""
        from derive.check import check_steps

        return check_steps(self.solution, text, of)

    def render(self, form: str = "text", lang: str = "en", **options: Any) -> str:
        """The write-up as "text", "markdown", "latex" or "html"."""
        from derive.writeup import render

        return render(self.solution, form, lang, **options)

    def save(self, path: str | PathLike[str], lang: str = "en", **options: Any) -> None:
        """Write the write-up in the format that the suffix names."""
        from derive.writeup import save

        save(self.solution, path, lang, **options)

    def __reduce__(self) -> tuple:
        """Only the model's text travels, and is derived again."""
        return solve, (self.solution.problem.model.text,)

    def __str__(self) -> str:
        return self.render()

    def _repr_markdown_(self) -> str:
        return self.render("markdown")


def solve(model: str) -> Derivation:
    """Derive the MLE of a model, or its MAP estimate if it has priors."""
    from derive.language import read_model
    from derive.solver import solve_model

    return Derivation(solve_model(read_model(model)))


def sheet(models: Iterable[str], **options: Any) -> Sheet:
    """Several models as one problem sheet."""
    from derive.writeup.sheet import Sheet

    return Sheet([solve(model).solution for model in models], **options)


def distribution(law: str) -> Distribution:
    """A distribution with numbers for arguments, such as "Normal(0, 1)"."""
    from derive.writeup.groundwork import Distribution

    return Distribution(law)
