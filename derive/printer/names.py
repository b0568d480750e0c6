"""Names and numbers: mu_0 is μ₀, w_hat is ŵ, and 1.3e8 is 1.3 · 10⁸."""

import re
from functools import lru_cache
from typing import Literal

from mpmath import mpf, nstr

from derive.printer.boxes import ONE, Accent, Box, Glyph, Scripts, Terms, accented, multiplied

_SPELT = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega ell"
)
GREEK = dict(zip(_SPELT.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩℓ", strict=True))
DIGITS = 6


@lru_cache(maxsize=1024)
def name_box(name: str, style: Literal["name", "array"] = "name") -> Box:
    if marked := re.fullmatch(r"(.+)_(hat|bar|tilde)", name):
        return accented(name_box(marked[1], style), marked[2])
    split = re.fullmatch(r"([A-Za-z]+)(?:_([A-Za-z0-9]+)|([0-9]+))", name)
    if split is None or (len(split[1]) > 1 and split[1] not in GREEK):
        return Glyph(GREEK.get(name, name), style)
    below = split[2] or split[3]
    index = Glyph(below, "number") if below.isdigit() else Glyph(GREEK.get(below, below))
    return Scripts(name_box(split[1], style), index)


def is_name(box: Box) -> bool:
    """Whether the box is one letter or number, with any accent and scripts."""
    return is_name(box.base) if isinstance(box, Scripts | Accent) else isinstance(box, Glyph)


def number_box(value: float) -> Box:
    """A whole number in full, and any other to six significant digits."""
    if value < 0:
        return Terms(((True, number_box(-value)),))
    if value == float("inf"):
        return Glyph("∞", "number")
    if isinstance(value, int) or (value < 1e15 and float(value).is_integer() and value > 0.5) or not value:
        return Glyph(str(int(value)), "number")
    digits, _, exponent = nstr(mpf(value), DIGITS, min_fixed=-5, max_fixed=DIGITS).partition("e")
    digits = digits.removesuffix(".0")
    if not exponent:
        return Glyph(digits, "number")
    power = Scripts(Glyph("10", "number"), above=number_box(int(exponent)))
    return power if digits == ONE.text else multiplied([Glyph(digits, "number"), power])
