"""`exp` and `log1p` in arithmetic that becomes vector instructions, to within three units in the last place.

NumPy has such instructions for float64 only with AVX-512. Without it, NumPy's take three to five times as long.
"""

from math import factorial
from typing import Any

import numpy as np

from .compiled import inlined, kernel, read_only

SCORE_LIMIT = 700.0  # exp overflows not far beyond

_UNDERFLOW = -708.0
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_LN2 = float(np.log(2))
_LN2_HIGH = float(np.float32(_LN2))  # short, so that its multiples are exact
_LN2_LOW = (_LN2 - _LN2_HIGH) + 2.3190468138462996e-17  # with what float64 drops of log 2
_ONE_BITS, _ROOT_HALF_BITS, _ROUNDER_BITS = np.array([1.0, np.sqrt(0.5), _ROUNDER]).view(np.int64).tolist()
# Highest power first: of (exp(r) − 1 − r) / r² in r, and of (artanh(s) − s) / s³ in s².
_EXP_SERIES = tuple(1 / factorial(n) for n in range(13, 1, -1))
_ARTANH_SERIES = tuple(1 / n for n in range(21, 1, -2))


def exp(score: Any) -> np.ndarray:
    """Held at `SCORE_LIMIT`, and 0 where it would be below about 3e-308."""
    return _all_exp(_flat(score)).reshape(np.shape(score))[()]


def log1p(values: np.ndarray) -> np.ndarray:
    """For values of 0 or more."""
    return _all_log1p(_flat(values)).reshape(np.shape(values))


def logistic_loss(y: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`log(1 + e^score) − y·score` and its two derivatives."""
    y, score = np.broadcast_arrays(y, score)
    value, gradient, curvature = _logistic_loss(_flat(y), _flat(score))
    return value.reshape(y.shape), gradient.reshape(y.shape), curvature.reshape(y.shape)


def _flat(values: Any) -> np.ndarray:
    return read_only(np.asarray(values, np.float64).ravel())


@inlined
def _series(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule on the even and the odd powers apart, so that neither waits for the other."""
    square, even, odd = x * x, coefficients[1], coefficients[0]
    for i in range(1, len(coefficients) // 2):
        odd, even = odd * square + coefficients[2 * i], even * square + coefficients[2 * i + 1]
    return even + x * odd


@inlined
def _exp(x: float) -> float:
    """As `2ⁿ · exp(r)` with r within `±log(2) / 2`."""
    shifted = x * (1 / _LN2) + _ROUNDER
    n = shifted - _ROUNDER
    r = (x - n * _LN2_HIGH) - n * _LN2_LOW
    power = np.int64((np.float64(shifted).view(np.int64) << 52) + _ONE_BITS).view(np.float64)
    return (1 + (r + r * r * _series(_EXP_SERIES, r))) * power  # type: ignore[return-value]


@inlined
def _log1p(x: float) -> float:
    """With `1 + x = 2ⁿ · m` and m near 1, as `n · log 2 + 2 artanh((m − 1) / (m + 1))`."""
    bits = np.float64(1 + x).view(np.int64)
    exponent = np.int64(np.uint64(bits - _ROOT_HALF_BITS) >> np.uint64(52))
    n = np.int64(exponent + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    excess = x if n == 0 else np.int64(bits - (exponent << 52)).view(np.float64) - 1
    s = excess / (2 + excess)
    near = excess - s * (excess - 2 * s * s * _series(_ARTANH_SERIES, s * s))  # as 2s = excess − s·excess
    return n * _LN2_HIGH + (near + n * _LN2_LOW) if x < np.inf else x  # type: ignore[return-value]


@inlined
def _held(x: float) -> float:
    return SCORE_LIMIT if x > SCORE_LIMIT else -SCORE_LIMIT if x < -SCORE_LIMIT else x


@kernel
def _all_exp(scores: np.ndarray) -> np.ndarray:
    out = np.empty(len(scores))
    for i in range(len(scores)):
        x = scores[i]
        out[i] = 0.0 if x < _UNDERFLOW else _exp(SCORE_LIMIT if x > SCORE_LIMIT else x)
    return out


@kernel
def _all_log1p(values: np.ndarray) -> np.ndarray:
    out = np.empty(len(values))
    for i in range(len(values)):
        out[i] = _log1p(values[i])
    return out


@kernel
def _logistic_loss(y: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    value, gradient, curvature = np.empty(len(y)), np.empty(len(y)), np.empty(len(y))
    for i in range(len(y)):
        curvature[i] = _exp(_held(scores[i]))
    for i in range(len(y)):  # short loops overlap better than a long one
        value[i] = _log1p(curvature[i]) - y[i] * _held(scores[i])
    for i in range(len(y)):
        odds = curvature[i]
        rest = 1 / (1 + odds)
        gradient[i], curvature[i] = odds * rest - y[i], odds * rest * rest
    return value, gradient, curvature
