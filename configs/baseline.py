"""The first paper's baseline: an attentional LSTM, trained on the low-resource pair alone."""

from ml_collections import ConfigDict

from lrmt_jax.configs import base


def get_config(variant: str = "") -> ConfigDict:
    config = base.get_config(variant, name="baseline", variants=("paper", "bench"))
    if variant == "paper":
        base.first_paper(config)
        config.model.update(width=512, encoder_width=512, encoder_layers=1)  # section 4.3
    if variant == "bench":
        base.bench(config)
        config.model.update(width=600, encoder_width=300, embedding_width=512, encoder_layers=2, decoder_layers=2)
        config.model.update(tie="none", normalize=False)
    return config
