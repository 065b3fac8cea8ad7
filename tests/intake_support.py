"""One small table, and the four estimators set up to fit it quickly."""

import numpy as np
import pandas as pd
import pytest

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTEClassifier, GBDTERegressor
from cyclic_te.basis import Trend

ESTIMATORS = [CyclicRegressor, CyclicClassifier, GBDTERegressor, GBDTEClassifier]
every_estimator = pytest.mark.parametrize("kind", ESTIMATORS, ids=lambda kind: kind.__name__)


def sales(n=240, seed=0):
    """Every column matters to the target, so that misreading one changes the predictions."""
    random = np.random.default_rng(seed)
    day = random.integers(0, 120, n)
    X = pd.DataFrame(
        {
            "price": random.integers(4, 60, n) / 4,
            "stock": random.integers(0, 9, n),
            "shop": random.choice(["north", "south", "east", "NA"], n),
            "item": random.choice([3, 14, 159, 2653], n),
            "promo": random.random(n) < 0.4,
            "date": np.datetime64("2024-02-01", "us") + day * np.timedelta64(1, "D"),
        }
    )
    effects = X["shop"].map({"north": 1.5, "south": -1.5, "east": 0.0, "NA": 0.7}).to_numpy(float)
    effects = effects + X["item"].map({3: 1.2, 14: -1.2, 159: 0.6, 2653: -0.4}) + 1.5 * X["promo"]
    y = effects - 0.25 * (X["price"] - 8) + 0.4 * (X["stock"] - 4) + (day - 60) / 40 + random.normal(0, 0.5, n)
    return X, y.to_numpy(copy=True)


def is_classifier(kind):
    return kind in (CyclicClassifier, GBDTEClassifier)


def quick(kind, **parameters):
    defaults = {"time": "date", "categorical": ["item"], "basis": [Trend()]}
    own = {"n_estimators": 12, "min_samples_leaf": 5} if "GBDTE" in kind.__name__ else {"interactions": 0}
    return kind(**defaults | own | parameters)


def target(kind, y):
    return y > 0.5 if is_classifier(kind) else y


def fitted(kind, X, y, sample_weight=None, **parameters):
    return quick(kind, **parameters).fit(X, target(kind, y), sample_weight)


def scores(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def assert_same(actual, expected, tolerance=1e-9):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
