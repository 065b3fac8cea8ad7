"""Each way of holding a table gives the result of its clean pandas twin."""

import copy
import enum
import uuid
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from intake_support import assert_same, every_estimator, fitted, quick, sales, scores, target
from scipy import sparse

from cyclic_te import CyclicRegressor, GBDTERegressor
from cyclic_te.basis import Column
from cyclic_te.data.table import as_pandas

pytestmark = pytest.mark.filterwarnings("error")

X, Y = sales()
HOLES = X.astype({"stock": float, "item": float, "promo": object})
for place, name in enumerate(["price", "stock", "shop", "item", "promo"]):
    HOLES.loc[place::9, name] = np.nan
NULLABLE = HOLES.astype({"price": "Float64", "stock": "Int8", "shop": "string", "item": "UInt16", "promo": "boolean"})
ARROW = pa.Table.from_pandas(NULLABLE, preserve_index=False).replace_schema_metadata()
POLARS = pl.from_arrow(ARROW)


def arrow_with(**changes):
    return pa.table({name: changes.get(name, lambda same: same)(ARROW[name]) for name in ARROW.column_names})


def own_dictionary_per_chunk(column):
    whole = column.combine_chunks()
    return pa.chunked_array([whole[start : start + 50].dictionary_encode("encode") for start in range(0, 240, 50)])


def objects(column, convert, hole):
    return pd.Series([hole if pd.isna(value) else convert(value) for value in column], dtype=object)


TWINS = {
    "nullable": NULLABLE,
    "arrow-backed": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "arrow-backed dictionary": arrow_with(shop=lambda c: c.dictionary_encode()).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": HOLES.astype(object),
    "objects with NA": NULLABLE.astype(object),
    "objects with None": HOLES.astype(object).where(HOLES.notna(), None),
    "objects with NaT": HOLES.astype(object).where(HOLES.notna(), pd.NaT),
    "decimals": HOLES.assign(price=objects(HOLES.price, Decimal, None), item=objects(HOLES["item"], Decimal, None)),
    "bytes": HOLES.assign(shop=objects(HOLES.shop, str.encode, None)),
    "enums": HOLES.assign(shop=objects(HOLES.shop, enum.Enum("Shop", {s.upper(): s for s in set(X.shop)}), None)),
    "narrow floats": HOLES.astype({"price": "float16", "stock": "float32", "item": "float32"}),
    "sparse": HOLES.astype({"price": pd.SparseDtype(float, 2.0), "item": pd.SparseDtype(float)}),
    "categoricals": HOLES.astype(
        {
            "shop": pd.CategoricalDtype(["west", "south", "north", "NA", "east"]),
            "item": pd.CategoricalDtype([2653, "unused", 159, 3, 14]),
            "promo": "category",
        }
    ),
    "reversed columns": HOLES[HOLES.columns[::-1]],
    "repeated index": HOLES.set_axis([7] * len(X)),
    "two-level index": HOLES.set_index([X.shop.rename("a"), X.stock.rename("b")]),
    "arrow": ARROW,
    "arrow batch": ARROW.to_batches()[0],
    "arrow slice": pa.concat_tables([ARROW, ARROW]).combine_chunks().slice(len(X)),
    "arrow chunks": arrow_with(shop=own_dictionary_per_chunk, item=own_dictionary_per_chunk),
    "arrow rarities": arrow_with(
        shop=lambda column: pa.array(column.to_pylist(), pa.string_view()),
        price=lambda column: column.cast(pa.decimal128(8, 2)),
        date=lambda column: column.cast(pa.date64()),
    ),
    "polars": POLARS,
    "polars categorical": POLARS.cast({"shop": pl.Categorical, "date": pl.Date, "price": pl.Decimal(8, 2)}),
    "polars NaN": POLARS.with_columns(pl.col("price").fill_null(np.nan), pl.col("item").cast(pl.Int128)),
    "polars objects": POLARS.with_columns(pl.Series("shop", POLARS["shop"].to_list(), dtype=pl.Object)),
    "dict of lists": ARROW.to_pydict(),
    "list of dicts": ARROW.to_pylist(),
    "structured array": HOLES.to_records(index=False),
}


@cache
def clean(kind):
    model = fitted(kind, HOLES, Y)
    return model, scores(model, HOLES)


@every_estimator
@pytest.mark.parametrize("twin", TWINS)
def test_a_twin_fits_and_predicts_as_the_clean_frame(kind, twin):
    model, expected = clean(kind)
    assert_same(scores(model, TWINS[twin]), expected)
    if kind is CyclicRegressor or twin in ("nullable", "polars", "arrow"):
        assert_same(scores(fitted(kind, TWINS[twin], Y), HOLES), expected)


@pytest.mark.parametrize("twin", ["nullable", "objects", "categoricals", "polars categorical", "arrow chunks"])
def test_a_twin_updates_as_the_clean_frame(twin):
    old = X.astype({"item": "category"})[(X["item"] != 14) & (X.shop != "east")]
    model = fitted(CyclicRegressor, old, Y[old.index], categorical=None, basis="auto")
    expected = copy.deepcopy(model).update(HOLES, Y).predict(HOLES)
    assert_same(model.update(TWINS[twin], Y).predict(HOLES), expected)
    assert 14 in model.factors("item")["label"].tolist()


