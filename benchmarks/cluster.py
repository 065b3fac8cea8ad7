"""What a fit on Dask costs. Prints the "Measured figures" section of docs/dask.md.

    python benchmarks/cluster.py --lightgbm                       # 10M and 50M rows; needs about 16 GB
    python benchmarks/cluster.py --rows 200_000 --large-rows 0    # a quick check

Every cluster is new and has two one-thread workers. Timed fits follow a small one that loads the compiled code.
"""

import argparse
import calendar
import logging
import os
import platform
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import astuple, dataclass
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import wait
from sklearn.metrics import mean_poisson_deviance

from cyclic_te import CyclicRegressor, GBDTERegressor, datasets
from cyclic_te.cyclic.monitor import Monitor
from cyclic_te.engine.cluster import local_client
from cyclic_te.engine.cluster_rows import traffic

WORKERS, TREES, PARTITION_ROWS = 2, 20, 500_000
PROJECTED_ROWS, PROJECTED_WORKERS, LINK_BYTES_PER_SECOND = 10**9, 32, 1.25e9
COUNTS = {"loss": "poisson", "time": "date", "n_jobs": WORKERS}
MODELS = {
    "Factor model, all defaults": lambda: CyclicRegressor(**COUNTS),
    "Factor model, static main effects": lambda: CyclicRegressor(**COUNTS, basis=[], interactions=0),
    f"GBDTE, {TREES} static trees": lambda: GBDTERegressor(**COUNTS, basis=[], n_estimators=TREES),
}
DEFAULT_MODEL = next(iter(MODELS))


