"""SE, the strengthened encoder: all is shared but the first encoder layer and the mapped source embeddings."""

from ml_collections import ConfigDict

from lrmt_jax.configs import base


def get_config(variant: str = "", *, name: str = "se") -> ConfigDict:
    config = base.get_config(variant, name=name, variants=("paper",))
    config.sharing.helper = "required"
    config.sharing.shared = ("*", "!source_embedding/*", "!encoder/layer_0/*")
    config.sharing.mirrored = ("*", "!target_embedding/*", "!output/*")
    config.model.gate = True
    config.vectors.kind = "word2vec"
    if variant == "tiny":
        config.model.encoder_layers = 2
    if variant == "paper":
        base.first_paper(config)
        config.vectors.update(target=False, mapping="self_learning", space="helper", translations=False)
        config.vectors.update(epochs=5, lines=2_000_000)
        config.optimizer.frozen = ("source_embedding/*",)
    return config
