"""The times at which curves are drawn: the training span, and a stretch beyond it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..data.time import TimeAxis
from . import style

_AHEAD = 0.2  # of the training span, as for the backtests


@dataclass
class Timeline:
    axis: TimeAxis
    times: np.ndarray

    @classmethod
    def of(cls, axis: TimeAxis, stop: float | None = None, n_points: int = 400) -> "Timeline":
        """Up to `stop` if that lies beyond the training span, else a little way past it."""
        if stop is None or stop <= axis.end:
            stop = axis.end + _AHEAD * (axis.span or 1.0)
        return cls(axis, np.union1d(np.linspace(axis.start, stop, n_points), [axis.end]))

    @classmethod
    def until(cls, axis: TimeAxis, time: Any, n_points: int = 400) -> "Timeline":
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
