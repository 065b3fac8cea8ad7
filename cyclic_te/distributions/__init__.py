"""Predictive distributions, and full distributions from three quantiles."""

from .matching import match_quantiles

__all__ = ["match_quantiles"]
