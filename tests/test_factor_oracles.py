"""The factor model against closed forms and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from cyclic_te import CyclicClassifier, CyclicRegressor, Term, datasets
from cyclic_te.basis import Basis, Fourier, Trend, Walk
from cyclic_te.priors import Beta, Gamma, Normal


@pytest.fixture
def table():
    rng, n = np.random.default_rng(1), 3000
    X = pd.DataFrame({"g": rng.choice(list("abcde"), n, p=[0.6, 0.25, 0.1, 0.045, 0.005]), "x": rng.random(n)})
    X["t"], X["mu"], X["w"] = rng.uniform(10, 20, n), rng.uniform(0.5, 3, n), rng.uniform(0.1, 1.2, n)
    effect = X.g.map(dict(zip("abcde", [0, 0.8, -0.6, 0.3, 1.5], strict=True)))
    X["score"] = effect * (1 + (X.t - 15) / 10) + X.x
    X["count"], X["real"] = rng.poisson(X.mu * np.exp(X.score)), X.score + rng.normal(size=n)
    X["binary"] = (rng.random(n) < expit(X.score - 0.5)).astype(int)
    return X


def weighted_sums(table, values):
    return (table.w * values).groupby(table.g).sum().to_numpy()


def test_gamma_poisson_identity(table):
    model = CyclicRegressor(loss="poisson", terms=["g"], prior=Gamma(3, 2), fit_intercept=False, prior_prediction="mu")
    factors = model.fit(table, table["count"], table.w).factors("g")
    shape = 3 + weighted_sums(table, table["count"])
    np.testing.assert_allclose(factors["factor"], shape / (2 + weighted_sums(table, table.mu)), rtol=1e-6)
    np.testing.assert_allclose(factors["level_se"] ** 2, model.dispersion_ / shape, rtol=1e-4)


def test_beta_binomial_identity(table):
    model = CyclicClassifier(terms=["g"], prior=Beta(2, 5), fit_intercept=False).fit(table, table.binary, table.w)
    expected = (2 + weighted_sums(table, table.binary)) / (7 + weighted_sums(table, 1))
    np.testing.assert_allclose(expit(model.factors("g")["level"]), expected, rtol=1e-6)


def test_normal_identity(table):
    model = CyclicRegressor(terms=["g"], prior=Normal(0.3), fit_intercept=False).fit(table, table.real, table.w)
    expected = weighted_sums(table, table.real) / (weighted_sums(table, 1) + model.dispersion_ / 0.3**2)
    np.testing.assert_allclose(model.factors("g")["level"], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "target", "family"),
    [
        (CyclicRegressor(), "real", sm.families.Gaussian()),
        (CyclicRegressor(loss="poisson"), "count", sm.families.Poisson()),
        (CyclicClassifier(), "binary", sm.families.Binomial()),
    ],
)
def test_without_priors_it_is_a_glm_on_bins_times_basis(table, model, target, family):
    table, edges = table[table.g != "e"], [0.2, 0.5, 0.7]
    model.set_params(terms=["g", Term("x", bins=edges, smoother=None)], prior=None, time="t", basis=[Trend()])
    model.fit(table, table[target], table.w)

    def columns(rows):
        bins = np.hstack([pd.get_dummies(rows.g), np.eye(4)[np.digitize(rows.x, edges)][:, 1:]]).astype(float)
        return np.hstack([bins, bins * rows.t.to_numpy()[:, None]])

    oracle = sm.GLM(table[target], columns(table), family, var_weights=table.w).fit(tol=1e-13)
    future = table.assign(t=table.t + 10)
    np.testing.assert_allclose(model.explain(future).sum(axis=1), columns(future) @ oracle.params, atol=1e-5)


def test_weights_and_errors_are_in_the_users_units(table):
    model = CyclicRegressor(terms=["g"], prior=None, time="t", basis=[Trend()], fit_intercept=False)
    factors = model.fit(table, table.real).factors("g")
    bins = pd.get_dummies(table.g).to_numpy(float)
    oracle = sm.OLS(table.real, np.hstack([bins, bins * table.t.to_numpy()[:, None]])).fit()
    np.testing.assert_allclose(factors[["level", "trend"]].T.to_numpy().ravel(), oracle.params, rtol=1e-7)
    np.testing.assert_allclose(factors[["level_se", "trend_se"]].T.to_numpy().ravel(), oracle.bse, rtol=1e-6)
    at = model.factors("g", at=[30.0])
    np.testing.assert_allclose(at["score"], factors.level + 30 * factors.trend)


def test_nested_terms_reach_the_ridge_solution():
    rng, n = np.random.default_rng(2), 4000
    X = pd.DataFrame({"item": rng.integers(60, size=n), "store": rng.integers(4, size=n)})
    X["department"] = X.item // 10
    y = rng.normal(size=60)[X.item] + X.department + X.store + rng.normal(size=n)
    terms = ["item", "department", "store", ("department", "store")]
    model = CyclicRegressor(terms=terms, categorical=list(X), prior=Normal(0.7)).fit(X, y)
    blocks = [
        np.eye(size)[codes]
        for size, codes in [(60, X.item), (6, X.department), (4, X.store), (24, X.department * 4 + X.store)]
    ]
    design = np.hstack([np.ones((n, 1)), *blocks])
    ridge = np.diag(np.append(0, np.full(94, model.dispersion_ / 0.7**2)))
    exact = np.linalg.solve(design.T @ design + ridge, design.T @ y)
    fitted = np.concatenate([model.factors(term)["level"] for term in ["intercept", *terms]])
    np.testing.assert_allclose(fitted, exact, atol=1e-4)
    assert model.n_cycles_ < 60


def test_learned_prior_is_the_random_effects_estimate():
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"g": rng.integers(150, size=1200)})
    y = rng.normal(0, 0.6, 150)[X.g] + rng.normal(size=1200)
    ours = CyclicRegressor(categorical=["g"]).fit(X, y).factors("g")["level"]
    oracle = sm.MixedLM(y, np.ones(1200), X.g).fit().random_effects
    np.testing.assert_allclose(ours, [effect.iloc[0] for effect in oracle.values()], atol=0.01)


def test_noise_free_groups_come_out_exact():
    data = datasets.make_groups(2000)
    past, future = data[data.t < 0.5], data[data.t >= 0.5]
    model = CyclicRegressor(terms=[("f1", "f2", "f3")], time="t", basis=[Trend(), Fourier(2 * np.pi / 50)])
    np.testing.assert_allclose(model.fit(past, past.y).predict(future), future.true_mean, atol=1e-9)


def test_a_walk_follows_a_step_and_holds_it():
    rng = np.random.default_rng(4)
    X = pd.DataFrame({"g": rng.choice(list("abcd"), 8000), "t": rng.random(8000)})
    y = (X.g == "a") * np.clip((X.t - 0.5) * 8, 0, 1) + rng.normal(0, 0.5, 8000)
    model = CyclicRegressor(time="t", basis=[Walk()]).fit(X, y)
    probe = pd.DataFrame({"g": list("aaab"), "t": [0.2, 0.9, 50, 50]})
    np.testing.assert_allclose(model.predict(probe), [0, 1, 1, 0], atol=0.12)


def test_a_users_own_basis():
    class Root(Basis):
        def evaluate(self, t):
            return np.sqrt(t)

    X = pd.DataFrame({"g": list("ab") * 50, "t": np.arange(100.0)})
    model = CyclicRegressor(time="t", basis=[Root()], prior=None, fit_intercept=False)
    factors = model.fit(X, 3 + np.where(X.g == "a", 2, -1) * np.sqrt(X.t)).factors("g")
    np.testing.assert_allclose(factors[["level", "root"]], [[3, 2], [3, -1]])
