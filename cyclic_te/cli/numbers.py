"""Numbers as people write them. `texts` are a column's distinct, non-empty cells."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")

_GROUPING = " \u00a0\u202f'’"
_OTHER_MARK = {".": ",", ",": "."}
_FEWEST_MEASUREMENTS, _PROVING_CELLS = 20, 1000


def _pattern(mark: str) -> str:
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{_OTHER_MARK[mark]}{_GROUPING}][0-9]{{3}})+)"
    return f"[-+−]?(({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|[iI]nf|[iI]nfinity|INF)"


def are_numbers(texts: pd.Series, mark: str | None = None) -> pd.Series:
    """Which texts are numbers with this decimal mark, or with either."""
    return texts.str.fullmatch(f"({_pattern(mark or '.')}|{_pattern(mark or ',')})")


def are_missing(texts: pd.Series) -> pd.Series:
    return texts.str.lower().isin(MISSING_WORDS)


def possible_marks(texts: pd.Series) -> list[str]:
    """The decimal marks with which all the texts are numbers."""
    return [mark for mark in _OTHER_MARK if are_numbers(texts, mark).all()]


def to_numbers(texts: pd.Series, mark: str) -> pd.Series:
    plain = texts
    if texts.str.contains("[^-0-9eE]" if mark == "," else "[^-0-9eE.]").any():
        plain = texts.str.replace(f"[{_OTHER_MARK[mark]}{_GROUPING}]|^[+]", "", regex=True)
        plain = plain.str.replace(mark, ".", regex=False).str.replace("−", "-", regex=False)
    # Unlike pandas.to_numeric, a cast rounds correctly, so a file gives exactly the numbers that were saved.
    kind = pa.int64() if plain.str.fullmatch("-?[0-9]{1,18}").all() else pa.float64()
    return pd.Series(np.asarray(pa.array(plain, pa.large_string()).cast(kind)), texts.index, name=texts.name)


def as_decimals(cells: pd.Series, missing: Collection[str]) -> pd.Series | None:
    """The quick way, for a whole column whose first cells prove a decimal point. None unless all are plain numbers."""
    words = ["", *missing, *MISSING_WORDS, *map(str.upper, MISSING_WORDS)]
    first = cells[:_PROVING_CELLS]
    if possible_marks(first[~first.isin(words)]) != ["."]:
        return None
    absent = cells.isin(words)
    try:
        numbers = np.asarray(pa.array(cells.mask(absent) if absent.any() else cells).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    # Arrow takes more spellings of NaN and infinity than the rules here do.
    return pd.Series(numbers, name=cells.name) if (np.isfinite(numbers) | absent).all() else None


def are_codes(texts: pd.Series) -> bool:
    """Whether reading these digits as numbers would lose something: leading zeros, or the end of a long id."""
    return bool(texts.str.fullmatch("(0[0-9]+|[0-9]{16,})").any() and not texts.str.contains("[.,]").any())


def common_unit(texts: pd.Series) -> str | None:
    """The unit, such as "kg" or "$", that stands beside each of many numbers."""
    pattern = re.compile(r"[-+]?([$€£¥₹]?) ?[-+]?[0-9][0-9.,]*\s?([^0-9]{0,12})")
    if len(texts) < _FEWEST_MEASUREMENTS or not pattern.fullmatch(texts.iloc[0]):
        return None
    units = {match and "".join(match.groups()) for match in map(pattern.fullmatch, texts)}
    return units.pop() if len(units) == 1 else None
