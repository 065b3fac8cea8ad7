"""Bins, through the transformer that shows them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cyclic_te import Binner, CyclicRegressor, GBDTERegressor, Term
from cyclic_te.data.bins import CategoryBins
from cyclic_te.data.cuts import equal_weight_cuts
from cyclic_te.data.search import Intervals
from cyclic_te.data.sketch import LevelSketch, NumberSketch

pytestmark = pytest.mark.filterwarnings("error")

seeded = settings(max_examples=100, deadline=None, derandomize=True, database=None)
SKEWED = np.random.default_rng(0).lognormal(size=40_000)


def binned(values, weight=None, **parameters):
    binner = Binner(**parameters).fit({"x": values}, sample_weight=weight)
    return binner.transform({"x": values})[:, 0], binner.bins_[0]


@seeded
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), unique=True, max_size=40), st.lists(st.floats()))
def test_the_search_agrees_with_numpys(edges, values):
    edges, values = np.sort(edges), np.array(values + edges, float)
    expected = np.where(np.isnan(values), 999, np.searchsorted(edges, values, side="right"))
    assert (Intervals(edges).locate(values, 999) == expected).all()


@seeded
@given(st.lists(st.floats() | st.integers(0, 3), min_size=1, max_size=60), st.integers(1, 12), st.booleans())
def test_any_numbers_get_ordered_bins_with_finite_centres(values, n_bins, equidistant):
    values = np.array(values, float)
    codes, bins = binned(values, bins=n_bins, binning="equidistant" if equidistant else "equistatistics")
    present = ~np.isnan(values)
    assert bins.n_regular <= n_bins and (codes[~present] == bins.missing).all()
    assert (np.diff(codes[present][np.argsort(values[present])]) >= 0).all()
    assert np.isfinite(bins.centres).all() and len(bins.labels()) == bins.size - 1
    assert (np.bincount(codes[present], minlength=bins.n_regular) == bins.weight).all()


@seeded
@given(st.lists(st.sampled_from([1e-12, 1, 2, 50, 1e4]), min_size=1, max_size=80), st.integers(1, 30))
def test_cuts_stay_within_their_budget_and_isolate_a_dominant_run(weight, n_bins):
    weight = np.array(weight)
    starts = equal_weight_cuts(weight, n_bins)
    assert len(starts) < n_bins and (np.diff(starts) > 0).all()
    if n_bins >= 3 and weight.max() > weight.sum() / 2:
        assert {weight.argmax(), weight.argmax() + 1} <= {0, *starts, len(weight)}


def test_equistatistics_bins_hold_equal_shares_and_know_their_means():
    codes, bins = binned(SKEWED, bins=20)
    np.testing.assert_allclose(np.bincount(codes) / len(SKEWED), np.full(20, 0.05), atol=2 / 2048)
    np.testing.assert_allclose(bins.centres, pd.Series(SKEWED).groupby(codes).mean())


def test_weights_move_the_edges_as_repeats_do():
    weight = np.where(SKEWED > 1, 5, 1) * (np.arange(len(SKEWED)) % 4 > 0)
    codes, bins = binned(SKEWED, weight, bins=10)
    np.testing.assert_allclose(np.bincount(codes, weight) / weight.sum(), np.full(10, 0.1), atol=2 / 2048)
    assert (bins.edges == binned(np.repeat(SKEWED, weight), bins=10)[1].edges).all()
    assert (bins.edges == binned(SKEWED, weight / 7, bins=10)[1].edges).all()


@pytest.mark.parametrize("heavy", [[0.0], [1.0], [1e3], [0.0, 0.5, 2.0]])
def test_a_heavy_value_gets_its_own_bin_and_the_rest_stay_apart(heavy):
    rest = SKEWED[:4000]
    codes, bins = binned(np.append(rest, np.resize(heavy, 36_000)), bins=20)
    assert set(codes[4000:]).isdisjoint(codes[:4000]) and len(set(codes[4000:])) == len(heavy)
    assert [bins.labels()[code] for code in codes[4000 : 4000 + len(heavy)]] == [f"{value:g}" for value in heavy]
    assert bins.n_regular >= 19 and np.bincount(codes[:4000]).max() < 4000 / 12


def test_few_values_each_get_a_bin_however_rare():
    codes, bins = binned(np.repeat([1, 2, 10, 11], [1, 5000, 1, 1]), bins=4)
    assert bins.labels() == ["1", "2", "10", "11", "missing"] and np.bincount(codes).tolist() == [1, 5000, 1, 1]


@pytest.mark.parametrize("unit", [1, 0.1, 1e-6, 1 / 3, 86_400])
def test_a_new_value_halfway_between_two_goes_up_in_any_unit(unit):
    even = np.arange(-60.0, 60, 2)[:, None]
    assert Binner().fit(even * unit).transform((even[1:] - 1) * unit)[:, 0].tolist() == list(range(1, 60))


def test_equidistant_bins_span_the_finite_values():
    codes, bins = binned([0, 1, 2.5, 9.9, 10, -np.inf, np.inf], bins=4, binning="equidistant")
    assert bins.edges.tolist() == [2.5, 5, 7.5] and codes.tolist() == [0, 0, 1, 3, 3, 0, 3]
    assert bins.centres[2] == 6.25  # it is empty


def test_own_edges_belong_to_the_bin_above():
    codes, bins = binned([17.9, 18, 64, 65, 200, np.nan], bins={"x": [-np.inf, 18, 65, np.inf]})
    assert codes.tolist() == [0, 1, 1, 2, 2, 3] and bins.labels() == ["< 18", "[18, 65)", "≥ 65", "missing"]
    with pytest.raises(ValueError, match="edges of 'x' must increase"):
        binned([1, 2], bins=[2, 1])


def test_own_edges_of_a_date_feature_are_dates():
    dates = pd.to_datetime(["2023-12-31", "2024-01-01", "2024-06-01"]).as_unit("ns")
    for edges in (["2024-01-01", "2024-03-01"], pd.to_datetime(["2024-01-01", "2024-03-01"])):
        codes, bins = binned(dates, bins=edges)
        assert codes.tolist() == [0, 1, 2] and bins.labels()[1] == "[2024-01-01, 2024-03-01)"
    with pytest.raises(ValueError, match="'x'"):
        binned(dates, bins=[1, 2])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_codes_get_their_own_bins_and_leave_the_others_alone(dtype):
    regular = SKEWED[:500].astype(dtype)
    codes, bins = binned(
        np.append(regular, [-999, 99.9, np.nan] * 300).astype(dtype), bins=5, special={"x": [-999, 99.9]}
    )
    assert (codes[:500] == binned(regular, bins=5)[0]).all()
    assert [bins.labels()[code] for code in codes[500:503]] == [-999, 99.9, "missing"]


def test_special_codes_among_categories_and_dates():
    for values in ([5, -999, 7], ["5", "-999", "x"]):
        codes, bins = binned(values, categorical="x", special={"x": [-999]})
        assert codes.tolist() == [0, 2, 1] and bins.labels()[2] == -999
    dates = np.array(["2024-01-01", "9999-12-31", "2024-01-02"], "M8[D]")
    assert binned(dates, special={"x": ["9999-12-31"]})[0].tolist() == [0, 2, 1]
    with pytest.raises(ValueError, match="'x' must hold numbers"):
        binned([1.5, 2.5], special={"x": ["n/a"]})


def test_an_order_of_categories_is_kept_and_checked():
    assert binned(["M", "S", "XL"], bins=["S", "M", "L", "XL"])[0].tolist() == [1, 0, 3]
    assert binned(["2", "10"], bins=[10, 2])[0].tolist() == [1, 0]
    with pytest.raises(ValueError, match="'XL', which the order in `bins` does not list"):
        binned(["M", "XL"], bins=["S", "M"])
    with pytest.raises(ValueError, match="lists a category twice"):
        binned(["M"], bins=["M", "S", "M"])


@pytest.mark.parametrize(
    ("old", "new", "levels"),
    [([5, 7], [1, 7], [5, 7, 1]), ([5, 7], ["07", "08", "8"], [5, 7, 8]), (["1", "b"], [1, 2], ["1", "b", "2"])],
)
def test_new_categories_follow_the_old_ones_in_their_spelling(old, new, levels):
    old, new = (np.array(values, object if isinstance(values[0], str) else None) for values in (old, new))
    bins = CategoryBins("x", old, np.ones(2)).extended(LevelSketch(new, np.ones(len(new))))
    assert bins.levels.tolist() == levels and len(bins.weight) == 3


@seeded
@given(
    st.lists(st.tuples(st.integers(-1, 30), st.integers(1, 9)), min_size=1, max_size=60),
    st.integers(1, 12),
    st.booleans(),
)
def test_runs_fill_up_value_by_value(rows, resolution, weighted):
    values, weight = np.array(rows, float).T
    values, weight = np.select([values == -1, values == 30], [-np.inf, np.inf], values), weight**weighted
    totals = pd.Series(weight).groupby(values).sum()
    full, runs = weight.sum() / resolution if len(totals) > resolution else 0, []
    for value, own in totals.items():
        if not runs or max(runs[-1][2], own) >= full or value == np.inf or runs[-1][0] == -np.inf:
            runs.append([value, value, 0])
        runs[-1][1:] = value, runs[-1][2] + own
    sketch = NumberSketch.of(values, weight if weighted else None, resolution)
    assert np.column_stack([sketch.low, sketch.high, sketch.weight]).tolist() == runs
    inside = [(values >= low) & (values <= high) for low, high, _ in runs]
    np.testing.assert_allclose(sketch.mean, [np.average(values[one], weights=weight[one]) for one in inside])


@pytest.mark.parametrize("n_levels", [252, 253, 254, 255, 256])
def test_levels_around_eight_bits_keep_their_own_cells(n_levels):
    X = pd.DataFrame({"level": np.tile(np.arange(n_levels), 2), "side": np.repeat([0, 1], n_levels)})
    y = (X.level * (1 + X.side) % 251).astype(np.uint8)
    model = CyclicRegressor(terms=[("level", "side")], categorical=list(X), prior=None, fit_intercept=False)
    np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=1e-9)


def test_sketches_of_partitions_merge_to_nearly_the_whole_ones_quantiles():
    merged = NumberSketch.merge([NumberSketch.of(part, None) for part in np.array_split(SKEWED, 7)])
    true_shares = np.searchsorted(np.sort(SKEWED), merged.high, side="right") / len(SKEWED)
    np.testing.assert_allclose(np.cumsum(merged.weight) / len(SKEWED), true_shares, atol=2 / 2048)


def test_a_million_levels_each_keep_their_own_bin():
    ids = np.random.default_rng(0).permutation(1_000_000) * 1009
    codes, bins = binned(ids, categorical="x", bins=4)
    assert bins.n_regular == 1_000_000 and (bins.levels[codes] == ids).all()


@pytest.mark.parametrize("ordered", [False, True])
def test_levels_past_sixteen_bits_keep_their_own_factors(ordered):
    ids = np.repeat(np.arange(70_000), 2)
    X, y = pd.DataFrame({"id": pd.Categorical(ids, ordered=ordered)}), ids / 70_000
    model = CyclicRegressor(terms=[Term("id", prior="auto" if ordered else None)]).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-3)


def test_trees_treat_the_rarest_of_very_many_levels_as_unseen():
    ids = np.append(np.arange(70_000), [69_999] * 500)
    model = GBDTERegressor(categorical=0, n_estimators=1, learning_rate=1, max_depth=1).fit(ids[:, None], ids == 69_999)
    assert model.predict([[69_999], [5], [-1]]).round(2).tolist() == [1, 0, 0]
