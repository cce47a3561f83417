"""Estimates an interpolated modified Kneser–Ney model (Chen and Goodman, 1998), with the conventions of KenLM."""

from collections.abc import Iterable

import numpy as np

from lrmt_jax.errors import UserError
from lrmt_jax.smt.arrays import Tokens, number
from lrmt_jax.smt.language_model import BOS, EOS, SPECIALS, START, UNK, LanguageModel, Ngrams, blank_ngrams
from lrmt_jax.smt.trie import Trie, build_trie

FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)


def estimate_language_model(sentences: Iterable[Tokens], order: int = 4) -> LanguageModel:
    """`sentences` is read once. The tokeniser escapes "<", so no token of theirs is one of the special words."""
    if order < 1:
        raise UserError(f"A language model's order must be at least 1, not {order}.")
    words, trie, counts = _count(sentences, order)
    ngrams, parents = blank_ngrams(trie), trie.parents()
    _adjust(counts, ngrams, parents)
    ngrams.probabilities[0] = 1 / (len(words) - 1)  # Unigrams back off to the root, which stands for any word but <s>.
    ngrams.backoffs[:] = 1
    for level in trie.levels():
        adjusted, first = counts[level], parents[level.start]
        contexts = parents[level] - first
        taken = discounts(adjusted)[np.minimum(adjusted, 3)]
        totals = np.bincount(contexts, adjusted)
        weights = np.divide(np.bincount(contexts, taken), totals, out=np.ones_like(totals), where=totals > 0)
        ngrams.backoffs[first : first + len(weights)] = weights
        ngrams.probabilities[level] = (adjusted - taken) / totals[contexts]
        ngrams.probabilities[level] += weights[contexts] * ngrams.probabilities[ngrams.suffixes[level]]
    ngrams.probabilities[START] = 1
    for values in (ngrams.probabilities, ngrams.backoffs):
        np.log(values, out=values)
    return LanguageModel(words, ngrams)


def discounts(counts: np.ndarray) -> np.ndarray:
    """What is taken from counts of 0, 1, 2, and 3 or more."""
    n = np.bincount(np.minimum(counts, 5), minlength=5)
    if n[1:4].all():
        k = np.arange(1, 4)
        estimates = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
        if (estimates > 0).all():
            return np.array([0, *estimates], np.float32)
    return np.array(FALLBACK_DISCOUNTS, np.float32)


def _count(sentences: Iterable[Tokens], order: int) -> tuple[list[str], Trie, np.ndarray]:
    """Counts only the longest n-gram that starts at each position."""
    words, text = number(((SPECIALS[BOS], *sentence, SPECIALS[EOS]) for sentence in sentences), SPECIALS)
    if len(words) == len(SPECIALS):
        raise UserError("There is no text to estimate a language model from.")
    tokens = np.append(text.values, np.int32(UNK))  # It needs a unigram too.
    lengths = np.full(len(tokens), order, np.int8)
    for left in range(order - 1, 0, -1):
        lengths[(text.offsets[1:] - left)[text.lengths >= left]] = left
    lengths[-1] = 1
    trie, nodes = build_trie(tokens, np.arange(len(tokens)), lengths)
    return words, trie, np.bincount(nodes[:-1], minlength=len(trie.words)).astype(np.int32)


def _adjust(counts: np.ndarray, ngrams: Ngrams, parents: np.ndarray) -> None:
    """Below the top order, counts become the numbers of distinct words before. Nothing comes before <s>."""
    levels = ngrams.trie.levels()
    for level in levels[:0:-1]:
        np.add.at(counts, parents[level], counts[level].copy())
    for level in levels[1:]:
        counts[ngrams.suffixes[level]] = 0
        np.add.at(counts, ngrams.suffixes[level], np.int32(1))
    counts[START] = 0
