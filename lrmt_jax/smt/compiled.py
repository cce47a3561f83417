"""How inner loops are compiled, and spread over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

# Without Numba's runtime a kernel can't allocate, but threads don't fight over the reference counts of shared arrays,
# and it compiles faster.
kernel: Any = numba.njit(cache=True, nogil=True, _nrt=False, error_model="numpy")  # type: ignore[call-overload]
# Arguments of one integer type, or Numba would compile a kernel again for each narrower type and each constant.
wide: Any = np.int64


def on_all_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(function, items))
