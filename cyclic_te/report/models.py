"""The sections on what a fitted model learned."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from .. import plot
from ..data.columns import as_text
from ..plot.factor_time import draw_over_time, found_seasons
from ..plot.observed import Observed
from ..plot.style import Z95
from ..plot.term import TermView
from .blocks import Block, Heading, Picture, Pictures, Section, Table, Text, draw
from .wording import counts, several

_TERMS_DRAWN = 60
_IDLE = 1e-4  # of the largest term's effect
_WHY_IDLE = "the fit is the same in all bins. The data showed too little beyond what the other terms explain."
_BINS_LISTED = 12
_LINES = 4
_EXAMPLE = "The latest row, as an example. Every prediction can be taken apart in this way."
_CYCLES = "The loss may rise as the priors’ strengths are learned, and steps down as interactions or drift join."
_ARITHMETIC = {
    "identity": "A prediction is a common level plus one amount from each term; an amount of 0 changes nothing.",
    "log": "A prediction is a common level times one factor from each term; ×1.2 means 20% more.",
    "logit": "The predicted odds are a common level times one factor from each term; ×1.2 means 20% higher odds.",
}


def terms_section(name: str, estimator: Any, observed: Observed | None, example: Any, drifting: Collection) -> Section:
    """`example` is a table of one row or None, and `drifting` names terms to show over time even if static."""
    model, importances = estimator.model_, estimator.importances_
    common = TermView(model, model.intercept)
    overview = [draw(plot.importances, estimator)] if len(importances) else []
    if example is not None:
        overview.append(draw(plot.waterfall, estimator, example, caption=_EXAMPLE))
    if model.schema.time and (common.follows_time or observed):
        overview.append(draw(draw_over_time, common, observed, np.zeros(1, np.intp)))
    if found_seasons(model):
        overview.append(draw(plot.seasons, estimator))
    if model.history:
        overview.append(draw(plot.convergence, estimator, caption=_CYCLES))
    guide = (
        "Each term follows, the most important first. Grey dots are raw estimates from a bin’s own training rows; the "
        "fit smooths them and shrinks the unsure ones. The bands hold the other terms, and any automatic drift, fixed."
    )
    if observed and model.schema.time:
        guide += " In the pictures over time, a dot is the factor that would have fitted one period’s rows best."
    blocks: list[Block] = [
        Text(f"What {name} learned. {_ARITHMETIC[model.loss.link]} A term’s factor depends only on the row’s bin"
             + (" and its time." if model.schema.time else ".")),
        Pictures(overview),
        Text(guide, is_note=True),
    ]  # fmt: skip
    factors = {factor.cells.name: factor for factor in model.factors}
    is_idle = importances <= _IDLE * importances.max()
    active = importances[~is_idle]
    for rank, (term, size) in enumerate(active.iloc[:_TERMS_DRAWN].items(), start=1):
        view = TermView(model, factors[term])
        facts = [f"typical effect {view.unit.spell_size(size)}", several(len(view.cells), "bin")]
        facts += ["follows time" if view.follows_time else "static"] * bool(model.schema.time)
        pictures, table = _term_pictures(estimator, view, observed, term in drifting), _factor_table(view)
        blocks.append(Heading(as_text(term), " · ".join(facts), f"term-{rank}"))
        blocks += [Pictures(pictures, beside=table)] if len(pictures) % 2 else [Pictures(pictures), table]
    if len(rest := active.iloc[_TERMS_DRAWN:]):
        columns = {"Term": list(map(as_text, rest.index)), "Typical effect": list(map(common.unit.spell_size, rest))}
        blocks += [Heading(f"{several(len(rest), 'smaller term')}, not drawn"), Table(columns, ["Term"])]
    if is_idle.any():
        names = ", ".join(map(as_text, importances.index[is_idle]))
        blocks += [Heading("Terms without effect", anchor="idle"), Text(f"{names}: {_WHY_IDLE}")]
    return Section("terms", "Terms", blocks)


def _term_pictures(estimator: Any, view: TermView, observed: Observed | None, drifts: bool) -> list[Picture]:
    term = view.factor.cells.features
    pictures = [draw(plot.interaction if len(term) == 2 else plot.factors, estimator, term)]
    if view.follows_time or (drifts and observed and estimator.model_.schema.time):
        caption = "" if view.follows_time else "The model holds this term static, though the data show it drifting."
        pictures.append(draw(draw_over_time, view, observed, view.representatives(_LINES), caption=caption))
    for position, column in enumerate(view.factor.design.data):
        pictures.append(draw(plot.factors, estimator, term, column=column.name))
        if (slopes := replace(view, column=position)).follows_time:
            pictures.append(draw(draw_over_time, slopes, None, slopes.representatives(_LINES)))
    return pictures


def _factor_table(view: TermView) -> Table:
    cells, times, spell = view.representatives(_BINS_LISTED), view.times(None), view.unit.spell
    values, reach = view.values(times, cells), Z95 * view.errors(times[-1:], cells)[:, 0]
    titles = [f"At {moment}" for moment in view.moments(times)] if view.follows_time else ["Fitted"]
    columns = {"Bin": view.labels(cells), "Training rows": counts(view.factor.sums.rows[cells])}
    columns |= {title: list(map(spell, column)) for title, column in zip(titles, values.T, strict=True)}
    columns["95% band"] = [f"{spell(x - one)} to {spell(x + one)}" for x, one in zip(values[:, -1], reach, strict=True)]
    some = f"{len(cells)} of " * (len(cells) < len(view.cells))
    return Table(columns, ["Bin"], folded=f"The figures for {some}{several(len(view.cells), 'bin')}")


def trees_section(name: str, estimator: Any, example: Any) -> Section:
    n_drifting = estimator.n_trees_ - estimator.n_estimators_
    count = several(estimator.n_estimators_, "tree") + f" and {several(n_drifting, 'drift tree')}" * bool(n_drifting)
    pictures = [draw(plot.importances, estimator)]
    if example is not None:
        pictures.append(draw(plot.waterfall, estimator, example, caption=_EXAMPLE))
    if found_seasons(estimator.model_):
        pictures.append(draw(plot.seasons, estimator))
    captions = {0: "The top of the first tree, which includes the common level. Weights are on the link scale."}
    if n_drifting:
        captions[estimator.n_estimators_] = "The first drift tree: groups of rows that change together."
    for number, caption in captions.items():
        if number < estimator.n_trees_:
            shown = min(len(estimator.leaves(number)["rule"].unique()), 8)
            caption += " The shaded end of a curve is extrapolated." * (estimator.time is not None)
            pictures.append(draw(plot.tree, estimator, number, caption=caption, size=(11.5, 0.6 + 0.56 * shown)))
    text = f"What {name} learned. It adds up {count}. Each sorts the rows into leaves by their features"
    text += ", and a leaf’s value may follow time." if estimator.time is not None else "."
    return Section("trees", "Trees", [Text(text), Pictures(pictures)])
