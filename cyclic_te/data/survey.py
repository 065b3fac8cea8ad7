"""The first look at the training rows: checks, and sketches that merge across partitions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from ..threads import map_threads
from .columns import Values, as_values, factorize, kind_of, read_numbers
from .sketch import RESOLUTION, LevelSketch, NumberSketch
from .table import Table
from .time import read_times, require_present

Sketch = NumberSketch | LevelSketch


@dataclass
class Request:
    """What to look at."""

    features: Sequence[Hashable]
    categorical: Sequence[Hashable] = ()
    time: Hashable = None
    columns: Sequence[Hashable] = ()  # data columns of the basis
    special: Mapping[Hashable, Sequence[Any]] = field(default_factory=dict)
    classify: bool = False
    resolution: int = RESOLUTION


@dataclass
class Survey:
    n_rows: int
    weight: float  # the sum of the weights' sizes
    signed: bool  # whether some weights are negative
    features: dict[Hashable, Sketch]
    columns: dict[Hashable, NumberSketch]
    time: NumberSketch | None
    classes: LevelSketch | None
    lowest: float  # of the target
    highest: float

    @classmethod
    def merge(cls, parts: Sequence["Survey"], resolution: int = RESOLUTION) -> "Survey":
        parts = [part for part in parts if part.n_rows] or parts[:1]
        first = parts[0]
        return cls(
            sum(part.n_rows for part in parts),
            sum(part.weight for part in parts),
            any(part.signed for part in parts),
            {name: _merge([part.features[name] for part in parts], name, resolution) for name in first.features},
            {name: NumberSketch.merge([part.columns[name] for part in parts]) for name in first.columns},
            first.time and NumberSketch.merge([part.time for part in parts if part.time]),
            first.classes and LevelSketch.merge([part.classes for part in parts if part.classes]),
            min(part.lowest for part in parts),
            max(part.highest for part in parts),
        )


def _merge(sketches: list[Any], name: Hashable, resolution: int) -> Sketch:
    sketches = [sketch for sketch in sketches if len(sketch.weight)] or sketches[:1]
    if len({type(sketch) for sketch in sketches}) > 1:
        raise ValueError(f"Column {name!r} holds numbers in some partitions and text in others. Give it one type.")
    if isinstance(sketches[0], LevelSketch):
        return LevelSketch.merge(sketches)
    return NumberSketch.merge(sketches, resolution)


class Partition:
    """Training rows held in this process, without those of zero weight."""

    def __init__(self, table: Table, y: Any, sample_weight: Any) -> None:
        self.table = table
        self.y = None if y is None else _vector(y, table, "y")
        self.weight: np.ndarray | None = None
        if sample_weight is not None:
            if np.ndim(sample_weight) == 0:
                sample_weight = np.full(table.n_rows, sample_weight)
            weight = finite_numbers(_vector(sample_weight, table, "sample_weight"), "sample_weight")
            if not weight.all():
                kept = np.flatnonzero(weight)
                table.keep(kept)
                weight, self.y = weight[kept], None if self.y is None else self.y[kept]
            self.weight = None if (weight == 1).all() else weight

    def survey(self, request: Request, n_threads: int) -> Survey:
        size = None if self.weight is None else np.abs(self.weight)
        classes, lowest, highest = None, 0.0, 1.0
        if self.y is not None and request.classify:
            positions, distinct = factorize(self.y, "y")
            _require_none_missing(positions < 0, "y")
            classes = LevelSketch.of(positions, distinct, size, ordered=False)
        elif self.y is not None:
            self.y = finite_numbers(self.y, "y")
            lowest, highest = self.y.min(initial=np.inf), self.y.max(initial=-np.inf)

        def sketch(job: tuple[str, Hashable]) -> Any:
            role, name = job
            if role == "feature":
                return self._feature_sketch(name, request, size)
            if role == "column":
                return NumberSketch.of(finite_numbers(self.table.column(name), name), size)
            times, kind = read_times(self.table.column(name), name)
            require_present(times, name)
            return NumberSketch.of(times, size, time_kind=kind)

        jobs = [("time", request.time)] * (request.time is not None)
        jobs += [("feature", name) for name in request.features] + [("column", name) for name in request.columns]
        found = dict(zip(jobs, map_threads(sketch, jobs, n_threads), strict=True))
        return Survey(
            self.table.n_rows,
            float(self.table.n_rows if size is None else size.sum()),
            self.weight is not None and bool((self.weight < 0).any()),
            {name: found["feature", name] for name in request.features},
            {name: found["column", name] for name in request.columns},
            found.get(("time", request.time)),
            classes,
            float(lowest),
            float(highest),
        )

    def _feature_sketch(self, name: Hashable, request: Request, size: np.ndarray | None) -> Sketch:
        column = self.table.column(name)
        kind = "category" if name in request.categorical else kind_of(column, name)
        if kind == "category":
            ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)
            return LevelSketch.of(*self.table.factorized(name), size, ordered)
        values, time_kind = read_times(column, name) if kind == "date" else (read_numbers(column, name), "number")
        if request.special.get(name):
            values = np.where(np.isin(values, request.special[name]), np.nan, values)
        return NumberSketch.of(values, size, request.resolution, time_kind)


def _vector(values: Any, table: Table, name: str) -> Values:
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    labels = getattr(values, "index", None)
    vector = as_values(values if len(getattr(values, "shape", "1")) == 1 else np.asarray(values))
    if vector.ndim != 1:
        if name != "y":
            raise ValueError(f"{name} must be one-dimensional, but its shape is {vector.shape}.")
        vector = column_or_1d(vector, warn=True)
    if len(vector) != table.n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {table.n_rows:,} rows but {name} has {len(vector):,}."
        )
    if isinstance(labels, pd.Index) and table.index is not None and _is_reordering(labels, table.index):
        raise ValueError(
            f"X and {name} have the same index labels in different orders, and rows are paired by position. "
            f"Pass {name}.loc[X.index] to pair them by label, or {name}.to_numpy() to keep this order."
        )
    return vector


def _is_reordering(labels: pd.Index, index: pd.Index) -> bool:
    # A plain 0, 1, 2, ... says nothing of which row is which.
    if labels.equals(index) or any(one.equals(pd.RangeIndex(len(one))) for one in (labels, index)):
        return False
    return labels.is_unique and bool(labels.isin(index).all())


def finite_numbers(values: Values, name: Hashable) -> np.ndarray:
    numbers = read_numbers(values, name)
    _require_none_missing(~np.isfinite(numbers), name)
    return numbers


def _require_none_missing(missing: np.ndarray, name: Hashable) -> None:
    if missing.any():
        raise ValueError(
            f"{name!r} has {np.count_nonzero(missing):,} missing (NaN) or infinite values. Fill them in or drop those "
            "rows."
        )
