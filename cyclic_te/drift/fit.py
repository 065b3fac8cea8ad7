"""One fit with drift. The static model and time are confounded, so the order matters:

1. a provisional common level is held fixed, or the static model would mistake growth for an effect of the month;
2. the static model is fitted;
3. seasons, the common level and each grouping's drift are learned from its residuals;
4. the static model is fitted again with all those held fixed.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..data.time import TimeAxis
from ..engine import passes
from ..engine.curves import Curves
from ..engine.passes import Totals
from ..engine.rows import Rows
from ..losses import Loss
from . import seasons
from .calendar import Calendar, follows_clock
from .process import Series, learn_settings
from .residuals import Held, Residuals, set_base
from .timeline import Timeline
from .track import COMMON, Grouping, Outlook, Track

GROUPING_EVIDENCE = 5.0
_MOST_ENTRIES, _MOST_QUIET_ENTRIES = 8_000_000, 50_000


@dataclass
class DriftFit:
    rows: Rows
    axis: TimeAxis
    timeline: Timeline
    calendar: Calendar
    seasons: list[Curves] = field(default_factory=list)
    outlooks: list[Outlook] = field(default_factory=list)  # the common level first
    quiet: list[Outlook] = field(default_factory=list)  # groupings with no drift so far, which updates watch
    gate: float = GROUPING_EVIDENCE

    def hold_level(self, loss: Loss) -> None:
        self.residuals = Residuals(self.rows, self.timeline)
        self.rows.run(set_base, [])
        constant, loss = passes.fit_constant(self.rows, loss, 2)
        self.residuals.start(loss, Totals(*self.rows.sum(passes.refresh, loss, constant)))
        level, _ = self._level(0.0, provisional=True)
        self.provisional = Curves(level.track.time, level.past - level.constant)
        self.rows.run(set_base, [(None, self.provisional)])

    def _level(self, current: np.ndarray | float, provisional: bool) -> tuple[Outlook, Curves | None]:
        residuals = self.residuals
        observed, precision = residuals.read(COMMON)
        when = residuals.used(COMMON), residuals.time(COMMON)
        track, season = self.calendar.separate(*when, (current + observed)[0], precision[0], provisional)
        return Outlook(COMMON, track, residuals.loss.link), season

    def fit_common(self, loss: Loss, totals: Totals) -> None:
        """The seasons and the common level, once the rows hold the static model's scores."""
        residuals = self.residuals
        residuals.start(loss, totals)
        for length, phases in seasons.candidates(self.axis):
            if season := seasons.fit_season(residuals, self.timeline, length, phases):
                self.seasons.append(season)
                residuals.add(season)
        level, season = self._level(self.provisional.values, provisional=False)
        self.outlooks = [level]
        if season:
            self.seasons.append(season)
            residuals.add(season)
        residuals.add(Curves(level.track.time, level.past - self.provisional.values))
        residuals.move(COMMON, level.paths.shock)

    def fit_groupings(self, propose: Callable[[Callable[[Grouping], bool]], None]) -> None:
        """`propose` is given a function that tries a grouping and says whether it drifts."""
        found: list[tuple[Outlook, np.ndarray]] = []

        def attempt(grouping: Grouping) -> bool:
            if grouping.size * self.timeline.n_periods > _MOST_ENTRIES:
                return False
            result = self._fit_grouping(grouping, None, np.zeros(1))
            found.extend([result] if result else [])
            return result is not None

        propose(attempt)
        # Where many groupings drift, the next one is likely to as well, and needs less evidence.
        self.gate = float(np.clip(3 + np.log((len(self.quiet) + 1) / (len(found) + 1)), 1, GROUPING_EVIDENCE))
        for doubtful in [one for one in self.quiet if found and one.track.evidence > self.gate / 2]:
            self.quiet.remove(doubtful)
            attempt(doubtful.grouping)
        # Once more, now that the others are out of the way and the curvature is nearer its end.
        again = (self._fit_grouping(old.grouping, old.track.settings, applied) for old, applied in found)
        self.outlooks += [result[0] for result in again if result]

    def _fit_grouping(
        self, grouping: Grouping, start: np.ndarray | None, applied: np.ndarray
    ) -> tuple[Outlook, np.ndarray] | None:
        """Learn a grouping's drift from what is left, and add it to the scores, which already hold `applied` of it."""
        residuals = self.residuals
        observed, precision = residuals.read(grouping)
        if start is None and follows_clock(precision):
            return None
        gate = self.gate + grouping.hurdle
        track = fit_track(residuals.time(grouping), applied + observed, precision, gate, start)
        outlook = Outlook(grouping, track, residuals.loss.link)
        if track.evidence <= gate:
            self.quiet += [outlook] * (precision.size <= _MOST_QUIET_ENTRIES)
            if start is not None:
                residuals.move(grouping, -applied)
            return None
        fitted = outlook.past + outlook.paths.shock
        if residuals.loss.link == "log" and start is None:  # a first Newton step is a ratio less 1, not its logarithm
            fitted = np.minimum(fitted, np.log1p(np.abs(fitted)))
        residuals.move(grouping, fitted - applied)
        return outlook, fitted

    def held(self) -> Held:
        """All that was found, to hold under the static model or to forecast with."""
        return [(None, season) for season in self.seasons] + [(one.cells, one.curves()) for one in self.outlooks]


def fit_track(
    time: np.ndarray, observed: np.ndarray, precision: np.ndarray, gate: float, start: np.ndarray | None = None
) -> Track:
    return Track(time, observed, precision, *learn_settings(Series.of(time, observed, precision), gate, start))
