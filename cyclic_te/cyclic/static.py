"""The factor model's terms on one set of rows, as the static model that automatic drift is built around."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..drift.backtest import Adder
from ..drift.fit import DriftFit
from ..drift.track import Grouping
from ..engine import passes
from ..engine.passes import Piece, Totals
from ..engine.rows import Block, Rows
from ..losses import Loss
from .builder import Builder
from .cycle import Descent, Schedule
from .folds import can_inflate, lasting_gain
from .groupings import drifting_cells, grouping_of
from .solver import TermFit


class Factors:
    descent: Descent
    totals: Totals

    def __init__(self, builder: Builder, rows: Rows, terms: Sequence[TermFit], schedule: Schedule) -> None:
        self.builder, self.rows, self.terms, self.schedule = builder, rows, list(terms), schedule
        self.loss: Loss = builder.training.loss
        self.constant = 0.0

    def fit(self) -> None:
        has_intercept = any(not term.cells.bins for term in self.terms)
        constant, self.loss = passes.fit_constant(self.rows, self.loss, 0)
        self.constant = constant * has_intercept
        if any(term.first for term in self.terms):
            leading = [term for term in self.terms if term.first or not term.cells.bins]
            Descent(self.rows, leading, self.loss, self.constant, replace(self.schedule, watch=None)).run()
        self.descend()

    def descend(self, learn: bool = True) -> None:
        schedule = replace(self.schedule, learn=learn and self.schedule.learn)
        self.descent = Descent(self.rows, list(self.terms), self.loss, self.constant, schedule).run()
        self.loss, self.totals = self.descent.loss, self.descent.totals

    def inflate(self) -> None:
        """Trust each term only as far as its pattern carries over in time."""
        before = [term.inflation for term in self.terms]
        for term in filter(can_inflate, self.terms):
            lasting_gain(self.rows, term, self.descent.dispersion)
        if before != [term.inflation for term in self.terms]:
            self.descend()

    def propose(self, drift: DriftFit, attempt: Callable[[Grouping], bool]) -> None:
        candidates = [
            (term.cells, coarse) for term in self.terms if term.automatic and (coarse := drifting_cells(term.cells))
        ]
        candidates = [one for one in candidates if set(one[0].features).isdisjoint(drift.calendar.clocks)]
        # Finest first: drift that belongs to one item must not be spread over its department and its price.
        for candidate in sorted(candidates, key=lambda one: (-one[1].size, one[0].sort_key)):
            attempt(grouping_of(*candidate))

    def refit(self, drift: DriftFit) -> None:
        # Where drift now explains why a term did not carry over, it is trusted again. A found one stays in doubt.
        doubted = [term for term in self.terms if term.inflation > 1 and not term.found]
        eased = self.schedule.learn and len(drift.outlooks) > 1 and bool(doubted)
        if eased:
            self.descent.refresh()
            for term, before in [(term, term.inflation) for term in doubted]:
                lasting_gain(self.rows, term, self.descent.dispersion)
                term.inflation = min(term.inflation, before)
        self.descend(learn=eased)

    def prepare(self, rows: Rows) -> None:
        self.builder.recode(rows, [term.cells for term in self.terms])
        for term in self.terms:
            if len(term.cells.bins) > 1:
                rows.run(term.cells.assign)

    def score(self, rows: Rows) -> None:
        rows.run(passes.refresh, self.loss, self.constant, [term.piece() for term in self.terms])

    def optional(self) -> dict[Hashable, Adder]:
        return {term.cells.name: partial(_add_piece, term.piece()) for term in self.terms if term.found}


def _add_piece(piece: Piece, block: Block, score: np.ndarray) -> np.ndarray:
    return passes.add_pieces(block, score, [piece])
