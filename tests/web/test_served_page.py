"""The Fit tab, and what is the same in both forms and so is tried only in the quicker."""

from math import sqrt
from runpy import run_path

import pytest
from playwright.sync_api import expect

from tests.web.browsing import current, follow_link, press

pytestmark = pytest.mark.exhaustive


def downloaded(page, button):
    with page.expect_download() as waiting:
        press(page, button)
    return waiting.value.path()


def test_a_file_gives_a_table_a_figure_a_pdf_and_code(served, tmp_path):
    counts = tmp_path / "counts.csv"
    counts.write_bytes("요일;건수\r\n월;2\r\n화;0\r\n수;3\r\n목;1\r\n".encode("utf-8-sig"))
    follow_link(served, model="x ~ Poisson(lambda); lambda ~ Gamma(a, b)", tab="fit")
    with served.expect_file_chooser() as chooser:
        press(served, "Choose a file…")
    chooser.value.set_files(counts)
    served.locator("#constants [name=a]").fill("3")
    served.locator("#constants [name=b]").fill("1/2")
    served.get_by_text("How to read the data").click()
    served.locator("#headers [name=x]").fill("건수")
    press(served, "Fit")

    mode, cells = (6 + 3 - 1) / (4 + 0.5), current(served, "estimates").locator("td")
    assert float(cells.nth(1).inner_text()) == pytest.approx(mode)
    assert float(cells.nth(2).inner_text()) == pytest.approx(mode / sqrt(8), rel=1e-3)
    assert served.locator("#estimates figure img").first.evaluate("image => image.decode().then(() => image.width)")
    assert downloaded(served, "PDF with these data").read_bytes().startswith(b"%PDF")
    estimate = run_path(str(downloaded(served, "Python code")))["estimate"]
    assert estimate([2, 0, 3, 1], 3, 0.5)["lambda"] == pytest.approx(mode)

    served.reload()
    expect(served.locator("#file-name")).to_have_text("counts.csv")
    assert float(cells.nth(1).inner_text()) == pytest.approx(mode)


def test_work_survives_a_reload_and_an_example(served):
    follow_link(served, model="x ~ Poisson(mu)", tab="check")
    served.get_by_label("Your formula").fill("sum(x)/(n + 1)")
    press(served, "Check")
    served.reload()
    expect(current(served, "verdict").locator(".summary")).to_have_text("Wrong.")

    served.get_by_label("Examples").select_option(label="A coin")
    expect(served.get_by_label("Your formula")).to_have_value("")
    served.go_back()
    expect(served.locator("#model")).to_have_value("x ~ Poisson(mu)")
    expect(served.get_by_label("Your formula")).to_have_value("sum(x)/(n + 1)")


def test_slow_work_shows_progress_and_is_cancelled_from_the_keyboard(served):
    expect(current(served, "write-up")).to_contain_text("MAP estimate")
    served.route("**/answer", lambda route: None)  # never answered
    served.locator("#model").fill("x ~ Rayleigh(s)")
    expect(served.get_by_role("progressbar")).to_be_visible()
    with served.expect_event("requestfailed"):
        served.keyboard.press("Escape")
    expect(served.locator("#status")).to_contain_text("Cancelled")
    served.unroute("**/answer")
    press(served, "Try again")
    expect(current(served, "write-up")).to_contain_text("Rayleigh")


def test_the_keyboard_reaches_a_verdict(served):
    expect(current(served, "write-up")).to_contain_text("MAP estimate")  # the page has finished setting itself up
    served.locator("#model").focus()
    for key in ("Tab", "Tab", "ArrowRight", "Tab"):  # past the help to the tabs, and on to Check
        served.keyboard.press(key)
    served.keyboard.type("1")
    served.keyboard.press("Control+Enter")
    expect(current(served, "verdict").locator(".summary")).to_have_text("Wrong.")


def test_it_fits_a_phone_in_the_dark_and_prints_only_the_write_up(served):
    served.set_viewport_size({"width": 320, "height": 640})
    served.emulate_media(color_scheme="dark")
    follow_link(served, model="y[i] ~ Normal(a + b*x[i], sigma^2)")
    expect(current(served, "write-up")).to_contain_text("Maximum-likelihood estimates")
    for tab in ("Check", "Fit", "Derive"):
        served.get_by_role("tab", name=tab).click()
        assert served.evaluate("document.documentElement.scrollWidth") <= 320
    title = current(served, "write-up").locator("h1")
    assert min(title.evaluate(r"title => getComputedStyle(title).color.match(/\d+/g).map(Number)")) > 200

    served.emulate_media(media="print")
    expect(title).to_have_css("color", "rgb(0, 0, 0)")
    assert served.locator("body").inner_text().strip() == served.locator("#write-up").inner_text().strip()
