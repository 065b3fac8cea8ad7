"""From three quantiles to a full distribution."""

from typing import Any

import numpy as np

lazy from .johnson import bounded, semi_bounded, unbounded


def match_quantiles(quantiles: Any, level: float = 0.1, lower: Any = None, upper: Any = None) -> Any:
    """The Johnson quantile-parameterised distribution (Hadlock and Bickel 2017) through three quantiles.

    Parameters
    ----------
    quantiles : array of shape (..., 3)
        The quantiles at `level`, 0.5 and `1 − level`, strictly increasing along the last axis.
    level : float
        Between 0 and 0.5.
    lower, upper : float or array, optional
        The bounds of the support. Give none, `lower` alone, or both.

    Returns
    -------
    A frozen SciPy distribution, with an element for each triplet.
    """
    quantiles = np.asarray(quantiles, dtype=np.float64)
    if quantiles.shape[-1:] != (3,):
        raise ValueError(f"quantiles must have three columns (low, median, high), but has shape {quantiles.shape}.")
    if not 0 < level < 0.5:
        raise ValueError(f"level is that of the lowest quantile, and must lie between 0 and 0.5, not {level!r}.")
    if lower is None and upper is not None:
        raise ValueError("An upper bound needs a lower one. Give both, or match the negated quantiles with lower=.")
    low, median, high = np.moveaxis(quantiles, -1, 0)
    _require((low < median) & (median < high) & np.isfinite(low) & np.isfinite(high), "are not finite and increasing",
             "Sort each row, and part any ties.")  # fmt: skip
    if lower is None:
        return unbounded(low, median, high, level)
    _require(np.isfinite(lower) & (lower < low), "do not lie above a finite lower bound", "Lower it, or leave it out.")
    if upper is None:
        return semi_bounded(low - lower, median - lower, high - lower, level, loc=lower)
    _require(np.isfinite(upper) & (high < upper), "do not lie below a finite upper bound", "Raise it, or leave it out.")
    span = np.subtract(upper, lower)
    return bounded((low - lower) / span, (median - lower) / span, (high - lower) / span, level, loc=lower, scale=span)


def _require(valid: np.ndarray, fault: str, remedy: str) -> None:
    if not np.all(valid):
        rows = np.flatnonzero(~valid)
        raise ValueError(f"The quantiles {fault} in {len(rows):,} rows, such as row {rows[0]}. {remedy}")
