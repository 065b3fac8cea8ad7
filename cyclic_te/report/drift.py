"""The section on what drifts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import plot
from ..data.columns import as_text
from ..evaluation.drift import DriftAnalysis
from ..plot.style import Unit, number
from .blocks import Block, Heading, Pictures, Section, Table, Text, draw
from .wording import stretch

_FEATURES_DRAWN = 3
_OUTLOOKS = {
    "continues": "the trend continues",
    "damps": "the trend continues, damped",
    "holds": "the latest values hold",
    "partly reverts": "it returns part of the way to its average",
    "reverts": "it returns to its average",
}


def drift_section(analysis: DriftAnalysis, models: Mapping[str, Any], X: Any, baseline: str) -> Section:
    """`models` are the fitted ones that follow time, and `baseline` says what stability is measured against."""
    periods = analysis.periods
    ranking_note = f"Blue terms drift beyond chance, at a false-discovery rate of {analysis.false_discovery_rate:.0%}."
    stability_note = f"How far each feature’s distribution is from that of {baseline}. Calendar features always shift."
    blocks: list[Block] = [
        Text(
            f"{analysis.headline} A term drifts if its bins move against each other over time, with the other terms "
            "held fixed. A change in the level common to all rows does not count, nor does a shock that passes. "
            f"This is measured on the data from {stretch(periods['start'].iloc[0], periods['end'].iloc[-1])}, and "
            "feeds no prediction."
        ),
        Pictures(
            [
                draw(plot.drift_ranking, analysis, caption=ranking_note),
                draw(plot.stability, analysis, caption=stability_note),
            ]
        ),
        _ranking_table(analysis),
    ]
    drifting = analysis.ranking.index[analysis.ranking["drifts"]]
    features = [name for name in drifting if name in analysis.stability.index][:_FEATURES_DRAWN]
    if features:
        blocks += [
            Heading("The features that drift most"),
            Text(
                "Lift sets a bin’s plain average against that of all rows in the same period, so it also moves with "
                "the other features. An effect is what a model makes of the feature alone.",
                is_note=True,
            ),
        ]
    for feature in features:
        knowing = {name: model for name, model in models.items() if _uses(model, feature)}
        effects = [draw(plot.effects, knowing, feature, X)] if knowing else []
        blocks.append(Pictures([draw(plot.lift, analysis, feature), *effects]))
    return Section("drift", "What drifts", blocks)


def _uses(model: Any, feature: Any) -> bool:
    return feature in model.model_.schema.features and feature != model.time


def _ranking_table(analysis: DriftAnalysis) -> Table:
    ranking, unit = analysis.ranking, Unit(analysis.task.objective.link)
    worst = analysis.stability.max(axis=1).reindex(ranking.index)
    outcome = np.where(ranking["p_value"].isna(), "cannot tell", np.where(ranking["drifts"], "yes", "not clear"))
    columns = {
        "Term": list(map(as_text, ranking.index)),
        "Drifts": list(outcome),
        "Size": list(map(unit.spell_size, ranking["size"])),
        "p-value": _chances(ranking["p_value"]),
        "q-value": _chances(ranking["q_value"]),
        "Highest stability index": ["" if np.isnan(index) else f"{index:.2f}" for index in worst],
    }
    return Table(columns, ["Term", "Drifts"], range(ranking["drifts"].sum()), folded="The test of each term")


def _chances(values: pd.Series) -> list[str]:
    return ["<0.001" if value < 0.001 else number(value, 2) for value in values]


def choices(name: str, estimator: Any) -> list[Block]:
    """What basis="auto" let drift in a fitted model."""
    if not estimator._automatic:
        return []
    table, unit = estimator.drift_, Unit(estimator.model_.loss.link)
    moving = table[table["size"] > 0].sort_values("size", ascending=False)
    blocks: list[Block] = [Heading(f"What {name} lets follow time")]
    if seasons := table["seasons"].iloc[0]:
        blocks.append(Text(f"The common level has seasons: {seasons}."))
    if moving.empty:
        return [*blocks, Text("No drift was clear enough in the training data to follow.")]
    columns = {
        "Term": ["the common level" if term == "intercept" else as_text(term) for term in moving["term"]],
        "Size": list(map(unit.spell_size, moving["size"])),
        "In the forecast": [_OUTLOOKS.get(word, word) for word in moving["drift"]],
    }
    note = Text("Learned from the training data alone. Backtests chose how each drift goes on.", is_note=True)
    folded = f"All {len(moving):,}" * (len(moving) > 15)
    return [*blocks, note, Table(columns, ["Term", "In the forecast"], folded=folded)]
