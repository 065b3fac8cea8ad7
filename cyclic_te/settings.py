"""Reading, checking and changing an estimator's parameters."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

parameters = dataclass(kw_only=True, eq=False, repr=False)


def as_list(names: Any) -> list[Any]:
    """A parameter that lists columns, where one name may stand alone."""
    if names is None:
        return []
    if isinstance(names, str) or not hasattr(names, "__iter__"):
        return [names]
    return names.tolist() if hasattr(names, "tolist") else list(names)


def require_number(name: str, value: Any, low: float, high: float = np.inf, whole: bool = False) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value < np.inf):
        kind = "a whole number" if whole else "a finite number"
        bounds = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be {kind} {bounds}, not {value!r}.")


def require_names(parameter: str, names: Sequence[Any]) -> None:
    for name in names:
        if isinstance(name, bool | np.bool_):  # it would pass for the position 0 or 1
            raise ValueError(f"{parameter} takes column names or positions, not True or False. List the columns.")
        if not isinstance(name, Hashable):
            raise ValueError(
                f"{parameter} takes the name of a column of X, not a {type(name).__name__}. Put the values in X, and "
                "give that column's name (its position, for an array)."
            )


class Configurable(BaseEstimator):
    """An estimator whose dataclass parts have nested parameters, as sub-estimators do."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters and, with `deep`, the settings of their parts, such as `basis__0__order`."""
        params = super().get_params(deep)
        if deep:
            params |= {key: inner for name, value in params.items() for key, inner in _nested_settings(name, value)}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, or settings of their parts. A part is replaced by a changed copy."""
        super().set_params(**{name: value for name, value in params.items() if "__" not in name})
        for name in sorted((name for name in params if "__" in name), key=len):
            root, *path = name.split("__")
            if name not in self.get_params():
                known = [key for key in self.get_params() if key.startswith(f"{root}__")]
                raise ValueError(f"Invalid parameter {name!r} for {type(self).__name__}. Under {root!r} are {known}.")
            if hasattr(getattr(self, root), "set_params"):
                super().set_params(**{name: params[name]})
            else:
                setattr(self, root, _with_setting(getattr(self, root), path, params[name]))
        return self


def _members(value: Any) -> dict[str, Any]:
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    if isinstance(value, list | tuple):
        return {str(position): item for position, item in enumerate(value) if is_dataclass(item)}
    return {}


def _nested_settings(prefix: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The settings inside a part or a list of parts, by names such as `basis__0__order`."""
    for name, member in _members(value).items():
        yield f"{prefix}__{name}", member
        yield from _nested_settings(f"{prefix}__{name}", member)


def _with_setting(value: Any, path: Sequence[str], setting: Any) -> Any:
    """A copy of a part, or of a list of parts, with one setting changed. A fitted model may share the original."""
    if not path:
        return setting
    changed = _with_setting(_members(value)[path[0]], path[1:], setting)
    if isinstance(value, list | tuple):
        return type(value)(changed if str(position) == path[0] else item for position, item in enumerate(value))
    return replace(value, **{path[0]: changed})
