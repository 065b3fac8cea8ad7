"""How much of a model is fitted noise: it makes residuals too small in training, and forecasts less sure."""

from typing import Any

import numpy as np

from ..cyclic.factor import Factor, FactorModel
from ..engine.passes import codes_of
from ..engine.rows import Block
from ..gbdte.model import TreeModel
from ..model import Model

_SPLIT_DEGREES = 2.0  # a leaf's weights were also chosen, as the best of many splits
_MOST_FITTED = 0.9


class Uncertainty:
    """The variance of a factor model's score, as a sum over its terms. For trees it is taken as zero."""

    def __init__(self, model: Model) -> None:
        self.factors = [model.intercept, *model.factors] if isinstance(model, FactorModel) else []
        self.tables = [_cell_variances(factor, model.dispersion) for factor in self.factors]

    def __call__(self, block: Block) -> Any:
        for factor in self.factors:
            factor.cells.assign(block)
        return sum(table.take(codes_of(block, factor.cells.key)) for factor, table in self._pairs())

    def average(self) -> float:
        """Over the training rows."""
        return sum(float(table @ factor.sums.rows / factor.sums.rows.sum()) for factor, table in self._pairs())

    def degrees(self, dispersion: float) -> float:
        return sum(float(table @ factor.sums.curvature[:, 0, 0]) for factor, table in self._pairs()) / dispersion

    def _pairs(self) -> Any:
        return zip(self.factors, self.tables, strict=True)


def _cell_variances(factor: Factor, dispersion: float) -> np.ndarray:
    """For a typical row of each cell. An empty cell has its prior's variance.

    A weight counts for no more than its own rows leave open: the rest of its variance is a trade with other terms,
    which cancels in their sum.
    """
    variance, curvature = (np.einsum("nii->ni", one) for one in (factor.covariance, factor.sums.curvature))
    degrees = np.clip(variance * curvature, 0.0, dispersion).sum(axis=1)
    return np.divide(degrees, curvature[:, 0], out=variance[:, 0].copy(), where=curvature[:, 0] > 0)


def optimism(model: Model, total_weight: float) -> float:
    """The ratio of the variance of new rows' errors to that of the training residuals. For trees it is a rough one."""
    if isinstance(model, TreeModel):
        return 1.0
    fitted = min(Uncertainty(model).degrees(model.dispersion) / total_weight, _MOST_FITTED)
    return (1 + fitted) / (1 - fitted)  # Akaike's final prediction error
