"""Passes over a block that both models use. Each is given to `Rows.sum` or `Rows.run`."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..losses import Loss
from . import kernels
from .design import Design
from .rows import Block, Rows


class Piece(NamedTuple):
    """A table of weights, looked up by the codes called `cells`. With `cells` None there is one cell."""

    cells: Hashable
    design: Design
    weights: np.ndarray


class Totals(NamedTuple):
    """Weighted sums over all rows at the current scores."""

    loss: float
    weight: float
    gradient: float
    curvature: float
    squared_gradient: float
    moments: np.ndarray | None

    def dispersion(self, loss: Loss, fitted: float = 0.0) -> float:
        """The variance of a gradient sum per unit of curvature, with `fitted` degrees of freedom spent."""
        if loss.link == "logit":
            return 1.0
        spare = max(1 - fitted / self.weight, 0.1)
        return max(abs(self.squared_gradient / self.curvature) / spare, 1e-300)  # negative weights can tip the sign


def codes_of(block: Block, cells: Hashable) -> np.ndarray:
    return np.zeros(block.size, np.uint8) if cells is None else block.codes[cells]


def add_pieces(block: Block, score: np.ndarray, pieces: Sequence[Piece]) -> np.ndarray:
    for cells, design, weights in pieces:
        kernels.add_piece(score, codes_of(block, cells), weights, design.values(block), (0,) * design.size)
    return score


def base_score(block: Block) -> np.ndarray:
    """A new array of what the fit starts from: the offset, and whatever is held fixed under the name "base"."""
    base = block.work.get("base", block.offset)
    return np.zeros(block.size) if base is None else base.copy()


def _differentiate(block: Block, loss: Loss, target: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the score, with the weighted gradient and curvature there. Returns the unweighted loss and gradient."""
    value, g, h = loss.evaluate(target, score)
    weighted = (g, h) if block.weight is None else (g * block.weight, h * block.weight)
    block.work["score"], (block.work["g"], block.work["h"]) = score, weighted
    return value, g


def derive(block: Block, loss: Loss, score: np.ndarray, tune: bool = False) -> tuple:
    """Keep the score, with the weighted gradient and curvature there, and return the fields of `Totals`."""
    target = block.target
    value, unweighted = _differentiate(block, loss, target, score)
    moments = loss.moments(target, score) if tune else None
    g, h, tuning = block.work["g"], block.work["h"], None if moments is None else block.total(moments)
    return block.total(value), block.total_weight(), g.sum(), h.sum(), g @ unweighted, tuning


def refresh(block: Block, loss: Loss, constant: float, pieces: Sequence[Piece] = (), tune: bool = False) -> tuple:
    """`derive` at the base score plus a constant and the pieces."""
    score = base_score(block)
    score += constant
    return derive(block, loss, add_pieces(block, score, pieces), tune)


def move(block: Block, step: Piece, loss: Loss | None = None) -> None:
    """Follow a step: exactly if given the loss, else in the gradient alone, with the curvature held."""
    if loss is not None:
        _differentiate(block, loss, block.target, add_pieces(block, block.work["score"], [step]))
        return
    cells, design, weights = step
    g, h = block.work["g"], block.work["h"]
    kernels.move_gradient(g, h, codes_of(block, cells), weights, design.values(block), (0,) * design.size)


def cell_sums(
    block: Block,
    cells: Hashable,
    design: Design,
    n_cells: int,
    step: Piece | None = None,
    loss: Loss | None = None,
    reweighted: bool = False,
) -> np.ndarray:
    """Packed sums per cell, after a `move` by `step`. `reweighted` applies the row weights a second time."""
    k = design.size
    codes, out = codes_of(block, cells), np.zeros((n_cells, k + k * (k + 1) // 2))
    if step is not None and loss is None and step.design.key == design.key:
        moved = codes_of(block, step.cells), step.weights
        kernels.move_and_sum(block.work["g"], block.work["h"], *moved, codes, design.values(block), (0,) * k, out)
        return out
    if step is not None:
        move(block, step, loss)
    g, h = (block.work[name] * block.weight if reweighted else block.work[name] for name in "gh")
    kernels.cell_sums(g, h, codes, design.values(block), (0,) * k, out)
    return out


@cache
def _triangle(k: int) -> np.ndarray:
    lanes = np.zeros((k, k), np.intp)
    upper = np.triu_indices(k)
    lanes[upper] = lanes.T[upper] = k + np.arange(len(upper[0]))
    return lanes


def unpack(sums: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Packed sums as gradients of shape (..., k) and curvatures of shape (..., k, k)."""
    return np.ascontiguousarray(sums[..., :k]), sums.take(_triangle(k), axis=-1)


def cross_sums(block: Block, first: Hashable, second: Hashable, shape: tuple[int, int]) -> np.ndarray:
    """Sums of g and h for each combination of two codes, of shape (*shape, 2)."""
    out = np.zeros((*shape, 2))
    kernels.cross_sums(block.work["g"], block.work["h"], codes_of(block, first), codes_of(block, second), out)
    return out


def cell_totals(block: Block, layouts: Sequence[tuple[Hashable, int]]) -> list[np.ndarray]:
    """For each (cells, number of cells): each cell's weighted target sum and its weight, as two columns."""
    weight = np.ones(block.size) if block.weight is None else block.weight.copy()
    target, totals = block.y * weight, [np.zeros((n_cells, 2)) for _, n_cells in layouts]
    for (cells, _), out in zip(layouts, totals, strict=True):
        kernels.cell_sums(target, weight, codes_of(block, cells), np.empty((0, 0)), (0,), out)
    return totals


def recode(block: Block, recodings: Sequence[tuple[Hashable, Hashable, np.ndarray]]) -> None:
    """For each (new, old, table), store `table[old codes]` as new codes."""
    for new, old, table in recodings:
        if new not in block.codes:
            block.codes[new] = table.take(block.codes[old])


def forget_codes(block: Block, keys: Sequence[Hashable]) -> None:
    for key in keys:
        block.codes.pop(key, None)


def _means(block: Block, loss: Loss) -> tuple:
    base = base_score(block)
    return block.total_weight(), block.total(block.target), block.total(loss.mean(base) if loss.link == "log" else base)


def limited(step: np.ndarray) -> np.ndarray:
    """The share of a Newton step of this size that is safe under a log or logit link."""
    size = np.maximum(np.abs(step), 1.0)
    return (1 + np.log(size)) / size


def fit_constant(rows: Rows, loss: Loss, max_steps: int) -> tuple[float, Loss]:
    """The best constant to add to the base score, and the loss tuned to it."""
    weight, target, base = rows.sum(_means, loss)
    if weight <= 0 or (loss.link == "log" and target < 0):
        raise ValueError("The negative sample weights outweigh the positive ones, so there is no signal left to fit.")
    constant = float(loss.score(target / base) if loss.link == "log" else loss.score(target / weight) - base / weight)
    for number in range(max_steps):
        totals = Totals(*rows.sum(refresh, loss, constant, (), True))
        if totals.moments is not None:
            loss = loss.tuned(totals.moments)
            if number == 0:
                continue
        if totals.gradient**2 <= 1e-20 * totals.weight * totals.squared_gradient:
            break
        step = -totals.gradient / totals.curvature
        constant += step if loss.link == "identity" else step * float(limited(np.array(step)))
    return constant, loss
