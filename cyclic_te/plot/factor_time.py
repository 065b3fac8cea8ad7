"""Each bin's factor over time."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from ..base import as_list, require_number
from ..cyclic.factor import FactorModel
from . import style
from .observed import Observed
from .style import Z95
from .term import TermView, is_scale, plausible
from .timeline import Timeline, averaged

# By length in days: the name, and a day since 1970 on which a cycle starts.
_CYCLES = {1: ("daily, from midnight", 0), 7: ("weekly, from Monday", 4), 365: ("yearly, from 1 January", 0)}


def factors_over_time(
    model: Any,
    term: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    bins: Sequence[Any] | None = None,
    max_bins: int = 5,
    column: Hashable = None,
    until: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A line for each bin's factor over time. The part beyond the training data is shaded and dashed.

    Parameters
    ----------
    model : CyclicRegressor or CyclicClassifier
    term : name, tuple of names, or "intercept"
    X, y, sample_weight : optional
        Rows of the past, the future or both. They add a dot for each bin and period, with its 95% interval: the
        factor that would have fitted those rows best, with the other terms held fixed. Along a number,
        neighbouring bins lend their rows, up to a twentieth of all on either side.
    bins : list, optional
        The labels of the bins to show, as `factors` gives them.
    max_bins : int
        Without `bins`, this many are shown: spread over a number's range, or the categories whose change matters most.
    column : name, optional
        Show each bin's slope in this `Column` of the basis in place of its factor.
    until : time, optional
        Where the lines end. By default, at the last time in X, or a fifth of the training span past its end.
    ax : Axes, optional
    """
    require_number("max_bins", max_bins, 1, whole=True)
    view = TermView.of(model, term, column)
    axis = view.model.schema.time
    if axis is None:
        raise ValueError("This model has no time column, so its factors never change. Use plot.factors.")
    observed = None if X is None and y is None else Observed(model, X, y, sample_weight)
    if observed and column is not None:
        raise ValueError("Observed values are drawn for factors, not for slopes. Leave out X and y, or column=.")
    cells = view.representatives(max_bins) if bins is None else view.find(as_list(bins))
    return draw_over_time(view, observed, cells, None if until is None else Timeline.until(axis, until), ax)


def draw_over_time(view: TermView, observed: Observed | None, cells: np.ndarray, timeline: Timeline | None = None,
                   ax: Axes | None = None) -> Axes:  # fmt: skip
    axis, bins, unit, ax = view.model.schema.time, view.factor.cells.bins, view.unit, style.axes(ax)
    assert axis is not None
    timeline = timeline or Timeline.of(axis, observed.block.time.max() if observed else None)
    fast = timeline.fast_cycles(view.factor.design, view.factor.curves)
    values = averaged(partial(view.values, cells=cells), timeline.times, fast)
    is_ordered = len(bins) == 1 and is_scale(bins[0])
    n_ordered = int((cells < bins[0].n_regular).sum()) if is_ordered else 0
    colours = style.colours(n_ordered, True)
    colours += [style.PALETTE[-1 - i % 4] for i in range(len(cells))] if n_ordered else style.colours(len(cells), False)
    entries, dots = [], [np.empty((2, 0))]
    for cell, curve, label, colour in zip(cells, values, view.labels(cells), colours, strict=False):
        entries.append((timeline.draw(ax, unit.shown(curve), colour), style.text(label) if bins else "fitted"))
        if observed:
            fitted = partial(np.interp, xp=timeline.times, fp=curve)
            time, found, error = observed.by_period(view.factor.cells, view.neighbours(cell), fitted)
            is_drawn = (timeline.times[0] <= time) & (time <= timeline.times[-1])
            time, found, error = time[is_drawn], found[is_drawn], error[is_drawn]
            low, high = unit.shown(found - Z95 * error), unit.shown(found + Z95 * error)
            style.whiskers(ax, axis.decode(time), low, high, colour, 0.3)
            ax.plot(axis.decode(time), unit.shown(found), "o", color=colour, markersize=3, markeredgewidth=0)
            dots.append(np.array([found, error]))
    unit.scale(ax, np.append(values, plausible(*np.hstack(dots))), neutral=bool(bins) or view.column >= 0)
    if observed:
        entries.append((Line2D([], [], color=style.GREY, marker="o", markersize=3, linestyle=""), "observed"))
    entries += timeline.mark(ax)
    notes = [f"{len(cells)} of {len(view.cells):,} bins"] * (len(cells) < len(view.cells))
    note = "; ".join(notes + ["short seasons averaged out"] * bool(fast))
    if bins or view.column >= 0:
        style.label(ax, f"{view.title} over time", note, view.quantity)
    else:
        style.label(
            ax, "The common level over time", note, "odds" if unit.link == "logit" else "level before all factors"
        )
    style.legend(ax, entries)
    return ax


def seasons(model: Any, *, ax: Axes | None = None) -> Axes:
    """One cycle of each season that `basis="auto"` found in the common level, for either model."""
    fitted = model._fitted()
    found = found_seasons(fitted)
    if not found:
        raise ValueError("This model has no automatic season. A Fourier basis shows in plot.factors_over_time.")
    ax, unit, share = style.axes(ax), style.Unit(fitted.loss.link), np.linspace(0, 1, 200, endpoint=False)
    entries, drawn = [], []
    for period, colour in zip(sorted({one.period for one in found}), style.PALETTE, strict=False):
        name, start = _CYCLES.get(int(period), (f"{period:g}", 0))
        drawn.append(sum(one.at(start + period * share)[0] for one in found if one.period == period))
        entries.append((ax.plot(share, unit.shown(drawn[-1]), color=colour, linewidth=1.8)[0], name))
    unit.scale(ax, drawn)
    ax.xaxis.set_major_formatter(PercentFormatter(1.0))
    style.label(ax, "Seasons", "share of the cycle" + " (UTC)" * (fitted.schema.time.kind == "zoned"), unit.name)
    style.legend(ax, entries)
    return ax


def found_seasons(fitted: Any) -> list[Any]:
    common = fitted.intercept if isinstance(fitted, FactorModel) else fitted
    return [curves for curves in common.curves if curves.period]
