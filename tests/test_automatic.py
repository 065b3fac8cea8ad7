"""The defaults on simulated histories: `basis="auto"` and `interactions="auto"`.

Models train on t < 1 and forecast to t = 1.25. Errors are against the true mean.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTEClassifier, GBDTERegressor, datasets
from cyclic_te.basis import Trend

both = pytest.mark.parametrize("kind", [CyclicRegressor, GBDTERegressor])
GROUPS, DAYS = 20, 1096


def history(seed=0, n=30_000):
    rng = np.random.default_rng(seed)
    day = rng.integers(int(1.25 * DAYS), size=n)
    X = pd.DataFrame(
        {
            "g": rng.integers(GROUPS, size=n),
            "x": rng.random(n),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
        }
    )
    return rng, X, day, day / DAYS, rng.normal(0, 0.5, GROUPS)[X.g] + X.x.to_numpy()


def forecast(kind, X, t, truth, y=None, **settings):
    """The future's mean squared error, and the model."""
    y = truth + np.random.default_rng(99).normal(size=len(X)) if y is None else y
    model = kind(time="date", categorical=["g"], **settings).fit(X[t < 1], y[t < 1])
    return np.mean((model.predict(X[t >= 1]) - truth[t >= 1]) ** 2), model


@both
def test_no_drift_is_as_good_as_static(kind):
    _, X, _, t, static = history()
    error, model = forecast(kind, X, t, static)
    assert error < forecast(kind, X, t, static, basis=[])[0] + 0.002
    assert set(model.drift_.drift) == {"none"}


@both
def test_pure_noise_and_daily_shocks_give_a_flat_forecast(kind):
    rng, X, day, t, _ = history()
    y = rng.normal(0, 0.5, 2 * DAYS)[day] + rng.normal(size=len(X))
    assert forecast(kind, X, t, np.zeros(len(X)), y)[0] < 0.005


@both
def test_linear_drift_is_near_the_oracle(kind):
    rng, X, _, t, static = history()
    truth = static + (1 + rng.normal(size=GROUPS)[X.g] + 2 * X.x.to_numpy()) * t
    error, model = forecast(kind, X, t, truth)
    oracle, still = (forecast(CyclicRegressor, X, t, truth, basis=basis)[0] for basis in ([Trend()], []))
    assert error - oracle < 0.02 * still
    assert model.drift_.set_index("term").drift["g"] == "continues"


@both
def test_a_level_shift_is_held(kind):
    _, X, _, t, static = history()
    error, model = forecast(kind, X, t, static + (t > 0.7))
    assert error < 0.03
    assert model.drift_.drift[0] == "holds"


@both
@pytest.mark.parametrize("stray", ["1970-01-01", "2099-01-01"])
def test_a_stray_date_does_not_hide_the_drift(kind, stray):
    _, X, _, t, static = history(n=8000)
    X.loc[np.argmin(t), "date"] = pd.Timestamp(stray)
    assert forecast(kind, X, t, static + (t > 0.7))[0] < 0.05


@both
def test_an_old_block_of_rows_does_not_hide_the_drift(kind):
    _, X, _, t, static = history(n=8000)
    X.loc[t < 0.5, "date"] -= pd.Timedelta(days=20_000)
    assert forecast(kind, X, t, static + (t > 0.5))[0] < 0.05


@both
def test_mean_reverting_drift_is_not_carried_on(kind):
    rng, X, day, t, static = history()
    swings = np.zeros((2 * DAYS, GROUPS))
    for i in range(1, len(swings)):
        swings[i] = 0.97 * swings[i - 1] + rng.normal(0, 0.12, GROUPS)
    truth = static + swings[day, X.g]
    error, model = forecast(kind, X, t, truth)
    assert error < 1.02 * forecast(kind, X, t, truth, basis=[])[0]
    assert "continues" not in set(model.drift_.drift)


@both
def test_a_trend_is_not_mistaken_for_the_month(kind):
    rng, X, day, _, static = history()
    X, t = X.assign(month=X.date.dt.month)[day < 730], day[day < 730] / 580  # nineteen months of training
    truth = static[day < 730] + 1.5 * t + rng.normal(0, 0.5, 13)[X.month]
    assert forecast(kind, X, t, truth)[0] < 0.05 * forecast(kind, X, t, truth, basis=[])[0]


@both
def test_a_stock_out_at_the_end_is_not_forecast_for_ever(kind):
    rng, X, _, t, static = history()
    mean, out = 5 * np.exp(static), (X.g == 0).to_numpy()
    _, model = forecast(kind, X, t, mean, rng.poisson(mean * ~(out & (t > 0.96) & (t < 1))), loss="poisson")
    back, others = out & (t > 1.05), ~out & (t > 1)
    assert model.predict(X[back]).sum() > 0.6 * mean[back].sum()
    assert model.predict(X[others]).sum() == pytest.approx(mean[others].sum(), rel=0.05)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("level", [0.1, 0.9])
