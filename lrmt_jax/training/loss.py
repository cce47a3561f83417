"""Cross-entropy that never holds all the logits: the output layer, the loss and its gradient go chunk by chunk."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.data.vocabulary import PAD
from lrmt_jax.models.output import LOGITS, chunks, logits
from lrmt_jax.models.precision import Prepared, prepare, product

Gradients = tuple[Array, Array, Array]  # of the states, the table and the bias


@partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def cross_entropy(states: Array, table: Array, bias: Array, labels: Array, smoothing: float, precision: str) -> Array:
    """The sum, over labels that aren't padding, of (1 − ε)·NLL − ε·(the vocabulary's mean log-probability)."""
    return _forward(states, table, bias, labels, smoothing, precision)[0]


def _forward(
    states: Array, table: Array, bias: Array, labels: Array, smoothing: float, precision: str
) -> tuple[Array, Gradients]:
    size, weights = len(table), prepare(LOGITS, table, precision)

    def chunk(sums: Gradients, inputs: tuple[Array, Array]) -> tuple[Gradients, Array]:
        x, y = inputs
        z, real = logits(x, weights, bias, precision), y != PAD
        top = z.max(axis=1)
        odds = jnp.exp(z - top[:, None])
        total = odds.sum(axis=1)
        gold = jnp.take_along_axis(z, y[:, None], axis=1, mode="clip")[:, 0]
        loss = top + jnp.log(total) - (1 - smoothing) * gold - smoothing * (x @ mean_row + bias.mean())
        wanted = jnp.where(jnp.arange(size) == y[:, None], 1 - smoothing, 0) + smoothing / size
        to_z = odds * (real / total)[:, None] - wanted * real[:, None]
        sums = sums[0] + (loss * real).sum(), product("ni,nv->iv", x, to_z, precision, sums[1]), sums[2] + to_z.sum(0)
        return sums, product("nv,vi->ni", to_z, Prepared(*weights[::-1]), precision)

    mean_row = table.mean(axis=0)  # gives the mean logit without another pass over the logits
    zeros = jnp.zeros(()), jnp.zeros_like(table.T), jnp.zeros_like(bias)
    (loss, to_table, to_bias), to_states = jax.lax.scan(chunk, zeros, chunks(states, labels))
    return loss, (to_states.reshape(-1, states.shape[-1])[: labels.size].reshape(states.shape), to_table.T, to_bias)


def _backward(smoothing: float, precision: str, gradients: Gradients, scale: Array) -> tuple[Array | None, ...]:
    return *(gradient * scale for gradient in gradients), None


cross_entropy.defvjp(_forward, _backward)
