"""What drifts in a table: lift by bin and period, population stability, and a ranking of the terms."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from ..base import as_list, require_number
from ..cyclic.terms import Term, as_term
from ..data.bins import Bins, NumericBins
from ..data.columns import as_values
from ..data.survey import finite_numbers
from ..data.table import Table, as_pandas, require_column
from ..data.time import TimeAxis, as_dates
from ..threads import serial_blas
from . import drift_evidence
from .contenders import own_estimator
from .drift_tables import Outcomes, cross_sums, lift_table, stability_index
from .history import History
from .roles import Roles, choose_features
from .splits import number_periods
from .task import Task, choose_task

_SLICES = 48
_FEWEST_WHOLE_DAYS = 12
_INTERACTION_BINS = 4


@dataclass(frozen=True, eq=False, repr=False)
class DriftAnalysis:
    """The result of `measure_drift`.

    Attributes
    ----------
    ranking : DataFrame
        A row per term, indexed by name: those that drift first, the largest at the top. ``size`` is the root mean
        square of its bins' departures from a static factor, on the link scale. ``p_value`` tests it alone, and
        ``q_value`` is the false-discovery rate at which it is first listed; both are NaN if time leaves nothing to
        compare. ``drifts`` says whether ``q_value`` is within `false_discovery_rate`.
    lift : DataFrame
        A row per ``feature``, ``bin`` and ``period``: its ``rows``, the target's ``mean`` (per unit of any exposure),
        and ``lift``, that mean over the period's, with a 95% interval from ``low`` to ``high``. For an additive
        target, lift is the difference of the two means.
    stability : DataFrame
        The population stability index of each feature (rows, least stable first) in each period (columns).
    periods : DataFrame
        A row per period: its ``start``, ``end`` and ``rows``, and the target's ``mean``.
    numeric : tuple
        The features whose bins are ranges of a number, in order.
    task : Task
    false_discovery_rate : float
    """

    ranking: pd.DataFrame
    lift: pd.DataFrame
    stability: pd.DataFrame
    periods: pd.DataFrame
    numeric: tuple[Hashable, ...]
    task: Task
    false_discovery_rate: float

    @property
    def headline(self) -> str:
        """Which terms drift, in a sentence."""
        names, total = [str(name) for name in self.ranking.index[self.ranking["drifts"]]], len(self.ranking)
        if self.ranking["p_value"].isna().all():
            return "Drift cannot be tested: too few distinct times have bins to compare."
        if not names:
            return "No term shows clear drift."
        listed = (
            ", ".join(names[:3]) if len(names) > 3 else " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        )
        count = f"{len(names)} of {total} term{'s' * (total > 1)} drift{'s' * (len(names) == 1)}"
        return f"{count}{', most of all' if len(names) > 3 else ':'} {listed}."

    def __repr__(self) -> str:
        return f"{self.headline}\n\n{self.ranking.rename_axis(None).to_string(float_format='{:.3g}'.format)}"


def measure_drift(
    frame: Any,
    target: Hashable,
    time: Hashable,
    *,
    features: Sequence[Hashable] | None = None,
    categorical: Sequence[Hashable] | None = None,
    interactions: Sequence[tuple[Hashable, ...]] = (),
    exposure: Hashable = None,
    prior_prediction: Hashable = None,
    sample_weight: Any = None,
    loss: Any = "auto",
    link: str = "auto",
    quantile: float | None = None,
    baseline: Any = None,
    n_periods: int = 12,
    n_bins: int = 8,
    false_discovery_rate: float = 0.05,
) -> DriftAnalysis:
    """Find which features change their effect on the target over time, and which change their distribution.

    A term drifts if its bins move against each other while the other terms are held fixed. A change in the level
    common to all rows does not count, nor does a shock that passes.

    Parameters
    ----------
    frame, target, time, features, categorical, exposure, prior_prediction, sample_weight, loss, link, quantile
        As for `compare`.
    interactions : list of tuples of features
        More terms to allow for, and to test.
    baseline : time, optional
        Population stability is measured against the rows before this time; by default, against the first period.
    n_periods : int, default 12
        Lift and stability are given for at most this many periods of about equal weight. The tests do not use them.
    n_bins : int, default 8
        The most bins for a numeric feature.
    false_discovery_rate : float, default 0.05
        The expected share of false alarms among the terms that are said to drift (Benjamini and Hochberg).

    Returns
    -------
    DriftAnalysis
    """
    if time is None:
        raise ValueError("Drift is change over time. Name the time column with time=.")
    if np.ndim(sample_weight):
        frame, sample_weight = as_pandas(frame).assign(sample_weight=np.asarray(sample_weight)), "sample_weight"
    listed = None if features is None else tuple(as_list(features))
    roles = Roles(target, time, exposure, prior_prediction, sample_weight, listed, tuple(as_list(categorical)))
    history = History.read(frame, roles)
    task = choose_task(history.rows[target], loss, link, quantile, exposure is not None)
    roles = choose_features(history.rows, roles)[0]
    return analyse(history, roles, task, interactions, baseline, n_periods, n_bins, false_discovery_rate)


def analyse(history: History, roles: Roles, task: Task, interactions: Sequence[Any] = (), baseline: Any = None,
            n_periods: int = 12, n_bins: int = 8, false_discovery_rate: float = 0.05) -> DriftAnalysis:  # fmt: skip
    """`measure_drift`, once the task and the features are settled."""
    require_number("n_periods", n_periods, 2, whole=True)
    require_number("n_bins", n_bins, 2, whole=True)
    require_number("false_discovery_rate", false_discovery_rate, 0, 1)
    times, y, features = history.times, task.numbers(history.rows[roles.target]), roles.features or ()
    if times[0] == times[-1]:
        raise ValueError(f"All rows have the same time in column {roles.time!r}, so nothing can drift.")
    pairs = [as_term(term).names for term in interactions]
    for name in (name for names in pairs for name in names):
        require_column(name, features, "feature")
    weight = history.weight / min(history.weight.mean(), 1.0)
    slices = _slices(history)
    bins, gradient, curvature = _static_residuals(history, roles, task, pairs, slices, y)

    table = Table(history.rows)
    binned = {name: _binned(bins[name], table, n_bins) for name in features}
    cells: dict[Hashable, list[np.ndarray]] = {name: [codes] for name, (_, codes) in binned.items()}
    for names in pairs:
        cells[" × ".join(map(str, names))] = [_binned(bins[name], table, _INTERACTION_BINS)[1] for name in names]
    with serial_blas():
        ranking = _ranking(cells, slices, weight * gradient, weight * curvature, false_discovery_rate)

    exposure = np.ones(len(y))
    if roles.exposure is not None:
        exposure = finite_numbers(as_values(history.rows[roles.exposure]), roles.exposure)
    outcomes = Outcomes(y, weight, exposure, number_periods(times, weight, n_periods), task.objective.link)
    is_baseline = outcomes.period == 0 if baseline is None else _before(baseline, history, roles)
    stability = pd.DataFrame(
        [stability_index(*binned[name], outcomes, is_baseline) for name in features],
        pd.Index(features, name="feature", dtype=object, tupleize_cols=False),
    ).rename_axis(columns="period")
    stability = stability.iloc[np.argsort(-stability.max(axis=1).to_numpy(), kind="stable")]
    lift = pd.concat([lift_table(*binned[name], outcomes) for name in features], ignore_index=True)
    numeric = tuple(name for name in features if isinstance(bins[name], NumericBins))
    return DriftAnalysis(ranking, lift, stability, _periods(history, outcomes), numeric, task, false_discovery_rate)


def _slices(history: History) -> np.ndarray:
    """Runs of time, which the tests take to be independent. Timestamps of one day stay together if they can."""
    days = np.floor(history.times)
    by_day = history.kind != "number" and np.count_nonzero(np.diff(days)) + 1 >= _FEWEST_WHOLE_DAYS
    return number_periods(days if by_day else history.times, history.weight, _SLICES)


def _static_residuals(history: History, roles: Roles, task: Task, pairs: Sequence[tuple], slices: np.ndarray,
                      y: np.ndarray) -> tuple[dict[Hashable, Bins], np.ndarray, np.ndarray]:  # fmt: skip
    """The bins, and each row's derivatives, under static factors and a free level for each slice."""
    features, clock = roles.features or (), "slice"
    while clock in history.rows:
        clock += "_"
    X = history.rows[roles.inputs(timed=False)].assign(**{clock: slices})
    roles = replace(roles, features=(*features, clock), categorical=(*roles.categorical, clock))
    terms = [Term(clock, first=True), *(Term((name,)) for name in features), *pairs]
    estimator = own_estimator("Cyclic", task, roles, False, terms=terms, interactions=0)
    if not task.is_binary:
        estimator.set_params(dispersion="constant")
    model = estimator.fit(X, y, None if roles.sample_weight is None else history.weight).model_
    _, gradient, curvature = model.loss.evaluate(y, estimator._over_rows(X, model.score))
    bins = {factor.cells.name: factor.cells.bins[0] for factor in model.factors if len(factor.cells.bins) == 1}
    return bins, gradient, curvature


