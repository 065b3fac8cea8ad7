"""GBDTE's trees."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.sparse import csr_array

from ..base import require_number
from ..gbdte import tables
from ..gbdte.model import TreeModel
from . import style
from .style import Unit
from .timeline import Timeline, averaged

_BRANCHES, _CURVES = 0.53, 0.81  # where the branches end and the curves begin, as shares of the width
_MOST_WEIGHTS = 6


def tree(model: Any, tree: int = 0, *, max_depth: int = 3, until: Any = None, ax: Axes | None = None) -> Axes:
    """A tree from left to right: its splits, then each leaf's rows, weights and curve over time.

    The curves share one scale. Tree 0 includes the base score and any common drift.

    Parameters
    ----------
    model : GBDTERegressor or GBDTEClassifier
    tree : int
        Its number, as for `leaves`. Drift trees come last.
    max_depth : int
        Deeper branches are cut off. A cut branch shows the mean of its leaves, weighted by their rows.
    until : time, optional
        Where the curves end.
    ax : Axes, optional
    """
    require_number("max_depth", max_depth, 0, whole=True)
    fitted = _tree_model(model)
    nodes = tables.nodes_table(fitted, tree)
    parent, depth = nodes["parent"].to_numpy(), np.zeros(len(nodes), int)
    for node in range(1, len(nodes)):
        depth[node] = depth[parent[node]] + 1
    deepest = min(max_depth, depth.max())
    ends = _ends(parent, depth, deepest, 0)
    ax = style.axes(ax, (10.0, 1.1 + 0.62 * len(ends)), grid=None)
    ax.set(xlim=(0, 1), ylim=(len(ends) - 0.25, -0.8))
    ax.set_axis_off()

    height, step = dict(zip(ends, map(float, range(len(ends))), strict=True)), (_BRANCHES - 0.02) / max(deepest, 1)
    for node in np.flatnonzero(depth < deepest)[::-1].tolist():
        if node not in height:
            height[node] = float(np.mean([height[child] for child in np.flatnonzero(parent == node).tolist()]))
    letters = max(int(step * style.width_in_points(ax) / 4.6), 8)
    for node in (node for node in height if node):
        left = 0.01 + step * (depth[node] - 1)
        right = _BRANCHES - 0.01 if node in ends else left + step
        ax.plot([left, left, right], [height[parent[node]], height[node], height[node]], color=style.GREY, linewidth=1)
        lines = textwrap.wrap(style.shortened(nodes["condition"][node], 2 * letters - 8), letters)
        ax.annotate("\n".join(style.text(line, letters) for line in lines), (left, height[node]), (4, 3),
                    textcoords="offset points", fontsize=8.5, color=style.INK)  # fmt: skip

    names = [name for name in fitted.design.names if name in nodes][:_MOST_WEIGHTS]
    means, n_leaves = _leaf_means(nodes)
    weights = means[ends] @ nodes[names].to_numpy()
    for row, node in enumerate(ends):
        size = f"{nodes['rows'][node]:,.0f} rows" + f", mean of {n_leaves[node]} leaves" * bool(n_leaves[node] > 1)
        spelled = [f"{style.text(name, 12)}: {style.number(one, 2 + (len(names) < 2))}"
                   for name, one in zip(names, _without_rounding(weights, row), strict=True)]  # fmt: skip
        lines = [size, *(",  ".join(spelled[i : i + 2]) for i in range(0, len(spelled), 2))]
        ax.text(_BRANCHES, row, "\n".join(lines), va="center", fontsize=8, color=style.INK)
    if fitted.schema.time:
        timeline = Timeline.until(fitted.schema.time, until, 300)
        values = _curves_of(fitted, tree, timeline, means[ends])
        if np.ptp(values, axis=1).max() > 1e-12 * np.abs(values).max():
            _curves(ax, timeline, values)
    style.label(ax, _title(model, tree))
    return ax


def leaves(model: Any, tree: int = 0, *, max_leaves: int = 8, until: Any = None, ax: Axes | None = None) -> Axes:
    """The curves over time of a tree's largest leaves, on common axes. Tree 0 includes the base score."""
    require_number("max_leaves", max_leaves, 1, whole=True)
    fitted = _tree_model(model)
    if fitted.schema.time is None:
        raise ValueError("This model has no time column, so its leaves have no curves. Use plot.tree.")
    nodes = tables.nodes_table(fitted, tree)
    shown = nodes[nodes["is_leaf"]].nlargest(max_leaves, "rows").sort_index()
    ax, unit, timeline = style.axes(ax), Unit(fitted.loss.link), Timeline.until(fitted.schema.time, until)
    values = _curves_of(fitted, tree, timeline, _leaf_means(nodes)[0][shown.index.to_numpy()])
    lines = zip(unit.shown(values), style.colours(len(shown), False), shown["rule"], strict=True)
    entries = [(timeline.draw(ax, curve, colour, 1.4), style.text(rule, 70)) for curve, colour, rule in lines]
    has_base = tree % model.n_trees_ == 0
    unit.scale(ax, values, neutral=not has_base)
    entries += timeline.mark(ax)
    note = f"the {len(shown)} largest of {nodes['is_leaf'].sum()} leaves" * bool(len(shown) < nodes["is_leaf"].sum())
    level = "odds" if unit.link == "logit" else "prediction"
    style.label(
        ax, f"{_title(model, tree)}: leaves over time", note, f"{level} after this tree" if has_base else unit.name
    )
    style.legend(ax, entries)
    return ax


