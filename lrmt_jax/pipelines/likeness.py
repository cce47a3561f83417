"""How alike texts are, by their words: which pairs are of the dev set's domain, and which helpers are related."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from lrmt_jax.data.orthography import normalise, writing_system
from lrmt_jax.data.words import split_words
from lrmt_jax.metrics.scores import bleu_tokenizer
from lrmt_jax.smt.arrays import number

OUTLIERS = 10  # percent of the dev set's own lines, which count as unlike it
SHORTEST_SHARED = 4  # letters: shorter words are alike by chance


def _presence(lines: Iterable[str], references: Sequence[str], language: str) -> sparse.csr_array:
    """[lines, words]."""
    split = bleu_tokenizer(references, language)
    words, rows = number(list(dict.fromkeys(split(normalise(line).lower()))) for line in lines)
    return sparse.csr_array((np.ones(len(rows.values), "f"), rows.values, rows.offsets), (len(rows.starts), len(words)))


def likeness(lines: Sequence[str], dev: Sequence[str], language: str) -> np.ndarray:
    """Above 0 for a line that could be one of `dev`.

    Naive Bayes learns to tell half of `dev` from `lines`, and the other half shows what such lines score. So of text
    that is all of one kind, nearly all passes. The halves are whole runs, since neighbours share a topic.
    """
    matrix, total = _presence([*dev, *lines], dev, language), np.zeros(len(lines))
    halves, rest = (matrix[: len(dev) // 2], matrix[len(dev) // 2 : len(dev)]), matrix[len(dev) :]

    def score(rows: sparse.csr_array, seen: sparse.csr_array, counts: np.ndarray) -> np.ndarray:
        weights = np.log((seen.sum(axis=0) + 0.5) / (counts * seen.nnz / rest.nnz + 0.5))
        return rows @ weights / (rows.sum(axis=1) + 5)

    counts = rest.sum(axis=0)
    for seen, unseen in (halves, halves[::-1]):  # A line's own words must not count against it.
        total += score(rest, seen, np.maximum(counts - 1, 0)) - np.percentile(score(unseen, seen, counts), OUTLIERS)
    return total


def shared_words(lines: Sequence[str], others: Iterable[str]) -> float:
    """The share of the running words of `lines` that `others` has too. Short ones, numbers and names don't count.

    It is 1 if there is no telling, as in a script without spaces.
    """
    known = {word for line in others for word in split_words(line)}
    words = [word for line in lines for word in split_words(line) if len(word) >= SHORTEST_SHARED]
    words = [word for word in words if word == word.lower() and not word.isdigit()]
    return sum(word in known for word in words) / len(words) if words and writing_system(lines) == "spaced" else 1.0
