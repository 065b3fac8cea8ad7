"""Features as matrices of numbers, for models that cannot take text, dates or missing values as they come."""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from ..data.bins import CategoryBins
from ..data.columns import kind_of, read_numbers
from ..data.convert import as_values
from ..data.table import Table
from ..data.time import read_times

_MOST_INDICATORS = 100
_MOST_TREE_CATEGORIES = 250
_N_KNOTS = 9
_N_FOLDS = 5
_PSEUDO_ROWS = 20


class Number:
    """A numeric or date column, clipped to the finite range that it had in training."""

    def __init__(self, name: Hashable, X: pd.DataFrame) -> None:
        self.name = name
        values = self._read(X)
        finite = values[np.isfinite(values)]
        self.has_missing = bool(np.isnan(values).any())
        finite = finite if len(finite) else np.zeros(1)
        self.knots = np.unique(np.quantile(finite, np.linspace(0, 1, _N_KNOTS), method="nearest"))
        self.median, self.spread = float(np.median(finite)), float(finite.std()) or 1.0

    def _read(self, X: pd.DataFrame) -> np.ndarray:
        values = as_values(X[self.name])
        is_number = kind_of(values, self.name) in ("number", "empty")
        return read_numbers(values, self.name) if is_number else read_times(values, self.name)[0]

    def for_trees(self, X: pd.DataFrame) -> np.ndarray:
        return np.clip(self._read(X), self.knots[0], self.knots[-1])

    def standardised(self, X: pd.DataFrame) -> list[np.ndarray]:
        return self._filled(X, lambda values: [(values - self.median) / self.spread])

    def curve(self, X: pd.DataFrame) -> list[np.ndarray]:
        """A ramp between each pair of knots: together they span the piecewise linear curves."""
        pairs = np.column_stack([self.knots[:-1], self.knots[1:]])
        return self._filled(X, lambda values: [np.interp(values, pair, [0, 1]) for pair in pairs])

    def _filled(self, X: pd.DataFrame, expand: Callable[[np.ndarray], list[np.ndarray]]) -> list[np.ndarray]:
        values = self.for_trees(X)
        missing = np.isnan(values)
        return expand(np.where(missing, self.median, values)) + [missing] * self.has_missing


class Category:
    """A categorical column. Where levels are too many for a column each, their mean target stands in for the rest."""

    def __init__(self, name: Hashable, X: pd.DataFrame, y: np.ndarray, weight: np.ndarray) -> None:
        positions, distinct = Table(X).factorized(name)
        totals = pd.Series(weight[positions >= 0]).groupby(distinct[positions[positions >= 0]]).sum()
        totals = totals.sort_values(ascending=False, kind="stable")
        self.bins = CategoryBins(name, totals.index.to_numpy(distinct.dtype), totals.to_numpy())
        codes = self._codes(X)
        self.has_missing = bool((codes == self.bins.missing).any())
        self.overall = np.average(y, weights=weight)
        slot = np.arange(len(codes)) % _N_FOLDS * self.bins.size + codes
        sums = [np.bincount(slot, part, _N_FOLDS * self.bins.size) for part in (weight * y, weight)]
        self.fold_sums = np.reshape(sums, (2, _N_FOLDS, -1)) / weight.mean()

    def _codes(self, X: pd.DataFrame) -> np.ndarray:
        return self.bins.encode(Table(X)).astype(np.intp)

    def level_means(self, X: pd.DataFrame, training: bool) -> np.ndarray:
        """Shrunk means. A training row's own fold is left out of its mean, or the column would give its target away."""
        codes = self._codes(X)
        sums = self.fold_sums.sum(axis=1)[:, codes]
        if training:
            sums -= self.fold_sums[:, np.arange(len(codes)) % _N_FOLDS, codes]
        return (sums[0] + _PSEUDO_ROWS * self.overall) / (sums[1] + _PSEUDO_ROWS)

    def for_trees(self, X: pd.DataFrame) -> np.ndarray:
        codes = self._codes(X)
        return np.where(codes < self.bins.missing, np.minimum(codes, _MOST_TREE_CATEGORIES), np.nan)

    def indicators(self, X: pd.DataFrame) -> list[np.ndarray]:
        codes = self._codes(X)
        kept = [*range(min(self.bins.n_regular, _MOST_INDICATORS)), *[self.bins.missing] * self.has_missing]
        return [codes == code for code in kept]


class Encoder:
    """Learns the features from training rows. `training` says that X holds exactly those rows."""

    def __init__(self, X: pd.DataFrame, categorical: tuple[Hashable, ...], y: np.ndarray, weight: np.ndarray) -> None:
        self.numbers = [Number(name, X) for name in X.columns if name not in categorical]
        self.categories = [Category(name, X, y, weight) for name in categorical]

    def for_trees(self, X: pd.DataFrame, training: bool = False) -> np.ndarray:
        """Codes of the categories, then numbers, with NaN where missing."""
        codes = [column.for_trees(X) for column in self.categories]
        numbers = [column.for_trees(X) for column in self.numbers]
        return np.column_stack(codes + numbers + self._level_means(X, training, _MOST_TREE_CATEGORIES))

    def for_linear_models(self, X: pd.DataFrame, link: Callable, training: bool = False) -> list[np.ndarray]:
        """Columns that let each feature have any effect of its own on the scale of `link`."""
        curves = [ramp for column in self.numbers for ramp in column.curve(X)]
        return curves + self._indicators(X) + list(map(link, self._level_means(X, training, _MOST_INDICATORS)))

    def for_any_model(self, X: pd.DataFrame, training: bool = False) -> np.ndarray:
        """Standardised numbers and indicators, with nothing missing."""
        numbers = [part for column in self.numbers for part in column.standardised(X)]
        columns = numbers + self._indicators(X) + self._level_means(X, training, _MOST_INDICATORS)
        return np.stack(columns, axis=1, dtype=np.float64)

    def _indicators(self, X: pd.DataFrame) -> list[np.ndarray]:
        return [part for column in self.categories for part in column.indicators(X)]

    def _level_means(self, X: pd.DataFrame, training: bool, above: int) -> list[np.ndarray]:
        return [column.level_means(X, training) for column in self.categories if column.bins.n_regular > above]
