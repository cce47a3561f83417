"""The baseline with SE's layers and widths, to show how much of a gain comes from size alone."""

from ml_collections import ConfigDict

from lrmt_jax.configs import se


def get_config(variant: str = "") -> ConfigDict:
    config = se.get_config(variant, name="baseline_matched")
    config.sharing.helper = "measured"
    config.model.gate, config.vectors.kind, config.optimizer.frozen = False, "none", ()
    return config
