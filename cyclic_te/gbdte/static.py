"""Boosted trees on one set of rows, as the static model that automatic drift is built around."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import limits
from ..basis import Trend
from ..data.bins import Bins, CategoryBins
from ..drift.backtest import Adder
from ..drift.fit import DriftFit
from ..drift.track import Grouping
from ..engine.rows import Rows
from ..training import Training
from . import histograms
from .boosting import Boosting
from .forest import Forest
from .grower import Grower
from .model import assign_leaves
from .splits import ALLOWED

_DRIFT_DEPTH, _SEPARATE_LEVELS = 4, 256
_DRIFT_SIGNIFICANCE = 16.0  # about the best of a few thousand tries on noise
_MOST_PLAIN_TREES, _MOST_MIXED_TREES, _MOST_MISSES = 48, 8, 4


class Trees:
    def __init__(self, training: Training, rows: Rows, bins: Sequence[Bins], grower: Grower, n_trees: int) -> None:
        self.training, self.rows, self.bins, self.grower, self.n_trees = training, rows, bins, grower, n_trees
        self.loss = training.loss
        self.drift_trees: dict[Hashable, Forest] = {}

    def fit(self) -> None:
        self.boosting = Boosting(self.rows, self.grower, self.loss, self.n_trees, self.training.progress)
        self.loss, self.totals = self.boosting.loss, self.boosting.totals

    def propose(self, drift: DriftFit, attempt: Callable[[Grouping], bool]) -> None:
        """Grow trees on `[1, t]`, and offer their leaves: first trees of one feature each, then of any."""
        settings = replace(
            self.grower.settings, significance=_DRIFT_SIGNIFICANCE, category_cost=1.0, max_depth=_DRIFT_DEPTH
        )
        grower = Grower(self.bins, {}, self.training.design([Trend()]), settings)
        # A curve in a leaf could break the order of a monotonic feature.
        eligible = np.array([bins.name not in drift.calendar.clocks for bins in self.bins], bool) & (
            self.grower.directions[:-1] == 0
        )

        def grow(allowed: np.ndarray, **changes: Any) -> Forest:
            grower.table[:, ALLOWED], grower.settings = allowed, replace(settings, **changes)
            root = self.rows.sum(histograms.root_histogram, grower.layout, grower.design)
            return grower.grow(self.rows, root, drift.residuals.totals, self.loss)

        def drifts(tree: Forest, name: Hashable, split_cost: float) -> bool:
            key = "drift tree", len(self.drift_trees)
            self.drift_trees[key] = replace(tree, weights=np.zeros((len(tree.left), 1)))
            self.rows.run(assign_leaves, grower.layout, tree, key)
            return attempt(Grouping(name, key, len(tree.left), hurdle=split_cost * (len(tree.left) // 2 - 1)))

        untried, misses = eligible.copy(), 0
        while misses < _MOST_MISSES and len(self.drift_trees) < _MOST_PLAIN_TREES:
            # The more of the features have drifted, the less a split has to show.
            doubt = max(1 - (len(self.drift_trees) - misses) / max(eligible.sum(), 1), 0.4)
            if not (tree := grow(untried, max_depth=1, significance=doubt * _DRIFT_SIGNIFICANCE)).depths[0]:
                break
            bins, only, split_cost = self.bins[tree.feature[0]], np.arange(len(untried)) == tree.feature[0], 2.0
            if isinstance(bins, CategoryBins) and 2 < bins.n_regular <= _SEPARATE_LEVELS:
                # A leaf for each: categories that were merged for their like slopes would seem to trend.
                tree, split_cost = grow(only, max_depth=limits.MAX_TREE_DEPTH, significance=0, category_cost=0), 0.0
            elif bins.n_regular > 2:
                tree = grow(only)
            untried &= ~only
            misses += not drifts(tree, bins.name, split_cost)
        for _ in range(_MOST_MIXED_TREES):
            tree = grow(eligible)
            if not tree.depths[0] or not drifts(tree, ("several features",), _DRIFT_SIGNIFICANCE / 2):
                break

    def refit(self, drift: DriftFit) -> None:
        if len(drift.outlooks) > 1:
            self.fit()
        else:
            self.totals = self.boosting.score(self.rows)

    def prepare(self, rows: Rows) -> None:
        for key, tree in self.drift_trees.items():
            rows.run(assign_leaves, self.grower.layout, tree, key)

    def score(self, rows: Rows) -> None:
        self.boosting.score(rows)

    def optional(self) -> dict[Hashable, Adder]:
        return {}
