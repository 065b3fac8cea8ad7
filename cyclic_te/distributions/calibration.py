"""Widths that make a family's mean absolute error match the residuals', and a shape that matches their quantiles.

Absolute errors, and not squared ones or the likelihood: real residuals have outliers that no simple family
expects, and those would widen every interval.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from .families import NORMAL_ERROR, Errors, Family
from .residuals import Groups, Residuals
from .spread import Spread, excess_of

_NUDGE = 0.02  # in log width, for a derivative
_WORST_RATIO = 6.0  # of a group's error to the expected one, beyond which it pulls no harder
_SHAPE_LEVELS = np.array([0.005, 0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99, 0.995])
_SHAPE_ROWS = 200  # with so many residuals, their shape counts as much as the normal one


def observed_error(family: Family, centre: np.ndarray, excess: np.ndarray, bias: Any, error: Any) -> np.ndarray:
    """The absolute error, less a multiple of the signed one, which has an expected value of zero.

    Where most targets are zero, the absolute error follows any error of the mean almost one to one, and says
    little of the width until that is taken out. The squared share of zeros is close to that slope.
    """
    return error - family.zero_share(centre, excess) ** 2 * bias


def expected_error(family: Family, centre: np.ndarray, log_width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean absolute error, and the derivative of its logarithm in the log width."""
    expected, wider = (family.mean_error(centre, excess_of(log_width + nudge)) + 1e-300 for nudge in (0.0, _NUDGE))
    return expected, np.maximum(np.log(wider / expected) / _NUDGE, 0.0)


def calibrated(spread: Spread, groups: Groups, largest: float) -> Spread:
    """Fisher scoring on the groups' errors as gamma variables. The priors are centred on `spread`'s own values.

    Each backtest has its own level, and the result is their geometric mean: one that failed badly, as with less
    than a year's history, must not set the width alone.
    """
    family, weight = spread.family, groups.weight
    if not len(weight):
        return replace(spread, level=float(np.log(largest)), power=0.0)
    trials = groups.trial[:, None] == np.unique(groups.trial)[1:]
    columns = np.column_stack([np.ones(len(weight)), groups.log_centre, groups.row_width, groups.ahead, trials])
    means = np.append(0.0, np.average(columns[:, 1:], axis=0, weights=weight))
    columns -= means
    # For each column: the prior's mean and precision (a row's is about 1), and the bounds.
    prior, precision, lowest, highest = np.array(
        [
            (0.0, 1e-3, -np.inf, np.inf),
            (spread.power, 10.0, 0.0, 1.5),
            (spread.trust, 100.0, 0.0, 1.5),
            (spread.growth, 30.0, 0.0, 1.0),
            *[(0.0, 10.0, -np.inf, np.inf)] * trials.shape[1],
        ]
    ).T
    typical = np.average(groups.error * np.exp(-columns @ prior), weights=weight)
    prior[0] = np.log(max(typical / NORMAL_ERROR, 1e-14 * largest))
    # The rows' errors are not independent, and no family is exact: more of them stop adding certainty.
    weight = weight * min(1.0, 1e5 / weight.sum())
    values = prior.copy()
    for _ in range(40 if typical > 1e-14 * largest else 0):
        log_width = columns @ values
        expected, slope = expected_error(family, groups.centre, log_width)
        observed = observed_error(family, groups.centre, excess_of(log_width), groups.bias, groups.error)
        pull = weight * slope * (np.minimum(observed / expected, _WORST_RATIO) - 1)
        gradient = columns.T @ pull - precision * (values - prior)
        information = (columns.T * (weight * slope**2)) @ columns + np.diag(precision)
        free = np.flatnonzero(((values > lowest) | (gradient > 0)) & ((values < highest) | (gradient < 0)))
        step = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
        values[free] += step / max(1.0, np.abs(columns[:, free] @ step).max())
        values = np.clip(values, lowest, highest)
        if step @ gradient[free] < 1e-3:
            break
    level, power, trust, growth = map(float, (values[0] - means[:4] @ values[:4], *values[1:4]))
    scores = float(groups.log_centre.min()), float(groups.log_centre.max())
    return replace(spread, level=level, power=power, trust=trust, growth=growth, scores=scores)


def error_shape(residuals: Residuals, anchor: float | None) -> Errors:
    """The SU shape nearest to the residuals' quantiles, with zero as its mean or else as its `anchor` quantile."""
    z, quantiles = ndtri(_SHAPE_LEVELS), residuals.quantiles(_SHAPE_LEVELS)
    weights = np.exp(-z * z) / (_SHAPE_LEVELS * (1 - _SHAPE_LEVELS))  # the precision of each sample quantile
    weights /= weights.sum()

    def standardised(values: np.ndarray) -> np.ndarray:
        values = values - (values @ weights)[..., None]
        return values / (np.sqrt(values**2 @ weights)[..., None] + 1e-300)

    count = max(residuals.histogram.sum(), 0.0)
    target = count * standardised(quantiles) + _SHAPE_ROWS * standardised(z)
    tails, tilts = (grid.ravel() for grid in np.meshgrid(np.linspace(0.01, 1.5, 50), np.sinh(np.arange(-12, 13) / 6)))
    best = np.argmax(standardised(np.sinh(np.outer(tails, z) + tilts[:, None])) @ (weights * target))
    shape = Errors(float(tails[best]), float(tilts[best]), 0.0, 1.0)
    zero = np.exp(shape.tail**2 / 2) * np.sinh(shape.tilt) if anchor is None else shape.standard(ndtri(anchor))
    grid = np.linspace(-8, 8, 801)
    scale = NORMAL_ERROR / np.average(np.abs(shape.standard(grid) - zero), weights=np.exp(-grid * grid / 2))
    return replace(shape, shift=float(-zero * scale), scale=float(scale))
