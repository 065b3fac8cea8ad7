"""Forward backtests, and how far they move the weights of the forecast's parts.

A forecast is a weighted sum of parts: each way in which each drift may go on, and each interaction that the search
found. The backtests give the gradient and curvature of the later rows' loss in those weights. A weight moves only
as far as that gradient stands out from how it varies between stretches of time.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from ..engine import passes
from ..engine.rows import Block
from ..losses import Loss
from .timeline import PERIOD

Part = tuple[str, Hashable]  # its kind, and its own name
Adder = Callable[[Block, np.ndarray], np.ndarray]

INTERACTION = "interaction"
STRETCHES = 4
# Prior deviations of a weight: shared by all parts of a kind, and a part's own.
_SHARED, _OWN, _INTERACTION_OWN = 0.4, 0.2, 0.15
# However many rows they have, two backtests are two draws of how the world changes.
_COMMON_LUCK, _GROUPING_LUCK = 1.0, 0.3
_STRETCH_DEPENDENCE = 2.0


def kind_of(way: str, common: bool) -> str:
    return f"common {way}" if common else way


def stretch_sums(block: Block, loss: Loss, parts: Sequence[Sequence[Adder]], stretch_of: np.ndarray) -> tuple:
    """At the block's scores: the totals, and each stretch's gradient and curvature in the parts' weights."""
    totals = passes.derive(block, loss, block.work["score"])
    columns = np.zeros((len(parts), block.size))
    for column, adders in zip(columns, parts, strict=True):
        for add in adders:
            add(block, column)
    stretch = stretch_of.take(block.codes[PERIOD])
    gradients, curvatures = np.zeros((STRETCHES, len(parts))), np.zeros((STRETCHES, len(parts), len(parts)))
    for number in range(STRETCHES):
        rows = np.flatnonzero(stretch == number)
        own = columns.take(rows, axis=1)
        gradients[number], curvatures[number] = own @ block.work["g"][rows], (own * block.work["h"][rows]) @ own.T
    return totals, gradients, curvatures


@dataclass
class Backtest:
    weights: dict[Part, float]  # as they were in the forecast
    gradients: np.ndarray  # (stretches, parts)
    curvatures: np.ndarray  # (stretches, parts, parts)
    dispersion: float


def shifts(backtests: Sequence[Backtest], wanted: Sequence[Part]) -> dict[Part, float]:
    """The most probable change of each wanted part's weight. One that no backtest saw follows its kind."""
    parts = list(dict.fromkeys([*wanted, *(part for one in backtests for part in one.weights)]))
    if not backtests or not parts:
        return dict.fromkeys(wanted, 0.0)
    gradients: np.ndarray = np.zeros((len(backtests), STRETCHES, len(parts)))
    curvatures: np.ndarray = np.zeros((*gradients.shape, len(parts)))
    for one, gradient, curvature in zip(backtests, gradients, curvatures, strict=True):
        places = np.array([parts.index(part) for part in one.weights], dtype=np.intp)
        gradient[:, places], curvature[:, places[:, None], places] = one.gradients, one.curvatures
    gradients, curvatures = gradients.reshape(-1, len(parts)), curvatures.reshape(-1, len(parts), len(parts))
    gradient, curvature = gradients.sum(axis=0), curvatures.sum(axis=0)

    kinds = np.array([kind for kind, _ in parts])
    alike = (kinds[:, None] == kinds) & (kinds != INTERACTION)
    common = np.char.startswith(kinds, "common")
    own = np.where(kinds == INTERACTION, _INTERACTION_OWN, np.where(common, 0.0, _OWN))
    tried = [[one.weights[part] for one in backtests if part in one.weights] or [0.0, 1.0] for part in parts]
    # A grouping's weight that its own steady past puts near 1 is in little doubt.
    doubt = np.where(common | (kinds == INTERACTION), 1.0, np.clip([2.5 * (1 - np.mean(one)) for one in tried], 0.3, 1))
    prior = np.outer(doubt, doubt) * (alike * _SHARED**2 + np.diag(own**2))

    least = float(np.mean([one.dispersion for one in backtests]))
    noise = _noise(gradients, np.einsum("sii->si", curvatures), least)
    # Where the stretches agree closely on a kind's weight, there is little room for luck either.
    pooled = np.einsum("ij,sjk,ik->si", alike, curvatures, alike, optimize=True)
    error = np.sqrt(_noise(gradients @ alike, pooled, least)) / np.sqrt(np.abs(pooled.sum(axis=0)) + 1e-200)
    luck = np.minimum(np.where(common, _COMMON_LUCK, _GROUPING_LUCK), 3 * error)
    variance = (
        least * curvature + np.diag((noise - least) * np.diag(curvature)) + curvature @ (alike * luck**2) @ curvature
    )

    # The most probable shifts that keep each weight between 0 and 1, as bounded least squares.
    scale = np.sqrt(np.abs(np.diag(variance))) + 1e-150
    spreads, directions = np.linalg.eigh(variance / np.outer(scale, scale))
    whiten = (directions / np.sqrt(np.maximum(spreads, 1e-8))).T / scale
    system = np.vstack([whiten @ curvature, np.linalg.inv(np.linalg.cholesky(prior))])
    bounds = [-max(weights) - 1e-9 for weights in tried], [1 - min(weights) + 1e-9 for weights in tried]
    solved = lsq_linear(system, np.append(-whiten @ gradient, np.zeros(len(parts))), bounds, method="bvls").x
    return dict(zip(wanted, solved, strict=False))


def _noise(gradients: np.ndarray, curvatures: np.ndarray, least: float) -> np.ndarray:
    """The variance of each gradient per unit of curvature, from its scatter over the stretches."""
    total = curvatures.sum(axis=0) + 1e-300
    shares = curvatures / total
    scatter = ((gradients - shares * gradients.sum(axis=0)) ** 2).sum(axis=0) / total
    return _STRETCH_DEPENDENCE * np.maximum(scatter / np.maximum(1 - (shares**2).sum(axis=0), 0.1), least)
