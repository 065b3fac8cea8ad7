"""Watches the final descent: its history, the user's callbacks, and stopping on a validation set."""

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
        self._best: tuple[float, int, list] = np.inf, 0, []

    @property
    def intervenes(self) -> bool:
        return bool(self.callbacks) or self.validation is not None

    def note(self, descent: Descent, record: dict[str, float]) -> bool:
        """Only keep the history."""
        stage = self.history[-1]["stage"] + (descent.cycles == 1) if self.history else 1
        self.history.append({"cycle": len(self.history) + 1, "stage": stage, **record})
        self.progress.update()
        return False

    def __call__(self, descent: Descent, record: dict[str, float]) -> bool:
        stop = self.validation is not None and self._validate(self.validation, descent, record)
        self.note(descent, record)
        record = self.history[-1]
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
        pieces = [term.piece() for term in descent.terms]
        totals = passes.Totals(*rows.sum(passes.refresh, descent.loss, descent.constant, pieces))
        record["validation_loss"] = totals.loss / totals.weight
        if record["validation_loss"] < self._best[0]:
            state = [(term.shape, term.penalty, term.coefficients, term.posterior) for term in descent.terms]
            self._best = record["validation_loss"], descent.cycles, state
        return descent.cycles - self._best[1] >= _PATIENCE
