"""The LSTM's cell. Its gradient computes the gates again, which is quicker than saving them."""

from typing import Any

import jax
import numpy as np
from jax import Array

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.ffi import Kernel, buffer, settings
from lrmt_jax.kernels.pointers import inlined
from lrmt_jax.kernels.vectors import LANES, NAN, ONE, ZERO

ROWS = 16  # in a task


@inlined
def _sigmoid(x: Any) -> Any:
    return v.splat(ONE, LANES) / (v.exp(v.maximum(x, np.float32(-80)) * -ONE) + ONE)


@inlined
def _tanh(x: Any) -> Any:
    return _sigmoid(x + x) * np.float32(2) - ONE


@inlined
def _gates(gates: Any, width: int, count: int) -> tuple[Any, Any, Any, Any]:
    zeros = v.splat(ZERO, LANES)
    return (
        _tanh(v.load_first(gates, count, zeros)),
        _sigmoid(v.load_first(gates + width, count, zeros)),
        _sigmoid(v.load_first(gates + 2 * width, count, zeros) + ONE),
        _sigmoid(v.load_first(gates + 3 * width, count, zeros)),
    )


@Kernel
def _forward(frame: Any, task: int) -> None:
    rows, width, zeros = settings(frame)[0], settings(frame)[1], v.splat(ZERO, LANES)
    for row in range(task * ROWS, min(rows, (task + 1) * ROWS)):
        gates, before = buffer(frame, 0, np.float32) + 4 * row * width, buffer(frame, 1, np.float32) + row * width
        h, after = buffer(frame, 2, np.float32) + row * width, buffer(frame, 3, np.float32) + row * width
        if np.isnan(gates[0]):
            h[0] = after[0] = NAN
            continue
        for i in range(0, width, LANES):
            candidate, write, forget, read = _gates(gates + i, width, width - i)
            c = forget * v.load_first(before + i, width - i, zeros) + write * candidate
            v.store_first(after + i, width - i, c)
            v.store_first(h + i, width - i, read * _tanh(c))


@Kernel
def _backward(frame: Any, task: int) -> None:
    rows, width, zeros, ones = settings(frame)[0], settings(frame)[1], v.splat(ZERO, LANES), v.splat(ONE, LANES)
    for row in range(task * ROWS, min(rows, (task + 1) * ROWS)):
        gates, before = buffer(frame, 0, np.float32) + 4 * row * width, buffer(frame, 1, np.float32) + row * width
        from_h, from_c = buffer(frame, 2, np.float32) + row * width, buffer(frame, 3, np.float32) + row * width
        out, to_before = buffer(frame, 4, np.float32) + 4 * row * width, buffer(frame, 5, np.float32) + row * width
        for i in range(0, width, LANES):
            left = width - i
            candidate, write, forget, read = _gates(gates + i, width, left)
            kept = forget * v.load_first(before + i, left, zeros)
            shown, to_shown = _tanh(kept + write * candidate), v.load_first(from_h + i, left, zeros) * read
            to_c = v.load_first(from_c + i, left, zeros) + to_shown * (ones - shown * shown)
            v.store_first(out + i, left, to_c * write * (ones - candidate * candidate))
            v.store_first(out + (width + i), left, to_c * write * candidate * (ones - write))
            v.store_first(out + (2 * width + i), left, to_c * kept * (ones - forget))
            v.store_first(out + (3 * width + i), left, to_shown * shown * (ones - read))
            v.store_first(to_before + i, left, to_c * forget)


def _run(kernel: Kernel, inputs: tuple[Array, ...], outputs: tuple[Array, Array]) -> tuple[Array, Array]:
    width = outputs[1].shape[-1]
    rows = outputs[1].size // width
    return tuple(kernel(inputs, outputs, -(-rows // ROWS), rows, width))


@jax.custom_vjp
def cell(gates: Array, c: Array) -> tuple[Array, Array]:
    """As `models.lstm.cell`. A row that starts with NaN takes no work."""
    return _run(_forward, (gates, c), (c, c))


cell.defvjp(lambda *inputs: (cell(*inputs), inputs), lambda inputs, grads: _run(_backward, (*inputs, *grads), inputs))
