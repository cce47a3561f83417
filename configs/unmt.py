"""A neural system for both directions from monolingual text alone: denoising and on-line back-translation.

It starts from the translations of a phrase-based teacher. `:xlm` is the paper's recipe, but sized to the corpus.
"""

from ml_collections import ConfigDict

from lrmt_jax.configs import base, usmt


def get_config(variant: str = "", *, name: str = "unmt") -> ConfigDict:
    config = base.get_config(variant, name=name, variants=("paper", "xlm"))
    usmt.defaults(config, variant)  # for the teacher
    config.pipeline, config.tuning.text, config.train.metric = "unmt", "mono", "bleu"
    config.model.update(architecture="transformer", tie="all")
    config.monolingual.update(denoising=0.1, back_translation=1.0, temperature=1.0)
    config.train.patience = 10  # Back-translation gains slowly.
    if variant in ("paper", "xlm"):
        config.unmt.start = ("masked_lm",)
        config.monolingual.update(denoising=1.0, temperature=0.0)
    if variant == "paper":
        paper(config)
    return config


def paper(config: ConfigDict) -> None:
    """Marie et al., section 2.2 and Tables 1 and 2, with XLM's defaults where they are silent."""
    config.data.max_length = 256
    config.vocabulary.update(truecase=True, source_size=60_000, target_size=60_000)
    config.model.update(width=1024, feed_forward=4096, heads=8, encoder_layers=6, decoder_layers=6, tie="target")
    config.model.update(activation="gelu", pre_norm=False, norm_epsilon=1e-12, positions="learned")
    config.model.update(embedding_norm=True, scale_embeddings=False)
    config.model.update(dropout=0.1, attention_dropout=0.1, word_dropout=0.0)
    config.monolingual.update(lines=50_000_000, max_words=50, stream_length=256, lambda_ae="0:1,100000:0.1,300000:0")
    config.pretraining.update(batch_tokens=32 * 256, accumulate=8, steps=100_000)
    config.pretraining.update(learning_rate=1e-4, schedule="constant", warmup=0, beta2=0.999)
    config.optimizer.update(name="adam", learning_rate=1e-4, schedule="inverse_sqrt", warmup=4000)
    config.optimizer.update(beta1=0.9, beta2=0.98, epsilon=1e-8, weight_decay=0.0, clip_norm=5.0, average=0.0)
    # 50,000 iterations of four updates. Each of the paper's four GPUs is one accumulated batch.
    config.train.update(steps=200_000, batch_tokens=2000, accumulate=4, label_smoothing=0.0)
    config.train.update(validate_every=4000, checkpoint_every=4000, patience=0)
    config.decode.update(beam=1, length_ratio=1.5, careful=False)
