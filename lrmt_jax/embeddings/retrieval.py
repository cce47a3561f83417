"""Nearest neighbours among unit vectors, by cosine or CSLS. Only one block of similarities is in memory at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

NEIGHBOURS = 10
BLOCK_CELLS, FEWEST_ROWS = 2**20, 256  # A block fits the cache, unless that would starve the matrix product.


def blockwise(reduce: Callable[[Array], Any], queries: Array, keys: Array) -> Any:
    """Applies `reduce` to each query's similarities [keys], and stacks what it returns. Call it within `jax.jit`."""
    rows = max(FEWEST_ROWS, BLOCK_CELLS // len(keys))
    return jax.lax.map(lambda query: reduce(jnp.matmul(keys, query, precision="highest")), queries, batch_size=rows)


@partial(jax.jit, static_argnames="count")
def nearest(queries: ArrayLike, keys: ArrayLike, penalty: ArrayLike = 0.0, count: int = 1) -> tuple[Array, Array]:
    """Each query's best keys by similarity less the key's `penalty`: their scores and indices, [queries, count]."""
    queries, keys = jnp.asarray(queries), jnp.asarray(keys)
    scores, indices = blockwise(lambda row: jax.lax.top_k(row - penalty, min(count, len(keys))), queries, keys)
    return scores, indices


def hubness(words: ArrayLike, others: ArrayLike, neighbours: int = NEIGHBOURS) -> Array:
    """CSLS's penalty: half of each word's mean similarity to its neighbours in the other language."""
    return nearest(words, others, count=neighbours)[0].mean(axis=1) / 2


def retrieve(
    source: np.ndarray, target: np.ndarray, rows: np.ndarray | None = None, count: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The best targets of the source's `rows`, or of all: CSLS scores and indices, [rows, count].

    CSLS(x, z) = cos(x, z) - hubness(x) - hubness(z) (Conneau et al., 2018, halved).
    """
    x, z = jax.device_put((source, target))
    queries = x if rows is None else x[rows]
    scores, indices = nearest(queries, z, hubness(z, x), count)
    return np.asarray(scores - hubness(queries, z)[:, None]), np.asarray(indices)
