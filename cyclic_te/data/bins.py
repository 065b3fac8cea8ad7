"""Bins: from a column's values to small integer codes.

Codes run through the regular bins, then the special values, then `missing`, then `unseen`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .columns import as_text, read_numbers
from .search import locate, search_tree
from .sketch import LevelSketch, NumberSketch
from .table import Table
from .time import TimeKind, as_dates, read_times, require_same_kind

_LARGEST = np.finfo(np.float64).max
_TRUTH = {"true": 1, "false": 0}


def code_type(size: int) -> type[np.unsignedinteger[Any]]:
    """Two widths only: each one is another compilation of every kernel."""
    return np.uint16 if size <= 2**16 else np.uint32


class Bins:
    """What numeric and categorical bins share."""

    name: Hashable
    weight: np.ndarray  # training weight of each regular bin
    special: tuple[Any, ...]

    @property
    def n_regular(self) -> int:
        return len(self.weight)

    @property
    def missing(self) -> int:
        return self.n_regular + len(self.special)

    @property
    def unseen(self) -> int:
        return self.missing + 1

    @property
    def size(self) -> int:
        return self.missing + 2

    @property
    def key(self) -> Hashable:
        """Equal for bins that give equal codes; it names their codes wherever rows are held."""
        raise NotImplementedError

    def labels(self) -> list[Any]:
        """A label for each code but `unseen`."""
        regular = self.regular_labels()
        return [*regular, *self.special, "(missing)" if "missing" in regular else "missing"]

    def regular_labels(self) -> list[Any]:
        raise NotImplementedError

    def encode(self, table: Table) -> np.ndarray:
        raise NotImplementedError


@dataclass(eq=False)
class NumericBins(Bins):
    """Bin i holds edges[i-1] <= x < edges[i]; the outer bins are open-ended."""

    name: Hashable
    edges: np.ndarray
    centres: np.ndarray  # a finite, increasing position for each bin: its mean value
    weight: np.ndarray
    single: np.ndarray  # whether the bin held one distinct value
    special: tuple[float, ...] = ()
    time_kind: TimeKind = "number"

    @classmethod
    def learn(cls, name: Hashable, sketch: NumberSketch, bins: int | Sequence[float], equidistant: bool = False,
              special: Sequence[float] = ()) -> "NumericBins":  # fmt: skip
        low, high, weight, mean = sketch.low, sketch.high, sketch.weight, sketch.mean
        finite = np.isfinite(mean)
        if not isinstance(bins, int | np.integer):
            edges = np.asarray(bins, dtype=np.float64)
            edges = edges[np.isfinite(edges)]
        elif equidistant and finite.sum() > 1:
            edges = np.unique(np.linspace(low[finite][0], high[finite][-1], bins + 1)[1:-1])
        else:
            starts = equal_weight_cuts(weight, int(bins))
            edges = _between(high[starts - 1], low[starts])
        n_bins = len(edges) + 1 if len(mean) or len(edges) else 0
        bin_of_run = np.searchsorted(edges, mean, side="right")
        totals = np.bincount(bin_of_run, weight, n_bins).astype(np.float64)
        single = np.bincount(bin_of_run, 1 + (low < high), n_bins) == 1
        centres = _centres(edges, bin_of_run[finite], mean[finite], weight[finite], n_bins)
        return cls(name, edges, centres, totals, single, tuple(special), sketch.time_kind)

    @cached_property
    def key(self) -> Hashable:
        return self.name, self.edges.tobytes(), self.special

    def coarsened(self, n_bins: int) -> "NumericBins":
        """At most `n_bins` unions of these bins, of about equal weight."""
        if self.n_regular <= n_bins:
            return self
        weight = np.maximum(self.weight, 1e-9 * self.weight.sum())
        starts = np.append(0, equal_weight_cuts(weight, n_bins))
        return replace(
            self,
            edges=self.edges[starts[1:] - 1],
            centres=np.add.reduceat(weight * self.centres, starts) / np.add.reduceat(weight, starts),
            weight=np.add.reduceat(self.weight, starts),
            single=self.single[starts] & (np.diff(starts, append=self.n_regular) == 1),
        )

    def codes_in(self, coarse: "NumericBins") -> np.ndarray:
        """For each of these codes, its code in a coarsened copy."""
        regular = np.searchsorted(coarse.edges, np.append(-np.inf, self.edges), side="right")[: self.n_regular]
        return np.concatenate([regular, np.arange(coarse.n_regular, coarse.size)]).astype(np.uint16)

    def encode(self, table: Table) -> np.ndarray:
        column = table.column(self.name)
        if self.missing == 0:  # nothing but missing values in training, so any type may come
            return np.where(pd.isna(column), self.missing, self.unseen).astype(np.uint16)
        if self.time_kind == "number":
            values = read_numbers(column, self.name)
        else:
            values, kind = read_times(column, self.name)
            if not np.isnan(values).all():
                require_same_kind(kind, self.time_kind, self.name)
        codes = locate(values, self._search_tree, self.missing)
        if self.n_regular == 0:
            codes[codes != self.missing] = self.unseen
        for code, value in enumerate(self.special, start=self.n_regular):
            codes[values == value] = code
        return codes

    @cached_property
    def _search_tree(self) -> np.ndarray:
        return search_tree(self.edges)

    def regular_labels(self) -> list[Any]:
        if self.n_regular == 0:
            return []
        edges, centres = self.format(self.edges), self.format(self.centres)
        ranges = [f"[{low}, {high})" for low, high in pairwise(edges)]
        ranges = [f"< {edges[0]}", *ranges, f"≥ {edges[-1]}"] if edges else ["all"]
        labels = [centre if single else text for centre, single, text in zip(centres, self.single, ranges, strict=True)]
        if edges and self.edges[0] == -_LARGEST:
            labels[0] = "-inf"
        if edges and self.edges[-1] == _LARGEST:
            labels[-1] = "inf"
        return labels

    def format(self, values: np.ndarray) -> list[str]:
        """The values as text, with just enough digits to tell them apart."""
        if self.time_kind != "number":
            return [as_text(stamp) for stamp in as_dates(values, self.time_kind).round("s")]
        values = np.where(np.abs(values) == _LARGEST, np.copysign(np.inf, values), values)
        for digits in range(4, 18):
            texts = [f"{x:.0f}" if 10**digits <= abs(x) < 1e15 else f"{x:.{digits}g}" for x in values]
            if len(set(texts)) == len(texts):
                break
        return texts


def equal_weight_cuts(weight: np.ndarray, n_bins: int) -> np.ndarray:
    """Where each bin but the first starts, among sorted runs. A heavy run gets a bin of its own."""
    if len(weight) <= n_bins:
        return np.arange(1, len(weight))
    heavy = np.zeros(len(weight), bool)
    while heavy.sum() < (n_bins - 1) // 2:
        light = np.where(heavy, 0.0, weight)
        heaviest = np.argmax(light >= light.max() * (1 - 1e-9))
        if light[heaviest] * (1 + 1e-9) < light.sum() / (n_bins - heavy.sum()):
            break
        heavy[heaviest] = True
    light = np.where(heavy, 0.0, weight)
    middle = (np.cumsum(light) - light / 2) / light.sum()
    for budget in range(n_bins - heavy.sum(), 0, -1):
        starts = np.flatnonzero((np.diff(np.floor(middle * budget + 1e-9)) > 0) | heavy[1:] | heavy[:-1]) + 1
        if len(starts) < n_bins:
            break
    return starts


def _between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    middle = np.where(middle > below, middle, above)
    return np.where(below == -np.inf, -_LARGEST, np.minimum(middle, _LARGEST))


def _centres(edges: np.ndarray, bin_of: np.ndarray, mean: np.ndarray, weight: np.ndarray, n_bins: int) -> np.ndarray:
    totals = np.bincount(bin_of, weight, n_bins)
    centres = np.bincount(bin_of, weight / totals[bin_of] * mean, n_bins).astype(np.float64)
    # A bin with no finite value sits between its edges, or just beyond its neighbour.
    known = np.concatenate([edges[np.abs(edges) < _LARGEST], mean, [0.0] * (len(mean) == 0)])
    margin = np.ptp(known) / max(n_bins, 1) or 1.0
    bounds = np.clip(np.concatenate([[-np.inf], edges, [np.inf]]), known.min() - margin, known.max() + margin)
    return np.where(totals > 0, centres, (bounds[:-1] / 2 + bounds[1:] / 2)[:n_bins])


@dataclass(eq=False)
class CategoryBins(Bins):
    """A bin for each category, matched by value."""

    name: Hashable
    levels: np.ndarray
    weight: np.ndarray
    ordered: bool = False
    special: tuple[Any, ...] = ()

    @classmethod
    def learn(cls, name: Hashable, sketch: LevelSketch, order: Sequence[Any] | None = None,
              special: Sequence[Any] = ()) -> "CategoryBins":  # fmt: skip
        regular = ~pd.Index(sketch.levels).isin(special) if special else slice(None)
        levels, weight = sketch.levels[regular], sketch.weight[regular]
        if order is None:
            return cls(name, levels, weight, sketch.ordered, tuple(special))
        listed = cls(name, np.array(order, object if levels.dtype == object else None), np.zeros(len(order)), True)
        codes = listed.match(levels)
        if (codes == listed.unseen).any():
            stray = levels[codes == listed.unseen].tolist()[0]
            raise ValueError(f"Column {name!r} holds {stray!r}, which the order in `bins` does not list. Add it.")
        return replace(listed, weight=np.bincount(codes, weight, len(order)), special=tuple(special))

    @cached_property
    def key(self) -> Hashable:
        return self.name, tuple(self.levels) if self.ordered else len(self.levels), self.special

    def extended(self, sketch: LevelSketch) -> "CategoryBins":
        """These bins, followed by one for each new category. Old regular codes keep their meaning."""
        new = self.match(sketch.levels) == self.unseen
        added = self._respelled(sketch.levels[new])
        if not new.any() or self.ordered:  # a new level has no place in a fixed order
            return self
        levels = np.concatenate([self.levels, added]) if len(self.levels) else added
        return replace(self, levels=levels, weight=np.concatenate([self.weight, sketch.weight[new]]))

    def encode(self, table: Table) -> np.ndarray:
        positions, distinct = table.factorized(self.name, last_use=True)
        return np.append(self.match(distinct), self.missing).astype(code_type(self.size)).take(positions)

    def match(self, distinct: np.ndarray) -> np.ndarray:
        """The code of each of these values."""
        values = self._respelled(distinct)
        if len(values) < 32 and len(self.levels) < 100_000:
            codes = np.array([self._codes.get(value, -1) for value in values.tolist()], dtype=np.intp)
        else:
            codes = self._index.get_indexer(pd.Index(values, dtype=values.dtype))
        for code, value in enumerate(self.special, start=self.n_regular):
            codes[values == value] = code
        codes[codes < 0] = self.unseen
        return codes

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels.tolist())}

    @cached_property
    def _index(self) -> pd.Index:
        levels = self.levels.astype(np.int64) if self.levels.dtype == bool else self.levels
        return pd.Index(levels, dtype=levels.dtype)

    def _respelled(self, values: np.ndarray) -> np.ndarray:
        """The values as text if the levels are text, else as numbers."""
        if not len(self.levels) or not len(values):
            return values
        if self.levels.dtype == object:
            return values if values.dtype == object else self._numbers_as_levels(values)
        if values.dtype != object:
            return values.astype(np.int64) if values.dtype == bool else values
        numbers = pd.to_numeric(np.array([_TRUTH.get(text.lower(), text) for text in values], object), errors="coerce")
        if np.isnan(numbers).any():
            raise ValueError(
                f"Column {self.name!r} holds the text {values[np.isnan(numbers)][0]!r}, but its categories in "
                f"training were values such as {self.levels.tolist()[0]!r}. Pass it with the values it had then."
            )
        return numbers

    def _numbers_as_levels(self, numbers: np.ndarray) -> np.ndarray:
        texts = np.array([as_text(number) for number in numbers], dtype=object)
        unknown = numbers[self._index.get_indexer(texts) < 0].astype(np.float64)
        if len(unknown):
            level_numbers = pd.to_numeric(self.levels, errors="coerce")
            lookalikes = self.levels[np.isin(level_numbers, unknown)]
            if len(lookalikes) or np.isnan(level_numbers).all():
                example = lookalikes[0] if len(lookalikes) else self.levels[0]
                raise ValueError(
                    f"Column {self.name!r} holds numbers, but its categories in training were text such as "
                    f"{example!r}. Pass it as that text, with any leading zeros."
                )
        return texts

    def regular_labels(self) -> list[Any]:
        return self.levels.tolist()
