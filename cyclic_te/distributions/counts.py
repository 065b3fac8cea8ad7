"""Quantiles of the negative binomial distribution, by walking along its probabilities from a point near each one."""

import numpy as np
from scipy.special import betainc, betaln, gammaincinv

from ..compiled import kernel

_SHORT_WALK = 400  # up to here, steps from zero cost less than an incomplete beta function
_MOST_STEPS = 1_000_000


def log_probability(count: np.ndarray, size: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """The log probability of a count, where the mean is `size·odds` and the variance `size·odds·(1 + odds)`."""
    return -np.log(size + count) - betaln(size, count + 1) - size * np.log1p(odds) - count * np.log1p(1 / odds)


def count_quantiles(size: np.ndarray, odds: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """An array of shape (levels, rows). The levels must be sorted."""
    mean = size * odds
    deviation = np.sqrt(mean * (1 + odds))
    result = np.empty((len(levels), len(size)))

    near = np.flatnonzero(mean + 2 * deviation < _SHORT_WALK)
    zero = np.exp(-size[near] * np.log1p(odds[near]))
    result[:, near] = _walk(size[near], odds[near], np.zeros(len(near)), zero, zero, levels)

    far = np.flatnonzero(~(mean + 2 * deviation < _SHORT_WALK))
    size, odds, mean = size[far], odds[far], mean[far]
    # The shifted gamma distribution with the same three moments is rarely more than a step away.
    scale = odds + 0.5
    shape = (deviation[far] / scale) ** 2
    for position, level in enumerate(levels):
        start = np.maximum(np.round(mean + scale * (gammaincinv(shape, level) - shape)), 0.0)
        mass, below = np.exp(log_probability(start, size, odds)), betainc(size, start + 1, 1 / (1 + odds))
        result[position, far] = _walk(size, odds, start, mass, below, levels[position : position + 1])[0]
    return result


@kernel
def _walk(size: np.ndarray, odds: np.ndarray, start: np.ndarray, start_mass: np.ndarray, start_below: np.ndarray,
          levels: np.ndarray) -> np.ndarray:  # fmt: skip
    """The least count whose cumulative probability reaches each level, given both probabilities at `start`."""
    result = np.empty((len(levels), len(size)))
    for row in range(len(size)):
        count, mass, below = start[row], start_mass[row], start_below[row]
        ratio = odds[row] / (1 + odds[row])
        for position, level in enumerate(levels):
            for _ in range(_MOST_STEPS):
                if below < level and below + mass > below:
                    mass *= ratio * (size[row] + count) / (count + 1)
                    count += 1
                    below += mass
                elif count > 0 and level <= below - mass < below:
                    below -= mass
                    count -= 1
                    mass /= ratio * (size[row] + count) / (count + 1)
                else:
                    break
            result[position, row] = count
    return result
