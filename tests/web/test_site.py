"""`derive site`."""

import json

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from derive.cli.commands import commands
from derive.web.site import PYODIDE_VERSION
from tests.web.browsing import current, hosted_site, press, visiting


@pytest.mark.exhaustive
def test_pyodide_comes_from_its_cdn_and_the_page_takes_typing_meanwhile(browser, pyodide, tmp_path):
    assert json.loads((pyodide / "package.json").read_text())["version"] == PYODIDE_VERSION
    is_connected = False

    def cdn(route):
        if is_connected:
            route.fulfill(path=pyodide / route.request.url.rpartition("/")[2])

    routes = [(f"https://cdn.jsdelivr.net/pyodide/v{PYODIDE_VERSION}/full/*", cdn)]
    with hosted_site(tmp_path, None) as address, visiting(browser, address, routes) as page:
        expect(page.locator("#status")).to_contain_text("Loading Python")
        expect(page.get_by_role("tab")).to_have_text(["Derive", "Check"])
        page.locator("#model").fill("")
        press(page, "Cancel")
        is_connected = True
        page.locator("#model").fill("x ~ Rayleigh(s)")
        expect(current(page, "write-up")).to_contain_text("Rayleigh")


def site(*arguments):
    return CliRunner().invoke(commands, ["site", *map(str, arguments)])


@pytest.mark.parametrize("target", [".", "index.html"])
def test_nothing_that_exists_is_overwritten(tmp_path, target):
    (tmp_path / "index.html").write_text("my course")
    result = site(tmp_path / target)
    assert result.exit_code == 2
    assert ("not empty" if target == "." else "index.html") in result.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"index.html": "my course"}


def test_a_folder_without_pyodide_is_refused_before_anything_is_written(tmp_path):
    result = site(tmp_path / "site", "--pyodide", tmp_path)
    assert result.exit_code == 2
    assert "has no pyodide.mjs" in result.stderr
    assert list(tmp_path.iterdir()) == []
