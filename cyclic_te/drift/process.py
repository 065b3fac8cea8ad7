"""How a set of series drifts: the variances that explain them, and where each one stands."""

from dataclasses import dataclass

import numpy as np

from .kalman import MEMORY, SHOCK, SLOPE, SWING, WALK, filter_series

_JUDGED_SERIES = 128
_NO_OUTPUT = np.empty((0, 0))
_SHARES = np.append(0.0, 4.0 ** np.arange(-6, 3))  # of the series' own variance
_REFINEMENTS = 2.0 ** np.arange(-2, 3)
_MEMORIES = np.array([0.015, 0.04, 0.1, 0.25])  # of the span


@dataclass
class Series:
    """Noisy observations of shape (series, times). Time runs from -1 to 0, and the noise is infinite in gaps."""

    time: np.ndarray
    observed: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, observed: np.ndarray, precision: np.ndarray) -> Series:
        # A filter that started on an all but weightless observation would keep its rounding error.
        least = 1e-10 * precision.max(axis=1, keepdims=True) + 1e-200
        noise = np.divide(1, precision, out=np.full(precision.shape, np.inf), where=precision > least)
        return cls((time - time[-1]) / (time[-1] - time[0]), np.array(observed, order="C"), noise)

    def likelihoods(self, settings: np.ndarray) -> np.ndarray:
        return filter_series(self.observed, self.noise, self.time, settings, _NO_OUTPUT)

    def solve(self, settings: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        """`covariance⁻¹ @ observed` for each series, or for `others` that have a single series' noise."""
        values = self.observed if others is None else np.ascontiguousarray(others)
        noise = self.noise if others is None else np.repeat(self.noise, len(values), axis=0)
        solved = np.empty(values.shape)
        filter_series(values, noise, self.time, settings[None], solved)
        return solved

    def heaviest(self) -> Series:
        """The series that say most, which are enough to learn the variances."""
        if len(self.observed) <= _JUDGED_SERIES:
            return self
        chosen = np.argsort((1 / self.noise).sum(axis=1))[-_JUDGED_SERIES:]
        return Series(self.time, self.observed[chosen], self.noise[chosen])


def learn_settings(series: Series, gate: float, start: np.ndarray | None = None) -> tuple[np.ndarray, float]:
    """The variances, and the log evidence for drift against shocks alone.

    Each variance in turn moves to its posterior mean on a grid. Many series make that the likeliest value; one
    short series cannot tell the kinds of drift apart, and keeps some of each. Unless the evidence passes
    `gate`, the variances are those of shocks alone.
    """
    series = series.heaviest()
    precision = 1 / series.noise
    centred = (
        series.observed
        - (np.einsum("ij,ij->i", precision, series.observed) / (precision.sum(axis=1) + 1e-300))[:, None]
    )
    scale = np.vdot(precision, centred**2) / precision.sum() + 1e-300
    grids = {SHOCK: scale * _SHARES, SLOPE: 12 * scale * _SHARES, WALK: 6 * scale * _SHARES, SWING: scale * _SHARES}

    def improve(settings: np.ndarray, which: int, values: np.ndarray) -> None:
        trials = np.tile(settings, (len(values), 1))
        trials[:, which] = values
        likelihoods = series.likelihoods(trials)
        odds = np.exp(likelihoods - likelihoods.max())
        settings[which] = (odds @ np.sqrt(values) / odds.sum()) ** 2

    still = np.array([0.0, 0.0, 0.0, 0.0, _MEMORIES[1]])
    improve(still, SHOCK, grids[SHOCK])
    improve(still, SHOCK, still[SHOCK] * _REFINEMENTS**0.5)
    baseline = series.likelihoods(still[None])[0]
    settings = still.copy() if start is None else start.copy()
    for sweep in range(3 if start is None else 1):
        for which in (SLOPE, SWING, SHOCK, WALK):
            broad = start is None and (sweep < 2 or len(series.observed) < 8)
            improve(settings, which, grids[which] if broad or not settings[which] else settings[which] * _REFINEMENTS)
        improve(settings, MEMORY, _MEMORIES)
        evidence = float(series.likelihoods(settings[None])[0] - baseline)
        if evidence < gate / 2:
            break
    return (settings if evidence > gate else still), evidence


@dataclass
class Paths:
    """Each series' posterior mean, less its own average: the lasting part, the swing and the slope."""

    lasting: np.ndarray  # (series, times)
    swing: np.ndarray
    shock: np.ndarray
    slope: np.ndarray  # (series,)
    average: np.ndarray  # what was taken out
    memory: float
    centre: np.ndarray | float = 0.0  # what else has been taken out of the lasting part

    @classmethod
    def of(cls, series: Series, settings: np.ndarray) -> Paths:
        solved, time = series.solve(settings), series.time
        distance = np.abs(time[:, None] - time)
        slope = settings[SLOPE] * (solved @ time)
        lasting = solved @ (-0.5 * settings[WALK] * distance) + np.outer(slope, time)
        swing, shock = solved @ (settings[SWING] * np.exp(-distance / settings[MEMORY])), settings[SHOCK] * solved
        share = 1 / series.noise
        share /= share.sum(axis=1, keepdims=True) + 1e-300
        lasting -= np.einsum("ij,ij->i", share, lasting + swing + shock)[:, None]
        return cls(lasting, swing, shock, slope, np.einsum("ij,ij->i", share, series.observed), float(settings[MEMORY]))
