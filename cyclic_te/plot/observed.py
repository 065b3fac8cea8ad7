"""Rows with known targets, as a fitted model sees them."""

from functools import cached_property
from typing import Any

import numpy as np

from ..data.survey import Partition
from ..data.table import Table
from ..engine.cells import Cells
from ..engine.intake import Encoding
from ..engine.passes import codes_of
from ..evaluation.splits import number_periods

_PERIODS = 12
_NEWTON_STEPS = 12


class Observed:
    """Encoded and scored once, for any number of pictures."""

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> None:
        if X is None or y is None:
            raise ValueError("X and y go together. Give both, or neither.")
        self.model = model = estimator._fitted()
        partition = Partition(model.schema.align(Table(X), type(estimator).__name__), y, sample_weight)
        if not partition.table.n_rows or (partition.weight is not None and partition.weight.min() < 0):
            raise ValueError("Observed values need at least one row, and no negative sample weight.")
        self.block = Encoding(model.schema, model.bins(), model.loss, model.classes)(partition, 1)
        self.y, self.score = self.block.target, model.score(self.block)
        self.weight = np.ones(len(self.y)) if self.block.weight is None else self.block.weight

    @cached_property
    def period(self) -> np.ndarray:
        """Each row's period. None is longer than twice its even share of the span, so thin times get their own."""
        time = self.block.time
        by_span = np.floor((time - time.min()) / (np.ptp(time) or 1.0) * (_PERIODS // 2) * (1 - 1e-12))
        by_weight = number_periods(time, self.weight, _PERIODS)
        is_long = _spans(time, by_weight) > 2 * np.ptp(time) / _PERIODS
        return np.unique(by_weight * _PERIODS + by_span * is_long[by_weight], return_inverse=True)[1]

    @cached_property
    def _common_miss(self) -> np.ndarray:
        return np.nan_to_num(self._misses(slice(None), self.period, self.score)[0])[self.period]

    def by_period(self, cells: Cells, chosen: np.ndarray, values: Any) -> np.ndarray:
        """Three rows, with a column for each period: the mean time, a cell's observed value, its standard error.

        `values` gives the cell's fitted value at any times. The observed one adds the shift that would fit the
        period's rows in the `chosen` cells best. What all rows of a period miss together is left to the intercept.
        """
        cells.assign(self.block)
        rows = np.flatnonzero(np.isin(codes_of(self.block, cells.key), chosen))
        if not len(rows):
            return np.empty((3, 0))
        group = np.unique(self.period[rows], return_inverse=True)[1]
        score = self.score[rows] + (self._common_miss[rows] if cells.bins else 0.0)
        miss, error = self._misses(rows, group, score)
        weight, time = self.weight[rows], self.block.time[rows]
        totals = np.bincount(group, weight)
        fitted = np.bincount(group, weight * values(time)) / totals
        return np.array([np.bincount(group, weight * time) / totals, fitted + miss, error])

    def _misses(self, rows: Any, group: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loss, y, weight = self.model.loss, self.y[rows], self.weight[rows]
        shift, limit = np.zeros(group.max() + 1), np.inf if loss.link == "identity" else 1.0
        for _ in range(_NEWTON_STEPS):
            _, g, h = loss.evaluate(y, score + shift[group])
            curvature = np.maximum(np.bincount(group, weight * h), 1e-300)
            step = np.clip(-np.bincount(group, weight * g) / curvature, -limit, limit)
            shift += step
            error = np.sqrt(self.model.dispersion / curvature)
            if np.all(np.abs(step) <= 1e-3 * error):
                break
        # No finite factor fits rows that are all zero, or all of one class.
        return np.where(np.abs(step) > limit / 2, np.nan, shift), error


def _spans(time: np.ndarray, period: np.ndarray) -> np.ndarray:
    first, last = np.full(period.max() + 1, np.inf), np.full(period.max() + 1, -np.inf)
    np.minimum.at(first, period, time)
    np.maximum.at(last, period, time)
    return last - first
