"""Times the ways in and out of a model: binning a large table, predicting one row, saving and loading.

    python benchmarks/intake.py [--rows 1000000]

The comparison for one row needs the `peers` extra.
"""

import argparse
import timeit
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from cyclic_te import CyclicRegressor, GBDTERegressor, load
from cyclic_te.data.bins import CategoryBins, NumericBins
from cyclic_te.data.sketch import LevelSketch
from cyclic_te.data.survey import Request
from cyclic_te.data.table import Table
from cyclic_te.engine.intake import Encoding, LocalSource, Schema
from cyclic_te.losses import SquaredError


def best(function, number=1, repeat=5):
    function()
    return min(timeit.repeat(function, number=number, repeat=repeat)) / number


def table(n_rows):
    """Six numeric columns and four categorical ones."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({f"x{i}": random.normal(size=n_rows) for i in range(6)})
    for i, size in enumerate([5, 20, 100, 1000]):
        X[f"c{i}"] = pd.Categorical.from_codes(random.integers(0, size, n_rows), [f"level {j}" for j in range(size)])
    return X, X["x0"].to_numpy() + X["c0"].cat.codes.to_numpy() + random.normal(size=n_rows)


def bin_rows(X, y):
    """What a fit does before it trains: survey the columns, learn their bins, and encode the rows."""
    source = LocalSource(Table(X), y, None, None)
    bins = [
        CategoryBins.learn(name, sketch) if isinstance(sketch, LevelSketch) else NumericBins.learn(name, sketch, 128)
        for name, sketch in source.survey(Request(source.names)).features.items()
    ]
    source.rows(Encoding(Schema(source.names, source.names), bins, SquaredError(), None))


def time_binning(n_rows):
    X, y = table(n_rows)
    text = X.astype({name: str for name in X if name.startswith("c")})
    array = np.random.default_rng(0).normal(size=X.shape)
    for label, data in {"categoricals": X, "text": text, "a C-ordered array": array}.items():
        print(f"binning {n_rows:,} × 10, {label}: {best(partial(bin_rows, data, y)):.3f} s")


def time_one_row():
    X, y = table(20_000)
    models = [CyclicRegressor(), GBDTERegressor(n_estimators=100)]
    if find_spec("lightgbm"):
        from lightgbm import LGBMRegressor

        models.append(LGBMRegressor(verbose=-1))
    for label, frame in {"6 numeric and 4 categorical": X, "6 numeric": X.iloc[:, :6]}.items():
        for model in models:
            seconds = best(partial(model.fit(frame, y).predict, frame[:1]), number=100)
            print(f"one row of {label} columns, {type(model).__name__}: {seconds * 1e6:.0f} µs")


def time_saving(n_levels):
    ids = pd.DataFrame({"id": np.char.add("item ", np.arange(n_levels).astype(str))})
    model = CyclicRegressor().fit(ids, np.random.default_rng(0).normal(size=n_levels))
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        saving, loading = best(partial(model.save, path), repeat=2), best(partial(load, path), repeat=2)
        print(f"{n_levels:,} categories: save {saving:.2f} s, load {loading:.2f} s, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    time_binning(rows)
    time_one_row()
    time_saving(rows)
