"""Whether a term's pattern carries over from one stretch of time to another.

Rows of one period share their accidents, so the marginal likelihood, which takes rows as independent, finds
patterns that never return. Here each stretch is predicted from the others, from sums alone. The term's noise is
inflated by the factor that predicts best.
"""

from copy import deepcopy

import numpy as np

from ..drift.timeline import FOLD, N_FOLDS
from ..engine import passes
from ..engine.linalg import invert, times
from ..engine.rows import Rows
from .solver import TermFit

_INFLATIONS = 3.0 ** np.arange(8)
_JUDGED_ENTRIES = 30_000


def can_inflate(term: TermFit) -> bool:
    return term.design.size == 1 and bool(term.penalty.learned) and len(term.live) > 0


def lasting_gain(rows: Rows, term: TermFit, dispersion: float) -> float:
    """Set the term's inflation, and return the log likelihood that it gains on the stretches left out."""
    g, h = np.moveaxis(rows.sum(passes.cross_sums, FOLD, term.cells.key, (N_FOLDS, term.cells.size)), 2, 0)
    # The heaviest groups are enough to judge by.
    p, weight = len(term.penalty.strength), h.sum(axis=0).reshape(term.cells.n_groups, -1).sum(axis=1)
    judged = term.live[np.argsort(-weight[term.live], kind="stable")[: max(_JUDGED_ENTRIES // p**2, 16)]]
    used = np.flatnonzero(h.any(axis=1))
    pulls, h = (h * term.weights[:, 0] - g)[used, :, None], h[used, :, None, None]
    scores = np.array([term.gradient(pull, term.shape, judged) for pull in pulls])
    precisions = np.array([term.precision(one, term.shape, judged) for one in h])

    # Stretches of two folds, with one more left out on either side: accidents outlast a boundary.
    gap, place = int(len(used) > N_FOLDS // 2), np.arange(len(used))
    starts = place[:: 1 + gap, None]
    tested, trained = (place >= starts) & (place <= starts + gap), (place < starts - gap) | (place > starts + 2 * gap)
    test_score, score = (np.tensordot(1.0 * chosen, scores, 1).reshape(-1, p) for chosen in (tested, trained))
    test_precision, precision = (
        np.tensordot(1.0 * chosen, precisions, 1).reshape(-1, p, p) for chosen in (tested, trained)
    )

    whole, penalty, best = (precisions.sum(axis=0), scores.sum(axis=0)), deepcopy(term.penalty), -np.inf
    for inflation in _INFLATIONS:
        penalty.learn(*whole, dispersion * inflation)
        coefficients = times(invert(precision + np.diag(penalty.strength))[0], score)
        gain = float(np.vdot(coefficients, test_score - times(test_precision, coefficients) / 2)) / dispersion
        if gain > best + 0.5:
            best, term.inflation = gain, float(inflation)
        elif gain < best - 0.5 or abs(gain) < 0.5:
            break
    return best * weight[term.live].sum() / weight[judged].sum()
