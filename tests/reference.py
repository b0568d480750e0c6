"""The reference cases in `cases/`. Their values come from numerical maximisation at 30 digits or more."""

import json
from functools import cache
from pathlib import Path

import derive

CASES = [
    json.loads(line)
    for file in sorted((Path(__file__).parent / "cases").glob("*.jsonl"))
    for line in file.read_text("utf-8").splitlines()
]
MODELS = sorted({case["model"] for case in CASES if "expect" in case})

solved = cache(derive.solve)


def cases_with(*keys):
    return [case for case in CASES if all(key in case for key in keys)]


def name_of(case):
    return case["name"]
