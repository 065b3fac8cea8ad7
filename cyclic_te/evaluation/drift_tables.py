"""Lift and population stability, by bin and period."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.rates import confint_poisson

from ..data.bins import Bins

_STABILITY_BINS = 20
_PRIOR_ROWS = 5.0


@dataclass
class Outcomes:
    """Each row's target, weight, exposure and period."""

    y: np.ndarray
    weight: np.ndarray
    exposure: np.ndarray
    period: np.ndarray
    link: str

    def sums(self, codes: np.ndarray, n_bins: int, values: Any = 1.0) -> np.ndarray:
        """Weighted sums, of shape (bins, periods)."""
        return cross_sums(codes, n_bins, self.period, self.weight * values)


def cross_sums(codes: np.ndarray, n_bins: int, period: np.ndarray, values: np.ndarray) -> np.ndarray:
    n_periods = int(period.max()) + 1
    return np.bincount(codes.astype(np.intp) * n_periods + period, values, n_bins * n_periods).reshape(n_bins, -1)


def lift_table(bins: Bins, codes: np.ndarray, outcomes: Outcomes) -> pd.DataFrame:
    """A row for each bin and period that has rows."""
    rows, exposure, total = (outcomes.sums(codes, bins.size, one) for one in (1.0, outcomes.exposure, outcomes.y))
    held = np.nonzero(exposure)
    mean = total / np.where(exposure > 0, exposure, 1.0)
    overall = total.sum(axis=0)[held[1]] / exposure.sum(axis=0)[held[1]]
    if outcomes.link == "logit":
        low, high = proportion_confint(total[held], rows[held], method="wilson")
    else:
        expected = mean[codes, outcomes.period] * outcomes.exposure
        squares = outcomes.sums(codes, bins.size, (outcomes.y - expected) ** 2)[held]
        low, high = _intervals(squares, rows[held], exposure[held], total[held], outcomes.link)
    against = np.subtract if outcomes.link == "identity" else np.divide
    if outcomes.link != "identity":
        overall = np.where(overall > 0, overall, np.nan)
    table = {"feature": [bins.name] * len(overall), "bin": np.array([*bins.labels(), "unseen"], object)[held[0]]}
    table |= {"period": held[1], "rows": rows[held], "mean": mean[held]}
    lifts = {"lift": mean[held], "low": low, "high": high}
    return pd.DataFrame(table | {name: against(values, overall) for name, values in lifts.items()})


def _intervals(squares: np.ndarray, rows: np.ndarray, exposure: np.ndarray, total: np.ndarray, link: str) -> Any:
    """Of each cell's mean. A cell's own variance is steadied by a few rows' worth of the pooled one."""
    freedom = np.maximum(rows - 1, 0.0)
    is_quasi_poisson = link == "log" and total.min() >= 0
    # What the variance of one row is proportional to.
    scale = total / rows if is_quasi_poisson else np.ones(len(rows))
    with np.errstate(invalid="ignore", divide="ignore"):
        pooled = squares.sum() / (freedom @ scale)
        dispersion = (np.where(scale > 0, squares / scale, freedom * pooled) + _PRIOR_ROWS * pooled) / (
            freedom + _PRIOR_ROWS
        )
        if is_quasi_poisson:
            dispersion = np.maximum(dispersion, 1e-12 * total.mean())
            return confint_poisson(total / dispersion, exposure / dispersion, method="score")
    reach = stats.t.ppf(0.975, freedom + _PRIOR_ROWS) * np.sqrt(dispersion * rows) / exposure
    return total / exposure - reach, total / exposure + reach


def stability_index(bins: Bins, codes: np.ndarray, outcomes: Outcomes, is_baseline: np.ndarray) -> np.ndarray:
    """For each period, `Σ (p − q) log(p / q)` over the bins' shares p in it and q in the baseline rows."""
    counts = np.column_stack(
        [outcomes.sums(codes, bins.size), np.bincount(codes, outcomes.weight * is_baseline, bins.size)]
    )
    counts = counts[counts.any(axis=1)]
    if len(counts) > _STABILITY_BINS:  # rare categories are pooled, or their chance counts would pass for a shift
        counts = counts[np.argsort(-counts[:, :-1].sum(axis=1), kind="stable")]
        counts = np.add.reduceat(counts, np.arange(_STABILITY_BINS))
    shares = (counts + 0.5) / (counts + 0.5).sum(axis=0)
    periods, baseline = shares[:, :-1], shares[:, -1:]
    return ((periods - baseline) * np.log(periods / baseline)).sum(axis=0)
