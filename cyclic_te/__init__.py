"""Factor models and boosted trees for tables whose patterns drift."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets, plot
    from .cyclic.estimators import CyclicClassifier, CyclicRegressor
    from .cyclic.terms import Term
    from .evaluation import compare
    from .evaluation.drift import measure_drift
    from .gbdte.estimators import GBDTEClassifier, GBDTERegressor
    from .persistence import load
    from .transformer import Binner

__all__ = [
    "Binner",
    "CyclicClassifier",
    "CyclicRegressor",
    "GBDTEClassifier",
    "GBDTERegressor",
    "Term",
    "compare",
    "datasets",
    "load",
    "measure_drift",
    "plot",
]

# Imported on first use, so that a fit does not pay for matplotlib or statsmodels.
_MODULES = ("basis", "datasets", "distributions", "losses", "plot", "priors", "smoothers")
_HOMES = {
    "Binner": "transformer",
    "CyclicClassifier": "cyclic.estimators",
    "CyclicRegressor": "cyclic.estimators",
    "GBDTEClassifier": "gbdte.estimators",
    "GBDTERegressor": "gbdte.estimators",
    "Term": "cyclic.terms",
    "compare": "evaluation",
    "load": "persistence",
    "measure_drift": "evaluation.drift",
}


def _import(module: str) -> Any:
    # scikit-learn, SciPy and numba make very many objects, which the collector would walk again and again.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(f".{module}", __name__)
    finally:
        if collecting:
            gc.enable()


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return _import(name)
    if name in _HOMES:
        return getattr(_import(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})
