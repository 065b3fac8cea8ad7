"""One grouping's drift: what was observed in each cell and period, and the curves that follow from it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..engine.curves import Curves
from ..engine.evidence import best_strength
from .kalman import SLOPE, SWING, WALK
from .process import Paths, Series

# How drift may go on: the lasting part holds, and so does a deep fall in it; the swing stays, or fades at its own
# pace; the trend continues. The forecast is a weighted sum of these.
WAYS = ("holds", "falls", "stays", "reverts", "continues")

_AHEAD = np.array([0.004, 0.01, 0.02, 0.035, 0.06, 0.1, 0.15, 0.22, 0.32, 0.45, 0.65, 1.0, 1.5, 2.0, 2.5])  # in spans
_SETTLED = 1 - np.exp(-_AHEAD / 0.02)  # the forecast starts where the past ends, and eases into its weights
_FULL_SPEED = 1.5  # spans over which a trend may continue undamped
_LARGEST_COMMON_TREND, _LARGEST_OWN_TREND = 1.2, 0.9  # on the log scale
_DEEP_FALL = 0.5  # on the log scale


@dataclass(eq=False)
class Track:
    """A link-scale residual of the static model for each cell and period, and the variances that explain them."""

    time: np.ndarray
    observed: np.ndarray
    precision: np.ndarray
    settings: np.ndarray
    evidence: float

    @property
    def drifts(self) -> bool:
        return bool(self.settings[[WALK, SLOPE, SWING]].any())

    def series(self) -> Series:
        return Series.of(self.time, self.observed, self.precision)


@dataclass
class Grouping:
    """Rows grouped by the codes called `cells`.

    Where fine bins drift together, `merge` gives each code's group, and the matrix `blend` interpolates the groups'
    curves for the codes.
    """

    name: Hashable
    cells: Hashable
    size: int
    merge: np.ndarray | None = None
    blend: np.ndarray | None = None
    hurdle: float = 0.0  # the evidence that searching for these groups would find by chance


COMMON = Grouping("intercept", None, 1)


@dataclass(eq=False)
class Outlook:
    """A grouping's fitted past, and its possible futures."""

    grouping: Grouping
    track: Track
    link: str
    shifts: Mapping[str, float] = field(default_factory=dict)  # what the backtests add to each way's weight

    @property
    def is_common(self) -> bool:
        return self.grouping.cells is None

    @property
    def cells(self) -> Hashable:
        """The codes that the curves are for."""
        return self.grouping.cells

    @cached_property
    def paths(self) -> Paths:
        paths, precision = Paths.of(self.track.series(), self.track.settings), self.track.precision
        if not self.track.drifts:
            paths.lasting[:] = 0.0
        elif self.link == "log":  # drift that reverts must return to the mean, not to the mean of the logarithms
            seen, factors = precision > 0, np.exp(np.clip(paths.lasting + paths.swing, -30, 30))
            paths.centre = np.log(((seen * factors).sum(axis=1) + 1e-300) / (seen.sum(axis=1) + 1e-300))
            paths.lasting -= paths.centre[:, None]
        return paths

    @cached_property
    def constant(self) -> np.ndarray:
        """Each cell's usual level, to which its drift reverts: mostly what the static model left of its average."""
        paths, weight = self.paths, self.track.precision.sum(axis=1)
        if not self.is_common:
            strength, _ = best_strength(weight, weight * paths.average, 1.0)
            return paths.centre + self.track.drifts * paths.average * weight / (weight + strength)
        # Future shocks are unknown, but a multiplicative mean must allow for their average effect.
        shocks = (
            np.log(np.average(np.exp(-paths.shock[0]), weights=self.track.precision[0])) if self.link == "log" else 0
        )
        return paths.centre + paths.average - shocks

    @property
    def past(self) -> np.ndarray:
        return self.paths.lasting + self.paths.swing + self.constant[:, None]

    @cached_property
    def straightness(self) -> float:
        """The share of the fitted movement that is a steady trend."""
        paths, precision = self.paths, self.track.precision
        share, time = precision / (precision.sum(axis=1, keepdims=True) + 1e-300), self.track.series().time
        trend = paths.slope[:, None] * (time - share @ time[:, None])
        rest = paths.lasting + paths.swing - trend
        rest -= (share * rest).sum(axis=1, keepdims=True)
        straight = np.vdot(precision, trend**2)
        return float(straight / (straight + np.vdot(precision, rest**2) + 1e-300))

    def weights(self) -> dict[str, float]:
        """Each way's weight: hedged at first, the less so the steadier the past, then moved by the backtests."""
        steady = self.straightness**2
        if self.is_common:
            start = (1.0, 1.0, 0.3, 1.0, 0.5 * steady)
        else:
            start = (0.5 + 0.5 * steady, steady**2, 0.1, 0.6, steady)
        return {
            way: float(np.clip(one + self.shifts.get(way, 0.0), 0, 1)) for way, one in zip(WAYS, start, strict=True)
        }

    @cached_property
    def ahead(self) -> dict[str, np.ndarray]:
        """What each way adds at full weight, as an array of shape (cells, steps ahead)."""
        paths, multiplies = self.paths, self.link == "log"
        change = np.outer(paths.slope, np.minimum(_AHEAD, (_AHEAD + _FULL_SPEED) / 2))
        if multiplies:
            share = (change / (_LARGEST_COMMON_TREND if self.is_common else _LARGEST_OWN_TREND)) ** 2
            change /= np.sqrt(np.sqrt(1 + share**2))

        def shallow(values: np.ndarray) -> np.ndarray:
            # A cell that has all but stopped, such as an item out of stock, usually comes back.
            if self.is_common or not multiplies:
                return values
            return np.where(values < 0, _DEEP_FALL * np.tanh(values / _DEEP_FALL), values)

        lasting, swing = paths.lasting[:, -1:], paths.swing[:, -1:]
        held, fading = shallow(lasting), shallow(lasting + swing * np.exp(-_AHEAD / paths.memory))
        ways = held, lasting - held, shallow(lasting + swing) - fading, fading - held, change
        return {way: np.broadcast_to(values, change.shape) for way, values in zip(WAYS, ways, strict=True)}

    def _curves(self, knots: np.ndarray, values: np.ndarray) -> Curves:
        return Curves(knots, values if self.grouping.blend is None else self.grouping.blend @ values)

    @property
    def _future_knots(self) -> np.ndarray:
        return self.track.time[-1] + np.ptp(self.track.time) * _AHEAD

    def way_curves(self, way: str) -> Curves:
        return self._curves(self._future_knots, self.ahead[way] * _SETTLED)

    def curves(self) -> Curves:
        future = sum(weight * self.ahead[way] for way, weight in self.weights().items()) + self.constant[:, None]
        past, fading = (
            self.past,
            self.ahead["holds"] + self.ahead["falls"] + self.ahead["reverts"] + self.constant[:, None],
        )
        future = _SETTLED * future + (1 - _SETTLED) * (fading + self.ahead["continues"])
        return self._curves(np.concatenate([self.track.time, self._future_knots]), np.hstack([past, future]))
