"""A phrase-based system from monolingual text alone: an induced table, refined on its own translations."""

from ml_collections import ConfigDict

from lrmt_jax.configs import base, smt


def get_config(variant: str = "", *, name: str = "usmt") -> ConfigDict:
    config = base.get_config(variant, name=name, variants=("paper",))
    config.pipeline = "usmt"
    defaults(config, variant)
    config.tuning.fluency = 1.0 if variant == "paper" else 2.0
    if variant == "paper":
        smt.moses(config)
        config.vectors.update(kind="fasttext", window=5, epochs=5)
        config.usmt.contexts = 0.0
        config.usmt.update(width=512, mapping="robust:paper", seed_words="none", phrases=300_000, targets=300)
        config.usmt.update(
            longest=6, joining=100.0, sharpness=30.0, rounds=4, sentences=1_500_000, growth=1.0, beam=200
        )
    return config


def defaults(config: ConfigDict, variant: str) -> None:
    config.data.max_length, config.vectors.kind = 100, "word2vec" if variant == "tiny" else "fasttext"
    config.smt.update(split_below=20, longest=4, effort=0.15)
    config.usmt.contexts = 0.95 if variant == "tiny" else 0.5
