"""Daily and weekly seasons that no feature explains."""

import numpy as np

from ..data.time import TimeAxis
from ..engine import passes
from ..engine.curves import Curves
from ..engine.evidence import best_strength
from ..engine.rows import Block
from .residuals import Residuals, newton_steps
from .timeline import PERIOD, Timeline

_PHASE = "time", "phase"
_LEAST_CYCLES, _EVIDENCE = 4, 5.0


def candidates(axis: TimeAxis) -> list[tuple[float, int]]:
    """The length in days and the number of phases of each season that the times can show."""
    if axis.kind == "number":
        return []
    per_day = int(min(round(1 / axis.step), 48)) if axis.step < 0.51 else 0
    seasons = [(1.0, per_day), (7.0, 7 * (axis.step < 3.5)), (7.0, 7 * min(per_day, 24))]
    return [(length, phases) for length, phases in seasons if phases and axis.span >= _LEAST_CYCLES * length]


def _phase_sums(block: Block, length: float, phases: int, n_periods: int) -> np.ndarray:
    cycles = block.time / length + 1e-6 / phases
    block.codes[_PHASE] = ((cycles - np.floor(cycles)) * phases).astype(np.uint8)
    sums = passes.cross_sums(block, _PHASE, PERIOD, (phases, n_periods))
    del block.codes[_PHASE]
    return sums


def fit_season(residuals: Residuals, timeline: Timeline, length: float, phases: int) -> Curves | None:
    """A factor for each phase, if the phases differ by more than they vary from one period to the next."""
    g, h = np.moveaxis(residuals.rows.sum(_phase_sums, length, phases, timeline.n_periods), 2, 0)
    if timeline.merged * timeline.width >= length:  # a period's own level is not a season
        g = g + h * newton_steps(g.sum(axis=0), h.sum(axis=0))
    gradient, curvature = g.sum(axis=1), np.maximum(h.sum(axis=1), 0.0)
    spare = np.count_nonzero(h) - np.count_nonzero(curvature)
    if spare < 2 * np.count_nonzero(curvature):
        return None
    rest = g + h * newton_steps(gradient, curvature)[:, None]
    dispersion = max(residuals.dispersion, (rest**2).sum() / h.sum() * np.count_nonzero(h) / spare)
    strength, evidence = best_strength(curvature, -gradient, dispersion)
    if evidence < _EVIDENCE:
        return None
    values = newton_steps(gradient, curvature + strength)
    if residuals.loss.link == "log":
        values = np.log1p(np.maximum(values, -0.99))
    # Level within each phase: its knots lie just inside the ends, which are taken a hair early.
    starts = (np.arange(phases) - 1e-6) * length / phases
    knots = np.column_stack([starts, starts + (1 - 1e-6) * length / phases]).ravel()
    return Curves(np.append(knots, length + starts[0]), np.append(np.repeat(values, 2), values[0])[None], length)
