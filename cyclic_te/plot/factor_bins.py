"""A term's factors across its bins."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from ..base import require_number
from ..data.bins import Bins, CategoryBins, NumericBins
from . import style
from .style import Z95
from .term import TermView, is_scale, plausible

_FOOT = 0.2  # the room for the row counts, as a share of the factors' range
_FEWEST_FOR_CURVE = 9
_MOST_TICKS = 12
_CROWD = 40


def factors(
    model: Any, term: Any, at: Any = None, *, column: Hashable = None, max_bins: int = 24, ax: Axes | None = None
) -> Axes:
    """A term's factor in each bin: the fit with its 95% credible band, raw estimates, and the rows behind them.

    A raw estimate comes from the bin's own training rows, with the other terms held fixed and no prior or smoothing.
    Missing and special values stand apart, on the right.

    Parameters
    ----------
    model : CyclicRegressor or CyclicClassifier
    term : name or tuple of names
    at : time or list of times, optional
        By default, the first and the last training time if the term follows time. The band is that of the last.
    column : name, optional
        Show each bin's slope in this `Column` of the basis, such as an elasticity, in place of its factor.
    max_bins : int
        Of more categories than this, those are shown that add most to the term's variance.
    ax : Axes, optional
    """
    require_number("max_bins", max_bins, 1, whole=True)
    view = TermView.of(model, term, column)
    times, unit, ax = view.times(at), view.unit, style.axes(ax)
    bins = view.factor.cells.bins
    is_curve = len(bins) == 1 and is_scale(bins[0]) and bins[0].n_regular >= _FEWEST_FOR_CURVE
    cells, x, n_regular, note = _along_scale(ax, view) if is_curve else _side_by_side(ax, view, times[-1:], max_bins)
    values, reach = view.values(times, cells), Z95 * view.errors(times[-1:], cells)[:, 0]
    low, high = unit.shown(values[:, -1] - reach), unit.shown(values[:, -1] + reach)

    joined, apart = slice(n_regular * is_curve), slice(n_regular * is_curve, None)
    band = ax.fill_between(x[joined], low[joined], high[joined], color=style.BLUE, alpha=0.18, linewidth=0)
    style.whiskers(ax, x[apart], low[apart], high[apart], style.BLUE, 0.18).set(linewidth=7, solid_capstyle="butt")
    names = view.moments(times) if at is not None or view.follows_time else ["fitted"]
    colours = np.roll(style.colours(len(times), False), -1)
    entries: list[Any] = []
    for curve, name, colour in zip(unit.shown(values.T), names, colours, strict=True):
        line = ax.plot(x[joined], curve[joined], color=colour, linewidth=1.9, zorder=3)[0]
        dots = ax.plot(x[apart], curve[apart], "o", color=colour, markersize=5, zorder=3)[0]
        entries.append((line if is_curve else dots, name))
    entries.append((band, "95% band"))

    in_view = [values.ravel(), *(plausible(values[:, -1] + sign * reach, reach) for sign in (-1, 1))]
    if column is None:
        raw, error = view.raw(cells)
        in_view.append(plausible(raw, error))
        if len(cells) > _CROWD:  # intervals that span the picture would paint it grey
            raw = np.where(Z95 * error <= np.ptp(np.concatenate(in_view)) / 2, raw, np.nan)
        beside = x if is_curve else x + 0.24
        faint = 0.3 if len(cells) > _CROWD else 0.8
        style.whiskers(ax, beside, unit.shown(raw - Z95 * error), unit.shown(raw + Z95 * error), style.GREY, faint)
        entries.append((ax.plot(beside, unit.shown(raw), ".", color=style.GREY, markersize=4)[0], "raw, 95% interval"))
    unit.scale(ax, np.concatenate(in_view), foot=_FOOT)
    entries.append(_row_counts(ax, x, view.rows[cells], n_regular if is_curve else 0))
    if 0 < n_regular < len(cells):
        ax.axvline((x[n_regular - 1] + x[n_regular]) / 2, color=style.GREY, linewidth=0.8, linestyle=":")
    style.label(ax, view.title, note, view.quantity)
    style.legend(ax, entries)
    return ax


def _along_scale(ax: Axes, view: TermView) -> tuple[np.ndarray, np.ndarray, int, str]:
    """Ordered bins at their values, or evenly spaced if a long tail would squeeze most of them into a corner."""
    bins, cells = view.factor.cells.bins[0], view.cells
    n, labels, note = bins.n_regular, view.labels(cells), ""
    x = ticks = np.arange(n, dtype=float)
    if isinstance(bins, NumericBins) and bins.time_kind == "number" and _is_even(bins):
        x = bins.centres
        ticks = np.asarray(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(x[0], x[-1]))
        ticks = ticks[(x[0] <= ticks) & (ticks <= x[-1] + 1e-9 * np.ptp(x))]
        names = bins.format(np.round(ticks, 12 - int(np.log10(np.ptp(x)))) + 0.0)
    else:
        count = 6 if isinstance(bins, NumericBins) else _MOST_TICKS
        ticks = np.unique(np.linspace(0, n - 1, count).round().astype(int))
        names = bins.format(bins.centres[ticks]) if isinstance(bins, NumericBins) else [labels[i] for i in ticks]
        note = "bins, evenly spaced" * isinstance(bins, NumericBins)
    extra = x[-1] + 0.14 * np.ptp(x) * np.arange(1, len(cells) - n + 1)
    style.name_ticks(ax, [*ticks, *extra], [*names, *labels[n:]])
    return cells, np.append(x, extra), n, note


def _is_even(bins: NumericBins) -> bool:
    passed = np.cumsum(bins.weight)
    low, high = bins.centres[np.searchsorted(passed, passed[-1] * np.array([0.1, 0.9]))]
    return bool(high - low > 0.25 * np.ptp(bins.centres))


def _side_by_side(ax: Axes, view: TermView, time: np.ndarray, max_bins: int) -> tuple[np.ndarray, np.ndarray, int, str]:
    """Bins one by one: in their own order if they have one, else by their factor."""
    cells, bins = view.weightiest(max_bins), view.factor.cells.bins
    is_extra = cells >= bins[0].n_regular if len(bins) == 1 else np.zeros(len(cells), bool)
    if len(bins) != 1 or not _has_order(bins[0]) or len(cells) < len(view.cells):
        cells = cells[np.lexsort([view.values(time, cells)[:, 0], is_extra])]
    x = np.arange(len(cells)) + 0.5 * is_extra
    style.name_ticks(ax, x, view.labels(cells))
    ax.set_xlim(-0.6, x[-1] + 0.7)
    note = f"the {len(cells)} of {len(view.cells):,} bins that matter most" * (len(cells) < len(view.cells))
    return cells, x, int((~is_extra).sum()), note


def _has_order(bins: Bins) -> bool:
    return is_scale(bins) or (isinstance(bins, CategoryBins) and bins.levels.dtype != object)


def _row_counts(ax: Axes, x: np.ndarray, rows: np.ndarray, n_joined: int) -> tuple[Any, str]:
    """Bars along the foot, as one outline."""
    half = np.full(len(x), 0.015 * np.ptp(x) if n_joined else 0.35)
    if n_joined:
        gaps = np.diff(x[:n_joined])
        half[:n_joined] = 0.45 * np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
    heights = np.column_stack([0.12 * rows / (rows.max() or 1.0), np.zeros(len(x))]).ravel()[:-1]
    edges = np.column_stack([x - half, x + half]).ravel()
    bars = ax.fill(edges.repeat(2), np.pad(heights.repeat(2), 1), color="#c9cfd6", linewidth=0, zorder=1,
                   transform=ax.get_xaxis_transform())[0]  # fmt: skip
    return bars, f"rows (most: {rows.max():,.0f})"


def interaction(model: Any, term: Any, at: Any = None, *, max_bins: int = 20, ax: Axes | None = None) -> Axes:
    """A heat map of a two-feature term. Combinations with no training rows are hatched.

    Parameters
    ----------
    model : CyclicRegressor or CyclicClassifier
    term : pair of names
    at : time, optional
        By default, the last training time.
    max_bins : int
        Of more categories than this along an axis, those are shown that add most to the term's variance.
    ax : Axes, optional
    """
    require_number("max_bins", max_bins, 1, whole=True)
    view = TermView.of(model, term)
    if len(view.factor.cells.bins) != 2 or np.ndim(at):
        raise ValueError(f"A heat map shows two features at one time. Use plot.factors for {term!r}.")
    time, cells, ax = view.times(at)[-1:], view.cells, style.axes(ax, grid=None)
    values = view.values(time, cells)[:, 0]
    places, sizes, titles = [], [], []
    for bins, codes, axis in zip(view.factor.cells.bins, view.factor.cells.codes(), (ax.xaxis, ax.yaxis), strict=True):
        used = kept = np.unique(codes[cells])
        if not is_scale(bins):
            matter = np.bincount(codes[cells], view.rows[cells] * (values**2 + 1e-300))[used]
            kept = np.sort(used[np.argsort(-matter, kind="stable")[:max_bins]])
        place = np.full(bins.size, -1)
        place[kept] = np.arange(len(kept))
        places.append(place[codes[cells]])
        sizes.append(len(kept))
        titles.append(style.text(bins.name) + f" ({len(kept)} of {len(used):,})" * (len(kept) < len(used)))
        ticks = np.arange(len(kept))[:: -(-len(kept) // _MOST_TICKS) if is_scale(bins) else 1]
        labels = np.array([*bins.labels(), "unseen"], object)[kept[ticks]]
        if axis is ax.xaxis:
            style.name_ticks(ax, ticks, list(labels))
        else:
            ax.set_yticks(ticks, [style.text(label, 20) for label in labels], fontsize=8)
    grid, inside = np.full(sizes[::-1], np.nan), (places[0] >= 0) & (places[1] >= 0)
    grid[places[1][inside], places[0][inside]] = values[inside]

    # A few extreme cells must not bleach the rest.
    reach = np.quantile(np.abs(values), 0.99, method="higher") or 1.0
    image = ax.imshow(grid, "RdBu_r", Normalize(-reach, reach), aspect="auto", interpolation="none", origin="lower")
    if np.isnan(grid).any():
        ax.patch.set(hatch="////", edgecolor=style.PALE, linewidth=0)
    bar = ax.figure.colorbar(image, ax=ax, ticks=np.linspace(-reach, reach, 5), fraction=0.05, pad=0.03,
                             format=ticker.FuncFormatter(lambda score, _: view.unit.spell(score)))  # fmt: skip
    style.tidy_colourbar(bar, view.unit.name)
    style.label(ax, view.title + (f" at {view.moments(time)[0]}" if view.follows_time else ""), *titles)
    return ax
