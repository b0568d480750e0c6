"""The examples in the README and the manual, run as a reader would run them."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import derive
from derive.cli.commands import commands

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def examples_in(page):
    """Each command, with the output that the page shows for it."""
    for block in blocks(page, "console"):
        yield from re.findall(r"^\$ (derive .*)\n((?:[^$].*\n)*)", block, re.MULTILINE)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
@pytest.mark.exhaustive
def test_python_examples_run_and_their_assertions_hold(page):
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})


@pytest.mark.parametrize(("command", "shown"), [example for page in PAGES for example in examples_in(page)])
def test_a_command_prints_what_the_page_shows(command, shown):
    result = CliRunner().invoke(commands, shlex.split(command)[1:])
    assert result.output == shown if shown else result.exit_code == 0


def command_lines():
    """Every line of the manual and the help that a reader may paste into a shell."""
    for page in PAGES:
        yield from (line for block in blocks(page, "sh") for line in block.splitlines())
        yield from (line for block in blocks(page, "console") for line in re.findall(r"(?m)^\$ (.*)", block))
    for command in (commands, *commands.commands.values()):
        yield from re.findall(r"(?m)^ +((?:derive|echo) .*)", command.help)


@pytest.mark.skipif(shutil.which("zsh") is None, reason="zsh is not installed")
def test_zsh_passes_on_every_example_as_it_is_written():
    """At its prompt, zsh takes brackets for a pattern, and # for a word and not for a comment."""
    pieces = [piece for line in command_lines() for piece in re.split(r" (?:&&|\|) ", line)]
    typed = "".join(f"print -rN -- {piece}; print\n" for piece in pieces)
    prompt = ["zsh", "--no-rcs", "--interactive", "--no-zle", "--no-monitor"]
    shell = subprocess.run(prompt, input=typed, capture_output=True, encoding="utf-8", start_new_session=True)
    received = [line.split("\0")[:-1] for line in shell.stdout.splitlines()]
    assert received == [shlex.split(piece, comments=True) for piece in pieces]


def test_the_readme_shows_the_current_write_up():
    (shown,) = blocks(ROOT / "README.md", "text")
    assert shown == derive.solve("x ~ Exponential(lambda)").render()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([\w./-]+\.\w+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
