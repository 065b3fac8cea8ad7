"""`basis="auto"` around a static model of either kind."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from ..data.bins import Bins, NumericBins
from ..data.gaps import without_long_gaps
from ..data.time import TimeAxis
from ..engine import passes
from ..engine.curves import Curves
from ..engine.holdout import between
from ..engine.passes import Totals
from ..engine.rows import Block, Rows
from ..losses import Loss
from ..training import Training
from . import backtest
from .backtest import INTERACTION, Adder, Backtest, kind_of
from .calendar import Calendar
from .fit import DriftFit
from .residuals import set_base
from .timeline import Timeline
from .track import WAYS, Grouping

_LEAST_PERIODS, _LEAST_ROWS = 5, 50
_HORIZON, _LONGEST_HORIZON = 0.2, 0.3  # of the span
_CALENDAR_BINS = 24


class Static(Protocol):
    """A static model in training on some rows, on top of their base score."""

    loss: Loss
    totals: Totals

    def fit(self) -> None:
        """Fit, and leave the scores in the rows."""

    def propose(self, drift: DriftFit, attempt: Callable[[Grouping], bool]) -> None:
        """Offer the groupings that may drift."""

    def refit(self, drift: DriftFit) -> None:
        """Follow a change of the base score."""

    def prepare(self, rows: Rows) -> None:
        """Give other rows the codes of the groupings."""

    def score(self, rows: Rows) -> None:
        """Give other rows their scores."""

    def optional(self) -> dict[Hashable, Adder]:
        """The parts of the model that the backtests may shrink."""


@dataclass
class Automatic:
    training: Training
    axis: TimeAxis
    timeline: Timeline
    calendar: Calendar
    period_weights: np.ndarray

    @classmethod
    def of(cls, training: Training, rows: Rows, features: Sequence[Bins]) -> Automatic | None:
        """Give the rows their time slices. None if there is too little history to learn any drift from."""
        axis = training.schema.time
        if axis is None or training.survey.time is None or axis.span == 0 or training.total_weight < _LEAST_ROWS:
            return None
        if training.survey.lowest == training.survey.highest:
            return None
        axis = without_long_gaps(axis, training.survey.time)
        timeline = Timeline.of(axis)
        weights = timeline.assign(rows).reshape(timeline.n_periods, -1).sum(axis=1)
        if np.count_nonzero(weights) < _LEAST_PERIODS:
            return None
        numeric = {bins: bins.coarsened(_CALENDAR_BINS) for bins in features if isinstance(bins, NumericBins)}
        merged = [
            (coarse.key, fine.key, fine.codes_in(coarse)) for fine, coarse in numeric.items() if coarse is not fine
        ]
        rows.run(passes.recode, merged)
        features = sorted(features, key=lambda bins: bins.sort_key)
        layouts = {one.name: (one.key, one.size) for one in (numeric.get(bins, bins) for bins in features)}  # type: ignore[call-overload]
        calendar = Calendar.of(rows, axis, timeline, layouts)
        rows.run(passes.forget_codes, [key for key, *_ in merged])
        return cls(training, axis, timeline, calendar, weights)

    def begin(self, rows: Rows) -> DriftFit:
        """Hold a provisional common level under whatever is fitted to the rows next."""
        drift = DriftFit(rows, self.axis, self.timeline, self.calendar)
        drift.hold_level(self.training.loss)
        return drift

    def finish(self, drift: DriftFit, static: Static, backtests: Sequence[Backtest] = ()) -> dict[Hashable, float]:
        """Learn the drift that the fitted static model leaves, and weigh its futures by the backtests.

        Returns the weights of the static model's optional parts.
        """
        drift.fit_common(static.loss, static.totals)
        drift.fit_groupings(partial(static.propose, drift))
        optional = list(static.optional())
        wanted = [(kind_of(way, one.is_common), one.grouping.name) for one in drift.outlooks for way in WAYS]
        shifts = backtest.shifts(backtests, list(dict.fromkeys(wanted + [(INTERACTION, name) for name in optional])))
        for one in drift.outlooks:
            one.shifts = {way: float(shifts[kind_of(way, one.is_common), one.grouping.name]) for way in WAYS}
        drift.rows.run(set_base, drift.held())
        self.training.progress.update()
        return {name: float(np.clip(1 + shifts[INTERACTION, name], 0, 1)) for name in optional}

    def backtests(self, rows: Rows, make_static: Callable[[Rows], Static]) -> list[Backtest]:
        """Fit it all again on the rows before each of two origins, and try the forecast on the rows after."""
        results = []
        for first, stop in self._windows():
            origin, end = self.timeline.period_start(first), self.timeline.period_start(stop)
            past, later = self.training.before(rows, origin), rows.subset(between, origin, end)
            if min(past.n_rows, later.n_rows) == 0:
                continue
            drift, static = self.begin(past), make_static(past)
            static.fit()
            self.finish(drift, static)
            static.refit(drift)
            static.prepare(later)
            later.run(set_base, drift.held())
            static.score(later)
            results.append(self._judge(drift, static, later, first, stop))
            self.training.forecasts.append((origin, later))
        return results

    def _windows(self) -> list[tuple[int, int]]:
        """The periods that each backtest forecasts, counted among those with rows."""
        axis, horizon = self.axis, self.training.horizon
        used = np.flatnonzero(self.period_weights)
        share = _HORIZON if horizon is None else min(horizon / axis.span, _LONGEST_HORIZON)
        length, before = max(round(share * len(used)), 1), np.cumsum(self.period_weights[used])
        starts = [start for start in (len(used) - length, len(used) - 2 * length) if start >= _LEAST_PERIODS - 1]
        return [(used[start], used[start + length - 1] + 1) for start in starts if before[start - 1] >= _LEAST_ROWS]

    def _judge(self, drift: DriftFit, static: Static, later: Rows, first: int, stop: int) -> Backtest:
        parts: dict[backtest.Part, list[Adder]] = {
            (INTERACTION, name): [add] for name, add in static.optional().items()
        }
        weights = dict.fromkeys(parts, 1.0)
        for one in drift.outlooks:
            for way, weight in one.weights().items():
                if (curves := one.way_curves(way)).values.any():
                    part = kind_of(way, one.is_common), one.grouping.name
                    weights[part] = weight
                    parts.setdefault(part, []).append(partial(_add_curves, one.cells, curves))
        stretch_of = (np.arange(self.timeline.n_periods) - first) * backtest.STRETCHES // (stop - first)
        totals, *sums = later.sum(backtest.stretch_sums, static.loss, list(parts.values()), stretch_of)
        return Backtest(weights, sums[0], sums[1], Totals(*totals).dispersion(static.loss))


def _add_curves(cells: Hashable, curves: Curves, block: Block, score: np.ndarray) -> np.ndarray:
    return curves.add(block, cells, score)
