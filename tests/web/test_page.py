"""What a reader does on the page, both when it is served and when it is a static site."""

import pytest
from playwright.sync_api import expect

from tests.web.browsing import clipboard, current, follow_link, press

pytestmark = pytest.mark.exhaustive

SLIP_IN_LINE_3 = r"""L(\lambda) = \lambda^n e^{-\lambda \sum x_i}
\ell(\lambda) = n \log\lambda - \lambda \sum x_i
\frac{d\ell}{d\lambda} = \frac{1}{\lambda} - \sum x_i
\hat\lambda = \frac{1}{\sum x_i}"""


@pytest.fixture(params=["served", "static"])
def page(request):
    return request.getfixturevalue(request.param)


def test_a_typed_model_is_read_and_derived(page):
    follow_link(page, model="")
    page.get_by_label("Model", exact=True).fill("k ~ Geometric(q)")
    expect(current(page, "reading")).to_contain_text("ki∼Geometric")
    result = current(page, "write-up").locator("section", has_text="Result.")
    expect(result.locator(".display mfrac > *")).to_have_text(["1", "k‾"])  # q̂ = 1/k̄

    page.get_by_label("Fisher information").check()
    expect(current(page, "write-up")).to_contain_text("Fisher information.")
    press(page, "Copy LaTeX")
    expect(page.locator("#notice")).to_contain_text("Copied")
    assert r"\hat{q} = \frac{1}{\bar{k}}" in clipboard(page)
    assert "Fisher information" in clipboard(page)


def test_a_wrong_derivation_is_marked_and_the_answer_waits_to_be_asked_for(page):
    follow_link(page, model="x ~ Exponential(lambda)", tab="check")
    page.get_by_label("Your formula").fill(SLIP_IN_LINE_3)
    press(page, "Check")
    verdict = current(page, "verdict")
    expect(verdict.locator(".summary")).to_contain_text("first mistake is in line 3")
    expect(verdict.locator("li")).to_have_class(["correct", "correct", "wrong", "follows"])
    expect(verdict.locator("li .display math")).to_have_count(4)
    expect(verdict.locator("li.wrong")).to_contain_text("For x = ")
    expect(verdict.locator("li.wrong")).to_contain_text("changes the estimate")
    expect(verdict).to_contain_text("The final answer is wrong")
    expect(verdict.locator("p math, .solution")).to_have_count(0)

    press(page, "3")
    assert (
        page.evaluate("attempt.value.slice(attempt.selectionStart, attempt.selectionEnd)")
        == (SLIP_IN_LINE_3.splitlines()[2])
    )
    press(page, "Show the right answer")
    expect(verdict.locator(".solution .display mfrac > *")).to_have_text(["1", "x‾"])


def test_a_bad_model_is_underlined_and_its_fix_can_be_taken(page):
    follow_link(page, model="# 𝜃 is two units long in JavaScript\nk ~ Poison(rate)")
    expect(page.locator("#underline mark")).to_have_text("Poison")
    expect(page.locator("#model-error")).to_contain_text("unknown distribution")
    expect(page.get_by_role("button", name="Print")).to_be_disabled()
    press(page, "Change to Poisson")
    expect(page.locator("#model")).to_have_value("# 𝜃 is two units long in JavaScript\nk ~ Poisson(rate)")
    expect(current(page, "write-up").locator("h1")).to_have_text("Maximum-likelihood estimate of rate")


def test_korean_changes_the_page_and_the_write_up(page):
    follow_link(page, model="x ~ Poisson(mu)")
    page.get_by_label("Language").select_option("한국어")
    expect(page.get_by_role("tab", selected=True)).to_have_text("유도")
    expect(current(page, "reading")).to_contain_text("추정할 모수")
    expect(current(page, "write-up")).to_contain_text("가능도.")
    expect(page.locator("html")).to_have_attribute("lang", "ko")


def test_a_shared_link_sets_the_exercise_and_holds_no_work(page):
    model = "x ~ Normal(mu, sigma^2)  # 3 + 4 & 100%\nknown mu"
    follow_link(page, model=model, tab="check", of="sigma^2")
    page.get_by_label("Your formula").fill("my private attempt")
    press(page, "Copy link")
    expect(page.locator("#notice")).to_contain_text("Link copied")
    link = clipboard(page)
    assert "private" not in link

    follow_link(page, model="x ~ Bernoulli(p)", lang="ko")
    page.goto(link)
    expect(page.locator("#model")).to_have_value(model)
    expect(page.get_by_label("Your formula")).to_have_value("")
    page.get_by_label("Your formula").fill("mean((x - mu)^2)")
    page.keyboard.press("Control+Enter")
    expect(current(page, "verdict").locator(".summary")).to_have_text("Correct.")


def test_text_in_the_address_stays_text(page):
    tag = "<img src=x onerror=alert(1)>{{ 7*7 }}"
    follow_link(page, model=f'x ~ pmf({{"{tag}": p, "b": 1 - p}})', tab=tag, lang=tag, of=tag, section=tag)
    expect(current(page, "reading")).to_contain_text(tag)
    expect(current(page, "write-up")).to_contain_text(tag)
    page.get_by_role("tab", name="Check").click()
    page.get_by_label("Your formula").fill("1/2")
    press(page, "Check")
    expect(current(page, "verdict")).to_contain_text(tag)
    expect(page.locator("main img")).to_have_count(0)
