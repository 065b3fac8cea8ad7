"""Times cyclic_te and its peers in one run: from a pandas frame to a fitted model, compilation warm.

    python benchmarks/speed.py [SECTION ...] [--rows 1000000] [--threads 2]

Sections: factors, trees, row, start, scale, interfaces, and ebm, which takes long and runs only if named.
Each time is the best of a few runs.
"""

# ruff: noqa: B023

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import pandas as pd
import peers
from sklearn.metrics import log_loss, mean_poisson_deviance
from workloads import CATEGORIES, binary, retail

from cyclic_te import CyclicRegressor, GBDTEClassifier, GBDTERegressor, load
from cyclic_te.basis import Fourier, Trend

STATIC, TREND = {"basis": [], "interactions": 0}, {"basis": [Trend()], "interactions": 0}


def best(function, repeats=3):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def line(work, ours, peer=None, theirs=None, note=""):
    against = f"{peer} {theirs:.3g} s, {theirs / ours:.1f}× ours" if peer else ""
    print(f"{work:<46} {ours:>9.3g} s   {against}   {note}".rstrip(), flush=True)


def factor_model(threads, **settings):
    return CyclicRegressor(loss="poisson", time="date", n_jobs=threads, **settings)


def held_out(table, rows):
    """Training rows, and a fifth as many others."""
    X, y = table(rows + rows // 5)
    return X[:rows].copy(), y[:rows], X[rows:].copy(), y[rows:]


def factors(rows, threads):
    X, y, X_test, y_test = held_out(retail, rows)
    plain, plain_test = X.drop(columns="date"), X_test.drop(columns="date")

    def losses(ours, theirs):
        return "held-out deviance {:.4f} against {:.4f}".format(
            *(mean_poisson_deviance(y_test, one) for one in (ours, theirs))
        )

    codes, ours = peers.as_codes(plain), factor_model(threads, **STATIC).set_params(time=None)
    original = peers.cyclic_boosting(codes, CATEGORIES)
    seconds = best(lambda: ours.fit(plain, y), 5), best(lambda: original.fit(codes.copy(), y), 2)
    note = losses(ours.predict(plain_test), original.predict(peers.as_codes(plain_test)))
    line("static main effects, fit", seconds[0], "cyclic-boosting", seconds[1], note)
    line(
        "the same, predict",
        best(lambda: ours.predict(plain), 9),
        "cyclic-boosting",
        best(lambda: original.predict(codes)),
    )

    trees = peers.lightgbm("poisson", n_jobs=threads)
    theirs = best(lambda: trees.fit(plain, y), 2)
    for work, settings in (("[1, t], no interactions, fit", TREND), ("all defaults, fit", {})):
        model = factor_model(threads, **settings)
        seconds = best(lambda: model.fit(X, y))
        line(work, seconds, "LightGBM", theirs, losses(model.predict(X_test), trees.predict(plain_test)))


def ebm(rows, threads):
    X, y = retail(rows)
    plain = X.drop(columns="date")
    peer = peers.ebm("poisson", plain, CATEGORIES, outer_bags=1, max_rounds=2000, n_jobs=threads)
    line(
        "all defaults, fit",
        best(lambda: factor_model(threads).fit(X, y)),
        "EBM, one bag",
        best(lambda: peer.fit(plain, y), 1),
    )


def trees(rows, threads):
    X, y, X_test, y_test = held_out(binary, rows)
    shape = {"n_estimators": 100, "max_depth": 6, "n_jobs": threads}
    ours = GBDTEClassifier(time="t", basis=[Trend()], **shape)
    peer = peers.lightgbm("classification", linear_tree=True, num_leaves=64, **shape)
    seconds = best(lambda: ours.fit(X, y), 2), best(lambda: peer.fit(X, y), 1)
    note = "held-out log loss {:.4f} against {:.4f}".format(
        *(log_loss(y_test, one.predict_proba(X_test)) for one in (ours, peer))
    )
    line("GBDTE, [1, t], 100 trees of depth 6, fit", seconds[0], "LightGBM linear_tree", seconds[1], note)
    seconds = [best(lambda: one.predict_proba(X), 2) for one in (ours, peer)]
    line("the same, predict", seconds[0], "LightGBM linear_tree", seconds[1])


def row(rows, threads):
    X, y = retail(50_000, n_items=500)
    numbers, labels = binary(50_000)
    for name, table, target, clock in (("categories", X, y, "date"), ("21 numbers", numbers, labels, "t")):
        plain = table.drop(columns="date", errors="ignore")
        peer, one, one_plain = peers.lightgbm("poisson", n_jobs=threads).fit(plain, target), table[:1], plain[:1]
        theirs = best(lambda: peer.predict(one_plain), 200)
        for model in (CyclicRegressor(), GBDTERegressor(n_estimators=100)):
            model.set_params(loss="poisson", time=clock).fit(table, target)
            ours = best(lambda: model.predict(one), 200)
            line(f"one row, {name}, {type(model).__name__}", ours, "LightGBM", theirs)


def start(rows, threads):
    def process(home, call, **environment):
        script = (
            "import numpy as np, pandas as pd; rng = np.random.default_rng(0)\n"
            "X = pd.DataFrame(rng.random((1000, 5))).add_prefix('x'); y = X.x1 + rng.random(1000)\n"
            f"from {home} import {call.partition('(')[0]}; {call}.fit(X, y).predict(X)"
        )
        return lambda: subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | environment)

    theirs = best(process("sklearn.ensemble", "HistGradientBoostingRegressor()"), 5)
    for call in ("CyclicRegressor()", "CyclicRegressor(time='x0')", "GBDTERegressor(time='x0')"):
        line(f"new process, {call}", best(process("cyclic_te", call), 5), "HistGradientBoosting", theirs)
        with tempfile.TemporaryDirectory() as cache:
            line("the same, with nothing compiled yet", best(process("cyclic_te", call, NUMBA_CACHE_DIR=cache), 1))


