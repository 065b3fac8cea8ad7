"""Whole pages."""

from importlib.metadata import version

from ..data.columns import as_text
from ..evaluation import Comparison
from .blocks import Pictures, Text, render
from .scores import data_section, period_pictures, scores_section, scores_table


def comparison_page(comparison: Comparison) -> str:
    """The report on a comparison, as one self-contained HTML page."""
    return render(
        "page.html",
        kind="Model comparison",
        title=f"Predicting {as_text(comparison.task.target)}",
        verdict=comparison.verdict.sentences,
        facts=[],
        sections=[scores_section(comparison), data_section(comparison)],
        version=version("cyclic_te"),
    )


def comparison_summary(comparison: Comparison) -> str:
    """The verdict, the scores and two charts, as a fragment of HTML for notebooks."""
    blocks = [scores_table(comparison), Pictures(period_pictures(comparison)), Text(comparison.task.explanation, True)]
    return render("summary.html", verdict=comparison.verdict.sentences, blocks=blocks)
