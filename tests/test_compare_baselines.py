"""A comparison means something only if its baselines are as good as their kind can be."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

from cyclic_te import compare
from cyclic_te.losses import Loss

OWN = ["Cyclic", "Cyclic (static)", "GBDTE", "GBDTE (static)"]
BASELINES = ["GLM", "HistGradientBoosting"]
N_ROWS = 3000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def features(rng):
    """Two features, one of them with holes, and their bent effect."""
    x, kind = rng.uniform(-1, 1, N_ROWS), rng.choice(["a", "b", "c"], N_ROWS)
    x[::10] = np.nan
    effect = np.where(np.isnan(x), -0.5, np.abs(x)) + 0.7 * (kind == "b")
    return pd.DataFrame({"t": np.arange(N_ROWS) // 30, "x": x, "kind": kind}), effect


def assert_near_the_best(result, truth, loss):
    """Each baseline closes nine tenths of the way from the constant's loss to that of the truth."""
    best = loss(result.future.y, truth[result.future.index])
    for name in BASELINES:
        assert result.scores.loss[name] == pytest.approx(loss(result.future.y, result.predictions[name]))
        assert result.scores.loss[name] - best < 0.1 * (result.scores.loss["Constant"] - best), name


def run(table, **options):
    return compare(table, "y", "t", skip=OWN, **options)


def test_counts_with_an_exposure(features, rng):
    table, effect = features
    table["years"] = rng.choice([0, 0.1, 1, 5], N_ROWS)
    mean = table.years * np.exp(1 + effect)
    result = run(table.assign(y=rng.poisson(mean)), exposure="years")
    assert_near_the_best(result, mean, lambda y, mu: metrics.mean_poisson_deviance(y, np.maximum(mu, 1e-9)))
    rate = result.past.y.sum() / result.past.years.sum()
    np.testing.assert_allclose(result.predictions["Constant"], rate * result.future.years, atol=1e-12)


@pytest.mark.parametrize(("loss", "power"), [("gamma", 2), ("tweedie", 1.5), ("squared_error", 0)])
def test_large_positive_amounts(features, rng, loss, power):
    table, effect = features
    mean = 1e6 * np.exp(effect)
    result = run(table.assign(y=rng.gamma(20, mean / 20)), loss=loss, link="log")
    assert_near_the_best(result, mean, lambda y, mu: metrics.mean_tweedie_deviance(y, mu, power=power))


def test_tweedie_amounts_with_zeros(features, rng):
    table, effect = features
    mean = np.exp(2 * effect)
    result = run(table.assign(y=rng.gamma(rng.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2)), loss="tweedie")
    assert (result.past.y == 0).any()
    assert_near_the_best(result, mean, lambda y, mu: metrics.mean_tweedie_deviance(y, mu, power=1.5))


def test_a_quantile(features, rng):
    table, effect = features
    result = run(table.assign(y=effect + rng.uniform(0, 0.5, N_ROWS)), quantile=0.8)
    assert_near_the_best(result, effect + 0.4, lambda y, q: metrics.mean_pinball_loss(y, q, alpha=0.8))


def test_a_prior_prediction_is_updated_and_is_a_rival(features, rng):
    table, effect = features
    table["old"] = rng.normal(0, 10, N_ROWS)
    result = run(table.assign(y=table.old + effect + rng.normal(0, 0.1, N_ROWS)), prior_prediction="old")
    np.testing.assert_allclose(result.predictions["Prior prediction"], result.future.old)
    assert (result.scores.loss[BASELINES] < 0.02).all()


def test_a_prior_probability(features, rng):
    table, effect = features
    table["old"] = expit(odds := rng.normal(0, 3, N_ROWS))
    truth = expit(odds + 2 * effect - 1)
    result = run(table.assign(y=rng.random(N_ROWS) < truth), prior_prediction="old")
    assert_near_the_best(result, truth, metrics.log_loss)


def test_a_category_with_hundreds_of_levels(rng):
    level, effects = rng.integers(400, size=12_000), rng.normal(size=400)
    table = pd.DataFrame({"t": np.arange(12_000), "level": level, "y": effects[level] + rng.normal(0, 0.3, 12_000)})
    assert_near_the_best(run(table, categorical=["level"]), effects[level], metrics.mean_squared_error)


def test_the_glm_extends_a_trend_and_survives_odd_values(features, rng):
    table, effect = features
    table["y"] = effect + 0.05 * table.t + rng.normal(0, 0.1, N_ROWS)
    table.loc[[5, N_ROWS - 1], "x"] = np.inf
    table.loc[N_ROWS - 2, "kind"] = "new"
    table["late"] = np.where(table.t > 70, 1.0, np.nan)
    assert run(table).scores.loss["GLM"] < 0.02


class Quartic(Loss):
    def evaluate(self, y, score):
        error = score - y
        return error**4 + y, 4 * error**3, 12 * error**2 + 1e-3


def test_a_users_own_loss_ranks_the_models(features):
    table, effect = features
    result = run(table.assign(y=effect).iloc[::10], loss=Quartic())
    for name, predicted in result.predictions.items():
        assert result.scores.loss[name] == pytest.approx(((predicted - result.future.y) ** 4).mean())
    constant = result.predictions["Constant"].iloc[0]
    assert ((result.past.y - constant) ** 3).mean() == pytest.approx(0, abs=1e-4)
