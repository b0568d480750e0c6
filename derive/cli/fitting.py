"""`derive fit` and `derive code`."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from derive import Derivation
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
    if (asked or nulls) and options["by"]:
        raise click.UsageError("--also, --level and --test are for one fit, so they do not go with --by")
    result = _from_start(options.pop("start"), derivation, lambda: Data(file, **options).fit(derivation))
    tests = [result.test(null) for null in nulls]
    if as_json:
        print_json(result.as_dict(**asked) | ({"tests": [test.as_dict() for test in tests]} if tests else {}))
    else:
        click.echo(result.report(**asked) if asked else result)
        for test in tests:
            click.echo(test)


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
