"""Matches two languages' words by counts of their neighbours, which needs less text than learned vectors do.

Two words are alike if their neighbours are translations of each other, which is in turn judged by their neighbours.
The counts are scaled and clipped as in Wang's coocmap (2023); the matching here is soft, and knows left from right.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np
from scipy import sparse

from lrmt_jax.embeddings.retrieval import NEIGHBOURS
from lrmt_jax.embeddings.self_learning import frequency_features
from lrmt_jax.embeddings.transforms import BLOCK, normalize, principal_axes

STAGES = ((150, 20), (300, 20), (600, 5))  # the commonest words that are matched, and the iterations
WINDOW, MOST_TOKENS = 5, 20_000_000
FREQUENCY, KNOWN = 0.3, 0.5  # what a like frequency, and a place in a word list, add to a similarity
TEMPERATURE, BALANCINGS = 0.03, 10
SEEDED, WIDTH = 300, 200

Counts = Sequence[sparse.csr_array]  # of three kinds, each [words, common words]


def count_contexts(sentences: Iterable[Iterable[str]], index: Mapping[str, int]) -> Counts:
    """The common words after and before each word, by closeness, and around it. `index` has the commonest first."""
    flat = (i for words in sentences for i in (*(index.get(word, -1) for word in words), *[-1] * WINDOW))
    ids, shape = np.fromiter(islice(flat, MOST_TOKENS), np.int32), (len(index), min(len(index), STAGES[-1][0]))

    def count(words: np.ndarray, neighbours: np.ndarray) -> sparse.csr_array:
        kept = (words >= 0) & (neighbours >= 0) & (neighbours < shape[1])
        return sparse.csr_array((np.ones(kept.sum(), np.float32), (words[kept], neighbours[kept])), shape)

    after = before = around = sparse.csr_array(shape, dtype=np.float32)
    for distance in range(1, WINDOW + 1):
        right, left = count(ids[:-distance], ids[distance:]), count(ids[distance:], ids[:-distance])
        after, before, around = after + right / distance, before + left / distance, around + right + left
    return after, before, around


def _profiles(counts: Counts, rows: slice, common: int) -> np.ndarray:
    """[kinds, rows, common words]. The common words' own rows give the centre, and the bounds."""

    def one(kind: sparse.csr_array) -> np.ndarray:
        usual, own = (normalize(np.sqrt(kind[part, :common].toarray())) for part in (slice(common), rows))
        centre = usual.mean(axis=0)
        return normalize(own - centre).clip(*np.percentile(normalize(usual - centre), [1, 99]))

    return np.stack([one(kind) for kind in counts], dtype=np.float32)


def _soft_matching(scores: np.ndarray) -> np.ndarray:
    """By CSLS, and then balanced, so that no word is the translation of many."""
    for axis in (0, 1):
        scores = (
            scores - np.sort(scores, axis).take(range(-NEIGHBOURS, 0), axis, mode="wrap").mean(axis, keepdims=True) / 2
        )
    plan = np.exp((scores - scores.max(axis=1, keepdims=True)) / TEMPERATURE) + 1e-20
    for _ in range(BALANCINGS):
        plan /= plan.sum(axis=0)
        plan /= plan.sum(axis=1, keepdims=True)
    return plan


def match_contexts(sides: Sequence[Counts], known: np.ndarray) -> np.ndarray:
    """[source words, target words] for the commonest, with rows that sum to 1. `known` has pairs of rows."""
    plan = None
    for common, iterations in STAGES:
        x, z = (_profiles(side, slice(common), common) for side in sides)
        shape = x.shape[1], z.shape[1]
        prior = frequency_features(shape[0], FREQUENCY) @ frequency_features(shape[1], FREQUENCY).T
        prior[tuple(known[(known < shape).all(axis=1)].T)] += KNOWN
        if plan is None:  # Sorted, a profile says nothing of which neighbours are which.
            a, b = (
                normalize(np.hstack(list(np.sort(p[..., : min(shape)]))), ("unit", "centre", "unit")) for p in (x, z)
            )
            plan = _soft_matching(a @ b.T + prior)
        plan = np.pad(plan, [(0, wanted - size) for wanted, size in zip(shape, plan.shape, strict=True)])
        for _ in range(iterations):
            norms = np.sqrt(np.outer((x**2 @ plan.sum(axis=1)).sum(axis=0), (z**2 @ plan.sum(axis=0)).sum(axis=0)))
            plan = _soft_matching((x @ plan @ z.transpose(0, 2, 1)).sum(axis=0) / (norms + 1e-9) + prior)
    return np.asarray(plan)


def sure_pairs(plan: np.ndarray) -> np.ndarray:
    """The rows of common words that are each other's best match."""
    rows, columns = np.arange(len(plan))[:SEEDED], plan.argmax(axis=1)[:SEEDED]
    return np.stack([rows, columns], axis=1)[plan.argmax(axis=0)[columns] == rows]


def context_vectors(sides: Sequence[Counts], plan: np.ndarray) -> list[np.ndarray]:
    """Every word of each side in one space, with length 1: its neighbours, as words of the target."""

    def block(side: int, rows: slice) -> np.ndarray:
        profiles = _profiles(sides[side], rows, STAGES[-1][0])
        return normalize(np.hstack(list(profiles * plan.sum(axis=0) if side else profiles @ plan)))

    axes = principal_axes(np.vstack([block(side, slice(BLOCK)) for side in (0, 1)]), WIDTH)
    blocks = (
        [block(side, slice(i, i + BLOCK)) @ axes for i in range(0, sides[side][0].shape[0], BLOCK)] for side in (0, 1)
    )
    return [normalize(np.vstack(own)) for own in blocks]
