"""A smooth term whose feature another term nearly determines, as an item does its price.

In turn, such terms only creep: each keeps explaining what the other has just let go. So their sums are taken
on the cells that they share, and the smooth term is solved with the other one integrated out.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import kernels
from ..engine.cells import Cells
from ..engine.linalg import times, totals_by
from ..engine.rows import Block, Rows
from .cross import Cross
from .solver import Round, TermFit

_PROBED_ROWS, _PROBED_TERMS, _LEAST_CELLS = 30_000, 6, 6
_DETERMINED = 0.7  # of the variance of the feature's bin number
_MOST_SHARED_CELLS = 1_000_000


@dataclass(eq=False)
class Coupled:
    """Two terms that are updated as one."""

    free: TermFit
    smooth: TermFit
    cells: Cells

    def __post_init__(self) -> None:
        *codes, self.bin_of = self.cells.codes()
        self.design, self.cell_of = self.free.design, self.free.cells.number(codes).astype(np.uint32)
        # The shared cells come sorted by the free term's, so they are the entries of a sparse table as they stand.
        self._starts = np.searchsorted(self.cell_of, np.arange(self.free.cells.size + 1, dtype=np.uint32))

    def secant(self, g: np.ndarray, h: np.ndarray) -> np.ndarray:
        return self.free.secant(self._by_cell(g), self._by_cell(h)).take(self.cell_of)

    def _by_cell(self, sums: np.ndarray) -> np.ndarray:
        return totals_by(self.cell_of, sums, self.free.cells.size)

    def _by_bin(self, sums: np.ndarray) -> np.ndarray:
        return totals_by(self.bin_of, sums, self.smooth.cells.size)

    def update(self, g: np.ndarray, h: np.ndarray, now: Round) -> np.ndarray:
        free, smooth = self.free, self.smooth
        self._cross = Cross(self.cell_of, self.bin_of, self._starts, h, smooth.cells.size)
        step = free.update(self._by_cell(g), self._by_cell(h), now)
        smooth.beside = self
        own = smooth.update(self._by_bin(g) + self._cross.times_lines(step), self._by_bin(h), now)
        smooth.beside = None
        before = free.weights
        free.set_coefficients(free.coefficients - self._absorbed(own))
        return (step + free.weights - before).take(self.cell_of, axis=0) + own.take(self.bin_of, axis=0)

    def _absorbed(self, curves: np.ndarray) -> np.ndarray:
        """How far the free term's live cells would give way to these weights of the smooth term."""
        return times(self.free.posterior[0], self._cross.times_columns(curves)[self.free.live])

    def relieved(self, curves: np.ndarray) -> np.ndarray:
        """By how much that lessens the gradient that they cause."""
        given = np.zeros(self.free.weights.shape)
        given[self.free.live] = self._absorbed(curves)
        return self._cross.times_lines(given)

    def explained(self, functions: np.ndarray) -> np.ndarray:
        """By how much it lessens the precision of the coefficients of these functions."""
        return self._cross.sandwich(self.free.live, self.free.posterior[0], functions)


def couple(rows: Rows, roots: Sequence[TermFit]) -> list[TermFit | Coupled]:
    """The roots, with each smooth term that another nearly determines joined to that one."""
    free = [term for term in roots if term.absorbs and not term.constrained and term.prior is not None]
    free = sorted((term for term in free if len(term.live) >= _LEAST_CELLS), key=lambda term: -len(term.live))
    taken = {term.cells.key for term in roots}
    pairs = [
        (one, other)
        for other in roots
        if len(other.cells.bins) == len(other.axes) == 1
        for one in free[:_PROBED_TERMS]
        if one.design.key == other.design.key and other.cells.name not in one.cells.features
        if _shared(one, other).key not in taken  # numbering those cells afresh would garble that term's
    ]
    if unknown := [(one, other) for one, other in pairs if one not in other.partners]:
        layouts = [
            (one.cells.key, one.cells.size, other.cells.key, other.cells.bins[0].n_regular) for one, other in unknown
        ]
        moments = rows.sum(_moments, layouts, -(-rows.n_rows // _PROBED_ROWS))
        for (one, other), sums in zip(unknown, moments, strict=True):
            other.partners[one] = _determined(*sums), None
    joined: dict[TermFit, list[Coupled]] = {}
    for smooth in dict.fromkeys(other for _, other in pairs):
        one = max((one for one, other in pairs if other is smooth), key=lambda one: smooth.partners[one][0])
        share, cells = smooth.partners[one]
        if share > _DETERMINED:
            cells = cells or _shared(one, smooth).discover(rows)
            smooth.partners[one] = share, cells
            if cells.size <= _MOST_SHARED_CELLS:
                joined.setdefault(one, []).append(Coupled(one, smooth, cells))
                joined[smooth] = []
    return [unit for term in roots for unit in joined.get(term, [term])]  # type: ignore[list-item]


def _shared(free: TermFit, smooth: TermFit) -> Cells:
    return Cells((*free.cells.bins, *smooth.cells.bins))


def _moments(block: Block, layouts: Sequence[tuple[Hashable, int, Hashable, int]], stride: int) -> list[tuple]:
    """On every few rows with a regular bin: each cell's sum of the bin numbers and weight, and their squares' sum."""
    weight, results = (
        np.ones(len(range(0, block.size, stride))) if block.weight is None else np.abs(block.weight[::stride]),
        [],
    )
    for cells, size, bins, n_regular in layouts:
        number, out = block.codes[bins][::stride].astype(float), np.zeros((size, 2))
        counted = weight * (number < n_regular)
        kernels.cell_sums(counted * number, counted, block.codes[cells][::stride].copy(), np.empty((0, 0)), (0,), out)
        results.append((out, counted @ number**2))
    return results


def _determined(sums: np.ndarray, squares: float) -> float:
    """The adjusted R² of the bin number on the cells."""
    total, weight = sums[sums[:, 1] > 0].T
    spare, spread = weight.sum() - len(weight), squares - total.sum() ** 2 / (weight.sum() + 1e-300)
    if spare < 30 or spread <= 0:
        return 0.0
    return float(np.float32(1 - (squares - total @ (total / weight)) / spare / (spread / weight.sum())))
