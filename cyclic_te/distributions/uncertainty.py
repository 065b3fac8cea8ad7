"""How much of a model is fitted noise: it makes residuals too small in training, and forecasts less sure."""

from typing import Any

import numpy as np

from ..cyclic.factor import Factor, FactorModel
from ..engine.passes import codes_of
from ..engine.rows import Block
from ..gbdte.model import TreeModel
from ..model import Model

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


def optimism(model: Model, total_weight: float, learning_rate: Any) -> float:
    """The ratio of the variance of new rows' errors to that of the training residuals."""
    if isinstance(model, TreeModel):
        return _tree_optimism(model, total_weight, learning_rate)
    fitted = min(Uncertainty(model).degrees(model.dispersion) / total_weight, _MOST_FITTED)
    return (1 + fitted) / (1 - fitted)  # Akaike's final prediction error


def _tree_optimism(model: TreeModel, total_weight: float, learning_rate: float) -> float:
    """A rough covariance penalty: a split's gain counts as fitted noise, up to what noise can gain."""
    gains = model.forest.gain[~model.forest.is_leaf()] / model.dispersion
    # The largest of m chi-squared variables is near 2 log m. Neighbouring cuts are alike, so n bins count as log n.
    by_chance = model.design.size + 2 * np.log1p(sum(np.log(max(bins.n_regular, 1)) for bins in model.features))
    ratio = 1.0
    for _ in range(8):  # the noise is itself larger than the residuals by this ratio
        ratio = 1 + 2 * learning_rate * np.minimum(gains, by_chance * ratio).sum() / total_weight
    return float(ratio)
