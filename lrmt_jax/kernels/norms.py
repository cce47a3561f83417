"""Layer normalisation, in one visit to each row."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.ffi import Kernel, buffer, settings
from lrmt_jax.kernels.pointers import inlined
from lrmt_jax.kernels.vectors import LANES, NAN, ONE, ZERO

ROWS = 128  # in a task


@inlined
def _moments(x: Any, width: int, epsilon: Any) -> tuple[Any, Any]:
    """The mean, and one over the deviation."""
    zeros = sums = squares = v.splat(ZERO, LANES)
    for i in range(0, width, LANES):
        part = v.load_first(x + i, width - i, zeros)
        sums, squares = sums + part, squares + part * part
    mean = v.total(sums) / np.float32(width)
    return mean, ONE / v.root(max(v.total(squares) / np.float32(width) - mean * mean, ZERO) + epsilon)


@Kernel
def _forward(frame: Any, task: int) -> None:
    rows, width, zeros = settings(frame)[0], settings(frame)[1], v.splat(ZERO, LANES)
    scale, bias, epsilon = buffer(frame, 1, np.float32), buffer(frame, 2, np.float32), buffer(frame, 3, np.float32)[0]
    for row in range(task * ROWS, min(rows, (task + 1) * ROWS)):
        x, out = buffer(frame, 0, np.float32) + row * width, buffer(frame, 4, np.float32) + row * width
        if np.isnan(x[0]):
            out[0] = NAN
            continue
        mean, factor = _moments(x, width, epsilon)
        for i in range(0, width, LANES):
            y = (v.load_first(x + i, width - i, zeros) - mean) * factor * v.load_first(scale + i, width - i, zeros)
            v.store_first(out + i, width - i, y + v.load_first(bias + i, width - i, zeros))


@Kernel
def _backward(frame: Any, task: int) -> None:
    rows, width, zeros = settings(frame)[0], settings(frame)[1], v.splat(ZERO, LANES)
    scale, epsilon = buffer(frame, 1, np.float32), buffer(frame, 3, np.float32)[0]
    to_scale, to_bias = buffer(frame, 5, np.float32) + task * width, buffer(frame, 6, np.float32) + task * width
    v.fill(to_scale, width, ZERO)
    v.fill(to_bias, width, ZERO)
    for row in range(task * ROWS, min(rows, (task + 1) * ROWS)):
        x, grad = buffer(frame, 0, np.float32) + row * width, buffer(frame, 2, np.float32) + row * width
        to_x, (mean, factor), sums, slopes = (
            buffer(frame, 4, np.float32) + row * width,
            _moments(x, width, epsilon),
            zeros,
            zeros,
        )
        for i in range(0, width, LANES):
            left = width - i
            y, g = (v.load_first(x + i, left, zeros) - mean) * factor, v.load_first(grad + i, left, zeros)
            v.store_first(to_scale + i, left, v.load_first(to_scale + i, left, zeros) + g * y)
            v.store_first(to_bias + i, left, v.load_first(to_bias + i, left, zeros) + g)
            to_y = g * v.load_first(scale + i, left, zeros)
            sums, slopes = sums + to_y, slopes + to_y * y
        shift, slope = v.total(sums) / np.float32(width), v.total(slopes) / np.float32(width)
        for i in range(0, width, LANES):
            left = width - i
            y = (v.load_first(x + i, left, zeros) - mean) * factor
            to_y = v.load_first(grad + i, left, zeros) * v.load_first(scale + i, left, zeros)
            v.store_first(to_x + i, left, (to_y - shift - y * slope) * factor)


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def layer_norm(x: Array, scale: Array, bias: Array, epsilon: float) -> Array:
    rows = x.size // len(scale)
    return _forward([x, scale, bias, jnp.float32(epsilon)], x, -(-rows // ROWS), rows, len(scale))


def _gradients(epsilon: float, saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array, Array]:
    (x, scale), rows = saved, grad.size // grad.shape[-1]
    sums = jax.ShapeDtypeStruct((-(-rows // ROWS), len(scale)), jnp.float32)
    inputs = [x, scale, grad, jnp.float32(epsilon)]
    to_x, to_scale, to_bias = _backward(inputs, (x, sums, sums), sums.shape[0], rows, len(scale))
    return to_x, to_scale.sum(axis=0), to_bias.sum(axis=0)


layer_norm.defvjp(lambda x, scale, bias, epsilon: (layer_norm(x, scale, bias, epsilon), (x, scale)), _gradients)
