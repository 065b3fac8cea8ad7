"""What every fitted model is: plain tables that give a score, and the parts that the score is the sum of."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .data.bins import Bins
from .engine.intake import Schema
from .engine.rows import Block
from .losses import Loss


@dataclass(eq=False, kw_only=True)
class Model:
    schema: Schema
    loss: Loss
    classes: np.ndarray | None = None
    dispersion: float = 1.0
    spread: Any = None  # regressors: the width of the predictive distribution

    def bins(self) -> list[Bins]:
        """The bins whose codes a block needs."""
        raise NotImplementedError

    def score(self, block: Block) -> np.ndarray:
        """The link-scale score, the offset included."""
        raise NotImplementedError

    def part_names(self) -> list[Hashable]:
        raise NotImplementedError

    def parts(self, block: Block) -> np.ndarray:
        """An array of shape (1 + parts, rows): the intercept, then each named part."""
        raise NotImplementedError
