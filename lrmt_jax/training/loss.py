"""Cross-entropy that never holds all the logits: the output layer, the loss and its gradient go chunk by chunk."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.data.vocabulary import PAD
from lrmt_jax.models.output import LOGITS, chunks, logits
from lrmt_jax.models.precision import INTEGERS, Prepared, column_sums, prepare, product, weight_gradient

Gradients = tuple[Array, Array, Array]  # of the states, the table and the bias


def softmax_gradient(z: Array, labels: Array, weights: Array, smoothing: float, precision: str) -> tuple[Array, Array]:
    """The weighted gradient of each row of logits, and the row's loss but for the term of the mean logit."""
    if precision in INTEGERS:
        from lrmt_jax.kernels import losses

        return losses.softmax_gradient(z, labels, weights, smoothing)
    top, size = z.max(axis=1), z.shape[1]
    odds = jnp.exp(z - top[:, None])
    total, gold = odds.sum(axis=1), jnp.take_along_axis(z, labels[:, None], axis=1, mode="clip")[:, 0]
    wanted = jnp.where(jnp.arange(size) == labels[:, None], 1 - smoothing, 0) + smoothing / size
    return odds * (weights / total)[:, None] - wanted * weights[:, None], top + jnp.log(total) - (1 - smoothing) * gold


@partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def cross_entropy(states: Array, table: Array, bias: Array, labels: Array, smoothing: float, precision: str) -> Array:
    """The sum, over labels that aren't padding, of (1 − ε)·NLL − ε·(the vocabulary's mean log-probability)."""
    return _forward(states, table, bias, labels, smoothing, precision)[0]


def _forward(
    states: Array, table: Array, bias: Array, labels: Array, smoothing: float, precision: str
) -> tuple[Array, Gradients]:
    weights = prepare(LOGITS, table, precision)

    def chunk(sums: Gradients, inputs: tuple[Array, Array]) -> tuple[Gradients, Array]:
        x, y = inputs
        real = (y != PAD).astype(jnp.float32)
        to_z, loss = softmax_gradient(logits(x, weights, bias, precision), y, real, smoothing, precision)
        sums = (
            sums[0] + ((loss - smoothing * (x @ mean_row + bias.mean())) * real).sum(),
            weight_gradient("ni,nv->iv", x, to_z, precision, sums[1]),
            sums[2] + column_sums(to_z, precision),
        )
        return sums, product("nv,vi->ni", to_z, Prepared(*weights[::-1]), precision)

    mean_row = table.mean(axis=0)  # gives the mean logit without another pass over the logits
    zeros = jnp.zeros(()), jnp.zeros_like(table.T), jnp.zeros_like(bias)
    (loss, to_table, to_bias), to_states = jax.lax.scan(chunk, zeros, chunks(states, labels))
    return loss, (to_states.reshape(-1, states.shape[-1])[: labels.size].reshape(states.shape), to_table.T, to_bias)


def _backward(smoothing: float, precision: str, gradients: Gradients, scale: Array) -> tuple[Array | None, ...]:
    return *(gradient * scale for gradient in gradients), None


cross_entropy.defvjp(_forward, _backward)
