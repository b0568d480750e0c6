"""Long lines of code, broken to fit."""

import re
from textwrap import wrap

COLUMNS = 120
BREAKS = re.compile(r" (?=(?:if|else|or|and|[|&?:]|\|\||&&|OR|AND|WHEN|THEN|ELSE|[-+*/@]|%\*%) )|(?<=,) ")
"""The spaces at which a line may be broken."""
RANKS = ("else", ":", "WHEN ELSE", "if ? THEN", "or | || OR", "and & && AND", "+ -")
LOOSEST = {operator: rank for rank, own in enumerate(RANKS) for operator in own.split()}
QUOTING = 12  # columns for a string's quotes and escapes, and for a call around it


def broken(text: str, width: int) -> list[str]:
    """Pieces that fit, broken as far outside brackets as can be, and at the loosest operator there."""
    pieces = []
    while len(text) > width and (places := [found.start() for found in BREAKS.finditer(text, 1, width + 5)]):

        def cost(place: int, text: str = text) -> tuple[int, int, int]:
            opened = sum(map(text[:place].count, "([")) - sum(map(text[:place].count, ")]"))
            rank = 0 if text[place - 1] == "," else LOOSEST.get(text[place + 1 :].split(" ")[0], len(RANKS))
            return opened + 2 * (place < width / 3), rank, -place

        place = min((place for place in places if place <= width), key=cost, default=places[0])
        pieces.append(text[:place])
        text = text[place + 1 :]
    return [*pieces, text]


def broken_words(words: str, width: int) -> list[str]:
    """Pieces that fit once they are quoted, and that join up to the same words."""
    return wrap(words, width - QUOTING, drop_whitespace=False, replace_whitespace=False)
