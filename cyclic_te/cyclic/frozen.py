"""The static model at one time, and the scorecard that follows from it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..engine.design import Design
from .factor import Factor, FactorModel
from .tables import cell_labels, shown_cells


def frozen(model: FactorModel, time: np.ndarray) -> FactorModel:
    intercept, *factors = (_frozen(factor, time) for factor in (model.intercept, *model.factors))
    spread = model.spread
    if spread and model.schema.time:
        widened = spread.level + spread.growth * float(spread.ahead(time, model.schema.time.end)[0])
        spread = replace(spread, level=widened, growth=0.0)
    schema = replace(model.schema, time=None)
    return replace(
        model, schema=schema, intercept=intercept, factors=factors, spread=spread, drift=None, half_life=None
    )


def _frozen(factor: Factor, time: np.ndarray) -> Factor:
    design, parts = factor.design, range(-1, len(factor.design.data))
    clock, mixing = design.clock(time)[0], np.zeros((len(parts), design.size))
    for line, position in zip(mixing, parts, strict=True):
        columns = design.slope_columns(position)
        line[columns] = clock[: len(columns)]
    kept = [design.slope_columns(position)[0] for position in parts]
    sums = replace(
        factor.sums,
        gradient=factor.sums.gradient[:, kept].copy(),
        curvature=factor.sums.curvature[:, kept][:, :, kept].copy(),
    )
    return replace(
        factor,
        design=Design([], [replace(column, drift=False) for column in design.data]),
        weights=np.hstack([factor.at(time, column=position) for position in parts]).copy(),
        covariance=mixing @ factor.covariance @ mixing.T,
        sums=sums,
        curves=[],
    )


def scorecard(model: FactorModel, points: float, odds: float, doubling: float) -> pd.DataFrame:
    if model.schema.columns:
        raise ValueError("A slope on a data column has no points per bin. Fit without a Column in the basis.")
    if min(odds, doubling) <= 0:
        raise ValueError("odds and points_to_double must be positive.")
    per_unit, tables = doubling / np.log(2), []
    for factor in (model.intercept, *model.factors):
        cells = shown_cells(factor, scored=True)
        base = points - per_unit * np.log(odds) if factor is model.intercept else 0.0
        table = {"label": cell_labels(factor, cells)["label"], "rows": factor.sums.rows[cells]}
        tables.append(
            pd.DataFrame({"term": factor.cells.name, **table, "points": base - per_unit * factor.weights[cells, 0]})
        )
    return pd.concat(tables, ignore_index=True)


def main_reasons(parts: pd.DataFrame, model: FactorModel, n: int) -> pd.DataFrame:
    """From `explain`: the terms that raise each row's score most above the training average."""
    names, values = np.array([*parts.columns[1 : 1 + len(model.factors)], None], object), parts.to_numpy()
    average = [np.average(factor.weights[:, 0], weights=np.abs(factor.sums.rows)) for factor in model.factors]
    excess = np.column_stack([values[:, 1 : len(names)] - average, np.zeros((len(values), n))])
    best = np.argsort(-excess, axis=1, kind="stable")[:, :n]
    sizes = np.take_along_axis(excess, best, axis=1)
    table = {}
    for rank in range(n):
        raises = sizes[:, rank] > 0
        table[f"reason_{rank + 1}"] = names[np.where(raises, best[:, rank], -1)]
        table[f"effect_{rank + 1}"] = np.where(raises, sizes[:, rank], np.nan)
    return pd.DataFrame(table, index=parts.index)
