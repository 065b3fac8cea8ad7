"""From smoothers to the matrix that maps a group's coefficients to the cells of its grid."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from ..data.bins import Bins, NumericBins
from ..smoothers import Family, Smoother

_TENSOR_FUNCTIONS = 48


@dataclass
class Shape:
    """`cells = functions @ coefficients`. Coefficients with the same label share a prior variance."""

    functions: np.ndarray
    labels: list[str]


INDEPENDENT = Shape(np.ones((1, 1)), ["constant"])
Known = dict[Hashable, list[Shape]]  # the shapes along single axes, which many candidate interactions share


@dataclass
class Axis:
    """A smoothed axis of a grid."""

    bins: Bins
    smoother: Smoother
    neutral_missing: bool
    direction: int | None = 0  # 1 or -1 if monotonic, None while that is to be inferred


def rival_shapes(axes: Sequence[Axis], weight: np.ndarray, constant: bool, known: Known) -> list[Shape]:
    """The shapes to choose from, given each grid cell's training weight. `constant` adds a function that is flat."""
    if not axes:
        return [INDEPENDENT]
    options = []
    for position, axis in enumerate(axes):
        margin = np.abs(weight.sum(axis=tuple(i for i in range(len(axes)) if i != position)))
        key = axis.bins.key, repr(axis.smoother), axis.neutral_missing, margin.tobytes()
        if key not in known:
            known[key] = [_along(axis, family, margin) for family in _families(axis, margin)]
        options.append(known[key])
    if len(axes) == 1:
        shapes = options[0]
    else:  # the smoothest and the roughest family on each axis
        ends = [[shapes[0], shapes[-1]][: len(shapes)] for shapes in options]
        shapes = [_tensor(choice) for choice in (product(*ends) if len(axes) == 2 else [[end[-1] for end in ends]])]
    if constant or any(shape.functions.shape[1] == 1 for shape in shapes):
        return shapes
    return [Shape(np.ascontiguousarray(shape.functions[:, 1:]), shape.labels[1:]) for shape in shapes]


def _families(axis: Axis, weight: np.ndarray) -> list[Family]:
    n = axis.bins.n_regular
    if np.count_nonzero(weight[:n]) < 2:
        return [[]]
    x = axis.bins.centres if isinstance(axis.bins, NumericBins) else np.arange(float(n))
    return axis.smoother.families(x, weight[:n])


def _along(axis: Axis, family: Family, weight: np.ndarray) -> Shape:
    """The constant, then the family's blocks and the loose bins: each block centred, uncorrelated and of variance 1."""
    n, size = axis.bins.n_regular, axis.bins.size
    learned = (np.arange(size) < n) | (weight > 0)
    learned[axis.bins.missing] &= not axis.neutral_missing
    blocks = [(f"curve {i}", block, np.arange(size) < n) for i, block in enumerate(family)]
    loose = np.flatnonzero(learned[n:]) + n
    blocks.append(("loose", (np.flatnonzero(learned)[:, None] == loose).astype(float), learned))
    columns, labels = [learned[:, None].astype(float)], ["constant"]
    for label, block, where in blocks:
        if not np.isfinite(block).all():
            raise ValueError(f"{axis.smoother!r} gave values that are not finite for {axis.bins.name!r}.")
        if not block.size or not weight[where].any():
            continue
        share = weight[where] / weight[where].sum()
        centred = block - share @ block
        variances, directions = np.linalg.eigh((centred.T * share) @ centred)
        kept = np.flatnonzero(variances > 1e-12 * max(variances[-1], 1e-8 * np.abs(block).max() ** 2))[::-1]
        # A rare loose bin is no more extreme for being rare, so those keep their own scale.
        scale = 1.0 if label == "loose" or not len(kept) else np.sqrt(variances[kept].sum())
        functions = np.zeros((size, len(kept)))
        functions[where] = centred @ directions[:, kept] / scale
        columns.append(functions)
        labels += [label] * len(kept)
    return Shape(np.hstack(columns), labels)


def _tensor(shapes: Sequence[Shape]) -> Shape:
    """Products of one function from each axis: those that can matter most, the constant first."""
    sizes = [np.sqrt((shape.functions**2).mean(axis=0)) for shape in shapes]
    for size, shape in zip(sizes, shapes, strict=True):
        size[[label == "loose" for label in shape.labels]] = 0.5
    joint = reduce(np.multiply.outer, sizes)
    joint.flat[0] = np.inf
    chosen = np.argsort(-joint.ravel().astype(np.float32), kind="stable")[: _TENSOR_FUNCTIONS * (len(shapes) - 1)]
    picks = np.unravel_index(chosen, joint.shape)
    functions = np.ones((1, len(chosen)))
    for shape, pick in zip(shapes, picks, strict=True):
        functions = (functions[:, None, :] * shape.functions[None, :, pick]).reshape(-1, len(chosen))
    labels = [("constant", "margin", "joint")[min(order, 2)] for order in np.count_nonzero(picks, axis=0)]
    return Shape(functions, labels)
