"""Cut sorted times into a past to train on and a future to score, and that future into periods."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.columns import as_text, read_numbers
from ..data.convert import as_values
from ..data.cuts import equal_weight_cuts
from ..data.time import TimeKind, as_dates, read_times

FUTURE_SHARE = 0.25


@dataclass(frozen=True)
class Split:
    """Rows sorted by time, so that past and future are ranges of them."""

    origin: float
    past: slice
    future: slice


def find_splits(
    times: np.ndarray, weight: np.ndarray, kind: TimeKind, split: Any, gap: float, horizon: float | None
) -> list[Split]:
    """Each future runs from its origin to the next one or to the horizon, so no row is scored twice."""
    if times[0] == times[-1]:
        raise ValueError(f"All rows have the time {_spelled(times[0], kind)}, so there is no future to score.")
    # Sums of fractional days round, and a row exactly on a boundary must still fall on its later side.
    slack = 4 * np.spacing(np.abs(times[[0, -1]]).max())
    origins = [_default_origin(times, weight, horizon, slack)] if split is None else list(_read_origins(split, kind))
    splits = []
    for origin, following in zip(origins, [*origins[1:], np.inf], strict=True):
        end = following if horizon is None else min(following, origin + horizon - slack)
        past_stop, start, stop = np.searchsorted(times, [origin - gap - slack if gap else origin, origin, end]).tolist()
        if past_stop == 0 or start >= stop:
            empty = "to score" if past_stop else "before its gap to train on" if gap else "to train on"
            raise ValueError(
                f"The split at {_spelled(origin, kind)} leaves no rows {empty}: the times run from "
                f"{_spelled(times[0], kind)} to {_spelled(times[-1], kind)}. Choose another split."
            )
        splits.append(Split(origin, slice(0, past_stop), slice(start, stop)))
    return splits


def number_periods(times: np.ndarray, weight: np.ndarray, n_periods: int) -> np.ndarray:
    """Each row's period: runs of sorted times of about equal weight. Rows of one time stay together."""
    _, moment = np.unique(times, return_inverse=True)
    return np.searchsorted(equal_weight_cuts(np.bincount(moment, weight), n_periods), moment, side="right")


def latest_rows_start(times: np.ndarray, weight: np.ndarray, share: float) -> int:
    """The change of time that leaves closest to `share` of the weight after it; 0 if time never changes."""
    changes = np.flatnonzero(np.diff(times)) + 1
    before = np.cumsum(weight)[changes - 1] / weight.sum()
    return int(changes[np.abs(before - (1 - share)).argmin()]) if len(changes) else 0


def _default_origin(times: np.ndarray, weight: np.ndarray, horizon: float | None, slack: float) -> float:
    if horizon is None:
        return times[latest_rows_start(times, weight, FUTURE_SHARE)]
    start = np.searchsorted(times, times[-1] - horizon + slack, side="right")
    if start == 0:
        raise ValueError("The horizon is longer than the whole table, which leaves no past. Shorten it.")
    return times[min(start, len(times) - 1)]


def _read_origins(split: Any, kind: TimeKind) -> np.ndarray:
    given = list(split) if np.ndim(split) else [split]
    try:
        values = as_values(given)
        origins, found = (read_numbers(values, "split"), kind) if kind == "number" else read_times(values, "split")
    except TypeError, ValueError:
        origins, found = np.empty(0), kind
    if found != kind or not len(origins) or not np.isfinite(origins).all():
        example = {"number": "a number", "naive": "a date such as 2024-01-31", "zoned": "a time with a zone"}[kind]
        example += ", such as 2024-01-31T00:00+01:00" * (kind == "zoned")
        raise ValueError(f"The split is {split!r}, but the time column needs {example}.")
    return np.unique(origins)


def _spelled(time: float, kind: TimeKind) -> str:
    return as_text(as_dates(np.array([time]), kind)[0])
