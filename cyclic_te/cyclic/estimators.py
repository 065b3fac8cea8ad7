"""The factor model's estimators."""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from ..base import Estimator, as_list, documented, parameters, require_number
from ..classifier import Classifier
from ..data.survey import Request
from ..data.table import require_column
from ..drift.record import drift_table
from ..engine.intake import Source
from ..priors import Normal
from ..regressor import Regressor
from ..threads import serial_blas
from ..training import Training
from . import tables
from .builder import Builder, special_values
from .cycle import Schedule
from .factor import Factor, FactorModel
from .frozen import frozen, main_reasons, scorecard
from .monitor import Monitor
from .pipeline import FactorFit
from .solver import TermFit
from .terms import Term, as_term, expand, is_wildcard
from .update import category_features, updated


@parameters
class Cyclic(Estimator):
    """Factor model parameters.

    Parameters
    ----------
    terms : list, optional
        Feature names, tuples of names (interactions) or `Term`s. "*" stands for every other feature, and is the
        default.
    interactions : "auto" or int
        The most interactions to add by evidence. "auto" searches when `terms` holds "*".
    prior : "auto", Prior or None
        "auto" learns each term's prior strength. `Gamma`, `Beta` or `Normal` fix it, and None turns priors off.
    fit_intercept : bool
        Whether there is a common level beside the terms. Automatic drift that all rows share stays either way.
    learning_rate : float or callable
        The share of each step that is taken, or a function from the cycle's number (from 0) to that share.
    aggregate : bool
        True moves each factor by one step in each cycle. False refits it in full, without the learning rate.
        Both converge to the same model.
    max_cycles : int
        A fit that needs more warns, and sets `converged_` to False.
    tol : float, optional
        Stop when a cycle gains less than this in log likelihood per row. By default 1e-5 where prior strengths
        are learned, since those are no more certain, and 1e-14 where they are all fixed.
    callbacks : list of callables, optional
        Each is given every cycle's record, a dict. One that returns True stops the cycling.
    """

    terms: Any = None
    interactions: Any = "auto"
    prior: Any = "auto"
    fit_intercept: bool = True
    learning_rate: Any = 1.0
    aggregate: bool = True
    max_cycles: int = 200
    tol: float | None = None
    callbacks: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit to a pandas, Polars, PyArrow or Dask table, or to an array. A failed fit changes nothing.

        With `X_val` and `y_val`, cycling stops once the loss on them has not improved for five cycles, and the
        best cycle's factors are kept.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together.")
        return self._fit(X, y, sample_weight, validation=None if X_val is None else (X_val, y_val, sample_weight_val))

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Absorb new rows, with the fitted posterior as the prior. The old rows are not needed.

        The terms and bin edges stay. New categories get their own factors, and automatic drift is carried on
        through the new times. A failed update changes nothing.
        """
        model = self._fitted()
        schema, names = model.schema, category_features(model)
        with self._source(X, y, sample_weight, schema) as source, serial_blas():
            survey = self._survey(
                source, Request(names, names, schema.time and schema.time.name, classify=self._classifies)
            )
            model.loss.check_target(survey.lowest, max(survey.highest, 1.0))  # a period of zeros is no fault
            self.model_ = updated(model, source, survey, self._schedule(model.factors, survey.signed))
        self._warn_unless_converged(self.model_)
        return self

    def freeze(self, at: Any = None) -> Self:
        """A copy that is static: its factors are this model's at the time `at`, by default the end of training.

        It predicts without the time column.
        """
        model, other = self._fitted(), copy(self)
        if axis := model.schema.time:
            time = np.array([axis.end]) if at is None else axis.encode(at)
            if len(time) != 1:
                raise ValueError(f"freeze needs one time, but got {len(time)}.")
            other.model_ = frozen(model, time)
        return other

    def reasons(self, X: Any, n: int = 3) -> pd.DataFrame:
        """For each row, the `n` terms that raise its score most above the training average, and by how much.

        The columns are `reason_1`, `effect_1` (on the link scale), `reason_2`, and so on. Where fewer terms raise
        the score, the rest are missing.
        """
        require_number("n", n, 1, whole=True)
        return main_reasons(self.explain(X), self._fitted(), n)

    def factors(self, term: Any, at: Any = None) -> pd.DataFrame:
        """A term's table, with a row for each bin. `term` is a feature, a tuple of features or "intercept".

        Without `at`: `label`, `rows`, a column for each weight (`level` first) and its standard error (`level_se`).
        Weights are on the link scale, in the time column's unit (days for dates), with t = 0 at zero for numeric
        time and at the first training date otherwise. A term with only a level also has its `factor`. Automatic
        drift is not a weight: ask for it with `at`.

        With one or more times in `at`: a row for each time and bin, with its link-scale `score`, `score_se`, its
        `factor` (a multiplier of the mean or the odds, or else the amount added) and the slope of any `Column`.
        """
        model = self._fitted()
        factor = tables.find_factor(model, term)
        return tables.weights_table(model, factor) if at is None else tables.table_at(model, factor, at)

    @property
    def terms_(self) -> list[Any]:
        """The fitted terms: a name for a single feature, a tuple for an interaction."""
        features = [factor.cells.features for factor in self._fitted().factors]
        return [names[0] if len(names) == 1 else names for names in features]

    @property
    def importances_(self) -> pd.Series:
        """The standard deviation of each term's link-scale contribution over the training rows, largest first."""
        return tables.importances(self._fitted()).sort_values(ascending=False, kind="stable")

    @property
    def drift_(self) -> pd.DataFrame:
        """What `basis="auto"` chose for the intercept and each term.

        `drift` is "none", "reverts", "partly reverts", "holds", "damps" or "continues". `size` is its link-scale
        standard deviation in the past, and `evidence` its log likelihood ratio against no drift. `kept` is the share
        of the latest deviation that remains far ahead, and `trend` the share of the slope that is carried on.
        `seasons` names those that were detected.
        """
        model = self._fitted()
        return drift_table(model.drift, model.part_names(), model.intercept.curves, model.loss.link)

    @property
    def history_(self) -> pd.DataFrame:
        """For each cycle: the `loss` and `objective` per row, the `change`, and any `validation_loss`.

        The `stage` rises whenever the problem changes, as when interactions or drift are added.
        """
        return pd.DataFrame(self._fitted().history)

    @property
    def n_cycles_(self) -> int:
        return len(self._fitted().history)

    @property
    def converged_(self) -> bool:
        return self._fitted().converged

    def _listed_terms(self) -> list[Term]:
        listed = ["*"] if self.terms is None else [self.terms] if isinstance(self.terms, Term) else as_list(self.terms)
        return [as_term(term) for term in listed]

    def _bases(self) -> list[Any]:
        return super()._bases() + [term.basis for term in self._listed_terms() if term.basis is not None]

    def _learns_priors(self) -> bool:
        priors = [self.prior if term.prior == "inherit" else term.prior for term in self._listed_terms()]
        return "auto" in priors

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_number("max_cycles", self.max_cycles, 1, whole=True)
        if self.tol is not None:
            require_number("tol", self.tol, 0)
        if self.interactions != "auto":
            require_number("interactions, unless 'auto',", self.interactions, 0, whole=True)
        if not callable(self.learning_rate):
            require_number("learning_rate", self.learning_rate, 1e-9, 1)

    def _request(self, source: Source) -> Request:
        request, listed = super()._request(source), self._listed_terms()
        terms = expand(listed, request.features)
        features = list(dict.fromkeys(name for term in terms for name in term.names))
        known = dict.fromkeys(source.names)
        for name in features:
            require_column(name, known, "feature")
        resolution = max([request.resolution, *(term.resolution for term in terms)])
        return replace(request, features=features, special=special_values(terms), resolution=resolution)

    def _schedule(self, terms: Sequence[TermFit | Factor], signed: bool) -> Schedule:
        fixed = all(term.prior is None or isinstance(term.prior, Normal) for term in terms if term.axes)
        tol = (1e-14 if fixed and not self._learns_priors() else 1e-5) if self.tol is None else self.tol
        return Schedule(self.max_cycles, tol, self.learning_rate, self.aggregate, signed=signed)

    def _train(self, training: Training, **options: Any) -> FactorModel:
        listed = self._listed_terms()
        specified = expand(listed, super()._request(training.source).features)
        builder = Builder(training, specified, None if self._automatic else self.basis, self.prior, self.max_bins)
        builder.directions = self._directions(builder.bins)
        terms = [builder.intercept()] if self.fit_intercept else []
        terms += [builder.term(term) for term in specified]
        own_bins = [bins for term in terms for bins in term.cells.bins if not builder.is_derived(bins)]
        bins = [*builder.bins.values(), *own_bins]
        rows = training.rows(bins, 131_072)

        interactions = self.interactions
        if interactions == "auto":
            interactions = None if any(map(is_wildcard, listed)) else 0
        with ExitStack() as held:
            validation = None
            if options["validation"]:
                X_val, y_val, weight_val = options["validation"]
                source = held.enter_context(self._source(X_val, y_val, weight_val, training.schema))
                validation = source.rows(replace(training.encoding, bins=bins, half_life=None))
            monitor = Monitor(as_list(self.callbacks), validation, training.progress)
            schedule = self._schedule(terms, training.survey.signed)
            model = FactorFit(builder, schedule, monitor, interactions).model(rows, terms)
        self._warn_unless_converged(model)
        return model

    def _warn_unless_converged(self, model: FactorModel) -> None:
        if not model.converged:
            message = f"The fit did not converge (max_cycles={self.max_cycles}). Raise max_cycles or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=5)


@documented
@parameters
class CyclicRegressor(Cyclic, Regressor):
    """A factor model for amounts and counts: each bin of each term has a factor, which may follow time."""


@documented
@parameters
class CyclicClassifier(Cyclic, Classifier):
    """A factor model for two classes: each bin of each term multiplies the odds by a factor, which may follow time."""

    def scorecard(
        self, at: Any = None, points: float = 600, odds: float = 50, points_to_double: float = 20
    ) -> pd.DataFrame:
        """The model frozen `at` one time as a table of `term`, `label`, `rows` and `points`, the intercept first.

        A row's total is the sum of its bins' points; a bin that is not listed gives none. More points mean a lower
        chance of `classes_[1]`: a total of `points` stands for odds of `odds` to 1 against it, and each
        `points_to_double` more double those odds.
        """
        return scorecard(self.freeze(at)._fitted(), points, odds, points_to_double)
