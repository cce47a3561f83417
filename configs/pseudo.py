"""A Transformer that learns from its teachers' back-translations. They are trained first, unless they are run folders.

The sections of the network and its training are the student's, and the others the teachers'. A change reaches all.
"""

from ml_collections import ConfigDict

from lrmt_jax.configs import base, transformer, unmt, usmt


def get_config(variant: str = "", *, name: str = "pseudo", pipeline: str = "pseudo") -> ConfigDict:
    config = base.get_config(variant, name=name, variants=("paper",))
    config.pipeline, config.teachers, config.model.architecture = pipeline, ("unmt", "usmt"), "transformer"
    phrase_based, neural = usmt.get_config(variant), unmt.get_config(variant)
    config.update({section: phrase_based[section].to_dict() for section in ("vectors", "smt", "tuning", "usmt")})
    config.update({section: neural[section].to_dict() for section in ("monolingual", "unmt", "pretraining", "warm_up")})
    if variant == "paper":
        transformer.second_paper(config)
        config.vocabulary.truecase, config.pseudo.pairs = True, (20_000_000, 6_000_000)
    return config
