"""Matrix products of 16-bit integers, which x86 multiplies twice as fast as float32.

Along the summed axis, each block of a row or column is scaled to a length just under 2**15. So no element overflows 16
bits, no sum overflows 32 (by Cauchy–Schwarz), and a row's result depends on no other row. The error is about a
twentieth of bfloat16's.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numba.core.codegen import get_host_cpu_features

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.ffi import CORES, Kernel, buffer, settings
from lrmt_jax.kernels.pointers import at, inlined, on_stack
from lrmt_jax.kernels.vectors import LANES, NAN, ONE, ROUNDER, ZERO

LENGTH = np.float32(32700)
BLOCK, PAIRS = 256, 128  # elements with one scale, and the pairs that they make
TILE = 6  # rows, whose sums fill twelve registers
PANEL = 32 if "+avx512bw" in get_host_cpu_features() else 16  # columns: two registers
ROWS, STRIP = 48, 128  # the rows in a task of multiplying, and the columns in one of packing


class Packed(NamedTuple):
    """The right side of a product."""

    panels: Array  # [columns / PANEL, depth / 2, PANEL]: pairs of int16
    scales: Array  # [depth / BLOCK, columns]


@inlined
def _scale(squares: Any) -> Any:
    return v.root(squares + np.float32(1e-36)) / LENGTH


@inlined
def _round_row(x: Any, depth: int, pairs: Any) -> Any:
    """Writes one block of a row, and returns its scale."""
    zeros = squares = v.splat(ZERO, LANES)
    for k in range(0, depth, LANES):
        part = v.load_first(x + k, depth - k, zeros)
        squares = squares + part * part
    scale = _scale(v.total(squares))
    factor = ONE / scale
    for k in range(0, depth, LANES):
        v.store(at(pairs, np.int16) + k, v.low_halves(v.load_first(x + k, depth - k, zeros) * factor + ROUNDER))
    return scale


@inlined
def _round_columns(x: Any, stride: int, depth: int, count: int, pairs: Any, width: int, gap: int, scales: Any) -> None:
    """Writes one block of up to `STRIP` columns, in panels that are `width` wide and `gap` apart."""
    zeros, factors = v.splat(ZERO, LANES), on_stack(STRIP, np.float32)
    v.fill(factors, STRIP, ZERO)
    for k in range(depth):
        for j in range(0, count, LANES):
            part = v.load_first(x + (k * stride + j), count - j, zeros)
            v.store(factors + j, v.load(factors + j, LANES) + part * part)
    for j in range(count):
        scales[j] = _scale(factors[j])
        factors[j] = ONE / scales[j]
    for k in range(0, depth, 2):
        for j in range(0, count, LANES):
            first, factor = x + (k * stride + j), v.load(factors + j, LANES)
            even = v.load_first(first, count - j, zeros) * factor + ROUNDER
            odd = v.load_first(first + stride, (count - j) * (k + 1 < depth), zeros) * factor + ROUNDER
            v.store(pairs + (j // width * gap + k // 2 * width + j % width), v.pair_halves(even, odd))


@Kernel
def _pack(frame: Any, task: int) -> None:
    w, panels, scales = buffer(frame, 0, np.float32), buffer(frame, 1, np.int32), buffer(frame, 2, np.float32)
    depth, columns, transposed = settings(frame)[0], settings(frame)[1], settings(frame)[2]
    block, strip = divmod(task, -(-columns // STRIP))
    k, first, gap = block * BLOCK, strip * STRIP, (depth + 1) // 2 * PANEL
    size, count = min(BLOCK, depth - k), min(STRIP, columns - first)
    panels, scales = panels + (first // PANEL * gap + block * PAIRS * PANEL), scales + (block * columns + first)
    if not transposed:
        _round_columns(w + (k * columns + first), columns, size, count, panels, PANEL, gap, scales)
        return
    pairs = on_stack(PAIRS, np.int32)
    for j in range(count):
        scales[j] = _round_row(w + ((first + j) * depth + k), size, pairs)
        column = panels + (j // PANEL * gap + j % PANEL)
        for i in range((size + 1) // 2):
            column[i * PANEL] = pairs[i]


@inlined
def _tile(left: Any, across: int, along: int, panel: Any, pairs: int, sums: Any) -> None:
    """Six rows times a panel. The rows are `across` apart, and their pairs `along`."""
    a = b = c = d = e = f = v.splat(np.int32(0), PANEL)
    for _ in range(pairs):
        right = v.load(panel, PANEL)
        a = v.add_pair_products(a, right, left[0])
        b = v.add_pair_products(b, right, left[across])
        c = v.add_pair_products(c, right, left[2 * across])
        d = v.add_pair_products(d, right, left[3 * across])
        e = v.add_pair_products(e, right, left[4 * across])
        f = v.add_pair_products(f, right, left[5 * across])
        left, panel = left + along, panel + PANEL
    v.store(sums, a)
    v.store(sums + PANEL, b)
    v.store(sums + 2 * PANEL, c)
    v.store(sums + 3 * PANEL, d)
    v.store(sums + 4 * PANEL, e)
    v.store(sums + 5 * PANEL, f)


@Kernel
def _multiply(frame: Any, task: int) -> None:
    x, panels, column_scales = buffer(frame, 0, np.float32), buffer(frame, 1, np.int32), buffer(frame, 2, np.float32)
    start, out, given = buffer(frame, 3, np.float32), buffer(frame, 4, np.float32), settings(frame)
    rows, depth, columns, transposed, start_stride, span = given[0], given[1], given[2], given[3], given[4], given[5]
    top, first = task % -(-rows // ROWS) * ROWS, task // -(-rows // ROWS) * span
    last, live, count = min(columns, first + span), on_stack(ROWS, np.int64), 0
    for row in range(top, min(rows, top + ROWS)):
        if transposed or not np.isnan(x[row * depth]):
            live[count], count = row, count + 1
        else:
            v.fill(out + (row * columns + first), last - first, NAN)

    left, scales = on_stack(ROWS * PAIRS, np.int32), on_stack(ROWS, np.float32)
    sums, zeros = on_stack(TILE * PANEL, np.int32), v.splat(ZERO, PANEL)
    across, along = (1, ROWS) if transposed else (PAIRS, 1)
    for k in range(0, depth, BLOCK):
        size, before, stride = min(BLOCK, depth - k), out if k else start, columns if k else start_stride
        if transposed:
            _round_columns(x + (k * rows + top), rows, size, count, left, ROWS, 0, scales)
        else:
            for i in range(count):
                scales[i] = _round_row(x + (live[i] * depth + k), size, left + i * PAIRS)
        for j in range(first, last, PANEL):
            panel = panels + (j * ((depth + 1) // 2) + k // 2 * PANEL)
            column_scale = v.load_first(column_scales + (k // BLOCK * columns + j), last - j, zeros)
            for tile in range(0, count, TILE):
                _tile(left + tile * across, across, along, panel, (size + 1) // 2, sums)
                for i in range(tile, min(count, tile + TILE)):
                    added = v.to_float(v.load(sums + (i - tile) * PANEL, PANEL)) * column_scale * scales[i]
                    earlier = v.load_first(before + (live[i] * stride + j), last - j, zeros)
                    v.store_first(out + (live[i] * columns + j), last - j, earlier + added)


def pack(w: Array, transposed: bool) -> Packed:
    """`w` is [depth, columns], or the transpose."""
    depth, columns = w.shape[::-1] if transposed else w.shape
    blocks = -(-depth // BLOCK)
    panels = jax.ShapeDtypeStruct((-(-columns // PANEL), -(-depth // 2), PANEL), jnp.int32)
    scales = jax.ShapeDtypeStruct((blocks, columns), jnp.float32)
    return Packed(
        *_pack([w.astype(jnp.float32)], (panels, scales), blocks * -(-columns // STRIP), depth, columns, transposed)
    )


def multiply(x: Array, transposed: bool, w: Packed, start: Array | None = None) -> Array:
    """`start + x @ w`, where `start` is a row or a whole matrix. A row of `x` that is NaN takes no work."""
    (rows, depth), columns = x.shape[::-1] if transposed else x.shape, w.scales.shape[1]
    start = jnp.zeros(columns) if start is None else start
    # Each task rounds its rows anew, so columns are split only as far as it takes to occupy the cores.
    blocks = -(-rows // ROWS)
    splits = max(1, min(-(-2 * CORES // blocks), min(rows, ROWS) * depth * columns // 2**19, columns // 64))
    span = -(-columns // splits // PANEL) * PANEL
    return _multiply(
        [x.astype(jnp.float32), *w, start.astype(jnp.float32)],
        jax.ShapeDtypeStruct((rows, columns), jnp.float32),
        blocks * -(-columns // span),
        *(rows, depth, columns, transposed, columns * (start.ndim == 2), span),
        input_output_aliases={3: 0} if start.ndim == 2 else None,
    )
