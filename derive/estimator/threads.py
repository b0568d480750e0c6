"""Blocks of rows, and pieces of a batch, on a pool of threads. NumPy releases the interpreter while it works."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, reduce
from threading import Lock
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from derive.runtime.data.inputs import Array
from derive.runtime.observations import BLOCK, Observations

MANY_ROWS = 16 * BLOCK  # below this, starting threads costs more than it gains
BRIEF = 2e-3  # seconds of work, of which threads would save less than they cost
TALL, WIDE = 2000, 10_000  # rows, and values of a matrix
MOST_WORKERS = 8  # more would only queue for the interpreter and the memory bus


class SerialBlas:
    """Holds BLAS to one thread while any fit uses the pool. The limit is the process's, so its users are counted."""

    def __init__(self) -> None:
        self.lock, self.users = Lock(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.limit = blas().limit(limits=1, user_api="blas")
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.limit.restore_original_limits()


blas = cache(ThreadpoolController)
SERIAL_BLAS = SerialBlas()


def worker_count() -> int:
    """As many as the process's CPU affinity and its container's quota allow."""
    return _worker_count(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)


@cache
def _worker_count(affinity: int) -> int:
    """Reading the quota takes a third as long as summing a million rows, so it waits for the affinity to change."""
    from joblib import cpu_count  # a small fit never pays for this import

    return min(cpu_count(), MOST_WORKERS)


def in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    quietly = np.errstate(all="ignore")(function)
    if len(items) <= 1:
        return list(map(quietly, items))
    workers = worker_count()
    with SERIAL_BLAS.held():
        if workers == 1:
            return list(map(quietly, items))
        with ThreadPoolExecutor(workers) as pool:
            context = copy_context()  # which holds the caller's start for any search
            return list(pool.map(lambda item: context.copy().run(quietly, item), items))


class ThreadedObservations(Observations):
    needs_threads = False  # until the first block of some pass shows that they are worth starting

    def __init__(self, columns: dict[str, Array], weights: Array | None = None) -> None:
        super().__init__(columns, weights)
        self.workers = worker_count()
        self.block_size = (4 if self.workers <= 4 else 2) * BLOCK  # longer steps between turns at the interpreter
        if (width := max(column.size for column in self.columns) // self.count) > 1:
            self.block_size = max(min(self.block_size, MANY_ROWS // width), 8 * width)

    def at(self, picks: Array) -> Observations:
        rows = super().at(picks)
        return observations(dict(zip(rows.names, rows.columns, strict=True)), rows.weights)

    def over_blocks(self, run: Callable[[slice], tuple], blocks: list[slice], merge: Callable) -> tuple:
        """The results merge in the same order with threads as without."""
        length, first = -(-len(blocks) // self.workers), None
        if not self.needs_threads:
            began, first = perf_counter(), run(blocks[0])
            self.needs_threads = (perf_counter() - began) * len(blocks) > BRIEF

        def merged(own: list[slice]) -> tuple:
            return reduce(merge, (first if first is not None and rows is blocks[0] else run(rows) for rows in own))

        runs = [blocks[start : start + length] for start in range(0, len(blocks), length)]
        return reduce(merge, (in_threads if self.needs_threads else map)(merged, runs))


def observations(columns: dict[str, Array], weights: Array | None) -> Observations:
    for column in columns.values():
        if column.size >= MANY_ROWS:
            return ThreadedObservations(columns, weights)
    return Observations(columns, weights)


def on_serial_blas(solve: Callable[..., Any]) -> Callable[..., Any]:
    """BLAS gains nothing from threads on a tall, thin matrix, and on a busy machine they stall it for long."""

    def held(rows: Any, *more: Any) -> Any:
        if rows.count < TALL and all(column.size < WIDE for column in getattr(rows, "columns", ())):
            return solve(rows, *more)
        with SERIAL_BLAS.held():
            return solve(rows, *more)

    return held
