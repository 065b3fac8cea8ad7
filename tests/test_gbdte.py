"""GBDTE against brute force, a naive twin and known truth."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from cyclic_te import GBDTEClassifier, GBDTERegressor, datasets
from cyclic_te.basis import Column, Fourier, Trend

ONE_TREE = {"n_estimators": 1, "learning_rate": 1, "l2_regularization": 0, "min_samples_leaf": 1}


def least_squares(basis, target, weight):
    root = np.sqrt(weight)
    return basis @ np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]


def candidate_splits(X):
    for name in X:
        values, missing = sorted(X[name].dropna().unique()), X[name].isna().to_numpy()
        if not pd.api.types.is_numeric_dtype(X[name]):
            for size in range(1, len(values)):
                yield from (X[name].isin(chosen).to_numpy() for chosen in combinations(values, size))
        else:
            for value in values:
                yield (X[name] <= value).to_numpy()
                yield (X[name] <= value).to_numpy() | missing


def naive_tree(X, basis, target, weight, depth, least):
    """Try every split, and fit each side by least squares."""
    if depth == 0:
        return least_squares(basis, target, weight)

    def error(side):
        return weight[side] @ (target[side] - least_squares(basis[side], target[side], weight[side])) ** 2

    allowed = [left for left in candidate_splits(X) if least <= left.sum() <= len(left) - least]
    left, fitted = min(allowed, key=lambda left: error(left) + error(~left)), np.empty(len(X))
    for side in (left, ~left):
        fitted[side] = naive_tree(X[side], basis[side], target[side], weight[side], depth - 1, least)
    return fitted


@pytest.mark.parametrize("seed", range(4))
def test_the_best_splits_match_brute_force(seed):
    rng, n = np.random.default_rng(seed), 400
    X = pd.DataFrame(
        {"a": rng.choice([*range(6), np.nan], n), "b": rng.integers(9, size=n), "c": rng.choice(list("pqr"), n)}
    )
    t, weight = rng.random(n), rng.uniform(1, 2, n)
    slope = rng.normal(size=7)[X.a.fillna(6).astype(int)] + rng.normal(size=9)[X.b] + (X.c == "q") * rng.normal()
    y = (slope * (t - 0.5) + rng.normal(0, 0.2, n)).to_numpy()
    model = GBDTERegressor(time="t", basis=[Trend()], max_depth=2, **ONE_TREE).fit(X.assign(t=t), y, weight)
    expected = naive_tree(X, np.column_stack([np.ones(n), t]), y, weight, 2, 1)
    np.testing.assert_allclose(model.predict(X.assign(t=t)), expected, atol=1e-9)


def test_boosting_is_repeated_newton_steps():
    rng, n = np.random.default_rng(0), 1000
    X, t = pd.DataFrame(rng.integers(5, size=(n, 3)), columns=list("abc")), rng.random(n)
    y = (rng.random(n) < expit((X.a - 2) * (t - 0.3) + (X.b > 2))).to_numpy(float)
    score, basis = np.full(n, logit(y.mean())), np.column_stack([np.ones(n), t])
    for _ in range(4):
        p = expit(score)
        score += 0.3 * naive_tree(X, basis, (y - p) / (p * (1 - p)), p * (1 - p), 2, 30)
    settings = {"n_estimators": 4, "learning_rate": 0.3, "max_depth": 2, "l2_regularization": 0, "min_samples_leaf": 30}
    model = GBDTEClassifier(time="t", basis=[Trend()], **settings).fit(X.assign(t=t), y)
    np.testing.assert_allclose(model.decision_function(X.assign(t=t)), score, atol=1e-8)


def test_one_tree_finds_eight_groups_and_their_weights():
    weights = np.random.default_rng(0).normal(size=(8, 4))
    data = datasets.make_groups(600, weights=weights).drop(columns="true_mean")
    past, future = data[data.t < 0.5], data[data.t >= 0.5]
    model = GBDTERegressor(time="t", basis=[Trend(), Fourier(2 * np.pi / 50)], max_depth=3, **ONE_TREE)
    leaves = model.fit(past.drop(columns="y"), past.y).leaves().sort_values("rule")
    assert leaves.rule.iloc[1] == "f1 = 0 and f2 = 0 and f3 = 1"
    assert leaves.rows.tolist() == past.groupby(["f1", "f2", "f3"]).size().tolist()
    np.testing.assert_allclose(leaves.iloc[:, 2:], weights, atol=1e-9)
    np.testing.assert_allclose(model.predict(future), future.y, atol=1e-9)


def test_many_categories_are_split_by_their_slopes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": rng.integers(400, size=20_000), "t": rng.random(20_000)})
    y = np.where(rng.random(400) < 0.5, 1, -1)[X.g] * (X.t - 0.5)
    model = GBDTERegressor(time="t", basis=[Trend()], categorical=["g"], max_depth=1, **ONE_TREE).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-9)


def test_singular_leaves_and_trees_with_no_split():
    X = pd.DataFrame({"g": list("abbcc"), "t": [1.0, 2, 2, 3, 4]})
    model = GBDTERegressor(time="t", basis=[Trend()], **ONE_TREE).fit(X, [5, 1, 3, 0, 1])
    np.testing.assert_allclose(model.predict(X), [5, 2, 2, 0, 1], atol=1e-9)
    for features in (["g"], []):
        model.set_params(features=features).fit(X.assign(g="a"), 2 * X.t)
        assert model.leaves().rule.tolist() == ["all"]
        assert model.explain(X.assign(t=10.0)).sum(axis=1).tolist() == pytest.approx([20] * 5)


def test_unseen_values_follow_the_larger_side():
    X = pd.DataFrame({"g": list("aaab") * 10, "x": [1.0, 2, 3, 9] * 10})
    for name, unseen in (("g", "new"), ("x", np.nan)):
        model = GBDTERegressor(features=[name], **ONE_TREE).fit(X, [1, 1, 1, 7] * 10)
        assert model.predict(X[:1].assign(**{name: unseen})) == pytest.approx(1)


def test_explain_sums_to_the_score_and_credits_the_right_features():
    rng, n = np.random.default_rng(0), 5000
    X = pd.DataFrame({"z": rng.random(n), "idle": rng.random(n), "g": rng.choice(list("ab"), n), "t": rng.random(n)})
    y = 2 * X.z + (X.g == "a") * 3 * X.t + rng.normal(0, 0.1, n)
    for basis in ("auto", [Trend()]):
        model = GBDTERegressor(time="t", basis=basis).fit(X, y)
        parts = model.explain(X)
        assert parts.columns.tolist() == ["intercept", "z", "idle", "g"]
        np.testing.assert_allclose(parts.sum(axis=1), model.predict(X), atol=1e-10)
        assert parts.idle.std() < 0.03
        assert np.polyfit(X.z, parts.z, 1)[0] == pytest.approx(2, abs=0.1)


def test_early_stopping_judges_by_the_latest_rows():
    rng, n = np.random.default_rng(0), 4000
    X = pd.DataFrame({"x": rng.random(n), "t": rng.random(n)})
    noise = rng.normal(0, 0.3, n)
    lasting, ending = (
        GBDTERegressor(time="t", basis=[]).fit(X, (X.x - 0.5) * sign + noise)
        for sign in (1, np.where(X.t < 0.85, 1, -1))
    )
    assert ending.n_estimators_ == 1
    assert 10 < lasting.n_estimators_ < 200


def test_a_short_half_life_leaves_early_stopping_enough_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(6000), "t": rng.uniform(0, 100, 6000)})
    model = GBDTERegressor(time="t", basis=[], half_life=3).fit(X, 2 * X.x + rng.normal(0, 0.2, 6000))
    assert np.std(model.predict(X) - 2 * X.x) < 0.15


def test_negative_weights_are_refused():
    with pytest.raises(ValueError, match="negative sample weights"):
        GBDTERegressor().fit([[1], [2], [3]], [1, 2, 3], [1, 1, -0.5])


def test_a_data_column_gives_each_leaf_a_slope():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": rng.choice(list("ab"), 200), "dose": rng.uniform(5, 9, 200)})
    model = GBDTERegressor(basis=[Column("dose")], **ONE_TREE).fit(X, 1 + np.where(X.g == "a", 2, -3) * X.dose)
    np.testing.assert_allclose(model.leaves().sort_values("rule")[["level", "dose"]], [[1, 2], [1, -3]])


def test_a_leaf_is_least_squares_on_a_wide_basis():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"side": np.arange(600) % 2, "t": rng.random(600)}), rng.normal(size=600)
    model = GBDTERegressor(time="t", basis=[Fourier(1.0, 23)], max_depth=1, **ONE_TREE)
    angles = 2 * np.pi * np.outer(X.t, np.arange(1, 24))
    waves = np.column_stack([np.ones(600), np.sin(angles), np.cos(angles)])
    design = np.hstack([waves * (X[["side"]].to_numpy() == side) for side in (0, 1)])
    np.testing.assert_allclose(model.fit(X, y).predict(X), design @ np.linalg.lstsq(design, y)[0], atol=1e-8)


@pytest.mark.parametrize("n_levels", [150, 3000])
def test_a_split_of_categories_is_the_best_along_their_means(n_levels):
    means = np.random.default_rng(0).standard_t(3, n_levels)
    X = pd.DataFrame({"level": np.tile(np.arange(n_levels), 3)})
    model = GBDTERegressor(categorical=["level"], max_depth=1, **ONE_TREE).fit(X, np.tile(means, 3))
    ordered, left = np.sort(means - means.mean()), np.arange(1, n_levels)
    gains = np.cumsum(ordered)[:-1] ** 2 / (left * (n_levels - left))
    gain = np.var(model.predict(X))
    assert gain == pytest.approx(gains.max())
