"""Priors on a bin's factor. Each is the conjugate prior of one likelihood, and acts as pseudo-observations."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit

from .losses import Triple

__all__ = ["Beta", "Gamma", "Normal", "Prior"]


@dataclass
class Prior:
    """A prior on the link-scale level of each bin. To write your own, subclass this and define `evaluate`."""

    links = ("identity", "log", "logit")

    def evaluate(self, level: np.ndarray) -> Triple:
        """The negative log density up to a constant, and its first two derivatives, for each level."""
        raise NotImplementedError

    def check(self, link: str) -> None:
        if link not in self.links:
            raise ValueError(f"{self!r} needs the {self.links[0]} link, not the {link} link. Use Normal or 'auto'.")


@dataclass
class _Positive(Prior):
    def check(self, link: str) -> None:
        super().check(link)
        if not all(0 < getattr(self, field.name) < np.inf for field in fields(self)):
            raise ValueError(f"The parameters of {self!r} must be positive and finite.")


@dataclass
class Gamma(_Positive):
    """For a multiplicative factor. With the Poisson loss, `factor = (shape + Σ w·y) / (rate + Σ w·μ)`."""

    shape: float
    rate: float
    links = ("log",)  # type: ignore[assignment]

    def evaluate(self, level: np.ndarray) -> Triple:
        excess = self.rate * np.expm1(np.minimum(level, 50.0))
        return excess - self.shape * level, excess + (self.rate - self.shape), excess + self.rate


@dataclass
class Beta(_Positive):
    """For a binary target. With no offset, `sigmoid(level) = (alpha + Σ w·y) / (alpha + beta + Σ w)`."""

    alpha: float
    beta: float
    links = ("logit",)  # type: ignore[assignment]

    def evaluate(self, level: np.ndarray) -> Triple:
        total, share = self.alpha + self.beta, expit(level)
        value = total * (np.logaddexp(0.0, level) - np.log(2.0)) - self.alpha * level
        return value, total * share - self.alpha, total * share * (1 - share)


@dataclass
class Normal(_Positive):
    """For any loss. With squared error, `level = Σ w·r / (Σ w + dispersion_ / scale²)`.

    `scale` is a standard deviation on the link scale. It also fixes the size of the term's smoothed curve and of
    its weights on the standardised basis, so that nothing about the term's prior is learned.
    """

    scale: float


def conjugate(link: str, strength: float) -> Prior | None:
    """The link's conjugate prior that is centred on the neutral factor, with this curvature there."""
    if link == "identity":
        return None
    return Gamma(strength, strength) if link == "log" else Beta(2 * strength, 2 * strength)
