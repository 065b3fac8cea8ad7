"""Seeded synthetic tables whose patterns drift.

Each generator returns a pandas DataFrame sorted by time. Its ``true_mean`` column is the target's expectation given
the row, which no model can beat: it is there for scoring and is never a feature.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

__all__ = ["make_groups", "make_lift_drift", "make_retail"]

Seed = int | np.random.Generator | None

_CROSSING_LIFTS = ((0.5, 1.5),) * 8 + ((1.5, 0.5),) * 8
_MAX_GROUP_FEATURES = 20
_WEEKDAY_FACTORS = np.array([0.9, 0.85, 0.9, 1.0, 1.2, 1.4, 0.75])
_DAYS_PER_YEAR = 365.25


def make_groups(
    n_rows: int = 10_000,
    *,
    n_features: int = 3,
    frequency: float = 50.0,
    weights: ArrayLike | None = None,
    noise: float = 0.0,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Groups coded by binary features, each following its own mix of ``1, t, sin kt, cos kt``.

    Parameters
    ----------
    n_rows : int
        Number of rows, with times drawn evenly from 0 to 1.
    n_features : int
        Number of binary features; there are ``2 ** n_features`` groups.
    frequency : float
        ``k``. The matching basis is ``[Trend(), Fourier(2 * pi / k)]``.
    weights : array of shape (2 ** n_features, 4), optional
        Each group's weights on ``1, t, sin kt, cos kt``; drawn at random by default. A group's number is its
        features read as a binary number, ``f1`` first.
    noise : float
        Standard deviation of the normal noise added to ``y``.
    random_state : int, Generator or None

    Returns
    -------
    DataFrame with columns ``f1, f2, ..., t, y, true_mean``.
    """
    _require_counts(n_rows=n_rows, n_features=n_features)
    _require_non_negative(noise=noise)
    if n_features > _MAX_GROUP_FEATURES:
        raise ValueError(f"n_features is {n_features}, but at most {_MAX_GROUP_FEATURES} are supported.")
    rng = np.random.default_rng(random_state)
    shape = (2**n_features, 4)
    mix = rng.normal(scale=[0.2, 0.2, 0.1, 0.1], size=shape) if weights is None else np.asarray(weights, dtype=float)
    if mix.shape != shape:
        raise ValueError(f"weights has shape {mix.shape}; {n_features} features need {shape}, a row per group.")

    t = np.sort(rng.random(n_rows))
    group = rng.integers(len(mix), size=n_rows)
    level, slope, sine, cosine = mix.T
    mean = level[group] + slope[group] * t + sine[group] * np.sin(frequency * t) + cosine[group] * np.cos(frequency * t)
    features = {f"f{i}": ((group >> (n_features - i)) & 1).astype(np.int8) for i in range(1, n_features + 1)}
    return pd.DataFrame({**features, "t": t, "y": mean + noise * rng.standard_normal(n_rows), "true_mean": mean})


