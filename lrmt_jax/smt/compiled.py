"""How inner loops are compiled, and spread over the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from lrmt_jax.machine import CORES, njit

# Without Numba's runtime a kernel can't allocate, but threads don't fight over the reference counts of shared arrays,
# and it compiles faster.
kernel = njit(_nrt=False)
# Arguments of one integer type, or Numba would compile a kernel again for each narrower type and each constant.
wide: Any = np.int64


def on_all_cores[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(function, items))
