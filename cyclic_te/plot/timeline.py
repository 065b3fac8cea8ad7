"""The times at which curves are drawn: the training span, and a stretch beyond it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..basis import Fourier
from ..data.time import TimeAxis
from ..engine.curves import Curves
from ..engine.design import Design
from . import style

_MOST_CYCLES = 40
_POINTS_PER_CYCLE = [(), (336,), (48, 7), (48, 7, 4)]  # for none to three seasons; even over half hours and days
_AHEAD = 0.2  # of the training span, as for the backtests


@dataclass
class Timeline:
    axis: TimeAxis
    times: np.ndarray

    @classmethod
    def of(cls, axis: TimeAxis, stop: float | None = None, n_points: int = 400) -> Timeline:
        """Up to `stop` if that lies beyond the training span, else a little way past it."""
        if stop is None or stop <= axis.end:
            stop = axis.end + _AHEAD * (axis.span or 1.0)
        return cls(axis, np.union1d(np.linspace(axis.start, stop, n_points), [axis.end]))

    @classmethod
    def until(cls, axis: TimeAxis, time: Any, n_points: int = 400) -> Timeline:
        """Up to a time that the user gave, or None."""
        if time is None:
            return cls.of(axis, None, n_points)
        stop = axis.encode(time).max()
        if stop <= axis.start:
            raise ValueError(f"until is {time!r}, which is not after the first training time. Give a later one.")
        return cls.of(axis, stop, n_points) if stop > axis.end else cls(axis, np.linspace(axis.start, stop, n_points))

    @property
    def shown(self) -> Any:
        return self.axis.decode(self.times)

    def fast_cycles(self, design: Design, curves: Sequence[Curves]) -> list[float]:
        """The periods of the seasons that are too short to draw: they would show as a false pattern."""
        periods = {one.period for one in curves if one.period}
        periods |= {part.function.period for part in design.time if isinstance(part.function, Fourier)}
        return sorted(period for period in periods if period * _MOST_CYCLES < np.ptp(self.times))[:3]

    def mark(self, ax: Axes) -> list[tuple[Any, str]]:
        """Set up the time axis and shade its extrapolated part. Returns the legend's entries."""
        start, end, stop = self.axis.decode(np.array([self.times[0], self.axis.end, self.times[-1]]))
        ax.set_xlim(start, stop)
        style.time_ticks(ax, self.shown)
        return [style.shade_future(ax, end, stop)] if self.times[-1] > self.axis.end else []

    def draw(self, ax: Axes, values: np.ndarray, colour: Any, linewidth: float = 1.8) -> Any:
        """A line that is dashed where it is extrapolated."""
        past, future, times = self.times <= self.axis.end, self.times >= self.axis.end, self.shown
        ax.plot(times[future], values[future], color=colour, linewidth=linewidth, linestyle=(0, (3, 1.2)))
        return ax.plot(times[past], values[past], color=colour, linewidth=linewidth)[0]


def averaged(values: Callable[[np.ndarray], np.ndarray], times: np.ndarray, periods: Sequence[float]) -> np.ndarray:
    """`values(times)`, of shape (curves, times), as a mean over one cycle of each period around each time."""
    offsets = np.zeros(1)
    for period, count in zip(periods, _POINTS_PER_CYCLE[len(periods)], strict=True):
        offsets = np.add.outer(offsets, period * ((np.arange(count) + 0.5) / count - 0.5)).ravel()
    return values(np.add.outer(times, offsets).ravel()).reshape(-1, len(times), len(offsets)).mean(axis=2)
