"""Attention that reads only the visible keys, so packed rows and half-empty caches cost only what they hold."""

from functools import cache
from typing import Any

import jax
import numpy as np
from jax import Array

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.ffi import Kernel, buffer, settings
from lrmt_jax.kernels.pointers import at, free, inlined, on_heap
from lrmt_jax.kernels.vectors import LANES, LOWEST, NAN, ONE, ZERO


@inlined
def _find(visible: Any, length: int, places: Any) -> int:
    count = 0
    for start in range(0, length, 8):
        if start + 8 > length or at(visible + start, np.int64)[0] != 0:
            for j in range(start, min(length, start + 8)):
                places[count] = j
                count += visible[j] != 0
    return count


@inlined
def _dots(x: Any, y: Any, heads: int, depth: int, out: Any) -> None:
    zeros = v.splat(ZERO, LANES)
    for h in range(heads):
        sums = zeros
        for d in range(0, depth, LANES):
            place = h * depth + d
            sums = sums + v.load_first(x + place, depth - d, zeros) * v.load_first(y + place, depth - d, zeros)
        out[h] = v.total(sums)


@inlined
def _add(x: Any, weights: Any, heads: int, depth: int, out: Any) -> None:
    zeros = v.splat(ZERO, LANES)
    for h in range(heads):
        weight = weights[h]
        for d in range(0, depth, LANES):
            place = h * depth + d
            added = v.load_first(x + place, depth - d, zeros) * weight
            v.store_first(out + place, depth - d, v.load_first(out + place, depth - d, zeros) + added)


@inlined
def _softmax(scores: Any, count: int, gap: int, scale: Any) -> None:
    """Over keys, which lie `gap` apart. Each lane is a head."""
    for h in range(0, gap, LANES):
        own, tops, sums = scores + h, v.splat(LOWEST, LANES), v.splat(ZERO, LANES)
        for i in range(count):
            tops = v.maximum(tops, v.load(own + i * gap, LANES))
        for i in range(count):
            odds = v.exp((v.load(own + i * gap, LANES) - tops) * scale)
            v.store(own + i * gap, odds)
            sums = sums + odds
        shares = v.splat(ONE, LANES) / sums
        for i in range(count):
            v.store(own + i * gap, v.load(own + i * gap, LANES) * shares)


@inlined
def _drop(weights: Any, mask: Any, heads: int, length: int) -> None:
    for h in range(heads):
        weights[h] *= mask[h * length]


@cache
def _kernels(heads: int, depth: int) -> tuple[Kernel, Kernel]:
    """Compiled for one shape of heads, so that their short loops unroll."""
    width, scale, gap = heads * depth, depth**-0.5, -(-heads // LANES) * LANES

    @Kernel
    def forward(frame: Any, row: int) -> None:
        given, visible, masks = settings(frame), buffer(frame, 3, np.uint8), buffer(frame, 4, np.float32)
        queries, length, dropping, start = given[0], given[1], given[2], row * given[1] * width
        keys, values = buffer(frame, 1, np.float32) + start, buffer(frame, 2, np.float32) + start
        places, weights = on_heap(length + 1, np.int32), on_heap(length * gap, np.float32)
        for n in range(row * queries, (row + 1) * queries):
            query, out = buffer(frame, 0, np.float32) + n * width, buffer(frame, 5, np.float32) + n * width
            if np.isnan(query[0]):
                out[0] = NAN
                continue
            count = _find(visible + n * length, length, places)
            v.fill(weights, count * gap, ZERO)
            for i in range(count):
                _dots(query, keys + places[i] * width, heads, depth, weights + i * gap)
            _softmax(weights, count, gap, np.float32(scale))
            v.fill(out, width, ZERO)
            for i in range(count):
                if dropping:
                    _drop(weights + i * gap, masks + (n * heads * length + places[i]), heads, length)
                _add(values + places[i] * width, weights + i * gap, heads, depth, out)
        free(places)
        free(weights)

    @Kernel
    def backward(frame: Any, row: int) -> None:
        given, visible, masks = settings(frame), buffer(frame, 3, np.uint8), buffer(frame, 4, np.float32)
        queries, length, dropping, start = given[0], given[1], given[2], row * given[1] * width
        keys, values = buffer(frame, 1, np.float32) + start, buffer(frame, 2, np.float32) + start
        to_keys, to_values = buffer(frame, 7, np.float32) + start, buffer(frame, 8, np.float32) + start
        v.fill(to_keys, length * width, ZERO)
        v.fill(to_values, length * width, ZERO)
        places, weights = on_heap(length + 1, np.int32), on_heap(2 * length * gap, np.float32)
        for n in range(row * queries, (row + 1) * queries):
            query, grad = buffer(frame, 0, np.float32) + n * width, buffer(frame, 5, np.float32) + n * width
            count, to_query = _find(visible + n * length, length, places), buffer(frame, 6, np.float32) + n * width
            mask, slopes = masks + n * heads * length, weights + count * gap
            v.fill(weights, 2 * count * gap, ZERO)
            for i in range(count):
                _dots(query, keys + places[i] * width, heads, depth, weights + i * gap)
                _dots(grad, values + places[i] * width, heads, depth, slopes + i * gap)
                if dropping:
                    _drop(slopes + i * gap, mask + places[i], heads, length)
            _softmax(weights, count, gap, np.float32(scale))
            for h in range(0, gap, LANES):
                means = v.splat(ZERO, LANES)
                for i in range(h, count * gap, gap):
                    means = means + v.load(weights + i, LANES) * v.load(slopes + i, LANES)
                for i in range(h, count * gap, gap):
                    v.store(
                        slopes + i, v.load(weights + i, LANES) * (v.load(slopes + i, LANES) - means) * np.float32(scale)
                    )
            v.fill(to_query, width, ZERO)
            for i in range(count):
                if dropping:
                    _drop(weights + i * gap, mask + places[i], heads, length)
                _add(keys + places[i] * width, slopes + i * gap, heads, depth, to_query)
                _add(query, slopes + i * gap, heads, depth, to_keys + places[i] * width)
                _add(grad, weights + i * gap, heads, depth, to_values + places[i] * width)
        free(places)
        free(weights)

    return forward, backward


def _run(backward: bool, inputs: tuple, outputs: Any) -> Any:
    queries, keys, _, _, mask = inputs[:5]
    kernel = _kernels(*keys.shape[2:])[backward]
    return kernel(inputs, outputs, len(keys), queries.shape[1], keys.shape[1], mask.ndim > 0)


@jax.custom_vjp
def attend(queries: Array, keys: Array, values: Array, visible: Array, mask: Array) -> Array:
    """As `models.attention.attend`, with a row of `visible` for each query, and dropout's mask or a scalar.

    A query that starts with NaN takes no work.
    """
    return _run(False, (queries, keys, values, visible, mask), queries)


attend.defvjp(
    lambda *inputs: (attend(*inputs), inputs),
    lambda inputs, grad: (*_run(True, (*inputs, grad), inputs[:3]), None, None),
)
