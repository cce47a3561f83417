"""From the decoder's states to logits."""

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.data.vocabulary import PAD
from lrmt_jax.models.precision import Prepared, product

LOGITS = "ni,vi->nv"


def logits(states: Array, table: Array | Prepared, bias: Array, precision: str) -> Array:
    flat = product(LOGITS, states.reshape(-1, states.shape[-1]), table, precision, bias)
    return flat.reshape(*states.shape[:-1], -1)


def chunks(states: Array, labels: Array) -> tuple[Array, Array]:
    """Regroups tokens as [chunks, tokens, ...], padded, so that one chunk's logits stay in the cache."""
    count = -(-labels.size // (256 if jax.default_backend() == "cpu" else 4096))
    extra = -labels.size % count
    states = jnp.pad(states.reshape(labels.size, -1), ((0, extra), (0, 0)))
    labels = jnp.pad(labels.ravel(), (0, extra), constant_values=PAD)
    return states.reshape(count, -1, states.shape[-1]), labels.reshape(count, -1)
