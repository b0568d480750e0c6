"""Random effects: latent numbers that each row or each group has, which must all go by one grouping."""

from collections.abc import Sequence

from sympy import Basic, Tuple

from derive.algebra.restating import names_in, picks, restated
from derive.expressions import Column, Entry, symbol
from derive.language.source import Source
from derive.language.statements import Draft
from derive.model import Model, Named, Typed


def require_one_grouping(source: Source, drafts: Sequence[Draft], model: Model) -> None:
    """`drafts` are those of the model's effects."""
    groupings: dict[Basic | None, str] = {}
    for draft, effect in zip(drafts, model.effects, strict=True):
        name = draft.about.name
        if not isinstance(effect.subject, Column | Entry) or not _is_one_number(effect.subject, model):
            example = "a[j] ~ Normal(0, tau^2); a second one can depend on it, as b[j] ~ Normal(r*a[j], s^2)"
            raise source.error(f"an effect is one number for each group or row, as in {example}", draft.subject)
        if not isinstance(effect.law, Named | Typed):
            raise source.error("an effect needs a named distribution or a density", draft.call.node)
        if model.latent or model.samples[1:] or model.single_columns:
            raise source.error("effects belong to one sample of several rows, with no latent labels", draft.subject)
        if model.has_lags and isinstance(effect.subject, Entry):
            message = "a lag could be the row before in the table or in the group; give the earlier values a column"
            raise source.error(message, draft.subject)
        for grouping in _groupings(effect.subject, model):
            groupings.setdefault(grouping, name)
        subjects = {each.subject for each in model.effects}
        if isinstance(effect.subject, Entry) and (
            foreign := [each for each in picks(effect.law) if each not in subjects]
        ):
            advice = "put what is known of a group into the law of its rows, as a column"
            raise source.error(
                f"an effect's law is the same for every group, so it cannot hold {foreign[0].array}; {advice}",
                draft.call.node,
            )
    if len(groupings) > 1:
        first, second, *_ = (f"{name} by {label or 'row'}" for label, name in groupings.items())
        raise source.error(
            f"the effects are crossed or nested ({first}, and {second}), so the likelihood is no product of one small"
            " integral for each group; keep one grouping latent, and estimate the other's effects as parameters",
            drafts[-1].subject,
        )


def _groupings(subject: Column | Entry, model: Model) -> list[Basic | None]:
    if isinstance(subject, Column):
        return [None]
    return [pick.index for pick in picks(tuple(model.observations)) if pick.array == subject.array]


def _is_one_number(subject: Column | Entry, model: Model) -> bool:
    """Whether the rows use it only by picking one entry."""
    if isinstance(subject, Column):
        return True
    rows = tuple(model.observations)
    unpicked = restated(rows, {pick: symbol("picked") for pick in picks(rows) if isinstance(pick, Entry)})
    return subject.array not in names_in(unpicked) and not Tuple(subject.array).atoms(Entry)
