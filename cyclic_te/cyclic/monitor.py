"""Watches the final descent: its history, the user's callbacks, and stopping on a validation set."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine import passes
from ..engine.rows import Rows
from .builder import Builder
from .cycle import Descent

_PATIENCE = 5


class Monitor:
    def __init__(self, callbacks: Sequence[Callable[[dict], Any]], validation: Rows | None, builder: Builder | None,
                 progress: Any) -> None:  # fmt: skip
        self.callbacks, self.validation, self.builder, self.progress = callbacks, validation, builder, progress
        self.history: list[dict[str, float]] = []
        self._best: tuple[float, int, list] = np.inf, 0, []

    def __call__(self, descent: Descent, record: dict[str, float]) -> bool:
        record = {"cycle": descent.cycles, **record}
        stop = self.validation is not None and self._validate(self.validation, descent, record)
        self.history.append(record)
        self.progress.update()
        answers = [callback(dict(record)) for callback in self.callbacks]
        stop = stop or any(answers)
        last = stop or descent.converged or descent.cycles == descent.schedule.max_cycles
        if last and self._best[2]:
            for term, (shape, penalty, coefficients, posterior) in zip(descent.terms, self._best[2], strict=True):
                term.shape, term.penalty, term.posterior = shape, penalty, posterior
                term.set_coefficients(coefficients)
            descent.totals = descent.refresh()
        return stop

    def _validate(self, rows: Rows, descent: Descent, record: dict[str, float]) -> bool:
        if descent.cycles == 1 and self.builder:
            self.builder.recode(rows, descent.terms)
            for term in descent.terms:
                rows.run(term.cells.assign)
        pieces = [term.piece() for term in descent.terms]
        totals = passes.Totals(*rows.sum(passes.refresh, descent.loss, descent.constant, pieces))
        record["validation_loss"] = totals.loss / totals.weight
        if record["validation_loss"] < self._best[0]:
            state = [(term.shape, term.penalty, term.coefficients, term.posterior) for term in descent.terms]
            self._best = record["validation_loss"], descent.cycles, state
        return descent.cycles - self._best[1] >= _PATIENCE
