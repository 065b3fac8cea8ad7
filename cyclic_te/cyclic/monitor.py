"""Watches the descents on all the rows: their history, the user's callbacks, and stopping on a validation set."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine import passes
from ..engine.rows import Rows
from .cycle import Descent

_PATIENCE = 5


class Monitor:
    def __init__(self, callbacks: Sequence[Callable[[dict], Any]], validation: Rows | None, progress: Any) -> None:
        self.callbacks, self.validation, self.progress = callbacks, validation, progress
        self.history: list[dict[str, float]] = []
        self.stopped = False
        self._best: tuple[float, int, list] = np.inf, 0, []

    def __call__(self, descent: Descent, record: dict[str, float]) -> bool:
        """Keep the record and show it to the callbacks. True once one of them has asked to stop."""
        stage = self.history[-1]["stage"] + (descent.cycles == 1) if self.history else 1
        self.history.append({"cycle": len(self.history) + 1, "stage": stage, **record})
        self.progress.update()
        answers = [callback(dict(self.history[-1])) for callback in self.callbacks]
        self.stopped = any(answers)
        return self.stopped

    def validating(self, descent: Descent, record: dict[str, float]) -> bool:
        """The same, but also stop on the validation set, and end on its best cycle."""
        assert self.validation is not None
        stop = self._validate(self.validation, descent, record)
        stop = self(descent, record) or stop
        if (stop or descent.converged or descent.cycles == descent.schedule.max_cycles) and self._best[2]:
            for term, (shape, penalty, coefficients, posterior) in zip(descent.terms, self._best[2], strict=True):
                term.shape, term.penalty, term.posterior = shape, penalty, posterior
                term.set_coefficients(coefficients)
            descent.totals = descent.refresh()
        return stop

    def _validate(self, rows: Rows, descent: Descent, record: dict[str, float]) -> bool:
        pieces = [term.piece() for term in descent.terms]
        totals = passes.Totals(*rows.sum(passes.refresh, descent.loss, descent.constant, pieces))
        record["validation_loss"] = totals.loss / totals.weight
        if record["validation_loss"] < self._best[0]:
            state = [(term.shape, term.penalty, term.coefficients, term.posterior) for term in descent.terms]
            self._best = record["validation_loss"], descent.cycles, state
        return descent.cycles - self._best[1] >= _PATIENCE
