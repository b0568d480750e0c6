"""Deriving, checking and the command line, each in a fresh process. The yardstick for most is `import sympy`."""

import json
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.race import BUDGET, Result, Workload, best_times

COIN = "x ~ Bernoulli(p); p ~ Beta(alpha, beta)"
PANDAS = "import sys, pandas, scipy.stats; print(scipy.stats.gamma.fit(pandas.read_csv(sys.argv[1])['x'], floc=0)[0])"
# A child starts from its parent's high-water mark, so a small process stands between this one and what is measured.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def python(*arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, encoding="utf-8").stdout


@cache
def import_time() -> float:
    """Of a whole process that only imports SymPy, with everything compiled to bytecode, as an installation is."""
    python("-m", "compileall", "-q", str(Path(__file__).parents[1] / "derive"))
    return best_times([partial(python, "-c", "import sympy")], 2 * BUDGET)[0][0]


@cache
def timings(task: str, quick: bool) -> list[tuple[float, bool]]:
    return json.loads(python("-m", "benchmarks.symbolic", task, "30" if quick else "1"))


def percentile(task: str, share: float, quick: bool) -> Result:
    yardstick, (times, right) = import_time(), zip(*timings(task, quick), strict=True)
    accuracy = f"{sum(right)} of {len(right)} {'solved' if task == 'solve' else 'verdicts right'}"
    return Result(
        float(np.quantile(times, share)), "`import sympy`", yardstick, (accuracy, f"slowest {max(times):.2f} s")
    )


def whole_process(quick: bool) -> Result:
    import_time()
    calls = [partial(python, "-m", "derive", COIN), partial(python, "-c", "import sympy")]
    (ours, theirs), (page, _) = best_times(calls, 0 if quick else 4 * BUDGET)
    return Result(
        ours, "`import sympy`", theirs, ("the formula is " + "not " * ("α + β − 2" not in page) + "shown", "")
    )


def large_file(quick: bool) -> Result:
    import_time()
    with TemporaryDirectory() as folder:
        path = str(Path(folder) / "values.csv")
        csv.write_csv(pa.table({"x": np.random.default_rng(5).gamma(2.5, 3, 10**4 if quick else 10**7)}), path)
        command = ("-m", "derive", "fit", "x ~ Gamma(a, b)", path, "--json")
        calls = [partial(python, *command), partial(python, "-c", PANDAS, path)]
        (ours, theirs), (fit, shape) = best_times(calls, 0 if quick else 6 * BUDGET)
        memory = float(python("-c", PEAK_MEMORY, *command))
    difference = json.loads(fit)["estimates"]["a"] / float(shape) - 1
    return Result(
        ours, "pandas and SciPy", theirs, (f"shapes differ by {abs(difference):.0e}", f"{memory:.0f} MB in all")
    )


WORKLOADS = [
    Workload("solve-median", partial(percentile, "solve", 0.5)),
    Workload("solve-95th-percentile", partial(percentile, "solve", 0.95)),
    Workload("check-median", partial(percentile, "check", 0.5)),
    Workload("whole-process", whole_process),
    Workload("csv-1e7", large_file),
]
