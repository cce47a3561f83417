"""What this machine offers: its cores, a cache, and Numba."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lrmt_jax"


def njit(**options: Any) -> Any:
    """Numba's decorator for an inner loop that runs without the GIL."""
    import numba

    return lambda function: numba.njit(cache=can_cache(function), nogil=True, error_model="numpy", **options)(function)


def can_cache(function: Callable) -> bool:
    """In a read-only install with no writable home, Numba refuses `cache=True`."""
    from numba.core.caching import FunctionCache

    try:
        return bool(FunctionCache(function))
    except RuntimeError:
        return False
