"""What a column holds, and its values as numbers or as categories."""

import datetime as dt
from collections.abc import Hashable, Iterable
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any, Literal
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .convert import EXACT_INTEGERS, Values, as_values

Kind = Literal["number", "category", "date", "empty"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "integer-na", "decimal"), "number"),
    **dict.fromkeys(("timedelta", "timedelta64"), "number"),
    **dict.fromkeys(("string", "bytes", "boolean", "categorical", "interval", "time"), "category"),
    **dict.fromkeys(("datetime", "datetime64", "date", "period"), "date"),
    "empty": "empty",
}
_NUMBERS = Real | Decimal | np.bool_
_DATES = dt.date | np.datetime64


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
        if not isinstance(value, str | bytes | UUID | Enum | _NUMBERS | _DATES):
            raise TypeError(
                f"Column {name!r} holds a {type(value).__name__}, but each argument must be a string, a date or a "
                "number. Convert or drop the column."
            )
    for kind, members in (("number", _NUMBERS), ("date", _DATES)):
        others = [value for value in present if not isinstance(value, members)]
        if not others:
            return kind  # type: ignore[return-value]
        if len(others) < len(present):
            raise ValueError(
                f"Column {name!r} mixes {kind}s with other values, such as {others[0]!r}. Replace those with missing "
                "values, or list the column in `categorical`."
            )
    return "category"


def holds_durations(values: Values) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.categories.dtype.kind == "m"
    return values.dtype.kind == "m" or (values.dtype == object and infer_dtype(values).startswith("timedelta"))


def read_numbers(values: Values, name: Hashable) -> np.ndarray:
    """Contiguous float64, with NaN where a value is missing. Durations count in days."""
    letter = values.dtype.kind
    if letter in "iufb":
        if isinstance(values, np.ndarray):
            return np.ascontiguousarray(values, dtype=np.float64)
        return values.to_numpy(dtype=np.float64, na_value=np.nan)
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, categories = _used_categories(values)
        return np.append(read_numbers(categories, name), np.nan)[codes]
    missing = np.asarray(pd.isna(values))
    if missing.all():  # whatever dtype such a batch has come to have
        return np.full(len(values), np.nan)
    if holds_durations(values):
        return np.asarray(pd.to_timedelta(values) / pd.Timedelta(days=1))
    if letter in "cM" or infer_dtype(values) in ("datetime64", "complex"):
        what = "Dates are not numbers" if kind_of(values, name) == "date" else "Complex data not supported"
        raise ValueError(f"{what}: column {name!r} must hold real numbers. Convert it to the numbers that you mean.")
    try:
        return np.where(missing, np.nan, np.asarray(values, dtype=object)).astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(
            f"Column {name!r} must hold numbers ({error}). Correct that value or replace it with a missing one."
        ) from None


def _used_categories(values: pd.Categorical) -> tuple[np.ndarray, Values]:
    used = np.zeros(len(values.categories) + 1, bool)
    used[values.codes] = True
    kept = np.flatnonzero(used[:-1])
    codes = np.where(values.codes < 0, -1, np.searchsorted(kept, values.codes))
    return codes, as_values(values.categories)[kept]


def factorize(values: Values, name: Hashable, keep_unused: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the distinct values, -1 where missing, and those values as `spelled`.

    Two of them may be equal, and some may have no rows.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        whole = keep_unused or len(values) * 8 >= len(values.categories) or len(values.categories) < 32
        positions, distinct = (values.codes, as_values(values.categories)) if whole else _used_categories(values)
        return positions, spelled(distinct, name)
    if isinstance(values, np.ndarray) and values.dtype.kind == "i":
        if len(values) < 32:
            return np.arange(len(values)), values.astype(np.int64)
        low, high = int(values.min()), int(values.max())
        if len(values) > 1000 and high - low < len(values) // 4:  # dense ids need no hash table
            return np.subtract(values, low, dtype=np.intp) if low else values, low + np.arange(high - low + 1)
    if isinstance(values, np.ndarray) and values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8):
        values = values.astype(np.float64)
    try:
        positions, distinct = pd.factorize(values)
    except TypeError, NotImplementedError:
        raise TypeError(f"Column {name!r} holds lists or other containers. Convert or drop the column.") from None
    return positions, spelled(distinct, name)


def spelled(values: Values, name: Hashable) -> np.ndarray:
    """Categories in one spelling whatever their dtype: int64 where all are whole, else float64, booleans or text."""
    if values.dtype.kind in "mM":
        values = pd.Index(values).astype(object)
    array = np.asarray(values)
    if array.dtype.kind not in "iufb":
        inferred = infer_dtype(array, skipna=False)
        if inferred == "string":
            return array.astype(object, copy=False)
        if inferred == "boolean":
            return array.astype(bool)
        return _spelled_objects(array.tolist(), name)
    if array.dtype.kind == "f":
        _require_exact(array, name)
        if array.dtype == np.float32:
            array = array.astype(str).astype(np.float64)  # the float32 0.1 is the category 0.1
        return array.astype(np.int64) if (np.isfinite(array) & (array == np.rint(array))).all() else array
    if array.dtype.kind == "u" and array.max(initial=0) >= 2**63:
        return as_texts(array.tolist())
    return array if array.dtype.kind == "b" else array.astype(np.int64, copy=False)


def _spelled_objects(values: list[Any], name: Hashable) -> np.ndarray:
    for value in values:
        if isinstance(value, float | np.floating):
            _require_exact(np.array([value]), name)
    if not all(isinstance(value, _NUMBERS) and not isinstance(value, np.timedelta64) for value in values):
        return as_texts(values)
    numbers = [exact_number(value) for value in values]
    whole = [abs(number) for number in numbers if isinstance(number, int)]
    if max(whole, default=0) >= (2**63 if len(whole) == len(numbers) else EXACT_INTEGERS):
        return as_texts(numbers)
    return np.array(numbers, np.int64 if len(whole) == len(numbers) else np.float64)


def _require_exact(numbers: np.ndarray, name: Hashable) -> None:
    large = (np.abs(numbers) >= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)) & np.isfinite(numbers)
    if large.any():
        raise ValueError(
            f"Column {name!r} holds categories as {numbers.dtype} numbers as large as {numbers[large][0]:.3g}, where "
            "neighbouring ids round to one value. Read it as text or as integers (in pandas, dtype='Int64')."
        )


def exact_number(value: Any) -> int | float:
    """A Python int if the number is whole, else a float."""
    if isinstance(value, Integral | np.bool_):
        return int(value)
    rounded = float(str(value)) if isinstance(value, np.float32) else float(value)
    return int(value) if rounded.is_integer() and int(value) == value else rounded


def as_text(value: Any) -> str:
    """The one spelling of a value as a category."""
    if isinstance(value, Enum):
        return as_text(value.value)
    if isinstance(value, float | np.floating | Decimal):
        return str(exact_number(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, _DATES):
        stamp = pd.Timestamp(value)
        return (stamp if stamp.tz is None else stamp.tz_convert("UTC")).isoformat().removesuffix("T00:00:00")
    return str(pd.Timedelta(value) if isinstance(value, dt.timedelta | np.timedelta64) else value)


def as_texts(values: Iterable[Any]) -> np.ndarray:
    return np.array([as_text(value) for value in values], dtype=object)
