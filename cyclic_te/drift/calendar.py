"""What can mimic a common drift: features that the clock largely determines, and the time of year."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.time import TimeAxis, TimeKind
from ..engine import passes
from ..engine.curves import Curves
from ..engine.evidence import best_strength
from ..engine.rows import Block, Rows
from .kalman import MEMORY, SHOCK, SLOPE
from .process import Series, learn_settings
from .timeline import SLICE, Timeline
from .track import Track

YEAR = 365.2425
LEVEL_EVIDENCE = 2.0
_HARMONICS = np.arange(1, 7)
_SEASON_EVIDENCE = 5.0
_MOST_CLOCK_BINS = 64
_CLOCK_SHARE = 0.5001


def clock_share(table: np.ndarray) -> float:
    """How much of which cell a row is in its time explains, from a (cells, times) table of weights."""
    table = np.abs(table) / (np.abs(table).max() or 1.0)
    if not table.any():
        return 1.0
    by_time = table.sum(axis=0)
    impurity = 1 - ((table.sum(axis=1) / table.sum()) ** 2).sum()
    remaining = 1 - ((table**2).sum(axis=0) / np.where(by_time > 0, by_time, 1.0)).sum() / table.sum()
    return float(1 - remaining / impurity) if impurity > 1e-9 else 1.0


def follows_clock(table: np.ndarray) -> bool:
    return clock_share(table) > _CLOCK_SHARE


def _weights_by_slice(block: Block, layouts: Sequence[tuple[Hashable, int]], n_slices: int) -> list[np.ndarray]:
    block.work["g"] = block.work["h"] = np.ones(block.size) if block.weight is None else np.abs(block.weight)
    return [passes.cross_sums(block, key, SLICE, (size, n_slices))[:, :, 0] for key, size in layouts]


@dataclass
class Calendar:
    shares: dict[Hashable, float]  # each feature's `clock_share`, beyond chance
    clocks: list[Hashable]  # the features that follow the clock
    mixes: list[np.ndarray]  # for each of those, its bins' shares of each slice
    harmonics: np.ndarray  # of the year, as far as the slices can show them

    @classmethod
    def of(
        cls, rows: Rows, axis: TimeAxis, timeline: Timeline, features: dict[Hashable, tuple[Hashable, int]]
    ) -> Calendar:
        """`features` gives each feature's codes and their number."""
        few = {name: layout for name, layout in features.items() if layout[1] <= _MOST_CLOCK_BINS}
        tables = dict(zip(few, rows.sum(_weights_by_slice, list(few.values()), timeline.n_slices), strict=True))
        shares = {}
        for name, table in tables.items():
            chance = min(np.count_nonzero(table.any(axis=0)) / table.sum(), 0.9)
            shares[name] = max((clock_share(table) - chance) / (1 - chance), 0.0)
        clocks = [name for name, share in shares.items() if share > _CLOCK_SHARE]
        mixes = [tables[name][tables[name].any(axis=1)] / (tables[name].sum(axis=0) + 1e-300) for name in clocks]
        return cls(shares, clocks, [mix for mix in mixes if len(mix) > 1], cls.plain(axis.kind, timeline).harmonics)

    @classmethod
    def plain(cls, kind: TimeKind, timeline: Timeline) -> Calendar:
        """The time of year alone."""
        return cls({}, [], [], _HARMONICS[(_HARMONICS * timeline.width < YEAR / 3) & (kind != "number")])

    def _waves(self, time: np.ndarray) -> np.ndarray:
        angles = np.outer(self.harmonics, 2 * np.pi / YEAR * time)
        return np.vstack([np.sin(angles), np.cos(angles)]) / np.tile(self.harmonics, 2)[:, None]

    def separate(
        self, slices: np.ndarray, time: np.ndarray, observed: np.ndarray, precision: np.ndarray, provisional: bool
    ) -> tuple[Track, Curves | None]:
        """Split the level seen in these slices into drift and the calendar. Returns the drift, and any yearly season.

        A season is reported only once it has come round twice. A `provisional` split, made before any feature
        has had its say, allows for one as soon as the year overlaps itself.
        """
        blocks = [mix[:, slices] for mix in self.mixes]
        yearly = len(self.harmonics) > 0 and np.ptp(time) >= (1.0 if provisional else 1.9) * YEAR
        if yearly:
            blocks.append(self._waves(time))
        series = Series.of(time, observed[None], precision[None])
        if not blocks:
            return Track(time, observed[None], precision[None], *learn_settings(series, LEVEL_EVIDENCE)), None

        # The calendar gets the first chance, against a plain trend: a free curve would take it all.
        spread = np.average((observed - np.average(observed, weights=precision)) ** 2, weights=precision) + 1e-300
        settings = np.zeros(5)
        settings[[SLOPE, SHOCK, MEMORY]] = 100 * spread, 0.05 * spread, 0.1
        effects = np.zeros((len(blocks), len(time)))
        for sweep in range(2):
            _regress(series, settings, blocks, effects)
            rest = Series(series.time, series.observed - effects.sum(axis=0), series.noise)
            settings, evidence = learn_settings(rest, LEVEL_EVIDENCE, settings if sweep else None)
        coefficients, season_evidence = _regress(series, settings, blocks, effects)
        season = None
        if yearly and season_evidence > _SEASON_EVIDENCE:
            knots = np.linspace(0, YEAR, 147)
            season = Curves(knots, (coefficients @ self._waves(knots))[None], YEAR)
        elif yearly and not provisional:
            effects[-1] = 0.0
        effects -= np.average(effects[: len(self.mixes)].sum(axis=0), weights=precision) / len(effects)
        return Track(time, (observed - effects.sum(axis=0))[None], precision[None], settings, evidence), season


def _regress(
    series: Series, settings: np.ndarray, blocks: Sequence[np.ndarray], effects: np.ndarray
) -> tuple[np.ndarray, float]:
    """Generalised least squares with a learned ridge for each block, into `effects`.

    Returns the last block's coefficients and evidence.
    """
    spectra = []
    for block in blocks:
        solved = series.solve(settings, block)
        precision, directions = np.linalg.eigh(solved @ block.T)
        spectra.append((np.where(precision > 1e-9 * precision[-1], precision, 0.0), directions, directions.T @ solved))
    for _ in range(3 if len(blocks) > 1 else 1):
        for i, (block, (precision, directions, solved)) in enumerate(zip(blocks, spectra, strict=True)):
            score = (precision > 0) * (solved @ (series.observed[0] - effects.sum(axis=0) + effects[i]))
            strength, evidence = best_strength(precision, score, 1.0)
            coefficients = directions @ (score / (precision + strength))
            effects[i] = coefficients @ block
    return coefficients, evidence
