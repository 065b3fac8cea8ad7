"""What is being predicted, and the loss that judges it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from .. import losses
from ..data.columns import kind_of, read_numbers
from ..data.convert import as_values
from ..data.target import finite_numbers

_DEVIANCES = {0.0: "mean squared error", 1.0: "Poisson deviance", 2.0: "gamma deviance"}
_TINY = 1e-9


@dataclass(frozen=True)
class Task:
    """The loss of a comparison.

    Attributes
    ----------
    loss : str or Loss
        "log_loss" for a binary target, else what the regressors were given as `loss`.
    objective : Loss
        The same as an object; its ``link`` is "identity", "log" or "logit".
    target : str
        The target's name.
    reason : str
        Why this loss was chosen.
    classes : tuple
        A binary target's two labels, the positive one last. Empty for other targets.
    """

    loss: Any
    objective: losses.Loss
    target: Hashable
    reason: str
    classes: tuple[Any, ...] = ()

    @property
    def is_binary(self) -> bool:
        return bool(self.classes)

    @property
    def quantile(self) -> float | None:
        """The quantile that is predicted, if it is not the mean."""
        return self.objective.quantile if isinstance(self.objective, losses.Quantile) else None

    @property
    def power(self) -> float | None:
        """The metric's Tweedie power, if it is a deviance: 0 for squared error, 1 for Poisson, 2 for gamma."""
        if isinstance(self.objective, losses.Tweedie):
            return self.objective.power
        # The negative binomial's own deviance would change with each model's dispersion.
        powers = {losses.SquaredError: 0.0, losses.Poisson: 1.0, losses.NegativeBinomial: 1.0}
        return powers.get(type(self.objective))

    @property
    def metric(self) -> str:
        """The name of the figure by which models are ranked. Lower is better."""
        if self.is_binary:
            return "log loss"
        if self.quantile is not None:
            return "mean absolute error" if self.loss == "absolute_error" else f"pinball loss at {self.quantile:g}"
        if self.power is None:
            return f"mean {type(self.objective).__name__} loss"
        return _DEVIANCES.get(self.power, "Tweedie deviance")

    @property
    def explanation(self) -> str:
        """What was chosen, and why."""
        if self.is_binary:
            return f"Predicting the probability that {self.target!r} is {self.classes[1]!r}, {self.reason}."
        name = self.loss if isinstance(self.loss, str) else type(self.loss).__name__
        return f"Predicting {self.target!r} with the {name} loss, {self.reason}."

    def numbers(self, target: pd.Series) -> np.ndarray:
        """The target as floats, 0 and 1 if it is binary. Values that the loss cannot score are refused."""
        if self.is_binary:
            positions, labels = pd.factorize(target)
            if strays := [label for label in labels.tolist() if label not in self.classes]:
                raise ValueError(
                    f"The target {self.target!r} holds {strays[0]!r} in the future, but only {self.classes[0]!r} and "
                    f"{self.classes[1]!r} in the past. Correct those rows, or choose a regression `loss`."
                )
            return np.array([label == self.classes[1] for label in labels.tolist()], dtype=np.float64)[positions]
        y = finite_numbers(as_values(target), self.target)
        try:
            self.objective.check_target(y.min(), y.max())
        except ValueError as error:
            raise ValueError(f"{self.explanation} {error}") from None
        return y

    def mean_loss(self, y: np.ndarray, predicted: np.ndarray, weight: np.ndarray) -> float:
        """The metric over these rows; infinite if a prediction is not a finite number."""
        if not np.isfinite(predicted).all():
            return np.inf
        if self.is_binary:
            return metrics.log_loss(y, np.clip(predicted, _TINY, 1 - _TINY), sample_weight=weight, labels=[0, 1])
        if self.quantile is not None:
            pinball = metrics.mean_pinball_loss(y, predicted, sample_weight=weight, alpha=self.quantile)
            return 2 * pinball if self.loss == "absolute_error" else pinball
        if self.power is None:
            # A loss may leave out terms in y alone. Taking off a perfect prediction's loss makes ratios meaningful.
            found, perfect = (self.objective.evaluate(y, self.objective.score(mean))[0] for mean in (predicted, y))
            return float(np.average(found - perfect, weights=weight))
        floored = np.maximum(predicted, _TINY) if self.power else predicted
        return metrics.mean_tweedie_deviance(y, floored, sample_weight=weight, power=self.power)


def choose_task(target: pd.Series, loss: Any, link: str, quantile: float | None, has_exposure: bool) -> Task:
    """The task for this loss or, if it is "auto", for the target's training rows."""
    labels = target.drop_duplicates().tolist()
    if len(labels) < 2:
        raise ValueError(f"The target {target.name!r} is {labels[0]!r} in every training row: nothing can be learned.")
    reason = "as requested"
    if loss == "auto":
        loss, reason = _infer_loss(labels, target.name, has_exposure) if quantile is None else ("quantile", reason)
    if loss != "log_loss":
        return Task(loss, losses.regression_loss(loss, link, quantile, has_exposure), target.name, reason)
    if len(labels) > 2:
        raise ValueError(f"Log loss needs two labels, but the target {target.name!r} has {len(labels):,}.")
    if has_exposure:
        raise ValueError("An exposure multiplies a rate, and log loss has none. Use loss='poisson', or no exposure.")
    return Task(loss, losses.LogLoss(), target.name, reason, tuple(sorted(labels)))


def require_target_present(target: pd.Series) -> None:
    if count := target.isna().sum():
        raise ValueError(f"The target {target.name!r} is missing in {count:,} rows. Fill them in or drop those rows.")


def _infer_loss(labels: list[Any], name: Hashable, has_exposure: bool) -> tuple[str, str]:
    if len(labels) == 2 and not has_exposure:
        return "log_loss", "as it has two values"
    values = as_values(labels)
    if len(labels) > 2 and kind_of(values, name) != "number":
        raise ValueError(
            f"The target {name!r} has {len(labels):,} labels, such as {', '.join(map(repr, labels[:3]))}, but must "
            "hold numbers or two labels. Merge the labels into two, or convert them to numbers."
        )
    y = read_numbers(values, name)
    if y.min() >= 0 and (y == np.rint(y)).all():
        return "poisson", "as it holds counts"
    if y.min() >= 0 and has_exposure:
        return "poisson", "as it has an exposure and is never negative"
    return "squared_error", "as it holds negative or fractional numbers"
