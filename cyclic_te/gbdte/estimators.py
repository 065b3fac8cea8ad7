"""GBDTE's estimators."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..base import Estimator, documented, parameters, require_number
from ..basis import Column
from ..classifier import Classifier
from ..data.bins import Bins, CategoryBins, NumericBins
from ..data.sketch import LevelSketch
from ..data.survey import Sketch
from ..drift.record import drift_table
from ..regressor import Regressor
from ..training import Training
from . import tables
from .grower import Grower, TreeSettings
from .model import TreeModel
from .pipeline import TreeFit


@parameters
class GBDTE(Estimator):
    """Tree parameters.

    Parameters
    ----------
    n_estimators : int, optional
        The number of trees, or the most if early stopping is on. By default early stopping decides, up to 2,000;
        where the table is too small for that, there are 100.
    learning_rate : float
        The share of each tree's Newton step that is taken.
    max_depth : int
        The most splits between the root and a leaf.
    min_samples_leaf : float
        The least weight of rows in a leaf.
    l2_regularization : float
        A ridge penalty on each leaf's weights for the standardised basis, counted in average rows.
    early_stopping : bool or "auto"
        Choose the number of trees on the latest 15% of the rows (a hashed 15% without time), then refit on all.
        "auto" does so unless `n_estimators` is given.
    """

    n_estimators: int | None = None
    learning_rate: float = 0.1
    max_depth: int = 6
    min_samples_leaf: float = 20
    l2_regularization: float = 1.0
    early_stopping: bool | str = "auto"

    def leaves(self, tree: int = 0, at: Any = None) -> pd.DataFrame:
        """A tree's leaves: each one's `rule`, `rows`, and a column for each weight, `level` first.

        Tree 0 includes the base score. Weights are on the link scale, in the time column's unit (days for dates),
        with t = 0 at zero for numeric time and at the first training date otherwise.

        With one or more times in `at`, there is a row for each time and leaf, with its `score`. The drift trees
        of `basis="auto"`, which come last, hold curves in place of weights and always answer in this form.
        """
        return tables.leaves_table(self._fitted(), tree, at)

    @property
    def n_estimators_(self) -> int:
        """The number of boosted trees."""
        return len(self._fitted().forest)

    @property
    def n_trees_(self) -> int:
        """The number of trees, with the drift trees."""
        return self.n_estimators_ + len(self._fitted().drift_trees)

    @property
    def drift_(self) -> pd.DataFrame:
        """What `basis="auto"` chose for the intercept and for each drift tree, as in `CyclicRegressor.drift_`."""
        model = self._fitted()
        names = [" × ".join(str(model.features[f].name) for f in one.credit[0]) for one in model.drift_trees]
        return drift_table(model.drift, names, model.curves, model.loss.link)

    @property
    def importances_(self) -> pd.Series:
        """Each feature's share of the gain of all splits, largest first."""
        return tables.importances(self._fitted()).sort_values(ascending=False, kind="stable")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.n_estimators is not None:
            require_number("n_estimators", self.n_estimators, 1, whole=True)
        require_number("learning_rate", self.learning_rate, 1e-9, 2)
        require_number("max_depth", self.max_depth, 0, limits.MAX_TREE_DEPTH, whole=True)
        require_number("min_samples_leaf", self.min_samples_leaf, 0)
        require_number("l2_regularization", self.l2_regularization, 0)
        if self.early_stopping not in (True, False, "auto"):
            raise ValueError(f"early_stopping must be True, False or 'auto', not {self.early_stopping!r}.")
        if any(isinstance(part, Column) and part.sign for basis in self._bases() for part in basis):
            raise ValueError("Trees cannot hold a Column to one sign. Leave out sign=, or use the factor model.")

    def _train(self, training: Training, **options: Any) -> TreeModel:
        if training.survey.signed:  # the loss has no floor there, and trees would seek those rows out
            raise ValueError("Trees cannot take negative sample weights. Subtract a background with the factor model.")
        bins = [self._learn_bins(name, sketch) for name, sketch in training.survey.features.items()]
        bins.sort(key=lambda one: one.sort_key)  # the order and names of the columns must not break a tie
        directions = self._directions({one.name: one for one in bins})
        design = training.design([] if self._automatic else self.basis)
        settings = TreeSettings(self.learning_rate, self.max_depth, self.min_samples_leaf, self.l2_regularization)
        grower = Grower(bins, directions, design, settings)
        # Single precision is quicker, and its rounding is far below a large table's noise. A fit with no penalty
        # is meant to be exact.
        sizes = (
            max(abs(training.survey.lowest), abs(training.survey.highest)),
            training.total_weight / training.survey.n_rows,
        )
        if (
            training.survey.n_rows >= 500_000
            and self.l2_regularization > 0
            and all(1e-6 < size < 1e9 for size in sizes)
        ):
            grower.layout.precision = np.float32
        fit = TreeFit(training, bins, grower, self.n_estimators, self.early_stopping, self._automatic)
        return fit.model(training.rows(bins, 262_144))

    def _learn_bins(self, name: Hashable, sketch: Sketch) -> Bins:
        if not isinstance(sketch, LevelSketch):
            return NumericBins.learn(name, sketch, self.max_bins)
        if len(sketch.levels) > limits.MAX_TREE_LEVELS:
            kept = sketch.weight > np.sort(sketch.weight)[-limits.MAX_TREE_LEVELS - 1]
            sketch = replace(sketch, levels=sketch.levels[kept], weight=sketch.weight[kept])
        return CategoryBins.learn(name, sketch)


@documented
@parameters
class GBDTERegressor(GBDTE, Regressor):
    """Boosted trees for amounts and counts, whose leaves hold weights on a basis such as `[1, t]`."""


@documented
@parameters
class GBDTEClassifier(GBDTE, Classifier):
    """Boosted trees for two classes, whose leaves hold weights on a basis such as `[1, t]`."""
