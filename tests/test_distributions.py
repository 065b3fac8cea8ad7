"""Predictive distributions, against SciPy and against simulations with known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cyclic_te import CyclicRegressor, GBDTERegressor, load
from cyclic_te.distributions.families import Amounts, Counts, Errors

pytestmark = pytest.mark.filterwarnings("error")
MODELS = [CyclicRegressor, GBDTERegressor]
LEVELS = np.array([0.001, 0.1, 0.5, 0.9, 0.999])
N = 20_000


def inside(y, low, high):
    return (low <= y) & (y <= high)


def coverage(model, X, y, level=0.8):
    return inside(y, *model.predict_quantiles(X, [0.5 - level / 2, 0.5 + level / 2]).T)


@pytest.fixture(scope="module")
def table():
    """Twice N rows, their means and their groups' dispersions."""
    rng = np.random.default_rng(0)
    group, x = rng.integers(0, 4, 2 * N), rng.uniform(-1, 1, 2 * N)
    X = pd.DataFrame({"group": pd.Categorical(group), "x": x})
    return X, np.exp(2 + x + 0.2 * group), np.array([0.05, 0.15, 0.4, 1.0])[group]


def test_count_quantiles_are_scipys_from_tiny_means_to_huge_ones():
    rng = np.random.default_rng(0)
    mean = 10 ** rng.uniform(-4, 7, 4000)
    excess = mean**2 * 10 ** rng.uniform(-9, 1.3, 4000)
    expected = Counts().frozen(mean, excess).ppf(LEVELS[:, None])
    np.testing.assert_array_equal(Counts().quantiles(mean, excess, LEVELS), expected)


@pytest.mark.parametrize("family", [Counts(), Amounts(2.0), Amounts(1.5), Amounts(1.1)], ids=repr)
def test_a_familys_formulas_match_its_samples(family):
    mean, excess = np.array([0.2, 3.0, 40.5, 5e6]), np.array([0.3, 4.0, 30.0, 1e11])
    distribution = family.frozen(mean, excess)
    draws = distribution.rvs((100_000, 4), random_state=0)
    np.testing.assert_allclose(distribution.mean(), mean)
    np.testing.assert_allclose(distribution.var(), excess + family.least_variance(mean), rtol=1e-4)
    np.testing.assert_allclose(draws.var(axis=0), distribution.var(), rtol=0.08)
    np.testing.assert_allclose(np.abs(draws - mean).mean(axis=0), family.mean_error(mean, excess), rtol=0.02)
    np.testing.assert_allclose((draws == 0).mean(axis=0), family.zero_share(mean, excess), atol=0.005)
    np.testing.assert_allclose(distribution.cdf(0), family.zero_share(mean, excess), atol=1e-9)
    np.testing.assert_allclose(distribution.sf(0) + distribution.cdf(0), 1)
    np.testing.assert_allclose(distribution.ppf(LEVELS[:, None]), family.quantiles(mean, excess, LEVELS), rtol=1e-7)


def test_the_mass_at_zero_and_the_density_add_up_to_one():
    distribution = Amounts(1.5).frozen(np.array([3.0]), np.array([12.0]))
    grid = np.linspace(1e-9, 100, 200_001)
    assert distribution.pdf(0)[0] == pytest.approx(np.exp(-1.5))
    assert distribution.pdf(0)[0] + np.trapezoid(distribution.pdf(grid), grid) == pytest.approx(1, abs=1e-4)


def test_the_default_error_shape_is_normal():
    quantiles = Errors().quantiles(np.array([1.0]), np.array([4.0]), LEVELS)
    np.testing.assert_allclose(quantiles[:, 0], stats.norm(1, 2).ppf(LEVELS), rtol=1e-3)


