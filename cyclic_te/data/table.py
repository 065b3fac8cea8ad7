"""One view of pandas, Polars, PyArrow and NumPy input: named columns, read one at a time."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse
from sklearn.utils import check_array

from .columns import factorize
from .convert import Values, as_values, lossless, plain_array


class Table:
    """The columns of a frame by name, or those of an array by position. Never writes to them."""

    def __init__(self, data: Any) -> None:
        data = _as_named(data)
        self.index: pd.Index | None = data.index if isinstance(data, pd.DataFrame) else None
        self.is_array = not is_frame(data)
        labels, self.n_rows, self._read = _opened(_array(data) if self.is_array else data)
        self._values: dict[Hashable, Values] = {}
        self._factorized: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}
        self._kept: np.ndarray | None = None
        self.has_names = any(isinstance(label, str) for label in labels)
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

    def require(self, name: Hashable, role: str = "column") -> None:
        if name not in self._positions and self.index is not None and name in self.index.names:
            raise ValueError(f"The {role} {name!r} is in the frame's index. Make it a column with reset_index().")
        require_column(name, self._positions, role)

    def column(self, name: Hashable) -> Values:
        if name not in self._values:
            self.require(name)
            self._values[name] = as_values(self._read(self._positions[name]))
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
    elif names and all(isinstance(known, int) for known in names):
        hint = f"These columns have no names: give a position up to {len(list(names)) - 1}, or pass a frame."
    else:
        hint = "Its columns are " + ", ".join(map(repr, list(names)[:20] or [None])) + "."
    raise ValueError(f"The table has no {role} {name!r}. {hint}")


def as_pandas(data: Any) -> pd.DataFrame:
    """Any supported table as a pandas frame."""
    data = _as_named(data)
    if isinstance(data, pd.DataFrame):
        return data
    table = Table(data)
    # By way of our own columns: other conversions round the large ids of a column that has missing values.
    frame = pd.DataFrame({name: table.column(name) for name in table.names}, pd.RangeIndex(table.n_rows))
    return frame.infer_objects() if table.is_array else frame


def is_frame(data: Any) -> bool:
    if isinstance(data, np.ndarray | list):
        return False
    if isinstance(data, pd.DataFrame | pa.Table | pa.RecordBatch):
        return True
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("This frame is lazy. Collect it first, for example with .collect().")
    return isinstance(frame, nw.DataFrame)


def _as_named(data: Any) -> Any:
    """A frame for a dict of columns, a list of dicts or a structured array."""
    if isinstance(data, np.ndarray):
        if data.dtype.names is None:
            return data
        data = {name: data[name] for name in data.dtype.names}
    elif isinstance(data, list) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    if not isinstance(data, dict) or issparse(data):  # one sparse format is a dict
        return data
    if not all(hasattr(column, "__len__") and not isinstance(column, str) for column in data.values()):
        raise ValueError("A dict must hold a column of values for each name. For a single row, pass [row].")
    if any(isinstance(column, pd.Series | dict) for column in data.values()):
        return pd.DataFrame(data)
    columns = {name: as_values(column) for name, column in data.items()}
    if len({len(values) for values in columns.values()}) > 1:
        lengths = {name: len(values) for name, values in columns.items()}
        raise ValueError(f"The columns differ in length: {lengths}. Give each a value for every row.")
    return pd.DataFrame(columns, copy=False)


def _opened(data: Any) -> tuple[list[Any], int, Callable[[int], Any]]:
    """The column labels, the number of rows, and a function from a position to its column."""
    if isinstance(data, np.ndarray):
        return list(range(data.shape[1])), len(data), lambda position: data[:, position]
    if isinstance(data, pd.DataFrame):
        labels = data.columns.tolist()
        if len(data) < 100 and all(kind == np.float64 for kind in data.dtypes.to_numpy()):
            return labels, *_opened(data.to_numpy())[1:]  # a few rows are read sooner than each column's Series is made
        by_label = all(isinstance(label, str) for label in labels)  # several times faster
        return labels, len(data), lambda position: data[labels[position]] if by_label else data.iloc[:, position]
    if isinstance(data, pa.Table | pa.RecordBatch):
        return data.column_names, data.num_rows, data.column
    frame = nw.from_native(data, eager_only=True)
    if not frame.implementation.is_polars():
        return _opened(frame.to_arrow())
    native = frame.to_native()
    return native.columns, len(native), native.to_series


def _array(data: Any) -> np.ndarray:
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind != "c" and data.shape[1]:
        return plain_array(data)
    return lossless(check_array(data, dtype=None, ensure_all_finite=False, input_name="X"), data)
