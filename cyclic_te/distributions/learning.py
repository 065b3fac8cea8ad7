"""The stages of learning a regressor's spread."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.rows import Rows
from ..losses import Loss, NegativeBinomial, Poisson, Quantile, Tweedie
from ..model import Model
from ..training import Training
from .calibration import calibrated, error_shape
from .families import Amounts, Counts, Errors, Family
from .residuals import Residuals, sum_residuals
from .spread import Spread
from .uncertainty import Uncertainty, optimism
from .widths import width_factors

_LEAD_UNIT = 0.05  # of the training span


def learn_spread(model: Model, training: Training, per_row: bool, learning_rate: Any) -> Spread:
    """The pattern of widths comes from all training rows, and their size from honest forecasts, if there are any."""
    assert training.encoded is not None
    loss, survey, axis = model.loss, training.survey, model.schema.time
    largest = max(abs(survey.lowest), abs(survey.highest)) or 1.0
    in_sample = [(np.nan, training.encoded)]
    forecasts = [(origin, rows) for origin, rows in training.forecasts if rows.n_rows]

    def residuals(spread: Spread, parts: Sequence[tuple[float, Rows]], standardise: bool = False) -> Residuals:
        timed = not any(np.isnan(origin) for origin, _ in parts)
        sums = [
            rows.sum(sum_residuals, spread, loss.link, origin if timed else np.nan, largest, standardise)
            for origin, rows in parts
        ]
        return Residuals.of(sums)

    lead_unit = _LEAD_UNIT * axis.span if axis and axis.span > 0 else 1.0
    start = Spread(Errors(), power=_usual_power(loss), lead_unit=lead_unit)
    found = residuals(start, in_sample if per_row else forecasts or in_sample)
    start.family = _family(loss, whole=not found.fractions, has_zeros=survey.lowest <= 0)
    spread = calibrated(start, found.groups(), largest)
    if per_row:
        start = replace(start, power=spread.power, factors=width_factors(model, training, spread))
        spread = calibrated(start, residuals(start, forecasts or in_sample).groups(), largest)

    if isinstance(spread.family, Errors):
        if per_row or loss.link == "log":
            found = residuals(spread, forecasts or in_sample, standardise=True)
        spread.family = error_shape(found, loss.quantile if isinstance(loss, Quantile) else None)
    spread.usual_uncertainty = Uncertainty(model).average()
    if not forecasts and (weight := found.groups().weight.sum()):
        spread.optimism = optimism(model, weight, learning_rate)
    spread.nonnegative = loss.link == "log" and survey.lowest >= 0
    return spread


def _family(loss: Loss, whole: bool, has_zeros: bool) -> Family:
    if isinstance(loss, Poisson | NegativeBinomial):
        return Counts() if whole else Amounts(1.5 if has_zeros else 2.0)
    if isinstance(loss, Tweedie):
        return Amounts(loss.power if has_zeros else 2.0)
    return Errors()


def _usual_power(loss: Loss) -> float:
    """The power of the prediction that the width follows, unless the residuals say otherwise."""
    return loss.power / 2 if isinstance(loss, Tweedie) else float(loss.link == "log")
