"""A table checked and put in order of time, and the account of how its splits use it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.convert import as_values
from ..data.table import Table, as_pandas
from ..data.target import finite_numbers
from ..data.time import TimeKind, as_dates, read_times, require_present
from .roles import Roles
from .splits import Split, number_periods
from .task import require_target_present


@dataclass
class History:
    """The rows of non-zero weight, sorted by time."""

    rows: pd.DataFrame
    times: np.ndarray
    kind: TimeKind
    weight: np.ndarray
    n_weightless: int

    @classmethod
    def read(cls, frame: Any, roles: Roles) -> History:
        rows = as_pandas(frame)
        roles.check(Table(rows).names)
        weight = read_weights(rows, roles)
        kept = np.flatnonzero(weight)
        times, kind = read_times(as_values(rows[roles.time].iloc[kept]), roles.time)
        require_present(times, roles.time)
        order = np.argsort(times, kind="stable")
        history = cls(rows.iloc[kept[order]], times[order], kind, weight[kept[order]], len(rows) - len(kept))
        require_target_present(history.rows[roles.target])
        return history

    def periods(self, splits: list[Split], y: np.ndarray, n_periods: int) -> pd.DataFrame:
        """The futures in about `n_periods` runs altogether, none of which spans two splits."""
        parts = []
        for number, split in enumerate(splits):
            times, weight = self.times[split.future], self.weight[split.future]
            period = number_periods(times, weight, max(round(n_periods / len(splits)), 1))
            starts = np.flatnonzero(np.diff(period, prepend=-1))
            rows, totals = np.bincount(period), np.bincount(period, weight)
            part = {
                "start": as_dates(times[starts], self.kind),
                "end": as_dates(times[starts + rows - 1], self.kind),
                "split": number,
                "rows": rows,
                "weight": totals,
                "observed": np.bincount(period, weight * y[split.future]) / totals,
            }
            parts.append(pd.DataFrame(part))
        return pd.concat(parts, ignore_index=True).rename_axis("period")

    def splits(self, splits: list[Split]) -> pd.DataFrame:
        past_stop, start, stop = np.transpose([(one.past.stop, one.future.start, one.future.stop) for one in splits])
        table = {
            "origin": as_dates(np.array([split.origin for split in splits]), self.kind),
            "past_start": as_dates(np.full(len(splits), self.times[0]), self.kind),
            "past_end": as_dates(self.times[past_stop - 1], self.kind),
            "past_rows": past_stop,
            "gap_rows": start - past_stop,
            "future_end": as_dates(self.times[stop - 1], self.kind),
            "future_rows": stop - start,
        }
        return pd.DataFrame(table).rename_axis("split")

    def uses(self, splits: list[Split]) -> pd.DataFrame:
        """What became of each row of the input, counted once."""
        scored, trained = np.zeros((2, len(self.rows)), dtype=bool)
        trained[splits[-1].past] = True
        for split in splits:
            scored[split.future] = True
        unused, last = ~(scored | trained), splits[-1].future.stop
        uses = {
            "for training": ((trained & ~scored).sum(), "they lie before a split"),
            "scored": (scored.sum(), "they lie after a split" + "; later splits train on them" * (len(splits) > 1)),
            "in the gap": (unused[:last].sum(), "their labels would not have been known at the split"),
            "beyond the horizon": (unused[last:].sum(), "they lie further ahead than the horizon"),
            "of zero weight": (self.n_weightless, "a weight of zero drops a row"),
        }
        table = pd.DataFrame(uses.values(), pd.Index(uses, name="use"), ["rows", "reason"])
        return table[table["rows"] > 0]


def read_weights(rows: pd.DataFrame, roles: Roles) -> np.ndarray:
    """Each row's weight, some of them positive and none negative."""
    if rows.empty:
        raise ValueError("The table has no rows.")
    if roles.sample_weight is None:
        return np.ones(len(rows))
    weight = finite_numbers(as_values(rows[roles.sample_weight]), roles.sample_weight)
    if weight.min() < 0 or weight.max() == 0:
        raise ValueError(
            f"The weights in column {roles.sample_weight!r} run from {weight.min():g} to {weight.max():g}, but here "
            "none may be negative and some must be positive. Correct or drop those rows."
        )
    return weight
