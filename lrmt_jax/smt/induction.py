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
    sharpness: float = 30.0  # multiplies cosines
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
    word_totals: jax.Array  # the log-normalisers of p(f|e)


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
    totals = jnp.full(len(word_vectors), -jnp.inf)
    for rows, real in _blocks(np.arange(len(source.words)), settings.block):
        totals = _add_columns(totals, beta * source.word_vectors[rows], word_vectors, real).block_until_ready()
    targets = _Targets(word_vectors, phrase_vectors, jnp.asarray(_padded(target.phrases)), totals)

    sources, nodes = build_trie(source.phrases.values, source.phrases.starts, source.phrases.lengths)
    ranks, padded = np.argsort(np.argsort(nodes)), _padded(source.phrases)
    chosen, scores = np.empty((len(nodes), count), np.int32), np.empty((len(nodes), count, 4), np.float32)
    totals = jnp.full(len(phrase_vectors), -jnp.inf)
    for length in np.unique(source.phrases.lengths).tolist():
        for rows, real in _blocks(np.flatnonzero(source.phrases.lengths == length), settings.block):
            vectors = beta * source.phrase_vectors[rows], beta * source.word_vectors[padded[rows, :length]]
            totals, *block = _score_block(totals, *vectors, targets, real, count)
            chosen[ranks[rows]], scores[ranks[rows]] = block
    normalisers = np.asarray(totals)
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
    return jnp.einsum("...d,td->...t", rows, columns, precision="highest")


def _accumulate(totals: jax.Array, logits: jax.Array, real: jax.Array) -> jax.Array:
    return jnp.logaddexp(totals, jax.nn.logsumexp(logits, axis=0, where=real[:, None]))


@jax.jit
def _add_columns(totals: jax.Array, rows: jax.Array, columns: jax.Array, real: jax.Array) -> jax.Array:
    return _accumulate(totals, _similarities(rows, columns), real)


@partial(jax.jit, static_argnames="count")
def _score_block(
    totals: jax.Array, phrases: jax.Array, words: jax.Array, targets: _Targets, real: jax.Array, count: int
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The new `totals`, the best targets, and their scores. The first score still lacks its normaliser."""
    logits = _similarities(phrases, targets.phrase_vectors)
    best, chosen = jax.lax.top_k(logits, count)
    forward = best - jax.nn.logsumexp(logits, axis=1, keepdims=True)

    def lexical(word_logits: jax.Array, candidates: jax.Array) -> tuple[jax.Array, jax.Array]:
        pairs, present = word_logits[:, candidates], candidates != PAD  # [source word, candidate, target word]
        e_given_f = jnp.exp(pairs - jax.nn.logsumexp(word_logits, axis=1)[:, None, None]).mean(axis=0)
        f_given_e = jnp.exp(pairs - targets.word_totals[candidates]).mean(axis=2, where=present)
        return jnp.log(f_given_e).sum(axis=0), jnp.log(e_given_f).sum(axis=1, where=present)

    lexical_scores = jax.vmap(lexical)(_similarities(words, targets.word_vectors), targets.phrases[chosen])
    scores = jnp.stack([best, lexical_scores[0], forward, lexical_scores[1]], axis=-1)
    return _accumulate(totals, logits, real), chosen, scores
