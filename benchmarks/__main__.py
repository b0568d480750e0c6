"""Time derive beside its peers in one run, and print a Markdown table."""

import argparse
import os
import platform
import warnings
from fnmatch import fnmatch

from benchmarks import arrays, distributions, processes
from benchmarks.race import Result

WORKLOADS = [*distributions.WORKLOADS, *arrays.WORKLOADS, *processes.WORKLOADS]
COLUMNS = ["workload", "derive", "fastest peer", "its time", "speed-up", "goal", "accuracy", "also"]


def seconds(time: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if time >= pair[1]), ("µs", 1e-6))
    return f"{time / size:.3g} {unit}"


def cells(name: str, goal: float | None, result: Result) -> list[str]:
    ratio = result.peer_time / result.time
    verdict = "" if goal is None else f"{goal:.3g}× {'met' if ratio >= goal else '**missed**'}"
    shown = f"{ratio:.3g}×" if ratio < 1000 else f"{ratio:,.0f}×"
    return [name, seconds(result.time), result.peer, seconds(result.peer_time), shown, verdict, *result.remarks]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads by name or pattern, such as gamma-1e7 or 'catalogue/*'")
    parser.add_argument("--list", action="store_true", help="print the names and stop")
    parser.add_argument("--quick", action="store_true", help="on a thousandth of the data, only to see that all runs")
    options = parser.parse_args()
    chosen = [each for each in WORKLOADS if any(fnmatch(each.name, name) for name in options.names or ["*"])]
    if not chosen:
        parser.error("no workload has such a name; see --list")
    if options.list:
        print("\n".join(each.name for each in chosen))
        return
    warnings.simplefilter("ignore")  # the peers' own
    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores.")
    print("Δℓ is derive's log-likelihood less the peer's: above zero, derive found the higher maximum.\n")
    print("| " + " | ".join(COLUMNS) + " |\n" + "|---" * len(COLUMNS) + "|")
    for each in chosen:
        print("| " + " | ".join(cells(each.name, each.goal, each.run(options.quick))) + " |", flush=True)


if __name__ == "__main__":
    main()
