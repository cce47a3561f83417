"""The second paper's Table 4: two teachers, their students and ensemble, reranking, fine-tuning and fixed quotes."""

from ml_collections import ConfigDict

from lrmt_jax.configs import pseudo


def get_config(variant: str = "", *, name: str = "nict") -> ConfigDict:
    config = pseudo.get_config(variant, name=name, pipeline="nict")
    if variant == "tiny":
        config.reranking.update(pairs=30, beams=(2,), phrase_based=5)
        config.fine_tuning.update(epochs=1, batch_tokens=256)
    if variant == "paper":
        config.pseudo.students = 4  # The paper doesn't say how many.
        config.reranking.update(beams=(100, 12), phrase_based=100)
    return config
