"""A model's text, cut into statements and sorted by kind."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from lark import Token, Tree

from derive.language.laws import Call, bind
from derive.language.names import Mention, mention, mentions
from derive.language.source import Source, suggestion
from derive.language.spelling import GREEK_NAMES
from derive.language.syntax import kind, operands, parse, signs, spelt
from derive.language.tokens import scan, token
from derive.language.words import INDICES, classify, split_model_words

DECLARATIONS = ("known", "estimate", "latent")
_CONTINUES_LINE = ("SIGN", "TIMES", "RELATION")


@dataclass(frozen=True, eq=False)
class Draft:
    """`subject ~ call`, before it is known whether it describes data or is a prior."""

    subject: Tree
    call: Call
    about: Mention
    indices: tuple[str, ...]

    @cached_property
    def uses(self) -> list[Mention]:
        """The names on the right side, but for the subject's own."""
        found = (each for node in self.call.expressions() for each in mentions(node, self.indices))
        return [each for each in found if each.name != self.about.name]


@dataclass
class Statements:
    drafts: list[Draft] = field(default_factory=list)
    constraints: list[Tree] = field(default_factory=list)
    declared: dict[str, list[Mention]] = field(default_factory=lambda: {word: [] for word in DECLARATIONS})


def model_lines(source: Source) -> list[list[Token]]:
    """The tokens of each statement."""
    tokens = split_model_words(scan(source))
    following = [*tokens[1:], None]
    variables = {
        str(word)
        for word, after in zip(tokens, following, strict=False)
        if word.type in ("WORD", "NAME") and after != "(" and not _is_applied(word, after)
    }
    tokens = [token("RELATION", "∈", each) if each.type == "WORD" and each == "in" else each for each in tokens]
    return [classify(source, line, variables) for line in _cut(source, tokens)]


def _is_applied(word: Token, after: Token | None) -> bool:
    """Whether a word such as log stands before its argument, and so is no variable."""
    return word not in GREEK_NAMES and after is not None and after.type in ("WORD", "NAME", "NUMBER")


def _cut(source: Source, tokens: list[Token]) -> Iterator[list[Token]]:
    line: list[Token] = []
    depth = 0
    for current in tokens:
        depth += {"OPEN": 1, "CLOSE": -1}.get(current.type, 0)
        unfinished = depth > 0 or (bool(line) and line[-1].type in _CONTINUES_LINE)
        if (current.type == "NEWLINE" and not unfinished) or (
            current.type == "SEPARATOR" and current == ";" and not depth
        ):
            yield from [line] if line else []
            line = []
        elif current.type == "STOP":
            if current is not tokens[-1]:
                raise source.error("unexpected '.'; a name has letters, digits and underscores only", current)
        elif current.type != "NEWLINE":
            line.append(current)
    yield from [line] if line else []


def read_statements(source: Source) -> Statements:
    statements = Statements()
    pairs = []
    for line in model_lines(source):
        if line[0] in DECLARATIONS and len(line) > 1 and line[1].type not in ("RELATION", "INDEX"):
            listed = operands(parse(source, line[1:]))
            statements.declared[line[0]] += [_only_name(source, node, INDICES) for node in listed]
            continue
        for node in _spread_over_names(source, operands(parse(source, _plain_subject(line)))):
            relations = signs(node) if kind(node) == "relation" else []
            if relations == ["~"] and len(operands(node)) == 2:
                pairs.append((operands(node)[0], bind(source, operands(node)[1])))
            elif relations and not {"~", "="} & set(map(str, relations)):
                statements.constraints.append(node)
            else:
                raise source.error(_not_a_statement(line, relations), node)
    plain = {each.name for _, call in pairs for node in call.expressions() for each in mentions(node, ("i",))}
    statements.drafts = [_draft(source, subject, call, plain) for subject, call in pairs]
    return statements


def _plain_subject(line: list[Token]) -> list[Token]:
    """A book's "x₁, …, xₙ | p ~ …" says no more than "x ~ …"."""
    tilde = next((place for place, each in enumerate(line) if each.type == "RELATION"), 0)
    if line[tilde] != "~":
        return line
    subject = list(takewhile(lambda each: each.type != "SEPARATOR" or each != "given", line[:tilde]))
    if "..." in subject and spelt(*subject).startswith(f"{subject[0].removesuffix('1').rstrip('_')}_1,"):
        subject = [token("NAME", subject[0].removesuffix("_1"), subject[0])]
    return [*subject, *line[tilde:]]


def _spread_over_names(source: Source, nodes: list[Tree]) -> list[Tree]:
    """ "a, b > 0" and "a, b ~ Flat()" speak of each name."""
    *names, last = nodes
    if not names or kind(last) != "relation" or len(last.children) != 3:
        return nodes
    if len(names) == 1 and kind(names[0]) == "relation" and _is_split_range(names[0], last):
        raise source.error("this is ambiguous: give each name its own inequality, separated by ';'", *nodes)
    if any(kind(name) == "relation" for name in names):
        return nodes
    return [*(Tree("relation", [name, *last.children[1:]]) for name in names), last]


def _is_split_range(first: Tree, second: Tree) -> bool:
    """0 < a, b < 1 may bound both names on both sides, or each on one."""
    are_upward = {*map(str, signs(first) + signs(second))} <= {"<", "≤"} and len(first.children) == 3
    inner = operands(first)[-1], operands(second)[0]
    return are_upward and all(mention(node) for node in inner) and spelt(inner[0]) != spelt(inner[1])


def _not_a_statement(line: list[Token], relations: list[Token]) -> str:
    if "~" in relations:
        return "a statement has one '~', with a name before it; separate statements with ';'"
    if line[-1] in DECLARATIONS:
        return f"write the word '{line[-1]}' before the names"
    if relations:
        return "'=' defines nothing in a model: use '~' for a distribution, or declare a constant as `known name`"
    return "expected a statement, such as x ~ Poisson(lambda), theta > 0 or known sigma" + suggestion(
        line[0], DECLARATIONS
    )


def _only_name(source: Source, node: Tree, indices: tuple[str, ...]) -> Mention:
    """The one name in an expression such as σ²."""
    found = list(mentions(node, indices))
    if kind(node) == "relation":
        raise source.error("a declaration only lists names; a constant's value is given when fitting", node)
    if len({each.name for each in found}) != 1:
        raise source.error("expected one name here, or an expression of one, such as sigma^2", node)
    return found[0]


def _draft(source: Source, subject: Tree, call: Call, plain: set[str]) -> Draft:
    """`w_j ~ …` indexes w, unless w_j is a name that another statement uses."""
    whole = mention(subject, ("i",))
    own_uses = {each.name for node in call.expressions() for each in mentions(node, ("i",))}
    is_name = whole is not None and whole.index is None and whole.name in plain - own_uses
    about = _only_name(source, subject, ("i",) if is_name else INDICES)
    if about.index is not None and about.letter is None:
        raise source.error(f"the index here must be one letter, as in {about.name}[i]", about.index)
    return Draft(subject, call, about, tuple(dict.fromkeys([about.letter or "i", "i"])))
