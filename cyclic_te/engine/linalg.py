"""Batches of small symmetric systems, which may be singular."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..compiled import inlined, kernel
from ..vectors import Vectors

RANK_TOLERANCE = 1e-11
_LANES = 8


def invert(matrices: np.ndarray, ridge: np.ndarray | float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """A generalised inverse of each matrix with `ridge` on its diagonal, and the pivots, the determinant's factors.

    A direction that earlier ones explain, or that has no positive curvature, is left out: it gets no step.
    """
    inverses, pivots = np.empty(matrices.shape), np.empty(matrices.shape[:2])
    pivots[:] = ridge
    _invert(np.ascontiguousarray(matrices), inverses, pivots)
    return inverses, pivots


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix times its vector."""
    return matrices[:, :, 0] * vectors if vectors.shape[1] == 1 else np.einsum("nij,nj->ni", matrices, vectors)


def totals_by(cell_of: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The sum of the values, which may be vectors or matrices, in each of `size` cells."""
    lanes = np.ascontiguousarray(values).reshape(len(values), -1)
    totals = np.zeros((size, lanes.shape[1]))
    _add_up(totals, cell_of, lanes)
    return totals.reshape(size, *values.shape[1:])


@kernel
def _add_up(totals: np.ndarray, cell_of: np.ndarray, lanes: np.ndarray) -> None:
    if lanes.shape[1] == 1:  # the usual case, where a loop over the lanes would cost more than the addition
        for n in range(len(lanes)):
            totals[cell_of[n], 0] += lanes[n, 0]
        return
    for n in range(len(lanes)):
        for lane in range(lanes.shape[1]):
            totals[cell_of[n], lane] += lanes[n, lane]


def weighted_products(weights: np.ndarray, functions: np.ndarray) -> np.ndarray:
    """`functions.T @ diag(w) @ functions` for each row w of `weights`. Zero weights, often most, cost nothing."""
    products = np.empty((len(weights), functions.shape[1], functions.shape[1]))
    _weighted_products(np.ascontiguousarray(weights), np.ascontiguousarray(functions), products)
    return products


@intrinsic
def _add_multiple(typing_context: Any, target: Any, place: Any, source: Any, position: Any, factor: Any) -> Any:
    """Add `factor` times `_LANES` items of `source` to those of `target`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = Vectors(context, builder, signature, args)
        addend = vectors.scaled(vectors.load(vectors.address(2, args[3]), _LANES), args[4])
        vectors.add_to(vectors.address(0, args[1]), addend)

    return types.void(target, types.int64, source, types.int64, types.float64), generate


@kernel
def _workspace(p: int) -> np.ndarray:
    """Zeros for a lower triangle of p rows, and one more row. Rows are whole vectors, aligned to cache lines."""
    width = -(-p // _LANES) * _LANES
    room = np.zeros((p + 1) * width + _LANES)
    skipped = -np.int64(room.ctypes.data) % 64 // 8
    return room[skipped : skipped + (p + 1) * width].reshape(p + 1, width)


@inlined
def _add_outer(work: np.ndarray, vectors: np.ndarray, row: int, p: int, factor: float) -> None:
    """Add `factor` times the outer product of a row of `vectors`, which is as wide as `work`, to the triangle."""
    width = work.shape[1]
    for j in range(0, p, _LANES):
        for i in range(j, p):
            ratio = factor * vectors[np.uint64(row), np.uint64(i)]
            _add_multiple(work, i * width + j, vectors, row * width + j, ratio)  # type: ignore[call-arg]


@kernel
def _weighted_products(weights: np.ndarray, functions: np.ndarray, products: np.ndarray) -> None:
    p = functions.shape[1]
    work = _workspace(p)
    padded = np.zeros((len(functions), work.shape[1]))
    for cell in range(len(functions)):
        for j in range(p):
            padded[cell, j] = functions[cell, j]
    for n in range(len(weights)):
        for cell in range(len(functions)):
            if weights[n, cell]:
                _add_outer(work, padded, cell, p, weights[n, cell])
        for i in range(p):
            for j in range(i + 1):
                products[n, i, j] = products[n, j, i] = work[i, j]
                work[i, j] = 0.0


@kernel
def _invert(matrices: np.ndarray, inverses: np.ndarray, pivots: np.ndarray) -> None:
    """Gauss-Jordan sweeps on the diagonal (Goodnight 1979). A pivot that is too small is skipped, and given as 1.

    `pivots` comes holding what to add to the diagonals.
    """
    p = matrices.shape[1]
    if p == 1:  # there may be millions of these
        for n in range(len(matrices)):
            pivot = matrices[n, 0, 0] + pivots[n, 0]
            pivots[n, 0], inverses[n, 0, 0] = (pivot, 1 / pivot) if pivot > 1e-290 else (1.0, 0.0)
        return
    work = _workspace(p)
    for n in range(len(matrices)):
        for i in range(p):
            for j in range(i + 1):
                work[i, j] = matrices[n, i, j]
            work[i, i] = pivots[n, i] = work[i, i] + pivots[n, i]
        for k in range(p):
            usable = work[k, k] > RANK_TOLERANCE * abs(pivots[n, k]) + 1e-290
            pivots[n, k] = work[k, k] if usable else 1.0
            scale = usable / pivots[n, k]
            for j in range(p):
                work[p, j] = work[np.uint64(max(j, k)), np.uint64(min(j, k))]
            _add_outer(work, work, p, p, -scale)
            for j in range(p):
                work[np.uint64(max(j, k)), np.uint64(min(j, k))] = work[p, j] * scale
            work[k, k] = -scale
        for i in range(p):
            for j in range(i + 1):
                inverses[n, i, j] = inverses[n, j, i] = -work[i, j]
