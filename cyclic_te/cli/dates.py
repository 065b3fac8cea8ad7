"""Dates as people write them. A spelling with two readings is refused, never guessed."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ..data.convert import as_values
from ..data.time import as_dates, read_times

ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9].*)?"
COMPACT_DATE = "(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])"

# pandas guesses no format with a two-digit year.
_SHORT_DATES = ("%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%d.%m.%y", "%d-%b-%y", "%b-%y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_PROBES = 20
_SERIAL_ORIGIN = "1899-12-30"
_LIKELY_SERIALS = (29_221, 54_789)  # 1980 to 2050


class StrayValue(ValueError):
    """A text that is not what the rest of its column is."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(problem)
        self.text = text


def to_dates(texts: pd.Series, date_format: str | None) -> pd.Series:
    """A column's distinct, non-empty texts as timestamps."""
    is_iso = texts.str.fullmatch(ISO_DATE)
    if is_iso.all() and not (date_format and _read(texts, date_format).notna().all()):
        return pd.Series(as_dates(*read_times(as_values(texts), texts.name)), texts.index)
    formats = [date_format] if date_format else ["ISO8601"] if is_iso.any() else _likely_formats(texts)
    readings = {spelling: _read(texts, spelling) for spelling in formats}
    if not readings:
        problem = "is no known spelling of a date. Give --date-format, such as %d/%m/%Y or, for day numbers, serial"
        raise StrayValue(texts.iloc[0], problem)
    best = max(readings, key=lambda spelling: readings[spelling].count())
    dates = readings[best]
    if dates.hasnans:
        form = "2024-01-31" if best == "ISO8601" else best
        problem = f"is not a date of the form {form}. Correct or delete that row, or give --date-format"
        raise StrayValue(texts[dates.isna()].iloc[0], problem)
    for rival, other in readings.items():
        if not other.hasnans and (differ := other != dates).any():
            raise StrayValue(
                texts[differ].iloc[0],
                f"is ambiguous: it could be {dates[differ].iloc[0]:%d %B %Y} or {other[differ].iloc[0]:%d %B %Y}, and "
                f"no row settles the order. Give --date-format '{best}' or --date-format '{rival}'",
            )
    return dates


def from_serials(days: pd.Series) -> pd.Series:
    """Dates from the day numbers in which spreadsheets hold them."""
    return pd.to_datetime(days, unit="D", origin=_SERIAL_ORIGIN).dt.round("s")


def warn_of_serials(times: pd.Series) -> None:
    if times.between(*_LIKELY_SERIALS).all():
        warnings.warn(
            f"Column {times.name!r} is read as plain numbers, so no weeks or years will be found in it. If "
            f"{times.iloc[0]} is a spreadsheet's way to hold a date, give --date-format serial.",
            stacklevel=1,
        )


def _likely_formats(texts: pd.Series) -> list[str]:
    probes = texts.iloc[:: max(len(texts) // _PROBES, 1)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the order of day and month, and both orders are tried
        guesses = {guess_datetime_format(text, dayfirst) for text in probes for dayfirst in (False, True)}
    # Nobody writes year, day, month.
    formats = sorted(guess for guess in guesses if guess and not (guess[:2] == "%Y" and "%d" in guess[2:5]))
    formats += [date + clock for date in _SHORT_DATES for clock in _CLOCKS]
    return [spelling for spelling in formats if _read(probes, spelling).notna().any()]


def _read(texts: pd.Series, spelling: str) -> pd.Series:
    has_zone = spelling == "ISO8601" or "%z" in spelling.lower()
    return pd.to_datetime(texts, format=spelling, errors="coerce", utc=has_zone)