TRUTHS = {
    "negative_binomial": lambda mean, alpha: stats.nbinom(1 / alpha, 1 / (1 + alpha * mean)),
    "poisson": lambda mean, alpha: stats.nbinom(1 / alpha, 1 / (1 + alpha * mean)),
    "gamma": lambda mean, alpha: stats.gamma(1 / alpha, scale=mean * alpha),
    "squared_error": lambda mean, alpha: stats.norm(np.log(mean), 2 * alpha),
    "absolute_error": lambda mean, alpha: stats.t(5, np.log(mean), 2 * alpha),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("loss", TRUTHS)
def test_each_groups_width_and_coverage_are_recovered(table, model, loss):
    X, mean, alpha = table
    truth = TRUTHS[loss](mean, alpha)
    y = truth.rvs(random_state=1)
    dispersion = "auto" if loss in ("negative_binomial", "gamma") else "per_row"
    fitted = model(loss=loss, dispersion=dispersion).fit(X[:N], y[:N])
    distribution = fitted.predict_distribution(X)
    gaps = pd.DataFrame(
        {
            "coverage": coverage(fitted, X, y) * 1.0 - inside(y, *truth.interval(0.8)),
            "width": np.log(distribution.std() / truth.std()),
        }
    )
    gaps = gaps[N:].groupby(X["group"][N:], observed=True).mean().abs().max()
    assert gaps["coverage"] < 0.04
    assert gaps["width"] < 0.15
    np.testing.assert_allclose(distribution.ppf(LEVELS[:, None]).T, fitted.predict_quantiles(X, LEVELS), atol=1e-9)
    centre = distribution.median() if loss == "absolute_error" else distribution.mean()
    np.testing.assert_allclose(centre, fitted.predict(X), rtol=1e-7)


def test_tweedie_matches_a_compound_poisson_sum(table):
    X, mean, alpha = table
    rng = np.random.default_rng(2)
    events = np.sqrt(mean) / (20 * alpha)
    y = rng.gamma(rng.poisson(events), mean / events)
    model = CyclicRegressor(loss="tweedie").fit(X[:N], y[:N])
    high = model.predict_quantiles(X, 0.95)[:, 0]
    gaps = pd.DataFrame({"zeros": model.predict_distribution(X).cdf(0) - (y == 0), "above": (y > high) - 0.05})
    assert gaps[N:].groupby(X["group"][N:], observed=True).mean().abs().max(axis=None) < 0.025


@pytest.mark.parametrize(
    "truth",
    [
        lambda mean: stats.poisson(mean),
        lambda mean: stats.nbinom(2, 2 / (2 + mean)),
        lambda mean: stats.nbinom(mean / 9, 0.1),
        lambda mean: stats.gamma(3, scale=mean / 3),
        lambda mean: stats.gamma(400, scale=mean / 400),
    ],
    ids=["poisson", "quadratic", "linear", "fractions", "narrow fractions"],
)
def test_the_poisson_default_follows_the_targets_variance(table, truth):
    X, mean, _ = table
    y = truth(mean).rvs(random_state=3)
    model = CyclicRegressor(loss="poisson").fit(X[:N], y[:N])
    gaps = coverage(model, X, y) * 1.0 - inside(y, *truth(mean).interval(0.8))
    assert pd.Series(gaps[N:]).groupby(pd.qcut(mean[N:], 4), observed=True).mean().abs().max() < 0.04


def test_rare_claims_keep_their_overdispersion(table):
    X, mean, _ = table
    X = X.assign(years=np.random.default_rng(4).choice([0, 0.5, 1], len(X)))
    expected = np.maximum(X["years"].to_numpy() * mean / 40, 1e-12)
    y = stats.nbinom(1, 1 / (1 + expected)).rvs(random_state=4)
    model = CyclicRegressor(loss="poisson", exposure="years").fit(X, y)
    assert stats.poisson(expected).sf(2).sum() < (y > 2).sum() / 2
    assert model.predict_distribution(X).sf(2).sum() == pytest.approx((y > 2).sum(), rel=0.15)
    assert not model.predict_quantiles(X[X["years"] == 0], LEVELS).any()


@pytest.mark.parametrize("noise", [stats.t(3), stats.lognorm(0.6), stats.laplace()], ids=["t", "skewed", "laplace"])
def test_tails_and_skew_are_learned(table, noise):
    X, mean, _ = table
    y, levels = np.log(mean) + noise.rvs(len(X), random_state=5), np.array([0.01, 0.1, 0.5, 0.9, 0.99])
    below = (y[N:, None] < CyclicRegressor().fit(X[:N], y[:N]).predict_quantiles(X[N:], levels)).mean(axis=0)
    assert (np.abs(below - levels) < [0.005, 0.02, 0.02, 0.02, 0.005]).all()


def test_a_quantile_model_keeps_its_own_quantile(table):
    X, mean, _ = table
    y = stats.gamma(1, scale=mean).rvs(random_state=6)
    model = CyclicRegressor(loss="quantile", quantile=0.8, link="log").fit(X[:N], y[:N])
    quantiles = model.predict_quantiles(X[N:], [0.001, 0.3, 0.8])
    np.testing.assert_allclose(quantiles[:, 2], model.predict(X[N:]))
    assert quantiles.min() >= 0
    assert (y[N:] < quantiles[:, 1]).mean() == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [(CyclicRegressor(), 0.04), (GBDTERegressor(), 0.04), (GBDTERegressor(n_estimators=100), 0.07)],
    ids=["by degrees of freedom", "by a holdout", "roughly, by the gains"],
)
def test_fitted_noise_does_not_narrow_the_intervals(model, tolerance):
    """Over four tables: a holdout of 450 rows leaves each one's coverage uncertain by about 2 points."""
    covered = []
    for rng in map(np.random.default_rng, range(7, 11)):
        X = pd.DataFrame(rng.normal(size=(N, 6))).add_prefix("x")
        item = rng.integers(0, 700 if isinstance(model, CyclicRegressor) else 10, N)
        y = 2 * rng.normal(size=700)[item] + X["x0"].to_numpy() + rng.normal(size=N)
        X["item"] = pd.Categorical(item)
        covered.append(coverage(model.fit(X[:3000], y[:3000]), X, y))
    training, new = (part.mean() for part in np.hsplit(np.array(covered), [3000]))
    assert training > new + 0.03  # so there is fitted noise to allow for
    assert new == pytest.approx(0.8, abs=tolerance)