def _binned(bins: Bins, table: Table, n_bins: int) -> tuple[Bins, np.ndarray]:
    coarse = bins.coarsened(n_bins) if isinstance(bins, NumericBins) else bins
    return coarse, coarse.encode(table)


def _combined(columns: Sequence[np.ndarray]) -> np.ndarray:
    cells = np.zeros(len(columns[0]), np.int64)
    for codes in columns:
        cells = pd.factorize(cells * (int(codes.max()) + 1) + codes)[0]
    return cells


def _ranking(
    cells: Mapping[Hashable, list[np.ndarray]],
    slices: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    rate: float,
) -> pd.DataFrame:
    found = []
    for columns in cells.values():
        codes = _combined(columns)
        g, h = (cross_sums(codes, int(codes.max()) + 1, slices, values) for values in (gradient, curvature))
        residual = drift_evidence.without_levels(g, h)
        if len(columns) > 1:
            examples = np.empty(len(g), np.intp)
            examples[codes] = np.arange(len(codes))
            residual = drift_evidence.without_parents(residual, h, [column[examples] for column in columns])
        found.append((drift_evidence.drift_size(residual, h), drift_evidence.p_value(residual, h)))
    ranking = pd.DataFrame(found, pd.Index(cells, name="term", dtype=object), ["size", "p_value"])
    tested = ranking["p_value"].notna()
    ranking["q_value"] = np.nan
    if tested.any():
        ranking.loc[tested, "q_value"] = multipletests(ranking["p_value"][tested], method="fdr_bh")[1]
    ranking["drifts"] = ranking["q_value"] <= rate
    return ranking.sort_values(["drifts", "size"], ascending=False, kind="stable")


def _before(baseline: Any, history: History, roles: Roles) -> np.ndarray:
    axis = TimeAxis(roles.time, history.kind, history.times[0], history.times[-1], 0.0)
    before = history.times < axis.encode(baseline).max()
    if not before.any():
        raise ValueError(f"No row lies before the baseline {baseline!r}. Give a later time.")
    return before


def _periods(history: History, outcomes: Outcomes) -> pd.DataFrame:
    rows = np.bincount(outcomes.period)
    last, everyone = np.cumsum(rows) - 1, np.zeros(len(outcomes.y), np.intp)
    total, exposure = (outcomes.sums(everyone, 1, values)[0] for values in (outcomes.y, outcomes.exposure))
    start, end = (as_dates(history.times[positions], history.kind) for positions in (last - rows + 1, last))
    mean = total / np.where(exposure > 0, exposure, np.nan)
    return pd.DataFrame({"start": start, "end": end, "rows": rows, "mean": mean}).rename_axis("period")
