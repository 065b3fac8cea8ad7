"""The factor model's estimators."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from ..base import Estimator, as_list, documented, parameters, require_number
from ..classifier import Classifier
from ..data.survey import Request
from ..data.table import require_column
from ..priors import Normal
from ..regressor import Regressor
from ..training import Training
from . import tables
from .builder import Builder, special_values
from .cycle import Schedule
from .factor import FactorModel
from .monitor import Monitor
from .pipeline import fit_factors
from .solver import TermFit
from .terms import Term, as_term, expand, is_wildcard


@parameters
class Cyclic(Estimator):
    """Factor model parameters
    -----------------------
    terms : list, optional
        Feature names, tuples of names (interactions) or `Term`s. "*" stands for every other feature, and is the
        default.
    interactions : "auto" or int
        The most interactions to add by evidence. "auto" searches when `terms` holds "*".
    prior : "auto", Prior or None
        "auto" learns each term's prior strength. `Gamma`, `Beta` or `Normal` fix it, and None turns priors off.
    fit_intercept : bool
        Whether there is a common level beside the terms.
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
        Each is given every cycle's record, a dict. One that returns True stops the fit.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None,
            sample_weight_val: Any = None) -> Self:  # fmt: skip
        """Fit to a pandas, Polars, PyArrow or Dask table, or to an array. A failed fit changes nothing.

        With `X_val` and `y_val`, cycling stops once the loss on them has not improved for five cycles, and the
        best cycle's factors are kept.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together.")
        return self._fit(X, y, sample_weight, validation=None if X_val is None else (X_val, y_val, sample_weight_val))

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
    def history_(self) -> pd.DataFrame:
        """For each cycle of the final descent: `loss` and `objective` per row, `change`, and any `validation_loss`."""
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

    def _request(self, names: Sequence[Hashable]) -> Request:
        request, listed = super()._request(names), self._listed_terms()
        terms = expand(listed, request.features)
        features = list(dict.fromkeys(name for term in terms for name in term.names))
        known = dict.fromkeys(names)
        for name in features:
            require_column(name, known, "feature")
        resolution = max([request.resolution, *(term.resolution for term in terms)])
        return replace(request, features=features, special=special_values(terms), resolution=resolution)

    def _schedule(self, terms: Sequence[TermFit], signed: bool) -> Schedule:
        fixed = all(term.prior is None or isinstance(term.prior, Normal) for term in terms if term.axes)
        tol = (1e-14 if fixed and not self._learns_priors() else 1e-5) if self.tol is None else self.tol
        return Schedule(self.max_cycles, tol, self.learning_rate, self.aggregate, signed=signed)

    def _train(self, training: Training, **options: Any) -> FactorModel:
        listed = self._listed_terms()
        specified = expand(listed, super()._request(training.schema.names).features)
        builder = Builder(training, specified, None if self._automatic else self.basis, self.prior, self.max_bins)
        builder.directions = self._directions(builder.bins)
        terms = [builder.intercept()] if self.fit_intercept else []
        terms += [builder.term(term) for term in specified]
        own_bins = [bins for term in terms for bins in term.cells.bins if not builder.is_derived(bins)]
        bins = [*builder.bins.values(), *own_bins]
        rows = training.rows(bins, 65_536)

        validation = None
        if options["validation"]:
            source = self._source(*options["validation"], training.schema)
            validation = source.rows(replace(training.encoding, bins=bins, half_life=None))
        monitor = Monitor(as_list(self.callbacks), validation, builder, training.progress)
        schedule = replace(self._schedule(terms, training.survey.signed), watch=monitor)
        searches = self.interactions == "auto" and any(map(is_wildcard, listed))
        model = fit_factors(
            builder,
            rows,
            terms,
            schedule,
            None if searches else 0 if self.interactions == "auto" else self.interactions,
        )
        model.history = monitor.history
        self._warn_unless_converged(model)
        return model

    def _warn_unless_converged(self, model: FactorModel) -> None:
        if not model.converged:
            message = f"The fit did not converge in {self.max_cycles} cycles. Raise max_cycles or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=5)


@documented
@parameters
class CyclicRegressor(Cyclic, Regressor):
    """A factor model for amounts and counts: each bin of each term has a factor, which may follow time."""


@documented
@parameters
class CyclicClassifier(Cyclic, Classifier):
    """A factor model for two classes: each bin of each term multiplies the odds by a factor, which may follow time."""
