"""Which interval each value falls in."""

import numpy as np

from ..compiled import inlined, kernel, read_only

_CELLS, _CHUNK = 2048, 256


def code_type(size: int) -> type[np.unsignedinteger]:
    """The narrowest type that holds this many codes, and their number too."""
    return np.uint8 if size < 2**8 else np.uint16 if size < 2**16 else np.uint32


class Intervals:
    """Sorted edges, and an even grid across them that leaves only a few to search among."""

    def __init__(self, edges: np.ndarray) -> None:
        self.origin = float(edges[0]) if len(edges) else 0.0
        span = float(edges[-1]) - self.origin if len(edges) else 0.0
        self.scale = _CELLS / span if span > 1e-300 else 0.0
        self.passed, most = _grid(read_only(edges), self.origin, self.scale)
        self.stride = (1 << most.bit_length()) >> 1
        self.edges = np.concatenate([edges, np.full(2 * self.stride, np.nan)])  # no value is at or above NaN

    def locate(self, values: np.ndarray, missing: int = 0, kind: type[np.unsignedinteger] = np.uint16) -> np.ndarray:
        """For each value, how many edges are at or below it, or `missing` for NaN."""
        codes = np.empty(len(values), kind)
        _search(read_only(values), self.edges, self.passed, self.origin, self.scale, self.stride, missing, codes)
        return codes


@inlined
def _cell(value: float, origin: float, scale: float) -> np.uint32:
    place = (value - origin) * scale
    return np.uint32(min(place, _CELLS) if place > 0 else 0.0)


@kernel
def _grid(edges: np.ndarray, origin: float, scale: float) -> tuple[np.ndarray, int]:
    """How many edges lie before each cell, and the most in any one."""
    passed, most = np.zeros(_CELLS + 2, np.uint32), 0
    for edge in edges:
        passed[_cell(edge, origin, scale) + 1] += 1
    for cell in range(1, len(passed)):
        most = max(most, passed[cell])
        passed[cell] += passed[cell - 1]
    return passed, most


@kernel
def _search(values: np.ndarray, edges: np.ndarray, passed: np.ndarray, origin: float, scale: float, stride: int,
            missing: int, codes: np.ndarray) -> None:  # fmt: skip
    """Branch-free binary search, a step at a time over many rows so that the steps overlap."""
    found = np.empty(_CHUNK, np.uint32)
    for start in range(0, len(values), _CHUNK):
        part, out = values[start : start + _CHUNK], codes[start : start + _CHUNK]
        for i in range(len(part)):
            found[i] = _cell(part[i], origin, scale)
        for i in range(len(part)):
            found[i] = passed[found[i]]
        step = np.uint64(stride)
        while step:
            back = step - np.uint64(1)
            for i in range(len(part)):
                found[i] += step * np.uint64(part[i] >= edges[found[i] + back])
            step >>= np.uint64(1)
        for i in range(len(part)):
            out[i] = found[i] if part[i] == part[i] else np.uint32(missing)
