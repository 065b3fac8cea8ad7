"""Johnson quantile-parameterised distributions."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import ndtr

from cyclic_te.distributions import match_quantiles

pytestmark = pytest.mark.filterwarnings("error")
SUPPORTS = [{}, {"lower": -1.0}, {"lower": -1.0, "upper": 11.0}]
# Skewed each way, then symmetric on the plain, the logarithmic and the probit scale.
TRIPLETS = np.array([[1, 2, 6], [1, 5, 6], [1, 2, 3], [0, 1, 3], [3, 5, 7]], float)
LEVELS = np.array([0.001, 0.03, 0.3, 0.5, 0.8, 0.999])[:, None]


@pytest.mark.parametrize("support", SUPPORTS, ids=str)
@pytest.mark.parametrize("level", [0.01, 0.1, 0.2])
def test_it_passes_through_its_quantiles(support, level):
    distribution = match_quantiles(TRIPLETS, level, **support)
    np.testing.assert_allclose(distribution.ppf([[level], [0.5], [1 - level]]).T, TRIPLETS, atol=1e-9)
    assert (np.diff(distribution.ppf(LEVELS), axis=0) >= 0).all()  # a tail can round to its bound
    np.testing.assert_allclose(distribution.support()[0], support.get("lower", -np.inf))
    np.testing.assert_allclose(distribution.support()[1], support.get("upper", np.inf))


@pytest.mark.parametrize("support", SUPPORTS, ids=str)
def test_its_functions_agree(support):
    distribution = match_quantiles(TRIPLETS, 0.05, **support)
    x, step = distribution.ppf(LEVELS), 1e-7
    np.testing.assert_allclose(distribution.cdf(x) / LEVELS, 1, rtol=1e-6)
    np.testing.assert_allclose(distribution.isf(distribution.sf(x)), x, atol=1e-7)
    slope = (distribution.cdf(x + step) - distribution.cdf(x - step)) / (2 * step)
    np.testing.assert_allclose(distribution.pdf(x), slope, rtol=1e-3)
    assert not distribution.pdf(support.get("lower", -np.inf)).any()
    mean = integrate.quad_vec(lambda z: distribution.ppf(ndtr(z)) * stats.norm.pdf(z), -8, 8, epsrel=1e-6)[0]
    np.testing.assert_allclose(distribution.mean(), mean, rtol=1e-4)


@pytest.mark.parametrize(("truth", "support"), [(stats.norm(3, 2), {}), (stats.lognorm(0.7, 2, 5), {"lower": 2})])
@pytest.mark.parametrize("nudge", [0, 1e-12, -1e-9])
def test_symmetric_triplets_give_the_normal_and_the_lognormal(truth, support, nudge):
    distribution = match_quantiles(truth.ppf([0.1, 0.5 + nudge, 0.9]), **support)
    np.testing.assert_allclose(distribution.ppf(LEVELS), truth.ppf(LEVELS), rtol=1e-6)
    assert distribution.std() == pytest.approx(truth.std())


def test_it_fills_in_a_gamma_distribution():
    truth = stats.gamma(3)
    distribution = match_quantiles(truth.ppf([0.1, 0.5, 0.9]), lower=0)
    assert np.abs(truth.cdf(distribution.ppf(LEVELS)) - LEVELS).max() < 0.005


@pytest.mark.parametrize(
    ("quantiles", "settings", "message"),
    [
        ([1, 2], {}, "three columns"),
        ([[1, 2, 3], [1, 1, 3]], {}, "such as row 1"),
        ([1, 2, np.nan], {}, "not finite and increasing"),
        ([1, 2, 3], {"level": 0.9}, "between 0 and 0.5"),
        ([1, 2, 3], {"lower": 1}, "lower bound"),
        ([1, 2, 3], {"lower": 0, "upper": 3}, "upper bound"),
        ([1, 2, 3], {"upper": 4}, "needs a lower one"),
    ],
)
def test_bad_input_is_explained(quantiles, settings, message):
    with pytest.raises(ValueError, match=message):
        match_quantiles(quantiles, **settings)
