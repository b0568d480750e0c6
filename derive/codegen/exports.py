"""An estimator as source code in another language, or compiled."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from derive.codegen.backends.full import full_module
from derive.codegen.backends.short.c import c_file
from derive.codegen.backends.short.python import python_module
from derive.codegen.backends.short.r_script import r_script
from derive.codegen.backends.short.sql import sql_query
from derive.codegen.program import NoShortForm
from derive.errors import DeriveError, ModelError
from derive.runtime.data.axes import Axes
from derive.solution import Solution

LANGUAGES = {"python": "Python", "r": "R", "c": "C", "sql": "SQL"}


def exported(solution: Solution, axes: Axes, language: str, by: str | None, is_full: bool) -> str:
    name = LANGUAGES.get(language.lower())
    if name is None:
        raise DeriveError(f"an estimator can be exported as {', '.join(LANGUAGES)}, but not as {language!r}")
    if (by is not None and name != "SQL") or (is_full and name != "Python"):
        raise DeriveError("by is an option of SQL alone, and full of Python alone")
    if name == "Python":
        with suppress(NoShortForm):
            if not is_full:
                return python_module(solution)
        return full_module(solution, axes)
    with refusing(f"exported as {name}"):
        return sql_query(solution, by) if name == "SQL" else r_script(solution) if name == "R" else c_file(solution)


@contextmanager
def refusing(action: str) -> Iterator[None]:
    try:
        yield
    except NoShortForm as reason:
        raise ModelError(f"this estimator cannot be {action}: {reason}. Use fit, or the export as Python") from None
