"""SD, the strengthened decoder: shared with a high-resource pair. Each pair has its own encoder and attention."""

from ml_collections import ConfigDict

from lrmt_jax.configs import base


def get_config(variant: str = "", *, name: str = "sd") -> ConfigDict:
    config = base.get_config(variant, name=name, variants=("paper",))
    config.sharing.helper = "required"
    config.sharing.shared = ("target_embedding/*", "decoder/*", "output/*", "!decoder*/attention/*")
    config.sharing.mirrored = ("source_embedding/*", "encoder/*")
    if variant == "paper":
        base.first_paper(config)
    return config
