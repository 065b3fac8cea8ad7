"""The first look at the training rows: checks, and sketches that merge across partitions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..threads import map_threads
from .bins import is_special
from .columns import factorize, holds_durations, kind_of, read_numbers
from .precision import require_moderate, require_resolved
from .sketch import RESOLUTION, LevelSketch, NumberSketch
from .table import Table
from .target import distinct_labels, finite_numbers, read_amounts, read_vector
from .time import read_times, require_present, require_same_kind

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
    offsets: Sequence[Hashable] = ()  # the exposure and the prior prediction


@dataclass
class Survey:
    n_rows: int
    weight: float  # the sum of the weights' sizes
    signed: bool  # whether some weights are negative
    features: dict[Hashable, Sketch]
    columns: dict[Hashable, NumberSketch]
    time: NumberSketch | None
    classes: np.ndarray | None  # the distinct labels
    lowest: float  # of the target
    highest: float
    durations: dict[Hashable, bool]  # for each column read as numbers, whether it holds durations

    @classmethod
    def merge(cls, parts: Sequence[Survey], resolution: int = RESOLUTION) -> Survey:
        parts = [part for part in parts if part.n_rows] or parts[:1]
        first = parts[0]
        return cls(
            sum(part.n_rows for part in parts),
            sum(part.weight for part in parts),
            any(part.signed for part in parts),
            {name: _merge([part.features[name] for part in parts], name, resolution) for name in first.features},
            {name: NumberSketch.merge([part.columns[name] for part in parts]) for name in first.columns},
            first.time and _merge([part.time for part in parts], "time", RESOLUTION, is_time=True),
            None if first.classes is None else distinct_labels(np.concatenate([part.classes for part in parts])),
            min(part.lowest for part in parts),
            max(part.highest for part in parts),
            {name: held for part in parts for name, held in part.durations.items()},
        )


def _merge(sketches: list[Any], name: Hashable, resolution: int, is_time: bool = False) -> Any:
    sketches = [sketch for sketch in sketches if len(sketch.weight)] or sketches[:1]
    if len({type(sketch) for sketch in sketches}) > 1:
        raise ValueError(f"Column {name!r} holds numbers in some partitions and text in others. Give it one type.")
    if isinstance(sketches[0], LevelSketch):
        return LevelSketch.merge(sketches)
    for sketch in sketches:
        require_same_kind(sketch.time_kind, sketches[0].time_kind, name, "in another partition it holds")
    return NumberSketch.merge(sketches, resolution, is_time)


class Partition:
    """Training rows held in this process, without those of zero weight."""

    def __init__(self, table: Table, y: Any, sample_weight: Any) -> None:
        self.table = table
        self.y = None if y is None else read_vector(y, table, "y")
        self.weight: np.ndarray | None = None
        if sample_weight is not None:
            if isinstance(sample_weight, Real):
                sample_weight = np.full(table.n_rows, sample_weight)
            weight = finite_numbers(read_vector(sample_weight, table, "sample_weight"), "sample_weight")
            require_moderate(weight.min(initial=0), weight.max(initial=0), "sample_weight")
            if not weight.all():
                kept = np.flatnonzero(weight)
                table.keep(kept)
                weight, self.y = weight[kept], None if self.y is None else self.y[kept]
            self.weight = None if (weight == 1).all() else weight

    def survey(self, request: Request, n_threads: int) -> Survey:
        size = None if self.weight is None else np.abs(self.weight)
        classes, lowest, highest = None, 0.0, 1.0
        if self.y is not None and request.classify:
            classes = distinct_labels(self.y)
        elif self.y is not None:
            self.y = read_amounts(self.y)
            lowest, highest = (float(self.y.min()), float(self.y.max())) if len(self.y) else (np.inf, -np.inf)
            require_moderate(lowest, highest, "y")

        def sketch(job: tuple[str, Hashable]) -> Any:
            role, name = job
            if role == "feature":
                return self._feature_sketch(name, request, size)
            if role == "column":
                return NumberSketch.of(finite_numbers(self.table.column(name), name), size)
            times, kind = read_times(self.table.column(name), name)
            require_present(times, name)
            return NumberSketch.of(times, size, time_kind=kind, is_time=True)

        jobs = [("time", request.time)] * (request.time is not None)
        jobs += [("feature", name) for name in request.features] + [("column", name) for name in request.columns]
        found = dict(zip(jobs, map_threads(sketch, jobs, n_threads), strict=True))
        for (role, name), one in found.items():
            if isinstance(one, NumberSketch):
                require_resolved(self.table.column(name), one, name)
                if role != "feature":
                    require_moderate(one.low.min(initial=0), one.high.max(initial=0), name)
        numeric = [name for (_, name), one in found.items() if isinstance(one, NumberSketch) and len(one.low)]
        numeric += [name for name in request.offsets if name in self.table.names]
        return Survey(
            self.table.n_rows,
            float(self.table.n_rows if size is None else size.sum()),
            self.weight is not None and bool((self.weight < 0).any()),
            {name: found["feature", name] for name in request.features},
            {name: found["column", name] for name in request.columns},
            found.get(("time", request.time)),
            classes,
            lowest,
            highest,
            {name: holds_durations(self.table.column(name)) for name in numeric},
        )

    def _feature_sketch(self, name: Hashable, request: Request, size: np.ndarray | None) -> Sketch:
        column = self.table.column(name)
        # The time column is a time as a feature too, also when it is written as text.
        kind = "category" if name in request.categorical else "date" if name == request.time else kind_of(column, name)
        if kind == "category":
            ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)
            positions, distinct = factorize(column, name, keep_unused=True) if ordered else self.table.factorized(name)
            limits.require_few_levels(len(distinct), name)
            return LevelSketch.of(positions, distinct, size, ordered)
        values, time_kind = read_times(column, name) if kind == "date" else (read_numbers(column, name), "number")
        for code in request.special.get(name, ()):
            values = np.where(is_special(values, code, time_kind, name), np.nan, values)
        return NumberSketch.of(values, size, request.resolution, time_kind)
