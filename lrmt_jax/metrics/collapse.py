"""Signs that a system without parallel text has stopped translating. None needs a reference."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from lrmt_jax.data.vocabulary import Vocabulary
from lrmt_jax.data.words import split_words


@lru_cache(16)  # Each flag of a translation asks again.
def worded(line: str) -> list[str]:
    return [word for word in split_words(line.casefold()) if any(map(str.isalpha, word))]


def copy_rate(inputs: Sequence[str], outputs: Sequence[str]) -> float:
    """The share of outputs that have over half of their words from the input. Marks and numbers are no words."""
    pairs = ((set(worded(given)), worded(written)) for given, written in zip(inputs, outputs, strict=True))
    return sum(2 * sum(word in given for word in words) > len(words) for given, words in pairs) / max(len(inputs), 1)


def repeat_rate(inputs: Sequence[str], outputs: Sequence[str]) -> float:
    """The share of distinct inputs whose output is that of an earlier one."""
    distinct = dict(zip(inputs, outputs, strict=True))
    return 1 - len(set(distinct.values())) / len(distinct) if distinct else 0.0


def language_evidence(wanted: np.ndarray, other: np.ndarray, size: int) -> np.ndarray:
    """For each id, the log of how much commoner it is among the `wanted` language's tokens than the `other`'s."""
    counts = [np.bincount(tokens, minlength=size) + 0.5 for tokens in (wanted, other)]
    return np.log(counts[0] / counts[0].sum()) - np.log(counts[1] / counts[1].sum())


def wrong_language_rate(outputs: Sequence[str], vocabulary: Vocabulary, evidence: np.ndarray) -> float:
    """The share of outputs that naive Bayes gives to the other language."""
    return sum(float(evidence[ids].sum()) < 0 for ids in vocabulary.encode(outputs)) / max(len(outputs), 1)
