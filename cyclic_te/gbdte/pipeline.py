"""The stages of a GBDTE fit."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.bins import Bins
from ..engine import passes
from ..engine.holdout import RowHash, between, time_quantile
from ..engine.rows import Rows
from ..training import Training
from .boosting import Boosting
from .grower import Grower
from .model import TreeModel

_HOLDOUT = 0.15
_MOST_TREES, _UNCHECKED_TREES = 2000, 100
_LEAST_HOLDOUT_ROWS, _LEAST_DISTINCT_ROWS = 50, 200


@dataclass
class TreeFit:
    training: Training
    bins: Sequence[Bins]
    directions: Mapping[Hashable, int]
    grower: Grower
    n_trees: int | None
    early_stopping: bool | str

    def model(self, rows: Rows) -> TreeModel:
        training = self.training
        boosting = Boosting(rows, self.grower, training.loss, self._tree_count(rows), training.progress)
        totals = rows.sum(passes.cell_totals, [(bins.key, bins.size) for bins in self.bins])
        return TreeModel(
            schema=training.schema,
            loss=boosting.loss,
            classes=training.encoding.classes,
            dispersion=boosting.totals.dispersion(boosting.loss),
            features=list(self.bins),
            has_missing=np.array([one[bins.missing, 1] != 0 for one, bins in zip(totals, self.bins, strict=True)]),
            directions=self.grower.directions,
            design=self.grower.design,
            constant=boosting.constant,
            forest=boosting.forest,
        )

    def _tree_count(self, rows: Rows) -> int:
        stops = self.n_trees is None if self.early_stopping == "auto" else self.early_stopping
        parts = self._holdout(rows) if stops else None
        if parts is None:
            return self.n_trees or _UNCHECKED_TREES
        most = self.n_trees or _MOST_TREES
        return len(Boosting(parts[0], self.grower, self.training.loss, most, self.training.progress, parts[1]).forest)

    def _holdout(self, rows: Rows) -> tuple[Rows, Rows] | None:
        """The latest rows, or without time a hashed share of them. None if they are too few to judge by."""
        times = self.training.survey.time
        if self.training.total_weight * _HOLDOUT < _LEAST_HOLDOUT_ROWS:
            return None
        if times is not None and len(times.low) > 1:
            cut = time_quantile(times, 1 - _HOLDOUT)
            return rows.subset(between, -np.inf, cut), rows.subset(between, cut, np.inf)
        hashed = RowHash.of(self.bins, self.training.seed)
        weights = rows.sum(hashed.bucket_weights)
        held = weights[: int(_HOLDOUT * len(weights))].sum() / weights.sum()
        if np.count_nonzero(weights) < _LEAST_DISTINCT_ROWS or not _HOLDOUT / 5 < held < 0.6:
            return None
        return rows.subset(hashed.within, _HOLDOUT, 1.0), rows.subset(hashed.within, 0.0, _HOLDOUT)