def test_a_new_category_is_as_uncertain_as_the_categories_differ():
    rng = np.random.default_rng(8)
    item = rng.integers(0, 300, N)
    model = CyclicRegressor().fit(pd.DataFrame({"item": item.astype(str)}), rng.normal(3 * rng.normal(size=300)[item]))
    deviations = model.predict_distribution(pd.DataFrame({"item": ["0", "new"]})).std()
    np.testing.assert_allclose(deviations, [1, np.hypot(1, 3)], rtol=0.1)


def test_intervals_widen_with_the_lead_and_hold_on_the_future():
    """Each item's level is a random walk, whose future steps no model can know."""
    rng = np.random.default_rng(9)
    day, item = np.divmod(np.arange(125 * 200), 200)
    y = rng.normal(0, 0.3, (125, 200)).cumsum(axis=0)[day, item] + rng.normal(0, 0.5, len(day))
    X, past = pd.DataFrame({"day": day, "item": pd.Categorical(item)}), day < 100
    model = CyclicRegressor(time="day").fit(X[past], y[past])
    widths = model.predict_distribution(X).std()
    assert widths[day == 124].mean() > 1.2 * widths[day == 100].mean()
    # The backtests that set the width had less to learn from than the model, so it errs on the wide side.
    assert 0.78 < coverage(model, X[~past], y[~past]).mean() < 0.9


@pytest.mark.parametrize("loss", ["squared_error", "negative_binomial"])
def test_weights_count_as_repeats(table, loss):
    X, mean, alpha = (part[:2000] for part in table)
    y, weight = TRUTHS[loss](mean, alpha).rvs(random_state=10), np.random.default_rng(10).integers(0, 4, 2000)
    rows = np.repeat(np.arange(2000), weight)
    weighted = CyclicRegressor(loss=loss).fit(X, y, weight).predict_distribution(X)
    repeated = CyclicRegressor(loss=loss).fit(X.iloc[rows], y[rows]).predict_distribution(X)
    np.testing.assert_allclose(weighted.std(), repeated.std(), rtol=1e-5)


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_quantiles_follow_the_targets_unit(table, loss, unit):
    X, mean, alpha = (part[:2000] for part in table)
    y = TRUTHS["gamma"](mean, alpha).rvs(random_state=11)
    plain, scaled = (CyclicRegressor(loss=loss).fit(X, k * y).predict_quantiles(X, LEVELS) / k for k in (1, unit))
    np.testing.assert_allclose(scaled, plain, rtol=0.03, atol=0.03 * y.std())


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma", "tweedie", "absolute_error"])
@pytest.mark.parametrize("y", [[2.5], [3.0] * 40, [1.5, 4.0] * 20], ids=["one row", "constant", "no noise"])
def test_degenerate_tables_give_finite_quantiles(model, loss, y):
    X = np.array(y)[:, None]
    fitted = model(loss=loss, dispersion="per_row").fit(X, y)
    quantiles = fitted.predict_quantiles(X, LEVELS)
    assert np.isfinite(quantiles).all()
    assert np.isfinite(fitted.predict_distribution(X).mean()).all()
    np.testing.assert_allclose(quantiles[:, 2], y, rtol=0.05)


