"""Time cut into slices. Drift is learned from sums per slice, so its cost does not grow with the rows."""

from dataclasses import dataclass

import numpy as np

from ..data.search import code_type
from ..data.time import TimeAxis
from ..engine import kernels, passes
from ..engine.rows import Block, Rows

SLICE, PERIOD, FOLD = ("time", "slice"), ("time", "period"), ("time", "fold")
N_FOLDS = 16
MOST_SLICES, MOST_PERIODS = 256, 64


@dataclass
class Timeline:
    """Equal slices from `first` on, for the common level; `merged` of them make a period, for each cell's drift."""

    first: float
    width: float
    merged: int
    n_periods: int

    @classmethod
    def of(cls, axis: TimeAxis) -> Timeline:
        step = max(axis.step, axis.span * 1e-9)
        width = _whole((axis.span + step) / MOST_SLICES, step)
        if axis.kind != "number":  # whole days and weeks hold the same mix of hours and weekdays
            for unit in (1.0, 7.0):
                if step < unit < 3 * width:
                    width = _whole(width, unit)
        n_slices = int(np.ceil((axis.span + step / 2) / width))
        merged = -(-n_slices // MOST_PERIODS)
        n_periods = -(-n_slices // merged)
        # Counted back from the end, so that the latest slice is a full one.
        return cls(axis.end + step * 0.4999 - n_periods * merged * width, width, merged, n_periods)

    def moved_to(self, start: float, end: float) -> Timeline:
        """Slices that cover these times: the same ones carried on, or wider ones for a long stretch."""
        width = self.width * max(np.ceil((end - start) / (MOST_SLICES * self.width)), 1)
        period = width * self.merged
        first = self.first + period * np.floor((start - self.first) / period)
        return Timeline(float(first), float(width), self.merged, int((end - first) // period) + 1)

    @property
    def n_slices(self) -> int:
        return self.n_periods * self.merged

    def period_start(self, period: int) -> float:
        return self.first + period * self.merged * self.width

    def assign(self, rows: Rows) -> np.ndarray:
        """Give the rows their slice, period and fold. Folds are equally heavy. Returns each slice's weight."""
        weight = rows.sum(_assign, self)[0]
        folds = (np.cumsum(weight) - weight / 2) / weight.sum() * N_FOLDS * (1 - 1e-9)
        rows.run(passes.recode, [(FOLD, SLICE, folds.astype(np.uint8))])
        return weight

    def times(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The mean time of each slice and of each period: NaN where there are no rows."""
        weight, moment = rows.sum(_moments, self)
        with np.errstate(invalid="ignore"):
            merged = moment.reshape(-1, self.merged).sum(axis=1) / weight.reshape(-1, self.merged).sum(axis=1)
            return self.first + moment / weight, self.first + merged


def _whole(length: float, unit: float) -> float:
    return max(np.ceil(length / unit - 1e-6), 1.0) * unit


def _assign(block: Block, timeline: Timeline) -> np.ndarray:
    slices = np.clip((block.time - timeline.first) / timeline.width, 0, timeline.n_slices - 1)
    block.codes[SLICE] = slices.astype(code_type(timeline.n_slices))
    block.codes[PERIOD] = (block.codes[SLICE] // np.uint16(timeline.merged)).astype(code_type(timeline.n_periods))
    return _moments(block, timeline)


def _moments(block: Block, timeline: Timeline) -> np.ndarray:
    weight = np.ones(block.size) if block.weight is None else np.abs(block.weight)
    since = np.clip(block.time - timeline.first, 0, timeline.n_slices * timeline.width)
    out = np.zeros((timeline.n_slices, 2))
    kernels.cell_sums(weight, weight * since, block.codes[SLICE], np.empty((0, 0)), (0,), out)
    return out.T
