"""Vectors of words or subwords, learned from text with gensim."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np

from lrmt_jax.errors import UserError

KINDS = ("word2vec", "fasttext")
# Little text needs more passes: as many as make this many tokens, within the two bounds.
TOKENS_SEEN, FEWEST_EPOCHS, MOST_EPOCHS = 10_000_000, 5, 30


@dataclasses.dataclass(frozen=True)
class Vectors:
    words: list[str]  # the commonest first
    matrix: np.ndarray  # [words, width], float32

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)


@dataclasses.dataclass(frozen=True)
class _Passes:
    """gensim iterates over its corpus once for each epoch."""

    start: Callable[[], Iterable[list[str]]]

    def __iter__(self) -> Iterator[list[str]]:
        return iter(self.start())


def learn_vectors(
    sentences: Callable[[], Iterable[list[str]]],
    *,
    kind: str = "word2vec",
    width: int = 100,
    window: int = 5,
    min_count: int = 5,
    epochs: int | None = None,
    seed: int = 1,
    workers: int = 1,
) -> Vectors:
    """Skip-gram vectors. Each call of `sentences` reads the text from its start. Only one worker is repeatable."""
    from gensim.models import FastText, Word2Vec

    common = {"sg": 1, "vector_size": width, "window": window, "min_count": min_count, "seed": seed, "workers": workers}
    model = FastText(alpha=0.05, sample=1e-4, **common) if kind == "fasttext" else Word2Vec(**common)
    words, count = model.scan_vocab(_Passes(sentences))
    kept = {word: n for word, n in model.raw_vocab.items() if n >= min_count}
    if not kept:
        raise UserError(f"no word occurs {min_count} times, so there is too little text to learn vectors from")
    if kind == "fasttext":  # Its two million buckets would take gigabytes for a small vocabulary too.
        model.wv.bucket = min(model.wv.bucket, 20 * len(kept))
    model.build_vocab_from_freq(kept, corpus_count=count)
    epochs = epochs or int(np.clip(TOKENS_SEEN // words, FEWEST_EPOCHS, MOST_EPOCHS))
    model.train(_Passes(sentences), total_examples=count, epochs=epochs)
    return Vectors(list(model.wv.index_to_key), model.wv.vectors)
