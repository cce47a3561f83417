"""Each hypothesis's likeliest next tokens, in two passes over its logits."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.ffi import Kernel, buffer, settings
from lrmt_jax.kernels.pointers import on_stack
from lrmt_jax.kernels.vectors import LANES, LOWEST, ZERO


@Kernel
def _best(frame: Any, row: int) -> None:
    size, k, lowest = settings(frame)[0], settings(frame)[1], v.splat(LOWEST, LANES)
    logits = buffer(frame, 0, np.float32) + row * size
    penalties = buffer(frame, 1, np.float32) + buffer(frame, 2, np.int32)[row] * size
    values, tokens = buffer(frame, 3, np.float32) + row * k, buffer(frame, 4, np.int32) + row * k
    v.fill(values, k, LOWEST)
    v.fill(tokens, k, 0)
    buffer(frame, 5, np.float32)[row] = ZERO
    if np.isnan(logits[0]):
        return
    tops, allowed, sums, lanes = lowest, lowest, v.splat(ZERO, LANES), on_stack(LANES, np.float32)
    for start in range(0, size, LANES):
        part = v.load_first(logits + start, size - start, lowest)
        tops = v.maximum(tops, part)
        allowed = v.maximum(allowed, part + v.load_first(penalties + start, size - start, lowest))
    # What k lanes reach, the k best reach too. Few others do, so few are sorted.
    top, bar = v.largest(tops), LOWEST
    v.store(lanes, allowed)
    for i in range(LANES):
        bar = max(bar, lanes[i] if v.count_at_least(allowed, lanes[i]) >= k else LOWEST)
    for start in range(0, size, LANES):
        part = v.load_first(logits + start, size - start, lowest)
        sums = sums + v.exp(part - top)
        if v.count_at_least(part + v.load_first(penalties + start, size - start, lowest), bar):
            for token in range(start, min(size, start + LANES)):
                value, place = logits[token] + penalties[token], k - 1
                if value >= bar and value > values[place]:
                    while place and value > values[place - 1]:
                        values[place], tokens[place] = values[place - 1], tokens[place - 1]
                        place -= 1
                    values[place], tokens[place] = value, token
                    bar = max(bar, values[k - 1])
    buffer(frame, 5, np.float32)[row] = top + np.log(v.total(sums))


def best_tokens(logits: Array, penalties: Array, kinds: Array, k: int) -> tuple[Array, Array, Array]:
    """As `decoding.candidates.best_tokens`. A row that starts with NaN takes no work."""
    outputs = [((*kinds.shape, k), jnp.float32), ((*kinds.shape, k), jnp.int32), (kinds.shape, jnp.float32)]
    shapes = [jax.ShapeDtypeStruct(*output) for output in outputs]
    return tuple(_best([logits, penalties, kinds.astype(jnp.int32)], shapes, kinds.size, logits.shape[-1], k))
