"""Second-order boosting: each tree is a Newton step on `Σ weight · loss(y, score)`, shortened by the learning rate."""

from typing import Any

import numpy as np

from ..engine import passes
from ..engine.design import Design
from ..engine.passes import Totals
from ..engine.rows import Block, Rows
from ..losses import Loss
from . import histograms
from .forest import Forest
from .grower import Grower
from .layout import Layout
from .nodes import add_tree

_PATIENCE = 4.0  # how long to wait for a better holdout loss, in whole Newton steps


def _begin(block: Block, loss: Loss, constant: float, layout: Layout, design: Design) -> tuple:
    return passes.refresh(block, loss, constant, (), True), histograms.root_histogram(block, layout, design)


def _absorb(
    block: Block, loss: Loss, layout: Layout, design: Design, tree: Forest, directions: np.ndarray, more: bool
) -> tuple:
    """Add the tree that was just grown, and start the next: one visit to the rows serves both."""
    if directions.any():
        tree.add(block.work["score"], layout.matrix(block), design.values(block), directions)
    else:
        add_tree(block, layout, design, tree)
    totals = passes.derive(block, loss, block.work["score"], True)
    return totals, histograms.root_histogram(block, layout, design) if more else None


def set_score(
    block: Block, loss: Loss, constant: float, layout: Layout, design: Design, forest: Forest, directions: np.ndarray
) -> tuple:
    block.work["score"] = passes.base_score(block) + constant
    return add_forest(block, loss, layout, design, forest, directions)


def add_forest(
    block: Block, loss: Loss, layout: Layout, design: Design, forest: Forest, directions: np.ndarray
) -> tuple:
    """Add trees that were grown on other rows to the score."""
    return passes.derive(
        block, loss, forest.add(block.work["score"], layout.matrix(block), design.values(block), directions)
    )


class Boosting:
    """Up to `n_trees` trees on top of the rows' base score. With `holdout`, as many as serve those rows best."""

    def __init__(
        self, rows: Rows, grower: Grower, loss: Loss, n_trees: int, progress: Any, holdout: Rows | None = None
    ) -> None:
        self.constant, self.loss = passes.fit_constant(rows, loss, 25)
        shared = grower.layout, grower.design
        fields, root = rows.sum(_begin, self.loss, self.constant, *shared)
        self.totals = Totals(*fields)
        if holdout:
            holdout.run(passes.refresh, self.loss, self.constant)
        trees: list[Forest] = []
        least, best, judge = np.inf, 0, self.loss  # one judge throughout, though the training loss is tuned
        while len(trees) < n_trees:
            tree = grower.grow(rows, root, self.totals, self.loss)
            trees.append(tree)
            if self.totals.moments is not None:
                self.loss = self.loss.tuned(self.totals.moments)
            fields, root = rows.sum(_absorb, self.loss, *shared, tree, grower.directions, len(trees) < n_trees)
            self.totals = Totals(*fields)
            progress.update()
            if holdout:
                held = Totals(*holdout.sum(add_forest, judge, *shared, tree, grower.directions)).loss
                if held < least - 1e-10 * abs(held):
                    least, best = held, len(trees)
                elif len(trees) - best > max(_PATIENCE / grower.settings.learning_rate, 5, best / 3):
                    break
        self.forest, self.grower = Forest.join(trees[:best] if holdout else trees), grower

    def score(self, rows: Rows) -> Totals:
        """Give these rows the scores of their base and the trees."""
        trees = self.grower.layout, self.grower.design, self.forest, self.grower.directions
        return Totals(*rows.sum(set_score, self.loss, self.constant, *trees))
