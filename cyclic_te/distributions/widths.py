"""A width for each row: a second factor model, whose score is the log width and whose target is the absolute error."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..cyclic.builder import Builder
from ..cyclic.cycle import Descent, Schedule
from ..cyclic.factor import Factor
from ..cyclic.finish import fitted_factors
from ..cyclic.terms import Term
from ..engine.rows import Block, Rows
from ..losses import Loss, Triple
from ..model import Model
from ..training import Training
from .calibration import expected_error, observed_error
from .families import Family
from .spread import Spread, centres, excess_of

_KEY = "width rows"
_WORST_RATIO = 20.0  # of a row's error to the expected one


@dataclass
class _WidthLoss(Loss):
    """The gamma loss between a row's absolute error and its expected value.

    `y` has three rows: the error, the centre, and the expected error at the start, which is the unit of the loss.
    """

    family: Family

    def evaluate(self, y: np.ndarray, score: np.ndarray) -> Triple:
        expected, slope = expected_error(self.family, y[1], score)
        ratio = y[0] / expected
        # Beyond the worst ratio the loss grows with its logarithm, so that one row's pull is bounded.
        capped = np.minimum(ratio, _WORST_RATIO)
        value = capped + _WORST_RATIO * np.log(np.maximum(ratio / _WORST_RATIO, 1.0)) + np.log(expected / y[2])
        return value, (1 - capped) * slope, slope * slope + 1e-12


class _WidthRows(Rows):
    """The blocks that `_derive` keeps inside the training blocks."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.n_rows = rows, rows.n_rows

    def reduce(self, merge: Callable[[Any, Any], Any], function: Callable[..., Any], *args: Any) -> Any:
        return self.rows.reduce(merge, _inside, function, *args)


def _inside(block: Block, function: Callable[..., Any], *args: Any) -> Any:
    return function(block.work[_KEY], *args)


def _derive(block: Block, spread: Spread, link: str) -> None:
    log_width = spread.log_width(centres(block.work["score"], link)[1]) + np.zeros(block.size)
    block.work[_KEY] = replace(block, codes=dict(block.codes), offset=log_width, work={})


def _set_target(block: Block, family: Family, link: str) -> None:
    inner, centre = block.work[_KEY], centres(block.work["score"], link)[0]
    residual, excess = block.y - centre, excess_of(inner.offset)
    error = observed_error(family, centre, excess, residual, np.abs(residual))
    inner.y = np.stack([error, centre, family.mean_error(centre, excess) + 1e-300])


def _release(block: Block) -> None:
    del block.work[_KEY]


def width_factors(model: Model, training: Training, spread: Spread) -> list[Factor]:
    """A factor for each feature, on the model's own bins, which multiplies `spread`'s width."""
    assert training.encoded is not None
    loss, rows = _WidthLoss(spread.family), _WidthRows(training.encoded)
    encoding = replace(training.encoding, loss=loss, schema=replace(training.schema, features=[]))
    builder = Builder(replace(training, encoding=encoding), [], [], "auto", max_bins=0)
    builder.bins = {bins.name: bins for bins in sorted(model.bins(), key=lambda bins: bins.sort_key)}
    terms = [builder.intercept(), *(builder.term(Term((name,))) for name in builder.bins)]

    training.encoded.run(_derive, spread, model.loss.link)
    builder.start(rows, terms)
    training.encoded.run(_set_target, spread.family, model.loss.link)
    schedule = Schedule(max_cycles=12, tol=3e-4, signed=training.survey.signed)
    factors = fitted_factors(Descent(rows, terms, loss, 0.0, schedule).run())
    training.encoded.run(_release)
    return factors
