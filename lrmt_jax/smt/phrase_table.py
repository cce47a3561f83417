"""Phrase pairs and their scores, as flat arrays."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lrmt_jax.smt.arrays import Ragged, load_arrays, offsets_of, save_arrays
from lrmt_jax.smt.trie import Trie
from lrmt_jax.storage.files import read_json, write_json

MONOTONE, SWAP, DISCONTINUOUS = range(3)
NEXT = 3  # where the orientations of the following phrase start
FLOOR = -100.0
_ARRAYS = ("rows", "targets", "scores", "reordering")


@dataclass(frozen=True)
class PhraseTable:
    source_words: list[str]
    target_words: list[str]
    sources: Trie
    phrases: Ragged  # the target phrases
    rows: np.ndarray  # each source node's first pair, and then the number of pairs
    targets: np.ndarray  # each pair's target phrase
    scores: np.ndarray  # [pairs, 4]: natural logs of p(f|e), lex(f|e), p(e|f) and lex(e|f)
    reordering: np.ndarray  # [pairs, 6]: logs of the orientations to the previous phrase and the next; or [pairs, 0]

    def __len__(self) -> int:
        return len(self.targets)

    def translatable_words(self) -> list[str]:
        """Source words that have entries of their own, those with most entries first."""
        nodes = np.arange(1, self.sources.children[1])
        entries = self.rows[nodes + 1] - self.rows[nodes]
        nodes = nodes[np.argsort(-entries, kind="stable")[: np.count_nonzero(entries)]]
        return [self.source_words[word] for word in self.sources.words[nodes].tolist()]

    def save(self, folder: Path) -> None:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        save_arrays(folder, **self.sources._asdict(), **self.phrases._asdict(), **arrays)
        write_json(folder / "words.json", [self.source_words, self.target_words])

    @classmethod
    def load(cls, folder: Path) -> "PhraseTable":
        sources, phrases = Trie(*load_arrays(folder, *Trie._fields)), Ragged(*load_arrays(folder, *Ragged._fields))
        source_words, target_words = read_json(folder / "words.json")
        return cls(source_words, target_words, sources, phrases, *load_arrays(folder, *_ARRAYS))


def rows_of(sources: Trie, nodes: np.ndarray) -> np.ndarray:
    """`rows`, for pairs that are sorted by their source `nodes`."""
    return offsets_of(np.bincount(nodes, minlength=len(sources.words)))