def _tree_model(estimator: Any) -> TreeModel:
    fitted = estimator._fitted()
    if not isinstance(fitted, TreeModel):
        raise TypeError(f"{type(estimator).__name__} has factors, not trees. Use plot.factors.")
    return fitted


def _curves_of(fitted: TreeModel, tree: int, timeline: Timeline, mix: Any) -> np.ndarray:
    """A curve for each row of `mix`, which weights the nodes."""
    fast = timeline.fast_cycles(fitted.design, fitted.curves)
    return averaged(lambda times: mix @ tables.node_values(fitted, tree, times), timeline.times, fast)


def _title(model: Any, tree: int) -> str:
    number = tree % model.n_trees_
    return f"Tree {number}" + ", a drift tree" * (number >= model.n_estimators_)


def _ends(parent: np.ndarray, depth: np.ndarray, deepest: int, node: int) -> list[int]:
    """The leaves and cut branches below a node, from top to bottom."""
    children = np.flatnonzero(parent == node).tolist() if depth[node] < deepest else ()
    return [end for child in children for end in _ends(parent, depth, deepest, child)] or [node]


def _leaf_means(nodes: pd.DataFrame) -> tuple[Any, np.ndarray]:
    """The sparse matrix that averages each node's leaves by their rows, and the number of those leaves."""
    parent, rows, pairs = nodes["parent"].to_numpy(), np.abs(nodes["rows"].to_numpy()) + 1e-300, []
    for leaf in np.flatnonzero(nodes["is_leaf"]):
        node = leaf
        while node >= 0:
            pairs.append((node, leaf))
            node = parent[node]
    above, below = np.transpose(pairs)
    shares = rows[below] / np.bincount(above, rows[below])[above]
    return csr_array((shares, (above, below)), shape=(len(nodes),) * 2), np.bincount(above)


def _without_rounding(weights: np.ndarray, row: int) -> np.ndarray:
    return np.where(np.abs(weights[row]) < 1e-11 * np.abs(weights).max(axis=0), 0.0, weights[row])


def _curves(ax: Axes, timeline: Timeline, values: np.ndarray) -> None:
    """Drawn on the tree's own axes, a strip for each leaf, which is far quicker than axes for each."""
    times = timeline.times
    x = _CURVES + (1 - _CURVES) * (times - times[0]) / np.ptp(times)
    middle, room = (values.max() + values.min()) / 2, np.ptp(values) or 1.0
    for row, curve in enumerate(values):
        for part, colour in ((times <= timeline.axis.end, "#f1f4f7"), (times >= timeline.axis.end, style.FUTURE)):
            if part.any():
                ax.fill_between(x[part][[0, -1]], row - 0.45, row + 0.45, color=colour, linewidth=0)
        ax.plot(x, row - 0.8 * (curve - middle) / room, color=style.ORANGE, linewidth=1.2)
    scale = f"each from {style.number(values.min())} to {style.number(values.max())}"
    ax.text(1, len(values) - 0.48, scale, ha="right", va="top", fontsize=7.5, color=style.GREY)
    for time, place, side in zip(timeline.shown[[0, -1]], (_CURVES, 1), ("left", "right"), strict=True):
        ax.text(place, -0.52, style.moment(time, np.ptp(times)), ha=side, fontsize=7.5, color=style.GREY)
