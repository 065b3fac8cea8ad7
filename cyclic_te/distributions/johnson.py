"""Johnson quantile-parameterised distributions (Hadlock and Bickel 2017), as SciPy distributions.

Each is `x = outer(bend(z))` for a standard normal z. `outer` maps the real line onto the support, and `bend` is an
increasing curve through the three quantiles on that line. For a symmetric triplet it is straight.
"""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, roots_hermitenorm
from scipy.stats import norm, rv_continuous


class _Bend:
    """`end + scale · sinh(tail · (z + side·c))`, where `end` is the outer quantile nearer to the median."""

    def __init__(self, low: Any, median: Any, high: Any, level: Any) -> None:
        self.c = -ndtri(level)
        self.side = np.where(high - median >= median - low, 1.0, -1.0)
        self.end = np.where(self.side > 0, low, high)
        self.near = np.minimum(median - low, high - median)
        # The floor leaves a symmetric triplet straight to rounding, without a case of its own.
        self.angle = np.maximum(np.arccosh(np.maximum((high - low) / (2 * self.near), 1.0)), 1e-9)
        self.scale = self.near / np.sinh(self.angle)

    def forward(self, z: Any) -> Any:
        return self.end + self.scale * np.sinh(self._inner(z))

    def backward(self, x: Any) -> tuple[Any, Any]:
        """z, and its derivative in x."""
        reduced = (x - self.end) / self.scale
        z, slope = self._undo_inner(np.arcsinh(reduced))
        return z, slope / (self.scale * np.hypot(1.0, reduced))

    def _inner(self, z: Any) -> Any:
        return self.angle * (z / self.c + self.side)

    def _undo_inner(self, inner: Any) -> tuple[Any, Any]:
        return self.c * (inner / self.angle - self.side), self.c / self.angle


class _GentleBend(_Bend):
    """With tails that are straight in z, so that its exponential has finite moments."""

    def _inner(self, z: Any) -> Any:
        return np.arcsinh(np.sinh(self.angle) * z / self.c) + self.side * self.angle

    def _undo_inner(self, inner: Any) -> tuple[Any, Any]:
        inner, scale = inner - self.side * self.angle, self.c / np.sinh(self.angle)
        return scale * np.sinh(inner), scale * np.cosh(inner)


class Unbounded(rv_continuous):
    _bend_type = _Bend

    def _outer(self, line: Any) -> Any:
        return line

    def _to_line(self, x: Any) -> tuple[Any, Any]:
        """The inverse of `_outer`, and the logarithm of its derivative."""
        return x, 0.0

    def _bend(self, low: Any, median: Any, high: Any, level: Any) -> _Bend:
        low, median, high = (self._to_line(one)[0] for one in (low, median, high))
        return self._bend_type(low, median, high, level)

    def _argcheck(self, low: Any, median: Any, high: Any, level: Any) -> Any:
        return (self.a < low) & (low < median) & (median < high) & (high < self.b) & (level > 0) & (level < 0.5)

    def _ppf(self, q: Any, *triplet: Any) -> Any:
        return self._outer(self._bend(*triplet).forward(ndtri(q)))

    def _isf(self, q: Any, *triplet: Any) -> Any:
        return self._outer(self._bend(*triplet).forward(-ndtri(q)))

    def _cdf(self, x: Any, *triplet: Any) -> Any:
        return ndtr(self._bend(*triplet).backward(self._to_line(x)[0])[0])

    def _sf(self, x: Any, *triplet: Any) -> Any:
        return ndtr(-self._bend(*triplet).backward(self._to_line(x)[0])[0])

    def _support_mask(self, x: Any, *triplet: Any) -> Any:
        return (self.a < x) & (x < self.b)

    def _logpdf(self, x: Any, *triplet: Any) -> Any:
        line, log_slope = self._to_line(x)
        z, slope = self._bend(*triplet).backward(line)
        return norm.logpdf(z) + np.log(slope) + log_slope

    def _pdf(self, x: Any, *triplet: Any) -> Any:
        return np.exp(self._logpdf(x, *triplet))

    def _stats(self, low: Any, median: Any, high: Any, level: Any) -> Any:
        """By Gauss–Hermite quadrature, for all elements at once."""
        bend, (nodes, weights) = self._bend(low, median, high, level), roots_hermitenorm(128)
        first = second = 0.0
        for z, weight in zip(nodes, weights / weights.sum(), strict=True):
            distance = self._outer(bend.forward(z)) - median
            first, second = first + weight * distance, second + weight * distance**2
        return median + first, second - first**2, None, None


class SemiBounded(Unbounded):
    _bend_type = _GentleBend

    def _outer(self, line: Any) -> Any:
        return np.exp(line)

    def _to_line(self, x: Any) -> tuple[Any, Any]:
        return np.log(x), -np.log(x)


class Bounded(Unbounded):
    def _outer(self, line: Any) -> Any:
        return ndtr(line)

    def _to_line(self, x: Any) -> tuple[Any, Any]:
        line = ndtri(x)
        return line, -norm.logpdf(line)


_SHAPES = "low, median, high, level"
unbounded = Unbounded(name="jqpd_unbounded", shapes=_SHAPES)
semi_bounded = SemiBounded(a=0.0, name="jqpd_semi_bounded", shapes=_SHAPES)
bounded = Bounded(a=0.0, b=1.0, name="jqpd_bounded", shapes=_SHAPES)
