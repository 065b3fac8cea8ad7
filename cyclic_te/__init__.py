"""Factor models and boosted trees for tables whose patterns drift."""

# Lazily, so that a fit does not pay for matplotlib or statsmodels.
lazy from . import basis, datasets, distributions, losses, plot, priors, smoothers
lazy from .cyclic.estimators import CyclicClassifier, CyclicRegressor
lazy from .cyclic.terms import Term
lazy from .evaluation import compare
lazy from .evaluation.drift import measure_drift
lazy from .gbdte.estimators import GBDTEClassifier, GBDTERegressor
lazy from .persistence import load
lazy from .transformer import Binner

__all__ = [
    "Binner",
    "CyclicClassifier",
    "CyclicRegressor",
    "GBDTEClassifier",
    "GBDTERegressor",
    "Term",
    "basis",
    "compare",
    "datasets",
    "distributions",
    "load",
    "losses",
    "measure_drift",
    "plot",
    "priors",
    "smoothers",
]
