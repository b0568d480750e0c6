"""Derivations as people write them. In `scripts/`, each follows a line `@ model | verdict | answer`."""

import json
import random
import re
from itertools import pairwise
from pathlib import Path

import pytest

import derive
from tests.reference import solved

POISSON = "x ~ Poisson(lambda)"


def scripts():
    for file in sorted(Path(__file__).with_name("scripts").glob("*.txt")):
        for number, block in enumerate(re.split(r"(?m)^@ ", file.read_text("utf-8"))[1:], 1):
            heading, text = block.split("\n", 1)
            model, *expected = heading.split(" | ")
            yield pytest.param(model, text, expected, id=f"{file.stem}-{number}")


@pytest.mark.parametrize(("model", "text", "expected"), list(scripts()))
def test_a_script_gets_its_verdict(model, text, expected):
    verdict = solved(model).check_steps(text)
    grade = f"wrong at line {verdict.first_error}" if verdict.first_error else verdict.verdict
    assert [grade, f"answer {verdict.answer}"][: len(expected)] == expected, str(verdict)
    assert json.dumps(verdict.as_dict("ko"))


# Each line is right as it stands, and wrong with the other sign or count in place of «…».
WORKING = {
    "x ~ Exponential(lambda)": [
        r"L(P) = P^N e^{«-|+»P SUM}",
        r"\ell(P) = N\log P «-|+» P SUM",
        r"\frac{d\ell}{dP} = \frac{N}{P} «-|+» SUM",
        r"\hat P = \frac{«N|2 N»}{SUM}",
    ],
    "x ~ Bernoulli(p)": [
        r"L(P) = P^{SUM}(1-P)^{N «-|+» SUM}",
        r"\log L = (SUM)\log P «+|-» (N - SUM)\log(1-P)",
        r"\ell'(P) = \frac{SUM}{P} «-|+» \frac{N - SUM}{1-P}",
        r"\hat P = \frac{SUM}{«N|2 N»}",
    ],
}
DRESSES = [
    "$$@$$",
    r"\[ @ \]",
    "If we go on, we get $@$.",
    "<li>Next, \\(@\\)&nbsp;holds.</li>",
    "따라서 $@$ 입니다.",
    r"\begin{equation} \boxed{@} \tag{3} \end{equation}",
    "- **Step.** $@$, when all is simplified.",
]


def dressed(model, slip, chance):
    """The working under other names and in other markup, with a slip in that line if there is one."""
    size, index = chance.choice([("n", "i"), ("N", "n"), ("m", "j")])
    own = r"\lambda" if "lambda" in model else "p"
    total = rf"\sum_{{{index}=1}}^{size} {chance.choice('xy')}_{index}"
    names = {"P": chance.choice([own, r"\theta"]), "N": size, "SUM": chance.choice([total, total, "s"])}
    for number, line in enumerate(WORKING[model], 1):
        line = re.sub(r"«(.*?)\|(.*?)»", r"\2" if number == slip else r"\1", line)
        yield chance.choice(DRESSES).replace("@", re.sub("SUM|P|N", lambda name: f" {names[name[0]]} ", line))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.exhaustive
def test_names_and_markup_neither_cause_a_mistake_nor_hide_one(seed):
    model, slip = random.Random(seed).choice(list(WORKING)), seed % 5 or None
    text = "\n".join(dressed(model, slip, random.Random(seed)))
    verdict = solved(model).check_steps(text)
    assert (verdict.first_error, verdict.verdict) == (slip, "wrong" if slip else "correct"), text
    assert verdict.answer == ("wrong" if slip == 4 else "correct"), text


def test_the_verdict_says_what_was_bound():
    text = "L(θ) = k log θ + (N - k) log(1 - θ)\nθ̂ = k/N"
    bindings = solved("x ~ Bernoulli(p)").check_steps(text).as_dict()["bindings"]
    assert sorted(bindings) == [
        "L is read as the log-likelihood.",
        "N is read as n.",
        "k is read as ∑xᵢ.",
        "θ is read as p.",
    ]


def test_stages():
    lines = ["l = sum(x) log(lambda) - n lambda", "dl/dlambda = sum(x)/lambda - n", "lambda = xbar", "l''(lambda) < 0"]
    stages = ("likelihood", "derivative", "solution", "maximum")
    for count in range(1, 5):
        assert solved(POISSON).check_steps("\n".join(lines[:count])).stages == stages[:count]


@pytest.mark.parametrize(
    ("line", "is_harmless"),
    [
        ("l = sum(x) log(lambda) - n lambda + sum(log(x!))", True),
        ("dl/dlambda = 2 sum(x)/lambda - 2n", True),
        ("l''(lambda) = -n/lambda^2", True),
        ("l = sum(x) log(lambda) - lambda", False),
        ("f(x; lambda) = lambda^x e^(-2 lambda)/x!", False),
        ("lambda_hat = sum(x)", False),
        ("lambda_hat = xbar", None),
    ],
)
def test_a_slip_is_harmless_if_it_leaves_the_estimate_alone(line, is_harmless):
    assert solved(POISSON).check_steps(line).is_harmless is is_harmless


def test_a_formula_that_nothing_names_is_not_passed():
    verdict = solved(POISSON).check_steps(r"We then get $\lambda^3 + n$." + "\n" + r"$\hat\lambda = \bar x$")
    assert [line.mark for line in verdict.lines] == ["unproved", "correct"]


def test_an_unread_side_loses_no_other_and_condemns_none():
    verdict = solved(POISSON).check_steps(
        r"$\hat\lambda = \strange{x} = \bar x$" + "\n" + r"$\odd = n\lambda = \lambda n$"
    )
    assert [line.mark for line in verdict.lines] == ["unread", "correct", "unread", "correct", "correct"]
    assert verdict.answer == "correct"


def doubling_macros():
    names = [letter * 3 for letter in "abcdefghijklmnopqrstuvwxyz"]
    pairs = pairwise(names)
    return "".join(rf"\def\{a}{{\{b}\{b}\{b}}}" for a, b in pairs) + r"$\aaa = 1$"


@pytest.mark.parametrize(
    "text",
    [r"\def\a{\a}$\a = 1$", doubling_macros(), r"\newcommand{\d}[1]{#1#1}$" + r"\d{" * 30 + "x" + "}" * 30 + "=1$"],
    ids=["endless", "doubling", "nested"],
)
def test_macros_past_a_limit_are_refused(text):
    with pytest.raises(derive.LimitExceeded, match="macros"):
        solved(POISSON).check_steps(text)


@pytest.mark.parametrize(("text", "cause"), [('{"cells": [', "notebook"), ("%PDF-1.5\nx = 1", "source")])
def test_a_file_that_holds_no_source_is_refused_by_name(text, cause):
    with pytest.raises(derive.ModelError, match=cause):
        solved(POISSON).check_steps(text)
