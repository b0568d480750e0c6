"""Judging a derivation line by line: a reader's own, or the one that derive is about to show."""

from collections.abc import Sequence
from dataclasses import replace

from derive.check.audit import UNCHECKED, Audit, Marked
from derive.check.document import Passage, passages
from derive.check.reading import Link, Notation, links
from derive.check.verdict import Finding, MarkedLine, Note, StepsVerdict, data_of
from derive.errors import ModelError
from derive.language import Formula
from derive.limits import require_within
from derive.solution import Line, Solution

MOST_CHARACTERS = 200_000
MOST_EQUATIONS = 300


def check_steps(solution: Solution, text: str) -> StepsVerdict:
    """Judge a hand derivation in plain text, Markdown or LaTeX."""
    if not isinstance(text, str):
        raise ModelError("a derivation must be given as text")
    require_within(len(text), MOST_CHARACTERS, "characters in a derivation")
    found = passages(text)
    require_within(len(found), MOST_EQUATIONS, "equations in a derivation")
    notation = Notation(solution)
    readings = notation.read_all(found)
    if not any(isinstance(reading, Formula) for reading in readings):
        raise ModelError(f"line {found[0].number} cannot be read: {readings[0]}" if found else "no equation was found")
    return _audited(Audit(solution), notation, found, readings)


def check_lines(solution: Solution, printed: Sequence[str]) -> StepsVerdict:
    """Read a write-up's own lines back and try each at a few points. Nothing is proved, which keeps it quick."""
    found, notation = [Passage(number, text) for number, text in enumerate(printed, 1)], Notation(solution)
    return _audited(Audit(solution, quick=True), notation, found, notation.read_all(found))


def _audited(
    audit: Audit, notation: Notation, found: list[Passage], readings: list[Formula | ModelError]
) -> StepsVerdict:
    steps = [
        (passage, link)
        for passage, reading in zip(found, readings, strict=True)
        for link in (links(reading) if isinstance(reading, Formula) else [reading])
        if isinstance(link, Link) or not passage.in_prose
    ]
    bindings = [audit.world.binding(link.left, link.right) if getattr(link, "left", None) else {} for _, link in steps]
    lines = []
    for place, (passage, link) in enumerate(steps):
        shown: Line | str = passage.text
        if isinstance(link, ModelError):
            audit.chain = None
            mark, finding = (
                "unread",
                Finding("unproved", remarks=(Note("unread", {"reason": str(link).split("\n")[0]}),)),
            )
        else:
            is_final = not any(bindings[place].keys() & later.keys() for later in bindings[place + 1 :])
            mark, finding = _marked(audit, notation, passage, link, is_final and not audit.quick)
            shown = Line(None if link.continues else link.left, link.right, link.relation)
        lines.append(MarkedLine(**vars(finding), number=passage.number, mark=mark, reading=shown))
    return StepsVerdict(tuple(lines), data_of(audit.solution))


def _marked(audit: Audit, notation: Notation, passage: Passage, link: Link, is_final: bool) -> Marked:
    meant = replace(link, left=link.left and notation.expanded(link.left), right=notation.expanded(link.right))
    if link.defines:
        audit.restart(meant.right)
        return "defines", UNCHECKED
    if passage.conditional:
        return "assumed", UNCHECKED
    if not audit.quick and link.relation == "=" and audit.takes_as_given(meant):
        return "given", UNCHECKED
    return audit.mark(meant, is_final)
