"""A block's codes in the two arrangements that trees read."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.bins import Bins
from ..engine.rows import Block

TILE = 32  # features whose codes are read as one vector, which may reach past the end of the matrix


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
        """The block's codes with each row's together."""
        if "matrix" not in block.work:
            rows = self.columns(block).T
            block.work["matrix"] = np.empty(rows.size + TILE, rows.dtype)[: rows.size].reshape(rows.shape)
            block.work["matrix"][:] = rows
        return block.work["matrix"]
