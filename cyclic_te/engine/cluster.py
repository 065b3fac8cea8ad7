"""Dask DataFrames: training on a cluster, and lazy predictions."""

import copy
import pickle
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Real
from typing import Any

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import tokenize

from ..data.survey import Partition, Request, Survey
from ..data.table import Table, require_column
from .intake import Encoding, Schema, Source
from .rows import Rows

try:
    from distributed import Client, LocalCluster, get_client
except ImportError as error:
    raise ImportError("Dask tables need dask.distributed. Install this package with its [dask] extra.") from error

from .cluster_crew import Crew, finish, require_same_rows
from .cluster_rows import DaskRows
from .cluster_shard import arrays_of, detached

_SURVEYS_PER_MERGE = 32
_PAIRING_ADVICE = "Take both from one Dask DataFrame, as in fit(table, table['y'])."


@contextmanager
def local_client(n_workers: int | None = None, **options: Any) -> Iterator[Client]:
    """A client of new worker processes that listen on the loopback address only. `options` go to `LocalCluster`."""
    settings = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        # Even without a dashboard the scheduler serves HTTP, by default on a fixed port.
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=n_workers, **settings | options) as cluster,
        Client(cluster, direct_to_workers=True) as client,
    ):
        yield client


class DaskSource(Source):
    """A Dask table. It is read twice, for the survey and for the encoding, and no raw partition is kept."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        self.client, self.X = _current_client(), X
        self.y = _partitioned_like(X, y, "y")
        is_constant = sample_weight is None or isinstance(sample_weight, Real)
        self.weight = sample_weight if is_constant else _partitioned_like(X, sample_weight, "sample_weight")
        # In fit(table, table["y"]) the target is no feature.
        self.names = Table(pd.DataFrame(columns=X.columns)).names
        self.target = self.y.name if self._is_column(self.y) else None
        self._n_surveyed: int | None = None
        self._open = ExitStack()

    def survey(self, request: Request) -> Survey:
        parts = self._map(_survey, request, [*request.features, request.time, *request.columns])
        merge = dask.delayed(Survey.merge)
        while len(parts) > 1:
            starts = range(0, len(parts), _SURVEYS_PER_MERGE)
            parts = [merge(parts[start : start + _SURVEYS_PER_MERGE], request.resolution) for start in starts]
        future = self.client.compute(parts[0], optimize_graph=False)
        finish(self.client, [future])
        survey = future.result()
        self._n_surveyed = survey.n_rows
        return survey

    def rows(self, encoding: Encoding) -> Rows:
        partitions = self._map(_encode, encoding, _columns_read(encoding.schema))
        rows = DaskRows.of(Crew(self.client, partitions, encoding.block_rows))
        self._open.callback(rows.dispatcher.close)
        if self._n_surveyed is not None:
            require_same_rows(rows.n_rows, self._n_surveyed)
        if not rows.n_rows:
            raise ValueError("The Dask table has 0 samples, or all its sample weights are zero.")
        return rows

    def __exit__(self, *error: object) -> None:
        self._open.close()

    def _is_column(self, series: Any) -> bool:
        return series.name in self.X.columns and tokenize(series) == tokenize(self.X[series.name])

    def _map(self, function: Callable[[Partition, Any], Any], argument: Any, names: Sequence[Hashable]) -> list[Any]:
        """A delayed `function(partition, argument)` for each partition. It reads only the columns in `names`."""
        for name in names:
            if name is not None:
                require_column(name, self.X.columns.tolist())
        vectors = [self.y, self.weight]
        series = [vector for vector in vectors if isinstance(vector, dd.Series)]
        if all(map(self._is_column, series)):
            frames = _only(self.X, [*names, *(one.name for one in series)]).to_delayed()
            parts = [[frame[one.name] for frame in frames] for one in series]
        else:
            # Optimised apart, X and y could each get a shuffle of their own, and so their own order of rows.
            frames, *parts = (one.to_delayed(optimize_graph=False) for one in (self.X, *series))
        if len(parts) == 1:
            parts.append([self.weight] * len(frames))
        task, shared = dask.delayed(_on_partition), _shipped_once((function, argument))
        return [task(shared, *part) for part in zip(frames, *parts, strict=True)]


def _current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise RuntimeError(
            "Fitting on a Dask DataFrame needs a running dask.distributed client. Connect with Client(address), or "
            "start workers on this machine with Client(). If the table fits in memory, pass X.compute() instead."
        ) from None


def _partitioned_like(X: Any, values: Any, name: str) -> Any:
    if isinstance(values, dd.DataFrame) and len(values.columns) == 1:
        values = values[values.columns[0]]
    if not isinstance(values, dd.Series):
        raise TypeError(
            f"X is a Dask DataFrame, so {name} must be a Dask Series, not a {type(values).__name__}. {_PAIRING_ADVICE}"
        )
    ours, theirs = X.divisions, values.divisions  # the index labels that bound the partitions, or else all None
    if X.known_divisions and ours != theirs and (ours[0], ours[-1]) == (theirs[0], theirs[-1]):
        values = values.repartition(divisions=ours)
    if values.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions} partitions but {name} has {values.npartitions}, so their rows cannot be paired. "
            + _PAIRING_ADVICE
        )
    return values


def _columns_read(schema: Schema) -> list[Hashable]:
    time = schema.time.name if schema.time else None
    return [*schema.features, time, *schema.columns, schema.exposure, schema.prior_prediction]


def _only(X: Any, names: Sequence[Hashable]) -> Any:
    """X without its other columns, which Dask then need not read."""
    wanted = set(names)
    return X[[name for name in X.columns if name in wanted]]


def _shipped_once(value: Any) -> Any:
    """A snapshot of `value`, pickled, as one node of a graph however many tasks take it."""
    return dask.delayed(cloudpickle.dumps(value), traverse=False)


def _on_partition(shared: bytes, frame: pd.DataFrame, y: pd.Series, weight: Any) -> Any:
    for name, values in (("y", y), ("sample_weight", weight)):
        if isinstance(values, pd.Series) and len(values) != len(frame):
            raise ValueError(
                f"A partition of X has {len(frame):,} rows but that of {name} has {len(values):,}, so their rows "
                f"cannot be paired. {_PAIRING_ADVICE}"
            )
    function, argument = pickle.loads(shared)
    return function(Partition(Table(frame), y, weight), argument)


def _survey(partition: Partition, request: Request) -> Survey:
    return partition.survey(request, 1)


def _encode(partition: Partition, encoding: Encoding) -> dict[str, Any]:
    return detached(arrays_of(encoding(partition, 1))) if partition.table.n_rows else {"size": 0}


def predict_lazily(estimator: Any, method: str, X: Any, columns: Sequence[Hashable] | None, *args: Any) -> Any:
    """`estimator.method(partition, *args)` as a Dask Series with X's index, or a DataFrame with these `columns`."""
    model = estimator.model_
    if model.schema.names != list(range(len(model.schema.names))):  # else columns are matched by position
        needed = _columns_read(model.schema)
        used = {bins.name for bins in model.bins()}
        for name in needed:
            if name is not None and (name in used or name not in model.schema.features):
                require_column(name, X.columns.tolist())
        X = _only(X, needed)
    index = dd.utils.make_meta(X).index
    if columns is None:
        labels = method == "predict" and model.classes is not None
        meta = pd.Series(model.classes[:0] if labels else np.empty(0), index, name=method)
    else:
        meta = pd.DataFrame(np.empty((0, len(columns))), index, list(columns))
    serial = copy.copy(estimator)
    serial.n_jobs = 1  # Dask runs a partition on each of its threads
    return X.map_partitions(_predict, _shipped_once((serial, method, args, meta)), meta=meta, enforce_metadata=False)


def _predict(frame: pd.DataFrame, shared: bytes) -> Any:
    estimator, method, args, meta = pickle.loads(shared)
    values = np.asarray(getattr(estimator, method)(frame, *args) if len(frame) else meta)
    if meta.ndim == 1:
        return pd.Series(values, frame.index, meta.dtype, meta.name)
    return pd.DataFrame(values, frame.index, meta.columns, copy=False)
