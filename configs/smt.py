"""A phrase-based system from parallel text. Its language model also learns from mono.TARGET."""

from ml_collections import ConfigDict

from lrmt_jax.configs import base


def get_config(variant: str = "", *, name: str = "smt") -> ConfigDict:
    config = base.get_config(variant, name=name, variants=("paper",))
    config.pipeline, config.data.max_length = "smt", 100
    if variant == "paper":
        moses(config)
    return config


def moses(config: ConfigDict) -> None:
    """Marie et al., sections 2.2 and 3.2, with the defaults of Moses where they are silent."""
    config.data.max_length, config.decode.careful = 50, False
    config.smt.update(lines=50_000_000, order=4, split_below=0, stand_ins=False)
    config.smt.update(aligner="ibm4", stem=0, longest=7, smooth=False, min_count=1, targets=300)
    config.smt.update(stack=200, pops=1000, options=20, distortion=6)
    config.tuning.update(text="dev", sentences=3000, iterations=25, nbest=100, epochs=60)
