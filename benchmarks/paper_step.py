"""Builds `unmt:paper` at its full size, and takes a step of each objective on one batch of random tokens."""

import resource
import time

import jax
import numpy as np

from lrmt_jax import load_config
from lrmt_jax.data.batches import Batch
from lrmt_jax.data.noise import Masking, Noise
from lrmt_jax.data.vocabulary import BOS, EOS, PAD, SPECIALS, UNK
from lrmt_jax.pipelines import networks, sizing
from lrmt_jax.training.layout import make_layout
from lrmt_jax.training.objectives import BackTranslation, MaskedLanguageModel
from lrmt_jax.training.step import init_part, train_step

SENTENCE = 25  # tokens


def main() -> None:
    config, layout, random = load_config("unmt:paper"), make_layout(), np.random.default_rng(0)
    sizing.size_to_corpus(config, 1, 1, 1, 1)
    size, optimizer = config.vocabulary.target_size, networks.optimizer(config)
    network = config.model.to_dict() | {"source_size": size, "target_size": size, "languages": 2}
    params, translation = networks.first_params({"": network}, 1, None)[""], networks.translation(config, network)
    print(f"{sum(x.size for x in params.values()):,} parameters")
    parts = [layout.place(init_part(own, optimizer)) for own in (params, {})]

    def text(tokens: int, length: int) -> np.ndarray:
        rows = random.integers(len(SPECIALS), size, (tokens // length, length), np.int32)
        rows[:, -1] = EOS
        return rows

    streams = text(config.pretraining.batch_tokens, config.monolingual.stream_length)
    sentences = text(config.train.batch_tokens, SENTENCE)
    steps = {
        "masked_lm": (MaskedLanguageModel(translation.model), Masking(size)(streams, random)),
        "denoising": (translation, Noise()(sentences, random)),
        "back_translation": (BackTranslation(translation, (PAD, UNK, BOS), ()), (sentences, sentences)),
    }
    for name, (objective, (source, target)) in steps.items():
        batch, started = layout.place_batch(Batch(source[None], target[None], np.int32([0, 1]))), time.monotonic()
        *parts, sums = jax.block_until_ready(train_step(objective, optimizer, layout, *parts, batch, 1e-7, 1, 1))
        figures = f"loss {sums['loss'] / sums['tokens']:.2f}, gradient norm {sums['norm']:.2f}"
        print(f"{name}: {figures}, {time.monotonic() - started:.0f} s with its compilation", flush=True)
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
