"""`derive MODEL` and `derive sheet`."""

import re
from dataclasses import fields
from typing import Any

import click

import derive
from derive.cli.arguments import document_options, model_text, publish, require_not_an_input, solved, together
from derive.cli.data import Data, data_options

_story_options = together(
    click.option(
        "--detail", type=click.Choice(["full", "brief"]), default="full", help="Brief leaves out routine steps."
    ),
    click.option(
        "--section",
        "sections",
        multiple=True,
        metavar="NAME",
        help="Add sufficiency, moments, bias, information, umvue, interval, conjugate, posterior, evidence, predictive,"
        " bayes or conditionals.",
    ),
    click.option("--null", metavar="NULL", help='Add the test of a null hypothesis, such as "mu = mu_0".'),
    click.option("--title", help="Your own title."),
)


@click.command(short_help="Write up the derivation (the default command).")
@click.argument("model")
@document_options
@_story_options
@click.option("--data", "path", metavar="FILE", help="Add a worked example on these data.")
@click.option("--figures/--no-figures", default=True, help="Whether a worked example has figures.")
@data_options
def solve(model: str, **options: Any) -> None:
    """Derive MODEL's estimator, step by step. The word "solve" may be left out.

    \b
      derive "x ~ Bernoulli(p); p ~ Beta(alpha, beta)"
      derive "x ~ Normal(mu, sigma^2)" --lang ko --section information -o normal.html
      derive "x ~ Poisson(lambda)" --set "x=[2,0,3,1]" --detail brief
    """
    data = Data(**{field.name: options.pop(field.name) for field in fields(Data) if field.name in options})
    require_not_an_input(options["output"], [model, data.path])
    derivation = solved(model)
    publish(derivation, data=data.for_example(derivation), **options)


@click.command(short_help="Set several models as one problem sheet.")
@click.argument("models", nargs=-1, required=True)
@document_options
@_story_options
@click.option("--solutions/--no-solutions", default=True, help="Whether the solutions follow the problems.")
def sheet(models: tuple[str, ...], **options: Any) -> None:
    """Set MODELS as one problem sheet. In a file, an empty line separates models.

    \b
      derive sheet "x ~ Poisson(lambda)" "x ~ Uniform(0, theta)" --no-solutions -o week3.tex
    """
    require_not_an_input(options["output"], models)
    texts = (text for model in models for text in re.split(r"\n\s*\n", model_text(model)))
    publish(derive.sheet(text for text in texts if re.sub("#.*", "", text).strip()), **options)
