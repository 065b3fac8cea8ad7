"""The row side of growing a tree: each block keeps its rows sorted by node, and sums them per bin.

A bin's lanes are `Σ g·φ`, the upper triangle of `Σ h·φφᵀ`, padding, and last the weight of its rows.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compiled import kernel
from ..engine.design import Design
from ..engine.rows import Block

_BATCH = 64


@dataclass
class Layout:
    """The features side by side: feature f has the bins `offsets[f]` to `offsets[f + 1]`."""

    keys: Sequence[Hashable]
    offsets: np.ndarray

    def matrix(self, block: Block) -> np.ndarray:
        """The block's codes with each row's together."""
        if "matrix" not in block.work:
            narrow = np.diff(self.offsets).max(initial=0) <= 256
            matrix = np.zeros((block.size, max(len(self.keys), 1)), np.uint8 if narrow else np.uint16)
            for position, key in enumerate(self.keys):
                matrix[:, position] = block.codes[key]
            block.work["matrix"] = matrix
        return block.work["matrix"]


def lane_count(k: int) -> int:
    return 4 * -(-(k + k * (k + 1) // 2 + 1) // 4)


def root_histogram(block: Block, layout: Layout, design: Design) -> np.ndarray:
    """Start a tree with all rows in node 0."""
    if "order" not in block.work:
        block.work.update(order=np.empty(block.size, np.uint32), spare=np.empty(block.size, np.uint32))
        block.work["size"] = np.empty(0) if block.weight is None else np.abs(block.weight)
    block.work["order"][:] = np.arange(block.size, dtype=np.uint32)
    block.work["spans"] = np.array([[0, block.size]])
    return _histograms(block, layout, design, np.zeros(1, np.intp))


def split_nodes(block: Block, layout: Layout, nodes: np.ndarray, features: np.ndarray, right: np.ndarray) -> None:
    """Add two children for each node. `right[i, code]` is 1 for the codes that go to the second."""
    spans = block.work["spans"]
    children = np.empty((2 * len(nodes), 2), spans.dtype)
    _partition(block.work["order"], block.work["spare"], layout.matrix(block), spans[nodes], features, right, children)
    block.work["spans"] = np.concatenate([spans, children])


def child_histograms(block: Block, layout: Layout, design: Design, splits: tuple, wanted: np.ndarray) -> np.ndarray:
    split_nodes(block, layout, *splits)
    return _histograms(block, layout, design, wanted)


def add_leaves(block: Block, design: Design, leaves: np.ndarray, weights: np.ndarray) -> None:
    """Add the tree that was just grown to the score."""
    work = block.work
    _add_leaves(work["score"], work["order"], work["spans"][leaves], weights, design.values(block), (0,) * design.size)


def _histograms(block: Block, layout: Layout, design: Design, nodes: np.ndarray) -> np.ndarray:
    """The result lives in the block's buffer, until the next call."""
    work, lanes = block.work, lane_count(design.size)
    size = len(nodes) * int(layout.offsets[-1]) * lanes
    if len(work.get("buffer", ())) < size + 8:
        work["buffer"] = np.empty(size + 8)
    aligned = -work["buffer"].ctypes.data // 8 % 8  # a bin then never straddles two cache lines
    out = work["buffer"][aligned : aligned + size].reshape(len(nodes), layout.offsets[-1], lanes)
    rows = layout.matrix(block), work["g"], work["h"], work["size"], design.values(block)
    _accumulate(out, work["order"], work["spans"][nodes], layout.offsets, *rows, (0,) * design.size, (0,) * lanes)
    return out


@intrinsic
def _add_lanes(typing_context: Any, target: Any, line: Any, source: Any, row: Any, lanes: Any) -> Any:
    """`target[line] += source[row]` as one vector addition, which LLVM does not find on its own."""
    vector = ir.VectorType(ir.DoubleType(), lanes.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def pointer(array: int, index: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, args[array]).data
            start = builder.mul(args[index], ir.Constant(args[index].type, lanes.count))
            return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())

        destination = pointer(0, 1)
        total = builder.fadd(
            builder.load(destination, align=8, typ=vector), builder.load(pointer(2, 3), align=8, typ=vector)
        )
        builder.store(total, destination, align=8)

    return types.void(target, types.int64, source, types.int64, lanes), generate


@kernel
def _accumulate(
    out: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    offsets: np.ndarray,
    matrix: np.ndarray,
    g: np.ndarray,
    h: np.ndarray,
    size: np.ndarray,
    basis: np.ndarray,
    width: tuple,
    lanes: tuple,
) -> None:
    k, n_features = len(width), len(offsets) - 1
    batch = np.zeros((_BATCH, len(lanes)))
    for node in range(len(spans)):
        histogram = out[node]
        flat = histogram.reshape(-1)
        for i in range(len(flat)):
            flat[i] = 0.0
        for start in range(spans[node, 0], spans[node, 1], _BATCH):
            rows = order[start : min(start + _BATCH, spans[node, 1])]
            # Gathering a batch first lets its cache misses overlap.
            for i in range(len(rows)):
                row = rows[i]
                gradient, curvature = g[row], h[row]
                batch[i, 0], batch[i, k] = gradient, curvature
                lane = k + k
                for a in range(1, k):
                    value = basis[row, a - 1]
                    batch[i, a], batch[i, k + a] = gradient * value, curvature * value
                    for b in range(a, k):
                        batch[i, lane] = curvature * value * basis[row, b - 1]
                        lane += 1
                batch[i, len(lanes) - 1] = size[row] if len(size) else 1.0
            for i in range(len(rows)):
                row = rows[i]
                for feature in range(n_features):
                    _add_lanes(histogram, offsets[feature] + matrix[row, feature], batch, i, lanes)  # type: ignore[call-arg]


@kernel
def _partition(
    order: np.ndarray,
    spare: np.ndarray,
    matrix: np.ndarray,
    spans: np.ndarray,
    features: np.ndarray,
    right: np.ndarray,
    children: np.ndarray,
) -> None:
    for node in range(len(spans)):
        start, stop = spans[node, 0], spans[node, 1]
        rows, feature, table = order[start:stop], np.uint64(features[node]), right[node]
        n_left, n_right = np.uint64(0), np.uint64(0)
        for i in range(len(rows)):
            row = rows[i]
            side = np.uint64(table[matrix[row, feature]])
            rows[n_left], spare[n_right] = row, row  # written to both sides, and kept by one: no branch
            n_left += np.uint64(1) - side
            n_right += side
        for i in range(n_right):
            rows[n_left + np.uint64(i)] = spare[i]
        middle = start + np.int64(n_left)
        children[2 * node, 0], children[2 * node, 1] = start, middle
        children[2 * node + 1, 0], children[2 * node + 1, 1] = middle, stop


@kernel
def _add_leaves(
    score: np.ndarray, order: np.ndarray, spans: np.ndarray, weights: np.ndarray, basis: np.ndarray, width: tuple
) -> None:
    for leaf in range(len(spans)):
        for row in order[spans[leaf, 0] : spans[leaf, 1]]:
            value = weights[leaf, 0]
            for a in range(1, len(width)):
                value += weights[leaf, a] * basis[row, a - 1]
            score[row] += value
