"""Forced decoding: how likely a model finds a given translation."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.data.batches import Batch
from lrmt_jax.data.rows import first_fit
from lrmt_jax.data.vocabulary import EOS, PAD
from lrmt_jax.decoding.batching import Ids, in_batches, pad
from lrmt_jax.decoding.search import Weights
from lrmt_jax.models.layers import Params, Seq2Seq, bind
from lrmt_jax.models.output import chunks, logits

MAX_SCORED_TOKENS = 1023
ROW = 64  # tokens, into which shorter pairs are packed


@partial(jax.jit, static_argnums=0)
def token_log_probabilities(model: Seq2Seq, params: Params, batch: Batch, output: Any = None) -> Array:
    """[rows, length], with zero at padding. `output` is the output layer, if it has been prepared."""
    bound = bind(model, params)
    table, bias = output or bound.output_layer()

    def chunk(inputs: tuple[Array, Array]) -> Array:
        states, labels = inputs
        scores = jax.nn.log_softmax(logits(states, table, bias, model.config.precision))
        return jnp.where(labels == PAD, 0, jnp.take_along_axis(scores, labels[:, None], axis=1)[:, 0])

    scores = jax.lax.map(chunk, chunks(bound(*batch), batch.target))
    return scores.ravel()[: batch.target.size].reshape(batch.target.shape)


def log_probabilities(
    members: Sequence[tuple[Seq2Seq, Weights, Any]], sources: Sequence[Ids], targets: Sequence[Ids]
) -> list[float]:
    """Of each target, with its end: the mean over the members, each a model with its weights and languages."""
    lengths = np.array([(len(source) + 1, len(target) + 1) for source, target in zip(sources, targets, strict=True)])
    places = first_fit(np.where(lengths.max(axis=1, keepdims=True) > ROW, ROW, lengths), (ROW, ROW))
    order = np.argsort(places, kind="stable")
    packed = np.split(order, np.bincount(places).cumsum()[:-1])

    def force(numbers: np.ndarray, rows: int, length: int) -> list[np.ndarray]:
        joined = (
            [[t for i in packed[n] for t in (*side[i], EOS)][:-1] for n in numbers] for side in (sources, targets)
        )
        source, target = (pad(side, rows, length) for side in joined)
        scores = [token_log_probabilities(m, w.params, Batch(source, target, ids), w.output) for m, w, ids in members]
        totals = np.mean(scores, axis=0, dtype=float).cumsum(axis=1)
        return [
            np.diff(row[lengths[packed[n], 1].cumsum() - 1], prepend=0) for n, row in zip(numbers, totals, strict=False)
        ]

    used = [lengths[row].sum(axis=0).max() for row in packed]
    found = in_batches(force, used, members[0][0].config.precision, growth=2)
    return np.concatenate(found)[np.argsort(order)].tolist()
