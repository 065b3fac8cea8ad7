"""What the Dask code does with no cluster running."""

import numpy as np
import pandas as pd
import pytest

from cyclic_te import CyclicRegressor
from cyclic_te.engine.rows import Block

pytest.importorskip("distributed")

import dask.dataframe as dd

from cyclic_te.engine.cluster_crew import balanced_groups
from cyclic_te.engine.cluster_shard import PackedRows, detached

FRAME = pd.DataFrame({"x": np.arange(60) % 3, "y": np.arange(60) % 3 + np.arange(60) % 2 / 4})


def test_a_fit_needs_a_client():
    table = dd.from_pandas(FRAME, npartitions=2)
    with pytest.raises(RuntimeError, match=r"needs a running dask\.distributed client"):
        CyclicRegressor().fit(table, table["y"])


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("X", [FRAME[["x"]], FRAME[["x"]].to_numpy()], ids=["by name", "by position"])
def test_a_prediction_does_not(X):
    model = CyclicRegressor().fit(X, FRAME["y"])
    np.testing.assert_array_equal(model.predict(dd.from_pandas(FRAME[["x"]], npartitions=2)), model.predict(X))


def test_groups_are_balanced():
    sizes = [0, 70, 10, 10, 0, 20, 30]
    assert balanced_groups(sizes, 2) == [[1], [2, 3, 5, 6]]
    assert len(balanced_groups(sizes, 32)) == 5


def test_small_parts_are_joined_and_large_ones_split():
    y = np.arange(200_000.0)
    parts = [Block(len(part), {}, {}, y=part) for part in np.split(y, [0, 10, 20, 40_000, 199_999])]
    rows = PackedRows(parts, 65_536, 1)
    assert [block.size for block in rows.blocks] == [40_000, 39_999, 40_000, 40_000, 40_000, 1]
    np.testing.assert_array_equal(rows.reduce(np.append, lambda block: block.y), y)


def test_kept_arrays_are_no_views_of_the_raw_partition():
    raw = np.ones((3, 100))
    assert not np.shares_memory(detached({"columns": {"price": raw[1]}})["columns"]["price"], raw)
