"""One pass that sums the residuals, in groups of like prediction, lead and width, and as a histogram."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..compiled import kernel, read_only
from ..engine.rows import Block
from .spread import Spread, centres

_SCORE_STEPS, _SCORE_BINS = 8, 320  # per unit of log prediction, and in all
_AHEAD_STEPS, _AHEAD_BINS = 2, 6
_WIDTH_STEPS, _WIDTH_BINS = 4, 24
_PER_OCTAVE, _OCTAVES = 16, 64
_HALF = _PER_OCTAVE * _OCTAVES
_LOWEST_PLACE = (1023 - 52) * _PER_OCTAVE  # that of 2⁻⁵², the rounding error
_LANES = 7


class Groups(NamedTuple):
    """Each group's weight, and its weighted means of the rest."""

    trial: np.ndarray  # the number of its backtest
    weight: np.ndarray
    centre: np.ndarray
    log_centre: np.ndarray
    row_width: np.ndarray
    ahead: np.ndarray
    bias: np.ndarray
    error: np.ndarray  # absolute


class Residuals(NamedTuple):
    sums: np.ndarray  # (trials, groups, lanes)
    histogram: np.ndarray
    fractions: float  # the number of targets that are not whole

    @classmethod
    def of(cls, trials: Sequence[tuple]) -> Residuals:
        """From `sum_residuals` on each backtest, or on the training rows."""
        sums, histograms, fractions = zip(*trials, strict=True)
        return cls(np.reshape(sums, (len(trials), -1, _LANES)), np.sum(histograms, axis=0), sum(fractions))

    def groups(self) -> Groups:
        usable = (self.sums[..., 0] > 0) & (self.sums[..., -1] >= 0)  # negative row weights can leave a group nothing
        sums = self.sums[usable]
        return Groups(np.nonzero(usable)[0], sums[:, 0], *(sums[:, 1:] / sums[:, :1]).T)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Of the residuals, in an arbitrary unit."""
        octave, step = np.divmod(np.arange(1, _HALF + 1), _PER_OCTAVE)
        sizes = np.ldexp(1 + step / _PER_OCTAVE, octave - _OCTAVES)
        edges = np.concatenate([-sizes[::-1], [0.0], sizes])
        below = np.concatenate([[0.0], np.cumsum(np.maximum(self.histogram, 0.0))])
        return np.interp(levels * below[-1], below, edges)


def sum_residuals(block: Block, spread: Spread, link: str, origin: float, largest: float, standardise: bool) -> tuple:
    """The sums for `Residuals`. `largest` bounds the target's size, and `origin` is NaN unless these are forecasts.

    With `standardise`, the histogram is of the residuals over `spread`'s widths.
    """
    absent = np.empty(0)
    centre, log_centre = centres(block.work["score"], link)
    ahead = absent if np.isnan(origin) else spread.ahead(block.time, origin)
    widths = spread.row_widths(block) if spread.factors else absent
    unit = absent
    if standardise:
        log_width = spread.log_width(log_centre, widths if spread.factors else 0.0, ahead if len(ahead) else 0.0)
        unit = np.exp(log_width) * np.ones(block.size)
    layout = (_SCORE_BINS if link == "log" else 1, 1 if np.isnan(origin) else _AHEAD_BINS,
              _WIDTH_BINS if spread.factors else 1)  # fmt: skip
    sums, histogram = np.zeros((*layout, _LANES)), np.zeros(2 * _HALF)
    arrays = (block.y, absent if block.weight is None else block.weight, centre,
              log_centre if link == "log" else absent, widths, ahead, unit)  # fmt: skip
    fractions = _accumulate(*map(_read_only, arrays), largest, sums, histogram)
    return sums, histogram, fractions


def _read_only(array: np.ndarray) -> np.ndarray:
    """One type of array, so one compilation."""
    return read_only(np.ascontiguousarray(array, np.float64))


@kernel
def _accumulate(y: np.ndarray, weights: np.ndarray, centres: np.ndarray, log_centres: np.ndarray, widths: np.ndarray,
                aheads: np.ndarray, units: np.ndarray, largest: float, sums: np.ndarray,
                histogram: np.ndarray) -> float:  # fmt: skip
    fractions = 0.0
    lowest_score = math.log(largest) + 2 - _SCORE_BINS / _SCORE_STEPS
    for row in range(len(y)):
        weight = weights[row] if len(weights) else 1.0
        log_centre = log_centres[row] if len(log_centres) else 0.0
        width = widths[row] if len(widths) else 0.0
        ahead = aheads[row] if len(aheads) else 0.0
        if len(log_centres) and log_centre < lowest_score:  # as with no exposure: such a row says nothing of widths
            continue
        i = min(max(int((log_centre - lowest_score) * _SCORE_STEPS), 0), sums.shape[0] - 1)
        j = min(int(ahead * _AHEAD_STEPS), sums.shape[1] - 1)
        k = min(max(int(width * _WIDTH_STEPS + _WIDTH_BINS / 2), 0), sums.shape[2] - 1)
        residual = y[row] - centres[row]
        for lane, value in enumerate((1.0, centres[row], log_centre, width, ahead, residual, abs(residual))):
            sums[i, j, k, lane] += weight * value
        fractions += weight != 0 and y[row] != np.floor(y[row])

        # A float's exponent and leading digits are its place on a logarithmic scale.
        size = abs(residual) / (units[row] if len(units) else largest)
        place = int(np.float64(size).view(np.int64) >> 48) - _LOWEST_PLACE
        place = min(max(place, 0), _HALF - 1)
        histogram[_HALF + place if residual > 0 else _HALF - 1 - place] += weight
    return fractions
