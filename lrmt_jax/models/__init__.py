"""Networks, and the sharing of their parameters."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from lrmt_jax.models.layers import Seq2Seq
from lrmt_jax.models.lstm import LSTM, LSTMConfig
from lrmt_jax.models.transformer import Transformer, TransformerConfig

ARCHITECTURES: dict[str, tuple[Any, Any]] = {
    "lstm": (LSTM, LSTMConfig),
    "transformer": (Transformer, TransformerConfig),
}


def build_model(settings: Mapping[str, Any]) -> Seq2Seq:
    """The model that `settings["architecture"]` names. Settings of the other architecture are ignored."""
    model, config = ARCHITECTURES[settings["architecture"]]
    return model(config(**{f.name: settings[f.name] for f in dataclasses.fields(config) if f.name in settings}))
