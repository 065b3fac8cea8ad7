"""Figures as text, and captions that several sections share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data.columns import as_text
from ..plot.style import moment, number, span

CALIBRATION = "Rows in ten groups, by their prediction. Dots above the diagonal were predicted too low."


def counts(values: Iterable[float]) -> list[str]:
    return [f"{value:,.0f}" for value in values]


def figures(values: Iterable[float], digits: int) -> list[str]:
    """A column with one number of decimals: enough for `digits` significant ones in a typical value."""
    column = np.array(list(values), dtype=float)
    sizes = np.abs(column[np.isfinite(column) & (column != 0)])
    decimals = max(digits - 1 - int(np.floor(np.log10(np.median(sizes)))), 0) if len(sizes) else 0
    fits = (decimals <= 8) & (np.abs(column) < 1e12)
    return [
        f"{x:,.{decimals}f}".replace("-", "−") if ok else number(x, digits) for x, ok in zip(column, fits, strict=True)
    ]


def shares(values: Iterable[float]) -> list[str]:
    return ["" if np.isnan(one) else "<0.1%" if 0 < one < 0.0005 else f"{one:.1%}".replace("-", "−") for one in values]


def stretch(start: Any, end: Any) -> str:
    length = span(start, end)
    return f"{moment(start, length)} to {moment(end, length)}" if length else as_text(start)


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
