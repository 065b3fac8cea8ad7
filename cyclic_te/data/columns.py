"""What a column holds, and its values as numbers or as categories."""

import datetime as dt
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

Values = Any  # a one-dimensional NumPy array or pandas extension array
Kind = Literal["number", "category", "date", "empty"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "integer-na", "decimal"), "number"),
    **dict.fromkeys(("timedelta", "timedelta64"), "number"),
    **dict.fromkeys(("string", "bytes", "boolean", "categorical", "interval", "time"), "category"),
    **dict.fromkeys(("datetime", "datetime64", "date", "period"), "date"),
    "empty": "empty",
}


def as_values(column: Any) -> Values:
    """A series, Arrow array or sequence as a NumPy or pandas array, without copying where possible."""
    if isinstance(column, pd.Series | pd.Index):
        if isinstance(column.dtype, np.dtype):
            return column.values
        column = column.array
        if not isinstance(column, pd.arrays.ArrowExtensionArray) or (column.dtype.kind in "OU" and _is_text(column)):
            return column
        column = pa.array(column)
    elif hasattr(column, "to_arrow"):
        column = column.to_arrow()
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return _from_arrow(column)
    if isinstance(column, np.ndarray | pd.api.extensions.ExtensionArray):
        return column
    array = np.asarray(column)
    return np.array(column, dtype=object) if array.dtype.kind == "U" else array


def _is_text(column: Values) -> bool:
    return column.dtype.type is str


def _from_arrow(column: Any) -> Values:
    kind = column.type
    if pa.types.is_dictionary(kind):
        plain = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
        return column.cast(pa.dictionary(pa.int32(), plain, kind.ordered)).to_pandas().array
    if pa.types.is_string_view(kind):
        column, kind = column.cast(pa.large_string()), pa.large_string()
    # NumPy would round large ids to hold a missing value, and make an object of each text.
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or (pa.types.is_integer(kind) and column.null_count):
        return pd.arrays.ArrowExtensionArray(column)
    if pa.types.is_timestamp(kind) and kind.tz:
        return column.to_pandas().array
    return column.to_numpy(zero_copy_only=False)


def kind_of(values: Values, name: Hashable) -> Kind:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category"
    letter = values.dtype.kind
    if letter in "iufm":
        return "number"
    if letter in "bUS":
        return "category"
    if letter == "c":
        raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
    if letter == "M" or isinstance(values.dtype, pd.PeriodDtype):
        return "date"
    inferred = infer_dtype(values, skipna=True)
    if inferred not in _KINDS:
        present = np.asarray(values, dtype=object)[~pd.isna(values)]
        inferred = infer_dtype(present)
        if inferred not in _KINDS:
            return _kind_of_mixture(present, name)
    return _KINDS[inferred]


def _kind_of_mixture(present: np.ndarray, name: Hashable) -> Kind:
    for value in present:
        if not isinstance(value, str | Real | Decimal | np.bool_ | dt.date):
            raise TypeError(
                f"Column {name!r} holds a {type(value).__name__}, but each argument must be a string, a date or a "
                "number. Convert or drop the column."
            )
    others = [value for value in present if not isinstance(value, Real | Decimal | np.bool_)]
    if len(others) == len(present):
        return "category"
    if others:
        raise ValueError(
            f"Column {name!r} mixes numbers with other values, such as {others[0]!r}. Replace those with missing "
            "values, or list the column in `categorical`."
        )
    return "number"


def read_numbers(values: Values, name: Hashable) -> np.ndarray:
    """Contiguous float64, with NaN where a value is missing. Durations count in days."""
    letter = values.dtype.kind
    if isinstance(values.dtype, pd.CategoricalDtype):
        return np.append(read_numbers(as_values(values.categories), name), np.nan)[values.codes]
    if letter in "iufb":
        if isinstance(values, np.ndarray):
            return np.ascontiguousarray(values, dtype=np.float64)
        return values.to_numpy(dtype=np.float64, na_value=np.nan)
    if letter == "m" or infer_dtype(values, skipna=True).startswith("timedelta"):
        return np.asarray(pd.to_timedelta(values) / pd.Timedelta(days=1))
    if letter in "cM":
        what = "Complex data not supported" if letter == "c" else "Dates are not numbers"
        raise ValueError(f"{what}: column {name!r} must hold real numbers.")
    objects = np.where(pd.isna(values), np.nan, np.asarray(values, dtype=object))
    try:
        return objects.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"Column {name!r} must hold numbers ({error}). Correct that value or replace it with a missing one."
        ) from None


def factorize(values: Values, name: Hashable) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the distinct values, -1 where missing, and those values.

    The values come in one spelling whatever the dtype: integers where all are whole, else floats,
    booleans, or text. Two of them may be equal, and some may have no rows.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.codes, _plain(as_values(values.categories))
    if isinstance(values, np.ndarray) and values.dtype.kind == "i" and len(values) > 1000:
        low, high = int(values.min()), int(values.max())
        if high - low < len(values) // 4:  # dense ids need no hash table
            return np.subtract(values, low, dtype=np.intp) if low else values, np.arange(low, high + 1)
    if isinstance(values, np.ndarray) and values.dtype == np.float16:
        values = values.astype(np.float32)
    try:
        positions, distinct = pd.factorize(values)
    except TypeError:
        raise TypeError(f"Column {name!r} holds lists or other containers. Convert or drop the column.") from None
    return positions, _plain(distinct)


def _plain(distinct: Values) -> np.ndarray:
    if distinct.dtype.kind == "M":
        stamps = pd.DatetimeIndex(distinct)
        distinct = (stamps if stamps.tz is None else stamps.tz_convert("UTC")).astype(object)
    array = np.asarray(distinct)
    if array.dtype.kind not in "iufb":
        inferred = infer_dtype(array)
        if inferred == "string":
            return array.astype(object, copy=False)
        if inferred not in ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"):
            return np.array([as_text(value) for value in array], dtype=object)
        array = np.array([float(value) if isinstance(value, Decimal) else value for value in array])
    if array.dtype == np.float32:
        array = array.astype(str).astype(np.float64)  # the float32 0.1 is the category 0.1
    if array.dtype.kind == "f" and np.all((array == np.rint(array)) & (np.abs(array) < 2.0**62)):
        return array.astype(np.int64)
    if array.dtype.kind in "iu" and array.max(initial=0) < 2**63:
        return array.astype(np.int64, copy=False)
    return array if array.dtype.kind in "fb" else np.array([as_text(value) for value in array], dtype=object)


def as_text(value: Any) -> str:
    """The one spelling of a value as a category."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dt.date | np.datetime64):
        return pd.Timestamp(value).isoformat().removesuffix("T00:00:00")
    return str(value)
