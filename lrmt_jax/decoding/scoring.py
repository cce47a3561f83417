"""Forced decoding: how likely a model finds a given translation."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.data.batches import Batch
from lrmt_jax.data.vocabulary import PAD
from lrmt_jax.models.layers import Params, Seq2Seq, bind
from lrmt_jax.models.output import chunks, logits

MAX_SCORED_TOKENS = 1023


@partial(jax.jit, static_argnums=0)
def token_log_probabilities(model: Seq2Seq, params: Params, batch: Batch) -> Array:
    """[rows, length], with zero at padding."""
    bound = bind(model, params)
    table, bias = bound.output_layer()

    def chunk(inputs: tuple[Array, Array]) -> Array:
        states, labels = inputs
        scores = jax.nn.log_softmax(logits(states, table, bias, model.config.precision))
        return jnp.where(labels == PAD, 0, jnp.take_along_axis(scores, labels[:, None], axis=1)[:, 0])

    scores = jax.lax.map(chunk, chunks(bound(*batch), batch.target))
    return scores.ravel()[: batch.target.size].reshape(batch.target.shape)
