"""A tree of whitelisted objects as a flat list of JSON entries, and back.

An entry is an instance or an array. It refers to earlier entries by position, so what several parts of a model
share is stored once, and no file can describe a cycle.
"""

from dataclasses import fields
from math import isfinite
from typing import Any

import numpy as np
from pandas.api.types import infer_dtype

from .. import limits
from ..base import Estimator
from . import arrays
from .checks import check
from .values import SPELLINGS
from .whitelist import CLASSES, class_of, tag_of

Entry = dict[str, Any]


class UnknownPart(ValueError):
    """The file names a class or a field that this version of the library lacks."""


def to_entries(estimator: Estimator) -> list[Entry]:
    """The estimator is the last entry."""
    encoder = _Encoder()
    encoder.value(estimator, "")
    return encoder.entries


class _Encoder:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._stored: dict[int, tuple[int, Any]] = {}  # holds each object too, so that its id stays its own

    def value(self, value: Any, where: str) -> Any:
        if isinstance(value, np.float64 | np.int64 | np.bool_ | np.str_):
            value = value.item()
        if value is None or isinstance(value, str | int) or (isinstance(value, float) and isfinite(value)):
            return value
        if isinstance(value, list):
            return [self.value(item, f"{where}[{position}]") for position, item in enumerate(value)]
        if isinstance(value, np.ndarray) or tag_of(type(value)):
            if id(value) not in self._stored:
                entry = self._array(value, where) if isinstance(value, np.ndarray) else self._instance(value, where)
                self._stored[id(value)] = len(self.entries), value
                self.entries.append(entry)
            return {"ref": self._stored[id(value)][0]}
        for tag, spelling in SPELLINGS.items():
            if isinstance(value, spelling.kind) and not hasattr(value, "_fields"):
                return {tag: self.value(spelling.parts(value), where)}
        raise _refusal(value, where)

    def _array(self, array: np.ndarray, where: str) -> Entry:
        if arrays.can_pack(array):
            return {"type": "array", **arrays.pack(array)}
        items = array.ravel().tolist()
        if infer_dtype(items, skipna=False) != "string":
            items = self.value(items, where)
        return {"type": "object_array", "shape": list(array.shape), "items": items}

    def _instance(self, instance: Any, where: str) -> Entry:
        names = _field_names(type(instance)) + ["model_"] * isinstance(instance, Estimator)
        stored = {name: self.value(getattr(instance, name), f"{where}.{name}".lstrip(".")) for name in names}
        check(instance)  # a file that `load` would refuse must not replace a good one
        return {"type": tag_of(type(instance)), "fields": stored}


def _field_names(cls: Any) -> list[str]:
    return list(cls._fields) if issubclass(cls, tuple) else [field.name for field in fields(cls)]


def _refusal(value: Any, where: str) -> ValueError:
    name = getattr(value, "__name__", type(value).__name__)
    kind = "function" if callable(value) and hasattr(value, "__name__") else "class"
    remedy = "Use a built-in part in its place, or store the model with pickle."
    if where.startswith(("callbacks", "learning_rate")):
        setting = "callbacks=None" if where.startswith("callbacks") else "learning_rate=1.0"
        remedy = f"Predictions do not need it: call set_params({setting}) and save again."
    return ValueError(
        f"Cannot save {where or 'this estimator'}: a model file holds only data and the library's own parts, not "
        f"the {kind} {name}. {remedy}"
    )


def require_storable_size(entries: list[Entry]) -> None:
    size = sum(arrays.unpacked_size(entry) for entry in entries if entry["type"] == "array")
    limits.require_at_most(size, limits.MAX_FILE_BYTES, "The size of the model's arrays in bytes", "Use fewer cells.")


def from_entries(entries: list[Entry]) -> Estimator:
    require_storable_size(entries)
    built: list[Any] = []
    for entry in entries:
        built.append(_build(entry, built))
    if not isinstance(built[-1], Estimator):
        raise ValueError("its last entry is not an estimator")
    return built[-1]


def _build(entry: Entry, built: list[Any]) -> Any:
    tag = entry["type"]
    if tag == "array":
        return arrays.unpack(entry)
    if tag == "object_array":
        items = entry["items"]
        items = items if infer_dtype(items, skipna=False) == "string" else _value(items, built)
        return np.fromiter(items, object, len(items)).reshape(entry["shape"])
    if tag not in CLASSES:
        raise UnknownPart(f"the part {tag!r}")
    cls = class_of(tag)
    values = {name: _value(value, built) for name, value in entry["fields"].items()}
    fitted = {"model_": values.pop("model_")} if issubclass(cls, Estimator) else {}
    for name in sorted(values.keys() - _field_names(cls)):
        raise UnknownPart(f"the field {name!r} of {tag}")
    instance = cls(**values)
    for name, value in fitted.items():
        setattr(instance, name, value)
    check(instance)
    return instance


def _value(value: Any, built: list[Any]) -> Any:
    if isinstance(value, list):
        return [_value(item, built) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, parts),) = value.items()
    if tag == "ref":
        return built[parts]
    if tag not in SPELLINGS:
        raise UnknownPart(f"a value of the kind {tag!r}")
    return SPELLINGS[tag].build(*_value(parts, built))
