"""Models that can be read in two ways. Each is refused, with the spelling of both readings."""

from derive.language.names import mention
from derive.language.source import Source
from derive.language.spelling import GREEK_NAMES
from derive.language.statements import Statements
from derive.language.survey import ordinary_names
from derive.language.syntax import name_of, operands


def require_one_reading(source: Source, statements: Statements) -> None:
    _require_plain_e(source, statements)
    _require_plain_effects(source, statements)
    _require_indexed_covariate(source, statements)
    _require_plain_rows(source, statements)
    _require_column_of_times(source, statements)
    _require_plain_mean(source, statements)


def _require_plain_e(source: Source, statements: Statements) -> None:
    """An e that is never raised to a power, as in (x/e)^b, is as likely a parameter as Euler's number."""
    uses = [use for draft in statements.drafts for use in draft.uses if use.name == "e"]
    nodes = (node for draft in statements.drafts for node in draft.call.expressions())
    is_raised = any(name_of(operands(power)[0]) == "e" for node in nodes for power in node.find_data("power"))
    if uses and not is_raised and "e" not in ordinary_names(statements):
        message = "'e' could be Euler's number or a name; write exp(1), or declare it: `estimate e` or `known e`"
        raise source.error(message, uses[0].node)


def _require_plain_mean(source: Source, statements: Statements) -> None:
    """Beside a column x, xbar is more likely its mean than a parameter."""
    uses = [use for draft in statements.drafts for use in draft.uses]
    means = {f"{use.name}bar": use.name for use in uses if use.letter == "i"}
    declared = {each.name for listed in statements.declared.values() for each in listed}
    for use in (use for use in uses if use.name in means.keys() - declared):
        choices = f"subtract it from {means[use.name]} in the data, or give its value after `known {use.name}`"
        raise source.error(f"a model cannot hold the mean of a column; {choices}", use.node)


def _require_plain_effects(source: Source, statements: Statements) -> None:
    """In yⱼ ~ N(θⱼ, 1); θⱼ ~ N(μ, τ²), each row's θⱼ may be data, but a Greek letter is seldom meant to be."""
    latent = {each.name for each in statements.declared["latent"]}
    for draft in statements.drafts:
        name, letter = draft.about.name, draft.about.letter
        if not letter or name not in GREEK_NAMES or name in latent or "[" in source.quote(draft.subject):
            continue
        users = (other for other in statements.drafts if other.about.letter == letter and mention(other.subject))
        is_per_row = any(use.name == name and use.letter == letter for other in users for use in other.uses)
        is_whole = any(use.name == name and use.letter is None for other in statements.drafts for use in other.uses)
        if is_per_row and not is_whole and not _is_hyperparameter(name, statements):
            choices = f"add `latent {name}` to integrate it out, or write {name}[{letter}] if it is a column of data"
            raise source.error(
                f"each row has its own {name}, which may or may not be observed; {choices}", draft.subject
            )


def _require_plain_rows(source: Source, statements: Statements) -> None:
    """In y[i, j] ~ N(μ[i], σ²), y is a matrix and so μ would be data."""
    for draft in (each for each in statements.drafts if each.about.entry and each.about.letter == "i"):
        for use in (each for each in draft.uses if each.name in GREEK_NAMES and each.letter == "i" and not each.entry):
            groups = f"{draft.about.name}_ij with {use.name}_i"
            message = f"{use.name}[i] would be a column of data; for groups write {groups}, or else use a Latin letter"
            raise source.error(message, use.node)


def _require_column_of_times(source: Source, statements: Statements) -> None:
    """The t of yₜ ~ N(a + bt, σ²) is meant to count the rows, and would be one more parameter."""
    declared = {each.name for listed in statements.declared.values() for each in listed}
    declared |= {draft.about.name for draft in statements.drafts}
    for draft in (each for each in statements.drafts if each.about.letter in {"i", "t"} - declared):
        for use in (each for each in draft.uses if each.name == draft.about.letter and each.index is None):
            advice = f"for the row's number or time write a column, such as time[{use.name}], and pass it as 1, 2, …"
            raise source.error(f"'{use.name}' is the index, which has no value; {advice}", use.node)


def _is_hyperparameter(name: str, statements: Statements) -> bool:
    """Whether it is used only in the laws of entries, as τⱼ is in wⱼ ~ N(0, τⱼ²)."""
    users = {draft.about.name for draft in statements.drafts if any(use.name == name for use in draft.uses)}
    whole = {use.name for draft in statements.drafts for use in draft.uses if use.letter is None}
    return users <= whole


def _require_indexed_covariate(source: Source, statements: Statements) -> None:
    """With no priors every name is estimated, which is not what the x of y ~ N(a + bx, σ²) is for."""
    drafts = statements.drafts
    uses = [use for draft in drafts for use in draft.uses]
    described = {draft.about.name for draft in drafts}
    has_priors = any(use.name in described and use.letter is None for use in uses)
    declared = {each.name for listed in statements.declared.values() for each in listed}
    found = [use for use in uses if use.name == "x"]
    is_alone = len({use.name for use in uses}) == 1
    if (
        found
        and all(use.index is None for use in found)
        and not (has_priors or is_alone or "x" in described | declared)
    ):
        message = "'x' could be a column or a parameter; write x[i], or declare it: `known x` or `estimate x`"
        raise source.error(message, found[0].node)
