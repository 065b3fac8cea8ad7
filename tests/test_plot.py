"""The pictures show the model's own numbers, and labels stay text."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.exceptions import NotFittedError

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTERegressor, Term, compare, datasets, plot
from cyclic_te.basis import Column, Fourier, Trend
from cyclic_te.evaluation.drift import measure_drift

LABELS = ["$5 to $x_", "<b>", "_hidden", r"a\$b"]


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    kind, price, t = rng.integers(4, size=8000), rng.uniform(1, 5, 8000), rng.random(8000)
    y = rng.poisson(np.exp(2 + 0.3 * kind * t - 0.2 * price))
    price[:400] = np.nan
    return pd.DataFrame({"$kind$": np.array(LABELS)[kind], "price": price, "t": t}), y


@pytest.fixture(scope="module")
def model(shop):
    terms = ["$kind$", "price", Term(("$kind$", "price"), basis=[])]
    return CyclicRegressor(loss="poisson", time="t", basis=[Trend()], terms=terms).fit(*shop)


@pytest.fixture(scope="module")
def trees(shop):
    return GBDTERegressor(loss="poisson", time="t", basis=[Trend()], n_estimators=40, max_depth=3).fit(*shop)


def lines(ax, marker):
    return [line for line in ax.lines if line.get_marker() == marker and len(line.get_xdata())]


def texts(ax):
    """What a reader sees, from a real rendering."""
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return [node.text or "" for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


def test_factors_are_those_of_the_table_with_missing_set_apart(model, ax):
    assert plot.factors(model, "price", at=0.3, ax=ax) is ax
    table = model.factors("price", at=0.3)
    curve = next(line for line in ax.lines if line.get_linewidth() == 1.9)
    (missing,) = lines(ax, "o")
    np.testing.assert_allclose([*curve.get_ydata(), *missing.get_ydata()], table["factor"])
    assert missing.get_xdata()[0] > 5.3
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(np.exp(table["score"] + 1.96 * table["score_se"])[:-1].max(), rel=1e-4)
    assert {"missing", "×1"} <= set(texts(ax))


def test_raw_estimates_are_the_bins_own_means(shop, ax):
    X, y = shop
    fitted = CyclicRegressor(loss="poisson", terms=["$kind$"], fit_intercept=False).fit(X, y)
    plot.factors(fitted, "$kind$", ax=ax)
    np.testing.assert_allclose(lines(ax, ".")[0].get_ydata(), np.sort(pd.Series(y).groupby(X["$kind$"]).mean()))


def test_observed_values_follow_the_truth_where_the_model_does_not(shop, ax):
    X, y = shop
    static = CyclicRegressor(loss="poisson", time="t", basis=[], interactions=0).fit(X, y)
    plot.factors_over_time(static, "$kind$", X, y, bins=[LABELS[0], LABELS[3]], ax=ax)
    first, last = lines(ax, "o")
    slope = np.polyfit(first.get_xdata(), np.log(last.get_ydata() / first.get_ydata()), 1)[0]
    assert slope == pytest.approx(0.9, abs=0.1)


def test_a_period_of_zeros_has_no_dot_and_a_far_lift_stays_in_view(model, shop, ax):
    X, y = shop
    is_ours = X["$kind$"] == "<b>"
    plot.factors_over_time(model, "$kind$", X, y * ~(is_ours & (X["t"] > 0.4)), bins=["<b>"], ax=ax)
    time, found = lines(ax, "o")[0].get_data()
    assert np.isnan(found[time > 0.5]).all() and np.isfinite(found[time < 0.3]).all() and ax.get_ylim()[0] > 0.1

    analysis = measure_drift(X.assign(y=y * np.where(is_ours, 30, 1)), "y", "t")
    highest = analysis.lift.query("bin == '<b>'")["lift"].max()
    assert plot.lift(analysis, "$kind$", ax=Figure().add_subplot()).get_ylim()[1] > highest > 3


def test_the_extrapolated_part_is_marked(model, shop, ax):
    plot.factors_over_time(model, "$kind$", bins=["<b>"], until=2, ax=ax)
    future, past = ax.lines[:2]
    assert past.get_xdata()[-1] == future.get_xdata()[0] == shop[0]["t"].max()
    assert future.is_dashed() and not past.is_dashed() and "extrapolated" in texts(ax)
    assert future.get_ydata()[-1] == pytest.approx(model.factors("$kind$", at=2).set_index("label")["factor"]["<b>"])


@pytest.mark.parametrize("basis", ["auto", [Fourier("1D")]])
def test_a_short_season_is_averaged_out_and_drawn_apart(basis, ax):
    rng = np.random.default_rng(0)
    days = rng.uniform(0, 200, 8000)
    X = pd.DataFrame({"x": rng.normal(size=8000), "t": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")})
    y = 5 + np.sin(2 * np.pi * days) + 0.3 * rng.normal(size=8000)
    fitted = CyclicRegressor(time="t", basis=basis, terms=[Term("x", basis=[])]).fit(X, y)
    plot.factors_over_time(fitted, "intercept", X, y, ax=ax)
    np.testing.assert_allclose(np.concatenate([ax.lines[1].get_ydata(), lines(ax, "o")[0].get_ydata()]), 5, atol=0.06)
    if basis == "auto":
        share, season = plot.seasons(fitted, ax=Figure().add_subplot()).lines[0].get_data()
        day = pd.DataFrame({"x": 0.0, "t": pd.Timestamp("2024-03-01") + pd.to_timedelta(share, "D")})
        assert np.ptp(fitted.explain(day)["intercept"] - season) < 1e-3
        assert np.corrcoef(season, np.sin(2 * np.pi * share))[0, 1] > 0.99


def test_of_thousands_of_levels_those_that_matter_are_shown():
    rng = np.random.default_rng(0)
    item, t = np.append(rng.integers(3000, size=9000), np.repeat([7, 8], 300)), rng.random(9600)
    y = 4 * (item == 7) + 8 * (item == 8) * (t - 0.5) + rng.normal(size=9600)
    X = pd.DataFrame({"item": [f"item {i}" for i in item], "t": t})
    fitted = CyclicRegressor(time="t", basis=[Trend()]).fit(X, y)
    assert "item 7" in texts(plot.factors(fitted, "item", max_bins=3, ax=Figure().add_subplot()))
    assert "item 8" in texts(plot.factors_over_time(fitted, "item", max_bins=1, ax=Figure().add_subplot()))


def test_slopes_are_in_the_column_s_own_unit(ax):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": rng.choice(["a", "b"], 2000), "x": rng.normal(0, 10, 2000)})
    y = np.where(X["g"] == "a", -2, 3) * X["x"] + rng.normal(size=2000)
    plot.factors(CyclicRegressor(terms=[Term("g", basis=[Column("x")])]).fit(X, y), "g", column="x", ax=ax)
    np.testing.assert_allclose(lines(ax, "o")[0].get_ydata(), [-2, 3], atol=0.02)


def test_the_heat_map_holds_each_cell(model, ax):
    plot.interaction(model, ("$kind$", "price"), ax=ax)
    table, grid = model.factors(("$kind$", "price")), ax.images[0].get_array()
    expected = table.pivot(index="price", columns="$kind$", values="level").loc[table["price"].unique(), sorted(LABELS)]
    np.testing.assert_allclose(grid, expected)


@pytest.mark.parametrize("name", ["model", "trees"])
def test_the_waterfall_ends_at_the_prediction(name, request, shop, ax):
    fitted = request.getfixturevalue(name)
    plot.waterfall(fitted, shop[0], row=5, max_terms=1, ax=ax)
    assert lines(ax, "D")[0].get_xdata()[1] == pytest.approx(fitted.predict(shop[0])[5])


def test_calibration_matches_scikit_learn(shop, ax):
    X, y = shop[0], np.where(shop[1] > 6, "yes", "no")
    fitted = CyclicClassifier(time="t", basis=[Trend()], interactions=0).fit(X, y)
    plot.calibration(fitted, X, y, ax=ax)
    found, predicted = calibration_curve(y == "yes", fitted.predict_proba(X)[:, 1], n_bins=10, strategy="quantile")
    np.testing.assert_allclose(lines(ax, "o")[0].get_xydata(), np.column_stack([predicted, found]))


def test_a_tree_shows_its_splits_and_weights(ax):
    weights = [[0.5, 0.25, 0.12, -0.75], [1.5, -2, 0, 0.33]]
    table = datasets.make_groups(200, n_features=1, weights=weights)
    settings = {"n_estimators": 1, "learning_rate": 1, "l2_regularization": 0}
    fitted = GBDTERegressor(time="t", basis=[Trend(), Fourier(2 * np.pi / 50)], **settings)
    shown = " ".join(texts(plot.tree(fitted.fit(table[["f1", "t"]], table["y"]), ax=ax)))
    assert all(part in shown for part in ["f1 = 0", "f1 = 1", "level: 0.5,  trend: 0.25", "level: 1.5,  trend: −2"])


def test_a_cut_branch_counts_its_leaves(trees, ax):
    assert f"8,000 rows, mean of {len(trees.leaves())} leaves" in texts(plot.tree(trees, max_depth=0, ax=ax))


def test_both_models_show_the_true_effect(model, trees, shop, ax):
    plot.effects({"Cyclic": model, "GBDTE": trees}, "$kind$", shop[0], ax=ax)
    curves = np.log([line.get_ydata() for line in ax.lines[:8]]).reshape(2, 4, -1)
    t, order = ax.lines[0].get_xdata(), sorted(LABELS)
    gaps = curves[:, order.index(LABELS[3])] - curves[:, order.index(LABELS[0])]
    np.testing.assert_allclose(gaps[:, t <= 1], [0.9 * t[t <= 1]] * 2, atol=0.12)


def test_loss_by_period_draws_the_table(shop, ax):
    skip = ["GLM", "HistGradientBoosting", "GBDTE", "GBDTE (static)", "Cyclic"]
    result = compare(shop[0].assign(y=shop[1]), "y", "t", skip=skip)
    plot.loss_by_period(result, models=["Constant"], ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), result.by_period.query("model == 'Constant'")["loss"])
    with pytest.raises(ValueError, match="no metric 'auc'"):
        plot.loss_by_period(result, "auc")


def test_labels_stay_text_and_settings_stay_unchanged(model, trees, shop):
    X, y = shop
    analysis, before = measure_drift(X.assign(y=y), "y", "t"), matplotlib.rcParams.copy()
    with_labels = [
        (plot.factors, model, "$kind$"),
        (plot.factors_over_time, model, "$kind$"),
        (plot.interaction, model, ("price", "$kind$")),
        (plot.effects, {"one": trees}, "$kind$", X),
        (plot.lift, analysis, "$kind$"),
    ]
    for function, *arguments in with_labels:
        assert set(LABELS) <= set(texts(function(*arguments, ax=Figure().add_subplot()))), function
    with_names = [(plot.importances, model), (plot.waterfall, model, X), (plot.tree, trees), (plot.leaves, trees)]
    for function, *arguments in [*with_names, (plot.stability, analysis), (plot.drift_ranking, analysis)]:
        assert "$kind$" in " ".join(texts(function(*arguments, ax=Figure().add_subplot()))), function
    assert matplotlib.rcParams.copy() == before


def test_convergence_draws_the_history(model, ax):
    np.testing.assert_array_equal(plot.convergence(model, ax=ax).lines[0].get_ydata(), model.history_["loss"])


def test_misuse_names_the_remedy(model, trees, shop):
    cases = [
        (TypeError, "plot.tree", plot.factors, trees, "price"),
        (TypeError, "plot.factors", plot.tree, model),
        (NotFittedError, "fit", plot.importances, CyclicRegressor()),
        (ValueError, "Did you mean 'price'", plot.factors, model, "prise"),
        (ValueError, "two features", plot.interaction, model, "price"),
        (ValueError, "go together", plot.factors_over_time, model, "price", shop[0]),
        (ValueError, "row must be", plot.waterfall, model, shop[0], 8000),
    ]
    for error, message, function, *arguments in cases:
        with pytest.raises(error, match=message):
            function(*arguments)
    with pytest.raises(ValueError, match="no bin 'x'"):
        plot.factors_over_time(model, "$kind$", bins=["x"])
