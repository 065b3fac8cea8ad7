"""Pictures of fitted models, comparisons and drift. Each function takes `ax=` and returns the axes."""

from .comparisons import effects, forecast_by_period, loss_by_period
from .diagnostics import calibration, convergence, importances, waterfall
from .drift import drift_ranking, lift, stability
from .factor_bins import factors, interaction
from .factor_time import factors_over_time, seasons
from .trees import leaves, tree

__all__ = [
    "calibration",
    "convergence",
    "drift_ranking",
    "effects",
    "factors",
    "factors_over_time",
    "forecast_by_period",
    "importances",
    "interaction",
    "leaves",
    "lift",
    "loss_by_period",
    "seasons",
    "stability",
    "tree",
    "waterfall",
]
