"""The stages of a factor model's fit.

The structure is chosen on a sample of a large table, or on all of a small one: which interactions there are, and
how far drift carries on. Then the terms and their drift are fitted on all the rows.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from ..drift.automatic import Automatic
from ..drift.backtest import Backtest
from ..drift.fit import DriftFit
from ..drift.record import Course, DriftRecord
from ..drift.residuals import set_base
from ..engine.holdout import sample_of
from ..engine.rows import Rows
from .builder import Builder, cell_totals
from .cycle import Schedule
from .factor import FactorModel
from .finish import fitted_factors
from .interactions import Search
from .monitor import Monitor
from .solver import TermFit
from .static import Factors

_ROUND_SIZE, _MOST_FOUND = 8, 24
_BACKTEST_TOL = 1e-4
_LEAST_KEPT = 0.5  # an interaction that the backtests shrink below this is dropped


@dataclass
class FactorFit:
    builder: Builder
    schedule: Schedule
    monitor: Monitor
    interactions: int | None  # None for as many as the evidence supports

    def model(self, rows: Rows, terms: Sequence[TermFit]) -> FactorModel:
        training, features = self.builder.training, list(self.builder.bins.values())
        self.automatic = Automatic.of(training, rows, features) if self.builder.basis is None else None
        searches = self.interactions != 0 and len(features) > 1
        sample = rows
        if searches or self.automatic:
            sample = sample_of(rows, features, training.seed, training.schema.time is not None)
        elif self.monitor.validation:
            self.builder.start(rows, terms)
            return self._conclude(Factors(self.builder, rows, terms, self.schedule), None)

        static, drift = self._settle(sample, terms, final=sample is rows)
        if searches:
            self._search(static)
        backtests: list[Backtest] = []
        if self.automatic:
            backtests = self.automatic.backtests(sample, lambda past: self._earlier(static, past))
        if sample is not rows:
            static, drift = self._settle(rows, static.terms, final=True)
        if self.automatic and drift:
            self._prune(static, self.automatic.finish(drift, static, backtests), drift)
        return self._conclude(static, drift)

    def _settle(self, rows: Rows, terms: Sequence[TermFit], final: bool) -> tuple[Factors, DriftFit | None]:
        self.builder.start(rows, terms)
        drift = self.automatic.begin(rows) if self.automatic else None
        watch = self.monitor if final and not self.monitor.validation else None
        static = Factors(self.builder, rows, terms, replace(self.schedule, watch=watch))
        static.fit()
        if drift and not self.monitor.stopped:
            static.inflate()
        return static, drift

    def _search(self, static: Factors) -> None:
        search = Search(self.builder, static.rows, static.terms, timed=self.automatic is not None)
        room = _MOST_FOUND if self.interactions is None else self.interactions
        for _ in range(max(-(-room // _ROUND_SIZE), 3)):
            found = search.round(static.descent, min(room, _ROUND_SIZE)) if room and not self.monitor.stopped else []
            if not found:
                break
            static.terms += found
            static.descend()
            room -= len(found)

    def _earlier(self, static: Factors, past: Rows) -> Factors:
        totals = cell_totals(past, static.terms)
        terms = [term.restarted(one) for term, one in zip(static.terms, totals, strict=True)]
        schedule = replace(self.schedule, learn=False, tol=max(self.schedule.tol, _BACKTEST_TOL))
        earlier = Factors(self.builder, past, terms, schedule)
        earlier.loss = static.loss
        return earlier

    def _prune(self, static: Factors, weights: dict[Hashable, float], drift: DriftFit) -> None:
        if self.monitor.stopped:  # the drift was learned from the factors as they stand
            static.descent.totals = static.descent.refresh()
            return
        drifting = {outlook.grouping.name for outlook in drift.outlooks}
        dropped = {name for name, weight in weights.items() if weight < _LEAST_KEPT} - drifting
        static.terms = [term for term in static.terms if not (term.found and term.cells.name in dropped)]
        static.refit(drift)

    def _conclude(self, static: Factors, drift: DriftFit | None) -> FactorModel:
        training, monitor = self.builder.training, self.monitor
        if monitor.validation:  # from the start again, so that stopping early means something
            static.prepare(monitor.validation)
            monitor.validation.run(set_base, drift.held() if drift else [])
            for term, totals in zip(static.terms, cell_totals(static.rows, static.terms), strict=True):
                term.reset(totals)
            static.schedule = replace(self.schedule, watch=monitor.validating)
            static.fit()
        descent = static.descent
        intercept, *factors = fitted_factors(descent)
        model = FactorModel(
            schema=training.schema,
            loss=descent.loss,
            classes=training.encoding.classes,
            dispersion=descent.dispersion,
            intercept=intercept,
            factors=factors,
            history=monitor.history,
            converged=descent.converged,
            has_intercept=len(descent.terms) > len(factors),
            nesting=descent.nesting,
            totals=descent.totals._replace(moments=None),
            weight_scale=training.encoding.weight_scale,
            half_life=training.encoding.half_life,
        )
        if drift:
            positions = {factor.cells.key: position for position, factor in enumerate(factors)} | {None: -1}
            # A parent's drift would show in its children too, and must not be found twice.
            parents = {descent.terms[j].cells.key for _, j in descent.nesting}
            watched = drift.outlooks + [one for one in drift.quiet if one.cells in positions.keys() - parents]
            model.drift = DriftRecord(drift.timeline, [Course.of(positions[one.cells], one) for one in watched])
            intercept.curves += drift.seasons
            for outlook in drift.outlooks:
                [*factors, intercept][positions[outlook.cells]].set_drift(outlook.curves())
        return model
