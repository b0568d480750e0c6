"""A model's text to a `Model`: which statements are priors, which share rows, and which names are estimated."""

import re
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from lark import Tree
from sympy import Basic, Eq, S
from sympy.logic.boolalg import Boolean

from derive import limits
from derive.errors import ModelError
from derive.expressions import Column, Entry, symbol, varies
from derive.expressions.lags import lag_named
from derive.expressions.names import fresh_name
from derive.expressions.single import One
from derive.language.ambiguities import require_one_reading
from derive.language.axes import describes_arrays
from derive.language.calls import bind
from derive.language.drafts import DraftReader
from derive.language.effects import require_one_grouping
from derive.language.equalities import EqualityReader
from derive.language.laws import LawReader
from derive.language.lines import model_lines
from derive.language.names import Mention, ModelReader, Names, mention, mentions
from derive.language.source import Source, source_of, suggestion
from derive.language.statements import Draft, read_statements
from derive.language.supports import read_inequalities
from derive.language.survey import is_prior, survey
from derive.language.syntax import operands, parse
from derive.model import Law, Model, Named, Sample, Statement, listed_chances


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
        used = [each.name for each in everything]
        self.mentioned = list(dict.fromkeys([*(name for name in self.statements.listed if name in used), *used]))
        limits.require_within(len(self.mentioned), limits.NAMES, "names in a model")
        for each in everything:
            if (twin := re.sub(r"_(?=\d+$)", "", each.name)) != each.name and twin in self.mentioned:
                raise source.error(f"this looks the same as '{twin}' on a page; rename one of them", each.node)
        self._require_one_acyclic_statement_each()
        require_one_reading(source, self.statements)
        self.priors = [draft for draft in self.drafts if is_prior(draft, self.drafts)]
        self.rows = [draft for draft in self.drafts if draft not in self.priors]
        self.names = survey(source, self.statements, self.priors)
        unobserved = self.names.columns | {each.name for each in self.statements.declared["latent"]}
        self.unknowns = [name for name in self.mentioned if name not in unobserved and not self.names.is_constant(name)]

    def build(self) -> Model:
        unobserved = self._latent()
        latent = [draft for draft in unobserved if self._has_few_outcomes(draft)]
        effects = [draft for draft in unobserved if draft not in latent]
        self._count_listed_labels(latent)
        counts = {name: size for (kind, name), size in self.names.sizes.items() if kind == "labels"}
        counts = {name: size for name, size in counts.items() if name not in (each.about.name for each in effects)}
        components = [counts[draft.about.name] for draft in latent]
        listed = (each.name for node in self.statements.estimands for each in mentions(node, ("i",)))
        further = [
            name for name in dict.fromkeys(listed) if name not in self.mentioned and not self.names.is_constant(name)
        ]
        estimated = self._estimated(further)
        self.unknowns += further
        parameters = tuple(self.names.value(name) for name in _by_letter(self.unknowns) if name in estimated)
        constraints = tuple(self._constraints())
        constants = [self.names.value(name) for name in self.unknowns if name not in estimated]
        model = Model(
            text=self.source.text,
            samples=tuple(self._samples(unobserved, parameters)),
            parameters=parameters,
            constants=(*constants, *(count for count in components if count.is_Symbol)),
            priors=tuple(self._statement(draft, parameters) for draft in self.priors if draft not in effects),
            constraints=constraints,
            latent=tuple(self._statement(draft, parameters) for draft in latent),
            label_counts={Column(name): size for name, size in counts.items()},
            stacks={self.names.value(name): size for (kind, name), size in self.names.sizes.items() if kind == "stack"},
            equalities=tuple(self._equalities(parameters)),
            estimands=tuple(self._estimands(parameters)),
            effects=tuple(self._statement(draft, parameters) for draft in effects),
            definitions=dict(self._definitions()),
        )
        require_one_grouping(self.source, effects, model)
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
        labelled = {draft.about.name: draft for draft in self.drafts if draft in self.rows or draft.about.letter}
        example = "an indexed name with a statement of its own, such as z[i] ~ Categorical(pi) or a[j] ~ Normal(0, 1)"
        found = self._declared("latent", labelled, example)
        for each in found:
            if not any(use.name == each.name for draft in self.drafts for use in draft.uses):
                raise self.source.error(f"no observed column depends on '{each.name}'", each.node)
        return [draft for name, draft in labelled.items() if name in {each.name for each in found}]

    def _has_few_outcomes(self, draft: Draft) -> bool:
        """Such a latent name makes a mixture, and any other is an effect."""
        law = self._statement(draft, ()).law
        has_few = listed_chances(law) is not None or (isinstance(law, Named) and law.family.labelled)
        if has_few and draft in self.priors:
            raise self.source.error("a latent label belongs to each row, as in z[i] ~ Categorical(pi)", draft.subject)
        return has_few

    def _count_listed_labels(self, latent: list[Draft]) -> None:
        """A law that lists its probabilities has that many labels, and a latent column that many components."""
        for draft in (each for each in self.rows if each in latent or (each.call.family and each.call.family.labelled)):
            law, axis = self._statement(draft, ()).law, ("labels", draft.about.name)
            if (chances := listed_chances(law)) is not None:
                count = self.names.sizes[axis]
                self.names.sizes |= {key: S(len(chances)) for key, size in self.names.sizes.items() if size == count}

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
        with_prior = {draft.about.name for draft in self.priors}.intersection(self.unknowns)
        covariates = sorted(self.names.columns - {draft.about.name for draft in self.rows})  # known in any case
        sizes = map(str, self.names.sizes.values())
        known = self._declared("known", [*self.unknowns, *further, *sizes, *covariates], what)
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
            columns = dict.fromkeys([*subjects, *(name for draft in drafts for name in _names_used(draft))])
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
            keys = {draft.about.name, *_names_used(draft)} & self.names.columns
            keys |= {f"[{each.letter}]" for each in columns if each.letter}
            joined = [group for group in groups if group[0] & keys]
            merged = (keys.union(*(group[0] for group in joined)), [d for group in joined for d in group[1]] + [draft])
            groups = [group for group in groups if group not in joined] + [merged]
        ordered = [sorted(drafts, key=self.rows.index) for _, drafts in groups]
        return sorted(ordered, key=lambda drafts: self.rows.index(drafts[0]))

    def _statement(self, draft: Draft, parameters: tuple[Basic, ...]) -> Statement:
        return DraftReader(self.source, self.names, self.priors, self.unknowns).read(draft, parameters)


def _by_letter(names: list[str]) -> list[str]:
    """In the order of their first mention, but with μ₂ beside μ₁."""
    letters = [name.partition("_")[0] for name in names]
    return sorted(names, key=lambda name: letters.index(name.partition("_")[0]))


def _names_used(draft: Draft) -> Iterator[str]:
    """With each lag after its source."""
    for use in draft.uses:
        yield from [lag.source, use.name] if (lag := lag_named(use.name)) else [use.name]


class _EntryReader(ModelReader):
    """A constraint on a whole vector holds for each entry."""

    def read_name(self, node: Tree) -> Basic:
        whole = mention(node, ("i",))
        self.indices = ("i",) if whole and whole.index is None and "_" in whole.name else ("i", "j", "k")
        value = super().read_name(node)
        return Entry(value, symbol("j")) if value.is_Matrix and value.cols == 1 and not varies(value) else value

    read_subscript = read_name
