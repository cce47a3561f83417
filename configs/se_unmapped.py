"""SE with each language's vectors left in a space of their own, to show what the mapping is worth."""

from ml_collections import ConfigDict

from lrmt_jax.configs import se


def get_config(variant: str = "") -> ConfigDict:
    config = se.get_config(variant, name="se_unmapped")
    config.vectors.mapping = "none"
    return config
