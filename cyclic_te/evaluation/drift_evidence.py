"""Whether a term's factors change with time, from a static model's residuals summed by bin and time slice.

The statistic is the sum of squares of each bin's running total of residuals, as in Nyblom's test against a random
walk. Its null distribution is that of flipping the sign of whole slices at random, so the rows of one slice may
depend on each other in any way.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats
from scipy.sparse import csr_array

FEWEST_SLICES = 6
_SIZE_BLOCKS = 8
_BACKFITS = 10


def without_levels(gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """What is left of gradients, of shape (bins, slices), after a weighted fit of a level per bin and per slice."""
    share = curvature / np.maximum(curvature.sum(axis=1, keepdims=True), 1e-300)
    centred = gradient - share * gradient.sum(axis=1, keepdims=True)
    information = np.diag(curvature.sum(axis=0)) - curvature.T @ share
    values, vectors = np.linalg.eigh(information)
    kept = values > 1e-10 * curvature.sum(axis=0).max()
    levels = vectors[:, kept] @ (vectors[:, kept].T @ centred.sum(axis=0) / values[kept])
    residual = centred - curvature * (levels - (share @ levels)[:, None])
    # Where the levels explain everything, rounding must not pass for evidence.
    return np.where(np.abs(residual) > 1e-8 * np.abs(gradient).max(), residual, 0.0)


def without_parents(residual: np.ndarray, curvature: np.ndarray, parents: Sequence[np.ndarray]) -> np.ndarray:
    """An interaction's residuals less the drift of its features alone. `parents` give each cell's bin in each."""
    noise = 1e-8 * np.abs(residual).max()
    members = [csr_array((np.ones(len(bins)), (bins, np.arange(len(bins))))) for bins in parents]
    totals = [np.maximum(member @ curvature, 1e-300) for member in members]
    for _ in range(_BACKFITS):
        for bins, member, total in zip(parents, members, totals, strict=True):
            residual = residual - curvature * ((member @ residual) / total)[bins]
        residual = without_levels(residual, curvature)
    return np.where(np.abs(residual) > noise, residual, 0.0)


def p_value(residual: np.ndarray, curvature: np.ndarray) -> float:
    """The chance of running totals this large if nothing drifts. NaN if too few slices can tell."""
    n_slices = residual.shape[1]
    if np.count_nonzero(residual.any(axis=0)) < FEWEST_SLICES:
        return np.nan
    totals = np.maximum(curvature.sum(axis=1, keepdims=True), 1e-300)
    share, scaled = curvature / totals, residual / np.sqrt(totals)
    # Slice s enters a bin's running total at j with the weight [s ≤ j] − passed[j]. Summed over bins and j, the
    # products of two slices' entries give `products`, and the statistic is the sum of all of them.
    passed = share.cumsum(axis=1)
    tail = passed[:, ::-1].cumsum(axis=1)[:, ::-1]
    cross = (scaled * (tail - (passed**2).sum(axis=1, keepdims=True) / 2)).T @ scaled
    overlap = n_slices - np.maximum.outer(np.arange(n_slices), np.arange(n_slices))
    products = overlap * (scaled.T @ scaled) - cross - cross.T
    statistic = products.sum()

    # A residual is smaller than the noise behind it by its leverage on the bin's level.
    inflation = 1 / np.sqrt(np.maximum(1 - (share * scaled**2).sum(0) / np.maximum((scaled**2).sum(0), 1e-300), 0.25))
    products *= np.outer(inflation, inflation)
    mean = np.trace(products)
    np.fill_diagonal(products, 0.0)
    deviation = np.sqrt(2 * (products**2).sum())
    if deviation <= 1e-9 * mean:
        return np.nan
    products /= deviation
    skewness = 8 * (products @ products * products).sum()
    return float(stats.pearson3.sf((statistic - mean) / deviation, max(skewness, 0.0)))


def drift_size(residual: np.ndarray, curvature: np.ndarray) -> float:
    """The root mean square of the bins' link-scale departures from their static factors.

    Only products of different slices enter, within each of a few blocks of time, so noise adds nothing on average.
    """
    n_slices = residual.shape[1]
    starts = np.linspace(0, n_slices, max(min(_SIZE_BLOCKS, n_slices // 2), 1), endpoint=False).astype(int)
    totals = np.maximum(np.add.reduceat(curvature, starts, axis=1), 1e-300)

    def products(sums: np.ndarray) -> float:
        return ((np.add.reduceat(sums, starts, axis=1) ** 2 - np.add.reduceat(sums**2, starts, axis=1)) / totals).sum()

    return float(np.sqrt(max(products(residual), 0.0) / max(products(curvature), 1e-300)))
