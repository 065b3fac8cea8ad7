"""That a stored part's arrays agree with each other. Compiled kernels index with them and check nothing."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from .. import limits
from ..base import Estimator
from ..cyclic.factor import Factor, FactorModel
from ..data.bins import Bins, CategoryBins, NumericBins
from ..distributions.families import Family
from ..distributions.spread import Spread
from ..engine.cells import Cells
from ..engine.curves import Curves
from ..engine.design import Design
from ..gbdte.forest import Forest
from ..gbdte.model import DriftTree, TreeModel
from ..model import Model


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not agree with the rest of the model")


def _is(array: Any, kinds: str, *shape: int) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in kinds and array.shape == shape


@singledispatch
def check(part: Any) -> None:
    """Raise a ValueError if the part is inconsistent. The parts that it holds have been checked before it."""


@check.register
def _estimator(estimator: Estimator) -> None:
    model = estimator.model_
    _require(isinstance(model, FactorModel if hasattr(estimator, "factors") else TreeModel), "the parameters")
    _require(getattr(model.classes, "shape", None) == ((2,) if estimator._classifies else None), "the classes")
    if not estimator._classifies:
        _require(isinstance(model.spread, Spread), "the widths")
        _require_one_size_per_key(model, [factor.cells for factor in model.spread.factors])


@check.register
def _spread(spread: Spread) -> None:
    _require(isinstance(spread.family, Family) and all(isinstance(one, Factor) for one in spread.factors), "the widths")
    _require(all(len(one.cells.bins) <= 1 and one.design.size == 1 and not one.curves for one in spread.factors),
             "the widths")  # fmt: skip


@check.register
def _numeric_bins(bins: NumericBins) -> None:
    n, what = bins.n_regular, f"the bins of {bins.name!r}"
    _require(_is(bins.edges, "f", max(n - 1, 0)) and _is(bins.centres, "f", n) and _is(bins.single, "b", n), what)
    _require(bins.size <= 2**16 and (bins.edges[1:] >= bins.edges[:-1]).all(), what)


@check.register
def _category_bins(bins: CategoryBins) -> None:
    _require(_is(bins.levels, "biufO", bins.n_regular), f"the categories of {bins.name!r}")


@check.register
def _cells(cells: Cells) -> None:
    what = f"the cells of {cells.name!r}"
    _require(list(cells.dense) == [axis for axis in range(len(cells.bins)) if axis in cells.dense], what)
    _require(all(isinstance(bins, Bins) for bins in cells.bins) and cells.size <= limits.MAX_CELLS, what)
    if len(cells.grouping) > 1 and len(cells.combinations):
        sizes = [bins.size for bins in cells.grouping]
        _require(_is(cells.combinations, "u", cells.n_groups - 1, len(sizes)), what)
        _require((cells.combinations < sizes).all(), what)


@check.register
def _design(design: Design) -> None:
    _require(design.size <= limits.MAX_BASIS_SIZE, "the basis functions")
    for part in design.time:
        _require(np.size(part.function.evaluate(np.zeros(1))) == len(part.centre), "the basis functions")


@check.register
def _curves(curves: Curves) -> None:
    n = len(curves.knots)
    _require(2 <= n < 2**16 and _is(curves.knots, "f", n), "the knots of a curve")
    _require(_is(curves.values, "f", len(curves.values), n), "the values of a curve")


def _require_curves(curves: Sequence[Curves], n_cells: int) -> None:
    _require(all(isinstance(one, Curves) and len(one.values) == n_cells for one in curves), "the curves over time")


@check.register
def _factor(factor: Factor) -> None:
    _require(isinstance(factor.cells, Cells) and isinstance(factor.design, Design), "the parts of a factor")
    n, k, sums = factor.cells.size, factor.design.size, factor.sums
    what = f"the weights of {factor.cells.name!r}"
    _require(_is(factor.weights, "f", n, k) and _is(factor.covariance, "f", n, k, k), what)
    _require(_is(sums.gradient, "f", n, k) and _is(sums.curvature, "f", n, k, k), what)
    _require(_is(sums.target, "f", n) and _is(sums.rows, "f", n), what)
    _require_curves(factor.curves, n)


def _require_one_size_per_key(model: Model, users: Sequence[Bins | Cells]) -> None:
    """Rows hold one array of codes for each key, whoever reads it."""
    sizes = {bins.key: bins.size for bins in model.bins()}
    _require(all(sizes.setdefault(user.key, user.size) == user.size for user in users), "the bins")


@check.register
def _factor_model(model: FactorModel) -> None:
    factors = [model.intercept, *model.factors]
    _require(all(isinstance(factor, Factor) for factor in factors) and not model.intercept.cells.bins, "the factors")
    cells = [factor.cells for factor in factors]
    _require_one_size_per_key(model, [*cells, *(bins for one in cells for bins in one.bins)])
    _require(model.schema.time or not any(factor.follows_time for factor in factors), "the time functions")


@check.register
def _forest(forest: Forest) -> None:
    n, starts, what = len(forest.left), forest.starts, "the nodes of the trees"
    _require(_is(starts, "iu", len(forest) + 1) and _is(forest.depths, "iu", len(forest)), what)
    _require(starts[0] == 0 and starts[-1] == n and (starts[1:] > starts[:-1]).all(), what)
    _require(all(_is(array, "iu", n) and (array >= 0).all() for array in (forest.feature, forest.left)), what)
    _require(_is(forest.table, "u", n) and forest.bits.dtype == np.uint8 and forest.bits.ndim == 1, what)
    _require(_is(forest.rows, "f", n) and _is(forest.gain, "f", n) and len(forest.weights) == n, what)
    _require(((forest.depths >= 0) & (forest.depths <= limits.MAX_TREE_DEPTH)).all(), what)
    ends = np.repeat(starts[1:], np.diff(starts))
    _require((forest.is_leaf() | ((forest.left > np.arange(n)) & (forest.left < ends - 1))).all(), what)


def _require_paths(forest: Forest, features: Sequence[Bins]) -> None:
    """Every code of a node's feature has a bit, and no bit leads out of a leaf."""
    sizes, what = np.array([bins.size for bins in features] or [1]), "the splits of the trees"
    _require(isinstance(forest, Forest) and (forest.feature < len(sizes)).all(), what)
    _require(features or forest.is_leaf().all(), what)
    _require((forest.table < 8 * len(forest.bits)).all(), what)
    first = forest.table.astype(np.int64)
    last = (first + sizes[forest.feature] - 1) // 8
    _require((last < len(forest.bits)).all(), what)
    used_before, leaf = np.append(0, np.cumsum(forest.bits != 0)), forest.is_leaf()
    _require((used_before[last[leaf] + 1] == used_before[first[leaf] // 8]).all(), what)


@check.register
def _drift_tree(tree: DriftTree) -> None:
    _require(len(tree.tree) == 1, "the drift trees")
    _require_curves([tree.curves], len(tree.tree.left))


@check.register
def _tree_model(model: TreeModel) -> None:
    _require(isinstance(model.design, Design) and all(isinstance(one, Bins) for one in model.features), "the features")
    _require_one_size_per_key(model, model.features)
    _require(all(bins.size <= 2**16 for bins in model.features), "the bins")
    _require(np.ndim(model.directions) == 1 and len(model.directions) >= len(model.features), "the directions")
    _require(_is(model.forest.weights, "f", len(model.forest.left), model.design.size), "the weights of the trees")
    _require(all(isinstance(one, DriftTree) for one in model.drift_trees), "the drift trees")
    for forest in (model.forest, *(one.tree for one in model.drift_trees)):
        _require_paths(forest, model.features)
    _require_curves(model.curves, 1)
    _require(model.schema.time or not (model.design.time or model.curves or model.drift_trees), "the time functions")
