"""One fit, timed against each peer on the same data."""

import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

import derive
from benchmarks.figures import two_digits

BUDGET = 1.0  # seconds that each entrant is repeated for


@dataclass(frozen=True)
class Result:
    time: float
    peer: str
    peer_time: float
    remarks: tuple[str, str]  # on accuracy, and on anything else
    compiled_time: float | None = None


@dataclass(frozen=True)
class Workload:
    name: str
    run: Callable[[bool], Result]  # takes whether to be quick


@dataclass(frozen=True)
class Entrant:
    """`fit` is timed, and `loglik` then judges what it returned."""

    fit: Callable[[], Any]
    loglik: Callable[[Any], float]


Field = tuple[dict[str, Any], dict[str, Entrant]]  # derive's inputs, and the peers by name


def best_times(calls: Sequence[Callable[[], Any]], budget: float) -> tuple[list[float], list[Any]]:
    """The least time of each call, and what it returned. They take turns, so a busy moment hurts all alike."""
    best, spent, results = [np.inf] * len(calls), [0.0] * len(calls), [None] * len(calls)
    while min(spent) <= budget:
        for place, call in enumerate(calls):
            turn_ends = spent[place] + budget / 10
            while spent[place] <= min(turn_ends, budget):
                start = perf_counter()
                results[place] = call()
                time = perf_counter() - start
                best[place], spent[place] = min(best[place], time), spent[place] + time
    return best, results


def contenders(peers: dict[str, Entrant]) -> list[str]:
    """A heat on little data, which spares the long wait for a peer that is far behind."""
    for _ in range(2):  # the first round pays for imports
        times, _ = best_times([peer.fit for peer in peers.values()], 0)
    return [name for name, time in zip(peers, times, strict=True) if time <= 5 * min(times)]


def extra_memory(call: Callable[[], Any]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compiled(derivation: derive.Derivation, inputs: dict[str, Any]) -> Callable[[], Any] | None:
    """A call of the compiled estimator, once it has run, if the model has one."""
    try:
        call = partial(derivation.compile(), **inputs)
    except derive.ModelError:
        return None
    call()
    return call


def race(name: str, model: str, size: int, field: Callable[[int], Field], batch: bool = False) -> Workload:
    def run(quick: bool) -> Result:
        count = max(size // 1000, min(size, 20 if batch else 1000)) if quick else size
        inputs, peers = field(count)
        names = contenders(field(count // 50)[1]) if len(peers) > 1 and count >= 10**5 else list(peers)
        derivation = derive.solve(model)
        ours = [partial(derivation.fit_batch if batch else derivation.fit, **inputs)]
        ours[0]()  # generates the estimator
        ours += filter(None, [not batch and compiled(derivation, inputs)])
        times, results = best_times([*(peers[name].fit for name in names), *ours], 0 if quick else BUDGET)
        fastest, (time, *compiled_time) = int(np.argmin(times[: len(names)])), times[len(names) :]
        gain = np.sum(results[len(names)].loglik) - peers[names[fastest]].loglik(results[fastest])
        also = ""
        if size >= 10**6:
            (read,), _ = best_times([lambda: [np.sum(values) for values in inputs.values()]], 0.1)
            reads = " and ".join(two_digits(each / read) for each in (time, *compiled_time))
            also = f"{reads} plain reads, {extra_memory(ours[0]):.0f} MB extra"
        return Result(time, names[fastest], times[fastest], (f"Δℓ = {gain:+.0e}", also), *compiled_time)

    return Workload(name, run)
