"""Rows, held in blocks. Fitting code sends functions to the blocks and gets sums back."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from time import perf_counter
from typing import Any

import numpy as np

from ..threads import map_threads, reduce_threads

_PER_ROW = ("time", "offset", "y", "weight")
_BRIEF_SECONDS = 1e-3  # a pass that took less last time would lose more by waking threads than it gains


@dataclass(eq=False)
class Block:
    """A run of encoded rows. The input arrays are never written to; `work` holds what a fit derives."""

    size: int
    codes: dict[Hashable, np.ndarray]
    columns: dict[Hashable, np.ndarray]
    time: Any = None
    offset: Any = None
    y: Any = None  # integers and booleans are held as they came, as floats would be a large copy
    weight: Any = None
    work: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def target(self) -> np.ndarray:
        return np.asarray(self.y, np.float64)

    def take(self, rows: slice | np.ndarray) -> Block:
        """These rows, with nothing in `work`."""
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        codes, columns = ({key: array[rows] for key, array in group.items()} for group in (self.codes, self.columns))
        others = {name: getattr(self, name)[rows] for name in _PER_ROW if getattr(self, name) is not None}
        return Block(size, codes, columns, **others)

    def split(self, block_rows: int) -> list[Block]:
        """Views of at most `block_rows` rows. They depend on the row count alone, never on the thread count."""
        if self.size < 40_000:
            return [self]
        bounds = np.linspace(0, self.size, 2 * -(-self.size // (2 * block_rows)) + 1).astype(int)
        return [self.take(slice(start, stop)) for start, stop in pairwise(bounds)]

    @staticmethod
    def join(blocks: list[Block]) -> Block:
        first = blocks[0]
        codes, columns = (
            {key: np.concatenate([getattr(block, group)[key] for block in blocks]) for key in getattr(first, group)}
            for group in ("codes", "columns")
        )
        others: dict[str, Any] = {
            name: np.concatenate([getattr(block, name) for block in blocks])
            for name in _PER_ROW
            if getattr(first, name) is not None
        }
        return Block(sum(block.size for block in blocks), codes, columns, **others)

    def total_weight(self) -> float:
        return float(self.size) if self.weight is None else self.weight.sum()

    def total(self, values: np.ndarray) -> Any:
        """The weighted sum along the last axis."""
        return values.sum(axis=-1) if self.weight is None else values @ self.weight


def add(left: Any, right: Any) -> Any:
    """Add two blocks' results: numbers, arrays, None, or tuples and lists of them. May overwrite `left`."""
    if isinstance(left, tuple | list):
        return type(left)(map(add, left, right, strict=True))
    if left is not None:
        left += right
    return left


class Rows:
    """All the rows of a fit. A function passed here takes a block first, and may keep state in it."""

    n_rows: int
    n_threads: int = 1  # that this process may use

    def reduce(self, merge: Callable[[Any, Any], Any], function: Callable[..., Any], *args: Any) -> Any:
        """Run `function(block, *args)` on every block, and merge the results in the blocks' order."""
        raise NotImplementedError

    def subset(self, select: Callable[..., np.ndarray], *args: Any) -> Rows:
        """A copy of the rows where `select(block, *args)` is true, with their codes but no other state."""
        raise NotImplementedError

    def sum(self, function: Callable[..., Any], *args: Any) -> Any:
        return self.reduce(add, function, *args)

    def run(self, function: Callable[..., Any], *args: Any) -> None:
        """Run a function only for what it does to the blocks. It may be put off until the next sum."""
        self.sum(function, *args)


class LocalRows(Rows):
    """Blocks in this process, worked on by threads."""

    def __init__(self, whole: Block, block_rows: int, n_threads: int) -> None:
        self.blocks, self.n_rows = whole.split(block_rows), whole.size
        self.block_rows, self.n_threads = block_rows, n_threads

    @cached_property
    def _seconds(self) -> dict[Any, float]:
        """The work of each kind of pass, when it last ran."""
        return {}

    def reduce(self, merge: Callable[[Any, Any], Any], function: Callable[..., Any], *args: Any) -> Any:
        if self.n_threads == 1 or len(self.blocks) == 1:
            return reduce_threads(merge, lambda block: function(block, *args), self.blocks, 1)
        seconds: list[float] = []

        def timed(block: Block) -> Any:
            start = perf_counter()
            result = function(block, *args)
            seconds.append(perf_counter() - start)
            return result

        kind = getattr(function, "__qualname__", None)
        is_brief = self._seconds.get(kind, np.inf) < _BRIEF_SECONDS
        merged = reduce_threads(merge, timed, self.blocks, 1 if is_brief else self.n_threads)
        self._seconds[kind] = min(seconds) * len(seconds)
        return merged

    def subset(self, select: Callable[..., np.ndarray], *args: Any) -> Rows:
        parts = map_threads(lambda block: block.take(np.flatnonzero(select(block, *args))), self.blocks, self.n_threads)
        return LocalRows(Block.join(parts), self.block_rows, self.n_threads)
