"""The shapes of predictive distributions. Each is set by a row's prediction and its `excess` variance.

The excess is all of the variance, except for counts, where it comes on top of the Poisson variance.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammainc, gammaincinv, gammaln, ndtri
lazy from scipy.stats import gamma, johnsonsu, nbinom

from .counts import count_quantiles, log_probability
lazy from .zero_gamma import zero_adjusted_gamma

NORMAL_ERROR = float(np.sqrt(2 / np.pi))  # E|z|


class Family:
    def least_variance(self, centre: np.ndarray) -> Any:
        return 0.0

    def zero_share(self, centre: np.ndarray, excess: np.ndarray) -> Any:
        """The probability of exactly zero."""
        return 0.0

    def mean_error(self, centre: np.ndarray, excess: np.ndarray) -> np.ndarray:
        """`E|y − centre|`."""
        raise NotImplementedError

    def quantiles(self, centre: np.ndarray, excess: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """An array of shape (levels, rows), for sorted levels."""
        raise NotImplementedError

    def frozen(self, centre: np.ndarray, excess: np.ndarray) -> Any:
        """A frozen SciPy distribution."""
        raise NotImplementedError


@dataclass
class Counts(Family):
    """The negative binomial distribution, which is the Poisson one in the limit of no excess."""

    def least_variance(self, centre: np.ndarray) -> Any:
        return centre

    @staticmethod
    def _parameters(centre: np.ndarray, excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = excess / centre + 1e-5
        return centre / odds, odds

    def zero_share(self, centre: np.ndarray, excess: np.ndarray) -> Any:
        size, odds = self._parameters(centre, excess)
        return np.exp(-size * np.log1p(odds))

    def mean_error(self, centre: np.ndarray, excess: np.ndarray) -> np.ndarray:
        """De Moivre's formula: the sum of the deviations below the mean telescopes."""
        size, odds = self._parameters(centre, excess)
        above = np.floor(centre) + 1
        exact = 2 * above * (1 + odds) * np.exp(log_probability(np.minimum(above, 1e7), size, odds))
        large = centre > 1e6  # where the logarithms cancel to noise, and the steps between counts do not matter
        if large.any():
            exact[large] = Amounts().mean_error(centre[large], (centre + excess)[large])
        return exact

    def quantiles(self, centre: np.ndarray, excess: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return count_quantiles(*self._parameters(centre, excess), levels)

    def frozen(self, centre: np.ndarray, excess: np.ndarray) -> Any:
        size, odds = self._parameters(centre, excess)
        return nbinom(size, 1 / (1 + odds))


@dataclass
class Amounts(Family):
    """The gamma distribution. With a `power` below 2, it has the mass at zero of that Tweedie distribution."""

    power: float = 2.0

    def zero_share(self, centre: np.ndarray, excess: np.ndarray) -> Any:
        return 1 - self._parameters(centre, excess)[0]

    def _parameters(self, centre: np.ndarray, excess: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        """The probability of a positive amount, and the shape and scale that then give the mean and variance."""
        relative = np.clip(excess / centre / centre, 1e-14, 1e12)
        if self.power == 2:
            return 1.0, 1 / relative, centre * relative
        events = 1 / (relative * (2 - self.power))
        positive = -np.expm1(-events)
        shape = 1 / (relative * positive - np.exp(-events))
        return positive, shape, centre / (positive * shape)

    def mean_error(self, centre: np.ndarray, excess: np.ndarray) -> np.ndarray:
        positive, shape, _ = self._parameters(centre, excess)
        # Beyond this shape the distribution is normal, and the logarithms would cancel to noise.
        capped = np.minimum(shape, 1e6)
        point = positive * capped
        error = np.exp(capped * np.log(point) - point - gammaln(capped + 1)) * np.sqrt(capped / shape)
        if self.power < 2:
            error += (1 - positive) * (1 - gammainc(capped, point))
        return 2 * centre * error

    def quantiles(self, centre: np.ndarray, excess: np.ndarray, levels: np.ndarray) -> np.ndarray:
        positive, shape, scale = self._parameters(centre, excess)
        return scale * positive_quantile(levels[:, None], positive, shape)

    def frozen(self, centre: np.ndarray, excess: np.ndarray) -> Any:
        positive, shape, scale = self._parameters(centre, excess)
        return gamma(shape, scale=scale) if self.power == 2 else zero_adjusted_gamma(positive, shape, scale=scale)


def positive_quantile(level: np.ndarray, positive: Any, shape: np.ndarray) -> np.ndarray:
    """The quantile of what is a standard gamma variable with probability `positive`, and else zero."""
    return gammaincinv(shape, np.clip((level - (1 - positive)) / positive, 0.0, 1.0))


@dataclass
class Errors(Family):
    """Johnson's SU distribution, `centre + √excess · (shift + scale · sinh(tail·z + tilt))` for a normal z.

    It is scaled to the mean absolute error of a normal distribution with that variance, which it nears as `tail` → 0.
    """

    tail: float = 0.01
    tilt: float = 0.0
    shift: float = 0.0
    scale: float = 100.0

    def standard(self, z: np.ndarray) -> np.ndarray:
        return self.shift + self.scale * np.sinh(self.tail * z + self.tilt)

    def mean_error(self, centre: np.ndarray, excess: np.ndarray) -> np.ndarray:
        return NORMAL_ERROR * np.sqrt(excess)

    def quantiles(self, centre: np.ndarray, excess: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return centre + np.sqrt(excess) * self.standard(ndtri(levels))[:, None]

    def frozen(self, centre: np.ndarray, excess: np.ndarray) -> Any:
        width = np.sqrt(excess)
        return johnsonsu(-self.tilt / self.tail, 1 / self.tail, centre + width * self.shift, width * self.scale)
