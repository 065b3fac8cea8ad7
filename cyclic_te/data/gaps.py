"""Long gaps in time: a mistyped date, or an old block of rows, must not push the recent history aside."""

from dataclasses import replace

import numpy as np

from .sketch import NumberSketch
from .time import TimeAxis


def end_of(times: NumberSketch) -> float:
    """The latest time, leaving out a few that lie far beyond the rest."""
    gaps, after = times.low[1:] - times.high[:-1], np.cumsum(times.weight[::-1])[::-1][1:] / times.weight.sum()
    strays = np.flatnonzero((after < 0.01) & (gaps > 2 * (times.high[:-1] - times.low[0])))
    return float(times.high[strays[0] if len(strays) and strays[0] > 0 else -1])


def without_long_gaps(axis: TimeAxis, times: NumberSketch) -> TimeAxis:
    """The axis from just before the latest unbroken stretch on."""
    room = max(int(np.count_nonzero(times.high < axis.end)) - 4, 0)
    starts = times.low[1 : room + 1]
    breaks = np.flatnonzero(starts - times.high[:room] > 2 * (axis.end - starts))
    if not len(breaks):
        return axis
    start = starts[breaks[-1]]
    return replace(axis, start=float(start - max((axis.end - start) / 20, axis.step)))


def extended(axis: TimeAxis, times: NumberSketch) -> TimeAxis:
    """The axis with new rows at these times, `without_long_gaps`. Under a tenth of those rows can be strays."""
    earlier = NumberSketch.of(np.linspace(axis.start, axis.end, 8), np.full(8, 9 * times.weight.sum() / 8))
    joined = NumberSketch.merge([earlier, times])
    return without_long_gaps(replace(axis, start=float(joined.low[0]), end=max(end_of(joined), axis.end)), joined)
