"""The strongest translator that the data and the time allow. `pipelines/recipe.py` makes the choices."""

from ml_collections import ConfigDict

from lrmt_jax.configs import base


def get_config(variant: str = "") -> ConfigDict:
    config = base.get_config(variant, name="best")
    config.pipeline, config.model.architecture = "best", "transformer"
    config.sharing.update(helper="optional", shared=("*",), mirrored=("*",), mix_power=0.5, tagged=True)
    config.vectors.kind = "word2vec"
    config.reranking.update(beams=(8,), phrase_based=16, each=False)
    if variant == "tiny":
        config.reranking.update(beams=(2,), phrase_based=5)
    return config
