"""Each hypothesis's likeliest next tokens, in two passes over its logits."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.ffi import Kernel, buffer, settings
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
    tops, sums = lowest, v.splat(ZERO, LANES)
    for start in range(0, size, LANES):
        part = v.load_first(logits + start, size - start, lowest)
        tops = v.maximum(tops, part)
        if v.any_above(part + v.load_first(penalties + start, size - start, lowest), values[k - 1]):
            for token in range(start, min(size, start + LANES)):
                value, place = logits[token] + penalties[token], k - 1
                if value > values[place]:
                    while place and value > values[place - 1]:
                        values[place], tokens[place] = values[place - 1], tokens[place - 1]
                        place -= 1
                    values[place], tokens[place] = value, token
    top = v.largest(tops)
    for start in range(0, size, LANES):
        sums = sums + v.exp(v.load_first(logits + start, size - start, lowest) - top)
    buffer(frame, 5, np.float32)[row] = top + np.log(v.total(sums))


def best_tokens(logits: Array, penalties: Array, kinds: Array, k: int) -> tuple[Array, Array, Array]:
    """As `decoding.candidates.best_tokens`. A row that is NaN takes no work."""
    outputs = [((*kinds.shape, k), jnp.float32), ((*kinds.shape, k), jnp.int32), (kinds.shape, jnp.float32)]
    shapes = [jax.ShapeDtypeStruct(*output) for output in outputs]
    return tuple(_best([logits, penalties, kinds.astype(jnp.int32)], shapes, kinds.size, logits.shape[-1], k))