@pytest.mark.parametrize("twin", ["arrow", "arrow chunks", "polars categorical", "polars objects", "list of dicts"])
def test_as_pandas_keeps_the_values(twin):
    model, expected = clean(CyclicRegressor)
    assert_same(model.predict(as_pandas(TWINS[twin])), expected)


@every_estimator
def test_one_row_whose_dtypes_are_inferred_anew_is_scored_as_in_its_batch(kind):
    model, expected = clean(kind)
    for position, row in enumerate(ARROW.slice(0, 7).to_pylist()):
        for one in (
            pd.DataFrame([row]),
            pl.DataFrame([row]),
            pa.Table.from_pylist([row]),
            HOLES.iloc[position].to_frame().T,
        ):
            assert_same(scores(model, one), expected[[position]])


@pytest.mark.parametrize("name", ["price", "shop", "item", "promo"])
@pytest.mark.parametrize("dtype", [object, float, "string", "Int64", "datetime64[s]", "timedelta64[s]", "category"])
def test_a_batch_with_nothing_in_a_column_is_missing_whatever_its_dtype(name, dtype):
    model, expected = clean(CyclicRegressor)
    rows = HOLES[name].isna()
    batch = HOLES[rows].assign(**{name: pd.Series([None] * len(X), dtype=dtype)})
    assert_same(model.predict(batch), expected[rows])


@every_estimator
def test_no_rows_give_no_predictions_and_no_fit(kind):
    model, _ = clean(kind)
    for empty in (X.iloc[:0], pd.DataFrame(columns=X.columns), POLARS.clear(), TWINS["arrow chunks"].slice(0, 0)):
        assert model.predict(empty).shape == (0,)
        assert model.explain(empty).shape == (0, 6)
        with pytest.raises(ValueError, match="0 samples"):
            fitted(kind, empty, Y[:0])


NUMBERS = np.column_stack([HOLES.price, HOLES.stock, HOLES["item"], X.date.dt.day_of_year])
ARRAYS = {
    "fortran": np.asfortranarray(NUMBERS),
    "read-only": np.broadcast_to(NUMBERS, NUMBERS.shape),
    "strided": np.repeat(NUMBERS[::-1], 2, axis=1)[::-1, ::2],
    "float32": NUMBERS.astype(np.float32),
    "long double": NUMBERS.astype(np.longdouble),
    "big-endian": NUMBERS.astype(">f8"),
    "objects": NUMBERS.astype(object),
    "lists": NUMBERS.tolist(),
    "tuples with None": [tuple(None if np.isnan(value) else value for value in row) for row in NUMBERS],
    "masked": np.ma.array(np.nan_to_num(NUMBERS, nan=3), mask=np.isnan(NUMBERS)),
    "numbered frame": pd.DataFrame(NUMBERS),
}


@every_estimator
def test_every_kind_of_array_gives_the_same_model(kind):
    expected = scores(fitted(kind, NUMBERS, Y, time=3, categorical=2), NUMBERS)
    for array in ARRAYS.values():
        model = fitted(kind, array, Y, time=np.int64(3), categorical=np.array([2]))
        assert_same(scores(model, array), expected)
    assert model.predict(NUMBERS[:0]).shape == (0,)


@every_estimator
def test_mixed_arrays_and_lists_keep_each_columns_type(kind):
    for mixed in (HOLES.to_numpy(), HOLES.to_numpy().tolist()):
        assert_same(scores(fitted(kind, mixed, Y, time=5, categorical=[3]), mixed), clean(kind)[1])


@pytest.mark.parametrize("dtype", ["U", "S", "T"])
def test_arrays_of_text_are_categories(dtype):
    text = X[["shop"]].to_numpy(object)
    expected = CyclicRegressor().fit(text, Y).predict(text)
    assert_same(CyclicRegressor().fit(text.astype("U").astype(dtype), Y).predict(text), expected)


def test_uuids_are_categories():
    ids = X.assign(item=[uuid.UUID(int=int(item)) for item in X["item"]])
    model = fitted(CyclicRegressor, ids, Y, categorical=None)
    assert_same(model.predict(ids.astype({"item": str})), fitted(CyclicRegressor, X, Y).predict(X))


def test_names_on_one_side_only_match_by_position_with_a_warning():
    model, expected = clean(CyclicRegressor)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_same(model.predict(HOLES.to_numpy()), expected)
    with pytest.warns(UserWarning, match="X has feature names"):
        fitted(CyclicRegressor, HOLES.to_numpy(), Y, time=5, categorical=[3]).predict(HOLES)
    with pytest.raises(ValueError, match="X has 5 features, but CyclicRegressor is expecting 6"):
        model.predict(HOLES.to_numpy()[:, 1:])


