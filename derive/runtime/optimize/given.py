"""The caller's own start for the search."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

GIVEN_START: ContextVar[Mapping[str, Any] | None] = ContextVar("start", default=None)


@contextmanager
def starting_at(values: Mapping[str, Any] | None) -> Iterator[None]:
    """Every search within also starts from these values of any of its parameters, however deep in a plan it lies."""
    token = GIVEN_START.set(values)
    try:
        yield
    finally:
        GIVEN_START.reset(token)
