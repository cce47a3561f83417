"""Objectives: pure functions from parameters and a batch to a summed loss, and the counts to divide it by."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.data.batches import Batch
from lrmt_jax.data.vocabulary import EOS, PAD
from lrmt_jax.decoding.search import Rules, for_search, search
from lrmt_jax.models.dropout import Dropout
from lrmt_jax.models.layers import Params, Seq2Seq, bind
from lrmt_jax.training.loss import cross_entropy

# The sums hold "tokens", to report the loss by, and "weight", to divide the gradient by.
Objective = Callable[[Params, Batch, Dropout], tuple[Array, dict[str, Array]]]
SAMPLED = 8  # The rest of the vocabulary would add more errors than variety.


@dataclasses.dataclass(frozen=True)
class Translation:
    """Teacher-forced cross-entropy. Equal objectives share one compiled step."""

    model: Seq2Seq
    label_smoothing: float = 0.0
    per_sentence: bool = False  # divide by sentences instead of tokens, as the first paper's SGD needs

    def __call__(self, params: Params, batch: Batch, drop: Dropout) -> tuple[Array, dict[str, Array]]:
        model = bind(self.model, params)
        states = model(batch.source, batch.target, batch.languages, drop)
        loss = cross_entropy(states, *model.output_layer(), batch.target, self.label_smoothing, model.config.precision)
        tokens = (batch.target != PAD).sum()
        return loss, {"tokens": tokens, "weight": (batch.target == EOS).sum() if self.per_sentence else tokens}


def longest_generated(length: Any) -> Any:
    """XLM's limit, ⌊1.3 · length + 5⌋, but for each sentence on its own."""
    return 13 * length // 10 + 5


@dataclasses.dataclass(frozen=True)
class BackTranslation:
    """Learns to recover each target, which is alone in its row, from the current weights' translation of it."""

    translation: Translation
    barred: tuple[int, ...]  # as the vocabulary has them
    blank: tuple[int, ...]
    temperature: float = 0.0  # 0 is greedy search

    def generate(self, params: Params, batch: Batch, drop: Dropout) -> Array:
        """`drop` only gives the random numbers of a sample."""
        model, lengths = self.translation.model, (batch.target != PAD).sum(axis=1)
        length, noise = longest_generated(batch.target.shape[1]), None
        if self.temperature:
            draws = drop.at("sample").uniform(length, min(SAMPLED, model.config.target_size))
            # Half stay greedy. If all were samples, a weak model would learn to ignore its source.
            noise = self.temperature * jnp.log(-jnp.log(draws)) * jnp.where(drop.at("half").uniform(1, 1) < 0.5, -1, 0)
        # A row that only makes up the devices' number becomes an empty sentence, which ends at once.
        sentences = batch.target.at[:, 0].set(jnp.where(lengths, batch.target[:, 0], EOS))
        found = search(
            [model],
            [for_search(model, jax.lax.stop_gradient(params))],
            [batch.languages[::-1]],
            sentences,
            jnp.where(lengths, longest_generated(lengths), 1),
            Rules.of(model.config.target_size, self.barred, self.blank, 0.0),
            beam=1,
            length=length,
            noise=noise,
        )
        return found.tokens[:, 0]

    def __call__(self, params: Params, batch: Batch, drop: Dropout) -> tuple[Array, dict[str, Array]]:
        return self.translation(params, batch._replace(source=self.generate(params, batch, drop)), drop)


@dataclasses.dataclass(frozen=True)
class MaskedLanguageModel:
    """The encoder of a Transformer predicts the tokens that the target has, each at its own place in the source."""

    model: Seq2Seq

    def __call__(self, params: Params, batch: Batch, drop: Dropout) -> tuple[Array, dict[str, Array]]:
        model = bind(self.model, params)
        states = model.read(batch.source, batch.languages[0], drop)
        # Only these go through the output layer. That is five standard deviations more than a row needs.
        places = jnp.argsort(batch.target == PAD, axis=1, stable=True)[:, : batch.target.shape[1] // 4 + 8]
        states, labels = jnp.take_along_axis(states, places[..., None], 1), jnp.take_along_axis(batch.target, places, 1)
        table, bias = model.output(model.side("source").table)
        tokens = (labels != PAD).sum()
        loss = cross_entropy(states, table, bias, labels, 0.0, model.config.precision)
        return loss, {"tokens": tokens, "weight": tokens}
