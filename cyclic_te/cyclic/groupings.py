"""Which of a factor model's terms may drift, and by which cells."""

import numpy as np

from ..data.bins import NumericBins
from ..drift.track import Grouping
from ..engine.cells import Cells

_DRIFT_BINS = 8


def drifting_cells(cells: Cells) -> Cells | None:
    """A numeric feature drifts by coarse bins. An interaction that is smoothed does not drift."""
    if len(cells.bins) == 1 and isinstance(fine := cells.bins[0], NumericBins):
        return Cells((fine.coarsened(_DRIFT_BINS),))
    return cells if len(cells.bins) == 1 or (cells.bins and not cells.dense) else None


def grouping_of(cells: Cells, coarse: Cells) -> Grouping:
    fine, merged = cells.bins[0], coarse.bins[0]
    if fine is merged or not isinstance(fine, NumericBins) or not isinstance(merged, NumericBins):
        return Grouping(cells.name, cells.key, cells.size)
    blend = np.zeros((fine.size, merged.size))
    blend[fine.n_regular :, merged.n_regular :] = np.eye(fine.size - fine.n_regular)
    # Straight lines between the coarse bins' centres, and a little way past the outer ones.
    left = np.clip(np.searchsorted(merged.centres, fine.centres) - 1, 0, merged.n_regular - 2)
    share = np.clip((fine.centres - merged.centres[left]) / np.diff(merged.centres)[left], -1, 2)
    regular = np.arange(fine.n_regular)
    blend[regular, left], blend[regular, left + 1] = 1 - share, share
    return Grouping(cells.name, cells.key, coarse.size, fine.codes_in(merged), blend)
