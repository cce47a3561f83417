"""Objectives: pure functions from parameters and a batch to a summed loss, and the counts to divide it by."""

import dataclasses
from collections.abc import Callable

from jax import Array

from lrmt_jax.data.batches import Batch
from lrmt_jax.data.vocabulary import EOS, PAD
from lrmt_jax.models.dropout import Dropout
from lrmt_jax.models.layers import Params, Seq2Seq, bind
from lrmt_jax.training.loss import cross_entropy

# The sums hold "tokens", to report the loss by, and "weight", to divide the gradient by.
Objective = Callable[[Params, Batch, Dropout], tuple[Array, dict[str, Array]]]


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
