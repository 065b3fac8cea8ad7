"""Which column does what, and which ones are of no use as features."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..data.columns import kind_of
from ..data.convert import Values, as_values
from ..data.table import require_column

_FEWEST_IDS = 100
_NOT_LISTED = "it is not among the listed features"


@dataclass(frozen=True)
class Roles:
    """The names of the columns with a role. `features` is None until they are chosen."""

    target: Hashable
    time: Hashable = None
    exposure: Hashable = None
    prior_prediction: Hashable = None
    sample_weight: Hashable = None
    features: tuple[Hashable, ...] | None = None
    categorical: tuple[Hashable, ...] = ()

    @property
    def special(self) -> dict[Hashable, str]:
        """The role of each column that has one besides being a feature."""
        names = {
            "weight": self.sample_weight,
            "prior prediction": self.prior_prediction,
            "exposure": self.exposure,
            "time": self.time,
            "target": self.target,
        }
        return {name: role for role, name in names.items() if name is not None}

    @property
    def named(self) -> list[Hashable]:
        """Every column that is named here."""
        return list(dict.fromkeys([*self.special, *(self.features or ()), *self.categorical]))

    def inputs(self, timed: bool = True) -> list[Hashable]:
        """The columns of X for a model that follows time, or for a static one."""
        names = [*(self.features or ()), self.time if timed else None, self.exposure, self.prior_prediction]
        return [name for name in dict.fromkeys(names) if name is not None]

    def check(self, available: Iterable[Hashable]) -> None:
        for name in self.named:
            require_column(name, available)
        if self.target in (*self.inputs(), self.sample_weight):
            raise ValueError(f"Column {self.target!r} is the target, so it cannot have another role or be a feature.")


def choose_features(past: pd.DataFrame, roles: Roles) -> tuple[Roles, pd.DataFrame]:
    """The roles with their features settled, and an account of every column. Looks at training rows only."""
    account = {name: _account(name, as_values(past[name]), roles) for name in past.columns}
    columns = pd.DataFrame(account.values(), pd.Index(account, name="column"), ["role", "kind", "reason"])
    columns["missing"] = past.isna().mean().to_numpy()
    features = tuple(name for name, (_, kind, _) in account.items() if kind)
    if not features:
        problem = " ".join(["No column can serve as a feature.", *left_out(columns)])
        raise ValueError(f"{problem} Add one, or list one in `features`.")
    categorical = tuple(name for name in features if account[name][1] == "category")
    return replace(roles, features=features, categorical=categorical), columns


def left_out(columns: pd.DataFrame) -> list[str]:
    """A sentence on each column that was left out without the user having asked for it."""
    return [f"Left out {name!r}: {why}." for name, why in columns["reason"].items() if why not in ("", _NOT_LISTED)]


def _account(name: Hashable, values: Values, roles: Roles) -> tuple[str, str, str]:
    """A column's role, its kind as a feature, and the reason to leave it out."""
    listed = roles.features is not None and name in roles.features
    if not listed and name in roles.special:
        return roles.special[name], "", ""
    if not listed and roles.features is not None:
        return "left out", "", _NOT_LISTED
    if name in roles.categorical:
        return roles.special.get(name, "feature"), "category", ""
    try:
        kind = kind_of(values, name)
    except TypeError:
        if listed:
            raise
        return "left out", "", "it holds lists or other objects"
    if not listed and (reason := _why_useless(values, kind)):
        return "left out", "", reason
    return roles.special.get(name, "feature"), "category" if kind == "empty" else kind, ""


def _why_useless(values: Values, kind: str) -> str:
    if values.dtype.kind == "f" and pd.Series(values[:_FEWEST_IDS]).nunique() > 1:
        return ""  # none of the reasons below fits floats that vary, and counting them is slow
    counts = pd.Series(values).value_counts(sort=False)
    n_present, n_distinct = counts.sum(), np.count_nonzero(counts)
    if n_present == 0:
        return "it has no values in the training rows"
    if n_distinct == 1 and n_present == len(values):
        return "it has a single value in the training rows"
    if kind == "date":
        return "it holds dates, which the future does not repeat; derive a duration or a weekday from it"
    if n_distinct < _FEWEST_IDS:
        return ""
    if kind == "category" and np.count_nonzero(counts == 1) > 0.8 * n_present:
        return f"it looks like an id or free text, with {n_distinct:,} distinct values in {n_present:,} rows"
    is_counter = n_distinct == len(values) and values.dtype.kind in "iu"
    if is_counter and float(values.max()) - float(values.min()) < 4 * n_distinct:
        return "it looks like a row number"
    return ""
