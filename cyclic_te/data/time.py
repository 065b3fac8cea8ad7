"""Times as float64: numbers as they are, dates and timestamps as days since 1970."""

import datetime as dt
import re
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from .columns import read_numbers
from .convert import Values, as_values

TimeKind = Literal["number", "naive", "zoned"]

_TICKS_PER_DAY = {"s": 86_400.0, "ms": 86_400e3, "us": 86_400e6}
_NO_DATE = ("", "nat", "nan")
# pandas would read the decimal year 2020.5 as May, and the words as the moment of the call.
_NOT_ISO = re.compile(r"\d+\.\d*|now|today")
_DESCRIPTIONS = {"number": "plain numbers", "naive": "dates without a time zone", "zoned": "times with a time zone"}


def read_times(values: Values, name: Hashable) -> tuple[np.ndarray, TimeKind]:
    """The column as float64, NaN where missing, and which kind of time it holds."""
    if values.dtype.kind in "iufm":
        return read_numbers(values, name), "number"
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.to_timestamp()
    if values.dtype.kind == "M":
        return _days(values)
    try:
        positions, distinct = pd.factorize(values)
    except TypeError:
        raise TypeError(f"Time column {name!r} holds lists or other containers. Give dates or numbers.") from None
    distinct = np.asarray(distinct, dtype=object)
    if values.dtype == object and infer_dtype(distinct) != "string" and any(map(_zone_of, distinct)):
        # Python's datetimes call the two readings of an hour equal when the clocks go back.
        present = positions >= 0
        positions, distinct = np.where(present, np.cumsum(present) - 1, -1), values[present]
    times, kind = _read_distinct(distinct, name)
    return np.append(times, np.nan)[positions], kind


def _zone_of(value: Any) -> Any:
    return getattr(value, "tzinfo", None)


def _days(values: Values) -> tuple[np.ndarray, TimeKind]:
    kind: TimeKind = "naive"
    if not isinstance(values, np.ndarray):
        stamps = pd.DatetimeIndex(values, copy=False)
        kind = "naive" if stamps.tz is None else "zoned"
        values = (stamps if stamps.tz is None else stamps.tz_convert(None)).to_numpy()
    unit, multiple = np.datetime_data(values.dtype)
    finer = None
    if unit not in _TICKS_PER_DAY or multiple != 1:
        # Counts of microseconds are exact as floats, so every resolution gives an instant the same number.
        rounded = values.astype("datetime64[us]")
        if (unit, multiple) == ("ns", 1):
            finer = values.view(np.int64) - 1000 * rounded.view(np.int64)
        values, unit = rounded, "us"
    ticks = values.view(np.int64)
    days = ticks / _TICKS_PER_DAY[unit]
    if finer is not None and finer.any():
        days += finer / 86_400e9
    if ticks.min(initial=0) == np.iinfo(np.int64).min:
        days[np.isnat(values)] = np.nan
    return days, kind


def _read_distinct(distinct: np.ndarray, name: Hashable) -> tuple[np.ndarray, TimeKind]:
    inferred = infer_dtype(distinct)
    if inferred in ("floating", "integer", "mixed-integer-float", "decimal", "empty", "timedelta"):
        return read_numbers(distinct, name), "number"
    if inferred == "string" and (strict := _read_strict_text(distinct)):
        return strict
    dates = [_as_date(value, name) for value in distinct]
    stamps = pd.to_datetime(np.array(dates, dtype=object), format="ISO8601", utc=True, errors="coerce", cache=False)
    for position in np.flatnonzero(stamps.isna()):
        if dates[position] is not None:
            raise _not_a_date(distinct[position], name)
    zoned = {_zone_of(pd.Timestamp(date)) is not None for date in dates if date is not None}
    if len(zoned) > 1:
        raise ValueError(f"Time column {name!r} mixes times with and without a time zone. Give all of them a zone.")
    return _days(stamps)[0], "zoned" if True in zoned else "naive"


def _read_strict_text(texts: np.ndarray) -> tuple[np.ndarray, TimeKind] | None:
    """The quick way, for full ISO dates that are all naive or all zoned."""
    for zone in (None, "UTC"):
        try:
            stamps = pa.array(texts, pa.large_string()).cast(pa.timestamp("us", zone))
        except pa.ArrowInvalid, UnicodeError:
            continue
        return _days(stamps.to_numpy())[0], "zoned" if zone else "naive"
    return None


def _as_date(value: Any, name: Hashable) -> Any:
    """What `pandas.to_datetime` reads rightly, or None for a missing time."""
    if isinstance(value, pd.Period):
        return value.start_time
    if isinstance(value, str):
        text = value.strip()
        if _NOT_ISO.fullmatch(text):
            raise _not_a_date(value, name)
        return None if text.lower() in _NO_DATE else text
    if not isinstance(value, dt.date | np.datetime64):
        raise ValueError(f"Time column {name!r} holds {value!r} among its values. Give only dates or only numbers.")
    return value


def _not_a_date(value: Any, name: Hashable) -> ValueError:
    return ValueError(
        f"Time column {name!r} holds {value!r}, which is not an ISO date such as '2024-01-31'. Convert the column "
        "first, with pandas.to_datetime(..., format=...) or pandas.to_numeric."
    )


def require_present(times: np.ndarray, name: Hashable) -> None:
    if not np.isfinite(times).all():
        count = np.count_nonzero(~np.isfinite(times))
        raise ValueError(
            f"Time column {name!r} has {count:,} missing or infinite values. Fill them in or drop those rows."
        )


def require_same_kind(found: TimeKind, expected: TimeKind, name: Hashable, before: str = "in training it held") -> None:
    if found != expected:
        raise ValueError(
            f"Column {name!r} holds {_DESCRIPTIONS[found]}, but {before} {_DESCRIPTIONS[expected]}. "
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
    if isinstance(duration, pd.offsets.Tick | pd.offsets.Day):
        duration = pd.Timedelta(duration.nanos)
    if isinstance(duration, str | dt.timedelta | np.timedelta64):
        if kind == "number":
            raise ValueError(f"{what} is the duration {duration!r}, but the time column holds numbers. Give a number.")
        try:
            if isinstance(duration, str) and not any(letter.isalpha() for letter in duration):
                duration = float(duration)
            else:
                duration = pd.Timedelta(duration) / pd.Timedelta(days=1)
        except ValueError:
            raise ValueError(f"{what} is {duration!r}, which is not a fixed duration such as '28D' or '12h'.") from None
    if not isinstance(duration, Real) or isinstance(duration, bool):
        raise ValueError(f"{what} is {duration!r}, which is not a number or a fixed duration such as '28D'.")
    if not 0 < float(duration) < np.inf:
        raise ValueError(f"{what} must be positive and finite, not {duration!r}.")
    return float(duration)


def _is_one_time(values: Any) -> bool:
    return isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0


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
        times, kind = read_times(as_values([values] if _is_one_time(values) else values), self.name)
        require_present(times, self.name)
        if len(times):
            require_same_kind(kind, self.kind, self.name)
        return times

    def decode(self, times: np.ndarray) -> Any:
        return as_dates(times, self.kind)

    def duration(self, duration: Any, what: str) -> float:
        return read_duration(duration, self.kind, what)
