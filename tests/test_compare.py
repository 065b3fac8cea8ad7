import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cyclic_te import compare
from cyclic_te.datasets import make_lift_drift, make_retail
from cyclic_te.evaluation.verdict import margin

OWN = ["Cyclic", "Cyclic (static)", "GBDTE", "GBDTE (static)"]
ALL_BUT_CONSTANT = [*OWN, "GLM", "HistGradientBoosting"]


@pytest.fixture(scope="module")
def sales():
    return make_retail(1500, n_items=4, n_stores=2).drop(columns=["true_mean", "department", "month"])


@pytest.fixture(scope="module")
def full(sales):
    return compare(sales, "sales", "date", split="2024-04-01")


@pytest.fixture
def days():
    """Twenty days of two rows each; the target is the day plus a fraction."""
    day = np.repeat(np.arange(20), 2)
    return pd.DataFrame({"day": day, "x": np.tile([0, 1], 20), "y": day + 0.5})


def quick(frame, target="y", time="day", **options):
    return compare(frame, target, time, skip=ALL_BUT_CONSTANT, **options)


def test_scores_are_those_of_the_fitted_models_on_the_future(sales, full):
    future = sales[sales.date >= "2024-04-01"]
    assert set(full.scores.index) == {*ALL_BUT_CONSTANT, "Constant"}
    assert full.scores.loss.is_monotonic_increasing
    assert full.verdict.winner == full.scores.index[0]
    for name, model in full.models.items():
        predicted = model.predict(future[full.inputs[name]])
        assert full.scores.loss[name] == pytest.approx(metrics.mean_poisson_deviance(future.sales, predicted))
    for row in full.by_period.itertuples():
        rows = future.date.between(row.start, row.end)
        expected = metrics.mean_poisson_deviance(future.sales[rows], full.predictions[row.model][rows])
        assert row.loss == pytest.approx(expected)
    assert full.periods.rows.sum() == len(future)


def test_the_future_reaches_no_fit(sales, full):
    """Rewriting all but the first future rows must not change the predictions for those."""
    later = sales.date >= "2024-05-01"
    changed = sales.assign(
        sales=sales.sales.mask(sales.date >= "2024-04-01", 1000),
        price=sales.price.mask(later, 1e6),
        item=sales["item"].astype(str).mask(later, "new"),
    )
    again = compare(changed, "sales", "date", split="2024-04-01")
    kept = full.future.date < "2024-05-01"
    pd.testing.assert_frame_equal(again.predictions[kept], full.predictions[kept])


def test_time_helps_where_lifts_reverse():
    table = make_lift_drift(6000, coverage=0.4, lifts=[(0.2, 1.8), (1.8, 0.2)]).drop(columns="true_mean")
    table["y"] = table.y.map({0: "no", 1: "yes"})
    result = compare(table, "y", "t", skip=["GBDTE", "GBDTE (static)", "HistGradientBoosting"])
    assert "probability that 'y' is 'yes'" in result.task.explanation
    assert result.verdict.sentences[1].startswith("Time helped Cyclic")
    expected = metrics.roc_auc_score(result.future.y == "yes", result.predictions["Cyclic"])
    assert result.scores.auc["Cyclic"] == pytest.approx(expected)


def test_rolling_origins_with_a_gap_and_a_horizon(days):
    result = quick(days.sample(frac=1, random_state=0), split=[15, 10], gap=2, horizon=3)
    assert result.future.day.unique().tolist() == [10, 11, 12, 15, 16, 17]
    assert result.splits.past_end.tolist() == [7, 12]
    assert result.predictions["Constant"].tolist() == [4.0] * 6 + [6.5] * 6
    assert result.rows.rows.to_dict() == {"for training": 20, "scored": 12, "in the gap": 4, "beyond the horizon": 4}


def test_default_splits(days):
    assert quick(days).future.day.min() == 15
    assert quick(days, horizon=2).future.day.unique().tolist() == [18, 19]


def test_rows_on_a_boundary_fall_after_it_despite_rounding(days):
    hours = days.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(days.day, unit="h"))
    for hour in range(8, 15):
        result = quick(hours, split=f"2024-01-01 {hour:02d}:00", gap="5h", horizon="4h")
        assert (len(result.past), len(result.future)) == (2 * (hour - 5), 8)


def test_weights_count_as_repeats(days):
    weight = np.arange(40) % 3
    weighted, repeated = quick(days, sample_weight=weight), quick(days.loc[days.index.repeat(weight)])
    pd.testing.assert_frame_equal(weighted.by_period, repeated.by_period)
    assert weighted.rows.rows["of zero weight"] == 14


def test_polars_and_text_dates_give_the_same_result(sales):
    twin = pl.from_pandas(sales.assign(date=sales.date.dt.strftime("%Y-%m-%d")))
    first, second = (compare(table, "sales", "date", skip=OWN) for table in (sales, twin))
    pd.testing.assert_frame_equal(first.by_period, second.by_period)


