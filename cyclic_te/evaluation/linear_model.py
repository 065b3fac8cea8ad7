"""The linear baseline: a statsmodels GLM, or a quantile regression."""

import warnings

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.quantile_regression import QuantReg
from statsmodels.tools.sm_exceptions import ModelWarning

from .baselines import Baseline
from .encoding import Encoder

_MOST_CELLS = 40_000_000  # statsmodels needs the design as a dense matrix, and a few copies of it
_BINARY_PSEUDO_ROWS = 5.0  # a binary row holds much less evidence than a count or a number


class LinearModel(Baseline):
    """A piecewise linear curve or a set of levels for each feature, and a linear trend.

    A table whose design would exceed 40 million numbers is fitted on a random sample of `n_rows_` rows.
    """

    def _fit_rate(self, X: pd.DataFrame, rate: np.ndarray, weight: np.ndarray) -> None:
        self.family_ = self._family()
        # In units of its own size, the optimiser's tolerance suits any target.
        self.unit_ = 1.0 if self.task.is_binary else np.abs(rate).mean() or 1.0
        rate = rate / self.unit_
        times = self._times(X)
        self.centre_, self.span_ = times.mean(), np.ptp(times) or 1.0
        self.encoder_ = Encoder(self._features(X), self.roles.categorical, rate, weight)
        columns = self._columns(X, training=True)
        self.n_rows_ = min(len(X), _MOST_CELLS // len(columns))
        rows = np.sort(np.random.default_rng(self.random_state).permutation(len(X))[: self.n_rows_])

        # A made-up typical row per coefficient pulls it towards 0: a weak ridge, which keeps rare levels finite.
        design = np.zeros((len(rows) + len(columns), len(columns)), order="F")
        for position, column in enumerate(columns):
            design[: len(rows), position] = column[rows]
        design[len(rows) :] = np.eye(len(columns))
        design[len(rows) :, 0] = 1
        typical = self._best_constant(rate, weight)
        # Where most targets are 0 a row says little, so the pull counts in events.
        events = 1.0 if self.task.quantile is not None else np.mean(rate != 0) or 1.0
        pull = (_BINARY_PSEUDO_ROWS if self.task.is_binary else 1.0) / events
        self.coefficients_ = self._solve(
            design,
            np.append(rate[rows], np.full(len(columns), typical)),
            np.append(weight[rows], np.full(len(columns), pull)),
        )

    def _family(self) -> families.Family:
        if self.task.is_binary:
            return families.Binomial()
        if self.task.quantile is not None or self.task.objective.link == "identity":
            return families.Gaussian()
        named = {0.0: families.Gaussian, 1.0: families.Poisson, 2.0: families.Gamma}
        if self.power in named:
            return named[self.power](families.links.Log())
        return families.Tweedie(families.links.Log(), var_power=self.power)

    def _solve(self, design: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        if self.task.quantile is not None:
            design *= weight[:, None]
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore", ModelWarning)  # the loss settles long before the coefficients do
                return QuantReg(target * weight, design, hasconst=True).fit(self.task.quantile, max_iter=50).params
        start = np.zeros(design.shape[1])
        start[0] = self.family_.link(target[-1])
        share = weight / weight.sum()
        model = GLM(target, design, self.family_, var_weights=share, hasconst=True)
        # GLM.fit factorises the whole design at each step, which takes several times the time and the memory.
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then rejected
            return minimize(
                lambda beta: self.family_.deviance(target, model.predict(beta), share) / 2,
                start,
                jac=lambda beta: -model.score(beta, scale=1.0),
                hess=lambda beta: -model.hessian(beta, scale=1.0, observed=False),
                method="trust-exact",
                options={"gtol": 1e-7, "maxiter": 50},
            ).x

    def _columns(self, X: pd.DataFrame, training: bool = False) -> list[np.ndarray]:
        trend = (self._times(X) - self.centre_) / self.span_
        features = self.encoder_.for_linear_models(self._features(X), self.family_.link, training)
        return [np.ones(len(X)), trend, *features]

    def _predict_rate(self, X: pd.DataFrame) -> np.ndarray:
        terms = zip(self.coefficients_, self._columns(X), strict=True)
        return self.unit_ * self.family_.link.inverse(sum(coefficient * column for coefficient, column in terms))
