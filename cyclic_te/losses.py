"""Losses. Each holds its link, and is a function of the target and the link-scale score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .elementary import SCORE_LIMIT, exp, log1p, logistic_loss

__all__ = ["LogLoss", "Loss", "NegativeBinomial", "Poisson", "Quantile", "SquaredError", "Tweedie"]

Triple = tuple[np.ndarray, np.ndarray, np.ndarray]

_LINKS = {"identity": "identity", "additive": "identity", "log": "log", "multiplicative": "log"}
_ROUNDING = 0.03  # of a quantile loss's corner, as a share of a typical residual
_FLOOR = 1e-4  # of a multiplicative quantile, as a share of a typical positive target


class Loss:
    """To write your own, subclass this, set `link` and define `evaluate`."""

    link: str = "identity"  # "identity", "log" or "logit"
    tightness: float = 1.0  # the true curvature's average over that of the one that `evaluate` gives

    def evaluate(self, y: np.ndarray, score: np.ndarray) -> Triple:
        """For each row: the loss, its derivative in the score, and a positive curvature, as new arrays.

        The loss may leave out terms that depend on y alone. The curvature is the second derivative, or its
        expected value.
        """
        raise NotImplementedError

    def check_target(self, lowest: float, highest: float) -> None:
        """Raise a ValueError if the loss cannot take a target with this range."""
        if self.link == "log" and highest <= 0:
            raise ValueError("The target has no positive value, so a multiplicative model has nothing to learn from.")

    def moments(self, y: np.ndarray, score: np.ndarray) -> np.ndarray | None:
        """Rows of per-row statistics, whose weighted sums `tuned` receives. None if there is nothing to tune."""
        return None

    def tuned(self, sums: np.ndarray) -> Loss:
        """A copy whose nuisance parameters suit the current fit."""
        return self

    def mean(self, score: np.ndarray) -> np.ndarray:
        """The inverse link."""
        if self.link == "log":
            return exp(score)
        return expit(score) if self.link == "logit" else score

    def score(self, mean: Any) -> Any:
        """The link, kept finite."""
        if self.link == "log":
            return np.log(np.maximum(mean, 1e-300))
        return logit(np.clip(mean, 1e-15, 1 - 1e-15)) if self.link == "logit" else mean

    def _require_nonnegative(self, lowest: float, highest: float) -> None:
        if lowest < 0:
            raise ValueError(
                f"The target's lowest value is {lowest:g}, but this loss needs values of 0 or more. Correct those "
                "rows, or use loss='squared_error'."
            )
        Loss.check_target(self, lowest, highest)


@dataclass
class SquaredError(Loss):
    """`(y − μ)² / 2`, with an additive or a multiplicative mean."""

    link: str = "identity"

    def evaluate(self, y: np.ndarray, score: np.ndarray) -> Triple:
        mean = self.mean(score)
        error = mean - y
        if self.link == "log":
            return 0.5 * error * error, error * mean, mean * mean
        return 0.5 * error * error, error, np.ones(len(y))


@dataclass
class Poisson(Loss):
    """`μ − y log μ`, for counts and other amounts whose variance is proportional to their mean."""

    link = "log"
    check_target = Loss._require_nonnegative

    def evaluate(self, y: np.ndarray, score: np.ndarray) -> Triple:
        mean = self.mean(score)
        value = y * score
        return np.subtract(mean, value, out=value), mean - y, mean


@dataclass
class Tweedie(Loss):
    """Half the Tweedie deviance, for a variance proportional to `μ ** power`. Power 2 is the gamma loss."""

    power: float = 1.5
    link = "log"

    def check_target(self, lowest: float, highest: float) -> None:
        if not 1 < self.power <= 2:
            raise ValueError(f"Tweedie's power must be above 1 and at most 2, not {self.power!r}.")
        if self.power == 2 and lowest <= 0:
            raise ValueError(
                f"The target's lowest value is {lowest:g}, but the gamma loss needs positive values. Drop those rows, "
                "or use loss='tweedie', which allows zeros."
            )
        self._require_nonnegative(lowest, highest)

    def evaluate(self, y: np.ndarray, score: np.ndarray) -> Triple:
        observed, expected = y * self.mean((1 - self.power) * score), self.mean((2 - self.power) * score)
        fitted = score if self.power == 2 else expected / (2 - self.power)
        return fitted + observed / (self.power - 1), expected - observed, expected


@dataclass
class NegativeBinomial(Loss):
    """The negative binomial likelihood with variance `μ + alpha·μ²`.

    `alpha` is matched to the residuals during the fit, unless `learn` is false.
    """

    alpha: float = 0.5
    learn: bool = True
    link = "log"

    def check_target(self, lowest: float, highest: float) -> None:
        if not 0 < self.alpha < np.inf:
            raise ValueError(f"The negative binomial's alpha must be positive, not {self.alpha!r}. Use loss='poisson'.")
        self._require_nonnegative(lowest, highest)

    def evaluate(self, y: np.ndarray, score: np.ndarray) -> Triple:
        mean = self.mean(score)
        excess = self.alpha * mean
        return (y + 1 / self.alpha) * log1p(excess) - y * score, (mean - y) / (1 + excess), mean / (1 + excess)

    def moments(self, y: np.ndarray, score: np.ndarray) -> np.ndarray | None:
        if not self.learn:
            return None
        mean = self.mean(score)
        return np.stack([(y - mean) ** 2 - y, mean * mean]) / (1 + self.alpha * mean) ** 2

    def tuned(self, sums: np.ndarray) -> Loss:
        return replace(self, alpha=float(np.clip(sums[0] / sums[1], 1e-6, 1e3)))


@dataclass
class Quantile(Loss):
    """The pinball loss with its corner rounded: `(quantile − ½)·r + √(r² + b²) / 2`, where `r = y − μ`.

    The rounding `b` follows the residuals' geometric mean during the fit, which groups with wide residuals
    cannot dominate. With the log link it is also proportional to y, and targets below `floor` are raised to it:
    that moves no quantile above the floor, and gives a quantile of zero a finite score.
    """

    quantile: float = 0.5
    link: str = "identity"
    width: float = 0.0
    floor: float = 0.0
    tightness: float = 1.0

    def check_target(self, lowest: float, highest: float) -> None:
        if not 0 < self.quantile < 1:
            raise ValueError(f"quantile must lie strictly between 0 and 1, not {self.quantile!r}.")
        if self.link == "log":
            self._require_nonnegative(lowest, highest)

    def _rounded(self, y: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, Any, Any, np.ndarray]:
        """The residual, the mean's slope in the score, the unit of the rounding, and `√(r² + b²)`."""
        if self.link == "log":
            # Below the floor the mean goes on as a straight line, so that the loss never turns flat.
            held = np.clip(score, np.log(self.floor + 1e-75), SCORE_LIMIT / 4)
            slope: Any = exp(held)
            mean = slope * (1 + score - held)
            unit = y = np.maximum(y, self.floor)
        else:
            mean, slope, unit = score, 1.0, 1.0
        residual = y - mean
        return residual, slope, unit, np.sqrt(residual**2 + ((self.width * unit) ** 2 + 1e-200))

    def evaluate(self, y: np.ndarray, score: np.ndarray) -> Triple:
        residual, slope, _, size = self._rounded(y, score)
        tilt = self.quantile - 0.5
        gradient = -(tilt + residual / (2 * size)) * slope
        # The parabola that touches the loss from above, so that a whole Newton step is safe.
        curvature = slope * slope / (2 * size)
        if self.link == "log":  # far from y the loss is exponential in the score, which the parabola misses
            curvature += np.abs(gradient) / 2
        return tilt * residual + size / 2, gradient, curvature

    def moments(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        residual, slope, unit, size = self._rounded(y, score)
        error = np.abs(residual) / (np.maximum(unit, slope) + 1e-300)
        above, magnitude = slope * slope / size, np.abs(y)
        sizes = [y > 0, np.log(np.where(y > 0, y, 1.0))] if self.link == "log" else [np.ones(len(y)), magnitude]
        true = above * (self.width * unit / size) ** 2
        return np.stack([np.ones(len(y)), error, np.log(error + self.width + 1e-300), above, true, *sizes])

    def tuned(self, sums: np.ndarray) -> Loss:
        _, error, log_error, above, true, counted, magnitude = sums / sums[0]
        # Ties would take the geometric mean to zero, and so would data with no noise.
        least = 1e-9 * (1.0 if self.link == "log" else magnitude)
        width = _ROUNDING * max(np.exp(log_error), error / 100, least)
        floor = _FLOOR * np.exp(magnitude / counted) if self.link == "log" and counted > 0 else self.floor
        tightness = np.clip(true / above, 0.1, 1.0) if self.width else 0.3
        return replace(self, width=float(width), floor=float(floor), tightness=float(tightness))


@dataclass
class LogLoss(Loss):
    """`log(1 + e^score) − y·score`, for a target of 0 and 1."""

    link = "logit"

    def evaluate(self, y: np.ndarray, score: np.ndarray) -> Triple:
        return logistic_loss(y, score)


def regression_loss(loss: Any, link: str, quantile: float | None, has_exposure: bool) -> Loss:
    """The loss object for a regressor's parameters."""
    if link != "auto" and link not in _LINKS:
        raise ValueError(f"link must be 'auto', 'identity' ('additive') or 'log' ('multiplicative'), not {link!r}.")
    if (loss == "quantile") != (quantile is not None):
        raise ValueError("loss='quantile' and quantile= go together, as in loss='quantile', quantile=0.9.")
    chosen = _LINKS.get(link, "log" if has_exposure else "identity")
    named = {
        "squared_error": SquaredError(chosen),
        "poisson": Poisson(),
        "negative_binomial": NegativeBinomial(),
        "gamma": Tweedie(2.0),
        "tweedie": Tweedie(),
        "absolute_error": Quantile(0.5, chosen),
        "quantile": Quantile(0.5 if quantile is None else quantile, chosen),
    }
    if not isinstance(loss, Loss) and not (isinstance(loss, str) and loss in named):
        raise ValueError(f"loss must be one of {', '.join(map(repr, named))} or a Loss object, not {loss!r}.")
    result = loss if isinstance(loss, Loss) else named[loss]
    if result.link not in ("identity", "log", "logit"):
        raise ValueError(f"A loss object's link must be 'identity', 'log' or 'logit', not {result.link!r}.")
    if link != "auto" and result.link != chosen:
        raise ValueError(f"loss={loss!r} has the {result.link} link and cannot take link={link!r}. Use link='auto'.")
    if has_exposure and result.link == "identity":
        raise ValueError("An exposure multiplies the prediction, which needs link='log'.")
    return result
