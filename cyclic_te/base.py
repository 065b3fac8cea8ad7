"""What the four estimators share: parameters, the way into a fit, and the ways out to predictions."""

import inspect
import os
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from tqdm import tqdm

from . import limits
from .basis import Basis, Column
from .data.bins import Bins, CategoryBins
from .data.gaps import end_of
from .data.survey import Request, Survey
from .data.table import Table, require_column
from .data.target import two_classes
from .data.time import TimeAxis
from .engine.intake import Encoding, LocalSource, Schema, Source
from .engine.rows import Block
from .losses import Loss
from .model import Model
from .settings import Configurable, as_list, parameters, require_names, require_number
from .threads import map_threads, serial_blas, thread_count
from .training import Training
lazy from .atomic import replacing
lazy from .engine.cluster import DaskSource, predict_lazily
lazy from .persistence import save
lazy from .report import model_page


def is_dask(X: Any) -> bool:
    return "dask.dataframe" in sys.modules and isinstance(X, sys.modules["dask.dataframe"].DataFrame)


@parameters
class Estimator(Configurable):
    """Shared parameters.

    Parameters
    ----------
    features : list, optional
        The columns that group rows. By default, all that have no other role.
    categorical : list, optional
        More columns to treat as categories. Text, boolean and category columns always are.
    time : name, optional
        The time column: numbers, dates or timestamps. Without it the model is static.
    basis : "auto" or list
        "auto" lets forward backtests choose what drifts. A list is used as written and extrapolated undamped;
        the constant is always there, so `[]` is static and `[Trend()]` is `[1, t]`.
    horizon : number or duration, optional
        How far ahead the backtests look. By default, a fifth of the training span.
    half_life : number or duration, optional
        The age at which a row's weight is halved.
    prior_prediction : name, optional
        A column with an earlier model's prediction (a probability, for classifiers), which this model corrects.
    exposure : name, optional
        A column that multiplies the prediction (the odds, for classifiers).
    monotonic : dict, optional
        Such as `{"debt": 1}`: the prediction never falls (1) or never rises (-1) with that feature, at any time.
    max_bins : int
        The most bins for a numeric feature. It never limits categories.
    n_jobs : int, optional
        Threads. By default, all permitted cores. The result does not depend on it.
    random_state : int, optional
        Salts the hash that picks rows for a holdout or a sample. The fit is deterministic without it.
    verbose : bool
        Show a progress bar.
    """

    features: Any = None
    categorical: Any = None
    time: Hashable = None
    basis: Any = "auto"
    horizon: Any = None
    half_life: Any = None
    prior_prediction: Hashable = None
    exposure: Hashable = None
    monotonic: Mapping[Hashable, int] | None = None
    max_bins: int = 128
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool | int = False

    _classifies: ClassVar[bool] = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a pandas, Polars, PyArrow or Dask table, or to an array. A failed fit changes nothing."""
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Self:
        self._check_parameters()
        loss = self._loss()
        with self._source(X, y, sample_weight) as source, serial_blas(), self._progress() as progress:
            request = self._request(source)
            survey = self._survey(source, request)
            training = self._training(source, request, survey, loss, progress)
            model = self._train(training, **options)
            self._complete(model, training)
        self.model_ = model
        return self

    def explain(self, X: Any) -> pd.DataFrame:
        """Each row's link-scale score, split into `intercept`, a column for each part, and any `offset`."""
        model = self._fitted()
        names = [f"{name} (feature)" if name in ("intercept", "offset") else name for name in model.part_names()]
        has_offset = model.schema.exposure is not None or model.schema.prior_prediction is not None
        names = ["intercept", *names, *["offset"] * has_offset]
        if is_dask(X):
            return self._lazily("explain", X, names)

        def parts(block: Block) -> np.ndarray:
            return np.vstack([model.parts(block), block.offset]) if has_offset else model.parts(block)

        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self._over_rows(X, parts).T, index=index, columns=names, copy=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a data-only file, which `cyclic_te.load` opens."""
        self._fitted()
        save(self, path)

    def to_html(self, path: str | os.PathLike[str], X: Any = None, y: Any = None) -> None:
        """Write a self-contained report on this model, with its performance on X and y if they are given."""
        page = model_page(self, X, y)
        with replacing(path) as draft:
            draft.write_text(page, encoding="utf-8")

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted().schema.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        names = self._fitted().schema.names
        if not all(isinstance(name, str) for name in names):
            raise AttributeError("The training columns had no text names.")
        return np.array(names, dtype=object)

    @property
    def dispersion_(self) -> float:
        """The residual variance for squared error, and its analogue for other losses. It is 1 for classifiers."""
        return self._fitted().dispersion

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _train(self, training: Training, **options: Any) -> Model:
        raise NotImplementedError

    def _complete(self, model: Model, training: Training) -> None:
        """Learn whatever else the model needs while the rows are still at hand."""

    def _fitted(self) -> Any:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _progress(self) -> Any:
        return tqdm(desc=type(self).__name__, unit=" steps", disable=not self.verbose, leave=False)

    def _check_parameters(self) -> None:
        require_number("max_bins", self.max_bins, 2, limits.MAX_BINS, whole=True)
        for name in ("time", "exposure", "prior_prediction"):
            require_names(name, [getattr(self, name)])
        for name in ("features", "categorical"):
            require_names(name, as_list(getattr(self, name)))
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(f"n_jobs must be None or a whole number other than 0, not {self.n_jobs!r}.")
        monotonic = {} if self.monotonic is None else self.monotonic
        if not isinstance(monotonic, Mapping) or any(sign not in (-1, 0, 1) for sign in monotonic.values()):
            raise ValueError(f"monotonic must map features to 1 or -1, as in {{'debt': 1}}, not {self.monotonic!r}.")
        for basis in self._bases():
            if not isinstance(basis, list | tuple) or not all(isinstance(part, Basis | Column) for part in basis):
                raise ValueError(f"basis must be 'auto' or a list such as [Trend(), Fourier('7D')], not {basis!r}.")
            if any(isinstance(part, Column) and part.sign not in (None, 1, -1) for part in basis):
                raise ValueError(f"A Column's sign must be None, 1 or -1, in {basis!r}.")
        for name in ("horizon", "half_life"):
            if getattr(self, name) is not None and self.time is None:
                raise ValueError(f"{name} is a length of time. Name the time column with time=.")

    @property
    def _automatic(self) -> bool:
        return isinstance(self.basis, str) and self.basis == "auto"

    def _bases(self) -> list[Any]:
        """Every basis list that the user wrote."""
        return [] if self._automatic else [self.basis]

    def _learns_priors(self) -> bool:
        return True

    def _source(self, X: Any, y: Any, sample_weight: Any, schema: Schema | None = None) -> Source:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if is_dask(X):
            return DaskSource(X, y, sample_weight)
        table = schema.align(Table(X), type(self).__name__) if schema else Table(X)
        if self.time is not None:
            table.require(self.time, "time column")
        return LocalSource(table, y, sample_weight, self.n_jobs)

    def _request(self, source: Source) -> Request:
        names = source.names
        columns = [part.name for basis in self._bases() for part in basis if isinstance(part, Column)]
        roles = {
            "time column": [self.time],
            "exposure column": [self.exposure],
            "prior_prediction column": [self.prior_prediction],
            "basis column": columns,
        }
        taken = {name for role in roles.values() for name in role} | {source.target}
        features = [name for name in names if name not in taken] if self.features is None else as_list(self.features)
        roles |= {"feature": features, "categorical column": as_list(self.categorical)}
        known = dict.fromkeys(names)
        for role, wanted in roles.items():
            for name in wanted:
                if name is not None:
                    require_column(name, known, role)
        return Request(
            list(dict.fromkeys(features)),
            as_list(self.categorical),
            self.time,
            list(dict.fromkeys(columns)),
            classify=self._classifies,
            resolution=max(2048, 8 * self.max_bins),
            offsets=[name for name in (self.exposure, self.prior_prediction) if name is not None],
        )

    @staticmethod
    def _survey(source: Source, request: Request) -> Survey:
        survey = source.survey(request)
        if not survey.n_rows:
            raise ValueError("There is nothing to fit: X has 0 samples, or all sample weights are zero.")
        return survey

    def _training(self, source: Source, request: Request, survey: Survey, loss: Loss, progress: Any) -> Training:
        for name in self.monotonic or {}:
            require_column(name, request.features, "monotonic feature")
        axis = None
        if survey.time is not None:
            times = survey.time
            step = times.gap if np.isfinite(times.gap) else 0.0
            axis = TimeAxis(self.time, times.time_kind, float(times.low[0]), end_of(times), float(step))
        schema = Schema(
            list(source.names),
            list(request.features),
            axis,
            tuple(request.columns),
            self.exposure,
            self.prior_prediction,
            survey.durations,
        )
        classes = None if survey.classes is None else two_classes(survey.classes)
        loss.check_target(survey.lowest, survey.highest)
        encoding = Encoding(schema, [], loss, classes)
        # Normalised weights must not let a learned prior swamp the data.
        if survey.weight < survey.n_rows and not survey.signed and self._learns_priors():
            encoding = replace(encoding, weight_scale=survey.n_rows / survey.weight)
        if axis and self.half_life is not None:
            encoding = replace(encoding, half_life=axis.duration(self.half_life, "half_life"))
        horizon = axis.duration(self.horizon, "horizon") if axis and self.horizon is not None else None
        seed = 0 if self.random_state is None else int(check_random_state(self.random_state).randint(2**31))
        return Training(source, survey, encoding, horizon, seed, progress)

    def _directions(self, bins: Mapping[Hashable, Any]) -> dict[Hashable, int]:
        directions = {name: int(sign) for name, sign in (self.monotonic or {}).items() if sign}
        for name in directions:
            if isinstance(bins[name], CategoryBins) and not bins[name].ordered and bins[name].levels.dtype == object:
                raise ValueError(f"{name!r} cannot be monotonic: its categories have no order. Make it an ordered one.")
        return directions

    def _over_rows(self, X: Any, function: Callable[[Block], np.ndarray], more_bins: Sequence[Bins] = ()) -> np.ndarray:
        """`function` of X's encoded rows, block by block, joined along the last axis."""
        model = self._fitted()
        table = model.schema.align(Table(X), type(self).__name__)
        n_threads = thread_count(self.n_jobs, table.n_rows)
        blocks = model.schema.encode(table, [*model.bins(), *more_bins], model.loss, n_threads).split(32_768)

        def once(block: Block) -> np.ndarray:
            return function(replace(block, codes=dict(block.codes), work={}))

        results = map_threads(once, blocks, n_threads)
        return results[0] if len(results) == 1 else np.concatenate(results, axis=-1)

    def _lazily(self, method: str, X: Any, columns: Sequence[Hashable] | None = None, *args: Any) -> Any:
        return predict_lazily(self, method, X, columns, *args)


def documented(cls: Any) -> Any:
    """Give an estimator's docstring one numpydoc section with the parameters of all its bases."""
    sections = [inspect.cleandoc(base.__doc__ or "") for base in cls.__mro__[1:] if issubclass(base, Estimator)]
    entries = [section.partition("--\n")[2] for section in sections if "--\n" in section]
    cls.__doc__ = "\n".join([inspect.cleandoc(cls.__doc__ or ""), "", "Parameters", "----------", *entries])
    return cls
