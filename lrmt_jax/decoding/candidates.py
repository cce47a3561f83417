"""The likeliest next tokens."""

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.models.precision import INTEGERS

BLOCK = 64


def top_k(x: Array, k: int) -> tuple[Array, Array]:
    """`lax.top_k` over rows, in two stages: the k best lie in the k blocks with the highest maxima."""
    if x.shape[1] <= k * BLOCK:
        return jax.lax.top_k(x, k)
    blocks = jnp.pad(x, ((0, 0), (0, -x.shape[1] % BLOCK)), constant_values=-jnp.inf).reshape(len(x), -1, BLOCK)
    _, best = jax.lax.top_k(blocks.max(axis=2), k)
    values, inner = jax.lax.top_k(jnp.take_along_axis(blocks, best[..., None], 1, mode="clip").reshape(len(x), -1), k)
    return values, jnp.take_along_axis(best, inner // BLOCK, 1, mode="clip") * BLOCK + inner % BLOCK


def best_tokens(logits: Array, penalties: Array, kinds: Array, k: int, precision: str) -> tuple[Array, Array, Array]:
    """The k highest of each row of `logits + penalties[kinds]`, their tokens, and the logits' log-sum-exp."""
    if precision in INTEGERS:
        from lrmt_jax.kernels import candidates

        return candidates.best_tokens(logits, penalties, kinds, k)
    return *top_k(logits + penalties[kinds], k), jax.nn.logsumexp(logits, axis=1)
