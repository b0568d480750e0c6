"""The function that answers the page."""

import json
import re
from base64 import b64encode

import pytest

from derive.web.answers import answer
from derive.web.markup import WEB, models, words

MODELS = models()


def ask(task, model, **fields):
    return json.loads(answer(json.dumps({"task": task, "model": model, **fields})))


def fit(model, text, **fields):
    return ask("fit", model, table=b64encode(text.encode()).decode(), **fields)


def cells(reply):
    return re.findall("<td>(.*?)</td>", reply["html"])


@pytest.mark.parametrize("model", MODELS["examples"].values(), ids=MODELS["examples"])
def test_every_example_has_a_write_up(model):
    assert "<strong>Result.</strong>" in ask("derive", model)["html"]


def test_a_section_that_does_not_apply_says_why():
    page = ask("derive", "x ~ Poisson(mu)", sections=["evidence", "bias"])["html"]
    assert "<strong>Evidence.</strong> This needs a prior" in page


def keys(table, prefix=""):
    nested = (keys(value, f"{key}.") if isinstance(value, dict) else [key] for key, value in table.items())
    return {prefix + key for inner in nested for key in inner}


def test_each_language_has_every_word_that_the_page_asks_for():
    english = keys(words("en"))
    assert {key for key in keys(words("ko")) if not key.startswith("fit.terms.")} == english
    named = re.findall(r'data-(?:word|label|placeholder)="(.*?)"', (WEB / "page/index.html").read_text("utf-8"))
    assert {*named, *keys(MODELS)} <= english


@pytest.mark.parametrize(
    ("model", "marked", "fixed"),
    [
        ("x ~ Normal(mu, v)", "v", ["x ~ Normal(mu, var=v)", "x ~ Normal(mu, sd=v)"]),
        ("x ~ Gamma(a, scal=b)", "scal", ["x ~ Gamma(a, scale=b)"]),
        ("x ~ Poison(a); a ~ Gama(1, 1)", "Poison", ["x ~ Poisson(a); a ~ Gama(1, 1)"]),
        ("x ~ Poisson(theta); thetta > 1", "thetta > 1", ["x ~ Poisson(theta); theta > 1"]),
        (r"x ~ Poisson(\lamda)", r"\lamda", [r"x ~ Poisson(\lambda)"]),
        ("x ~ Poisson(a/b c)", "/b c", []),
    ],
)
def test_a_fix_is_offered_only_if_it_works(model, marked, fixed):
    error = ask("read", model)["error"]
    assert (error["marked"], [fix["model"] for fix in error["fixes"]]) == (marked, fixed)


@pytest.mark.parametrize(
    ("attempt", "shown"),
    [
        ("mean(x)", 'summary correct">Correct.'),
        ("$$\n\\bar x\n$$", 'summary correct">Correct.'),
        (r"So the estimate is $\hat\mu = \bar x + 1$.", "first mistake is in line 1"),
    ],
)
def test_an_attempt_is_taken_as_a_formula_or_as_steps(attempt, shown):
    assert shown in ask("check", "x ~ Poisson(mu)", attempt=attempt)["html"]


def test_a_verdict_says_how_the_authors_names_were_read():
    page = ask("check", "x ~ Poisson(mu)", attempt="l(mu) = -m mu + sum(x) log(mu) + const\ndl/dmu = -m + sum(x)/mu")
    assert "m is read as n." in re.sub("<.*?>", "", page["html"])


@pytest.mark.parametrize("reveal", [False, True])
def test_a_numeric_answer_is_hidden_until_it_is_asked_for(reveal):
    page = ask("check", "x ~ Poisson(mu)", attempt="x = (10, 20, 81)\nmu_hat = 50", reveal=reveal)["html"]
    assert "first mistake is in line 2" in page
    assert ("37" in page) == reveal


def test_one_line_that_cannot_be_read_is_not_passed():
    assert "'total'" in ask("check", "x ~ Poisson(mu)", attempt="mu_hat = total")["error"]["message"]


def test_pasted_data_are_read_as_a_file_is():
    reply = fit("x ~ Poisson(mu)", "x\ttimes\n0\t3\nNA\t9\n4\t1\n", weights="times", drop_missing=True, lang="ko")
    assert cells(reply)[:3] == ["mu", "1", "0.5"]
    assert "left out 1 row" in reply["html"]
    assert "<th>표준오차</th>" in reply["html"]


@pytest.mark.parametrize(
    ("text", "fields", "cause"),
    [
        ("x\n1\n\n-2\n", {}, "line 4"),
        ("", {}, "no data yet"),
        ("README.md", {}, "no data under the header"),
        ("x\n1\n", {"headers": {"x": "count"}}, "count"),
    ],
)
def test_bad_data_are_refused_with_their_cause(text, fields, cause):
    assert cause in fit("x ~ Poisson(mu)", text, **fields)["error"]["message"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[", "not a JSON object"),
        ('{"task": "derive", "model": "x ~ Poisson(mu)", "template": "README.md"}', "not a JSON object"),
        ('{"task": "read", "model": 1}', "'model'"),
        ('{"task": "exec"}', "unknown task"),
        ('{"task": "read", "model": "x ~ Poisson(mu)", "lang": "../models"}', "unknown language"),
    ],
)
def test_a_request_can_name_no_file_and_no_code(body, cause):
    assert cause in json.loads(answer(body))["error"]["message"]
