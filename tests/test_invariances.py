"""What must not matter to a model, on generated tables and with the default automatic drift and interactions."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from intake_support import assert_same, every_estimator, is_classifier, sales, scores, target

from cyclic_te import load
from cyclic_te.basis import Trend

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

seeded = settings(max_examples=4, deadline=None, derandomize=True, database=None, phases=["generate"])
TOLERANCE = 1e-6  # sums in another order round differently, and a fit takes many steps


class Case:
    """A table with missing values and a pair that interacts, and later rows to score."""

    def __init__(self, seed, n_rows, basis, counts):
        self.arguments = seed, n_rows, basis, counts
        self.random = np.random.default_rng(seed)
        X, y = sales(n_rows + 40, seed)
        self.y = (y + 2.5 * (X.promo & (X.shop == "east")).to_numpy())[:n_rows]
        X = X.assign(price=X.price.mask(self.random.random(len(X)) < 0.1), date=X.date.dt.day_of_year)
        self.X, self.future = X[:n_rows], X[n_rows:].assign(date=X.date + 30)

    def __repr__(self):
        return f"Case{self.arguments}"

    def fit(self, kind, X=None, rows=slice(None), weight=None):
        *_, basis, counts = self.arguments
        model, y = kind(time="date", categorical=["item"], basis=basis), target(kind, self.y)
        if basis is None:
            model.set_params(time=None, basis="auto")
        if "GBDTE" in kind.__name__:
            model.set_params(learning_rate=0.4, max_depth=3, n_estimators=20, early_stopping=True)
        if counts and not is_classifier(kind):
            model, y = model.set_params(loss="poisson"), np.rint(np.exp(y / 3))
        return model.fit((self.X if X is None else X).iloc[rows], y[rows], weight)

    def assert_unchanged_by(self, kind, change):
        actual = scores(self.fit(kind, change(self.X)), change(self.future))
        assert_same(actual, scores(self.fit(kind), self.future), TOLERANCE)


cases = st.builds(
    Case, st.integers(0, 999), st.sampled_from([400, 60]), st.sampled_from(["auto", [Trend()], None]), st.booleans()
)


@every_estimator
@seeded
@given(case=cases)
def test_row_order(kind, case):
    shuffled = case.fit(kind, rows=case.random.permutation(len(case.X)))
    assert_same(scores(shuffled, case.future), scores(case.fit(kind), case.future), TOLERANCE)


@every_estimator
@seeded
@given(case=cases)
def test_column_order(kind, case):
    case.assert_unchanged_by(kind, lambda X: X.iloc[:, case.random.permutation(X.shape[1])])


@every_estimator
@seeded
@given(case=cases)
def test_column_names(kind, case):
    """Or else a frame and its array would give different models."""
    case.assert_unchanged_by(kind, lambda X: X.rename(columns={"price": "z", "stock": "a", "shop": "b", "promo": "y"}))


@every_estimator
@seeded
@given(case=cases, names=st.lists(st.text(max_size=4), min_size=4, max_size=4, unique=True))
def test_category_names(kind, case, names):
    shops = dict(zip(["south", "north", "east", "NA"], names, strict=True))
    case.assert_unchanged_by(kind, lambda X: X.assign(shop=X.shop.map(shops), item=-X["item"], promo=~X.promo))


@every_estimator
@seeded
@given(case=cases, unit=st.sampled_from([86_400, 1 / 365.25, 1e-6]), origin=st.sampled_from([20_000, -90, 0]))
def test_time_unit_and_origin(kind, case, unit, origin):
    case.assert_unchanged_by(kind, lambda X: X.assign(date=(X.date + origin) * unit))


@every_estimator
@seeded
@given(case=cases)
def test_integer_weights_are_repeats_and_zero_drops_the_row(kind, case):
    weight = case.random.integers(0, 4, len(case.X))
    repeated = case.fit(kind, rows=np.repeat(np.arange(len(case.X)), weight))
    assert_same(scores(case.fit(kind, weight=weight), case.future), scores(repeated, case.future), TOLERANCE)


@every_estimator
@seeded
@given(case=cases)
def test_saving_and_the_rest_of_the_batch(kind, case):
    model = case.fit(kind)
    with TemporaryDirectory() as folder:
        model.save(f"{folder}/model.json")
        loaded = load(f"{folder}/model.json")
    pd.testing.assert_frame_equal(loaded.explain(case.future), model.explain(case.future), check_exact=True)
    alone = [scores(loaded, case.future[row : row + 1])[0] for row in range(10)]
    assert_same(alone, scores(model, case.future)[:10], 1e-12)
