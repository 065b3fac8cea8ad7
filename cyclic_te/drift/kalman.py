"""The likelihood of drifting series, by the Kalman filter (Durbin and Koopman 2012, chapters 4 and 5).

    observed = constant + random walk + slope·t + mean-reverting swing + shock + noise

Each row of a table is one series, and all share the variances. The constant has a flat prior.
"""

import numpy as np

from ..compiled import kernel

WALK, SLOPE, SWING, SHOCK, MEMORY = range(5)  # four variances, and the swing's time scale


@kernel
def filter_series(
    observed: np.ndarray, noise: np.ndarray, time: np.ndarray, settings: np.ndarray, solved: np.ndarray
) -> np.ndarray:
    """The log likelihood under each row of `settings`. Infinite noise marks a gap.

    Unless `solved` is empty, it receives `covariance⁻¹ @ observed` for each series, under the last settings.
    """
    n_series, n = observed.shape
    likelihoods, decay, gaps, kept = np.zeros(len(settings)), np.empty(n), np.zeros(n), np.zeros((n, 4))
    for i in range(1, n):
        gaps[i] = time[i] - time[i - 1]
    for choice in range(len(settings)):
        walk, slope_variance, swing_variance = settings[choice, WALK], settings[choice, SLOPE], settings[choice, SWING]
        for i in range(n):
            decay[i] = np.exp(-gaps[i] / settings[choice, MEMORY])
        total, product = 0.0, 1.0
        for series in range(n_series):
            started = False
            level, slope, swing = 0.0, 0.0, 0.0
            ll, ls, lw, ss, sw, ww = 0.0, 0.0, 0.0, slope_variance, 0.0, swing_variance
            for i in range(n):
                gap, fade = gaps[i], decay[i]
                if started:
                    level, swing = level + gap * slope, fade * swing
                    ll += gap * (2 * ls + gap * ss + walk)
                    ls, lw = ls + gap * ss, fade * (lw + gap * sw)
                    sw, ww = fade * sw, swing_variance + fade * fade * (ww - swing_variance)
                variance = noise[series, i] + settings[choice, SHOCK]
                kept[i, 0], kept[i, 1], kept[i, 2], kept[i, 3] = 0.0, 0.0, 0.0, 0.0
                if variance == np.inf:
                    continue
                if not started:  # under a flat prior, the first observation only fixes the level
                    started, level, ll, lw = True, observed[series, i], variance + ww, -ww
                    kept[i, 1] = 1.0
                    continue
                to_level, to_slope, to_swing = ll + lw, ls + sw, lw + ww
                spread = max(to_level + to_swing, 0.0) + variance
                inverse, error = 1 / spread, observed[series, i] - level - swing
                total += error * error * inverse
                product *= spread
                if not 1e-100 < product < 1e100:
                    total, product = total + np.log(product), 1.0
                a, b, c = to_level * inverse, to_slope * inverse, to_swing * inverse
                level, slope, swing = level + a * error, slope + b * error, swing + c * error
                ll, ls, lw = ll - a * to_level, ls - a * to_slope, lw - a * to_swing
                ss, sw, ww = ss - b * to_slope, sw - b * to_swing, ww - c * to_swing
                kept[i, 0], kept[i, 1], kept[i, 2], kept[i, 3] = error * inverse, a, b, c
            if len(solved):
                level, slope, swing = 0.0, 0.0, 0.0
                for i in range(n - 1, -1, -1):
                    value = kept[i, 0] - kept[i, 1] * level - kept[i, 2] * slope - kept[i, 3] * swing
                    solved[series, i] = value
                    level, swing = level + value, decay[i] * (swing + value)
                    slope += gaps[i] * level
        likelihoods[choice] = -0.5 * (total + np.log(product))
    return likelihoods
