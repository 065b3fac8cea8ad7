"""Which interval each value falls in."""

import numpy as np

from ..compiled import kernel


def search_tree(edges: np.ndarray) -> np.ndarray:
    """Sorted edges, padded to a power of two with NaN: no value is at or above that."""
    padded = np.full(1 << len(edges).bit_length(), np.nan)
    padded[: len(edges)] = edges
    return padded


def read_only(array: np.ndarray) -> np.ndarray:
    """pandas gives both writable and read-only arrays, and a kernel would be compiled for each."""
    view = array.view()
    view.flags.writeable = False
    return view


def locate(values: np.ndarray, tree: np.ndarray, missing: int = 0) -> np.ndarray:
    """For each value, how many edges are at or below it, or `missing` for NaN."""
    codes = np.empty(len(values), np.uint16)
    _search(read_only(values), tree, missing, codes)
    return codes


@kernel
def _search(values: np.ndarray, edges: np.ndarray, missing: int, codes: np.ndarray) -> None:
    """Branch-free binary search, a step at a time over many rows so that the steps overlap."""
    found = np.empty(256, np.uint64)
    for start in range(0, len(values), 256):
        part, out = values[start : start + 256], codes[start : start + 256]
        for i in range(len(part)):
            found[i] = 0
        step = np.uint64(len(edges) >> 1)
        while step:
            back = step - np.uint64(1)
            for i in range(len(part)):
                found[i] += step * np.uint64(part[i] >= edges[found[i] + back])
            step >>= np.uint64(1)
        for i in range(len(part)):
            out[i] = found[i] if part[i] == part[i] else np.uint64(missing)