@pytest.fixture(scope="module")
def fitted(table):
    X, mean, alpha = (part[:3000] for part in table)
    y = TRUTHS["gamma"](mean, alpha).rvs(random_state=12)
    return CyclicRegressor(loss="gamma").fit(X, y), X, y


def test_levels_come_back_in_the_order_given_and_never_cross(fitted):
    model, X, _ = fitted
    levels = np.array([0.9, 0.5, 0.1, np.nextafter(0.5, 1), 0.5])
    quantiles = model.predict_quantiles(X, levels)
    np.testing.assert_allclose(quantiles[:, [2]], model.predict_quantiles(X, 0.1))
    assert (np.diff(quantiles[:, np.argsort(levels)], axis=1) >= 0).all()
    assert model.predict_quantiles(X[:0], levels).shape == (0, 5)


@pytest.mark.parametrize("levels", [[], [0.0], [0.5, 1.0], [10, 90], [np.nan], "0.5", [[0.5]], None])
def test_bad_levels_are_explained(fitted, levels):
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        fitted[0].predict_quantiles(fitted[1], levels)


def test_widths_survive_an_update_with_a_new_category(table):
    X, mean, alpha = (part[:6000] for part in table)
    X, y = X.astype({"group": str}), TRUTHS["gamma"](mean, alpha).rvs(random_state=13)
    known = (X["group"] != "2").to_numpy()
    model = CyclicRegressor(loss="gamma").fit(X[known], y[known]).update(X[~known], y[~known])
    distribution = model.predict_distribution(X)
    relative = distribution.var() / distribution.mean() ** 2
    np.testing.assert_allclose(relative[known], alpha[known], rtol=0.25)
    assert alpha.min() < relative[~known].mean() < alpha.max()


def test_subtracted_background_leaves_the_signals_widths(table):
    X, mean, alpha = (part[:N] for part in table)
    signal = np.random.default_rng(14).normal(np.log(mean), alpha)
    background, side_band = np.random.default_rng(15).normal(np.log(mean), 2 * alpha, (2, N))
    model = CyclicRegressor(dispersion="per_row")
    model.fit(pd.concat([X] * 3), np.concatenate([signal, background, side_band]), np.repeat([1, 0.3, -0.3], N))
    assert np.abs(np.log(model.predict_distribution(X).std() / alpha)).mean() < 0.1


def test_widths_survive_a_file(fitted, tmp_path):
    model, X, _ = fitted
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict_quantiles(X, LEVELS), model.predict_quantiles(X, LEVELS))


@pytest.mark.filterwarnings("default")
def test_dask_learns_the_same_widths_and_predicts_lazily(fitted):
    dd, cluster = pytest.importorskip("dask.dataframe"), pytest.importorskip("cyclic_te.engine.cluster")
    model, X, y = fitted
    lazy = dd.from_pandas(X.assign(y=y), npartitions=3)
    with cluster.local_client(2, processes=False, protocol="tcp"):
        remote = CyclicRegressor(loss="gamma").fit(lazy[list(X)], lazy["y"])
    quantiles = remote.predict_quantiles(lazy, [0.1, 0.9])
    assert list(quantiles.columns) == [0.1, 0.9]
    np.testing.assert_allclose(quantiles.compute(), model.predict_quantiles(X, [0.1, 0.9]), rtol=1e-6)
    with pytest.raises(TypeError, match="predict_quantiles"):
        model.predict_distribution(lazy)
