"""What the commands that train models do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from .. import datasets, evaluation
from ..evaluation.contenders import own_estimator
from ..evaluation.history import read_weights
from ..evaluation.roles import Roles, choose_features, left_out
from ..evaluation.task import choose_task, require_target_present
from .cells import Expected
from .files import Source

__all__ = ["Recipe", "Roles", "Source", "columns_by_role", "compare", "demo", "fit", "read_training"]


@dataclass
class Recipe:
    """The model that the user asked `fit` for."""

    family: str
    loss: str
    link: str
    quantile: float | None
    settings: dict[str, Any]

    def estimator(self, target: pd.Series, roles: Roles) -> Any:
        """The unfitted estimator for this target. Says which loss it chose."""
        if roles.time is None and self.settings["horizon"] is not None:
            raise ValueError("--horizon is a length of time. Name the time column with --time.")
        require_target_present(target)
        task = choose_task(target, self.loss, self.link, self.quantile, roles.exposure is not None)
        print(task.explanation, flush=True)
        return own_estimator(self.family, task, roles, roles.time is not None, **self.settings)


def read_training(source: Source, roles: Roles, ignore: list[str]) -> pd.DataFrame:
    """The table to train on, each column read as its role requires."""
    expected = columns_by_role(roles, ignore)
    return source.read(expected, others="any" if roles.features is None else "unused").drop(columns=ignore)


def columns_by_role(roles: Roles, ignore: list[str]) -> dict[str, Expected]:
    if clash := [name for name in ignore if name in roles.named]:
        raise ValueError(f"Column {clash[0]!r} is to be ignored, but another option names it.")
    expected: dict[Any, Expected] = dict.fromkeys(roles.features or (), "any")
    expected |= dict.fromkeys(roles.categorical, "label")
    expected |= dict.fromkeys([roles.exposure, roles.prior_prediction, roles.sample_weight], "number")
    expected |= {roles.time: "time", roles.target: "target"}
    expected |= dict.fromkeys(ignore, "unused")
    expected.pop(None, None)
    return expected


def demo(n_rows: int, output: Path, **settings: Any) -> None:
    sales = datasets.make_retail(n_rows, n_items=20, n_stores=6).drop(columns="true_mean")
    print("Three years of simulated sales, in which items and stores gain or lose, and promotions wear off.")
    compare(sales, output, target="sales", time="date", categorical=["weekday"], **settings)


def compare(table: pd.DataFrame, output: Path, **settings: Any) -> None:
    comparison = evaluation.compare(table, **settings)
    print(comparison, flush=True)
    comparison.to_html(output)
    print(f"\nWrote {output}")


def fit(table: pd.DataFrame, roles: Roles, recipe: Recipe, output: Path) -> None:
    roles.check(table.columns)
    weight = read_weights(table, roles)
    table, weight = table[weight > 0], weight[weight > 0]
    roles, columns = choose_features(table, roles)
    for sentence in left_out(columns):
        print(sentence)
    model = recipe.estimator(table[roles.target], roles)
    model.fit(table[roles.inputs()], table[roles.target], weight).save(output)
    print(f"Wrote {output}")
