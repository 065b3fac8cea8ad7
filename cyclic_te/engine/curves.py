"""A curve over time for each cell: how automatic drift and seasons are stored."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compiled import read_only
from ..data.search import Intervals
from . import kernels
from .passes import codes_of
from .rows import Block


@dataclass(eq=False)
class Curves:
    """Piecewise linear between `knots`, and level beyond them. With a `period`, time wraps around."""

    knots: np.ndarray
    values: np.ndarray  # (cells, knots)
    period: float | None = None

    @cached_property
    def _intervals(self) -> Intervals:
        return Intervals(self.knots[1:-1])

    def _wrapped(self, time: np.ndarray) -> np.ndarray:
        return time - self.period * np.floor(time / self.period) if self.period else time

    def at(self, time: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """An array of shape (cells, times)."""
        time, values = self._wrapped(time), self.values[cells]
        left = self._intervals.locate(time)
        share = np.clip((time - self.knots[left]) / (self.knots[left + 1] - self.knots[left]), 0, 1)
        return values[:, left] * (1 - share) + values[:, left + 1] * share

    def add(self, block: Block, cells: Hashable, score: np.ndarray) -> np.ndarray:
        key, time = (self.knots.tobytes(), self.period), read_only(self._wrapped(block.time))
        # The terms' curves share their knots and come one after another, so the last lookup is kept.
        if block.work.get("knots", [None])[0] != key:
            block.work["knots"] = key, self._intervals.locate(time)
        kernels.add_curves(score, codes_of(block, cells), self.values, self.knots, time, block.work["knots"][1])
        return score
