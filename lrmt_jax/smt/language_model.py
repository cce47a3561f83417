"""A back-off n-gram model, and its queries. Logarithms are natural."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lrmt_jax.smt.arrays import Ragged, Tokens, load_arrays, number, save_arrays
from lrmt_jax.smt.compiled import kernel, wide
from lrmt_jax.smt.trie import ABSENT, ROOT, Trie, child
from lrmt_jax.storage.files import read_json, write_json

SPECIALS = ("<unk>", "<s>", "</s>")
UNK, BOS, EOS = range(3)
START = 1 + BOS  # the state at the start of a sentence


class Ngrams(NamedTuple):
    """Every word has a unigram, whose node is 1 + its id. A state is the node of the context."""

    trie: Trie
    suffixes: np.ndarray  # each node's longest proper suffix in the trie
    probabilities: np.ndarray
    backoffs: np.ndarray


@dataclass(frozen=True)
class LanguageModel:
    words: list[str]  # SPECIALS first
    ngrams: Ngrams

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words)}

    def ids(self, words: Tokens) -> np.ndarray:
        return np.array([self._ids.get(word, UNK) for word in words], np.int32)

    def score(self, sentences: Iterable[Tokens]) -> np.ndarray:
        """The log-probability of each tokenised sentence, with its end."""
        words, rows = number([*sentence, SPECIALS[EOS]] for sentence in sentences)
        return self.score_rows(Ragged(self.ids(words)[rows.values], rows.offsets), START)

    def score_rows(self, rows: Ragged, state: int) -> np.ndarray:
        scores = np.zeros(len(rows.starts))
        _score_rows(self.ngrams, rows, state, scores)
        return scores

    def save(self, folder: Path) -> None:
        trie, suffixes, probabilities, backoffs = self.ngrams
        save_arrays(folder, **trie._asdict(), suffixes=suffixes, probabilities=probabilities, backoffs=backoffs)
        write_json(folder / "words.json", self.words)

    @classmethod
    def load(cls, folder: Path) -> "LanguageModel":
        trie = Trie(*load_arrays(folder, *Trie._fields))
        return cls(read_json(folder / "words.json"), Ngrams(trie, *load_arrays(folder, *Ngrams._fields[1:])))


def blank_ngrams(trie: Trie) -> Ngrams:
    """With suffixes, and zeros for the caller to replace."""
    ngrams = Ngrams(trie, *(np.zeros(len(trie.words), dtype) for dtype in (np.int32, np.float32, np.float32)))
    _link_suffixes(ngrams)
    return ngrams


@kernel
def longest_match(ngrams: Ngrams, state: int, word: int) -> tuple[int, float]:
    """The longest n-gram that continues `state` with `word`, and the back-off weights on the way to it."""
    backoff = 0.0
    while state != ROOT:
        node = child(ngrams.trie, state, word)
        if node != ABSENT:
            return node, backoff
        backoff += ngrams.backoffs[state]
        state = wide(ngrams.suffixes[state])
    return 1 + word, backoff


@kernel
def advance(ngrams: Ngrams, state: int, word: int) -> tuple[int, float]:
    """The next state, and the word's log-probability."""
    node, score = longest_match(ngrams, state, word)
    score += ngrams.probabilities[node]
    # Forgetting words that can't matter any more lets more hypotheses recombine.
    while ngrams.trie.children[node] == ngrams.trie.children[node + 1] and ngrams.backoffs[node] == 0:
        node = wide(ngrams.suffixes[node])
    return node, score


@kernel
def advance_row(ngrams: Ngrams, state: int, rows: Ragged, row: int) -> tuple[int, float]:
    total = 0.0
    for i in range(rows.offsets[row], rows.offsets[row + 1]):
        state, score = advance(ngrams, state, wide(rows.values[i]))
        total += score
    return state, total


@kernel
def _score_rows(ngrams: Ngrams, rows: Ragged, state: int, scores: np.ndarray) -> None:
    for row in range(len(scores)):
        scores[row] = advance_row(ngrams, state, rows, row)[1]


@kernel
def _link_suffixes(ngrams: Ngrams) -> None:
    trie = ngrams.trie
    for parent in range(1, len(trie.words)):
        for node in range(trie.children[parent], trie.children[parent + 1]):
            shorter = wide(ngrams.suffixes[parent])
            ngrams.suffixes[node] = longest_match(ngrams, shorter, wide(trie.words[node]))[0]
