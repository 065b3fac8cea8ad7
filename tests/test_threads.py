"""The result never depends on the threads, and fits are safe wherever users run them."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

from cyclic_te import CyclicRegressor, GBDTERegressor, datasets
from cyclic_te.basis import Trend
from cyclic_te.engine import holdout, rows
from cyclic_te.gbdte import grower
from cyclic_te.threads import reduce_threads

FEATURES = ["item", "store", "price", "promotion"]


def predictions(n_jobs=2, kind=CyclicRegressor, **settings):
    data = datasets.make_retail(50_000)
    return (
        kind(loss="poisson", features=FEATURES, time="date", n_jobs=n_jobs, **settings)
        .fit(data, data.sales)
        .predict(data)
    )


@pytest.fixture(scope="module")
def expected():
    return predictions(1)


@pytest.mark.parametrize("settings", [{}, {"kind": GBDTERegressor, "basis": [Trend()], "n_estimators": 10}])
def test_bit_identical_for_any_thread_count(settings, monkeypatch):
    monkeypatch.setattr(rows, "_BRIEF_SECONDS", 0)  # or most passes over so few rows would stay on one thread
    monkeypatch.setattr(grower, "_SUMS_PER_THREAD", 1)
    np.testing.assert_array_equal(predictions(1, **settings), predictions(3, **settings))


def test_results_merge_in_order_though_the_first_comes_last():
    last_is_done = threading.Event()

    def work(item):
        if item == 0:
            assert last_is_done.wait(60)
        if item == 9:
            last_is_done.set()
        return [item]

    assert reduce_threads(list.__add__, work, range(10), 3) == list(range(10))


def test_from_several_threads(expected):
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(predictions, [2, 2, 2]):
            np.testing.assert_array_equal(result, expected)


def test_inside_joblib_workers(expected):
    np.testing.assert_array_equal(joblib.Parallel(2)([joblib.delayed(predictions)(None)])[0], expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_a_fork(expected):
    predictions(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(predictions).get(timeout=120), expected)


def test_backtests_on_a_sample_leave_the_fit_to_all_rows(monkeypatch):
    whole = predictions(interactions=0)
    monkeypatch.setattr(holdout, "SAMPLE_ROWS", 20_000)
    sampled = predictions(interactions=0)
    assert not np.array_equal(sampled, whole)
    truth = datasets.make_retail(50_000).true_mean
    assert np.mean(np.log(sampled / truth) ** 2) < 1.1 * np.mean(np.log(whole / truth) ** 2)


def test_kernels_compile_where_no_cache_can_be_written():
    # With no locator that can hold a cache, numba refuses cache=True, as it does on a read-only install.
    script = (
        "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
        "import numpy as np; from cyclic_te.data.search import Intervals, _search\n"
        "print(Intervals(np.array([1.0, 2.0])).locate(np.array([1.5]))[0], type(_search._cache).__name__)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["1", "NullCache"]
