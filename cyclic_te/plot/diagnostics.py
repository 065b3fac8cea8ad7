"""Pictures of a whole model, and of one prediction."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from ..base import require_number
from ..cyclic.factor import FactorModel
from ..data.table import as_pandas
from ..evaluation.splits import number_periods
from ..losses import Quantile
from . import style
from .observed import Observed
from .style import Z95, Unit


def importances(model: Any, *, max_terms: int = 15, ax: Axes | None = None) -> Axes:
    """The largest of `model.importances_`: how far each term moves a prediction, or each feature's share of gain."""
    require_number("max_terms", max_terms, 1, whole=True)
    fitted, ax = model._fitted(), style.axes(ax, grid=None)
    every, has_factors = model.importances_, isinstance(fitted, FactorModel)
    shown = every.iloc[:max_terms]
    spell = Unit(fitted.loss.link).spell_size if has_factors else "{:.1%}".format
    colour = style.BLUE if has_factors else style.ORANGE
    style.bars(ax, list(shown.index), shown.to_numpy(), [spell(value) for value in shown], colour)
    style.hide_lengths(ax, shown.to_numpy())
    meaning = "typical effect on a prediction" if has_factors else "share of the splits’ gain"
    note = f" ({len(shown)} of {len(every):,})" * (len(shown) < len(every))
    style.label(ax, "Importance of the " + ("terms" if has_factors else "trees’ features"), meaning + note)
    return ax


def waterfall(model: Any, X: Any, row: int = 0, *, max_terms: int = 10, ax: Axes | None = None) -> Axes:
    """How one prediction comes about: from the common level, through each term or feature, largest first.

    Parameters
    ----------
    model : any estimator of this library
    X : table
    row : int
        The row's position in X.
    max_terms : int
        Any further terms are drawn as one.
    ax : Axes, optional
    """
    require_number("max_terms", max_terms, 1, whole=True)
    fitted, rows = model._fitted(), as_pandas(X)
    require_number("row", row, -len(rows), len(rows) - 1, whole=True)
    one, unit = rows.iloc[[row]], Unit(fitted.loss.link)
    parts = model.explain(one.to_numpy() if isinstance(X, np.ndarray) else one).iloc[0]
    start, steps = parts.iloc[0], parts.iloc[1:]
    steps = steps.iloc[np.argsort(-np.abs(steps.to_numpy()), kind="stable")]
    kept = len(steps) if len(steps) <= max_terms + 1 else max_terms
    names = [_with_value(name, one, fitted) for name in steps.index[:kept]]
    sizes = steps.to_numpy()
    if kept < len(steps):
        names, sizes = [*names, f"{len(steps) - kept} others"], np.append(sizes[:kept], sizes[kept:].sum())
    running = start + np.append(0.0, np.cumsum(sizes))

    ax, shown = style.axes(ax, grid="x"), unit.shown(running)
    ends = [f"{mean:.1%}" if unit.link == "logit" else style.number(mean, 4) for mean in fitted.loss.mean(running)]
    colours = [style.INK, *np.where(sizes > 0, style.ORANGE, style.BLUE), style.INK]
    notes = [ends[0], *map(unit.spell, sizes), ends[-1]]
    lengths, left = np.pad(np.diff(shown), 1), np.append(shown[0], shown)
    style.bars(ax, ["common level", *names, "prediction"], lengths, notes, colours, left)
    ax.plot(shown[[0, -1]], [0, len(shown)], "D", color=style.INK, markersize=4, zorder=3)
    ax.vlines(shown, np.arange(len(shown)), np.arange(len(shown)) + 1, color=style.GREY, linewidth=0.7, zorder=1)
    unit.scale(ax, np.append(running, running.max() + 0.15 * np.ptp(running)), "x", neutral=False)
    style.label(ax, "One prediction, step by step", "odds" if unit.link == "logit" else "prediction so far")
    return ax


def _with_value(name: Any, row: pd.DataFrame, fitted: Any) -> str:
    if name == "offset":
        return " and ".join(
            str(one) for one in (fitted.schema.exposure, fitted.schema.prior_prediction) if one is not None
        )
    if name not in row:
        return str(name)
    value = row[name].iloc[0]
    value = "missing" if pd.isna(value) else f"{value:.6g}" if isinstance(value, float | np.floating) else value
    return f"{style.shortened(name, 18)} = {style.shortened(value, 14)}"


def calibration(
    model: Any, X: Any, y: Any, *, sample_weight: Any = None, n_groups: int = 10, ax: Axes | None = None
) -> Axes:
    """The observed mean against the predicted one, in groups of rows sorted by prediction, with 95% intervals.

    For a quantile loss, the observed quantile takes the place of the mean.
    """
    observed = Observed(model, X, y, sample_weight)
    loss = observed.model.loss
    level = loss.quantile if isinstance(loss, Quantile) else None
    return draw_calibration({"observed": loss.mean(observed.score)}, observed.y, observed.weight, level, n_groups, ax)


def draw_calibration(predictions: dict[str, np.ndarray], y: np.ndarray, weight: np.ndarray, quantile: float | None,
                     n_groups: int = 10, ax: Axes | None = None) -> Axes:  # fmt: skip
    require_number("n_groups", n_groups, 1, whole=True)
    ax, entries, seen = style.axes(ax, grid="both"), [], []
    for (name, predicted), colour in zip(predictions.items(), style.PALETTE, strict=False):
        group = number_periods(predicted, weight, n_groups)
        totals = np.bincount(group, weight)
        x, found = (np.bincount(group, weight * values) / totals for values in (predicted, y))
        if quantile is None:
            reach = Z95 * np.sqrt(np.bincount(group, (weight * (y - found[group])) ** 2)) / totals
            style.whiskers(ax, x, found - reach, found + reach, colour, 0.8)
        else:
            members = [group == i for i in range(len(x))]
            found = np.array([np.quantile(y[i], quantile, weights=weight[i], method="inverted_cdf") for i in members])
        entries.append((ax.plot(x, found, "o-", color=colour, markersize=4, linewidth=1.2)[0], style.text(name)))
        seen += [x.min(), x.max()]
    ends = [min(seen), max(seen)]
    entries.append((ax.plot(ends, ends, color=style.INK, linewidth=0.8, linestyle="--", zorder=1)[0], "perfect"))
    style.label(
        ax, "Calibration", "predicted", "observed mean" if quantile is None else f"observed {quantile:g} quantile"
    )
    style.legend(ax, entries)
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """A factor model's loss after each cycle of its final descent, with any validation loss."""
    if not isinstance(model._fitted(), FactorModel):
        raise TypeError(f"{type(model).__name__} is fitted tree by tree, and keeps no history of cycles.")
    history, ax, entries = model.history_, style.axes(ax), []
    names = {"loss": "training loss", "validation_loss": "validation loss"}
    for (column, name), colour in zip(names.items(), style.PALETTE, strict=False):
        if column in history:
            entries.append((ax.plot(history["cycle"], history[column], "o-", color=colour, markersize=3)[0], name))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(lambda value, _: style.number(value, 8))
    outcome = "Converged" if model.converged_ else "Not converged"
    style.label(ax, f"{outcome} after {len(history)} cycle{'s' * (len(history) != 1)}", "cycle", "per row")
    style.legend(ax, entries)
    return ax
