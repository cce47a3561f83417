"""Small random models and sentences."""

import numpy as np

from lrmt_jax.data.vocabulary import EOS, PAD
from lrmt_jax.models import build_model
from lrmt_jax.models.layers import init_params

COMMON = {"source_size": 11, "target_size": 11, "width": 8, "encoder_layers": 1, "decoder_layers": 2}
LSTM = COMMON | {"architecture": "lstm", "embedding_width": 6, "encoder_width": 4}
TRANSFORMER = COMMON | {"architecture": "transformer", "heads": 2, "feed_forward": 16}
NETWORKS = {
    "lstm": LSTM | {"normalize": True, "languages": 2, "gate": True},
    "paper_lstm": LSTM | {"tie": "none", "encoder_layers": 2, "uniform_init": 0.1},
    "transformer": TRANSFORMER,
    "gated": TRANSFORMER | {"gate": True},
    "marian": TRANSFORMER | {"pre_norm": False, "positions": "marian", "zero_start": True, "activation": "swish"},
    "xlm": TRANSFORMER
    | {"pre_norm": False, "positions": "learned", "embedding_norm": True, "scale_embeddings": False}
    | {"languages": 2, "tie": "all", "activation": "gelu", "norm_epsilon": 1e-12},
}
LANGUAGES = np.array([0, 1], np.int32)


def toy(name, seed=0, **changes):
    """A model, and parameters of which none is at a special value such as zero."""
    model, random = build_model(NETWORKS[name] | changes), np.random.default_rng(seed)
    params = init_params(model, seed)
    return model, {path: (x + random.normal(0, 0.3, x.shape)).astype(np.float32) for path, x in params.items()}


def rows(*packed, length):
    """Each argument is the sentences of one row."""
    flat = [[token for sentence in row for token in (*sentence, EOS)] for row in packed]
    return np.array([row + [PAD] * (length - len(row)) for row in flat], np.int32)
