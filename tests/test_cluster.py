"""Fits on a real cluster of worker processes, against the same fits in this process."""

import copy
import gc
import logging
import os
import pickle
import time
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss, mean_poisson_deviance

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTEClassifier, GBDTERegressor, datasets
from cyclic_te.data.survey import Request
from cyclic_te.engine.holdout import between
from cyclic_te.engine.intake import Encoding, Schema
from cyclic_te.losses import regression_loss

pytest.importorskip("distributed")

import dask
import dask.dataframe as dd
import psutil

from cyclic_te.engine import cluster_crew, cluster_rows
from cyclic_te.engine.cluster import DaskSource, local_client
from cyclic_te.engine.cluster_rows import traffic

STATIC = CyclicRegressor(loss="poisson", time="date", basis=[], interactions=0)


@pytest.fixture(scope="module")
def cluster():
    with local_client(2, silence_logs=logging.CRITICAL) as client:
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2, timeout=60)
    return cluster


@pytest.fixture(scope="module")
def sales():
    table = datasets.make_retail(4000, n_items=12, n_stores=4, n_days=400).drop(columns="true_mean")
    return table.rename(columns={"sales": "y"}).astype({"store": "string"})


def cut(table, *bounds):
    """The table in partitions that end at these rows, with unknown divisions and categories."""
    edges = [0, *bounds, len(table)]
    parts = [table.iloc[start:stop] for start, stop in pairwise(edges)]
    trim = dict.fromkeys(table.select_dtypes("category"))
    parts = [part.assign(**{name: part[name].cat.remove_unused_categories() for name in trim}) for part in parts]
    meta = dd.utils.clear_known_categories(table.iloc[:0])
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=meta, verify_meta=False)


def fit_locally(model, table, **options):
    return clone(model).fit(table.drop(columns="y"), table["y"], **options)


def assert_same_model(found, expected, table):
    pd.testing.assert_frame_equal(found.explain(table), expected.explain(table), rtol=1e-6, atol=1e-7)


def loss_of(model, table):
    if is_classifier(model):
        return log_loss(table["y"], model.predict_proba(table))
    return mean_poisson_deviance(table["y"], model.predict(table))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def held_by_workers(client):
    """The numbers of actors and of task results."""
    counts = client.run(lambda dask_worker: (len(dask_worker.state.actors), len(dask_worker.data)))
    return tuple(np.sum(list(counts.values()), axis=0))


@pytest.mark.parametrize(
    "model",
    [
        CyclicRegressor(loss="poisson", time="date"),
        GBDTERegressor(loss="poisson", time="date"),
        CyclicClassifier(time="date"),
        GBDTEClassifier(time="date"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_defaults_match_the_local_fit(client, sales, model):
    if is_classifier(model):
        sales = sales.assign(y=np.where(sales["y"] > sales["y"].median(), "high", "low"))
    past, future = sales.iloc[:3400], sales.iloc[3400:]
    table = dd.from_pandas(past, npartitions=5)
    found, expected = clone(model).fit(table, table["y"]), fit_locally(model, past)
    for rows in (past, future):
        assert loss_of(found, rows) == pytest.approx(loss_of(expected, rows), rel=0.005)


PARTITIONINGS = {
    "one": lambda table: cut(table),
    "sorted by item": lambda table: cut(table.sort_values("item"), 1000, 2000, 3000),
    "sorted by price": lambda table: cut(table.sort_values("price"), 1300, 2600),
    "sorted by target": lambda table: cut(table.sort_values("y"), 50, 2000),
    "skewed and empty": lambda table: cut(table, 0, 1, 1, 3900, 3999, 4000),
    "many": lambda table: dd.from_pandas(table, npartitions=40),
    "shuffled": lambda table: dd.from_pandas(table, npartitions=3).shuffle("store", ignore_index=True),
}


@pytest.mark.parametrize("name", PARTITIONINGS)
def test_partitioning_does_not_change_the_model(client, sales, name):
    table = PARTITIONINGS[name](sales)
    found = clone(STATIC).fit(table.drop(columns="y"), table["y"])
    assert_same_model(found, fit_locally(STATIC, sales), sales)


def test_bins_of_a_continuous_feature_come_from_all_partitions(client):
    rng = np.random.default_rng(0)
    x = np.sort(rng.lognormal(size=30_000))
    frame = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(1 + np.sin(2 * np.log(x))))})
    table, model = cut(frame, 200, 22_000, 22_000), CyclicRegressor(loss="poisson", max_bins=20)
    found = clone(model).fit(table, table["y"])
    assert found.factors("x")["rows"].iloc[:20].to_numpy() == pytest.approx(1500, rel=0.02)
    assert loss_of(found, frame) == pytest.approx(loss_of(fit_locally(model, frame), frame), rel=0.005)


