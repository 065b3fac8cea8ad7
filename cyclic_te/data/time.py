"""Times as float64: numbers as they are, dates and timestamps as days since 1970."""

import datetime as dt
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .columns import Values, as_values, read_numbers

TimeKind = Literal["number", "naive", "zoned"]

_TICKS_PER_DAY = {"s": 86_400.0, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_DESCRIPTIONS = {"number": "plain numbers", "naive": "dates without a time zone", "zoned": "times with a time zone"}


def read_times(values: Values, name: Hashable) -> tuple[np.ndarray, TimeKind]:
    """The column as float64, NaN where missing, and which kind of time it holds."""
    if values.dtype.kind in "iufm":
        return read_numbers(values, name), "number"
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.to_timestamp()
    if values.dtype.kind == "M":
        return _days(values)
    positions, distinct = pd.factorize(values)
    times, kind = _read_distinct(np.asarray(distinct, dtype=object), name)
    return np.append(times, np.nan)[positions], kind


def _days(values: Values) -> tuple[np.ndarray, TimeKind]:
    kind: TimeKind = "naive"
    if not isinstance(values, np.ndarray):
        stamps = pd.DatetimeIndex(values)
        kind = "naive" if stamps.tz is None else "zoned"
        values = stamps.values
    unit, multiple = np.datetime_data(values.dtype)
    if unit not in _TICKS_PER_DAY or multiple != 1:
        values, unit = values.astype("datetime64[s]"), "s"
    ticks = values.view(np.int64)
    days = ticks / _TICKS_PER_DAY[unit]
    if ticks.min(initial=0) == np.iinfo(np.int64).min:
        days[np.isnat(values)] = np.nan
    return days, kind


def _read_distinct(distinct: np.ndarray, name: Hashable) -> tuple[np.ndarray, TimeKind]:
    inferred = infer_dtype(distinct)
    if inferred in ("floating", "integer", "mixed-integer-float", "decimal", "empty", "timedelta"):
        return read_numbers(distinct, name), "number"
    if inferred == "period":
        distinct = np.array([period.start_time for period in distinct])
    for value in distinct:
        if not isinstance(value, str | dt.date | np.datetime64):
            raise ValueError(f"Time column {name!r} holds {value!r} among its values. Give only dates or only numbers.")
    stamps = pd.to_datetime(distinct, format="ISO8601", utc=True, errors="coerce")
    if stamps.hasnans:
        raise ValueError(
            f"Time column {name!r} holds {distinct[stamps.isna()][0]!r}, which is not an ISO date such as "
            "'2024-01-31'. Convert the column first, with pandas.to_datetime(..., format=...) or pandas.to_numeric."
        )
    zoned = {pd.Timestamp(value).tzinfo is not None for value in distinct}
    if len(zoned) > 1:
        raise ValueError(f"Time column {name!r} mixes times with and without a time zone. Give all of them a zone.")
    return _days(stamps)[0], "zoned" if True in zoned else "naive"


def require_present(times: np.ndarray, name: Hashable) -> None:
    if not np.isfinite(times).all():
        count = np.count_nonzero(~np.isfinite(times))
        raise ValueError(
            f"Time column {name!r} has {count:,} missing or infinite values. Fill them in or drop those rows."
        )


def require_same_kind(found: TimeKind, expected: TimeKind, name: Hashable) -> None:
    if found != expected:
        raise ValueError(
            f"Column {name!r} holds {_DESCRIPTIONS[found]}, but in training it held {_DESCRIPTIONS[expected]}. "
            "Convert it to the same kind, for example with pandas.to_datetime or tz_localize."
        )


def as_dates(days: np.ndarray, kind: TimeKind) -> Any:
    """The inverse of `read_times`."""
    if kind == "number":
        return np.asarray(days)
    stamps = pd.DatetimeIndex(np.rint(np.asarray(days) * 86_400e3).astype("datetime64[ms]"))
    return stamps.tz_localize("UTC") if kind == "zoned" else stamps


def read_duration(duration: Any, kind: TimeKind, what: str) -> float:
    """A positive length of time in the axis's unit, from a number or from a duration such as "7D"."""
    if isinstance(duration, str | dt.timedelta | np.timedelta64):
        if kind == "number":
            raise ValueError(f"{what} is the duration {duration!r}, but the time column holds numbers. Give a number.")
        try:
            is_bare_number = isinstance(duration, str) and not any(letter.isalpha() for letter in duration)
            duration = float(duration) if is_bare_number else pd.Timedelta(duration) / pd.Timedelta(days=1)
        except ValueError:
            raise ValueError(f"{what} is {duration!r}, which is not a fixed duration such as '28D' or '12h'.") from None
    if not 0 < duration < np.inf:
        raise ValueError(f"{what} must be positive and finite, not {duration!r}.")
    return float(duration)


@dataclass(frozen=True)
class TimeAxis:
    """The time column as seen in training. Its unit is the column's own, or days for dates."""

    name: Hashable
    kind: TimeKind
    start: float
    end: float
    step: float  # the smallest gap between two times; 0 if there is one time

    @property
    def span(self) -> float:
        return self.end - self.start

    @property
    def origin(self) -> float:
        """Where reported weights have t = 0: the number zero, or the first training date."""
        return 0.0 if self.kind == "number" else self.start

    def encode(self, values: Any) -> np.ndarray:
        """A column, a list of times or one time, as positions on the axis."""
        times, kind = read_times(as_values(values if np.ndim(values) else [values]), self.name)
        require_present(times, self.name)
        if len(times):
            require_same_kind(kind, self.kind, self.name)
        return times

    def decode(self, times: np.ndarray) -> Any:
        return as_dates(times, self.kind)

    def duration(self, duration: Any, what: str) -> float:
        return read_duration(duration, self.kind, what)
