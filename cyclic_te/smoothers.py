"""Smoothers across a feature's bins. A smoother is the prior of its term.

It says which curves are plausible: `curve = functions @ coefficients`, with independent normal coefficients
whose variance is learned. It applies to every weight of the term, the time weights too.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

__all__ = [
    "GroupBy",
    "Linear",
    "Monotonic",
    "Neighbours",
    "Periodic",
    "PiecewiseLinear",
    "Polynomial",
    "Smoother",
    "Spline",
]

Family = list[np.ndarray]  # blocks of functions over the bins; each block learns its own variance


class Smoother:
    """To write your own, subclass this and define `functions`."""

    def functions(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """An array of shape (bins, functions), given each bin's mean value and training weight.

        For ordered categories `x` is 0, 1, 2, ... The constant is added for you.
        """
        raise NotImplementedError

    def families(self, x: np.ndarray, weight: np.ndarray) -> list[Family]:
        """Rival descriptions of the curve, of which the marginal likelihood picks one."""
        return [[np.asarray(self.functions(x, weight), dtype=np.float64).reshape(len(x), -1)]]


@dataclass
class Spline(Smoother):
    """A penalised spline with learned smoothness: the default for numeric features.

    The evidence chooses between a penalty on curvature, along the feature's own scale or along its ranks, and a
    penalty on slope, which allows sharp turns. It uses up to `knots` knots for the last, and half as many otherwise.
    """

    knots: int = 32

    def families(self, x: np.ndarray, weight: np.ndarray) -> list[Family]:
        ranks, own = _ranks(weight), _unit(x)
        rough = [_ramps(ranks, _spread(ranks, self.knots))]
        if len(x) <= 3:
            return [rough]
        scales = [ranks] if np.abs(own - ranks).max() < 0.05 else [ranks, own]
        return [*(self._bending(scale, weight) for scale in scales), rough]

    def _bending(self, u: np.ndarray, weight: np.ndarray) -> Family:
        knots = _spread(u, max(self.knots // 2, 1))
        parabolas = np.maximum(u[:, None] - knots, 0.0) ** 2
        bends = -np.diff(parabolas, axis=1) / np.sqrt(np.diff(knots))
        line = u - weight @ u / weight.sum()
        return [line[:, None], bends - np.outer(line, (weight * line) @ bends / (weight @ line**2 + 1e-300))]


@dataclass
class Linear(Smoother):
    """A straight line in the feature."""

    def functions(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return _unit(x)


@dataclass
class Polynomial(Smoother):
    """Orthogonal polynomials up to `degree`. With None, the evidence picks a degree from 1 to 8."""

    degree: int | None = None

    def families(self, x: np.ndarray, weight: np.ndarray) -> list[Family]:
        highest = max(min(self.degree or 8, int(np.count_nonzero(weight)) - 1), 1)
        powers = np.polynomial.legendre.legvander(2 * _unit(x) - 1, highest)
        triangle = np.linalg.qr(powers * np.sqrt(weight + 1e-9 * weight.sum())[:, None]).R
        orthogonal = np.linalg.solve(triangle.T, powers.T).T[:, 1:]
        return [[orthogonal[:, :degree]] for degree in ([highest] if self.degree else range(1, highest + 1))]


@dataclass
class PiecewiseLinear(Smoother):
    """Straight segments that join. `knots` is the feature values where they join, or how many to place evenly."""

    knots: int | Sequence[float] = 8

    def families(self, x: np.ndarray, weight: np.ndarray) -> list[Family]:
        knots = _spread(x, self.knots + 1)[1:-1] if isinstance(self.knots, int) else np.asarray(self.knots, float)
        kinks = np.abs(x[:, None] - knots) / np.ptp(x)
        return [[_unit(x)[:, None], kinks]]


@dataclass
class Periodic(Smoother):
    """Sines and cosines, so that the curve's ends meet. `order=1` is one sinusoid; None lets the evidence choose.

    `period` is in the feature's unit. With None it is the range of the bins plus one step: 24 for the hours 0 to 23.
    """

    period: float | None = None
    order: int | None = None

    def families(self, x: np.ndarray, weight: np.ndarray) -> list[Family]:
        period = self.period or np.ptp(x) * len(x) / (len(x) - 1)
        families = []
        for order in [self.order] if self.order else [n for n in (1, 2, 3, 5, 8, 16) if n == 1 or 2 * n <= len(x) + 8]:
            harmonics = np.arange(1, order + 1)
            angles = np.outer(x, 2 * np.pi / period * harmonics)
            families.append([np.hstack([np.sin(angles) / harmonics, np.cos(angles) / harmonics])])
        return families


@dataclass
class Neighbours(Smoother):
    """A random walk from each bin to the next: the default for ordered categories.

    Beyond `knots` steps, it runs straight between that many evenly spaced bins.
    """

    knots: int = 64

    def functions(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        steps = np.arange(float(len(x)))
        return _ramps(steps, _spread(steps, self.knots))


@dataclass
class Monotonic(Smoother):
    """Another smoother's curve, held to rise (`direction=1`) or to fall (-1) at every time. None infers which."""

    direction: int | None = None
    smoother: Smoother = field(default_factory=Spline)

    def families(self, x: np.ndarray, weight: np.ndarray) -> list[Family]:
        return self.smoother.families(x, weight)


@dataclass
class GroupBy(Smoother):
    """For an interaction: `smoother` along one feature, for each value of the others.

    `along` names that feature. With None it is the term's last numeric or ordered one.
    """

    smoother: Smoother = field(default_factory=Spline)
    along: Hashable = None

    def families(self, x: np.ndarray, weight: np.ndarray) -> list[Family]:
        return self.smoother.families(x, weight)


def _unit(x: np.ndarray) -> np.ndarray:
    return (x - x[0]) / (x[-1] - x[0])


def _ranks(weight: np.ndarray) -> np.ndarray:
    # Half by weight and half by count of bins, so that a thin tail keeps some room.
    share = weight / weight.sum() + 1 / len(weight)
    return _unit(np.cumsum(share) - share / 2)


def _spread(u: np.ndarray, segments: int) -> np.ndarray:
    """The ends of at most `segments` stretches that hold equally many bins."""
    return np.unique(u[np.rint(np.linspace(0, len(u) - 1, min(segments, len(u) - 1) + 1)).astype(int)])


def _ramps(u: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Functions whose sum with independent coefficients is a Brownian motion at the knots."""
    lengths = np.diff(knots)
    return np.clip(u[:, None] - knots[:-1], 0.0, lengths) / np.sqrt(lengths)
