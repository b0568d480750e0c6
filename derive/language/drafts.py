"""One `subject ~ law` to a `Statement`, once it is known whether it describes data or is a prior."""

from dataclasses import dataclass, replace

from sympy import Basic, log

from derive.domains import Domain
from derive.expressions import Column, Entry
from derive.families import of_each_entry, of_logarithm
from derive.language.axes import describes_arrays
from derive.language.laws import LawReader
from derive.language.names import ModelReader, Names, mention, mentions
from derive.language.source import Source, suggestion
from derive.language.statements import Draft
from derive.model import Censored, Law, Mixture, Named, Statement, Truncated, Typed


@dataclass(frozen=True)
class DraftReader:
    source: Source
    names: Names
    priors: list[Draft]
    unknowns: list[str]

    def read(self, draft: Draft, parameters: tuple[Basic, ...]) -> Statement:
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
        if draft not in self.priors and isinstance(subject, log):
            return self._of_a_logarithm(draft, subject, law)
        if draft not in self.priors and draft.about.entry:
            return self._of_a_row(draft, subject, law)
        return Statement(subject, law)

    def _of_a_logarithm(self, draft: Draft, subject: log, law: Law) -> Statement:
        if not isinstance(law, Named) or law.family.labelled or law.family.period or _support(law).integer:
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


def _support(law: Named) -> Domain:
    return law.family.support_at(*law.values)


def _has_own_support(law: Named) -> bool:
    return _support(law).lower.has(Entry) or _support(law).upper.has(Entry)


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
