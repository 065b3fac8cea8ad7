"""Fitted trees as arrays, and the compiled walks through them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ..compiled import inlined, kernel
from ..data.search import code_type

_CHUNK = 128


@dataclass(eq=False)
class Forest:
    """One or more trees. Tree t has the nodes from `starts[t]`, its root, up to `starts[t + 1]`.

    A row with code c in a node's feature goes to node `left + bit`, where the bit is number `table + c` of `bits`.
    A leaf is its own `left`, and its bits are zero.
    """

    starts: np.ndarray
    depths: np.ndarray
    feature: np.ndarray
    left: np.ndarray
    table: np.ndarray
    bits: np.ndarray
    weights: np.ndarray  # (nodes, basis functions); an inner node has those it would have as a leaf
    rows: np.ndarray
    gain: np.ndarray

    def __len__(self) -> int:
        return len(self.depths)

    @classmethod
    def join(cls, forests: Sequence[Forest]) -> Forest:
        joined = {part.name: np.concatenate([getattr(one, part.name) for one in forests]) for part in fields(cls)}
        counts = [len(one.left) for one in forests]
        first_node, first_byte = np.cumsum([0, *counts]), np.cumsum([0, *(len(one.bits) for one in forests)])
        joined["left"] += np.repeat(first_node[:-1], counts).astype(np.uint32)
        joined["table"] += np.repeat(8 * first_byte[:-1], counts).astype(np.uint64)
        starts = [one.starts[:-1] + first for one, first in zip(forests, first_node, strict=False)]
        return cls(**joined | {"starts": np.concatenate([*starts, first_node[-1:]])})

    def is_leaf(self) -> np.ndarray:
        return self.left == np.arange(len(self.left))

    def goes_right(self, node: int, n_codes: int) -> np.ndarray:
        """For each code of the node's feature."""
        start = int(self.table[node]) // 8
        return np.unpackbits(self.bits[start : start + n_codes // 8 + 1], count=n_codes, bitorder="little").astype(bool)

    def add(self, score: np.ndarray, matrix: np.ndarray, basis: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Add all the trees to each row's score."""
        if directions.any():
            self.attribute(score[None], matrix, basis, directions)
        else:
            _add_trees(score, matrix, basis, *self._paths, self.weights, (0,) * self.weights.shape[1])
        return score

    def attribute(self, parts: np.ndarray, matrix: np.ndarray, basis: np.ndarray, directions: np.ndarray) -> None:
        """Add each root's value to `parts[0]`, and each split's change to `parts[1 + feature]` if that exists."""
        _attribute(parts, matrix, basis, *self._paths, self.weights, directions)

    def leaf_numbers(self, matrix: np.ndarray) -> np.ndarray:
        """For a single tree, the node where each row ends."""
        nodes = np.empty(len(matrix), np.uint32)
        _find_leaves(nodes, matrix, *self._paths)
        return nodes.astype(code_type(len(self.left)))

    def finish_walks(self, order: np.ndarray, spans: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """`leaf_numbers` for rows that are sorted by node, as in `nodes`, and have at most one split to go."""
        leaves = np.empty(len(order), code_type(len(self.left)))
        _last_step(leaves, order, spans, columns.T, self.feature, self.left, self.table, self.bits)
        return leaves

    @property
    def _paths(self) -> tuple[np.ndarray, ...]:
        return self.starts, self.depths, self.feature, self.left, self.table, self.bits


@inlined
def _next(
    node: int, matrix: np.ndarray, row: int, feature: np.ndarray, left: np.ndarray, table: np.ndarray, bits: np.ndarray
) -> int:
    place = table[node] + matrix[row, feature[node]]
    return np.uint32(left[node] + ((bits[place >> np.uint64(3)] >> (place & np.uint64(7))) & np.uint64(1)))  # type: ignore[return-value]


@inlined
def _descend(
    nodes: np.ndarray,
    matrix: np.ndarray,
    root: int,
    depth: int,
    feature: np.ndarray,
    left: np.ndarray,
    table: np.ndarray,
    bits: np.ndarray,
) -> None:
    """A level at a time over many rows: there is no branch to guess, and the rows' steps overlap."""
    for row in range(len(matrix)):
        nodes[row] = root
    for _ in range(depth):
        for row in range(len(matrix)):
            nodes[row] = _next(nodes[row], matrix, row, feature, left, table, bits)


@inlined
def _value(weights: np.ndarray, node: int, basis: np.ndarray, row: int, k: int) -> float:
    value = weights[node, 0]
    for a in range(1, k):
        value += weights[node, a] * basis[row, a - 1]
    return value


@kernel
def _find_leaves(
    nodes: np.ndarray,
    matrix: np.ndarray,
    starts: np.ndarray,
    depths: np.ndarray,
    feature: np.ndarray,
    left: np.ndarray,
    table: np.ndarray,
    bits: np.ndarray,
) -> None:
    _descend(nodes, matrix, starts[0], depths[0], feature, left, table, bits)


@kernel
def _last_step(
    leaves: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    matrix: np.ndarray,
    feature: np.ndarray,
    left: np.ndarray,
    table: np.ndarray,
    bits: np.ndarray,
) -> None:
    for node in range(len(spans)):
        if left[node] == node or left[node] >= len(spans):
            own = (feature[node],), (left[node],), (table[node],)  # in registers, whatever is stored meanwhile
            for row in order[spans[node, 0] : spans[node, 1]]:
                leaves[row] = _next(0, matrix, row, own[0], own[1], own[2], bits)  # type: ignore[arg-type]


@kernel
def _add_trees(
    score: np.ndarray,
    matrix: np.ndarray,
    basis: np.ndarray,
    starts: np.ndarray,
    depths: np.ndarray,
    feature: np.ndarray,
    left: np.ndarray,
    table: np.ndarray,
    bits: np.ndarray,
    weights: np.ndarray,
    width: tuple,
) -> None:
    nodes = np.empty(_CHUNK, np.uint32)
    for start in range(0, len(score), _CHUNK):
        out, codes, columns = (
            score[start : start + _CHUNK],
            matrix[start : start + _CHUNK],
            basis[start : start + _CHUNK],
        )
        for tree in range(len(depths)):
            _descend(nodes, codes, starts[tree], depths[tree], feature, left, table, bits)
            for row in range(len(out)):
                out[row] += _value(weights, nodes[row], columns, row, len(width))


@kernel
def _attribute(
    parts: np.ndarray,
    matrix: np.ndarray,
    basis: np.ndarray,
    starts: np.ndarray,
    depths: np.ndarray,
    feature: np.ndarray,
    left: np.ndarray,
    table: np.ndarray,
    bits: np.ndarray,
    weights: np.ndarray,
    directions: np.ndarray,
) -> None:
    """Below a monotonic split, each side is held to its half of the range, at the row's own time.

    The bound is the midpoint of the two children's values, so the tree is monotonic at every time.
    """
    k, apart = weights.shape[1], len(parts) > 1
    nodes, values, low, high = np.empty(_CHUNK, np.uint32), np.empty(_CHUNK), np.empty(_CHUNK), np.empty(_CHUNK)
    for start in range(0, len(matrix), _CHUNK):
        count = min(_CHUNK, len(matrix) - start)
        for tree in range(len(depths)):
            for i in range(count):
                nodes[i], low[i], high[i] = starts[tree], -np.inf, np.inf
                values[i] = _value(weights, starts[tree], basis, start + i, k)
                parts[0, start + i] += values[i]
            for _ in range(depths[tree]):
                for i in range(count):
                    node, row = nodes[i], start + i
                    child = _next(node, matrix, row, feature, left, table, bits)
                    direction = directions[feature[node]]
                    if direction and child != node:
                        one = min(max(_value(weights, left[node], basis, row, k), low[i]), high[i])
                        other = min(max(_value(weights, left[node] + 1, basis, row, k), low[i]), high[i])
                        if (child == left[node]) == (direction > 0):
                            high[i] = (one + other) / 2
                        else:
                            low[i] = (one + other) / 2
                    value = min(max(_value(weights, child, basis, row, k), low[i]), high[i])
                    parts[(1 + feature[node]) * apart, row] += value - values[i]
                    nodes[i], values[i] = child, value
