"""A gamma distribution with a point mass at zero, as a SciPy distribution."""

from typing import Any

import numpy as np
from scipy.special import poch
from scipy.stats import gamma, rv_continuous

from .families import positive_quantile


class ZeroAdjustedGamma(rv_continuous):
    """Zero with probability `1 − positive`, and else gamma. `pdf(0)` is that probability, as in a likelihood."""

    def _argcheck(self, positive: Any, shape: Any) -> Any:
        return (positive > 0) & (positive <= 1) & (shape > 0)

    def _open_support_mask(self, x: Any, *shapes: Any) -> Any:
        return (x >= 0) & (x < np.inf)

    def _cdf(self, x: Any, positive: Any, shape: Any) -> Any:
        return 1 - positive + positive * gamma.cdf(x, shape)

    def _sf(self, x: Any, positive: Any, shape: Any) -> Any:
        return positive * gamma.sf(x, shape)

    def _ppf(self, q: Any, positive: Any, shape: Any) -> Any:
        return positive_quantile(q, positive, shape)

    def _stats(self, positive: Any, shape: Any) -> Any:
        return positive * shape, positive * shape * (1 + (1 - positive) * shape), None, None

    def _munp(self, n: Any, positive: Any, shape: Any) -> Any:
        return positive * poch(shape, n)

    # SciPy's own wrappers would divide the mass at zero by the scale, or leave it out.
    def logpdf(self, x: Any, positive: Any, shape: Any, scale: Any = 1.0) -> Any:
        with np.errstate(divide="ignore"):
            return np.where(np.equal(x, 0), np.log1p(-positive), np.log(positive) + gamma.logpdf(x, shape, 0, scale))

    def pdf(self, x: Any, positive: Any, shape: Any, scale: Any = 1.0) -> Any:
        return np.exp(self.logpdf(x, positive, shape, scale))

    def sf(self, x: Any, positive: Any, shape: Any, scale: Any = 1.0) -> Any:
        return np.where(np.less(x, 0), 1.0, positive * gamma.sf(x, shape, 0, scale))

    def logsf(self, x: Any, positive: Any, shape: Any, scale: Any = 1.0) -> Any:
        return np.where(np.less(x, 0), 0.0, np.log(positive) + gamma.logsf(x, shape, 0, scale))


zero_adjusted_gamma = ZeroAdjustedGamma(a=0.0, name="zero_adjusted_gamma", shapes="positive, shape")
