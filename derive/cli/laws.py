"""`derive distribution` and `derive distributions`."""

import re
from collections.abc import Iterator
from typing import Any

import click
from sympy import Basic, MatrixSymbol

import derive
from derive import families, printer
from derive.cli.arguments import document_options, json_option, print_json, publish
from derive.domains import REALS
from derive.expressions import symbol
from derive.families import Family
from derive.model import Named


@click.command(short_help="Work out a density, a probability or a likelihood.")
@click.argument("law")
@click.option("--density", "--mass", "point", metavar="X", help="The density or mass at X.")
@click.option(
    "--probability", "interval", nargs=2, metavar="LOWER UPPER", help="P(LOWER ≤ X ≤ UPPER); an end may be inf."
)
@click.option("--likelihood", "outcomes", metavar="X,X,…", help="The likelihood of independent outcomes.")
@document_options
@json_option
def distribution(
    law: str, point: str | None, interval: tuple[str, str] | None, outcomes: str | None, as_json: bool, **options: Any
) -> None:
    """Work with LAW, a distribution whose arguments are numbers, and show the working.

    \b
      derive distribution "Normal(0, 1)" --probability -1.96 1.96
      derive distribution "Binomial(10, 1/2)" --likelihood 2,5,7
    """
    if [point, interval, outcomes].count(None) != 2:
        raise click.UsageError("give one of --density, --probability and --likelihood")
    known = derive.distribution(law)
    if interval is not None:
        name, worked = "probability", known.probability(*interval)
    elif outcomes is not None:
        name, worked = "likelihood", known.likelihood(re.split(r"\s*[,;]\s*|\s+", outcomes.strip("[]() ")))
    else:
        name, worked = "density", known.density(point)
    if as_json:
        print_json({name: float(worked)})
    else:
        publish(worked, **options)


@click.command(short_help="List the distributions, with each density and convention.")
@click.argument("names", nargs=-1)
def distributions(names: tuple[str, ...]) -> None:
    """List the distributions that a model may name, or only those in NAMES.

    \b
      derive distributions
      derive distributions Gamma Geometric
    """
    from derive.language import suggestion

    chosen = [families.find(name) for name in names]
    if None in chosen:
        name = names[chosen.index(None)]
        hint = suggestion(name, (family.name for family in families.CATALOGUE))
        raise derive.ModelError(f"unknown distribution '{name}'{hint}")
    click.echo("\n\n".join("\n".join(_entry(family)) for family in chosen or families.CATALOGUE if family))


def _entry(family: Family) -> Iterator[str]:
    from derive import integrals

    size = symbol("K" if family.labelled or family.simplex or any(each.simplex for each in family.parameters) else "d")

    def named(name: str, rank: int) -> Basic:
        return MatrixSymbol(name, size, size if rank == 2 else 1) if rank else symbol(name)

    x, law = (
        named("x", family.rank),
        Named(family, {each.keyword: named(each.keyword, each.rank) for each in family.parameters}),
    )
    slots = (
        "|".join((each.keyword, *each.alternatives)) + f"={each.default}" * (each.default is not None)
        for each in family.parameters
    )
    yield f"{family.name}({', '.join(slots)})" + f"   also {', '.join(family.aliases)}" * bool(family.aliases)
    yield f"    f(x) = {printer.text(integrals.density(law, x))}"
    domains = [(x, integrals.support(law)), *((law.arguments[each.keyword], each.domain) for each in family.parameters)]
    if ranges := [printer.text(printer.Within(name, domain)) for name, domain in domains if domain != REALS]:
        yield f"    for {', '.join(ranges)}"
    for place, each in enumerate(family.parameters):
        for keyword, convert in each.alternatives.items():
            yield f"    {each.keyword} = {printer.text(convert(named(keyword, each.rank), *law.values[:place]))}"
    if family.convention:
        yield f"    {family.convention}"
