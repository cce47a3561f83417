"""The second paper's Table 6, in both directions: mappings without and with a lexicon, a student, and real pairs."""

from ml_collections import ConfigDict

from lrmt_jax.configs import pseudo


def get_config(variant: str = "", *, name: str = "nict_distant") -> ConfigDict:
    config = pseudo.get_config(variant, name=name, pipeline="nict_distant")
    config.teachers, config.pseudo.pairs = (), ()
    if variant == "paper":
        config.usmt.supervised_mapping, config.warm_up.sentences = "supervised", 6_000_000
    return config