@every_estimator
@pytest.mark.parametrize("names", [[5, 3, 1, 0, 2, 4], [("a", n) for n in "uvwxyz"], ["", "*x", "offset", "é", 1, "1"]])
def test_any_hashable_names_match_by_name(kind, names):
    renamed = HOLES.set_axis(pd.Index(names), axis=1)
    model = fitted(kind, renamed, Y, time=names[5], categorical=[names[3]])
    assert_same(scores(model, renamed.iloc[:, ::-1]), scores(model, renamed))
    assert_same(model.explain(renamed).sum(axis=1), scores(model, renamed))


@every_estimator
def test_columns_that_the_model_does_not_read_may_hold_anything(kind):
    model, expected = clean(kind)
    assert_same(scores(model, HOLES.assign(notes=[[1]] * len(X))), expected)
    assert_same(scores(model, POLARS.with_columns(big=pl.lit(1, pl.Int128))), expected)


@every_estimator
def test_nothing_of_the_callers_is_written_to_or_kept(kind):
    frame = HOLES.assign(size=np.linspace(1, 2, len(X)), prior=0.4, slope=np.cos(Y))
    y, weight = target(kind, np.abs(Y)), np.linspace(0, 1, len(X))
    roles = {"exposure": "size", "prior_prediction": "prior", "half_life": "30D", "basis": [Column("slope")]}
    model = quick(kind, **roles)
    before = copy.deepcopy((frame, y, weight, model.get_params()))
    first = scores(model.fit(frame, y, weight), frame)
    model.explain(frame)
    pd.testing.assert_frame_equal(frame, before[0])
    assert (y == before[1]).all() and (weight == before[2]).all() and model.get_params() == before[3]
    y[:], weight[:], frame.iloc[:, 0] = 0, 0, 0.0
    assert (scores(model, before[0]) == first).all()


REFUSED = [
    (X.drop(columns="date"), {}, "no time column 'date'"),
    (X.rename(columns={"date": "Date"}), {}, "Did you mean 'Date'"),
    (X.set_index("date"), {}, "'date' is in the frame's index.*reset_index"),
    (X.rename(columns={"stock": "price"}), {}, "'price' occurs more than once"),
    (X.assign(price=[1.0, "n/a"] * 120), {}, "'price' mixes numbers with other values, such as 'n/a'"),
    (X.assign(price=1j), {}, "'price' holds complex"),
    (X.assign(price=[[1]] * 240), {}, "'price' holds a list"),
    (X.assign(item=[[1]] * 240), {}, "'item' holds lists"),
    (POLARS.with_columns(price=pl.struct("price")), {}, "'price' holds a dict"),
    (POLARS.lazy(), {}, "Collect it first"),
    (sparse.csr_array(np.ones((240, 2))), {}, "[Ss]parse"),
    (X.to_dict("records")[0], {}, r"pass \[row\]"),
    ({"date": [1, 2], "item": [1]}, {}, "differ in length"),
    (X, {"categorical": [False, False, True]}, "categorical takes column names or positions, not True"),
    (X, {"time": X.date}, "time takes the name of a column of X, not a Series"),
    (X, {"exposure": np.ones(240)}, "exposure takes the name of a column"),
    (X, {"features": ["prize"]}, "Did you mean 'price'"),
    (NUMBERS, {"time": 4, "categorical": None}, "give a position up to 3"),
]


@every_estimator
def test_what_cannot_be_read_is_refused_by_name(kind):
    for table, parameters, message in REFUSED:
        with pytest.raises((ValueError, TypeError), match=message):
            fitted(kind, table, Y, **parameters)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("1,5", "'price' must hold numbers.*'1,5'"),
        (pd.Timestamp("2024-01-01"), "Dates are not numbers: column 'price'"),
        (pd.Series([np.datetime64(1, "ns")] * 240, dtype=object), "Dates are not numbers: column 'price'"),
        (pd.Timedelta(hours=1), "'price' holds durations, but in training it did not"),
    ],
)
def test_a_numeric_column_that_changes_its_nature_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        clean(CyclicRegressor)[0].predict(X.assign(price=values))


@pytest.mark.parametrize("kind", [CyclicRegressor, GBDTERegressor])
def test_a_target_left_in_the_table_is_no_feature(kind):
    leaky = X.assign(sales=Y)
    np.testing.assert_array_equal(quick(kind).fit(leaky, leaky["sales"]).predict(X), quick(kind).fit(X, Y).predict(X))
    assert "sales" in quick(kind).fit(leaky, leaky["sales"] + 1).explain(leaky)
    assert "sales" in quick(kind, features=["sales"]).fit(leaky, leaky["sales"]).explain(leaky)


@every_estimator
def test_a_large_batch_on_threads_scores_each_row_as_a_small_one_does(kind):
    model, expected = clean(kind)
    rows = np.random.default_rng(0).integers(0, len(X), 70_000)
    model = copy.deepcopy(model).set_params(n_jobs=2)
    for large in (HOLES.iloc[rows], TWINS["polars categorical"][rows], NULLABLE.iloc[rows]):
        assert_same(scores(model, large), expected[rows], 1e-12)
