"""Matrix products of 16-bit or 8-bit integers, which x86 multiplies two or four times as fast as float32.

A row's result depends on no other row. The error is about a tenth of bfloat16's in 16 bits, and four times it in 8.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.ffi import Kernel, buffer, settings
from lrmt_jax.kernels.pointers import inlined, on_stack, prefetch
from lrmt_jax.kernels.rounding import STRIP, WIDE, add_products, round_columns, round_row
from lrmt_jax.kernels.vectors import LANES, LOWEST, NAN, ROUNDER, ZERO
from lrmt_jax.machine import CORES

GROUPS = {"int16": 2, "int8": 4}  # integers in a word
BLOCK, WORDS = 256, 208  # about how many elements have one scale, and room for the most words that they make
TILE, PANEL = (8, 32) if WIDE else (6, 16)  # the rows and the columns whose sums stay in registers
BAND = math.lcm(TILE, LANES)  # the rows of a transposed left side that lie together
ROWS = 8 * TILE  # in a task
SWEEP = 256  # columns that stay in the second-level cache while the tiles pass over them


class Packed(NamedTuple):
    """The right side of a product."""

    panels: Array  # [blocks, columns / PANEL, 1 + words in a block, PANEL], after a row that the sums start from
    scales: Array  # [blocks, columns]


@inlined
def _tile(left: Any, across: int, along: int, panel: Any, words: int, rows: int, group: int, sums: Any) -> None:
    """Up to eight rows times a panel. The rows are `across` apart, and their words `along`."""
    a = b = c = d = e = f = g = h = v.load(panel, PANEL)
    for _ in range(words):
        panel = panel + PANEL
        right = v.load(panel, PANEL)
        prefetch(panel + 16 * PANEL)
        prefetch(panel + (17 * PANEL - LANES))
        a, b = add_products(a, right, left[0], group), add_products(b, right, left[across], group)
        c, d = add_products(c, right, left[2 * across], group), add_products(d, right, left[3 * across], group)
        if rows > 4:
            e, f = add_products(e, right, left[4 * across], group), add_products(f, right, left[5 * across], group)
        if rows > 6:
            g, h = add_products(g, right, left[6 * across], group), add_products(h, right, left[7 * across], group)
        left = left + along
    v.store(sums, a)
    v.store(sums + PANEL, b)
    v.store(sums + 2 * PANEL, c)
    v.store(sums + 3 * PANEL, d)
    v.store(sums + 4 * PANEL, e)
    v.store(sums + 5 * PANEL, f)
    v.store(sums + 6 * PANEL, g)
    v.store(sums + 7 * PANEL, h)


@cache
def _packer(group: int) -> Kernel:
    @Kernel
    def pack(frame: Any, task: int) -> None:
        w, panels, given = buffer(frame, 0, np.float32), buffer(frame, 1, np.int32), settings(frame)
        depth, columns, transposed, words = given[0], given[1], given[2], given[3]
        block, strip = divmod(task, -(-columns // STRIP))
        k, first, gap = block * words * group, strip * STRIP, (1 + words) * PANEL
        size, count = min(words * group, depth - k), min(STRIP, columns - first)
        panels, place = panels + (block * -(-columns // PANEL) + first // PANEL) * gap, block * columns + first
        scales, sums = buffer(frame, 2, np.float32) + place, buffer(frame, 3, np.float32) + place
        row, out, used = on_stack(WORDS, np.int32), on_stack(3 * STRIP, np.float32), -(-size // group)
        if transposed:
            for j in range(count):
                scales[j] = round_row(w + ((first + j) * depth + k), size, depth, row, group, ROUNDER)
                column = panels + (j // PANEL * gap + PANEL + j % PANEL)
                for i in range(used):
                    column[i * PANEL] = row[i]
        else:
            round_columns(
                w + (k * columns + first), columns, size, count, panels + PANEL, PANEL, gap, out, group, ROUNDER
            )
            for j in range(count):
                scales[j], sums[j] = out[j], out[STRIP + j]
        for j in range(-(-count // PANEL)):
            # The left side's bytes have 128 added, to make them unsigned. The sums start by taking that back.
            panel, excess = panels + j * gap, v.splat(np.int32(0), PANEL)
            for i in range(used if group == 4 else 0):
                excess = add_products(excess, v.load(panel + (i + 1) * PANEL, PANEL), np.int32(0x01010101), group)
            v.store(panel, excess)
            for i in range(PANEL):
                panel[i] *= -128

    return pack


@cache
def _multiplier(group: int, transposed: bool) -> Kernel:
    offset = 128 if group == 4 else 0

    @Kernel
    def multiply(frame: Any, task: int) -> None:
        x, panels, given = buffer(frame, 0, np.float32), buffer(frame, 1, np.int32), settings(frame)
        factors, bias, out = (
            buffer(frame, 2, np.float32),
            buffer(frame, 3, np.float32),
            buffer(frame, 4 + given[3], np.float32),
        )
        rows, depth, columns, adding, span, words = given[0], given[1], given[2], given[3], given[4], given[5]
        top, first = task % -(-rows // ROWS) * ROWS, task // -(-rows // ROWS) * span
        last, live, count = min(columns, first + span), on_stack(ROWS, np.int64), 0
        for row in range(top, min(rows, top + ROWS)):
            if transposed or not np.isnan(x[row * depth]):
                live[count], count = row, count + 1
            else:
                out[row * columns + first] = NAN

        left, scales = on_stack(ROWS * WORDS, np.int32), on_stack(3 * STRIP, np.float32)
        sums, zeros, rounder = on_stack(8 * PANEL, np.int32), v.splat(ZERO, PANEL), ROUNDER + np.float32(offset)
        for k in range(0, depth, words * group):
            size = min(words * group, depth - k)
            floor = ZERO if given[6] and k + size == depth else LOWEST
            if transposed:
                round_columns(x + (k * rows + top), rows, size, count, left, BAND, BAND * WORDS, scales, group, rounder)
            else:
                for i in range(count):
                    scales[i] = round_row(x + (live[i] * depth + k), size, depth, left + i * WORDS, group, rounder)
            for sweep in range(first, last, SWEEP):
                for tile in range(0, count, TILE):
                    end = min(count, tile + TILE)
                    for j in range(sweep, min(last, sweep + SWEEP), PANEL):
                        for i in range(tile, end):
                            prefetch(out + (live[i] * columns + j))
                            prefetch(out + (live[i] * columns + j + PANEL - LANES))
                        panel, used = panels + j * (1 + words), -(-size // group)
                        if transposed:
                            band = left + (tile // BAND * BAND * WORDS + tile % BAND)
                            _tile(band, 1, BAND, panel, used, TILE, group, sums)
                        elif end - tile > 4:
                            _tile(left + tile * WORDS, WORDS, 1, panel, used, TILE, group, sums)
                        else:
                            _tile(left + tile * WORDS, WORDS, 1, panel, used, 4, group, sums)
                        factor = v.load_first(factors + j, last - j, zeros)
                        start = zeros if k else v.load_first(bias + j, last - j, zeros)
                        for i in range(tile, end):
                            place = out + (live[i] * columns + j)
                            y = v.to_float(v.load(sums + (i - tile) * PANEL, PANEL)) * factor * scales[i] + start
                            if k or adding:
                                y = y + v.load_first(place, last - j, zeros)
                            v.store_first(place, last - j, v.maximum(y, floor))
            panels, factors = panels + -(-columns // PANEL) * PANEL * (1 + words), factors + columns

    return multiply


def _packed(w: Array, transposed: bool, group: int) -> tuple[Array, Array, Array]:
    depth, columns = w.shape[::-1] if transposed else w.shape
    words = -(-depth // max(1, round(depth / BLOCK)) // group)
    blocks = -(-depth // (words * group))
    panels = jax.ShapeDtypeStruct((blocks, -(-columns // PANEL), 1 + words, PANEL), jnp.int32)
    scales, tasks = jax.ShapeDtypeStruct((blocks, columns), jnp.float32), blocks * -(-columns // STRIP)
    return _packer(group)([w.astype(jnp.float32)], (panels, scales, scales), tasks, depth, columns, transposed, words)


def pack(w: Array, transposed: bool, precision: str) -> Packed:
    """`w` is [depth, columns], or the transpose."""
    return Packed(*_packed(w, transposed, GROUPS[precision])[:2])


def column_sums(w: Array) -> Array:
    """They come with packing, and XLA merges the two calls. So a bias's gradient is free beside its matrix's."""
    return _packed(w, False, GROUPS["int16"])[2].sum(axis=0)


def multiply(
    x: Array,
    transposed: bool,
    w: Packed,
    precision: str,
    bias: Array | None = None,
    onto: Array | None = None,
    relu: bool = False,
) -> Array:
    """`x @ w + bias + onto`, written over `onto`."""
    (rows, depth), columns = x.shape[::-1] if transposed else x.shape, w.scales.shape[1]
    bias = jnp.zeros(columns) if bias is None else bias
    # Each task rounds its rows anew, so columns are split only as far as it takes to occupy the cores evenly.
    blocks = -(-rows // ROWS)
    splits = max(1, min(-(-2 * CORES // blocks), min(rows, ROWS) * depth * columns // 2**20, columns // 128))
    splits = max(splits, min(-(-8 * CORES // blocks), columns // 1024))
    span = -(-columns // splits // PANEL) * PANEL
    return _multiplier(GROUPS[precision], transposed)(
        [x.astype(jnp.float32), *w, bias.astype(jnp.float32), *([] if onto is None else [onto])],
        jax.ShapeDtypeStruct((rows, columns), jnp.float32),
        blocks * -(-columns // span),
        *(rows, depth, columns, onto is not None, span, w.panels.shape[2] - 1, relu),
        input_output_aliases=None if onto is None else {4: 0},
    )
