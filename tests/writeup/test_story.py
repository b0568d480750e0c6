from dataclasses import replace
from functools import cache
from unicodedata import normalize

import pytest

import derive
from derive import printer
from derive.check import check_lines
from derive.printer import boxes, layout

COIN = "x ~ Bernoulli(p); p ~ Beta(alpha, beta)"
solve = cache(derive.solve)


@cache
def page(model, **options):
    return " ".join(solve(model).render(**options).split())


@pytest.mark.parametrize(
    ("model", "words"),
    [("x ~ MVN([a, b], [[1, r], [r, 1]]); -1 < r < 1", "b̂ = m₂"), ("x ~ Gamma(k, 1); k ~ Jeffreys()", "ψ⁽³⁾(k)")],
)
def test_true_lines_pass_their_check(model, words):
    assert words in page(model)


def test_a_worked_example_with_three_named_coefficients():
    data = {"x": [0, 1, 2, 3], "y": [1, 6, 17, 34]}
    assert "ĉ = 3" in normalize("NFC", solve("y[i] ~ N(a + b*x[i] + c*x[i]^2, 1)").render(data=data))


def test_a_column_named_weights_does_not_weigh_itself():
    assert "r̂ = 1/75" in solve("weights ~ Exponential(r)").render(data={"weights": [70, 80]})


def test_the_story_is_told_in_order():
    headings = ["Model.", "Result.", "Likelihood.", "Posterior.", "It is the maximum.", "Other cases.", "Reading the"]
    places = [page(COIN).index(heading) for heading in headings]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (COIN, "p̂ = (∑xᵢ + α − 1)/(n + α + β − 2), provided that ∑xᵢ + α > 1 and n − ∑xᵢ + β > 1"),
        (COIN, "If ∑xᵢ + α ≤ 1, the maximum is at the lower end of the range, p̂ = 0"),
        (COIN, "w = n/(n + α + β − 2)"),
        (COIN, "With a flat prior (α = 1 and β = 1) it is the MLE"),
        ("x ~ Normal(mu, sigma^2); mu ~ Normal(mu_0, tau^2)", "μ̂ = w x̄ + (1 − w)μ₀"),
        ("x ~ Normal(mu, sigma^2); mu ~ Normal(mu_0, tau^2)", "(τ → ∞)"),
        ("x ~ Normal(mu, sigma^2)", "σ̂² = (1/n) ∑(xᵢ − x̄)²"),
        ("x ~ Normal(mu, sigma^2)", "If ∑(xᵢ − μ̂)² = 0, the likelihood keeps rising as σ² tends to 0"),
        ("y[i] ~ Normal(a + b*x[i], sigma^2)", "â = ȳ − b̂ x̄"),
        ("y[i] ~ Normal(a + b*x[i], sigma^2)", "least squares"),
        ("y[i] ~ Normal(b*x[i], sigma^2)", "b̂ = (∑ xᵢyᵢ)/∑xᵢ²"),
        ("x ~ Rayleigh(s); s^2 ~ InverseGamma(a, b)", "the MLE, (1/(2n)) ∑xᵢ², and the prior's mode, b/(a + 1)"),
        ("x ~ Categorical(p)", "p̂ₖ = nₖ/n, where nₖ counts the observations with xᵢ = k"),
        ("x ~ Cauchy(m, 1)", "may have several local maxima"),
    ],
)
def test_says(model, expected):
    assert expected in page(model)


def test_a_proved_iteration_is_not_called_a_search_and_names_its_function_once():
    assert "several local maxima" not in page("x ~ Gamma(a, b)")
    assert page("x ~ Gamma(a, b)").count("is the digamma function") == 1


def test_brief_leaves_out_routine_steps_and_keeps_the_result():
    assert len(page(COIN, detail="brief")) < len(page(COIN))
    assert "p̂ = (∑xᵢ + α − 1)/(n + α + β − 2)" in page(COIN, detail="brief")


def test_any_corrupted_equation_withholds_the_write_up():
    solution = solve("x ~ Poisson(lambda)").solution
    for place, step in enumerate(solution.steps):
        for number, line in (entry for entry in enumerate(step.lines) if entry[1].relation == "="):
            wrong = replace(line, right=line.right + 1)
            lines = (*step.lines[:number], wrong, *step.lines[number + 1 :])
            steps = (*solution.steps[:place], replace(step, lines=lines), *solution.steps[place + 1 :])
            with pytest.raises(derive.DeriveError, match="failed its check"):
                derive.Derivation(replace(solution, steps=steps)).render()


@pytest.mark.parametrize("model", [COIN, "x ~ Gamma(a, b)", "x ~ Categorical(p)", "y[i] ~ Poisson(exp(X[i] @ w))"])
def test_no_line_escapes_the_check_by_being_unreadable(model):
    solution = solve(model).solution
    printed = [
        printer.latex(line, solution.problem.model.observed_names) for step in solution.steps for line in step.lines
    ]
    assert "unread" not in {line.mark for line in check_lines(solution, printed).lines}


def test_a_bracket_lost_in_printing_withholds_the_write_up(monkeypatch):
    monkeypatch.setattr(layout, "_remembered", layout._remembered.__wrapped__)
    for module in (boxes, layout):
        monkeypatch.setattr(module, "operand", lambda box: box)
    monkeypatch.setattr(boxes, "bracketed", lambda box: box)
    assert printer.text(solve(COIN).solution.problem.objective).count("(") < 3
    with pytest.raises(derive.DeriveError, match="failed its check"):
        solve(COIN).render()


@pytest.mark.parametrize("model", [COIN, "x ~ Normal(mu, sigma^2)", "x ~ Gamma(a, b)"])
@pytest.mark.parametrize("form", ["latex", "markdown"])
def test_a_write_up_passes_as_a_hand_derivation(model, form):
    assert solve(model).check_steps(solve(model).render(form)).first_error is None


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"x": [1, 1, 1], "alpha": 2, "beta": 2}, "p̂ = (3 + 2 − 1)/(3 + 2 + 2 − 2) = 0.8"),
        ({"x": [1, 0], "weights": [400, 600], "alpha": 2, "beta": 2}, "(400 + 2 − 1)/(1000 + 2 + 2 − 2) ≈ 0.4002"),
        ({"x": [0, 0, 0], "alpha": 0.5, "beta": 0.5}, "other cases, and p̂ = 0."),
    ],
)
def test_the_worked_example(data, expected):
    assert expected in " ".join(solve(COIN).render(data=data).split())


def test_a_sheet_holds_back_its_solutions():
    models = [COIN, "x ~ Poisson(lambda)"]
    whole, bare = derive.sheet(models).render(), derive.sheet(models, solutions=False, title="Week 3").render()
    assert whole.index("Problem 2") < whole.index("Solution 1") < whole.index("λ̂ =")
    assert bare.startswith("Week 3")
    assert "Problem 2" in bare
    assert "λ̂" not in bare


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"form": "word"}, "format"),
        ({"lang": "../x"}, "language"),
        ({"detail": "x"}, "detail"),
        ({"sections": ["x"]}, "section"),
    ],
)
def test_an_unknown_option_is_refused_with_the_choices(options, cause):
    with pytest.raises(derive.DeriveError, match=f"unknown {cause} .*; choose from"):
        solve(COIN).render(**options)
