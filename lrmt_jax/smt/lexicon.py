"""A word list from a few translated sentences, to supervise the mapping of word vectors."""

from collections.abc import Iterable

import numpy as np

from lrmt_jax.smt.alignment import Aligner, Pair
from lrmt_jax.smt.arrays import best_of_each
from lrmt_jax.smt.phrase_scoring import align_corpus


def extract_lexicon(pairs: Iterable[Pair], aligner: Aligner, seed: int) -> list[tuple[str, str]]:
    """Words that are each other's commonest link in the tokenised `pairs`, commonest first."""
    source_words, target_words, (source, target, source_links, target_links) = align_corpus(pairs, aligner, seed)
    links = np.stack([source.values[source_links], target.values[target_links]], axis=1)
    links, counts = np.unique(links, axis=0, return_counts=True)
    mutual = np.intersect1d(best_of_each(links[:, 0], counts, 1), best_of_each(links[:, 1], counts, 1))
    return [(source_words[f], target_words[e]) for f, e in links[mutual[np.argsort(-counts[mutual], kind="stable")]]]