def make_lift_drift(
    n_rows: int = 100_000,
    *,
    base_rate: float = 0.5,
    coverage: float = 0.125,
    lifts: Sequence[tuple[float, float]] = _CROSSING_LIFTS,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Binary features whose lift on a binary target changes linearly with time.

    A feature's lift is the target's mean where the feature is on, over its overall mean. The features are independent
    given the target, so ``true_mean`` is the exact Bayes-optimal probability.

    Parameters
    ----------
    n_rows : int
        Number of rows, with times drawn evenly from 0 to 1.
    base_rate : float
        The target's mean, the same at all times.
    coverage : float
        The share of rows in which each feature is on, the same at all times.
    lifts : sequence of (float, float)
        A pair per feature: its lift at ``t = 0`` and at ``t = 1``. By default ``f1..f8`` have lift ``0.5 + t`` and
        ``f9..f16`` have ``1.5 - t``. Lifts that no table could have are refused.
    random_state : int, Generator or None

    Returns
    -------
    DataFrame with columns ``f1, f2, ..., t, y, true_mean``.
    """
    _require_counts(n_rows=n_rows)
    ends = _possible_lifts(lifts, base_rate, coverage)
    rng = np.random.default_rng(random_state)
    t = np.sort(rng.random(n_rows))
    positive = rng.random(n_rows) < base_rate
    log_odds = np.full(n_rows, logit(base_rate))
    features = {}
    for number, (first, last) in enumerate(ends, start=1):
        on_if_positive = coverage * (first + (last - first) * t)
        on_if_negative = np.clip((coverage - base_rate * on_if_positive) / (1 - base_rate), 0, 1)
        on = rng.random(n_rows) < np.where(positive, on_if_positive, on_if_negative)
        with np.errstate(divide="ignore"):  # at an extreme lift a feature settles the target: infinite log-odds
            log_odds += np.log(np.where(on, on_if_positive, 1 - on_if_positive))
            log_odds -= np.log(np.where(on, on_if_negative, 1 - on_if_negative))
        features[f"f{number}"] = on.astype(np.int8)
    return pd.DataFrame({**features, "t": t, "y": positive.astype(np.int8), "true_mean": expit(log_odds)})


def make_retail(
    n_rows: int = 50_000,
    *,
    n_items: int = 40,
    n_stores: int = 10,
    n_departments: int = 5,
    n_days: int = 1096,
    start: str = "2022-01-01",
    drift: float = 1.0,
    dispersion: float = 0.0,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Daily sales of items in stores, with prices, promotions, seasons and drift.

    The mean is a product of factors: item, store, weekday, a yearly wave per department, promotion, and the price
    relative to the item's list price raised to the item's elasticity. With time, the market grows, items and stores
    gain or lose, and promotions wear off.

    Parameters
    ----------
    n_rows : int
        Number of rows, drawn from all (day, item, store) combinations. None repeats unless there are too few.
    n_items, n_stores, n_departments : int
        Each item belongs to one department.
    n_days : int
        Length of the history.
    start : str
        Its first day.
    drift : float
        Scales every change over time but the seasons; 0 gives a table without drift.
    dispersion : float
        Sales have variance ``mean + dispersion * mean ** 2``: Poisson at 0, negative binomial above.
    random_state : int, Generator or None

    Returns
    -------
    DataFrame with columns ``date, item, store, department, price, promotion, weekday, month, sales, true_mean``.
    ``item``, ``store`` and ``department`` are categories; ``weekday`` is 0 on Mondays.
    """
    _require_counts(n_rows=n_rows, n_items=n_items, n_stores=n_stores, n_departments=n_departments, n_days=n_days)
    _require_non_negative(dispersion=dispersion)
    rng = np.random.default_rng(random_state)
    # Drawn before the rows, so that one seed gives one market at any number of rows.
    item_level, item_trend = rng.normal(1.5, 0.6, n_items), rng.normal(0, 0.2, n_items)
    store_level, store_trend = rng.normal(0, 0.3, n_stores), rng.normal(0, 0.08, n_stores)
    list_price, elasticity = rng.lognormal(1.2, 0.5, n_items), -rng.uniform(0.8, 2.2, n_items)
    season_size, season_peak = rng.uniform(0.1, 0.4, n_departments), rng.random(n_departments)

    grid = n_days * n_items * n_stores
    cell = np.sort(rng.choice(grid, n_rows, replace=n_rows > grid, shuffle=False))
    day, item, store = np.unravel_index(cell, (n_days, n_items, n_stores))
    department = item % n_departments
    calendar = pd.date_range(start, periods=n_days)
    weekday, month = calendar.day_of_week.to_numpy(np.int8)[day], calendar.month.to_numpy(np.int8)[day]
    promotion = rng.random(n_rows) < 0.15
    price = np.round(list_price[item] * rng.lognormal(0, 0.08, n_rows) * np.where(promotion, 0.85, 1), 2)

    years = drift * (day - n_days / 2) / _DAYS_PER_YEAR
    year_phase = (calendar.day_of_year.to_numpy() / _DAYS_PER_YEAR)[day]
    mean = _WEEKDAY_FACTORS[weekday] * np.exp(
        item_level[item]
        + store_level[store]
        + years * (0.08 + item_trend[item] + store_trend[store])
        + season_size[department] * np.cos(2 * np.pi * (year_phase - season_peak[department]))
        + promotion * (0.4 - 0.12 * years)
        + elasticity[item] * np.log(price / list_price[item])
    )
    rate = mean * rng.gamma(1 / dispersion, dispersion, n_rows) if dispersion else mean
    return pd.DataFrame(
        {
            "date": calendar[day],
            "item": _labelled("item", item, n_items),
            "store": _labelled("store", store, n_stores),
            "department": _labelled("department", department, min(n_departments, n_items)),
            "price": price,
            "promotion": promotion.astype(np.int8),
            "weekday": weekday,
            "month": month,
            "sales": rng.poisson(rate),
            "true_mean": mean,
        }
    )


def _labelled(kind: str, codes: NDArray[np.integer], count: int) -> pd.Categorical:
    width = len(str(count))
    return pd.Categorical.from_codes(codes, [f"{kind}_{number:0{width}d}" for number in range(1, count + 1)])


def _possible_lifts(lifts: ArrayLike, base_rate: float, coverage: float) -> NDArray[np.float64]:
    for name, share in {"base_rate": base_rate, "coverage": coverage}.items():
        if not 0 < share < 1:
            raise ValueError(f"{name} is {share}, but must lie strictly between 0 and 1.")
    ends = np.asarray(lifts, dtype=float)
    if ends.ndim != 2 or ends.shape[1] != 2:
        raise ValueError("lifts needs a pair per feature, (lift at t = 0, lift at t = 1), such as [(0.5, 1.5)].")
    # P(on and positive) = lift · coverage · base_rate has to respect the Fréchet bounds of its two margins.
    lowest = max(0.0, base_rate + coverage - 1) / (base_rate * coverage)
    highest = 1 / max(base_rate, coverage)
    impossible = ~((lowest <= ends) & (ends <= highest))
    if impossible.any():
        feature, end = np.argwhere(impossible)[0]
        raise ValueError(
            f"f{feature + 1} cannot have lift {ends[feature, end]:g} at t = {end}: with base_rate {base_rate:g} and "
            f"coverage {coverage:g}, a lift lies between {lowest:g} and {highest:g}."
        )
    return ends


def _require_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise ValueError(f"{name} is {count!r}, but must be a whole number of at least 1.")


def _require_non_negative(**values: float) -> None:
    for name, value in values.items():
        if not value >= 0:
            raise ValueError(f"{name} is {value}, but must be 0 or more.")
