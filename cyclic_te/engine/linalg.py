"""Batches of small symmetric systems, which may be singular."""

import numpy as np

from ..compiled import kernel

RANK_TOLERANCE = 1e-11


def invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A generalised inverse of each matrix, and its log determinant.

    A direction that earlier ones explain, or that has no positive curvature, is left out: it gets no step.
    """
    if matrices.shape[1] == 1:
        usable = matrices > 1e-290
        safe = np.where(usable, matrices, 1.0)
        return usable / safe, np.log(safe[:, 0, 0])
    inverses, log_determinants = np.zeros(matrices.shape), np.zeros(len(matrices))
    _invert(np.ascontiguousarray(matrices), inverses, log_determinants)
    return inverses, log_determinants


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix times its vector."""
    return matrices[:, :, 0] * vectors if vectors.shape[1] == 1 else np.einsum("nij,nj->ni", matrices, vectors)


@kernel
def _invert(matrices: np.ndarray, inverses: np.ndarray, log_determinants: np.ndarray) -> None:
    """Gauss-Jordan sweeps on the diagonal (Goodnight 1979), skipping pivots that are too small."""
    p = matrices.shape[1]
    pivot_row, swept = np.empty(p), np.empty(p)
    for n in range(len(matrices)):
        work = inverses[n]
        for i in range(p):
            for j in range(p):
                work[i, j] = matrices[n, i, j]
        for k in range(p):
            pivot = work[k, k]
            swept[k] = pivot > RANK_TOLERANCE * abs(matrices[n, k, k]) + 1e-290
            if not swept[k]:
                continue
            log_determinants[n] += np.log(pivot)
            for j in range(p):
                pivot_row[j] = work[k, j]
            for i in range(p):
                ratio, row = pivot_row[i] / pivot, work[i]
                for j in range(p):
                    row[j] -= ratio * pivot_row[j]
            for j in range(p):
                work[k, j] = work[j, k] = pivot_row[j] / pivot
            work[k, k] = -1 / pivot
        for i in range(p):
            for j in range(p):
                work[i, j] *= -swept[i] * swept[j]
