"""The target and the sample weights: one value for each row of a table."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from .columns import factorize, read_numbers, spelled
from .convert import Values, as_values, lossless, plain_array
from .levels import LevelIndex
from .table import Table, is_frame


def read_vector(values: Any, table: Table, name: str) -> Values:
    if isinstance(values, str):
        raise ValueError(f"{name} must hold a value for each row, not the name {values!r}. Pass the column itself.")
    labels = getattr(values, "index", None)
    if is_frame(values) and len((frame := Table(values)).names) == 1:
        vector = frame.column(frame.names[0])
    elif len(getattr(values, "shape", "1")) == 1:
        vector = as_values(values)
    else:
        vector = plain_array(values) if isinstance(values, np.ndarray) else lossless(np.asarray(values), values)
    if vector.ndim != 1:
        if name != "y":
            raise ValueError(f"{name} must be one-dimensional, but its shape is {vector.shape}.")
        vector = column_or_1d(vector, warn=True)
    if len(vector) != table.n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {table.n_rows:,} rows but {name} has {len(vector):,}."
        )
    if isinstance(labels, pd.Index) and table.index is not None and _is_reordering(labels, table.index):
        raise ValueError(
            f"X and {name} have the same index labels in different orders, and rows are paired by position. "
            f"Pass {name}.loc[X.index] to pair them by label, or {name}.to_numpy() to keep this order."
        )
    return vector


def _is_reordering(labels: pd.Index, index: pd.Index) -> bool:
    # A plain 0, 1, 2, ... says nothing of which row is which.
    if labels.equals(index) or any(one.equals(pd.RangeIndex(len(one))) for one in (labels, index)):
        return False
    return labels.nlevels == index.nlevels and labels.is_unique and bool(labels.isin(index).all())


def finite_numbers(values: Values, name: Hashable) -> np.ndarray:
    numbers = read_numbers(values, name)
    _require_none_missing(~np.isfinite(numbers), name)
    return numbers


def read_amounts(y: Values) -> np.ndarray:
    """A regressor's target. Integers need no check, and no copy."""
    return y if isinstance(y, np.ndarray) and y.dtype.kind in "iu" else finite_numbers(y, "y")


def _require_none_missing(missing: np.ndarray, name: Hashable) -> None:
    if missing.any():
        raise ValueError(
            f"{name!r} has {np.count_nonzero(missing):,} missing (NaN) or infinite values. Fill them in or drop those "
            "rows."
        )


def distinct_labels(y: Values) -> np.ndarray:
    """The labels that occur, as the user wrote them: `predict` gives them back."""
    is_float = y.dtype.kind == "f"
    _require_none_missing(~np.isfinite(y) if is_float else np.asarray(pd.isna(y)), "y")
    if isinstance(y, np.ndarray) and y.dtype != object:
        ends = np.array([y.min(), y.max()]) if len(y) and y.dtype.kind in "biuf" else y[:0]
        return np.unique(ends if len(ends) and ((y == ends[0]) | (y == ends[1])).all() else y)
    try:
        return np.asarray(pd.unique(y))
    except TypeError:
        raise ValueError("Unknown label type: y holds lists or other containers. Give each row one label.") from None


def two_classes(labels: np.ndarray) -> np.ndarray:
    """The distinct labels, sorted as scikit-learn's metrics sort them."""
    if len(labels) == 1:
        raise ValueError(f"y holds only one class, {labels.tolist()[0]!r}. A classifier needs rows of two classes.")
    if labels.dtype.kind == "f" and len(labels) > 2 and (labels != np.rint(labels)).any():
        raise ValueError("Unknown label type: y is continuous. Use a regressor, or give two classes.")
    if len(labels) > 2:
        raise ValueError(
            f"Only binary classification is supported, but y holds {len(labels):,} classes, such as "
            f"{labels[:3].tolist()}. Merge them into two."
        )
    try:
        return np.sort(np.array(labels.tolist()) if _are_plain_numbers(labels) else labels)
    except TypeError:
        raise ValueError(f"y mixes labels of different types: {labels.tolist()}. Give them all one type.") from None


def _are_plain_numbers(labels: np.ndarray) -> bool:
    """scikit-learn's metrics refuse numbers that are held as objects."""
    return labels.dtype == object and all(isinstance(label, int | float | np.number | np.bool_) for label in labels)


def encode_labels(y: Values, classes: np.ndarray) -> np.ndarray:
    """Whether each row has the second class."""
    if isinstance(y, np.ndarray) and y.dtype == classes.dtype and y.dtype.kind in "biuf":
        positive = y == classes[1]
        if (positive | (y == classes[0])).all():
            return positive
    positions, distinct = factorize(y, "y")
    _require_none_missing(positions < 0, "y")
    labels = LevelIndex(spelled(classes, "y")).find(distinct)[positions]
    if (labels < 0).any():
        stray = distinct[positions[labels < 0][:1]].tolist()[0]
        raise ValueError(f"y holds {stray!r}, but the classes are {classes.tolist()}. Correct or drop those rows.")
    return labels.astype(bool)
