"""Several models side by side."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..base import require_number
from ..data.bins import NumericBins
from ..data.columns import as_values, holds_durations
from ..data.table import as_pandas, require_column
from . import style
from .style import Unit
from .term import commonest, spread_out
from .timeline import Timeline
lazy from ..evaluation import Comparison

_OWN_COLOURS = {"Cyclic": style.BLUE, "GBDTE": style.ORANGE, "Constant": style.GREY}
_TITLES = {"auc": "AUC", "pinball": "Pinball loss", "coverage": "Coverage of the 80% interval"}
_BACKGROUND_ROWS = 200


def loss_by_period(
    comparison: Comparison, metric: str = "loss", *, models: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Each model's score in each period of the future.

    Parameters
    ----------
    comparison : Comparison
    metric : {"loss", "auc", "pinball", "coverage"}
    models : list of str, optional
        By default, all that have this score.
    ax : Axes, optional
    """
    available = [name for name in ("loss", *_TITLES) if name in comparison.by_period]
    if metric not in available:
        raise ValueError(f"This comparison has no metric {metric!r}. Choose from {', '.join(map(repr, available))}.")
    ax = style.axes(ax)
    entries = _model_lines(ax, comparison, metric, models)
    if metric == "coverage":
        entries.append((ax.axhline(0.8, color=style.INK, linewidth=0.8), "aim"))
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1.0))
    name = _TITLES.get(metric) or comparison.task.metric[0].upper() + comparison.task.metric[1:]
    better = {"auc": "higher is better", "coverage": "share of rows inside"}.get(metric, "lower is better")
    style.label(ax, f"{name} by period", y=better)
    style.legend(ax, entries)
    return ax


def forecast_by_period(comparison: Comparison, *, models: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """The target's observed mean in each period of the future, and each model's mean prediction."""
    ax = style.axes(ax)
    entries = _model_lines(ax, comparison, "predicted", models)
    observed = ax.plot(
        style.middles(comparison.periods), comparison.periods["observed"], "o", color=style.INK, markersize=5
    )[0]
    style.label(ax, "Predicted and observed", y=f"mean {style.text(comparison.task.target)}")
    style.legend(ax, [(observed, "observed mean"), *entries])
    return ax


def _model_lines(ax: Axes, comparison: Comparison, column: str, models: Sequence[str] | None) -> list[Any]:
    table = comparison.by_period.pivot(index="period", columns="model", values=column).replace(np.inf, np.nan)
    if unknown := [name for name in models or () if name not in table]:
        raise ValueError(f"The comparison has no model {unknown[0]!r}. It has {', '.join(map(repr, table))}.")
    others = [name for name in comparison.models if name.removesuffix(" (static)") not in _OWN_COLOURS]
    colours = _OWN_COLOURS | {name: style.PALETTE[2 + i % 6] for i, name in enumerate(others)}
    times, entries = style.middles(comparison.periods), []
    for name in comparison.models if models is None else models:
        if table[name].notna().any():
            family, leads = name.removesuffix(" (static)"), name in ("Cyclic", "GBDTE")
            colour = colours.get(name) or colours[family]
            line = ax.plot(times, table[name], color=colour, linewidth=2 if leads else 1.1,
                           linestyle="-" if family == name else "--", marker="o", markersize=3 if leads else 2,
                           zorder=2 + leads)[0]  # fmt: skip
            entries.append((line, style.text(name)))
    style.time_ticks(ax, times)
    return entries


def effects(
    models: Mapping[str, Any], feature: Hashable, X: Any, *, max_values: int = 4, ax: Axes | None = None
) -> Axes:
    """A feature's effect over time in several models: a colour for each value, a line style for each model.

    The effect of a value at a time is the mean link-scale score of a sample of X with the feature set to that value,
    less the sample's mean score as it is, both at that time (centred partial dependence). It includes interactions,
    and means the same for factors and for trees.

    Parameters
    ----------
    models : dict
        Fitted estimators of this library, by name, with one link. At least one has a time column.
    feature : name
    X : table
        Rows to average over. The picture reaches to their latest time.
    max_values : int
        The commonest categories, or this many quantiles of a number.
    ax : Axes, optional
    """
    require_number("max_values", max_values, 1, whole=True)
    fitted = [model._fitted() for model in models.values()]
    timed = [model.schema for model in fitted if model.schema.time]
    if not timed or len({model.loss.link for model in fitted}) > 1:
        raise ValueError("The models must share a link, and at least one of them needs a time column.")
    require_column(feature, timed[0].features, "feature")
    rows, axis = as_pandas(X), timed[0].time
    timeline = Timeline.of(axis, axis.encode(rows[axis.name]).max(), n_points=31)
    is_number = all(isinstance(bins, NumericBins) for bins in fitted[0].bins() if bins.name == feature)
    donors = _typical_rows(rows[feature], max_values, is_number)
    sample = np.random.default_rng(0).permutation(len(rows))[:_BACKGROUND_ROWS]

    # The grid's axes are (value, time, row), and its first value is each row's own.
    shape = (1 + len(donors), len(timeline.times), len(sample))
    sources = np.vstack([sample, np.repeat(donors[:, None], len(sample), axis=1)])
    grid = rows.iloc[np.broadcast_to(sample, shape).ravel()].reset_index(drop=True)
    times = np.broadcast_to(timeline.times[:, None], shape).ravel()
    grid[axis.name] = pd.to_timedelta(times, "D") if holds_durations(as_values(rows[axis.name])) else axis.decode(times)
    grid[feature] = rows[feature].array.take(np.broadcast_to(sources[:, None], shape).ravel())

    ax, unit = style.axes(ax), Unit(fitted[0].loss.link)
    colours, drawn = style.colours(len(donors), is_number), []
    keys: list[Any] = []
    for number, (name, model) in enumerate(models.items()):
        means = model._over_rows(grid, model.model_.score).reshape(shape).mean(axis=2)
        drawn.append(means[1:] - means[0])
        dashes: Any = ("-", "--", ":", "-.")[number % 4]
        for curve, colour in zip(drawn[-1], colours, strict=True):
            ax.plot(timeline.shown, unit.shown(curve), color=colour, linestyle=dashes, linewidth=1.6)
        keys.append((Line2D([], [], color=style.INK, linestyle=dashes), style.text(name)))
    unit.scale(ax, drawn)
    values = [f"{value:.6g}" if isinstance(value, float) else value for value in rows[feature].iloc[donors]]
    keys[:0] = [(Patch(color=colour), style.text(value)) for colour, value in zip(colours, values, strict=True)]
    style.label(ax, f"Effect of {style.text(feature, 36)}", y=unit.name)
    style.legend(ax, keys + timeline.mark(ax))
    return ax


def _typical_rows(column: pd.Series, count: int, is_number: bool) -> np.ndarray:
    """The positions of rows that hold the commonest values, or spread-out ones of a number."""
    codes, distinct = pd.factorize(column, sort=True)
    if not len(distinct):
        raise ValueError(f"Column {column.name!r} has no values in X, so it has no effect to show.")
    chosen = (spread_out if is_number else commonest)(np.bincount(codes[codes >= 0]), count)
    return np.array([np.argmax(codes == code) for code in chosen])
