"""The values that a parameter can hold and JSON lacks. Each is stored as `{tag: parts}`."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset


class Spelling(NamedTuple):
    kind: Any
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _zone_name(moment: dt.datetime) -> str | None:
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)  # zoneinfo, or pytz


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _random_state(*state: Any) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


# A subclass comes before its base.
SPELLINGS = {
    "float": Spelling(float, lambda number: [repr(number)], float),
    "tuple": Spelling(tuple, list, lambda *items: items),
    "dict": Spelling(dict, lambda mapping: [list(pair) for pair in mapping.items()], lambda *pairs: dict(pairs)),
    "set": Spelling(set | frozenset, lambda items: sorted(items, key=repr), lambda *items: set(items)),
    "range": Spelling(range, lambda steps: [steps.start, steps.stop, steps.step], range),
    "bytes": Spelling(bytes, lambda data: [data.hex()], bytes.fromhex),
    "decimal": Spelling(Decimal, lambda number: [str(number)], Decimal),
    "scalar": Spelling(np.generic, lambda value: [np.array([value])], lambda array: array[0]),
    "timestamp": Spelling(pd.Timestamp, lambda stamp: [stamp.isoformat(), _zone_name(stamp)], _timestamp),
    "datetime": Spelling(
        dt.datetime,
        lambda moment: [moment.isoformat(), _zone_name(moment)],
        lambda text, zone: _timestamp(text, zone).to_pydatetime(),
    ),
    "date": Spelling(dt.date, lambda day: [day.isoformat()], dt.date.fromisoformat),
    "duration": Spelling(pd.Timedelta, lambda span: [span.to_timedelta64()], pd.Timedelta),
    "timedelta": Spelling(dt.timedelta, lambda span: [span.days, span.seconds, span.microseconds], dt.timedelta),
    "offset": Spelling(pd.offsets.Tick | pd.offsets.Day, lambda step: [step.freqstr], to_offset),
    "period": Spelling(
        pd.Period, lambda span: [span.ordinal, span.freqstr], lambda n, freq: pd.Period(ordinal=n, freq=freq)
    ),
    "interval": Spelling(pd.Interval, lambda span: [span.left, span.right, span.closed], pd.Interval),
    "index": Spelling(pd.Index, list, lambda *items: pd.Index(items)),
    "series": Spelling(pd.Series, lambda series: [series.tolist(), series.index], pd.Series),
    "pandas_array": Spelling(pd.api.extensions.ExtensionArray, list, lambda *items: pd.array(list(items))),
    "random_state": Spelling(np.random.RandomState, lambda generator: list(generator.get_state()), _random_state),
}
