"""Cyclic coordinate descent on

    objective = Σ_rows weight · loss(y, score) + Σ_terms penalty(coefficients).

A cycle takes the gradient and curvature of every row once, then solves each term in turn with the curvature held.
Anderson mixing extrapolates from the last cycles. A point that raises the objective is taken back.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import passes
from ..engine.passes import Piece, Totals
from ..engine.rows import Rows
from ..losses import Loss
from .coupling import couple
from .memory import Remembered
from .nesting import link_nested
from .solver import Round, TermFit

_MIXED_CYCLES = 6
_CHOOSING_CYCLES = 2


@dataclass
class Schedule:
    max_cycles: int = 200
    tol: float = 1e-5
    learning_rate: float | Callable[[int], float] = 1.0
    aggregate: bool = True
    learn: bool = True
    signed: bool = False  # whether some row weights are negative
    watch: Callable[[Descent, dict[str, float]], bool] | None = None  # sees each cycle's record; true stops the descent

    def rate(self, cycle: int) -> float:
        rate = self.learning_rate(cycle) if callable(self.learning_rate) else self.learning_rate
        if not 0 < rate <= 1:
            raise ValueError(f"learning_rate must be above 0 and at most 1, but is {rate!r} in cycle {cycle}.")
        return rate if self.aggregate else 1.0


class Descent:
    """Fits `terms` on top of the rows' base score and `constant`. Afterwards the rows hold the final gradients."""

    def __init__(
        self,
        rows: Rows,
        terms: Sequence[TermFit],
        loss: Loss,
        constant: float,
        schedule: Schedule,
        remembered: Remembered | None = None,
    ) -> None:
        self.rows, self.terms, self.loss, self.constant, self.schedule = rows, terms, loss, constant, schedule
        self.remembered = remembered
        self.converged, self.cycles = False, 0
        self._tries: list[tuple[np.ndarray, np.ndarray]] = []

    def run(self) -> Descent:
        schedule, terms = self.schedule, self.terms
        roots, self.nesting = link_nested(self.rows, terms, self.remembered.nesting if self.remembered else None)
        units = [*roots] if self.remembered or schedule.signed else couple(self.rows, roots)
        cold = not any(term.weights.any() for term in terms)
        # Negative weights, held signs and remembered rows all put the solution off this objective's minimum.
        signs = any(column.sign for term in terms for column in term.design.data)
        guarded = not (schedule.signed or signs or self.remembered)
        learning, learning_cycles = schedule.learn, -2.5 * np.log10(max(schedule.tol, 1e-16))
        totals = self.refresh(learning)
        # What rounding alone can gain. Only data with no noise get this far.
        initial = self._dispersion(totals)
        floor = 1e-24 * initial * totals.weight + 1e-28 * self.constant**2 * totals.curvature
        self._stalled = False
        while self.cycles < schedule.max_cycles and not (self.converged or self._stalled):
            if learning and totals.moments is not None:
                self.loss = self.loss.tuned(totals.moments)
                totals = self.refresh()
            self.dispersion = max(self._dispersion(totals), 1e-32 * initial)
            rate = schedule.rate(self.cycles)
            now = Round(self.loss.link, self.dispersion, rate, learning, self.cycles < _CHOOSING_CYCLES)
            for term in terms:
                term.previous = term.coefficients
            self._cycle(units, now, first=cold and self.cycles == 0)
            self.cycles += 1

            gain = sum(term.cycle_gain() for term in terms) / rate**2
            change = float(max(gain - floor, 0.0)) / float(self.dispersion * totals.weight)
            if guarded and totals.squared_gradient * totals.weight <= floor * totals.curvature:
                change = 0.0  # nothing but rounding is left to explain
            self.converged = change <= schedule.tol and not (learning and self.cycles == 1)
            learning &= self.cycles < 3 or (change > 10 * schedule.tol and self.cycles < learning_cycles)
            ceiling = totals.loss + self._penalty("previous") + 1e-11 * abs(totals.loss) if guarded else np.inf
            self.totals = totals = self._advance(
                ceiling, learning, mix=guarded and not self.converged and not (now.choose and now.learn)
            )
            objective = self._reached / totals.weight
            if self._accepted and schedule.tol > 1e-10 and self.cycles > 2 and rate == 1:
                # Terms that only trade weight make large steps that gain nothing.
                change = min(change, float(ceiling - self._reached) / float(self.dispersion * totals.weight))
                self.converged = change <= schedule.tol
            record = {"loss": totals.loss / totals.weight, "objective": objective, "change": change}
            if schedule.watch and schedule.watch(self, record):
                self.converged = True
        return self

    def pooled(self, totals: Totals) -> Totals:
        """With those of any remembered rows."""
        sums = np.array(totals[:-1]) + (np.array(self.remembered.totals[:-1]) if self.remembered else 0.0)
        return Totals._make([*sums.tolist(), None])

    def _dispersion(self, totals: Totals) -> float:
        return self.pooled(totals).dispersion(self.loss, sum(term.degrees for term in self.terms))

    def refresh(self, tune: bool = False) -> Totals:
        pieces = [term.piece() for term in self.terms if term.weights.any()]
        return Totals(*self.rows.sum(passes.refresh, self.loss, self.constant, pieces, tune))

    def _penalty(self, coefficients: str) -> float:
        return sum(float(term.penalty.evaluate(getattr(term, coefficients))[0].sum()) for term in self.terms)

    def _cycle(self, units: Sequence[Any], now: Round, first: bool) -> None:
        # The first steps are large, and a curvature held through all of them would be far off.
        exact = not self.schedule.aggregate or (first and now.link != "identity")
        step: Piece | None = None
        for term in units:
            for _ in range(8):
                layout = term.cells.key, term.design, term.cells.size
                sums = self.rows.sum(passes.cell_sums, *layout, step, self.loss if exact else None)
                g, h = passes.unpack(sums, term.design.size)
                if self.remembered:
                    g, h = map(np.add, (g, h), self.remembered.sums(term, now.link), strict=True)
                if self.schedule.signed:
                    term.drop_invalid(g, h, now.link)
                if first and now.link == "log":
                    h *= term.secant(g, h)[:, None, None]
                step = Piece(term.cells.key, term.design, term.update(g, h, now))
                if self.schedule.aggregate or np.abs(step.weights).max() < 1e-3:
                    break

    def _advance(self, ceiling: float, tune: bool, mix: bool) -> Totals:
        """Move to the mixed point, or else to the cycle's end, or else part of the way there."""
        ends, self._accepted = [term.coefficients for term in self.terms], True
        if not mix:
            self._tries.clear()
        elif self._mix():
            if self._reaches(totals := self.refresh(tune), ceiling):
                return totals
            del self._tries[:-1]
            for term, end in zip(self.terms, ends, strict=True):
                term.set_coefficients(end)
        for _ in range(30):
            if self._reaches(totals := self.refresh(tune), ceiling):
                break
            self._accepted = False
            self._tries.clear()
            for term in self.terms:
                term.set_coefficients((term.previous + term.coefficients) / 2)
        else:
            self._stalled = True
        return totals

    def _reaches(self, totals: Totals, ceiling: float) -> bool:
        self._reached = totals.loss + self._penalty("coefficients")
        return self._reached <= ceiling and np.isfinite(totals.squared_gradient)

    def _mix(self) -> bool:
        """Anderson mixing: go to the blend of recent cycles' ends whose blended steps are least."""
        free = [term for term in self.terms if not term.constrained]
        if not free:
            return False
        end = np.concatenate([term.coefficients.ravel() for term in free])
        step = end - np.concatenate([term.previous.ravel() for term in free])
        self._tries = [*self._tries[1 - _MIXED_CYCLES :], (end, step)]
        if len(self._tries) < 2:
            return False
        metric = np.concatenate([np.abs(np.einsum("nii->ni", term.posterior[1])).ravel() for term in free])
        ends, steps = (np.diff(part, axis=0) for part in zip(*self._tries, strict=True))
        gram = (steps * metric) @ steps.T
        gram += np.diag(1e-8 * np.diag(gram) + 1e-300)
        mixed: Any = end - np.linalg.solve(gram, (steps * metric) @ step) @ ends
        for term in free:
            part, mixed = mixed[: term.coefficients.size], mixed[term.coefficients.size :]
            term.set_coefficients(part.reshape(term.coefficients.shape))
        return True
