"""Features combine, and a spelling never changes the answer. DERIVE_DRAWS and DERIVE_FIRST_DRAW choose the models."""

import os
from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats

import derive
from derive.families import CATALOGUE
from tests.estimator.drawn_models import FAMILIES
from tests.estimator.drawn_structures import draw_structure

FIRST = int(os.environ.get("DERIVE_FIRST_DRAW", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("DERIVE_DRAWS", 12)))

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def highest(draw, *starts):
    """The best that SLSQP finds within the constraints."""

    def loss(point):
        try:
            return -np.nan_to_num(draw.loglik(point) + draw.log_prior(point), nan=-1e10, neginf=-1e10)
        except ValueError:  # SciPy refuses a parameter that is out of range
            return 1e10

    limits = [{"type": "ineq", "fun": each} for each in draw.constraints]
    ends = (optimize.minimize(loss, start, method="SLSQP", constraints=limits, tol=1e-10) for start in starts)
    return max(-end.fun for end in ends if all(np.all(each(end.x) > -1e-9) for each in draw.constraints))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.exhaustive
def test_every_spelling_reaches_the_same_true_maximum(seed):
    draw, values = draw_structure(seed), []
    for spelling in draw.spellings:
        fit = derive.solve(spelling.model).fit(spelling.data)
        point = spelling.point(fit)
        assert fit.loglik == pytest.approx(draw.loglik(point), rel=1e-9), spelling.model
        assert all(np.all(each(point) > -1e-9) for each in draw.constraints), spelling.model
        values.append(fit.loglik + draw.log_prior(point))
    assert values == pytest.approx([values[0]] * len(values), abs=1e-6), [each.model for each in draw.spellings]
    assert highest(draw, draw.truth, point) < values[0] + 1e-6, spelling.model


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_weights_count_as_repeated_rows(seed):
    spelling = draw_structure(seed).spellings[0]
    derivation, weights = (
        derive.solve(spelling.model),
        np.random.default_rng(seed).integers(3, size=len(spelling.data["y"])),
    )
    repeated = {name: np.repeat(column, weights, 0) for name, column in spelling.data.items()}
    assert derivation.fit(spelling.data, weights=weights).loglik == pytest.approx(derivation.fit(repeated).loglik)


WHOLE_NUMBERS = {
    "DiscreteUniform": ("x ~ DiscreteUniform(a, b)", lambda a, b: stats.randint(a, b + 1), (3, 11)),
    "Hypergeometric": ("x ~ Hypergeometric(a, b, 8); a <= 30", lambda a, b: stats.hypergeom(a, b, 8), (20, 9)),
}


@pytest.mark.parametrize(("family", "seed"), list(product(WHOLE_NUMBERS, SEEDS[:2])))
def test_whole_number_parameters_beat_every_other_pair(family, seed):
    model, law, truth = WHOLE_NUMBERS[family]
    x = law(*truth).rvs(25, random_state=seed)
    a, b = np.mgrid[:31, :31][..., None]
    assert derive.solve(model).fit(x=x).loglik == pytest.approx(np.nanmax(law(a, b).logpmf(x).sum(-1)))


def test_every_family_of_observations_is_drawn():
    of_vectors = {"Categorical", "Multinomial", "Dirichlet", "MultivariateNormal"}
    never_fitted = {"Constant", "Wishart", "InverseWishart"}  # a part of a mixture, and two priors
    assert {*FAMILIES, *WHOLE_NUMBERS, *of_vectors, *never_fitted} == {family.name for family in CATALOGUE}
