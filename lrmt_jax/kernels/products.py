"""Matrix products of 16-bit integers, which x86 multiplies twice as fast as float32.

Along the summed axis, each block of a row or column is scaled to a length just under 2**15. So no element overflows 16
bits, no sum overflows 32 (by Cauchy–Schwarz), and a row's result depends on no other row. The error is about a
twentieth of bfloat16's.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numba.core.codegen import get_host_cpu_features

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.ffi import CORES, Kernel, buffer, settings
from lrmt_jax.kernels.pointers import at, inlined, on_stack, prefetch
from lrmt_jax.kernels.vectors import LANES, NAN, ONE, ROUNDER, ZERO

WIDE = "+avx512bw" in get_host_cpu_features()
LENGTH = np.float32(32700)
BLOCK, PAIRS = 256, 192  # about how many elements have one scale, and the most pairs that they make
TILE, PANEL = (8, 32) if WIDE else (6, 16)  # the rows and the columns whose sums stay in registers
BAND = math.lcm(TILE, LANES)  # the rows of a transposed left side that lie together
ROWS, STRIP = 8 * TILE, 128  # the rows in a task of multiplying, and the columns in one of packing
SWEEP = 256  # columns that stay in the second-level cache while the tiles pass over them


class Packed(NamedTuple):
    """The right side of a product."""

    panels: Array  # [blocks, columns / PANEL, pairs in a block, PANEL]: pairs of int16
    scales: Array  # [blocks, columns]


@inlined
def _scale(squares: Any) -> Any:
    return v.root(squares + np.float32(1e-36)) / LENGTH


@inlined
def _round_row(x: Any, depth: int, stride: int, pairs: Any) -> Any:
    """Writes one block of a row, and returns its scale."""
    zeros = squares = v.splat(ZERO, LANES)
    for k in range(0, depth, LANES):
        prefetch(x + (k + 3 * stride))
        part = v.load_first(x + k, depth - k, zeros)
        squares = squares + part * part
    scale = _scale(v.total(squares))
    factor = ONE / scale
    for k in range(0, depth, LANES):
        v.store(at(pairs, np.int16) + k, v.low_halves(v.load_first(x + k, depth - k, zeros) * factor + ROUNDER))
    return scale


@inlined
def _round_columns(x: Any, stride: int, depth: int, count: int, pairs: Any, width: int, gap: int, out: Any) -> None:
    """Writes one block of up to `STRIP` columns, in panels that are `width` wide and `gap` apart.

    `out` gets the columns' scales and, `STRIP` further on, their sums.
    """
    zeros, factors = v.splat(ZERO, LANES), out + 2 * STRIP
    v.fill(out, 3 * STRIP, ZERO)
    for k in range(0, depth, 2):
        for j in range(0, count, LANES):
            first = x + (k * stride + j)
            prefetch(first + 8 * stride)
            prefetch(first + 9 * stride)
            even = v.load_first(first, count - j, zeros)
            odd = v.load_first(first + stride, (count - j) * (k + 1 < depth), zeros)
            v.store(out + j, v.load(out + j, LANES) + (even * even + odd * odd))
            v.store(out + (STRIP + j), v.load(out + (STRIP + j), LANES) + (even + odd))
    for j in range(count):
        out[j] = _scale(out[j])
        factors[j] = ONE / out[j]
    for k in range(0, depth, 2):
        for j in range(0, count, LANES):
            first, factor = x + (k * stride + j), v.load(factors + j, LANES)
            even = v.load_first(first, count - j, zeros) * factor + ROUNDER
            odd = v.load_first(first + stride, (count - j) * (k + 1 < depth), zeros) * factor + ROUNDER
            v.store(pairs + (j // width * gap + k // 2 * width + j % width), v.pair_halves(even, odd))


@Kernel
def _pack(frame: Any, task: int) -> None:
    w, panels, given = buffer(frame, 0, np.float32), buffer(frame, 1, np.int32), settings(frame)
    depth, columns, transposed, pairs = given[0], given[1], given[2], given[3]
    block, strip = divmod(task, -(-columns // STRIP))
    k, first, gap = 2 * block * pairs, strip * STRIP, pairs * PANEL
    size, count = min(2 * pairs, depth - k), min(STRIP, columns - first)
    panels, place = panels + (block * -(-columns // PANEL) + first // PANEL) * gap, block * columns + first
    scales, sums = buffer(frame, 2, np.float32) + place, buffer(frame, 3, np.float32) + place
    row, out = on_stack(PAIRS, np.int32), on_stack(3 * STRIP, np.float32)
    if not transposed:
        _round_columns(w + (k * columns + first), columns, size, count, panels, PANEL, gap, out)
        for j in range(count):
            scales[j], sums[j] = out[j], out[STRIP + j]
        return
    for j in range(count):
        scales[j] = _round_row(w + ((first + j) * depth + k), size, depth, row)
        column = panels + (j // PANEL * gap + j % PANEL)
        for i in range((size + 1) // 2):
            column[i * PANEL] = row[i]


@inlined
def _tile(left: Any, across: int, along: int, panel: Any, pairs: int, rows: int, sums: Any) -> None:
    """Up to eight rows times a panel. The rows are `across` apart, and their pairs `along`."""
    a = b = c = d = e = f = g = h = v.splat(np.int32(0), PANEL)
    for _ in range(pairs):
        right = v.load(panel, PANEL)
        prefetch(panel + 16 * PANEL)
        prefetch(panel + (17 * PANEL - LANES))
        a, b = v.add_pair_products(a, right, left[0]), v.add_pair_products(b, right, left[across])
        c, d = v.add_pair_products(c, right, left[2 * across]), v.add_pair_products(d, right, left[3 * across])
        if rows > 4:
            e, f = v.add_pair_products(e, right, left[4 * across]), v.add_pair_products(f, right, left[5 * across])
        if rows > 6:
            g, h = v.add_pair_products(g, right, left[6 * across]), v.add_pair_products(h, right, left[7 * across])
        left, panel = left + along, panel + PANEL
    v.store(sums, a)
    v.store(sums + PANEL, b)
    v.store(sums + 2 * PANEL, c)
    v.store(sums + 3 * PANEL, d)
    v.store(sums + 4 * PANEL, e)
    v.store(sums + 5 * PANEL, f)
    v.store(sums + 6 * PANEL, g)
    v.store(sums + 7 * PANEL, h)


@Kernel
def _multiply(frame: Any, task: int) -> None:
    x, panels, column_scales = buffer(frame, 0, np.float32), buffer(frame, 1, np.int32), buffer(frame, 2, np.float32)
    start, out, given = buffer(frame, 3, np.float32), buffer(frame, 4, np.float32), settings(frame)
    rows, depth, columns, transposed, start_stride, span = given[0], given[1], given[2], given[3], given[4], given[5]
    top, first, pairs = task % -(-rows // ROWS) * ROWS, task // -(-rows // ROWS) * span, given[6]
    last, live, count = min(columns, first + span), on_stack(ROWS, np.int64), 0
    for row in range(top, min(rows, top + ROWS)):
        if transposed or not np.isnan(x[row * depth]):
            live[count], count = row, count + 1
        else:
            v.fill(out + (row * columns + first), last - first, NAN)

    left, scales = on_stack(ROWS * PAIRS, np.int32), on_stack(3 * STRIP, np.float32)
    sums, zeros = on_stack(8 * PANEL, np.int32), v.splat(ZERO, PANEL)
    for k in range(0, depth, 2 * pairs):
        size, before, stride = min(2 * pairs, depth - k), out if k else start, columns if k else start_stride
        if transposed:
            _round_columns(x + (k * rows + top), rows, size, count, left, BAND, BAND * PAIRS, scales)
        else:
            for i in range(count):
                scales[i] = _round_row(x + (live[i] * depth + k), size, depth, left + i * PAIRS)
        for sweep in range(first, last, SWEEP):
            for tile in range(0, count, TILE):
                end = min(count, tile + TILE)
                for j in range(sweep, min(last, sweep + SWEEP), PANEL):
                    for i in range(tile, end):
                        prefetch(out + (live[i] * columns + j))
                        prefetch(out + (live[i] * columns + j + PANEL - LANES))
                    panel, steps = panels + j * pairs, (size + 1) // 2
                    if transposed:
                        _tile(left + (tile // BAND * BAND * PAIRS + tile % BAND), 1, BAND, panel, steps, TILE, sums)
                    elif end - tile > 4:
                        _tile(left + tile * PAIRS, PAIRS, 1, panel, steps, TILE, sums)
                    else:
                        _tile(left + tile * PAIRS, PAIRS, 1, panel, steps, 4, sums)
                    column_scale = v.load_first(column_scales + j, last - j, zeros)
                    for i in range(tile, end):
                        added = v.to_float(v.load(sums + (i - tile) * PANEL, PANEL)) * column_scale * scales[i]
                        earlier = v.load_first(before + (live[i] * stride + j), last - j, zeros)
                        v.store_first(out + (live[i] * columns + j), last - j, earlier + added)
        panels, column_scales = panels + -(-columns // PANEL) * PANEL * pairs, column_scales + columns


def _packed(w: Array, transposed: bool) -> tuple[Array, Array, Array]:
    depth, columns = w.shape[::-1] if transposed else w.shape
    pairs = -(-depth // max(1, round(depth / BLOCK)) // 2)
    blocks = -(-depth // (2 * pairs))
    panels = jax.ShapeDtypeStruct((blocks, -(-columns // PANEL), pairs, PANEL), jnp.int32)
    scales, tasks = jax.ShapeDtypeStruct((blocks, columns), jnp.float32), blocks * -(-columns // STRIP)
    return _pack([w.astype(jnp.float32)], (panels, scales, scales), tasks, depth, columns, transposed, pairs)


def pack(w: Array, transposed: bool) -> Packed:
    """`w` is [depth, columns], or the transpose."""
    return Packed(*_packed(w, transposed)[:2])


def column_sums(w: Array) -> Array:
    """They come with packing, and XLA merges the two calls. So a bias's gradient is free beside its matrix's."""
    return _packed(w, False)[2].sum(axis=0)


def multiply(x: Array, transposed: bool, w: Packed, start: Array | None = None) -> Array:
    """`start + x @ w`, where `start` is a row or a whole matrix. A row of `x` that is NaN takes no work."""
    (rows, depth), columns = x.shape[::-1] if transposed else x.shape, w.scales.shape[1]
    start = jnp.zeros(columns) if start is None else start
    # Each task rounds its rows anew, so columns are split only as far as it takes to occupy the cores.
    blocks = -(-rows // ROWS)
    splits = max(1, min(-(-2 * CORES // blocks), min(rows, ROWS) * depth * columns // 2**20, columns // 128))
    splits = max(splits, min(-(-8 * CORES // blocks), columns // 1024))
    span = -(-columns // splits // PANEL) * PANEL
    return _multiply(
        [x.astype(jnp.float32), *w, start.astype(jnp.float32)],
        jax.ShapeDtypeStruct((rows, columns), jnp.float32),
        blocks * -(-columns // span),
        *(rows, depth, columns, transposed, columns * (start.ndim == 2), span, w.panels.shape[2]),
        input_output_aliases={3: 0} if start.ndim == 2 else None,
    )
