"""The models to beat, each set up as a practitioner would."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ..data.convert import as_values
from ..data.table import Table
from ..data.time import read_times
from ..engine.intake import Schema
from .encoding import Encoder
from .roles import Roles
from .splits import latest_rows_start
from .task import Task

_HOLDOUT_SHARE = 0.15


class Baseline:
    """Takes the exposure and the prior prediction out of the target, so that subclasses fit a plain rate.

    With weights of `scale ** (2 - power)`, fitting `y / scale` minimises the same deviance as an offset would.
    Training rows come in order of time.
    """

    def __init__(self, task: Task, roles: Roles, random_state: int | None = None) -> None:
        self.task, self.roles, self.random_state = task, roles, random_state

    def fit(self, X: pd.DataFrame, y: pd.Series, sample_weight: np.ndarray | None = None) -> Self:
        shift, scale = self._shift_and_scale(X)
        weight = scale ** (2 - self.power) * (1 if sample_weight is None else sample_weight)
        informative = (scale > 1e-100) & (weight > 0)
        rate = (self.task.numbers(y) - shift)[informative] / scale[informative]
        # Penalties count in rows, so the weights must average 1.
        self._fit_rate(X[informative], rate, weight[informative] / weight[informative].mean())
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """The mean or quantile of the target; for a binary one, the probability of its positive label."""
        shift, scale = self._shift_and_scale(X)
        return shift + scale * self._predict_rate(X)

    @property
    def power(self) -> float:
        """The Tweedie power that comes closest to the task's loss."""
        if self.task.power is not None:
            return self.task.power
        return 1.0 if self.task.objective.link == "log" else 0.0

    def _offset(self, X: pd.DataFrame) -> np.ndarray:
        schema = Schema([], [], exposure=self.roles.exposure, prior_prediction=self.roles.prior_prediction)
        offset = schema.encode(Table(X), [], self.task.objective, 1).offset
        return np.zeros(len(X)) if offset is None else offset

    def _shift_and_scale(self, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        link, offset = self.task.objective.link, self._offset(X)
        return offset * (link == "identity"), np.exp(offset * (link == "log"))

    def _features(self, X: pd.DataFrame) -> pd.DataFrame:
        inputs = X[list(self.roles.features or ())]
        if self.task.is_binary and self.roles.prior_prediction is not None:  # no rate can absorb it
            inputs = inputs.copy()
            inputs[self.roles.prior_prediction] = self._offset(X)
        return inputs

    def _times(self, X: pd.DataFrame) -> np.ndarray:
        return read_times(as_values(X[self.roles.time]), self.roles.time)[0]

    def _best_constant(self, rate: np.ndarray, weight: np.ndarray) -> float:
        if self.task.quantile is not None:
            return np.quantile(rate, self.task.quantile, weights=weight, method="inverted_cdf")
        if self.task.is_binary or self.task.power is not None:
            return np.average(rate, weights=weight)
        return minimize_scalar(
            lambda level: self.task.mean_loss(rate, np.full(len(rate), level), weight), bounds=(rate.min(), rate.max())
        ).x

    def _fit_rate(self, X: pd.DataFrame, rate: np.ndarray, weight: np.ndarray) -> None:
        raise NotImplementedError

    def _predict_rate(self, X: pd.DataFrame) -> Any:
        raise NotImplementedError


class PriorPrediction(Baseline):
    """The earlier model's prediction, unchanged."""

    def fit(self, X: pd.DataFrame, y: pd.Series, sample_weight: np.ndarray | None = None) -> Self:
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.task.objective.mean(self._offset(X))


class Constant(Baseline):
    """The one rate with the lowest loss."""

    def _fit_rate(self, X: pd.DataFrame, rate: np.ndarray, weight: np.ndarray) -> None:
        self.rate_ = self._best_constant(rate, weight)

    def _predict_rate(self, X: pd.DataFrame) -> float:
        return self.rate_


class Boosting(Baseline):
    """scikit-learn's histogram gradient boosting.

    The latest training rows decide the number of trees, and whether time is a feature (`uses_time_`): trees carry the
    last days' level into the whole future, which helps on some tables and doubles the loss on others. The model is then
    refitted on all rows.
    """

    def _fit_rate(self, X: pd.DataFrame, rate: np.ndarray, weight: np.ndarray) -> None:
        self.encoder_ = Encoder(self._features(X), self.roles.categorical, rate, weight)
        cut = latest_rows_start(self._times(X), weight, _HOLDOUT_SHARE)
        self.uses_time_, n_trees = False, 100
        if cut and np.ptp(rate[:cut]):
            curves = [self._holdout_scores(self._matrix(X, timed, True), rate, weight, cut) for timed in (False, True)]
            self.uses_time_ = bool(curves[True].max() > curves[False].max())
            n_trees = max(int(curves[self.uses_time_].argmax()), 1)
        self.model_ = self._booster(max_iter=n_trees, early_stopping=False)
        self.model_.fit(_trainable(self._matrix(X, self.uses_time_, training=True)), rate, weight)

    def _holdout_scores(self, matrix: np.ndarray, rate: np.ndarray, weight: np.ndarray, cut: int) -> np.ndarray:
        trial = self._booster(max_iter=1000, early_stopping=True, n_iter_no_change=20, tol=0)
        holdout = {"X_val": matrix[cut:], "y_val": rate[cut:], "sample_weight_val": weight[cut:]}
        return trial.fit(_trainable(matrix[:cut]), rate[:cut], weight[:cut], **holdout).validation_score_

    def _matrix(self, X: pd.DataFrame, timed: bool, training: bool = False) -> np.ndarray:
        return np.column_stack([self.encoder_.for_trees(self._features(X), training), *[self._times(X)] * timed])

    def _booster(self, **settings: Any) -> Any:
        settings |= {
            "categorical_features": list(range(len(self.roles.categorical))) or None,
            "l2_regularization": 1.0,
            "random_state": self.random_state,
        }
        if self.task.is_binary:
            return HistGradientBoostingClassifier(**settings)
        if self.task.quantile is not None:
            return HistGradientBoostingRegressor(loss="quantile", quantile=self.task.quantile, **settings)
        loss = {0.0: "squared_error", 2.0: "gamma"}.get(self.power, "poisson")
        return HistGradientBoostingRegressor(loss=loss, **settings)

    def _predict_rate(self, X: pd.DataFrame) -> np.ndarray:
        matrix = self._matrix(X, self.uses_time_)
        return self.model_.predict_proba(matrix)[:, 1] if self.task.is_binary else self.model_.predict(matrix)


def _trainable(matrix: np.ndarray) -> np.ndarray:
    """scikit-learn cannot bin a column without values, as that of a measurement which began late."""
    return np.where(np.isnan(matrix).all(axis=0), 0.0, matrix)
