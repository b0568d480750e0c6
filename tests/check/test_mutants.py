"""No mutant that differs in value is called correct, and no equal form is called wrong.

The reference formulas are mutated as text, and their values on the case's own data are worked out with NumPy.
Set DERIVE_ALL_MUTANTS=1 to run every closed-form case in place of a sample.
"""

import os
import random
import re

import numpy as np
import pytest

import derive
from tests.reference import cases_with, name_of

CLOSED = list({case["model"]: case for case in cases_with("formula", "expect")}.values())
EVERY = bool(os.environ.get("DERIVE_ALL_MUTANTS"))
CHOSEN = CLOSED if EVERY else random.Random(4).sample(CLOSED, 4)

SLIPS = [
    (r"\+", "-"),
    (r" - ", " + "),
    (r"\*", "/"),
    (r"/", "*"),
    (r"\b1\b", "2"),
    (r"\b2\b", "3"),
    (r"\bn\b", "(n - 1)"),
    (r"\bmean\b", "sum"),
    (r"\bsum\b", "mean"),
    (r"\bmean\b", "median"),
    (r"\bmax\b", "min"),
    (r"\bsqrt\b", ""),
    (r"\bx\b", "abs(x)"),
    (r"\bx\b", "(x^2)"),
    (r"\bx\b", "(x + 1/10^7)"),
    (r"^", "1/10^7 + "),
]
REWRITES = [
    lambda text: f"(2*({text}) + 3)/2 - 3/2",
    lambda text: f"({text})*(1 + ({text})^2)/(({text})*({text}) + 1)",
    lambda text: f"log(exp({text}))",
    lambda text: f"max({text}, ({text}) - 1)",
    lambda text: re.sub(r"\b(sum|mean)\(([xy])\)", r"(\1(2*\2 + 1) - \1(1 + \2))", text),
    lambda text: re.sub(r"\b(min|max)\(x\)", lambda m: f"(-{'max' if m[1] == 'min' else 'min'}(-x))", text),
    lambda text: re.sub(r"\bmean\(x\)", "(mean(x - mean(x)) + mean(x))", text),
]


def value_of(text, data):
    """The test's own formulas, in NumPy's arithmetic."""
    columns = {name: np.array(value, float) for name, value in data.items()}
    rows = float(len(next(value for value in data.values() if isinstance(value, list))))
    names = {"n": rows, "N": rows, **columns, "xbar": np.mean(columns.get("x", 0))}
    names |= {name: getattr(np, name) for name in ("sum", "mean", "median", "sqrt", "log", "exp", "abs")}
    names["max"] = lambda first, *rest: max(first, *rest) if rest else np.max(first)
    names["min"] = lambda first, *rest: min(first, *rest) if rest else np.min(first)
    with np.errstate(all="ignore"):
        return eval(text.replace("^", "**"), {"__builtins__": {}}, names)


def mutants(text, count, generator):
    spots = [(found, new) for pattern, new in SLIPS for found in re.finditer(pattern, text)]
    for found, new in generator.sample(spots, min(count, len(spots))):
        yield text[: found.start()] + new + text[found.end() :]


@pytest.mark.parametrize("case", CHOSEN, ids=name_of)
def test_a_mutant_of_another_value_is_wrong(case):
    derivation, generator, tried = derive.solve(case["model"]), random.Random(case["name"]), 0
    for name, formula in case["formula"].items():
        for mutant in mutants(formula, 8 if EVERY else 2, generator):
            if not np.isclose(value_of(mutant, case["data"]), value_of(formula, case["data"]), rtol=1e-11, atol=0):
                verdict, tried = derivation.check(mutant, of=name), tried + 1
                assert verdict.verdict == "wrong" or [note.key for note in verdict.remarks] == ["tied"], mutant
    assert tried


@pytest.mark.parametrize("case", CHOSEN, ids=name_of)
def test_an_equal_form_is_correct(case):
    derivation = derive.solve(case["model"])
    for name, formula in case["formula"].items():
        for rewritten in dict.fromkeys(rewrite(formula) for rewrite in REWRITES):
            assert derivation.check(rewritten, of=name).verdict == "correct", rewritten