def test_useless_columns_are_left_out_with_a_reason(sales):
    table = sales.assign(order=[f"o{i}" for i in sales.index], row=sales.index, one=1, none=np.nan, paid=sales.date)
    result = quick(table, "sales", "date")
    assert result.roles.features == ("item", "store", "price", "promotion", "weekday")
    reasons = {"order": "an id", "row": "row number", "one": "single value", "none": "no values", "paid": "dates"}
    assert all(reason in result.columns.reason[name] for name, reason in reasons.items())
    assert "Left out 'order'" in str(result)
    assert quick(table, "sales", "date", features=["order"]).roles.features == ("order",)


@pytest.mark.parametrize(
    ("values", "options", "loss"),
    [
        ([0, 1], {}, "log_loss"),
        ([True, False], {}, "log_loss"),
        ([0, 1, 2, 7], {}, "poisson"),
        ([0, 1], {"exposure": "e"}, "poisson"),
        ([-1, 0, 1, 2], {}, "squared_error"),
        ([0.5, 1, 2, 3], {}, "squared_error"),
        ([0, 1, 2, 7], {"quantile": 0.9}, "quantile"),
    ],
)
def test_the_loss_follows_the_target(days, values, options, loss):
    assert quick(days.assign(y=np.resize(values, 40), e=0.5), **options).task.loss == loss


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"time": "dya"}, "Did you mean 'day'"),
        ({}, {"features": ["x", "y"]}, "'y' is the target"),
        ({}, {"split": 0}, "no rows to train on"),
        ({}, {"split": 20}, "no rows to score"),
        ({}, {"split": "2024-01-01"}, "needs a number"),
        ({}, {"horizon": 50}, "longer than the whole table"),
        ({}, {"loss": "poison"}, "loss must be one of"),
        ({}, {"models": {"mine": LogisticRegression()}}, "'mine' must therefore be a regressor"),
        ({"day": 1}, {}, "no future"),
        ({"day": [np.nan, *range(39)]}, {}, "1 missing"),
        ({"y": [np.nan, *range(39)]}, {}, "'y' is missing in 1 rows"),
        ({"y": np.resize(list("abc"), 40)}, {}, "3 labels"),
        ({"y": [*np.resize([0, 1], 39), 2]}, {}, "holds 2 in the future"),
        ({"y": [*range(39), -1]}, {}, "as it holds counts.*lowest value is -1"),
        ({"x": 1}, {}, "No column can serve"),
        ({"w": -1}, {"sample_weight": "w"}, "'w'.*negative"),
    ],
)
def test_mistakes_are_named(days, change, options, message):
    with pytest.raises(ValueError, match=message):
        quick(days.assign(**change), **options)


def test_added_estimators_take_text_and_missing_values(days):
    table = days.assign(kind=np.resize(["a", "b", None], 40), w=np.arange(1, 41))
    table["y"] = table.kind.map({"a": 0.5, "b": 2}).fillna(-1)
    models = {
        "bare": LinearRegression(),
        "scaled": make_pipeline(StandardScaler(), LinearRegression()),
        "own encoding": make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), LinearRegression()),
    }
    result = quick(table, models=models, sample_weight="w")
    np.testing.assert_allclose(result.scores.loss[list(models)], 0, atol=1e-20)
    assert not hasattr(models["bare"], "coef_")


class FixedQuantiles(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), 16.0)

    def predict_quantiles(self, X, levels):
        return np.tile(15 + 2 * np.array(levels), (len(X), 1))


def test_pinball_loss_and_coverage(days):
    result = quick(days, models={"fixed": FixedQuantiles()})
    assert result.by_period.query("model == 'fixed'").coverage.tolist() == [1, 1, 0, 0, 0]
    errors = np.arange(15.5, 20)[:, None] - [15.2, 16, 16.8]
    levels = np.array([0.1, 0.5, 0.9])
    assert result.scores.pinball["fixed"] == pytest.approx(np.maximum(levels * errors, (levels - 1) * errors).mean())
    assert np.isnan(result.scores.coverage["Constant"])


@pytest.mark.parametrize(("spill", "lowest"), [(0, 0.94), (1, 0.9)])
def test_the_interval_covers_the_true_gain_when_periods_share_shocks(spill, lowest):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        shocks = rng.normal(0, 0.05, 13)
        rival = pd.Series(rng.lognormal(0, 0.2, 12))
        found = margin(0.9 * rival * (1 + shocks[1:] + spill * shocks[:-1]), rival, np.ones(12))
        covered.append(found.low < 0.1 < found.high)
    assert lowest < np.mean(covered) < 0.985


def test_one_period_gives_no_interval(days):
    verdict = quick(days, split=19, models={"line": LinearRegression()}, features=["day"]).verdict
    assert verdict.winner == "line"
    assert not verdict.margins[0].is_clear
    assert "no interval" in verdict.headline
