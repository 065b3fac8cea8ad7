"""The sums of a node's rows in each bin of each feature.

A bin's lanes are `Σ g·φ`, the upper triangle of `Σ h·φφᵀ`, padding, and last the weight of its rows.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..compiled import kernel, read_only
from ..engine.design import Design
from ..engine.rows import Block
from ..vectors import Vectors
from .layout import Layout
from .nodes import split_nodes, start_tree

_BATCH, _AHEAD = 1024, 32  # rows
_TILE = 8  # features at a time: their bins stay in the nearest cache, and their addresses in registers
_COPIED = 32  # codes at a time; at most `layout.SPARE_CODES`
_CACHE_LINE = 64


def lane_count(k: int) -> int:
    return 4 * -(-(k + k * (k + 1) // 2 + 1) // 4)


def root_histogram(block: Block, layout: Layout, design: Design) -> np.ndarray:
    start_tree(block)
    return _histograms(block, layout, design, np.zeros(1, np.intp))


def child_histograms(block: Block, layout: Layout, design: Design, splits: tuple, wanted: np.ndarray) -> np.ndarray:
    split_nodes(block, layout, *splits)
    return _histograms(block, layout, design, wanted)


def _histograms(block: Block, layout: Layout, design: Design, nodes: np.ndarray) -> np.ndarray:
    work, lanes = block.work, lane_count(design.size)
    weight = read_only(np.empty(0) if block.weight is None else block.weight)
    rows = layout.matrix(block), work["g"], work["h"], weight, design.values(block)
    room = np.empty(len(nodes) * layout.offsets[-1] * lanes + _CACHE_LINE, layout.precision)
    return _accumulate(
        room, work["order"], work["spans"], nodes, layout.offsets, *rows, (0,) * design.size, (0,) * lanes
    )


@intrinsic
def _add_tile(typing_context: Any, histogram: Any, offsets: Any, codes: Any, batch: Any, n_rows: Any, first: Any,
              count: Any, lanes: Any) -> Any:  # fmt: skip
    """`histogram[offsets[f] + codes[i, f]] += batch[i]` for each row i and `count` features from `first` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors, word = Vectors(context, builder, signature, args), args[4].type
        starts, table, stride = vectors.address(1, args[5]), vectors.address(2, args[5]), vectors.array(2).shape
        stride = builder.extract_value(stride, 1)

        def skip(address: Any, lines: Any) -> Any:
            return vectors.after(address, builder.mul(builder.zext(lines, word), word(lanes.count)))

        for width in range(1, _TILE + 1):
            with builder.if_then(builder.icmp_signed("==", args[6], word(width))):
                bases = [skip(vectors.address(0), builder.load(vectors.after(starts, f))) for f in range(width)]
                with cgutils.for_range(builder, args[4]) as loop:
                    addend = vectors.load(skip(vectors.address(3), loop.index), lanes.count)
                    row = vectors.after(table, builder.mul(loop.index, stride))
                    for target in [skip(base, builder.load(vectors.after(row, f))) for f, base in enumerate(bases)]:
                        vectors.add_to(target, addend)

    return types.void(histogram, offsets, codes, batch, types.int64, types.int64, types.int64, lanes), generate


@intrinsic
def _copy_codes(typing_context: Any, target: Any, place: Any, source: Any, position: Any) -> Any:
    """Copy `_COPIED` items between these positions of the flattened arrays."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = Vectors(context, builder, signature, args)
        vectors.store(vectors.address(0, args[1]), vectors.load(vectors.address(2, args[3]), _COPIED))

    return types.void(target, types.int64, source, types.int64), generate


@intrinsic
def _prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Ask for the memory at a position of the flattened array, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place, word = Vectors(context, builder, signature, args).address(0, args[1]), ir.IntType(32)
        address = builder.bitcast(place, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [address, word(0), word(3), word(1)],
        )

    return types.void(array, types.int64), generate


@kernel
def _accumulate(
    room: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    nodes: np.ndarray,
    offsets: np.ndarray,
    matrix: np.ndarray,
    g: np.ndarray,
    h: np.ndarray,
    weight: np.ndarray,
    basis: np.ndarray,
    width: tuple,
    lanes: tuple,
) -> np.ndarray:
    """The nodes' histograms, placed in `room` so that no bin straddles two cache lines."""
    k, n_features, size = len(width), len(offsets) - 1, offsets[-1] * len(lanes)
    skipped = -np.int64(room.ctypes.data) % _CACHE_LINE // room.itemsize
    out = room[skipped : skipped + len(nodes) * size]
    batch, codes = np.zeros((_BATCH, len(lanes)), room.dtype), np.empty((_BATCH + _COPIED, n_features), matrix.dtype)
    n_tiles = -(-n_features // _TILE)
    for number in range(len(nodes)):
        histogram, stop = out[number * size : (number + 1) * size], spans[nodes[number], 1]
        for i in range(size):
            histogram[i] = 0.0
        for start in range(spans[nodes[number], 0], stop, _BATCH):
            rows = order[start:]
            count = min(_BATCH, stop - start)
            for i in range(count):
                row, ahead = rows[i], np.int64(rows[np.uint64(min(i + _AHEAD, len(rows) - 1))])
                _prefetch(g, ahead)  # type: ignore[call-arg]
                _prefetch(h, ahead)  # type: ignore[call-arg]
                _prefetch(basis, ahead * (k - 1))  # type: ignore[call-arg]
                _prefetch(matrix, ahead * n_features)  # type: ignore[call-arg]
                _prefetch(matrix, ahead * n_features + _COPIED - 1)  # type: ignore[call-arg]
                _copy_codes(codes, i * n_features, matrix, row * n_features)  # type: ignore[call-arg]
                for first in range(_COPIED, n_features, _COPIED):
                    _prefetch(matrix, ahead * n_features + first + _COPIED - 1)  # type: ignore[call-arg]
                    _copy_codes(codes, i * n_features + first, matrix, row * n_features + first)  # type: ignore[call-arg]
                gradient, curvature = g[row], h[row]
                batch[i, 0], batch[i, k] = gradient, curvature
                lane = k + k
                for a in range(1, k):
                    value = basis[row, a - 1]
                    batch[i, a], batch[i, k + a] = gradient * value, curvature * value
                    for b in range(a, k):
                        batch[i, lane] = curvature * value * basis[row, b - 1]
                        lane += 1
                batch[i, len(lanes) - 1] = weight[row] if len(weight) else 1.0
            for tile in range(n_tiles):
                first, end = n_features * tile // n_tiles, n_features * (tile + 1) // n_tiles
                _add_tile(histogram, offsets, codes, batch, count, first, end - first, lanes)  # type: ignore[call-arg]
    return out.reshape(len(nodes), offsets[-1], len(lanes))
