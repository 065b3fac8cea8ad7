"""The models of a comparison, and the columns that each one is given."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

import cyclic_te

from ..base import Estimator
from .baselines import Boosting, Constant, PriorPrediction
from .encoding import Encoder
from .roles import Roles
from .task import Task
lazy from .linear_model import LinearModel  # the fit command should not wait for statsmodels

STATIC_TWINS = {"Cyclic": "Cyclic (static)", "GBDTE": "GBDTE (static)"}

_FAMILIES = {"Cyclic": "A factor model", "GBDTE": "Boosted trees"}
_READERS_OF_TEXT = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)


@dataclass
class Contender:
    """An unfitted model with the columns of X that it takes."""

    model: Any
    inputs: list[Hashable]
    description: str = ""

    def fit(self, rows: pd.DataFrame, target: pd.Series, weight: np.ndarray | None) -> None:
        self.model.fit(rows[self.inputs], target, **_weights_for(self.model, weight))

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return _forecast(self.model, rows[self.inputs])

    def predict_quantiles(self, rows: pd.DataFrame, levels: list[float]) -> np.ndarray | None:
        """None if the model gives no quantiles."""
        model, X = self.model, rows[self.inputs]
        if isinstance(model, Encoded) and hasattr(model.estimator, "predict_quantiles"):
            model, X = model.estimator, model.encoder_.for_any_model(X)
        return np.asarray(model.predict_quantiles(X, levels)) if hasattr(model, "predict_quantiles") else None


class Encoded:
    """An added estimator, behind an encoding that turns any table into standardised numbers."""

    def __init__(self, estimator: Any, task: Task, categorical: tuple[Hashable, ...]) -> None:
        self.estimator, self.task, self.categorical = estimator, task, categorical

    def fit(self, X: pd.DataFrame, y: pd.Series, sample_weight: np.ndarray | None = None) -> Self:
        target = self.task.numbers(y)
        weight = np.ones(len(X)) if sample_weight is None else sample_weight
        self.encoder_ = Encoder(X, self.categorical, target, weight)
        matrix = self.encoder_.for_any_model(X, training=True)
        labels = target.astype(int) if self.task.is_binary else target
        self.estimator.fit(matrix, labels, **_weights_for(self.estimator, sample_weight))
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return _forecast(self.estimator, self.encoder_.for_any_model(X))


def own_estimator(family: str, task: Task, roles: Roles, timed: bool, **settings: Any) -> Any:
    """The estimator of the family "Cyclic" or "GBDTE" for this task, static unless `timed`."""
    settings |= {
        "features": list(roles.features or ()),
        "categorical": list(roles.categorical),
        "time": roles.time if timed else None,
        "horizon": settings.get("horizon") if timed else None,
        "prior_prediction": roles.prior_prediction,
    }
    if task.is_binary:
        return getattr(cyclic_te, f"{family}Classifier")(**settings)
    quantile = task.quantile if task.loss == "quantile" else None
    settings |= {"loss": task.loss, "link": task.objective.link, "quantile": quantile, "exposure": roles.exposure}
    return getattr(cyclic_te, f"{family}Regressor")(**settings)


def line_up(
    task: Task, roles: Roles, added: Mapping[str, Any], skip: Collection[str], **settings: Any
) -> dict[str, Contender]:
    """The default models but for `skip`, and the added ones. `settings` go to this library's estimators."""
    own = {family: (family, True) for family in STATIC_TWINS}
    own |= {twin: (family, False) for family, twin in STATIC_TWINS.items()}
    baselines = _baselines(task, roles, settings.get("random_state"))
    if unknown := [name for name in skip if name not in (*own, *baselines)]:
        raise ValueError(f"Cannot skip {unknown[0]!r}: the models are {', '.join(map(repr, (*own, *baselines)))}.")
    contenders = {
        name: Contender(
            own_estimator(family, task, roles, timed, **settings),
            roles.inputs(timed),
            f"{_FAMILIES[family]} with weights that {'follow' if timed else 'ignore'} time.",
        )
        for name, (family, timed) in sorted(own.items())
        if name not in skip
    }
    contenders |= {name: contender for name, contender in baselines.items() if name not in skip}
    contenders |= {str(name): _added(name, estimator, task, roles) for name, estimator in added.items()}
    if not contenders:
        raise ValueError("Every model is skipped. Keep at least one.")
    return contenders


def _baselines(task: Task, roles: Roles, random_state: int | None) -> dict[str, Contender]:
    inputs = roles.inputs()
    linear = "GLM" if task.quantile is None else "quantile regression"
    baselines = {
        "GLM": Contender(
            LinearModel(task, roles, random_state),
            inputs,
            f"A statsmodels {linear} with a curve or a set of levels for each feature, and a linear trend.",
        ),
        "HistGradientBoosting": Contender(
            Boosting(task, roles, random_state),
            inputs,
            "scikit-learn's gradient boosting. The latest training rows chose its size, and whether it sees time.",
        ),
        "Constant": Contender(
            Constant(task, replace(roles, prior_prediction=None)),
            inputs,
            f"One {'value' if roles.exposure is None else 'rate per unit of exposure'} for all rows.",
        ),
    }
    if roles.prior_prediction is not None:
        description = f"The column {roles.prior_prediction!r}, unchanged."
        baselines["Prior prediction"] = Contender(PriorPrediction(task, roles), inputs, description)
    return baselines


def _added(name: str, estimator: Any, task: Task, roles: Roles) -> Contender:
    model = clone(estimator)
    if task.is_binary != is_classifier(model) or (task.is_binary and not hasattr(model, "predict_proba")):
        needed = "a classifier with predict_proba" if task.is_binary else "a regressor"
        raise ValueError(f"{task.explanation} The model {name!r} must therefore be {needed}.")
    description = f"An added {type(model).__name__}."
    parts = [model, *model.get_params(deep=True).values()]
    own = [part for part in parts if isinstance(part, Estimator)]
    if own:
        # They would take any further column for a feature, so they get only the roles that they name.
        named = [name for part in own for name in (part.time, part.exposure, part.prior_prediction)]
        inputs = [name for name in roles.inputs() if name in (*(roles.features or ()), *named)]
        return Contender(model, inputs, description)
    if not any(isinstance(part, _READERS_OF_TEXT) for part in parts):
        model = Encoded(model, task, roles.categorical)
    return Contender(model, roles.inputs(timed=False), description)


def _weights_for(model: Any, weight: np.ndarray | None) -> dict[str, np.ndarray]:
    if weight is None:
        return {}
    if isinstance(model, Pipeline):
        step, final = model.steps[-1]
        return {f"{step}__{key}": weight for key in _weights_for(final, weight)}
    return {"sample_weight": weight}


def _forecast(model: Any, X: Any) -> np.ndarray:
    predicted = model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)
    return np.asarray(predicted, dtype=np.float64).ravel()
