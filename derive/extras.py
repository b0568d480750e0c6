"""Libraries that come only with an extra."""

from importlib import import_module
from typing import Any

from derive.errors import DeriveError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise DeriveError(
            f"{module.partition('.')[0]} is not installed; run: pip install 'derive-mle[{extra}]'"
        ) from error
