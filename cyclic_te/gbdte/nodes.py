"""Which of a block's rows are in which node of the tree being grown.

`work["order"]` lists the rows node by node, and `work["spans"]` has each node's start and stop in it.
"""

import numpy as np

from ..compiled import kernel
from ..engine import kernels
from ..engine.design import Design
from ..engine.rows import Block
from .forest import Forest
from .layout import Layout


def start_tree(block: Block) -> None:
    """Put all rows in node 0."""
    block.work.update(order=np.arange(block.size, dtype=np.uint32), spans=np.array([[0, block.size]]))


def split_nodes(block: Block, layout: Layout, nodes: np.ndarray, features: np.ndarray, right: np.ndarray) -> None:
    """Add two children for each node. `right[i, code]` is 1 for the codes that go to the second."""
    work = block.work
    work["spans"] = _partition(work["order"], work["spans"], layout.columns(block), nodes, features, right)


def add_tree(block: Block, layout: Layout, design: Design, tree: Forest) -> None:
    """Add the tree that was just grown to the score. The rows need not have followed its last splits."""
    work = block.work
    leaves = tree.finish_walks(work["order"], work["spans"], layout.columns(block))
    kernels.add_piece(work["score"], leaves, tree.weights, design.values(block), (0,) * design.size)


@kernel
def _partition(
    order: np.ndarray,
    spans: np.ndarray,
    columns: np.ndarray,
    nodes: np.ndarray,
    features: np.ndarray,
    right: np.ndarray,
) -> np.ndarray:
    spare, grown = np.empty(len(order), np.uint32), np.empty((len(spans) + 2 * len(nodes), 2), np.int64)
    for node in range(len(spans)):
        grown[node, 0], grown[node, 1] = spans[node, 0], spans[node, 1]
    for split in range(len(nodes)):
        start, stop = spans[nodes[split], 0], spans[nodes[split], 1]
        rows, codes, table = order[start:stop], columns[features[split]], right[split]
        n_left, n_right = np.uint64(0), np.uint64(0)
        for i in range(len(rows)):
            row = rows[i]
            side = np.uint64(table[codes[row]])
            rows[n_left], spare[n_right] = row, row  # written to both sides, and kept by one: no branch
            n_left += np.uint64(1) - side
            n_right += side
        for i in range(n_right):
            rows[n_left + np.uint64(i)] = spare[i]
        child, middle = len(spans) + 2 * split, start + np.int64(n_left)
        grown[child, 0], grown[child, 1], grown[child + 1, 0], grown[child + 1, 1] = start, middle, middle, stop
    return grown
