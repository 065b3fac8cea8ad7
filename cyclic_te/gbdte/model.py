"""The fitted GBDTE model."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..data.bins import Bins
from ..drift.record import DriftRecord
from ..engine.curves import Curves
from ..engine.design import Design
from ..engine.rows import Block
from ..model import Model
from .forest import Forest
from .layout import Layout


def assign_leaves(block: Block, layout: Layout, tree: Forest, key: Hashable) -> None:
    """Store the node where each row ends as the codes called `key`."""
    block.codes[key] = tree.leaf_numbers(layout.matrix(block))


@dataclass(eq=False)
class DriftTree:
    """A tree whose leaves hold curves over time. `curves` has a row for each node."""

    tree: Forest
    curves: Curves

    @cached_property
    def credit(self) -> tuple[np.ndarray, np.ndarray]:
        """The features that it splits on, and each one's share of each leaf's curve: that of the gains on its path."""
        tree = self.tree
        inner = np.flatnonzero(~tree.is_leaf())
        features = np.unique(tree.feature[inner])
        gains = np.zeros((len(tree.left), len(features)))
        for node in inner:
            gains[tree.left[node] : tree.left[node] + 2] = gains[node] + tree.gain[node] * (
                features == tree.feature[node]
            )
        return features, gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)


@dataclass(eq=False, kw_only=True)
class TreeModel(Model):
    features: list[Bins]
    has_missing: np.ndarray  # for each feature, in training
    directions: np.ndarray
    design: Design
    constant: float
    forest: Forest
    curves: list[Curves] = field(default_factory=list)  # the automatic common drift and seasons
    drift_trees: list[DriftTree] = field(default_factory=list)
    drift: DriftRecord | None = None

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.features)

    def bins(self) -> list[Bins]:
        return self.features

    def score(self, block: Block) -> np.ndarray:
        score = self._add_common(block, np.zeros(block.size) if block.offset is None else block.offset.copy())
        for one in self.drift_trees:
            assign_leaves(block, self.layout, one.tree, "leaf")
            one.curves.add(block, "leaf", score)
        return self.forest.add(score, self.layout.matrix(block), self.design.values(block), self.directions)

    def _add_common(self, block: Block, score: np.ndarray) -> np.ndarray:
        score += self.constant
        for curves in self.curves:
            curves.add(block, None, score)
        return score

    def part_names(self) -> list[Hashable]:
        return self.schema.features

    def parts(self, block: Block) -> np.ndarray:
        parts = np.zeros((1 + len(self.features), block.size))
        self._add_common(block, parts[0])
        self.forest.attribute(parts, self.layout.matrix(block), self.design.values(block), self.directions)
        for one in self.drift_trees:
            assign_leaves(block, self.layout, one.tree, "leaf")
            values, (features, shares) = one.curves.add(block, "leaf", np.zeros(block.size)), one.credit
            parts[1 + features] += shares[block.codes["leaf"]].T * values
        place = {bins.name: position for position, bins in enumerate(self.features, start=1)}
        return parts[[0, *(place[name] for name in self.schema.features)]]
