"""Judging a derivation line by line: a reader's own, or the one that derive is about to show."""

from collections.abc import Iterator, Sequence
from functools import partial

from derive.check.asking import asked_for, in_its_setting
from derive.check.claims.targets import ENDS
from derive.check.findings import Note
from derive.check.notation.binding import Binder
from derive.check.notation.notation import Notation
from derive.check.notation.statements import Chain
from derive.check.script.passages import Passage, Script, read_script
from derive.check.steps.audit import Audit
from derive.check.steps.interpreter import Interpreter
from derive.check.steps.letters import Letters
from derive.check.steps.marker import Marker
from derive.check.steps.progress import UNCHECKED
from derive.check.steps.questions import is_answered_by_hats, with_answer, with_own_estimator
from derive.check.verdict import Mark, MarkedLine, StepsVerdict
from derive.errors import ModelError
from derive.language import Vocabulary, is_notation
from derive.solution import Solution


def check_steps(solution: Solution, text: str, of: str | None = None) -> StepsVerdict:
    """Judge a hand derivation in plain text, Markdown, HTML, LaTeX or a notebook. `of` is what it is to find."""
    if not isinstance(text, str) or not isinstance(of, str | None):
        raise ModelError("a derivation, and what it is for, must be given as text")
    solution, asked = in_its_setting(solution, asked_for(solution.problem.model, of) if of else None)
    if asked is None or asked.kind == "estimate":
        return _marked(solution, text)[0]
    if asked.kind in ("sufficient", *ENDS):
        raise ModelError(f"of={of!r} is judged on the final formula alone, so check that and not the steps")
    working = with_own_estimator(solution, asked)
    marked, chains = _marked(working, text)
    if is_answered_by_hats(solution, working, asked) and marked.answer != "missing":
        return marked
    return with_answer(marked, solution, asked, chains)


def _marked(solution: Solution, text: str) -> tuple[StepsVerdict, list[Chain]]:
    model, interpreter = solution.problem.model, Interpreter(solution)
    script = read_script(text, partial(is_notation, vocabulary=Vocabulary(model, {})))
    binder = Binder(solution, Notation(solution), script, interpreter.count_true)
    chains = binder.read()
    _require_a_formula(chains)
    marker = Marker(interpreter, chains, script.prose)
    lines = tuple(marker.lines())
    notes = [*(each.note for each in binder.inferred), *marker.letters.notes]
    if marker.outline.is_one_observation:
        notes.append(Note("one-observation"))
    answers = marker.answers
    return StepsVerdict(
        lines, model.observed_names, answers.answer, answers.missing, tuple(notes)
    ), marker.outline.chains


def _require_a_formula(chains: list[Chain]) -> None:
    statements = [statement for chain in chains for statement in chain]
    if not any(statement.link for statement in statements):
        failures = (f"line {each.number}: {str(each.error).partition(': ')[2]}" for each in statements if each.error)
        raise ModelError(next(failures, "the derivation holds no equation"))


def check_lines(solution: Solution, printed: Sequence[str]) -> StepsVerdict:
    """Read a write-up's own lines back and try each at a few points, in its customary sense. Nothing is proved."""
    script = Script([Passage(number, text) for number, text in enumerate(printed, 1)])
    chains = Binder(solution, Notation(solution, is_strict=True), script).read()
    return StepsVerdict(tuple(_tried(solution, chains)), solution.problem.model.observed_names)


def _tried(solution: Solution, chains: list[Chain]) -> Iterator[MarkedLine]:
    audit = Audit(solution, quick=True, reads_numbers=False)
    customary = partial(Letters(solution.problem.model.samples[0].size).resolved, senses={})
    for statement in (statement for chain in chains for statement in chain):
        link = statement.link and statement.link.mapped(customary)
        mark: Mark = "unread" if statement.error else "assumed"
        finding = UNCHECKED
        if link and (link.defines or statement.is_orphan):
            audit.restart(link.right)
            mark = "defines" if link.defines else "unread"
        elif link:
            mark, finding = audit.mark(link)
        yield MarkedLine(**vars(finding), number=statement.number, mark=mark, reading=statement.shown)
