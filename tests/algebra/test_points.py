import pytest

from derive.algebra.points import valid_points
from derive.language import read_model
from derive.solver.pose import pose

STYLES = pytest.mark.parametrize("style", ["simple", "generic", "wide"])


def points(model, style):
    found = list(valid_points(pose(read_model(model)), style, sizes=(1, 2, 3, 5)))
    assert [point["n"] for point in found] == [1, 2, 3, 5]
    return found


@STYLES
def test_data_lie_in_a_support_that_moves(style):
    for point in points("x ~ Uniform(theta, theta + 1)", style):
        assert all(point["theta"] <= x <= point["theta"] + 1 for x in point["x"])


@STYLES
def test_counts_stay_within_each_row_s_trials(style):
    for point in points("y[i] ~ Binomial(m[i], p); p >= 1/2", style):
        assert 0.5 < point["p"] < 1
        assert all(y == int(y) and 0 <= y <= m for y, m in zip(point["y"], point["m"], strict=True))


def test_points_are_the_same_on_every_run():
    assert points("x ~ Gamma(a, b)", "wide") == points("x ~ Gamma(a, b)", "wide")
