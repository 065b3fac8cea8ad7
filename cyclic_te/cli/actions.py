"""What the commands do."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import cyclic_te

from ..data.bins import Bins, CategoryBins, NumericBins
from ..data.table import Table
from ..evaluation.contenders import Contender, own_estimator
from ..evaluation.history import read_weights
from ..evaluation.roles import Roles, choose_features, left_out
from ..evaluation.task import choose_task, require_target_present
from .cells import Expected
from .files import Source, write_table

__all__ = ["Roles", "Source", "compare", "demo", "fit", "predict", "read_training", "report"]


def read_training(source: Source, roles: Roles, ignore: list[str]) -> pd.DataFrame:
    """The table to train on, each column read as its role requires."""
    if clash := [name for name in ignore if name in roles.named]:
        raise ValueError(f"Column {clash[0]!r} is to be ignored, but another option names it.")
    expected: dict[Any, Expected] = dict.fromkeys(roles.features or (), "any")
    expected |= dict.fromkeys(roles.categorical, "label")
    expected |= dict.fromkeys([roles.exposure, roles.prior_prediction, roles.sample_weight], "number")
    expected |= {roles.time: "time", roles.target: "target"}
    expected |= dict.fromkeys(ignore, "unused")
    expected.pop(None, None)
    return source.read(expected, others="any" if roles.features is None else "unused").drop(columns=ignore)


def demo(n_rows: int, output: Path, **settings: Any) -> None:
    sales = cyclic_te.datasets.make_retail(n_rows, n_items=20, n_stores=6).drop(columns="true_mean")
    print("Three years of simulated sales, in which items and stores gain or lose, and promotions wear off.")
    compare(sales, output, target="sales", time="date", categorical=["weekday"], **settings)


def compare(table: pd.DataFrame, output: Path, **settings: Any) -> None:
    comparison = cyclic_te.compare(table, **settings)
    print(comparison, flush=True)
    comparison.to_html(output)
    print(f"\nWrote {output}")


def fit(
    table: pd.DataFrame, roles: Roles, family: str, output: Path, loss: str, link: str, quantile: Any, **settings: Any
) -> None:
    roles.check(table.columns)
    weight = read_weights(table, roles)
    table, weight = table[weight > 0], weight[weight > 0]
    target = table[roles.target]
    require_target_present(target)
    task = choose_task(target, loss, link, quantile, roles.exposure is not None)
    task.numbers(target)
    roles, columns = choose_features(table, roles)
    print(task.explanation, *left_out(columns), sep="\n", flush=True)
    contender = Contender(own_estimator(family, task, roles, roles.time is not None, **settings), roles.inputs())
    contender.fit(table, target, None if roles.sample_weight is None else weight)
    contender.model.save(output)
    print(f"Wrote {output}: {type(contender.model).__name__} on {len(table):,} rows.")


def predict(model_path: Path, source: Source, output: Path | None, explain: bool, levels: list[float]) -> None:
    model = cyclic_te.load(model_path)
    if levels and is_classifier(model):
        raise ValueError("--quantiles needs a regression model, but this one predicts the probability of a label.")
    table = _read_for(model, source, {})
    added = {"prediction": model.predict(table)}
    if is_classifier(model):
        added["probability"] = model.predict_proba(table)[:, 1]
    if levels:
        quantiles = model.predict_quantiles(table, levels).T
        added |= {f"quantile_{level:g}": column for level, column in zip(levels, quantiles, strict=True)}
    if explain:
        added |= {f"effect_{term}": column.to_numpy() for term, column in model.explain(table).items()}
    new = pd.DataFrame({_unused_name(name, table): column for name, column in added.items()})
    write_table(pd.concat([table, new], axis="columns"), output)
    if output:
        print(f"Wrote {output}: {len(table):,} rows.")


def report(model_path: Path, source: Source | None, target: str | None, output: Path) -> None:
    model = cyclic_te.load(model_path)
    if source is None or target is None:
        model.to_html(output)
    else:
        table = _read_for(model, source, {target: "target"})
        model.to_html(output, table.drop(columns=target), table[target])
    print(f"Wrote {output}")


def _read_for(model: Any, source: Source, more: dict[Any, Expected]) -> pd.DataFrame:
    """The table with each column read as the model learned it, whatever this file alone would suggest."""
    schema = model.model_.schema
    if not all(isinstance(name, str) for name in schema.names):
        raise ValueError("This model was fitted on columns without names, so they cannot be found in a file.")
    features = {bins.name: bins for bins in model.model_.bins()}
    expected: dict[Any, Expected] = {name: _as_learned(bins) for name, bins in features.items()}
    expected |= dict.fromkeys([*schema.columns, schema.exposure, schema.prior_prediction], "number")
    if schema.time:
        expected[schema.time.name] = "number" if schema.time.kind == "number" else "date"
    expected.pop(None, None)
    table = source.read(expected | more, others="unused")
    for name, bins in features.items():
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
