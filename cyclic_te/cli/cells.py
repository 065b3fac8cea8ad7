"""From columns of text to numbers, dates and categories, with an error wherever a guess could be wrong."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
import pandas as pd

from ..threads import map_threads, thread_count
from . import dates, numbers
from .dates import StrayValue

# "any" and "target" are inferred, and so is "label", but without complaint. "time" is a number or a date, and "unused"
# stays as it is. A collection holds the text categories that a model knows.
Expected = Literal["any", "target", "label", "number", "date", "time", "unused"] | Collection[str]


@dataclass
class TextColumn:
    """A column as its distinct texts, so that each is read once."""

    positions: np.ndarray
    texts: pd.Series  # indexed by position; those that stand for a missing value are left out

    @classmethod
    def of(cls, cells: pd.Series, missing: Collection[str]) -> TextColumn:
        positions, distinct = pd.factorize(cells)
        texts = pd.Series(distinct, name=cells.name)
        if texts.str.contains("[^ -~]").any():
            texts = texts.str.normalize("NFC")
        return cls(positions, texts[~texts.isin(["", *missing])])

    @cached_property
    def stated(self) -> pd.Series:
        """The texts without words such as "NA", which mean a missing value only among numbers and dates."""
        return self.texts[~numbers.are_missing(self.texts)]

    @cached_property
    def marks(self) -> list[str]:
        return numbers.possible_marks(self.stated)

    @property
    def is_numeric(self) -> bool:
        """Whether most rows hold numbers, so that any other text is a stray."""
        rows = np.bincount(self.positions)[self.stated.index]
        return bool(self.marks) or rows[numbers.are_numbers(self.stated).to_numpy(bool)].sum() > rows.sum() / 2

    def spread(self, values: pd.Series) -> pd.Series:
        """Each row's value, from that of each text."""
        if values.dtype.kind in "ib" and len(values) <= self.positions.max():
            values = values.convert_dtypes()  # floats would round long integers
        return values.reindex(range(self.positions.max() + 1)).take(self.positions).reset_index(drop=True)


class CellReader:
    """Reads the columns of one file, which share their way of writing numbers."""

    def __init__(
        self,
        cells: pd.DataFrame,
        delimiter: str,
        missing: Collection[str],
        decimal: str | None,
        date_format: str | None,
    ) -> None:
        self.cells, self.delimiter, self.decimal, self.date_format = cells, delimiter, decimal, date_format
        self.missing, self.n_threads = missing, thread_count(None, len(cells))
        self._text_column = cache(lambda name: TextColumn.of(cells[name], missing))

    def read(self, expected: Mapping[str, Expected], others: Expected) -> pd.DataFrame:
        def column(name: str) -> pd.Series | ValueError:
            try:
                return self._column(name, expected.get(name, others))
            except ValueError as error:  # the leftmost is reported, whichever thread finds one first
                return error

        columns = map_threads(column, list(self.cells), self.n_threads)
        for error in (one for one in columns if isinstance(one, ValueError)):
            raise error
        return pd.DataFrame(dict(zip(self.cells, columns, strict=True)), copy=False)

    def _column(self, name: str, expected: Expected) -> pd.Series:
        if expected == "unused":
            return self.cells[name]
        may_be_decimals = expected in ("any", "target", "label", "number") and self.decimal != ","
        if may_be_decimals and (decimals := numbers.as_decimals(self.cells[name], self.missing)) is not None:
            return decimals
        column = self._text_column(name)
        try:
            return column.spread(self._values(column, expected))
        except StrayValue as stray:
            row = np.argmax(column.positions == column.texts.index[column.texts == stray.text][0]) + 1
            raise ValueError(f"In column {name!r}, {stray.text!r} in data row {row:,} {stray}.") from None

    def _values(self, column: TextColumn, expected: Expected) -> pd.Series:
        if not isinstance(expected, str):
            return _as_known(column.texts, expected)
        texts = column.stated
        if texts.empty:
            return texts.astype(float)
        if expected in ("time", "date"):
            return self._times(column, are_dates=expected == "date")
        if texts.str.lower().isin(["true", "false"]).all():
            return texts.str.lower() == "true"
        if expected == "number":
            return self._numbers(column)
        if expected == "target":
            if len(column.texts) == 2 and not column.marks:
                return column.texts
            return self._numbers(column) if column.is_numeric else texts
        if numbers.are_codes(texts) or (expected == "label" and not column.marks):
            return column.texts
        if column.is_numeric:
            return self._numbers(column, f", or read the column as text with --categorical {texts.name!r}")
        if unit := numbers.common_unit(texts):
            problem = f"is a number with the unit {unit!r}. Remove the unit, or give --categorical {texts.name!r}"
            raise StrayValue(texts.iloc[0], problem)
        return dates.to_dates(texts, None) if texts.str.fullmatch(dates.ISO_DATE).all() else column.texts

    def _times(self, column: TextColumn, are_dates: bool) -> pd.Series:
        if self.date_format == "serial":
            return dates.from_serials(self._numbers(column))
        texts = column.stated
        if are_dates or self.date_format or texts.str.fullmatch(dates.COMPACT_DATE).all() or not column.is_numeric:
            return dates.to_dates(texts, self.date_format)
        times = self._numbers(column)
        dates.warn_of_serials(times)
        return times

    def _numbers(self, column: TextColumn, alternative: str = "") -> pd.Series:
        texts = column.stated
        marks = [self.decimal] if self.decimal else column.marks
        if not set(marks) & set(column.marks):
            mark = self.decimal or max(".,", key=lambda mark: numbers.are_numbers(texts, mark).sum())
            stray = texts[~numbers.are_numbers(texts, mark)].iloc[0]
            remedy = f"Correct it, or treat it as missing with --missing {stray!r}"
            remedy = remedy if column.is_numeric else "This column must hold plain numbers, without units"
            raise StrayValue(stray, f"is not a number like 12{mark}5. {remedy}{alternative}")
        # Only texts such as 1,234 and 1.234 are numbers with either mark, and other numbers.
        unclear = texts[texts.str.contains("[.,]")] if len(marks) > 1 else texts[:0]
        return numbers.to_numbers(texts, marks[0] if unclear.empty else self._mark_of_file(unclear.iloc[0]))

    def _mark_of_file(self, unclear: str) -> str:
        proven = {column.marks[0] for column in map(self._text_column, self.cells) if len(column.marks) == 1}
        if len(proven) == 1:
            return proven.pop()
        if "," not in unclear and self.delimiter != ";":
            return "."
        problem = "is ambiguous: its mark may separate thousands or decimals. Give --decimal . or --decimal ,"
        raise StrayValue(unclear, problem + " to say which mark precedes decimals")


def _as_known(texts: pd.Series, levels: Collection[str]) -> pd.Series:
    """The texts as a model spells its categories, which may have come with spaces or decomposed accents."""
    known = {unicodedata.normalize("NFC", level).strip(): level for level in levels}
    known |= {level: level for level in levels}
    texts = texts[texts.isin(known) | ~numbers.are_missing(texts)]
    if not texts.isin(known).all() and texts.str.fullmatch("(0|[1-9][0-9]{0,14})").all():
        return texts.astype("int64")  # given numbers, the model notices if a spreadsheet has dropped leading zeros
    return texts.map(lambda text: known.get(text, text))
