"""The fitted factor model: a table of weights for each term. One lookup serves prediction and explanation."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ..data.bins import Bins
from ..drift.record import DriftRecord
from ..engine.cells import Cells
from ..engine.curves import Curves
from ..engine.design import Design
from ..engine.passes import Piece, Totals, add_pieces, codes_of
from ..engine.rows import Block
from ..model import Model
from .constraints import make_monotonic
from .memory import CellSums
from .nesting import Nesting
from .shapes import Axis


@dataclass(eq=False)
class Factor:
    """A fitted term. Its weights multiply the design's standardised columns."""

    cells: Cells
    design: Design
    weights: np.ndarray  # (cells, basis functions)
    covariance: np.ndarray  # (cells, basis functions, basis functions)
    sums: CellSums
    curves: list[Curves] = field(default_factory=list)  # automatic drift and seasons
    # The settings that an update fits it with again.
    prior: Any = None
    axes: list[Axis] = field(default_factory=list)
    neutral_missing: bool = False
    inflation: float = 1.0
    found: bool = False

    @property
    def follows_time(self) -> bool:
        return bool(self.design.time or self.curves)

    @cached_property
    def _directions(self) -> list[int]:
        return [axis.direction or 0 for axis in self.axes]

    def set_drift(self, drift: Curves) -> None:
        """Replace the automatic drift, and keep any seasons."""
        for bins, codes in zip(self.cells.bins, self.cells.codes(), strict=True):
            drift.values[(codes == bins.missing) & self.neutral_missing] = 0.0
        self.curves = [curves for curves in self.curves if curves.period] + [drift] * bool(drift.values.any())

    def add_season(self, season: Curves) -> None:
        alike = [one for one in self.curves if one.period == season.period]
        values = season.values + sum(one.at(season.knots) for one in alike)
        self.curves = [Curves(season.knots, values, season.period), *(one for one in self.curves if one not in alike)]

    def at(self, time: np.ndarray, cells: np.ndarray | None = None, column: int = -1) -> np.ndarray:
        """An array of shape (cells, times): the term's value, or else its slope in data column `column`.

        The value has the data columns at their training means, and the slope is per standard deviation.
        """
        bound = any(self._directions)
        chosen: Any = slice(None) if cells is None or bound else cells
        columns = self.design.slope_columns(column)
        values = self.weights[chosen][:, columns] @ self.design.clock(time)[:, : len(columns)].T
        if column >= 0:
            sign = self.design.data[column].sign
            return sign * np.maximum(sign * values, 0.0) if sign else values
        for curves in self.curves:
            values += curves.at(time, chosen)
        if bound:
            grids = make_monotonic(values.T.reshape(-1, *self.cells.grid), self.cells, self._directions)
            values = grids.reshape(len(time), self.cells.size).T[slice(None) if cells is None else cells]
        return values

    def add(self, block: Block, score: np.ndarray) -> np.ndarray:
        """Add each row's value to `score`."""
        self.cells.assign(block)
        if any(self._directions) and self.follows_time:
            score += self._projected(block)
            return score
        add_pieces(block, score, [Piece(self.cells.key, self.design, self.weights)])
        for curves in self.curves:
            curves.add(block, self.cells.key, score)
        for position, column in enumerate(self.design.data):
            if column.sign:
                score -= self._wrong_slope(block, position, column.sign)
        return score

    def _projected(self, block: Block) -> np.ndarray:
        """Each row's value on the monotonic curve nearest to the term at that row's time."""
        times, place = np.unique(block.time, return_inverse=True)
        codes, values = codes_of(block, self.cells.key), np.empty(block.size)
        stride = max(4_000_000 // (self.cells.n_groups * prod(self.cells.grid)), 1)
        for start in range(0, len(times), stride):
            rows = np.flatnonzero((place >= start) & (place < start + stride))
            values[rows] = self.at(times[start : start + stride])[codes[rows], place[rows] - start]
        return values

    def _wrong_slope(self, block: Block, position: int, sign: int) -> np.ndarray:
        """What each row gets from a slope that has drifted to the wrong sign."""
        columns, basis = self.design.slope_columns(position), self.design.values(block)
        weights = self.weights[:, columns][codes_of(block, self.cells.key)]
        slope = weights[:, 0] + (weights[:, 1:] * basis[:, : len(columns) - 1]).sum(axis=1)
        return sign * np.minimum(sign * slope, 0.0) * basis[:, columns[0] - 1]


@dataclass(eq=False, kw_only=True)
class FactorModel(Model):
    intercept: Factor
    factors: list[Factor]
    history: list[dict[str, float]] = field(default_factory=list)
    converged: bool = True
    # What an update needs, beside each factor's sums.
    has_intercept: bool = True
    nesting: Nesting = field(default_factory=dict)
    totals: Totals | None = None
    weight_scale: float = 1.0
    half_life: float | None = None
    drift: DriftRecord | None = None

    @cached_property
    def _bins(self) -> list[Bins]:
        return list({bins.key: bins for factor in self.factors for bins in factor.cells.bins}.values())

    def bins(self) -> list[Bins]:
        return self._bins

    def score(self, block: Block) -> np.ndarray:
        score = np.zeros(block.size) if block.offset is None else block.offset.copy()
        for factor in (self.intercept, *self.factors):
            factor.add(block, score)
        return score

    def part_names(self) -> list[Hashable]:
        return [factor.cells.name for factor in self.factors]

    def parts(self, block: Block) -> np.ndarray:
        parts = np.zeros((1 + len(self.factors), block.size))
        for factor, part in zip((self.intercept, *self.factors), parts, strict=True):
            factor.add(block, part)
        return parts
