"""`update`: the fitted posterior is the prior for new rows. The old rows are present only as their sums."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.bins import Bins, CategoryBins
from ..data.gaps import extended
from ..data.sketch import LevelSketch
from ..data.survey import Survey
from ..drift.extend import Extension
from ..drift.residuals import set_base
from ..engine.cells import Cells
from ..engine.curves import Curves
from ..engine.intake import Encoding, Source
from ..engine.passes import Totals, refresh
from ..engine.rows import Rows
from ..training import clock_of
from .builder import cell_totals
from .cycle import Descent, Schedule
from .factor import Factor, FactorModel
from .finish import fitted_factors
from .groupings import drifting_cells, grouping_of
from .memory import CellSums, Remembered
from .solver import TermFit


def updated(model: FactorModel, source: Source, survey: Survey, schedule: Schedule) -> FactorModel:
    """A new model that has also seen the source's rows. `model` is left as it was."""
    assert model.totals is not None
    schema, fade = model.schema, 1.0
    if schema.time and survey.time:
        known = replace(schema.time, start=model.drift.timeline.first) if model.drift else schema.time
        recent = extended(known, survey.time)
        fade = 0.5 ** ((recent.end - schema.time.end) / model.half_life) if model.half_life else 1.0
        schema = replace(schema, time=replace(schema.time, end=recent.end))
    grown = {bins.key: _with_new_levels(bins, survey) for bins in model.bins()}
    bins = list(grown.values())
    rows = source.rows(Encoding(schema, bins, model.loss, model.classes, model.weight_scale, model.half_life))

    every = [model.intercept, *model.factors]
    moves = [_Renumbering(factor.cells, [grown[one.key] for one in factor.cells.bins], rows) for factor in every]
    carried = [move.factor(factor, fade) for move, factor in zip(moves, every, strict=True)]
    fitted, renumbered = carried[not model.has_intercept :], moves[not model.has_intercept :]
    nesting = {
        (i, j): renumbered[i].table(np.where(parents < 0, -1, renumbered[j].new_cell[parents]), -1)
        for (i, j), parents in model.nesting.items()
    }
    terms = _terms(fitted, rows, model, schema.time)
    before = Totals._make([*(fade * total for total in model.totals[:-1]), None])  # type: ignore[operator]
    remembered = Remembered(terms, [one.weights for one in fitted], [one.sums for one in fitted], nesting, before)
    extension = Extension(model.drift, rows, recent, survey.time, fade) if model.drift and survey.time else None
    _hold_curves(rows, carried)
    if extension:
        # The new level comes first, or a new category would be credited with it.
        extension.residuals.start(model.loss, Totals(*rows.sum(refresh, model.loss, 0.0, [t.piece() for t in terms])))
        carried[0].set_drift(extension.anticipate())
        _hold_curves(rows, carried)
    descent = Descent(rows, terms, model.loss, 0.0, schedule, remembered).run()

    intercept, *factors = fitted_factors(descent)
    for new, old in zip((intercept, *factors), carried, strict=True):
        new.curves = old.curves
    result = replace(
        model,
        schema=schema,
        loss=descent.loss,
        dispersion=descent.dispersion,
        intercept=intercept,
        factors=factors,
        converged=descent.converged,
        nesting=descent.nesting,
        totals=descent.pooled(descent.totals),
    )
    if extension:
        extension.residuals.start(descent.loss, descent.totals)
        _extend_drift(result, extension, moves, remembered)
    return result


def _hold_curves(rows: Rows, factors: Sequence[Factor]) -> None:
    rows.run(set_base, [(factor.cells.key, curves) for factor in factors for curves in factor.curves])


def _with_new_levels(bins: Bins, survey: Survey) -> Bins:
    sketch = survey.features.get(bins.name)
    return bins.extended(sketch) if isinstance(bins, CategoryBins) and isinstance(sketch, LevelSketch) else bins


class _Renumbering:
    """A term's cells with the new rows' categories and combinations, and where each old cell went."""

    def __init__(self, old: Cells, bins: Sequence[Bins], rows: Rows) -> None:
        def shifted(codes: np.ndarray, axis: int) -> np.ndarray:
            was = old.bins[axis].n_regular
            return np.where(codes >= was, codes + (bins[axis].n_regular - was), codes).astype(np.uint32)

        grouped = [axis for axis in range(len(bins)) if axis not in old.dense]
        combinations = old.combinations
        if len(grouped) > 1:
            combinations = np.column_stack(
                [shifted(codes, axis) for codes, axis in zip(combinations.T, grouped, strict=True)]
            )
        self.cells = Cells(tuple(bins), old.dense, combinations).discover(rows)
        codes = [shifted(one, axis) for axis, one in enumerate(old.codes())]
        self.new_cell = self.cells.number(codes).astype(np.intp) if codes else np.zeros(1, np.intp)

    def table(self, values: np.ndarray, fill: Any = 0.0) -> np.ndarray:
        table = np.full((self.cells.size, *values.shape[1:]), fill, values.dtype)
        table[self.new_cell] = values
        return table

    def factor(self, factor: Factor, fade: float) -> Factor:
        sums = CellSums(*(fade * self.table(part) for part in vars(factor.sums).values()))
        curves = [Curves(one.knots, self.table(one.values), one.period) for one in factor.curves]
        return replace(factor, cells=self.cells, weights=self.table(factor.weights), sums=sums, curves=curves)


def _terms(factors: Sequence[Factor], rows: Rows, model: FactorModel, axis: Any) -> list[TermFit]:
    terms = [
        TermFit(
            one.cells, one.design, one.prior, one.axes, one.neutral_missing, found=one.found, inflation=one.inflation
        )
        for one in factors
    ]
    shared = set(model.intercept.design.blocks) if model.has_intercept else set()
    for term, factor, totals in zip(terms, factors, cell_totals(rows, terms), strict=True):
        totals = totals + np.column_stack([factor.sums.target, factor.sums.rows])
        term.start(totals, model.loss.link, shared, clock_of(term.design, axis))
        term.adopt(factor.weights, factor.sums.curvature)
    return terms


def _extend_drift(
    model: FactorModel, extension: Extension, moves: Sequence[_Renumbering], remembered: Remembered
) -> None:
    """Add the new periods to each drift's history, and forecast from its new end."""
    assert model.drift is not None
    common = remembered.mean_move()
    watched = {course.position + model.has_intercept for course in model.drift.courses}
    parents, courses = {parent for child, parent in model.nesting if child in watched}, []
    for course in model.drift.courses:
        factor, move = [model.intercept, *model.factors][course.position + 1], moves[course.position + 1]
        track, coarse = course.track, drifting_cells(factor.cells)
        # What the static model has just taken over is no longer drift.
        grouping, taken = None, np.array([common])
        if coarse:
            grouping, taken = grouping_of(factor.cells, coarse), np.zeros(coarse.size)
        if grouping and grouping.blend is None:
            track = replace(track, observed=move.table(track.observed), precision=move.table(track.precision))
            if (number := course.position + model.has_intercept) not in parents:
                taken = remembered.move(number)[:, 0] - common
        earlier = replace(course, track=replace(track, observed=track.observed - taken[:, None]))
        longer, curves = extension.extend(earlier, grouping, track if grouping else extension.level)
        factor.set_drift(curves)
        courses.append(longer)
    if extension.season:
        model.intercept.add_season(extension.season)
    model.drift = replace(model.drift, courses=courses)


def category_features(model: FactorModel) -> list[Hashable]:
    return list(dict.fromkeys(bins.name for bins in model.bins() if isinstance(bins, CategoryBins)))
