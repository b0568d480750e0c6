"""Prints the seconds that each reference model takes to solve, or each formula to check, as JSON."""

import json
import sys
from collections.abc import Iterator
from time import perf_counter

import derive
from tests.reference import MODELS, cases_with


def solves(step: int) -> Iterator[tuple[float, bool]]:
    derive.solve("u ~ pmf({0: q, 1: 1 - q})")  # loads the modules, and is none of the models
    for model in MODELS[::step]:
        start = perf_counter()
        derive.solve(model)
        yield perf_counter() - start, True


def checks(step: int) -> Iterator[tuple[float, bool]]:
    derive.solve("u ~ pmf({0: q, 1: 1 - q})").check("1/2")
    for case in cases_with("formula", "verdict")[::step]:
        derivation, start = derive.solve(case["model"]), perf_counter()
        verdict = derivation.check(case["formula"], case.get("of")).verdict
        yield perf_counter() - start, verdict == case["verdict"]


if __name__ == "__main__":
    print(json.dumps(list({"solve": solves, "check": checks}[sys.argv[1]](int(sys.argv[2])))))
