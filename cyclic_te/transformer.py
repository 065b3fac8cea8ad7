"""The binning alone, as a scikit-learn transformer."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .cyclic.terms import Term
from .data.survey import Partition, Request
from .data.table import Table, require_column
from .engine.intake import Schema
from .settings import as_list, parameters, require_names


@parameters
class Binner(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replaces each value by the number of its bin, exactly as the models bin it.

    The numbers run through a column's regular bins, then its special values, then missing values, then
    categories that training did not see. `labels_[column][number]` names a bin.

    Parameters
    ----------
    bins : int, sequence or dict
        The most bins for numeric columns, or the edges between them. A dict gives either by column, or the order
        of a categorical column's levels.
    binning : {"equistatistics", "equidistant"}
        Bins of equal weight, or of equal width.
    categorical : list, optional
        More columns to treat as categories. Text, boolean and category columns always are.
    special : dict, optional
        For a column, codes such as -999 that each get their own bin.
    """

    bins: Any = 128
    binning: str = "equistatistics"
    categorical: Any = None
    special: dict[Hashable, list[Any]] | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        table, special = Table(X), self.special or {}
        term = Term(tuple(table.names), self.bins, self.binning)
        term.check()
        require_names("categorical", as_list(self.categorical))
        for name in [*as_list(self.categorical), *special, *(self.bins if isinstance(self.bins, dict) else ())]:
            require_column(name, table.names)
        request = Request(table.names, as_list(self.categorical), special=special, resolution=term.resolution)
        survey = Partition(table, None, sample_weight).survey(request, 1)
        if not survey.n_rows:
            raise ValueError("There is nothing to fit: X has 0 samples, or all sample weights are zero.")
        self.bins_ = [term.learn_bins(name, one, 128, special.get(name, ())) for name, one in survey.features.items()]
        self.labels_ = {bins.name: [*bins.labels(), "unseen"] for bins in self.bins_}
        self.schema_ = Schema(table.names, table.names, durations=survey.durations)
        self.n_features_in_ = len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = self.schema_.align(Table(X), type(self).__name__)
        return np.column_stack([bins.encode(table) for bins in self.bins_]).astype(np.int64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags
