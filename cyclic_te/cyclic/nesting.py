"""Which terms are nested in which: item in department, a pair in its two features, everything in the intercept."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..engine import kernels
from ..engine.passes import codes_of
from ..engine.rows import Block, Rows
from .solver import TermFit

# For (child, parent), by position among the terms: each child cell's parent cell, or -1 where it has no rows.
Nesting = dict[tuple[int, int], np.ndarray]


def link_nested(rows: Rows, terms: Sequence[TermFit], known: Nesting | None = None) -> tuple[list[TermFit], Nesting]:
    """Give each term its nearest parents. Returns the terms that are no one's parent, in the order to update them.

    That order depends on the terms' data, never on how the user listed or named them. `known` is the nesting
    in earlier rows, which must hold in these too.
    """
    used = [np.count_nonzero(term.weight) for term in terms]
    order = sorted(range(len(terms)), key=lambda i: (used[i], len(terms[i].cells.bins), terms[i].cells.sort_key))
    candidates = [
        (i, j)
        for place, i in enumerate(order)
        if terms[i].absorbs and terms[i].prior is not None
        for j in order[: place if used[i] > 2 else min(place, 1)]
        if terms[j].design.size == 1 or (terms[j].design.key == terms[i].design.key and not terms[i].constrained)
    ]
    layouts = [(term.cells.key, term.cells.size) for term in terms]
    nesting = rows.reduce(_agreeing, _parent_cells, layouts, candidates) if candidates else {}
    if known is not None:
        nesting = _agreeing(nesting, known)

    above: list[list[int]] = [[] for _ in terms]
    for i, j in candidates:
        if (i, j) in nesting:
            above[i].append(j)
    for i, term in enumerate(terms):
        nearest = [j for j in above[i] if not any((middle, j) in nesting for middle in above[i])]
        term.parents = [(terms[j], np.maximum(nesting[i, j], 0).astype(np.uint32)) for j in nearest]
    parents = {j for _, j in nesting}
    roots = [terms[j] for j in order if j not in parents]
    return sorted(roots, key=lambda term: bool(term.axes) * len(term.cells.bins)), nesting


def _parent_cells(block: Block, layouts: Sequence[tuple[Hashable, int]], pairs: Sequence[tuple[int, int]]) -> Nesting:
    nesting = {}
    for i, j in pairs:
        found = np.full(layouts[i][1], -1, np.int32)
        if layouts[j][0] is None:
            nesting[i, j] = found + 1
        elif kernels.parent_of_cells(codes_of(block, layouts[i][0]), block.codes[layouts[j][0]], found):
            nesting[i, j] = found
    return nesting


def _agreeing(left: Nesting, right: Nesting) -> Nesting:
    return {
        pair: np.maximum(left[pair], right[pair])
        for pair in sorted(left.keys() & right.keys())
        if np.all((left[pair] == right[pair]) | (left[pair] < 0) | (right[pair] < 0))
    }
