"""`derive check`."""

import click

from derive.cli.arguments import json_option, language_option, print_json, solved, text_of

_STATUS = {"correct": 0, "wrong": 1, "unproved": 3}

hint_option = click.option("--hint", is_flag=True, help="Name each mistake, but do not give the right formula.")


class _FormulaCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A formula may start with a minus sign, and -n/theta is not the short options -n, -/, -t and -h."""
        is_formula = [arg.startswith("-") and not arg.startswith("--") and arg not in ("-", "-h") for arg in args]
        return super().parse_args(ctx, [" " * pad + arg for arg, pad in zip(args, is_formula, strict=True)])


@click.command(cls=_FormulaCommand, short_help="Check your own formula or derivation.")
@click.argument("model")
@click.argument("formula", required=False)
@click.option("--steps", multiple=True, metavar="FILE", help="A whole derivation: text, Markdown, LaTeX or a notebook.")
@click.option(
    "--of",
    help="What is to be found: a parameter, sigma^2, loglik, score, fisher, moments, mse, umvue and more.",
)
@hint_option
@language_option
@json_option
@click.pass_context
def check(
    context: click.Context,
    model: str,
    formula: str | None,
    steps: tuple[str, ...],
    of: str | None,
    hint: bool,
    lang: str,
    as_json: bool,
) -> None:
    """Judge FORMULA, or each line of a derivation, under MODEL.

    \b
      derive check "x ~ Exponential(lambda)" "n/sum(x)"
      derive check "x ~ Normal(mu, sigma^2)" "mean((x - xbar)^2)" --of "sigma^2"

    Exit status: 0 correct, 1 wrong, 2 refusal, 3 unproved.
    """
    if (formula is None) == (not steps):
        raise click.UsageError("give either a FORMULA or --steps FILE")
    if len(steps) > 1:
        raise click.UsageError("--steps takes one file; `derive mark` takes several")
    derivation = solved(model)
    if formula is not None:
        verdict = derivation.check(formula.strip(), of and of.strip())
    else:
        verdict = derivation.check_steps(text_of(steps[0]), of and of.strip())  # type: ignore[assignment]
    if hint:
        verdict = verdict.as_hint()
    if as_json:
        print_json(verdict.as_dict(lang))
    else:
        click.echo(verdict.render("text", lang))
    context.exit(_STATUS[verdict.verdict])
