"""Updates, freezing and scorecards."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_poisson_deviance

from cyclic_te import CyclicClassifier, CyclicRegressor, Term, datasets
from cyclic_te.basis import Column, Trend
from cyclic_te.priors import Beta, Gamma

FEATURES = ["item", "department", "store", "price", "promotion", "weekday", "month"]


@pytest.fixture(scope="module")
def sales():
    return datasets.make_retail(40_000, n_items=20, n_stores=5, n_days=1190)


@pytest.mark.parametrize(
    "model",
    [
        CyclicRegressor(loss="poisson", prior=Gamma(2, 3)),
        CyclicClassifier(prior=Beta(2, 3)),
        CyclicRegressor(prior=None),
    ],
)
def test_conjugate_updates_equal_one_fit_on_everything(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": np.concatenate([rng.choice(list("bd"), 300), rng.choice([*"abcd", None], 300)])})
    y = (rng.random(600) < np.linspace(0.2, 0.8, 600)).astype(int)
    whole = clone(model.set_params(fit_intercept=False)).fit(X, y)
    assert model.fit(X[:300], y[:300]).update(X[300:450], y[300:450]) is model
    np.testing.assert_allclose(model.update(X[450:], y[450:]).explain(X), whole.explain(X), atol=1e-6)
    assert model.factors("g").rows.sum() == 600


@pytest.mark.parametrize("half_life", [None, "365D"])
@pytest.mark.parametrize("stray", ["1970-01-01", "2099-01-01"])
def test_a_stray_date_harms_neither_a_fit_nor_an_update(sales, half_life, stray):
    day = (sales.date - sales.date.min()).dt.days
    first, second, future = sales[day < 800], sales[day.between(800, 999)], sales[day >= 1000]

    def loss(first, second):
        model = CyclicRegressor(loss="poisson", time="date", features=FEATURES, interactions=0, half_life=half_life)
        model.fit(first, first.sales).update(second, second.sales)
        return mean_poisson_deviance(future.sales, model.predict(future))

    def mistyped(rows):
        return rows.assign(date=rows.date.mask(np.arange(len(rows)) == 0, pd.Timestamp(stray)))

    assert max(loss(mistyped(first), second), loss(first, mistyped(second))) < 1.02 * loss(first, second)


def test_a_small_update_after_a_long_pause_is_no_stray():
    X = pd.DataFrame({"g": "a", "t": np.append(np.linspace(0, 1, 5000), np.full(10, 9.0))})
    y = np.where(X.t > 1, 5.0, 1.0)
    model = CyclicRegressor(time="t", basis=[], half_life=0.2).fit(X[:5000], y[:5000]).update(X[5000:], y[5000:])
    np.testing.assert_allclose(model.predict(X[-1:]), 5, rtol=1e-3)


@pytest.mark.parametrize(
    ("settings", "first_months"),
    [
        *product(
            [{}, {"time": "date", "basis": [Trend()]}, {"time": "date", "basis": [], "half_life": "120D"}], [1, 18]
        ),
        # Automatic drift needs each season twice in the first fit: an update cannot re-read the old rows.
        ({"time": "date"}, 24),
    ],
)
def test_twelve_updates_are_as_good_as_a_refit(sales, settings, first_months):
    month = (sales.date.dt.year - 2022) * 12 + sales.date.dt.month - 1
    end = first_months + 12
    model = CyclicRegressor(
        loss="poisson", terms=[*FEATURES, ("department", "month")], categorical=["month"], **settings
    )
    seen, future = sales[month < end], sales[month.between(end, end + 2)]
    refit = clone(model).fit(seen, seen.sales)
    model.fit(sales[month < first_months], sales.sales[month < first_months])
    for number in range(first_months, end):
        model.update(sales[month == number], sales.sales[month == number])
    updated, whole = (mean_poisson_deviance(future.sales, one.predict(future)) for one in (model, refit))
    assert updated < 1.02 * whole


def test_a_classifier_updates_on_a_period_with_one_class():
    data = datasets.make_lift_drift(12_000).drop(columns="true_mean").sort_values("t")
    X, y = data.drop(columns="y"), data.y
    model = CyclicClassifier(time="t", basis=[Trend()]).fit(X[:4000], y[:4000])
    model.update(X[4000:8000][y[4000:8000] == 0][:20], np.zeros(20)).update(X[4000:8000], y[4000:8000])
    refit = clone(model).fit(X[:8000], y[:8000])
    assert log_loss(y[8000:], model.predict_proba(X[8000:])) < 1.02 * log_loss(y[8000:], refit.predict_proba(X[8000:]))


def test_an_update_follows_a_new_level_and_learns_a_new_item(sales):
    past, later = sales[sales.date < "2024-01-01"], sales[sales.date.between("2024-01-01", "2024-03-01")]
    model = CyclicRegressor(loss="poisson", features=FEATURES, time="date").fit(past, past.sales)
    edges, renamed = model.factors("price").label, later["item"].astype(str).replace(later["item"].iloc[0], "new")
    later = later.assign(item=renamed, sales=later.sales * 2)
    model.update(later, later.sales)
    ahead = later.assign(date=later.date + pd.Timedelta(days=364))[later.date > "2024-02-01"]
    assert model.predict(ahead).sum() == pytest.approx(ahead.sales.sum(), rel=0.25)
    new = later[later["item"] == "new"]
    assert model.predict(new).sum() == pytest.approx(new.sales.sum(), rel=0.1)
    assert model.factors("price").label.equals(edges)


def test_an_update_long_after_a_trend_has_ended_fits_its_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"g": rng.choice(list("ab"), 4000), "t": np.append(rng.integers(100, size=3000), rng.integers(395, 400, 1000))}
    )
    truth = np.where(X.g == "a", 1, -1) * (np.minimum(X.t, 100) / 50 - 1)
    y = truth + rng.normal(0, 0.3, 4000)
    model = CyclicRegressor(time="t", half_life=20).fit(X[:3000], y[:3000]).update(X[3000:], y[3000:])
    assert np.abs(model.predict(X[3000:]) - truth[3000:]).max() < 0.1


def test_a_failed_update_changes_nothing(sales):
    model = CyclicRegressor(loss="poisson", terms=["item"], time="date").fit(sales[:5000], sales.sales[:5000])
    before = model.predict(sales)
    with pytest.raises(ValueError, match="lowest value"):
        model.update(sales[:10], -sales.sales[:10] - 1)
    np.testing.assert_array_equal(model.predict(sales), before)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"basis": [Trend()], "monotonic": {"price": -1}},
        {"terms": ["store", Term("item", basis=[Column("price", drift=True)])]},
    ],
)
def test_a_frozen_model_is_the_model_at_that_time(sales, settings):
    model = CyclicRegressor(loss="poisson", features=FEATURES, time="date", **settings).fit(sales, sales.sales)
    rows = sales[:500]
    frozen = model.freeze(at="2025-06-01").predict(rows.drop(columns="date"))
    np.testing.assert_allclose(frozen, model.predict(rows.assign(date=pd.Timestamp("2025-06-01"))), rtol=1e-10)
    assert not np.allclose(frozen, model.predict(rows))


def test_scorecard_points_and_reasons():
    rng, n = np.random.default_rng(0), 5000
    X = pd.DataFrame(
        {"job": rng.choice(["clerk", "none"], n), "home": rng.choice(["own", "rent"], n), "t": rng.random(n)}
    )
    y = rng.random(n) < expit(-2 + 2 * X.t * (X.job == "none") + 0.7 * (X.home == "rent"))
    model = CyclicClassifier(time="t", basis=[Trend()], interactions=0).fit(X, y)
    card = model.scorecard(at=1.0, points=600, odds=50, points_to_double=20).set_index(["term", "label"]).points
    rows = pd.DataFrame({"job": ["none", "clerk", "clerk"], "home": ["rent", "rent", "own"], "t": 1.0})
    total = card["intercept", "all"] + card["job"][rows.job].to_numpy() + card["home"][rows.home].to_numpy()
    good, bad = model.predict_proba(rows).T
    np.testing.assert_allclose(total, 600 + 20 * np.log2(good / bad / 50))
    reasons = model.reasons(rows, n=2)[["reason_1", "reason_2"]].fillna("")
    assert reasons.to_numpy().tolist() == [["job", "home"], ["home", ""], ["", ""]]


def test_importances_are_the_spread_of_the_contributions(sales):
    model = CyclicRegressor(loss="poisson", features=FEATURES).fit(sales, sales.sales)
    expected = model.explain(sales).std(ddof=0)
    np.testing.assert_allclose(model.importances_, expected[model.importances_.index], atol=1e-9)
