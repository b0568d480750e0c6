"""`derive fit` and `derive code`."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from derive import Derivation, DeriveError
from derive.cli.arguments import json_option, pairs_option, print_json, require_not_an_input, solved
from derive.cli.data import Data, data_options
from derive.files import write_whole

LANGUAGES = {".r": "r", ".c": "c", ".sql": "sql"}  # by suffix


@click.command(short_help="Estimate the parameters from a file.")
@click.argument("model")
@click.argument("file", required=False)
@data_options
@click.option("--by", metavar="HEADER", help="Fit each group of this column separately.")
@click.option("--also", metavar="EXPRESSION", multiple=True, help='Report this too, such as "quantile(x, 0.99)".')
@click.option("--level", type=click.FloatRange(0, 1, True, True), help="The level of the intervals.  [default: 0.95]")
@click.option("--test", "nulls", metavar="NULL", multiple=True, help='Test a null hypothesis, such as "mu = 5".')
@pairs_option("--start", metavar="NAME=VALUE", help="One more start for the search: k=2, or w=1,0,3 for a vector.")
@json_option
def fit(
    model: str,
    file: str | None,
    also: tuple[str, ...],
    level: float | None,
    nulls: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Estimate MODEL's parameters from FILE: CSV, TSV, a list of numbers, JSON, JSON Lines, xlsx or Parquet.

    Standard input is read if FILE is -, or if it is piped and there are no other data.

    \b
      derive fit "x ~ Bernoulli(p); p ~ Beta(a, b)" --set "x=[1,0,1,1]" --set a=2 --set b=2
      echo "178 179 180 181 182" | derive fit "x ~ Normal(mu, sigma^2)" --json
    """
    derivation = solved(model)
    columns = {column.name for sample in derivation.solution.problem.model.samples for column in sample.columns}
    if file is None and not columns <= options["values"].keys():
        if sys.stdin.isatty() or model == "-":
            raise click.UsageError('there are no data: name a FILE, or give a short column with --set "x=[…]"')
        file = "-"
    asked: dict[str, Any] = {key: value for key, value in {"also": also, "level": level}.items() if value}
    is_each = bool((asked or nulls) and options["by"])  # a batch has no intervals or tests
    start, data = options.pop("start"), Data(file, **options)
    result = _from_start(start, derivation, partial(data.fit_each if is_each else data.fit, derivation))
    if as_json:
        print_json((_groups_as_dict if is_each else _as_dict)(result, asked, nulls))
    else:
        click.echo((_groups_as_text if is_each else _as_text)(result, asked, nulls))


def _as_dict(result: Any, asked: Mapping[str, Any], nulls: Sequence[str]) -> dict[str, Any]:
    if isinstance(result, DeriveError):
        return {"error": str(result)}
    return result.as_dict(**asked) | ({"tests": [result.test(null).as_dict() for null in nulls]} if nulls else {})


def _as_text(result: Any, asked: Mapping[str, Any], nulls: Sequence[str]) -> str:
    if isinstance(result, DeriveError):
        return str(result)
    return "\n".join([result.report(**asked) if asked else str(result), *(str(result.test(null)) for null in nulls)])


def _groups_as_dict(fits: Mapping[Any, Any], asked: Mapping[str, Any], nulls: Sequence[str]) -> dict[str, Any]:
    from derive.estimator.report import label_name

    return {"groups": {label_name(label): _as_dict(each, asked, nulls) for label, each in fits.items()}}


def _groups_as_text(fits: Mapping[Any, Any], asked: Mapping[str, Any], nulls: Sequence[str]) -> str:
    from derive.estimator.report import label_name

    return "\n\n".join(f"Group {label_name(label)}\n{_as_text(each, asked, nulls)}" for label, each in fits.items())


def _from_start(texts: Mapping[str, str], derivation: Derivation, fit: Callable[[], Any]) -> Any:
    from derive.estimator.arguments import Names
    from derive.runtime.optimize.given import starting_at

    values = {name: text.strip("[]").split(",") if "," in text else text for name, text in texts.items()}
    with starting_at(Names(derivation.solution.problem.model).start(values)):
        return fit()


@click.command(short_help="Write the estimator in Python, R, C or SQL.")
@click.argument("model")
@click.option("--language", metavar="NAME", help="python, r, c or sql.  [default: by the suffix of FILE, or python]")
@click.option("--by", metavar="COLUMN", help="In SQL, estimate for each group of this column.")
@click.option("--full", is_flag=True, help="In Python, write all of fit's program, with standard errors.")
@click.option("-o", "--output", metavar="FILE", help="Write to a file.")
def code(model: str, language: str | None, by: str | None, full: bool, output: str | None) -> None:
    """Write MODEL's estimator as code that does not need derive.

    \b
      derive code "x ~ Gamma(alpha, beta)" -o estimator.py
      derive code "x ~ Normal(mu, sigma^2)" --language sql --by site
    """
    require_not_an_input(output, [model])
    language = language or LANGUAGES.get(Path(output or "").suffix.lower(), "python")
    source = solved(model).source(language, by=by, full=full)
    if output is None:
        click.echo(source, nl=False)
    else:
        write_whole(output, source)
