"""What both regressors share."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .base import Estimator, is_dask, parameters
from .losses import Loss, regression_loss


@parameters
class Regressor(RegressorMixin, Estimator):
    """Regression parameters
    ---------------------
    loss : str or Loss
        "squared_error", "poisson", "negative_binomial", "gamma", "tweedie", "absolute_error" or "quantile".
    link : {"auto", "identity", "log"}
        Additive or multiplicative parts. Squared error, absolute error and quantiles take either; by default
        they are additive unless there is an exposure. The other losses are multiplicative.
    quantile : float, optional
        The level for `loss="quantile"`.
    dispersion : {"auto", "per_row", "constant"}
        Whether the predictive distribution's width is learned for each row. "auto" does so for the negative
        binomial, gamma and Tweedie losses.
    """

    loss: Any = "squared_error"
    link: str = "auto"
    quantile: float | None = None
    dispersion: str = "auto"

    def predict(self, X: Any) -> np.ndarray:
        """The predicted mean, or the quantile for a quantile loss."""
        model = self._fitted()
        if is_dask(X):
            return self._lazily("predict", X)
        return self._over_rows(X, lambda block: model.loss.mean(model.score(block)))

    def _loss(self) -> Loss:
        if self.dispersion not in ("auto", "per_row", "constant"):
            raise ValueError(f"dispersion must be 'auto', 'per_row' or 'constant', not {self.dispersion!r}.")
        return regression_loss(self.loss, self.link, self.quantile, self.exposure is not None)