def write_table(folder, n_rows):
    """Write a retail history with its names as text, sorted by date. Returns its size as a pandas frame, in bytes."""
    table = datasets.make_retail(n_rows, n_items=1000, n_stores=50, n_departments=20).drop(columns="true_mean")
    table["weekday"] = pd.Categorical.from_codes(table["weekday"], list(calendar.day_name))
    table["month"] = pd.Categorical.from_codes(table["month"] - 1, calendar.month_name[1:])
    table["promotion"] = pd.Categorical.from_codes(table["promotion"], ["regular", "promoted"])
    text = dict.fromkeys(table.select_dtypes("category"), "string[pyarrow]")
    folder.mkdir()
    size, step = 0, min(PARTITION_ROWS, n_rows // 4)
    for start in range(0, n_rows, step):
        part = table.iloc[start : start + step].astype(text)
        part.to_parquet(folder / f"{start:012d}.parquet", index=False)
        size += int(part.memory_usage(deep=True, index=False).sum())
    return size


def in_new_process(function, *args):
    """Keeps whole tables out of this process, whose memory is measured as the client's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def timed(function, *args):
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def fit(model, table):
    return model.fit(table, table["sales"])


def judged_rows(folder):
    """A fixed sample of the training rows, on which the losses are compared."""
    return pd.concat(pd.read_parquet(path).iloc[::50] for path in sorted(folder.iterdir()))


def deviance(model, rows):
    return mean_poisson_deviance(rows["sales"], model.predict(rows))


def local_fits(folder, small):
    """Seconds to read the table, and for each model the seconds to fit it and its loss."""
    reading, table = timed(pd.read_parquet, folder)
    warm, results = pd.read_parquet(small), {}
    for name, make in MODELS.items():
        make().fit(warm.drop(columns="sales"), warm["sales"])
        seconds, model = timed(make().fit, table.drop(columns="sales"), table["sales"])
        results[name] = seconds, deviance(model, judged_rows(folder))
    return reading, results


@contextmanager
def peak_memory(pids):
    """Yields a list that holds each process's largest resident size so far, sampled every 50 ms."""
    processes, peaks, done = [psutil.Process(pid) for pid in pids], [0] * len(pids), threading.Event()

    def sample():
        while not done.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                peaks[:] = [max(peak, one.memory_info().rss) for peak, one in zip(peaks, processes, strict=True)]

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peaks
    finally:
        done.set()
        sampler.join()


@contextmanager
def warm_cluster(small, names, memory_limit):
    with local_client(WORKERS, memory_limit=memory_limit, silence_logs=logging.ERROR) as client:
        for name in names:
            fit(MODELS[name](), dd.read_parquet(small))
        yield client


@dataclass
class Run:
    model: object
    seconds: float
    client_seconds: float  # of the calling thread alone: the solves, and pickling
    round_trips: int
    sent: int
    received: int
    rebuilt: int
    per_cycle: np.ndarray | None  # the median round trips, bytes sent and bytes received
    client_peak: int
    worker_peaks: list[int]


def dask_fit(client, make, table):
    model, marks, note = make(), [], Monitor.__call__

    def note_traffic(*args):
        marks.append(astuple(traffic)[:3])
        return note(*args)

    before, busy = np.array(astuple(traffic)), time.thread_time()
    pids = [os.getpid(), *client.run(os.getpid).values()]
    with peak_memory(pids) as peaks, patch.object(Monitor, "__call__", note_traffic):
        seconds, _ = timed(fit, model, table)
    per_cycle = np.median(np.diff(marks, axis=0), axis=0) if len(marks) > 1 else None
    counts = (np.array(astuple(traffic)) - before).tolist()
    return Run(model, seconds, time.thread_time() - busy, *counts, per_cycle, peaks[0], peaks[1:])


def lightgbm_fit(client, folder):
    """Seconds from Parquet to a model with as many trees of the same depth."""
    import lightgbm

    def train():
        table = dd.read_parquet(folder)
        table["date"] = table["date"].astype("int64")
        table = client.persist(table.categorize())
        wait(table)
        client.rebalance()  # LightGBM trains each partition where it finds it
        model = lightgbm.DaskLGBMRegressor(
            objective="poisson", n_estimators=TREES, max_depth=6, num_leaves=64, verbose=-1, client=client
        )
        return model.fit(table.drop(columns="sales"), table["sales"])

    client.run(os.dup2, 2, 1)  # LightGBM logs its connections to standard output, which is for the Markdown
    with redirect_stdout(sys.stderr):
        return timed(train)[0]


class Echo:
    def call(self, payload):
        return payload


def round_trip_costs(client, n_bytes):
    """The median seconds to send this many bytes to every worker and get them back, by each of Dask's routes."""
    workers, payload = list(client.nthreads()), bytes(n_bytes)
    actors = [client.submit(Echo, actor=True, workers=[one], pure=False).result() for one in workers]
    routes = {
        "Actors (used here)": lambda: [reply.result() for reply in [actor.call(payload) for actor in actors]],
        "`Client.run`": lambda: client.run(bytes, payload),
        "Tasks": lambda: client.gather([client.submit(bytes, payload, workers=[one], pure=False) for one in workers]),
    }
    return {name: statistics.median(timed(route)[0] for _ in range(50)) for name, route in routes.items()}


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def size(n_bytes):
    unit, scale = next((pair for pair in (("GB", 1e9), ("MB", 1e6)) if n_bytes >= pair[1]), ("kB", 1e3))
    return f"{n_bytes / scale:.3g} {unit}"


def side_by_side(local, on_dask):
    return f"{local:.1f} s", f"{on_dask:.1f} s ({on_dask / local:.2f}×)"


def report_speed(folder, small, n_rows, with_lightgbm):
    """Returns the default model's run, and the cost of a small round trip."""
    reading, local = in_new_process(local_fits, folder, small)
    with warm_cluster(small, MODELS, memory_limit=0) as client:
        runs = {name: dask_fit(client, make, dd.read_parquet(folder)) for name, make in MODELS.items()}
        table = client.persist(dd.read_parquet(folder))
        wait(table)
        in_memory = {name: dask_fit(client, make, table).seconds for name, make in MODELS.items()}
        del table
        little, big = round_trip_costs(client, 4000), round_trip_costs(client, 10**6)
        peer = lightgbm_fit(client, folder) if with_lightgbm else None
    judged, rows = judged_rows(folder), []
    for name, run in runs.items():
        seconds, loss = local[name]
        times = *side_by_side(seconds, in_memory[name]), *side_by_side(seconds + reading, run.seconds)
        rows.append([name, *times, f"{run.round_trips:,}", f"{deviance(run.model, judged) / loss - 1:+.3%}"])
    if peer is not None:
        rows.append([f"LightGBM on Dask, {TREES} trees", "", "", "", f"{peer:.1f} s", "", ""])
    print(f"### {n_rows:,} rows: two threads against two workers\n")
    print("The last column is the Dask model's Poisson deviance against the local one's, on every 50th training row.\n")
    columns = [
        "Local, in memory",
        "Dask, persisted",
        "Local, from Parquet",
        "Dask, from Parquet",
        "Round trips",
        "Loss",
    ]
    print_table(["Model", *columns], rows)
    print("### One round trip to both workers\n")
    rows = [[name, f"{1e3 * little[name]:.1f} ms", f"{1e3 * big[name]:.1f} ms"] for name in little]
    print_table(["Route", "4 kB each way", "1 MB each way"], rows)
    return runs[DEFAULT_MODEL], next(iter(little.values()))


def report_memory(folder, small, n_rows, table_bytes, limit):
    with warm_cluster(small, [DEFAULT_MODEL], memory_limit=limit) as client:
        run = dask_fit(client, MODELS[DEFAULT_MODEL], dd.read_parquet(folder))
    trips, sent, received = run.per_cycle
    print(f"### {n_rows:,} rows under a memory limit\n")
    print_table(
        [DEFAULT_MODEL, ""],
        [
            ["The table as a pandas frame", size(table_bytes)],
            ["Memory limit of each worker / of both", f"{size(limit)} / {size(WORKERS * limit)}"],
            ["Peak resident memory of the workers", " and ".join(map(size, run.worker_peaks))],
            ["Peak resident memory of the client, with the scheduler", size(run.client_peak)],
            ["Time, from Parquet", f"{run.seconds:.0f} s"],
            ["Terms, and cycles over all rows", f"{len(run.model.terms_)}, {run.model.n_cycles_}"],
            ["Per cycle: round trips, sent, received", f"{trips:.0f}, {size(sent)}, {size(received)}"],
            ["Whole fit: round trips, sent, received", f"{run.round_trips:,}, {size(run.sent)}, {size(run.received)}"],
            ["Workers lost", str(run.rebuilt)],
        ],
    )
    return run


def report_projection(run, n_rows, round_trip):
    more_workers = PROJECTED_WORKERS / WORKERS
    more_rows_each = PROJECTED_ROWS / n_rows / more_workers
    waiting = run.round_trips * round_trip
    parts = {
        f"Work on rows: the rest of the measured time × {more_rows_each:.3g}, for the rows per worker": (
            max(run.seconds - waiting - run.client_seconds, 0) * more_rows_each
        ),
        f"Round trips: {run.round_trips:,} × the measured cost × {more_workers:.0f}, as if made one by one": (
            waiting * more_workers
        ),
        f"Transfer: the measured bytes × {more_workers:.0f}, through one 10 Gbit/s link": (
            (run.sent + run.received) * more_workers / LINK_BYTES_PER_SECOND
        ),
        "Solving on the client: as measured": run.client_seconds,
    }
    print(f"### Projection: {PROJECTED_ROWS:,} rows on {PROJECTED_WORKERS} workers\n")
    print(f"**This is a projection, not a measurement.** It scales the fit of {n_rows:,} rows to one-thread workers")
    print("as fast as these. It assumes the same bins, terms and cycles, and storage that keeps up with all workers.\n")
    rows = [[name, f"{seconds:.0f} s"] for name, seconds in (*parts.items(), ("Total", sum(parts.values())))]
    memory = [f"Peak memory per worker: the measured peak × {more_rows_each:.3g}"]
    print_table(["Part", "Projected"], [*rows, [*memory, size(max(run.worker_peaks) * more_rows_each)]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000, help="for the comparison with a local fit")
    parser.add_argument("--large-rows", type=int, default=50_000_000, help="for the fit under a limit; 0 skips it")
    parser.add_argument("--limit", type=float, default=0.49, help="each worker's memory, as a share of the table's")
    parser.add_argument("--lightgbm", action="store_true", help="time LightGBM too; it listens on all interfaces")
    options = parser.parse_args()
    print("## Measured figures\n")
    print(f"From `{' '.join(['python benchmarks/cluster.py', *sys.argv[1:]])}` on {os.cpu_count()} cores", end=" ")
    print(f"({platform.machine()}), which the client shares\nwith two one-thread workers; Dask {dask.__version__}.")
    print("The table is `make_retail` with 1,000 items and 50 stores: a date, a price, the sales and six text columns,")
    print(f"sorted by date, in Parquet files of up to {PARTITION_ROWS:,} rows. Each time is one run.\n")
    with tempfile.TemporaryDirectory() as scratch:
        small, medium, large = (Path(scratch, name) for name in ("small", "medium", "large"))
        write_table(small, 20_000)
        n_rows = options.rows
        in_new_process(write_table, medium, n_rows)
        run, round_trip = report_speed(medium, small, n_rows, options.lightgbm)
        if options.large_rows:
            n_rows = options.large_rows
            table_bytes = in_new_process(write_table, large, n_rows)
            # An idle worker takes a few hundred MB, so small trial runs get a floor.
            run = report_memory(large, small, n_rows, table_bytes, int(max(options.limit * table_bytes, 8e8)))
        report_projection(run, n_rows, round_trip)


if __name__ == "__main__":
    main()
