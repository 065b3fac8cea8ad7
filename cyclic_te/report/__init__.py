"""Self-contained HTML reports."""

from .pages import comparison_page, comparison_summary, model_page

__all__ = ["comparison_page", "comparison_summary", "model_page"]
