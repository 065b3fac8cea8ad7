"""The stages of a factor model's fit."""

from collections.abc import Sequence
from dataclasses import replace

from ..engine.passes import fit_constant
from ..engine.rows import Rows
from .builder import Builder
from .cycle import Descent, Schedule
from .factor import FactorModel
from .finish import fitted_factors
from .solver import TermFit


def fit_factors(
    builder: Builder, rows: Rows, terms: Sequence[TermFit], schedule: Schedule, interactions: int | None
) -> FactorModel:
    training, loss = builder.training, builder.training.loss
    has_intercept = bool(terms) and not terms[0].cells.bins
    builder.start(rows, terms)
    constant, loss = fit_constant(rows, loss, 2 if has_intercept else 1)
    constant *= has_intercept
    if any(term.first for term in terms):
        leading = [term for term in terms if term.first or not term.cells.bins]
        Descent(rows, leading, loss, constant, replace(schedule, watch=None)).run()
    descent = Descent(rows, terms, loss, constant, schedule).run()
    intercept, *factors = fitted_factors(descent)
    return FactorModel(
        schema=training.schema,
        loss=descent.loss,
        classes=training.encoding.classes,
        dispersion=descent.dispersion,
        intercept=intercept,
        factors=factors,
        converged=descent.converged,
        has_intercept=has_intercept,
        nesting=descent.nesting,
        totals=descent.totals._replace(moments=None),
        weight_scale=training.encoding.weight_scale,
        half_life=training.encoding.half_life,
    )
