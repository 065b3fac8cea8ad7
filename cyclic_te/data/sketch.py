"""Small weighted summaries of a column that merge across partitions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..compiled import kernel
from .levels import joined
from .time import TimeKind

RESOLUTION = 2048


@dataclass
class NumberSketch:
    """Sorted runs of values. A run is one value where values are few, and always for a heavy value."""

    low: np.ndarray
    high: np.ndarray
    weight: np.ndarray
    mean: np.ndarray
    gap: float  # the smallest difference between two values
    time_kind: TimeKind = "number"

    @classmethod
    def of(
        cls, values: np.ndarray, weight: np.ndarray | None, resolution: int = RESOLUTION, time_kind: TimeKind = "number"
    ) -> "NumberSketch":
        if weight is None:
            ordered, weights = np.sort(values), np.empty(0)
        else:
            order = np.argsort(values)
            ordered, weights = values[order], weight[order]
        present = np.searchsorted(ordered, np.inf, side="right")
        runs, gap = _runs(ordered[:present], weights[:present], resolution)
        low, high, total, mean = np.ascontiguousarray(runs.T)
        return cls(low, high, total, mean, gap, time_kind)

    @classmethod
    def merge(cls, parts: Sequence["NumberSketch"], resolution: int = RESOLUTION) -> "NumberSketch":
        parts = [part for part in parts if len(part.low)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        means, weights = (np.concatenate([getattr(part, field) for part in parts]) for field in ("mean", "weight"))
        merged = cls.of(means, weights, resolution, parts[0].time_kind)
        merged.low[0], merged.high[-1] = min(part.low[0] for part in parts), max(part.high[-1] for part in parts)
        exact = np.unique(np.concatenate([part.low[part.low == part.high] for part in parts]))
        merged.gap = min(*(part.gap for part in parts), np.diff(exact).min(initial=np.inf))
        return merged

    def moments(self) -> tuple[float, float]:
        """The mean and, up to the spread within runs, the standard deviation."""
        mean = np.average(self.mean, weights=self.weight)
        return float(mean), float(np.sqrt(np.average((self.mean - mean) ** 2, weights=self.weight)))


@kernel
def _runs(ordered: np.ndarray, weights: np.ndarray, resolution: int) -> tuple[np.ndarray, float]:
    n, weighted = len(ordered), len(weights) > 0
    distinct, gap, total = min(n, 1), np.inf, float(n)
    for i in range(1, n):
        if ordered[i] != ordered[i - 1]:
            distinct += 1
            gap = min(gap, ordered[i] - ordered[i - 1])
    if weighted:
        total = 0.0
        for i in range(n):
            total += weights[i]
    # Slightly off the round share, so that rounding in the weights cannot move a cut.
    full = 0.0 if distinct <= resolution else total / resolution * (1 - 1e-9)
    runs = np.zeros((min(distinct, 2 * resolution + 4), 4))
    count, i = 0, 0
    low, high, held, moment = 0.0, 0.0, 0.0, 0.0
    while i <= n:
        value, weight = ordered[i] if i < n else np.inf, 0.0
        while i < n and ordered[i] == value:
            weight += weights[i] if weighted else 1.0
            i += 1
        if held > 0 and (held >= full or weight >= full or value == np.inf or low == -np.inf):
            runs[count, 0], runs[count, 1], runs[count, 2] = low, high, held
            runs[count, 3] = low if low == high else min(low + moment / held, high)
            count, held = count + 1, 0.0
        if weight == 0 and i == n:
            break
        if held == 0:
            low, moment = value, 0.0
        high, held, moment = value, held + weight, moment + weight * (value - low)
    return runs[:count], gap


@dataclass
class LevelSketch:
    """The categories that occur, in their stated order or else sorted, and the weight of each."""

    levels: np.ndarray
    weight: np.ndarray
    ordered: bool = False

    @classmethod
    def of(cls, positions: np.ndarray, distinct: np.ndarray, weight: np.ndarray | None, ordered: bool) -> "LevelSketch":
        if positions.min(initial=0) < 0:
            positions = np.where(positions < 0, np.intp(len(distinct)), positions)
        totals = np.bincount(positions, weight, minlength=len(distinct))[: len(distinct)].astype(np.float64)
        # An ordered scale keeps its empty steps: they are part of the order.
        return cls._tidy(distinct, totals, ordered, keep=(totals > 0) | ordered)

    @classmethod
    def merge(cls, parts: Sequence["LevelSketch"]) -> "LevelSketch":
        parts = [part for part in parts if len(part.levels)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        weight = np.concatenate([part.weight for part in parts])
        return cls._tidy(joined([part.levels for part in parts]), weight, parts[0].ordered, np.ones(len(weight), bool))

    @classmethod
    def _tidy(cls, levels: np.ndarray, weight: np.ndarray, ordered: bool, keep: np.ndarray) -> "LevelSketch":
        try:
            kept = pd.Index(levels[keep], dtype="string[pyarrow]" if levels.dtype == object else None)
        except UnicodeError:  # such as an undecodable file name; Arrow only makes the sort faster
            kept = pd.Index(levels[keep], dtype=object)
        positions, distinct = kept.factorize(sort=not ordered)
        totals = np.bincount(positions, weight[keep], minlength=len(distinct)).astype(np.float64)
        return cls(np.asarray(distinct, dtype=levels.dtype), totals, ordered)
