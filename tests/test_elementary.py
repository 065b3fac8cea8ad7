"""Our exp and log1p against the decimal module's."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from cyclic_te.elementary import exp, log1p, logistic_loss

RNG = np.random.default_rng(0)
SCORES = np.concatenate([RNG.uniform(-700, 700, 501), RNG.normal(size=1000), RNG.normal(size=50) * 1e-12])


def exactly(function, values):
    with localcontext(prec=340):
        return np.array([float(function(Decimal(value))) for value in values])


def test_exp_is_right_to_the_last_place():
    np.testing.assert_array_max_ulp(exp(SCORES), exactly(Decimal.exp, SCORES), 1)


def test_log1p_is_right_to_three_last_places():
    values = np.exp(SCORES)
    np.testing.assert_array_max_ulp(log1p(values), exactly(lambda value: (1 + value).ln(), values), 3)


def test_the_ends_of_the_range():
    np.testing.assert_array_equal(exp([0, -720, -np.inf, np.nan]), [1, 0, 0, np.nan])
    assert exp(np.inf) == exp(1e9) == pytest.approx(np.exp(700))
    ends = np.array([0, 5e-324, 1.7e308, np.inf, np.nan])
    np.testing.assert_allclose(log1p(ends), np.log1p(ends), rtol=1e-15)


def test_a_value_does_not_depend_on_its_neighbours():
    np.testing.assert_array_equal(exp(SCORES), [exp(score) for score in SCORES])


def test_the_logistic_loss_broadcasts_and_keeps_small_tails():
    value, gradient, curvature = logistic_loss(np.array([[0], [1]]), SCORES)
    chance = exactly(lambda score: 1 / (1 + (-score).exp()), SCORES)
    np.testing.assert_allclose(value, np.logaddexp(0, [SCORES, -SCORES]), rtol=1e-14, atol=1e-12)
    np.testing.assert_allclose(value[0], np.logaddexp(0, SCORES), rtol=1e-14)
    np.testing.assert_allclose(gradient, [chance, chance - 1], atol=1e-15)
    np.testing.assert_allclose(curvature[1], 0.25 / np.cosh(SCORES / 2) ** 2, rtol=1e-14)
