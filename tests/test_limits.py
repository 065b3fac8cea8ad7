"""Sizes past a limit are refused before the memory for them is taken."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from intake_support import every_estimator, fitted, sales

from cyclic_te import Binner, CyclicRegressor, GBDTERegressor, Term, limits
from cyclic_te.basis import Column, Fourier, Walk

X, Y = sales()


def assert_refused_cheaply(fit, message, megabytes=20):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            fit()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < megabytes * 1e6


@pytest.fixture(scope="module", autouse=True)
def _kernels_are_loaded():
    for kind in (CyclicRegressor, GBDTERegressor):
        fitted(kind, X, Y)


@every_estimator
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_bins": 10**9}, "max_bins must be a whole number from 2 to 65000"),
        ({"basis": [Fourier("7D", order=10**7)]}, "basis size.*above the limit of 128"),
        ({"basis": [Walk(10**7)]}, "basis size.*above the limit of 128"),
        ({"basis": [Walk(70), Column("stock", drift=True)]}, "basis size is 142, above the limit of 128"),
    ],
)
def test_bins_and_basis(kind, parameters, message):
    assert_refused_cheaply(lambda: fitted(kind, X, Y, **parameters), message)


def test_a_terms_bins_and_special_codes():
    many = Term("price", bins=10**9, binning="equidistant")
    assert_refused_cheaply(
        lambda: fitted(CyclicRegressor, X, Y, terms=[many]), "'price' is 1,000,000,000, above the limit"
    )
    assert_refused_cheaply(lambda: Binner(bins=10**9).fit(X), "above the limit of 65,000")
    assert_refused_cheaply(lambda: Binner(special={"price": range(501)}).fit(X), "special codes of 'price' is 501")


def test_the_most_bins_and_special_codes_fit_their_codes():
    special = -np.arange(1.0, limits.MAX_SPECIAL_CODES + 1)
    values = np.concatenate([np.arange(float(limits.MAX_BINS)), special, [np.nan]])[:, None]
    codes = Binner(bins=limits.MAX_BINS, special={0: special.tolist()}).fit_transform(values)
    assert (codes[:, 0] == np.arange(len(values))).all()


def test_the_cells_of_an_interaction():
    term = Term(("price", "stock", "date"), bins=2000, binning="equidistant")
    assert_refused_cheaply(lambda: fitted(CyclicRegressor, X, Y, terms=[term]), "number of cells of price × stock")
    wide = pd.DataFrame({name: np.arange(240) for name in "abcdefghij"})
    model = CyclicRegressor(terms=[tuple(wide)], categorical=list(wide))
    assert_refused_cheaply(lambda: model.fit(wide, Y), "number of possible cells")


def test_the_sums_of_a_term():
    term = Term(("price", "stock"), bins=300, binning="equidistant", basis=[Walk(120)])
    assert_refused_cheaply(lambda: fitted(CyclicRegressor, X, Y, terms=[term]), "number of sums for 'price × stock'")


def test_the_depth_and_sums_of_a_tree():
    assert_refused_cheaply(lambda: fitted(GBDTERegressor, X, Y, max_depth=40), "max_depth must be .* to 16")
    wide = pd.DataFrame({name: np.arange(30_000.0) for name in "abcdefghijt"})
    model = GBDTERegressor(time="t", basis=[Walk(100)], max_bins=30_000, n_estimators=1)
    assert_refused_cheaply(lambda: model.fit(wide, wide["a"] + 1), "number of sums", megabytes=200)


@every_estimator
def test_the_number_of_categories(kind, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEVELS", 3)
    with pytest.raises(ValueError, match="number of categories of 'shop' is 4, above the limit of 3"):
        fitted(kind, X, Y)


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[1] / "docs" / "limits.md").read_text()
    stated = {name: f"{value:,}" for name, value in vars(limits).items() if name.startswith("MAX_")}
    assert [name for name, value in stated.items() if f"| {value.replace('+', '')} | `{name}` |" not in manual] == []
