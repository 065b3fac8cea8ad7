"""Empirical Bayes: the prior strength that makes the sums most likely.

A coefficient with data precision d, score b and prior precision λ adds `(b² / (d + λ) / φ − log(1 + d / λ)) / 2`
to the log marginal likelihood, against λ = ∞. φ is the dispersion, and precisions are in units of 1/φ.
"""

import numpy as np

from ..compiled import inlined, kernel

_BUCKETS, _BUCKET_WIDTH = 128, 0.2173  # in log precision; not a round share, so that whole counts avoid the edges
_STRONGEST, _WEAKEST = 12.0, -45.0  # bounds on log(λ / largest d)


@inlined
def _slope(buckets: np.ndarray, strength: float) -> float:
    """Twice the evidence's derivative in -log λ."""
    total = 0.0
    for count, precision, squares in buckets:
        share = precision / (precision + strength)
        total += share * (squares * (1 - share) - count)
    return total


@inlined
def _evidence(buckets: np.ndarray, strength: float) -> float:
    total = 0.0
    for count, precision, squares in buckets:
        total += squares * precision / (precision + strength) - count * np.log1p(precision / strength)
    return total / 2


@kernel
def best_strength(precision: np.ndarray, score: np.ndarray, dispersion: float) -> tuple[float, float]:
    """The λ that a set of independent coefficients share, and the evidence for it."""
    largest = 0.0
    for d in precision:
        largest = max(largest, d)
    if largest <= 0:
        return 1.0, 0.0
    # Pooling coefficients of like precision keeps the search's cost apart from their number.
    buckets = np.zeros((_BUCKETS, 3))
    for i in range(len(precision)):
        d = precision[i] / largest
        if d > 1e-12:
            bucket = int(-np.log(d) / _BUCKET_WIDTH)
            buckets[bucket, 0] += 1
            buckets[bucket, 1] += d
            buckets[bucket, 2] += score[i] / precision[i] * score[i] / dispersion
    used = 0
    for count, total, squares in buckets:
        if count:
            buckets[used, 0], buckets[used, 1], buckets[used, 2] = count, total / count, squares
            used += 1
    buckets = buckets[:used]

    # The evidence can have several peaks: walk down from the strongest prior and refine each one.
    best, most = _STRONGEST, _evidence(buckets, np.exp(_STRONGEST))
    rising = _slope(buckets, np.exp(_STRONGEST)) > 0
    for step in range(1, int(_STRONGEST - _WEAKEST) + 1):
        low = _STRONGEST - step
        was_rising, rising = rising, _slope(buckets, np.exp(low)) > 0 and low > _WEAKEST
        if was_rising and not rising:
            high = low + 1
            for _ in range(36):
                middle = (low + high) / 2
                if _slope(buckets, np.exp(middle)) > 0:
                    high = middle
                else:
                    low = middle
            evidence = _evidence(buckets, np.exp(high))
            if evidence > most:
                best, most = high, evidence
    return largest * np.exp(best), most
