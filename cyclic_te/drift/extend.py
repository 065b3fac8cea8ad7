"""Carrying automatic drift on through new rows."""

from dataclasses import replace

import numpy as np

from ..data.sketch import NumberSketch
from ..data.time import TimeAxis
from ..engine.curves import Curves
from ..engine.rows import Rows
from .calendar import Calendar
from .fit import GROUPING_EVIDENCE, fit_track
from .record import Course, DriftRecord
from .residuals import Residuals
from .timeline import MOST_PERIODS, MOST_SLICES
from .track import COMMON, Grouping, Outlook, Track


class Extension:
    """`rows` are the new ones; those outside `recent` count as at its ends.

    Start `residuals` whenever they hold fresh scores.
    """

    def __init__(self, record: DriftRecord, rows: Rows, recent: TimeAxis, times: NumberSketch, fade: float) -> None:
        timeline = record.timeline.moved_to(*np.clip([times.low[0], times.high[-1]], recent.start, recent.end))
        timeline.assign(rows)
        self.residuals, self.fade, self.record = Residuals(rows, timeline), fade, record
        self.calendar = Calendar.plain(times.time_kind, timeline)
        self.season: Curves | None = None  # what the longer history adds to the yearly season

    def anticipate(self) -> Curves:
        """The common level with the new periods, before anything else has moved."""
        common = self.record.courses[0]
        extended, curves = self.extend(common, None, common.track)
        self.level, self.season = extended.track, None
        return curves

    def extend(self, course: Course, grouping: Grouping | None, held: Track) -> tuple[Course, Curves]:
        """The course with the new periods, and its curves. So far the scores hold the curves of the track `held`."""
        residuals, grouping, old = self.residuals, grouping or COMMON, course.track
        link, time = residuals.loss.link, residuals.time(grouping)
        forecast = Outlook(replace(grouping, blend=None), held, link, course.shifts).curves().at(time)
        observed, precision = residuals.read(grouping)
        joined = _merged(
            np.concatenate([old.time, time]),
            np.hstack([old.observed, forecast + observed]),
            np.hstack([self.fade * old.precision, precision]),
            2 * (MOST_SLICES if grouping is COMMON else MOST_PERIODS),
        )
        if grouping is COMMON:
            track, self.season = self.calendar.separate(np.empty(0), joined[0], joined[1][0], joined[2][0], False)
        else:
            # The factors were fitted around the old curves, so a drift is never simply dropped.
            track = fit_track(*joined, -np.inf if old.drifts else GROUPING_EVIDENCE)
        outlook = Outlook(grouping, track, link, course.shifts)
        seen = Curves(track.time, outlook.past + outlook.paths.shock).at(time)
        residuals.move(grouping, seen - forecast)
        if grouping is COMMON and self.season:
            residuals.add(self.season)
        return replace(course, track=track), outlook.curves()


def _merged(
    time: np.ndarray, observed: np.ndarray, precision: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In order of time, with equal times pooled, and neighbours too while there are more than `most`."""
    distinct, column = np.unique(time, return_inverse=True)
    column //= -(-len(distinct) // most)
    pool = (column[:, None] == np.arange(column.max() + 1)).astype(float)
    total = precision @ pool
    return time @ pool / pool.sum(axis=0), (precision * observed) @ pool / np.where(total > 0, total, 1.0), total
