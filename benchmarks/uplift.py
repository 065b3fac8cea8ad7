"""Held-out Qini scores on hillstrom against two LightGBM models, and claim frequency with exposure on fremotor_claims.

    python benchmarks/uplift.py DATA_FOLDER [--splits N]

The folder holds manifest.json and a Parquet file for each table.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import train_test_split

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTEClassifier, GBDTERegressor
from cyclic_te.basis import Column


def qini(y: np.ndarray, treated: np.ndarray, uplift: np.ndarray) -> float:
    """The mean height of the Qini curve over the straight line, in extra responses per 1,000 treated rows."""
    order = np.argsort(-uplift, kind="stable")
    y, treated = y[order], treated[order]
    ends = np.flatnonzero(np.append(np.diff(uplift[order]) != 0, True))  # tied rows enter together
    n_treated, n_control, hits_treated, hits_control = (
        np.cumsum(values)[ends] for values in (treated, 1 - treated, y * treated, y * (1 - treated))
    )
    curve = np.append(0, hits_treated - hits_control * n_treated / np.maximum(n_control, 1))
    return 1000 * (np.trapezoid(curve, np.append(0, ends + 1) / len(y)) - curve[-1] / 2) / treated.sum()


def uplifts(spec: dict, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, np.ndarray]:
    features, target, treatment = spec["features"], spec["target"], spec["treatment"]
    control, treated = (
        LGBMClassifier(n_jobs=1, verbose=-1).fit(arm[features], arm[target]).predict_proba(test[features])[:, 1]
        for _, arm in train.groupby(treatment)
    )
    results = {"two LightGBM models": treated - control}
    for estimator in (CyclicClassifier, GBDTEClassifier):
        model = estimator(features=features, basis=[Column(treatment)]).fit(train, train[target])
        control, treated = (model.predict_proba(test.assign(**{treatment: arm}))[:, 1] for arm in (0, 1))
        results[estimator.__name__] = treated - control
    return results


def uplift_table(frame: pd.DataFrame, spec: dict, n_splits: int) -> pd.DataFrame:
    scores = []
    for seed in range(n_splits):
        train, test = train_test_split(frame, test_size=0.3, random_state=seed)
        y, treated = (test[spec[role]].to_numpy(float) for role in ("target", "treatment"))
        scores.append({name: qini(y, treated, uplift) for name, uplift in uplifts(spec, train, test).items()})
    table = pd.DataFrame(scores)
    wins = table.gt(table.iloc[:, 0], axis=0).sum()
    return pd.DataFrame({"Qini": table.mean(), "deviation": table.std(), "splits won": wins})


def frequency_table(frame: pd.DataFrame, spec: dict) -> pd.DataFrame:
    target, exposure = spec["target"], spec["exposure"]
    features = [name for name in spec["features"] if name != exposure]
    past, future = frame[frame[spec["time"]] < spec["split"]], frame[frame[spec["time"]] >= spec["split"]]
    rates = LGBMRegressor(objective="poisson", n_jobs=1, verbose=-1)
    rates.fit(past[features], past[target] / past[exposure], sample_weight=past[exposure])
    predictions = {
        "one rate": future[exposure] * past[target].sum() / past[exposure].sum(),
        "LightGBM": future[exposure] * rates.predict(future[features]),
    }
    for estimator in (CyclicRegressor, GBDTERegressor):
        model = estimator(loss="poisson", features=features, time=spec["time"], exposure=exposure)
        predictions[estimator.__name__] = model.fit(past, past[target]).predict(future)
    y = future[target]
    scores = {name: (mean_poisson_deviance(y, one), one.sum() / y.sum()) for name, one in predictions.items()}
    return pd.DataFrame(scores, index=["Poisson deviance", "predicted / actual claims"]).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=10, help="random 70/30 splits of hillstrom")
    options = parser.parse_args()
    manifest = json.loads((options.folder / "manifest.json").read_text())

    def read(name: str) -> tuple[pd.DataFrame, dict]:
        frame = pd.read_parquet(options.folder / f"{name}.parquet")
        return frame.astype(dict.fromkeys(manifest[name]["categorical"], "category")), manifest[name]

    print(f"hillstrom\n{uplift_table(*read('hillstrom'), options.splits).round(2)}\n", flush=True)
    print(f"fremotor_claims\n{frequency_table(*read('fremotor_claims')).round(4)}")


if __name__ == "__main__":
    main()
