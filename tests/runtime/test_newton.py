import numpy as np
import pytest
from scipy import optimize, special

from derive.runtime.newton import Box, climb


def logistic_regression(design, outcome):
    def evaluate(point, unit):
        eta = point @ design.T
        chance = special.expit(eta)
        scaled = design * unit[..., None, :]
        gradient = np.einsum("...i,...ij->...j", outcome - chance, scaled)
        hessian = -np.einsum("...i,...ij,...ik->...jk", chance * special.expit(-eta), scaled, scaled)
        return special.log_expit((2 * outcome - 1) * eta).sum(-1), gradient, hessian

    return evaluate


def test_every_start_reaches_the_maximum_of_a_concave_objective():
    random = np.random.default_rng(0)
    design, outcome = random.normal(size=(60, 3)), random.integers(2, size=60)
    evaluate = logistic_regression(design, outcome)
    want = optimize.root(lambda w: design.T @ (outcome - special.expit(design @ w)), np.zeros(3), tol=1e-13).x
    summit = climb(evaluate, 30 * random.normal(size=(20, 3)), Box())
    assert summit.converged.all()
    assert summit.point == pytest.approx(np.tile(want, (20, 1)), rel=1e-9)


@pytest.mark.parametrize("mean", [1e-150, 1.0, 1e150])
def test_a_positive_parameter_is_found_at_any_scale(mean):
    def evaluate(point, unit):
        ratio, share = mean / point, unit / point
        return (-np.log(point) - ratio)[..., 0], (ratio - 1) * share, ((1 - 2 * ratio) * share**2)[..., None]

    summit = climb(evaluate, [mean * 1e40], Box(lower=0.0))
    assert summit.converged
    assert summit.point[0] == pytest.approx(mean, rel=1e-10, abs=0)


def test_separation_is_a_runaway_of_the_slope_alone():
    design = np.column_stack([np.ones(6), [-2.0, -1, 0, 0, 1, 3]])
    summit = climb(logistic_regression(design, np.array([0, 0, 0, 1, 1, 1])), np.zeros(2), Box())
    assert not (summit.converged or summit.ridge or summit.steep)
    assert summit.heading.tolist() == [0, 1]


def test_collinear_columns_are_a_ridge():
    x = np.array([-2.0, -1, 0, 0.5, 1, 3])
    design = np.column_stack([np.ones(6), x, 3 * x])
    summit = climb(logistic_regression(design, np.array([0, 1, 0, 1, 0, 1])), np.zeros(3), Box())
    assert summit.ridge and not summit.converged
    assert summit.heading.tolist() == [0, 1, 1]
