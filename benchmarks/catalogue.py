"""Every family that SciPy fits, at three sizes, by `fit` and compiled."""

from collections.abc import Iterator
from functools import cache, partial
from statistics import median

import derive
from benchmarks.distributions import TWINS
from benchmarks.figures import print_table, ratio, two_digits
from benchmarks.race import best_times, compiled

SIZES = {"100": 10**2, "10⁴": 10**4, "10⁶": 10**6}
BUDGET = 0.2  # seconds for each entrant, of which there are hundreds


def print_catalogue(names: list[str], quick: bool) -> None:
    speed_ups: dict[str, list[float]] = {"fit": [], "compiled": []}

    def rows() -> Iterator[list[str]]:
        for name in names:
            timings = [timed(name, min(size, 1000) if quick else size, quick) for size in SIZES.values()]
            for kind, found in speed_ups.items():
                found += [each["SciPy"] / each[kind] for each in timings if kind in each]
            yield [name, *(ratio(each["SciPy"], each.get(kind)) for kind in speed_ups for each in timings)]

    print_table(["family", *(f"{kind}, {size}" for kind in speed_ups for size in SIZES)], rows())
    for kind, found in speed_ups.items():
        if found:
            print(f"\n{kind}: {two_digits(median(found))}× at the median, and {two_digits(min(found))}× at the least")


def timed(name: str, size: int, quick: bool) -> dict[str, float]:
    twin = TWINS[name]
    derivation, x = solved(twin.model), twin.draw(size)
    calls = {"fit": partial(derivation.fit, x=x), "SciPy": twin.scipy(x).fit}
    if call := compiled(derivation, {"x": x}):
        calls["compiled"] = call
    calls["fit"]()  # generates the estimator
    return dict(zip(calls, best_times([*calls.values()], 0 if quick else BUDGET)[0], strict=True))


@cache
def solved(law: str) -> derive.Derivation:
    return derive.solve(f"x ~ {law}")
