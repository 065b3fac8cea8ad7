"""What the commands that train models do."""

from pathlib import Path
from typing import Any

import pandas as pd

from .. import datasets, evaluation
from ..evaluation.contenders import Contender, own_estimator
from ..evaluation.history import read_weights
from ..evaluation.roles import Roles, choose_features, left_out
from ..evaluation.task import choose_task, require_target_present
from .cells import Expected
from .files import Source

__all__ = ["Roles", "Source", "compare", "demo", "fit", "read_training"]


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
    sales = datasets.make_retail(n_rows, n_items=20, n_stores=6).drop(columns="true_mean")
    print("Three years of simulated sales, in which items and stores gain or lose, and promotions wear off.")
    compare(sales, output, target="sales", time="date", categorical=["weekday"], **settings)


def compare(table: pd.DataFrame, output: Path, **settings: Any) -> None:
    comparison = evaluation.compare(table, **settings)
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
