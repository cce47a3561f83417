"""SD with the attention shared too."""

from ml_collections import ConfigDict

from lrmt_jax.configs import sd


def get_config(variant: str = "") -> ConfigDict:
    config = sd.get_config(variant, name="sd_attention")
    config.sharing.shared += ("decoder*/attention/*",)
    config.sharing.mirrored += ("decoder*/attention/*",)
    return config
