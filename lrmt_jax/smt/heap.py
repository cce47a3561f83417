"""A max-heap of integers in an array that the caller owns, for kernels. Both operations return the new size."""

import numpy as np

from lrmt_jax.smt.compiled import kernel

ENTRY = np.dtype([("priority", "f8"), ("item", "i8")])


@kernel
def push(heap: np.ndarray, size: int, priority: float, item: int) -> int:
    place = size
    while place and heap[(place - 1) >> 1].priority < priority:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place].priority, heap[place].item = priority, item
    return size + 1


@kernel
def pop(heap: np.ndarray, size: int) -> int:
    """Removes `heap[0]`."""
    size -= 1
    place, below = 0, 1
    while below < size:
        below += below + 1 < size and heap[below + 1].priority > heap[below].priority
        if heap[below].priority <= heap[size].priority:
            break
        heap[place] = heap[below]
        place, below = below, 2 * below + 1
    heap[place] = heap[size]
    return size
