"""A model with labels as the model of one label, in which each picked entry is a plain name."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from sympy import Basic, Expr, MatrixSymbol, Symbol

from derive.algebra.restating import found_in, names_in, picks, restated, unused
from derive.algebra.totals import depends_on
from derive.domains import PROBABILITY, REALS
from derive.expressions import Column, Dot, Entry, Indicator, Member, symbol, varies
from derive.expressions.names import fresh_name
from derive.families.family import Family, Parameter
from derive.model import Model, Named, Sample, Statement, probabilities_of, runs_over_entries

WEIGHT = Family("Weight", (Parameter("weight", PROBABILITY),), REALS, lambda _, weight: weight)
"""The probability of a row's label or component, as one more factor of its density."""


@dataclass(frozen=True)
class Pooling:
    """`picks` says which entry each plain name of `model` stands for, and `priors` are those that each label has."""

    model: Model
    picks: Mapping[Basic, Entry | Member]
    priors: tuple[Statement, ...]

    def at(self, index: Expr) -> dict[Basic, Basic]:
        """Each plain name as the entry of one generic label."""
        return {name: pick.func(pick.array, index) for name, pick in self.picks.items()}


def picked_labels(model: Model) -> list[Column]:
    """The columns whose labels pick an entry or an array, in the order of the samples' columns."""
    used = {pick.index for pick in picks(tuple(model.observations))}
    return [column for sample in model.samples for column in sample.columns if column in used]


def label_index(model: Model) -> Symbol:
    """The letter for a generic label or component. It differs from those that run over entries."""
    over_entries = [
        pick.index for pick in picks(model.priors) if isinstance(pick, Entry) and pick.array in model.stacks
    ]
    laws = (each.law for each in model.observations if isinstance(each.law, Named))
    if own := [law.family.entry[1] for law in laws if law.family.entry]:
        return unused(model, *"klm", besides=own)
    is_component = bool(model.latent) or any(isinstance(sample.weight, Entry) for sample in model.samples)
    has_entries = any(runs_over_entries(each) and not is_drawn(each, model) for each in model.observations)
    return unused(model, *("kjl" if is_component and not has_entries else "jlm"), besides=over_entries)


def is_drawn(statement: Statement, model: Model) -> bool:
    """Whether it gives the probabilities of a label that picks parameters."""
    return statement.subject in picked_labels(model) and isinstance(probabilities_of(statement.law), MatrixSymbol)


def pool(model: Model, labels: Collection[Column]) -> Pooling:
    samples = tuple(_with_weights(sample, model, labels) for sample in model.samples)
    meanings: dict[Basic, Entry | Member] = {}
    for pick in (pick for pick in picks(tuple(each.statements for each in samples)) if pick.index in labels):
        meanings[_plain_name(pick, meanings)] = pick
    changes = {pick: name for name, pick in meanings.items()}
    label_of = {pick.array: pick.index for pick in meanings.values()}

    own_priors = [prior for prior in model.priors if _is_for_each_label(prior.subject, model, label_of)]
    for record in (*own_priors, *model.constraints):
        for pick in _label_entries(record, model, label_of):
            label = next(label for label in labels if model.label_counts[label] == _label_count(pick, model))
            changes[pick] = name = _plain_name(pick, ())
            meanings.setdefault(name, pick.func(pick.array, label))

    samples, priors, constraints = restated((samples, model.priors, model.constraints), changes)
    used = names_in((tuple(sample.statements for sample in samples), priors, constraints))

    def names(arrays: tuple[Basic, ...]) -> tuple[Basic, ...]:
        plain = ([name for name, pick in meanings.items() if pick.array == array] for array in arrays)
        both = ([*own, array] if array in used or not own else own for array, own in zip(arrays, plain, strict=True))
        return tuple(dict.fromkeys(name for each in both for name in each))

    pooled = replace(
        model,
        samples=tuple(
            replace(sample, columns=tuple(column for column in sample.columns if column in used)) for sample in samples
        ),
        parameters=names(model.parameters),
        constants=names(model.constants),
        priors=priors,
        constraints=constraints,
        stacks={array: count for array, count in model.stacks.items() if array not in label_of},
    )
    return Pooling(pooled, meanings, restated(tuple(own_priors), changes))


