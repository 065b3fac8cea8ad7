"""From any library's column to a NumPy or pandas array, with nothing rounded and no missing value lost."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

Values = Any  # a one-dimensional NumPy array or pandas extension array

EXACT_INTEGERS = 2**53  # float64 holds every whole number below this

_POLARS_ONLY = ("Object", "Int128", "UInt128")  # Arrow would get pointers for the first, and lacks the others


def as_values(column: Any) -> Values:
    """A series, Arrow array or sequence as a NumPy or pandas array, without copying where possible."""
    if isinstance(column, pd.Series | pd.Index):
        column = column.values if isinstance(column.dtype, np.dtype) else column.array
    if isinstance(column, np.ndarray):
        return plain_array(column)
    if isinstance(column, pd.api.extensions.ExtensionArray):
        return _from_extension(column)
    if hasattr(column, "to_arrow"):
        if type(column.dtype).__name__ in _POLARS_ONLY:
            return np.fromiter(column.to_list(), object, len(column))
        column = column.to_arrow()
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return _from_arrow(column)
    return lossless(np.asarray(column), column)


def plain_array(array: np.ndarray) -> np.ndarray:
    """An array of any shape without a mask, a subclass, or a dtype that pandas cannot hash."""
    if isinstance(array, np.ma.MaskedArray):
        mask, data = np.ma.getmaskarray(array), np.asarray(array.data)
        if mask.any():
            hole = data.dtype.type("NaT") if data.dtype.kind in "mM" else np.nan
            data = np.where(mask, hole, data if data.dtype.kind in "fmM" else data.astype(object))
        array = data
    if array.dtype.kind == "T":
        return array.astype(object)
    return np.asarray(array) if array.dtype.isnative else np.asarray(array, array.dtype.newbyteorder("="))


def lossless(array: np.ndarray, source: Any) -> np.ndarray:
    """`array`, unless making it from the list `source` turned numbers into text or rounded large ids."""
    rounded = array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any()
    return np.array(source, dtype=object) if array.dtype.kind in "US" or rounded else array


def _from_extension(column: Values) -> Values:
    if isinstance(column.dtype, pd.ArrowDtype):
        return _from_arrow(pa.array(column))
    if isinstance(column.dtype, pd.SparseDtype):
        return np.asarray(column)
    if isinstance(column, pd.arrays.FloatingArray):  # it can hold both NaN and NA
        return column.to_numpy(column.dtype.numpy_dtype, na_value=np.nan)
    return column


def _from_arrow(column: Any) -> Values:
    kind = column.type
    if pa.types.is_floating(kind):
        return column.to_numpy(zero_copy_only=False)
    if pa.types.is_dictionary(kind):
        return _categorical(column)
    # NumPy would round large ids to hold a missing value, and make an object of each text.
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or (pa.types.is_integer(kind) and column.null_count):
        return pd.arrays.ArrowExtensionArray(column)
    if isinstance(kind, pa.BaseExtensionType) or (pa.types.is_timestamp(kind) and kind.tz):
        return as_values(column.to_pandas())  # the stored numbers alone would lose the period or the zone
    return column.to_numpy(zero_copy_only=False)


def _categorical(column: Any) -> pd.Categorical:
    """Each chunk may have a dictionary of its own, and Arrow allows nulls and repeats in one."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    dictionaries = [chunk.dictionary for chunk in chunks] or [pa.array([], column.type.value_type)]
    listed = _from_arrow(dictionaries[0] if len(dictionaries) == 1 else pa.chunked_array(dictionaries))
    positions, distinct = pd.factorize(listed.astype(np.float32) if listed.dtype == np.float16 else listed)
    positions, codes, start = np.append(positions, -1).astype(np.int32), [np.empty(0, np.int32)], 0
    for chunk in chunks:
        own = np.append(positions[start : start + len(chunk.dictionary)], np.int32(-1))
        indices = chunk.indices.cast(pa.int64()).fill_null(-1) if chunk.indices.null_count else chunk.indices
        codes.append(own[indices.to_numpy()])
        start += len(chunk.dictionary)
    dtype = pd.CategoricalDtype(pd.Index(distinct, dtype=distinct.dtype), column.type.ordered)
    return pd.Categorical.from_codes(np.concatenate(codes), dtype=dtype, validate=False)
