"""A model's statements, sorted by kind, with a book's notation reduced to `subject ~ law`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from lark import Token, Tree

from derive.language.calls import TYPED_FORMS, Call, bind
from derive.language.declarations import DECLARATIONS
from derive.language.equalities import is_equality
from derive.language.equations import Definitions, Equation, key_of, keys_in, solved, with_error
from derive.language.lags import require_observed_past, with_lags
from derive.language.lines import model_lines
from derive.language.listings import joined_listings, spread_over_names
from derive.language.names import Mention, mention, mentions
from derive.language.printed import as_statements, listed_parameters
from derive.language.source import Source, suggestion, tokens_of
from derive.language.subscripts import with_indices
from derive.language.syntax import items, kind, operands, parse, relations_of, signs, spelt
from derive.language.tokens import token
from derive.language.trees import name_node, renamed
from derive.language.vectors import Pair, in_rows, with_named_vectors
from derive.language.words import INDICES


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
        return [each for each in found if each.name not in (self.about.name, "...")]


@dataclass
class Statements:
    drafts: list[Draft] = field(default_factory=list)
    constraints: list[Tree] = field(default_factory=list)
    declared: dict[str, list[Mention]] = field(default_factory=lambda: {word: [] for word in DECLARATIONS})
    equalities: list[Tree] = field(default_factory=list)
    definitions: list[Equation] = field(default_factory=list)
    estimands: list[Tree] = field(default_factory=list)  # the expressions under `estimate`
    listed: list[str] = field(default_factory=list)  # the names after the bar of a printed density
    vectors: list[Mention] = field(default_factory=list)  # the subjects that were typed entry by entry
    is_single: bool = False  # whether every sample has one observation


def read_statements(source: Source) -> Statements:
    statements, nodes = Statements(), list[Tree]()
    for line in model_lines(source):
        if line[0] in DECLARATIONS and line[1:] and line[1].type not in ("RELATION", "INDEX"):
            nodes += _declare(source, statements, str(line[0]), line[1:])
        else:
            nodes += spread_over_names(source, joined_listings(operands(parse(source, _plain_subject(line)))))
    pairs, equations = [], []
    nodes = [with_lags(source, node) for node in with_indices(source, nodes)]
    statements.listed = listed_parameters(nodes)
    for node in as_statements(source, nodes):
        relations = relations_of(node)
        if relations == ["~"]:
            pairs.append(_pair(source, statements, *operands(node)))
        elif relations == ["="] and is_equality(node):
            statements.equalities.append(node)
        elif relations == ["="]:
            equations.append(solved(source, node))
        elif kind(node) == "relation" and not {"~", "=", "∝"} & set(map(str, signs(node))):
            statements.constraints.append(node)
        else:
            raise source.error(_not_a_statement(node), node)
    described = {_only_name(source, subject, INDICES).name for subject, _ in pairs}
    described |= {equation.about.name for equation in equations}
    pairs = _with_equations(source, statements, pairs, equations)
    whole = [*_expressions(pairs), *statements.constraints, *statements.estimands]
    pairs = [(subject, with_named_vectors(call, whole)) for subject, call in pairs]
    pairs = [in_rows(subject, _in_own_letter(subject, call), pairs) for subject, call in pairs]
    statements.drafts = [_draft(source, subject, call, pairs) for subject, call in pairs]
    used = {use.name for draft in statements.drafts for use in draft.uses}
    statements.declared["single"] += [each for each in statements.vectors if each.name not in used]
    unobserved = described - {draft.about.name for draft in statements.drafts}
    unobserved |= {each.name for each in statements.declared["latent"]}
    require_observed_past(source, (use for draft in statements.drafts for use in draft.uses), unobserved)
    return statements


def _declare(source: Source, statements: Statements, word: str, listed: list[Token]) -> Iterator[Tree]:
    """Note the names. "known σ = 2" is a definition, and "known σ > 0" is a constraint too."""
    for place, node in enumerate(operands(parse(source, listed))):
        if place and relations_of(node) not in ([], ["="]):
            raise source.error(f"is this under `{word}` too? Start it with '; {word}' if so, and with ';' if not", node)
        if relations_of(node):
            yield node
        if word == "estimate" and not relations_of(node) and mention(node, INDICES) is None:
            statements.estimands.append(node)
            found = list(mentions(node, INDICES))
            statements.declared[word] += found[:1] if len({each.name for each in found}) == 1 else []
        elif relations_of(node) != ["="] or word != "known":
            statements.declared[word].append(_only_name(source, node, INDICES))


def _pair(source: Source, statements: Statements, subject: Tree, law: Tree) -> Pair:
    """(x₁, x₂, x₃) under a law of vectors is the vector x, and if it is observed, the only observation."""
    call = bind(source, law)
    if kind(subject) != "group" or len(items(subject)) == 1:
        return subject, call
    stem, *others = {spelt(each).partition("_")[0] for each in items(subject)} - {"..."} or {"..."}
    is_vector = call.family is not None and call.family.rank == 1
    call = _with_another_total(call, stem) if is_vector else call
    if others or not stem.isidentifier() or (stem, None) in keys_in(call.expressions()):
        example = "x ~ … for vectors, with `single x` if there is only one" if is_vector else "x ~ …; y ~ …"
        raise source.error(f"give the data a name of their own, as in {example}", subject)
    named = name_node(stem, subject)
    statements.vectors += [_only_name(source, named, INDICES)] if is_vector else []
    return named, call


def _with_another_total(call: Call, stem: str) -> Call:
    """The counts (n₁, n₂, n₃) are the vector n, so their total, which a book also calls n, becomes N."""
    totals = [node for parameter, node in call.slots() if parameter.known and spelt(node) == stem]
    capital = stem.upper()
    if not totals or (capital, None) in keys_in(call.expressions()):
        return call
    return call.with_expressions(lambda node: renamed(node, stem, capital) if node is totals[0] else node)


def _expressions(pairs: list[Pair]) -> list[Tree]:
    return [node for subject, call in pairs for node in (subject, *call.expressions())]


def _with_equations(source: Source, statements: Statements, pairs: list[Pair], equations: list[Equation]) -> list[Pair]:
    """An equation is a definition if another statement uses its name. If none does, it gives a size or a response."""
    laws = _expressions(pairs)

    def is_used(equation: Equation) -> bool:
        values = (other.value for other in equations if other is not equation)
        return key_of(equation.about) in keys_in([*laws, *values])

    definitions = Definitions(source, filter(is_used, equations))
    unused = [equation for equation in equations if not is_used(equation)]
    for equation in equations:
        if re.fullmatch(r"[nN](_\w+)?", equation.about.name) and equation.about.index is None:
            _take_size(source, statements, equation, is_used(equation))
            unused = [each for each in unused if each is not equation]
    for response in unused:
        keys = [key_of(_only_name(source, subject, INDICES)) for subject, _ in pairs]
        error, call = with_error(source, response, {key: call for key, (_, call) in zip(keys, pairs, strict=True)})
        pairs[keys.index(error)] = operands(response.node)[0], call
    expanded = definitions.expanded
    statements.definitions = [replace(each, value=expanded(each.value)) for each in definitions.equations.values()]
    statements.constraints = [*map(expanded, statements.constraints)]
    return [(expanded(subject), call.with_expressions(expanded)) for subject, call in pairs]


def _take_size(source: Source, statements: Statements, size: Equation, is_used: bool) -> None:
    name, is_one = size.about.name, spelt(size.value) == "1"
    if is_used and is_one:
        message = f"'{name}' is the model's own name; for one observation write `single x`, or else put 1 for {name}"
        raise source.error(message, size.node)
    if not is_used and not is_one:
        raise source.error("the sample size comes with the data; only `n = 1` is part of a model", size.node)
    if is_one and "_" in name:
        statements.declared["single"].append(replace(size.about, name=name.partition("_")[2]))
    statements.is_single |= is_one and "_" not in name


def _in_own_letter(subject: Tree, call: Call) -> Call:
    """The x of X ~ density(f(x)) is X."""
    about = mention(subject)
    used = {name for name, _ in keys_in(call.expressions())}
    if about is None or about.name in used or not any(each.form in TYPED_FORMS for each in call.walk()):
        return call
    return call.with_expressions(lambda node: renamed(node, about.name.lower(), about.name))


def _plain_subject(line: list[Token]) -> list[Token]:
    """A book's "x₁, …, xₙ | p ~ …" says no more than "x ~ …"."""
    tilde = next((place for place, each in enumerate(line) if each.type == "RELATION"), 0)
    if line[tilde] != "~":
        return line
    subject = list(takewhile(lambda each: each.type != "SEPARATOR" or each != "given", line[:tilde]))
    if "..." in subject and spelt(*subject).startswith(f"{subject[0].removesuffix('1').rstrip('_')}_1,"):
        subject = [token("NAME", subject[0].removesuffix("_1"), subject[0])]
    return [*subject, *line[tilde:]]


