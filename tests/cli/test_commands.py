import json
import os
import re
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from derive import Derivation, families
from derive.cli import data
from derive.cli.commands import commands
from derive.tables import formats

ROOT = Path(__file__).parents[2]
NORMAL, COIN = "x ~ Normal(mu, sigma^2)", "x ~ Bernoulli(p); p ~ Beta(alpha, beta)"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin=None):
    return CliRunner().invoke(commands, arguments, input=stdin, catch_exceptions=False)


def python(*arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=False)


def fitted(*arguments, stdin=None):
    result = run("fit", *arguments, "--json", stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def examples():
    for command in (commands, *commands.commands.values()):
        found = re.findall(r'(?m)^ *(?:echo "(.*)" \| )?derive (.+)$', command.help)
        assert found, f"{command.name} has no example"
        yield from found


@pytest.mark.parametrize(("stdin", "line"), list(examples()))
def test_every_example_in_the_help_works(stdin, line, monkeypatch):
    monkeypatch.setattr("derive.web.server.serve", lambda *_: None)  # which would run until it is stopped
    Path("scripts").mkdir()
    Path("scripts/one.md").write_text("lambda_hat = xbar")
    assert run(*shlex.split(line), stdin=stdin).exit_code == 0


def test_a_model_may_be_in_a_file():
    Path("coin.txt").write_text(COIN.replace("; ", "\r\n"), "utf-16")
    assert run("coin.txt").stdout == run(COIN).stdout != ""


def test_a_header_told_only_by_its_looks_is_reported():
    assert "took 'fruit' as the header" in run("fit", "x ~ Categorical(p)", stdin="fruit\nfig\nfig\n").stderr
    assert run("fit", "x ~ Categorical(p)", stdin="x\nfig\nfig\n").stderr == ""


@pytest.mark.parametrize(
    ("content", "message"),
    [("2024\n1\n2\n", "took the first row (2024) as data"), ("X,len\n1,5\n2,7\n", "took the column X as row numbers")],
)
def test_what_is_assumed_of_the_first_row_is_said(content, message):
    result = run("fit", NORMAL, stdin=content)
    assert result.exit_code == 0
    assert message in result.stderr


def test_a_guessed_encoding_is_named_if_a_label_depends_on_it():
    Path("t.csv").write_text("x,y\nZürich,1\nGenève,2\nZürich,4\n", "cp1252")
    labels = run("fit", "x ~ Categorical(p)", "t.csv")
    assert "Zürich" in labels.stdout
    assert "cp1252" in labels.stderr
    assert "cp1252" in run("fit", 'x ~ pmf({"Zurich": p, "Geneva": 1 - p})', "t.csv").stderr
    assert "cp1252" not in run("fit", "x ~ Categorical(p)", "t.csv", "--encoding", "cp1252").stderr
    assert run("fit", "y ~ Poisson(rate)", "t.csv").stderr == ""


def test_an_option_does_not_replace_the_column_of_its_name():
    result = run("fit", "weights ~ Normal(mu, 1)", "--weights", "count", stdin="weights,count\n70,2\n80,1\n")
    assert (result.exit_code, "rename" in result.stderr) == (2, True)


def test_fit_reads_standard_input_and_constants():
    result = fitted(COIN, "--set", "α=2", "--set", "beta=4/2", stdin="flip\nyes\nno\nyes\nyes\n")
    assert (result["estimates"], result["n"]) == ({"p": pytest.approx(4 / 6)}, 4)


def test_fit_takes_weights_groups_and_a_design():
    Path("t.csv").write_text("site,dose,y,count\na,0,1,3\na,1,3,1\nb,2,5,1\nb,3,9,1\n")
    poisson = ("x ~ Poisson(rate)", "t.csv", "--column", "x=y")
    assert fitted(*poisson, "--weights", "count")["estimates"] == {"rate": pytest.approx(20 / 6)}
    groups = fitted(*poisson, "--by", "site")["groups"]
    assert {site: fit["estimates"]["rate"] for site, fit in groups.items()} == {"a": 2, "b": 7}
    slope, intercept = statistics.linear_regression([0, 1, 2, 3], [1, 3, 5, 9])
    line = fitted("y[i] ~ Normal(X[i] @ w, sigma^2)", "t.csv", "--column", "X=1,dose")
    assert line["estimates"]["w"] == pytest.approx([intercept, slope])


@pytest.mark.parametrize("long_bytes", [10, 10**6])
def test_coefficients_carry_the_names_of_their_columns(long_bytes, monkeypatch):
    monkeypatch.setattr(data, "_LONG_BYTES", long_bytes)
    Path("t.csv").write_text("dose,y\n0,1\n1,3\n2,5\n3,9\n")
    printed = run("fit", "y[i] ~ Normal(X[i] @ w, sigma^2)", "t.csv", "--column", "X=1,dose").stdout
    slope, intercept = statistics.linear_regression([0, 1, 2, 3], [1, 3, 5, 9])
    entries = {name: float(value) for name, value in re.findall(r"w\[(\w+)\] +(\S+)", printed)}
    assert entries == pytest.approx({"intercept": intercept, "dose": slope})


def test_dropped_rows_are_counted_apart_from_the_json():
    result = run("fit", NORMAL, "--drop-missing", "--json", stdin="x\n1\nNA\n3\n")
    assert json.loads(result.stdout)["n"] == 2
    assert "1 row " in result.stderr


def test_a_long_file_is_streamed_and_its_bad_line_is_named(monkeypatch):
    monkeypatch.setattr(data, "_LONG_BYTES", 10)
    monkeypatch.setattr(formats, "FIRST_CHARACTERS", 50)
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", 100)
    monkeypatch.delattr(Derivation, "fit")
    counts = [row * row % 11 for row in range(300)]
    text = "Counts\n\nx\n" + "\n".join(map(str, counts))
    assert fitted("x ~ Poisson(rate)", stdin=text)["estimates"]["rate"] == pytest.approx(statistics.mean(counts))
    assert "line 304" in run("fit", "x ~ Poisson(rate)", stdin=text + "\n-1\n2").stderr


def test_labels_that_turn_to_text_far_down_are_read_as_in_a_short_file(monkeypatch):
    monkeypatch.setattr(data, "_LONG_BYTES", 10)
    monkeypatch.setattr(formats, "FIRST_CHARACTERS", 50)
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", 100)
    result = fitted("x ~ Categorical(p)", stdin="x\n" + "1\n2\n2\n" * 100 + "3+\n" * 100)
    assert result["estimates"]["p"] == pytest.approx([0.25, 0.5, 0.25])


@pytest.mark.parametrize(
    ("formula", "of", "status"),
    [("n/sum(x)", "theta", 0), ("xbar", "theta", 1), ("-sum(x) + n/theta", "score", 0), ("n/", "theta", 2)],
)
def test_the_exit_status_is_the_verdict(formula, of, status):
    assert run("check", "x ~ Exponential(theta)", formula, "--of", of).exit_code == status


def test_check_reads_a_derivation():
    Path("mine.tex").write_text("\\ell = n\\ln\\theta - \\theta\\sum x_i\ndl/dtheta = n/theta + sum(x)\n")
    result = run("check", "x ~ Exponential(theta)", "--steps", "mine.tex", "--json")
    assert (result.exit_code, json.loads(result.stdout)["first_error"]) == (1, 2)


def test_a_distribution_is_worked_out():
    result = run("distribution", "Uniform(1, 6)", "--probability", "2", "4", "--json")
    assert json.loads(result.stdout) == {"probability": pytest.approx(0.4)}


def test_every_family_is_listed():
    listing = run("distributions").stdout
    assert all(f"\n{family.name}(" in f"\n{listing}" for family in families.CATALOGUE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x ~ Poison(a)"], "did you mean 'Poisson'"),
        (["fitt"], "did you mean 'fit'"),
        (["fit", NORMAL, "absent.csv"], "cannot read absent.csv"),
        (["fit", NORMAL, "."], "cannot read ."),
        (["fit", NORMAL, "t.csv", "--column", "y=x"], "no column 'y'"),
        (["fit", "x ~ Poisson(a)", "t.csv"], "line 4"),
        (["fit", COIN, "--set", "x=[1]", "--set", "alpha=2"], "beta"),
        (["fit", COIN, "t.csv", "--set", "alfa=2"], "no 'alfa'"),
        (["fit", NORMAL, "t.csv", "--encoding", "hex"], "'hex' is not an encoding"),
        (["fit", NORMAL, "t.csv", "--encoding", "utf-32"], "--encoding"),
        (["fit", COIN, "--set", "alpha"], "NAME=VALUE"),
        ([NORMAL, "--data", "t.csv", "-o", "t.csv"], "also an input"),
        ([NORMAL, "--lang", "xx", "-o", "kept.md"], "xx"),
        (["code", "x ~ Poison(a)", "-o", "kept.md"], "Poisson"),
        ([NORMAL, "-o", "absent/out.md"], "cannot write"),
    ],
)
def test_a_refusal_is_one_message_and_changes_no_file(arguments, message):
    files = {"t.csv": "x\n1\n\n-2\n", "kept.md": "mine"}
    for name, text in files.items():
        Path(name).write_text(text)
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        (["fit", NORMAL, "absent.csv"], "DataError", "cannot read absent.csv"),
        (["fit", NORMAL, "--set", "x=[1,1]"], "NoEstimate", "all values of x are equal"),
        (["check", "x ~ Poison(a)", "xbar"], "ModelError", "Poisson"),
        (["fit", NORMAL, "--unknown"], "UsageError", "--unknown"),
    ],
)
def test_with_json_a_refusal_is_json(arguments, kind, message):
    result = run(*arguments, "--json")
    refusal = json.loads(result.stdout)
    assert (result.exit_code, refusal["kind"]) == (2, kind)
    assert message in refusal["error"]


@pytest.mark.parametrize("arguments", [["--help"], ["check", "x ~ Poisson(rate)", "xbar"], ["x ~ Poison(a)"]])
def test_a_closed_pipe_is_not_taken_for_a_verdict(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    process = subprocess.run([sys.executable, "-m", "derive", *arguments], stdout=writing, stderr=writing, cwd=ROOT)
    os.close(writing)
    assert process.returncode == 141


def test_an_interrupt_stops_cleanly(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Derivation, "render", interrupt)
    result = run(NORMAL)
    assert (result.exit_code, result.stderr.strip()) == (130, "derive: interrupted")


def test_an_internal_error_is_not_taken_for_a_verdict():
    script = "import derive.cli; derive.Derivation.check = None; derive.cli.main()"
    process = python("-c", script, "check", "x ~ Poisson(rate)", "xbar")
    assert process.returncode == 2
    assert process.stderr.startswith(b"derive: internal error")


def test_the_process_writes_utf8_in_any_locale():
    process = python("-m", "derive", COIN, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert "α" in process.stdout.decode()


def test_fit_gives_further_expressions_at_any_level():
    Path("lives.csv").write_text("t\n1\n2\n6\n")
    shown = run("fit", "t ~ Exponential(lambda)", "lives.csv", "--also", "P(t > 3)", "--level", "0.9").stdout
    assert "90%" in shown
    assert re.search(r"P\(t > 3\) +0\.36787", shown)


def test_each_group_gets_the_further_expressions_and_the_level():
    Path("lives.csv").write_text("t,site\n1,a\n4,b\n2,a\n0,c\n6,a\n8,b\n")
    asked = ("t ~ Exponential(lambda)", "lives.csv", "--by", "site", "--also", "E[t]", "--level", "0.9")
    groups = fitted(*asked)["groups"]
    assert [groups[site]["estimates"]["E[t]"] for site in "ab"] == pytest.approx([3, 6])
    assert groups["b"]["intervals"]["lambda"] == pytest.approx([0.710723 / 24, 9.487729 / 24])  # χ² with 4 df, over 2Σt
    assert "no estimate" in groups["c"]["error"]
    assert re.search(r"Group b\n.*90%.*E\[t\] +6 ", run("fit", *asked).stdout, re.DOTALL)
