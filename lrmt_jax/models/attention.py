"""Multi-head attention's arithmetic, by the fastest route that the hardware and the shapes allow."""

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.models.dropout import Dropout
from lrmt_jax.models.precision import INTEGERS, has_tensor_cores, product


def attention_weights(scores: Array, visible: Array) -> Array:
    return jax.nn.softmax(jnp.where(visible, scores, -1e9))


def attention_precision(precision: str) -> str:
    """On a CPU, attention's products are too small to repay a cast."""
    return "float32" if jax.default_backend() == "cpu" else precision


def fused(queries: Array, keys: Array, values: Array, visible: Array) -> Array:
    """JAX's own attention. It is cuDNN's, for the shapes that cuDNN takes with a mask."""
    (rows, count, _, depth), length = queries.shape, keys.shape[1]
    cudnn = has_tensor_cores() and depth % 8 == count % 2 == length % 2 == 0 and depth <= 128
    queries, keys, values = (x.astype(jnp.bfloat16) for x in (queries, keys, values))
    return jax.nn.dot_product_attention(
        queries,
        keys,
        values,
        mask=jnp.broadcast_to(visible, (rows, count, length))[:, None],
        implementation="cudnn" if cudnn else "xla",
    ).astype(jnp.float32)


def attend(
    queries: Array, keys: Array, values: Array, visible: Array, drop: Dropout, rate: float, precision: str
) -> Array:
    """All are [rows, length, heads, depth]. `visible` is [rows, queries or 1, keys]."""
    dropping = drop.keys is not None and rate > 0
    mask = drop(jnp.ones((*queries.shape[:3], keys.shape[1])), rate) if dropping else jnp.ones(())
    if precision in INTEGERS:
        from lrmt_jax.kernels import attention

        visible = jnp.broadcast_to(visible, (*queries.shape[:2], keys.shape[1]))
        return attention.attend(queries, keys, values, visible, mask)
    precision = attention_precision(precision)
    if precision == "bfloat16" and not dropping:  # It has no dropout.
        return fused(queries, keys, values, visible)
    queries, keys, values = (x.swapaxes(1, 2) for x in (queries, keys, values))
    weights = attention_weights(
        product("bhqd,bhkd->bhqk", queries * keys.shape[-1] ** -0.5, keys, precision), visible[:, None]
    )
    return product("bhqk,bhkd->bhqd", weights * (mask.swapaxes(1, 2) if dropping else 1), values, precision).swapaxes(
        1, 2
    )


def empty_caches(shape: tuple[int, ...], layers: int, precision: str) -> list[tuple[Array, Array]]:
    """Keys and values for each layer. The CPU's kernel never reads an invisible place, so it needs no zeros there."""
    if precision in INTEGERS:
        from lrmt_jax.kernels.ffi import unwritten

        return [(unwritten(shape, 2 * i), unwritten(shape, 2 * i + 1)) for i in range(layers)]
    return [(jnp.zeros(shape), jnp.zeros(shape))] * layers
