"""The softmax's gradient, written over the logits while each row is still in the nearest cache."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.ffi import Kernel, buffer, settings
from lrmt_jax.kernels.vectors import LANES, LOWEST, ONE, ZERO


@Kernel
def _gradient(frame: Any, row: int) -> None:
    size, lowest = settings(frame)[0], v.splat(LOWEST, LANES)
    label, weight = buffer(frame, 1, np.int32)[row], buffer(frame, 2, np.float32)[row]
    smoothing, z = buffer(frame, 3, np.float32)[0], buffer(frame, 4, np.float32) + row * size
    gold, tops, sums = z[label], lowest, v.splat(ZERO, LANES)
    for i in range(0, size, LANES):
        tops = v.maximum(tops, v.load_first(z + i, size - i, lowest))
    top = v.largest(tops)
    for i in range(0, size, LANES):
        odds = v.exp(v.load_first(z + i, size - i, lowest) - top)
        v.store_first(z + i, size - i, odds)
        sums = sums + odds
    share, spread = weight / v.total(sums), weight * smoothing / np.float32(size)
    for i in range(size):
        z[i] = z[i] * share - spread
    z[label] -= weight * (ONE - smoothing)
    buffer(frame, 5, np.float32)[row] = top + np.log(v.total(sums)) - (ONE - smoothing) * gold


def softmax_gradient(z: Array, labels: Array, weights: Array, smoothing: float) -> tuple[Array, Array]:
    """As `training.loss.softmax_gradient`."""
    inputs = [z, jnp.clip(labels, 0, z.shape[1] - 1).astype(jnp.int32), weights, jnp.float32(smoothing)]
    outputs = z, jax.ShapeDtypeStruct(labels.shape, jnp.float32)
    return tuple(_gradient(inputs, outputs, *z.shape, input_output_aliases={0: 0}))
