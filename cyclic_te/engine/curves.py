"""A curve over time for each cell: how automatic drift and seasons are stored."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.search import locate, search_tree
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
    def _tree(self) -> np.ndarray:
        return search_tree(self.knots[1:-1])

    def position(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each time's knot to the left, and its share of the way to the next."""
        if self.period:
            time = time - self.period * np.floor(time / self.period)
        left = locate(time, self._tree)
        share = np.empty(len(time))
        kernels.shares(np.array(time), self.knots, left, share)
        return left, share

    def at(self, time: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """An array of shape (cells, times)."""
        left, share = self.position(time)
        values = self.values[cells]
        return values[:, left] * (1 - share) + values[:, left + 1] * share

    def add(self, block: Block, cells: Hashable, score: np.ndarray) -> np.ndarray:
        key = "knots", self.knots.tobytes(), self.period
        if key not in block.work:
            block.work[key] = self.position(block.time)
        kernels.add_curves(score, codes_of(block, cells), self.values, *block.work[key])
        return score
