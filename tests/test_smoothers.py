"""Smoothers, credible bands and monotonic constraints, on curves that are known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTERegressor, Term
from cyclic_te.basis import Fourier, Trend
from cyclic_te.smoothers import (
    GroupBy,
    Linear,
    Monotonic,
    Neighbours,
    Periodic,
    PiecewiseLinear,
    Polynomial,
    Smoother,
    Spline,
)

GRID = pd.DataFrame({"x": np.arange(40) / 40})


class Bump(Smoother):
    def functions(self, x, weight):
        return np.exp(-(((x - 0.5) / 0.1) ** 2))


def sample(curve, seed, n=1500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.choice(GRID.x, n)})
    return X, curve(X.x) + rng.normal(size=n)


@pytest.mark.parametrize(
    ("smoother", "curve"),
    [
        (Spline(), lambda x: np.sin(7 * x**2)),
        (Polynomial(), lambda x: 12 * (x - 0.5) ** 3 - x),
        (Polynomial(2), lambda x: 6 * (x - 0.4) ** 2),
        (Linear(), lambda x: 2 * x),
        (PiecewiseLinear([0.3]), lambda x: 3 * np.abs(x - 0.3)),
        (PiecewiseLinear(), lambda x: 3 * np.abs(x - 0.3)),
        (Periodic(order=1), lambda x: np.sin(2 * np.pi * x + 1)),
        (Periodic(1.0), lambda x: np.exp(np.cos(2 * np.pi * x))),
        (Monotonic(1), lambda x: np.tanh(10 * (x - 0.5))),
        (Monotonic(), lambda x: -np.tanh(10 * (x - 0.5))),
        (Neighbours(), lambda x: np.cumsum(np.random.default_rng(9).normal(0, 0.1, 40))[np.rint(40 * x).astype(int)]),
        (Bump(), lambda x: np.exp(-(((x - 0.5) / 0.1) ** 2))),
    ],
)
def test_each_smoother_recovers_its_own_shape(smoother, curve):
    def error(term):
        fits = (CyclicRegressor(terms=[term]).fit(*sample(curve, seed)) for seed in range(3))
        return np.mean([(fit.predict(GRID) - curve(GRID.x)) ** 2 for fit in fits])

    assert error(Term("x", smoother=smoother)) < 0.6 * error(Term("x", smoother=None, prior=None))


def test_shrinkage_beats_raw_estimates_for_unordered_categories():
    rng = np.random.default_rng(0)
    effects, X = rng.normal(0, 0.3, 300), pd.DataFrame({"g": rng.integers(300, size=1500)})
    y = effects[X.g] + rng.normal(size=1500)
    shrunk, raw = (CyclicRegressor(categorical=["g"], prior=prior).fit(X, y).predict(X) for prior in ("auto", None))
    assert np.mean((shrunk - effects[X.g]) ** 2) < 0.45 * np.mean((raw - effects[X.g]) ** 2)


def test_a_weak_slope_is_not_shrunk_twice():
    X, y = sample(lambda x: 0.35 * x, 0, n=60_000)
    assert np.polyfit(GRID.x, CyclicRegressor().fit(X, y).predict(GRID), 1)[0] == pytest.approx(0.35, abs=0.04)


@pytest.mark.parametrize("curve", [lambda x: np.sin(6 * x), lambda x: np.exp(-(((x - 0.4) / 0.15) ** 2))])
def test_credible_bands_cover(curve):
    covered = []
    for seed in range(60):
        factors = CyclicRegressor().fit(*sample(curve, seed)).factors("x")
        truth = curve(GRID.x) - np.average(curve(GRID.x), weights=factors.rows)
        covered.append(np.abs(factors.level - truth) < 1.645 * factors.level_se)
    assert 0.85 <= np.mean(covered) <= 0.95


def test_time_weights_are_smoothed_too():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.choice(GRID.x, 4000), "t": rng.random(4000)})
    y = np.sin(5 * X.x) * X.t + rng.normal(0, 0.5, 4000)

    def error(term):
        model = CyclicRegressor(terms=[term], time="t", basis=[Trend()]).fit(X, y)
        return np.mean((model.predict(GRID.assign(t=2.0)) - 2 * np.sin(5 * GRID.x)) ** 2)

    assert error(Term("x")) < 0.3 * error(Term("x", smoother=None))


def test_group_by_smooths_each_groups_curve():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": rng.choice(list("abc"), 3000), "x": rng.choice(GRID.x[::2], 3000)})
    truth = X.g.map({"a": -2, "b": 0.5, "c": 3}) * X.x
    y = truth + rng.normal(size=3000)
    terms = Term(("x", "g"), smoother=GroupBy(Linear(), along="x")), Term(("x", "g"), smoother=None)
    smooth, rough = (CyclicRegressor(terms=[term]).fit(X, y).predict(X) for term in terms)
    assert np.mean((smooth - truth) ** 2) < 0.3 * np.mean((rough - truth) ** 2)


def test_ordered_categories_borrow_from_their_neighbours():
    rng, order = np.random.default_rng(0), ["low", "fair", "rare", "good", "high"]
    X = pd.DataFrame({"grade": rng.choice(["low", "fair", "good", "high"], 2000)})
    y = X.grade.map(order.index) ** 2 + rng.normal(size=2000)
    model = CyclicRegressor(terms=[Term("grade", bins=order)]).fit(X, y)
    assert model.predict(pd.DataFrame({"grade": ["rare"]})) == pytest.approx(5, abs=0.2)


@pytest.fixture
def turning():
    """The effect of x rises at first, but is bumpy and fades so fast that it would turn round after training."""
    rng, n = np.random.default_rng(0), 4000
    X = pd.DataFrame({"x": rng.random(n), "z": rng.random(n), "g": rng.choice(list("abc"), n), "t": rng.random(n)})
    y = (3 * X.x + 0.5 * np.sin(15 * X.x)) * (1.1 - X.t) * (1 + (X.g == "a")) + X.x * X.z + rng.normal(0, 0.3, n)
    return X, y


@pytest.mark.parametrize(
    "model",
    [
        CyclicRegressor(terms=[Term("x", smoother=Monotonic()), "g"], basis=[Trend()]),
        CyclicRegressor(monotonic={"x": 1}),
        CyclicRegressor(monotonic={"x": 1}, basis=[Trend(), Fourier(0.4)], terms=["*", ("x", "g")]),
        CyclicRegressor(monotonic={"x": 1, "z": 1}, basis=[], terms=["*", ("z", "x")]),
        GBDTERegressor(monotonic={"x": 1}, basis=[Trend()], n_estimators=30),
        GBDTERegressor(monotonic={"x": 1}, n_estimators=30),
    ],
)
def test_monotonic_at_every_time(turning, model):
    X, y = turning
    model.set_params(time="t").fit(X, y)
    probe = pd.MultiIndex.from_product([[-1, 0, 0.33, 1, 1.7, 40], list("abq"), [0.1, 0.8], GRID.x], names=list("tgzx"))
    probe = probe.to_frame(index=False)
    steps = np.diff(model.predict(probe).reshape(-1, len(GRID)), axis=1)
    assert steps.min() > -1e-12
    free = clone(model).set_params(monotonic=None, terms=None) if hasattr(model, "terms") else clone(model)
    assert model.score(X, y) > 0.85 * free.set_params(monotonic=None).fit(X, y).score(X, y)
    np.testing.assert_allclose(model.explain(probe).sum(axis=1), model.predict(probe), atol=1e-10)


def test_a_falling_constraint_flattens_a_rising_effect():
    X, y = sample(lambda x: 4 * x - 2, 0)
    assert np.ptp(CyclicClassifier(monotonic={"x": -1}).fit(X, y > 0).decision_function(GRID)) < 1e-6


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (Term("g", smoother=Spline()), "numeric or ordered"),
        (Term(("g", "x"), smoother=GroupBy(along="z")), "not in the term"),
        (Term("x", smoother="spline"), "smoother must be"),
        (Term("x", smoother=Monotonic(2)), "direction"),
    ],
)
def test_unfit_smoothers_are_refused(turning, term, message):
    with pytest.raises(ValueError, match=message):
        CyclicRegressor(terms=[term]).fit(*turning)
