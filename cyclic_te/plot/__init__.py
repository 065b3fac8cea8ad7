"""Pictures of fitted models, comparisons and drift. Each function takes `ax=` and returns the axes."""

from .comparisons import effects, forecast_by_period, loss_by_period

__all__ = ["effects", "forecast_by_period", "loss_by_period"]
