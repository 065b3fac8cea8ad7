"""One view of pandas, Polars, PyArrow and NumPy input: named columns, read one at a time."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_array

from .columns import Values, as_values, factorize


class Table:
    """The columns of a frame by name, or those of an array by position. Never writes to them."""

    def __init__(self, data: Any) -> None:
        self.index: pd.Index | None = None
        if isinstance(data, pd.DataFrame):
            self.index, labels = data.index, data.columns.tolist()
        elif (frame := _other_frame(data)) is not None:
            data = frame.to_arrow()
            labels = data.column_names
        else:
            data = _array(data)
            labels = list(range(data.shape[1]))
        self._data = data
        self._values: dict[Hashable, Values] = {}
        self._factorized: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}
        self._kept: np.ndarray | None = None
        self.has_names = any(isinstance(label, str) for label in labels)
        self.is_array = isinstance(data, np.ndarray)
        self.n_rows: int = data.shape[0]
        self._labels = labels
        self.rename(labels)

    def rename(self, names: Sequence[Hashable]) -> None:
        self.names = list(names)
        self._positions = {name: position for position, name in enumerate(names)}
        if len(self._positions) < len(self.names):
            repeated = [name for name, count in Counter(names).items() if count > 1]
            raise ValueError(f"The column name {repeated[0]!r} occurs more than once. Rename or drop one of them.")

    def keep(self, rows: np.ndarray) -> None:
        """Read only these row positions from now on."""
        self._kept, self.n_rows = rows, len(rows)
        self._values.clear()
        self._factorized.clear()

    def column(self, name: Hashable) -> Values:
        if name not in self._values:
            require_column(name, self._positions)
            position = self._positions[name]
            if self.is_array:
                values = self._data[:, position]
            elif self.index is not None:
                values = as_values(self._data[self._labels[position]])
            else:
                values = as_values(self._data.column(position))
            self._values[name] = values
        return self._values[name] if self._kept is None else self._values[name][self._kept]

    def factorized(self, name: Hashable, last_use: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """`factorize` of a column, done once for the survey and the encoding."""
        if name not in self._factorized:
            self._factorized[name] = factorize(self.column(name), name)
        return self._factorized.pop(name) if last_use else self._factorized[name]


def require_column(name: Hashable, names: Iterable[Hashable], role: str = "column") -> None:
    if name in names:
        return
    spellings = {str(known).lower(): known for known in names}
    nearest = get_close_matches(str(name).lower(), spellings, n=1)
    if nearest:
        hint = f"Did you mean {spellings[nearest[0]]!r}?"
    elif all(isinstance(known, int) for known in names):
        hint = "These columns have no names: give a position, or pass a frame."
    else:
        hint = "Its columns are " + ", ".join(map(repr, list(names)[:20])) + "."
    raise ValueError(f"The table has no {role} {name!r}. {hint}")


def as_pandas(data: Any) -> pd.DataFrame:
    """Any supported table as a pandas frame."""
    if isinstance(data, pd.DataFrame):
        return data
    frame = _other_frame(data)
    return pd.DataFrame(_array(data)).infer_objects() if frame is None else frame.to_pandas()


def _other_frame(data: Any) -> nw.DataFrame[Any] | None:
    if isinstance(data, np.ndarray):
        return None
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("This frame is lazy. Collect it first, for example with .collect().")
    return frame if isinstance(frame, nw.DataFrame) else None


def _array(data: Any) -> np.ndarray:
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind != "c" and data.size:
        return np.asarray(data)
    array = check_array(data, dtype=None, ensure_all_finite=False, input_name="X")
    # NumPy turns the numbers of a mixed list into text.
    return np.array(data, dtype=object) if array.dtype.kind == "U" else array
