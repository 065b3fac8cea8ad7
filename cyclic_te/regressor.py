"""What both regressors share."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .base import Estimator, is_dask, parameters
from .distributions.learning import learn_spread
from .distributions.uncertainty import Uncertainty
from .engine.rows import Block
from .losses import Loss, NegativeBinomial, Tweedie, regression_loss
from .model import Model
from .training import Training


@parameters
class Regressor(RegressorMixin, Estimator):
    """Regression parameters.

    Parameters
    ----------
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

    def predict_quantiles(self, X: Any, levels: Any) -> np.ndarray:
        """An array of shape (rows, levels) from the predictive distribution. A higher level is never lower."""
        spread, levels = self._fitted().spread, _checked_levels(levels)
        if is_dask(X):
            return self._lazily("predict_quantiles", X, levels.tolist(), levels)
        rising, places = np.unique(levels, return_inverse=True)
        parameters_of = self._distribution_parameters()

        def quantiles(block: Block) -> np.ndarray:
            values = spread.family.quantiles(*parameters_of(block), rising)
            if spread.nonnegative:
                np.maximum(values, 0.0, out=values)
            for lower, higher in pairwise(values):  # rounding must not cross two close levels
                np.maximum(lower, higher, out=higher)
            return values[places]

        return self._over_rows(X, quantiles, spread.bins()).T

    def predict_distribution(self, X: Any) -> Any:
        """A frozen SciPy distribution with an element for each row: `ppf`, `cdf`, `interval`, `rvs` and so on.

        It is negative binomial for counts, gamma for other amounts (with a mass at zero if the target had zeros),
        and Johnson's SU for the squared error, absolute error, quantile and custom losses.
        """
        spread = self._fitted().spread
        if is_dask(X):
            raise TypeError("A SciPy distribution cannot be lazy. Use predict_quantiles, or pass X.compute().")
        return spread.family.frozen(*self._over_rows(X, self._distribution_parameters(), spread.bins()))

    def _distribution_parameters(self) -> Callable[[Block], np.ndarray]:
        model = self._fitted()
        uncertainty = Uncertainty(model)
        return lambda block: model.spread.parameters(block, model, uncertainty(block))

    def _complete(self, model: Model, training: Training) -> None:
        usual = isinstance(model.loss, NegativeBinomial | Tweedie)
        per_row = usual if self.dispersion == "auto" else self.dispersion == "per_row"
        model.spread = learn_spread(model, training, per_row, self.get_params(deep=False)["learning_rate"])

    def _loss(self) -> Loss:
        if self.dispersion not in ("auto", "per_row", "constant"):
            raise ValueError(f"dispersion must be 'auto', 'per_row' or 'constant', not {self.dispersion!r}.")
        return regression_loss(self.loss, self.link, self.quantile, self.exposure is not None)


def _checked_levels(levels: Any) -> np.ndarray:
    values = np.atleast_1d(levels)
    if values.ndim > 1 or not values.size or values.dtype.kind != "f" or not np.all((values > 0) & (values < 1)):
        raise ValueError(f"levels must be numbers strictly between 0 and 1, such as [0.1, 0.5, 0.9], not {levels!r}.")
    return values.astype(np.float64)
