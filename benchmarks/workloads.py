"""The tables that the speed benchmarks time."""

import numpy as np
import pandas as pd
from scipy.special import expit

from cyclic_te import datasets

CATEGORIES = ["item", "store", "department", "weekday"]


def retail(n_rows, n_items=5000):
    """Counts, with four categories, six continuous features and a date, in random order."""
    table = datasets.make_retail(n_rows, n_items=n_items, n_stores=50, n_departments=20).sample(frac=1, random_state=0)
    rng = np.random.default_rng(0)
    X = table[[*CATEGORIES, "price", "date"]].reset_index(drop=True).astype({"weekday": "category"})
    X["temperature"], X["rival_price"] = rng.normal(size=n_rows), rng.lognormal(0, 0.3, n_rows)
    X["shelf"], X["advertising"], X["noise"] = rng.random(n_rows), rng.exponential(size=n_rows), rng.random(n_rows)
    effect = 0.2 * np.sin(X.temperature) + 0.3 * np.log(X.rival_price) + 0.2 * X.shelf + 0.2 * np.log1p(X.advertising)
    return X, rng.poisson(table.true_mean.to_numpy() * np.exp(effect - effect.mean()).to_numpy())


def binary(n_rows, n_features=20):
    """Continuous features, several of whose effects drift and interact."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_features, n_rows)).T).add_prefix("x").assign(t=rng.random(n_rows))
    score = X.x0 * (1 - 2 * X.t) + np.sin(2 * X.x1) + X.x2 * X.x3 * X.t + (X.x4 > 0) * X.t + 0.3 * (X.x5 + X.x6 - X.x7)
    return X, (rng.random(n_rows) < expit(score)).to_numpy(int)
