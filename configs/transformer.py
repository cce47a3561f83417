"""A Transformer. Given helpers, it is one multilingual model in which every parameter is shared."""

from ml_collections import ConfigDict

from lrmt_jax.configs import base


def get_config(variant: str = "") -> ConfigDict:
    config = base.get_config(variant, name="transformer", variants=("paper", "bench"))
    config.model.architecture = "transformer"
    config.sharing.update(helper="optional", shared=("*",), mirrored=("*",), mix_power=0.5, own_share=None)
    if variant == "paper":
        second_paper(config)
    if variant == "bench":
        base.bench(config)
        config.model.update(width=256, feed_forward=1024, heads=4, encoder_layers=3, decoder_layers=3, tie="all")
        config.model.update(attention_dropout=0.1, activation_dropout=0.1)
    return config


def second_paper(config: ConfigDict) -> None:
    """Marie et al., Table 3, with Marian 1.7's defaults where the table is silent."""
    config.data.max_length = 100
    config.vocabulary.update(source_size=50_000, target_size=50_000)
    config.model.update(width=512, feed_forward=4096, heads=8, encoder_layers=6, decoder_layers=6, tie="target")
    config.model.update(activation="swish", pre_norm=False, norm_epsilon=1e-6, positions="marian", zero_start=True)
    config.model.update(dropout=0.1, word_dropout=0.0)
    config.sharing.update(mix_power=1.0, own_share=0.0)
    config.optimizer.update(name="adam", learning_rate=3e-4, schedule="inverse_sqrt", warmup=16_000)
    config.optimizer.update(beta1=0.9, beta2=0.98, epsilon=1e-9, weight_decay=0.0, clip_norm=5.0, average=1e-4)
    # Marian fills the memory of four GPUs; here each is one accumulated batch.
    config.train.update(steps=300_000, batch_tokens=6000, accumulate=4, label_smoothing=0.1, metric="loss")
    config.train.update(patience=20, validate_every=5000, checkpoint_every=5000, log_every=500)
    config.decode.update(beam=12, length_penalty=1.0, length_ratio=3.0, careful=False)
