"""The fitted width of a regressor's predictive distribution.

log √excess = level + power · log(prediction) + trust · Σ width factors + growth · log(1 + lead / unit)
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from ..cyclic.factor import Factor
from ..data.bins import Bins
from ..elementary import exp
from ..engine.rows import Block
from ..model import Model
from .families import Family

_LOG_LIMIT = 170.0  # squares and their ratios stay finite


@dataclass(eq=False)
class Spread:
    family: Family
    level: float = 0.0
    power: float = 0.0  # used under a log link only
    trust: float = 1.0
    growth: float = 0.0
    scores: tuple[float, float] = (-_LOG_LIMIT, _LOG_LIMIT)  # beyond these, the relative width is held
    factors: list[Factor] = field(default_factory=list)
    lead_unit: float = 1.0
    optimism: float = 1.0  # by which the variance of the residuals that it was learned from is too small
    usual_uncertainty: float = 0.0  # the variance of the score in an average row, which the width already holds
    nonnegative: bool = False

    def bins(self) -> list[Bins]:
        """They are the model's own, until an update gives the model new categories."""
        return [bins for factor in self.factors for bins in factor.cells.bins]

    def row_widths(self, block: Block) -> np.ndarray:
        """The sum of the width factors."""
        total = np.zeros(block.size)
        for factor in self.factors:
            factor.add(block, total)
        return total

    def ahead(self, time: np.ndarray, origin: float) -> np.ndarray:
        return np.log1p(np.maximum(time - origin, 0.0) / self.lead_unit)

    def log_width(self, log_centre: Any, row_widths: Any = 0.0, ahead: Any = 0.0) -> Any:
        """`log_centre` is 0 under the identity link."""
        seen = np.clip(log_centre, *self.scores)
        return self.level + self.power * seen + (log_centre - seen) + self.trust * row_widths + self.growth * ahead

    def parameters(self, block: Block, model: Model, uncertainty: Any) -> np.ndarray:
        """Each row's centre and excess variance, as two rows. `uncertainty` is the variance of its score."""
        centre, log_centre = centres(model.score(block), model.loss.link)
        axis = model.schema.time
        ahead = self.ahead(block.time, axis.end) if axis and self.growth else 0.0
        excess = self.optimism * excess_of(self.log_width(log_centre, self.row_widths(block), ahead))
        excess += (self.optimism - 1) * self.family.least_variance(centre)
        unusual = np.maximum(uncertainty - self.usual_uncertainty, 0.0)
        if model.loss.link != "identity":
            unusual = unusual * (centre if model.loss.link == "log" else centre * (1 - centre)) ** 2
        excess += unusual
        return np.stack([centre, excess])


def centres(score: np.ndarray, link: str) -> tuple[np.ndarray, Any]:
    """The predictions, and what `Spread.log_width` takes for them."""
    if link != "log":
        return expit(score) if link == "logit" else score, 0.0
    score = np.clip(score, -_LOG_LIMIT, _LOG_LIMIT)
    return exp(score), score


def excess_of(log_width: Any) -> Any:
    return np.exp(2 * np.clip(log_width, -_LOG_LIMIT, _LOG_LIMIT))
