"""The strongest translator that the data and the time allow. `pipelines/recipe.py` makes the choices."""

from ml_collections import ConfigDict

from lrmt_jax.configs import base


def get_config(variant: str = "") -> ConfigDict:
    config = base.get_config(variant, name="best")
    config.pipeline, config.model.architecture = "best", "transformer"
    config.sharing.update(helper="optional", shared=("*",), mirrored=("*",), mix_power=0.5, own_share=None, tagged=True)
    config.vectors.kind = "word2vec"
    config.fine_tuning.update(epochs=3, batch_tokens=1536, rate=0.25)
    config.reranking.update(beams=(8,), phrase_based=8, each=False, blend=True)
    if variant == "tiny":
        config.reranking.update(beams=(2,), phrase_based=5)
    return config
