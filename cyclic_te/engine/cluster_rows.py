"""Rows on Dask workers. Each call is journalled and sent to the shards; the successor of a lost shard replays them."""

import functools
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import cloudpickle
import numpy as np

from .cluster_crew import Crew, ShardLost
from .cluster_shard import ALL_ROWS
from .rows import Rows

_REQUEST_BYTES = 32 << 20  # a replay travels in requests of about this size


@dataclass
class Traffic:
    """Counts of what has passed between this process and the shards. A round trip visits all shards at once."""

    round_trips: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    shards_rebuilt: int = 0


traffic = Traffic()


class Journal:
    """The pickled calls of a fit. They hold every weight update, so they are kept in a temporary file."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.close = weakref.finalize(self, self.file.close)
        self.entries: list[tuple[int, int, int]] = []  # row set, offset, length

    def append(self, number: int, call: bytes) -> None:
        self.entries.append((number, self.file.seek(0, os.SEEK_END), len(call)))
        self.file.write(call)

    def read(self, start: int, sets: Collection[int]) -> tuple[list[bytes], int]:
        """One request's worth of the calls on these row sets from entry `start` on, and the entry to go on from."""
        calls, size = [], 0
        while start < len(self.entries) and size < _REQUEST_BYTES:
            number, offset, length = self.entries[start]
            if number in sets:
                self.file.seek(offset)
                calls.append(self.file.read(length))
                size += length
            start += 1
        return calls, start


class Dispatcher:
    """Brings shards up to the end of the journal."""

    def __init__(self, crew: Crew) -> None:
        self.crew, self.journal = crew, Journal()
        self.cursors = [0] * len(crew.groups)  # for each shard, the first entry that it has not been sent
        self.numbers = count(ALL_ROWS + 1)
        self.in_use: weakref.WeakValueDictionary[int, DaskRows] = weakref.WeakValueDictionary()

    def results(self, shards: Sequence[int]) -> Iterator[Any]:
        """Each shard's result of the journal's last call."""
        traffic.round_trips += 1
        in_use = list(self.in_use.values())
        asked = [self._ask(shard, in_use) for shard in shards]
        return (self._result(shard, one, in_use) for shard, one in zip(shards, asked, strict=True))

    def _ask(self, shard: int, in_use: Sequence[DaskRows]) -> Any:
        held = [rows for rows in in_use if shard in rows.shards]
        # Row sets that are no longer in use matter only as the origin of those that are.
        origins = {number for rows in held for number in rows.lineage}
        calls, self.cursors[shard] = self.journal.read(self.cursors[shard], origins)
        request = pickle.dumps((calls, {rows.number for rows in held} if self._is_current(shard) else origins))
        traffic.bytes_sent += len(request)
        return self.crew.ask(shard, request)

    def _is_current(self, shard: int) -> bool:
        return self.cursors[shard] == len(self.journal.entries)

    def _result(self, shard: int, asked: Any, in_use: Sequence[DaskRows]) -> Any:
        while True:
            try:
                answer = self.crew.answer(shard, asked)
            except ShardLost:
                self.crew.replace(shard)
                self.cursors[shard] = 0
                traffic.shards_rebuilt += 1
            else:
                traffic.bytes_received += len(answer)
                result, error = pickle.loads(answer)
                if error is not None:
                    raise error
                if self._is_current(shard):
                    return result
            asked = self._ask(shard, in_use)

    def close(self) -> None:
        self.crew.close()
        self.journal.close()


class DaskRows(Rows):
    """A row set: all the rows of a table, or a subset. The workers drop it when this object is gone."""

    def __init__(self, dispatcher: Dispatcher, lineage: tuple[int, ...], shards: Sequence[int], n_rows: int) -> None:
        self.dispatcher, self.lineage, self.number = dispatcher, lineage, lineage[-1]
        self.shards, self.n_rows = shards, n_rows
        dispatcher.in_use[self.number] = self

    @classmethod
    def of(cls, crew: Crew) -> DaskRows:
        return cls(Dispatcher(crew), (ALL_ROWS,), range(len(crew.groups)), sum(crew.sizes))

    def reduce(self, merge: Callable[[Any, Any], Any], function: Callable[..., Any], *args: Any) -> Any:
        self._record("reduce", merge, function, args)
        return functools.reduce(merge, self.dispatcher.results(self.shards))

    def run(self, function: Callable[..., None], *args: Any) -> None:
        self._record("run", function, args)

    def subset(self, select: Callable[..., np.ndarray], *args: Any) -> Rows:
        subset = DaskRows(self.dispatcher, (*self.lineage, next(self.dispatcher.numbers)), self.shards, 0)
        subset._record("subset", self.number, select, args)
        sizes = list(self.dispatcher.results(self.shards))
        # Shards with none of its rows are left out. If all are so, one answers with an empty block, as local rows do.
        subset.shards = [shard for shard, size in zip(self.shards, sizes, strict=True) if size] or self.shards[:1]
        subset.n_rows = sum(sizes)
        return subset

    def _record(self, method: str, *args: Any) -> None:
        # Pickled at once: the caller may change the arguments afterwards.
        self.dispatcher.journal.append(self.number, cloudpickle.dumps((method, self.number, *args)))
