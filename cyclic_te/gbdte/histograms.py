"""The sums of a node's rows in each bin of each feature.

A bin's lanes are `Σ g·φ`, the upper triangle of `Σ h·φφᵀ`, padding, and last the weight of its rows.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..compiled import inlined, kernel
from ..engine.design import Design
from ..engine.rows import Block
from ..vectors import Vectors
from .layout import CACHE_LINE, TILE, Layout
from .nodes import split_nodes, start_tree

# Short batches let the additions of one run while the memory of later ones is fetched.
_BATCH, _AHEAD = 8, 32  # rows
_UNIT = 8  # bytes; a bin's place counts in these, which an instruction can scale for free
_MOST_LANES = 128  # that are held in registers


def lane_count(k: int) -> int:
    return 4 * -(-(k + k * (k + 1) // 2 + 1) // 4)


_lane_count = inlined(lane_count)


def root_histogram(block: Block, layout: Layout, design: Design) -> np.ndarray:
    start_tree(block)
    return _histograms(block, layout, design, np.zeros(1, np.intp))


def child_histograms(block: Block, layout: Layout, design: Design, splits: tuple, wanted: np.ndarray) -> np.ndarray:
    split_nodes(block, layout, *splits)
    return _histograms(block, layout, design, wanted)


def _histograms(block: Block, layout: Layout, design: Design, nodes: np.ndarray) -> np.ndarray:
    work, lanes = block.work, lane_count(design.size)
    rows = *layout.records(block, design), block.weight is not None, work["g"], work["h"]
    room = np.empty(len(nodes) * layout.offsets[-1] * lanes + CACHE_LINE, layout.precision)
    return _accumulate(room, work["order"], work["spans"], nodes, layout.offsets, *rows, (0,) * design.size)


@intrinsic
def _find_places(
    typing_context: Any, places: Any, line: Any, records: Any, position: Any, starts: Any, stride: Any
) -> Any:
    """`places[line] = starts + stride * codes`, for the `TILE` codes from a position of the flattened records on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = Vectors(context, builder, signature, args)
        first = vectors.load(vectors.address(4), TILE)
        codes = builder.zext(vectors.load(vectors.address(2, args[3]), TILE), first.type)
        found = builder.add(first, builder.mul(codes, vectors.of([args[5]] * TILE)))
        vectors.store(vectors.address(0, builder.mul(args[1], args[1].type(TILE))), found)

    return types.void(places, types.int64, records, types.int64, starts, types.uint32), generate


@intrinsic
def _add_row(typing_context: Any, histogram: Any, places: Any, batch: Any, line: Any, count: Any, width: Any) -> Any:
    """Add `batch[line]` to the bins at the first `count` of `places[line]`."""
    lanes = lane_count(width.count)
    at_once = lanes if lanes <= _MOST_LANES else 4

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors, word = Vectors(context, builder, signature, args), args[3].type
        addends, own = (vectors.address(i, builder.mul(args[3], word(n))) for i, n in ((2, lanes), (1, TILE)))
        with cgutils.for_range_slice(builder, word(0), word(lanes), word(at_once)) as (lane, _):
            addend, bins = vectors.load(vectors.after(addends, lane), at_once), vectors.address(0, lane)
            with cgutils.for_range(builder, args[4]) as loop:
                place = builder.zext(builder.load(vectors.after(own, loop.index)), word)
                vectors.add_to(vectors.after(bins, builder.mul(place, word(8 * _UNIT // batch.dtype.bitwidth))), addend)

    return types.void(histogram, places, batch, types.int64, types.int64, width), generate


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
    codes: np.ndarray,
    numbers: np.ndarray,
    weighted: bool,
    g: np.ndarray,
    h: np.ndarray,
    width: tuple,
) -> np.ndarray:
    """The nodes' histograms, placed in `room` so that no bin straddles two cache lines.

    The root's visit copies g and h into the records, for the nodes below it.
    """
    k, lanes, n_features = len(width), _lane_count(len(width)), len(offsets) - 1
    size = offsets[-1] * lanes
    skipped = -np.int64(room.ctypes.data) % CACHE_LINE // room.itemsize
    out = room[skipped : skipped + len(nodes) * size]
    stride, starts = lanes * room.itemsize // _UNIT, np.zeros(TILE, np.uint32)
    batch, places = np.zeros((_BATCH, lanes), room.dtype), np.empty((_BATCH, TILE), np.uint32)
    record, at_h, at_weight = codes.shape[1], numbers.shape[1] - 1, numbers.shape[1] - k - 2
    n_tiles = -(-n_features // TILE)
    for number in range(len(nodes)):
        histogram = out[number * size : (number + 1) * size]
        begin, stop = spans[nodes[number], 0], spans[nodes[number], 1]
        for i in range(size):
            histogram[i] = 0.0
        for tile in range(n_tiles):
            first, end = n_features * tile // n_tiles, n_features * (tile + 1) // n_tiles
            copies = nodes[number] == 0 and tile == 0
            for i in range(end - first):
                starts[i] = stride * offsets[first + i]
            for start in range(begin, stop, _BATCH):
                count = min(_BATCH, stop - start)
                for i in range(count):
                    row = order[np.uint64(start + i)]
                    ahead = np.int64(order[np.uint64(min(start + i + _AHEAD, len(order) - 1))])
                    _prefetch(codes, ahead * record + first)  # type: ignore[call-arg]
                    _prefetch(codes, ahead * record + first + TILE - 1)  # type: ignore[call-arg]
                    _prefetch(codes, ahead * record + record - 1)  # type: ignore[call-arg]
                    _find_places(places, i, codes, row * record + first, starts, stride)  # type: ignore[call-arg]
                    if copies:
                        numbers[row, at_h - 1], numbers[row, at_h] = g[row], h[row]
                    gradient, curvature, lane = numbers[row, at_h - 1], numbers[row, at_h], k + k
                    batch[i, 0], batch[i, k] = gradient, curvature
                    batch[i, lanes - 1] = numbers[row, at_weight] if weighted else 1.0
                    for a in range(1, k):
                        value = numbers[row, at_weight + a]
                        batch[i, a], batch[i, k + a] = gradient * value, curvature * value
                        for b in range(a, k):
                            batch[i, lane] = curvature * value * numbers[row, at_weight + b]
                            lane += 1
                for i in range(count):
                    _add_row(histogram, places, batch, i, end - first, width)  # type: ignore[call-arg]
    return out.reshape(len(nodes), offsets[-1], lanes)
