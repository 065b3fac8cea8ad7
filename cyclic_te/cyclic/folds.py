"""Whether a term's pattern carries over from one stretch of time to another.

Rows of one period share their accidents, so the marginal likelihood, which takes rows as independent, finds
patterns that never return. Here each stretch is predicted from the others, from sums alone. The term's noise is
inflated by the factor that predicts best.
"""

from collections.abc import Hashable

import numpy as np

from ..data.search import code_type
from ..drift.timeline import FOLD, N_FOLDS
from ..engine import kernels, passes
from ..engine.linalg import invert, times
from ..engine.rows import Block, Rows
from .solver import TermFit

_INFLATIONS = 3.0 ** np.arange(8)
_JUDGED_ENTRIES = 30_000


def can_inflate(term: TermFit) -> bool:
    return term.design.size == 1 and bool(term.penalty.learned) and len(term.live) > 0


def _fold_sums(block: Block, cells: Hashable, places: np.ndarray, size: int) -> np.ndarray:
    out, codes = np.zeros((N_FOLDS, size, 2)), places.take(passes.codes_of(block, cells))
    kernels.cross_sums(block.work["g"], block.work["h"], block.codes[FOLD], codes, out)
    return out


def lasting_gain(rows: Rows, term: TermFit, dispersion: float) -> float:
    """Set the term's inflation, and return the log likelihood that it gains on the stretches left out."""
    # The heaviest groups are enough to judge by, and a table of all by fold could be larger than the rows.
    cells, p = term.cells, len(term.penalty.strength)
    weight = (
        rows.sum(passes.cell_sums, cells.key, term.design, cells.size)[:, 1].reshape(cells.n_groups, -1).sum(axis=1)
    )
    judged = term.live[np.argsort(-weight[term.live], kind="stable")[: max(_JUDGED_ENTRIES // p**2, 16)]]
    kept = np.arange(cells.size).reshape(cells.n_groups, -1)[judged].ravel()
    places = np.full(cells.size, len(kept), code_type(len(kept) + 1))
    places[kept] = np.arange(len(kept))
    sums = rows.sum(_fold_sums, cells.key, places, len(kept) + 1)
    used = np.flatnonzero(sums[:, :, 1].any(axis=1))
    g, h = np.moveaxis(sums[used, :-1], 2, 0)
    groups = np.arange(len(used) * len(judged))  # as if each fold had groups of its own
    scores = term.gradient((h * term.weights[kept, 0] - g).reshape(-1, 1), term.shape, groups).reshape(len(used), -1)
    precisions = term.precision(h.reshape(-1, 1, 1), term.shape, groups).reshape(len(used), -1)

    # Stretches of two folds, with one more left out on either side: accidents outlast a boundary.
    gap, place = int(len(used) > N_FOLDS // 2), np.arange(len(used))
    starts = place[:: 1 + gap, None]
    tested, trained = (place >= starts) & (place <= starts + gap), (place < starts - gap) | (place > starts + 2 * gap)
    (test_score, score), (test_precision, precision) = (
        [(1.0 * chosen @ sums).reshape(shape) for chosen in (tested, trained)]
        for sums, shape in ((scores, (-1, p)), (precisions, (-1, p, p)))
    )

    whole = precisions.sum(axis=0).reshape(-1, p, p), scores.sum(axis=0).reshape(-1, p)
    penalty, best = term.penalty.copy(), -np.inf
    for inflation in _INFLATIONS:
        penalty.learn(*whole, dispersion * inflation)
        coefficients = times(invert(precision, penalty.strength)[0], score)
        gain = float(np.vdot(coefficients, test_score - times(test_precision, coefficients) / 2)) / dispersion
        if gain > best + 0.5:
            best, term.inflation = gain, float(inflation)
        elif gain < best - 0.5 or abs(gain) < 0.5:
            break
    return best * weight[term.live].sum() / weight[judged].sum()
