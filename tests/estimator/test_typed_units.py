"""A change of units moves the estimates with it, even where limits and known parameters are typed as numbers.

It draws one model for every five of DERIVE_DRAWS.
"""

import os

import numpy as np
import pytest

import derive
from tests.estimator.drawn_models import FAMILIES, SEEN_WHOLE, TRUTHS, choose

SCALED = [name for name, (kinds, *_) in FAMILIES.items() if "scale" in kinds and name not in SEEN_WHOLE]
FIRST = int(os.environ.get("DERIVE_FIRST_DRAW", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("DERIVE_DRAWS", 15)) // 5)


def moved(value, kind, factor, shift):
    return {"loc": value * factor + shift, "scale": value * factor}.get(kind, value)


class TruncatedDraw:
    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.family = choose(random, SCALED)
        kinds, self.typed, law, convert = FAMILIES[self.family]
        self.kinds = dict(zip("abc", kinds.split(), strict=False))
        truths = {name: round(random.uniform(*TRUTHS[kind]), 1) for name, kind in self.kinds.items()}
        unknown = choose(random, truths)
        self.known = {name: truth for name, truth in truths.items() if name != unknown and random.random() < 0.7}
        self.values = law(*convert(*truths.values())).rvs(choose(random, (6, 12, 40)), random_state=random)
        ends = {"lower": np.floor(self.values.min() * 100) / 100, "upper": np.ceil(self.values.max() * 100) / 100}
        self.limits = {side: ends[side] for side in choose(random, (["lower"], ["upper"], ["lower", "upper"]))}

    def model(self, factor=1, shift=0):
        numbers = {name: moved(value, self.kinds[name], factor, shift) for name, value in self.known.items()}
        arguments = (f"{numbers[name]:.12g}" if name in numbers else name for name in self.kinds)
        limits = (f"{side}={end * factor + shift:.12g}" for side, end in self.limits.items())
        return f"x ~ Truncated({self.family}({self.typed.format(*arguments)}), {', '.join(limits)})"

    def fit(self, factor=1, shift=0):
        """None where there is no estimate."""
        try:
            return derive.solve(self.model(factor, shift)).fit(x=self.values * factor + shift)
        except derive.NoEstimate:
            return None


@pytest.mark.parametrize("seed", SEEDS)
def test_a_truncated_fit_follows_its_units(seed):
    draw = TruncatedDraw(seed)
    plain = draw.fit()
    for change in [(1e6, 0), (1e-6, 0)] + [(1, 1e4)] * ("loc" in draw.kinds.values()):
        fit = draw.fit(*change)
        assert (fit is None) == (plain is None), draw.model(*change)
        for name in plain or ():
            expected = moved(plain[name], draw.kinds[name], *change)
            unit = change[0] if draw.kinds[name] in ("loc", "scale") else 1
            assert abs(fit[name] - expected) < 1e-5 * unit * (1 + abs(plain[name])), draw.model(*change)
