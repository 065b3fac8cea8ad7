"""Scores both models and the peers on the future of each table in a folder, all with default settings.

    python benchmarks/accuracy.py FOLDER [--earlier 1] [--only NAME ...] [--models NAME ...]

The folder holds `NAME.parquet` files and a `manifest.json` that gives for each name its `task` ("regression",
"poisson" or "classification"), `target`, `time`, `features`, `categorical` and `split`, the first future time.
With `--stored-peers`, the peers' losses are read from its `peers.json` and not measured.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error

import cyclic_te

OURS = ["cyclic", "cyclic_static", "gbdte", "gbdte_static"]
PEERS = ["lightgbm", "lightgbm_time", "ebm"]
MORE_PEERS = ["lightgbm_recent"]


def split(table, entry, earlier):
    """The past and the future. Each step `earlier` moves both back, into what was the past."""
    clock = table[entry["time"]]
    is_past = clock < (pd.Timestamp(entry["split"]) if clock.dtype.kind == "M" else entry["split"])
    if not earlier:
        return table[is_past], table[~is_past]
    last = clock[is_past].max()
    horizon = min(clock.max() - last, (last - clock.min()) / 4)
    cut = last - horizon * (1 + earlier) / 2
    return table[clock <= cut], table[(clock > cut) & (clock <= cut + horizon)]


def own_model(name, entry):
    family = "GBDTE" if name.startswith("gbdte") else "Cyclic"
    settings = {"features": entry["features"], "categorical": entry["categorical"]}
    settings["time"] = None if "static" in name else entry["time"]
    if entry["task"] == "classification":
        return getattr(cyclic_te, f"{family}Classifier")(**settings)
    loss = "poisson" if entry["task"] == "poisson" else "squared_error"
    return getattr(cyclic_te, f"{family}Regressor")(loss=loss, **settings)


def fit(name, entry, past, future):
    """The fitted model, and the future as that model takes it."""
    task, clock, categorical = entry["task"], entry["time"], entry["categorical"]
    X, later, y = past[entry["features"]], future[entry["features"]], past[entry["target"]]
    if name in OURS:
        return own_model(name, entry).fit(past, y), future
    if name == "ebm":
        return peers.ebm(task, X, categorical, outer_bags=1, max_rounds=2000).fit(X, y), later
    X, later = peers.with_categories(X, categorical), peers.with_categories(later, categorical, like=X)
    if name == "lightgbm_time":
        X, later = X.assign(time=pd.to_numeric(past[clock])), later.assign(time=pd.to_numeric(future[clock]))
    model = peers.stopped_lightgbm(task, X, y, past[clock])
    if name == "lightgbm_recent":  # a half-life of a quarter of the span
        age = (past[clock].max() - past[clock]) / (past[clock].max() - past[clock].min())
        model.fit(X, y, sample_weight=0.5 ** (4 * age))
    return model, later


def future_loss(task, model, X, y):
    if task == "classification":
        return log_loss(y, np.clip(model.predict_proba(X)[:, 1], 1e-9, 1 - 1e-9))
    if task == "poisson":
        return mean_poisson_deviance(y, np.maximum(model.predict(X), 1e-9))
    return mean_squared_error(y, model.predict(X))


def report(losses, seconds):
    rivals = losses.drop(columns=OURS, errors="ignore")
    print("\nLoss on the future\n", losses.to_string(float_format="{:.4g}".format), sep="")
    print("\nSeconds to fit\n", seconds.to_string(float_format="{:.1f}".format), sep="")
    for name in [name for name in ("cyclic", "gbdte") if name in losses]:
        against = rivals.assign(best_peer=rivals.min(axis=1), static=losses.get(f"{name}_static"))
        ratios = against.astype(float).rdiv(losses[name], axis=0)
        ratios.loc["geometric mean"], ratios.loc["worst"] = np.exp(np.log(ratios).mean()), ratios.max()
        print(f"\nThe loss of {name} over each other's\n", ratios.to_string(float_format="{:.3f}".format), sep="")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--earlier", type=int, default=0)
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--models", nargs="*", choices=OURS + PEERS + MORE_PEERS)
    parser.add_argument("--stored-peers", action="store_true")
    args = parser.parse_args()
    if args.stored_peers and args.earlier:
        parser.error("The stored losses are for the manifest's own splits.")
    stored = json.loads((args.folder / "peers.json").read_text()) if args.stored_peers else {}
    losses, seconds = {}, {}
    for table, entry in json.loads((args.folder / "manifest.json").read_text()).items():
        if not entry["time"] or (args.only and table not in args.only):
            continue
        past, future = split(pd.read_parquet(args.folder / f"{table}.parquet"), entry, args.earlier)
        losses[table], seconds[table] = dict(stored.get(table, {})), {}
        for name in args.models or OURS + PEERS * (not stored):
            start = time.perf_counter()
            model, X = fit(name, entry, past, future)
            seconds[table][name] = time.perf_counter() - start
            losses[table][name] = future_loss(entry["task"], model, X, future[entry["target"]])
    report(pd.DataFrame(losses).T, pd.DataFrame(seconds).T)


if __name__ == "__main__":
    main()
