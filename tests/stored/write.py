"""Writes the stored model files of the current format version, with rows to score and their expected scores.

    python tests/stored/write.py

Run it when the format version rises. The folders of released versions stay as they are: users hold such files.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTEClassifier, GBDTERegressor, Term, smoothers
from cyclic_te.basis import Column, Fourier, Trend, Walk
from cyclic_te.persistence import FORMAT_VERSION
from cyclic_te.priors import Beta, Gamma, Normal


def table(n, first_day, days, seed):
    """Two shops drift apart, plainly enough for the backtests to find it."""
    random = np.random.default_rng(seed)
    day = first_day + random.integers(0, days, n)
    X = pd.DataFrame({name: random.integers(0, 8, n) for name in "abcd"})
    X["shop"] = random.choice(["north", "south", "NA"], n)
    X["price"] = np.where(random.random(n) < 0.1, np.nan, random.integers(4, 40, n) / 4)
    X["size"] = random.integers(1, 4, n)
    X["date"] = np.datetime_as_string(np.datetime64("2024-01-01") + day)
    slope = X["shop"].map({"north": 1.5, "south": -1.5, "NA": 0.0}).to_numpy(float)
    score = (slope + 0.5) * day / 60 + 0.1 * X["a"] - 0.1 * X["price"].fillna(2) + 0.5 * ((X["b"] > 3) & (slope > 0))
    return X, score.to_numpy(), random


def models():
    """Between them, they hold every class that a file can."""
    X, score, random = table(3000, 0, 60, seed=0)
    real, counts = score + random.normal(0, 0.3, len(X)), random.poisson(np.exp(score))
    amounts, labels = random.gamma(1 + X["a"], np.exp(score) / (1 + X["a"])), np.where(real > 0.3, "yes", "no")
    smoothed = [
        Term("a", smoother=smoothers.Monotonic(1, smoothers.Linear())),
        Term("b", smoother=smoothers.Polynomial(2), prior=Normal(0.5)),
        Term("c", smoother=smoothers.Periodic(8, 1), special=[0]),
        Term("d", smoother=smoothers.PiecewiseLinear([3.0]), bins=[2, 4, np.inf]),
        Term("price", smoother=smoothers.Spline(4), missing="neutral"),
        Term("shop", bins=["south", "NA", "north"], smoother=smoothers.Neighbours(), basis=[Walk(2)]),
        Term(("shop", "b"), smoother=smoothers.GroupBy(smoothers.Linear())),
    ]
    shared = {"time": "date", "max_bins": 6, "features": ["a", "b", "shop", "price"]}
    static, trees = {**shared, "basis": []}, {"n_estimators": 6, "max_depth": 2, "learning_rate": 0.5}
    seasons = [Trend(), Fourier("7D"), Column("size")]
    cases = {
        "cyclic_automatic": (CyclicRegressor(**shared), real),
        "cyclic_smoothers": (CyclicRegressor(terms=smoothed, **static), real),
        "cyclic_counts": (CyclicRegressor(loss="poisson", prior=Gamma(2, 2), exposure="size", **static), counts),
        "cyclic_amounts": (CyclicRegressor(loss="gamma", terms=["a", "shop"], basis=seasons, **shared), amounts),
        "cyclic_labels": (CyclicClassifier(prior=Beta(2, 2), terms=[("shop", "a")], categorical="a", **static), labels),
        "gbdte_automatic": (GBDTERegressor(**shared, **trees), real),
        "gbdte_counts": (GBDTERegressor(loss="negative_binomial", basis=seasons, **shared, **trees), counts),
        "gbdte_quantile": (GBDTERegressor(loss="quantile", quantile=0.8, **static, **trees), real),
        "gbdte_labels": (GBDTEClassifier(basis=[Trend()], monotonic={"a": 1}, **shared, **trees), labels),
    }
    return {name: estimator.fit(X, y) for name, (estimator, y) in cases.items()}


def main():
    folder = Path(__file__).parent / f"v{FORMAT_VERSION}"
    fitted = models()
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "models").mkdir(parents=True)
    X, _, _ = table(12, 40, 40, seed=1)
    X.loc[0, "shop"] = "unseen"
    expected = {}
    for name, model in fitted.items():
        model.save(folder / "models" / f"{name}.json")
        expected[name] = {"predict": model.predict(X).tolist(), "explain": model.explain(X).to_dict("list")}
    rows = X.astype(object).where(X.notna(), None).to_dict("list")
    (folder / "expected.json").write_text(json.dumps({"rows": rows, "models": expected}) + "\n")


if __name__ == "__main__":
    main()
