"""One fitted model: what it is, and how it does on rows with known targets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..cyclic.estimators import Cyclic
from ..data.bins import CategoryBins
from ..data.columns import as_text
from ..data.table import Table as Columns
from ..data.table import as_pandas
from ..evaluation import Task
from ..evaluation.drift import DriftAnalysis, analyse
from ..evaluation.history import History
from ..evaluation.roles import Roles
from ..evaluation.scores import LEVELS, Forecast, Scorer
from ..evaluation.splits import number_periods
from ..plot import style
from ..plot.diagnostics import draw_calibration
from ..plot.observed import Observed
from ..plot.style import number, shortened
from .blocks import Block, Heading, Pictures, Section, Table, Text, draw
from .wording import CALIBRATION, capitalised, counts, figures, several, shares, stretch

_MOST_ROWS = 300_000
_PERIODS = 12


def sample(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Block]]:
    """No more rows than pictures need, and a note if some were dropped."""
    if len(rows) <= _MOST_ROWS:
        return rows, []
    kept = np.sort(np.random.default_rng(0).choice(len(rows), _MOST_ROWS, replace=False))
    note = f"Drift and observed factors are measured on a random {_MOST_ROWS:,} of {len(rows):,} rows; scores use all."
    return rows.iloc[kept], [Text(note, is_note=True)]


class Evaluated:
    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        self.estimator, self.model = estimator, estimator.model_
        whole, schema = Observed(estimator, X, y), self.model.schema
        self.y, self.time, self.predicted = whole.y, whole.block.time, self.model.loss.mean(whole.score)
        self.X = as_pandas(X).set_axis(schema.align(Columns(X), type(estimator).__name__).names, axis=1)
        self.X = self.X.reset_index(drop=True)
        self.rows, self.sampled = sample(self.X)
        self.observed = Observed(estimator, self.rows, np.asarray(y)[self.rows.index]) if self.sampled else whole

        target = "target"
        while target in self.X:
            target += "_"
        is_binary = self.model.classes is not None
        self.task = Task(getattr(estimator, "loss", "log_loss"), self.model.loss, target, "", (0, 1) * is_binary)
        has_quantiles = hasattr(estimator, "predict_quantiles")
        self.forecast = Forecast(self.predicted, estimator.predict_quantiles(X, LEVELS) if has_quantiles else None, 0.0)
        self.scores = Scorer(self.task, self.y, np.ones(len(self.y))).overall({"": self.forecast}).iloc[0]
        self.loss = self.scores["loss"]

    def latest_row(self) -> pd.DataFrame:
        return self.X.iloc[[-1 if self.time is None else self.time.argmax()]]

    def sentences(self) -> list[str]:
        y, quantile = self.y, self.task.quantile
        constant = np.full(len(y), y.mean() if quantile is None else np.quantile(y, quantile))
        plain = self.task.mean_loss(y, constant, np.ones(len(y))) if np.ptp(y) else 0.0
        result = f"On {several(len(y), 'row')}, its {self.task.metric} is {number(self.loss, 5)}"
        if plain > 0 and np.isfinite(self.loss):
            gain = 1 - self.loss / plain
            result += f", {abs(gain):.1%} {'lower' if gain >= 0 else 'higher'} than that of the best single value"
        caution = "On rows that the model was trained on, such a figure flatters it."
        if self.time is not None:
            early = np.count_nonzero(self.time <= self.model.schema.time.end)
            caution = f"{early:,} of them lie within its training span. {caution}"
            caution = caution if early else "All of them lie after its training span."
        return [f"{result}.", caution]

    def drift(self, interactions: Sequence[tuple]) -> DriftAnalysis | None:
        """None if the rows cannot show any."""
        schema, observed = self.model.schema, self.observed
        if schema.time is None or not schema.features or not np.ptp(observed.block.time) or not np.ptp(observed.y):
            return None
        categorical = tuple({bins.name: None for bins in self.model.bins() if isinstance(bins, CategoryBins)})
        features = tuple(dict.fromkeys([*schema.features, *schema.columns]))
        roles = Roles(self.task.target, schema.time.name, schema.exposure, schema.prior_prediction, None, features)
        roles = replace(roles, categorical=categorical)
        return analyse(
            History.read(self.rows.assign(**{str(roles.target): observed.y}), roles), roles, self.task, interactions
        )

    def section(self) -> Section:
        ones = np.ones(len(self.y))
        pictures = [
            draw(draw_calibration, {"observed": self.predicted}, self.y, ones, self.task.quantile, caption=CALIBRATION)
        ]
        overall = {"Period": ["All"], "Rows": counts([len(ones)])}
        scores = self.scores.to_frame().T.assign(predicted=self.predicted.mean(), observed=self.y.mean())
        if self.time is not None and np.ptp(self.time):
            periods = self._by_period()
            pictures.insert(0, draw(self._draw_periods, periods))
            overall["Period"] += map(stretch, periods["start"], periods["end"], strict=True)
            overall["Rows"] += counts(periods["rows"])
            scores = pd.concat([scores, periods])
        titles = {"observed": "Observed mean", "predicted": "Predicted", "loss": capitalised(self.task.metric)}
        titles |= {"auc": "AUC", "pinball": "Pinball loss"}
        overall |= {title: figures(scores[name], 4) for name, title in titles.items() if name in scores}
        if "coverage" in scores:
            overall["Inside 80% interval"] = shares(scores["coverage"])
        return Section("performance", "Performance", [Pictures(pictures), Table(overall, ["Period"], marked=[0])])

    def _by_period(self) -> pd.DataFrame:
        order, ones = np.argsort(self.time, kind="stable"), np.ones(len(self.y))
        times, y, quantiles = self.time[order], self.y[order], self.forecast.quantiles
        period = number_periods(times, ones, _PERIODS)
        rows, decode = np.bincount(period), self.model.schema.time.decode
        stops = rows.cumsum()
        periods = pd.DataFrame({"start": decode(times[stops - rows]), "end": decode(times[stops - 1]), "rows": rows})
        forecast = Forecast(self.predicted[order], None if quantiles is None else quantiles[order], 0.0)
        scores = Scorer(self.task, y, ones).by_period({"": forecast}, periods)
        return scores.assign(rows=rows, observed=np.bincount(period, y) / rows)

    def _draw_periods(self, periods: pd.DataFrame, ax: Axes) -> Axes:
        ax, times, axis = style.axes(ax), style.middles(periods), self.model.schema.time
        entries: list[Any] = [
            (ax.plot(times, periods["observed"], "o", color=style.INK, markersize=5)[0], "observed mean"),
            (ax.plot(times, periods["predicted"], color=style.BLUE, linewidth=2)[0], "predicted"),
        ]
        if self.time.max() > axis.end:
            entries.append(
                style.shade_future(ax, *axis.decode(np.array([max(axis.end, self.time.min()), self.time.max()])))
            )
        style.time_ticks(ax, times)
        style.label(ax, "Predicted and observed")
        style.legend(ax, entries)
        return ax


def description(estimator: Any) -> str:
    """What the model is and what it leans on most."""
    model, importances = estimator.model_, estimator.importances_
    if isinstance(estimator, Cyclic):
        words = f"A factor model with {several(len(importances), 'term')}"
    else:
        words = f"A sum of {several(estimator.n_trees_, 'boosted tree')}"
    if model.classes is not None:
        words += f", for the probability of the class {model.classes.tolist()[1]!r}"
    leading = [shortened(name, 60) for name in importances.index[importances > 0][:3]]
    words += f". It leans most on {', '.join(leading)}." if leading else "."
    return words + " Its fit did not converge." * (not getattr(estimator, "converged_", True))


def columns_section(estimator: Any) -> Section:
    schema = estimator.model_.schema
    roles = dict.fromkeys(schema.names, "not used") | dict.fromkeys(schema.features, "feature")
    others = {schema.exposure: "exposure", schema.prior_prediction: "prior prediction"}
    others |= dict.fromkeys(schema.columns, "basis column") | ({schema.time.name: "time"} if schema.time else {})
    roles |= {name: "feature, " * (name in schema.features) + role for name, role in others.items() if name is not None}
    kinds = {bins.name: "category" if isinstance(bins, CategoryBins) else "number" for bins in estimator.model_.bins()}
    columns = {
        "Column": list(map(as_text, roles)),
        "Role": list(roles.values()),
        "Kind": [kinds.get(name, "") for name in roles],
    }
    settings = {name: shortened(repr(value), 300) for name, value in estimator.get_params(deep=False).items()}
    table = Table({"Parameter": list(settings), "Value": list(settings.values())}, ["Parameter", "Value"])
    return Section("data", "Data and settings", [Table(columns, list(columns)), Heading("Parameters"), table])
