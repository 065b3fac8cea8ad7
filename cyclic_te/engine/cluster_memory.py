"""Getting on with the allocators of a Dask worker. Dask judges a worker by its resident size, not by what it uses."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_DEFAULT_MMAP_THRESHOLD = 128 << 10


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Let a pass over one block reuse the memory of the pass before.

    Dask starts workers with MALLOC_TRIM_THRESHOLD_ set, which also stops glibc from adapting its threshold for mmap
    (see mallopt(3)). Every temporary array is then mapped anew, and faulted in page by page.
    """
    libc, trim = _glibc(), os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if libc is None or not trim.isdigit() or "MALLOC_MMAP_THRESHOLD_" in os.environ:
        yield
        return
    libc.mallopt(_M_MMAP_THRESHOLD, 16 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_THRESHOLD, _DEFAULT_MMAP_THRESHOLD)
        libc.mallopt(_M_TRIM_THRESHOLD, int(trim))


def return_freed_memory() -> None:
    pa.default_memory_pool().release_unused()
    if libc := _glibc():
        libc.malloc_trim(0)
