"""`save` and `load`."""

import datetime as dt
import json
import os
import pickle
from dataclasses import dataclass, fields, is_dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from intake_support import assert_same, every_estimator, fitted, quick, sales, scores, target
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTERegressor, Term, limits, load
from cyclic_te.basis import Basis, Trend
from cyclic_te.losses import Poisson
from cyclic_te.persistence import FORMAT_VERSION, ModelFileError, arrays, save
from cyclic_te.persistence.file import canonical, checksum
from cyclic_te.persistence.values import SPELLINGS
from cyclic_te.persistence.whitelist import CLASSES, class_of, tag_of
from cyclic_te.smoothers import Smoother

X, Y = sales()
STORED = Path(__file__).parent / "stored"
FILES = sorted(STORED.glob("v*/models/*.json"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@cache
def model_of(kind):
    return fitted(kind, X, Y)


def reloaded(model, path):
    model.save(path)
    return load(path)


def assert_identical(actual, expected):
    if is_dataclass(expected):
        assert type(actual) is type(expected)
        for field in fields(expected):
            assert_identical(getattr(actual, field.name), getattr(expected, field.name))
    elif isinstance(expected, dict):
        assert_identical(list(actual.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_identical(*pair)
    else:
        np.testing.assert_array_equal(actual, expected, strict=isinstance(expected, np.ndarray))


@every_estimator
@pytest.mark.parametrize("basis", ["auto", [Trend()]], ids=["auto", "trend"])
def test_a_loaded_model_is_the_saved_one(kind, basis, path):
    model = fitted(kind, X, Y, basis=basis, half_life=pd.Timedelta(days=200), monotonic={"price": -1})
    future = X.assign(date=X.date + pd.Timedelta(days=90), shop=X.shop.replace("east", "new"))
    expected = scores(model, future)  # fills the caches, which must stay out of the file
    loaded = reloaded(model, path)
    assert_identical(loaded, model)
    assert_identical(loaded.model_, model.model_)
    assert (scores(loaded, future) == expected).all()
    pd.testing.assert_frame_equal(loaded.explain(future), model.explain(future), check_exact=True)
    first = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first
    assert (scores(clone(loaded).fit(X, target(kind, Y)), future) == expected).all()


@pytest.mark.parametrize("kind", [CyclicRegressor, CyclicClassifier])
def test_a_loaded_model_tabulates_and_updates_identically(kind, path):
    model = fitted(kind, X, Y, terms=["*", ("shop", "item")])
    loaded = reloaded(model, path)
    pd.testing.assert_frame_equal(loaded.factors(("shop", "item")), model.factors(("shop", "item")), check_exact=True)
    later, y = sales(seed=1)
    later = later.assign(date=later.date + pd.Timedelta(days=120), shop=later.shop.replace("east", "new"))
    expected = scores(model.update(later, target(kind, y)), later)
    assert (scores(loaded.update(later, target(kind, y)), later) == expected).all()
    assert (scores(reloaded(model, path), later) == expected).all()


@pytest.mark.parametrize("kind", [CyclicRegressor, GBDTERegressor])
def test_a_loaded_model_draws_the_same_report(kind, path):
    model = fitted(kind, X, Y, features=["shop"], basis="auto")
    pages = [path.with_name("saved.html"), path.with_name("loaded.html")]
    model.to_html(pages[0])
    reloaded(model, path).to_html(pages[1])
    assert pages[0].read_bytes() == pages[1].read_bytes()


@pytest.mark.parametrize("loss", ["squared_error", "negative_binomial", "gamma"])
def test_a_loaded_or_frozen_model_predicts_the_same_quantiles(loss, path):
    model = fitted(CyclicRegressor, X, np.ceil(np.exp(Y / 2)), loss=loss)
    for one in (model, model.freeze(at="2024-06-01")):
        expected = one.predict_quantiles(X, [0.1, 0.9])
        np.testing.assert_array_equal(reloaded(one, path).predict_quantiles(X, [0.1, 0.9]), expected)


VALUES = [
    float("inf"),
    (1, ("a", None)),
    {("a", 1): -np.inf, 2: [True], "ref": {"ref": 0}},
    {1, 2},
    range(1, 9, 2),
    b"\xff",
    Decimal("0.10"),
    np.float32(0.1),
    np.datetime64("2024-01", "M"),
    np.timedelta64(7, "D"),
    pd.Timestamp("2024-10-27T01:30:00.000000001Z").tz_convert("Europe/Berlin"),
    dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
    dt.datetime(2024, 1, 1, 2),
    dt.date(2024, 2, 29),
    pd.Timedelta("1D 1ns"),
    dt.timedelta(days=-1, microseconds=1),
    pd.offsets.Day(7),
    pd.Period("2024Q1"),
    pd.Interval(0.5, np.inf),
    pd.Index(["a", "b"]),
    pd.date_range("2024", periods=2, tz="UTC"),
    pd.Series([0.5, 1.5], [0.25, 0.75]),
    pd.array(["a", "b"]),
    np.array([["a", 1], [None, (2, 3)]], dtype=object),
    np.array(["a", "\udcff\n\0b"], dtype=object),
    np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    np.empty((0, 3), np.uint32),
    2**80,
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_any_plain_parameter_value_comes_back(value, path):
    loaded = reloaded(pickle.loads(pickle.dumps(model_of(CyclicRegressor))).set_params(horizon=value), path).horizon
    assert type(loaded) is type(value)
    assert (np.array_equal(loaded, value) if hasattr(value, "shape") else loaded == value) and str(
        getattr(loaded, "tzinfo", "")
    ) == str(getattr(value, "tzinfo", ""))
    json.loads(path.read_text("ascii"), parse_constant=pytest.fail)


def test_a_random_state_comes_back_where_it_stood(path):
    model = fitted(GBDTERegressor, X, Y, random_state=np.random.RandomState(3))
    assert reloaded(model, path).random_state.random() == model.random_state.random()


def test_what_several_terms_share_is_stored_once(path):
    loaded = reloaded(fitted(CyclicRegressor, X, Y, terms=["shop", ("shop", "item"), ("shop", "promo")]), path)
    assert path.read_text().count('"north"') == 1
    assert len({id(factor.cells.bins[0]) for factor in loaded.model_.factors}) == 1


def test_each_version_has_stored_files_and_they_hold_every_class():
    assert {file.parts[-3] for file in FILES} == {f"v{number + 1}" for number in range(FORMAT_VERSION)}
    held = {entry["type"] for file in FILES for entry in json.loads(file.read_text())["entries"]}
    assert held == {*CLASSES, "array", "object_array"}
    assert all(tag_of(class_of(tag)) == tag for tag in CLASSES)


def test_the_manual_lists_every_tag():
    manual = (STORED.parents[1] / "docs" / "saving.md").read_text()
    assert [tag for tag in SPELLINGS if f"`{tag}`" not in manual] == []


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parts[-3]}-{file.stem}")
def test_a_stored_file_predicts_what_it_did_when_it_was_written(file):
    record = json.loads((file.parents[1] / "expected.json").read_text())
    model, rows, expected = load(file), pd.DataFrame(record["rows"]), record["models"][file.stem]
    if hasattr(model, "classes_"):
        assert model.predict(rows).tolist() == expected["predict"]
    else:
        assert_same(model.predict(rows), expected["predict"], 1e-12)
    assert_same(model.explain(rows)[list(expected["explain"])], pd.DataFrame(expected["explain"]).to_numpy(), 1e-12)


class Root(Basis):
    def evaluate(self, t):
        return np.sqrt(np.abs(t))


class Steps(Smoother):
    def functions(self, x, weight):
        return x > np.median(x)


@dataclass
class MyPoisson(Poisson):
    pass


class MyRegressor(CyclicRegressor):
    pass


def schedule(cycle):
    return 0.9


@pytest.mark.parametrize(
    ("kind", "parameters", "message"),
    [
        (GBDTERegressor, {"basis": [Root()]}, r"basis\[0\].*class Root"),
        (CyclicRegressor, {"terms": [Term("price", smoother=Steps())]}, r"terms\[0\].smoother.*class Steps"),
        (CyclicRegressor, {"loss": MyPoisson()}, "loss.*class MyPoisson"),
        (CyclicRegressor, {"callbacks": [lambda record: None]}, r"callbacks\[0\].*set_params\(callbacks=None\)"),
        (CyclicRegressor, {"learning_rate": schedule}, "learning_rate.*function schedule.*set_params"),
        (MyRegressor, {}, "this estimator.*class MyRegressor"),
    ],
)
def test_a_users_own_code_is_refused_by_name_and_the_old_file_stays(kind, parameters, message, path):
    path.write_text("old")
    model = fitted(kind, X, np.abs(Y), **parameters)
    with pytest.raises(ValueError, match=f"Cannot save {message}"):
        model.save(path)
    assert path.read_text() == "old" and os.listdir(path.parent) == [path.name]
    if "set_params" in message:
        assert (
            reloaded(model.set_params(callbacks=None, learning_rate=1.0), path).predict(X) == model.predict(X)
        ).all()


def test_only_a_fitted_estimator_is_saved(path):
    with pytest.raises(NotFittedError):
        quick(CyclicRegressor).save(path)
    with pytest.raises(TypeError, match="not a Pipeline"):
        save(make_pipeline(model_of(CyclicRegressor)), path)


def test_a_write_that_fails_leaves_the_old_file_whole(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        model_of(CyclicRegressor).save(path)
    assert path.read_text() == "old" and os.listdir(path.parent) == [path.name]


def test_saving_keeps_links_and_permissions_and_names_a_bad_path(path):
    model, link = model_of(CyclicRegressor), path.with_name("latest.json")
    path.touch(0o640)
    link.symlink_to(path)
    model.save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640 and isinstance(load(path), CyclicRegressor)
    with pytest.raises(FileNotFoundError, match=r"folder .*absent"):
        model.save(path.parent / "absent" / "model.json")
    with pytest.raises(IsADirectoryError, match="it is a folder"):
        model.save(path.parent)


def test_reformatting_does_no_harm(path):
    model = model_of(GBDTERegressor)
    model.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True), "utf-8-sig", newline="\r\n")
    assert (load(path).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (pickle.dumps([1]), "looks like a pickle"),
        (b"a,b\n1,2\n", "not a JSON object"),
        (b"[1]", "not a JSON object"),
        (b'{"learner": {}}', "JSON of another kind"),
        (b'{"a": \xff', "not valid JSON"),
        (b'{"a":' * 100_000, "not valid JSON"),
    ],
    ids=range(7),
)
def test_a_foreign_file_is_named_as_such(content, message, path):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match=f"model.json' is not a cyclic_te model file.*{message}"):
        load(path)


def test_any_truncation_or_changed_byte_is_noticed(path):
    model_of(GBDTERegressor).save(path)
    whole = path.read_bytes()
    for position in np.random.default_rng(0).integers(whole.index(b'"sha256"'), len(whole) - 2, 100):
        path.write_bytes(whole[:position])
        with pytest.raises(ModelFileError, match="truncated"):
            load(path)
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        with pytest.raises(ModelFileError, match="damaged"):
            load(path)


def rewrite(path, document):
    """With a right checksum, as a faulty tool of someone's own would."""
    path.write_text(json.dumps(document | {"sha256": checksum(map(canonical, document["entries"]))}))


def first(document, tag):
    return next(entry for entry in document["entries"] if entry["type"] == tag)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document.update(version=FORMAT_VERSION + 1), "newer than version.*Upgrade"),
        (lambda document: document.update(version="1"), "damaged"),
        (lambda document: document.update(entries=[]), "damaged"),
        (lambda document: document["entries"].pop(), "not an estimator"),
        (lambda document: first(document, "Trend").update(type="pathlib.Path"), "'pathlib.Path'.*Upgrade"),
        (lambda document: first(document, "Trend")["fields"].update(damping=1), "'damping' of Trend.*Upgrade"),
        (lambda document: first(document, "Schema")["fields"].update(time={"ref": 9999}), "damaged"),
        (lambda document: first(document, "Schema")["fields"].update(time=None), "time functions do not agree"),
        (lambda document: first(document, "array").update(dtype="O"), "dtype object"),
        (lambda document: first(document, "array").update(shape=[10**6, 10**6]), "above the limit"),
    ],
)
def test_a_newer_or_inconsistent_file_is_refused(change, message, path):
    model_of(CyclicRegressor).save(path)
    document = json.loads(path.read_text())
    change(document)
    rewrite(path, document)
    with pytest.raises(ModelFileError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("name", "tag", "field", "change"),
    [
        ("cyclic_labels", "Factor", "weights", lambda array: array[:-1]),
        ("cyclic_labels", "Cells", "combinations", lambda array: array + 99),
        ("cyclic_labels", "CategoryBins", "levels", lambda array: np.append(array, 99)),
        ("cyclic_smoothers", "NumericBins", "edges", lambda array: np.append(array, 99)),
        ("cyclic_amounts", "TimePart", "centre", lambda array: np.append(array, 0)),
        ("gbdte_automatic", "Curves", "values", lambda array: array[:, :-1]),
        ("gbdte_automatic", "Curves", "values", lambda array: array[:-1]),
        ("gbdte_labels", "Forest", "left", lambda array: array + 1),
        ("gbdte_labels", "Forest", "feature", lambda array: array + 4),
        ("gbdte_labels", "Forest", "table", lambda array: array + 800),
        ("gbdte_labels", "Forest", "bits", lambda array: ~array),
        ("gbdte_labels", "Forest", "bits", lambda array: array[:-1]),
        ("gbdte_labels", "Forest", "starts", lambda array: array + 1),
        ("gbdte_labels", "Forest", "weights", lambda array: array[:, :1]),
        ("gbdte_labels", "TreeModel", "directions", lambda array: array[:1]),
    ],
)
def test_arrays_that_would_lead_a_kernel_astray_are_refused(name, tag, field, change, path):
    document = json.loads((STORED / f"v{FORMAT_VERSION}" / "models" / f"{name}.json").read_text())
    for entry in document["entries"]:
        if entry["type"] == tag and "base64" in (array := document["entries"][entry["fields"][field]["ref"]]):
            array.update(arrays.pack(change(arrays.unpack(array))))
    rewrite(path, document)
    with pytest.raises(ModelFileError, match="do not agree"):
        load(path)


def test_a_file_past_the_size_limit_is_neither_written_nor_read(path, monkeypatch):
    model = model_of(CyclicRegressor)
    model.save(path)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", path.stat().st_size - 1)
    for action in (model.save, load):
        with pytest.raises(ValueError, match=r"size .* above the limit"):
            action(path)
