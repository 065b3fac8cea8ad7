"""Score predictions of the future, overall and period by period."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss, roc_auc_score

from .task import Task

LEVELS = (0.1, 0.5, 0.9)


@dataclass
class Forecast:
    """One model's predictions for a run of rows, with its quantiles at `LEVELS` if it gives any."""

    predicted: np.ndarray
    quantiles: np.ndarray | None
    fit_seconds: float

    @classmethod
    def joined(cls, parts: list[Forecast]) -> Forecast:
        quantiles = [part.quantiles for part in parts if part.quantiles is not None]
        return cls(
            np.concatenate([part.predicted for part in parts]),
            np.concatenate(quantiles) if len(quantiles) == len(parts) else None,
            float(np.mean([part.fit_seconds for part in parts])),
        )


@dataclass
class Scorer:
    """The future's targets and weights."""

    task: Task
    y: np.ndarray
    weight: np.ndarray

    def overall(self, forecasts: dict[str, Forecast]) -> pd.DataFrame:
        figures = [self._figures(forecast, slice(None)) for forecast in forecasts.values()]
        scores = pd.DataFrame(figures, pd.Index(forecasts, name="model"))
        best = scores["loss"].min()
        scores.insert(1, "relative", (scores["loss"] / best).mask(scores["loss"] == best, 1.0))
        scores["fit_seconds"] = [forecast.fit_seconds for forecast in forecasts.values()]
        return scores.sort_values("loss", kind="stable")

    def by_period(self, forecasts: dict[str, Forecast], periods: pd.DataFrame) -> pd.DataFrame:
        stops = periods["rows"].cumsum()
        runs = [slice(stop - count, stop) for stop, count in zip(stops, periods["rows"], strict=True)]
        return pd.DataFrame(
            {
                "model": name,
                "period": period,
                "start": periods["start"][period],
                "end": periods["end"][period],
                "predicted": np.average(forecast.predicted[rows], weights=self.weight[rows]),
                **self._figures(forecast, rows),
            }
            for name, forecast in forecasts.items()
            for period, rows in enumerate(runs)
        )

    def _figures(self, forecast: Forecast, rows: slice) -> dict[str, float]:
        y, weight, predicted = self.y[rows], self.weight[rows], forecast.predicted[rows]
        figures = {"loss": self.task.mean_loss(y, predicted, weight)}
        if self.task.is_binary:
            is_defined = np.ptp(y) and np.isfinite(figures["loss"])
            figures["auc"] = roc_auc_score(y, predicted, sample_weight=weight) if is_defined else np.nan
        if forecast.quantiles is not None and np.isfinite(forecast.quantiles[rows]).all():
            low, _, high = quantiles = forecast.quantiles[rows].T
            pairs = zip(LEVELS, quantiles, strict=True)
            pinballs = [mean_pinball_loss(y, found, sample_weight=weight, alpha=level) for level, found in pairs]
            figures["pinball"] = float(np.mean(pinballs))
            figures["coverage"] = float(np.average((low <= y) & (y <= high), weights=weight))
        return figures
