"""From the user's terms to terms in training: their bins, cells, smoothed axes and bases."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import limits
from ..basis import Column
from ..data.bins import Bins, CategoryBins, NumericBins
from ..engine import passes
from ..engine.cells import Cells
from ..engine.design import Design
from ..engine.rows import Rows
from ..priors import Prior
from ..smoothers import GroupBy, Monotonic, Neighbours, Smoother, Spline
from ..training import Training, clock_of
from .shapes import Axis, Known
from .solver import TermFit
from .terms import Term

_INTERACTION_BINS = {2: 24, 3: 12}
_MANY_GROUPS = 100


def special_values(terms: Sequence[Term]) -> dict[Hashable, list[Any]]:
    """A special code that one term names is special for that feature in every term."""
    special: dict[Hashable, dict[Any, None]] = {}
    for term in terms:
        for name in term.names:
            special.setdefault(name, {}).update(dict.fromkeys(term.special))
    return {name: list(codes) for name, codes in special.items()}


class Builder:
    """Makes `TermFit`s. `basis` is None where backtests are to choose it."""

    def __init__(
        self, training: Training, terms: Sequence[Term], basis: Sequence[Any] | None, prior: Any, max_bins: int
    ) -> None:
        self.training, self.basis, self.prior, self.max_bins = training, basis, prior, max_bins
        self.special = special_values(terms)
        own = {term.names[0]: term for term in terms if len(term.names) == 1}
        self.bins = {name: self._learn_bins(own.get(name, Term(name)), name) for name in training.schema.features}
        self.neutral = {name for name, term in own.items() if term.missing == "neutral"}
        self.directions: Mapping[Hashable, int] = {}
        self.carried: set[str] = set()
        self._designs: dict[int, Design] = {}

    def _learn_bins(self, term: Term, name: Hashable) -> Bins:
        return term.learn_bins(name, self.training.survey.features[name], self.max_bins, self.special.get(name, ()))

    def intercept(self) -> TermFit:
        """It carries what all bins share, so that each term's weights shrink towards that and not towards zero."""
        # A signed slope stays in the terms, each of which keeps the sign: then so does their sum.
        shared = [part for part in self.basis or () if not (isinstance(part, Column) and part.sign)]
        design = self.training.design(shared)
        self.carried = set(design.blocks)
        return TermFit(Cells(), design, None, automatic=self.basis is None)

    def term(self, term: Term) -> TermFit:
        prior = self.prior if isinstance(term.prior, str) and term.prior == "inherit" else term.prior
        if isinstance(prior, Prior):
            prior.check(self.training.loss.link)
        elif prior not in ("auto", None):
            raise ValueError(f"prior must be 'auto', None or a prior such as Gamma(2, 2), not {prior!r}.")
        basis = (self.basis or ()) if term.basis is None else term.basis
        if id(basis) not in self._designs:
            self._designs[id(basis)] = self.training.design(basis)
        design = self._designs[id(basis)]
        bins = [self._bins(term, name) for name in term.names]
        neutral = term.missing == "neutral" or not self.neutral.isdisjoint(term.names)
        axes = {
            position: Axis(bins[position], smoother, neutral, direction)
            for position, (smoother, direction) in self._smoothers(term, bins).items()
        }
        if design.data and any(axis.direction != 0 for axis in axes.values()):
            raise ValueError(f"{term.features!r} cannot be monotonic and have a Column in its basis. Drop one of them.")
        automatic = self.basis is None and term.basis is None
        return TermFit(Cells(tuple(bins), tuple(axes)), design, prior, [*axes.values()], neutral, term.first, automatic)

    def _bins(self, term: Term, name: Hashable) -> Bins:
        bins = self.bins[name]
        if len(term.names) == 1:
            return bins
        if term.bins_of(name) is not None:
            return self._learn_bins(term, name)
        most = _INTERACTION_BINS.get(len(term.names), 6)
        if term.binning == "equidistant":
            return self._learn_bins(replace(term, bins=most), name)
        if isinstance(bins, CategoryBins) or bins.n_regular <= _INTERACTION_BINS[2]:
            return bins
        return bins.coarsened(most) if isinstance(bins, NumericBins) else bins

    def _smoothers(self, term: Term, bins: Sequence[Bins]) -> dict[int, tuple[Smoother, int | None]]:
        """The smoother and direction for each smoothed axis, by position."""
        smoother = term.smoother
        ordered = [i for i, one in enumerate(bins) if _has_order(one)]
        bound = [i for i, one in enumerate(bins) if one.name in self.directions]
        inner = smoother.smoother if isinstance(smoother, GroupBy) else smoother
        if isinstance(smoother, GroupBy) and smoother.along is not None:
            if smoother.along not in term.names:
                raise ValueError(f"GroupBy is along {smoother.along!r}, which is not in the term {term.features!r}.")
            chosen = [term.names.index(smoother.along)]
        elif isinstance(smoother, GroupBy | Monotonic):
            chosen = ordered[-1:]
        elif isinstance(smoother, Smoother):
            chosen = ordered
        else:
            natural = [i for i in ordered if isinstance(bins[i], NumericBins) or getattr(bins[i], "ordered", False)]
            chosen = [i for i in natural if bins[i].n_regular > 2 and smoother == "auto" and not bound]
        if isinstance(smoother, Smoother) and not (chosen and set(chosen) <= set(ordered)):
            raise ValueError(
                f"{smoother!r} needs a numeric or ordered feature, which {term.features!r} lacks. Give the order of "
                "its categories in bins=, or use smoother=None."
            )
        groups = np.prod([float(one.n_regular) for i, one in enumerate(bins) if i not in chosen + bound])
        result: dict[int, tuple[Smoother, int | None]] = {}
        for i in sorted({*chosen, *bound}):
            direction = inner.direction if isinstance(inner, Monotonic) and i in chosen else 0
            if direction not in (0, 1, -1, None):
                raise ValueError(f"Monotonic's direction must be 1, -1 or None, not {direction!r}.")
            if i in bound and direction and direction != self.directions[bins[i].name]:
                raise ValueError(f"monotonic= and the smoother of {term.features!r} ask for opposite directions.")
            default = Spline if isinstance(bins[i], NumericBins) and smoother is not None else Neighbours
            own = inner if isinstance(inner, Smoother) and i in chosen else default(*[8] * int(groups > _MANY_GROUPS))
            result[i] = own, self.directions.get(bins[i].name, direction)
        return result

    def recode(self, rows: Rows, cells: Sequence[Cells]) -> None:
        """Give the rows the codes of these cells' coarsened bins."""
        recodings = [
            (bins.key, fine.key, fine.codes_in(bins))
            for one in cells
            for bins in one.bins
            if isinstance(fine := self.bins[bins.name], NumericBins) and isinstance(bins, NumericBins)
            if self.is_derived(bins)
        ]
        rows.run(passes.recode, recodings)

    def start(self, rows: Rows, terms: Sequence[TermFit], known: Known | None = None) -> None:
        """Give the rows these terms' cells, and the terms their shapes and priors."""
        self.recode(rows, [term.cells for term in terms])
        for term in terms:
            term.cells = term.cells.discover(rows)
            size = term.cells.size * term.design.size**2
            remedy = "Use fewer bins or basis functions."
            limits.require_at_most(size, limits.MAX_SUMS, f"The number of sums for {term.cells.name!r}", remedy)
        for term, totals in zip(terms, cell_totals(rows, terms), strict=True):
            clock = clock_of(term.design, self.training.schema.time)
            term.start(totals, self.training.loss.link, self.carried, clock, known)

    def is_derived(self, bins: Bins) -> bool:
        """Whether these bins merge the feature's own, so that their codes need no second look at the column."""
        fine = self.bins[bins.name]
        if not isinstance(bins, NumericBins) or not isinstance(fine, NumericBins) or bins.key == fine.key:
            return False
        return bool(np.isin(bins.edges, fine.edges).all())


def cell_totals(rows: Rows, terms: Sequence[TermFit]) -> list[np.ndarray]:
    return rows.sum(passes.cell_totals, [(term.cells.key, term.cells.size) for term in terms])


def _has_order(bins: Bins) -> bool:
    return not isinstance(bins, CategoryBins) or bins.ordered or bins.levels.dtype != object
