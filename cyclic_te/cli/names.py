"""Match the column names that a user typed, or a model learned, to those of a file."""

import unicodedata
from collections.abc import Collection, Sequence


def spelling(name: object) -> str:
    """The name without what people do not see or mean: outer spaces, letter case, and how accents are stored."""
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def respelled(header: Sequence[str], wanted: Collection[str]) -> list[str]:
    """The header with each name as `wanted` spells it, where just one column can be meant."""
    names, spellings = list(header), [spelling(name) for name in header]
    for name in wanted:
        if name not in names and spellings.count(spelling(name)) == 1:
            position = spellings.index(spelling(name))
            names[position] = names[position] if names[position] in wanted else name
    return names
