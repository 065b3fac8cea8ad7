"""Where to cut a sorted run of values into bins."""

import numpy as np

LARGEST = np.finfo(np.float64).max
VAST = 1e150  # beyond this a value stands for infinity, as after `numpy.nan_to_num`, and its square overflows


def equal_weight_cuts(weight: np.ndarray, n_bins: int) -> np.ndarray:
    """Where each bin but the first starts, among sorted runs. A heavy run gets a bin of its own."""
    if len(weight) <= n_bins:
        return np.arange(1, len(weight))
    heavy = _heavy_runs(weight, n_bins)
    light, beside_heavy = np.where(heavy, 0.0, weight), heavy[1:] | heavy[:-1]
    middle = np.minimum((np.cumsum(light) - light / 2) / light.sum(), 1 - 1e-8)
    budget = n_bins - int(heavy.sum())
    while True:
        starts = np.flatnonzero((np.diff(np.floor(middle * budget + 1e-9)) > 0) | beside_heavy) + 1
        if len(starts) < n_bins:
            return starts
        budget = max(budget - 1 - (len(starts) - n_bins) // 2, 1)


def _heavy_runs(weight: np.ndarray, n_bins: int) -> np.ndarray:
    """From the heaviest down, those that outweigh an equal share of what is left. They leave room for the rest."""
    # Compared in float32, so that rounding in the weights cannot break a tie.
    order = np.argsort(-(weight / weight.max()).astype(np.float32), kind="stable")
    left = np.cumsum(weight[order][::-1])[::-1]
    most = (n_bins - 1) // 2
    outweighs = weight[order[:most]] * (1 + 1e-9) >= left[:most] / (n_bins - np.arange(most))
    heavy = np.zeros(len(weight), bool)
    heavy[order[:most][np.logical_and.accumulate(outweighs)]] = True
    return heavy


def equal_width_edges(low: float, high: float, n_bins: int) -> np.ndarray:
    return np.unique(np.linspace(max(low, -VAST), min(high, VAST), n_bins + 1)[1:-1])


def edges_between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Finite edges with `below < edge <= above`, halfway where there is room."""
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
        # A hair lower, so that a new value just halfway takes the same side in any unit.
        middle -= np.where(np.isfinite(middle) & (middle != 0), 1e-9 * (above / 2 - below / 2), 0.0)
    middle = np.where(middle > below, middle, above)
    return np.where(below == -np.inf, -LARGEST, np.minimum(middle, LARGEST))


def centres_of(edges: np.ndarray, bin_of: np.ndarray, mean: np.ndarray, weight: np.ndarray, n_bins: int) -> np.ndarray:
    """Each bin's mean value, from the runs in it."""
    totals = np.bincount(bin_of, weight, n_bins)
    centres = np.bincount(bin_of, weight / totals[bin_of] * mean, n_bins).astype(np.float64)
    # A bin with no finite value sits between its edges, or just beyond its neighbour.
    known = np.concatenate([edges[np.abs(edges) < VAST], mean, [0.0] * (len(mean) == 0)])
    margin = np.ptp(known) / max(n_bins, 1) or max(abs(known[0]), 1.0)
    bounds = np.clip(np.concatenate([[-np.inf], edges, [np.inf]]), known.min() - margin, known.max() + margin)
    return np.where(totals > 0, centres, (bounds[:-1] / 2 + bounds[1:] / 2)[:n_bins])