def test_parquet_with_weights_an_exposure_and_a_column_missing_from_one_file(client, sales, tmp_path):
    rng = np.random.default_rng(1)
    frame = sales.assign(weight=rng.integers(0, 3, len(sales)), hours=rng.uniform(1, 2, len(sales)))
    frame.loc[:999, ["store", "price"]] = None
    frame.loc[1000:1999, "weight"] = 0
    dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    model = clone(STATIC).set_params(features=["item", "store", "price"], exposure="hours")
    expected = fit_locally(model, frame, sample_weight=frame["weight"])
    assert_same_model(clone(model).fit(table, table["y"], table["weight"]), expected, frame)
    assert_same_model(clone(model).fit(table, table[["y"]] + 0, table["weight"] * 1.0), expected, frame)


def test_the_target_is_not_a_feature(client, sales):
    table = dd.from_pandas(sales, npartitions=2)
    model = clone(STATIC).fit(table, table["y"], sample_weight=2)
    assert_same_model(model, fit_locally(STATIC, sales, sample_weight=2), sales.drop(columns="y"))


def test_a_target_with_other_divisions_is_aligned(client, sales):
    X, y = dd.from_pandas(sales.drop(columns="y"), npartitions=3), dd.from_pandas(sales["y"], npartitions=5)
    assert_same_model(clone(STATIC).fit(X, y), fit_locally(STATIC, sales), sales)


def test_bad_input_is_refused(client, sales):
    table, model = cut(sales, 1000), clone(STATIC)
    with pytest.raises(ValueError, match="X has 2 partitions but y has 3"):
        model.fit(table, cut(sales, 1000, 2000)["y"])
    with pytest.raises(ValueError, match="rows but that of sample_weight has"):
        model.fit(table, table["y"], cut(sales, 2000)["price"])
    with pytest.raises(TypeError, match="y must be a Dask Series"):
        model.fit(table, sales["y"])
    with pytest.raises(ValueError, match=r"'y' has .* missing"):
        model.fit(table, table["y"].where(table["y"] > 0))
    with pytest.raises(ValueError, match="0 samples"):
        model.fit(table[table["y"] < 0], table[table["y"] < 0]["y"])
    with pytest.raises(ValueError, match="An exposure must lie between"):
        model.set_params(exposure="price").fit(table.assign(price=-1.0), table["y"])


def test_a_table_that_changes_between_reads_is_refused(client, sales, tmp_path):
    def shrinking(part):
        (tmp_path / str(time.time_ns())).touch()
        return part.iloc[len(os.listdir(tmp_path)) :]

    table = dd.from_pandas(sales, npartitions=1).map_partitions(shrinking, meta=sales.iloc[:0])
    with pytest.raises(ValueError, match="different number of rows"):
        clone(STATIC).fit(table, table["y"])


def test_validation_rows_on_dask(client, sales):
    past, future = sales.iloc[:3000], sales.iloc[3000:]
    table, held = cut(past, 1000), cut(future, 0, 500)
    found = clone(STATIC).fit(table, table["y"], X_val=held, y_val=held["y"])
    expected = fit_locally(STATIC, past, X_val=future.drop(columns="y"), y_val=future["y"])
    np.testing.assert_allclose(found.history_["validation_loss"], expected.history_["validation_loss"], rtol=1e-6)


def test_an_update_on_dask(client, sales):
    past, later = sales.iloc[:3000], sales.iloc[3000:]
    model, table = CyclicRegressor(loss="poisson", time="date"), cut(later, 0, 500)
    found = fit_locally(model, past)
    expected = copy.deepcopy(found).update(later.drop(columns="y"), later["y"])
    assert_same_model(found.update(table, table["y"]), expected, sales)


def test_widths_and_quantiles(client, sales):
    model, table = clone(STATIC).set_params(loss="negative_binomial"), cut(sales, 1000, 3000)
    found = clone(model).fit(table, table["y"]).predict_quantiles(table, [0.1, 0.9]).compute()
    np.testing.assert_array_equal(found, fit_locally(model, sales).predict_quantiles(sales, [0.1, 0.9]))


def test_predictions_are_lazy_and_keep_the_index(client, sales):
    frame = sales.assign(y=np.where(sales["y"] > 3, "high", "low")).set_axis(sales.index * 2)
    model = fit_locally(CyclicClassifier(time="date", basis=[], interactions=0), frame)
    table, methods = cut(frame, 0, 1500), ("predict", "predict_proba", "decision_function", "explain")
    lazy, expected = ([getattr(model, name)(rows) for name in methods] for rows in (table, frame))
    model.fit(frame[["date", "item"]], frame["y"])  # what was asked of the old model stays its answer
    assert [type(one) for one in lazy] == [dd.Series, dd.DataFrame, dd.Series, dd.DataFrame]
    assert list(lazy[1].columns) == ["high", "low"]
    for promised, found, wanted in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert found.index.equals(frame.index)
        assert np.all(found.dtypes == promised.dtypes)
        np.testing.assert_array_equal(found.to_numpy(), wanted)
    with pytest.raises(ValueError, match="no column 'item'"):
        model.predict(table.drop(columns="item"))


