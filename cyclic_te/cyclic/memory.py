"""What the model remembers of the rows it has seen, so that an update needs only the new ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ..engine.linalg import times, totals_by
from ..engine.passes import Totals
from .nesting import Nesting
from .solver import TermFit


@dataclass
class CellSums:
    """Each cell's weighted sums at the fitted weights."""

    gradient: np.ndarray
    curvature: np.ndarray
    target: np.ndarray
    rows: np.ndarray

    def moved(self, move: np.ndarray, link: str) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and curvature had each cell's weights moved. A lone level follows its conjugate form exactly."""
        if link == "identity" or move.shape[1] > 1:
            return self.gradient + times(self.curvature, move), self.curvature
        curvature = self.curvature[:, :, 0]
        if link == "log":
            return self.gradient + curvature * np.expm1(move), (curvature * np.exp(move))[:, :, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            before = np.clip(np.nan_to_num((self.target + self.gradient[:, 0]) / self.rows), 1e-9, 1 - 1e-9)[:, None]
        trials, after = curvature / (before * (1 - before)), expit(logit(before) + move)
        return self.gradient + trials * (after - before), (trials * after * (1 - after))[:, :, None]


class Remembered:
    """Stands in for the earlier rows during an update.

    In a term's cells, those rows follow every other term as far as the nesting tells: by that term's average move
    within the finest grouping that both are nested in, which at worst is all rows.
    """

    def __init__(
        self,
        terms: Sequence[TermFit],
        weights: Sequence[np.ndarray],
        sums: Sequence[CellSums],
        nesting: Nesting,
        totals: Totals,
    ) -> None:
        self.terms, self.weights, self.cell_sums, self.nesting, self.totals = terms, weights, sums, nesting, totals
        self._within: list[dict[int, np.ndarray]] = [{i: np.arange(term.cells.size)} for i, term in enumerate(terms)]
        for (child, parent), cell_of in nesting.items():
            self._within[child][parent] = np.maximum(cell_of, 0)

    def move(self, i: int) -> np.ndarray:
        """How far the earlier rows in each cell of term `i` have moved."""
        term = self.terms[i]
        move = np.zeros(term.weights.shape)
        for j, other in enumerate(self.terms):
            k = term.design.size if other.design.key == term.design.key else 1
            shared = [one for one in self._within[i] if one in self._within[j]]
            finest = max(shared, key=lambda one: len(self._within[one]), default=None)
            own = (other.weights - self.weights[j])[:, :k]
            if finest != j:
                own = self._average(j, own, finest)
            move[:, :k] += own if finest is None else own[self._within[i][finest]]
        return move

    def _average(self, j: int, move: np.ndarray, parent: int | None) -> np.ndarray:
        """Term j's move, averaged over the earlier rows in each of the parent's cells, or over all."""
        curvature = self.cell_sums[j].curvature[:, 0, :1]
        cell_of = np.zeros(len(move), np.intp) if parent is None else self._within[j][parent]
        size = 1 if parent is None else self.terms[parent].cells.size
        return totals_by(cell_of, curvature * move, size) / (totals_by(cell_of, curvature, size) + 1e-300)

    def mean_move(self) -> float:
        return float(self._average(0, self.move(0), None)[0, 0]) if self.terms else 0.0

    def sums(self, term: TermFit, link: str) -> tuple[np.ndarray, np.ndarray]:
        i = self.terms.index(term)
        return self.cell_sums[i].moved(self.move(i), link)
