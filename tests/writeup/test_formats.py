import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import nbformat
import pytest

import derive
from derive.phrases import languages, phrase_book
from derive.printer.tex import escape
from derive.writeup import latex

COIN = "x ~ Bernoulli(p); p ~ Beta(alpha, beta)"
DATA = {"x": [1, 1, 1], "alpha": 2, "beta": 2}
NASTY = r"<script>\input{x} $a_b$ #read(1) 100% [c](d) {{ 7*7 }} & ^~"
SAMPLE = [
    COIN,
    "t[i] ~ Censored(Gamma(a, b), event=d[i])",
    "y[i] ~ Normal(X[i] @ w, sigma^2); w[j] ~ Normal(0, tau^2)",
    'wait_time ~ pmf({"<b>$a_b$#%}": rate_a, "앞면": 1 - rate_a})',
]
solve = cache(derive.solve)


@cache
def sheet():
    return derive.sheet(SAMPLE, title=NASTY)


@cache
def rendered(form, lang):
    return sheet().render(form, lang)


def needs(program):
    return pytest.mark.skipif(shutil.which(program) is None, reason=f"{program} is not installed")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def test_every_language_has_every_phrase():
    assert all(phrase_book(lang).keys() == phrase_book("en").keys() for lang in languages())


@needs("pdflatex")
@pytest.mark.parametrize("lang", ["en", "ko"])
def test_latex_compiles_and_stays_on_the_page(lang, tmp_path):
    (tmp_path / "sheet.tex").write_text(rendered("latex", lang), "utf-8")
    log = run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "sheet.tex", cwd=tmp_path)
    assert "Overfull" not in log


@needs("pdflatex")
@pytest.mark.parametrize("lang", ["en", "ko"])
def test_every_letter_that_is_let_into_latex_compiles(lang, tmp_path):
    candidates = [*map(chr, range(0xA0, 0x2800)), "가", "똠", "힣"]
    letters = [letter for letter in candidates if not latex.foreign_letters(escape(letter))]
    assert {*"éłąßğő€αΩ똠"} <= {*letters}
    labels = [" ".join(letters[start : start + 50]) for start in range(0, len(letters), 50)]
    solve("x ~ Categorical(p)").save(tmp_path / "labels.tex", lang, data={"x": labels}, figures=False)
    log = run("pdflatex", "-draftmode", "-interaction=nonstopmode", "-no-shell-escape", "labels.tex", cwd=tmp_path)
    assert "Missing character" not in log + (tmp_path / "labels.log").read_text("utf-8", "replace")


@pytest.mark.parametrize("label", ["北京", "да", "○", "ệ", "ά", "😀", "מים"])
def test_a_label_that_pdflatex_cannot_set_is_named_with_what_it_needs(label):
    written = partial(solve("x ~ Categorical(p)").render, "latex", data={"x": [label, "a"]})
    with pytest.raises(derive.DeriveError, match=f"pdflatex cannot set {label[0]}.*XeLaTeX"):
        written()
    assert f"% Needs XeLaTeX or LuaLaTeX, and a font that has {label[0]}" in written(fragment=True)


@needs("katex")
@pytest.mark.exhaustive
def test_markdown_mathematics_parses_in_katex():
    formulas = re.findall(
        r"\$\$(.*?)\$\$|(?<!\\)\$(.*?)\$", rendered("markdown", "en") + rendered("markdown", "ko"), re.S
    )
    assert len(formulas) > 100
    script = "const katex = require(process.argv[1]), formulas = JSON.parse(require('fs').readFileSync(0));"
    script += "console.log(formulas.map(tex => katex.renderToString(tex, {displayMode: true})).length)"
    library = Path(shutil.which("katex")).resolve().parent
    assert int(run("node", "-e", script, library, input=json.dumps([a or b for a, b in formulas]))) == len(formulas)


@needs("chromium")
@pytest.mark.exhaustive
def test_html_fits_a_phone_with_its_mathematics_set(tmp_path):
    """The page is measured in a frame, because a headless window cannot be made as narrow as a phone."""
    probe = """<script>frame.onload = () => { const page = frame.contentDocument, top = page.querySelector("mfrac");
        document.title = JSON.stringify([page.documentElement.scrollWidth, page.scripts.length,
            top.children[0].getBoundingClientRect().bottom <= top.children[1].getBoundingClientRect().top]) };
        frame.srcdoc = JSON.parse(source.textContent)</script>"""
    source = json.dumps(rendered("html", "ko")).replace("<", r"\u003c")
    outer = f'<iframe id="frame" width="360"></iframe><script id="source" type="application/json">{source}</script>'
    (tmp_path / "page.html").write_text(outer + probe, "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    dom = run("chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "page.html").as_uri())
    width, scripts, is_stacked = json.loads(re.search("<title>(\\[.*?)</title>", dom)[1])
    assert width <= 360
    assert scripts == 0
    assert is_stacked


