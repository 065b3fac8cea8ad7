"""What the model remembers of the rows it has seen, so that an update needs only the new ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ..engine.linalg import times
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

    For a term, those rows move with the term itself, with the terms it is nested in, and with the average move of
    each other term. How the others vary within its cells is not remembered.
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
        self._shares = [one.curvature[:, 0, 0] / max(one.curvature[:, 0, 0].sum(), 1e-300) for one in sums]

    def move(self, i: int) -> np.ndarray:
        """How far the earlier rows in each cell of term `i` have moved."""
        term = self.terms[i]
        move = np.zeros(term.weights.shape)
        for j, other in enumerate(self.terms):
            k = term.design.size if other.design.key == term.design.key else 1
            own = (other.weights - self.weights[j])[:, :k]
            move[:, :k] += (
                own if i == j else own[self.nesting[i, j]] if (i, j) in self.nesting else self._shares[j] @ own
            )
        return move

    def mean_move(self) -> float:
        return float(self._shares[0] @ self.move(0)[:, 0]) if self.terms else 0.0

    def sums(self, term: TermFit, link: str) -> tuple[np.ndarray, np.ndarray]:
        i = self.terms.index(term)
        return self.cell_sums[i].moved(self.move(i), link)
