"""An autoregression and random intercepts, beside statsmodels."""

from functools import partial

import numpy as np
from scipy import signal

from benchmarks.race import Entrant, Field, race

GROUP_SIZE = 100  # on average
EFFECT = "a[j] ~ Normal(0, tau^2); latent a"


def autoregression(count: int) -> Field:
    from statsmodels.tsa.ar_model import AutoReg

    y = 3 + signal.lfilter([1], [1, -0.5, 0.2], np.random.default_rng(5).normal(size=count))
    return {"y": y}, {"AutoReg": Entrant(lambda: AutoReg(y, lags=2).fit(), lambda found: found.llf)}


def random_intercepts(columns: int, count: int) -> Field:
    """With one column the mean is a constant, and with more it is X @ w. The peer is asked for ML, and not REML."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    random, groups = np.random.default_rng(6), count // GROUP_SIZE
    g, matrix = random.integers(groups, size=count), np.c_[np.ones(count), random.normal(size=(count, columns - 1))]
    y = matrix @ np.linspace(2, 1, columns) + 0.7 * random.normal(size=groups)[g] + random.normal(size=count)
    peer = Entrant(lambda: MixedLM(y, matrix, g).fit(reml=False), lambda found: found.llf)
    return {"y": y, "g": g} | ({"X": matrix} if columns > 1 else {}), {"MixedLM": peer}


WORKLOADS = [
    race("ar2-1e6", "y[t] ~ Normal(c + phi_1*y[t-1] + phi_2*y[t-2], sigma^2)", 10**6, autoregression),
    race("intercepts-1e6", f"y[i] ~ Normal(mu + a[g[i]], sigma^2); {EFFECT}", 10**6, partial(random_intercepts, 1)),
    race("mixed-1e6x4", f"y[i] ~ Normal(X[i] @ w + a[g[i]], sigma^2); {EFFECT}", 10**6, partial(random_intercepts, 4)),
]
