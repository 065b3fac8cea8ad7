"""The result of `compare`: plain tables, the fitted models and the verdict."""

import os
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..atomic import replacing
from ..data.columns import as_text
from .roles import Roles, left_out
from .task import Task
from .verdict import Verdict
lazy from ..report import comparison_page, comparison_summary


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """How several models, trained on the past, did on the future.

    Attributes
    ----------
    verdict : Verdict
        Which model won, by how much, and whether time helped. ``str(verdict)`` says it in plain words.
    task : Task
        The loss, the name of its metric, and why it was chosen.
    scores : DataFrame
        A row per model, best first, indexed by name. ``loss`` is the weighted mean over all scored rows, ``relative``
        that loss over the best one, and ``fit_seconds`` the mean time of one fit. Binary tasks add ``auc``. If any
        model predicts quantiles there are ``pinball``, the mean pinball loss at 0.1, 0.5 and 0.9, and ``coverage``,
        the share of rows inside the 80% interval; they are NaN for the other models.
    by_period : DataFrame
        A row per ``model`` and ``period``: the period's ``start`` and ``end``, the ``predicted`` mean, ``loss``, and
        ``auc`` or ``pinball`` and ``coverage`` as in `scores`. AUC is NaN in a period with a single class.
    periods : DataFrame
        A row per period of the future, indexed by ``period``: its first and last time (``start``, ``end``), the number
        of its ``split``, its ``rows``, their ``weight``, and the ``observed`` mean of the target.
    splits : DataFrame
        A row per split, indexed by ``split``: ``origin``, where its future begins; ``past_start``, ``past_end`` and
        ``past_rows``; ``gap_rows``; ``future_end`` and ``future_rows``.
    columns : DataFrame
        A row per column of the input, indexed by name. ``role`` is "target", "time", "exposure", "prior prediction",
        "weight", "feature" or "left out"; ``kind`` is a feature's "number", "category" or "date"; ``reason`` says why
        a column was left out; ``missing`` is the share of `past` rows without a value.
    rows : DataFrame
        What became of the input's rows, indexed by ``use``: the number of ``rows`` and the ``reason``.
    models : dict
        The models as fitted on `past`, by name. This library's own are "Cyclic", "Cyclic (static)", "GBDTE" and
        "GBDTE (static)". Each predicts from ``future[inputs[name]]``.
    inputs : dict
        The columns that each model was given, by name.
    descriptions : dict
        A sentence on each model, by name.
    roles : Roles
        The names of the ``target``, ``time``, ``exposure``, ``prior_prediction`` and ``sample_weight`` columns, and
        the ``features`` and ``categorical`` ones that `models` were fitted on.
    past : DataFrame
        The training rows of the last split, in order of time.
    future : DataFrame
        The scored rows of all splits, in order of time. With several splits, `past` holds the earlier ones too.
    predictions : DataFrame
        A row for each of `future` and a column per model, each from the fit of that row's own split. For a binary task
        they are probabilities of ``task.classes[1]``.
    """

    verdict: Verdict
    task: Task
    scores: pd.DataFrame
    by_period: pd.DataFrame
    periods: pd.DataFrame
    splits: pd.DataFrame
    columns: pd.DataFrame
    rows: pd.DataFrame
    models: dict[str, Any]
    inputs: dict[str, list[Hashable]]
    descriptions: dict[str, str]
    roles: Roles
    past: pd.DataFrame
    future: pd.DataFrame
    predictions: pd.DataFrame

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report, one self-contained page. A failure leaves an existing file whole."""
        with replacing(path) as draft:
            draft.write_text(comparison_page(self), encoding="utf-8")

    def _repr_html_(self) -> str:
        return comparison_summary(self)

    def __repr__(self) -> str:
        formats = {"loss": "{:.5g}", "relative": "{:.3f}", "auc": "{:.4f}", "pinball": "{:.5g}", "coverage": "{:.1%}"}
        formatters = {name: text.format for name, text in (formats | {"fit_seconds": "{:.2f}"}).items()}
        table = self.scores.rename_axis(None).to_string(formatters=formatters, na_rep="")
        rows = ", ".join(f"{count:,} {use}" for use, count in self.rows["rows"].items())
        origins = ", ".join(map(as_text, self.splits["origin"]))
        setting = [self.task.explanation, *left_out(self.columns), f"Split at {origins}. Rows: {rows}."]
        return "\n".join([*setting, "", f"Scores ({self.task.metric}):", table, "", *self.verdict.sentences])
