"""Compiled row passes for pieces whose cells are given by a code per row.

`basis` leaves the constant out. `width` is a tuple with one item per basis function, the constant included:
its length is part of its type, so the loops over the basis are unrolled.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..compiled import inlined, kernel
from ..vectors import Vectors


@inlined
def _piece(weights: np.ndarray, cell: int, basis: np.ndarray, row: int, k: int) -> float:
    value = weights[cell, 0]
    for a in range(1, k):
        value += weights[cell, a] * basis[row, a - 1]
    return value


@kernel
def add_piece(score: np.ndarray, codes: np.ndarray, weights: np.ndarray, basis: np.ndarray, width: tuple) -> None:
    for row in range(len(score)):
        score[row] += _piece(weights, codes[row], basis, row, len(width))


@kernel
def move_gradient(
    g: np.ndarray, h: np.ndarray, codes: np.ndarray, step: np.ndarray, basis: np.ndarray, width: tuple
) -> None:
    """Follow a piece's step with the curvature held."""
    for row in range(len(g)):
        g[row] += h[row] * _piece(step, codes[row], basis, row, len(width))


@intrinsic
def _accumulate(typing_context: Any, out: Any, cell: Any, g: Any, h: Any, basis: Any, row: Any, width: Any) -> Any:
    """One row's part of `cell_sums`: `g·φ` with the triangle's first line as one vector, then each other line."""
    k = width.count

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors, word = Vectors(context, builder, signature, args), args[1].type
        line = vectors.address(0, builder.mul(args[1], word(k + k * (k + 1) // 2)))
        values = vectors.address(4, builder.mul(args[5], word(k - 1)))
        functions = [args[2].type(1.0), *(builder.load(vectors.after(values, a)) for a in range(k - 1))]
        addends = [builder.fmul(vectors.of([args[2]] * k + [args[3]] * k), vectors.of(functions * 2))]
        for a in range(1, k):
            rest = vectors.load(vectors.after(values, a - 1), k - a)
            addends.append(vectors.scaled(rest, builder.fmul(args[3], functions[a])))
        for addend in addends:
            vectors.add_to(line, addend)
            line = vectors.after(line, addend.type.count)

    return types.void(out, types.int64, types.float64, types.float64, basis, types.int64, width), generate


@kernel
def cell_sums(
    g: np.ndarray, h: np.ndarray, codes: np.ndarray, basis: np.ndarray, width: tuple, out: np.ndarray
) -> None:
    """Add each row's `g·φ`, then the upper triangle of `h·φφᵀ` row by row, to its cell's line of `out`."""
    for row in range(len(g)):
        _accumulate(out, codes[row], g[row], h[row], basis, row, width)  # type: ignore[call-arg]


@kernel
def move_and_sum(
    g: np.ndarray,
    h: np.ndarray,
    moved: np.ndarray,
    step: np.ndarray,
    codes: np.ndarray,
    basis: np.ndarray,
    width: tuple,
    out: np.ndarray,
) -> None:
    """`move_gradient` for one piece, then `cell_sums` for another on the same basis, in one pass."""
    for row in range(len(g)):
        curvature = h[row]
        g[row] = gradient = g[row] + curvature * _piece(step, moved[row], basis, row, len(width))
        _accumulate(out, codes[row], gradient, curvature, basis, row, width)  # type: ignore[call-arg]


@kernel
def cross_sums(g: np.ndarray, h: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """Add each row's g and h to `out[first, second]`."""
    for row in range(len(g)):
        i, j, gradient, curvature = first[row], second[row], g[row], h[row]
        out[i, j, 0] += gradient
        out[i, j, 1] += curvature


@kernel
def add_curves(
    score: np.ndarray, codes: np.ndarray, curves: np.ndarray, knots: np.ndarray, time: np.ndarray, knot: np.ndarray
) -> None:
    """Add each row's cell's curve at its time, which lies between `knot` and the next, or beyond the ends."""
    for row in range(len(score)):
        cell, left, right = codes[row], knot[row], knot[row] + np.uint16(1)
        share = min(max((time[row] - knots[left]) / (knots[right] - knots[left]), 0.0), 1.0)
        score[row] += curves[cell, left] + share * (curves[cell, right] - curves[cell, left])


@kernel
def parent_of_cells(child: np.ndarray, parent: np.ndarray, out: np.ndarray) -> bool:
    """Fill `out`, which starts at -1, with each child cell's parent cell. False as soon as one has two."""
    for row in range(len(child)):
        cell = child[row]
        if out[cell] != parent[row]:
            if out[cell] >= 0:
                return False
            out[cell] = parent[row]
    return True


@kernel
def add_table(score: np.ndarray, first: np.ndarray, second: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(score)):
        score[row] += table[first[row], second[row]]
