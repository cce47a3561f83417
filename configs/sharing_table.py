"""The first paper's Table 1 for a corpus, with two more rows: a baseline of SE's size, and SE without its mapping."""

from ml_collections import ConfigDict

from lrmt_jax.configs import base


def get_config(variant: str = "") -> ConfigDict:
    config = base.get_config(variant, name="sharing_table", variants=("paper",))
    config.pipeline, config.sharing.helper = "table", "required"
    config.table.systems = ("baseline", "baseline_matched", "sd", "sd_attention", "se_unmapped", "se")
    if variant == "paper":
        base.first_paper(config)
    return config
