"""Time derive beside its peers in one run, and print the tables of docs/performance.md."""

import argparse
import os
import platform
import warnings
from fnmatch import fnmatch

from benchmarks import arrays, dependence, distributions, processes
from benchmarks.catalogue import print_catalogue
from benchmarks.figures import print_table, ratio, seconds
from benchmarks.race import Result

TABLES = [distributions.WORKLOADS, arrays.WORKLOADS, dependence.WORKLOADS, processes.WORKLOADS]
COLUMNS = ["workload", "derive", "fastest peer", "its time", "speed-up", "compiled", "accuracy", "also"]


def cells(name: str, result: Result) -> list[str]:
    speed_ups = (ratio(result.peer_time, time) for time in (result.time, result.compiled_time))
    return [name, seconds(result.time), result.peer, seconds(result.peer_time), *speed_ups, *result.remarks]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads by name or pattern, such as gamma-1e7 or 'catalogue/*'")
    parser.add_argument("--list", action="store_true", help="print the names and stop")
    parser.add_argument("--quick", action="store_true", help="on a thousandth of the data, only to see that all runs")
    options = parser.parse_args()

    def is_chosen(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in options.names or ["*"])

    families = [name for name in distributions.TWINS if is_chosen(f"catalogue/{name}")]
    tables = [chosen for table in TABLES if (chosen := [each for each in table if is_chosen(each.name)])]
    if not (families or tables):
        parser.error("no workload has such a name; see --list")
    if options.list:
        print(*(f"catalogue/{name}" for name in families), *(each.name for table in tables for each in table), sep="\n")
        return
    warnings.simplefilter("ignore")  # the peers' own
    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores.")
    print("Δℓ is derive's log-likelihood less the peer's: above zero, derive found the higher maximum.")
    if families:
        print_catalogue(families, options.quick)
    for table in tables:
        print_table(COLUMNS, (cells(each.name, each.run(options.quick)) for each in table))


if __name__ == "__main__":
    main()
