"""The sections on a comparison's scores and on its data."""

import numpy as np

from .. import plot
from ..data.columns import as_text
from ..evaluation import Comparison, Margin
from ..evaluation.history import read_weights
from ..plot.diagnostics import draw_calibration
from .blocks import Block, Heading, Picture, Pictures, Section, Table, Text, draw
from .wording import CALIBRATION, capitalised, counts, figures, shares, stretch

_FAR_BEHIND = 1.3  # times the best loss


def scores_table(comparison: Comparison) -> Table:
    scores, margins = comparison.scores, comparison.verdict.margins
    columns = {"Model": list(scores.index), capitalised(comparison.task.metric): figures(scores["loss"], 5)}
    if margins:
        columns["Winner’s lead"] = ["", *shares(margin.gain for margin in margins)]
    if any(map(_interval, margins)):
        columns["95% interval"] = ["", *map(_interval, margins)]
    if "auc" in scores:
        columns["AUC"] = ["" if np.isnan(auc) else f"{auc:.4f}" for auc in scores["auc"]]
    if "pinball" in scores:
        columns["Pinball loss"] = figures(scores["pinball"], 4)
        columns["Inside 80% interval"] = shares(scores["coverage"])
    columns["Fit time"] = [f"{seconds:.2f} s" for seconds in scores["fit_seconds"]]
    return Table(columns, words=["Model"], marked=[0])


def _interval(margin: Margin) -> str:
    return "" if np.isnan(margin.low) else " to ".join(shares([margin.low, margin.high]))


def _contenders(comparison: Comparison) -> list[str]:
    """The models to draw. One that is far behind would flatten the others' lines."""
    relative = comparison.scores["relative"]
    close = {*relative.index[relative <= _FAR_BEHIND], *relative.index[:2]}
    return [name for name in comparison.models if name in close or name.startswith(("Cyclic", "GBDTE"))]


def period_pictures(comparison: Comparison) -> list[Picture]:
    """The loss and the mean prediction. Of a single period, the table says all."""
    if len(comparison.periods) == 1:
        return []
    shown = _contenders(comparison)
    hidden = [name for name in comparison.models if name not in shown]
    note = f" Too far behind to draw: {', '.join(hidden)}." if hidden else ""
    level = "A gap between a line and the dots is an error in the overall level."
    if comparison.task.quantile is not None:
        level = "The models predict a quantile, so their lines need not meet the observed mean."
    return [
        draw(plot.loss_by_period, comparison, models=shown, caption=f"Periods hold about equally many rows.{note}"),
        draw(plot.forecast_by_period, comparison, models=shown, caption=level),
    ]


def scores_section(comparison: Comparison) -> Section:
    captions = {
        "auc": "How well each model ranks the rows: 0.5 is chance, and 1 is perfect.",
        "pinball": "The mean error of the predicted 10%, 50% and 90% quantiles.",
        "coverage": "The share of outcomes from the predicted 10% to the 90% quantile. Small counts exceed 80%, "
        "as the interval includes both ends.",
    }
    pictures = period_pictures(comparison) + [
        draw(plot.loss_by_period, comparison, metric, models=_contenders(comparison), caption=caption)
        for metric, caption in captions.items()
        if len(comparison.periods) > 1 and metric in comparison.by_period and comparison.by_period[metric].notna().any()
    ]
    pictures += _calibration(comparison)
    intervals = (
        "The intervals take periods, not rows, as their observations, since the rows of one period share their "
        "luck. One that includes 0 means that this future cannot tell the two models apart."
    )
    if len(comparison.periods) == 1:
        intervals = "The future is a single period, so nothing shows how much of that lead is luck."
    blocks: list[Block] = [
        Text(
            f"{comparison.task.explanation} Each model was trained on the past and scored on later rows that it had "
            f"never seen. A lower {comparison.task.metric} is better."
        ),
        scores_table(comparison),
        Text(f"The winner’s lead is how much lower its loss is. {intervals}", is_note=True),
        Pictures(pictures),
        Heading("The models"),
        Table(
            {"Model": list(comparison.descriptions), "What it is": list(comparison.descriptions.values())},
            words=["Model", "What it is"],
        ),
    ]
    return Section("comparison", "Comparison", blocks)


def _calibration(comparison: Comparison) -> list[Picture]:
    scored = [name for name, loss in comparison.scores["loss"].items() if np.isfinite(loss)]
    names = [name for name in ("Cyclic", "GBDTE") if name in scored] or scored[:1]
    predictions = {name: comparison.predictions[name].to_numpy() for name in names}
    task, future = comparison.task, comparison.future
    y, weight = task.numbers(future[task.target]), read_weights(future, comparison.roles)
    return [draw(draw_calibration, predictions, y, weight, task.quantile, caption=CALIBRATION)] if names else []


def data_section(comparison: Comparison) -> Section:
    splits, rows, columns = comparison.splits, comparison.rows, comparison.columns
    split_table = {
        "Trained on": list(map(stretch, splits["past_start"], splits["past_end"], strict=True)),
        "Training rows": counts(splits["past_rows"]),
        "Scored on": list(map(stretch, splits["origin"], splits["future_end"], strict=True)),
        "Scored rows": counts(splits["future_rows"]),
    }
    if splits["gap_rows"].any():
        split_table["Rows in the gap"] = counts(splits["gap_rows"])
    column_table = {
        "Column": list(map(as_text, columns.index)),
        "Role": list(columns["role"]),
        "Kind": list(columns["kind"]),
        "Missing in training": shares(columns["missing"].replace(0.0, np.nan)),
    }
    left_out = np.flatnonzero(columns["role"] == "left out").tolist()
    if left_out:
        column_table["Left out because"] = list(columns["reason"])
    blocks: list[Block] = [
        Table(split_table, words=["Trained on", "Scored on"]),
        Heading("Rows"),
        Table({"Use": list(rows.index), "Rows": counts(rows["rows"]), "Why": list(rows["reason"])}, ["Use", "Why"]),
        Heading("Columns"),
        Table(column_table, words=["Column", "Role", "Kind", "Left out because"], marked=left_out),
    ]
    return Section("data", "Data", blocks)
