"""Induces a phrase table from word vectors in a shared space (Marie and Fujita, 2018), a block of phrases at a time.

A phrase's vector is the sum of its words'. p(e|f) is a softmax of cosines over all target phrases, and p(f|e) one over
all source phrases. The lexical scores use the same softmax over words.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from lrmt_jax.errors import UserError
from lrmt_jax.smt.arrays import Ragged, ranges
from lrmt_jax.smt.collection import Inventory
from lrmt_jax.smt.phrase_table import FLOOR, PhraseTable, rows_of
from lrmt_jax.smt.trie import build_trie

PAD = -1


@dataclass(frozen=True)
class Induction:
    targets: int = 300  # kept for each source phrase
    sharpness: float = 30.0  # multiplies cosines; much more than 50 would underflow
    block: int = 256  # source phrases scored at once


class Embedded(NamedTuple):
    words: list[str]
    word_vectors: np.ndarray  # of length 1
    phrases: Ragged
    phrase_vectors: np.ndarray  # of length 1


class _Targets(NamedTuple):
    word_vectors: jax.Array
    phrase_vectors: jax.Array
    phrases: jax.Array  # padded
    word_totals: jax.Array  # the normalisers of p(f|e)


def embed(inventory: Inventory, words: Sequence[str], vectors: np.ndarray) -> Embedded:
    """The phrases whose words all have one of the `vectors`. A word without one takes that of its lower case."""
    ids = {word: i for i, word in enumerate(words)}
    rows = np.array([ids.get(word, ids.get(word.lower(), PAD)) for word in inventory.words], np.int64)
    known = np.minimum.reduceat(rows[inventory.phrases.values], inventory.phrases.starts) != PAD
    if not known.any():
        raise UserError("No word of the monolingual text has a vector: they must come from the same language.")
    phrases = inventory.phrases.take(np.flatnonzero(known))
    used, values = np.unique(phrases.values, return_inverse=True)
    word_vectors = _unit(vectors[rows[used]])
    sums = scipy.sparse.csr_array((np.ones(len(values), np.float32), values, phrases.offsets)) @ word_vectors
    phrases = Ragged(values.astype(np.int32), phrases.offsets)
    return Embedded([inventory.words[i] for i in used], word_vectors, phrases, _unit(sums))


def induce_table(source: Embedded, target: Embedded, settings: Induction) -> PhraseTable:
    """Memory is that of the table, and of one block of similarities."""
    beta, count = settings.sharpness, min(settings.targets, len(target.phrase_vectors))
    word_vectors, phrase_vectors = jnp.asarray(target.word_vectors), jnp.asarray(target.phrase_vectors)
    word_totals, totals = np.empty(len(source.words), np.float32), np.zeros(len(word_vectors), np.float32)
    for rows, real in _blocks(np.arange(len(source.words)), settings.block):
        _, word_totals[rows], share = _totals(source.word_vectors[rows], word_vectors, real, beta)
        totals += np.asarray(share)
    targets = _Targets(word_vectors, phrase_vectors, jnp.asarray(_padded(target.phrases)), jnp.asarray(totals))

    sources, nodes = build_trie(source.phrases.values, source.phrases.starts, source.phrases.lengths)
    ranks, padded = np.argsort(np.argsort(nodes)), _padded(source.phrases)
    chosen, scores = np.empty((len(nodes), count), np.int32), np.empty((len(nodes), count, 4), np.float32)
    totals = np.zeros(len(phrase_vectors), np.float32)
    for length in np.unique(source.phrases.lengths).tolist():
        for rows, real in _blocks(np.flatnonzero(source.phrases.lengths == length), settings.block):
            words = padded[rows, :length]
            given = source.phrase_vectors[rows], source.word_vectors[words], word_totals[words]
            share, *block = _score_block(*given, targets, real, beta, count)
            totals += np.asarray(share)
            chosen[ranks[rows]], scores[ranks[rows]] = block
    normalisers = np.log(totals)
    for start in range(0, len(nodes), settings.block):
        part = slice(start, start + settings.block)
        scores[part, :, 0] -= normalisers[chosen[part]]
    columns = chosen.ravel(), np.maximum(scores, FLOOR, out=scores).reshape(-1, 4), np.zeros((chosen.size, 0), "f4")
    return PhraseTable(source.words, target.words, sources, target.phrases, rows_of(sources, nodes) * count, *columns)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)).astype(np.float32)


def _padded(phrases: Ragged) -> np.ndarray:
    padded = np.full((len(phrases.starts), phrases.lengths.max()), PAD, np.int32)
    padded.flat[ranges(np.arange(len(padded)) * padded.shape[1], phrases.lengths)] = phrases.values
    return padded


def _blocks(rows: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of one size, so that they compile once, and which of their rows are not repeats."""
    for start in range(0, len(rows), size):
        yield np.resize(rows[start : start + size], size), np.arange(start, start + size) < len(rows)


def _similarities(rows: jax.Array, columns: jax.Array) -> jax.Array:
    return jnp.einsum("rd,td->rt", rows, columns, precision="highest")


@jax.jit
def _totals(rows: jax.Array, columns: jax.Array, real: jax.Array, beta: float) -> tuple[jax.Array, ...]:
    """The logits, less `beta`, and the sums of their exponentials by row and by column.

    No cosine exceeds 1, so this one shift is safe for both softmaxes, and they share their exponentials.
    """
    logits = beta * (_similarities(rows, columns) - 1)
    weights = jnp.exp(logits)
    return logits, weights.sum(axis=1), jnp.matmul(real.astype(weights.dtype), weights, precision="highest")


@partial(jax.jit, static_argnames="count")
def _score_block(
    phrases: jax.Array,
    words: jax.Array,
    word_totals: jax.Array,
    targets: _Targets,
    real: jax.Array,
    beta: float,
    count: int,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The block's share of each target's total, the best targets, and their scores. The first is not yet normalised."""
    logits, row_totals, column_totals = _totals(phrases, targets.phrase_vectors, real, beta)
    best, chosen = jax.lax.top_k(logits, count)

    def lexical(cosines: jax.Array, totals: jax.Array, candidates: jax.Array) -> tuple[jax.Array, jax.Array]:
        weights = jnp.exp(beta * (cosines[:, candidates] - 1))  # [source word, candidate, target word]
        present = candidates != PAD
        e_given_f = (weights / totals[:, None, None]).mean(axis=0)
        f_given_e = (weights / targets.word_totals[candidates]).mean(axis=2, where=present)
        return jnp.log(f_given_e).sum(axis=0), jnp.log(e_given_f).sum(axis=1, where=present)

    cosines = _similarities(words.reshape(-1, words.shape[-1]), targets.word_vectors).reshape(*words.shape[:2], -1)
    backward, forward = jax.vmap(lexical)(cosines, word_totals, targets.phrases[chosen])
    return column_totals, chosen, jnp.stack([best, backward, best - jnp.log(row_totals)[:, None], forward], axis=-1)
