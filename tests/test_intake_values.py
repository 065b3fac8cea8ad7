"""Categories, awkward features, targets and weights."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from intake_support import assert_same, every_estimator, fitted, is_classifier, quick, sales, scores, target

from cyclic_te import Binner, CyclicClassifier, CyclicRegressor, GBDTEClassifier, GBDTERegressor

pytestmark = pytest.mark.filterwarnings("error")

X, Y = sales()
HUGE = 2**62


def column(values, dtype=object):
    return pd.DataFrame({"id": pd.Series(values, dtype=dtype)})


def labels_of(trained, given):
    """The label of the bin that each given value falls in. It must not depend on the rest of the batch."""
    binner = Binner(categorical=["id"]).fit(trained)
    codes = binner.transform(given)[:, 0].tolist()
    assert codes == [binner.transform(given[row : row + 1])[0, 0] for row in range(len(given))]
    assert codes * 400 == binner.transform(pd.concat([given] * 400))[:, 0].tolist()
    return [binner.labels_["id"][code] for code in codes]


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        (column([1, 2], int), column([2.0, 1.5, np.nan, np.inf], float), [2, "unseen", "missing", "unseen"]),
        (column([1, 2], int), column(["2", "01", "1.0", "3", None]), [2, 1, 1, "unseen", "missing"]),
        (column(["1", "2", "x"]), column([2.0, 3.0, 2.5], float), ["2", "unseen", "unseen"]),
        (column([1, "x", 2.5]), column(["1", 2.5, "x", 1.0]), ["1", "2.5", "x", "1"]),
        (column([0.1, 0.2], float), column([0.2, 0.1], "float32"), [0.2, 0.1]),
        (column([0.1, 1], float), column([Decimal("0.10"), Decimal("1.0")]), [0.1, 1]),
        (column([True, False], bool), column([1, 0, 2], int), [True, False, "unseen"]),
        (column([True, False], bool), column(["TRUE", "False"]), [True, False]),
        (column(["a", "", "NA", "nan"]), column(["", "NA", "nan", None, "A"]), ["", "NA", "nan", "missing", "unseen"]),
        (column(["missing", "\udcff"]), column(["missing", None, "\udcff"]), ["missing", "(missing)", "\udcff"]),
        (column([HUGE, HUGE + 1], int), column([HUGE + 1, None, HUGE + 2], "Int64"), [HUGE + 1, "missing", "unseen"]),
        (column([HUGE, HUGE + 1], int), column([HUGE + 1, 0.5]), [HUGE + 1, "unseen"]),
        (column([HUGE, HUGE + 1], int), column([str(HUGE + 1), "0.5"]), [HUGE + 1, "unseen"]),
        (column([HUGE, HUGE + 1], int), column([HUGE + 1, 2**63], "uint64"), [HUGE + 1, "unseen"]),
        (column([HUGE, 2**63], "uint64"), column([HUGE, HUGE + 1], int), [str(HUGE), "unseen"]),
        (column([Decimal(HUGE), Decimal(HUGE + 1)]), column([HUGE + 1], int), [HUGE + 1]),
        (column([10**30, 10**30 + 1]), column([Decimal(10**30 + 1)]), [str(10**30 + 1)]),
        (column([dt.date(2024, 1, 2)]), column(["2024-01-02"], "datetime64[ns]"), ["2024-01-02"]),
        (column([pd.Timestamp(0, tz="UTC")], None), column([pd.Timestamp(0, tz="CET")]), ["1970-01-01T00:00:00+00:00"]),
        (column([1], "timedelta64[s]"), column([1000], "timedelta64[ms]"), ["0 days 00:00:01"]),
        (column([None, None]), column(["a", 1, None]), ["unseen", "unseen", "missing"]),
        (column([1, 2], int), column([2], pd.CategoricalDtype(["unused", 2])), [2]),
        (column([1, 2], int), column([2, None, 7], pd.CategoricalDtype(range(99, 0, -1))), [2, "missing", "unseen"]),
    ],
)
def test_categories_match_by_value(trained, given, expected):
    assert labels_of(trained, given) == expected


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (column(["007", "012"]), column([7], int), "'id' holds the number 7.*'007'.*leading zeros"),
        (column(["a", "b"]), column([0, 1], int), "'id' holds the number 0, but its categories in training were text"),
        (column([1, 2], int), column(["a"]), "'id' holds the text 'a'"),
        (column([HUGE, HUGE + 1], int), column([HUGE + 1, np.nan], float), "'id'.*neighbouring ids round.*Int64"),
        (column([123456789], int), column([123456789], "float32"), "'id' holds categories as float32"),
    ],
)
def test_categories_that_lost_their_spelling_are_refused(trained, given, message):
    with pytest.raises(ValueError, match=message):
        Binner(categorical=["id"]).fit(trained).transform(given)


def test_large_ids_stay_apart_beside_missing_values_and_floats():
    ids = [HUGE, HUGE + 1, None]
    for table in (pa.table({"id": ids}), pl.DataFrame({"id": ids}), {"id": ids}):
        assert Binner(categorical="id").fit_transform(table)[:, 0].tolist() == [0, 1, 2]
    assert Binner(categorical=0).fit_transform([[HUGE, 0.5], [HUGE + 1, 0.5]])[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize("dtype", ["int64", "UInt64", object])
def test_large_integers_that_floats_would_merge_are_refused_as_numbers(dtype):
    with pytest.raises(ValueError, match=r"'id' holds values that are too close together.*`categorical`"):
        Binner().fit(column([HUGE, HUGE + 1], dtype))
    assert Binner().fit_transform(column([HUGE, HUGE + 4096, HUGE], dtype))[:, 0].tolist() == [0, 1, 0]


@every_estimator
def test_an_ordered_category_keeps_its_training_order_and_matches_by_value(kind):
    order = ["south", "east", "unsold", "NA", "north"]
    ordered = X.astype({"shop": pd.CategoricalDtype(order, ordered=True)})
    model = fitted(kind, ordered, Y)
    expected = scores(model, ordered)
    assert_same(scores(model, X), expected)
    assert_same(scores(model, X.astype({"shop": pd.CategoricalDtype(order[::-1], ordered=True)})), expected)
    assert_same(scores(fitted(kind, pl.from_pandas(X).cast({"shop": pl.Enum(order)}), Y), X), expected)
    assert Binner().fit(ordered).labels_["shop"][:5] == order


def test_an_unseen_category_is_neutral_and_is_not_the_missing_one():
    model = fitted(CyclicRegressor, X.assign(shop=X.shop.where(X.shop != "north")), Y)
    parts = model.explain(X.iloc[:2].assign(shop=["west", None]))["shop"]
    assert parts[0] == 0 and abs(parts[1]) > 0.3


@every_estimator
@pytest.mark.parametrize("value", [3.5, "same", np.nan, None, np.inf, pd.NaT])
def test_a_constant_or_empty_feature_changes_nothing(kind, value):
    expected = scores(fitted(kind, X, Y), X)
    padded = X.assign(extra=value)
    assert_same(scores(fitted(kind, padded, Y), padded), expected, 0.03)


@every_estimator
@pytest.mark.parametrize(
    "values",
    [
        (0, 1),
        (-np.inf, np.inf),
        (1.0, np.inf),
        (np.nan, 7.0),
        (1.0, np.nextafter(1.0, 2)),
        (0.0, 5e-324),
        (-1e300, 1e300),
        (0.0, np.finfo(float).max),
    ],
)
def test_any_two_values_are_told_apart(kind, values):
    frame = pd.DataFrame({"x": np.where(X.promo, values[1], values[0])})
    model = fitted(kind, frame, 1.0 * X.promo.to_numpy(), time=None, basis=[], categorical=None)
    assert ((model.predict(frame) > 0.5) == X.promo).all()


@every_estimator
@pytest.mark.parametrize("extreme", [np.inf, np.finfo(float).max])
def test_infinite_values_leave_the_finite_ones_a_sound_curve(kind, extreme):
    x = np.linspace(-1, 1, 240)
    x[:3], x[-3:] = -extreme, extreme
    model = fitted(kind, x[:, None], np.clip(x, -1, 1) + 0.5, time=None, basis=[], categorical=None)
    low, left, right, high = scores(model, [[-extreme], [-0.5], [0.5], [extreme]])
    assert np.isfinite([low, high]).all() and max(low, left) + 0.5 < min(right, high)


POSITIVE = Y > 0.5
LABELS = {
    "bool": POSITIVE,
    "int8": np.where(POSITIVE, 1, -1).astype(np.int8),
    "float": 1.0 * POSITIVE,
    "uint64": np.where(POSITIVE, np.uint64(2**63 + 1), np.uint64(9)),
    "text": np.where(POSITIVE, "yes", "no"),
    "digits": np.where(POSITIVE, "9", "10").astype(object),
    "bytes": np.where(POSITIVE, b"yes", b"no"),
    "dates": np.where(POSITIVE, np.datetime64("2024-02-01"), np.datetime64("2024-01-01")),
}


@pytest.mark.parametrize("kind", [CyclicClassifier, GBDTEClassifier])
def test_labels_come_back_as_they_were_given(kind):
    expected = quick(kind).fit(X, POSITIVE).predict(X)
    for labels in LABELS.values():
        model = quick(kind).fit(X, labels)
        predicted = model.predict(X)
        assert predicted.dtype == labels.dtype and (model.classes_ == np.unique(labels)).all()
        assert (predicted == np.unique(labels)[expected.astype(int)]).all()


def test_labels_may_come_in_any_container():
    text, ones = LABELS["text"].tolist(), POSITIVE.astype(int)
    containers = [text, pl.Series(text), pa.array(text), pd.DataFrame({"y": text}), pl.DataFrame({"y": text})]
    containers += [pd.Categorical(text, ["yes", "maybe", "no"]), pl.Series(text, dtype=pl.Enum(["yes", "no"]))]
    containers += [pd.Series(ones, dtype=dtype) for dtype in ("Int64", "boolean", "Float64", object, "int8[pyarrow]")]
    reference = quick(CyclicClassifier).fit(X, POSITIVE)
    for labels in containers:
        model = quick(CyclicClassifier).fit(X, labels)
        assert_same(model.predict_proba(X), reference.predict_proba(X))
        assert model.score(X, text if model.classes_[1] == "yes" else ones) == reference.score(X, POSITIVE)


def test_targets_and_weights_may_come_in_any_container():
    counts, weight = np.arange(240) % 7, np.arange(240) % 3
    expected = quick(CyclicRegressor).fit(X, counts, weight).predict(X)
    makers = [
        list,
        tuple,
        pl.Series,
        pa.array,
        pd.Series,
        pd.DataFrame,
        pd.array,
        pd.Categorical,
        np.uint8,
        np.ma.array,
    ]
    for make in makers:
        assert_same(quick(CyclicRegressor).fit(X, make(counts), make(weight)).predict(X), expected)


@every_estimator
def test_bad_targets_and_weights_are_refused(kind):
    y, ones, first = 1.0 * target(kind, Y), np.ones(240), np.arange(240) < 2
    cases = [
        (np.where(first, np.nan, y), None, "'y' has 2 missing"),
        (np.where(first, np.inf, y), None, "'y' has 2 missing"),
        (np.where(first, None, y), None, "'y' has 2 missing"),
        (np.ma.array(y, mask=first), None, "'y' has 2 missing"),
        (pa.array(y, mask=first), None, "'y' has 2 missing"),
        (y[1:], None, "X has 240 rows but y has 239"),
        (np.column_stack([y, y]), None, "y should be a 1d array"),
        ("price", None, "not the name 'price'"),
        (y, np.where(first, np.nan, ones), "'sample_weight' has 2 missing"),
        (y, pd.array(np.where(first, None, 1), "Int64"), "'sample_weight' has 2 missing"),
        (y, 0 * ones, "all sample weights are zero"),
        (y, -ones, "negative sample weights outweigh" if "Cyclic" in kind.__name__ else "cannot take negative"),
        (y, 1e300 * ones, "'sample_weight' holds 1e\\+300"),
        (y, 1e-310 * ones, "'sample_weight' holds 1e-310"),
        (y, ones[1:], "sample_weight has 239"),
    ]
    if is_classifier(kind):
        cases += [
            (ones, None, "only one class, 1.0"),
            (y, y, "only one class, 1.0"),
            (X.shop.rename("y"), None, "Only binary classification.*4 classes"),
            (Y, None, "continuous"),
            (["a", 1] * 120, None, "y mixes labels of different types"),
            (["a", "b", np.nan] * 80, None, "'y' has 80 missing"),
        ]
    else:
        cases += [(X.shop.rename("y"), None, "'y' must hold numbers"), (1e200 * y, None, "'y' holds .*overflow")]
    for values, weight, message in cases:
        with pytest.raises(ValueError, match=message):
            quick(kind).fit(X, values, weight)


@pytest.mark.parametrize("kind", [CyclicRegressor, GBDTERegressor])
@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [("poisson", Y, "lowest value"), ("gamma", np.maximum(Y, 0), "positive"), ("tweedie", 0 * Y, "no positive value")],
)
def test_a_target_outside_the_losss_range_is_refused(kind, loss, y, message):
    with pytest.raises(ValueError, match=message):
        fitted(kind, X, y, loss=loss)


def test_a_target_in_another_order_than_its_rows_is_refused():
    frame, y = X.set_axis(X.index + 5), pd.Series(Y, X.index + 5)
    with pytest.raises(ValueError, match="same index labels in different orders"):
        quick(CyclicRegressor).fit(frame.sort_values("price"), y)


@every_estimator
def test_rows_of_zero_weight_may_hold_anything(kind):
    junk = X.iloc[:2].astype(object).assign(price=["n/a", 1e9], shop="west", date=None)
    y = np.append([np.nan, 7], target(kind, Y))
    model = quick(kind).fit(pd.concat([junk, X]), y, np.append([0, 0], np.ones(240)))
    probe = X.assign(shop=X.shop.replace("east", "west"))
    assert_same(scores(model, probe), scores(fitted(kind, X, Y), probe))


@pytest.mark.parametrize("kind", [CyclicRegressor, GBDTERegressor])
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma", "tweedie", "absolute_error"])
def test_the_scale_of_the_target_does_not_matter(kind, loss):
    y = np.exp(Y / 4)
    expected = fitted(kind, X, y, loss=loss).predict(X)
    for scale in (1e-12, 1e12):
        assert_same(fitted(kind, X, scale * y, loss=loss).predict(X) / scale, expected, 1e-4)


@every_estimator
def test_offsets_outside_their_range_are_refused_by_name(kind):
    log = {} if is_classifier(kind) else {"loss": "poisson"}
    for role in ("exposure", "prior_prediction"):
        for value, message in [(-1.0, "'size' has 240 values such as -1"), (np.nan, "'size' has 240 missing")]:
            with pytest.raises(ValueError, match=message):
                fitted(kind, X.assign(size=value), np.abs(Y), **{role: "size"}, **log)
