"""Times cyclic_te and its peers in one run: from a pandas frame to a fitted model, compilation warm.

    python benchmarks/speed.py [SECTION ...] [--rows 1000000] [--threads 2] [--tables FOLDER]

Sections: factors, trees, row, start, scale, interfaces, and ebm, which takes long and runs only if named.
With --tables, a folder as in accuracy.py, the section real runs too. Each time is the best of a few runs, taken in
turn with the peer's.
"""

# ruff: noqa: B023

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import accuracy
import numpy as np
import pandas as pd
import peers
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_poisson_deviance
from workloads import CATEGORIES, binary, retail

import cyclic_te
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


def race(*functions, repeats=3):
    """The best time of each. They take turns, so that a busy spell of the machine hits all alike."""
    return np.min([[best(function, 1) for function in functions] for _ in range(repeats)], axis=0)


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
    seconds = race(lambda: ours.fit(plain, y), lambda: original.fit(codes.copy(), y), repeats=5)
    note = losses(ours.predict(plain_test), original.predict(peers.as_codes(plain_test)))
    line("static main effects, fit", seconds[0], "cyclic-boosting", seconds[1], note)
    seconds = race(lambda: ours.predict(plain), lambda: original.predict(codes), repeats=5)
    line("the same, predict", seconds[0], "cyclic-boosting", seconds[1])

    trees = peers.lightgbm("poisson", n_jobs=threads)
    models = {
        "[1, t], no interactions, fit": factor_model(threads, **TREND),
        "all defaults, fit": factor_model(threads),
    }
    theirs, *seconds = race(lambda: trees.fit(plain, y), *(partial(model.fit, X, y) for model in models.values()))
    for (work, model), own in zip(models.items(), seconds, strict=True):
        line(work, own, "LightGBM", theirs, losses(model.predict(X_test), trees.predict(plain_test)))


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
    seconds = race(lambda: ours.fit(X, y), lambda: peer.fit(X, y))
    note = "held-out log loss {:.4f} against {:.4f}".format(
        *(log_loss(y_test, one.predict_proba(X_test)) for one in (ours, peer))
    )
    line("GBDTE, [1, t], 100 trees of depth 6, fit", seconds[0], "LightGBM linear_tree", seconds[1], note)
    seconds = race(lambda: ours.predict_proba(X), lambda: peer.predict_proba(X))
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

    compileall.compile_dir(Path(cyclic_te.__file__).parent, quiet=1)  # as pip has done for the peer
    calls = "CyclicRegressor()", "CyclicRegressor(time='x0')", "GBDTERegressor()", "GBDTERegressor(time='x0')"
    peer = process("sklearn.ensemble", "HistGradientBoostingRegressor()")
    theirs, *seconds = race(peer, *(process("cyclic_te", call) for call in calls), repeats=5)
    for call, own in zip(calls, seconds, strict=True):
        line(f"new process, {call}", own, "HistGradientBoosting", theirs)
        with tempfile.TemporaryDirectory() as cache:
            line("the same, with nothing compiled yet", best(process("cyclic_te", call, NUMBA_CACHE_DIR=cache), 1))


def _tenfold(name, model, small, large):
    alone = clone(model).set_params(n_jobs=1)
    once, tenfold, single = race(lambda: model.fit(*small), lambda: model.fit(*large), lambda: alone.fit(*large))
    tracemalloc.start()
    model.fit(*large)
    peak = tracemalloc.get_traced_memory()[1] / (large[0].memory_usage().sum() + large[1].nbytes)
    tracemalloc.stop()
    note = f"{tenfold / once:.1f}× the time, {peak:.2f}× the input's memory; one thread takes {single / tenfold:.2f}×"
    line(f"ten times the rows, {name}", tenfold, note=note)


def scale(rows, threads):
    trees = GBDTEClassifier(time="t", basis=[Trend()], n_estimators=20, n_jobs=threads)
    _tenfold("GBDTE, 20 trees", trees, binary(rows), binary(10 * rows))
    small, large = retail(rows), retail(10 * rows)
    for name, settings in (("static", STATIC), ("[1, t]", TREND), ("defaults", {})):
        _tenfold(name, factor_model(threads, **settings), small, large)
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


def real(folder, threads):
    """Default fits on each table's past. LightGBM's rounds are its default 100, or come from early stopping."""
    seconds = {}
    for name, entry in json.loads((folder / "manifest.json").read_text()).items():
        if entry["time"]:
            past, _ = accuracy.split(pd.read_parquet(folder / f"{name}.parquet"), entry, 0)
            X, y = peers.with_categories(past[entry["features"]], entry["categorical"]), past[entry["target"]]
            seconds[name] = race(
                lambda: accuracy.own_model("cyclic", entry).set_params(n_jobs=threads).fit(past, y),
                lambda: accuracy.own_model("gbdte", entry).set_params(n_jobs=threads).fit(past, y),
                lambda: peers.stopped_lightgbm(entry["task"], X, y, past[entry["time"]], n_jobs=threads),
                lambda: peers.lightgbm(entry["task"], n_jobs=threads).fit(X, y),
                repeats=2,
            )
    table = pd.DataFrame(seconds, ["factor model", "GBDTE", "LightGBM, stopped", "LightGBM, 100 trees"]).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    print(table.to_string(float_format="{:.2f}".format))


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
        trees = GBDTERegressor(loss="poisson", time="date", n_jobs=threads)
        table[f"{n_rows:,} rows", "GBDTE"] = _operations(trees, X, y)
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
        return {
            name: best(operation, 2)
            for name, operation in operations.items()
            if name != "update" or hasattr(model, name)
        }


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
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tables", type=Path)
    args = parser.parse_args()
    if "real" in args.sections and not args.tables:
        parser.error("the section real needs --tables")
    warnings.filterwarnings("ignore", module="cyclic_boosting")
    for name in args.sections or [*list(sections)[:-1], *["real"] * bool(args.tables)]:
        if name == "real":
            real(args.tables, args.threads)
        else:
            sections[name](args.rows, args.threads)


if __name__ == "__main__":
    main()
