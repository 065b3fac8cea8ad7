"""One term's update: from its cells' sums to its weights, under its prior."""

from copy import copy
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from .. import limits
from ..engine.cells import Cells
from ..engine.design import Design
from ..engine.linalg import invert, times, totals_by, weighted_products
from ..engine.passes import Piece, limited
from .constraints import constraint_rows, nearest_feasible
from .shapes import INDEPENDENT, Axis, Known, Shape, rival_shapes
from .strengths import Penalty


@dataclass
class Round:
    """What all updates of one cycle share."""

    link: str
    dispersion: float
    rate: float = 1.0
    learn: bool = False  # the prior strengths
    choose: bool = False  # among rival shapes and directions


@dataclass(eq=False)
class TermFit:
    """A term in training."""

    cells: Cells
    design: Design
    prior: Any
    axes: list[Axis] = field(default_factory=list)
    neutral_missing: bool = False
    first: bool = False
    automatic: bool = False  # whether backtests may give it drift
    found: bool = False  # whether the interaction search proposed it
    inflation: float = 1.0  # how much noisier its sums are than those of independent rows

    def start(
        self, totals: np.ndarray, link: str, carried: set[str], clock: np.ndarray, known: Known | None = None
    ) -> None:
        """Set up, given `cell_totals`, the intercept's basis blocks and times across the training span."""
        self.clock = clock
        by_group = totals[:, 1].reshape(self.cells.n_groups, -1)
        live = by_group.any(axis=1)
        if self.neutral_missing:
            for axis, (bins, codes) in enumerate(zip(self.cells.bins, self.cells.codes(), strict=True)):
                if axis not in self.cells.dense:
                    live &= codes[:: by_group.shape[1]] != bins.missing
        self.live = np.flatnonzero(live)
        grouped = bool(self.cells.grouping)
        uncarried = set(self.design.blocks) - carried
        constant = grouped or self.neutral_missing or bool(uncarried)
        shapes = rival_shapes(
            self.axes, np.abs(by_group).sum(axis=0).reshape(self.cells.grid), constant, {} if known is None else known
        )
        uncarried.discard("level")
        self.rivals = [(one, Penalty.of(self.prior, link, one, self.design, uncarried, grouped)) for one in shapes]
        self.shape, self.penalty = self.rivals[0]
        if not self.penalty.learned:
            self.rivals = self.rivals[-1:]
            self.shape, self.penalty = self.rivals[0]
        self.directions = [axis.direction or int(axis.direction is None) for axis in self.axes]
        self.constrained = any(self.directions) or any(column.sign for column in self.design.data)
        size = self.cells.n_groups * max(len(penalty.strength) for _, penalty in self.rivals) ** 2
        remedy = "Use fewer bins, knots or basis functions."
        limits.require_at_most(size, limits.MAX_SUMS, f"The size of the system for {self.cells.name!r}", remedy)
        self.reset(totals)

    def reset(self, totals: np.ndarray) -> None:
        """Forget the weights, but keep the shape and the strengths."""
        self.target, self.weight = totals.T
        self.parents: list[tuple[TermFit, np.ndarray]] = []
        self.coefficients = np.zeros((len(self.live), len(self.penalty.strength)))
        self.previous = self.coefficients
        self.weights = np.zeros((self.cells.size, self.design.size))
        self.degrees = 0.0
        self.partners: dict[TermFit, tuple[float, Cells | None]] = {}  # how far each determines this term's feature
        self.beside: Any = None  # during an update, the `Coupled` whose other term is integrated out
        self.posterior = (np.zeros((*self.coefficients.shape, self.coefficients.shape[1])),) * 2
        self._round: Round | None = None

    def restarted(self, totals: np.ndarray) -> TermFit:
        """A copy for other rows, with this shape and these strengths."""
        other = copy(self)
        other.penalty = self.penalty.copy()
        other.rivals = [(other.shape, other.penalty)]
        other.reset(totals)
        return other

    @property
    def absorbs(self) -> bool:
        """Whether each cell's level moves freely, so that this term can be integrated out of another's sums."""
        return self.shape is INDEPENDENT

    def piece(self, weights: np.ndarray | None = None) -> Piece:
        return Piece(self.cells.key, self.design, self.weights if weights is None else weights)

    def set_coefficients(self, coefficients: np.ndarray) -> None:
        self.coefficients = coefficients
        everywhere = np.empty((self.cells.n_groups, coefficients.shape[1]))
        everywhere[:] = self.penalty.centre(coefficients)
        everywhere[self.live] = coefficients
        self.weights = self._to_cells(everywhere, self.shape)

    def _to_cells(self, coefficients: np.ndarray, shape: Shape) -> np.ndarray:
        if shape is INDEPENDENT:
            return coefficients
        k = self.design.size
        curves = coefficients.reshape(-1, shape.functions.shape[1]) @ shape.functions.T
        return np.ascontiguousarray(curves.reshape(len(coefficients), k, -1).transpose(0, 2, 1)).reshape(-1, k)

    def gradient(self, g: np.ndarray, shape: Shape, groups: np.ndarray | None = None) -> np.ndarray:
        """Cell sums of g·φ, as sums for the coefficients of these groups: by default, the live ones."""
        groups = self.live if groups is None else groups
        if shape is INDEPENDENT:
            return g.take(groups, axis=0)
        by_group = g.reshape(-1, len(shape.functions), g.shape[1])[groups].transpose(0, 2, 1)
        return (by_group @ shape.functions).reshape(len(groups), g.shape[1] * shape.functions.shape[1])

    def precision(self, h: np.ndarray, shape: Shape, groups: np.ndarray | None = None) -> np.ndarray:
        """Cell sums of h·φφᵀ, as a matrix for the coefficients of each of these groups."""
        groups = self.live if groups is None else groups
        if shape is INDEPENDENT:
            return h.take(groups, axis=0)
        (grid, m), k = shape.functions.shape, self.design.size
        by_group = h.reshape(-1, grid, k * k)[groups].transpose(0, 2, 1).reshape(-1, grid)
        products = weighted_products(by_group, shape.functions)
        precision = products.reshape(-1, k, k, m, m).transpose(0, 1, 3, 2, 4).reshape(-1, k * m, k * m)
        return precision - self.beside.explained(shape.functions) if self.beside else precision

    def _caused(self, h: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The gradient that these weights cause in each cell."""
        return times(h, weights) - self.beside.relieved(weights) if self.beside else times(h, weights)

    def update(self, g: np.ndarray, h: np.ndarray, now: Round) -> np.ndarray:
        """Move this term and those it is nested in. Returns the change of each cell's total weights."""
        precision, before = None, self.weights
        if self._round is not now:
            self._round = now
            self.penalty.set_dispersion(now.dispersion)
            if now.learn and self.penalty.learned and len(self.live):
                precision = self.learn(g, h, now)
        if self.weights is not before:  # a new shape
            g = g + self._caused(h, self.weights - before)
        if precision is None:
            precision = self.precision(h, self.shape)
        _, pull, stiffness = self.penalty.evaluate(self.coefficients)
        system = precision.copy()
        np.einsum("nii->ni", system)[:] += stiffness
        inverse, _ = invert(system)
        self.posterior = inverse, precision

        step = self._newton(self.gradient(g, self.shape) + pull)
        if self.constrained:
            step = self._constrain(step, inverse, system, now)
        # Nested terms move first, and this one takes back from them what it had explained itself.
        inherited: Any = 0.0
        answer: Any = 0.0
        if self.parents:
            if self.constrained:  # only the level is sure to be free
                inverse = np.zeros_like(inverse)
                inverse[:, :1, :1] = invert(system[:, :1, :1])[0]
            inherited = self._update_parents(g, h, inverse, pull, stiffness, now)
            slope = self.gradient(times(h, inherited), self.shape)
            answer = -times(inverse, slope) if self.constrained else self._newton(slope)
        self._system = system
        self.degrees = float(np.vdot(inverse, precision))
        self.set_coefficients(self.coefficients + self._safe_share(step, now) * step + answer)
        return self.weights - before + inherited

    def cycle_gain(self) -> float:
        """The decrease of the objective that the move since `previous` is worth."""
        move = self.coefficients - self.previous
        return 0.5 * float(np.vdot(move, times(self._system, move)))

    def _newton(self, slope: np.ndarray) -> np.ndarray:
        """The step for this slope of the objective, with any common mean moving too."""
        (inverse, precision), common = self.posterior, self.penalty.common
        step = -times(inverse, slope)
        if len(common):
            strength = self.penalty.strength[common]
            mean = self.penalty.common_variance(inverse, precision) @ (strength * step[:, common].sum(axis=0))
            step += inverse[:, :, common] @ (strength * mean)
        return step

    @staticmethod
    def secant(g: np.ndarray, h: np.ndarray) -> np.ndarray:
        """The factor on each cell's curvature that makes Newton's step log(observed / expected), the exact one."""
        with np.errstate(invalid="ignore", divide="ignore"):
            excess = np.maximum(-g[:, 0] / h[:, 0, 0], -0.95)
            return np.nan_to_num(excess / np.log1p(excess), nan=1.0)

    def drop_invalid(self, g: np.ndarray, h: np.ndarray, link: str) -> None:
        """Under negative weights a cell may have no valid posterior. Without its sums, it falls back on its prior."""
        invalid = (self.weight <= 0) | (h[:, 0, 0] <= 0)
        if link != "identity" and not self.axes:
            # The prior's pseudo-observations, read off its slope and curvature at the neutral factor.
            _, pull, stiffness = (part[0, 0] for part in self.penalty.evaluate(np.zeros((1, self.design.size))))
            invalid |= self.target + stiffness * (1 if link == "log" else 2) - pull <= 0
            if link == "logit":
                invalid |= self.weight - self.target + 2 * stiffness + pull <= 0
        g[invalid], h[invalid] = 0.0, 0.0

    def covariance(self, dispersion: float, squared: np.ndarray | None = None) -> np.ndarray:
        """The posterior covariance of each cell's weights. `squared` is its curvature under squared row weights."""
        inverse, precision = self.posterior
        spread = inverse
        if squared is not None:
            spread = inverse + inverse @ (self.precision(squared, self.shape) - precision) @ inverse
        strength, common = self.penalty.strength, self.penalty.common
        everywhere = np.empty((self.cells.n_groups, len(strength), len(strength)))
        unseen = self.penalty.evaluate(np.zeros((1, len(strength))))[2][0]
        everywhere[:] = np.diag(np.divide(1, unseen, out=np.zeros(len(strength)), where=unseen > 0))
        everywhere[self.live] = spread
        if len(common) and self.cells.grouping:
            reliance = np.tile(np.eye(len(strength))[:, common], (self.cells.n_groups, 1, 1))
            reliance[self.live] = inverse[:, :, common] * strength[common]
            everywhere += reliance @ self.penalty.common_variance(inverse, precision) @ reliance.transpose(0, 2, 1)
        if self.shape is not INDEPENDENT:
            functions, k = self.shape.functions, self.design.size
            blocks = everywhere.reshape(-1, k, functions.shape[1], k, functions.shape[1])
            everywhere = np.einsum("ci,gaibj,cj->gcab", functions, blocks, functions, optimize=True).reshape(-1, k, k)
        return dispersion * self.inflation * everywhere

    def learn(self, g: np.ndarray, h: np.ndarray, now: Round) -> np.ndarray:
        """Learn the strengths, and perhaps change to a likelier shape. Returns the precision in that shape."""
        score, dispersion = self._caused(h, self.weights) - g, now.dispersion * self.inflation
        rivals = self.rivals if now.choose else [(self.shape, self.penalty)]
        systems = [(self.precision(h, shape), self.gradient(score, shape)) for shape, _ in rivals]
        evidence = []
        for (_, penalty), system in zip(rivals, systems, strict=True):
            penalty.learn(*system, dispersion)
            evidence.append(penalty.weigh(*system, dispersion) if now.choose else 0.0)
        best = int(np.argmax(np.array(evidence) >= max(evidence) - 1e-6 * (1 + abs(max(evidence)))))
        precision = systems[best][0]
        if rivals[best][0] is not self.shape:
            self.shape, self.penalty = rivals[best]
            self.adopt(self.weights, h)
        return precision

    def adopt(self, weights: np.ndarray, h: np.ndarray) -> None:
        """Take the coefficients that come nearest to these weights."""
        inverse, _ = invert(self.precision(h, self.shape), 1e-6 * self.penalty.strength)
        self.previous = times(inverse, self.gradient(self._caused(h, weights), self.shape))
        self.set_coefficients(self.previous)

    def _update_parents(
        self, g: np.ndarray, h: np.ndarray, inverse: np.ndarray, pull: np.ndarray, stiffness: np.ndarray, now: Round
    ) -> np.ndarray:
        """Update the coarser terms with this one integrated out. One at a time, they would only creep together."""
        live = self.live
        absorbed = np.einsum("nij,njk->nik", h[live], inverse) if h.shape[1] > 1 else h[live] * inverse
        left_g, left_h = g.copy(), h.copy()
        left_g[live] -= times(absorbed, g[live] + pull)
        left_h[live] = absorbed * stiffness[:, None, :]
        inherited = np.zeros_like(g)
        for number, (parent, cell_of) in enumerate(self.parents):
            k = parent.design.size
            current = left_g + times(left_h, inherited) if number else left_g
            parent_g = totals_by(cell_of, current[:, :k], parent.cells.size)
            parent_h = totals_by(cell_of, left_h[:, :k, :k], parent.cells.size)
            inherited[:, :k] += parent.update(parent_g, parent_h, now)[cell_of]
        return inherited

    def _constrain(self, step: np.ndarray, inverse: np.ndarray, system: np.ndarray, now: Round) -> np.ndarray:
        target = self.coefficients + step
        options = [self.directions]
        if now.choose and any(axis.direction is None for axis in self.axes):
            options = [[sign if axis.direction is None else axis.direction for axis in self.axes] for sign in (1, -1)]
        points = [
            nearest_feasible(
                target, inverse, constraint_rows(self.shape.functions, self.cells, one, self.design, self.clock)
            )
            for one in options
        ]
        best = int(np.argmin([np.vdot(point - target, times(system, point - target)) for point in points]))
        self.directions = options[best]
        return points[best] - self.coefficients

    def _safe_share(self, step: np.ndarray, now: Round) -> Any:
        """The learning rate, lessened for each group whose Newton step reaches too far."""
        if now.link == "identity" or not len(step) or (reach := np.abs(self._to_cells(step, self.shape))).max() <= 1:
            return now.rate
        return now.rate * limited(reach.reshape(len(step), prod(self.cells.grid), -1).sum(axis=2).max(axis=1))[:, None]
