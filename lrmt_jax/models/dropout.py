"""Dropout from a counter-based hash, which fuses into its neighbours and costs far less than JAX's random bits."""

import math
import zlib
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array


def mix(x: Array) -> Array:
    """A bijection of uint32 in which every input bit affects every output bit (MurmurHash3's finaliser)."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


class Dropout(NamedTuple):
    """Masks for one batch. Each row has its own key, so a mask doesn't depend on which device holds the row."""

    keys: Array | None = None  # [rows], or None to drop nothing

    def at(self, site: str) -> "Dropout":
        """Independent masks for a named place in the network."""
        return self if self.keys is None else Dropout(mix(self.keys ^ np.uint32(zlib.crc32(site.encode()))))

    def __call__(self, x: Array, rate: float) -> Array:
        """Drops each element of [rows, ...] on its own."""
        if self.keys is None or not rate:
            return x
        counters = jnp.arange(math.prod(x.shape[1:]), dtype=jnp.uint32).reshape(1, *x.shape[1:])
        return x * self._mask(counters, rate)

    def by_group(self, groups: Array, width: int, rate: float) -> Array:
        """A [rows, length, width] mask that is the same wherever `groups` is: over a sentence, or a word type."""
        if self.keys is None or not rate:
            return jnp.ones((*groups.shape, 1))
        return self._mask(groups.astype(jnp.uint32)[..., None] * width + jnp.arange(width, dtype=jnp.uint32), rate)

    def uniform(self, *shape: int) -> Array:
        """[rows, *shape] numbers between 0 and 1."""
        return ((self._bits(jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(1, *shape)) >> 9) + 0.5) / 2**23

    def _bits(self, counters: Array) -> Array:
        assert self.keys is not None
        return mix(counters * np.uint32(0x9E3779B1) ^ self.keys.reshape(-1, *[1] * (counters.ndim - 1)))

    def _mask(self, counters: Array, rate: float) -> Array:
        return jnp.where(self._bits(counters) >= np.uint32(rate * 2**32), np.float32(1 / (1 - rate)), np.float32(0))


def row_keys(seed: Array, step: Array, rows: Array) -> Array:
    """The dropout keys of the given rows of a step's global batch."""
    return mix(mix(mix(seed.astype(jnp.uint32)) + step.astype(jnp.uint32)) + rows.astype(jnp.uint32))
