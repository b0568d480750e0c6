"""Finding the equations in plain text, Markdown or a LaTeX file, each with the number of its line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

_DISPLAYED = r"(?:align|alignat|flalign|equation|eqnarray|gather|multline|displaymath|aligned|split|gathered)\*?"
_MATHS = re.compile(
    rf"\\begin\{{(?P<name>{_DISPLAYED})\}}(?:\{{\d\}})?(?P<block>.*?)\\end\{{(?P=name)\}}"
    r"|\$\$(?P<dollars>.*?)\$\$|(?<!\\)\\\[(?P<brackets>.*?)\\\]|```math(?P<fenced>.*?)```"
    r"|(?<!\\)\$(?P<inline>[^$]+)\$|\\\((?P<round>.*?)\\\)|(?<!`)`(?P<inline_code>[^`\n]+)`",
    re.DOTALL,
)
_BRACED = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_NOT_MATHS = re.compile(r"(?<![\\\d])%.*|\A(?s:.*?)\\begin\{document\}|\\end\{document\}(?s:.*)|<!--(?s:.*?)-->")
_LAYOUT = re.compile(
    rf"\\(?:begin|end)\{{{_DISPLAYED}\}}|\\(?:label|tag\*?|(?:short)?intertext){_BRACED}|\\(?:nonumber|notag|qedhere)"
)
_ROW = re.compile(
    r"(?:\\begin\{(\w+)\}.*?\\end\{\1\}|\\substack" + _BRACED + r"|\\[^\\]|[^\\])+|\\\\(?:\[\w+\])?", re.S
)
_RELATION = re.compile(r"[=∝≈<>≤≥≠←]|\\(?:propto|approx|leq?|geq?|neq?|leftarrow|gets|lt|gt)(?![a-zA-Z])")
_WORDS = re.compile(
    rf"(?<![_^])(?<![_^]\{{)\\(?:text|mbox|textrm)(?!\{{\s*(?:const|otherwise|if)\b|\{{\w+\}}\s*(?:\(|\\left|_)){_BRACED}"
    r"|\b(?:where|with|and|so|hence|thus|therefore|since|because|then|gives?|giving|yields|which|i\.e\.)\b|\s#.*|(?<!\\);\s(?![^(]*\))"
    r"|[⇒⟹⇔⟺∴→]|<?==?>|->|\\(?:implies|iff|therefore|(?:Longr|R|r|Leftr|Longleftr)ightarrow)(?![a-zA-Z])",
    re.IGNORECASE,
)
_CONDITIONAL = re.compile(r"\b(?:if|when|unless|otherwise|provided|case|would|not|at|only)\b|면|경우|때", re.IGNORECASE)
_CASE = re.compile(r"\b(?:if|when|unless|otherwise)\b", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"\s*(?:[*•>#]+\s|[-+]\s(?=.*=)|\(?\d+[.)]\s|\(\w\)\s|\\item\b|[^=:{(\[]*\w\W{0,2}:(?!=)\W{0,2}\s)"
)
_WORD = r"(?:[^\W\d_]|['’-]){2,}[,.!]?"
_RUNS_ON = re.compile(r"(?:\s|\\q?quad|\\[,;: ])*(?:[-+−×·*]|\\(?:times|cdot)\b)")


@dataclass(frozen=True)
class Passage:
    """Something that may be an equation. One that is `in_prose` may not be meant as a step, or as always true."""

    number: int
    text: str
    in_prose: bool = False
    conditional: bool = False

    def trimmings(self) -> Iterator[str]:
        """The text, then with more and more words taken from its ends, for a reader to try in turn."""
        for ending in dict.fromkeys(
            [self.text, re.sub(rf"(?:\s+{_WORD})*(?:\s\s+[(\[].*|\s[(\[][\w\s]+[)\]])?\W?$", "", self.text)]
        ):
            yield ending
            while (word := re.match(rf"(?:{_WORD}|[aA0]|\([\w\s]+\))[,:]?\s+", ending)) and _RELATION.search(ending):
                yield (ending := ending[word.end() :])


def passages(text: str) -> list[Passage]:
    text = _blanked(_NOT_MATHS, text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    prose = _blanked(_MATHS, text).split("\n")
    found: list[Passage] = []
    for match in _MATHS.finditer(text):
        kind = next(name for name, part in reversed(match.groupdict().items()) if part is not None)
        number = 1 + text.count("\n", 0, match.start(kind))
        in_prose = kind in ("inline", "round", "inline_code") and bool(re.search(r"[^\W\d_]{2}", prose[number - 1]))
        sentence = re.split(r"(?<=[\w$)])\.\s", text[max(0, match.start() - 400) : match.start()].split("\n\n")[-1])[-1]
        sentence += re.split(r"\.\s|\n", text[match.end() : match.end() + 200])[0]
        conditional = in_prose and bool(_CONDITIONAL.search(_MATHS.sub("", sentence)))
        found += _joined(Passage(number + down, row, in_prose, conditional) for down, row in _rows(match[kind]))
    plain = (Passage(number, _without_lead_in(line)) for number, line in enumerate(prose, 1) if line.strip())
    pieces = (
        piece
        for passage in sorted([*found, *_joined(plain)], key=lambda each: each.number)
        for piece in _pieces(passage)
    )
    return [piece for piece in pieces if _RELATION.search(piece.text)]


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """The text without what matches, but with every line where it was."""
    return pattern.sub(lambda match: " " + "\n" * match[0].count("\n"), text)


def _without_lead_in(line: str) -> str:
    while lead_in := _LEAD_IN.match(line):
        line = line[lead_in.end() :]
    return line


def _rows(block: str) -> Iterator[tuple[int, str]]:
    """Each row of a display, with how many lines down it starts."""
    block = _blanked(_LAYOUT, block)
    for row in _ROW.finditer(block):
        if row[0].strip() and not row[0].startswith("\\\\"):
            start = row.end() - len(row[0].lstrip())
            yield block.count("\n", 0, start), row[0]


def _joined(rows: Iterator[Passage]) -> list[Passage]:
    """A row that starts with a sign and has no relation of its own, or follows one that ends in a sign, runs on."""
    joined: list[Passage] = []
    for row in rows:
        text = row.text if "\\begin" in row.text else row.text.replace("&", " ")
        text = " ".join(re.sub(r"\\\\\s*$", "", text).split("\n")).strip()
        outside = re.sub(rf"_{_BRACED}|\[[^\]]*\]", "", text)
        if joined and (
            (_RUNS_ON.match(text) and not _RELATION.search(outside))
            or re.search(r"[-+=×·]$", joined[-1].text)
            or (
                not _RELATION.search(joined[-1].text)
                and _RELATION.match(text)
                and not re.search(r"[^\W\d_]{3}\W*$", joined[-1].text)
            )
        ):
            joined[-1] = replace(joined[-1], text=joined[-1].text + re.sub(r"^(?:\\q?quad)?", " ", text))
        else:
            joined.append(replace(row, text=text))
    return joined


def _pieces(passage: Passage) -> Iterator[Passage]:
    """The equations that words, arrows and commas separate on one line."""
    conditional = passage.conditional or ("cases" not in passage.text and bool(_CASE.search(passage.text)))
    for clause in _WORDS.split(passage.text):
        for piece in _listed(clause):
            piece = re.sub(r"^(?:[\s,.:]|\\q?quad|\\[,;: ])+|(?:\\[,;: ]|[\s,.]|\\q?quad)+$", "", piece)
            piece = re.sub(r"\\boxed(?=\{)", "", re.sub(rf"^\\boxed({_BRACED})$", lambda box: box[1][1:-1], piece))
            if not re.match(r"[ijk]\s*=\s*[01]\b", piece):
                yield replace(passage, text=piece, conditional=conditional)


def _listed(clause: str) -> list[str]:
    """Cut at each comma or wide space, outside brackets, that has a relation on both sides."""
    pieces, depth, start = [], 0, 0
    for mark in re.finditer(r"[(\[{]|[)\]}]|(?<!\\),|\\q?quad", clause):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth == 0 and mark[0][0] in ",\\":
            before, after = clause[start : mark.start()], re.sub(r"^(?:\s|\\q?quad)+", "", clause[mark.end() :])
            if (
                _RELATION.search(before)
                and _RELATION.search(after)
                and re.match(r"[\w\\(Σ∑]", after)
                and not _RELATION.match(after)
            ):
                pieces.append(before)
                start = mark.end()
    return [*pieces, clause[start:]]
