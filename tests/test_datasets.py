import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from cyclic_te.datasets import make_groups, make_lift_drift, make_retail

GENERATORS = [(make_groups, "t"), (make_lift_drift, "t"), (make_retail, "date")]


@pytest.mark.parametrize(("make", "time"), GENERATORS)
def test_a_seed_fixes_a_table_sorted_by_time(make, time):
    table = make(500, random_state=3)
    pd.testing.assert_frame_equal(table, make(500, random_state=3))
    assert not table.equals(make(500, random_state=4))
    assert len(table) == 500
    assert table[time].is_monotonic_increasing


@pytest.mark.parametrize(("make", "time"), GENERATORS)
def test_an_empty_table_is_refused(make, time):
    with pytest.raises(ValueError, match="n_rows"):
        make(0)


def test_least_squares_recovers_each_groups_weights():
    weights = np.arange(16.0).reshape(4, 4)
    table = make_groups(400, n_features=2, frequency=20, weights=weights)
    for (f1, f2), rows in table.groupby(["f1", "f2"]):
        basis = np.column_stack([np.ones(len(rows)), rows.t, np.sin(20 * rows.t), np.cos(20 * rows.t)])
        np.testing.assert_allclose(np.linalg.lstsq(basis, rows.y)[0], weights[2 * f1 + f2], atol=1e-9)


def test_group_noise_has_the_requested_size():
    table = make_groups(20_000, noise=0.3)
    assert (table.y - table.true_mean).std() == pytest.approx(0.3, rel=0.02)


def test_measured_lifts_base_rate_and_coverage_are_the_requested_ones():
    table = make_lift_drift(400_000, base_rate=0.3, coverage=0.25, lifts=[(0.2, 2.0), (1.5, 0.5)])
    assert table.y.mean() == pytest.approx(0.3, abs=0.003)
    for feature, (first, last) in {"f1": (0.2, 2.0), "f2": (1.5, 0.5)}.items():
        on = table[table[feature] == 1]
        assert len(on) / len(table) == pytest.approx(0.25, abs=0.003)
        np.testing.assert_allclose(np.polyfit(on.t, on.y / 0.3, 1), [last - first, first], atol=0.05)


def test_true_probability_is_calibrated():
    table = make_lift_drift(200_000)
    by_decile = table.groupby(pd.qcut(table.true_mean, 10, duplicates="drop"))[["y", "true_mean"]].mean()
    np.testing.assert_allclose(by_decile.y, by_decile.true_mean, atol=0.012)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lifts": [(1, 2.1)]}, "f1 cannot have lift 2.1 at t = 1"),
        ({"lifts": [(1, 1), (-0.1, 1)]}, "f2 cannot have lift -0.1 at t = 0"),
        ({"base_rate": 0.1, "coverage": 0.8, "lifts": [(1, 1.3)]}, "between 0 and 1.25"),
        ({"base_rate": 0.8, "coverage": 0.5, "lifts": [(0.7, 1)]}, "between 0.75 and 1.25"),
        ({"lifts": [(np.nan, 1)]}, "cannot have lift nan"),
        ({"lifts": [1, 2]}, "a pair per feature"),
        ({"base_rate": 1}, "base_rate"),
    ],
)
def test_impossible_lifts_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        make_lift_drift(10, **settings)


def test_extreme_lifts_give_certain_probabilities():
    table = make_lift_drift(2000, lifts=[(0, 0), (2, 2)])
    assert (table.true_mean[table.f1 == 1] == 0).all()
    assert (table.true_mean[table.f2 == 1] == 1).all()


@pytest.mark.parametrize("dispersion", [0, 0.3])
def test_sales_scatter_around_the_true_mean(dispersion):
    table = make_retail(100_000, dispersion=dispersion)
    standardised = (table.sales - table.true_mean) / np.sqrt(table.true_mean + dispersion * table.true_mean**2)
    assert standardised.mean() == pytest.approx(0, abs=0.01)
    assert standardised.var() == pytest.approx(1, abs=0.03)


def test_retail_has_the_requested_items_and_stores_once_a_day():
    table = make_retail(5000, n_items=7, n_stores=3, n_departments=2)
    assert (table["item"].nunique(), table.store.nunique(), table.department.nunique()) == (7, 3, 2)
    assert not table.duplicated(["date", "item", "store"]).any()
    assert (table.weekday == table.date.dt.day_of_week).all()


@pytest.mark.parametrize(("drift", "explained"), [(0, True), (1, False)])
def test_static_factors_explain_retail_only_without_drift(drift, explained):
    table = make_retail(2000, n_items=1, n_stores=1, drift=drift)
    phase = 2 * np.pi * table.date.dt.day_of_year / 365.25
    weekdays = pd.get_dummies(table.weekday, dtype=float)
    design = np.column_stack([weekdays, table.promotion, np.log(table.price), np.sin(phase), np.cos(phase)])
    assert (sm.OLS(np.log(table.true_mean), design).fit().ssr < 1e-12) == explained
