"""Keeping one actor alive for each shard: where it runs, and how its loss is noticed."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from operator import itemgetter
from typing import Any

import dask
from distributed import Client, wait

from .cluster_shard import Shard

_POLL_SECONDS = 0.25
_REPLACEMENT_SECONDS = 15  # how long a lost shard waits for a free worker before it joins a busy one
_STALL_SECONDS = 60  # how long to wait while no suitable worker takes tasks
_MEMORY_ADVICE = (
    "The binned rows must fit in the workers' memory, at roughly 100 bytes a row. Add workers, raise their memory "
    "limit, or read the table in smaller partitions."
)


class ShardLost(Exception):
    """The actor is gone or out of reach, and its state with it."""


def running_workers(client: Client) -> dict[str, bool]:
    """Each worker's address, and whether it takes tasks. One that is short of memory does not."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return {address: workers[address]["status"] == "running" for address in sorted(workers)}


def finish(client: Client, futures: Sequence[Any], worker: str | None = None) -> None:
    """Wait until the tasks are done or one fails. Dask itself would wait for ever for a worker that cannot run them."""
    last_running = time.monotonic()
    while True:
        with suppress(TimeoutError, CancelledError):
            wait(futures, timeout=_POLL_SECONDS)
        failed = [future for future in futures if future.status in ("error", "cancelled")]
        if not failed and all(future.done() for future in futures):
            return
        workers = running_workers(client)
        if worker is not None and worker not in workers:
            raise ShardLost
        if failed:
            failed[0].result()
        if workers[worker] if worker else any(workers.values()):
            last_running = time.monotonic()
        elif time.monotonic() - last_running > _STALL_SECONDS:
            if not workers:
                raise RuntimeError(f"The Dask cluster has had no workers for {_STALL_SECONDS} s. Start some.")
            raise MemoryError(f"Dask workers have been paused for {_STALL_SECONDS} s. {_MEMORY_ADVICE}")


def balanced_groups(sizes: Sequence[int], n_groups: int) -> list[list[int]]:
    """Positions of the non-empty partitions, in groups of about equal rows.

    Neighbours of equal size go to different groups, so a period of a table sorted by time is spread over all.
    """
    filled = sorted((i for i, size in enumerate(sizes) if size), key=lambda i: -sizes[i])
    groups: list[list[int]] = [[] for _ in range(min(n_groups, len(filled)))]
    loads = [0] * len(groups)
    for i in filled:
        lightest = loads.index(min(loads))
        groups[lightest].append(i)
        loads[lightest] += sizes[i]
    return [sorted(group) for group in groups]


class Crew:
    """The actors of one table. The groups of partitions never change, so neither does the order of any sum."""

    def __init__(self, client: Client, partitions: Sequence[Any], block_rows: int) -> None:
        """`partitions` are delayed encoded partitions. Their graph is kept, to compute lost ones again."""
        self.client, self.partitions, self.block_rows = client, partitions, block_rows
        # Counted before the long read, during which a worker may be restarting.
        n_workers = len(running_workers(client))
        encoded, self.sizes = self._encode(range(len(partitions)))
        self.groups = balanced_groups(self.sizes, max(n_workers, len(running_workers(client)), 1))
        self.losses: Counter[int] = Counter()
        self.homes: dict[int, str] = {}
        self.futures: dict[int, Any] = {}
        self.actors: dict[int, Any] = {}
        for shard, group in enumerate(self.groups):
            self._start(shard, [encoded[i] for i in group])
        del encoded  # Dask drops its copies as soon as an actor has taken them
        for shard in range(len(self.groups)):
            try:
                self._await_start(shard)
            except ShardLost:
                self.replace(shard)

    def ask(self, shard: int, request: bytes) -> Any:
        """Send a request without waiting. Pass what this returns to `answer`."""
        try:
            return self.actors[shard].perform(request)
        except RuntimeError:  # Dask already knows that the actor is lost
            return None

    def answer(self, shard: int, asked: Any) -> bytes:
        # A call to a dead worker may never return, but the scheduler reports the loss through the actor's future.
        while asked is not None and self.futures[shard].status == "finished":
            try:
                return asked.result(timeout=_POLL_SECONDS)
            except TimeoutError as error:
                if asked.done() and _has_failed(asked):
                    raise ShardLost from error
            except OSError as error:
                raise ShardLost from error
        raise ShardLost

    def replace(self, shard: int) -> None:
        """Start the shard afresh from the table's lineage."""
        group = self.groups[shard]
        while True:
            self._release(shard)
            self.losses[shard] += 1
            if self.losses[shard] > dask.config.get("distributed.scheduler.allowed-failures"):
                raise RuntimeError(
                    f"The same rows lost their Dask worker {self.losses[shard]} times, most likely because it ran out "
                    f"of memory. {_MEMORY_ADVICE} If workers are expected to come and go, raise the Dask setting "
                    "distributed.scheduler.allowed-failures."
                )
            self._await_free_worker(lost=self.homes.pop(shard))
            encoded, sizes = self._encode(group)
            require_same_rows(sizes, [self.sizes[i] for i in group])
            self._start(shard, encoded)
            del encoded
            with suppress(ShardLost):
                return self._await_start(shard)

    def close(self) -> None:
        for shard in list(self.futures):
            self._release(shard)

    def _release(self, shard: int) -> None:
        self.actors.pop(shard, None)
        if shard in self.futures:
            self.futures.pop(shard).cancel()  # releasing would wait for the garbage collector to find the handle

    def _encode(self, positions: Sequence[int]) -> tuple[list[Any], list[int]]:
        encoded = self.client.compute([self.partitions[i] for i in positions], optimize_graph=False)
        sizes = self.client.map(itemgetter("size"), encoded)
        finish(self.client, sizes)
        return encoded, self.client.gather(sizes)

    def _await_free_worker(self, lost: str) -> None:
        """A restarted worker is worth a short wait: two shards on one take twice the memory and twice the time."""
        deadline = time.monotonic() + _REPLACEMENT_SECONDS
        while time.monotonic() < deadline and not running_workers(self.client).keys() - {lost, *self.homes.values()}:
            time.sleep(_POLL_SECONDS)

    def _start(self, shard: int, encoded: Sequence[Any]) -> None:
        while not (workers := running_workers(self.client)):
            finish(self.client, [self.client.submit(int, pure=False)])  # done once there is a worker
        load = Counter(self.homes.values())
        self.homes[shard] = home = min(workers, key=lambda address: (load[address], not workers[address]))
        self.futures[shard] = self.client.submit(
            Shard, self.block_rows, *encoded, actor=True, workers=[home], pure=False
        )

    def _await_start(self, shard: int) -> None:
        finish(self.client, [self.futures[shard]], self.homes[shard])
        try:
            with self.client.as_current():  # an actor's handle talks through the current client
                self.actors[shard] = self.futures[shard].result()
        except (OSError, RuntimeError) as error:
            raise ShardLost from error


def _has_failed(asked: Any) -> bool:
    try:
        asked.result()
    except OSError:
        return True
    return False


def require_same_rows(found: Any, expected: Any) -> None:
    if found != expected:
        raise ValueError(
            "The Dask table gave a different number of rows when it was read again. Leave its files unchanged during "
            "the fit, and give any random step a seed."
        )
