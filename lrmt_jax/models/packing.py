"""What a model needs to know about rows that hold several sentences, each closed by EOS, and then padding."""

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.data.vocabulary import BOS, EOS, PAD


def sentences(tokens: Array) -> Array:
    """Numbers each row's sentences from 1. Padding gets 0."""
    ends = tokens == EOS
    return jnp.where(tokens == PAD, 0, 1 + jnp.cumsum(ends, axis=1) - ends)


def starts(tokens: Array) -> Array:
    return jnp.roll(tokens == EOS, 1, axis=1).at[:, 0].set(True)


def positions(tokens: Array) -> Array:
    """Each token's position in its own sentence."""
    index = jnp.arange(tokens.shape[1])
    return index - jax.lax.cummax(jnp.where(starts(tokens), index, 0), axis=1)


def previous(tokens: Array) -> Array:
    """The decoder's input for teacher forcing."""
    return jnp.where(starts(tokens), BOS, jnp.roll(tokens, 1, axis=1))


def same_sentence(queries: Array, keys: Array) -> Array:
    """[rows, query length, key length]."""
    return sentences(queries)[:, :, None] == sentences(keys)[:, None, :]
