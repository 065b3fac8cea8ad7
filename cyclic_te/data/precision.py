"""Refusing columns that float64 cannot fit on: too large, too small, or too far from zero for their spread."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .. import limits
from .convert import EXACT_INTEGERS, Values, as_values
from .sketch import NumberSketch
from .time import read_times

_LEAST_STEPS = 1e5  # floats across a column's range, below which rounding shows in its bins


def require_moderate(lowest: float, highest: float, name: Hashable) -> None:
    size, limit = max(-lowest, highest), limits.MAX_MAGNITUDE
    if size > limit or 0 < size < 1 / limit:
        raise ValueError(
            f"{name!r} holds {lowest if -lowest > highest else highest:g} as its value of largest size, and sums of "
            f"squares overflow or vanish unless that is between {1 / limit:g} and {limit:g}. Rescale it, or drop the "
            "rows where such a value stands for a missing one."
        )


def require_resolved(column: Values, sketch: NumberSketch, name: Hashable) -> None:
    """Large integers and nanosecond times can differ by less than the floats that hold them."""
    if not len(sketch.low):
        return
    low, high = float(sketch.low[0]), float(sketch.high[-1])
    size = max(-low, high)
    if not high - low < _LEAST_STEPS * size * np.finfo(np.float64).eps:
        return
    is_exact = column.dtype.kind in "iu" or (column.dtype == object and infer_dtype(column) == "integer")
    if column.dtype.kind == "M" or (is_exact and size >= EXACT_INTEGERS):
        exact = pd.Series(column).dropna().unique()
        rounded = read_times(as_values(exact), name)[0]
        if len(np.unique(rounded)) < len(exact):
            raise ValueError(
                f"Column {name!r} holds values that are too close together for their size, and some would round to "
                "one number. Subtract its smallest value, or list it in `categorical` if it is an id."
            )