def _with_weights(sample: Sample, model: Model, labels: Collection[Column]) -> Sample:
    """A label that is drawn with the probabilities π adds the factor π[label] to its row."""

    def weighted(statement: Statement) -> Statement:
        if statement.subject not in labels or not is_drawn(statement, model):
            return statement
        weight = Entry(probabilities_of(statement.law), statement.subject)
        return Statement(statement.subject, Named(WEIGHT, {"weight": weight}))

    return replace(sample, statements=tuple(map(weighted, sample.statements)))


def _plain_name(pick: Entry | Member, taken: Collection[Basic]) -> Basic:
    """An array that two columns pick from has a name for each."""
    name = fresh_name([pick.array.name], map(str, taken))
    return MatrixSymbol(name, *pick.array.shape) if isinstance(pick, Member) else symbol(name)


def _label_count(pick: Entry | Member, model: Model) -> Expr:
    return model.stacks[pick.array] if isinstance(pick, Member) else pick.array.rows


def _is_for_each_label(subject: Basic, model: Model, picked: Collection[Basic]) -> bool:
    arrays = subject.free_symbols & set(picked)
    return any(array in model.stacks or subject.has(Entry) for array in arrays)


def _label_entries(record: Basic | Statement, model: Model, label_of: Mapping[Basic, Column]) -> list[Entry | Member]:
    """The generic entries in a prior or a constraint that run over the labels."""
    counts = {model.label_counts[label] for label in label_of.values()}
    generic = (pick for pick in picks(record) if isinstance(pick, Member) or pick.array not in model.stacks)
    return [pick for pick in generic if _label_count(pick, model) in counts]


def separable_label(model: Model) -> Column | None:
    """The first label whose parameters nothing ties to those of another label. With no such, a lone label will do."""
    labels = picked_labels(model)
    for label in labels:
        pooling = pool(model, [label])
        own = [pick.array for name, pick in pooling.picks.items() if name in pooling.model.parameters]
        still_whole = {*pooling.model.parameters, *model.simplexes} - {*pooling.picks}
        still_picked = {pick.array for pick in picks(tuple(pooling.model.observations)) if varies(pick.index)}
        is_tied = len(set(own)) < len(own) or not (still_whole | still_picked).isdisjoint(own)
        is_tied |= any(isinstance(pick, Member) for pick in picks(tuple(pooling.model.observations)))
        if (own or len(labels) == len(model.samples) == 1) and not is_tied:
            return label
    return None


def one_label(model: Model, pooling: Pooling, label: Column) -> tuple[Model, dict[Column, Expr]]:
    """The model of one label's rows, with the shared parameters as constants, and a column for each shared array."""
    pooled = pooling.model
    own = tuple(name for name in pooled.parameters if name in pooling.picks)
    shared = tuple(name for name in pooled.parameters if name not in own)
    whole = next(sample for sample in model.samples if label in sample.columns)
    sample = next(sample for sample in pooled.samples if sample.size == whole.size)
    statements = tuple(each for each in sample.statements if not own or not names_in(each).isdisjoint(own))

    offsets: dict[Column, Expr] = {}
    for node in found_in(statements, Dot, Entry):
        is_picked = isinstance(node, Entry) and isinstance(node.index, Column)
        if is_picked or (varies(node) and depends_on(node, shared) and not depends_on(node, own)):
            offsets[Column(unused(model, "offset", besides=offsets).name)] = node
    statements = restated(statements, {node: column for column, node in offsets.items()})
    priors = tuple(prior for prior in pooled.priors if depends_on(prior.subject, own))
    constraints = tuple(each for each in pooled.constraints if depends_on(each, own) or not each.has(Entry))
    used = names_in((statements, priors, constraints))
    columns = (*(column for column in sample.columns if column in used or not offsets), *offsets)
    one = replace(
        pooled,
        samples=(Sample(sample.size, statements, columns, label_weight(model, label)),),
        parameters=own,
        constants=tuple(name for name in (*pooled.constants, *shared) if name in used or not name.is_Matrix),
        priors=priors,
        constraints=constraints,
    )
    return one, offsets


def label_weight(model: Model, label: Column) -> Expr:
    """How much a row counts for the generic label: its responsibility if the label is latent, and else 0 or 1."""
    index, weight = label_index(model), next(sample.weight for sample in model.samples if label in sample.columns)
    return weight.xreplace({label: index}) if weight.has(label) else Indicator(label, index)
