"""Read and write tables as CSV or Parquet."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..atomic import replacing
from ..data.table import Table, require_column
from ..threads import map_threads, thread_count
from .cells import CellReader, Expected
from .delimited import read_text
from .names import respelled
from .numbers import are_numbers

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_WRITTEN_ROWS = 32_768  # by one thread at a time


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _PARQUET


@dataclass
class Source:
    """A file, and what the user said about how it is written."""

    path: Path
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    missing: Sequence[str] | None = None

    def __post_init__(self) -> None:
        self.delimiter = "\t" if self.delimiter in ("tab", "\\t") else self.delimiter
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise ValueError(f"--delimiter is {self.delimiter!r}, but must be one character, or 'tab'.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is {self.decimal!r}, but must be a point or a comma.")
        if self.path.suffix.lower() in _WORKBOOKS:
            raise ValueError(f"{self.path} is a workbook. Save the sheet as CSV, and give that file.")

    def read(self, expected: Mapping[str, Expected], others: Expected) -> pd.DataFrame:
        """The table, which must have the `expected` columns. Its other columns are read as `others`."""
        if is_parquet(self.path):
            return self._named(self._read_parquet(), expected)
        cells, delimiter = read_text(self.path, expected, self.encoding, self.delimiter)
        cells = self._named(cells, expected)
        return CellReader(cells, delimiter, self.missing or (), self.decimal, self.date_format).read(expected, others)

    def _read_parquet(self) -> pd.DataFrame:
        try:
            table = pd.read_parquet(self.path)
        except pa.ArrowException as error:
            raise ValueError(f"Cannot read {self.path} as Parquet: {error}") from None
        # A table saved with its dates as the index still has that column.
        return table.reset_index([name for name in table.index.names if name and name not in table.columns])

    def _named(self, table: pd.DataFrame, expected: Mapping[str, Expected]) -> pd.DataFrame:
        unnamed = table.columns == ""
        if (table.loc[:, unnamed] != "").any(axis=None):
            warnings.warn(f"Left out a column of {self.path} that has no name.", stacklevel=1)
        table = table.loc[:, ~unnamed]
        table = table.set_axis(respelled(table.columns, expected), axis="columns").reset_index(drop=True)
        names = Table(table).names
        for name in expected:
            require_column(name, names)
        if table.empty:
            raise ValueError(f"{self.path} has a header, but no rows.")
        return table


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """Write Parquet if the name says so, else CSV; without a path, to standard output."""
    if path is None:
        _write_csv(table, sys.stdout.buffer, ",")
        return
    with replacing(path) as draft:
        if is_parquet(path):
            table.to_parquet(draft, index=False)
        else:
            with draft.open("wb") as file:
                _write_csv(table, file, "\t" if path.suffix.lower() == ".tsv" else ",")


def _write_csv(table: pd.DataFrame, file: BinaryIO, delimiter: str) -> None:
    """Arrow is several times quicker than pandas, but it quotes either every text or none."""
    table[:0].set_axis(_defused(table.columns.to_series()), axis="columns").to_csv(
        file, index=False, sep=delimiter, lineterminator="\n"
    )
    columns, plain = [], True
    for _, column in table.items():
        if column.dtype.kind in "iuf":
            columns.append(pa.array(column, from_pandas=True))
            continue
        positions, distinct = (column if column.dtype != object else column.astype("string")).factorize()
        texts = _defused(pd.Series(distinct))
        plain &= not texts.str.contains(f'[{delimiter}"\r\n]').any()
        columns.append(pa.array(texts).take(pa.array(positions, mask=positions < 0)))
    options = arrow_csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style="none" if plain else "needed"
    )

    def written(rows: pa.RecordBatch) -> pa.Buffer:
        stream = pa.BufferOutputStream()
        arrow_csv.write_csv(rows, stream, options)
        return stream.getvalue()

    batches = pa.table(columns, list(map(str, range(len(columns))))).to_batches(_WRITTEN_ROWS)
    n_threads = thread_count(None, len(table))
    for start in range(0, len(batches), 4 * n_threads):
        file.writelines(map_threads(written, batches[start : start + 4 * n_threads], n_threads))


def _defused(values: pd.Series) -> pd.Series:
    """The values as text, with an apostrophe before each that a spreadsheet would run as a formula."""
    texts = values.astype("string")
    risky = texts.str.contains(r"^\s*[-=+@]|^[\t\r]", na=False).to_numpy(bool, copy=True)
    risky[risky] = ~are_numbers(texts[risky]).to_numpy(bool)
    return texts.mask(risky, "'" + texts) if risky.any() else texts