def _not_a_statement(node: Tree) -> str:
    relations = signs(node) if kind(node) == "relation" else []
    if "~" in relations:
        return "a statement has one '~', with a name before it; separate statements with ';'"
    if relations == ["∝"]:
        return "'∝' gives a prior, as in p(mu, sigma^2) ∝ 1/sigma^2"
    if relations:
        return "an equation has one '='; put a comma before its conditions, as in f(x) = 2*x, 0 < x < 1"
    hint = suggestion(tokens_of(node)[0], DECLARATIONS)
    return f"expected a statement, such as x ~ Poisson(lambda), theta > 0 or known sigma{hint}"


def _only_name(source: Source, node: Tree, indices: tuple[str, ...]) -> Mention:
    """The one name in an expression such as σ²."""
    found = list(mentions(node, indices))
    if len({each.name for each in found}) != 1:
        raise source.error("expected one name here, or an expression of one, such as sigma^2", node)
    return found[0]


def _draft(source: Source, subject: Tree, call: Call, pairs: list[Pair]) -> Draft:
    """`w_j ~ …` indexes w, unless a statement with no index j of its own uses the name w_j."""
    whole, indexed = mention(subject, ("i",)), _only_name(source, subject, INDICES)
    users = (
        other
        for its_subject, other in pairs
        if its_subject is not subject and _only_name(source, its_subject, INDICES).letter != indexed.letter
    )
    plain = {each.name for other in users for node in other.expressions() for each in mentions(node, ("i",))}
    about = whole if whole is not None and whole.index is None and whole.name in plain else indexed
    if about.index is not None and about.letter is None:
        raise source.error(f"the index here must be one letter, as in {about.name}[i]", about.index)
    return Draft(subject, call, about, tuple(dict.fromkeys([about.letter or "i", "i"])))
