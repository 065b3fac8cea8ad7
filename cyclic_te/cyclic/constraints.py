"""Monotonic curves and signed slopes: linear constraints in the fit, and projections at any later time."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from ..engine.cells import Cells
from ..engine.design import Design


def constraint_rows(
    functions: np.ndarray, cells: Cells, directions: Sequence[int], design: Design, clock: np.ndarray
) -> np.ndarray:
    """A matrix C such that a group's coefficients must satisfy `C @ coefficients >= 0` at the times of `clock`."""
    m = functions.shape[1]
    rows = [np.empty((0, design.size * m))]

    def require(curve: np.ndarray, position: int) -> None:
        columns = design.slope_columns(position)
        basis = np.zeros((len(clock), design.size))
        basis[:, columns] = clock[:, : len(columns)]
        rows.append(np.kron(np.unique(basis, axis=0), curve))

    for place, direction in enumerate(directions):
        if direction:
            along = np.moveaxis(functions.reshape(*cells.grid, m), place, 0)[: cells.bins[cells.dense[place]].n_regular]
            require(direction * np.diff(along, axis=0).reshape(-1, m), -1)
    for position, column in enumerate(design.data):
        if column.sign:
            require(column.sign * functions, position)
    stacked = np.vstack(rows)
    lengths = np.linalg.norm(stacked, axis=1)
    return stacked[lengths > 0] / lengths[lengths > 0, None]


def nearest_feasible(target: np.ndarray, covariance: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each group's feasible point of least Mahalanobis distance from its target, by least squares on the dual."""
    result = target.copy()
    for group in np.flatnonzero((target @ rows.T < 0).any(axis=1)):
        scale = np.sqrt(np.diag(covariance[group]))
        scale[scale == 0] = 1.0
        variances, directions = np.linalg.eigh(covariance[group] / np.outer(scale, scale))
        kept = variances > 1e-14 * variances[-1]
        directions, deviations = directions[:, kept], np.sqrt(variances[kept])
        root = scale[:, None] * directions * deviations
        standard = directions.T @ (target[group] / scale) / deviations
        normals = (rows @ root).T
        normals /= np.linalg.norm(normals, axis=0) + 1e-300
        multipliers, _ = nnls(normals, -standard, maxiter=30 * len(rows) + 100)
        result[group] += root @ (normals @ multipliers)
    return result


def make_monotonic(tables: np.ndarray, cells: Cells, directions: Sequence[int]) -> np.ndarray:
    """Project grids of shape (n, *grid), in place, on the monotonic ones nearest in the maximum norm."""
    for place, direction in enumerate(directions):
        if direction:
            along = np.moveaxis(tables, place + 1, 0)[: cells.bins[cells.dense[place]].n_regular][::direction]
            along[:] = (np.maximum.accumulate(along) + np.minimum.accumulate(along[::-1])[::-1]) / 2
    return tables
