"""Elasticities and uplift: a data column in the basis, on simulations with known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTERegressor, Term
from cyclic_te.basis import Column

pytestmark = pytest.mark.filterwarnings("error")
ITEMS = 150
Z_90 = 1.645


def shop(mean=-1.5, deviation=0.5, drift=0.0, n=30_000):
    """Sales of items with very different numbers of rows, each item's elasticity, and its change per year."""
    rng = np.random.default_rng(0)
    elasticity, change = rng.normal(mean, deviation, ITEMS), rng.normal(drift, abs(drift) / 2, ITEMS)
    item = np.append(np.arange(ITEMS), rng.choice(ITEMS, n - ITEMS, p=rng.dirichlet(np.full(ITEMS, 0.6))))
    year, discount = rng.uniform(0, 5, n), rng.normal(0, 0.2, n)
    units = rng.poisson(np.exp(rng.normal(2, 0.5, ITEMS)[item] + (elasticity[item] + change[item] * year) * discount))
    log_price = rng.normal(1, 0.3, ITEMS)[item] + discount
    X = pd.DataFrame({"item": pd.Categorical(item), "log_price": log_price, "discount": discount, "year": year})
    return X, units, elasticity, change


def item_model(column, **settings):
    return CyclicRegressor(loss="poisson", terms=[Term("item", basis=[column])], **settings)


def test_elasticities_are_recovered_with_honest_intervals():
    X, y, truth, _ = shop()
    table = item_model(Column("log_price")).fit(X, y).factors("item")
    error = table["log_price"] - truth
    assert error[table["rows"] > 300].abs().mean() < 0.1
    assert (error.abs() < Z_90 * table["log_price_se"]).mean() == pytest.approx(0.9, abs=0.06)


def test_rare_and_new_items_get_the_common_elasticity_and_not_zero():
    X, y, truth, _ = shop()
    model = item_model(Column("discount")).fit(X, y)
    table = model.factors("item")
    rare = table.loc[table["rows"] <= 5, "discount"]
    assert len(rare) > 5
    assert rare.mean() == pytest.approx(truth.mean(), abs=0.15)
    assert rare.std() < truth.std() / 2
    new = model.predict(pd.DataFrame({"item": [ITEMS, ITEMS], "discount": [0.0, 1.0]}))
    assert np.log(new[1] / new[0]) == pytest.approx(truth.mean(), abs=0.1)


def test_equal_elasticities_are_pooled():
    X, y, _, _ = shop(deviation=0.0)
    table = item_model(Column("log_price")).fit(X, y).factors("item")
    np.testing.assert_allclose(table["log_price"], -1.5, atol=0.08)


def test_a_sign_holds_for_every_item_and_helps_where_it_is_true():
    X, y, truth, _ = shop(mean=-0.3, deviation=0.3)
    free, held = (
        item_model(Column("discount", sign=sign)).fit(X, y).factors("item")["discount"] for sign in (None, -1)
    )
    assert free.max() > 0.1
    assert held.max() < 1e-9
    assert np.abs(held - np.minimum(truth, 0)).mean() < np.abs(free - np.minimum(truth, 0)).mean()


def test_a_drifting_elasticity_is_extrapolated():
    X, y, start, change = shop(drift=-0.2)
    table = item_model(Column("discount", drift=True), time="year").fit(X, y).factors("item", at=[7.0])
    error = table["discount"] - (start + 7 * change)
    assert abs(error.mean()) < 0.1
    assert (error.abs() < Z_90 * table["discount_se"]).mean() == pytest.approx(0.9, abs=0.06)


def test_a_drifting_elasticity_never_crosses_its_sign():
    X, y, _, _ = shop(drift=0.2)
    later = X[:ITEMS].assign(year=30.0)
    for sign, rises in ((None, True), (-1, False)):
        model = item_model(Column("discount", drift=True, sign=sign), time="year").fit(X, y)
        ratio = model.predict(later.assign(discount=0.1)) / model.predict(later.assign(discount=0.0))
        assert (ratio > 1 + 1e-9).any() == rises


def trial(n=60_000):
    """A randomised trial: the link-scale score, each segment's effect and each row's."""
    rng = np.random.default_rng(1)
    segment, age, treated = rng.integers(0, 100, n), rng.uniform(-1, 1, n), rng.integers(0, 2, n)
    by_segment = rng.normal(0.5, 0.4, 100)
    effect = by_segment[segment] + 0.3 * age
    X = pd.DataFrame({"segment": pd.Categorical(segment), "age": age, "treated": treated})
    return X, rng.normal(0, 0.5, 100)[segment] + age + treated * effect, by_segment, effect


def total_effect(model, X):
    return (model.explain(X.assign(treated=1)) - model.explain(X.assign(treated=0))).sum(axis=1)


@pytest.mark.parametrize("estimator", [CyclicRegressor, CyclicClassifier])
def test_each_bins_uplift_has_an_honest_interval(estimator):
    X, score, by_segment, _ = trial()
    rng = np.random.default_rng(2)
    y = rng.normal(score) if estimator is CyclicRegressor else rng.random(len(X)) < expit(score)
    table = estimator(terms=[Term("segment", basis=[Column("treated")]), "age"]).fit(X, y).factors("segment")
    error = table["treated"] - by_segment
    assert error.std() < by_segment.std() / 2
    assert (error.abs() < Z_90 * table["treated_se"]).mean() == pytest.approx(0.9, abs=0.07)


def test_in_the_models_basis_the_intercept_holds_the_common_effect():
    X, score, by_segment, effect = trial()
    model = CyclicRegressor(basis=[Column("treated")]).fit(X, np.random.default_rng(3).normal(score))
    assert model.factors("intercept")["treated"].item() == pytest.approx(effect.mean(), abs=0.03)
    assert np.abs(model.factors("segment")["treated"] - (by_segment - by_segment.mean())).mean() < 0.08
    assert np.abs(total_effect(model, X) - effect).mean() < 0.08


def test_trees_recover_the_uplift():
    X, score, _, effect = trial()
    model = GBDTERegressor(basis=[Column("treated")]).fit(X, np.random.default_rng(3).normal(score))
    assert np.abs(total_effect(model, X) - effect).mean() < np.abs(effect - effect.mean()).mean() / 2


def test_a_treatment_with_no_effect_shows_none():
    X, score, _, effect = trial()
    y = np.random.default_rng(4).normal(score - X["treated"] * effect)
    assert total_effect(CyclicRegressor(basis=[Column("treated")]).fit(X, y), X).abs().mean() < 0.02