def test_nothing_of_the_fit_stays_on_the_workers_or_in_the_model(client, sales):
    gc.collect()
    table, during = dd.from_pandas(sales, npartitions=4), []

    def look(record):
        during.append(eventually(lambda: held_by_workers(client) == (2, 0)))

    model = clone(STATIC).set_params(callbacks=[look]).fit(table, table["y"])
    assert during and all(during)
    assert eventually(lambda: held_by_workers(client) == (0, 0))
    stored = pickle.dumps(model.model_)
    assert not any(word in stored for word in (b"dask", b"distributed", b"cluster"))


def test_traffic_does_not_grow_with_the_rows(client, sales):
    def bytes_per_round_trip(copies):
        table, before = dd.from_pandas(pd.concat([sales] * copies), npartitions=2 * copies), replace(traffic)
        clone(STATIC).fit(table, table["y"])
        moved = traffic.bytes_sent + traffic.bytes_received - before.bytes_sent - before.bytes_received
        return moved / (traffic.round_trips - before.round_trips)

    assert bytes_per_round_trip(10) == pytest.approx(bytes_per_round_trip(1), rel=0.2)


def kill(pid):
    psutil.Process(pid).kill()


def test_a_killed_worker_changes_nothing(client, sales, monkeypatch):
    """The worker dies with a call under way, in the midst of a tree that is grown on a subset."""
    table = dd.from_pandas(sales, npartitions=5)
    model = GBDTERegressor(loss="poisson", time="date", basis=[], n_estimators=8, early_stopping=True)
    undisturbed = clone(model).fit(table, table["y"])
    victim, before, ask = min(client.run(os.getpid).values()), replace(traffic), cluster_crew.Crew.ask
    victims = [victim]

    def ask_and_kill(crew, shard, request):
        asked = ask(crew, shard, request)
        if traffic.round_trips == before.round_trips + 30 and victims:
            kill(victims.pop())
        return asked

    monkeypatch.setattr(cluster_crew.Crew, "ask", ask_and_kill)
    monkeypatch.setattr(cluster_rows, "_REQUEST_BYTES", 20_000)  # so that the replay takes several requests
    found = clone(model).fit(table, table["y"])
    assert traffic.shards_rebuilt == before.shards_rebuilt + 1
    np.testing.assert_array_equal(found.predict(sales), undisturbed.predict(sales))


def test_a_survivor_takes_over_when_no_worker_is_free(client, sales, monkeypatch):
    table, model = dd.from_pandas(sales, npartitions=5), CyclicRegressor(loss="poisson", time="date")
    undisturbed = clone(model).fit(table, table["y"])
    victim, before = min(client.run(os.getpid).values()), replace(traffic)
    monkeypatch.setattr(cluster_crew, "_REPLACEMENT_SECONDS", 0)
    model.set_params(callbacks=[lambda record: record["cycle"] == 1 and kill(victim)]).fit(table, table["y"])
    assert traffic.shards_rebuilt == before.shards_rebuilt + 1
    np.testing.assert_array_equal(model.predict(sales), undisturbed.predict(sales))


@pytest.fixture
def numbers(client):
    """Rows whose target counts from 0 to 99, the lower half on one worker and the upper half on the other."""
    table = cut(pd.DataFrame({"x": 0, "y": np.arange(100.0)}), 50)
    with DaskSource(table, table["y"], None) as source:
        source.survey(Request([]))
        yield source.rows(Encoding(Schema(["x"], []), [], regression_loss("squared_error", "auto", None, False), None))


def test_subsets_of_subsets_may_be_empty_on_some_workers_or_all(numbers):
    numbers.run(lambda block: setattr(block, "time", block.y))
    inner = numbers.subset(between, 40, 70).subset(between, 55, np.inf)
    assert (inner.n_rows, inner.reduce(min, lambda block: block.y.min())) == (15, 55)
    empty = inner.subset(between, 0, 10)
    assert (empty.n_rows, empty.sum(lambda block: block.y.sum())) == (0, 0)
    assert empty.subset(between, 0, 10).n_rows == 0


def test_workers_drop_a_subset_with_its_last_reference(client, numbers):
    def sets_held():
        numbers.sum(lambda block: None)
        held = client.run(lambda dask_worker: [len(actor.sets) for actor in dask_worker.state.actors.values()])
        return sorted(held.values())

    subset = numbers.subset(lambda block: block.y % 2 == 0)
    assert sets_held() == [[2], [2]]
    del subset
    assert sets_held() == [[1], [1]]


def test_a_deferred_call_keeps_the_arguments_that_it_was_given(numbers):
    step, before = np.ones(1), traffic.round_trips
    numbers.run(lambda block, step: block.work.update(score=block.y + step), step)
    step[:] = 100
    assert numbers.sum(lambda block: block.work["score"].sum()) == 5050
    assert traffic.round_trips == before + 1


def test_an_error_in_a_pass_is_not_taken_for_a_lost_worker(numbers, tmp_path):
    before = traffic.shards_rebuilt
    with pytest.raises(FileNotFoundError):
        numbers.sum(lambda block: (tmp_path / "absent").read_text())
    assert traffic.shards_rebuilt == before
