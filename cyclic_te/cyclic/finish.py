"""From terms in training to fitted factors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..engine import passes
from ..engine.cells import Cells
from ..engine.design import Design
from ..engine.rows import Block
from .constraints import make_monotonic
from .cycle import Descent
from .factor import Factor
from .memory import CellSums
from .solver import TermFit


def _all_sums(block: Block, layouts: Sequence[tuple], reweighted: bool) -> list[np.ndarray]:
    return [passes.cell_sums(block, cells, design, size, reweighted=reweighted) for cells, design, size in layouts]


def term_sums(descent: Descent, reweighted: bool = False) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each term's gradient and curvature sums at the rows' current scores."""
    layouts = [(term.cells.key, term.design, term.cells.size) for term in descent.terms]
    packed = descent.rows.sum(_all_sums, layouts, reweighted)
    return [passes.unpack(sums, term.design.size) for sums, term in zip(packed, descent.terms, strict=True)]


def fitted_factors(descent: Descent) -> list[Factor]:
    """A factor for each term, with the intercept first: a zero one if the descent has none."""
    sums = term_sums(descent)
    squared = [h for _, h in term_sums(descent, reweighted=True)] if descent.schedule.signed else [None] * len(sums)
    factors, dispersion = [], descent.dispersion / descent.loss.tightness**2
    for term, (g, h), noise in zip(descent.terms, sums, squared, strict=True):
        if descent.remembered:
            g, h = map(np.add, (g, h), descent.remembered.sums(term, descent.loss.link), strict=True)
        factors.append(_factor(term, CellSums(g, h, term.target.copy(), term.weight.copy()), dispersion, noise))
    if not factors or factors[0].cells.bins:
        nothing = CellSums(np.zeros((1, 1)), np.zeros((1, 1, 1)), np.zeros(1), np.full(1, descent.totals.weight))
        factors.insert(0, Factor(Cells(), Design(), np.zeros((1, 1)), np.zeros((1, 1, 1)), nothing))
    factors[0].weights[0, 0] += descent.constant
    return factors


def _factor(term: TermFit, sums: CellSums, dispersion: float, squared: np.ndarray | None) -> Factor:
    weights = term.weights.copy()
    if term.design.size == 1:  # takes out the solver's rounding
        make_monotonic(weights.reshape(-1, *term.cells.grid), term.cells, term.directions)
    axes = [replace(axis, direction=direction) for axis, direction in zip(term.axes, term.directions, strict=True)]
    return Factor(
        term.cells,
        term.design,
        weights,
        term.covariance(dispersion, squared),
        sums,
        prior=term.prior,
        axes=axes,
        neutral_missing=term.neutral_missing,
        inflation=term.inflation,
        found=term.found,
    )
