"""The row side of drift: residuals by cell and time, and moving the scores by what was found."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..engine import kernels, passes
from ..engine.curves import Curves
from ..engine.passes import Totals
from ..engine.rows import Block, Rows
from ..losses import Loss
from .timeline import PERIOD, SLICE, Timeline
from .track import Grouping

Held = Sequence[tuple[Hashable, Curves]]  # curves, and the codes that they are for
_MERGED = "drift", "merged"


def set_base(block: Block, held: Held) -> None:
    """Hold these curves fixed, with the offset, under whatever is fitted next."""
    block.work.pop("base", None)
    base = passes.base_score(block)
    for cells, curves in held:
        curves.add(block, cells, base)
    block.work["base"] = base
    block.work.pop("knots", None)


def _merge(block: Block, cells: Hashable, merge: np.ndarray) -> None:
    block.codes[_MERGED] = merge.take(block.codes[cells])


def _add_curves(block: Block, loss: Loss, cells: Hashable, curves: Curves) -> tuple:
    curves.add(block, cells, block.work["score"])
    del block.work["knots"]
    return passes.derive(block, loss, block.work["score"])


def _add_table(block: Block, loss: Loss, cells: Hashable, times: Hashable, table: np.ndarray) -> tuple:
    kernels.add_table(block.work["score"], passes.codes_of(block, cells), block.codes[times], table)
    return passes.derive(block, loss, block.work["score"])


def newton_steps(g: np.ndarray, h: np.ndarray) -> np.ndarray:
    return np.divide(-g, h, out=np.zeros(g.shape), where=h > 0)


class Residuals:
    """The rows at their current scores. The common level is read by slice, and other groupings by period."""

    def __init__(self, rows: Rows, timeline: Timeline) -> None:
        self.rows = rows
        self._merged: Grouping | None = None
        slices, periods = timeline.times(rows)
        self._clocks = [
            (key, np.flatnonzero(~np.isnan(time)), time) for key, time in ((PERIOD, periods), (SLICE, slices))
        ]

    def start(self, loss: Loss, totals: Totals) -> None:
        self.loss, self.totals = loss, totals

    @property
    def dispersion(self) -> float:
        return self.totals.dispersion(self.loss)

    def used(self, grouping: Grouping) -> np.ndarray:
        """The slices or periods that have rows."""
        return self._clocks[grouping.cells is None][1]

    def time(self, grouping: Grouping) -> np.ndarray:
        return self._clocks[grouping.cells is None][2][self.used(grouping)]

    def _groups(self, grouping: Grouping) -> Hashable:
        """The codes of its groups. To spare memory, the rows hold merged codes for one grouping at a time."""
        if grouping.merge is None:
            return grouping.cells
        if grouping is not self._merged:
            self.rows.run(_merge, grouping.cells, grouping.merge)
            self._merged = grouping
        return _MERGED

    def _sums(self, grouping: Grouping) -> tuple[np.ndarray, np.ndarray]:
        key, used, time = self._clocks[grouping.cells is None]
        sums = self.rows.sum(passes.cross_sums, self._groups(grouping), key, (grouping.size, len(time)))[:, used]
        return sums[:, :, 0], np.maximum(sums[:, :, 1], 0.0)

    def read(self, grouping: Grouping) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's link-scale residual at each time, and its precision."""
        g, h = self._sums(grouping)
        if self.loss.link == "identity":
            return newton_steps(g, h), h / self.dispersion
        dispersion, first = self.dispersion, np.zeros(g.shape)
        if grouping.cells is None:  # the level can be far off, so take a step and look again
            first = -g / (h + 2 * dispersion)
            first *= passes.limited(first)
            self.move(grouping, first)
            g, h = self._sums(grouping)
            self.move(grouping, -first)
        steps = newton_steps(g, h)
        return first + steps * passes.limited(steps / 3), h / dispersion

    def move(self, grouping: Grouping, steps: np.ndarray) -> None:
        """Add a table of the shape that `read` gives to the scores."""
        key, used, time = self._clocks[grouping.cells is None]
        table = np.zeros((grouping.size, len(time)))
        table[:, used] = steps
        self.totals = Totals(*self.rows.sum(_add_table, self.loss, self._groups(grouping), key, table))

    def add(self, curves: Curves) -> None:
        """Add a curve that all rows share to the scores."""
        self.totals = Totals(*self.rows.sum(_add_curves, self.loss, None, curves))
