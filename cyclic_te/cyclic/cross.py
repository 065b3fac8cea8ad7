"""The curvature between two terms' cells, as a sparse table with a small matrix in each entry."""

from dataclasses import dataclass

import numpy as np

from ..compiled import kernel

_CHUNK_ENTRIES = 1 << 17  # of a product that is to stay in the cache


@dataclass
class Cross:
    """Entry n lies in line `lines[n]` and column `columns[n]`. Line i has the entries `starts[i]:starts[i + 1]`."""

    lines: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    entries: np.ndarray  # (entries, k, k), each symmetric
    n_columns: int

    def times_columns(self, weights: np.ndarray) -> np.ndarray:
        """The gradient in each line that these weights of the columns cause."""
        return self._pull(self.lines, self.columns, weights, len(self.starts) - 1)

    def times_lines(self, weights: np.ndarray) -> np.ndarray:
        return self._pull(self.columns, self.lines, weights, self.n_columns)

    def _pull(self, target: np.ndarray, source: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
        out = np.zeros((size, weights.shape[1]))
        _add_products(out, target, self.entries, np.ascontiguousarray(weights), source, (0,) * weights.shape[1])
        return out

    def sandwich(self, lines: np.ndarray, inverses: np.ndarray, functions: np.ndarray) -> np.ndarray:
        """`Σ Cᵀ·inverse·C` over these lines, where C is a line's curvature with the functions' coefficients."""
        k, m = self.entries.shape[1], functions.shape[1]
        total, stride = np.zeros((k * m, k * m)), max(_CHUNK_ENTRIES // (k * k * m), 1)
        functions = np.ascontiguousarray(functions)
        for start in range(0, len(lines), stride):
            some, inverse = lines[start : start + stride], inverses[start : start + stride]
            cross = np.zeros((len(some), k, k * m))
            _add_functions(cross.reshape(-1, k, k, m), some, self.starts, self.columns, self.entries, functions)
            weighted = inverse * cross if k == 1 else inverse @ cross
            total += cross.reshape(-1, k * m).T @ weighted.reshape(-1, k * m)
        return total


@kernel
def _add_products(
    out: np.ndarray, target: np.ndarray, entries: np.ndarray, weights: np.ndarray, source: np.ndarray, width: tuple
) -> None:
    for n in range(len(entries)):
        for a in range(len(width)):
            total = 0.0
            for b in range(len(width)):
                total += entries[n, a, b] * weights[source[n], b]
            out[target[n], a] += total


@kernel
def _add_functions(
    out: np.ndarray,
    lines: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    functions: np.ndarray,
) -> None:
    k, m = entries.shape[1], functions.shape[1]
    for i in range(len(lines)):
        for n in range(starts[lines[i]], starts[lines[i] + 1]):
            column = columns[n]
            for a in range(k):
                for b in range(a + 1):
                    entry = entries[n, a, b]
                    for j in range(m):
                        out[i, a, b, j] += entry * functions[column, j]
        for a in range(k):
            for b in range(a):
                for j in range(m):
                    out[i, b, a, j] = out[i, a, b, j]
