"""The cells of one feature or of several together. Only combinations that occur in training are stored."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..data.bins import Bins
from ..data.search import code_type
from .rows import Block, Rows

_DIRECT_LOOKUP = 1 << 22  # combinations up to which a plain table beats a hash table


@dataclass(eq=False)
class Cells:
    """Cells are numbered `group × grid size + place in the grid`.

    The axes listed in `dense` form the grid, across which a smoother works. The others form the groups. With two
    or more of those, `combinations` has a row of codes for each group that occurs, and a last group takes the rest.
    """

    bins: tuple[Bins, ...] = ()
    dense: tuple[int, ...] = ()
    combinations: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.uint32))

    @cached_property
    def grouping(self) -> list[Bins]:
        return [bins for axis, bins in enumerate(self.bins) if axis not in self.dense]

    @cached_property
    def _sizes(self) -> list[int]:
        return [bins.size for bins in self.grouping]

    @cached_property
    def grid(self) -> tuple[int, ...]:
        return tuple(self.bins[axis].size for axis in self.dense)

    @cached_property
    def n_groups(self) -> int:
        return len(self.combinations) + 1 if len(self.grouping) > 1 else prod(self._sizes)

    @cached_property
    def size(self) -> int:
        return self.n_groups * prod(self.grid)

    @cached_property
    def key(self) -> Hashable:
        if len(self.bins) <= 1:
            return self.bins[0].key if self.bins else None
        return tuple(bins.key for bins in self.bins), self.dense

    @cached_property
    def features(self) -> tuple[Hashable, ...]:
        return tuple(bins.name for bins in self.bins)

    @cached_property
    def name(self) -> Hashable:
        return self.features[0] if len(self.bins) == 1 else " × ".join(map(str, self.features)) or "intercept"

    @cached_property
    def sort_key(self) -> list[Any]:
        return sorted(bins.sort_key for bins in self.bins)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lookup"}

    def assign(self, block: Block) -> None:
        """Give the block each row's cell."""
        if len(self.bins) > 1:
            block.codes[self.key] = self.number([block.codes[bins.key] for bins in self.bins])

    def number(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        """The cells for these codes, one array for each axis."""
        kind = code_type(self.size)
        grouped = [one for axis, one in enumerate(codes) if axis not in self.dense]
        if len(grouped) > 1:
            keys = _combine(grouped, self._sizes)
            found = self._lookup.take(keys) if isinstance(self._lookup, np.ndarray) else self._lookup.get_indexer(keys)
            cells = found if found.dtype == kind else np.where(found < 0, self.n_groups - 1, found).astype(kind)
        else:
            cells = grouped[0].astype(kind) if grouped else np.zeros(len(codes[0]), kind)
        for axis in self.dense:
            cells *= kind(self.bins[axis].size)
            cells += codes[axis]
        return cells

    @cached_property
    def _lookup(self) -> Any:
        keys = _combine(list(self.combinations.T), self._sizes)
        possible = prod(self._sizes)
        if possible > _DIRECT_LOOKUP:
            index = pd.Index(keys)
            index.get_indexer(keys[:1])  # builds the hash table before threads share it
            return index
        table = np.full(possible, self.n_groups - 1, code_type(self.size))
        table[keys] = np.arange(len(keys))
        return table

    def codes(self) -> list[np.ndarray]:
        """For each axis, its code in each cell: the inverse of `number`."""
        group, *places = np.unravel_index(np.arange(self.size), (self.n_groups, *self.grid))
        if len(self.grouping) > 1:
            grouped = list(np.vstack([self.combinations, [bins.unseen for bins in self.grouping]])[group].T)
        else:
            grouped = [group]
        found = [places[self.dense.index(i)] if i in self.dense else grouped.pop(0) for i in range(len(self.bins))]
        return [codes.astype(np.uint32) for codes in found]

    def discover(self, rows: Rows) -> Cells:
        """These cells with every group that occurs in the rows, which are then given their cells."""
        cells = self
        name = self.name
        if len(self.grouping) > 1:
            sizes = self._sizes
            limits.require_at_most(prod(sizes), 2**62, f"The number of possible cells of {name}", "Use fewer features.")
            keys = rows.reduce(_union, _occurring, [(bins.key, bins.size) for bins in self.grouping])
            keys = np.flatnonzero(keys) if keys.dtype == bool else keys
            if len(self.combinations):
                keys = _union(keys, _combine(list(self.combinations.T), self._sizes))
            cells = replace(self, combinations=np.column_stack(np.unravel_index(keys, sizes)).astype(np.uint32))
        limits.require_at_most(cells.size, limits.MAX_CELLS, f"The number of cells of {name}", "Use fewer bins.")
        if len(self.bins) > 1:
            rows.run(cells.assign)
        return cells


def _combine(codes: Sequence[np.ndarray], sizes: Sequence[int]) -> np.ndarray:
    keys = codes[0].astype(np.int64)
    for one, size in zip(codes[1:], sizes[1:], strict=True):
        keys *= size
        keys += one
    return keys


def _occurring(block: Block, axes: Sequence[tuple[Hashable, int]]) -> np.ndarray:
    """A flag for each possible combination if they are few, else the sorted ones that occur."""
    sizes = [size for _, size in axes]
    keys = _combine([block.codes[key] for key, _ in axes], sizes)
    if prod(sizes) > _DIRECT_LOOKUP:
        return np.sort(pd.unique(keys))
    seen = np.zeros(prod(sizes), bool)
    seen[keys] = True
    return seen


def _union(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if left.dtype == bool:
        return left | right
    keys = np.sort(np.concatenate([left, right]), kind="stable")  # merges the two sorted runs
    return keys[np.diff(keys, prepend=-1) > 0]
