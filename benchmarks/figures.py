"""Figures to two digits, which is all that a timing can tell, and tables of them."""

from collections.abc import Iterable


def two_digits(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:#.2g}"


def seconds(time: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if time >= pair[1]), ("µs", 1e-6))
    return f"{two_digits(time / size)} {unit}"


def ratio(theirs: float, ours: float | None) -> str:
    return "" if ours is None else f"{two_digits(theirs / ours)}×"


def print_table(columns: list[str], rows: Iterable[list[str]]) -> None:
    print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
