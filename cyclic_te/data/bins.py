"""Bins: from a column's values to small integer codes.

Codes run through the regular bins, then the special values, then `missing`, then `unseen`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from .columns import as_text, read_numbers
from .convert import as_values
from .cuts import LARGEST, VAST, centres_of, edges_between, equal_weight_cuts, equal_width_edges
from .levels import MISSPELLED, LevelIndex, joined, listed_levels, parsed
from .search import Intervals, code_type
from .sketch import LevelSketch, NumberSketch
from .table import Table
from .time import TimeKind, as_dates, read_times, require_same_kind


def is_special(values: np.ndarray, code: Any, time_kind: TimeKind, name: Hashable) -> np.ndarray:
    """Which values are this special code, which a float32 column holds rounded."""
    number = float(_on_scale([code], time_kind, name)[0])
    rounded = float(np.float32(number)) if time_kind == "number" and abs(number) < 2**23 else number
    return values == number if rounded == number else (values == number) | (values == rounded)


def _on_scale(listed: Sequence[Any], time_kind: TimeKind, name: Hashable) -> np.ndarray:
    """Values that the user wrote for a feature, on the scale of its bins."""
    values = as_values(listed)
    if time_kind == "number":
        return read_numbers(values, name)
    times, kind = read_times(values, name)
    if len(times) and kind != time_kind:
        example = as_text(as_dates(np.zeros(1), time_kind)[0])
        raise ValueError(f"Column {name!r} holds dates, so write its edges and special codes like {example!r}.")
    return times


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

    @cached_property
    def sort_key(self) -> tuple[int, float, float, str]:
        """Orders features by their data, so that neither their positions nor their names decide a fit.

        Names only part features whose bins look exactly alike. float32 keeps rounding from parting those.
        """
        shares = self.weight / (self.weight.sum() or 1.0)
        return self.size, float(np.float32(shares @ shares)), float(np.float32(self._skew(shares))), str(self.name)

    def _skew(self, shares: np.ndarray) -> float:
        return 0.0

    def labels(self) -> list[Any]:
        """A label for each code but `unseen`."""
        regular = self.regular_labels()
        return [*regular, *self.special, "(missing)" if "missing" in regular else "missing"]

    def regular_labels(self) -> list[Any]:
        raise NotImplementedError

    def encode(self, table: Table) -> np.ndarray:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        """Without the lookup tables, which are as large again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]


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
              special: Sequence[float] = ()) -> NumericBins:  # fmt: skip
        low, high, weight, mean = sketch.low, sketch.high, sketch.weight, sketch.mean
        finite = np.abs(mean) < VAST
        limits.require_at_most(
            len(special), limits.MAX_SPECIAL_CODES, f"The number of special codes of {name!r}", "Make it categorical."
        )
        if not isinstance(bins, int | np.integer):
            edges = _on_scale(bins, sketch.time_kind, name)
            if np.isnan(edges).any() or (edges[1:] <= edges[:-1]).any():
                raise ValueError(f"The bin edges of {name!r} must increase, but they are {bins!r}.")
            edges = edges[np.isfinite(edges)]
            limits.require_at_most(len(edges) + 1, limits.MAX_BINS, f"The number of bins of {name!r}", "Use fewer.")
        elif equidistant and finite.sum() > 1:
            edges = equal_width_edges(low[finite][0], high[finite][-1], int(bins))
        else:
            starts = equal_weight_cuts(weight, int(bins))
            edges = edges_between(high[starts - 1], low[starts])
        n_bins = len(edges) + 1 if len(mean) or len(edges) else 0
        bin_of_run = np.searchsorted(edges, mean, side="right")
        totals = np.bincount(bin_of_run, weight, n_bins).astype(np.float64)
        single = np.bincount(bin_of_run, 1 + ((low < high) | ~finite), n_bins) == 1
        single &= isinstance(bins, int | np.integer)  # the user's own ranges keep their names
        centres = centres_of(edges, bin_of_run[finite], mean[finite], weight[finite], n_bins)
        return cls(name, edges, centres, totals, single, tuple(special), sketch.time_kind)

    @cached_property
    def key(self) -> Hashable:
        return self.name, self.edges.tobytes(), self.special

    def _skew(self, shares: np.ndarray) -> float:
        """Where the mean lies between the outer bins."""
        spread = np.ptp(self.centres) if self.n_regular else 0.0
        return shares @ (self.centres - self.centres[0]) / spread if spread else 0.0

    def coarsened(self, n_bins: int) -> NumericBins:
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

    def codes_in(self, coarse: NumericBins) -> np.ndarray:
        """For each of these codes, its code in a coarsened copy."""
        regular = np.searchsorted(coarse.edges, np.append(-np.inf, self.edges), side="right")[: self.n_regular]
        return np.concatenate([regular, np.arange(coarse.n_regular, coarse.size)]).astype(code_type(coarse.size))

    def encode(self, table: Table) -> np.ndarray:
        column = table.column(self.name)
        if self.n_regular == 0 and not self.special:  # nothing but missing values in training, so any type may come
            return np.where(pd.isna(column), self.missing, self.unseen).astype(np.uint8)
        if self.time_kind == "number":
            values = read_numbers(column, self.name)
        else:
            values, kind = read_times(column, self.name)
            if not np.isnan(values).all():
                require_same_kind(kind, self.time_kind, self.name)
        codes = self._intervals.locate(values, self.missing, code_type(self.size))
        if self.n_regular == 0:
            codes[codes != self.missing] = self.unseen
        for code, value in enumerate(self.special, start=self.n_regular):
            codes[is_special(values, value, self.time_kind, self.name)] = code
        return codes

    @cached_property
    def _intervals(self) -> Intervals:
        return Intervals(self.edges)

    def regular_labels(self) -> list[Any]:
        if self.n_regular == 0:
            return []
        edges, centres = self.format(self.edges), self.format(self.centres)
        ranges = [f"[{low}, {high})" for low, high in pairwise(edges)]
        ranges = [f"< {edges[0]}", *ranges, f"≥ {edges[-1]}"] if edges else ["all"]
        labels = [centre if single else text for centre, single, text in zip(centres, self.single, ranges, strict=True)]
        if edges and self.edges[0] == -LARGEST:
            labels[0] = "-inf"
        if edges and self.edges[-1] == LARGEST:
            labels[-1] = "inf"
        return labels

    def format(self, values: np.ndarray) -> list[str]:
        """The values as text, with just enough digits to tell them apart."""
        if self.time_kind != "number":
            return [as_text(stamp) for stamp in as_dates(values, self.time_kind).round("s")]
        values = np.where(np.abs(values) == LARGEST, np.copysign(np.inf, values), values)
        for digits in range(4, 18):
            texts = [f"{x:.0f}" if 10**digits <= abs(x) < 1e15 else f"{x:.{digits}g}" for x in values]
            if len(set(texts)) == len(texts):
                break
        return texts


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
              special: Sequence[Any] = ()) -> CategoryBins:  # fmt: skip
        named = LevelIndex(listed_levels(special, name))
        regular = named.find(sketch.levels) < 0
        levels, weight = sketch.levels[regular], sketch.weight[regular]
        if order is None:
            return cls(name, levels, weight, sketch.ordered, tuple(special))
        listed = listed_levels(order, name)
        listed = listed[named.find(listed) < 0]
        if len(set(listed.tolist())) < len(listed):
            raise ValueError(f"The order of {name!r} in `bins` lists a category twice. List each one once.")
        codes = LevelIndex(listed).find(levels)
        if (codes < 0).any():
            stray = levels[codes < 0].tolist()[0]
            raise ValueError(f"Column {name!r} holds {stray!r}, which the order in `bins` does not list. Add it.")
        return cls(name, listed, np.bincount(codes, weight, len(listed)).astype(np.float64), True, tuple(special))

    @cached_property
    def key(self) -> Hashable:
        # As text, whose hash Python keeps: a tuple of a million levels would be hashed at every lookup.
        return self.name, repr(self.levels.tolist()) if self.ordered else len(self.levels), self.special

    def extended(self, sketch: LevelSketch) -> CategoryBins:
        """These bins, followed by one for each new category. Old regular codes keep their meaning."""
        new = self.match(sketch.levels) == self.unseen
        if not new.any() or self.ordered:  # a new level has no place in a fixed order
            return self
        levels = sketch.levels[new]
        if levels.dtype == object and len(self.levels) and not self._index.is_text:
            levels = listed_levels([parsed(text) for text in levels], self.name)
        added = LevelSketch.of(np.arange(len(levels)), levels, sketch.weight[new], ordered=False)
        return replace(self, levels=joined([self.levels, added.levels]), weight=np.append(self.weight, added.weight))

    def encode(self, table: Table) -> np.ndarray:
        positions, distinct = table.factorized(self.name, last_use=True)
        codes = np.full(len(distinct) + 1, self.missing, code_type(self.size))
        codes[:-1] = self.match(distinct, positions)
        return codes.take(positions)

    def match(self, distinct: np.ndarray, positions: np.ndarray | None = None) -> np.ndarray:
        """The code of each of these `spelled` values. With `positions`, only the values at those can be refused."""
        codes = self._index.find(distinct)
        if codes.min(initial=0) == MISSPELLED:
            refused = np.flatnonzero(codes == MISSPELLED)
            refused = refused if positions is None else refused[np.isin(refused, positions)]
            if len(refused):
                raise self._index.complaint(distinct[refused[:1]].tolist()[0], self.name)
        codes[codes < 0] = self.unseen
        return codes

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(joined([self.levels, listed_levels(self.special, self.name)]))

    def regular_labels(self) -> list[Any]:
        return self.levels.tolist()