def test_a_multiplicative_quantile_of_wild_amounts_holds_on_the_future(level):
    rng, X, day, t, static = history(n=10_000)
    X["size"], X["rival"] = rng.random(GROUPS)[X.g], rng.random(2 * DAYS)[day // 7]
    y = np.exp(4 * static + t * rng.normal(0, 0.5, GROUPS)[X.g] + rng.standard_t(4, len(X)))
    _, model = forecast(CyclicRegressor, X, t, y, y, loss="quantile", quantile=level, link="log")
    assert np.mean(y[t >= 1] < model.predict(X[t >= 1])) == pytest.approx(level, abs=0.04)


@both
def test_weekly_and_yearly_seasons_are_detected(kind):
    _, X, day, t, static = history()
    error, model = forecast(kind, X, t, static + (day % 7 == 2) + np.sin(2 * np.pi * day / 365.25))
    assert error < 0.02
    assert model.drift_.seasons[0] == "weekly, yearly"


@both
def test_far_ahead_forecasts_level_off(kind):
    rng, X, _, t, static = history()
    X["date"] = t
    y = rng.poisson(np.exp(static + (1.5 + rng.normal(size=GROUPS)[X.g]) * t))
    _, model = forecast(kind, X, t, y, y, loss="poisson")
    far, farther = (model.predict(X.assign(date=time)) for time in (300.0, 3000.0))
    np.testing.assert_array_equal(far, farther)
    assert far.max() < 10 * y[t < 1].max()


@both
@pytest.mark.parametrize("n_times", [1, 3])
def test_few_distinct_times_give_the_static_model(kind, n_times):
    _, X, day, _, static = history(n=2000)
    X["date"] = day % n_times
    model = kind(time="date", categorical=["g"]).fit(X, static + X.date)
    np.testing.assert_array_equal(model.predict(X), model.predict(X.assign(date=50)))


@pytest.mark.parametrize("kind", [CyclicClassifier, GBDTEClassifier])
def test_drifting_lift_is_followed_through_its_reversal(kind):
    data = datasets.make_lift_drift(100_000)
    X, past = data.drop(columns=["y", "true_mean"]), data.t < 0.4
    predicted = kind(time="t").fit(X[past], data.y[past]).predict_proba(X[~past])
    assert log_loss(data.y[~past], predicted) < log_loss(data.y[~past], data.true_mean[~past]) + 0.015


def test_the_horizon_sets_how_far_the_backtests_look():
    _, X, _, t, static = history()
    short, long = (forecast(CyclicRegressor, X, t, static + np.sin(5 * t), horizon=one)[1] for one in ("30D", "300D"))
    assert short.model_.drift.courses[0].shifts != long.model_.drift.courses[0].shifts


def test_true_interactions_are_found_among_many_features():
    rng, n = np.random.default_rng(0), 20_000
    X = (
        pd.DataFrame(rng.random((n, 20)))
        .add_prefix("x")
        .assign(g=rng.choice(list("abcd"), n), h=rng.choice(list("pq"), n))
    )
    centred = X.select_dtypes("number") - 0.5
    y = 8 * centred.x1 * centred.x2 + 3 * centred.x3 * (X.g == "a") * (1 + 2 * (X.h == "p")) + rng.normal(size=n)
    found = [set(term) for term in CyclicRegressor().fit(X, y).terms_ if isinstance(term, tuple)]
    assert {"x1", "x2"} in found
    assert {"x3", "g", "h"} in found
    assert all(term <= {"x1", "x2"} or term <= {"x3", "g", "h"} for term in found)
    assert len(CyclicRegressor(interactions=1).fit(X, y).terms_) == 23
    assert len(CyclicRegressor(terms=["x1", "x2"]).fit(X, y).terms_) == 2


def test_an_interaction_that_never_returns_is_left_out():
    rng, X, _, t, static = history()
    X["month"] = X.date.dt.month.astype(str)
    episodes = rng.normal(0, 0.5, (60, GROUPS))[(X.date.dt.year - 2020) * 12 + X.date.dt.month, X.g]
    assert ("g", "month") in forecast(CyclicRegressor, X, t, static + episodes, basis=[])[1].terms_
    assert ("g", "month") not in forecast(CyclicRegressor, X, t, static + episodes)[1].terms_
    yearly = rng.normal(0, 0.5, (13, GROUPS))[X.date.dt.month, X.g]
    assert ("g", "month") in forecast(CyclicRegressor, X, t, static + yearly)[1].terms_
