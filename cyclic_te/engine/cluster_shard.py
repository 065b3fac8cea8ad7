"""The worker's side of a fit on Dask: a fixed group of encoded partitions, and the calls that it answers."""

import pickle
import traceback
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import cloudpickle
import numpy as np
from distributed import get_worker

from ..threads import serial_blas, thread_count
from .cluster_memory import return_freed_memory, reusing_memory
from .rows import Block, LocalRows

ALL_ROWS = 0  # the number of the row set that a shard starts with; subsets get the following ones


def arrays_of(block: Block) -> dict[str, Any]:
    """The block's inputs in plain containers, which Dask can weigh and spill."""
    return {name: value for name, value in vars(block).items() if name != "work"}


def detached(value: Any) -> Any:
    """`value` with each array in memory of its own: a view would keep a raw partition or a network buffer alive."""
    if isinstance(value, dict):
        return {key: detached(one) for key, one in value.items()}
    return np.require(value, requirements=["C", "A", "W", "O"]) if isinstance(value, np.ndarray) else value


class PackedRows(LocalRows):
    """Local rows made from many parts, without ever holding a second copy of them all."""

    def __init__(self, parts: Iterable[Block], block_rows: int, n_threads: int) -> None:
        self.blocks, self.block_rows = [], block_rows
        run: list[Block] = []
        held = 0
        for part in parts:
            run.append(part)
            held += part.size
            if 2 * held >= block_rows:  # each block costs a call and a table of sums, so small parts are joined
                self._append(run)
                run, held = [], 0
        if held or not self.blocks:
            self._append(run)
        self.n_rows = sum(block.size for block in self.blocks)
        self.n_threads = thread_count(n_threads, self.n_rows)

    def _append(self, run: list[Block]) -> None:
        whole = run[0] if len(run) == 1 else Block.join(run)
        self.blocks += whole.split(self.block_rows) if whole.size > self.block_rows else [whole]


class Shard:
    """A Dask actor. Its state follows from its partitions and the calls so far, so another can take its place."""

    def __init__(self, block_rows: int, *partitions: dict[str, Any]) -> None:
        self.sets: dict[int, PackedRows] = {}
        self.n_threads = get_worker().state.nthreads
        blocks = (Block(**detached(arrays)) for arrays in partitions)
        self.sets[ALL_ROWS] = PackedRows(blocks, block_rows, self.n_threads)
        return_freed_memory()

    def __del__(self) -> None:
        self._keep(())

    def perform(self, request: bytes) -> bytes:
        """Make some calls in order, then forget the row sets that are no longer wanted.

        The answer is the last call's result and None, or None and an error. Errors travel as values, so that whatever
        the client sees raised is a failure of the cluster. Pickling here also copies results out of blocks' buffers.
        """
        try:
            calls, wanted = pickle.loads(request)
            result = self._make(calls, wanted)
            return cloudpickle.dumps((result, None))
        except Exception as error:
            error.add_note("On a Dask worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
            return cloudpickle.dumps((None, error))

    def _make(self, calls: Sequence[bytes], wanted: Collection[int]) -> Any:
        result = None
        with serial_blas(), reusing_memory():
            for call in calls:
                method, *args = pickle.loads(call)
                result = getattr(self, method)(*args)
        self._keep(wanted)
        return result

    def _keep(self, wanted: Collection[int]) -> None:
        if any(number not in wanted for number in self.sets):
            self.sets = {number: rows for number, rows in self.sets.items() if number in wanted}
            return_freed_memory()

    def reduce(self, number: int, merge: Callable[[Any, Any], Any], function: Callable, args: tuple) -> Any:
        return self.sets[number].reduce(merge, function, *args)

    def run(self, number: int, function: Callable, args: tuple) -> None:
        self.reduce(number, lambda left, right: None, function, args)

    def subset(self, number: int, parent: int, select: Callable, args: tuple) -> int:
        rows = self.sets[parent]
        parts = (block.take(np.flatnonzero(select(block, *args))) for block in rows.blocks)
        self.sets[number] = PackedRows(parts, rows.block_rows, self.n_threads)
        return self.sets[number].n_rows
