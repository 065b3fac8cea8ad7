"""A block's codes in the arrangements that trees read."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.bins import Bins
from ..engine.design import Design
from ..engine.rows import Block

TILE = 32  # features whose codes are read as one vector, which may reach past the end of the records
CACHE_LINE = 64  # bytes


@dataclass
class Layout:
    """The features side by side: feature f has the bins `offsets[f]` to `offsets[f + 1]`."""

    keys: Sequence[Hashable]
    offsets: np.ndarray
    precision: Any = np.float64  # of the sums

    @classmethod
    def of(cls, bins: Sequence[Bins]) -> Layout:
        # With no features, one bin still has to hold the root's sums.
        return cls([one.key for one in bins], np.cumsum([0, *([one.size for one in bins] or [1])]))

    def columns(self, block: Block) -> np.ndarray:
        """The block's codes with each feature's together."""
        if "columns" not in block.work:
            narrow = np.diff(self.offsets).max(initial=0) <= 256
            codes = [block.codes[key] for key in self.keys] or [np.zeros(block.size)]
            block.work["columns"] = np.array(codes, np.uint8 if narrow else np.uint16)
        return block.work["columns"]

    def matrix(self, block: Block) -> np.ndarray:
        """The block's codes with each row's together. A row may go on after its codes."""
        if "matrix" not in block.work:
            block.work["matrix"] = np.ascontiguousarray(self.columns(block).T)
        return block.work["matrix"]

    def records(self, block: Block, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """All that a histogram needs of a row in one place, so that it is one fetch: as codes, and as numbers.

        The numbers end a record: its weight if the rows have any, its basis, and room for g and h.
        """
        if block.work.get("records", [None])[0] != design.key:
            columns, basis = self.columns(block), design.values(block)
            given = basis if block.weight is None else np.column_stack([block.weight, basis])
            used = len(columns) * columns.itemsize + (given.shape[1] + 2) * np.dtype(self.precision).itemsize
            width = 8 * -(-used // 8)
            room = np.empty(block.size * width + CACHE_LINE + TILE * columns.itemsize, np.uint8)
            records = room[-room.ctypes.data % CACHE_LINE :][: block.size * width].reshape(block.size, width)
            codes, numbers = records.view(columns.dtype), records.view(self.precision)
            codes[:, : len(columns)], numbers[:, -2 - given.shape[1] : -2] = columns.T, given
            block.work.update(matrix=codes, records=(design.key, codes, numbers))
        return block.work["records"][1:]
