"""Every loss, against finite differences, statsmodels and known quantiles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mean_pinball_loss
from threadpoolctl import threadpool_limits

from cyclic_te import CyclicRegressor, GBDTERegressor
from cyclic_te.basis import Column
from cyclic_te.losses import LogLoss, Loss, NegativeBinomial, Poisson, Quantile, SquaredError, Tweedie

pytestmark = pytest.mark.filterwarnings("error")
MODELS = [CyclicRegressor, GBDTERegressor]
N = 6000


@dataclass
class Expectile(Loss):
    level: float = 0.8

    def evaluate(self, y, score):
        error = score - y
        weight = np.where(error < 0, self.level, 1 - self.level)
        return weight * error**2 / 2, weight * error, weight


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 5, N), rng.integers(0, 4, N)
    return pd.DataFrame({"a": a, "b": b}).astype("category"), a, b


# With each loss: whether its curvature is the second derivative, always or at least where y is the mean.
LOSSES = [
    (SquaredError(), "always"),
    (SquaredError("log"), "at the mean"),
    (Poisson(), "always"),
    (NegativeBinomial(0.7), "at the mean"),
    (Tweedie(1.3), "at the mean"),
    (Tweedie(2.0), "at the mean"),
    (LogLoss(), "always"),
    (Quantile(0.2, width=0.1), "at the mean"),
    (Quantile(0.9, "log", width=0.1, floor=0.2), "never"),
]


@pytest.mark.parametrize(("loss", "exact"), LOSSES, ids=repr)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(y=st.floats(0, 20), score=st.floats(-4, 4))
def test_derivatives_match_finite_differences(loss, exact, y, score):
    step, y = 1e-6, y / 20 if loss.link == "logit" else y
    scores = score + step * np.array([-1.0, 0.0, 1.0])
    value, gradient, curvature = loss.evaluate(np.full(3, y), scores.copy())
    assert gradient[1] == pytest.approx((value[2] - value[0]) / (2 * step), rel=1e-5, abs=1e-6)
    assert (curvature > 0).all()
    if exact == "at the mean":
        _, gradient, curvature = loss.evaluate(np.full(3, loss.mean(scores)[1]), scores)
    if exact != "never":
        assert curvature[1] == pytest.approx((gradient[2] - gradient[0]) / (2 * step), rel=1e-5, abs=1e-6)


FAMILIES = sm.families
GLMS = {
    "squared error, log link": ({"link": "log"}, FAMILIES.Gaussian(FAMILIES.links.Log())),
    "poisson": ({"loss": "poisson"}, FAMILIES.Poisson()),
    "negative binomial": ({"loss": NegativeBinomial(0.5, learn=False)}, FAMILIES.NegativeBinomial(alpha=0.5)),
    "gamma": ({"loss": "gamma"}, FAMILIES.Gamma(FAMILIES.links.Log())),
    "tweedie": ({"loss": "tweedie"}, FAMILIES.Tweedie(var_power=1.5)),
    "squared error": ({}, FAMILIES.Gaussian()),
}


@pytest.mark.parametrize("name", GLMS)
def test_without_priors_both_models_reach_the_glm(table, name):
    (X, a, b), (settings, family) = table, GLMS[name]
    rng = np.random.default_rng(1)
    y = rng.gamma(2, np.exp(0.5 * a - 0.3 * b)) * (1 if name == "gamma" else rng.random(N) < 0.8)
    design = sm.add_constant(pd.get_dummies(X, drop_first=True).astype(float))
    expected = sm.GLM(y, design, family).fit(tol=1e-13).fittedvalues
    factors = CyclicRegressor(prior=None, interactions=0, **settings).fit(X, y)
    np.testing.assert_allclose(factors.predict(X), expected, rtol=1e-6)
    X = X.astype(int)  # trees ask a split of categories for some evidence, and so stop short of the optimum
    stumps = GBDTERegressor(max_depth=1, n_estimators=150, learning_rate=0.7, **settings).fit(X, y)
    np.testing.assert_allclose(stumps.predict(X), expected, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_the_negative_binomial_learns_its_alpha(table, model):
    X, a, _ = table
    y = stats.nbinom(1 / 0.2, 1 / (1 + 0.2 * np.exp(0.5 + 0.5 * a))).rvs(random_state=0)
    assert model(loss="negative_binomial").fit(X, y).model_.loss.alpha == pytest.approx(0.2, rel=0.12)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_quantiles_match_quantile_regression(table, level):
    X, a, b = table
    rng = np.random.default_rng(2)
    X = X.assign(x=rng.uniform(0, 2, N))
    y = a - b + (1 + X["x"].to_numpy()) * rng.standard_t(4, N)
    design = pd.get_dummies(X[["a", "b"]], drop_first=True).astype(float).assign(one=1.0)
    design = np.hstack([design, design.to_numpy() * X[["x"]].to_numpy()])
    with threadpool_limits(1):  # its many small solves crawl when BLAS threads share a busy machine
        expected = sm.QuantReg(y, design).fit(level, max_iter=5000, p_tol=1e-4).fittedvalues
    model = CyclicRegressor(loss="quantile", quantile=level, basis=[Column("x")], prior=None, interactions=0)
    predicted = model.fit(X, y).predict(X)
    assert mean_pinball_loss(y, predicted, alpha=level) < 1.0001 * mean_pinball_loss(y, expected, alpha=level)
    # The rounded corner moves the fit, but by far less than the sample does.
    true = a - b + (1 + X["x"].to_numpy()) * stats.t(4).ppf(level)
    assert np.abs(predicted - expected).mean() < np.abs(expected - true).mean() / 5


def _zero_inflated(level, a):
    zeros = np.array([0.97, 0.8, 0.6, 0.3, 0.0])[a]
    return stats.gamma(2, scale=10).ppf(np.clip((level - zeros) / (1 - zeros), 0, 1))


QUANTILES = {
    "widths from 0.1 to 30": ("identity", lambda level, a: stats.norm(3 * a, 0.1 * 300 ** (a / 4)).ppf(level)),
    "outliers": ("identity", lambda level, a: stats.cauchy(a).ppf(level)),
    "multiplicative": ("log", lambda level, a: stats.gamma(2, scale=np.exp(a)).ppf(level)),
    "many zeros": ("log", _zero_inflated),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("name", QUANTILES)
def test_a_quantile_is_as_good_as_the_true_one_in_every_group(table, model, level, name):
    (X, a, _), (link, quantile) = table, QUANTILES[name]
    y = quantile(np.random.default_rng(3).random(N), a)
    settings = {"loss": "absolute_error"} if level == 0.5 else {"loss": "quantile", "quantile": level}
    predicted, true = model(link=link, **settings).fit(X, y).predict(X), quantile(level, a)
    for rows in (a == group for group in range(5)):
        fitted, best = (mean_pinball_loss(y[rows], one[rows], alpha=level) for one in (predicted, true))
        assert fitted < 1.05 * best


@pytest.mark.parametrize("model", MODELS)
def test_a_users_own_loss(table, model):
    X, a, _ = table
    y = np.random.default_rng(4).exponential(1 + a)
    X = X[["a"]].astype(int) if model is GBDTERegressor else X[["a"]]
    fitted = model(loss=Expectile(0.8)).fit(X, y)
    expected = np.array([stats.expectile(y[a == group], 0.8) for group in range(5)])
    np.testing.assert_allclose(fitted.predict(X), expected[a], rtol=0.02)
    assert fitted.predict_quantiles(X, [0.1, 0.9]).shape == (N, 2)


@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_quantile_does_not_depend_on_the_unit(table, link, unit):
    X, a, _ = table
    y = np.random.default_rng(5).gamma(2, 1 + a)
    model = CyclicRegressor(loss="quantile", quantile=0.8, link=link)
    np.testing.assert_allclose(model.fit(X, unit * y).predict(X) / unit, model.fit(X, y).predict(X), rtol=0.01)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"loss": "huber"}, [1, 2], "must be one of"),
        ({"loss": "quantile"}, [1, 2], "go together"),
        ({"loss": "quantile", "quantile": 1.0}, [1, 2], "strictly between"),
        ({"loss": "poisson", "link": "identity"}, [1, 2], "has the log link"),
        ({"loss": "poisson"}, [-1, 2], "0 or more"),
        ({"loss": "poisson"}, [0, 0], "no positive value"),
        ({"loss": "gamma"}, [0, 2], "needs positive values"),
        ({"loss": Tweedie(2.5)}, [1, 2], "at most 2"),
        ({"loss": NegativeBinomial(0.0)}, [1, 2], "alpha must be positive"),
        ({"loss": SquaredError("sqrt")}, [1, 2], "link must be"),
        ({"dispersion": "each"}, [1, 2], "dispersion must be"),
    ],
)
def test_bad_settings_are_explained(settings, y, message):
    with pytest.raises(ValueError, match=message):
        CyclicRegressor(**settings).fit([[0], [1]], y)
