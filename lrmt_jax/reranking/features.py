"""The features of a translation that count words (Marie et al., 2019, section 4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from lrmt_jax.smt.arrays import Tokens, number, ranges
from lrmt_jax.smt.language_model import LanguageModel
from lrmt_jax.smt.phrase_table import PhraseTable
from lrmt_jax.smt.system import System

NAMES = (
    *("language_model", "dev_language_model", "length_difference", "absolute_length_difference"),
    *("mean_forward_lexical", "best_forward_lexical", "mean_backward_lexical", "best_backward_lexical"),
)
FLOOR = 1e-5  # of a word's probability


def word_tables(table: PhraseTable) -> list[sparse.csr_array]:
    """w(e|f) and w(f|e), each [source words, target words]: the lexical scores of the pairs of single words."""
    nodes = np.arange(1, table.sources.children[1])
    sizes = table.rows[nodes + 1] - table.rows[nodes]
    pairs, sources = ranges(table.rows[nodes], sizes), np.repeat(table.sources.words[nodes], sizes)
    single = table.phrases.lengths[table.targets[pairs]] == 1
    pairs, shape = pairs[single], (len(table.source_words) + 1, len(table.target_words) + 1)  # The last are unknown.
    places = sources[single], table.phrases.values[table.phrases.starts[table.targets[pairs]]]
    return [sparse.csr_array((np.exp(table.scores[pairs, column]), places), shape) for column in (3, 1)]


def lexical_scores(forward: np.ndarray, backward: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[translations, 4], from probabilities [source tokens, words] and each translation's counts of those words.

    Each token of one side has the mean, or the best, of its probabilities given the other side's tokens.
    """
    shares = counts / counts.sum(axis=1, keepdims=True)
    of_targets = (shares @ np.log(np.maximum(p, FLOOR)) for p in (forward.mean(axis=0), forward.max(axis=0)))
    given = shares @ backward.T, ((counts > 0)[:, None] * backward).max(axis=2)
    return np.stack([*of_targets, *(np.log(np.maximum(p, FLOOR)).mean(axis=1) for p in given)], axis=1)


@dataclass(frozen=True)
class WordFeatures:
    system: System  # for its tokenisers, its language model and its word tables
    dev_model: LanguageModel

    def __call__(self, line: str, translations: Sequence[str]) -> np.ndarray:
        """[translations, NAMES]."""
        source = self.system.source.tokenise(line) or [""]
        targets = [self.system.target.tokenise(text) or [""] for text in translations]
        words, rows = number(targets)
        counts = np.stack([np.bincount(row, minlength=len(words)) for row in np.split(rows.values, rows.starts[1:])])
        fluency = (model.score(targets) for model in (self.system.language_model, self.dev_model))
        longer = rows.lengths - len(source)
        forward, backward = self._probabilities(source, words)
        return np.column_stack([*fluency, longer, np.abs(longer), lexical_scores(forward, backward, counts)])

    def _probabilities(self, source: Tokens, words: Tokens) -> list[np.ndarray]:
        """An unknown word translates as itself."""
        sides = zip(self._ids, (source, words), strict=True)
        rows, columns = (np.array([ids.get(word, -1) for word in side]) for ids, side in sides)
        copied = (rows == -1)[:, None] & (np.array(source)[:, None] == np.array(words))
        return [table[rows][:, columns].toarray() + copied for table in self._tables]

    @cached_property
    def _ids(self) -> list[dict[str, int]]:
        table = self.system.table
        return [{word: i for i, word in enumerate(words)} for words in (table.source_words, table.target_words)]

    @cached_property
    def _tables(self) -> list[sparse.csr_array]:
        return word_tables(self.system.table)
