"""A fitted GBDTE model as tables that people read."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..data.bins import Bins, NumericBins
from ..engine.curves import Curves
from .forest import Forest
from .model import TreeModel

_LISTED_CATEGORIES = 12


def locate_tree(model: TreeModel, tree: int) -> tuple[Forest, int, Curves | None]:
    """The forest that holds a tree, its number there, and its curves if it is a drift tree: those come last."""
    count = len(model.forest) + len(model.drift_trees)
    if not -count <= tree < count:
        raise IndexError(f"The model has {count} trees, so there is no tree {tree}.")
    tree %= count
    if tree < len(model.forest):
        return model.forest, tree, None
    one = model.drift_trees[tree - len(model.forest)]
    return one.tree, 0, one.curves


def describe(bins: Bins, allowed: np.ndarray) -> str:
    """The condition that a row's code is among the `allowed` ones."""
    regular = np.flatnonzero(allowed[: bins.n_regular])
    extra = ["missing"] if allowed[bins.missing] else []
    if not len(regular):
        return f"{bins.name} is {'missing' if extra else 'unseen'}"
    if isinstance(bins, NumericBins):
        edges, low, high = bins.format(bins.edges), regular[0], regular[-1]
        if low == high and bins.single[low]:
            text = f"{bins.name} = {bins.regular_labels()[low]}"
        elif high == bins.n_regular - 1:
            text = f"{bins.name} ≥ {edges[low - 1]}" if low else f"{bins.name} is present"
        else:
            text = f"{edges[low - 1]} ≤ " * bool(low) + f"{bins.name} < {edges[high]}"
        return f"({text} or missing)" if extra else text
    labels = [str(label) for label in np.array(bins.regular_labels(), object)[regular]] + extra
    if len(labels) > _LISTED_CATEGORIES:
        labels = [*labels[: _LISTED_CATEGORIES - 2], f"… {len(labels) - _LISTED_CATEGORIES + 2} more"]
    return f"{bins.name} = {labels[0]}" if len(labels) == 1 else f"{bins.name} in {{{', '.join(labels)}}}"


def nodes_table(model: TreeModel, tree: int) -> pd.DataFrame:
    """Every node of a tree, parents first, numbered from 0: its `parent`, own `condition` and whole `rule`."""
    forest, number, _ = locate_tree(model, tree)
    first, stop = (int(node) for node in forest.starts[number : number + 2])

    def column_of(feature: int) -> int:
        return model.schema.features.index(model.features[feature].name)

    allowed: dict[int, dict[int, np.ndarray]] = {first: {}}
    records: list[dict[Hashable, object]] = [{"parent": -1, "condition": "all", "rule": "all"}]
    for node in range(first, stop):
        if forest.left[node] == node:
            continue
        feature = int(forest.feature[node])
        bins = model.features[feature]
        right = forest.goes_right(node, bins.size)
        right_or_left = (~right, right)
        for child, codes in enumerate(right_or_left, start=int(forest.left[node])):
            codes[bins.missing] &= model.has_missing[feature]
            allowed[child] = allowed[node] | {feature: codes & allowed[node].get(feature, True)}
            rule = " and ".join(
                describe(model.features[f], allowed[child][f]) for f in sorted(allowed[child], key=column_of)
            )
            records.append({"parent": node - first, "condition": describe(bins, allowed[child][feature]), "rule": rule})
    table = pd.DataFrame(records).assign(is_leaf=forest.is_leaf()[first:stop], rows=forest.rows[first:stop])
    if forest is model.forest:
        weights = forest.weights[first:stop] @ model.design.to_user.T
        weights[:, 0] += model.constant * (number == 0)
        table[model.design.names] = weights
    return table


def node_values(model: TreeModel, tree: int, time: np.ndarray) -> np.ndarray:
    """An array of shape (nodes, times): each node's link-scale value, with data columns at their means.

    Tree 0 includes the base score and the common drift. A drift tree's inner nodes are zero.
    """
    forest, number, curves = locate_tree(model, tree)
    if curves:
        return curves.at(time)
    clock = model.design.clock(time)
    values = forest.weights[forest.starts[number] : forest.starts[number + 1], : clock.shape[1]] @ clock.T
    return values + (model.constant + sum(one.at(time) for one in model.curves)) * (number == 0)


def leaves_table(model: TreeModel, tree: int, at: object) -> pd.DataFrame:
    nodes = nodes_table(model, tree)
    leaves = nodes[nodes["is_leaf"]].drop(columns=["parent", "condition", "is_leaf"])
    axis, curves = model.schema.time, locate_tree(model, tree)[2]
    if at is None and curves is None:
        return leaves.reset_index(drop=True)
    if axis is None:
        raise ValueError("This model has no time column, so its leaves are the same at all times. Leave out at=.")
    time = np.array([axis.start, axis.end]) if at is None else axis.encode(at)
    values = node_values(model, tree, time)[leaves.index]
    table = pd.concat([leaves[["rule", "rows"]]] * len(time), ignore_index=True)
    return table.assign(time=axis.decode(np.repeat(time, len(leaves))), score=values.T.ravel())


def importances(model: TreeModel) -> pd.Series:
    """Each feature's share of the gain of all splits."""
    forests = [model.forest, *(one.tree for one in model.drift_trees)]
    gains = sum(
        np.bincount(forest.feature, forest.gain, len(model.features))[: len(model.features)] for forest in forests
    )
    shares = pd.Series(gains / (np.sum(gains) or 1.0), pd.Index([bins.name for bins in model.features], dtype=object))
    return shares.rename("importance")
