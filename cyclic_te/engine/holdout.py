"""Choosing rows by their values alone, so that repeats, weights, row order and partitions make no difference."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.bins import Bins, CategoryBins
from ..data.sketch import NumberSketch
from .rows import Block, Rows

_BUCKETS = 4096
SAMPLE_ROWS = 150_000


def _mix(values: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser (Steele, Lea and Flood 2014)."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


@dataclass
class RowHash:
    """Sorts rows into buckets by their features. A category counts by its frequency, so its name does not matter."""

    tables: list[tuple[Hashable, np.ndarray]]
    timed: bool = False  # whether the time counts as a feature

    @classmethod
    def of(cls, features: Sequence[Bins], seed: int, timed: bool = False) -> RowHash:
        tables = []
        for position, bins in enumerate(sorted(features, key=lambda one: one.sort_key), start=1):
            identity = np.arange(bins.size, dtype=np.uint64)
            if isinstance(bins, CategoryBins) and not bins.ordered:
                identity[: bins.n_regular] = (bins.weight / bins.weight.sum()).astype(np.float32).view(np.uint32)
            salt = _mix(np.array([position + (seed << 24)], np.uint64))
            tables.append((bins.key, (_mix(identity + salt) >> np.uint64(48)).astype(np.uint16)))
        return cls(tables, timed)

    def buckets(self, block: Block) -> np.ndarray:
        total = np.zeros(block.size, np.uint16)
        for key, table in self.tables:
            total += table.take(block.codes[key])
        if self.timed:
            total += (_mix(block.time.view(np.uint64)) >> np.uint64(48)).astype(np.uint16)
        return total % np.uint16(_BUCKETS)

    def bucket_weights(self, block: Block) -> np.ndarray:
        weight = None if block.weight is None else np.abs(block.weight)
        return np.bincount(self.buckets(block), weight, _BUCKETS).astype(np.float64)

    def within(self, block: Block, low: float, high: float) -> np.ndarray:
        """Selects about the share `high - low` of the rows."""
        buckets = self.buckets(block)
        return (buckets >= int(low * _BUCKETS)) & (buckets < int(high * _BUCKETS))


def sample_of(rows: Rows, features: Sequence[Bins], seed: int, timed: bool) -> Rows:
    """Enough of the rows to choose a model's structure on: all, unless they are many and varied."""
    if rows.n_rows <= 2 * SAMPLE_ROWS:
        return rows
    hashed, share = RowHash.of(features, seed, timed), max(SAMPLE_ROWS / rows.n_rows, 1 / _BUCKETS)
    sample = rows.subset(hashed.within, 0.0, share)
    # With few distinct rows, a hash would take or leave whole kinds of row.
    return sample if sample.sum(hashed.bucket_weights)[: int(share * _BUCKETS)].all() else rows


def between(block: Block, start: float, stop: float) -> np.ndarray:
    """Selects the rows with `start <= time < stop`."""
    return (block.time >= start) & (block.time < stop)


def time_quantile(times: NumberSketch, share: float) -> float:
    """The time that starts the latest rows, with about `share` of the weight before it and some on either side."""
    before = np.cumsum(times.weight)[:-1] / times.weight.sum()
    return float(times.low[1 + np.argmin(np.abs(before - share * (1 + 1e-7)))])
