"""Drift analysis, against simulations with known truth and against direct calculation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from cyclic_te import datasets
from cyclic_te.evaluation import drift_evidence
from cyclic_te.evaluation.drift import measure_drift
from cyclic_te.threads import serial_blas


def daily_table(seed, kind="real", shock=0.0, drift=0.0, n_rows=6000, n_days=200):
    """Rows of one day share a shock, and so do those of one day and shop. Only `flag` can drift."""
    rng = np.random.default_rng(seed)
    day, shop, flag = rng.integers(n_days, size=n_rows), rng.integers(5, size=n_rows), rng.integers(2, size=n_rows)
    share = day / n_days
    size = rng.normal(size=n_rows) + share  # its distribution moves, and its effect does not
    weather = rng.integers(3, size=n_days)[day]
    score = 0.2 * shop + 0.3 * size + 0.2 * weather + share + drift * (2 * share - 1) * (flag - 0.5)
    score += shock * (rng.normal(size=n_days)[day] + rng.normal(size=(n_days, 5))[day, shop]) - 1
    y = {"real": score + rng.normal(size=n_rows), "count": rng.poisson(np.exp(score))}
    y["binary"] = rng.random(n_rows) < expit(score)
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(day + rng.random(n_rows), "D")
    columns = {"shop": shop.astype(str), "flag": flag, "size": size, "weather": weather}
    return pd.DataFrame({"time": time, **columns, "y": y[kind]})


@pytest.mark.parametrize("shock", [0.0, 0.6])
@pytest.mark.parametrize("kind", ["real", "count", "binary"])
def test_it_stays_quiet_without_drift(kind, shock):
    rankings = [measure_drift(daily_table(seed, kind, shock, n_rows=3000), "y", "time").ranking for seed in range(12)]
    p_values = pd.concat(rankings)["p_value"]
    assert stats.binomtest(sum(one["drifts"].any() for one in rankings), 12, 0.05, "greater").pvalue > 0.01
    assert stats.binomtest((p_values < 0.1).sum(), len(p_values), 0.1, "greater").pvalue > 0.01


def null_p_values(n_bins, n_slices):
    """The noise differs from cell to cell, in ways that the curvature does not tell."""
    rng, p_values = np.random.default_rng(0), []
    for _ in range(500):
        h = rng.lognormal(size=(n_bins, n_slices))
        g = rng.normal(size=h.shape) * np.sqrt(h) * rng.uniform(1, 3, n_slices) + h * rng.normal(size=n_slices)
        with serial_blas():
            p_values.append(drift_evidence.p_value(drift_evidence.without_levels(g, h), h))
    return np.array(p_values)


@pytest.mark.parametrize("n_bins", [2, 8, 200])
def test_p_values_are_uniform(n_bins):
    p_values = null_p_values(n_bins, 48)
    assert 0.02 < np.mean(p_values < 0.05) < 0.08
    assert 0.42 < np.mean(p_values < 0.5) < 0.58


def test_with_few_times_p_values_err_on_the_safe_side():
    assert np.mean(null_p_values(2, 9) < 0.05) < 0.08
    assert np.isnan(null_p_values(2, 5)).all()


def test_levels_are_removed_as_by_weighted_least_squares():
    rng = np.random.default_rng(0)
    h, values = rng.lognormal(size=(4, 7)), rng.normal(size=(4, 7))
    design = np.hstack([np.repeat(np.eye(4), 7, axis=0), np.tile(np.eye(7), (4, 1))])
    root = np.sqrt(h.ravel())
    fitted = design @ np.linalg.lstsq(design * root[:, None], values.ravel() * root)[0]
    expected = h * (values - fitted.reshape(4, 7))
    np.testing.assert_allclose(drift_evidence.without_levels(h * values, h), expected, atol=1e-10)


@pytest.mark.parametrize("kind", ["real", "count", "binary"])
def test_it_finds_the_drifting_term_and_its_size(kind):
    analysis = measure_drift(daily_table(0, kind, shock=0.2, drift=1.0, n_rows=20_000), "y", "time")
    assert analysis.ranking.index[analysis.ranking["drifts"]].tolist() == ["flag"]
    assert analysis.ranking["size"]["flag"] == pytest.approx(0.5 / np.sqrt(3), rel=0.15)
    assert analysis.headline == "1 of 4 terms drifts: flag."
    expected = stats.false_discovery_control(analysis.ranking["p_value"])
    np.testing.assert_allclose(analysis.ranking["q_value"], expected)


def test_an_interaction_can_drift_alone():
    rng = np.random.default_rng(0)
    a, b, t = *rng.choice([-1, 1], (2, 4000)), rng.random(4000)
    table = pd.DataFrame({"a": a, "b": b, "t": t, "y": a * b * t + rng.normal(size=4000)})
    ranking = measure_drift(table, "y", "t", interactions=[("a", "b")]).ranking
    assert ranking.index[ranking["drifts"]].tolist() == ["a × b"]


def test_an_interaction_is_not_blamed_for_the_drift_of_one_feature():
    table = daily_table(0, drift=2.0)
    ranking = measure_drift(table, "y", "time", interactions=[("shop", "flag"), ("flag", "size")]).ranking
    assert ranking.index[ranking["drifts"]].tolist() == ["flag"]


def test_lift_intervals_cover_the_true_lift():
    analysis = measure_drift(datasets.make_lift_drift(30_000).drop(columns="true_mean"), "y", "t")
    on = analysis.lift[analysis.lift["bin"] == "1"]
    t = analysis.periods[["start", "end"]].mean(axis=1).to_numpy()[on["period"]]
    truth = np.where(on["feature"].str[1:].astype(int) <= 8, 0.5 + t, 1.5 - t)
    assert 0.92 < ((on["low"] < truth) & (truth < on["high"])).mean() < 0.995
    assert analysis.ranking["drifts"].all()


@pytest.mark.parametrize("loss", ["poisson", "squared_error"])
def test_lift_of_amounts_matches_pandas_and_covers_the_truth(loss):
    rng = np.random.default_rng(0)
    group, t, exposure = rng.integers(30, size=20_000), rng.integers(12, size=20_000), rng.uniform(0.5, 2, 20_000)
    rate = 1 + group / 10
    has_exposure = loss == "poisson"
    exposure = exposure if has_exposure else np.ones(20_000)
    table = pd.DataFrame({"g": group, "t": t, "e": exposure, "y": 3 * rng.poisson(rate * exposure / 3)})
    options = {"exposure": "e"} if has_exposure else {}
    lift = measure_drift(table, "y", "t", features=["g"], categorical=["g"], loss=loss, **options).lift
    against = np.divide if has_exposure else np.subtract
    cells, periods = table.groupby(["g", "t"]).sum(), table.groupby("t").sum()
    overall = (periods["y"] / periods["e"]).to_numpy()[lift["period"]]
    np.testing.assert_allclose(lift["lift"], against(cells["y"] / cells["e"], overall), atol=1e-12)
    truth = against(1 + lift["bin"].astype(int) / 10, overall)
    assert 0.91 < ((lift["low"] < truth) & (truth < lift["high"])).mean() < 0.98


def test_stability_matches_the_formula_and_weights_count_as_repeats():
    counts = pd.DataFrame({"t": [0, 0, 1, 1], "kind": list("abab"), "y": [0.5, 1, 2, 4], "n": [500, 500, 800, 200]})
    weighted = measure_drift(counts, "y", "t", sample_weight="n")
    repeated = measure_drift(counts.loc[counts.index.repeat(counts["n"])].drop(columns="n"), "y", "t")
    expected = 0.3 * np.log(0.8 / 0.5) - 0.3 * np.log(0.2 / 0.5)
    assert weighted.stability.loc["kind"].tolist() == pytest.approx([0, expected], rel=0.01)
    pd.testing.assert_frame_equal(weighted.stability, repeated.stability)
    pd.testing.assert_frame_equal(weighted.lift, repeated.lift)
    assert "cannot be tested" in weighted.headline


def test_a_shift_in_a_feature_is_instability_and_not_drift():
    analysis = measure_drift(daily_table(0), "y", "time", baseline="2020-02-01")
    worst = analysis.stability.max(axis=1)
    assert worst["size"] > 0.25 > 0.1 > worst["shop"]
    assert not analysis.ranking["drifts"]["size"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None}, "Name the time column"),
        ({"baseline": "2019-01-01"}, "No row lies before"),
        ({"interactions": [("shop", "flg")]}, "Did you mean 'flag'"),
        ({"n_periods": 1}, "n_periods"),
        ({"false_discovery_rate": 5}, "false_discovery_rate"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        measure_drift(daily_table(0, n_rows=300), **{"target": "y", "time": "time"} | options)
