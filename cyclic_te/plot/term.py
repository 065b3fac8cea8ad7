"""One term of a factor model, as the pictures need it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..cyclic import tables
from ..cyclic.factor import Factor, FactorModel
from ..data.bins import Bins, CategoryBins, NumericBins
from ..data.columns import as_text
from ..data.table import require_column
from . import style
from .style import Unit


@dataclass
class TermView:
    """The term's values or, if `column` is not -1, its slopes in that data column, per unit of it."""

    model: FactorModel
    factor: Factor
    column: int = -1

    @classmethod
    def of(cls, estimator: Any, term: Any, column: Hashable = None) -> TermView:
        model = estimator._fitted()
        if not isinstance(model, FactorModel):
            raise TypeError(f"{type(estimator).__name__} has trees, not factors. Use plot.tree or plot.effects.")
        factor = tables.find_factor(model, term)
        names = [one.name for one in factor.design.data]
        if column is not None and column not in names:
            raise ValueError(f"The term {term!r} has no slope in {column!r}. Put Column({column!r}) in its basis.")
        return cls(model, factor, -1 if column is None else names.index(column))

    @property
    def unit(self) -> Unit:
        return Unit(self.model.loss.link if self.column < 0 else "identity")

    @property
    def quantity(self) -> str:
        return (
            self.unit.name if self.column < 0 else f"slope in {style.text(self.factor.design.data[self.column].name)}"
        )

    @property
    def title(self) -> str:
        return style.text(self.factor.cells.name, 44)

    @property
    def rows(self) -> np.ndarray:
        return np.maximum(self.factor.sums.rows, 0.0)

    @property
    def follows_time(self) -> bool:
        return self.factor.follows_time if self.column < 0 else len(self.factor.design.slope_columns(self.column)) > 1

    @cached_property
    def cells(self) -> np.ndarray:
        return tables.shown_cells(self.factor)

    @cached_property
    def training_times(self) -> np.ndarray:
        axis = self.model.schema.time
        if axis is None:
            return np.zeros(1)
        return np.linspace(axis.start, axis.end, 25) if self.follows_time else np.array([axis.end])

    def times(self, at: Any) -> np.ndarray:
        """The times that the user gave, or else the first and last of training."""
        if at is None:
            return np.unique(self.training_times[[0, -1]])
        if self.model.schema.time is None:
            raise ValueError("This model has no time column, so its factors never change. Leave out at=.")
        return self.model.schema.time.encode(at)

    def moments(self, times: np.ndarray) -> list[str]:
        axis = self.model.schema.time
        assert axis is not None
        return [style.moment(time, axis.span) for time in axis.decode(times)]

    @property
    def _scale(self) -> float:
        return 1.0 if self.column < 0 else self.factor.design.data[self.column].scale

    def values(self, times: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return self.factor.at(times, cells, self.column) / self._scale

    def errors(self, times: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return tables.errors_at(self.factor, times, cells, self.column) / self._scale

    def raw(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's level over all its training rows, with no prior or smoothing, and the standard error."""
        level, error = tables.raw_estimates(self.model, self.factor)
        drift = sum(curves.at(self.training_times, cells).mean(axis=1) for curves in self.factor.curves)
        return level[cells] + drift, error[cells]

    def labels(self, cells: np.ndarray) -> list[str]:
        return [as_text(label) for label in tables.cell_labels(self.factor, cells)["label"]]

    def weightiest(self, count: int, by_change: bool = False) -> np.ndarray:
        """The cells that add most to the term's variance over the training rows, or to its variance in time."""
        values, rows = self.values(self.training_times, self.cells), self.rows[self.cells]
        spread = (values - values[:, :1]).var(axis=1) if by_change else (values**2).mean(axis=1)
        return self.cells[np.sort(np.lexsort([-rows, -rows * spread])[:count])]

    def representatives(self, count: int) -> np.ndarray:
        """Bins spread over a number's range, or else the cells whose change matters most."""
        bins = self.factor.cells.bins
        if len(bins) != 1 or not is_scale(bins[0]) or len(self.cells) <= count:
            return self.weightiest(count, by_change=True)
        return self.cells[spread_out(self.rows[self.cells], count)]

    def neighbours(self, cell: int) -> np.ndarray:
        """The cell and, along a number, those within a twentieth of the rows on either side."""
        bins = self.factor.cells.bins
        if len(bins) != 1 or not isinstance(bins[0], NumericBins) or cell >= bins[0].n_regular:
            return np.array([cell])
        rows = self.rows[: bins[0].n_regular]
        middles = np.cumsum(rows) - rows / 2
        return np.flatnonzero(np.abs(middles - middles[cell]) <= rows.sum() / 20)

    def find(self, labels: Sequence[Any]) -> np.ndarray:
        known = dict(zip(self.labels(self.cells), self.cells, strict=True))
        wanted = [" × ".join(map(as_text, one)) if isinstance(one, tuple) else as_text(one) for one in labels]
        for label in wanted:
            require_column(label, known, "bin")
        return np.array([known[label] for label in wanted], dtype=np.intp)


def is_scale(bins: Bins) -> bool:
    """Whether the bins have an order of their own."""
    return isinstance(bins, NumericBins) or (isinstance(bins, CategoryBins) and bins.ordered)


def spread_out(rows: np.ndarray, count: int) -> np.ndarray:
    """The positions of up to `count` ordered bins, at even steps through their rows."""
    if len(rows) <= count:
        return np.arange(len(rows))
    passed = np.cumsum(rows)
    return np.unique(np.searchsorted(passed, passed[-1] * np.linspace(0.04, 0.96, count)))


def commonest(rows: np.ndarray, count: int) -> np.ndarray:
    """The positions of up to `count` bins with the most rows, in order, but for any that are all noise beside them."""
    largest = np.argsort(-rows, kind="stable")[:count]
    return np.sort(largest[rows[largest] >= 0.02 * rows.max()])


def plausible(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The estimates that an axis should make room for: not those far less sure than the typical one."""
    known = np.isfinite(values) & np.isfinite(errors)
    if not known.any():
        return np.empty(0)
    sure = known & (errors <= 3 * np.median(errors[known]))
    low, high = np.quantile(values[sure], [0.1, 0.9], method="closest_observation")
    reach = high - low + 3 * np.median(errors[known])
    return values[sure & (low - reach <= values) & (values <= high + reach)]
