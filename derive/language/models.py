"""A model's text to a `Model`: which statements are priors, which share rows, and which names are estimated."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from lark import Tree
from sympy import Basic, Eq, S, log
from sympy.logic.boolalg import Boolean

from derive import limits
from derive.errors import ModelError
from derive.expressions import Column, Entry, symbol, varies
from derive.expressions.names import fresh_name
from derive.expressions.single import One
from derive.families import of_each_entry, of_logarithm
from derive.language.ambiguities import require_one_reading
from derive.language.axes import describes_arrays
from derive.language.calls import bind
from derive.language.equalities import EqualityReader
from derive.language.laws import LawReader
from derive.language.lines import model_lines
from derive.language.names import Mention, ModelReader, Names, mention, mentions
from derive.language.source import Source, source_of, suggestion
from derive.language.statements import Draft, read_statements
from derive.language.supports import read_inequalities
from derive.language.survey import is_prior, survey
from derive.language.syntax import operands, parse
from derive.model import Censored, Law, Mixture, Model, Named, Sample, Statement, Truncated, Typed, listed_chances


def read_model(text: str) -> Model:
    return _ModelBuilder(source_of(text, "model")).build()


def read_law(text: str) -> Law:
    """One distribution, such as "Normal(0, 1)" or "x ~ Normal(0, 1)". A typed density is a function of x by default."""
    source = source_of(text, "distribution")
    lines = model_lines(source)
    if len(lines) != 1 or len(nodes := operands(parse(source, lines[0]))) != 1:
        raise ModelError("expected one distribution, such as Normal(0, 1)")
    variable, node = "x", nodes[0]
    if node.children[1:2] == ["~"] and len(node.children) == 3 and (subject := mention(operands(node)[0])):
        variable, node = subject.name, operands(node)[1]
    return LawReader(ModelReader(source, Names(columns={variable})), Column(variable)).read(bind(source, node))


class _ModelBuilder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.statements = read_statements(source)
        self.drafts = self.statements.drafts
        if not self.drafts:
            raise ModelError("the model describes no data; it needs a statement such as x ~ Poisson(lambda)")
        everything = [each for draft in self.drafts for each in (draft.about, *draft.uses)]
        self.mentioned = list(dict.fromkeys(each.name for each in everything))
        limits.require_within(len(self.mentioned), limits.NAMES, "names in a model")
        for each in everything:
            if (twin := re.sub(r"_(?=\d+$)", "", each.name)) != each.name and twin in self.mentioned:
                raise source.error(f"this looks the same as '{twin}' on a page; rename one of them", each.node)
        self._require_one_acyclic_statement_each()
        require_one_reading(source, self.statements)
        self.priors = [draft for draft in self.drafts if is_prior(draft, self.drafts)]
        self.rows = [draft for draft in self.drafts if draft not in self.priors]
        self.names = survey(source, self.statements, self.priors)
        self.unknowns = [n for n in self.mentioned if n not in self.names.columns and not self.names.is_constant(n)]

    def build(self) -> Model:
        latent = self._latent()
        self._count_listed_labels(latent)
        counts = {name: size for (kind, name), size in self.names.sizes.items() if kind == "labels"}
        components = [counts[draft.about.name] for draft in latent]
        listed = (each.name for node in self.statements.estimands for each in mentions(node, ("i",)))
        further = [
            name for name in dict.fromkeys(listed) if name not in self.mentioned and not self.names.is_constant(name)
        ]
        estimated = self._estimated(further)
        self.unknowns += further
        parameters = tuple(self.names.value(name) for name in self.unknowns if name in estimated)
        constraints = tuple(self._constraints())
        constants = [self.names.value(name) for name in self.unknowns if name not in estimated]
        model = Model(
            text=self.source.text,
            samples=tuple(self._samples(latent, parameters)),
            parameters=parameters,
            constants=(*constants, *(count for count in components if count.is_Symbol)),
            priors=tuple(self._statement(draft, parameters) for draft in self.priors),
            constraints=constraints,
            latent=tuple(self._statement(draft, parameters) for draft in latent),
            label_counts={Column(name): size for name, size in counts.items()},
            stacks={self.names.value(name): size for (kind, name), size in self.names.sizes.items() if kind == "stack"},
            equalities=tuple(self._equalities(parameters)),
            estimands=tuple(self._estimands(parameters)),
            definitions=dict(self._definitions()),
        )
        if not parameters:
            raise ModelError("the model has nothing to estimate: every argument is a number or a known constant")
        limits.require_within(len(parameters), limits.PARAMETERS, "parameters; a vector counts as one")
        return model

    def _require_one_acyclic_statement_each(self) -> None:
        about: dict[str, Draft] = {}
        for draft in self.drafts:
            if about.setdefault(draft.about.name, draft) is not draft:
                raise self.source.error(f"'{draft.about.name}' already has a distribution", draft.subject)
        try:
            TopologicalSorter({name: [use.name for use in draft.uses] for name, draft in about.items()}).prepare()
        except CycleError as error:
            circle = error.args[1]
            message = f"these distributions depend on each other in a circle: {' → '.join(circle)}"
            raise self.source.error(message, about[circle[0]].subject) from None

    def _declared(self, word: str, choices: Iterable[str], what: str) -> list[Mention]:
        for found in self.statements.declared[word]:
            if found.name not in choices:
                hint = "" if found.name in self.mentioned else suggestion(found.name, choices)
                raise self.source.error(f"'{found.name}' is not {what}{hint}", found.node)
        return self.statements.declared[word]

    def _latent(self) -> list[Draft]:
        labelled = {draft.about.name: draft for draft in self.rows}
        example = "a column of labels with a statement of its own, such as z[i] ~ Categorical(pi)"
        found = self._declared("latent", labelled, example)
        for each in found:
            if not any(use.name == each.name for draft in self.rows for use in draft.uses):
                raise self.source.error(f"no observed column depends on '{each.name}'", each.node)
        return [draft for name, draft in labelled.items() if name in {each.name for each in found}]

    def _count_listed_labels(self, latent: list[Draft]) -> None:
        """A law that lists its probabilities has that many labels, and a latent column that many components."""
        for draft in (each for each in self.rows if each in latent or (each.call.family and each.call.family.labelled)):
            law, axis = self._statement(draft, ()).law, ("labels", draft.about.name)
            if (chances := listed_chances(law)) is not None:
                count = self.names.sizes[axis]
                self.names.sizes |= {key: S(len(chances)) for key, size in self.names.sizes.items() if size == count}
            elif not (isinstance(law, Named) and law.family.labelled):
                message = "a latent column must have a few outcomes, as under Categorical(pi) or Bernoulli(p)"
                raise self.source.error(message, draft.call.node)

    def _estimands(self, parameters: tuple[Basic, ...]) -> Iterator[Basic]:
        """The functions under `estimate`. Where the model itself is written in σ², that only names its parameter."""
        for node in self.statements.estimands:
            function = ModelReader(self.source, self.names, ("i",)).expression(node)
            if function.is_Matrix or varies(function) or function.free_symbols.isdisjoint(parameters):
                raise self.source.error("expected one number that is a function of the parameters", node)
            if not (function.is_Pow and function.exp == 2 and self._is_an_argument(function)):
                yield function

    def _is_an_argument(self, value: Basic) -> bool:
        laws = [self._statement(draft, ()).law for draft in self.drafts]
        return any(value in getattr(law, "arguments", {}).values() for law in laws)

    def _estimated(self, further: list[str]) -> set[str]:
        """`further` are the constants that only a function under `estimate` holds."""
        what = "a parameter or constant of this model"
        added = {found.name for found in self._declared("estimate", self.unknowns, what)}
        with_prior = {draft.about.name for draft in self.priors}
        known = self._declared("known", [*self.unknowns, *further, *map(str, self.names.sizes.values())], what)
        for found in known:
            if found.name in added | with_prior:
                reason = "has a prior" if found.name in with_prior else "is listed under `estimate`"
                raise self.source.error(f"'{found.name}' cannot be known, because it {reason}", found.node)
        by_default = with_prior or set(self.unknowns) - set(self._known_by_default())
        return (by_default | added) - {found.name for found in known}

    def _known_by_default(self) -> Iterator[str]:
        """Counts of trials, and the limits of truncation and censoring."""
        for draft in self.rows:
            for call in draft.call.walk():
                nodes = [node for parameter, node in call.slots() if parameter.known]
                nodes += [call.arguments[k] for k in ("lower", "upper", "event") if call.form and k in call.arguments]
                yield from (found.name for node in nodes for found in mentions(node, draft.indices))

    def _constraints(self) -> Iterator[Boolean]:
        for node in self.statements.constraints:
            found = [each for each in mentions(node, ("i",)) if not self.names.is_constant(each.name)]
            self._require_constrainable(node, found)
            self.unknowns += [name for name in dict.fromkeys(each.name for each in found) if name not in self.unknowns]
            reader = _EntryReader(self.source, self.names, ("i", "j", "k"))
            yield from read_inequalities(reader, node)

    def _equalities(self, parameters: tuple[Basic, ...]) -> Iterator[Eq]:
        for node in self.statements.equalities:
            equality = EqualityReader(self.source, self.names).equality(node)
            calls = [call for draft in self.drafts for call in draft.call.walk()]
            if self.statements.declared["latent"] or any(call.form == "Mixture" for call in calls):
                raise self.source.error("an equality cannot be kept beside a mixture or a latent name", node)
            if any(map(describes_arrays, self.rows)):
                raise self.source.error("an equality needs data that are numbers, not vectors or labels", node)
            if equality.free_symbols.isdisjoint(parameters):
                raise self.source.error("this vector is known, and an equality narrows a parameter", node)
            yield equality

    def _require_constrainable(self, node: Tree, found: list[Mention]) -> None:
        for each in found:
            if each.name in self.names.columns:
                message = f"'{each.name}' is data, and a constraint narrows a parameter; use Truncated(…) for data"
                raise self.source.error(message, each.node)
        if not any(each.name in self.unknowns for each in found):
            hint = suggestion(found[0].name, self.unknowns) if found else ""
            raise self.source.error(f"this constrains none of the model's parameters or constants{hint}", node)

    def _samples(self, latent: list[Draft], parameters: tuple[Basic, ...]) -> Iterator[Sample]:
        groups = self._row_groups()
        taken = {*self.mentioned, *self.unknowns, *(each.about.name for each in self.statements.definitions)}
        observed_names = [draft.about.name for draft in self.rows if draft not in latent]
        singles = {each.name for each in self._declared("single", observed_names, "an observed name")}
        for drafts in groups:
            observed = [draft for draft in drafts if draft not in latent]
            subjects = [draft.about.name for draft in observed]
            columns = dict.fromkeys([*subjects, *(use.name for draft in drafts for use in draft.uses)])
            shown = self.names.columns - {draft.about.name for draft in latent}
            size_type = One if self.statements.is_single or singles.intersection(subjects) else symbol
            size = size_type(fresh_name("nNm" if len(groups) == 1 else [f"n_{subjects[0]}"], taken))
            statements = tuple(self._statement(draft, parameters) for draft in observed)
            yield Sample(size, statements, tuple(self.names.value(name) for name in columns if name in shown))

    def _definitions(self) -> Iterator[tuple[Basic, Basic]]:
        """Those that stand for one number in each row or in all, under a name that means nothing else."""
        for each in self.statements.definitions:
            name, letter = each.about.name, each.about.letter
            value = ModelReader(self.source, self.names, (letter or "i", "i")).expression(each.value)
            if name not in self.mentioned and not value.is_Matrix and (varies(value) or each.about.index is None):
                yield Column(name) if varies(value) else symbol(name), value

    def _row_groups(self) -> list[list[Draft]]:
        """Statements share rows if they spell out the same index or use the same column."""
        groups: list[tuple[set[str], list[Draft]]] = []
        for draft in self.rows:
            columns = [each for each in (draft.about, *draft.uses) if each.name in self.names.columns]
            keys = {each.name for each in columns} | {f"[{each.letter}]" for each in columns if each.letter}
            joined = [group for group in groups if group[0] & keys]
            merged = (keys.union(*(group[0] for group in joined)), [d for group in joined for d in group[1]] + [draft])
            groups = [group for group in groups if group not in joined] + [merged]
        ordered = [sorted(drafts, key=self.rows.index) for _, drafts in groups]
        return sorted(ordered, key=lambda drafts: self.rows.index(drafts[0]))

    def _statement(self, draft: Draft, parameters: tuple[Basic, ...]) -> Statement:
        indices = (*draft.indices, *filter(None, [draft.about.entry]))
        reader = ModelReader(self.source, self.names, indices, draft.about.name, describes_arrays(draft))
        subject = reader.expression(draft.subject)
        if draft in self.priors:
            self._require_prior(draft, subject)
        else:
            self._require_data(draft, subject)
        for call in draft.call.walk():
            own = [each for _, node in call.slots() for each in mentions(node, draft.indices)]
            if circular := [each for each in own if each.name == draft.about.name]:
                raise self.source.error(f"'{draft.about.name}' cannot be an argument of its own law", circular[0].node)
            if subject.is_Matrix and call.family and not call.family.rank:
                hint = f"for each entry, write {draft.about.name}[j] ~ …"
                raise self.source.error(
                    f"'{draft.about.name}' is an array, but this law is for one number; {hint}", call.node
                )
        law = _close_moving_ends(LawReader(reader, subject).read(draft.call), set(parameters))
        if draft in self.rows and isinstance(subject, log):
            return self._of_a_logarithm(draft, subject, law)
        if draft in self.rows and draft.about.entry:
            return self._of_a_row(draft, subject, law)
        return Statement(subject, law)

    def _of_a_logarithm(self, draft: Draft, subject: log, law: Law) -> Statement:
        if (
            not isinstance(law, Named)
            or law.family.labelled
            or law.family.period
            or law.family.support_at(*law.values).integer
        ):
            raise self.source.error("the logarithm of data takes a named continuous distribution", draft.call.node)
        return Statement(subject.args[0], replace(law, family=of_logarithm(law.family)))

    def _of_a_row(self, draft: Draft, entry: Entry, law: Law) -> Statement:
        """x[i, j] ~ … describes the row x[i], whose entries are independent."""
        if not isinstance(law, Named) or law.family.labelled or law.family.restricts or _has_own_support(law):
            message = "the entries of a matrix take a named distribution whose support is the same for all of them"
            raise self.source.error(message, draft.call.node)
        return Statement(entry.array, replace(law, family=of_each_entry(law.family, entry.index)))

    def _require_prior(self, draft: Draft, subject: Basic) -> None:
        if not subject.free_symbols:
            raise self.source.error("this does not depend on the parameter", draft.subject)
        for use in draft.uses:
            if use.name in self.names.columns or (use.letter == "i" and draft.about.letter != "i"):
                raise self.source.error(f"a prior cannot depend on the data column '{use.name}'", use.node)
        if any(call.form == "Censored" for call in draft.call.walk()):
            raise self.source.error("only data can be censored; to restrict a prior, use Truncated(…)", draft.call.node)

    def _require_data(self, draft: Draft, subject: Basic) -> None:
        name = draft.about.name
        unused = f"no other statement uses '{name}'{suggestion(name, self.unknowns)}"
        if mention(draft.subject) is None and subject != log(Column(name)):
            raise self.source.error(f"data must be a name or its log, and this is not a prior: {unused}", draft.subject)
        if any(call.form in ("Flat", "Jeffreys") for call in draft.call.walk()):
            raise self.source.error(f"this law can only be a prior, but {unused}", draft.call.node)


class _EntryReader(ModelReader):
    """A constraint on a whole vector holds for each entry."""

    def read_name(self, node: Tree) -> Basic:
        whole = mention(node, ("i",))
        self.indices = ("i",) if whole and whole.index is None and "_" in whole.name else ("i", "j", "k")
        value = super().read_name(node)
        return Entry(value, symbol("j")) if value.is_Matrix and value.cols == 1 and not varies(value) else value

    read_subscript = read_name


def _has_own_support(law: Named) -> bool:
    domain = law.family.support_at(*law.values)
    return domain.lower.has(Entry) or domain.upper.has(Entry)


def _close_moving_ends(law: Law, parameters: set[Basic]) -> Law:
    """An end that depends on a parameter counts as closed, or the likelihood would never attain its supremum."""
    if isinstance(law, Truncated | Censored):
        return replace(law, base=_close_moving_ends(law.base, parameters))
    if isinstance(law, Mixture):
        return replace(law, components=tuple(_close_moving_ends(each, parameters) for each in law.components))
    if not isinstance(law, Typed):
        return law
    ends = law.support
    lower_closed = ends.lower_closed or bool(ends.lower.free_symbols & parameters)
    upper_closed = ends.upper_closed or bool(ends.upper.free_symbols & parameters)
    return replace(law, support=replace(ends, lower_closed=lower_closed, upper_closed=upper_closed))
