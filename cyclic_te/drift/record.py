"""What a fitted model keeps of its automatic drift: enough to say what was chosen, and to go on from there."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..engine.curves import Curves
from .timeline import Timeline
from .track import COMMON, Grouping, Outlook, Track

_SEASONS = {1: "daily", 7: "weekly", 365: "yearly"}


@dataclass(eq=False)
class Course:
    """One part's drift. `position` is that of its factor or drift tree, or -1 for the common level."""

    position: int
    track: Track
    shifts: dict[str, float]

    @classmethod
    def of(cls, position: int, outlook: Outlook) -> Course:
        return cls(position, outlook.track, dict(outlook.shifts))


@dataclass(eq=False)
class DriftRecord:
    timeline: Timeline
    courses: list[Course]


def drift_table(
    record: DriftRecord | None, names: Sequence[Hashable], common: Sequence[Curves], link: str
) -> pd.DataFrame:
    """A row for the intercept and for each named part."""
    courses = {course.position: course for course in record.courses} if record else {}
    lines = []
    for position, name in enumerate(["intercept", *names], start=-1):
        line = {"term": name, "drift": "none", "size": 0.0, "evidence": np.nan, "kept": np.nan, "trend": np.nan}
        if position in courses and courses[position].track.drifts:
            line |= _describe(courses[position], link)
        lengths = sorted({int(curves.period) for curves in common if curves.period and position < 0})
        lines.append(line | {"seasons": ", ".join(_SEASONS[length] for length in lengths)})
    return pd.DataFrame(lines)


def _describe(course: Course, link: str) -> dict[str, object]:
    grouping = COMMON if course.position < 0 else Grouping("", "cells", len(course.track.observed))
    outlook = Outlook(grouping, course.track, link, course.shifts)
    paths, precision, weights = outlook.paths, course.track.precision, outlook.weights()
    share = precision.sum(axis=1) / precision.sum()
    size = np.sqrt(np.average((paths.lasting + paths.swing) ** 2, weights=precision))
    last = paths.lasting[:, -1] + paths.swing[:, -1]
    far = sum(weights[way] * outlook.ahead[way][:, -1] for way in ("holds", "falls", "stays"))
    kept = float(np.clip(share @ (far * last) / (share @ last**2 + 1e-300), 0, 1))
    trending = weights["continues"] * np.sqrt(share @ paths.slope**2) > 0.5 * size
    if trending:
        words = "continues" if weights["continues"] > 0.75 else "damps"
    else:
        words = "holds" if kept > 0.75 else "partly reverts" if kept > 0.25 else "reverts"
    return {
        "drift": words,
        "size": size,
        "evidence": course.track.evidence,
        "kept": kept,
        "trend": weights["continues"],
    }
