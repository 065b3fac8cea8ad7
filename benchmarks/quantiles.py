"""Future pinball loss and interval coverage on real tables, against three LightGBM quantile models.

    python benchmarks/quantiles.py DATA_FOLDER [TABLE ...] [--earlier]

The folder holds manifest.json and a Parquet file for each table. Models fit on the rows before the table's split
date and forecast all later rows. Times cover the fit and the prediction, after a warm-up.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

from cyclic_te import CyclicRegressor, GBDTERegressor

THREADS = int(os.environ.get("OMP_NUM_THREADS", -1))  # LightGBM's own default overrides that variable
LEVELS = np.array([0.1, 0.5, 0.9])
Forecaster = Callable[[dict, pd.DataFrame, pd.DataFrame], np.ndarray]


def lightgbm(spec: dict, past: pd.DataFrame, future: pd.DataFrame, with_time: bool) -> np.ndarray:
    def inputs(rows: pd.DataFrame) -> pd.DataFrame:
        X = rows[spec["features"]]
        return X.assign(clock=rows[spec["time"]].astype("int64")) if with_time else X

    models = [LGBMRegressor(objective="quantile", alpha=level, n_jobs=THREADS, verbose=-1) for level in LEVELS]
    return np.column_stack([model.fit(inputs(past), past[spec["target"]]).predict(inputs(future)) for model in models])


def ours(spec: dict, past: pd.DataFrame, future: pd.DataFrame, estimator: type, **settings: str) -> np.ndarray:
    exposure = spec.get("exposure")
    features = [name for name in spec["features"] if name != exposure]
    model = estimator(features=features, time=spec["time"], exposure=exposure, **settings)
    return model.fit(past, past[spec["target"]]).predict_quantiles(future, LEVELS)


def on_logarithm(spec: dict, past: pd.DataFrame, future: pd.DataFrame) -> np.ndarray:
    logged = past.assign(**{spec["target"]: np.log(past[spec["target"]])})
    return np.exp(ours(spec, logged, future, CyclicRegressor, dispersion="per_row"))


def forecasters(counts: bool, positive: bool) -> dict[str, Forecaster]:
    loss = "poisson" if counts else "squared_error"
    chosen: dict[str, Forecaster] = {
        "LightGBM x 3": partial(lightgbm, with_time=False),
        "LightGBM x 3, with time": partial(lightgbm, with_time=True),
        f"Cyclic {loss}": partial(ours, estimator=CyclicRegressor, loss=loss),
        f"Cyclic {loss}, per row": partial(ours, estimator=CyclicRegressor, loss=loss, dispersion="per_row"),
        f"GBDTE {loss}": partial(ours, estimator=GBDTERegressor, loss=loss),
    }
    if counts:
        chosen["Cyclic negative_binomial"] = partial(ours, estimator=CyclicRegressor, loss="negative_binomial")
    if counts:
        chosen["Cyclic tweedie"] = partial(ours, estimator=CyclicRegressor, loss="tweedie")
    if counts and positive:
        chosen["Cyclic on log(y), per row"] = on_logarithm
    return chosen


def split(frame: pd.DataFrame, spec: dict, earlier: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """With `earlier`, the same split by share of rows within the usual past, so the usual future stays unseen."""
    clock = frame[spec["time"]]
    is_past = clock < (pd.Timestamp(spec["split"]) if isinstance(spec["split"], str) else spec["split"])
    if not earlier:
        return frame[is_past], frame[~is_past]
    before = clock < clock[is_past].quantile(is_past.mean())
    return frame[before], frame[is_past & ~before]


def scores(y: np.ndarray, quantiles: np.ndarray) -> dict[str, float]:
    residuals = y[:, None] - quantiles
    pinball = np.maximum(LEVELS * residuals, (LEVELS - 1) * residuals).mean(axis=0)
    return {
        **{f"at {level}": loss for level, loss in zip(LEVELS, pinball, strict=True)},
        "pinball": pinball.mean(),
        "below": np.mean(y < quantiles[:, 0]),
        "above": np.mean(y > quantiles[:, 2]),
        "coverage": np.mean((quantiles[:, 0] <= y) & (y <= quantiles[:, 2])),
    }


def measure(folder: Path, name: str, spec: dict, earlier: bool, only: str) -> pd.DataFrame:
    frame = pd.read_parquet(folder / f"{name}.parquet").astype(dict.fromkeys(spec["categorical"], "category"))
    past, future = split(frame, spec, earlier)
    results = {}
    for label, forecast in forecasters(spec["task"] == "poisson", past[spec["target"]].min() > 0).items():
        if only in label or not results:
            forecast(spec, past.sample(3000, random_state=0), future[:100])
            start = time.perf_counter()
            quantiles = forecast(spec, past, future)
            seconds = time.perf_counter() - start
            results[label] = scores(future[spec["target"]].to_numpy(float), quantiles) | {"seconds": seconds}
    table = pd.DataFrame(results).T
    return table.assign(relative=table["pinball"] / table["pinball"].iloc[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", help="by default, all count and regression tables")
    parser.add_argument("--earlier", action="store_true", help="split earlier, and leave out the usual future")
    parser.add_argument("--only", default="", help="beside the first baseline, only models with this in their name")
    options = parser.parse_args()
    manifest = json.loads((options.folder / "manifest.json").read_text())
    for name in options.tables or [name for name in manifest if manifest[name]["task"] in ("poisson", "regression")]:
        table = measure(options.folder, name, manifest[name], options.earlier, options.only)
        print(f"\n{name}\n{table.to_string(float_format='{:.4g}'.format)}", flush=True)


if __name__ == "__main__":
    main()