def scale(rows, threads):
    small, large = retail(rows), retail(10 * rows)
    size = large[0].memory_usage().sum() + large[1].nbytes
    for name, settings in (("static", STATIC), ("[1, t]", TREND), ("defaults", {})):
        model = factor_model(threads, **settings)
        once, tenfold = best(lambda: model.fit(*small)), best(lambda: model.fit(*large), 1)
        tracemalloc.start()
        model.fit(*large)
        peak = tracemalloc.get_traced_memory()[1] / size
        tracemalloc.stop()
        alone = best(lambda: model.set_params(n_jobs=1).fit(*large), 1)
        note = (
            f"{tenfold / once:.1f}× the time, {peak:.2f}× the input's memory; one thread takes {alone / tenfold:.2f}×"
        )
        line(f"ten times the rows, {name}", tenfold, note=note)
    X, y = binary(rows)
    alone, together = (
        best(lambda: GBDTEClassifier(time="t", basis=[Trend()], n_estimators=30, n_jobs=n).fit(X, y), 2)
        for n in (1, threads)
    )
    line("GBDTE, 30 trees", together, note=f"one thread takes {alone / together:.2f}×")
    for n_features in (50, 500):
        X, y = binary(rows // 10, n_features)
        line(
            f"{n_features} features, {len(X):,} rows, defaults",
            best(lambda: CyclicRegressor(time="t", n_jobs=threads).fit(X, y), 1),
        )
    X, y = retail(2 * rows, n_items=rows)
    line(f"{rows:,} levels, {len(X):,} rows, static", best(lambda: factor_model(threads, **STATIC).fit(X, y), 1))
    line("the same, defaults", best(lambda: factor_model(threads).fit(X, y), 1))
    wide = factor_model(threads, basis=[Trend(), Fourier("365.25D", 3)], interactions=0)
    line("basis of size 8", best(lambda: wide.fit(*small), 2))


def interfaces(rows, threads):
    import polars as pl

    table = {}
    for n_rows in (1000, rows):
        X, y = retail(n_rows, n_items=max(n_rows // 200, 20))
        text = X.astype(dict.fromkeys(CATEGORIES, str))
        array = peers.as_codes(X).assign(date=(X.date - X.date.min()).dt.days).to_numpy(float)
        by_position = {"time": 5, "categorical": range(4)}
        for name, data in (("categories", X), ("text", text), ("Polars", pl.from_pandas(text)), ("array", array)):
            model = factor_model(threads).set_params(**(by_position if name == "array" else {}))
            table[f"{n_rows:,} rows", name] = _operations(model, data, y)
        table[f"{n_rows:,} rows", "command"] = _commands(text.assign(y=y))
    print(pd.DataFrame(table).T.to_string(float_format="{:.3f}".format, na_rep=""))


def _operations(model, X, y):
    twelfth = slice(len(y) // 12)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        operations = {
            "fit": lambda: model.fit(X, y),
            "predict": lambda: model.predict(X),
            "explain": lambda: model.explain(X),
            "quantiles": lambda: model.predict_quantiles(X, [0.1, 0.5, 0.9]),
            "save": lambda: model.save(path),
            "load": lambda: load(path),
            "report": lambda: model.to_html(path.with_suffix(".html")),
            "update": lambda: model.update(X[twelfth], y[twelfth]),
        }
        return {name: best(operation, 2) for name, operation in operations.items()}


def _commands(table):
    command = Path(sys.executable).with_name("cyclic-te")
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder) / "table.csv", index=False)
        calls = {
            "fit": "fit table.csv --target y --time date --output model.json",
            "predict": "predict model.json table.csv --output predictions.csv",
        }
        run = {"cwd": folder, "check": True, "capture_output": True}
        return {name: best(lambda: subprocess.run([command, *call.split()], **run), 1) for name, call in calls.items()}


def main():
    sections = {section.__name__: section for section in (factors, trees, row, start, scale, interfaces, ebm)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections)[:-1])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", module="cyclic_boosting")
    for name in args.sections:
        sections[name](args.rows, args.threads)


if __name__ == "__main__":
    main()
