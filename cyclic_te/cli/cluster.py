"""`fit` and `predict` on Dask workers, for Parquet tables that need not fit in memory."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

try:
    import dask.dataframe as dd
    from distributed import Client
except ImportError as error:
    raise ImportError("A folder or a scheduler needs Dask. Install this package with its [dask] extra.") from error

from ..data.table import require_column
from ..engine.cluster import local_client
from ..persistence import load
from .applying import columns_as_learned, with_predictions
from .files import is_parquet
from .names import respelled
from .training import Recipe, Roles, columns_by_role


def fit(
    path: Path, scheduler: str | None, roles: Roles, ignore: list[str], recipe: Recipe, output: Path, jobs: int | None
) -> None:
    expected = columns_by_role(roles, ignore)
    with _connected(path, scheduler, jobs):
        table = _read(path, list(expected)).drop(columns=ignore)
        roles.check(table.columns.tolist())
        if roles.features is None:
            # Finding ids and constants would take another pass over every column.
            dates = table.select_dtypes(["datetime", "datetimetz"]).columns.difference(roles.named).tolist()
            for name in dates:
                print(f"Left out {name!r}: it holds dates.")
            roles = replace(roles, features=tuple(table.columns.drop([*roles.special, *dates])))
        weight = None if roles.sample_weight is None else table[roles.sample_weight]
        target = table[roles.target]
        counted = target if weight is None else target[weight != 0]
        model = recipe.estimator(counted.map_partitions(_telling_values, meta=target).compute(), roles)
        model.fit(table[roles.inputs()], target, weight).save(output)
    print(f"Wrote {output}")


def predict(
    model_path: Path,
    path: Path,
    scheduler: str | None,
    output: Path,
    explain: bool,
    levels: list[float],
    jobs: int | None,
) -> None:
    if output.exists():
        raise ValueError(f"{output} exists. Workers write a new folder of Parquet files: choose another --output.")
    model = load(model_path).set_params(n_jobs=1)
    with _connected(path, scheduler, jobs), TemporaryDirectory(dir=output.resolve().parent) as folder:
        table = _read(path, list(columns_as_learned(model)))
        first = table.head(1, npartitions=-1)
        if first.empty:
            raise ValueError(f"{path} has no rows.")
        meta = with_predictions(first, model, explain, levels).iloc[:0]
        predicted = table.map_partitions(_predict_partition, meta, model, explain, levels, meta=meta)
        draft = Path(folder) / output.name
        predicted.to_parquet(draft, write_index=False)
        draft.rename(output)
    print(f"Wrote {output}")


@contextmanager
def _connected(path: Path, scheduler: str | None, n_workers: int | None) -> Iterator[None]:
    if not is_parquet(path):
        raise ValueError(f"Workers read Parquet only. Convert {path}, or leave out --scheduler.")
    # Errors reach this process as exceptions, and the workers' logs would repeat them with tracebacks.
    with Client(scheduler) if scheduler else local_client(n_workers, silence_logs=logging.CRITICAL):
        yield


def _read(path: Path, wanted: list[str]) -> Any:
    if path.is_dir() and not any(is_parquet(file) for file in path.rglob("*.*") if file.is_file()):
        raise ValueError(f"The folder {path} holds no .parquet files.")
    table = dd.read_parquet(path.resolve())
    if table.index.name and table.index.name not in table.columns:
        table = table.reset_index()
    table = table.rename(columns=dict(zip(table.columns, respelled(table.columns, wanted), strict=True)))
    for name in wanted:
        require_column(name, table.columns.tolist())
    return table


def _telling_values(target: pd.Series) -> pd.Series:
    """A few of a partition's targets, from which the same loss is chosen as from all of them."""
    distinct = target.drop_duplicates()
    telling = [distinct.head(3), distinct[distinct.isna()]]
    if distinct.dtype.kind in "iuf":
        telling += [distinct.nsmallest(1), distinct.nlargest(1), distinct[distinct % 1 > 0].head(1)]
    return pd.concat(telling)


def _predict_partition(rows: pd.DataFrame, empty: pd.DataFrame, *arguments: Any) -> pd.DataFrame:
    return with_predictions(rows, *arguments) if len(rows) else empty
