import pytest
from pytest import approx

from derive.algebra.evaluate import evaluate
from derive.expressions import symbol
from derive.families import CATALOGUE, find
from derive.integrals import cdf, density, support, survival
from tests.families.twins import EXAMPLES, TWINS, height, pair

x = symbol("x")


def test_every_scalar_family_has_a_twin():
    scalar = {family.name for family in CATALOGUE if not family.rank and not family.labelled}
    assert scalar - set(TWINS) == {"Constant"}


def test_no_name_belongs_to_two_families():
    for family in CATALOGUE:
        assert all(find(name.upper()) is family for name in (family.name, *family.aliases))
    assert find("Poison") is None


@pytest.mark.parametrize(("name", "arguments"), EXAMPLES)
def test_density_and_tails_match_scipy(name, arguments):
    law, twin = pair(name, arguments)
    for value in map(float, twin.ppf([0.03, 0.4, 0.8])):
        assert float(evaluate(density(law, x), {"x": value})) == approx(height(twin, value), rel=1e-10)
        if law.family.cdf or law.family.survival:
            assert float(evaluate(cdf(law, x), {"x": value})) == approx(twin.cdf(value), rel=1e-9)
            assert float(evaluate(survival(law, x), {"x": value})) == approx(twin.sf(value), rel=1e-9, abs=1e-15)


@pytest.mark.parametrize(("name", "arguments"), [example for example in EXAMPLES if example[0] != "GEV"])
def test_support_matches_scipy(name, arguments):
    law, twin = pair(name, arguments)
    assert (float(support(law).lower), float(support(law).upper)) == approx(twin.support())
