"""What the arguments of a law mean, wherever books differ."""

from collections.abc import Iterator

from derive import printer
from derive.model import Censored, Jeffreys, Law, Mixture, Named, Truncated
from derive.phrases import phrase_book
from derive.printer.laws import shown_arguments
from derive.solution import Step

LONGEST_REPEATED = 14  # characters in an argument


def conventions(law: Law) -> Iterator[tuple[object, Step]]:
    """Each under a key by which it is said only once."""
    match law:
        case Named():
            yield from list(_of_arguments(law)) or _of_counts(law)
        case Truncated(base):
            yield from conventions(base)
            yield Truncated, Step("", "gloss.truncated")
        case Censored(base):
            yield from conventions(base)
        case Mixture(_, components):
            yield from (each for part in components for each in conventions(part))
        case Jeffreys():
            yield Jeffreys, Step("", "gloss.jeffreys")


def _of_counts(law: Named) -> Iterator[tuple[object, Step]]:
    if counted := law.family.counts and law.family.counts(*law.values):
        yield (law.family.name, counted), Step("", f"counts.{counted}", values={"law": law, **law.arguments})


def _of_arguments(law: Named) -> Iterator[tuple[object, Step]]:
    """Nobody is in doubt about the p of a Bernoulli, or the rate of a Poisson."""
    arguments, (first, *others) = shown_arguments(law), law.family.parameters
    is_plain = not others and not first.alternatives and first.keyword in ("rate", "df")
    if is_plain or not all(f"step.argument.{keyword}" in phrase_book("en") for keyword in arguments):
        return
    words = tuple(Step("", f"argument.{keyword}") for keyword in arguments)
    pairs = zip(words, arguments.values(), strict=True)
    values = {
        "law": law,
        "name": law.family.notation or law.family.name,
        "words": words,
        "pairs": tuple(Step("", "gloss.argument", values={"word": word, "value": value}) for word, value in pairs),
    }
    is_short = all(len(printer.text(value)) <= LONGEST_REPEATED for value in arguments.values())
    yield (law.family.name, *arguments), Step("", "gloss.law" if is_short else "gloss.long_law", values=values)
