"""From a user's table to blocks of rows, in training and in prediction alike."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data.bins import Bins
from ..data.columns import holds_durations
from ..data.survey import Partition, Request, Survey
from ..data.table import Table
from ..data.target import encode_labels, finite_numbers, read_amounts
from ..data.time import TimeAxis
from ..losses import Loss
from ..threads import map_threads, thread_count
from .rows import Block, LocalRows, Rows


@dataclass
class Schema:
    """Which column of X plays which role."""

    names: list[Hashable]  # all columns seen in training
    features: list[Hashable]
    time: TimeAxis | None = None
    columns: tuple[Hashable, ...] = ()  # data columns of the basis
    exposure: Hashable = None
    prior_prediction: Hashable = None
    durations: dict[Hashable, bool] = field(default_factory=dict)  # for each column read as numbers

    def align(self, table: Table, owner: str) -> Table:
        """Match columns by name where both sides have names, else by position."""
        was_array = self.names == list(range(len(self.names)))
        if table.is_array or (was_array and table.has_names):
            if len(table.names) != len(self.names):
                raise ValueError(
                    f"X has {len(table.names)} features, but {owner} is expecting {len(self.names)} features as input. "
                    "Without names on both sides, columns are matched by position."
                )
            if table.has_names or not was_array:
                now, then = ("has", "without") if table.has_names else ("does not have valid", "with")
                message = f"X {now} feature names, but {owner} was fitted {then} feature names"
                warnings.warn(f"{message}. Columns are matched by position.", UserWarning, stacklevel=4)
            table.rename(self.names)
        for name in table.names:
            if name in self.durations:
                _require_same_unit(table, name, self.durations[name])
        return table

    def encode(self, table: Table, bins: Sequence[Bins], loss: Loss, n_threads: int) -> Block:
        """The rows as one block, with codes for each of `bins`."""
        distinct = {one.key: one for one in bins}
        jobs: list[Callable[[], Any]] = [partial(self._times, table), partial(self._offset, table, loss)]
        jobs += [partial(one.encode, table) for one in distinct.values()]
        time, offset, *codes = map_threads(lambda job: job(), jobs, n_threads)
        columns = {name: finite_numbers(table.column(name), name) for name in self.columns}
        return Block(table.n_rows, dict(zip(distinct, codes, strict=True)), columns, time, offset)

    def _times(self, table: Table) -> np.ndarray | None:
        return None if self.time is None else self.time.encode(table.column(self.time.name))

    def _offset(self, table: Table, loss: Loss) -> np.ndarray | None:
        offset = None
        if self.prior_prediction is not None:
            low, high = {"identity": (-np.inf, np.inf), "log": (0, np.inf), "logit": (0, 1)}[loss.link]
            offset = loss.score(_within(table, self.prior_prediction, low, high, "A prior prediction"))
        if self.exposure is not None:
            logarithm = np.log(np.maximum(_within(table, self.exposure, 0, np.inf, "An exposure"), 1e-300))
            offset = logarithm if offset is None else np.maximum(offset + logarithm, np.log(1e-300))
        return offset


def _require_same_unit(table: Table, name: Hashable, held_durations: bool) -> None:
    """Durations count in days, and nothing says that plain numbers do."""
    values = table.column(name)
    if holds_durations(values) != held_durations and not np.all(pd.isna(values)):
        now, then = ("no durations", "did") if held_durations else ("durations", "did not")
        raise ValueError(f"Column {name!r} holds {now}, but in training it {then}. Convert it to the type it had then.")


def _within(table: Table, name: Hashable, low: float, high: float, what: str) -> np.ndarray:
    values = finite_numbers(table.column(name), name)
    outside = (values < low) | (values > high)
    if outside.any():
        raise ValueError(
            f"Column {name!r} has {np.count_nonzero(outside):,} values such as {values[outside][0]:g}. {what} must "
            f"lie between {low:g} and {high:g} for this loss. Correct or drop those rows."
        )
    return values


@dataclass
class Encoding:
    """All that is needed to turn a training partition into blocks."""

    schema: Schema
    bins: list[Bins]
    loss: Loss
    classes: np.ndarray | None
    weight_scale: float = 1.0
    half_life: float | None = None
    block_rows: int = 65_536

    def __call__(self, partition: Partition, n_threads: int) -> Block:
        block = self.schema.encode(partition.table, self.bins, self.loss, n_threads)
        block.y = read_amounts(partition.y) if self.classes is None else encode_labels(partition.y, self.classes)
        block.weight = partition.weight
        if self.weight_scale != 1 or self.half_life:
            block.weight = self.weight_scale * (np.ones(block.size) if block.weight is None else block.weight)
        if self.half_life and self.schema.time:
            block.weight *= np.exp2(np.clip((block.time - self.schema.time.end) / self.half_life, -200, 0))
        if self.loss.link == "log" and block.offset is not None:
            impossible = np.count_nonzero((block.offset < np.log(1e-299)) & (block.y > 0))
            if impossible:
                names = [name for name in (self.schema.exposure, self.schema.prior_prediction) if name is not None]
                raise ValueError(
                    f"Column {' or '.join(map(repr, names))} is 0 in {impossible:,} rows whose target is positive, "
                    "and no factor can scale 0 up. Give those rows a small positive value, or drop them."
                )
        return block


class Source:
    """Training data, wherever it is held."""

    names: list[Hashable]
    target: Hashable = None  # the column of X that is the target itself, if any

    def survey(self, request: Request) -> Survey:
        raise NotImplementedError

    def rows(self, encoding: Encoding) -> Rows:
        raise NotImplementedError

    def __enter__(self) -> Source:
        return self

    def __exit__(self, *error: object) -> None:
        """Release whatever holds the rows."""


def _are_equal(left: Any, right: Any) -> bool:
    return not (np.any(pd.isna(left)) or np.any(pd.isna(right))) and np.array_equal(np.asarray(left), np.asarray(right))


class LocalSource(Source):
    def __init__(self, table: Table, y: Any, sample_weight: Any, n_jobs: int | None) -> None:
        self.names = table.names
        self.partition = Partition(table, y, sample_weight)
        self.n_threads = thread_count(n_jobs, table.n_rows)
        name = getattr(y, "name", None)
        if isinstance(name, str) and name in self.names and _are_equal(table.column(name), self.partition.y):
            self.target = name

    def survey(self, request: Request) -> Survey:
        return self.partition.survey(request, self.n_threads)

    def rows(self, encoding: Encoding) -> Rows:
        return LocalRows(encoding(self.partition, self.n_threads), encoding.block_rows, self.n_threads)
