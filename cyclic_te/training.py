"""What both models' fits start from: the surveyed table, its roles and the loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .data.bins import Bins
from .data.survey import Survey
from .data.time import TimeAxis
from .engine.design import Design
from .engine.holdout import between
from .engine.intake import Encoding, Schema, Source
from .engine.rows import Block, Rows
from .losses import Loss


@dataclass
class Training:
    source: Source
    survey: Survey
    encoding: Encoding
    horizon: float | None
    seed: int
    progress: Any  # a tqdm bar
    encoded: Rows | None = None  # what `rows` returned
    # From each backtest: its origin, and the rows after it with work["score"] as forecast from the rows before.
    forecasts: list[tuple[float, Rows]] = field(default_factory=list)

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    @property
    def loss(self) -> Loss:
        return self.encoding.loss

    @property
    def total_weight(self) -> float:
        return self.survey.weight * self.encoding.weight_scale

    def rows(self, bins: Sequence[Bins], block_rows: int) -> Rows:
        # Each block returns a table of sums, which must stay small beside the block.
        block_rows = max([block_rows, *(4 * one.size for one in bins)])
        self.encoded = self.source.rows(replace(self.encoding, bins=list(bins), block_rows=block_rows))
        return self.encoded

    def before(self, rows: Rows, time: float) -> Rows:
        """The rows before a time, weighted as they would have been then."""
        past, half_life, axis = rows.subset(between, -np.inf, time), self.encoding.half_life, self.schema.time
        if half_life and axis:
            past.run(_scale_weights, 2 ** min((axis.end - time) / half_life, 200))
        return past

    def design(self, basis: Sequence[Any]) -> Design:
        return Design.bind(basis, self.schema.time, self.survey.time, self.survey.columns)


def _scale_weights(block: Block, factor: float) -> None:
    block.weight = block.weight * factor


def clock_of(design: Design, axis: TimeAxis | None) -> np.ndarray:
    """The design's time functions at times across the training span, where constraints are enforced."""
    if axis is None or not design.time:
        return np.ones((1, 1))
    functions = len(design.slope_columns(-1))
    return design.clock(np.linspace(axis.start, axis.end, 2 if functions == 2 else 4 * functions + 1))
