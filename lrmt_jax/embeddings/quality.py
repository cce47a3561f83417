"""Whether a mapping has worked, judged without a dictionary.

Self-learning makes any two spaces look alike, so their similarity proves nothing. But a true mapping is borne out by
any part of the vocabulary, while a false one holds only for the words that it was fitted to.
"""

import numpy as np

from lrmt_jax.embeddings.self_learning import NO_PAIRS, Stage, induce, self_learn
from lrmt_jax.embeddings.transforms import normalize, principal_axes, procrustes, product

FAILED_BELOW = 0.65
WORDS, TESTED, WIDTH = 1000, 500, 50
WORDS_PER_DIMENSION = 10  # With fewer, a rotation could fit anything.
STAGES = Stage(WORDS, keep=0.1, iterations=30), Stage(WORDS, iterations=3)


def agreement(source: np.ndarray, target: np.ndarray, known: np.ndarray = NO_PAIRS) -> float:
    """Two halves of the source's words each learn on from the mapping: the share of words that they translate alike.

    The matrices are in one space. Each half keeps its own of the `known` pairs.
    """
    width = min(WIDTH, min(len(source), len(target)) // WORDS_PER_DIMENSION)
    if width < 2:
        return 0.0
    axes = principal_axes(np.vstack([source[:WORDS], target[:WORDS]]), width)
    x, z = (normalize(side @ axes - side[:WORDS].mean(axis=0) @ axes) for side in (source, target))
    start, random = induce(x[:WORDS], z[:WORDS]), np.random.default_rng(0)

    def translations(half: int) -> np.ndarray:
        pairs, kept = (rows[rows[:, 0] % 2 == half] // [2, 1] for rows in (start, known))
        for stage in STAGES:
            pairs = self_learn(x[half::2], z, pairs, kept, stage, random)
        rotation = np.asarray(procrustes(product(x[half::2], z, np.concatenate([pairs, kept]))))
        return (x[:TESTED] @ rotation @ z[:WORDS].T).argmax(axis=1)

    return float(np.mean(translations(0) == translations(1)))
