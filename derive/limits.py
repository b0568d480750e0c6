"""The stated limits on a model or formula. Each is far above real use, and is checked before the work it bounds."""

from derive.errors import LimitExceeded

CHARACTERS = 10_000
NESTING = 40
PARAMETERS = 30
NAMES = 200
LAG = 1_000  # rows back
EXPONENT = 10_000
DIGITS = 4_000
ARGUMENT_DIGITS = 150
TERMS = 1_000_000
SEARCHED = 3_000  # numbers; each Newton step costs their cube
NODES = 20_000  # of the quadrature over one group's effects
SPLITS = 5_000  # of the rows by a change point, where each takes a fit of its own
CYCLES = 1_000_000  # over the span of the data, at the highest frequency that is scanned

# For `derive serve`. A file travels as Base64, which takes a third more room.
UPLOAD_BYTES = 20_000_000
REQUEST_BYTES = 30_000_000
REQUEST_SECONDS = 60


def require_within(amount: float, limit: int, what: str) -> None:
    """Refuse an amount past its limit. `what` completes "the limit is 40 …"."""
    if amount > limit:
        raise LimitExceeded(f"too large: the limit is {limit:,} {what}")
