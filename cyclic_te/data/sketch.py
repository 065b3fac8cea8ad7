"""Small weighted summaries of a column that merge across partitions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..compiled import kernel
from .levels import joined
from .time import TimeKind

RESOLUTION = 2048
_LONG_GAP = 1 / 32  # of the range of times; no run spans one, so that stray dates show


@dataclass
class NumberSketch:
    """Sorted runs of values. A run is one value where values are few, and always for a heavy value."""

    low: np.ndarray
    high: np.ndarray
    weight: np.ndarray
    mean: np.ndarray
    gap: float  # the smallest difference between two times; not measured for other columns
    time_kind: TimeKind = "number"

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        weight: np.ndarray | None,
        resolution: int = RESOLUTION,
        time_kind: TimeKind = "number",
        is_time: bool = False,
    ) -> NumberSketch:
        if weight is None:
            ordered, weights = np.sort(values), None
        else:
            order = np.argsort(values)
            ordered, weights = values[order], weight[order]
        ordered = ordered[: np.searchsorted(ordered, np.inf, side="right")]
        weights = None if weights is None else weights[: len(ordered)]
        bounds = _run_bounds(ordered, np.empty(0) if weights is None else np.cumsum(weights), resolution)
        bounds, gap = _parted_at_gaps(ordered, bounds) if is_time else (bounds, np.inf)
        starts, low, high = bounds[:-1], ordered[bounds[:-1]], ordered[bounds[1:] - 1]
        total = np.diff(bounds).astype(np.float64) if weights is None else np.add.reduceat(weights, starts)
        with np.errstate(over="ignore", invalid="ignore"):
            mean = low.copy()
            if (low < high).any():
                sums = np.add.reduceat(ordered if weights is None else ordered * weights, starts)
                mean = np.fmin(np.fmax(sums / total, low), high)
        return cls(low, high, total, mean, gap, time_kind)

    @classmethod
    def merge(cls, parts: Sequence[NumberSketch], resolution: int = RESOLUTION, is_time: bool = False) -> NumberSketch:
        parts = [part for part in parts if len(part.low)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        means, weights = (np.concatenate([getattr(part, field) for part in parts]) for field in ("mean", "weight"))
        merged = cls.of(means, weights, resolution, parts[0].time_kind, is_time)
        merged.low[0], merged.high[-1] = min(part.low[0] for part in parts), max(part.high[-1] for part in parts)
        exact = np.unique(np.concatenate([part.low[part.low == part.high] for part in parts]))
        merged.gap = min(*(part.gap for part in parts), np.diff(exact).min(initial=np.inf))
        return merged

    def moments(self) -> tuple[float, float]:
        """The mean and, up to the spread within runs, the standard deviation."""
        mean = np.average(self.mean, weights=self.weight)
        return float(mean), float(np.sqrt(np.average((self.mean - mean) ** 2, weights=self.weight)))


def _parted_at_gaps(ordered: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, float]:
    """The runs' bounds with one more at each long gap, and the shortest gap."""
    low = ordered[bounds[:-1]]
    with np.errstate(over="ignore"):  # such times are refused later, by name
        if (low == ordered[bounds[1:] - 1]).all():
            return bounds, float(np.diff(low).min(initial=np.inf))
        steps = np.diff(ordered)
        long = np.flatnonzero(steps > _LONG_GAP * (ordered[-1] - ordered[0]))
    return np.union1d(bounds, long + 1), float(steps.min(initial=np.inf, where=steps > 0))


@kernel
def _first_above(ordered: np.ndarray, start: int, value: float) -> int:
    """The first place from `start` on that holds more than `value`, by strides that double and then halve."""
    place, stride = start, 1
    while place + stride <= len(ordered) and ordered[place + stride - 1] <= value:
        place, stride = place + stride, 2 * stride
    while stride > 1:
        stride //= 2
        if place + stride <= len(ordered) and ordered[place + stride - 1] <= value:
            place += stride
    return place


@kernel
def _run_bounds(ordered: np.ndarray, cumulative: np.ndarray, resolution: int) -> np.ndarray:
    """Where each run starts, and the last one stops. `cumulative` sums the weights, and is empty if there are none.

    A run ends with the value that fills it, or before that value if it would fill a run alone or is infinite.
    """
    n, weighted = len(ordered), len(cumulative) > 0
    bounds, count = np.zeros(2 * resolution + 8, np.int64), 0
    while bounds[count] < n and count < resolution:
        bounds[count + 1] = _first_above(ordered, bounds[count], ordered[bounds[count]])
        count += 1
    if bounds[count] == n:
        return bounds[: count + 1]
    # Slightly off the round share, so that rounding in the weights cannot move a cut.
    full, count = (cumulative[-1] if weighted else n) / resolution * (1 - 1e-9), 0
    while bounds[count] < n:
        start = bounds[count]
        before = cumulative[start - 1] if weighted and start else 0.0
        filling = _first_above(cumulative, start, before + full) if weighted else start + int(full)
        place = start if ordered[start] == -np.inf else min(filling, n - 1)
        first, stop = place, _first_above(ordered, place, ordered[place])
        while first > start and ordered[first - 1] == ordered[place]:
            first -= 1
        alone = (cumulative[stop - 1] - cumulative[first - 1] if weighted else stop - first) >= full
        bounds[count + 1] = first if first > start and (alone or ordered[place] == np.inf) else stop
        count += 1
    return bounds[: count + 1]


@dataclass
class LevelSketch:
    """The categories that occur, in their stated order or else sorted, and the weight of each."""

    levels: np.ndarray
    weight: np.ndarray
    ordered: bool = False

    @classmethod
    def of(cls, positions: np.ndarray, distinct: np.ndarray, weight: np.ndarray | None, ordered: bool) -> LevelSketch:
        if positions.min(initial=0) < 0:
            positions = np.where(positions < 0, np.intp(len(distinct)), positions)
        totals = np.bincount(positions, weight, minlength=len(distinct))[: len(distinct)].astype(np.float64)
        # An ordered scale keeps its empty steps: they are part of the order.
        return cls._tidy(distinct, totals, ordered, keep=(totals > 0) | ordered)

    @classmethod
    def merge(cls, parts: Sequence[LevelSketch]) -> LevelSketch:
        parts = [part for part in parts if len(part.levels)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        weight = np.concatenate([part.weight for part in parts])
        return cls._tidy(joined([part.levels for part in parts]), weight, parts[0].ordered, np.ones(len(weight), bool))

    @classmethod
    def _tidy(cls, levels: np.ndarray, weight: np.ndarray, ordered: bool, keep: np.ndarray) -> LevelSketch:
        try:
            kept = pd.Index(levels[keep], dtype="string[pyarrow]" if levels.dtype == object else None)
        except UnicodeError:  # such as an undecodable file name; Arrow only makes the sort faster
            kept = pd.Index(levels[keep], dtype=object)
        positions, distinct = kept.factorize(sort=not ordered)
        totals = np.bincount(positions, weight[keep], minlength=len(distinct)).astype(np.float64)
        return cls(np.asarray(distinct, dtype=levels.dtype), totals, ordered)
