"""Write-ups: the solver's steps in a frame of assumptions, result and meaning, in every format."""

from os import PathLike
from typing import Any

from derive.solution import Solution
from derive.writeup.story import WriteUp

__all__ = ["render", "save"]


def render(solution: Solution, form: str = "text", lang: str = "en", **options: Any) -> str:
    return WriteUp(solution).render(form, lang, **options)


def save(solution: Solution, path: str | PathLike[str], lang: str = "en", **options: Any) -> None:
    WriteUp(solution).save(path, lang, **options)
