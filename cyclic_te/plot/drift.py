"""Pictures of a drift analysis."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.patches import Patch

from ..base import require_number
from ..data.table import require_column
from . import style
from .style import Unit
from .term import commonest, spread_out
lazy from ..evaluation.drift import DriftAnalysis

_FEWEST_ROWS = 30  # for a lift that the axis has to make room for
# The usual reading of the population stability index.
_SHIFTS = {"stable": "#eef2f6", "shift > 0.1": "#f5c08c", "shift > 0.25": style.ORANGE}


def lift(analysis: DriftAnalysis, feature: Hashable, *, max_bins: int = 4, ax: Axes | None = None) -> Axes:
    """A feature's lift in each period, with 95% intervals: a line for each of its bins with the most rows.

    Of a numeric feature, bins are taken from across its range.
    """
    require_number("max_bins", max_bins, 1, whole=True)
    require_column(feature, analysis.stability.index, "feature")
    table, periods = analysis.lift[analysis.lift["feature"].isin([feature])], analysis.periods
    rows = table.groupby("bin", sort=False)["rows"].sum()
    is_number = feature in analysis.numeric
    shown = (spread_out if is_number else commonest)(rows.to_numpy(), max_bins)
    ax, entries, in_view = style.axes(ax), [], []
    middles, is_ratio = style.middles(periods), analysis.task.objective.link != "identity"
    for label, colour in zip(rows.index[shown], style.colours(len(shown), is_number), strict=True):
        one = table[table["bin"].isin([label])].set_index("period").reindex(periods.index)
        ax.fill_between(middles, one["low"], one["high"], color=colour, alpha=0.13, linewidth=0)
        entries.append((ax.plot(middles, one["lift"], "o-", color=colour, markersize=3)[0], style.text(label)))
        in_view.append(one)
    # A linear axis, since a lift may be 0.
    drawn = pd.concat(in_view)
    is_sound = drawn["rows"] >= min(_FEWEST_ROWS, drawn["rows"].median())
    values = np.append(drawn["lift"][is_sound].dropna(), is_ratio)
    room = 0.1 * (np.ptp(values) or 1.0)
    ax.set_ylim(max(values.min() - room, 0 if is_ratio else -np.inf), values.max() + room)
    ax.axhline(float(is_ratio), color=style.GREY, linewidth=0.8, zorder=1)
    ax.yaxis.set_major_formatter(Unit(analysis.task.objective.link).tick)
    style.time_ticks(ax, middles)
    note = f"{len(shown)} of {len(rows):,} bins" * (len(shown) < len(rows))
    style.label(ax, f"Lift of {style.text(feature, 36)}", note, f"bin’s mean {'over' if is_ratio else 'less'} period’s")
    style.legend(ax, entries)
    return ax


def stability(analysis: DriftAnalysis, *, max_features: int = 15, ax: Axes | None = None) -> Axes:
    """The population stability index of the least stable features in each period."""
    require_number("max_features", max_features, 1, whole=True)
    table, ax = analysis.stability.iloc[:max_features], style.axes(ax, grid=None)
    norm = BoundaryNorm([0, 0.1, 0.25, max(table.to_numpy().max(), 0.25) + 1], len(_SHIFTS))
    ax.pcolormesh(table.to_numpy(), cmap=ListedColormap(list(_SHIFTS.values())), norm=norm, edgecolors="white", lw=1)
    ax.set_ylim(max(len(table), 3), 0)
    ax.set_yticks(np.arange(len(table)) + 0.5, [style.text(name) for name in table.index])
    starts = analysis.periods["start"]
    ticks = np.arange(len(starts))[:: -(-len(starts) // 4)]
    span = style.span(starts.iloc[0], analysis.periods["end"].iloc[-1])
    ax.set_xticks(ticks, [style.moment(time, span) for time in starts.iloc[ticks]], ha="left", fontsize=8)
    ax.spines["bottom"].set_visible(False)
    note = f"the {len(table)} least stable of {len(analysis.stability):,} features"
    style.label(ax, "Population stability", note * (len(table) < len(analysis.stability)))
    style.legend(ax, [(Patch(color=colour), name) for name, colour in _SHIFTS.items()])
    return ax


def drift_ranking(analysis: DriftAnalysis, *, max_terms: int = 15, ax: Axes | None = None) -> Axes:
    """How far each term drifts. Those whose drift is not clear are grey."""
    require_number("max_terms", max_terms, 1, whole=True)
    table, ax = analysis.ranking.iloc[:max_terms], style.axes(ax, grid=None)
    sizes, unit = table["size"].to_numpy(), Unit(analysis.task.objective.link)
    colours = pd.Series({True: style.BLUE, False: "#c9cfd6"})
    style.bars(ax, list(table.index), sizes, list(map(unit.spell_size, sizes)), table["drifts"].map(colours))
    style.hide_lengths(ax, sizes)
    note = f" ({len(table)} of {len(analysis.ranking):,})" * (len(table) < len(analysis.ranking))
    style.label(ax, "Drift of the terms", f"typical departure from a static factor{note}")
    style.legend(
        ax, [(Patch(color=colour), name) for colour, name in zip(colours, ("drifts", "not clear"), strict=True)]
    )
    return ax
