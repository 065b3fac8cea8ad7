"""Basis functions: what a bin's or a leaf's weights multiply. The constant is always there."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import limits
from .data.time import TimeAxis

__all__ = ["Basis", "Column", "Fourier", "Trend", "Walk"]


class Basis:
    """A block of functions of time, whose weights share one prior variance.

    To write your own, subclass this and define `evaluate`.
    """

    def evaluate(self, t: np.ndarray) -> np.ndarray:
        """The functions at times `t`, as an array of shape (rows,) or (rows, functions).

        `t` is the time column itself if it holds numbers, else days since the first training date.
        """
        raise NotImplementedError

    def names(self, size: int) -> list[str]:
        """What `factors` and `leaves` call the weights."""
        name = type(self).__name__.lower()
        return [name] if size == 1 else [f"{name}_{i + 1}" for i in range(size)]

    def fitted(self, axis: TimeAxis) -> Basis:
        """A copy with any settings that depend on the training times filled in."""
        return self


@dataclass
class Trend(Basis):
    """A straight line in time, `t`. It is extrapolated undamped."""

    def evaluate(self, t: np.ndarray) -> np.ndarray:
        return t


@dataclass
class Walk(Basis):
    """A piecewise linear curve with a random-walk prior. It holds its last value in the future.

    Each weight is the change over one segment.

    Parameters
    ----------
    knots : int or sequence of times
        The number of equal segments of the training span, or the times that bound the segments.
    """

    knots: Any = 8

    def fitted(self, axis: TimeAxis) -> Basis:
        if np.ndim(self.knots):
            knots = np.unique(axis.encode(self.knots))
        else:
            limits.require_at_most(self.knots, limits.MAX_BASIS_SIZE, "The basis size", "Use fewer knots.")
            knots = np.linspace(axis.start, axis.end, max(self.knots, 0) + 1)
        if len(knots) < 2:
            raise ValueError(f"Walk needs at least one segment, but knots is {self.knots!r}.")
        return replace(self, knots=knots - axis.origin)

    def evaluate(self, t: np.ndarray) -> np.ndarray:
        return np.clip((t[:, None] - self.knots[:-1]) / np.diff(self.knots), 0.0, 1.0)


@dataclass
class Fourier(Basis):
    """`sin(2πkt / period)` and `cos(2πkt / period)` for k = 1 to `order`.

    Parameters
    ----------
    period : float or duration
        A number in the time column's unit (days for dates), or a duration such as `"365.25D"`.
    order : int
        The number of harmonics.
    """

    period: Any
    order: int = 1

    def fitted(self, axis: TimeAxis) -> Basis:
        if not isinstance(self.order, int | np.integer) or self.order < 1:
            raise ValueError(f"Fourier's order must be a whole number of at least 1, not {self.order!r}.")
        limits.require_at_most(2 * self.order, limits.MAX_BASIS_SIZE, "The basis size", "Use fewer harmonics.")
        return replace(self, period=axis.duration(self.period, "Fourier's period"))

    def evaluate(self, t: np.ndarray) -> np.ndarray:
        angles = np.outer(t, 2 * np.pi / self.period * np.arange(1, self.order + 1))
        return np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(t), 2 * self.order)

    def names(self, size: int) -> list[str]:
        return [f"{wave}_{self.period / k:.6g}" for k in range(1, self.order + 1) for wave in ("sin", "cos")]


@dataclass
class Column:
    """A data column. Its weight in a bin is a slope: an elasticity for a log price, an uplift for a treatment.

    Parameters
    ----------
    name : str or int
        The column of X. It is not also a feature unless `features` lists it.
    drift : bool
        Let the slope follow the time functions of the same basis list, or a `Trend` if it has none.
    sign : {None, 1, -1}
        Hold the slope to this sign in every bin and at every time. Factor model only.
    """

    name: Hashable
    drift: bool = False
    sign: int | None = None
