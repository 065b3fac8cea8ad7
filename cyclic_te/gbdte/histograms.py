"""The row side of growing a tree: each block keeps its rows sorted by node, and sums them per bin.

A bin's lanes are `Σ g·φ`, the upper triangle of `Σ h·φφᵀ`, padding, and last the weight of its rows.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..compiled import kernel
from ..engine.design import Design
from ..engine.rows import Block

_BATCH = 32
_UNROLLED = (4, 1)  # features at a time


@dataclass
class Layout:
    """The features side by side: feature f has the bins `offsets[f]` to `offsets[f + 1]`."""

    keys: Sequence[Hashable]
    offsets: np.ndarray
    precision: Any = np.float64  # of the sums

    def columns(self, block: Block) -> np.ndarray:
        """The block's codes with each feature's together."""
        if "columns" not in block.work:
            narrow = np.diff(self.offsets).max(initial=0) <= 256
            codes = [block.codes[key] for key in self.keys] or [np.zeros(block.size)]
            block.work["columns"] = np.array(codes, np.uint8 if narrow else np.uint16)
        return block.work["columns"]

    def matrix(self, block: Block) -> np.ndarray:
        """The block's codes with each row's together."""
        if "matrix" not in block.work:
            block.work["matrix"] = np.ascontiguousarray(self.columns(block).T)
        return block.work["matrix"]


def lane_count(k: int) -> int:
    return 4 * -(-(k + k * (k + 1) // 2 + 1) // 4)


def root_histogram(block: Block, layout: Layout, design: Design) -> np.ndarray:
    """Start a tree with all rows in node 0."""
    if "order" not in block.work:
        block.work.update(order=np.empty(block.size, np.uint32), spare=np.empty(block.size, np.uint32))
        block.work["size"] = np.empty(0) if block.weight is None else block.weight.copy()
    block.work["order"][:] = np.arange(block.size, dtype=np.uint32)
    block.work["spans"] = np.array([[0, block.size]])
    return _histograms(block, layout, design, np.zeros(1, np.intp))


def split_nodes(block: Block, layout: Layout, nodes: np.ndarray, features: np.ndarray, right: np.ndarray) -> None:
    """Add two children for each node. `right[i, code]` is 1 for the codes that go to the second."""
    spans = block.work["spans"]
    children = np.empty((2 * len(nodes), 2), spans.dtype)
    _partition(block.work["order"], block.work["spare"], layout.columns(block), spans[nodes], features, right, children)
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
    if len(work.get("buffer", ())) < size + 16 or work["buffer"].dtype != layout.precision:
        work["buffer"] = np.empty(size + 16, layout.precision)
    aligned = -work["buffer"].ctypes.data % 64 // work["buffer"].itemsize  # a bin then never straddles two cache lines
    out = work["buffer"][aligned : aligned + size].reshape(len(nodes), layout.offsets[-1], lanes)
    rows = layout.matrix(block), work["g"], work["h"], work["size"], design.values(block)
    _accumulate(out, work["order"], work["spans"][nodes], layout.offsets, *rows, (0,) * design.size, (0,) * lanes)
    return out


@intrinsic
def _add_row(
    typing_context: Any, histogram: Any, offsets: Any, matrix: Any, batch: Any, row: Any, line: Any, lanes: Any
) -> Any:
    """`histogram[offsets[f] + matrix[row, f]] += batch[line]` for each feature f, each as one vector addition.

    LLVM does not find that on its own.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, align = ir.VectorType(context.get_value_type(batch.dtype), lanes.count), batch.dtype.bitwidth // 8
        bins, starts, table, sums = (context.make_array(signature.args[i])(context, builder, args[i]) for i in range(4))
        n_features = builder.extract_value(table.shape, 1)
        word, codes = n_features.type, builder.gep(table.data, [builder.mul(args[4], n_features)])
        source = builder.gep(sums.data, [builder.mul(args[5], word(lanes.count))])
        addend = builder.load(builder.bitcast(source, vector.as_pointer()), align=align, typ=vector)

        def add(first: Any, count: int) -> None:
            # All loads come before any store: a load that follows a store waits to learn its address.
            targets = []
            for feature in (builder.add(first, word(i)) for i in range(count)):
                start, code = (builder.load(builder.gep(data, [feature])) for data in (starts.data, codes))
                place = builder.mul(builder.add(start, builder.zext(code, word)), word(lanes.count))
                targets.append(builder.bitcast(builder.gep(bins.data, [place]), vector.as_pointer()))
            totals = [builder.fadd(builder.load(target, align=align, typ=vector), addend) for target in targets]
            for target, total in zip(targets, totals, strict=True):
                builder.store(total, target, align=align)

        done = word(0)
        for count in _UNROLLED:
            stop = builder.sub(n_features, builder.urem(builder.sub(n_features, done), word(count)))
            with cgutils.for_range_slice(builder, done, stop, word(count)) as (first, _):
                add(first, count)
            done = stop

    return types.void(histogram, offsets, matrix, batch, types.int64, types.int64, lanes), generate


@intrinsic
def _prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Ask for the memory at a position of the flattened array, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address, word = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [address, word(0), word(3), word(1)],
        )

    return types.void(array, types.int64), generate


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
    batch = np.zeros((_BATCH, len(lanes)), out.dtype)
    for node in range(len(spans)):
        histogram = out[node]
        flat = histogram.reshape(-1)
        for i in range(len(flat)):
            flat[i] = 0.0
        for start in range(spans[node, 0], spans[node, 1], _BATCH):
            rows = order[start : min(start + _BATCH, spans[node, 1])]
            # A batch's lanes are ready before any is added, and the next batch is fetched meanwhile.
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
                row, ahead = rows[i], np.int64(order[min(start + i + _BATCH, len(order) - 1)])
                _prefetch(matrix, ahead * n_features)  # type: ignore[call-arg]
                _prefetch(g, ahead)  # type: ignore[call-arg]
                _prefetch(h, ahead)  # type: ignore[call-arg]
                _prefetch(basis, ahead * (k - 1))  # type: ignore[call-arg]
                _add_row(histogram, offsets, matrix, batch, row, i, lanes)  # type: ignore[call-arg]


@kernel
def _partition(
    order: np.ndarray,
    spare: np.ndarray,
    columns: np.ndarray,
    spans: np.ndarray,
    features: np.ndarray,
    right: np.ndarray,
    children: np.ndarray,
) -> None:
    for node in range(len(spans)):
        start, stop = spans[node, 0], spans[node, 1]
        rows, codes, table = order[start:stop], columns[features[node]], right[node]
        n_left, n_right = np.uint64(0), np.uint64(0)
        for i in range(len(rows)):
            row = rows[i]
            side = np.uint64(table[codes[row]])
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
