"""A term's prior over its coefficients, and how its strengths are learned."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine.design import Design
from ..engine.evidence import best_strength
from ..engine.linalg import invert, times
from ..losses import Triple
from ..priors import Normal, Prior, conjugate
from .shapes import INDEPENDENT, Shape


@dataclass
class Penalty:
    """A group's coefficients are laid out as (basis function, shape function), flattened."""

    prior: Any  # a Prior, "auto" or None
    link: str
    strength: np.ndarray  # each coefficient's prior precision, times the dispersion
    learned: dict[str, np.ndarray]  # the sets of coefficients that share a learned strength
    common: np.ndarray  # coefficients that are shrunk towards their mean over the groups, not towards zero
    independent: bool
    evidence: float = 0.0

    @classmethod
    def of(cls, prior: Any, link: str, shape: Shape, design: Design, uncarried: set[str], grouped: bool) -> Penalty:
        """`uncarried` names the basis blocks for which the intercept has no weight."""
        independent = shape is INDEPENDENT
        labels = [(block, label) for block in design.blocks for label in shape.labels]
        shared = np.array([block in uncarried and label == "constant" for block, label in labels])
        learned: dict[str, list[int]] = {}
        if prior is not None and not isinstance(prior, Normal):
            for i, (block, label) in enumerate(labels):
                fixed_level = independent and i == 0 and isinstance(prior, Prior)
                if not fixed_level and (grouped or not shared[i]):
                    learned.setdefault(f"{block}: {label}", []).append(i)
        sets = {name: np.array(members) for name, members in learned.items()}
        return cls(prior, link, np.zeros(len(labels)), sets, np.flatnonzero(shared & (prior is not None)), independent)

    def copy(self) -> Penalty:
        return replace(self, strength=self.strength.copy())

    def set_dispersion(self, dispersion: float) -> None:
        if isinstance(self.prior, Normal):
            self.strength[:] = dispersion / self.prior.scale**2

    def centre(self, coefficients: np.ndarray) -> np.ndarray:
        """The prior mean."""
        centre = np.zeros(coefficients.shape[1])
        if len(self.common) and len(coefficients):
            centre[self.common] = coefficients[:, self.common].mean(axis=0)
        return centre

    def evaluate(self, coefficients: np.ndarray) -> Triple:
        """The penalty of each coefficient, and its first two derivatives."""
        deviation = coefficients - self.centre(coefficients) if len(self.common) else coefficients
        gradient = deviation * self.strength
        value, curvature = 0.5 * gradient * deviation, np.empty_like(gradient)
        curvature[:] = self.strength
        if self.independent and self.prior is not None and not isinstance(self.prior, Normal):
            level = self.prior if isinstance(self.prior, Prior) else conjugate(self.link, self.strength[0])
            if level is not None:
                value[:, 0], gradient[:, 0], curvature[:, 0] = level.evaluate(coefficients[:, 0])
        return value, gradient, curvature

    def learn(self, precision: np.ndarray, score: np.ndarray, dispersion: float) -> None:
        """Raise the marginal likelihood of `score ~ N(precision @ coefficients, dispersion · precision)`.

        Each round takes what the data say of each coefficient with the others integrated out, and gives each set
        its best strength. Its fixed point is that of MacKay's update, which it reaches in far fewer rounds.
        """
        if not self.learned:
            return
        if score.shape[1] == 1:
            self.strength[0], self.evidence = best_strength(precision.ravel(), score.ravel(), dispersion)
            return
        diagonal = precision.diagonal(axis1=1, axis2=2)
        fresh = [members for members in self.learned.values() if not self.strength[members].any()]
        for members in fresh:
            self.strength[members] = 1e-3 * diagonal[:, members].mean() + 1e-200
        for _ in range(3 if fresh else 1):
            inverse, _ = invert(precision, self.strength)
            remaining = score - precision @ self._common_mean(inverse, precision, score)
            variance = inverse.diagonal(axis1=1, axis2=2)
            variance = np.where(variance > 0, variance, np.inf)
            own_precision = np.einsum("nij,nij->ni", inverse, precision) / variance
            own_score = times(inverse, remaining) / variance
            for members in self.learned.values():
                self.strength[members], _ = best_strength(
                    own_precision[:, members].ravel(), own_score[:, members].ravel(), dispersion
                )

    def _common_mean(self, inverse: np.ndarray, precision: np.ndarray, score: np.ndarray) -> np.ndarray:
        mean = np.zeros(score.shape[1])
        if len(self.common):
            pull = self.strength[self.common] * times(inverse, score)[:, self.common].sum(axis=0)
            mean[self.common] = self.common_variance(inverse, precision) @ pull
        return mean

    def common_variance(self, inverse: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """The variance of the common mean, over the dispersion, with the groups' own deviations integrated out."""
        joint = np.einsum("nij,njk->ik", inverse[:, self.common], precision[:, :, self.common])
        joint *= self.strength[self.common, None]
        return invert((joint + joint.T)[None] / 2)[0][0]

    def weigh(self, precision: np.ndarray, score: np.ndarray, dispersion: float) -> float:
        """The log marginal likelihood at the current strengths, against all penalised coefficients being zero."""
        inverse, pivots = invert(precision, self.strength)
        prior = len(score) * np.log(self.strength[self.strength > 0]).sum()
        self.evidence = float(np.vdot(score, times(inverse, score)) / dispersion - np.log(pivots).sum() + prior) / 2
        return self.evidence
