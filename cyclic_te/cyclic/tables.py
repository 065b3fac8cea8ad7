"""A fitted factor model as tables that people read."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..data.table import require_column
from .factor import Factor, FactorModel
from .terms import as_term


def find_factor(model: FactorModel, term: Any) -> Factor:
    """By feature, by tuple of features in any order, by `Term`, or by the name that `explain` gives it."""
    names = as_term(term).names
    for factor in (*model.factors, model.intercept):
        if set(factor.cells.features) == set(names) or (factor.cells.name,) == names:
            return factor
    require_column(" × ".join(map(str, names)), [factor.cells.name for factor in model.factors], "term")
    raise ValueError(f"The model has no term {term!r}.")


def shown_cells(factor: Factor, scored: bool = False) -> np.ndarray:
    """The cells with training rows and every regular bin of a single feature; if `scored`, also any with a weight."""
    shown = (factor.sums.rows != 0) | (scored & (factor.weights[:, 0] != 0))
    if len(factor.cells.bins) == 1:
        shown[: factor.cells.bins[0].n_regular] = True
    return np.flatnonzero(shown)


def cell_labels(factor: Factor, cells: np.ndarray) -> dict[Hashable, Any]:
    """`label`, and for an interaction also each feature's own label."""
    codes = factor.cells.codes()
    axes = [
        np.array([*bins.labels(), "unseen"], object)[one[cells]]
        for bins, one in zip(factor.cells.bins, codes, strict=True)
    ]
    if len(axes) <= 1:
        return {"label": axes[0] if axes else np.array(["all"], object)}
    joined = np.array([" × ".join(map(str, labels)) for labels in zip(*axes, strict=True)], object)
    reserved = ("label", "rows", "time", "factor", "score", *factor.design.names)
    names = [f"{name} (feature)" if name in reserved else name for name in factor.cells.features]
    return {"label": joined, **dict(zip(names, axes, strict=True))}


def as_factor(model: FactorModel, score: np.ndarray) -> np.ndarray:
    """A multiplier of the mean or of the odds, or else the amount that is added."""
    return score if model.loss.link == "identity" else np.exp(np.minimum(score, 700.0))


def weights_table(model: FactorModel, factor: Factor) -> pd.DataFrame:
    cells, to_user = shown_cells(factor), factor.design.to_user
    weights = factor.weights[cells] @ to_user.T
    errors = np.sqrt(np.maximum(np.einsum("ai,nij,aj->na", to_user, factor.covariance[cells], to_user), 0.0))
    table = cell_labels(factor, cells) | {"rows": factor.sums.rows[cells]}
    table |= dict(zip(factor.design.names, weights.T, strict=True))
    table |= {f"{name}_se": error for name, error in zip(factor.design.names, errors.T, strict=True)}
    if factor.design.size == 1:
        table["factor"] = as_factor(model, weights[:, 0])
    return pd.DataFrame(table)


def table_at(model: FactorModel, factor: Factor, at: Any) -> pd.DataFrame:
    axis = model.schema.time
    if axis is None:
        raise ValueError("This model has no time column, so its factors are the same at all times. Leave out at=.")
    time, cells = axis.encode(at), shown_cells(factor)
    table = {name: np.tile(labels, len(time)) for name, labels in cell_labels(factor, cells).items()}
    score = factor.at(time, cells).T.ravel()
    table |= {"rows": np.tile(factor.sums.rows[cells], len(time)), "time": axis.decode(np.repeat(time, len(cells)))}
    table |= {"score": score, "score_se": errors_at(factor, time, cells).T.ravel(), "factor": as_factor(model, score)}
    for position, column in enumerate(factor.design.data):
        table[str(column.name)] = factor.at(time, cells, position).T.ravel() / column.scale
        table[f"{column.name}_se"] = errors_at(factor, time, cells, position).T.ravel() / column.scale
    return pd.DataFrame(table)


def errors_at(factor: Factor, time: np.ndarray, cells: np.ndarray, column: int = -1) -> np.ndarray:
    """The standard errors of `factor.at`, from its weights. Automatic drift adds to them an error of its own."""
    columns = factor.design.slope_columns(column)
    clock, covariance = (
        factor.design.clock(time)[:, : len(columns)],
        factor.covariance[cells][:, columns][:, :, columns],
    )
    return np.sqrt(np.maximum(np.einsum("ta,nab,tb->nt", clock, covariance, clock), 0.0))


def raw_estimates(model: FactorModel, factor: Factor) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's level from its own rows alone, with no prior or smoothing, and the standard error. NaN if empty."""
    with np.errstate(invalid="ignore", divide="ignore"):
        curvature = np.where(factor.sums.curvature[:, 0, 0] > 0, factor.sums.curvature[:, 0, 0], np.nan)
        step = -factor.sums.gradient[:, 0] / curvature
        if model.loss.link == "log":
            step = np.log(np.maximum(1 + step, 1e-3))
    return factor.weights[:, 0] + step, np.sqrt(model.dispersion / curvature)


def importances(model: FactorModel) -> pd.Series:
    """The standard deviation of each term's contribution over the training rows."""
    sizes = []
    for factor in model.factors:
        rows = np.maximum(factor.sums.rows, 0.0) / np.maximum(factor.sums.rows, 0.0).sum()
        # The columns are centred, and each block of them has a total variance of 1.
        shares = np.array([1 / factor.design.blocks.count(block) for block in factor.design.blocks])
        variance = rows @ (factor.weights**2 @ shares) - (rows @ factor.weights[:, 0]) ** 2
        for curves in factor.curves:
            assert model.schema.time is not None
            variance += rows @ curves.values[:, curves.knots <= model.schema.time.end].var(axis=1)
        sizes.append(np.sqrt(max(variance, 0.0)))
    return pd.Series(sizes, index=pd.Index(model.part_names(), dtype=object), name="importance", dtype=float)
