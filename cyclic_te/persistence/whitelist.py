"""The only classes that a model file can hold. Each is a dataclass or a NamedTuple.

A tag is part of the format and never changes; the path beside it follows the code. A new field needs a default,
which older files then get. tests/stored/write.py must make a model that holds each class.
"""

from importlib import import_module
from typing import Any

CLASSES = {
    # Estimators and their parameters
    "CyclicClassifier": "cyclic.estimators.CyclicClassifier",
    "CyclicRegressor": "cyclic.estimators.CyclicRegressor",
    "GBDTEClassifier": "gbdte.estimators.GBDTEClassifier",
    "GBDTERegressor": "gbdte.estimators.GBDTERegressor",
    "Term": "cyclic.terms.Term",
    "Column": "basis.Column",
    "Fourier": "basis.Fourier",
    "Trend": "basis.Trend",
    "Walk": "basis.Walk",
    "LogLoss": "losses.LogLoss",
    "NegativeBinomial": "losses.NegativeBinomial",
    "Poisson": "losses.Poisson",
    "Quantile": "losses.Quantile",
    "SquaredError": "losses.SquaredError",
    "Tweedie": "losses.Tweedie",
    "Beta": "priors.Beta",
    "Gamma": "priors.Gamma",
    "Normal": "priors.Normal",
    "GroupBy": "smoothers.GroupBy",
    "Linear": "smoothers.Linear",
    "Monotonic": "smoothers.Monotonic",
    "Neighbours": "smoothers.Neighbours",
    "Periodic": "smoothers.Periodic",
    "PiecewiseLinear": "smoothers.PiecewiseLinear",
    "Polynomial": "smoothers.Polynomial",
    "Spline": "smoothers.Spline",
    # What both models hold
    "CategoryBins": "data.bins.CategoryBins",
    "Curves": "engine.curves.Curves",
    "DataPart": "engine.design.DataPart",
    "Design": "engine.design.Design",
    "NumericBins": "data.bins.NumericBins",
    "Schema": "engine.intake.Schema",
    "TimeAxis": "data.time.TimeAxis",
    "TimePart": "engine.design.TimePart",
    # Automatic drift
    "Course": "drift.record.Course",
    "DriftRecord": "drift.record.DriftRecord",
    "Timeline": "drift.timeline.Timeline",
    "Track": "drift.track.Track",
    # Predictive distributions
    "Amounts": "distributions.families.Amounts",
    "Counts": "distributions.families.Counts",
    "Errors": "distributions.families.Errors",
    "Spread": "distributions.spread.Spread",
    # The factor model
    "Axis": "cyclic.shapes.Axis",
    "Cells": "engine.cells.Cells",
    "CellSums": "cyclic.memory.CellSums",
    "Factor": "cyclic.factor.Factor",
    "FactorModel": "cyclic.factor.FactorModel",
    "Totals": "engine.passes.Totals",
    # Trees
    "DriftTree": "gbdte.model.DriftTree",
    "Forest": "gbdte.forest.Forest",
    "TreeModel": "gbdte.model.TreeModel",
}

_TAGS = {f"cyclic_te.{path}": tag for tag, path in CLASSES.items()}


def tag_of(cls: type) -> str | None:
    """None for any other class, a subclass included: its own code would be lost."""
    return _TAGS.get(f"{cls.__module__}.{cls.__qualname__}")


def class_of(tag: str) -> Any:
    module, _, name = CLASSES[tag].rpartition(".")
    return getattr(import_module(f"cyclic_te.{module}"), name)
