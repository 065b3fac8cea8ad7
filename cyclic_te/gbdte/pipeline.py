"""The stages of a GBDTE fit."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from ..data.bins import Bins
from ..drift.automatic import Automatic
from ..drift.fit import DriftFit
from ..drift.record import Course, DriftRecord
from ..drift.residuals import set_base
from ..engine import passes
from ..engine.holdout import RowHash, between, sample_of, time_quantile
from ..engine.rows import Rows
from ..training import Training
from .boosting import Boosting
from .grower import Grower
from .model import DriftTree, TreeModel
from .static import Trees

_DISTRUST = 8.0
_HOLDOUT = 0.15
_BACKTEST_RATE = 0.3
_MOST_TREES, _UNCHECKED_TREES = 2000, 100
_LEAST_HOLDOUT_ROWS, _LEAST_DISTINCT_ROWS = 50, 200


@dataclass
class TreeFit:
    training: Training
    bins: Sequence[Bins]
    grower: Grower
    n_trees: int | None
    early_stopping: bool | str
    automatic: bool

    def model(self, rows: Rows) -> TreeModel:
        training = self.training
        automatic = Automatic.of(training, rows, self.bins) if self.automatic else None
        if automatic:
            # A feature whose values shift with time, such as a price that stands in for an item, splits the past
            # better than it will the future. Where a steadier feature does nearly as well, that one wins.
            shifting = np.array([automatic.calendar.shares.get(bins.name, 0.0) for bins in self.bins])
            self.grower.trust = 1 / (1 + _DISTRUST * np.sqrt(shifting))
        drift = automatic.begin(rows) if automatic else None
        trees = Trees(training, rows, self.bins, self.grower, self._tree_count(rows, drift))
        trees.fit()
        if automatic and drift:
            sample = sample_of(rows, self.bins, training.seed, timed=True)
            automatic.finish(drift, trees, automatic.backtests(sample, lambda past: self._earlier(trees, past)))
            trees.refit(drift)
        totals = rows.sum(passes.cell_totals, [(bins.key, bins.size) for bins in self.bins])
        model = TreeModel(
            schema=training.schema,
            loss=trees.loss,
            classes=training.encoding.classes,
            dispersion=trees.totals.dispersion(trees.loss),
            features=list(self.bins),
            has_missing=np.array([one[bins.missing, 1] != 0 for one, bins in zip(totals, self.bins, strict=True)]),
            directions=self.grower.directions,
            design=self.grower.design,
            constant=trees.boosting.constant,
            forest=trees.boosting.forest,
        )
        if drift:
            level, *others = drift.outlooks
            model.curves = [*drift.seasons, level.curves()]
            model.drift_trees = [DriftTree(trees.drift_trees[one.cells], one.curves()) for one in others]
            model.drift = DriftRecord(
                drift.timeline, [Course.of(i, one) for i, one in enumerate(drift.outlooks, start=-1)]
            )
        return model

    def _earlier(self, trees: Trees, past: Rows) -> Trees:
        """A backtest only has to leave much the same residuals, which fewer, bolder trees do."""
        settings, grower = self.grower.settings, copy(self.grower)
        haste = float(np.clip(min(_BACKTEST_RATE / settings.learning_rate, trees.n_trees / 10), 1, None))
        grower.settings = replace(settings, learning_rate=settings.learning_rate * haste)
        return Trees(self.training, past, self.bins, grower, round(trees.n_trees / haste))

    def _tree_count(self, rows: Rows, drift: DriftFit | None) -> int:
        stops = self.n_trees is None if self.early_stopping == "auto" else self.early_stopping
        parts = self._holdout(rows) if stops else None
        if parts is None:
            return self.n_trees or _UNCHECKED_TREES
        (earlier, holdout), training = parts, self.training
        if drift:
            for part in parts:
                part.run(set_base, [(None, drift.provisional)])
        boosting = Boosting(
            earlier, self.grower, training.loss, self.n_trees or _MOST_TREES, training.progress, holdout
        )
        if not drift:  # with drift, the backtests give forecasts
            boosting.score(holdout)
            training.forecasts.append((self._cut(), holdout))
        return len(boosting.forest)

    def _cut(self) -> float:
        """The time at which the holdout starts, or NaN if time cannot split the rows."""
        times = self.training.survey.time
        return time_quantile(times, 1 - _HOLDOUT) if times is not None and len(times.low) > 1 else np.nan

    def _holdout(self, rows: Rows) -> tuple[Rows, Rows] | None:
        """The latest rows, or without time a hashed share of them. None if they are too few to judge by."""
        if self.training.total_weight * _HOLDOUT < _LEAST_HOLDOUT_ROWS:
            return None
        if not np.isnan(cut := self._cut()):
            return self.training.before(rows, cut), rows.subset(between, cut, np.inf)
        hashed = RowHash.of(self.bins, self.training.seed)
        weights = rows.sum(hashed.bucket_weights)
        held = weights[: int(_HOLDOUT * len(weights))].sum() / weights.sum()
        if np.count_nonzero(weights) < _LEAST_DISTINCT_ROWS or not _HOLDOUT / 5 < held < 0.6:
            return None
        return rows.subset(hashed.within, _HOLDOUT, 1.0), rows.subset(hashed.within, 0.0, _HOLDOUT)
