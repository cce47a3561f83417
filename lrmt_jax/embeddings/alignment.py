"""How often words translate each other in parallel text: seeds for a mapping when there is too little text for one."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

MOST_LINKS = 5_000_000  # candidates, which bound the time and memory whatever the corpus
ITERATIONS = 5
DIAGONAL = 2.0  # how strongly words in the same part of their sentences are preferred
UNALIGNED = 0.002  # a word's weight for having no partner


def link_counts(pairs: Iterable[tuple[Sequence[int], Sequence[int]]], shape: tuple[int, int]) -> sparse.csr_array:
    """Expected links [source ids, target ids], from two IBM Models 1 that learn only what they agree on.

    Sentences are taken from `pairs` until they hold `MOST_LINKS` candidates.
    """
    blocks, priors, offsets, total = [], [], np.zeros(2, np.int64), 0
    for source, target in pairs:
        i, j = np.indices((len(source), len(target))).reshape(2, -1)
        if len(i):
            blocks.append((np.asarray(source)[i], np.asarray(target)[j], offsets[0] + i, offsets[1] + j))
            priors.append(np.exp(-DIAGONAL * abs((i + 0.5) / len(source) - (j + 0.5) / len(target))))
            offsets += len(source), len(target)
        if (total := total + len(i)) >= MOST_LINKS:
            break
    f, e, source_token, target_token = map(np.concatenate, zip(*blocks, strict=True))
    cells, cell = np.unique(f.astype(np.int64) * shape[1] + e, return_inverse=True)
    (f, e), prior, counts = np.divmod(cells, shape[1]), np.concatenate(priors), np.bincount(cell).astype(float)

    def posterior(given: np.ndarray, token: np.ndarray) -> np.ndarray:
        weights = (counts / (np.bincount(given, counts)[given] + 1e-12))[cell] * prior
        return weights / (np.bincount(token, weights)[token] + UNALIGNED)

    for _ in range(ITERATIONS):
        counts = np.bincount(cell, posterior(f, target_token) * posterior(e, source_token))
    return sparse.csr_array((counts, (f, e)), shape=shape, dtype=np.float32)


def through_pivot(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """Links between two languages, from the links of each with a third."""
    return (first @ (second.T / (second.sum(axis=0)[:, None] + 1e-12))).tocsr()


def mutual_pairs(links: sparse.csr_array, least: float = 1.5) -> np.ndarray:
    """The dictionary of words that are each other's commonest partners, with `least` links or more."""
    rows, best = np.arange(links.shape[0]), links.argmax(axis=1)
    kept = (links.argmax(axis=0)[best] == rows) & (links[rows, best] >= least)
    return np.stack([rows[kept], best[kept]], axis=1)
