"""A basis list bound to the training data: standardised columns to fit on, and the way back to the user's units."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from .. import limits
from ..basis import Basis, Column, Trend
from ..data.sketch import NumberSketch
from ..data.time import TimeAxis
from .rows import Block


@dataclass
class TimePart:
    """A block of time functions: centred, uncorrelated and of total variance 1 over the training times.

    `mixing` only turns and scales them, so a prior that treats the functions alike is unchanged.
    """

    function: Basis
    origin: float
    centre: np.ndarray
    mixing: np.ndarray

    @classmethod
    def of(cls, function: Basis, axis: TimeAxis, times: NumberSketch) -> TimePart:
        function = function.fitted(axis)
        size = _evaluate(function, np.array([axis.start - axis.origin])).size
        limits.require_at_most(size, limits.MAX_BASIS_SIZE, "The basis size", "Use fewer functions.")
        values, share = _evaluate(function, times.mean - axis.origin), times.weight / times.weight.sum()
        centre = share @ values
        variances, directions = np.linalg.eigh(((values - centre).T * share) @ (values - centre))
        scale = np.sqrt(np.abs(variances).sum())
        return cls(
            function,
            axis.origin,
            centre,
            directions[:, ::-1] / (scale if scale > 1e-11 * np.abs(values).max() else 1.0),
        )

    def values(self, time: np.ndarray) -> np.ndarray:
        centred = _evaluate(self.function, time - self.origin) - self.centre
        return centred * self.mixing if len(self.centre) == 1 else np.einsum("ij,jk->ik", centred, self.mixing)


@dataclass
class DataPart:
    """A standardised data column."""

    name: Hashable
    centre: float
    scale: float
    drift: bool
    sign: int | None


def _evaluate(function: Basis, t: np.ndarray) -> np.ndarray:
    values = np.asarray(function.evaluate(t), dtype=np.float64)
    if values.shape[:1] != t.shape or not np.isfinite(values).all():
        raise ValueError(f"The basis {function!r} must give one row of finite numbers for each time.")
    return values[:, None] if values.ndim == 1 else values


@dataclass(eq=False)
class Design:
    """Columns, in order: the constant, the time functions, then each data column and its products with time."""

    time: list[TimePart] = field(default_factory=list)
    data: list[DataPart] = field(default_factory=list)

    @classmethod
    def bind(
        cls,
        basis: Sequence[Any],
        axis: TimeAxis | None,
        times: NumberSketch | None,
        columns: Mapping[Hashable, NumberSketch],
    ) -> Design:
        functions = [part for part in basis if isinstance(part, Basis)]
        data = [part for part in basis if isinstance(part, Column)]
        if not functions and any(column.drift for column in data):
            functions = [Trend()]
        if functions and (axis is None or times is None):
            raise ValueError(f"The basis {functions[0]!r} is a function of time. Name the time column with time=.")
        design = cls()
        if axis and times and axis.span > 0:
            design.time = [TimePart.of(function, axis, times) for function in functions]
        for column in data:
            centre, scale = columns[column.name].moments()
            scale = scale if scale > 1e-11 * abs(centre) else 1.0
            design.data.append(DataPart(column.name, centre, scale, column.drift, column.sign))
        limits.require_at_most(design.size, limits.MAX_BASIS_SIZE, "The basis size", "Use fewer knots or harmonics.")
        if len(set(design.names)) < design.size:
            raise ValueError(f"The basis gives two functions the same name: {design.names}. List each one once.")
        return design

    @cached_property
    def _layout(self) -> list[tuple[str, str, int, int]]:
        """For each column: its name, its block's name, its data column (or -1) and its place among time functions."""
        clock = [("level", "level")]
        for part in self.time:
            names = part.function.names(len(part.centre))
            clock += [(name, names[0]) for name in names]
        layout = [(name, block, -1, i) for i, (name, block) in enumerate(clock)]
        for j, column in enumerate(self.data):
            layout.append((str(column.name), str(column.name), j, 0))
            if column.drift:
                products = enumerate(clock[1:], start=1)
                layout += [
                    (f"{column.name} × {name}", f"{column.name} × {block}", j, i) for i, (name, block) in products
                ]
        return layout

    @cached_property
    def names(self) -> list[str]:
        return [name for name, *_ in self._layout]

    @cached_property
    def blocks(self) -> list[str]:
        """For each column, the block whose prior variance it shares."""
        return [block for _, block, *_ in self._layout]

    @cached_property
    def size(self) -> int:
        return len(self._layout)

    @cached_property
    def key(self) -> Hashable:
        return "basis", *self.names, *(part.centre.tobytes() for part in self.time)

    def slope_columns(self, position: int) -> list[int]:
        """The columns that hold data column `position`; -1 gives the constant and the time functions."""
        return [i for i, (_, _, data, _) in enumerate(self._layout) if data == position]

    def clock(self, time: np.ndarray) -> np.ndarray:
        """The constant and the time functions."""
        return np.hstack([np.ones((len(time), 1)), *(part.values(time) for part in self.time)])

    def values(self, block: Block) -> np.ndarray:
        """All columns but the constant, for a block's rows."""
        if self.key not in block.work:
            clock = [part.values(block.time) for part in self.time]
            parts = [np.empty((block.size, 0)), *clock]
            for column in self.data:
                standard = (block.columns[column.name][:, None] - column.centre) / column.scale
                parts += [standard, *(standard * values for values in clock if column.drift)]
            block.work[self.key] = np.ascontiguousarray(np.hstack(parts))  # kernels address it flat
        return block.work[self.key]

    @cached_property
    def to_user(self) -> np.ndarray:
        """The matrix M for which `M @ weights` multiplies the unstandardised functions."""
        centres = np.concatenate([[0.0], *(part.centre for part in self.time)])
        clock = block_diag(1.0, *(part.mixing for part in self.time))
        clock[0] -= centres @ clock
        matrix = np.zeros((self.size, self.size))
        matrix[: len(clock), : len(clock)] = clock
        for position, column in enumerate(self.data):
            own = self.slope_columns(position)
            used = clock[: len(own), : len(own)] / column.scale
            matrix[np.ix_(own, own)] = used
            matrix[: len(own), own] = -column.centre * used
        return matrix
