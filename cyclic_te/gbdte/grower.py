"""Grows one tree, a level at a time, from histograms. It never sees a row."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..data.bins import Bins, CategoryBins
from ..engine.design import Design
from ..engine.linalg import invert, times
from ..engine.passes import Totals, limited, unpack
from ..engine.rows import Rows
from ..losses import Loss
from ..threads import map_threads
from . import histograms, splits
from .forest import Forest
from .layout import Layout

_CATEGORY_PRIOR_ROWS = 10.0
_SUMS_PER_THREAD = 150_000  # a smaller share of a level is scanned before a thread wakes


@dataclass
class TreeSettings:
    learning_rate: float
    max_depth: int
    min_samples_leaf: float
    l2_regularization: float
    significance: float = 0.0  # the least gain, in units of the dispersion
    category_cost: float = 0.4  # in dispersions for each category; sorting them by noise alone gains up to 2/π


class Grower:
    def __init__(
        self, bins: Sequence[Bins], directions: Mapping[Hashable, int], design: Design, settings: TreeSettings
    ) -> None:
        self.design, self.settings, self.layout = design, settings, Layout.of(bins)
        self._levels = [np.empty(0), np.empty(0)]
        self.table = np.ones((len(bins), 3), np.int64)
        for line, one in zip(self.table, bins, strict=True):
            unordered = isinstance(one, CategoryBins) and not one.ordered and one.name not in directions
            line[splits.ORDERED], line[splits.DIRECTION] = (
                0 if unordered else one.n_regular,
                directions.get(one.name, 0),
            )
        self.directions = np.append(self.table[:, splits.DIRECTION], 0)  # a leaf looks one up, even with no features
        self.trust = np.ones(len(bins))
        self._level(0, (1, self.layout.offsets[-1], histograms.lane_count(design.size)))
        self.widest = max((one.size for one in bins), default=1)

    def grow(self, rows: Rows, root: np.ndarray, totals: Totals, loss: Loss) -> Forest:
        """The tree for the root's histogram. The rows follow all its splits but those at the greatest depth."""
        settings = self.settings
        # The penalty counts in average rows, so the scale of the target does not matter.
        ridge = settings.l2_regularization * totals.curvature / totals.weight
        dispersion = totals.dispersion(loss)
        least_gain = dispersion * max(settings.significance, 1e-13 * totals.weight)
        scan = np.array(
            [ridge, settings.min_samples_leaf, least_gain, _CATEGORY_PRIOR_ROWS, settings.category_cost * dispersion]
        )

        level, first = root.astype(np.float64), 0
        sums, family = [level[:, : self.layout.offsets[1]].sum(axis=1)], None
        made: list[tuple] = []
        for depth in range(settings.max_depth):
            which, features, right, gains, children, smaller = self._splits(level, family, sums[-1], scan, rows)
            if not len(which):
                break
            made.append((first + which, features, right, gains))
            sums.append(children.reshape(2 * len(which), -1))
            first += len(level)
            if depth + 1 < settings.max_depth:
                wanted = np.arange(first, first + 2 * len(which), 2) + smaller
                built = rows.sum(histograms.child_histograms, self.layout, self.design, made[-1][:3], wanted)
                family, level = (level, which, built, smaller), self._level(depth, (2 * len(which), *root.shape[1:]))
        return self._tree(np.concatenate(sums), made, ridge, loss)

    def _splits(
        self, level: np.ndarray, family: tuple | None, sums: np.ndarray, scan: np.ndarray, rows: Rows
    ) -> Sequence[np.ndarray]:
        """`find_splits` for a level, whose histograms are first completed from `family`, as in `with_siblings`."""

        def among(pairs: slice) -> tuple[np.ndarray, ...]:
            nodes = slice(2 * pairs.start, 2 * pairs.stop)
            if family:
                splits.with_siblings(family[0], *(part[pairs] for part in family[1:]), level[nodes])
            features = self.layout.offsets, self.table, self.trust
            return splits.find_splits(
                level[nodes], sums[nodes], nodes.start, *features, scan, self.design.size, self.widest
            )

        n_pairs = -(-len(level) // 2)
        n_parts = min(rows.n_threads, n_pairs, level.size // _SUMS_PER_THREAD)
        if n_parts <= 1:
            return among(slice(0, n_pairs))
        parts = [slice(n_pairs * i // n_parts, n_pairs * (i + 1) // n_parts) for i in range(n_parts)]
        return [np.concatenate(found) for found in zip(*map_threads(among, parts, n_parts), strict=True)]

    def _level(self, depth: int, shape: tuple[int, ...]) -> np.ndarray:
        """Room for a level's histograms. Two buffers take turns, as fresh memory is slow to touch."""
        size = shape[0] * shape[1] * shape[2]
        if len(self._levels[depth % 2]) < size:
            limits.require_at_most(
                size, limits.MAX_SUMS, "The number of sums in a tree level", "Lower max_depth or max_bins."
            )
            self._levels[depth % 2] = np.empty(size)
        return self._levels[depth % 2][:size].reshape(shape)

    def _tree(self, sums: np.ndarray, made: Sequence[tuple], ridge: float, loss: Loss) -> Forest:
        n = len(sums)
        feature, left = np.zeros(n, np.uint32), np.arange(n, dtype=np.uint32)
        table, gain = np.zeros(n, np.uint64), np.zeros(n)
        bits = np.zeros(self.widest // 8 + 1, np.uint8)
        if made:
            nodes, features, right, gains = (np.concatenate(part) for part in zip(*made, strict=True))
            feature[nodes], left[nodes], gain[nodes] = features, 1 + 2 * np.arange(len(nodes)), gains
            packed, lengths = (
                np.packbits(right, axis=1, bitorder="little"),
                (np.diff(self.layout.offsets)[features] + 7) // 8,
            )
            table[nodes] = 8 * (len(bits) + np.cumsum(lengths) - lengths)
            bits = np.concatenate([bits, packed[np.arange(packed.shape[1]) < lengths[:, None]]])
        rate = self.settings.learning_rate
        weights = min(rate / loss.tightness, max(rate, 1.0)) * self._solve(sums, ridge)
        if loss.link != "identity":
            weights *= limited(weights[:, :1] / 2)
        return Forest(
            np.array([0, n]), np.array([len(made)]), feature, left, table, bits, weights, sums[:, -1].copy(), gain
        )

    def _solve(self, sums: np.ndarray, ridge: float) -> np.ndarray:
        g, h = unpack(sums, self.design.size)
        if ridge == 0:  # a leaf may be singular: of its equally good weights, take the smallest
            return -times(np.linalg.pinv(h, rtol=1e-11, hermitian=True), g)
        return -times(invert(h, ridge)[0], g)
