"""What the commands that use a saved model do."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ..data.bins import Bins, CategoryBins, NumericBins
from ..data.table import Table
from ..persistence import load
from .cells import Expected
from .files import Source, write_table

__all__ = ["Source", "columns_as_learned", "predict", "report", "with_predictions"]


def predict(
    model_path: Path, source: Source, output: Path | None, explain: bool, levels: list[float], jobs: int | None
) -> None:
    model = load(model_path).set_params(n_jobs=jobs)
    table = _read_for(model, source, {})
    write_table(with_predictions(table, model, explain, levels), output)
    if output:
        print(f"Wrote {output}")


def with_predictions(table: pd.DataFrame, model: Any, explain: bool, levels: list[float]) -> pd.DataFrame:
    if levels and is_classifier(model):
        raise ValueError("--quantiles needs a regression model, but this one predicts the probability of a label.")
    added = {"prediction": model.predict(table)}
    if is_classifier(model):
        added["probability"] = model.predict_proba(table)[:, 1]
    if levels:
        quantiles = model.predict_quantiles(table, levels).T
        added |= {f"quantile_{level:g}": column for level, column in zip(levels, quantiles, strict=True)}
    if explain:
        added |= {f"effect_{term}": column.to_numpy() for term, column in model.explain(table).items()}
    new = pd.DataFrame({_unused_name(name, table): column for name, column in added.items()}, table.index)
    return pd.concat([table, new], axis="columns")


def report(model_path: Path, source: Source | None, target: str | None, output: Path) -> None:
    model = load(model_path)
    if source is None or target is None:
        model.to_html(output)
    else:
        table = _read_for(model, source, {target: "target"})
        model.to_html(output, table.drop(columns=target), table[target])
    print(f"Wrote {output}")


def columns_as_learned(model: Any) -> dict[str, Expected]:
    """The columns that the model needs, and what each held in training, whatever a new file alone would suggest."""
    schema = model.model_.schema
    if not all(isinstance(name, str) for name in schema.names):
        raise ValueError("This model was fitted on columns without names, so they cannot be found in a file.")
    expected: dict[Any, Expected] = {bins.name: _as_learned(bins) for bins in model.model_.bins()}
    expected |= dict.fromkeys([*schema.columns, schema.exposure, schema.prior_prediction], "number")
    if schema.time:
        expected[schema.time.name] = "number" if schema.time.kind == "number" else "date"
    expected.pop(None, None)
    return expected


def _read_for(model: Any, source: Source, more: dict[str, Expected]) -> pd.DataFrame:
    table = source.read(columns_as_learned(model) | more, others="unused")
    for name, bins in {bins.name: bins for bins in model.model_.bins()}.items():
        if isinstance(bins, CategoryBins) and (unseen := bins.encode(Table(table)) == bins.unseen).any():
            warnings.warn(
                f"In {np.count_nonzero(unseen):,} of {len(table):,} rows, column {name!r} holds a category that was "
                f"not seen in training, such as {table[name][unseen].tolist()[0]!r}.",
                stacklevel=1,
            )
    return table


def _as_learned(bins: Bins) -> Expected:
    if bins.n_regular == 0:
        return "label"
    if isinstance(bins, CategoryBins) and bins.levels.dtype == object:
        return bins.levels.tolist()
    return "date" if isinstance(bins, NumericBins) and bins.time_kind != "number" else "number"


def _unused_name(name: str, table: pd.DataFrame) -> str:
    return _unused_name(f"{name}_new", table) if name in table.columns else name
