"""What the user asks for: terms, and their settings."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import limits
from ..data.bins import Bins, CategoryBins, NumericBins
from ..data.sketch import RESOLUTION, LevelSketch
from ..data.survey import Sketch
from ..priors import Prior
from ..smoothers import Smoother


@dataclass
class Term:
    """One table of factors, and the settings that replace the model's for it.

    Parameters
    ----------
    features : name or tuple of names
        A tuple is an interaction.
    bins : int, sequence or dict, optional
        The most bins for a numeric feature, or the edges between its bins (a bin includes its lower edge), or the
        order of a categorical feature's levels. For an interaction, a dict gives them by feature; by default it
        uses a coarser version of each feature's own bins.
    binning : {"equistatistics", "equidistant"}
        Bins of equal weight, or of equal width.
    smoother : Smoother, "auto" or None
        "auto" is `Spline` along numeric features and `Neighbours` along ordered categories. With None, as for
        unordered categories, each bin is shrunk on its own towards the neutral factor by `prior`.
    prior : Prior, "auto", "inherit" or None
        "auto" learns the strength, and None turns the prior off.
    basis : list, optional
        Used as written, in place of the model's.
    missing : {"learn", "neutral"}
        Whether missing values get a factor of their own.
    special : sequence
        Codes such as -999, each of which gets its own bin, outside the smoothing.
    first : bool
        Fit this term before the others join in.
    """

    features: Any
    bins: Any = None
    binning: str = "equistatistics"
    smoother: Smoother | str | None = "auto"
    prior: Prior | str | None = "inherit"
    basis: Sequence[Any] | None = None
    missing: str = "learn"
    special: Sequence[Any] = ()
    first: bool = False

    @property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(self.features) if isinstance(self.features, tuple | list) else (self.features,)

    @property
    def resolution(self) -> int:
        """How finely a column must be sketched for these bins."""
        return max([RESOLUTION, *(8 * count for count in self._counts)])

    def check(self) -> None:
        choices = {"binning": ("equistatistics", "equidistant"), "missing": ("learn", "neutral")}
        for setting, allowed in choices.items():
            if getattr(self, setting) not in allowed:
                raise ValueError(f"{setting} must be {allowed[0]!r} or {allowed[1]!r} in {self!r}.")
        if not isinstance(self.smoother, Smoother) and self.smoother not in ("auto", None):
            raise ValueError(f"smoother must be 'auto', None or a smoother such as Spline() in {self!r}.")
        if not self.names or len(set(self.names)) < len(self.names):
            raise ValueError(f"A term needs one or more different features, but got {self.features!r}.")
        for bins in map(self.bins_of, self.names):
            if not isinstance(bins, int | np.integer | None) and np.ndim(bins) != 1:
                raise ValueError(f"bins must be a whole number or a list in {self!r}.")
        for count in self._counts:
            if count < 1:
                raise ValueError(f"bins must be at least 1 in {self!r}.")
            limits.require_at_most(count, limits.MAX_BINS, f"The bin count of {self.features!r}", "Use fewer.")

    @property
    def _counts(self) -> list[int]:
        return [int(bins) for bins in map(self.bins_of, self.names) if isinstance(bins, int | np.integer)]

    def bins_of(self, name: Hashable) -> Any:
        return self.bins.get(name) if isinstance(self.bins, Mapping) else self.bins

    def learn_bins(self, name: Hashable, sketch: Sketch, max_bins: int, special: Sequence[Any]) -> Bins:
        bins = self.bins_of(name)
        listed = bins is not None and not isinstance(bins, int | np.integer)
        if isinstance(sketch, LevelSketch):
            return CategoryBins.learn(name, sketch, bins if listed else None, special)
        return NumericBins.learn(
            name, sketch, max_bins if bins is None else bins, self.binning == "equidistant", special
        )


def as_term(term: Any) -> Term:
    return term if isinstance(term, Term) else Term(term)


def is_wildcard(term: Term) -> bool:
    return term.names == ("*",)


def expand(terms: Sequence[Term], features: Sequence[Hashable]) -> list[Term]:
    """The terms, with "*" replaced by each feature that has no term of its own."""
    named = {term.names for term in terms}
    expanded: list[Term] = []
    for term in terms:
        term.check()
        if is_wildcard(term):
            expanded += [replace(term, features=(name,)) for name in features if (name,) not in named]
        else:
            expanded.append(term)
    seen: set[frozenset[Hashable]] = set()
    for term in expanded:
        if frozenset(term.names) in seen:
            raise ValueError(f"terms lists {term.features!r} twice. Merge the two into one Term.")
        seen.add(frozenset(term.names))
    return expanded