def test_html_and_markdown_keep_text_as_text_and_fetch_nothing():
    for text in (rendered("html", "en"), rendered("markdown", "en")):
        assert not re.search("<script|<b>|http", text)
        assert "{{ 7" in text
    assert "[c](d)" not in rendered("markdown", "en")


@needs("pdftotext")
def test_a_pdf_shows_its_title_as_typed_and_is_the_same_each_time(tmp_path):
    for name in ("one.pdf", "two.pdf"):
        solve(COIN).save(tmp_path / name, title=NASTY, data=DATA)
    assert (tmp_path / "one.pdf").read_bytes() == (tmp_path / "two.pdf").read_bytes()
    assert NASTY.replace(" ", "") in "".join(run("pdftotext", tmp_path / "one.pdf", "-").split())


def test_a_letter_that_no_font_has_is_refused_and_the_old_file_is_kept(tmp_path):
    (path := tmp_path / "old.pdf").write_text("mine")
    with pytest.raises(derive.DeriveError, match="install a font"):
        solve(COIN).save(path, title="\U000f0000")
    assert path.read_text() == "mine"
    assert os.listdir(tmp_path) == ["old.pdf"]


@pytest.mark.parametrize("data", [None, DATA])
def test_a_notebook_is_valid_and_runs(data, tmp_path):
    solve(COIN + "  # ''' \"\"\" \\").save(tmp_path / "coin.ipynb", data=data, figures=False)
    nbformat.validate(book := nbformat.read(tmp_path / "coin.ipynb", 4))
    names = {}
    for cell in (cell for cell in book.cells if cell.cell_type == "code"):
        exec(cell.source, names)
    x, alpha, beta = (names["data"][name] for name in DATA)
    assert names["estimate"](**names["data"])["p"] == pytest.approx((sum(x) + alpha - 1) / (len(x) + alpha + beta - 2))


def test_markdown_has_its_figures_beside_it(tmp_path):
    solve(COIN).save(tmp_path / "coin.md", data=DATA)
    images = re.findall(r"!\[\]\((.*)\)", (tmp_path / "coin.md").read_text("utf-8"))
    assert len(images) == 2
    assert all((tmp_path / image).read_bytes().startswith(b"\x89PNG") for image in images)


def test_without_matplotlib_the_figures_are_left_out_and_that_is_said(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    text = solve(COIN).render("markdown", data=DATA)
    assert "0.8" in text
    assert "![]" not in text
    assert "figures are left out" in text


def test_the_plot_marks_both_estimates():
    lines = {line.get_label(): line for line in solve(COIN).fit(DATA).plot().axes[0].lines}
    assert lines["MAP"].get_xdata()[0] == pytest.approx(0.8)
    assert lines["MLE"].get_xdata()[0] == pytest.approx(1)
    p, height = lines["π(p | x)"].get_data()
    assert height == pytest.approx(p**4 * (1 - p) / (0.8**4 * 0.2))


def test_a_fragment_has_no_preamble():
    assert r"\begin{document}" not in solve(COIN).render("latex", fragment=True)
    assert solve(COIN).render("html", fragment=True).startswith("<article>")


def test_a_users_template_can_wrap_the_built_in_one(tmp_path):
    (template := tmp_path / "mine.md").write_text("STAT 101: {{ plain_title }}\n{% include 'markdown' %}")
    assert solve(COIN).render("markdown", template=template).startswith("STAT 101: MAP estimate of p\n# MAP")


@pytest.mark.parametrize(
    "source", ["{{ title.__class__.__mro__ }}", "{% include '../phrases/en/checks.toml' %}", "{% if %}", "{{ x }}"]
)
def test_a_bad_or_prying_template_is_refused(source, tmp_path):
    (template := tmp_path / "mine.md").write_text(source)
    with pytest.raises(derive.DeriveError, match=r"the template .*mine\.md"):
        solve(COIN).render("markdown", template=template)


@pytest.mark.parametrize(("name", "cause"), [("coin.docx", "cannot tell a format"), ("no/coin.md", "cannot write")])
def test_a_bad_path_is_refused(name, cause, tmp_path):
    with pytest.raises(derive.DeriveError, match=cause):
        solve(COIN).save(Path(tmp_path, name))
    assert not os.listdir(tmp_path)
