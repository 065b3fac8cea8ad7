"""The cycle, weights, and what happens to missing, special and unseen values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTERegressor, Term, datasets
from cyclic_te.basis import Trend
from cyclic_te.priors import Beta, Gamma, Normal

TERMS = ["item", "department", "store", Term("price", prior=Normal(0.5)), ("department", "store")]


@pytest.fixture(scope="module")
def sales():
    return datasets.make_retail(5000, n_items=15, n_stores=4)


def fixed(**changes):
    return CyclicRegressor(**{"loss": "poisson", "terms": TERMS, "prior": Gamma(4, 4)} | changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"terms": TERMS[::-1]},
        {"aggregate": False},
        {"learning_rate": 0.5},
        {"learning_rate": lambda cycle: min(0.1 * (cycle + 1), 1)},
        {"terms": [*TERMS[:2], Term("store", first=True), *TERMS[3:]]},
        pytest.param({"tol": 0, "max_cycles": 150}, marks=pytest.mark.filterwarnings("ignore:The fit did not")),
    ],
)
def test_fixed_priors_converge_to_one_model(sales, changes):
    one, other = (model.fit(sales, sales.sales).explain(sales) for model in (fixed(), fixed(**changes)))
    np.testing.assert_allclose(other[one.columns], one, atol=1e-5)


def test_the_objective_never_rises_even_on_wild_counts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.integers(12, size=3000).astype(str) for name in "abc"})
    y = rng.poisson(np.exp(sum(rng.normal(0, 3, 12)[X[name].astype(int)] for name in "abc").clip(max=20)))
    model = CyclicRegressor(loss="poisson", prior=Gamma(1, 1), interactions=0).fit(X, y)
    objective = model.history_["objective"].to_numpy()
    assert model.converged_
    assert (np.diff(objective) <= 1e-10 * np.abs(objective[1:])).all()


def test_separated_classes_stay_finite():
    X = pd.DataFrame({"x": np.arange(400.0), "g": list("ab") * 200})
    for prior in ("auto", None):
        model = CyclicClassifier(prior=prior, terms=["g"]).fit(X, X.g == "a")
        assert np.isfinite(model.decision_function(X)).all()
        assert model.score(X, X.g == "a") == 1


def test_a_fit_that_has_not_converged_says_so(sales):
    with pytest.warns(ConvergenceWarning):
        model = fixed(max_cycles=2).fit(sales, sales.sales)
    assert not model.converged_
    assert model.n_cycles_ == 2


@pytest.mark.parametrize("time", [None, "date"])
def test_callbacks_see_each_cycle_and_can_stop(sales, time):
    seen = []
    model = CyclicRegressor(features=["item", "price"], time=time, tol=1e-12)
    model.set_params(callbacks=[seen.append, lambda record: record["cycle"] == 3]).fit(sales, sales.sales)
    assert [record["cycle"] for record in seen] == [1, 2, 3]
    assert model.history_.to_dict("records") == seen


def test_a_callback_that_only_watches_changes_nothing(sales):
    plain = CyclicRegressor(loss="poisson", features=["item", "store", "price"], time="date")
    watched = clone(plain).set_params(callbacks=[lambda record: None])
    np.testing.assert_array_equal(*(model.fit(sales, sales.sales).predict(sales) for model in (plain, watched)))


def test_a_price_that_the_item_nearly_determines_converges_quickly_to_its_true_effect():
    rng, n = np.random.default_rng(0), 40_000
    X, usual = pd.DataFrame({"item": rng.integers(200, size=n)}), rng.normal(0, 0.5, 200)
    X["price"] = np.exp(usual[X.item] + rng.normal(0, 0.08, n))
    y = rng.poisson(np.exp(2 + rng.normal(1.5 * usual, 0.5)[X.item] - 1.5 * np.log(X.price)))
    model = CyclicRegressor(loss="poisson", categorical=["item"], interactions=0).fit(X, y)
    assert np.polyfit(np.log(X.price), model.explain(X).price, 1)[0] == pytest.approx(-1.5, abs=0.1)
    assert model.n_cycles_ <= 8


def test_validation_keeps_the_best_cycle():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": rng.integers(300, size=2000).astype(str)})
    y = rng.normal(0, 0.5, 300)[X.g.astype(int)] + rng.normal(size=2000)
    model = CyclicRegressor(prior=None, learning_rate=0.1).fit(X[:1000], y[:1000], X_val=X[1000:], y_val=y[1000:])
    losses = model.history_["validation_loss"]
    assert np.mean((model.predict(X[1000:]) - y[1000:]) ** 2) / 2 == pytest.approx(losses.min())
    assert (
        losses.min()
        < 0.9 * np.mean((CyclicRegressor(prior=None).fit(X[:1000], y[:1000]).predict(X[1000:]) - y[1000:]) ** 2) / 2
    )


def test_a_first_term_keeps_what_two_terms_could_share():
    X = pd.DataFrame({"a": list("xy") * 100, "b": list("pq") * 100})
    for first, second in ("ab", "ba"):
        model = CyclicRegressor(terms=[second, Term(first, first=True)], prior=None).fit(X, 2.0 * (X.a == "x"))
        assert model.importances_[[first, second]].tolist() == pytest.approx([1, 0], abs=1e-9)


def test_a_new_item_takes_its_departments_factor():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"item": rng.integers(200, size=40_000)})
    X["department"] = X.item % 4
    y = rng.poisson(np.array([1, 3, 9, 27])[X.department] * rng.gamma(25, 1 / 25, 200)[X.item])
    model = CyclicRegressor(loss="poisson", categorical=list(X)).fit(X, y)
    np.testing.assert_allclose(
        model.predict(pd.DataFrame({"item": 999, "department": range(4)})), [1, 3, 9, 27], rtol=0.08
    )


def test_missing_special_and_unseen_values_are_kept_apart():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.choice([*np.arange(20.0), -999, np.nan], 6000), "g": rng.choice(["a", "b", None], 6000)})
    y = X.x.replace(-999, 30).fillna(-10) / 10 + 2 * X.g.isna() + rng.normal(0, 0.1, 6000)
    probe = pd.DataFrame({"x": [0, 19, -999, np.nan], "g": ["a", None, "new", "a"]})
    parts = CyclicRegressor(terms=[Term("x", special=[-999]), "g"]).fit(X, y).explain(probe)
    np.testing.assert_allclose(parts.x - parts.x[0], [0, 1.9, 3, -1], atol=0.03)
    assert parts.g[1] - parts.g[0] == pytest.approx(2, abs=0.03)
    assert parts.g[2] == 0
    neutral = CyclicRegressor(terms=[Term("*", missing="neutral", special=[-999])]).fit(X, y).explain(probe)
    assert neutral.x[3] == neutral.g[1] == 0


def test_interactions_store_the_cells_that_occur_and_fall_back_elsewhere():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(3000, size=(40, 3)).astype(str), columns=list("abc")).sample(
        2000, replace=True, random_state=0
    )
    y = rng.normal(size=40)[X.index] + rng.normal(0, 0.1, 2000)
    model = CyclicRegressor(terms=["a", ("a", "b", "c")]).fit(X, y)
    assert len(model.factors(("c", "b", "a"))) == 40
    assert model.model_.factors[1].cells.size == 41
    parts = model.explain(X.assign(b=X.b.to_numpy()[::-1])[X.b.to_numpy() != X.b.to_numpy()[::-1]])
    assert not parts["a × b × c"].any()


@pytest.mark.parametrize("smoother", ["auto", None])
def test_background_subtraction_recovers_the_signal(smoother):
    rng = np.random.default_rng(0)

    def events(n, mean):
        x = rng.integers(12, size=n)
        return pd.DataFrame({"x": x, "y": rng.poisson(mean(x))})

    def signal(x):
        return 2 + 4 * np.exp(-(((x - 5) / 2.5) ** 2))

    data = pd.concat([events(20_000, signal), events(20_000, lambda x: 1.0 + x), events(40_000, lambda x: 1.0 + x)])
    weight, grid = np.repeat([1, -0.5], 40_000), pd.DataFrame({"x": range(12)})
    model = CyclicRegressor(loss="poisson", terms=[Term("x", smoother=smoother)])
    np.testing.assert_allclose(model.fit(data[["x"]], data.y, weight).predict(grid), signal(grid.x), rtol=0.2)
    subtracted = model.factors("x").level_se.mean()
    assert subtracted > 1.5 * model.fit(data[["x"]][:20_000], data.y[:20_000]).factors("x").level_se.mean()


def test_a_bin_with_no_valid_posterior_keeps_its_prior():
    X, y, weight = pd.DataFrame({"g": list("aaabbcc")}), [3, 4, 5, 1, 9, 2, 2], [1, 1, 1, 1, -0.5, 1, -2]
    model = CyclicRegressor(loss="poisson", prior=Gamma(2, 1), fit_intercept=False).fit(X, y, weight)
    np.testing.assert_allclose(model.factors("g")["factor"], [14 / 4, 2, 2], rtol=1e-6)


def test_half_life_is_a_sample_weight(sales):
    weight = 0.5 ** ((sales.date.max() - sales.date).dt.days / 200)
    by_life = fixed(terms=["item"], time="date", basis=[], half_life="200D").fit(sales, sales.sales)
    np.testing.assert_allclose(
        by_life.predict(sales), fixed(terms=["item"]).fit(sales, sales.sales, weight).predict(sales)
    )


@pytest.mark.parametrize("kind", [CyclicRegressor, GBDTERegressor])
def test_a_prior_prediction_is_corrected_only_where_it_is_wrong(sales, kind):
    wrong = sales.store == sales.store.iloc[0]
    X = sales.assign(earlier=sales.true_mean * np.where(wrong, 2, 1))
    model = kind(loss="poisson", features=["item", "store"], prior_prediction="earlier").fit(X, X.sales)
    assert np.mean(np.abs(np.log(model.predict(X) / X.true_mean))) < 0.03
    np.testing.assert_allclose(model.explain(X)["offset"], np.log(X.earlier))


def test_a_term_without_drift_falls_back_to_its_static_factor():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {"still": rng.integers(30, size=20_000), "moving": rng.integers(30, size=20_000), "t": rng.random(20_000)}
    )
    y = rng.normal(size=30)[X.still] + rng.normal(size=30)[X.moving] * X.t + rng.normal(size=20_000)
    model = CyclicRegressor(categorical=["still", "moving"], time="t", basis=[Trend()]).fit(X, y)
    assert model.factors("still").trend.abs().max() < 0.08 < 0.6 < model.factors("moving").trend.std()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CyclicRegressor(prior=Gamma(1, 1)), "needs the log link"),
        (CyclicRegressor(loss="poisson", prior=Beta(1, 1)), "needs the logit link"),
        (CyclicRegressor(prior=Normal(0)), "positive"),
        (CyclicRegressor(terms=["item", Term("item")]), "twice"),
        (CyclicRegressor(terms=["itme"]), "Did you mean 'item'"),
        (CyclicRegressor(basis=[Trend()]), "time="),
        (CyclicRegressor(learning_rate=lambda cycle: 2), "learning_rate"),
    ],
)
def test_bad_settings_are_refused(sales, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(sales[["item", "price"]], sales.sales)
