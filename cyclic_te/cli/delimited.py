"""From a delimited text file to named columns of text."""

import csv
import io
import json
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from ..threads import map_threads, thread_count
from .names import spelling

_SAMPLE_LINES = 500
_MOST_TITLE_ROWS = 50


def read_text(
    path: Path, wanted: Collection[str], encoding: str | None, delimiter: str | None
) -> tuple[pd.DataFrame, str]:
    """The table's cells as text, and its delimiter. The header is the row that holds most of the `wanted` names."""
    with pa.input_stream(path) as stream:
        encoding = encoding or json.detect_encoding(stream.read(4))  # UTF-8, unless a byte-order mark says otherwise
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding) as text:
            sample = list(islice(text, _SAMPLE_LINES))
        if not any(line.strip() for line in sample):
            raise ValueError(f"{path} is empty.")
        delimiter = delimiter or _sniff_delimiter(sample)
        header, header_line = _find_header(sample, delimiter, wanted)
        if header_line == len(sample):
            return pd.DataFrame(columns=header), delimiter
        return _read_rows(path, encoding, delimiter, header, header_line), delimiter
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text. Save it as UTF-8 CSV or as Parquet, or name its encoding: older Windows "
            "programs write --encoding cp1252."
        ) from None
    except LookupError:
        raise ValueError(f"The encoding {encoding!r} is unknown. Try utf-8, utf-16 or cp1252.") from None


def _sniff_delimiter(sample: list[str]) -> str:
    # Only the delimiter is taken from DuckDB: its guesses at types and date order would be silent ones.
    with TemporaryDirectory() as folder, duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        copy = Path(folder) / "sample.csv"
        copy.write_text("".join(sample), encoding="utf-8")
        query = """select Delimiter from sniff_csv(?, all_varchar = true, null_padding = true, strict_mode = false,
                   quote = '"', comment = '')"""
        try:
            return database.execute(query, [str(copy)]).fetchall()[0][0]
        except duckdb.Error:
            raise ValueError("Cannot tell what separates this file's columns. Name it with --delimiter.") from None


def _find_header(sample: list[str], delimiter: str, wanted: Collection[str]) -> tuple[list[str], int]:
    reader = csv.reader(sample, delimiter=delimiter, skipinitialspace=True)
    rows = [([cell.strip() for cell in row], reader.line_num) for row in islice(reader, _MOST_TITLE_ROWS)]
    spellings = set(map(spelling, wanted))
    fullest = max(sum(map(bool, cells)) for cells, _ in rows)

    def likelihood(row: tuple[list[str], int]) -> tuple[int, bool]:
        return len(spellings.intersection(map(spelling, row[0]))), sum(map(bool, row[0])) > fullest / 2

    return max(rows, key=likelihood)


def _read_rows(path: Path, encoding: str, delimiter: str, header: list[str], header_line: int) -> pd.DataFrame:
    ragged = []

    def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    positions = [str(position) for position in range(len(header))]
    try:
        table = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(encoding=encoding, skip_rows=header_line, column_names=positions, use_threads=False),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged_row),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise (UnicodeError() if "UTF8" in str(error) else ValueError(f"Cannot read {path}: {error}")) from None
        raise ValueError(
            f"Row {ragged[0].number} of {path} has {ragged[0].actual_columns} fields, but the header on line "
            f"{header_line} has {len(header)}: {ragged[0].text[:80]!r}. Correct or delete that row, or set --delimiter."
        ) from None
    stripped = map_threads(pc.utf8_trim_whitespace, table.columns, thread_count(None, len(table)))
    cells = pa.table(stripped, positions).to_pandas().set_axis(header, axis="columns")
    filled = (cells != "").any(axis=1)
    return cells if filled.all() else cells[filled].reset_index(drop=True)
