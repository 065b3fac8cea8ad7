"""Finding interactions by their evidence on the residuals.

All pairs are screened on coarse bins. The best are then taken one at a time, each judged on what the earlier ones
left, so that near copies of one interaction do not all get in. Later rounds also extend the pairs found to triples.
"""

import heapq
from collections.abc import Hashable, Sequence
from itertools import combinations
from math import prod

import numpy as np

from ..data.bins import Bins, NumericBins
from ..engine import passes
from ..engine.cells import Cells
from ..engine.evidence import best_strength
from ..engine.rows import Block, Rows
from .builder import Builder
from .cycle import Descent
from .folds import can_inflate, lasting_gain
from .shapes import Known
from .solver import Round, TermFit
from .terms import Term

_SCREENED_FEATURES = 48
_SCREEN_BINS, _KEPT_BINS = 8, 24
_EXTENDED_PAIRS = 4
_MOST_CELLS, _BATCH_CELLS = 2_000_000, 4_000_000
_LEAST_GAIN = 2e-4  # in log likelihood per row

Names = tuple[Hashable, ...]


def _tables(block: Block, layouts: Sequence[tuple[Hashable, Hashable, tuple[int, int]]]) -> list[np.ndarray]:
    return [passes.cross_sums(block, *layout) for layout in layouts]


class Search:
    def __init__(self, builder: Builder, rows: Rows, terms: Sequence[TermFit], timed: bool) -> None:
        self.builder, self.rows, self.timed = builder, rows, timed
        self.shapes: Known = {}
        mains = [term for term in terms if len(term.cells.bins) == 1 and np.count_nonzero(term.weight) > 1]
        mains = [term for term in mains if not any(term.directions)]
        mains.sort(
            key=lambda term: (
                -np.float32(np.log(np.abs(term.weight) @ term.weights[:, 0] ** 2 + 1e-300)),
                term.cells.sort_key,
            )
        )
        screened = sorted(mains[:_SCREENED_FEATURES], key=lambda term: term.cells.sort_key)
        self.features = [term.cells.name for term in screened]
        self.axes: dict[Names, Cells] = {(name,): Cells((_coarse(builder.bins[name]),)) for name in self.features}
        builder.recode(rows, list(self.axes.values()))
        self.taken = {frozenset(term.cells.features) for term in terms}
        self.waiting: list[tuple[Names, Hashable]] = [((one,), other) for one, other in combinations(self.features, 2)]

    def round(self, descent: Descent, most: int) -> list[TermFit]:
        """Up to `most` new terms, fitted to the residuals that the descent left in the rows."""
        self.dispersion = descent.dispersion
        candidates = [one for one in self.waiting if frozenset((*one[0], one[1])) not in self.taken]
        candidates = [one for one in candidates if prod(self._layout(one)[2]) <= _MOST_CELLS]
        least = max(np.log(len(candidates) + 1) + 3, _LEAST_GAIN * descent.totals.weight)
        queue = [(-evidence, i) for i, evidence in enumerate(self._evidence(candidates)) if evidence > least / 2]
        self.waiting = [candidates[i] for _, i in queue]
        heapq.heapify(queue)
        found: list[TermFit] = []
        for _ in range(8 * most):
            if not queue or len(found) == most:
                break
            candidate = candidates[(i := heapq.heappop(queue)[1])]
            names = (*candidate[0], candidate[1])
            if frozenset(names) in self.taken:
                continue
            (evidence,) = self._evidence([candidate])
            if queue and evidence < -queue[0][0] * (1 - 1e-9):
                if evidence > least / 2:
                    heapq.heappush(queue, (-evidence, i))
            elif evidence > least / 2 and (term := self._fit(names, descent, least)):
                found.append(term)
        for term in found[:_EXTENDED_PAIRS]:
            if len(pair := term.cells.features) == 2:
                cells = Cells(tuple(self.axes[name,].bins[0] for name in pair))
                self.axes[pair] = cells.discover(self.rows)
                self.waiting += [(pair, name) for name in self.features if name not in pair]
        return found

    def _layout(self, candidate: tuple[Names, Hashable]) -> tuple[Hashable, Hashable, tuple[int, int]]:
        first, second = self.axes[candidate[0]], self.axes[candidate[1],]
        return first.key, second.key, (first.size, second.size)

    def _evidence(self, candidates: Sequence[tuple[Names, Hashable]]) -> list[float]:
        layouts, evidence = [self._layout(candidate) for candidate in candidates], []
        batch = np.cumsum([prod(shape) for *_, shape in layouts]) // _BATCH_CELLS
        for number in np.unique(batch):
            for table in self.rows.sum(_tables, [layouts[i] for i in np.flatnonzero(batch == number)]):
                g, h = table.reshape(-1, 2).T.copy()
                evidence.append(float(np.float32(best_strength(h, g, self.dispersion)[1])))
        return evidence

    def _fit(self, names: Names, descent: Descent, least: float) -> TermFit | None:
        self.taken.add(frozenset(names))
        term = self.builder.term(Term(tuple(sorted(names, key=str)), prior="auto"))
        term.found = True
        self.builder.start(self.rows, [term], self.shapes)
        sums = self.rows.sum(passes.cell_sums, term.cells.key, term.design, term.cells.size)
        g, h = passes.unpack(sums, term.design.size)
        term.learn(g, h, Round(descent.loss.link, self.dispersion, learn=True, choose=True))
        gain = term.penalty.evidence
        if gain > least and self.timed and can_inflate(term):
            gain = lasting_gain(self.rows, term, self.dispersion)
        if gain < least:
            self.rows.run(passes.forget_codes, [term.cells.key])
            return None
        step = term.update(g, h, Round(descent.loss.link, self.dispersion, learn=True, choose=True))
        self.rows.run(passes.move, term.piece(step))
        return term


def _coarse(bins: Bins) -> Bins:
    return bins.coarsened(_SCREEN_BINS) if isinstance(bins, NumericBins) and bins.n_regular > _KEPT_BINS else bins
