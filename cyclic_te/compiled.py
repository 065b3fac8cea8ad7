"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

# Serial and without the GIL: the threads are ours. No fastmath, which would make isnan false.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and cache on disk where a folder is writable.

    A kernel calls only kernels of its own file: the cache does not notice changes in other files.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is compiled into the kernels that call it."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """pandas gives both writable and read-only arrays, and a kernel would be compiled for each."""
    view = array.view()
    view.flags.writeable = False
    return view
