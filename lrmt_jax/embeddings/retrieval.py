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
CHUNK = 8192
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


@partial(jax.jit, static_argnames="count")
def _best_by_csls(queries: ArrayLike, keys: Array, penalties: Array, count: int) -> tuple[Array, Array]:
    def best(row: Array) -> tuple[Array, Array]:
        scores, indices = jax.lax.top_k(row - penalties, min(count, len(keys)))
        return scores - jax.lax.top_k(row, min(NEIGHBOURS, len(keys)))[0].mean() / 2, indices

    return blockwise(best, jnp.asarray(queries), keys)


def _chunks(matrix: np.ndarray) -> list[np.ndarray]:
    """Queries go to the device a few at a time, which saves a copy of them all, and lets Ctrl-C through."""
    return np.split(matrix, range(CHUNK, len(matrix), CHUNK))


def hubness(words: np.ndarray, others: np.ndarray) -> np.ndarray:
    """CSLS's penalty: half of each word's mean similarity to its neighbours in the other language."""
    keys = jax.device_put(others)
    return np.concatenate([np.asarray(nearest(part, keys, count=NEIGHBOURS)[0]) for part in _chunks(words)]).mean(1) / 2


def retrieve(
    source: np.ndarray, target: np.ndarray, rows: np.ndarray | None = None, count: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The best targets of the source's `rows`, or of all: CSLS scores and indices, [rows, count].

    CSLS(x, z) = cos(x, z) - hubness(x) - hubness(z) (Conneau et al., 2018, halved).
    """
    penalties, keys = jax.device_put((hubness(target, source), target))
    queries = _chunks(source if rows is None else source[rows])
    scores, indices = zip(*(jax.device_get(_best_by_csls(q, keys, penalties, count)) for q in queries), strict=True)
    return np.concatenate(scores), np.concatenate(indices)
