"""Whole pages."""

from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from ..base import Estimator
from ..cyclic.estimators import Cyclic
from ..data.columns import as_text
from ..evaluation import Comparison
from ..evaluation.drift import DriftAnalysis, analyse
from ..evaluation.history import History
from ..gbdte.estimators import GBDTE
from ..plot.observed import Observed
from ..plot.style import number, shortened
from .blocks import Pictures, Section, Text, render
from .drift import choices, drift_section
from .evaluated import Evaluated, columns_section, description, sample
from .models import terms_section, trees_section
from .scores import data_section, period_pictures, scores_section, scores_table
from .wording import capitalised, several, stretch


def comparison_page(comparison: Comparison) -> str:
    """The report on a comparison, as one self-contained HTML page."""
    roles, splits, verdict = comparison.roles, comparison.splits, comparison.verdict
    # With several splits, the last past holds the earlier futures.
    latest = comparison.future.iloc[len(comparison.future) - splits["future_rows"].iloc[-1] :]
    rows, sampled = sample(pd.concat([comparison.past, latest], ignore_index=True))
    factors, trees = (_first(comparison, family) for family in (Cyclic, GBDTE))
    own = dict(filter(None, [factors, trees]))
    timed = {name: model for name, model in own.items() if model.time is not None}

    history = History.read(rows, roles)
    origin = splits["origin"].iloc[-1]
    analysis = analyse(history, roles, comparison.task, _interactions(factors and factors[1], roles.features), origin)
    drift = drift_section(analysis, timed, rows, "the training rows")
    drift.blocks += [block for name, model in timed.items() for block in choices(name, model)]
    sections = [scores_section(comparison), drift]
    if factors:
        weight = None if roles.sample_weight is None else history.weight
        observed = Observed(factors[1], history.rows[comparison.inputs[factors[0]]], history.rows[roles.target], weight)
        example = latest[comparison.inputs[factors[0]]].tail(1)
        sections.append(terms_section(*factors, observed, example, _drifting(analysis)))
    if trees:
        sections.append(trees_section(*trees, latest[comparison.inputs[trees[0]]].tail(1)))
    sections.append(data_section(comparison))
    sections[-1].blocks += sampled

    last, best = splits.iloc[-1], number(comparison.scores["loss"].iloc[0], 5)
    scored = stretch(splits["origin"].iloc[0], last["future_end"])
    facts = [
        ("Lowest loss", verdict.winner, f"{verdict.metric} {best}"),
        ("Trained on", several(len(comparison.past), "row"), stretch(last["past_start"], last["past_end"])),
        ("Scored on", several(len(comparison.future), "later row"), scored),
        ("Features", f"{len(roles.features or ()):,}", f"of {several(len(comparison.columns), 'column')}"),
    ]
    title = f"Predicting {shortened(comparison.task.target, 80)}"
    return _page("Model comparison", title, [*verdict.sentences, _on_drift(analysis)], facts, sections)


def comparison_summary(comparison: Comparison) -> str:
    """The verdict, the scores and two charts, as a fragment of HTML for notebooks."""
    blocks = [scores_table(comparison), Pictures(period_pictures(comparison)), Text(comparison.task.explanation, True)]
    return render("summary.html", verdict=comparison.verdict.sentences, blocks=blocks)


def model_page(estimator: Estimator, X: Any = None, y: Any = None) -> str:
    """The report on a fitted model, as one self-contained HTML page.

    With X and y, it also shows how the model does on those rows, and what drifts in them.
    """
    model, has_factors = estimator._fitted(), isinstance(estimator, Cyclic)
    name, axis = "the model", model.schema.time
    evaluated = None if X is None and y is None else Evaluated(estimator, X, y)
    analysis = evaluated.drift(_interactions(estimator, model.schema.features)) if evaluated else None
    verdict, sections = [description(estimator)], []
    if evaluated:
        verdict = [*evaluated.sentences(), *verdict]
        sections.append(evaluated.section())
    drift = Section("drift", "What drifts")
    if evaluated and analysis:
        verdict.append(_on_drift(analysis))
        drift = drift_section(analysis, {type(estimator).__name__: estimator}, evaluated.rows, "the first period")
    drift.blocks += choices(name, estimator) if axis else []
    sections += [drift] * bool(drift.blocks)
    observed, example = (evaluated.observed, evaluated.latest_row()) if evaluated else (None, None)
    if has_factors:
        sections.append(terms_section(name, estimator, observed, example, _drifting(analysis)))
    else:
        sections.append(trees_section(name, estimator, example))
    sections.append(columns_section(estimator))
    sections[-1].blocks += evaluated.sampled if evaluated else []

    facts = [("Model", type(estimator).__name__, f"{model.loss.link} link")]
    facts.append(("Features", f"{len(model.schema.features):,}", f"of {several(len(model.schema.names), 'column')}"))
    if axis:
        facts.append(("Time column", as_text(axis.name), stretch(*axis.decode(np.array([axis.start, axis.end])))))
    if evaluated:
        facts.append((capitalised(evaluated.task.metric), number(evaluated.loss, 5), several(len(evaluated.y), "row")))
    target = getattr(y, "name", None)
    title = ("A factor model" if has_factors else "Boosted trees") + (f" for {shortened(target, 80)}" if target else "")
    return _page("Model report", title, verdict, facts, sections)


def _page(kind: str, title: str, verdict: list[str], facts: list[Any], sections: list[Section]) -> str:
    content = {"kind": kind, "title": title, "verdict": verdict, "facts": facts, "sections": sections}
    return render("page.html", **content, version=version("cyclic_te"))


def _on_drift(analysis: DriftAnalysis) -> str:
    return f"In the data, {analysis.headline[0].lower()}{analysis.headline[1:]}"


def _first(comparison: Comparison, family: type) -> tuple[str, Any] | None:
    """The name and model of this family to show: one that follows time if there is any, and the default one first."""
    found = [(name, model) for name, model in comparison.models.items() if isinstance(model, family)]
    return min(found, key=lambda pair: comparison.models[pair[0]].time is None, default=None)


def _interactions(estimator: Any, features: Any) -> list[tuple]:
    terms = [factor.cells.features for factor in estimator._fitted().factors] if isinstance(estimator, Cyclic) else []
    return [names for names in terms if len(names) > 1 and set(names) <= set(features)]


def _drifting(analysis: DriftAnalysis | None) -> list[Any]:
    return list(analysis.ranking.index[analysis.ranking["drifts"]]) if analysis else []
