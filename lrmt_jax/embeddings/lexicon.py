"""Dictionaries into a mapping, as seeds, and out of it; and how well it agrees with one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lrmt_jax.embeddings.retrieval import retrieve
from lrmt_jax.embeddings.vectors import Vectors

Entries = Iterable[tuple[str, str]]


def _row(vectors: Vectors, word: str) -> int | None:
    """Vectors are often of lower-cased text, and dictionaries seldom are."""
    return vectors.index.get(word, vectors.index.get(word.lower()))


def known_pairs(source: Vectors, target: Vectors, entries: Entries) -> np.ndarray:
    """The rows [pairs, 2] of the entries whose words both have vectors."""
    rows = ((_row(source, left), _row(target, right)) for left, right in entries)
    return np.array(sorted({pair for pair in rows if None not in pair}), np.int64).reshape(-1, 2)


def identical_pairs(source: Vectors, target: Vectors, numerals: bool = False) -> np.ndarray:
    """The rows of the strings that both languages have, or only of those that are all digits."""
    words = (word for word in source.words if word in target.index and (word.isdecimal() or not numerals))
    return known_pairs(source, target, ((word, word) for word in words))


def induce_lexicon(source: Vectors, target: Vectors, count: int = 1) -> Iterator[tuple[str, str, float]]:
    """Each mapped source word's `count` best translations, with their CSLS."""
    for word, scores, rows in zip(source.words, *retrieve(source.matrix, target.matrix, count=count), strict=True):
        yield from ((word, target.words[row], float(score)) for score, row in zip(scores, rows, strict=True))


def accuracy(source: Vectors, target: Vectors, entries: Entries, seen: Iterable[int] = ()) -> dict[str, Any]:
    """How many of a dictionary's `words` have vectors, and the share whose best translation is a listed one.

    Source rows in `seen` were taught to the mapping, and are left out.
    """
    right, taught = defaultdict(set), set(seen)
    for row, translation in known_pairs(source, target, entries).tolist():
        if row not in taught:
            right[row].add(translation)
    if not right:
        return {"words": 0, "accuracy": None}
    best = retrieve(source.matrix, target.matrix, np.array(list(right)))[1][:, 0]
    return {
        "words": len(right),
        "accuracy": float(np.mean([b in r for b, r in zip(best, right.values(), strict=True)])),
    }
