"""Attention that reads only the visible keys, so packed rows and half-empty caches cost only what they hold."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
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
def _dots(x: Any, rows: Any, width: int, depth: int, places: Any, count: int, out: Any) -> None:
    for i in range(count):
        row, sums = rows + places[i] * width, v.splat(ZERO, LANES)
        for d in range(0, depth, LANES):
            sums = sums + v.load(x + d, LANES) * v.load(row + d, LANES)
        out[i] = v.total(sums)


@inlined
def _blend(weights: Any, rows: Any, width: int, depth: int, places: Any, count: int, out: Any) -> None:
    for d in range(0, depth, LANES):
        sums = v.splat(ZERO, LANES)
        for i in range(count):
            sums = sums + v.load(rows + (places[i] * width + d), LANES) * weights[i]
        v.store(out + d, sums)


@inlined
def _spread(weights: Any, rows: Any, width: int, depth: int, places: Any, count: int, x: Any) -> None:
    for d in range(0, depth, LANES):
        part = v.load(x + d, LANES)
        for i in range(count):
            row = rows + (places[i] * width + d)
            v.store(row, v.load(row, LANES) + part * weights[i])


@inlined
def _weigh(query: Any, keys: Any, heads: int, depth: int, places: Any, count: int, scale: Any, weights: Any) -> int:
    """Writes each head's softmax, and returns how far apart they lie."""
    gap = (count // LANES + 1) * LANES
    for h in range(heads):
        v.store(weights + ((h + 1) * gap - LANES), v.splat(LOWEST, LANES))
        _dots(query + h * depth, keys + h * depth, heads * depth, depth, places, count, weights + h * gap)
    for h in range(heads):
        own, tops, sums = weights + h * gap, v.splat(LOWEST, LANES), v.splat(ZERO, LANES)
        for i in range(0, count, LANES):
            tops = v.maximum(tops, v.load(own + i, LANES))
        top = v.largest(tops)
        for i in range(0, count, LANES):
            odds = v.exp((v.load(own + i, LANES) - top) * scale)
            v.store(own + i, odds)
            sums = sums + odds
        share = ONE / v.total(sums)
        for i in range(0, count, LANES):
            v.store(own + i, v.load(own + i, LANES) * share)
    return gap


@inlined
def _drop(weights: Any, mask: Any, places: Any, count: int) -> None:
    for i in range(count):
        weights[i] *= mask[places[i]]


@Kernel
def _forward(frame: Any, row: int) -> None:
    given, visible, masks = settings(frame), buffer(frame, 3, np.uint8), buffer(frame, 4, np.float32)
    queries, length, heads, depth, dropping = given[0], given[1], given[2], given[3], given[4]
    width, scale = heads * depth, ONE / v.root(np.float32(given[5]))
    start = row * length * width
    keys, values = buffer(frame, 1, np.float32) + start, buffer(frame, 2, np.float32) + start
    places, weights = on_heap(length + 1, np.int32), on_heap(heads * (length + LANES), np.float32)
    for n in range(row * queries, (row + 1) * queries):
        query, out = buffer(frame, 0, np.float32) + n * width, buffer(frame, 5, np.float32) + n * width
        if np.isnan(query[0]):
            v.fill(out, width, NAN)
            continue
        count = _find(visible + n * length, length, places)
        gap = _weigh(query, keys, heads, depth, places, count, scale, weights)
        for h in range(heads):
            if dropping:
                _drop(weights + h * gap, masks + (n * heads + h) * length, places, count)
            _blend(weights + h * gap, values + h * depth, width, depth, places, count, out + h * depth)
    free(places)
    free(weights)


@Kernel
def _backward(frame: Any, row: int) -> None:
    given, visible, masks = settings(frame), buffer(frame, 3, np.uint8), buffer(frame, 4, np.float32)
    queries, length, heads, depth, dropping = given[0], given[1], given[2], given[3], given[4]
    width, scale = heads * depth, ONE / v.root(np.float32(given[5]))
    start = row * length * width
    keys, values = buffer(frame, 1, np.float32) + start, buffer(frame, 2, np.float32) + start
    to_keys, to_values = buffer(frame, 7, np.float32) + start, buffer(frame, 8, np.float32) + start
    v.fill(to_keys, length * width, ZERO)
    v.fill(to_values, length * width, ZERO)
    places, weights = on_heap(length + 1, np.int32), on_heap(heads * (length + LANES), np.float32)
    to_scores = on_heap(length, np.float32)
    for n in range(row * queries, (row + 1) * queries):
        query, grad = buffer(frame, 0, np.float32) + n * width, buffer(frame, 5, np.float32) + n * width
        count, to_query = _find(visible + n * length, length, places), buffer(frame, 6, np.float32) + n * width
        gap = _weigh(query, keys, heads, depth, places, count, scale, weights)
        for h in range(heads):
            own, mask, d, mean = weights + h * gap, masks + (n * heads + h) * length, h * depth, ZERO
            _dots(grad + d, values + d, width, depth, places, count, to_scores)
            if dropping:
                _drop(to_scores, mask, places, count)
            for i in range(count):
                mean += own[i] * to_scores[i]
            for i in range(count):
                to_scores[i] = own[i] * (to_scores[i] - mean) * scale
            if dropping:
                _drop(own, mask, places, count)
            _blend(to_scores, keys + d, width, depth, places, count, to_query + d)
            _spread(to_scores, to_keys + d, width, depth, places, count, query + d)
            _spread(own, to_values + d, width, depth, places, count, grad + d)
    free(places)
    free(weights)
    free(to_scores)


def _run(kernel: Kernel, depth: int, inputs: tuple, outputs: Any) -> Any:
    """`depth` is a head's, before padding."""
    queries, keys, _, _, mask = inputs[:5]
    return kernel(inputs, outputs, len(keys), queries.shape[1], *keys.shape[1:], mask.ndim > 0, depth)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _attend(depth: int, queries: Array, keys: Array, values: Array, visible: Array, mask: Array) -> Array:
    return _run(_forward, depth, (queries, keys, values, visible, mask), queries)


_attend.defvjp(
    lambda depth, *inputs: (_attend(depth, *inputs), inputs),
    lambda depth, inputs, grad: (*_run(_backward, depth, (*inputs, grad), inputs[:3]), None, None),
)


def attend(queries: Array, keys: Array, values: Array, visible: Array, mask: Array) -> Array:
    """As `models.attention.attend`, with dropout's mask or a scalar. A query that is NaN takes no work."""
    rows, count, _, depth = queries.shape
    inputs = [queries, keys, values]
    if depth % LANES:
        inputs = [jnp.pad(x, ((0, 0), (0, 0), (0, 0), (0, -depth % LANES))) for x in inputs]
    return _attend(depth, *inputs, jnp.broadcast_to(visible, (rows, count, keys.shape[1])), mask)[..., :depth]
