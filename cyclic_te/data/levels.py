"""Finding categories by value, whatever dtype they come in. Each value's answer is its own, never its batch's."""

from collections.abc import Hashable, Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .columns import as_text, as_texts, exact_number, spelled
from .convert import EXACT_INTEGERS

UNSEEN = -1
MISSPELLED = -2  # of another type than the levels, so that calling it unseen would hide a mistake

_TRUTH = {"true": 1, "false": 0}


def parsed(text: str) -> int | float | None:
    """The number that the text spells, exactly, or None."""
    if text.lower() in _TRUTH:
        return _TRUTH[text.lower()]
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return None if number.is_nan() else exact_number(number)


def listed_levels(values: Sequence[Any], name: Hashable) -> np.ndarray:
    """Categories that the user wrote down, as `spelled`."""
    return spelled(np.fromiter(values, object, len(values)), name)


def joined(lists: Sequence[np.ndarray]) -> np.ndarray:
    """Arrays of `spelled` categories as one: as text if any is text, or if a float would round an id."""
    lists = [levels for levels in lists if len(levels)] or lists[:1]
    kinds = {levels.dtype.kind for levels in lists}
    ids = [levels for levels in lists if levels.dtype.kind == "i" and "f" in kinds]
    if "O" in kinds or any((np.abs(levels) >= EXACT_INTEGERS).any() for levels in ids):
        lists = [levels if levels.dtype == object else as_texts(levels.tolist()) for levels in lists]
    return np.concatenate(lists)


class LevelIndex:
    """The positions of `spelled` values among `spelled` levels."""

    def __init__(self, levels: np.ndarray) -> None:
        self.levels, self.is_text = levels, levels.dtype == object

    def find(self, values: np.ndarray) -> np.ndarray:
        """Each value's position, or else UNSEEN or MISSPELLED."""
        if not len(self.levels):
            return np.full(len(values), UNSEEN)
        many = len(values) >= 32 or len(self.levels) >= 100_000
        if many and values.dtype == self.levels.dtype and self._index is not None:
            return self._index.get_indexer(pd.Index(values, dtype=values.dtype))
        if self.is_text == (values.dtype == object):
            return np.array([self._positions.get(value, UNSEEN) for value in values.tolist()], np.intp)
        find_one = self._number_among_texts if self.is_text else self._text_among_numbers
        return np.array([find_one(value) for value in values.tolist()], np.intp)

    def complaint(self, value: Any, name: Hashable) -> ValueError:
        """Why a MISSPELLED value is refused."""
        if not self.is_text:
            return ValueError(
                f"Column {name!r} holds the text {value!r}, but its categories in training were values such as "
                f"{self.levels[:1].tolist()[0]!r}. Pass it with the values it had then."
            )
        return ValueError(
            f"Column {name!r} holds the number {value!r}, but its categories in training were text such as "
            f"{self._spelled_numbers.get(value, self.levels[0])!r}. Pass it as that text, with any leading zeros."
        )

    def _text_among_numbers(self, text: str) -> int:
        number = parsed(text)
        return MISSPELLED if number is None else self._positions.get(number, UNSEEN)

    def _number_among_texts(self, number: Any) -> int:
        position = self._positions.get(as_text(number))
        if position is not None:
            return position
        return MISSPELLED if number in self._spelled_numbers or not self._spelled_numbers else UNSEEN

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {level: position for position, level in enumerate(self.levels.tolist())}

    @cached_property
    def _index(self) -> pd.Index | None:
        index = pd.Index(self.levels, dtype=self.levels.dtype)
        if not index.is_unique:
            return None
        index.get_indexer(index[:1])  # builds the hash table before threads share it
        return index

    @cached_property
    def _spelled_numbers(self) -> dict[Any, str]:
        return {number: text for text in self.levels.tolist() if (number := parsed(text)) is not None}
