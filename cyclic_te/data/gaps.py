"""Long gaps in time: a mistyped date, or an old block of rows, must not push the recent history aside."""

from dataclasses import replace

import numpy as np

from .sketch import NumberSketch
from .time import TimeAxis

_LONG = 2.0  # a gap, over the history on its other side
_STRAY_SHARE, _NEW_STRAY_SHARE = 0.01, 0.1  # of the rows of a fit, and of an update
_LEAST_TIMES = 5  # after a gap, to make a history of their own


def end_of(times: NumberSketch) -> float:
    """The latest time, leaving out a few that lie far beyond the rest."""
    before = np.cumsum(times.weight)[:-1] / times.weight.sum()
    start = times.low[np.searchsorted(before, _STRAY_SHARE)]  # there may be strays at this end too
    gaps, history = times.low[1:] - times.high[:-1], times.high[:-1] - start
    strays = np.flatnonzero((before > 1 - _STRAY_SHARE) & (history > 0) & (gaps > _LONG * history))
    return float(times.high[strays[0] if len(strays) else -1])


def without_long_gaps(axis: TimeAxis, times: NumberSketch) -> TimeAxis:
    """The axis from just before the latest unbroken stretch on."""
    room = max(int(np.count_nonzero(times.high <= axis.end)) - _LEAST_TIMES, 0)
    starts = times.low[1 : room + 1]
    breaks = np.flatnonzero(starts - times.high[:room] > _LONG * (axis.end - starts))
    if not len(breaks):
        return axis
    start = starts[breaks[-1]]
    return replace(axis, start=float(start - max((axis.end - start) / 20, axis.step)))


def extended(axis: TimeAxis, times: NumberSketch) -> TimeAxis:
    """The axis with an update's rows at these times, `without_long_gaps`."""
    # Stand-ins for the earlier rows, so heavy that the share of strays in a fit is their share in the update.
    earlier = np.linspace(axis.start, axis.end, 2 * _LEAST_TIMES)
    weight = (_NEW_STRAY_SHARE / _STRAY_SHARE - 1) * times.weight.sum() / len(earlier)
    joined = NumberSketch.merge([NumberSketch.of(earlier, np.full(len(earlier), weight)), times], is_time=True)
    return without_long_gaps(replace(axis, start=float(joined.low[0]), end=max(end_of(joined), axis.end)), joined)
