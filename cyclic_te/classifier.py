"""What both classifiers share."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .base import Estimator, is_dask, parameters
from .losses import LogLoss, Loss


@parameters
class Classifier(ClassifierMixin, Estimator):
    _classifies = True

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted().classes

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of `classes_[1]`."""
        model = self._fitted()
        return self._lazily("decision_function", X) if is_dask(X) else self._over_rows(X, model.score)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities of the two classes, in the order of `classes_`."""
        model = self._fitted()
        if is_dask(X):
            return self._lazily("predict_proba", X, model.classes.tolist())
        positive = self._over_rows(X, lambda block: model.loss.mean(model.score(block)))
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        classes = self.classes_
        return self._lazily("predict", X) if is_dask(X) else classes[(self.decision_function(X) > 0).astype(np.intp)]

    def _loss(self) -> Loss:
        return LogLoss()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
